"""One thing to train: a model, its loss and its schedules."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import keras
from keras import ops

from kdrop._base.types import Tensor
from kdrop._keras.replicas import weighing_rows
from kdrop.data._preprocessing import Preprocessing
from kdrop.schedules import Schedule


@dataclass(frozen=True)
class Stage:
    """
    Attributes:
        example_losses: Maps (inputs, targets) to a loss for each example, in training mode.
        borrowed: Variables of earlier stages that `example_losses` reads.
        begin: Sets the stage up from what the earlier ones learned.
        frozen: A fixed first part of the net, whose outputs are computed once and then stand in for
            the inputs.
        restructure: Gives the step its form for an epoch, and returns a name for that form. A new
            name means compiling again.
        pools_rows: Whether the loss takes a mean over the global batch, for which replicas talk.
    """

    name: str
    model: keras.Model
    optimizer: keras.optimizers.Optimizer
    example_losses: Callable[[Tensor, Tensor], Tensor]
    preprocessing: Preprocessing
    epochs: int
    batch_size: int
    learning_rate: float | Schedule | None = None
    momentum: float | Schedule | None = None
    borrowed: Sequence[keras.Variable] = ()
    begin: Callable[[], None] | None = None
    frozen: keras.Model | None = None
    restructure: Callable[[int], object] | None = None
    pools_rows: bool = False

    @property
    def variables(self) -> list[keras.Variable]:
        """All the state there is, so that restoring it resumes a run exactly."""
        frozen = self.frozen.variables if self.frozen else []
        return [*frozen, *self.model.variables, *self.optimizer.variables]

    @property
    def others(self) -> list[keras.Variable]:
        """What a step uses but does not train."""
        return [*self.model.non_trainable_variables, *self.borrowed]

    @property
    def current_rate(self) -> float:
        return float(ops.convert_to_numpy(self.optimizer.learning_rate))

    def begin_epoch(self, epoch: int) -> dict[str, float | None]:
        """Set the learning rate and the momentum for `epoch`, and return them."""
        values = {}
        for name in ("learning_rate", "momentum"):
            value = getattr(self, name)
            if value is not None:
                value = value(epoch) if callable(value) else value
                setattr(self.optimizer, name, value)
            elif (value := getattr(self.optimizer, name, None)) is not None:
                value = float(ops.convert_to_numpy(value))
            values[name] = value
        return values

    def objective(
        self,
        trainable: Sequence[Tensor],
        resident: Mapping[str, Tensor],
        batch: Mapping[str, Tensor],
        others: Sequence[Tensor],
    ) -> tuple[Tensor, tuple[Tensor, list[Tensor]]]:
        """This replica's part of the batch's mean loss, as a pure function for differentiating.

        It also returns the sum of the examples' losses, and the new values of `others`.
        """
        model = self.model
        variables = [*model.trainable_variables, *self.others]
        state = list(zip(variables, [*trainable, *others], strict=True))
        with (
            keras.StatelessScope(state, collect_losses=True) as scope,
            weighing_rows(batch["share"]),
        ):
            targets = ops.take(resident["targets"], batch["rows"], axis=0)
            losses = self.example_losses(fetch_inputs(self.preprocessing, resident, batch), targets)
            penalty = sum(ops.cast(ops.sum(loss), "float32") for loss in model.losses)
        losses = ops.cast(losses, "float32") + penalty
        updated = [scope.get_current_value(variable) for variable in self.others]
        summed = ops.sum(ops.where(batch["share"] > 0, losses, 0.0))
        return ops.sum(losses * batch["share"]), (summed, updated)


def fetch_inputs(
    preprocessing: Preprocessing, resident: Mapping[str, Tensor], batch: Mapping[str, Tensor]
) -> Tensor:
    """The model's inputs, whether they stay on the device or came with the batch."""
    streamed = "inputs" in batch
    inputs = batch["inputs"] if streamed else ops.take(resident["inputs"], batch["rows"], axis=0)
    return preprocessing.scaled(inputs, batch.get("views"))
