"""The max-norm constraint."""

import math
from collections.abc import Sequence
from typing import Any, final

import keras
from keras import ops

from kdrop._keras.kernels import unit_axes


@final
@keras.saving.register_keras_serializable(package="kdrop")
class MaxNorm(keras.constraints.Constraint):
    """Project each unit's incoming weights onto a ball: w <- w * min(1, length / |w|).

    Weights inside the ball keep every bit. Hinton et al. (2012) bound the squared length and
    Srivastava et al. (2014) the length, so the bound always goes by name.

    Args:
        length: The bound on |w|.
        squared_length: The bound on |w|^2. Give this or `length`.
        axis: The axes that one unit's weights span. By default they follow from the layer: a column
            of a dense kernel, a whole filter of any kind of convolution, or a single bias.

    >>> kernel = ops.array([[3.0, 0.5], [4.0, 0.0]])
    >>> ops.convert_to_numpy(MaxNorm(length=2.5)(kernel)).tolist()
    [[1.5, 0.5], [2.0, 0.0]]
    """

    def __init__(
        self,
        *,
        length: float | None = None,
        squared_length: float | None = None,
        axis: int | Sequence[int] | None = None,
    ) -> None:
        given = [bound for bound in (length, squared_length) if bound is not None]
        if len(given) != 1 or isinstance(given[0], bool) or not 0 < given[0] < math.inf:
            raise ValueError(
                "Give exactly one of `length` and `squared_length`, as a positive number. "
                f"Received: length={length}, squared_length={squared_length}"
            )
        self.squared_length = float(given[0] if length is None else length**2)
        self.axis = axis if axis is None else (axis,) if isinstance(axis, int) else tuple(axis)

    def __call__(self, weights: Any) -> Any:
        axis = self.axis if self.axis is not None else unit_axes(weights)
        weights = ops.convert_to_tensor(weights)
        squared = ops.square(weights)
        if axis:
            squared = ops.sum(squared, axis=axis, keepdims=True)
        shrink = ops.sqrt(self.squared_length / ops.maximum(squared, self.squared_length))
        return weights * ops.where(squared > self.squared_length, shrink, 1.0)

    def get_config(self) -> dict[str, Any]:
        return {"squared_length": self.squared_length, "axis": self.axis}
