from collections.abc import Sequence
from typing import Any, final

import keras
from keras import ops

from kdrop._base import arguments
from kdrop._base.types import Tensor


@final
@keras.saving.register_keras_serializable(package="kdrop")
class FeatureScale(keras.layers.Layer):
    """Multiply each feature by a learned factor, 1 + pace * w (Holzmüller et al. 2024).

    With one weight, a net can then turn a column up or switch it off.

    Args:
        pace: How much faster than other weights Adam moves the factors.
        l1: Adds l1 * |factor| * mean |feature| to the loss, which drives a useless feature's factor
            to zero. A feature that is seldom there, such as a rare word, pays as seldom.
        **kwargs: As for any Keras layer.
    """

    def __init__(self, pace: float = 20.0, l1: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.pace = arguments.positive("pace", pace)
        self.l1 = arguments.non_negative("l1", l1)

    def build(self, input_shape: Sequence[Any]) -> None:
        self.gain = self.add_weight(input_shape[-1:], "zeros", name="gain")

    def call(self, inputs: Tensor, training: bool | None = False) -> Tensor:
        factors = 1 + self.pace * self.gain
        if training and self.l1:
            sizes = ops.mean(ops.abs(ops.stop_gradient(inputs)), axis=0)
            self.add_loss(self.l1 * ops.sum(ops.abs(factors) * sizes))
        return inputs * factors

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"pace": self.pace, "l1": self.l1}
