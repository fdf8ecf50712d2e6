"""Refusing a net that is too large, before it takes the memory."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import keras

from kdrop._base import limits
from kdrop._base.patching import replaced
from kdrop._keras.graph import activation_shapes

BYTES_PER_WEIGHT = 16  # Its value, its gradient, its slot in the optimiser and its checkpoint.


@contextmanager
def counting_weights() -> Iterator[None]:
    """Have the layers that are built meanwhile fail at the weight that would not fit."""
    add_weight, total = keras.Layer.add_weight, 0

    def counted(layer: keras.Layer, *args: Any, **kwargs: Any) -> keras.Variable:
        nonlocal total
        shape = kwargs.get("shape", args[0] if args else None)
        total += math.prod(shape or ())
        limits.require_memory(BYTES_PER_WEIGHT * total, f"training {total:,} weights")
        return add_weight(layer, *args, **kwargs)

    with replaced(keras.Layer, "add_weight", counted):
        yield


def check_batch_fits(model: keras.Model, batch_size: int) -> None:
    values = sum(math.prod(size or 1 for size in shape[1:]) for shape in activation_shapes(model))
    what = f"a batch of {batch_size:,} examples, with {values:,} activations each,"
    # A step holds about half of them at once: fused layers need no room, and gradients do.
    limits.require_memory(2 * values * batch_size, what, "Lower training.batch_size.")
