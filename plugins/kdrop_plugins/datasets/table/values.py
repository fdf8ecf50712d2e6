"""A table's cells, read by their kinds but not yet encoded."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from kdrop.data import repeats
from kdrop.data.bag_of_words import WordCounts
from kdrop.data.columns import folded
from kdrop_plugins.datasets.table.cells import Cells

_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Layout:
    """How the training file was laid out, for reading others like it. It is saved with a run.

    Attributes:
        names: Of all its columns.
        label: The column to predict, or a list of them.
        literal_label: Whether `NA` and the like are classes.
        habits: As in `Cells`.
        weight: The column of weights, if any.
    """

    names: list[str]
    header: bool
    label: str | list[str]
    task: str
    delimiter: str | None = None
    literal_label: bool = False
    habits: dict[str, Any] = field(default_factory=dict)
    weight: str | None = None

    @property
    def labels(self) -> list[str]:
        return [self.label] if isinstance(self.label, str) else self.label


@dataclass(frozen=True)
class Values:
    """By column: numbers and dates as floats, categories as dictionaries, and text as counts.

    Attributes:
        cells: What they were read from, while they are all of its rows.
    """

    columns: dict[str, Any]
    kinds: Mapping[str, str]
    layout: Layout | None = None
    cells: Cells | None = None

    @classmethod
    def read(cls, cells: Cells, kinds: Mapping[str, str], *, character_pairs: bool = True) -> Self:
        def text(name: str) -> WordCounts:
            texts = cells.words(name).dictionary_decode()
            return WordCounts.of_text(texts, character_pairs=character_pairs)

        readers = {
            "number": cells.numbers,
            "date": cells.dates,
            "category": cells.words,
            "text": text,
        }
        return cls({name: readers[kind](name) for name, kind in kinds.items()}, kinds, cells=cells)

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def take(self, indices: np.ndarray, axis: int = 0) -> Self:
        columns = {name: column.take(indices) for name, column in self.columns.items()}
        return replace(self, columns=columns, cells=None)


def example_keys(splits: Sequence[Values]) -> list[np.ndarray] | None:
    keys = [np.zeros(len(values), "uint64") for values in splits]
    for values, key in zip(splits, keys, strict=True):
        for column in _comparable(values):
            key ^= column.view("uint64")
            key *= _MIXER
            key ^= key >> np.uint64(29)
    return None if repeats.are_natural(keys[0], _comparable(splits[0])) else keys


def _comparable(values: Values) -> Iterator[np.ndarray]:
    """Each column in 64 bits a row. Text comes as fractions, since it does not recur by chance."""
    for name, column in values.columns.items():
        if values.kinds[name] == "text":
            hashes = np.array([*map(hash, column.words)], "int64")
            yield (column.counts.astype("int64") @ hashes) % 2**50 / 2**50
        elif values.kinds[name] == "category":
            words = column.dictionary.to_pylist()
            yield np.array([hash(folded(word)) for word in words], "int64")[column.indices]
        else:
            yield np.where(np.isnan(column), np.nan, column + 0.0)  # One nan, and one zero.
