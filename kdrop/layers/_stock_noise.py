"""Keras's own noise layers in kdrop's loop, where they draw from the hash as its layers do.

That is quicker than a backend's generator, and the same on every backend and number of devices.
"""

import functools
from typing import Any

import keras
from keras import ops

from kdrop._base.types import Tensor
from kdrop._keras.graph import all_layers, has_seed_generator
from kdrop._keras.recurrent import draw_masks_with, dropout_cells, is_recurrent
from kdrop._keras.replicas import global_rows
from kdrop._keras.view import View
from kdrop.layers._adapters import Sampler, recurrent_layers, recurrent_mask, stock_samplers
from kdrop.layers._noise_key import NoiseKey
from kdrop.layers._noise_layer import as_floats


def stock_noise_layers(model: keras.Layer) -> list[keras.Layer]:
    """Those that `draw_from_the_hash` changes."""
    cells = [cell for layer in recurrent_layers(model) for cell in dropout_cells(layer)]
    return [*stock_samplers(model), *cells]


def draw_from_the_hash(view: View, model: keras.Layer) -> None:
    """Each layer's seed generator still holds its seed and counts its calls."""
    for layer, sampler in stock_samplers(model).items():
        view.override(layer, call=functools.partial(_sample, layer, sampler))
    for layer in recurrent_layers(model):
        draw_masks_with(view, layer, functools.partial(_mask, dropout_cells(layer)[0]))


def with_own_generator(model: keras.Layer) -> list[keras.Layer]:
    """The random layers that are left, whose numbers depend on how a batch is divided."""
    hashed = stock_samplers(model)
    random = filter(has_seed_generator, all_layers(model))
    return [layer for layer in random if layer not in hashed and not is_recurrent(layer)]


def _sample(layer: keras.Layer, sampler: Sampler, inputs: Tensor, *_: Any, **__: Any) -> Tensor:
    inputs = as_floats(inputs, layer)
    return sampler(inputs, _next_key(layer, inputs))


def _mask(cell: keras.Layer, like: Tensor, rate: float) -> Tensor:
    return recurrent_mask(like, _next_key(cell, like), rate)


def _next_key(layer: Any, inputs: Tensor) -> NoiseKey:
    state = ops.cast(layer.seed_generator.next(), "int32")
    dtype = keras.backend.standardize_dtype(inputs.dtype)
    return NoiseKey(state, global_rows(ops.shape(inputs)[0]), dtype)
