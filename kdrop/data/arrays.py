"""NumPy's own files, memory-mapped and never unpickled."""

import struct
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kdrop._base import limits
from kdrop.data._dataset import Split
from kdrop.data.rows import MappedRows, check_finite
from kdrop.errors import DataError, UsageError, suggest

INPUT_KEYS = ("x", "X", "inputs", "features", "images", "data", "x_train", "X_train", "arr_0")
TARGET_KEYS = ("y", "Y", "targets", "labels", "target", "label", "y_train", "Y_train", "arr_1")


def open_arrays(path: Path) -> dict[str, np.ndarray]:
    """The arrays of an `.npz` by name, or that of an `.npy` as `x`."""
    try:
        opened = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(opened, np.ndarray):
            return {"x": opened}
        with opened, zipfile.ZipFile(path) as archive:
            packed = [m for m in archive.infolist() if m.compress_type != zipfile.ZIP_STORED]
            advice = "Save it with np.savez, which kdrop can read a part at a time."
            limits.require_memory(2 * sum(m.file_size for m in packed), f"unpacking {path}", advice)
            return {key: _member(path, archive.getinfo(f"{key}.npy"), opened) for key in opened}
    except UsageError:
        raise
    except (ValueError, MemoryError, EOFError, KeyError, zipfile.BadZipFile) as error:
        raise DataError(
            f"{path} is not a whole .npy or .npz file of plain arrays. Arrays of Python objects "
            "are refused, because unpickling them can run code."
        ) from error


def choose(arrays: dict[str, np.ndarray], keys: Sequence[str], path: Path) -> str:
    """The first of `keys` that the file has."""
    for key in keys:
        if key in arrays:
            return key
    raise DataError(f"{path} has no array called {keys[0]!r}{suggest(keys[0], arrays)}")


def as_inputs(array: np.ndarray, path: Path) -> MappedRows:
    """An array of the file at `path` as rows of finite numbers, left where it is."""
    if array.dtype.kind not in "biuf" or array.ndim == 0:
        raise DataError(f"the inputs in {path} must be rows of numbers, not {array.dtype}")
    inputs = MappedRows(array[:, None] if array.ndim == 1 else array)
    check_finite(inputs, f"an input in {path.name}")
    return inputs


def read_arrays(
    path: Path, *, labelled: bool, x: Sequence[str] = (), y: Sequence[str] = ()
) -> Split:
    """New examples from an array file: those under the names `x` and `y`, or the usual names.

    Of a file with `x_train` and `x_test`, that is the test arrays.
    """
    arrays = open_arrays(path)
    if len(arrays) == 1 and labelled:
        raise DataError(f"{path} holds no targets; save both as np.savez(FILE, x=..., y=...)")
    for key in [key for key in arrays if "test" in key and len(arrays) > 1]:
        arrays |= dict.fromkeys(
            (key.replace("test", "train"), key.replace("_test", "")), arrays[key]
        )
    key = next(iter(arrays)) if len(arrays) == 1 else choose(arrays, [*x, *INPUT_KEYS], path)
    targets = arrays[choose(arrays, [*y, *TARGET_KEYS], path)] if labelled else None
    return Split(as_inputs(arrays[key], path), targets)


def _member(path: Path, member: zipfile.ZipInfo, opened: np.lib.npyio.NpzFile) -> np.ndarray:
    """NumPy maps only `.npy` files, but an uncompressed member of an `.npz` is one in place."""
    if member.compress_type != zipfile.ZIP_STORED or member.file_size < 2**20:
        return opened[member.filename]
    with path.open("rb") as file:
        file.seek(member.header_offset + 26)  # The lengths of the member's name and extra field.
        file.seek(sum(struct.unpack("<HH", file.read(4))), 1)
        if np.lib.format.read_magic(file) != (1, 0):
            return opened[member.filename]
        shape, by_column, dtype = np.lib.format.read_array_header_1_0(file)
        if dtype.hasobject:
            raise ValueError("an array of objects")
        return np.memmap(path, dtype, "r", file.tell(), shape, "F" if by_column else "C")
