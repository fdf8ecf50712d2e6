import os
from collections.abc import Callable
from pathlib import Path

PARTIAL = ".partial-"


def write_atomically(target: Path, save: Callable[[Path], object]) -> None:
    """Have `save` write beside `target`, and take its place only once all is on the disk."""
    partial = target.with_name(f"{PARTIAL}{os.getpid()}-{target.name}")
    try:
        save(partial)
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
