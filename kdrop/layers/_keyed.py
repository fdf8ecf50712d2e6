"""Having a view's noise layers draw from keys that the caller supplies."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import keras

from kdrop._base.types import Tensor
from kdrop._keras.recurrent import draw_masks_with, dropout_cells
from kdrop._keras.view import View
from kdrop.layers._adapters import Sampler, recurrent_mask
from kdrop.layers._noise_key import NoiseKey
from kdrop.layers._noise_layer import as_floats

NewKey = Callable[[keras.Layer, Tensor], NoiseKey]  # For one call of a layer or cell, on its input.


def layers_to_copy(
    samplers: Mapping[keras.Layer, Sampler], recurrent: Sequence[keras.Layer]
) -> list[keras.Layer]:
    """What a view needs copies of for `draw_with_keys`."""
    return [*samplers, *(cell for layer in recurrent for cell in dropout_cells(layer))]


def draw_with_keys(
    view: View,
    samplers: Mapping[keras.Layer, Sampler],
    recurrent: Sequence[keras.Layer],
    new_key: NewKey,
) -> None:
    for layer in recurrent:
        draw_masks_with(view, layer, functools.partial(_mask, new_key, dropout_cells(layer)[0]))
    for layer, sampler in samplers.items():
        view.override(layer, call=functools.partial(_sample, new_key, layer, sampler))


def _sample(
    new_key: NewKey, layer: keras.Layer, sampler: Sampler, inputs: Tensor, *_: Any, **__: Any
) -> Tensor:
    inputs = as_floats(inputs, layer)
    return sampler(inputs, new_key(layer, inputs))


def _mask(new_key: NewKey, cell: keras.Layer, like: Tensor, rate: float) -> Tensor:
    return recurrent_mask(like, new_key(cell, like), rate)
