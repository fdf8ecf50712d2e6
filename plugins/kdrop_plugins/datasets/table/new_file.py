"""Another file with the training file's columns: by name, or else by position."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from kdrop.data import Split
from kdrop.errors import DataError, DataWarning
from kdrop_plugins.datasets.table import labels
from kdrop_plugins.datasets.table.cells import Cells
from kdrop_plugins.datasets.table.reading import Reader
from kdrop_plugins.datasets.table.sheet import Sheet, listed
from kdrop_plugins.datasets.table.values import Layout, Values


@dataclass(frozen=True)
class NewFile:
    reader: Reader
    cells_of: Callable[[Sheet, Mapping[str, Any]], Cells]
    kinds: Mapping[str, str]
    layout: Layout
    character_pairs: bool

    def whole(self, path: Path, *, labelled: bool) -> Split:
        (sheet,) = self._reader().read(path)
        cells = self.cells_of(self._matched(sheet, labelled), self.layout.habits)
        values = Values.read(cells, self.kinds, character_pairs=self.character_pairs)
        return labels.labelled(values, cells, self.layout) if labelled else Split(values)

    def in_parts(self, path: Path) -> Iterator[Split]:
        habits = self.layout.habits
        for number, sheet in enumerate(replace(self._reader(), in_parts=True).read(path)):
            cells = self.cells_of(self._matched(sheet, labelled=False), habits)
            values = Values.read(cells, self.kinds, character_pairs=self.character_pairs)
            if number and habits.get("day_first") not in (None, cells.habits.get("day_first")):
                raise DataError(
                    f"{path}: only after row {sheet.rows[0]:,} does it show whether the day or the "
                    "month comes first. Set data.day_first to true or false."
                )
            habits = cells.habits
            yield Split(values)

    def _reader(self) -> Reader:
        layout = self.layout
        # Without its label, a file of two columns is plain lines, whose commas are only text.
        is_plain = not layout.header and len(layout.names) == 2
        delimiter = self.reader.delimiter or (layout.delimiter if is_plain else None)
        return replace(self.reader, delimiter=delimiter, header=layout.header)

    def _matched(self, sheet: Sheet, labelled: bool) -> Sheet:
        names, sheet = self.layout.names, _without_blank_rows(sheet, labelled)
        if not sheet.has_header and len(sheet.columns) != len(names):
            unlabelled = [name for name in names if name not in self.layout.labels]
            if len(sheet.columns) != len(unlabelled):
                raise DataError(
                    f"{sheet.source} has {len(sheet.columns)} columns and no header, but the "
                    f"training file had {len(names)} with its label"
                )
            sheet = sheet.renamed(unlabelled)
        return sheet.with_columns([*self.kinds, *(self.layout.labels if labelled else ())])


def _without_blank_rows(sheet: Sheet, labelled: bool) -> Sheet:
    """Predictions are matched to rows by their order, so there a blank row cannot just vanish."""
    blank = sheet.blank_rows()
    if blank.any() and not labelled:
        if len(sheet.columns) == 1:  # That is how a missing value is written.
            return sheet
        message = f"{sheet.source}: blank rows get no prediction: {listed(sheet.rows[blank])}"
        warnings.warn(message, DataWarning, stacklevel=1)
    return sheet.only(~blank)
