from collections.abc import Sequence
from typing import Any, final

import keras
from keras import ops

from kdrop._base import arguments, limits
from kdrop._base.types import Tensor

_MAX_STEPS = 1000


def mean_field(
    from_below: Tensor, bias_1: Tensor, kernel_2: Tensor, bias_2: Tensor, steps: int
) -> tuple[Tensor, Tensor]:
    """The means (q1, q2) of a two-layer DBM's hidden units, given the input to the first.

        q1 <- sigmoid(from_below + W2 q2 + b1),  q2 <- sigmoid(q1 W2 + b2)

    At first there is nothing from above, so the input from below is doubled.
    """
    first = ops.sigmoid(ops.add(2 * from_below, bias_1))
    second = ops.sigmoid(ops.add(ops.matmul(first, kernel_2), bias_2))
    from_below, downward = ops.add(from_below, bias_1), ops.transpose(kernel_2)
    for _ in range(steps):
        first = ops.sigmoid(from_below + ops.matmul(second, downward))
        second = ops.sigmoid(ops.add(ops.matmul(first, kernel_2), bias_2))
    return first, second


@final
@keras.saving.register_keras_serializable(package="kdrop")
class MeanField(keras.layers.Layer):
    """The top layer's means under a frozen two-layer DBM.

    Salakhutdinov and Hinton (2009) append them to the input to unroll a DBM into a classifier.

    Args:
        units: The sizes of the DBM's two hidden layers.
        steps: Rounds of mean-field updates.
        **kwargs: As for any Keras layer.

    >>> MeanField((500, 1000)).compute_output_shape((None, 784))
    (None, 1000)
    """

    def __init__(self, units: Sequence[int], steps: int = 25, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = arguments.pair("units", units)
        self.steps = arguments.count("steps", steps)
        limits.check("steps", steps, _MAX_STEPS)

    def build(self, input_shape: Sequence[int]) -> None:
        first, second = self.units
        shapes = [(input_shape[-1], first), (first,), (first, second), (second,)]
        self.kernel_1, self.bias_1, self.kernel_2, self.bias_2 = (
            self.add_weight(name=name, shape=shape, initializer="zeros", trainable=False)
            for name, shape in zip(
                ("kernel_1", "bias_1", "kernel_2", "bias_2"), shapes, strict=True
            )
        )

    def call(self, inputs: Tensor) -> Tensor:
        from_below = ops.matmul(inputs, self.kernel_1)
        return mean_field(from_below, self.bias_1, self.kernel_2, self.bias_2, self.steps)[1]

    def compute_output_shape(self, input_shape: Sequence[Any]) -> tuple[Any, ...]:
        return (*input_shape[:-1], self.units[1])

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"units": self.units, "steps": self.steps}
