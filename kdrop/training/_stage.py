from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from kdrop._base.types import Tensor
from kdrop.inference import Predictor, Preprocessing
from kdrop.schedules import Schedule
from kdrop.tasks import Metric
from kdrop.training._members import Members

if TYPE_CHECKING:
    import keras

    from kdrop.training._adversarial import Adversary


@dataclass(frozen=True, kw_only=True)
class Stage:
    """One thing to train: a model, its loss and its schedules.

    Attributes:
        name: As the history shows it.
        model: Built, under the engine's `scope`.
        optimizer: Built for `trainable_variables`.
        forward: Maps inputs to what the loss is taken of, in training mode.
        example_losses: Maps that and the targets to a loss for each example.
        preprocessing: How encoded examples become the model's inputs.
        epochs: At most.
        batch_size: Over all devices together.
        steps_per_epoch: By default, as many as go through the examples once.
        learning_rate: By default, the optimiser's own.
        momentum: Likewise.
        noise_schedules: For adjustable noise layers, the schedule that each one's strength follows.
        adversary: What adds a loss for the change that a small move of each input can make.
        recalibrates: Whether batch normalisation takes its statistics again, without noise, before
            the model is scored or returned.
        evaluate_every: Epochs between scorings of the held-out splits; by default there are none.
        monitored: The score to show and to stop by, beside the task's primary one.
        borrowed: Variables of earlier stages that `forward` reads.
        begin: Sets the stage up from what the earlier ones learned.
        frozen: A fixed first part of the net, whose outputs are computed once and then stand in
            for the inputs.
        restructure: Gives the step its form for an epoch, and returns a name for that form. A new
            name means compiling again.
        pools_rows: Whether the loss takes a mean over the global batch, for which replicas talk.
        members: For an ensemble, the members that `model` stands for.
        folds: For each training example, the member that holds it out.
        compiled: What the loop has compiled for this model, by purpose.
    """

    name: str = "train"
    model: "keras.Model"
    optimizer: "keras.optimizers.Optimizer"
    forward: Callable[[Tensor], Tensor]
    example_losses: Callable[[Tensor, Tensor], Tensor]
    preprocessing: Preprocessing
    epochs: int
    batch_size: int
    steps_per_epoch: int | None = None
    learning_rate: float | Schedule | None = None
    momentum: float | Schedule | None = None
    noise_schedules: Mapping[Any, Schedule] = field(default_factory=dict)
    adversary: "Adversary | None" = None
    recalibrates: bool = False
    evaluate_every: int | None = None
    monitored: Metric | None = None
    borrowed: Sequence["keras.Variable"] = ()
    begin: Callable[[], None] | None = None
    frozen: Predictor | None = None
    restructure: Callable[[int], object] | None = None
    pools_rows: bool = False
    members: Members | None = None
    folds: np.ndarray | None = None
    compiled: dict[Any, Any] = field(default_factory=dict, repr=False)

    @property
    def step_variables(self) -> list["keras.Variable"]:
        """All that the loss depends on, those that are trained first."""
        return [
            *self.model.trainable_variables,
            *self.model.non_trainable_variables,
            *self.borrowed,
        ]

    @property
    def trainable_variables(self) -> list["keras.Variable"]:
        """What the optimiser changes."""
        return [*map(self.holder_of, self.model.trainable_variables)]

    @property
    def untrained_variables(self) -> list["keras.Variable"]:
        """What a step uses but the optimiser leaves alone."""
        return [*map(self.holder_of, self.model.non_trainable_variables), *self.borrowed]

    def holder_of(self, variable: "keras.Variable") -> "keras.Variable":
        """Find where training keeps a value.

        Args:
            variable: One of the model's.

        Returns:
            The same, or in an ensemble the stack of every member's.
        """
        return self.members.stacked(variable) if self.members else variable

    def each_member(self, *, keep_changes: bool = False) -> Iterable[int]:
        """Have `model` be each member in turn, where a plain net is its own one member.

        Args:
            keep_changes: As for `Members.in_turn`.

        Returns:
            The members' positions.
        """
        return self.members.in_turn(keep_changes=keep_changes) if self.members else [0]

    @property
    def schedules(self) -> dict[str, float | Schedule | None]:
        """Each setting that may change from epoch to epoch, by its name in the history."""
        noise = {_setting_name(layer): schedule for layer, schedule in self.noise_schedules.items()}
        return {"learning_rate": self.learning_rate, "momentum": self.momentum, **noise}

    @property
    def metrics(self) -> list[Metric]:
        """What the held-out splits are scored by as it trains."""
        return self.preprocessing.task.epoch_metrics(self.monitored)

    def begin_epoch(self, epoch: int) -> dict[str, float]:
        """Follow the schedules.

        Args:
            epoch: The one that begins, counted from 0.

        Returns:
            The value that each setting now has.
        """
        values = {}
        for name in ("learning_rate", "momentum"):
            if (schedule := getattr(self, name)) is not None:
                values[name] = schedule(epoch) if callable(schedule) else schedule
                setattr(self.optimizer, name, values[name])
            elif getattr(self.optimizer, name, None) is not None:
                values[name] = optimizer_setting(self.optimizer, name)
        for layer, schedule in self.noise_schedules.items():
            layer.strength = values[_setting_name(layer)] = schedule(epoch)
            if self.members:
                self.members.broadcast(v for v in layer.variables if v.name == "strength")
        return values


def _setting_name(layer: Any) -> str:
    return f"{layer.name}/{layer.strength_argument}"


def optimizer_setting(optimizer: Any, name: str) -> float:
    return float(np.asarray(getattr(optimizer, name)))
