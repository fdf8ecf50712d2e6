"""Writing files so that no crash can leave half of one."""

import hashlib
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

PARTIAL = ".partial-"


@contextmanager
def scratch_path(target: Path) -> Iterator[Path]:
    """A free name beside `target`. Whatever is put there goes, at the latest with the next use."""
    import psutil

    partial = target.with_name(f"{PARTIAL}{os.getpid()}-{target.name}")
    for leftover in target.parent.glob(f"{PARTIAL}*"):
        owner = re.match(rf"{re.escape(PARTIAL)}(\d{{1,9}})-", leftover.name)
        if leftover == partial or (owner and not psutil.pid_exists(int(owner[1]))):
            remove(leftover)
    try:
        yield partial
    finally:
        remove(partial)


@contextmanager
def staged(target: Path, save: Callable[[Path], object]) -> Iterator[Path]:
    """Have `save` write beside `target`, and take its place if the block ends well."""
    with scratch_path(target) as partial:
        save(partial)
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        yield partial
        partial.replace(target)


def write_atomically(target: Path, save: Callable[[Path], object]) -> None:
    with staged(target, save):
        pass


def remove(path: Path) -> None:
    """Delete a file, a link or a folder, without following any link."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
