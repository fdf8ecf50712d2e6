from collections.abc import Sequence
from typing import Any, final

import keras
import numpy as np
from keras import ops

from kdrop._base import arguments
from kdrop._base.types import Tensor


@final
@keras.saving.register_keras_serializable(package="kdrop")
class GaussianSubsampling2D(keras.layers.Layer):
    """Blur an image, then keep every `stride`-th pixel, starting from `stride // 2`.

    With the defaults, this makes the 56x56 image of the ImageNet net's side path. Near an edge
    the blur averages over real pixels only.

    Args:
        stride: The factor by which each side shrinks.
        size: The blur's width in pixels, an odd number.
        sigma: Its standard deviation.
        **kwargs: As for any Keras layer.

    >>> GaussianSubsampling2D().compute_output_shape((None, 224, 224, 3))
    (None, 56, 56, 3)
    """

    def __init__(self, stride: int = 4, size: int = 9, sigma: float = 4.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if arguments.count("size", size) % 2 == 0:
            raise ValueError(f"`size` must be odd, to have a centre. Received: size={size}")
        self.stride = arguments.count("stride", stride)
        self.size = size
        self.sigma = arguments.positive("sigma", sigma)

    def call(self, inputs: Tensor) -> Tensor:
        down, across = (ops.array(self.weights_for(n), inputs.dtype) for n in inputs.shape[1:3])
        return ops.einsum("bixc,jx->bijc", ops.einsum("byxc,iy->bixc", inputs, down), across)

    def compute_output_shape(self, input_shape: Sequence[Any]) -> tuple[Any, ...]:
        rows, columns, channels = arguments.image_shape(input_shape)
        return (
            input_shape[0],
            len(self.weights_for(rows)),
            len(self.weights_for(columns)),
            channels,
        )

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "stride": self.stride,
            "size": self.size,
            "sigma": self.sigma,
        }

    def weights_for(self, pixels: int) -> np.ndarray:
        """Give the matrix that blurs and subsamples one axis.

        Args:
            pixels: The length of that axis.

        Returns:
            A row of weights for each pixel that is kept.
        """
        distance = np.arange(pixels) - np.arange(self.stride // 2, pixels, self.stride)[:, None]
        weights = np.exp(-0.5 * (distance / self.sigma) ** 2) * (abs(distance) <= self.size // 2)
        return (weights / weights.sum(axis=1, keepdims=True)).astype("float32")
