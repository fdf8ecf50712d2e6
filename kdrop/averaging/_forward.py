"""One forward pass of many thinned nets side by side."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import keras
from keras import ops

from kdrop._base.types import Tensor
from kdrop._keras.view import View
from kdrop.averaging._repetition import repeat_batch, run_repeated
from kdrop.errors import UsageError
from kdrop.layers._adapters import Sampler, recurrent_layers, samplers
from kdrop.layers._keyed import draw_with_keys, layers_to_copy
from kdrop.layers._noise_key import Draw, NoiseKey

# `independent` and `shared` draw masks, `numbered` reads each from the bits of the sample's number,
# and `none` gives the mean network.
Masks = Literal["independent", "shared", "numbered", "none"]


@dataclass(frozen=True)
class Plan:
    """What a pass does to a model: the layers that it samples, and those that it watches."""

    masks: Masks
    samplers: Mapping[keras.Layer, Sampler]
    recurrent: Sequence[keras.Layer]
    watched: Sequence[keras.Layer]

    @classmethod
    def of(cls, model: keras.Model, masks: Masks, watched: Sequence[keras.Layer]) -> Plan:
        if masks == "none":
            return cls(masks, {}, [], watched)
        return cls(masks, samplers(model), recurrent_layers(model), watched)


@dataclass
class ForwardPass:
    """Runs `times` copies of a batch, each with masks of its own, and notes what it met.

    Attributes:
        keys: The key that each use of a noise layer was given, in order.
        activities: The output of each watched layer, in the order of their first calls.
    """

    plan: Plan
    times: int = 1
    keys: list[NoiseKey] = field(default_factory=list)
    activities: dict[keras.Layer, Tensor] = field(default_factory=dict)

    @property
    def draws(self) -> list[Draw]:
        return [draw for key in self.keys for draw in key.draws]

    def run(self, model: keras.Model, batch: Any, positions: Tensor, start: Tensor) -> Tensor:
        """`positions` places the examples in the input; `start` is (seed, the first sample)."""
        width = ops.shape(positions)[0]
        samples = start[1] + ops.arange(self.times * width, dtype="int32") // width
        new_key = functools.partial(self._new_key, start[0], samples, positions)
        noise = self.plan.samplers, self.plan.recurrent
        view = View(model, [*layers_to_copy(*noise), *self.plan.watched])
        draw_with_keys(view, *noise, lambda _, inputs: new_key(inputs))
        for layer in self.plan.watched:
            view.intercept(layer, functools.partial(self._record, layer))
        outputs = run_repeated(view.model, batch, self.times, view.is_copy)
        if keras.tree.is_nested(outputs):
            raise UsageError("Averaging needs a model with one output; make one for each output.")
        return outputs

    def _new_key(self, seed: Tensor, samples: Tensor, positions: Tensor, like: Tensor) -> NoiseKey:
        dtype = keras.backend.standardize_dtype(like.dtype)
        if self.plan.masks == "numbered":
            used_bits = sum(math.prod(draw.shape) for draw in self.draws)
            self.keys.append(_NumberedKey(ops.right_shift(samples, used_bits), dtype))
        else:
            state = (seed * 7919 + len(self.keys) + 1, samples)
            self.keys.append(NoiseKey(state, repeat_batch(positions, self.times), dtype))
        return self.keys[-1]

    def _record(self, layer: keras.Layer, call: Any, *args: Any, **kwargs: Any) -> Tensor:
        self.activities[layer] = call(*args, **kwargs)
        return self.activities[layer]


class _NumberedKey(NoiseKey):
    """Reads each row's masks from the bits of its number, lowest first."""

    def __init__(self, numbers: Tensor, dtype: str) -> None:
        super().__init__(None, None, dtype)
        self._numbers = numbers

    def _draw(self, draw: Draw, *_: Any) -> Tensor:
        self.draws.append(draw)
        count = math.prod(draw.shape)
        bits = ops.right_shift(self._numbers[:, None], ops.arange(count, dtype="int32")) % 2
        self._numbers = ops.right_shift(self._numbers, count)
        return ops.cast(ops.reshape(bits, (-1, *draw.shape)), self.dtype)
