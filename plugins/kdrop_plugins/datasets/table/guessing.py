"""What a table's columns hold, and which of them cannot help."""

import re

import numpy as np
import pyarrow.compute as pc

from kdrop_plugins.datasets.table.cells import Cells
from kdrop_plugins.datasets.table.sheet import folded

_MOST_NUMBERED_CLASSES = 20
_LABEL_NAMES = ("label", "target", "class", "y")
_ID_NAME = re.compile(r"(?i:(^|[ _.-])(id|uuid|key)$)|[a-z]I[dD]$")
_TIME_NAME = re.compile(r"year|month|week|day|hour|time|age", re.IGNORECASE)


def kind_of(cells: Cells, name: str) -> str:
    """`number`, `date`, `text` or `category`.

    A column that is nearly all numbers counts as numbers, so that a stray word is reported.
    """
    for kind in ("number", "date"):
        share, different = cells.share_of(name, kind)
        if share == 1 or share >= 0.95 or (share > 0.5 and different > 10):
            return kind
    values, codes = cells.distinct(name)
    spaces = np.asarray(pc.count_substring(values, " "))
    return "text" if spaces.mean() >= 2 and len(values) > min(100, 0.5 * len(codes)) else "category"


def task_of(cells: Cells, label: str) -> str:
    if kind_of(cells, label) != "number":
        return "classification"
    values = np.unique(cells.numbers(label))
    values = values[~np.isnan(values)]
    few = len(values) <= min(_MOST_NUMBERED_CLASSES, len(cells.sheet.rows) / 2)
    return "classification" if few and (values == np.round(values)).all() else "regression"


def likely_label(cells: Cells) -> str:
    names = list(cells.sheet.columns)
    for name in names:
        if name.lower() in _LABEL_NAMES:
            return name
    if cells.sheet.has_header:
        return names[-1]
    return min(names[-1], names[0], key=lambda name: len(cells.distinct(name)[0]))


def why_useless(cells: Cells, name: str) -> str | None:
    values, codes = cells.distinct(name)
    different, rows = len(values.unique()), len(codes)
    if different == 1:
        return "it is the same in every row"
    kind = kind_of(cells, name)
    if kind == "category" and different > max(20, rows / 2):
        return "nearly every row has its own value"
    named_id = bool(_ID_NAME.search(name)) and different > max(20, rows / 4)
    if kind == "category" and named_id:
        return "it looks like an id"
    if kind == "number" and different > max(20, rows / 4) and not _TIME_NAME.search(name):
        numbers = cells.numbers(name)
        numbers = numbers[~np.isnan(numbers)]
        counts_up = np.mean(np.diff(numbers) == 1) > 0.8
        numbers_rows = different == rows and np.ptp(numbers) < rows
        if (numbers == np.round(numbers)).all() and (named_id or counts_up or numbers_rows):
            return "it looks like a row id"
    return None


def similar_spellings(cells: Cells, name: str) -> list[str]:
    """Some of a column's values that differ only in case or the like, if any do."""
    groups: dict[str, list[str]] = {}
    for word in cells.words(name).dictionary.to_pylist():
        groups.setdefault(folded(word), []).append(word)
    return next((group for group in groups.values() if len(group) > 1), [])
