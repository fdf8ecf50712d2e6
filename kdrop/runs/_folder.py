"""The run folder: its files, and writing them so that no crash can leave half of one."""

import itertools
import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from kdrop._base.files import PARTIAL, write_atomically
from kdrop.errors import RunError, UsageError, summarize
from kdrop.recipe import Recipe
from kdrop.runs._records import Manifest, Record

FORMAT_VERSION = 2

_RUNS = Path("runs")
_LOCK = ".lock"


class UnreadableRecord(UsageError):
    """A run's JSON file is missing or damaged."""


class RunFolder:
    _has_lost_lock = False

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self.recipe = self.path / "recipe.yaml"
        self.manifest = self.path / "run.json"
        self.preprocessing = self.path / "preprocessing.json"
        self.checkpoint = self.path / "checkpoint.npz"
        self.history = self.path / "history.csv"
        self.held_out = self.path / "held-out.csv"
        self.model = self.path / "model.keras"
        self.tensorboard = self.path / "tensorboard"
        self.variants = self.path / "variants.json"
        self.comparison = self.path / "comparison.json"
        self.best = self.path / "best.yaml"
        self.report = self.path / "report.html"
        self.result = self.path / "result.json"
        self.earlier_result = self.path / "earlier-result.json"

    @classmethod
    def new(cls, name: str) -> RunFolder:
        """Create the next of runs/NAME-1, runs/NAME-2, and so on."""
        for number in itertools.count(max(_numbered(name), default=0) + 1):
            try:
                (_RUNS / f"{name}-{number}").mkdir(parents=True)
                break
            except FileExistsError:
                if not _RUNS.is_dir():
                    raise UsageError(f"{_RUNS} is not a folder; use --out") from None
            except OSError as error:
                raise UsageError(f"cannot make a run folder here ({error}); use --out") from error
        return cls(_RUNS / f"{name}-{number}")

    @classmethod
    def latest(cls, name: str) -> RunFolder | None:
        numbers = _numbered(name)
        return cls(_RUNS / f"{name}-{max(numbers)}") if numbers else None

    def owns(self, path: Path) -> bool:
        """Whether this is a run or a comparison, and keeps that name for a file of its own."""
        own = [file for file in vars(self).values() if file != self.path]
        return path in own and (self.manifest.exists() or self.variants.exists())

    def inside(self, place: str) -> Path:
        """The real path of something in this folder, unless a link leads out of it."""
        real = (self.path / place).resolve()
        if not real.is_relative_to(self.path.resolve()):
            raise UsageError(f"{self.path / place} leads out of {self.path}; remove the link")
        return real

    def check_links(self) -> None:
        """Any other file is replaced whole, which follows no link."""
        for name in (_LOCK, self.tensorboard.name):
            self.inside(name)

    def check_writable(self, resume: bool) -> None:
        """Refuse to overwrite a run, or to mix one with other files."""
        self.check_links()
        if self.recipe.exists() and self.manifest.exists():
            if not resume:
                raise UsageError(
                    f"{self.path} already holds a run. Add --resume to go on with it, "
                    "or choose another --out."
                )
        elif self.path.exists():
            # The manifest is written first and the recipe second, so it can be there alone.
            ours = (_LOCK, PARTIAL, self.manifest.name) if resume else (_LOCK, PARTIAL)
            if not self.path.is_dir() or any(
                not f.name.startswith(ours) for f in self.path.iterdir()
            ):
                raise UsageError(f"{self.path} is not a run, and not an empty folder")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the folder against other processes. A killed process holds nothing."""
        import filelock

        from kdrop.runs import _lock

        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = _lock.acquire(self.path / _LOCK, on_loss=self._note_lost_lock)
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

    def _note_lost_lock(self) -> None:
        self._has_lost_lock = True

    @contextmanager
    def unfinished(self) -> Iterator[None]:
        """Set any result aside while the run goes on, and put it back if that fails."""
        if self.result.exists():
            self.result.replace(self.earlier_result)
        try:
            yield
        except Exception:
            is_missing = self.earlier_result.exists() and not self.result.exists()
            if is_missing and not self._has_lost_lock:
                self.earlier_result.replace(self.result)
            raise
        self.earlier_result.unlink(missing_ok=True)

    def write(self, target: Path, save: Callable[[Path], object]) -> None:
        with self.writing(target):
            write_atomically(target, save)

    def write_text(self, target: Path, text: str) -> None:
        self.write(target, lambda path: path.write_text(text, "utf-8"))

    def write_record(self, target: Path, record: Record) -> None:
        self.write_text(target, as_json(record))

    def read_json(self, source: Path) -> dict[str, Any]:
        try:
            content = dict(json.loads(source.read_bytes()))
            is_newer = content.get("format_version", 0) > FORMAT_VERSION
        except (OSError, TypeError, ValueError) as error:
            raise UnreadableRecord(f"cannot read {source}: {summarize(error)}") from error
        if is_newer:
            raise UsageError(f"{self.path} was written by a newer kdrop; upgrade to open it")
        return content

    def read_record[R: Record](self, source: Path, kind: type[R]) -> R:
        content = self.read_json(source)
        try:
            return kind.from_plain(content)
        except ValueError as error:
            raise UnreadableRecord(f"cannot read {source}: {summarize(error)}") from error

    def read_manifest(self) -> Manifest:
        return self.read_record(self.manifest, Manifest)

    def read_recipe(self) -> Recipe:
        # Format 1 had no such key.
        return Recipe.from_dict({"pipeline_version": 1} | self.read_manifest().recipe)

    def damaged(self, file: Path, cause: object) -> str:
        """The message for a file that the checkpoint can bring back."""
        return f"cannot use {file}: {cause}. To write it again: kdrop train {self.path} --resume"

    @contextmanager
    def writing(self, target: Path) -> Iterator[None]:
        """Where every write to a locked folder happens."""
        if self._has_lost_lock:
            raise RunError(f"stopped without saving: another process has taken over {self.path}")
        try:
            yield
        except OSError as error:
            raise RunError(
                f"cannot write {target}: {error.strerror or error}. What was saved before is "
                "intact: make room, then run the same command with --resume."
            ) from error


def as_json(record: Record) -> str:
    return json.dumps({"format_version": FORMAT_VERSION} | record.to_plain(), indent=2) + "\n"


def _numbered(name: str) -> list[int]:
    pattern = re.compile(rf"{re.escape(name)}-(\d+)")
    return [int(match[1]) for path in _RUNS.glob("*") if (match := pattern.fullmatch(path.name))]
