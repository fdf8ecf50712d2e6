from collections.abc import Sequence
from typing import Any, final

import keras
import numpy as np
from keras import ops

from kdrop._base.types import Tensor
from kdrop.layers import _random


@final
@keras.saving.register_keras_serializable(package="kdrop")
class RandomGroupConv2D(keras.layers.Conv2D):
    """A convolution whose groups of filters each see their own random share of the channels.

    This is the sparse wiring of Hinton et al. (2012), appendix H: a fixed shuffle of the channels,
    then a grouped convolution.

    Args:
        filters: How many there are in all.
        kernel_size: Their height and width.
        groups: How many groups. It must divide both the channels and the filters.
        seed: Fixes the shuffle. Given or drawn, it is saved with the layer.
        **kwargs: As for `keras.layers.Conv2D`.

    >>> layer = RandomGroupConv2D(8, 3, groups=2, seed=0)
    >>> layer.build((None, 5, 5, 4))
    >>> layer.channels_of_groups.tolist()
    [[2, 3], [1, 0]]
    """

    def __init__(
        self,
        filters: int,
        kernel_size: int | Sequence[int],
        groups: int,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(filters, kernel_size, groups=groups, **kwargs)
        if self.data_format != "channels_last":
            raise ValueError(f"`data_format` must be 'channels_last'. Received: {self.data_format}")
        self.seed = _random.choose_seed(seed)

    def build(self, input_shape: Sequence[int]) -> None:
        super().build(input_shape)
        # NumPy promises never to change this older generator's numbers.
        shuffled = np.random.RandomState(self.seed).permutation(input_shape[-1])
        self.channels_of_groups = shuffled.reshape(self.groups, -1)

    def convolution_op(self, inputs: Tensor, kernel: Tensor) -> Tensor:
        # One plain convolution a group: a grouped one is slow on a CPU, and breaks ONNX exports.
        shuffled = ops.take(inputs, self.channels_of_groups.ravel(), axis=-1)
        parts = zip(*(ops.split(x, self.groups, axis=-1) for x in (shuffled, kernel)), strict=True)
        settings = (self.strides, self.padding, self.data_format, self.dilation_rate)
        return ops.concatenate([ops.conv(part, filters, *settings) for part, filters in parts], -1)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"seed": self.seed}
