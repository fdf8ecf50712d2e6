"""How kdrop 0.2 guessed and fitted a table, which its runs need in order to resume."""

import numpy as np

from kdrop.data.columns import Category, Encoder, Standardized, Text
from kdrop_plugins.datasets.table.cells import Cells
from kdrop_plugins.datasets.table.values import Values


def kind_of(cells: Cells, name: str) -> str:
    for kind in ("number", "date"):
        share, different = cells.share_of(name, kind)
        if share >= 0.95 or (share > 0.5 and different > 10):
            return kind
    return "text" if cells.has_sentences(name) else "category"


def task_of(cells: Cells, label: str) -> str:
    if kind_of(cells, label) != "number":
        return "classification"
    values = np.unique(cells.numbers(label))
    are_few = len(values) <= min(20, len(cells.sheet.rows) / 2)
    return "classification" if are_few and (values == np.round(values)).all() else "regression"


def fit(values: Values, name: str, words: int, categories: int) -> Encoder:
    kind, column = values.kinds[name], values.columns[name]
    if kind == "text":
        return Text(vocabulary=column.commonest(words, at_least=2))
    if kind == "category":
        counts = np.bincount(column.indices, minlength=len(column.dictionary))
        ranked = sorted(zip(-counts, column.dictionary.to_pylist(), strict=True))
        seen = [word for count, word in ranked if count]
        return Category(categories=seen[:categories], complete=len(seen) <= categories)
    known = column[~np.isnan(column)]
    known = np.floor(known) if kind == "date" else known
    mean, sd = (float(known.mean()), float(known.std())) if len(known) else (0.0, 0.0)
    sd = sd if sd > 1e-12 * abs(mean) else 1.0
    return Standardized(kind=kind, mean=mean, sd=sd, flag_missing=len(known) < len(column))
