"""Running many thinned nets over many examples, a bounded and compiled batch at a time."""

import functools
import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import keras
import numpy as np
from keras import ops

from kdrop._base import arguments, batch_sizes, limits
from kdrop._base.types import Tensor
from kdrop._keras.graph import all_layers
from kdrop.averaging._forward import ForwardPass, Masks, Plan
from kdrop.errors import UsageError
from kdrop.layers._adapters import strengths, unsampled
from kdrop.layers._random import choose_seed

_MAX_ROWS = 2**14


@dataclass(frozen=True)
class Block:
    """For these samples and examples: the model's output, then each watched layer's."""

    samples: slice
    examples: slice
    values: list[np.ndarray]


class ThinnedNets:
    """The thinned nets of `model` on the examples `x`.

    Attributes:
        watched: Those of the given layers that the model calls, in that order.
        draws: All the noise that one example meets, in order.
    """

    def __init__(
        self, model: keras.Model, x: Any, masks: Masks, watched: Sequence[keras.Layer] = ()
    ) -> None:
        self._model, self._x, self._masks = model, as_arrays(x), masks
        self._arrays = keras.tree.flatten(self._x)
        self.examples = len(self._arrays[0])
        example = _Example.first_of(self._x)
        if not model.built:
            model(example.tensors())
        self._state = _state(model)
        trial, self.output_shape = _trial(model, example, masks, (*watched,), self._state)
        self.watched, self.draws = list(trial.activities), trial.draws
        if masks != "none" and not self.draws:
            raise UsageError(
                "there is nothing to sample: the model has no dropout or other noise layer with a "
                "rate above 0. A layer of your own must be a kdrop.layers.NoiseLayer."
            )
        if masks != "none" and (names := unsampled(model)):
            warnings.warn(f"the noise of {', '.join(names)} cannot be sampled", stacklevel=1)
        shapes = [tensor.shape for tensor in (*self._arrays, *trial.activities.values())]
        shapes += [(1, *draw.shape) for draw in self.draws]
        self._max_rows = min(batch_sizes.max_rows(shapes), _MAX_ROWS)

    def blocks(
        self, samples: int, seed: int = 0, *, first_example: int = 0, batch_size: int | None = None
    ) -> Iterator[Block]:
        samples, seed = self._checked(samples), choose_seed(seed)
        rows = batch_size or self._max_rows
        # As many samples as fit go in one batch: they share the layers before the first noise.
        times = batch_sizes.even_size(samples, rows)
        width = batch_sizes.even_size(self.examples, rows // times)
        compiled = _compiled(self._model, times, self._masks, (*self.watched,), self._state)
        for start in range(0, self.examples, width):
            # The last batch repeats its last example, so that one compiled program serves all.
            chosen = np.minimum(np.arange(start, start + width), self.examples - 1)
            batch = keras.tree.pack_sequence_as(self._x, [array[chosen] for array in self._arrays])
            positions = first_example + chosen if self._masks == "independent" else 0 * chosen
            for first in range(0, samples, times):
                starts = np.tile(np.array([seed, first], "int32"), (width, 1))
                outputs = compiled.predict_on_batch((batch, positions.astype("int32"), starts))
                height, length = min(times, samples - first), min(width, self.examples - start)
                values = [
                    np.asarray(output).reshape(times, width, *output.shape[1:])[:height, :length]
                    for output in keras.tree.flatten(outputs)
                ]
                yield Block(slice(first, first + height), slice(start, start + length), values)

    def collect(self, samples: int, seed: int = 0, **options: Any) -> list[np.ndarray]:
        """What `blocks` gives, as whole arrays of shape (samples, examples, ...)."""
        wholes: list[np.ndarray] = []
        for block in self.blocks(samples, seed, **options):
            if not wholes:
                shapes = [(samples, self.examples, *part.shape[2:]) for part in block.values]
                limits.require_memory(4 * sum(map(math.prod, shapes)), "keeping every sample")
                wholes = [np.empty(shape, "float32") for shape in shapes]
            for whole, part in zip(wholes, block.values, strict=True):
                whole[block.samples, block.examples] = part
        return wholes

    def _checked(self, samples: int) -> int:
        if self._masks != "numbered":  # Enumeration has a limit of its own.
            limits.check("samples", samples, limits.MAX_SAMPLES)
        return arguments.count("samples", samples)


def as_arrays(inputs: Any) -> Any:
    """A model's inputs as arrays. A list is several inputs only if it holds arrays."""
    if isinstance(inputs, dict) or (
        isinstance(inputs, list | tuple) and len(inputs) and hasattr(inputs[0], "shape")
    ):
        return keras.tree.map_structure(as_arrays, inputs)
    array = np.asarray(ops.convert_to_numpy(inputs) if ops.is_tensor(inputs) else inputs)
    if array.ndim == 0 or not len(array):
        raise UsageError(
            "The inputs must be arrays with at least one example; pass a data set's batches one "
            f"by one. Received: {type(inputs).__name__} of shape {array.shape}"
        )
    return array.astype("float32") if array.dtype == "float64" else array


def _state(model: keras.Model) -> tuple[Any, ...]:
    """What a compiled pass has built in, and its owner may change between calls."""
    return tuple((layer, strengths(layer)) for layer in all_layers(model))


@dataclass(frozen=True)
class _Example:
    """One example, which equals any other of the same layout."""

    layout: str
    arrays: Any = field(compare=False)

    @classmethod
    def first_of(cls, x: Any) -> _Example:
        layout = keras.tree.map_structure(lambda array: f"{array.shape[1:]} {array.dtype}", x)
        return cls(str(layout), keras.tree.map_structure(lambda array: array[:1].copy(), x))

    def tensors(self) -> Any:
        return keras.tree.map_structure(ops.convert_to_tensor, self.arrays)


# Both of these take longer than a small call itself. `state` is there to be part of the key.
@functools.lru_cache(maxsize=16)
def _trial(
    model: keras.Model, example: _Example, masks: Masks, watched: Any, state: Any
) -> tuple[ForwardPass, tuple[int, ...]]:
    """What one example meets, and the shape of its output. The masks may be too many to number."""
    trial = ForwardPass(Plan.of(model, "none" if masks == "none" else "shared", watched))
    zeros = ops.zeros(2, "int32")
    return trial, tuple(trial.run(model, example.tensors(), zeros[:1], zeros).shape[1:])


@functools.lru_cache(maxsize=16)
def _compiled(model: keras.Model, times: int, masks: Masks, watched: Any, state: Any) -> Any:
    return _Compiled(model, times, Plan.of(model, masks, watched))


class _Compiled(keras.Model):
    def __init__(self, model: keras.Model, times: int, plan: Plan) -> None:
        super().__init__(name="thinned", autocast=False)
        self.model, self.times, self.plan = model, times, plan
        self.built = True

    def call(self, inputs: Any) -> list[Tensor]:
        batch, positions, starts = inputs
        forward = ForwardPass(self.plan, self.times)
        outputs = forward.run(self.model, batch, positions, starts[0])
        return [ops.cast(value, "float32") for value in (outputs, *forward.activities.values())]
