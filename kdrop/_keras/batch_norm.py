"""The statistics that Keras's BatchNormalization takes of a batch."""

import functools

import keras
from keras import ops

from kdrop._base.types import Tensor
from kdrop._keras.replicas import batch_mean
from kdrop._keras.view import View


def learns_statistics(layer: keras.Layer) -> bool:
    """Whether this is batch normalisation, and not frozen."""
    return isinstance(layer, keras.layers.BatchNormalization) and layer.trainable


def local_moments(layer: keras.Layer, inputs: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor]:
    """The mean and the variance, as the layer takes them in training."""
    return layer._moments(ops.cast(inputs, "float32"), mask)


def use_global_moments(view: View, layer: keras.Layer) -> None:
    """Have the layer see every replica's rows, and none that only pad a batch."""
    view.override(layer, _moments=functools.partial(_global_moments, layer.axis))


def _global_moments(axis: int, inputs: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor]:
    inputs = ops.moveaxis(inputs, axis, -1) if axis != -1 else inputs
    inner = tuple(range(1, inputs.ndim - 1))
    weights = None if mask is None else ops.cast(mask, inputs.dtype)[..., None]

    def average(values: Tensor) -> Tensor:
        return batch_mean(ops.mean(values, inner) if inner else values)

    def masked_average(values: Tensor) -> Tensor:
        if weights is None:
            return average(values)
        return average(values * weights) / (average(weights) + keras.config.epsilon())

    mean = masked_average(inputs)
    return mean, masked_average(ops.square(inputs - mean))
