"""From typed columns to the net's inputs, with everything fitted on the training rows."""

import warnings
from collections.abc import Mapping
from typing import Any, final

import numpy as np
from scipy import sparse

from kdrop.data import Rows
from kdrop.data.bag_of_words import SparseRows, WordCounts
from kdrop.data.rows import fingerprint_by_reading
from kdrop.errors import DataError, DataWarning
from kdrop_plugins.datasets.table.cells import Cells
from kdrop_plugins.datasets.table.sheet import folded

# For each column: its `kind`, and what was learned of it.
Fitted = dict[str, dict[str, Any]]


@final
class Columns:
    """Typed columns: numbers and dates as floats, categories as dictionaries, text as counts.

    Attributes:
        layout: How the file that they came from was laid out, for reading others like it.
    """

    def __init__(
        self, values: dict[str, Any], kinds: Mapping[str, str], layout: Any = None
    ) -> None:
        self.values, self.kinds, self.layout = values, kinds, layout

    @classmethod
    def read(cls, cells: Cells, kinds: Mapping[str, str], layout: Any = None) -> "Columns":
        readers = {
            "number": cells.numbers,
            "date": cells.dates,
            "category": cells.words,
            "text": lambda name: WordCounts.of_text(cells.words(name).dictionary_decode()),
        }
        return cls({name: readers[kind](name) for name, kind in kinds.items()}, kinds, layout)

    def __len__(self) -> int:
        return len(next(iter(self.values.values())))

    def take(self, indices: np.ndarray, axis: int = 0) -> "Columns":
        values = {name: column.take(indices) for name, column in self.values.items()}
        return Columns(values, self.kinds, self.layout)

    def fit(self, words: int, categories: int) -> Fitted:
        fitted: Fitted = {}
        for name, kind in self.kinds.items():
            values, learned = self.values[name], dict[str, Any](kind=kind)
            if kind == "text":
                learned["vocabulary"] = values.commonest(words, at_least=2)
            elif kind == "category":
                counts = np.bincount(values.indices, minlength=len(values.dictionary)).tolist()
                ranked = sorted(
                    zip(counts, values.dictionary.to_pylist(), strict=True),
                    key=lambda p: (-p[0], p[1]),
                )
                learned["categories"] = [word for count, word in ranked[:categories] if count]
                learned["complete"] = sum(map(bool, counts)) <= categories
            else:
                known = values[~np.isnan(values)]
                mean, sd = (known.mean(), known.std()) if len(known) else (0.0, 0.0)
                varies = sd > 1e-12 * abs(mean)
                learned |= {"mean": float(mean), "sd": float(sd) if varies else 1.0}
                learned["flag_missing"] = len(known) < len(values)
            fitted[name] = learned
        return fitted

    def encode(self, fitted: Fitted) -> Rows:
        """The numbers, standardised, with 0 for a missing one; then flags, categories and words."""
        numeric = [name for name, learned in fitted.items() if "mean" in learned]
        dense = np.empty((len(self), len(numeric)), "float32")
        for position, name in enumerate(numeric):
            dense[:, position] = np.nan_to_num(
                (self.values[name] - fitted[name]["mean"]) / fitted[name]["sd"]
            )
        blocks = [sparse.csr_array((len(self), 0), dtype="float32")]
        for name, learned in fitted.items():
            values = self.values[name]
            if learned["kind"] == "text":
                blocks.append(values.features(learned["vocabulary"]))
            elif learned["kind"] == "category":
                positions = _positions(values.dictionary.to_pylist(), learned["categories"])
                blocks.append(_one_hot(positions[values.indices], len(learned["categories"])))
                if 2 * blocks[-1].nnz < len(self) and learned["complete"]:
                    unseen = f"{len(self) - blocks[-1].nnz:,} of {len(self):,} cells"
                    message = f"{unseen} in column {name!r} hold categories unseen in training"
                    warnings.warn(message, DataWarning, stacklevel=1)
            elif learned["flag_missing"]:
                blocks.append(_one_hot(np.isnan(values) - 1, 1))
        rows = _Features(dense, SparseRows(sparse.hstack(blocks, "csr")))
        if not rows.shape[1]:
            raise DataError("the training rows give no features: no word occurs twice")
        return rows


def kinds_of(fitted: Fitted) -> dict[str, str]:
    return {name: learned["kind"] for name, learned in fitted.items()}


def _positions(words: list[str], categories: list[str]) -> np.ndarray:
    """A new spelling counts as the commonest category that it resembles; anything else is -1."""
    exact = {word: position for position, word in enumerate(categories)}
    alike = {folded(word): position for word, position in reversed(exact.items())}
    return np.array([exact.get(word, alike.get(folded(word), -1)) for word in words])


def _one_hot(positions: np.ndarray, width: int) -> sparse.csr_array:
    """A position of -1, such as an unseen category's, gives a row of zeros."""
    present = positions >= 0
    starts = np.concatenate([[0], np.cumsum(present)]).astype("int32")
    entries = (np.ones(starts[-1], "float32"), positions[present].astype("int32"), starts)
    return sparse.csr_array(entries, shape=(len(positions), width))


@final
class _Features(Rows):
    def __init__(self, dense: np.ndarray, rest: SparseRows) -> None:
        self.dense, self.rest = dense, rest
        self.shape, self.dtype = (len(dense), dense.shape[1] + rest.shape[1]), dense.dtype

    def __getitem__(self, indices: np.ndarray) -> np.ndarray:
        return np.hstack([self.dense[indices], self.rest[indices]])

    def fingerprint(self) -> str:
        return fingerprint_by_reading(self.dense) + self.rest.fingerprint()
