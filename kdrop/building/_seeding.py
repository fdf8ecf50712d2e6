"""Initial weights and layer seeds that follow from the run's seed, alike on every backend."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import keras
import numpy as np
from keras import ops

from kdrop._base.patching import replaced
from kdrop._keras.internals import default_seeds_from, initializers_drawing_from, making_layers
from kdrop.layers import _random


@contextmanager
def seeded(seed: int | str, name: str) -> Iterator[None]:
    """Create or build the layer `name` reproducibly, leaving the caller's generators untouched.

    Seeding by name gives a net and its baseline the same initial weights.
    """
    own = random.Random(f"{seed}/{name}")  # Any other thread may draw from Python's meanwhile.
    with (
        making_layers,
        initializers_drawing_from(_NumPyRandom(own)),
        default_seeds_from(own),
        replaced(_random, "random", own),
    ):
        outer = random.getstate()
        random.seed(f"{seed}/{name}")  # For a plugin's layer that draws from it all the same.
        try:
            yield
        finally:
            random.setstate(outer)


class _NumPyRandom:
    """Stands in for the backend's generator inside Keras's initialisers."""

    SeedGenerator = keras.random.SeedGenerator

    def __init__(self, seeds: random.Random) -> None:
        self._seeds = seeds

    def make_default_seed(self) -> int:
        return self._seeds.getrandbits(30)

    @staticmethod
    def normal(shape: Any, mean: float = 0, stddev: float = 1, *, dtype: Any, seed: int) -> Any:
        values = np.random.default_rng(seed).standard_normal(shape, np.float32)
        return ops.array(mean + stddev * values, dtype or "float32")

    @staticmethod
    def truncated_normal(shape: Any, mean: float, stddev: float, *, dtype: Any, seed: int) -> Any:
        generator = np.random.default_rng(seed)
        values = generator.standard_normal(shape, np.float32)
        while (outside := np.abs(values) > 2).any():
            values[outside] = generator.standard_normal(outside.sum(), np.float32)
        return ops.array(mean + stddev * values, dtype or "float32")

    @staticmethod
    def uniform(shape: Any, minval: float, maxval: float, *, dtype: Any, seed: int) -> Any:
        values = np.random.default_rng(seed).random(shape, np.float32)
        return ops.array(minval + (maxval - minval) * values, dtype or "float32")
