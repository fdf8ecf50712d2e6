"""What a table comes in: compressed files, archives, workbooks and Parquet."""

import csv
import datetime
import lzma
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from kdrop.data import require_memory
from kdrop.errors import DataError

# Parsed, typed and encoded, a table takes several times the bytes of its text.
MEMORY_PER_BYTE = 8

_CODECS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"\x04\x22\x4d\x18": "lz4"}
_CODECS |= {b"BZh%d1AY" % level: "bz2" for level in range(1, 10)}
_XZ, _ZIP, _OLD_EXCEL, _PARQUET = b"\xfd7zXZ", b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1"
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_ROWS_PER_PART = 2**16


def is_parquet(path: Path) -> bool:
    """A file, or a folder of them as Spark writes it."""
    return any(path.rglob("*.parquet")) if path.is_dir() else _starts(path, _PARQUET)


def read_parquet(path: Path, *, in_parts: bool) -> Iterator[pa.Table]:
    from pyarrow import dataset, parquet

    files = dataset.dataset(path, format="parquet", partitioning="hive")
    if not in_parts:
        cells = files.count_rows() * len(files.schema)
        require_memory(4 * MEMORY_PER_BYTE * cells, f"reading {path}")
        yield files.to_table()
        return
    for fragment in files.get_fragments():
        keys = dataset.get_partition_keys(fragment.partition_expression)
        # Unlike a data set's scanner, a file's reader does not run far ahead.
        for batch in parquet.ParquetFile(fragment.path, pre_buffer=False).iter_batches(
            _ROWS_PER_PART
        ):
            part = pa.table(batch)
            for name, value in keys.items():
                part = part.append_column(name, pa.repeat(value, len(part)))
            yield part


def is_workbook(path: Path) -> bool:
    if not _starts(path, _ZIP):
        return _starts(path, _OLD_EXCEL)
    with _unzipped(path) as archive:
        return not _WORKBOOK_PARTS.isdisjoint(archive.namelist())


def copy_sheet(path: Path, wanted: str | None, file: IO[str]) -> None:
    """Write a workbook's sheet as CSV, so that it is read exactly as if it had been saved so."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    if _starts(path, _ZIP):
        with _unzipped(path) as archive:
            require_memory(2 * sum(m.file_size for m in archive.infolist()), f"reading {path}")
    try:
        with path.open("rb") as content, CalamineWorkbook.from_filelike(content) as book:
            names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
            if wanted in book.sheet_names:
                names = [str(wanted)]
            sheets = {name: s for name in names if (s := book.get_sheet_by_name(name)).height}
    except CalamineError as error:
        raise DataError(f"cannot read the workbook {path}: {error}") from error
    if len(sheets) > 1:
        problem = "has several sheets" if wanted is None else f"has no sheet {wanted!r}"
        raise DataError(
            f"{path} {problem}; set data.sheet to one of {', '.join(map(repr, sheets))}"
        )
    for sheet in sheets.values():
        csv.writer(file).writerows(
            map(_as_text, row) for row in sheet.to_python(skip_empty_area=False)
        )


def _as_text(cell: Any) -> Any:
    if isinstance(cell, datetime.timedelta):
        return cell / datetime.timedelta(days=1)
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def is_packed(path: Path) -> bool:
    return _starts(path, _XZ, _ZIP, *_CODECS)


@contextmanager
def unpacked(path: Path) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """The file's content, and the file itself, whose position shows how much has been read."""
    codec = next((name for magic, name in _CODECS.items() if _starts(path, magic)), None)
    try:
        with ExitStack() as closing:
            content: Any = closing.enter_context(file := path.open("rb"))
            if codec:
                content = pa.CompressedInputStream(file, codec)
            elif _starts(path, _XZ):
                content = closing.enter_context(lzma.open(file))
            elif _starts(path, _ZIP):
                archive = closing.enter_context(zipfile.ZipFile(file))
                content = archive.open(_only_member(archive, path))
            yield content, file
    except (EOFError, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise DataError(f"{path} is damaged or cut short: {error}") from error


def _only_member(archive: zipfile.ZipFile, path: Path) -> str:
    names = [name for name in archive.namelist() if not name.endswith("/")]
    names = [name for name in names if not Path(name).name.startswith(".")]
    if len(names) != 1:
        raise DataError(f"{path} holds {len(names)} files; unpack the table first")
    return names[0]


def _unzipped(path: Path) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(path)
    except zipfile.BadZipFile as error:
        raise DataError(f"{path} is damaged or cut short: {error}") from error


def _starts(path: Path, *magics: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(8).startswith(magics)
