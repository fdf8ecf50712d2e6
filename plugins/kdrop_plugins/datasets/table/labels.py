"""The columns that are not inputs: labels, weights, groups and times."""

import numpy as np

from kdrop.data import Split
from kdrop.data.columns import folded
from kdrop.errors import DataError
from kdrop_plugins.datasets.table.cells import Cells
from kdrop_plugins.datasets.table.values import Layout, Values

_MAX_CLASSES = 1000


def labelled(values: Values, cells: Cells, layout: Layout) -> Split:
    if layout.task == "regression":
        columns = [_complete(cells, name, cells.numbers(name), "label") for name in layout.labels]
        targets = np.stack(columns, axis=1) if len(columns) > 1 else columns[0]
    elif len(layout.labels) > 1:
        raise DataError("several labels must be numbers to regress on; train a net for each")
    else:
        targets = _classes(cells, layout.labels[0], layout.literal_label)
    weights = (
        _weights(cells, layout.weight)
        if layout.weight and layout.weight in cells.sheet.columns
        else None
    )
    return Split(values, targets, weights=weights, rows=cells.sheet.rows)


def groups(cells: Cells, name: str) -> np.ndarray:
    """A row whose cell is empty is a group of its own."""
    words = cells.words(name)
    spelled = [*map(folded, words.dictionary.to_pylist())]
    codes = np.unique(spelled, return_inverse=True)[1][words.indices]
    return np.where(np.equal(spelled, "")[words.indices], -1 - np.arange(len(codes)), codes)


def times(cells: Cells, name: str) -> np.ndarray:
    are_numbers = cells.share_of(name, "number")[0] > 0.5
    return _complete(cells, name, cells.numbers(name) if are_numbers else cells.dates(name), "time")


def _weights(cells: Cells, name: str) -> np.ndarray:
    weights = _complete(cells, name, cells.numbers(name), "weight")
    if (weights < 0).any():
        raise DataError(f"{cells.sheet.where(int(weights.argmin()), name)}: the weight is negative")
    return weights


def _classes(cells: Cells, name: str, literal: bool) -> np.ndarray:
    words = cells.words(name, literal)
    if len(words.dictionary) > max(_MAX_CLASSES, len(words) / 2):
        raise DataError(
            f"{cells.sheet.source}: the label {name!r} has {len(words.dictionary):,} different "
            "values, too many for classes. Is it the wrong column, or a regression?"
        )
    classes = np.array(words.dictionary.to_pylist())[words.indices]
    if (missing := classes == "").any():
        cell = cells.sheet.columns[name][int(missing.argmax())].as_py()
        cure = f". If {cell!r} is a class, set data.columns.{name}=category" if cell else ""
        raise DataError(_describe_missing(cells, name, missing, "label") + cure)
    return np.asarray(classes)


def _complete(cells: Cells, name: str, numbers: np.ndarray, what: str) -> np.ndarray:
    if (missing := np.isnan(numbers)).any():
        raise DataError(_describe_missing(cells, name, missing, what))
    return numbers


def _describe_missing(cells: Cells, name: str, missing: np.ndarray, what: str) -> str:
    others = f" (in {missing.sum():,} rows in all)" if missing.sum() > 1 else ""
    place = cells.sheet.where(int(missing.argmax()), name)
    return f"{place}: the {what} is missing{others}. Fill it in, or remove the row"
