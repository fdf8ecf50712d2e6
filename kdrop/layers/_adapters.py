"""The one answer to "is this dropout?", for Keras's noise layers as for a `NoiseLayer`."""

import functools
from collections.abc import Callable
from typing import Any

import keras
from keras import layers, ops

from kdrop._base.types import Tensor
from kdrop._keras.graph import all_layers
from kdrop._keras.recurrent import dropout_cells
from kdrop.errors import UsageError
from kdrop.layers._multiplicative_noise import NoiseShape, dropout_mask, gaussian_mask, masked
from kdrop.layers._noise_key import NoiseKey
from kdrop.layers._noise_layer import NoiseLayer, strength_of

Sampler = Callable[[Tensor, NoiseKey], Tensor]

_SPATIAL_RANKS = {
    layers.SpatialDropout1D: 1,
    layers.SpatialDropout2D: 2,
    layers.SpatialDropout3D: 3,
}
_STOCK_BASES = (layers.Dropout, layers.GaussianDropout, layers.GaussianNoise)
_SELU_FLOOR = -1.7580993408473766


def noise_arguments(cls: type) -> tuple[str, ...]:
    """The arguments that switch a layer's noise off when they are 0, if it has them."""
    if issubclass(cls, NoiseLayer):
        return (cls.strength_argument,)
    if issubclass(cls, layers.GaussianNoise):
        return ("stddev",)
    if any("Dropout" in base.__name__ for base in cls.__mro__ if issubclass(base, keras.Layer)):
        return ("rate",)
    return ("dropout", "recurrent_dropout")  # Of recurrent layers, and of attention.


def strengths(layer: keras.Layer) -> tuple[float, ...]:
    """The value of each of the layer's `noise_arguments`."""
    if isinstance(layer, NoiseLayer):
        return (strength_of(layer),)
    values = (getattr(layer, name, None) for name in noise_arguments(type(layer)))
    return tuple(value for value in values if isinstance(value, int | float))


def is_noisy(layer: keras.Layer) -> bool:
    return any(strengths(layer))


def has_noise(model: keras.Layer) -> bool:
    return any(map(is_noisy, all_layers(model)))


def samplers(model: keras.Layer) -> dict[keras.Layer, Sampler]:
    """How to draw from each of the model's noise layers with a key."""
    found = stock_samplers(model)
    for layer in filter(is_noisy, all_layers(model)):
        if isinstance(layer, NoiseLayer):
            found[layer] = layer.sample
        elif isinstance(layer, _STOCK_BASES) and layer not in found:
            raise UsageError(
                f"{layer.name!r} has a `call` of its own, so its noise is unknown. To sample it, "
                "write it as a subclass of kdrop.layers.NoiseLayer."
            )
    return found


def stock_samplers(model: keras.Layer) -> dict[keras.Layer, Sampler]:
    """The same for Keras's own alone."""
    return {
        layer: functools.partial(_ADAPTERS[type(layer).call], layer)
        for layer in all_layers(model)
        if type(layer).call in _ADAPTERS and is_noisy(layer)
    }


def recurrent_layers(model: keras.Layer) -> list[keras.Layer]:
    """Those with dropout of their own, whose masks last for a whole sequence."""
    return [layer for layer in all_layers(model) if dropout_cells(layer)]


def recurrent_mask(like: Tensor, key: NoiseKey, rate: float) -> Tensor:
    return dropout_mask(like, key, rate, None) * (1 / (1 - rate))


def can_sample(model: keras.Layer) -> bool:
    return bool(samplers(model) or recurrent_layers(model))


def unsampled(model: keras.Layer) -> list[str]:
    """The names of the noisy layers whose noise kdrop cannot draw."""
    known = {*samplers(model), *(c for x in recurrent_layers(model) for c in dropout_cells(x))}
    noisy = filter(is_noisy, all_layers(model))
    return [layer.name for layer in noisy if known.isdisjoint(all_layers(layer))]


def _dropout(layer: Any, inputs: Tensor, key: NoiseKey) -> Tensor:
    if layer.rate == 1:
        return ops.zeros_like(inputs)
    mask = dropout_mask(inputs, key, layer.rate, _noise_shape(layer))
    return masked(inputs, mask) * (1 / (1 - layer.rate))


def _gaussian_dropout(layer: Any, inputs: Tensor, key: NoiseKey) -> Tensor:
    return inputs * gaussian_mask(inputs, key, layer.rate, None)


def _gaussian_noise(layer: Any, inputs: Tensor, key: NoiseKey) -> Tensor:
    return inputs + key.normal(ops.shape(inputs)[1:], stddev=layer.stddev)


def _alpha_dropout(layer: Any, inputs: Tensor, key: NoiseKey) -> Tensor:
    """Klambauer et al. (2017): drop to SELU's floor, then restore the mean and the variance."""
    rate = layer.rate
    kept = dropout_mask(inputs, key, rate, layer.noise_shape)
    dropped = masked(inputs, kept) + _SELU_FLOOR * (1 - kept)
    variance = (1 - rate) * (1 + rate * _SELU_FLOOR**2)
    return (dropped - rate * _SELU_FLOOR) * variance**-0.5


def _noise_shape(layer: layers.Dropout) -> NoiseShape:
    """Spatial dropout shares its mask across all but the batch and the channels."""
    for kind, rank in _SPATIAL_RANKS.items():
        if isinstance(layer, kind):
            first = getattr(layer, "data_format", None) == "channels_first"
            return (None, None, *(1,) * rank) if first else (None, *(1,) * rank, None)
    return layer.noise_shape


# By `call`, since a subclass that has its own may draw any noise.
_ADAPTERS: dict[Any, Callable[..., Tensor]] = {
    layers.AlphaDropout.call: _alpha_dropout,
    layers.Dropout.call: _dropout,
    layers.GaussianDropout.call: _gaussian_dropout,
    layers.GaussianNoise.call: _gaussian_noise,
    **{kind.call: _dropout for kind in _SPATIAL_RANKS},
}
