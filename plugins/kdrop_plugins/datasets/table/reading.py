"""A file as named columns of trimmed cells. Arrow does the reading; this finds the table in it."""

import codecs
import csv
import io
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from kdrop.errors import DataError, suggest

_DELIMITERS = "\t;,|"
_SAMPLE_LINES = 200
_NUMBER = re.compile(r"[-+]?[\d.,]*\d[\d.,]*([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Sheet:
    """
    Attributes:
        rows: Each row's number as a spreadsheet would show it.
        delimiter: `None` for a table that did not come from text.
    """

    source: str
    columns: dict[str, pa.Array]
    rows: np.ndarray
    delimiter: str | None = None
    has_header: bool = True

    def where(self, index: int, column: str) -> str:
        return f"{self.source}, row {self.rows[index]}, column {column!r}"

    def with_columns(self, names: Collection[str]) -> "Sheet":
        """The sheet with these columns spelled as given. It is an error if one is absent."""
        wanted = {folded(name): name for name in names if name not in self.columns}
        columns = {
            name if name in names else wanted.pop(folded(name), name): c
            for name, c in self.columns.items()
        }
        if absent := [name for name in names if name not in columns]:
            others = [name for name in columns if name not in names]
            raise DataError(
                f"{self.source} lacks needed columns: {', '.join(map(repr, absent[:10]))}"
                + suggest(absent[0], others).replace("choose from", "its other columns are")
            )
        return replace(self, columns=columns)

    def find(self, column: str | int) -> str:
        """A column's name, given that or its position from 0."""
        names, column = list(self.columns), str(column).strip()
        if column in names:
            return column
        if len(alike := [name for name in names if folded(name) == folded(column)]) == 1:
            return alike[0]
        if re.fullmatch(r"-?\d+", column) and -len(names) <= int(column) < len(names):
            return names[int(column)]
        raise DataError(f"{self.source} has no column {column!r}{suggest(column, names)}")


def folded(word: str) -> str:
    """What is left of a word without its case, its Unicode form and a closing full stop."""
    return unicodedata.normalize("NFKC", word).casefold().removesuffix(".")


def read_sheet(
    path: Path,
    *,
    encoding: str = "utf-8",
    delimiter: str | None = None,
    header: bool | None = None,
    expected: Collection[str] = (),
) -> Sheet:
    """Read CSV, TSV or Parquet. A first row that holds one of the `expected` names is a header."""
    with path.open("rb") as file:
        magic = file.read(4)
    try:
        if magic == b"PAR1":
            from pyarrow import parquet

            return from_table(parquet.read_table(path), str(path))
        if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
            raise DataError(f"{path} is a workbook or an archive; save the table as CSV")
        return _read_text(path, encoding, delimiter, header, expected)
    except (UnicodeError, pa.ArrowInvalid) as error:
        if isinstance(error, pa.ArrowInvalid) and "UTF8" not in str(error):
            raise DataError(f"cannot read {path}: {error}") from error
        raise DataError(
            f"{path} is not {encoding} text. Save it as UTF-8, or name its encoding, such as "
            "data.encoding=cp1252 or data.encoding=utf-16."
        ) from error


def from_table(table: Any, source: str) -> Sheet:
    """From an Arrow table, a data frame, or a mapping of names to columns."""
    try:
        table = pa.table(table)
    except (TypeError, ValueError, pa.ArrowException) as error:
        raise DataError(
            f"{source} must be a file, a data frame or a mapping of columns: {error}"
        ) from None
    columns = {}
    for name, column in zip(_unique(table.column_names, source), table.columns, strict=True):
        if name.startswith("__index_level_"):  # pandas's row labels
            continue
        if pa.types.is_nested(column.type):
            raise DataError(f"{source}: column {name!r} holds {column.type}, not single values")
        numeric = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
        columns[name] = column.combine_chunks() if numeric else _trimmed(column.cast(pa.string()))
    return Sheet(source, columns, np.arange(1, len(table) + 1))


def _read_text(
    path: Path, encoding: str, delimiter: str | None, header: bool | None, expected: Collection[str]
) -> Sheet:
    with _text(path, encoding) as file:
        lines = list(itertools.islice(file, _SAMPLE_LINES))
    if declared := re.fullmatch(r'"?sep=(.)"?\s*', "".join(lines[:1])):  # Excel's own hint.
        delimiter, lines[0] = delimiter or declared[1], "\n"
    delimiter = delimiter or max(_DELIMITERS, key=lambda option: _regularity(lines, option))
    width, first = _shape(path, lines, delimiter)
    table, rows = _parse(path, encoding, delimiter, width, first)
    cells = [_trimmed(column) for column in table.columns]
    filled = [pc.binary_length(column).to_numpy() > 0 for column in cells]
    keep = np.logical_or.reduce(filled)
    cells = cells if keep.all() else [column.filter(keep) for column in cells]
    rows = rows[keep]
    top = [column[0].as_py() for column in cells]
    if header is None:
        header = _is_header(top, [column[1:1000].to_pylist() for column in cells], expected)
    names = [name if header and name else f"column{i}" for i, name in enumerate(top)]
    columns = {
        name: column[int(header) :]
        for name, column, used in zip(_unique(names, str(path)), cells, filled, strict=True)
        if used.any() or not header
    }
    if len(rows) == header:
        raise DataError(f"{path} has a header but no rows")
    return Sheet(str(path), columns, rows[int(header) :], delimiter, header)


def _text(path: Path, encoding: str) -> io.TextIOWrapper:
    """Arrow undoes compression by the file's ending, and skips a byte order mark."""
    codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    return io.TextIOWrapper(pa.input_stream(path), codec, newline="")


def _split(lines: Sequence[str], delimiter: str) -> list[tuple[int, list[str]]]:
    """The rows that hold anything, each with the line on which it starts."""
    quoting = csv.QUOTE_NONE if delimiter == "\t" else csv.QUOTE_MINIMAL
    csv.field_size_limit(2**31 - 1)
    reader = csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True)  # type: ignore[arg-type]
    rows, start = [], 0
    for row in reader:
        if any(cell.strip() for cell in row):
            rows.append((start, row))
        start = reader.line_num
    return rows


def _regularity(lines: Sequence[str], delimiter: str) -> float:
    """The share of rows that this delimiter cuts into the commonest number of pieces."""
    widths = Counter(len(row) for _, row in _split(lines, delimiter))
    several = max((count for width, count in widths.items() if width > 1), default=0)
    return several / widths.total() if 2 * several >= widths.total() > 0 else 0


def _shape(path: Path, lines: Sequence[str], delimiter: str) -> tuple[int, int]:
    """The table's width, and its first line, below any titles."""
    rows = _split(lines, delimiter)
    if not rows:
        raise DataError(f"{path} is empty")
    widths = Counter(len(row) for _, row in rows)
    width = max(widths, key=lambda width: (widths[width], width))
    counts = [sum(bool(cell.strip()) for cell in row) for _, row in rows]
    typical = float(np.median(counts))
    for (start, row), count in zip(rows, counts, strict=True):
        # A title fills few cells, whether or not it was padded to the table's width.
        if count > typical / 2 and (len(row) >= width or count > 2):
            return width, start
    return width, rows[0][0]


def _parse(
    path: Path, encoding: str, delimiter: str, width: int, first: int
) -> tuple[pa.Table, np.ndarray]:
    if delimiter == "\t":
        # In a TSV, quotes are often just text. They count only if the file reads better so.
        table, rows, ragged = _parse_as(path, encoding, delimiter, width, first, quoted=False)
        opened = sum(pc.sum(pc.starts_with(column, '"')).as_py() or 0 for column in table.columns)
        closed = sum(
            pc.sum(pc.match_substring_regex(c, '^".*"$')).as_py() or 0 for c in table.columns
        )
        if not ragged and (opened == 0 or closed < opened):
            return table, rows
    table, rows, ragged = _parse_as(path, encoding, delimiter, width, first, quoted=True)
    if ragged or any(pc.any(pc.match_substring(c, "\n")).as_py() for c in table.columns):
        _check_quotes(path, encoding, delimiter)
    for row in ragged[:1]:
        raise DataError(
            f"{path}, row {row.number}: {row.actual_columns} cells where the table has {width}: "
            f"{row.text[:80]!r}. A cell that contains {delimiter!r} must be in quotes."
        )
    return table, rows


def _parse_as(
    path: Path, encoding: str, delimiter: str, width: int, first: int, *, quoted: bool
) -> tuple[pa.Table, np.ndarray, list[Any]]:
    skipped, ragged, names = [], [], [str(i) for i in range(width)]

    def set_aside(row: Any) -> str:
        skipped.append(row.number)
        if row.text.strip(f" \t\x1a{delimiter}"):
            ragged.append(row)
        return "skip"

    table = arrow_csv.read_csv(
        path,
        # Only a single thread knows the rows' numbers.
        arrow_csv.ReadOptions(
            use_threads=False,
            block_size=2**24,
            skip_rows=first,
            column_names=names,
            encoding=encoding,
        ),
        arrow_csv.ParseOptions(
            delimiter=delimiter,
            quote_char='"' if quoted else False,
            newlines_in_values=quoted,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    numbers = np.arange(first + 1, first + 1 + len(table) + len(skipped))
    return table, numbers[~np.isin(numbers, skipped)], ragged


def _check_quotes(path: Path, encoding: str, delimiter: str) -> None:
    """A stray quote would swallow the rows after it, and Arrow would not say so."""
    with _text(path, encoding) as file:
        reader, start = csv.reader(file, delimiter=delimiter, strict=True), 1
        try:
            for _ in reader:
                start = reader.line_num + 1
        except csv.Error:
            raise DataError(
                f"{path}, line {start}: a quote opens a cell and is not closed"
            ) from None


def _is_header(
    top: Sequence[str], below: Sequence[Sequence[str]], expected: Collection[str]
) -> bool:
    """Names differ from what is below them: they do not recur, and are not numbers over numbers."""
    recurs = [bool(cell) and cell in column for cell, column in zip(top, below, strict=True)]
    numbers = [bool(_NUMBER.fullmatch(cell)) for cell in top]
    if any(c in expected and not (r or n) for c, r, n in zip(top, recurs, numbers, strict=True)):
        return True
    over_numbers = [
        bool(column) and all(_NUMBER.fullmatch(c) for c in column[:20]) for column in below
    ]
    if any(
        cell[:1].isalpha() and len(cell) > 3 and over
        for cell, over in zip(top, over_numbers, strict=True)
    ):
        return True
    counted = list(top) == [str(i) for i in range(len(top))]  # pandas's default names
    return counted or not (any(recurs) or any(numbers))


def _trimmed(column: pa.ChunkedArray) -> pa.Array:
    cells = pc.utf8_trim_whitespace(pc.fill_null(column, ""))
    return cells.cast(pa.large_string()).combine_chunks()


def _unique(names: Sequence[str], source: str) -> list[str]:
    names = [str(name).strip() for name in names]
    for name, count in Counter(names).items():
        if count > 1:
            raise DataError(f"{source} has {count} columns called {name!r}; rename all but one")
    return names
