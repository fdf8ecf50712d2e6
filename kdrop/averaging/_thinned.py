"""Running many thinned nets at once, as one compiled batch."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import keras
import numpy as np
from keras import ops

from kdrop._base import batch_sizes as sizing
from kdrop.averaging._intervention import (
    Site,
    find_sites,
    repeat_batch,
    replacing_calls,
    run_repeated,
)
from kdrop.backend import Tensor
from kdrop.layers import _random as noise

# `independent` and `shared` draw masks; `numbered` reads each mask from the bits of its number.
Masks = Literal["independent", "shared", "numbered"]

_MOST_ROWS_A_BATCH = 2**14


@dataclass(frozen=True)
class Block:
    """For these samples and examples: the model's output, then each watched layer's."""

    samples: slice
    examples: slice
    values: list[np.ndarray]


@dataclass(frozen=True)
class Use:
    """One use of a dropout layer in a forward pass."""

    site: Site
    input_shape: tuple[int, ...]

    @property
    def mask_shape(self) -> tuple[int, ...]:
        declared = self.site.twin.noise_shape_for(self.input_shape)
        return tuple(
            size or own for size, own in zip(declared[1:], self.input_shape[1:], strict=True)
        )


def as_arrays(inputs: Any) -> Any:
    """A model's inputs as arrays. A list is several inputs only if it holds arrays."""
    if isinstance(inputs, dict) or (
        isinstance(inputs, list | tuple) and hasattr(inputs[0], "shape")
    ):
        return keras.tree.map_structure(as_arrays, inputs)
    array = np.asarray(ops.convert_to_numpy(inputs) if ops.is_tensor(inputs) else inputs)
    if array.ndim == 0 or not len(array):
        raise ValueError(
            f"The inputs must hold at least one example. Received the shape {array.shape}"
        )
    return array.astype("float32") if array.dtype == "float64" else array


def find_uses(model: keras.Model, inputs: Any) -> list[Use]:
    """The dropout layers in the order in which one example meets them."""
    example = keras.tree.map_structure(lambda array: ops.convert_to_tensor(array[:1]), inputs)
    if not model.built:
        model(example)
    uses: list[Use] = []

    def note(site: Site, x: Tensor, *_: Any, **__: Any) -> Tensor:
        uses.append(Use(site, tuple(x.shape)))
        return x

    with replacing_calls({site.layer: functools.partial(note, site) for site in find_sites(model)}):
        model(example, training=False)
    return uses


def thinned_outputs(
    model: keras.Model,
    inputs: Any,
    uses: Sequence[Use],
    samples: int,
    masks: Masks,
    *,
    seed: int = 0,
    first_example: int = 0,
    watched: Sequence[keras.Layer] = (),
    batch_size: int | None = None,
) -> Iterator[Block]:
    """The outputs of `samples` thinned nets, a bounded block at a time."""
    if isinstance(samples, bool) or not isinstance(samples, int | np.integer) or samples < 1:
        raise ValueError(f"`samples` must be a positive integer. Received: samples={samples!r}")
    seed, arrays = noise.choose_seed(seed), keras.tree.flatten(inputs)
    examples = len(arrays[0])
    shapes = [arrays[0].shape, *(use.input_shape for use in uses)]
    rows = batch_size or min(sizing.most_rows(shapes), _MOST_ROWS_A_BATCH)
    # As many samples as fit go in one batch, since they share the layers before the first dropout.
    times = sizing.even_size(samples, rows)
    width = sizing.even_size(examples, rows // times)
    rates = tuple(use.site.twin.rate for use in uses)
    compiled = _compiled(model, times, masks, tuple(watched), rates)
    for start in range(0, examples, width):
        # The last batch repeats its last example, so that one compiled program serves all.
        chosen = np.minimum(np.arange(start, start + width), examples - 1)
        batch = [array[chosen] for array in arrays]
        positions = (first_example + chosen).astype("int32") * (masks == "independent")
        for first in range(0, samples, times):
            numbers = np.tile(np.array([seed, first], "int32"), (width, 1))
            outputs = compiled.predict_on_batch(
                (keras.tree.pack_sequence_as(inputs, batch), positions, numbers)
            )
            kept = min(times, samples - first), min(width, examples - start)
            values = [
                np.asarray(output).reshape(times, width, *output.shape[1:])[: kept[0], : kept[1]]
                for output in keras.tree.flatten(outputs)
            ]
            yield Block(slice(first, first + kept[0]), slice(start, start + kept[1]), values)


def recording(
    layers: Sequence[keras.Layer], into: dict[int, Tensor]
) -> dict[keras.Layer, Callable[..., Tensor]]:
    """Calls for `replacing_calls` that put each layer's output in `into`, under its position."""

    def record(position: int, call: Callable[..., Tensor], *args: Any, **kwargs: Any) -> Tensor:
        into[position] = call(*args, **kwargs)
        return into[position]

    return {layer: functools.partial(record, i, layer.call) for i, layer in enumerate(layers)}


# Compiling takes longer than most calls. `rates` is here to be part of the key.
@functools.lru_cache(maxsize=4)
def _compiled(
    model: keras.Model, times: int, masks: Masks, watched: Any, rates: Any
) -> keras.Model:
    return _Thinned(model, times, masks, watched)


class _Thinned(keras.Model):
    def __init__(self, model: keras.Model, times: int, masks: Masks, watched: Any) -> None:
        super().__init__(name="thinned", autocast=False)
        self.model, self.times, self.masks = model, times, masks
        sites = find_sites(model)
        self._parts = lambda: (sites, watched)  # Hidden from Keras's tracking.
        self.built = True

    def call(self, inputs: Any) -> list[Tensor]:
        batch, positions, numbers = inputs
        sites, watched = self._parts()
        width, seed = ops.shape(positions)[0], numbers[0, 0]
        sample = numbers[0, 1] + ops.arange(self.times * width, dtype="int32") // width
        rows, uses, bits = repeat_batch(positions, self.times), 0, 0

        def thin(site: Site, x: Tensor, *_: Any, **__: Any) -> Tensor:
            nonlocal uses, bits
            uses += 1
            if not keras.backend.is_float_dtype(x.dtype):
                x = ops.cast(x, site.layer.compute_dtype)
            if self.masks == "numbered":
                shape = Use(site, tuple(x.shape)).mask_shape
                places = bits + ops.arange(math.prod(shape), dtype="int32")
                bits += math.prod(shape)
                factors = ops.reshape(ops.right_shift(sample[:, None], places) % 2, (-1, *shape))
            else:
                factors = site.twin.sample(x, (seed * 7919 + uses, sample), rows)
            return x * ops.cast(factors, x.dtype) * site.scale

        seen: dict[int, Tensor] = {}
        calls = {site.layer: functools.partial(thin, site) for site in sites} | recording(
            watched, seen
        )
        with replacing_calls(calls):
            noisy = {id(layer) for layer in calls}
            outputs = run_repeated(self.model, batch, self.times, noisy)
        if keras.tree.is_nested(outputs):
            raise ValueError("Averaging needs a model with one output; make one for each output.")
        return [
            ops.cast(value, "float32") for value in (outputs, *map(seen.get, range(len(watched))))
        ]
