"""Refusing examples that a model cannot take."""

from typing import Any

import numpy as np

from kdrop.data.rows import Inputs, Rows, check_finite
from kdrop.errors import DataError
from kdrop.tasks import Task


def as_numbers(encoded: Any) -> Inputs:
    """What a plugin's `encode` returned, as rows of finite numbers."""
    if isinstance(encoded, Rows):
        return encoded
    array = np.asarray(encoded)
    if array.dtype.kind not in "biuf" or array.ndim == 0:
        raise DataError(f"the inputs must be an array of numbers, not of {array.dtype}")
    array = array[:, None] if array.ndim == 1 else array
    check_finite(array, "an input")
    return array


def as_targets(given: Any, examples: int, task: type[Task], what: str) -> np.ndarray:
    """The targets as an array, once sure that there is one for each example."""
    if not examples:
        raise DataError(f"{what} is empty")
    targets = np.asarray(given)
    if (count := len(targets) if targets.ndim else 0) != examples:
        raise DataError(f"{what} has {examples:,} inputs but {count:,} targets")
    targets = task.shaped(targets, what)
    check_finite(targets, "a target")
    return targets.astype(str) if targets.dtype.kind in "OS" else targets


def as_weights(given: Any, examples: int, what: str) -> np.ndarray | None:
    """The examples' weights, if any, with a mean of 1."""
    if given is None:
        return None
    weights = np.asarray(given, "float64")
    if weights.shape != (examples,):
        raise DataError(f"{what} has {examples:,} examples but weights of shape {weights.shape}")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.max() > 0):
        raise DataError(f"the weights of {what} must be finite, not negative, and not all zero")
    return np.asarray(weights / weights.mean(), "float32")


def check_shape(inputs: Inputs, expected: tuple[int, ...], what: str) -> None:
    if tuple(inputs.shape[1:]) != tuple(expected):
        raise DataError(
            f"{what} has examples of shape {tuple(inputs.shape[1:])}, "
            f"but the training examples have shape {tuple(expected)}. "
            "The first axis counts the examples."
        )
