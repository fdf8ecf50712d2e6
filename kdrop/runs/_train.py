"""`kdrop.train`: from a recipe to a finished run folder."""

import os
import time
import zlib
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from kdrop import backend
from kdrop.errors import UsageError, require_extra
from kdrop.recipe import _tree as tree
from kdrop.recipe import Recipe, load_recipe
from kdrop.building._inspection import load_data, trainable_parameters
from kdrop.recipe._loading import find_recipe
from kdrop.runs import _resuming as resuming
from kdrop.runs._checkpoint import Position
from kdrop.runs._folder import RunFolder
from kdrop.runs._progress import Reporter
from kdrop.runs._run import Run
from kdrop.plugins._strategy import Strategy

if TYPE_CHECKING:
    from kdrop.training._engine import Engine
    from kdrop.runs._checkpointer import Journal
    from kdrop.training._stage import Stage


def train(
    recipe: str | os.PathLike[str],
    overrides: Iterable[str] = (),
    *,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    quiet: bool = False,
) -> Run | None:
    """Train a recipe, as `kdrop train` does.

    Args:
        recipe: A file, a bundled recipe's name, or a run folder.
        overrides: Changes such as `"training.epochs=5"`.
        out: The run folder. By default a new one under `runs/`, or with `resume` the latest.
        resume: Go on from the folder's checkpoint, if it has one.
        quiet: Show no progress.

    Returns:
        The finished run; `None` on a worker that is not the chief.
    """
    checked, file = load_recipe(recipe, overrides), find_recipe(recipe)
    is_run = RunFolder(file.parent).manifest.exists() and file.name == "recipe.yaml"
    name = file.absolute().parent.name if is_run else file.stem
    folder = None if out is None else RunFolder(out)
    if folder is None and resume:
        folder = RunFolder(file.parent) if is_run else RunFolder.latest(name)
    return train_checked(checked, folder or name, resume=resume, quiet=quiet)


def train_checked(recipe: Recipe, out: RunFolder | str, *, resume: bool, quiet: bool) -> Run | None:
    """Train into `out`, or into a new folder with that name."""
    began = time.monotonic()
    if isinstance(out, RunFolder):
        out.check_writable(resume)
        if out.recipe.exists():
            resuming.check_same_recipe(out, recipe)
    if recipe.training.tensorboard:
        require_extra("tensorboard", "tensorboard", "training.tensorboard")
    backend.start(recipe.strategy.backend)
    from kdrop._keras.internals import without_importing_tensorflow

    with without_importing_tensorflow():
        session = _Session(recipe, resume, quiet)
        with session.engine.explaining_failures():
            return session.run(out, began)


def claim_hardware(strategy: Strategy) -> "Engine":
    backend.start(strategy.backend)
    with backend.quietly():
        return strategy.connect()


class _Session:
    """One call of `train`. The folder is touched only once every check has passed."""

    def __init__(self, recipe: Recipe, resume: bool, quiet: bool) -> None:
        self.recipe, self.resume = recipe, resume
        # The hardware is claimed first, before a data set can start TensorFlow in its own way.
        self.engine = claim_hardware(recipe.strategy)
        self.reporter = Reporter(quiet or not self.engine.is_chief)
        self.data = load_data(recipe, recipe.training.resident_megabytes)

    def run(self, out: RunFolder | str, began: float) -> Run | None:
        from kdrop.runs import _advice as advice
        from kdrop.runs import _result as result
        from kdrop.runs._checkpointer import Journal
        from kdrop.training._fit import Loop
        from kdrop.building._stages import build_stages

        recipe, data, engine = self.recipe, self.data, self.engine
        with engine.scope():
            model, stages = build_stages(recipe, data)
        xla = engine.wants_xla(model) if recipe.training.xla is None else recipe.training.xla
        folder = self._folder(out)
        with folder.locked() if engine.is_chief else nullcontext():
            journal = Journal(folder, stages, recipe.training, writer=engine.is_chief)
            self._restore(journal, stages)
            if engine.is_chief:
                self._write_setup(folder, xla)
            self._announce(folder, trainable_parameters(model), journal.position)
            for warning in advice.before_training(stages[-1], engine):
                self.reporter.warn(warning)
            loop = Loop(recipe, data, stages, engine, journal, self.reporter, xla)
            loop.run()
            summary, preprocessing = result.conclude(loop)
            if not engine.is_chief:
                return None
            folder.write(folder.model, model.save)
            folder.write_text(folder.preprocessing, preprocessing.to_json())
            seconds = round(time.monotonic() - began, 3)
            folder.write_json(folder.result, summary | {"last_command_seconds": seconds})
        return Run(folder.path)

    def _folder(self, out: RunFolder | str) -> RunFolder:
        if isinstance(out, RunFolder):
            return out
        if not self.engine.is_chief:
            return RunFolder(Path("runs", out, "unused"))
        try:
            return RunFolder.new(out)
        except OSError as error:
            raise UsageError(f"cannot make a run folder here ({error}); use --out") from error

    def _restore(self, journal: "Journal", stages: Sequence["Stage"]) -> None:
        recipe, folder, fingerprint = self.recipe, journal.folder, self.data.fingerprint
        if self.engine.is_chief:
            folder.check_writable(self.resume)  # Again, now that no one else can start a run.
        if self.resume and folder.checkpoint.exists():
            resuming.check_same_recipe(folder, recipe)
            resuming.check_same_data(folder, fingerprint)
            journal.restore()
        elif recipe.pretraining and recipe.pretraining.reuse:
            source = RunFolder(recipe.pretraining.reuse)
            resuming.check_same_pretraining(source, recipe, fingerprint)
            journal.restore_pretraining(source)
        at, epochs = journal.position, recipe.training.epochs
        if at.stage == len(stages) - 1 and (begun := at.epoch + (at.step > 0)) > epochs:
            raise UsageError(f"training.epochs is {epochs}, but the run has reached epoch {begun}")
        plan = resuming.shared_by_workers(recipe) + fingerprint
        views = self.engine.gather([zlib.crc32(plan.encode()) >> 1, at.stage, at.epoch, at.step])
        if (views[:, 0] != views[0, 0]).any():
            raise UsageError("the workers were given different recipes or different data")
        if (views != views[0]).any():
            raise UsageError("the workers see different checkpoints; each must read the run folder")

    def _write_setup(self, folder: RunFolder, xla: bool) -> None:
        trained = self.recipe.model_dump(mode="json", exclude={"strategy"})
        manifest = {"data_fingerprint": self.data.fingerprint, "xla": xla, "recipe": trained}
        folder.write_json(folder.manifest, manifest)
        folder.write_text(folder.recipe, tree.dump(self.recipe.plain()))
        folder.write_text(folder.preprocessing, self.data.preprocessing.to_json())
        folder.result.unlink(missing_ok=True)  # A folder has a result only while it is finished.

    def _announce(self, folder: RunFolder, parameters: int, at: Position) -> None:
        say = self.reporter.say
        say(f"Training {parameters:,} parameters on {self.engine.describe()} into {folder.path}")
        say("Examples: " + ", ".join(f"{len(s):,} {name}" for name, s in self.data.splits.items()))
        for name, note in self.data.notes.items():
            say(f"{name.replace('_', ' ').capitalize()}: {note}")
        if at.history or at.step:
            say(f"Going on after {len(at.history):,} epochs and {at.step:,} steps")
        elif self.resume:
            say("There is nothing to resume yet, so this starts from the beginning")
