"""Inputs that are read on demand, for data that does not fit in memory."""

import hashlib
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import final

import numpy as np

from kdrop.errors import DataError

_BLOCK_BYTES = 2**25


class Rows(ABC):
    """An array whose rows are read by index, in any order and from several threads at once.

    Reading by index is all that shuffling, exact resume and a share for each worker need. Set
    the attributes, and define `__getitem__` for an array of indices.

    Attributes:
        shape: With the examples first.
        dtype: Of the rows.
    """

    shape: tuple[int, ...]
    dtype: np.dtype

    @abstractmethod
    def __getitem__(self, indices: np.ndarray) -> np.ndarray: ...

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def nbytes(self) -> int:
        """The size of all rows once they are read."""
        return math.prod(self.shape) * self.dtype.itemsize

    def subset(self, indices: np.ndarray) -> Rows:
        """Pick some rows, without reading them.

        Args:
            indices: Their positions.

        Returns:
            Those rows.
        """
        return _Subset(self, indices)

    def fingerprint(self) -> str:
        """Identify the content. Override this if there is a quicker way than reading it all.

        Returns:
            Text that changes whenever the rows do.
        """
        return fingerprint_by_reading(self)


Inputs = np.ndarray | Rows


@final
class MappedRows(Rows):
    """An array that stays where it is, usually a memory-mapped file."""

    def __init__(self, array: np.ndarray) -> None:
        self.array, self.shape, self.dtype = array, array.shape, array.dtype.newbyteorder("=")

    def __getitem__(self, indices: np.ndarray) -> np.ndarray:
        return np.asarray(self.array[indices], self.dtype)


@final
class _Subset(Rows):
    def __init__(self, whole: Rows, indices: np.ndarray) -> None:
        self.whole, self.indices = whole, indices
        self.shape, self.dtype = (len(indices), *whole.shape[1:]), whole.dtype

    def __getitem__(self, indices: np.ndarray) -> np.ndarray:
        return self.whole[self.indices[indices]]


def blocks(inputs: Inputs, block_bytes: int = _BLOCK_BYTES) -> Iterator[np.ndarray]:
    """The rows in order, a bounded amount at a time."""
    step = max(1, block_bytes * len(inputs) // max(1, inputs.nbytes))
    for start in range(0, len(inputs), step):
        if isinstance(inputs, Rows):
            yield inputs[np.arange(start, min(start + step, len(inputs)))]
        else:
            yield inputs[start : start + step]


def streamed(inputs: Inputs) -> Rows:
    """The inputs as `Rows`, without a copy."""
    return inputs if isinstance(inputs, Rows) else MappedRows(inputs)


def in_memory(inputs: Inputs) -> np.ndarray:
    """The inputs as one array."""
    if not isinstance(inputs, Rows):
        return inputs
    array, filled = np.empty(inputs.shape, inputs.dtype), 0
    for block in blocks(inputs):
        array[filled : filled + len(block)] = block
        filled += len(block)
    return array


def fingerprint(inputs: Inputs) -> str:
    """A digest that changes whenever the inputs do."""
    return inputs.fingerprint() if isinstance(inputs, Rows) else fingerprint_by_reading(inputs)


def fingerprint_by_reading(inputs: Inputs) -> str:
    """A digest of every value."""
    digest = hashlib.sha256(f"{inputs.shape} {inputs.dtype}".encode())
    for block in blocks(inputs):
        digest.update(np.ascontiguousarray(block).data)
    return digest.hexdigest()


def check_finite(values: Inputs, what: str) -> None:
    """Refuse the first example with a `nan` or an `inf`, which the message calls `what`."""
    if values.dtype.kind != "f":
        return
    seen = 0
    for block in blocks(values):
        finite = np.isfinite(block).reshape(len(block), -1).all(axis=1)
        if not finite.all():
            raise DataError(f"example {seen + finite.argmin() + 1} has {what} that is nan or inf")
        seen += len(block)
