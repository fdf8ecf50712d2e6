"""kdrop's other layers, rebuilt from Keras's own."""

import functools
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from kdrop import layers as own
from kdrop._base.types import Tensor
from kdrop.layers._local_response_normalization import band
from kdrop.layers._mean_and_spread import join_spreads
from kdrop.layers._number_embedding import embed_numbers


def stock_copy(layer: keras.Layer) -> keras.Layer:
    """A float32 copy for inference, which needs nothing of kdrop's."""
    if type(layer).__module__.startswith("kdrop."):
        inputs = keras.Input(layer.input.shape[1:])
        return keras.Model(inputs, _rebuild(layer, inputs), name=layer.name)
    return type(layer).from_config(_plain(layer.get_config()))


def _plain(config: Any) -> Any:
    if not isinstance(config, dict):
        return config
    return {
        key: "float32" if key == "dtype" else None if key.endswith("_constraint") else _plain(value)
        for key, value in config.items()
    }


@functools.singledispatch
def _rebuild(layer: keras.Layer, x: Tensor) -> Tensor:
    raise NotImplementedError(type(layer))


@_rebuild.register
def _(layer: own.LocalResponseNormalization, x: Tensor) -> Tensor:
    windows = band(x.shape[-1], layer.size, layer.coefficient)
    energy = _apply(layers.Dense(x.shape[-1]), x * x, [windows, np.ones(x.shape[-1])])
    return x * ops.power(energy, -layer.beta)


@_rebuild.register
def _(layer: own.LocallyConnected2D, x: Tensor) -> Tensor:
    shape, bias_axes = layer.compute_output_shape(x.shape)[1:], "ijf" if layer.use_bias else None
    local = layers.EinsumDense("bijp,ijpf->bijf", shape, layer.activation, bias_axes)
    return _apply(local, layer.patches(x), layer.get_weights())


@_rebuild.register
def _(layer: own.RandomGroupConv2D, x: Tensor) -> Tensor:
    settings = ("kernel_size", "strides", "padding", "dilation_rate", "use_bias")
    shares = zip(*(np.split(w, layer.groups, axis=-1) for w in layer.get_weights()), strict=True)
    parts = []
    for channels, weights in zip(layer.channels_of_groups, shares, strict=True):
        convolution = layers.Conv2D(
            layer.filters // layer.groups, **{key: getattr(layer, key) for key in settings}
        )
        parts.append(_apply(convolution, ops.take(x, channels.astype("int32"), axis=-1), weights))
    return layers.Activation(layer.activation)(ops.concatenate(parts, axis=-1))


@_rebuild.register
def _(layer: own.GaussianSubsampling2D, x: Tensor) -> Tensor:
    _, rows, columns, channels = layer.compute_output_shape(x.shape)
    down, across = (layer.weights_for(size).T for size in x.shape[1:3])
    x = _apply(layers.EinsumDense("byxc,yi->bixc", (rows, x.shape[2], channels)), x, [down])
    return _apply(layers.EinsumDense("bixc,xj->bijc", (rows, columns, channels)), x, [across])


@_rebuild.register
def _(layer: own.MeanField, x: Tensor) -> Tensor:
    kernel_1, bias_1, kernel_2, bias_2 = layer.get_weights()
    up, down = layers.Dense(layer.units[1], "sigmoid"), layers.Dense(layer.units[0])
    from_below = _apply(layers.Dense(layer.units[0], use_bias=False), x, [kernel_1])
    second = _apply(up, ops.sigmoid(2 * from_below + bias_1), [kernel_2, bias_2])
    for _ in range(layer.steps):
        second = up(ops.sigmoid(from_below + _apply(down, second, [kernel_2.T, bias_1])))
    return second


@_rebuild.register
def _(layer: own.NumberEmbedding, x: Tensor) -> Tensor:
    return embed_numbers(x, *layer.get_weights()) if layer.weights else layers.Identity()(x)


@_rebuild.register
def _(layer: own.CategoryEmbedding, x: Tensor) -> Tensor:
    if not layer.weights:
        return layers.Identity()(x)
    others, rows = layer.split(x)
    vectors = _apply(layers.Embedding(*layer.embeddings.shape), rows, layer.get_weights())
    return ops.concatenate([others, layers.Flatten()(vectors)], axis=-1)


@_rebuild.register
def _(layer: own.FeatureScale, x: Tensor) -> Tensor:
    return x * (1 + layer.pace * layer.gain.numpy())


@_rebuild.register
def _(layer: own.MeanAndSpread, x: Tensor) -> Tensor:
    weights = layer.get_weights()
    mean = _apply(layers.Dense(layer.units), x, weights[:2])
    hidden = _apply(layers.Dense(layer.hidden_units, "relu"), x, weights[2:4])
    return join_spreads(mean, _apply(layers.Dense(2 * layer.units), hidden, weights[4:]))


def _apply(layer: keras.Layer, x: Tensor, weights: Sequence[np.ndarray]) -> Tensor:
    outputs = layer(x)
    layer.set_weights(weights)
    return outputs
