"""A stage's loss as a pure function, which the engines differentiate."""

from collections.abc import Mapping, Sequence

import keras
from keras import ops

from kdrop._base.types import Tensor
from kdrop._keras.replicas import weighing_rows
from kdrop.inference._forward import model_inputs
from kdrop.training._stage import Stage

Tensors = Mapping[str, Tensor]


def objective(
    stage: Stage,
    trainable: Sequence[Tensor],
    untrained: Sequence[Tensor],
    resident: Tensors,
    batch: Tensors,
) -> tuple[Tensor, tuple[Tensor, list[Tensor]]]:
    """This replica's part of the batch's mean loss, for one member if there are several.

    It also returns the sum of the examples' losses, and the new values of `untrained`.
    """
    model, rows, weights = stage.model, batch["rows"], batch["sample_weight"]
    values = list(zip(stage.step_variables, [*trainable, *untrained], strict=True))
    with keras.StatelessScope(values, collect_losses=True) as scope, weighing_rows(weights):
        # Streamed inputs come with the batch, and others stay on the device.
        encoded = batch["inputs"] if "inputs" in batch else ops.take(resident["inputs"], rows, 0)
        inputs = model_inputs(stage.preprocessing, encoded, batch.get("views"))
        targets = ops.take(resident["targets"], rows, axis=0)
        outputs = stage.forward(inputs)
        losses = ops.cast(stage.example_losses(outputs, targets), "float32")
        penalty = sum(ops.cast(ops.sum(loss), "float32") for loss in model.losses)
        if stage.adversary:
            losses = losses + stage.adversary.losses(values, inputs, outputs, weights)
    if "weights" in resident:
        losses = losses * ops.take(resident["weights"], rows)
    losses = losses + penalty
    updated = [scope.get_current_value(variable) for variable, _ in values[len(trainable) :]]
    mean = stage.optimizer.scale_loss(ops.sum(losses * weights))
    return mean, (ops.sum(ops.where(weights > 0, losses, 0.0)), updated)
