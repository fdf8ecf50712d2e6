"""Random numbers as a pure function of (seed, call, row, unit).

Nothing is drawn from a generator: each number is a hash of where it goes. So the numbers are the
same on every backend, compiled or not, however a batch is divided among devices, and a compiler
can fuse them into the operation that uses them.

The arithmetic is int32, wrapping round, because PyTorch has no uint32 on the CPU.
"""

import math
import random
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import keras
from keras import ops

from kdrop._base.types import Tensor

_GOLDEN = 0x9E3779B9 - 2**32  # 2^32 / phi: multiples of it spread evenly over the integers.
# The shifts and multipliers of Chris Wellons's lowbias32 hash.
_ROUNDS = ((16, 0x7FEB352D), (15, 0x846CA68B - 2**32))
# A least-squares fit from the quantiles of a sum of four uniform values to the Gaussian's.
_TO_GAUSSIAN = (1.676219, 0.020793, 0.029692)


def choose_seed(seed: int | None) -> int:
    """As in Keras, Python's generator supplies missing seeds, so `set_random_seed` fixes them."""
    if seed is not None and not isinstance(seed, Integral):
        raise ValueError(f"`seed` must be an integer or None. Received: seed={seed!r}")
    return random.getrandbits(31) if seed is None else int(seed) % 2**31


def add_state(layer: keras.Layer, seed: int) -> keras.Variable:
    """Give `layer` a weight holding [seed, calls so far], which is saved with the model."""
    return layer.add_weight(
        name="noise_state",
        shape=(2,),
        initializer=lambda shape, dtype: ops.array([seed, 0], dtype),
        dtype="int",  # int64 on TensorFlow, which would keep int32 off the accelerator.
        trainable=False,
        aggregation="none",  # Every replica counts the same calls.
    )


def next_key(state: keras.Variable) -> Tensor:
    """The [seed, call] for this call, which `state` counts from 1."""
    key = ops.convert_to_tensor(state) + ops.array([0, 1], state.dtype)
    state.assign(key)
    return ops.cast(key, "int32")


def bits(key: Tensor, rows: Tensor, unit_shape: Sequence[Any], draw: int = 0) -> Tensor:
    """Uniform int32 values of shape (len(rows), *unit_shape), for `key` = [seed, call]."""
    call_key = _mix(_mix(key[0] + _GOLDEN) + _mix(key[1]) + draw)
    row_keys = _mix(call_key + rows * _GOLDEN)
    units = ops.arange(math.prod(unit_shape), dtype="int32")
    return ops.reshape(_mix(row_keys[:, None] + units * _GOLDEN), (-1, *unit_shape))


def bernoulli(random_bits: Tensor, probability: Any) -> Tensor:
    """True with the given probability, which must be above 0."""
    if ops.is_tensor(probability):
        return uniform(random_bits) < probability
    return random_bits <= math.ceil(probability * 2**32) - 2**31 - 1


def uniform(random_bits: Tensor) -> Tensor:
    """float32 values strictly between 0 and 1."""
    return (ops.cast(_shift_right(random_bits, 9), "float32") + 0.5) / 2**23


def normal(random_bits: Tensor, mean: Any, stddev: Any) -> Tensor:
    """float32 values from N(mean, stddev^2)."""
    return mean + stddev * (math.sqrt(2) * ops.erfinv(2 * uniform(random_bits) - 1))


def quick_normal(random_bits: Tensor, mean: Any, stddev: Any) -> Tensor:
    """As `normal`, without a logarithm: within 0.001 of its distribution function, and 4.5 sd.

    The sum of the four bytes is nearly Gaussian already, and a polynomial stretches its tails.
    """
    byte = ops.array(255, "int32")
    low = sum(ops.bitwise_and(ops.right_shift(random_bits, n), byte) for n in (0, 8, 16))
    top = ops.cast(random_bits, "float32") / 2**24  # Its fraction fills the gaps between integers.
    x = (top + ops.cast(low, "float32") - 382.5) / 256.25
    linear, cubic, quintic = _TO_GAUSSIAN
    return mean + stddev * x * (linear + x * x * (cubic + x * x * quintic))


def _mix(x: Tensor) -> Tensor:
    for shift, multiplier in _ROUNDS:
        x = ops.bitwise_xor(x, _shift_right(x, shift)) * multiplier
    return ops.bitwise_xor(x, _shift_right(x, 16))


def _shift_right(x: Tensor, places: int) -> Tensor:
    """A logical shift: the mask clears the copies of the sign bit."""
    return ops.bitwise_and(ops.right_shift(x, places), ops.array(2 ** (32 - places) - 1, "int32"))
