"""Reading a file as `Sheet`s: all at once, or in parts that bound the memory."""

import codecs
import csv
import io
import shutil
import tempfile
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kdrop.data import require_memory
from kdrop.errors import DataError, DataWarning
from kdrop_plugins.datasets.table import containers, sniffing
from kdrop_plugins.datasets.table.parsing import Parser, open_text
from kdrop_plugins.datasets.table.sheet import Sheet, filled, from_table, listed, trimmed, unique

_SAMPLE_LINES, _SAMPLE_CHARACTERS = 200, 2**25
_BLOCK_CHARACTERS = 2**24


@dataclass(frozen=True)
class Reader:
    """The first four attributes are the table's options.

    Attributes:
        expected: Names that the header may have.
        in_parts: Give several sheets where the file is large, instead of one.
    """

    encoding: str
    delimiter: str | None
    header: bool | None
    sheet: str | None
    expected: Collection[str]
    in_parts: bool = False

    def read(self, path: Path) -> Iterator[Sheet]:
        """Blank rows within the table are kept, for the caller to judge."""
        try:
            yield from self._parquet(path) if containers.is_parquet(path) else self._text(path)
        except (UnicodeError, pa.ArrowInvalid, csv.Error) as error:
            if not isinstance(error, UnicodeError) and "UTF8" not in str(error):
                raise DataError(f"cannot read {path}: {error}") from error
            raise DataError(
                f"{path} is not {self.encoding} text. Save it as UTF-8, or name its encoding, such "
                "as data.encoding=cp1252 or data.encoding=utf-16."
            ) from error

    def _parquet(self, path: Path) -> Iterator[Sheet]:
        before = 0
        for table in containers.read_parquet(path, in_parts=self.in_parts):
            sheet = from_table(table, str(path))
            yield replace(sheet, rows=sheet.rows + before)
            before += len(table)

    def _text(self, path: Path) -> Iterator[Sheet]:
        is_workbook = containers.is_workbook(path)
        with self._as_utf8(path, is_workbook) as plain:
            with open_text(plain) as file:
                lines = io.StringIO(file.read(_SAMPLE_CHARACTERS), newline="").readlines(2**22)
            delimiter = "," if is_workbook else self.delimiter
            dialect = sniffing.sniff(lines[:_SAMPLE_LINES], delimiter, self.expected)
            if dialect is None:
                raise DataError(f"{path} is empty")
            parser = Parser(plain, str(path), dialect, max(map(len, lines)), self.in_parts)
            yield from self._sheets(parser)

    @contextmanager
    def _as_utf8(self, path: Path, is_workbook: bool) -> Iterator[Path]:
        """The file itself, or else a temporary copy that is plain text."""
        is_utf8 = codecs.lookup(self.encoding).name == "utf-8"
        if is_utf8 and not is_workbook and not containers.is_packed(path):
            self._check_size(path, path.stat().st_size)
            yield path
            return
        with tempfile.TemporaryDirectory(prefix="kdrop-") as folder:
            with (copy := Path(folder, "table")).open("w", encoding="utf-8", newline="") as file:
                if is_workbook:
                    containers.copy_sheet(path, self.sheet, file)
                else:
                    self._copy_text(path, file)
            yield copy

    def _copy_text(self, path: Path, target: IO[str]) -> None:
        with containers.unpacked(path) as (content, packed):
            text, copied = io.TextIOWrapper(content, self.encoding, newline=""), 0
            while block := text.read(_BLOCK_CHARACTERS):
                copied += target.write(block)
                self._check_size(path, copied * path.stat().st_size / max(packed.tell(), 1))

    def _check_size(self, path: Path, size: float) -> None:
        if not self.in_parts:
            require_memory(containers.MEMORY_PER_BYTE * size, f"reading {path}")
        elif containers.is_packed(path) and size > shutil.disk_usage(tempfile.gettempdir()).free:
            raise DataError(
                f"{path} unpacks to about {size / 1e9:,.0f} GB; there is no room for it"
            )

    def _sheets(self, parser: Parser) -> Iterator[Sheet]:
        top: list[str] = []
        header, has_rows = bool(self.header), False
        for table, rows in _without_blank_ends(parser.parts()):
            cells = [trimmed(column) for column in table.columns]
            is_first = not top
            top = top or [column[0].as_py() for column in cells]
            is_top = _equal_to(top, cells)
            if is_first and self.header is None:
                below = np.flatnonzero(np.logical_or.reduce([*map(filled, cells)]) & ~is_top)[:1000]
                columns = [column.take(below).to_pylist() for column in cells]
                header = sniffing.is_header(top, columns, self.expected)
            names = [name if header and name else f"column{i}" for i, name in enumerate(top)]
            names = unique(names, parser.source)
            kept = [self.in_parts or not header or filled(column).any() for column in cells]
            sheet = Sheet(
                parser.source,
                {
                    name: column
                    for name, column, keep in zip(names, cells, kept, strict=True)
                    if keep
                },
                rows,
                parser.dialect.delimiter,
                header,
                typed=dict(zip(names, table.columns, strict=True)) if self.in_parts else {},
            )
            if header:
                _warn_of_repeated_header(sheet, is_top, is_first)
                sheet = sheet.only(~is_top)
            if len(sheet.rows):
                has_rows = True
                yield sheet
        if not has_rows:
            raise DataError(f"{parser.source} has a header but no rows")


def _without_blank_ends(
    parts: Iterator[tuple[pa.Table, np.ndarray]],
) -> Iterator[tuple[pa.Table, np.ndarray]]:
    """The blank rows that end a part are held back, in case they end the file."""
    held: tuple[pa.Table, np.ndarray] | None = None
    for table, rows in parts:
        if held:
            table, rows = pa.concat_tables([held[0], table]), np.concatenate([held[1], rows])
        start = 0 if held else _blank_rows_at(table, range(len(table)))
        end = len(table) - _blank_rows_at(table, range(len(table) - 1, -1, -1))
        if start < end:
            yield table[start:end], rows[start:end]
        if start < end or held:
            held = table[end:], rows[end:]


def _blank_rows_at(table: pa.Table, order: range) -> int:
    """How many rows are blank, going in this order. There are seldom any, so it looks at few."""
    size = 64
    while True:
        some = table.take(np.array(order[:size], int))
        is_filled = np.logical_or.reduce([filled(trimmed(column)) for column in some.columns])
        if is_filled.any() or size >= len(order):
            return int(is_filled.argmax()) if is_filled.any() else len(order)
        size *= 16


def _equal_to(top: list[str], cells: list[pa.Array]) -> np.ndarray:
    """Which rows repeat the first. A file that was joined on may bring a byte order mark."""
    matching = np.flatnonzero(
        pc.is_in(cells[0], pa.array([top[0], f"\ufeff{top[0]}"], cells[0].type))
    )
    for name, column in zip(top[1:], cells[1:], strict=True):
        matching = matching[np.asarray(pc.equal(column.take(matching), name))]
    mask = np.zeros(len(cells[0]), bool)
    mask[matching] = True
    return mask


def _warn_of_repeated_header(sheet: Sheet, is_top: np.ndarray, is_first: bool) -> None:
    if len(again := sheet.rows[is_top][int(is_first) :]):
        message = f"{sheet.source}: skipped the header, which comes again in rows: {listed(again)}"
        warnings.warn(message, DataWarning, stacklevel=1)
