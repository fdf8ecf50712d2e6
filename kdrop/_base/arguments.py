"""Checks that the layers make on their arguments."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any


def count(name: str, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"`{name}` must be a positive integer. Received: {name}={value!r}")
    return int(value)


def pair(name: str, value: Any) -> tuple[int, int]:
    """One positive integer for both rows and columns, or one for each."""
    both = value if isinstance(value, Sequence) else (value, value)
    if len(both) != 2:
        raise ValueError(f"`{name}` must be one integer or two. Received: {name}={value!r}")
    return count(name, both[0]), count(name, both[1])


def positive(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise ValueError(f"`{name}` must be a positive number. Received: {name}={value!r}")
    return float(value)


def non_negative(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise ValueError(f"`{name}` must be a number, 0 or more. Received: {name}={value!r}")
    return float(value)


def fraction(name: str, value: Any, meaning: str = "a number") -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < 1:
        raise ValueError(f"`{name}` must be {meaning} in [0, 1). Received: {name}={value!r}")
    return float(value)


def image_shape(input_shape: Sequence[Any]) -> tuple[int, int, int]:
    if len(input_shape) != 4 or None in input_shape[1:]:
        raise ValueError(
            "The input must have the shape (batch, rows, columns, channels), with the last three "
            f"known. Received: {tuple(input_shape)}"
        )
    return input_shape[1], input_shape[2], input_shape[3]
