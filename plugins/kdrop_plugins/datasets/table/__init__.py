import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, final

import numpy as np
from pydantic import Field, PositiveInt, field_validator

from kdrop.data import Dataset, DataSource, Oddity, Proposal, Rows, Split
from kdrop.errors import DataError, DataWarning
from kdrop.tasks import TaskName

if TYPE_CHECKING:
    from kdrop.data.columns import Encoder
    from kdrop_plugins.datasets.table.cells import Cells
    from kdrop_plugins.datasets.table.new_file import NewFile
    from kdrop_plugins.datasets.table.reading import Reader
    from kdrop_plugins.datasets.table.sheet import Sheet
    from kdrop_plugins.datasets.table.values import Layout, Values

Kind = Literal["number", "date", "category", "text"]
Column = str | int


@final
class Table(DataSource):
    """A CSV, TSV, Excel or Parquet table of numbers, dates, categories and text.

    Attributes:
        path: The training file; `None` for a table in memory.
        label: The column to predict, by name or by position from 0; or a regression's several.
        test_path, validation_path: Files for those splits. Otherwise rows are held out.
        task: By default, as `kdrop.tasks.guess_task` says.
        weight: A column that says how much each row counts.
        ignore: Columns to leave out.
        columns: The kinds of any columns that should not be guessed.
        missing: More cells that mean "missing", besides empty ones, `NA` and the like.
        sentinels: By column, numbers that mean the same.
        match_case: Columns in which `Paris` and `paris` are different categories.
        words: The largest vocabulary for each text column.
        categories: The most categories for each column; rarer ones are pooled.
        one_hot: A column with more categories than this is one input, for `CategoryEmbedding`.
        sheet: Which of a workbook's sheets.
        encoding, delimiter, header, decimal, day_first: For files where these cannot be told.
    """

    path: Path | None
    label: Column | tuple[Column, ...]
    test_path: Path | None = None
    validation_path: Path | None = None
    task: TaskName | None = None
    weight: Column | None = None
    ignore: tuple[Column, ...] = ()
    columns: dict[str, Kind] = Field(default_factory=dict)
    missing: tuple[str | int | float, ...] = ()
    sentinels: dict[str, tuple[float, ...]] = Field(default_factory=dict)
    match_case: tuple[str, ...] = ()
    words: PositiveInt = 2000
    categories: PositiveInt = 1000
    one_hot: PositiveInt | None = None
    sheet: str | int | None = None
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
        return self._load(self.training_cells())

    def load_frame(self, frame: Any) -> Dataset:
        """As `load`, for an Arrow table in place of the file."""
        return self._load(self._frame_cells(frame))

    def propose_frame(self, frame: Any, given: Mapping[str, Any]) -> Proposal:
        """As `propose`, for an Arrow table. `given` are the options that this plugin has."""
        from kdrop_plugins.datasets.table import proposal

        return proposal.propose(self, self._frame_cells(frame), given)

    def _frame_cells(self, frame: Any) -> "Cells":
        from kdrop_plugins.datasets.table.sheet import from_table

        return self.cells_of(from_table(frame, "the input"))

    def _load(self, cells: "Cells") -> Dataset:
        from kdrop_plugins.datasets.table.leaks import Evidence

        train = self.training_split(cells)
        values = train.inputs
        reader = self._new_file(values.kinds, values.layout, self.pipeline_version > 1)
        test, validation = (
            reader.whole(path, labelled=True) if path else None
            for path in (self.test_path, self.validation_path)
        )
        leaks = Evidence.of(values, train.targets, values.layout.task).leaks()
        listed = "; ".join(f"{name!r}, since {how}" for name, how in [*leaks.items()][:5])
        notes = {"likely_leak": listed} if leaks else {}
        return Dataset(train, test, validation, values.layout.task, notes=notes)

    def training_cells(self) -> "Cells":
        if self.path is None:
            raise DataError("this table was in memory, and cannot be read again; name a file")
        (sheet,) = self._reader([*map(str, self._labels)]).read(self.path)
        return self.cells_of(sheet.only(~sheet.blank_rows()))

    def training_split(self, cells: "Cells") -> Split:
        from kdrop_plugins.datasets.table import guessing, released
        from kdrop_plugins.datasets.table.labels import labelled
        from kdrop_plugins.datasets.table.values import Layout, Values

        sheet, rules = cells.sheet, released if self.pipeline_version == 1 else guessing
        labels = [*map(sheet.find, self._labels)]
        weight = None if self.weight is None else sheet.find(self.weight)
        left_out = {*labels, weight, *map(sheet.find, self.ignore)}
        declared = {sheet.find(name): kind for name, kind in self.columns.items()}
        for name in (*self.sentinels, *self.match_case):
            sheet.find(name)
        used = [name for name in sheet.columns if name not in left_out]
        if not used:
            raise DataError(f"{sheet.source} has no column left to learn from")
        kinds = {name: declared.get(name) or rules.kind_of(cells, name) for name in used}
        task = self.task or ("regression" if len(labels) > 1 else rules.task_of(cells, labels[0]))
        values = Values.read(cells, kinds, character_pairs=self.pipeline_version > 1)
        layout = Layout(
            names=list(sheet.columns),
            header=sheet.has_header,
            label=labels if len(labels) > 1 else labels[0],
            task=task,
            delimiter=sheet.delimiter,
            literal_label=labels[0] in declared,
            habits=cells.habits,
            weight=weight,
        )
        return labelled(replace(values, layout=layout), cells, layout)

    def column(self, train: Split, name: str, *, ordered: bool) -> np.ndarray:
        from kdrop_plugins.datasets.table import labels

        cells = train.inputs.cells
        return (labels.times if ordered else labels.groups)(cells, cells.sheet.find(name))

    def example_keys(self, splits: Sequence[Split]) -> list[np.ndarray] | None:
        from kdrop_plugins.datasets.table.values import example_keys

        return example_keys([split.inputs for split in splits])

    def fit(self, train: Split) -> dict[str, Any]:
        from kdrop.data import columns

        values = train.inputs
        encoders = {name: self._fit_column(values, name) for name in values.kinds}
        return {"columns": columns.to_json(encoders), "layout": asdict(values.layout)}

    def encoders(self, fitted: dict[str, Any]) -> dict[str, "Encoder"]:
        from kdrop.data import columns
        from kdrop_plugins.datasets.table.cells import missing_markers

        sentinels = {columns.folded(name): own for name, own in self.sentinels.items()}
        encoders = columns.from_json(fitted["columns"])
        for name, encoder in encoders.items():
            own = [*self.missing, *sentinels.get(columns.folded(name), ())]
            encoders[name] = replace(
                encoder, missing=(*missing_markers(encoder.kind), *map(str, own))
            )
        return encoders

    def parse(self, inputs: Any, fitted: dict[str, Any]) -> "Values":
        from kdrop_plugins.datasets.table.sheet import from_table
        from kdrop_plugins.datasets.table.values import Values

        if isinstance(inputs, Values):
            return inputs
        kinds, pairs = _reading_of(fitted)
        sheet = from_table(inputs, "the input", kinds).with_columns(kinds)
        cells = self.cells_of(sheet, fitted["layout"].get("habits"))
        return Values.read(cells, kinds, character_pairs=pairs)

    def encode(self, inputs: Any, fitted: dict[str, Any]) -> Rows:
        from kdrop.data import columns

        return columns.encode(self.encoders(fitted), self.parse(inputs, fitted).columns)

    def oddities(self, inputs: Any, fitted: dict[str, Any]) -> Iterable[Oddity]:
        columns, encoders = self.parse(inputs, fitted).columns, self.encoders(fitted)
        return [odd for name in encoders for odd in encoders[name].oddities(name, columns[name])]

    def read(self, path: Path, fitted: dict[str, Any], *, labelled: bool) -> Split:
        return self._like_training(fitted).whole(path, labelled=labelled)

    def read_in_parts(self, path: Path, fitted: dict[str, Any]) -> Iterator[Split]:
        return self._like_training(fitted).in_parts(path)

    def as_typed(self, split: Split, name: str) -> Any:
        sheet = split.inputs.cells.sheet
        return (sheet.typed or sheet.columns)[sheet.find(name)]

    @classmethod
    def propose(cls, path: Path, given: Mapping[str, Any]) -> Proposal | None:
        from kdrop_plugins.datasets.table import containers, proposal

        is_table = containers.is_parquet(path) if path.is_dir() else path.is_file()
        if not is_table or path.suffix.lower() in (".npy", ".npz"):
            return None
        table = cls.model_validate({"path": path, "label": "", **given})
        return proposal.propose(table, table.training_cells(), given)

    def cells_of(self, sheet: "Sheet", habits: Mapping[str, Any] | None = None) -> "Cells":
        from kdrop_plugins.datasets.table.cells import Cells

        return Cells(
            sheet,
            missing=[*map(str, self.missing)],
            sentinels=self.sentinels,
            decimal=self.decimal,
            day_first=self.day_first,
            habits=habits,
        )

    @property
    def _labels(self) -> tuple[Column, ...]:
        return self.label if isinstance(self.label, tuple) else (self.label,)

    def _reader(self, expected: Sequence[str]) -> "Reader":
        from kdrop_plugins.datasets.table.reading import Reader

        sheet = None if self.sheet is None else str(self.sheet)
        return Reader(self.encoding, self.delimiter, self.header, sheet, expected)

    def _new_file(self, kinds: Mapping[str, str], layout: "Layout", pairs: bool) -> "NewFile":
        from kdrop_plugins.datasets.table.new_file import NewFile

        return NewFile(self._reader(layout.names), self.cells_of, kinds, layout, pairs)

    def _like_training(self, fitted: Mapping[str, Any]) -> "NewFile":
        from kdrop_plugins.datasets.table.values import Layout

        kinds, pairs = _reading_of(fitted)
        return self._new_file(kinds, Layout(**fitted["layout"]), pairs)

    def _fit_column(self, values: "Values", name: str) -> "Encoder":
        from kdrop.data import columns
        from kdrop_plugins.datasets.table import released

        kind, column = values.kinds[name], values.columns[name]
        if self.pipeline_version == 1:
            return released.fit(values, name, self.words, self.categories)
        if kind == "category":
            match_case = columns.folded(name) in map(columns.folded, self.match_case)
            return columns.Category.fit(
                column, limit=self.categories, one_hot=self.one_hot, match_case=match_case
            )
        if kind != "text":
            return (columns.Date if kind == "date" else columns.Number).fit(column)
        text = columns.Text.fit(column, limit=self.words)
        if not text.vocabulary:
            message = (
                f"no word occurs in two rows of the text {name!r}, so it tells the net nothing"
            )
            warnings.warn(message, DataWarning, stacklevel=1)
        return text


def _reading_of(fitted: Mapping[str, Any]) -> tuple[dict[str, str], bool]:
    """Each column's kind, and whether text without spaces is read as pairs of characters."""
    columns = fitted["columns"]
    pairs = any(column.get("character_pairs") for column in columns.values())
    return {name: column["kind"] for name, column in columns.items()}, pairs
