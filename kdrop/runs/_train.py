"""`kdrop.train`: from a recipe to a finished run folder."""

import os
import time
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from kdrop import backend
from kdrop._base.text import describe_note
from kdrop.building._data import read_data, suited_to
from kdrop.building._inspection import check_model, trainable_parameters
from kdrop.data._preparation import PreparedData
from kdrop.errors import UsageError, require_extra
from kdrop.plugins import Strategy
from kdrop.recipe import Recipe, RecipeLike, _tree, load_recipe
from kdrop.recipe._merging import Changes
from kdrop.runs import _resuming
from kdrop.runs._checkpointer import Checkpointer
from kdrop.runs._folder import RunFolder
from kdrop.runs._history import HistoryWriter
from kdrop.runs._progress import Messages, Progress
from kdrop.runs._records import Manifest
from kdrop.runs._result import Finalizer
from kdrop.runs._run import Run
from kdrop.runs._signals import StopOnSignal
from kdrop.runs._tensorboard import TensorBoardWriter
from kdrop.training import Engine, Listener, TrainState, fit

if TYPE_CHECKING:
    from kdrop.building._job import Job
    from kdrop.building._stage_cache import StageCache


def train(
    recipe: RecipeLike,
    overrides: Changes = (),
    *,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    quiet: bool = False,
    listeners: Sequence[Listener] = (),
) -> Run | None:
    """Train a recipe into a run folder.

    Args:
        recipe: A file, a bundled recipe's name, a run folder, a dict or a `Recipe`.
        overrides: Changes, as `{"training.epochs": 5}` or as `["training.epochs=5"]`.
        out: The run folder. By default a new one under `runs/`, or with `resume` the latest.
        resume: Go on from the folder's checkpoint, if it has one.
        quiet: Show no progress.
        listeners: Your own `kdrop.training.Listener`s. They hear of each event after kdrop's.

    Returns:
        The finished run; `None` on a worker that is not the chief.

    >>> run = train({"extends": "quickstart", "training": {"epochs": 1}}, quiet=True)
    >>> run.path.parent.name, run.result["epochs"]
    ('runs', 1)
    """
    return run_recipe(load_recipe(recipe, overrides), out, resume, quiet, listeners)


def run_recipe(
    checked: Recipe,
    out: str | os.PathLike[str] | None,
    resume: bool,
    quiet: bool,
    listeners: Sequence[Listener] = (),
    *,
    data: PreparedData | None = None,
    cache: "StageCache | None" = None,
) -> Run | None:
    """`train`. A series of runs can pass in the `data` that they share, and a `cache`."""
    began = time.monotonic()
    if not all(isinstance(listener, Listener) for listener in listeners):
        raise UsageError(
            "`listeners` must be instances of kdrop.training.Listener, not classes or callbacks"
        )
    folder = _named_folder(checked, out, resume)
    if folder is not None:
        folder.check_writable(resume)
        if folder.recipe.exists():
            checked = _resuming.with_pipeline_of(folder, checked)
            _resuming.check_same_recipe(folder, checked)
    if checked.pretraining and checked.pretraining.reuse:
        checked = _resuming.with_pipeline_of(RunFolder(checked.pretraining.reuse), checked)
    if checked.training.tensorboard:
        require_extra("tensorboard", "tensorboard", "training.tensorboard")
    # The hardware is claimed first, before a data set can start TensorFlow in its own way.
    engine = claim_hardware(checked.strategy)
    from kdrop._keras.internals import without_importing_tensorflow
    from kdrop.building._job import Job

    with without_importing_tensorflow(), engine.explaining_failures():
        if data is None and (declared := checked.data.signature()):
            check_model(checked, declared)  # A mistake shows before minutes of reading.
        data = suited_to(checked, data or read_data(checked, checked.training.resident_megabytes))
        session = _Session(
            Job(checked, data, engine, cache), Messages(quiet or not engine.is_chief), began
        )
        folder = folder or _new_folder(checked, engine)
        session.run(folder, resume, listeners)
    return Run(folder.path) if engine.is_chief else None


def claim_hardware(strategy: Strategy) -> Engine:
    backend.start(strategy.backend)
    with backend.quietly():
        return strategy.connect()


def _named_folder(
    recipe: Recipe, out: str | os.PathLike[str] | None, resume: bool
) -> RunFolder | None:
    """The folder that the arguments name, if they do not call for a new one."""
    if out is not None:
        return RunFolder(out)
    if not resume:
        return None
    return _home_of(recipe) or RunFolder.latest(recipe.name)


def _new_folder(recipe: Recipe, engine: Engine) -> RunFolder:
    home = _home_of(recipe)
    name = home.path.absolute().name if home else recipe.name
    return RunFolder.new(name) if engine.is_chief else RunFolder(Path("runs", name, "unused"))


def _home_of(recipe: Recipe) -> RunFolder | None:
    """The run folder that the recipe was read from, if any."""
    if recipe.file is None:
        return None
    folder = RunFolder(recipe.file.parent)
    return folder if recipe.file == folder.recipe and folder.manifest.exists() else None


def write_setup(folder: RunFolder, recipe: Recipe, fingerprint: str, xla: bool) -> None:
    plain = recipe.model_dump(mode="json", exclude={"strategy"})
    folder.write_record(
        folder.manifest, Manifest(data_fingerprint=fingerprint, xla=xla, recipe=plain)
    )
    folder.write_text(folder.recipe, _tree.dump(recipe.plain()))


class _Session:
    """One call of `train`. A folder is touched only once every check has passed."""

    def __init__(self, job: "Job", messages: Messages, began: float) -> None:
        self.job, self.messages, self.began = job, messages, began
        self.recipe = job.recipe
        self.data = job.data
        self.engine = job.engine
        self.stages = job.stages

    def run(self, folder: RunFolder, resume: bool, extra_listeners: Sequence[Listener]) -> None:
        recipe, engine = self.recipe, self.engine
        with folder.locked() if engine.is_chief else nullcontext():
            if engine.is_chief:
                folder.check_writable(resume)  # Again, now that no one else can start a run.
            state = self._starting_state(folder, resume)
            _resuming.check_workers_agree(engine, recipe, self.data.fingerprint, state)
            if engine.is_chief:
                write_setup(folder, self.recipe, self.data.fingerprint, self.job.uses_xla)
            self._announce(folder, state, resume)
            listeners = [*self._listeners(folder), *extra_listeners]
            splits = self.data.splits
            with folder.unfinished() if engine.is_chief else nullcontext():
                fit(self.stages, splits, engine, seed=recipe.seed, state=state, listeners=listeners)

    def _starting_state(self, folder: RunFolder, resume: bool) -> TrainState:
        recipe, fingerprint = self.recipe, self.data.fingerprint
        if resume and folder.checkpoint.exists():
            return _resuming.resume(folder, recipe, fingerprint, self.stages)
        if recipe.pretraining and recipe.pretraining.reuse:
            source = RunFolder(recipe.pretraining.reuse)
            return _resuming.reuse_pretraining(source, recipe, fingerprint, self.stages)
        return TrainState()

    def _listeners(self, folder: RunFolder) -> list[Listener]:
        from kdrop.runs._advice import Advice

        training = self.recipe.training
        listeners: list[Listener] = [Advice(self.messages), Progress(self.messages)]
        if self.engine.is_chief:
            listeners.append(HistoryWriter(folder))
        if self.engine.is_chief and training.tensorboard:
            listeners.append(TensorBoardWriter(folder.tensorboard))
        # At the end, the last weights are checkpointed before the best ones take their place.
        checkpointer = Checkpointer(folder, training.checkpoint_seconds)
        listeners += [checkpointer, StopOnSignal(checkpointer)]
        return [*listeners, *self.job.stopping(), Finalizer(self.job, self.began, folder)]

    def _announce(self, folder: RunFolder, state: TrainState, resume: bool) -> None:
        say, parameters = self.messages.say, trainable_parameters(self.job.model)
        nets = f"{self.recipe.ensemble.folds} nets of " if self.recipe.ensemble else ""
        devices = self.engine.describe()
        say(f"Training {nets}{parameters:,} parameters on {devices} into {folder.path}")
        say("Examples: " + ", ".join(f"{len(s):,} {name}" for name, s in self.data.splits.items()))
        for name, note in self.data.notes.items():
            say(describe_note(name, note))
        if state.has_begun:
            say(f"Going on after {len(state.history):,} epochs and {state.step:,} steps")
        elif resume:
            say("There is nothing to resume yet, so this starts from the beginning")
