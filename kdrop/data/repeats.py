"""Telling copies of an example from examples that are alike by chance."""

import math
from collections.abc import Iterable

import numpy as np

from kdrop.data import rows

_MIN_DISTINCT = 30
_MAX_LEVELS = 100


def are_natural(keys: np.ndarray, columns: Iterable[np.ndarray]) -> bool:
    """Whether inputs are so few and so discrete that new examples would repeat them too.

    `keys` are equal for equal examples. `columns` hold their inputs, with a category as an integer.
    """
    counts = np.unique(keys, return_counts=True)[1].astype("float64")
    pairs = (counts * (counts - 1)).sum()
    if len(counts) < _MIN_DISTINCT or not pairs:
        return bool(pairs)
    pairs_by_chance = float(len(keys)) ** 2
    for column in columns:
        levels, sizes = np.unique(column, return_counts=True)
        is_measured = len(levels) > _MAX_LEVELS and (np.nan_to_num(levels) % 1).any()
        pairs_by_chance *= 0 if is_measured else np.square(sizes / len(column)).sum()
        if pairs_by_chance < pairs / 10:  # Columns that go together agree more often than that.
            return False
    return True


def keys_of_arrays(*splits: np.ndarray | rows.MappedRows) -> list[np.ndarray] | None:
    """As `DataSource.example_keys`, for inputs that are numbers."""
    keys = [
        np.array([hash(row.tobytes()) for block in rows.blocks(inputs) for row in block], "int64")
        for inputs in splits
    ]
    sample = next(rows.blocks(splits[0]))
    columns = sample.reshape(len(sample), math.prod(sample.shape[1:])).T
    return None if are_natural(keys[0], columns) else keys
