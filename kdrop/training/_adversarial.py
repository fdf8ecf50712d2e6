"""Virtual adversarial training: a net learns to keep its outputs when its input moves a little."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import keras
from keras import ops

from kdrop._base.types import Tensor

_NOISE_STATES = ("noise_state", "seed_generator_state")  # Each is [seed, calls so far].
_FAR_AHEAD = 2**29
_WEIGHT = 2  # Beside the labels' loss. On MNIST's validation splits, it beat 1 and 5 in long runs.

Values = Sequence[tuple[keras.Variable, Tensor]]


@dataclass(frozen=True)
class Adversary:
    """Moves each input in the direction that most changes the net's outputs.

    Attributes:
        step: How far.
        forward: The net, in training mode.
        divergence: For each example, how far the second outputs are from the first.
    """

    step: float
    forward: Callable[[Tensor], Tensor]
    divergence: Callable[[Tensor, Tensor], Tensor]

    def losses(self, values: Values, inputs: Tensor, outputs: Tensor, weights: Tensor) -> Tensor:
        """For each input, a loss for how much the move changes its `outputs`. No variable changes.

        Each pass has noise of its own. Under that of `outputs`, the search would see no change to
        follow; under that of the search, the move would partly just lengthen the noise.
        """
        unmoved = ops.cast(ops.stop_gradient(outputs), "float32")

        def change(values: Values, inputs: Tensor, draw: int) -> Tensor:
            state = [(variable, _for_draw(draw, variable, value)) for variable, value in values]
            with keras.StatelessScope(state, collect_losses=True):
                return self.divergence(unmoved, ops.cast(self.forward(inputs), "float32"))

        fixed = [(variable, ops.stop_gradient(value)) for variable, value in values]
        uphill = ops.grad(lambda inputs: ops.sum(change(fixed, inputs, draw=1) * weights))(inputs)
        moved = inputs + self.step * ops.stop_gradient(unit_rows(uphill))
        return _WEIGHT * change(values, moved, draw=2)


def _for_draw(draw: int, variable: keras.Variable, value: Tensor) -> Tensor:
    if variable.name in _NOISE_STATES:
        return value + ops.array([0, draw * _FAR_AHEAD], variable.dtype)
    return value


def unit_rows(rows: Tensor) -> Tensor:
    """Each row at length 1, but for a row of zeros."""
    axes = tuple(range(1, rows.ndim))
    # A confident example's gradient is so small that its square would be 0.
    rows = ops.divide_no_nan(rows, ops.max(ops.abs(rows), axes, keepdims=True))
    return ops.divide_no_nan(rows, ops.sqrt(ops.sum(ops.square(rows), axes, keepdims=True)))
