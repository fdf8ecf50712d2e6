"""Whether one column alone says what the label is."""

from dataclasses import dataclass

import numpy as np

from kdrop_plugins.datasets.table.values import Values

_MAX_ROWS = 20_000
_MIN_ROWS = 50


@dataclass(frozen=True)
class Evidence:
    """A sample of the rows, in a random order.

    Attributes:
        columns: As floats that are equal where the cells are, with nan for an empty cell.
        labels: The classes as numbers, or the targets' ranks.
    """

    columns: dict[str, np.ndarray]
    labels: np.ndarray
    are_classes: bool

    @classmethod
    def of(cls, values: Values, targets: np.ndarray, task: str) -> Evidence:
        chosen = np.random.default_rng(0).permutation(len(targets))[:_MAX_ROWS]
        sample, columns = values.take(chosen), {}
        for name, column in sample.columns.items():
            if values.kinds[name] == "text":
                column = np.where(np.diff(column.counts.indptr) > 0, 1.0, np.nan)
            elif values.kinds[name] == "category":
                is_empty = column.dictionary.to_numpy(zero_copy_only=False) == ""
                column = np.where(is_empty[column.indices], np.nan, column.indices)
            columns[name] = column
        first = targets.reshape(len(targets), -1)[chosen, 0]
        labels = np.unique(first, return_inverse=True)[1]
        return cls(columns, labels, are_classes=task == "classification")

    def unexplained(self, name: str) -> float:
        """How much the labels differ between neighbours in this column: 1 by chance, 0 at best."""
        labels = self.labels[np.argsort(self.columns[name], kind="stable")]
        if self.are_classes:
            by_chance = 1 - np.square(np.bincount(labels) / len(labels)).sum()
            return float((np.diff(labels) != 0).mean() / (by_chance or 1))
        return float(np.sqrt(np.square(np.diff(labels)).mean() / (2 * labels.var() or 1)))

    def leaks(self) -> dict[str, str]:
        """The columns that give the label away, with how."""
        if len(self.labels) < _MIN_ROWS or not self.labels.any():
            return {}
        found = {}
        for name, column in self.columns.items():
            is_empty = np.isnan(column)
            if self._marks_a_class(~is_empty):
                found[name] = "it is filled in for only one class"
            elif self._marks_a_class(is_empty):
                found[name] = "it is empty for only one class"
            elif self.unexplained(name) < 0.05:
                found[name] = "it gives the label away on its own"
        return found

    def _marks_a_class(self, marked: np.ndarray) -> bool:
        """Whether these rows are nearly all of one class, and most of that class."""
        if not self.are_classes or not 10 <= marked.sum() <= len(marked) - 10:
            return False
        is_of_class = self.labels == np.bincount(self.labels[marked]).argmax()
        inside, outside = is_of_class[marked].mean(), is_of_class[~marked].mean()
        return bool(inside >= 0.99 and outside <= 0.5 and marked[is_of_class].mean() >= 0.5)
