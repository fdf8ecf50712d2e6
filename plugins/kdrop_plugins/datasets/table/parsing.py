"""From UTF-8 text to rows of cells. Arrow does the parsing."""

import csv
import tempfile
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from kdrop.errors import DataError
from kdrop_plugins.datasets.table.sniffing import Dialect

_PART_BYTES = 2**23


def open_text(path: Path) -> IO[str]:
    return path.open(encoding="utf-8-sig", newline="")


@dataclass(frozen=True)
class _Part:
    """Cells as text, their rows' numbers, and the rows that have too few or too many."""

    table: pa.Table
    rows: np.ndarray
    ragged: list[Any]


@dataclass(frozen=True)
class Parser:
    """Parses the file at `path`, which messages call `source`."""

    path: Path
    source: str
    dialect: Dialect
    longest_line: int
    in_parts: bool

    def parts(self) -> Iterator[tuple[pa.Table, np.ndarray]]:
        if self.dialect.spaced_quotes:
            yield from self._parts_of_a_tidy_copy()
            return
        quoted, are_quotes_checked = self._has_quoting(), False
        for part in self._parse(quoted):
            has_breaks = any(
                pc.any(pc.match_substring(c, "\n")).as_py() for c in part.table.columns
            )
            if quoted and (part.ragged or has_breaks) and not are_quotes_checked:
                self._check_quotes()
                are_quotes_checked = True
            if part.ragged:
                raise DataError(self._describe_ragged(part.ragged[0]))
            yield part.table, part.rows

    def _has_quoting(self) -> bool:
        """In a TSV, quotes are often just text. They count only if the file reads better so."""
        if self.dialect.delimiter != "\t":
            return True
        opened = closed = 0
        with closing(replace(self, in_parts=True)._parse(quoted=False)) as parts:
            for part in parts:
                if part.ragged:
                    return True
                opened += _count(part.table, '^"')
                closed += _count(part.table, '^".*"$')
        return 0 < opened <= closed

    def _parse(self, quoted: bool) -> Generator[_Part]:
        delimiter, names = self.dialect.delimiter, [str(i) for i in range(self.dialect.width)]
        skipped, ragged = [], []

        def set_aside(row: Any) -> str:
            skipped.append(row.number)
            if row.text.strip(f" \t\x1a{delimiter}"):
                ragged.append(row)
            return "skip"

        # Arrow reads many blocks ahead, and a block must hold the longest row.
        block = (
            max(2**20, 8 * self.longest_line)
            if self.in_parts
            else max(2**24, 2 * self.longest_line)
        )
        reading = arrow_csv.ReadOptions(
            use_threads=False,  # Only a single thread knows the rows' numbers.
            block_size=block,
            skip_rows=self.dialect.first_line,
            column_names=names,
        )
        parsing = arrow_csv.ParseOptions(
            delimiter=delimiter,
            quote_char='"' if quoted else False,
            newlines_in_values=quoted,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        )
        typing = arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
        first = self.dialect.first_line + 1
        with arrow_csv.open_csv(pa.OSFile(str(self.path)), reading, parsing, typing) as reader:
            for batches in _gathered(reader, _PART_BYTES if self.in_parts else None):
                table = pa.Table.from_batches(batches, reader.schema)
                numbers = np.arange(first, first + len(table) + len(skipped))
                rows = numbers[~np.isin(numbers, skipped)][: len(table)]
                yield _Part(table, rows, ragged)
                first = rows[-1] + 1 if len(rows) else first
                skipped[:] = [number for number in skipped if number >= first]

    def _parts_of_a_tidy_copy(self) -> Iterator[tuple[pa.Table, np.ndarray]]:
        """Arrow takes a quote after a space for text."""
        delimiter, tidy = self.dialect.delimiter, replace(self.dialect, spaced_quotes=False)
        with tempfile.TemporaryDirectory(prefix="kdrop-") as folder:
            copy = Path(folder, "table")
            with open_text(self.path) as file, copy.open("w", encoding="utf-8", newline="") as out:
                rows = csv.reader(file, delimiter=delimiter, skipinitialspace=True)
                csv.writer(out, delimiter=delimiter).writerows(rows)
            yield from replace(self, path=copy, dialect=tidy).parts()

    def _check_quotes(self) -> None:
        """A stray quote would swallow the rows after it, and Arrow would not say so."""
        with open_text(self.path) as file:
            reader = csv.reader(
                file, delimiter=self.dialect.delimiter, skipinitialspace=True, strict=True
            )
            start = 1
            try:
                for _ in reader:
                    start = reader.line_num + 1
            except csv.Error:
                raise DataError(
                    f"{self.source}, line {start}: a quote opens a cell and is not closed"
                ) from None

    def _describe_ragged(self, row: Any) -> str:
        delimiter, width = self.dialect.delimiter, self.dialect.width
        hint = (
            f" A cell that contains {delimiter!r} must be in quotes."
            if row.actual_columns > width
            else ""
        )
        return (
            f"{self.source}, row {row.number}: {row.actual_columns} cells where the table has "
            f"{width}: {row.text[:80]!r}.{hint}"
        )


def _gathered(
    batches: Iterable[pa.RecordBatch], size: int | None
) -> Iterator[list[pa.RecordBatch]]:
    """Lists of about `size` bytes. The last may be empty."""
    some = []
    for batch in batches:
        some.append(batch)
        if size and sum(own.nbytes for own in some) >= size:
            yield some
            some = []
    yield some


def _count(table: pa.Table, pattern: str) -> int:
    return sum(
        pc.sum(pc.match_substring_regex(column, pattern)).as_py() or 0 for column in table.columns
    )
