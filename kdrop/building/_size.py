"""Refusing a net that is too large, before it takes the memory."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import keras

from kdrop._base import limits
from kdrop._base.patching import replaced
from kdrop._keras.graph import activation_shapes
from kdrop._keras.internals import making_layers
from kdrop.building._seeding import seeded

BYTES_PER_WEIGHT = 16  # Its value, its gradient, its slot in the optimiser and its checkpoint.
_LARGE = 2**25


@contextmanager
def counting_weights() -> Iterator[None]:
    """Have the layers that are built meanwhile fail at the weight that would not fit.

    Drawing a large weight's values takes seconds, so that waits until all are known to fit.
    """
    total = 0
    postponed: list[tuple[keras.Variable, Any]] = []

    def counted(layer: keras.Layer, *args: Any, **kwargs: Any) -> keras.Variable:
        nonlocal total
        size = math.prod(kwargs.get("shape", args[0] if args else None) or ())
        total += size
        limits.require_memory(BYTES_PER_WEIGHT * total, f"training {total:,} weights")
        if size < _LARGE or not callable(initializer := kwargs.get("initializer")):
            return add_weight(layer, *args, **kwargs)
        variable = add_weight(layer, *args, **kwargs | {"initializer": "zeros"})
        postponed.append((variable, initializer))
        return variable

    with making_layers:
        add_weight = keras.Layer.add_weight
        with replaced(keras.Layer, "add_weight", counted):
            yield
    if BYTES_PER_WEIGHT * total <= limits.memory():
        with seeded(0, "large weights"):  # Each initialiser has its seed already.
            for variable, initializer in postponed:
                variable.assign(initializer(variable.shape, dtype=variable.dtype))


def check_batch_fits(model: keras.Model, batch_size: int) -> None:
    values = sum(math.prod(size or 1 for size in shape[1:]) for shape in activation_shapes(model))
    what = f"a batch of {batch_size:,} examples, with {values:,} activations each,"
    # A step holds about half of them at once: fused layers need no room, and gradients do.
    limits.require_memory(2 * values * batch_size, what, "Lower training.batch_size.")
