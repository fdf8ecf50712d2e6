"""All of a table's columns together."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, final

import numpy as np
import pyarrow as pa
from scipy import sparse

from kdrop.data.bag_of_words import SparseRows
from kdrop.data.columns._category import Category
from kdrop.data.columns._encoder import Encoder
from kdrop.data.columns._numbers import Date, Number, Standardized
from kdrop.data.columns._text import Text
from kdrop.data.rows import Rows, fingerprint_by_reading
from kdrop.errors import DataError

_KINDS: dict[str, type[Encoder]] = {
    "number": Number,
    "date": Date,
    "category": Category,
    "text": Text,
}


def encode(encoders: Mapping[str, Encoder], values: Mapping[str, Any]) -> Rows:
    """The examples that have these values, by column."""
    pairs = [(encoder, values[name]) for name, encoder in encoders.items()]
    widths = np.sum([encoder.widths for encoder in encoders.values()], axis=0)
    if not widths.any():
        raise DataError("the training rows give no features: no value or word occurs twice")
    numbers = np.empty((len(pairs[0][1]), widths[0]), "float32")
    for position, column in enumerate(x for encoder, own in pairs for x in encoder.numbers(own)):
        numbers[:, position] = column
    rest = [encoder.indicators(own) for encoder, own in pairs]
    if indices := [column for encoder, own in pairs for column in encoder.indices(own)]:
        rest.append(sparse.csr_array(np.stack(indices, axis=1).astype("float32")))
    return _Features(numbers, SparseRows(sparse.hstack(rest, "csr")))


def positions(encoders: Mapping[str, Encoder]) -> dict[str, list[int]]:
    """Where each column's inputs stand in an example."""
    found, start = {name: list[int]() for name in encoders}, 0
    for section in range(3):
        for name, encoder in encoders.items():
            found[name] += range(start, start + encoder.widths[section])
            start += encoder.widths[section]
    return found


def to_json(encoders: Mapping[str, Encoder]) -> dict[str, dict[str, Any]]:
    """The encoders as plain data."""
    return {
        name: {key: value for key, value in asdict(encoder).items() if key != "missing"}
        for name, encoder in encoders.items()
    }


def from_json(saved: Mapping[str, Mapping[str, Any]]) -> dict[str, Encoder]:
    """What `to_json` gave, in any released format."""
    kinds = {
        name: Standardized if "mean" in own else _KINDS[own["kind"]] for name, own in saved.items()
    }
    return {name: kind(**saved[name]) for name, kind in kinds.items()}


@final
class _Features(Rows):
    def __init__(self, dense: np.ndarray, rest: SparseRows) -> None:
        self.dense, self.rest = dense, rest
        self.shape, self.dtype = (len(dense), dense.shape[1] + rest.shape[1]), dense.dtype

    def __getitem__(self, indices: np.ndarray) -> np.ndarray:
        return np.hstack([self.dense[indices], self.rest[indices]])

    def fingerprint(self) -> str:
        return fingerprint_by_reading(self.dense) + self.rest.fingerprint()


def as_arrow(column: Any) -> pa.Array:
    """A pandas or Polars series, an array or a list. Numbers among words become words too."""
    if hasattr(column, "to_arrow"):
        return column.to_arrow()
    try:
        return pa.array(column, from_pandas=True)
    except pa.ArrowInvalid, pa.ArrowTypeError, OverflowError:
        return pa.array([None if cell is None else str(cell) for cell in column])
