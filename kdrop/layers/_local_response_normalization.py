from typing import Any, final

import keras
import numpy as np
from keras import ops

from kdrop._base import arguments
from kdrop._base.types import Tensor
from kdrop._keras.fusion import fused


@final
@keras.saving.register_keras_serializable(package="kdrop")
class LocalResponseNormalization(keras.layers.Layer):
    """Competition between neighbouring channels, as in Hinton et al. (2012), appendix F.

        y_i = x_i / (1 + c * sum of x_j^2)^beta,  over the `size` channels j centred on i

    The window is clipped at the end channels, which are the last axis.

    Args:
        size: The window's width, an odd number.
        alpha: The paper's coefficient.
        beta: The exponent.
        divide_by_size: If true, c = alpha / size, as the authors' code computed it. If false,
            c = alpha, as the paper prints it and as `tf.nn.lrn` has it.
        **kwargs: As for any Keras layer.

    >>> layer = LocalResponseNormalization(size=3, alpha=3.0, beta=1.0)
    >>> ops.convert_to_numpy(layer(ops.array([[1.0, 0.0, -1.0]]))).tolist()
    [[0.5, 0.0, -0.5]]
    """

    def __init__(
        self,
        size: int = 9,
        alpha: float = 0.001,
        beta: float = 0.75,
        divide_by_size: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if arguments.count("size", size) % 2 == 0:
            raise ValueError(f"`size` must be odd, to have a centre. Received: size={size}")
        self.size = size
        self.alpha = arguments.positive("alpha", alpha)
        self.beta = arguments.positive("beta", beta)
        self.divide_by_size = divide_by_size
        self.coefficient = self.alpha / size if divide_by_size else self.alpha

    def call(self, inputs: Tensor) -> Tensor:
        # Sizes known only at run time would cost a compilation each.
        normalize = _normalize if None in tuple(inputs.shape)[1:] else fused(_normalize)
        return normalize(inputs, self.size, self.coefficient, self.beta)

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "size": self.size,
            "alpha": self.alpha,
            "beta": self.beta,
            "divide_by_size": self.divide_by_size,
        }


def band(channels: int, size: int, coefficient: float) -> np.ndarray:
    """The window sums as one matrix product, which is quicker than any sliding sum."""
    index = np.arange(channels)
    return np.float32(coefficient) * (abs(index[:, None] - index) <= size // 2)


def _normalize(inputs: Tensor, size: int, coefficient: float, beta: float) -> Tensor:
    # The band is made in here: as an argument, TensorFlow would compute a gradient for it.
    windows = ops.convert_to_tensor(band(inputs.shape[-1], size, coefficient), inputs.dtype)
    squares = ops.reshape(inputs * inputs, (-1, inputs.shape[-1]))
    energy = ops.reshape(1 + ops.matmul(squares, windows), ops.shape(inputs))
    if beta == 0.75:  # Two square roots cost far less than a general power.
        inverse_root = ops.rsqrt(energy)
        return inputs * (inverse_root * ops.sqrt(inverse_root))
    return inputs * ops.power(energy, -beta)
