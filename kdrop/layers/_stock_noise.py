"""Keras's own noise layers in kdrop's loop, where they draw from the hash as its layers do.

That is quicker than a backend's generator, and the same on every backend and number of devices.
"""

from typing import Any

import keras
from keras import ops

from kdrop._base.types import Tensor
from kdrop._keras.graph import all_layers, has_seed_generator
from kdrop._keras.recurrent import is_recurrent
from kdrop._keras.replicas import global_rows
from kdrop.layers._adapters import stock_samplers
from kdrop.layers._noise_key import NoiseKey


def with_own_generator(model: keras.Layer) -> list[keras.Layer]:
    """The random layers that are left, whose numbers depend on how a batch is divided."""
    hashed = stock_samplers(model)
    random = filter(has_seed_generator, all_layers(model))
    return [layer for layer in random if layer not in hashed and not is_recurrent(layer)]


def next_key(layer: Any, inputs: Tensor) -> NoiseKey:
    """The layer's seed generator still holds its seed and counts its calls."""
    state = ops.cast(layer.seed_generator.next(), "int32")
    dtype = keras.backend.standardize_dtype(inputs.dtype)
    return NoiseKey(state, global_rows(ops.shape(inputs)[0]), dtype)
