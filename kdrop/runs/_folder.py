"""The run folder: its files, and writing them so that no crash can leave half of one."""

import csv
import itertools
import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from kdrop.errors import RunError, UsageError
from kdrop._base.files import PARTIAL, write_atomically
from kdrop.runs._checkpoint import Row

FORMAT_VERSION = 1

_RUNS = Path("runs")
_LOCK = ".lock"


class RunFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self.recipe = self.path / "recipe.yaml"
        self.manifest = self.path / "run.json"
        self.preprocessing = self.path / "preprocessing.json"
        self.checkpoint = self.path / "checkpoint.npz"
        self.history = self.path / "history.csv"
        self.model = self.path / "model.keras"
        self.tensorboard = self.path / "tensorboard"
        self.variants = self.path / "variants.json"
        self.comparison = self.path / "comparison.json"
        self.report = self.path / "report.html"
        self.result = self.path / "result.json"

    @classmethod
    def new(cls, name: str) -> "RunFolder":
        """Create the next of runs/NAME-1, runs/NAME-2, and so on."""
        for number in itertools.count(max(_numbered(name), default=0) + 1):
            try:
                (_RUNS / f"{name}-{number}").mkdir(parents=True)
                break
            except FileExistsError:
                if not _RUNS.is_dir():
                    raise
        return cls(_RUNS / f"{name}-{number}")

    @classmethod
    def latest(cls, name: str) -> "RunFolder | None":
        numbers = _numbered(name)
        return cls(_RUNS / f"{name}-{max(numbers)}") if numbers else None

    def check_writable(self, resume: bool) -> None:
        """Refuse to overwrite a run, or to mix one with other files."""
        if self.recipe.exists() and self.manifest.exists():
            if not resume:
                raise UsageError(
                    f"{self.path} already holds a run. Add --resume to go on with it, "
                    "or choose another --out."
                )
        elif self.path.exists():
            # The manifest is written first and the recipe second, so it can be there alone.
            ours = (_LOCK, PARTIAL, *([self.manifest.name] if resume else []))
            if not self.path.is_dir() or any(
                not f.name.startswith(ours) for f in self.path.iterdir()
            ):
                raise UsageError(f"{self.path} is not a run, and not an empty folder")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the folder against other processes. A killed process holds nothing."""
        import filelock

        lock = filelock.FileLock(self.path / _LOCK, blocking=False)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except filelock.Timeout:
            raise UsageError(f"another process is writing {self.path}") from None
        except OSError as error:
            raise UsageError(f"cannot write to {self.path}: {error.strerror}") from error
        try:
            for leftover in self.path.glob(f"{PARTIAL}*"):
                leftover.unlink()
            yield
        finally:
            lock.release()

    def write(self, target: Path, save: Callable[[Path], object]) -> None:
        with self._explaining(target):
            write_atomically(target, save)

    def write_text(self, target: Path, text: str) -> None:
        self.write(target, lambda path: path.write_text(text, "utf-8"))

    def write_json(self, target: Path, data: dict[str, Any]) -> None:
        self.write_text(
            target, json.dumps({"format_version": FORMAT_VERSION} | data, indent=2) + "\n"
        )

    def read_json(self, source: Path) -> dict[str, Any]:
        try:
            data: dict[str, Any] = json.loads(source.read_bytes())
        except (OSError, ValueError) as error:
            raise UsageError(f"cannot read {source}: {error}") from error
        if data.get("format_version", 0) > FORMAT_VERSION:
            raise UsageError(f"{self.path} was written by a newer kdrop; upgrade to open it")
        return data

    def read_history(self) -> list[Row]:
        """The rows, without their empty cells."""
        kinds: dict[str, Any] = {"stage": str, "epoch": int}
        with self.history.open(newline="", encoding="utf-8") as file:
            return [
                {key: kinds.get(key, float)(cell) for key, cell in row.items() if cell}
                for row in csv.DictReader(file)
            ]

    def write_history(self, columns: Sequence[str], rows: Sequence[Row]) -> None:
        header = dict(zip(columns, columns, strict=True))
        self.write(self.history, lambda path: _append_rows(path, columns, [header, *rows]))

    def append_history(self, columns: Sequence[str], row: Row) -> None:
        with self._explaining(self.history):
            _append_rows(self.history, columns, [row])

    @contextmanager
    def _explaining(self, target: Path) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise RunError(
                f"cannot write {target}: {error.strerror or error}. What was saved before is "
                "intact: make room, then run the same command with --resume."
            ) from error


def _append_rows(path: Path, columns: Sequence[str], rows: Sequence[Row]) -> None:
    with path.open("a", newline="", encoding="utf-8") as file:
        csv.DictWriter(file, columns, lineterminator="\n").writerows(
            {
                key: f"{value:.7g}" if isinstance(value, float) else value
                for key, value in row.items()
            }
            for row in rows
        )


def _numbered(name: str) -> list[int]:
    pattern = re.compile(rf"{re.escape(name)}-(\d+)")
    return [int(match[1]) for path in _RUNS.glob("*") if (match := pattern.fullmatch(path.name))]
