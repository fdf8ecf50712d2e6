"""Reading a file as a `Sheet`. Arrow does the parsing."""

import codecs
import csv
import io
import itertools
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from kdrop.errors import DataError
from kdrop_plugins.datasets.table import sniffing
from kdrop_plugins.datasets.table.sheet import Sheet, filled, from_table, trimmed, unique
from kdrop_plugins.datasets.table.sniffing import Dialect

_SAMPLE_LINES = 200


def read_sheet(
    path: Path, encoding: str, delimiter: str | None, header: bool | None, expected: Collection[str]
) -> Sheet:
    """Read CSV, TSV or Parquet. Blank rows within the table are kept, for the caller to judge."""
    with path.open("rb") as file:
        magic = file.read(4)
    if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        raise DataError(f"{path} is a workbook or an archive; save the table as CSV")
    try:
        if magic == b"PAR1":
            from pyarrow import parquet

            return from_table(parquet.read_table(path), str(path))
        return _read_text(path, encoding, delimiter, header, expected)
    except (UnicodeError, pa.ArrowInvalid, csv.Error) as error:
        if not isinstance(error, UnicodeError) and "UTF8" not in str(error):
            raise DataError(f"cannot read {path}: {error}") from error
        raise DataError(
            f"{path} is not {encoding} text. Save it as UTF-8, or name its encoding, such as "
            "data.encoding=cp1252 or data.encoding=utf-16."
        ) from error


def _read_text(
    path: Path, encoding: str, delimiter: str | None, header: bool | None, expected: Collection[str]
) -> Sheet:
    with _open(path, encoding) as file:
        dialect = sniffing.sniff([*itertools.islice(file, _SAMPLE_LINES)], delimiter, expected)
    if dialect is None:
        raise DataError(f"{path} is empty")
    table, rows = _Parser(path, encoding, dialect).parse()
    cells = [trimmed(column) for column in table.columns]
    used = [*map(filled, cells)]
    occupied = np.flatnonzero(np.logical_or.reduce(used))
    top = [column[occupied[0]].as_py() for column in cells]
    if header is None:
        header = sniffing.is_header(
            top, [c.take(occupied[1:1000]).to_pylist() for c in cells], expected
        )
    if len(occupied) == header:
        raise DataError(f"{path} has a header but no rows")
    span = slice(int(occupied[0]) + header, int(occupied[-1]) + 1)
    names = unique(
        [name if header and name else f"column{i}" for i, name in enumerate(top)], str(path)
    )
    columns = {
        name: column[span]
        for name, column, filled_rows in zip(names, cells, used, strict=True)
        if filled_rows.any() or not header
    }
    return Sheet(str(path), columns, rows[span], dialect.delimiter, header)


def _open(path: Path, encoding: str) -> io.TextIOWrapper:
    """Arrow undoes compression by the file's ending."""
    codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    return io.TextIOWrapper(pa.input_stream(path), codec, newline="")


@dataclass(frozen=True)
class _Parser:
    path: Path
    encoding: str
    dialect: Dialect

    def parse(self) -> tuple[pa.Table, np.ndarray]:
        """The cells as text, and the rows' numbers."""
        delimiter, width = self.dialect.delimiter, self.dialect.width
        if delimiter == "\t":
            # In a TSV, quotes are often just text. They count only if the file reads better so.
            table, rows, ragged = self._parse(quoted=False)
            opened, closed = _count(table, '^"'), _count(table, '^".*"$')
            if not ragged and (opened == 0 or closed < opened):
                return table, rows
        table, rows, ragged = self._parse(quoted=True)
        if ragged or any(pc.any(pc.match_substring(c, "\n")).as_py() for c in table.columns):
            self._check_quotes()
        for row in ragged[:1]:
            hint = f" A cell that contains {delimiter!r} must be in quotes." * (
                row.actual_columns > width
            )
            raise DataError(
                f"{self.path}, row {row.number}: {row.actual_columns} cells where the table has "
                f"{width}: {row.text[:80]!r}.{hint}"
            )
        return table, rows

    def _parse(self, *, quoted: bool) -> tuple[pa.Table, np.ndarray, list[Any]]:
        delimiter, first = self.dialect.delimiter, self.dialect.first_line
        skipped, ragged, names = [], [], [str(i) for i in range(self.dialect.width)]

        def set_aside(row: Any) -> str:
            skipped.append(row.number)
            if row.text.strip(f" \t\x1a{delimiter}"):
                ragged.append(row)
            return "skip"

        source, encoding = self._source()
        table = arrow_csv.read_csv(
            source,
            arrow_csv.ReadOptions(
                use_threads=False,  # Only a single thread knows the rows' numbers.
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

    def _source(self) -> tuple[Any, str]:
        """Arrow takes a quote after a space for text, so such a file is first rewritten."""
        if not self.dialect.spaced_quotes:
            return self.path, self.encoding
        plain = io.StringIO()
        with _open(self.path, self.encoding) as file:
            rows = csv.reader(file, delimiter=self.dialect.delimiter, skipinitialspace=True)
            csv.writer(plain, delimiter=self.dialect.delimiter).writerows(rows)
        return io.BytesIO(plain.getvalue().encode()), "utf-8"

    def _check_quotes(self) -> None:
        """A stray quote would swallow the rows after it, and Arrow would not say so."""
        with _open(self.path, self.encoding) as file:
            reader = csv.reader(
                file, delimiter=self.dialect.delimiter, skipinitialspace=True, strict=True
            )
            start = 1
            try:
                for _ in reader:
                    start = reader.line_num + 1
            except csv.Error:
                raise DataError(
                    f"{self.path}, line {start}: a quote opens a cell and is not closed"
                ) from None


def _count(table: pa.Table, pattern: str) -> int:
    return sum(
        pc.sum(pc.match_substring_regex(column, pattern)).as_py() or 0 for column in table.columns
    )
