"""The `data` section that `kdrop init` writes for a table."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from kdrop.data import Proposal
from kdrop.errors import DataError
from kdrop_plugins.datasets.table import guessing
from kdrop_plugins.datasets.table.audit import Audit, similar_spellings
from kdrop_plugins.datasets.table.cells import Cells
from kdrop_plugins.datasets.table.leaks import Evidence

if TYPE_CHECKING:
    from kdrop_plugins.datasets.table import Table

_MAX_COLUMNS_TO_LIST = 500
_MAX_ONE_HOT, _MAX_EMBEDDED = 64, 100_000


def propose(table: "Table", cells: Cells, given: Mapping[str, Any]) -> Proposal:
    remarks = []
    if "label" not in given:
        table = table.model_copy(update={"label": guessing.likely_label(cells)})
        remarks.append(f"No --label was given, so the label is {table.label!r}.")
    if not cells.sheet.has_header:
        remarks.append("The file has no header, so its columns are column0, column1 and so on.")
    train = table.training_split(cells)
    values, layout, find = train.inputs, train.inputs.layout, cells.sheet.find
    audit = Audit(values, Evidence.of(values, train.targets, layout.task))
    audit.run({*map(find, table.columns)}, {*map(find, table.match_case)})
    if layout.task == "regression":
        for name, numbers in zip(
            layout.labels, train.targets.reshape(len(values), -1).T, strict=True
        ):
            audit.look_at_label(name, numbers)
    remarks += audit.remarks
    if layout.task == "classification" and (
        alike := similar_spellings(np.unique(train.targets).tolist())
    ):
        remarks.append(f"In the label, {alike} are kept apart.")
    kinds = {name: kind for name, kind in values.kinds.items() if name not in audit.ignore}
    if not kinds:
        raise DataError(" ".join([f"{cells.sheet.source} has no column to learn from.", *remarks]))
    declared = {find(name): kind for name, kind in table.columns.items()}
    if len(kinds) > _MAX_COLUMNS_TO_LIST:
        kinds = {name: kind for name, kind in kinds.items() if kind != "number"}
        remarks.append("There are too many columns to list them all; the rest are guessed.")
    found: dict[str, Any] = {
        "ignore": [*map(find, table.ignore), *audit.ignore],
        "sentinels": {name: [*map(_plain, odd)] for name, odd in audit.sentinels.items()}
        | table.sentinels,
        "columns": dict([*kinds.items()][:_MAX_COLUMNS_TO_LIST]) | declared,
    }
    categories = (values.columns[name] for name, kind in kinds.items() if kind == "category")
    if "one_hot" not in given and any(len(own.dictionary) > _MAX_ONE_HOT for own in categories):
        found |= {"one_hot": _MAX_ONE_HOT, "categories": given.get("categories", _MAX_EMBEDDED)}
    options = {"path": table.path, **given, "label": layout.label, "task": layout.task}
    split = {"group": audit.group} if audit.group else {}
    return Proposal(options | {key: value for key, value in found.items() if value}, remarks, split)


def _plain(number: float) -> float:
    return int(number) if number.is_integer() else number
