"""A table as named columns of numbers or of trimmed text, however it was read."""

import re
import warnings
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kdrop.data.columns import as_arrow, folded
from kdrop.errors import DataError, DataWarning, suggest


@dataclass(frozen=True)
class Sheet:
    """A table, or a part of one.

    Attributes:
        rows: Each row's number as a spreadsheet would show it.
        delimiter: `None` for a table that did not come from text.
        typed: For a part of a text file, the cells before they were trimmed.
    """

    source: str
    columns: dict[str, pa.Array]
    rows: np.ndarray
    delimiter: str | None = None
    has_header: bool = True
    typed: dict[str, pa.ChunkedArray] = field(default_factory=dict)

    def where(self, index: int, column: str) -> str:
        return f"{self.source}, row {self.rows[index]}, column {column!r}"

    def find(self, column: str | int) -> str:
        """A column's name, given that or its position from 0."""
        names, column = list(self.columns), str(column).strip()
        if column in names:
            return column
        if len(alike := [name for name in names if folded(name) == folded(column)]) == 1:
            return alike[0]
        if re.fullmatch(r"-?\d+", column) and -len(names) <= int(column) < len(names):
            return names[int(column)]
        hint = (
            suggest(column, names)
            if self.has_header
            else "; if it has a header, set data.header=true"
        )
        raise DataError(f"{self.source} has no column {column!r}{hint}")

    def with_columns(self, names: Collection[str]) -> Sheet:
        """The sheet with these columns spelled as given. It is an error if one is absent."""
        wanted = {folded(name): name for name in names if name not in self.columns}
        columns = [
            name if name in names else wanted.pop(folded(name), name) for name in self.columns
        ]
        if absent := [name for name in names if name not in columns]:
            others = [name for name in columns if name not in names]
            raise DataError(
                f"{self.source} lacks needed columns: {', '.join(map(repr, absent[:10]))}"
                + suggest(absent[0], others).replace("choose from", "its other columns are")
            )
        return self.renamed(columns)

    def blank_rows(self) -> np.ndarray:
        """A mask of the rows of a text file in which every cell is empty."""
        if self.delimiter is None:
            return np.zeros(len(self.rows), bool)
        return ~np.logical_or.reduce([*map(filled, self.columns.values())])

    def only(self, keep: np.ndarray) -> Sheet:
        if keep.all():
            return self
        is_a_tail = keep[1:].all()  # Such as all but a header, which needs no copy.
        columns, typed = (
            {name: column[1:] if is_a_tail else column.filter(keep) for name, column in own.items()}
            for own in (self.columns, self.typed)
        )
        return replace(self, columns=columns, typed=typed, rows=self.rows[keep])

    def renamed(self, names: Sequence[str]) -> Sheet:
        columns, typed = (
            dict(zip(names, own.values(), strict=False)) for own in (self.columns, self.typed)
        )
        return replace(self, columns=columns, typed=typed)


def from_table(table: Any, source: str, wanted: Collection[str] | None = None) -> Sheet:
    """From an Arrow table, a data frame, or a mapping of names to columns."""
    try:
        if wanted is not None and hasattr(table, "keys"):  # Other columns may not even convert.
            alike = {*map(folded, wanted)}
            table = {str(key): table[key] for key in table if folded(str(key).strip()) in alike}
            table = {key: as_arrow(column) for key, column in table.items()}
        table = pa.table(table)
    except (TypeError, ValueError, pa.ArrowException) as error:
        message = f"{source} must be a file, a data frame or a mapping of columns: {error}"
        raise DataError(message) from None
    columns = {}
    for name, column in zip(unique(table.column_names, source), table.columns, strict=True):
        if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
            columns[name] = column.combine_chunks()
            continue
        try:
            columns[name] = trimmed(column.cast(pa.string()))
        except pa.ArrowException:
            message = f"{source}: column {name!r} holds {column.type}, so it is read as empty"
            warnings.warn(message, DataWarning, stacklevel=1)
            columns[name] = pa.repeat(pa.scalar("", pa.large_string()), len(table))
    own = {
        name: column for name, column in columns.items() if not name.startswith("__index_level_")
    }
    return Sheet(source, own, np.arange(1, len(table) + 1))


def listed(rows: np.ndarray) -> str:
    return ", ".join([*map(str, rows[:10]), *(["..."] if len(rows) > 10 else [])])


def filled(cells: pa.Array) -> np.ndarray:
    return np.asarray(pc.binary_length(cells)) > 0


def trimmed(column: pa.ChunkedArray) -> pa.Array:
    cells = pc.utf8_trim_whitespace(pc.fill_null(column, ""))
    return cells.cast(pa.large_string()).combine_chunks()


def unique(names: Sequence[str], source: str) -> list[str]:
    names = [str(name).strip() for name in names]
    for name, count in Counter(names).items():
        if count > 1:
            raise DataError(
                f"{source} has {count} columns called {name!r}; rename all but one. If the header "
                "takes two rows, merge them into one."
            )
    return names
