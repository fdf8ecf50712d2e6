"""Adversarial training: each input moves uphill on the loss before the net learns from it."""

from collections.abc import Sequence

import keras
from keras import ops

from kdrop._base.types import Tensor
from kdrop.training._stage import Stage

_NOISE_STATES = ("noise_state", "seed_generator_state")  # Each is [seed, calls so far].
_FAR_AHEAD = (0, 2**30)


def steepest_ascent(
    stage: Stage,
    values: Sequence[tuple[keras.Variable, Tensor]],
    inputs: Tensor,
    targets: Tensor,
    weights: Tensor,
) -> Tensor:
    """For each input, the unit vector along which the loss rises fastest, or zeros if none does.

    This pass changes no variable. It has noise of its own: a direction found under the training
    pass's noise would partly just lengthen that noise.
    """
    probe = [(variable, _for_probe(variable, value)) for variable, value in values]

    def loss(inputs: Tensor) -> Tensor:
        with keras.StatelessScope(probe, collect_losses=True):
            return ops.sum(ops.cast(stage.example_losses(inputs, targets), "float32") * weights)

    return ops.stop_gradient(_unit_rows(ops.grad(loss)(inputs)))


def _for_probe(variable: keras.Variable, value: Tensor) -> Tensor:
    if variable.name in _NOISE_STATES:
        return value + ops.array(_FAR_AHEAD, variable.dtype)
    return ops.stop_gradient(value)


def _unit_rows(rows: Tensor) -> Tensor:
    axes = tuple(range(1, rows.ndim))
    # A confident example's gradient is so small that its square would be 0.
    rows = ops.divide_no_nan(rows, ops.max(ops.abs(rows), axes, keepdims=True))
    return ops.divide_no_nan(rows, ops.sqrt(ops.sum(ops.square(rows), axes, keepdims=True)))
