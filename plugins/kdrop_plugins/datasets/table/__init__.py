import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, final

import numpy as np
from pydantic import Field, PositiveInt, field_validator

from kdrop.data import Dataset, DataSource, Proposal, Rows, Split
from kdrop.errors import DataError, DataWarning
from kdrop.tasks import TaskName

if TYPE_CHECKING:
    from kdrop_plugins.datasets.table.cells import Cells
    from kdrop_plugins.datasets.table.sheet import Sheet

Kind = Literal["number", "date", "category", "text"]

_MOST_CLASSES = 1000


@final
class Table(DataSource):
    """A CSV, TSV or Parquet file of numbers, dates, categories and text.

    Attributes:
        path: The training file.
        label: The column to predict: its name, or its position from 0.
        test_path: A test file. Without one, test rows are held out.
        task: By default, regression if the label is a number with fractions or over 20 values.
        ignore: Columns to leave out.
        columns: The kinds of any columns that should not be guessed.
        missing: More cells that mean "missing", besides empty ones, `NA` and the like.
        words: The largest vocabulary for each text column.
        categories: The most categories for each column; rarer ones count as unseen.
        encoding, delimiter, header, decimal, day_first: For files where these cannot be told.
    """

    path: Path
    label: str | int
    test_path: Path | None = None
    task: TaskName | None = None
    ignore: tuple[str | int, ...] = ()
    columns: dict[str, Kind] = Field(default_factory=dict)
    missing: tuple[str | int | float, ...] = ()
    words: PositiveInt = 2000
    categories: PositiveInt = 1000
    encoding: str = "utf-8"
    delimiter: str | None = None
    header: bool | None = None
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None

    @field_validator("encoding")
    @classmethod
    def _known(cls, encoding: str) -> str:
        try:
            "x".encode(encoding)
        except LookupError:
            raise ValueError(
                f"unknown encoding {encoding!r}; try utf-8, cp1252 or utf-16"
            ) from None
        return encoding

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, given: str | None) -> str | None:
        delimiter = "\t" if given in ("tab", "\\t") else given
        if delimiter is not None and (
            len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n'
        ):
            raise ValueError(f"must be one ASCII character, or `tab`, not {given!r}")
        return delimiter

    def load(self) -> Dataset:
        from kdrop_plugins.datasets.table import guessing
        from kdrop_plugins.datasets.table.encoding import Columns

        cells = self._training_cells()
        sheet = cells.sheet
        label = sheet.find(self.label)
        left_out = {label, *map(sheet.find, self.ignore)}
        declared = {sheet.find(name): kind for name, kind in self.columns.items()}
        kinds = {
            name: declared.get(name) or guessing.kind_of(cells, name)
            for name in sheet.columns
            if name not in left_out
        }
        if not kinds:
            raise DataError(f"{self.path} has no column left to learn from")
        task: Any = self.task or guessing.task_of(cells, label)
        layout = {
            "names": list(sheet.columns),
            "header": sheet.has_header,
            "delimiter": sheet.delimiter,
            "label": label,
            "task": task,
            "literal_label": label in declared,
            "habits": cells.habits,
        }
        train = Split(Columns.read(cells, kinds, layout), _targets(cells, layout))
        test = self._read(self.test_path, kinds, layout, labelled=True) if self.test_path else None
        return Dataset(train, test, task=task)

    def fit(self, train: Split) -> dict[str, Any]:
        return {
            "columns": train.inputs.fit(self.words, self.categories),
            "layout": train.inputs.layout,
        }

    def encode(self, inputs: Any, fitted: dict[str, Any]) -> Rows:
        from kdrop_plugins.datasets.table.encoding import Columns, kinds_of
        from kdrop_plugins.datasets.table.sheet import from_table

        if not isinstance(inputs, Columns):
            kinds = kinds_of(fitted["columns"])
            sheet = from_table(inputs, "the input", kinds).with_columns(kinds)
            inputs = Columns.read(self._cells(sheet, fitted["layout"].get("habits")), kinds)
        return inputs.encode(fitted["columns"])

    def read(self, path: Path, fitted: dict[str, Any], *, labelled: bool) -> Split:
        from kdrop_plugins.datasets.table.encoding import kinds_of

        return self._read(path, kinds_of(fitted["columns"]), fitted["layout"], labelled=labelled)

    @classmethod
    def propose(cls, path: Path, given: Mapping[str, Any]) -> Proposal | None:
        if not path.is_file() or path.suffix.lower() in (".npy", ".npz"):
            return None
        from kdrop_plugins.datasets.table import guessing

        table = cls.model_validate({"path": path, "label": "", **given})
        cells = table._training_cells()
        sheet, remarks = cells.sheet, []
        label = sheet.find(table.label) if "label" in given else guessing.likely_label(cells)
        if "label" not in given:
            remarks.append(f"No --label was given, so the label is {label!r}.")
        if not sheet.has_header:
            remarks.append("The file has no header, so its columns are column0, column1 and so on.")
        ignore = [*map(sheet.find, table.ignore)]
        for name in sheet.columns:
            chosen = name in (label, *ignore, *table.columns)
            if not chosen and (reason := guessing.why_useless(cells, name)):
                ignore.append(name)
                remarks.append(f"Left out {name!r}: {reason}.")
        used = [name for name in sheet.columns if name not in (label, *ignore)]
        if not used:
            raise DataError(" ".join([f"{path} has no column to learn from.", *remarks]))
        kinds = {name: table.columns.get(name) or guessing.kind_of(cells, name) for name in used}
        options = {
            "path": path,
            **given,
            "label": label,
            "task": table.task or guessing.task_of(cells, label),
        }
        kinds |= {name: kind for name, kind in table.columns.items() if name == label}
        worded = [name for name, kind in kinds.items() if kind == "category"]
        for name in worded + [label] * (options["task"] == "classification"):
            if alike := guessing.similar_spellings(cells, name):
                remarks.append(f"In {name!r}, {' and '.join(map(repr, alike[:3]))} are kept apart.")
        options |= {"ignore": ignore} if ignore else {}
        # Numbers need no listing, and a wide table has thousands.
        listed = {
            name: kind for name, kind in kinds.items() if kind != "number" or name in table.columns
        }
        return Proposal(options | ({"columns": listed} if 0 < len(listed) <= 200 else {}), remarks)

    def _training_cells(self) -> "Cells":
        from kdrop_plugins.datasets.table.reading import read_sheet

        sheet = read_sheet(self.path, self.encoding, self.delimiter, self.header, [str(self.label)])
        return self._cells(sheet.only(~sheet.blank_rows()))

    def _cells(self, sheet: "Sheet", habits: Mapping[str, Any] | None = None) -> "Cells":
        from kdrop_plugins.datasets.table.cells import Cells

        return Cells(sheet, [*map(str, self.missing)], self.decimal, self.day_first, habits)

    def _read(
        self, path: Path, kinds: Mapping[str, str], layout: dict[str, Any], *, labelled: bool
    ) -> Split:
        """Another file with the training file's columns: by name, or else by position."""
        from kdrop_plugins.datasets.table.encoding import Columns
        from kdrop_plugins.datasets.table.reading import read_sheet

        names, label = layout["names"], layout["label"]
        # Without its label, a file of two columns is plain lines, whose commas are only text.
        plain = not layout["header"] and len(names) == 2
        delimiter = self.delimiter or (layout["delimiter"] if plain else None)
        sheet = _without_blank_rows(
            read_sheet(path, self.encoding, delimiter, layout["header"], names), labelled
        )
        if not sheet.has_header and len(sheet.columns) != len(names):
            unlabelled = [name for name in names if name != label]
            if len(sheet.columns) != len(unlabelled):
                raise DataError(
                    f"{path} has {len(sheet.columns)} columns and no header, but the training file "
                    f"had {len(names)} with its label"
                )
            sheet = replace(
                sheet, columns=dict(zip(unlabelled, sheet.columns.values(), strict=True))
            )
        sheet = sheet.with_columns([*kinds, label] if labelled else kinds)
        cells = self._cells(sheet, layout.get("habits"))
        targets = _targets(cells, layout) if labelled else None
        return Split(Columns.read(cells, kinds), targets)


def _without_blank_rows(sheet: "Sheet", labelled: bool) -> "Sheet":
    """Predictions are matched to rows by their order, so there a blank row cannot just vanish."""
    blank = sheet.blank_rows()
    if blank.any() and not labelled:
        if len(sheet.columns) == 1:  # That is how a missing value is written.
            return sheet
        listed = ", ".join(map(str, sheet.rows[blank][:10])) + ", ..." * int(blank.sum() > 10)
        message = f"{sheet.source}: blank rows get no prediction: {listed}"
        warnings.warn(message, DataWarning, stacklevel=1)
    return sheet.only(~blank)


def _targets(cells: "Cells", layout: Mapping[str, Any]) -> np.ndarray:
    label = layout["label"]
    if layout["task"] == "regression":
        targets = cells.numbers(label)
        missing = np.isnan(targets)
    else:
        words = cells.words(label, layout.get("literal_label", False))
        if len(words.dictionary) > max(_MOST_CLASSES, len(words) / 2):
            raise DataError(
                f"{cells.sheet.source}: the label {label!r} has {len(words.dictionary):,} "
                "different values, too many for classes. Is it the wrong column, or a regression?"
            )
        targets = np.array(words.dictionary.to_pylist())[words.indices]
        missing = targets == ""
    if missing.any():
        row, others = int(missing.argmax()), missing.sum() - 1
        message = f"{cells.sheet.where(row, label)}: the label is missing"
        message += f" (and in {others:,} more rows)" * int(others > 0)
        if (cell := cells.sheet.columns[label][row].as_py()) and layout["task"] != "regression":
            message += f". If {cell!r} is a class, set data.columns.{label}=category"
        raise DataError(message)
    return targets
