"""`kdrop.train`: from a recipe to a finished run folder."""

import math
import os
import platform
import time
import zlib
from collections.abc import Iterable
from contextlib import nullcontext
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import kdrop
from kdrop import backend
from kdrop.data.preparation import Prepared, prepare
from kdrop.errors import RecipeError, RunError, UsageError
from kdrop.recipe import Recipe, load_recipe, tree
from kdrop.recipe.description import trainable_parameters
from kdrop.recipe.loading import find_recipe
from kdrop.training import resuming, scores
from kdrop.training.checkpoint import Position, restore
from kdrop.training.folder import RunFolder
from kdrop.training.progress import Reporter
from kdrop.training.run import Run

if TYPE_CHECKING:
    from kdrop.training.engine import Engine
    from kdrop.training.loop import Loop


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
    return _Session(checked, name, folder, resume).run(quiet)


class _Session:
    """One call of `train`. The folder is touched only once every check has passed."""

    def __init__(self, recipe: Recipe, name: str, folder: RunFolder | None, resume: bool) -> None:
        self.recipe, self.name, self.folder, self.resume = recipe, name, folder, resume
        self.began = time.monotonic()

    def run(self, quiet: bool) -> Run | None:
        recipe = self.recipe
        if self.folder and self.resume and self.folder.recipe.exists():
            self.folder.check_writable(resume=True)
            resuming.check_same_recipe(self.folder, recipe)
        backend.start(recipe.strategy.backend)
        with backend.quietly():
            engine = (
                recipe.strategy.connect()
            )  # Before a data set can start TensorFlow its own way.
        data = prepare(recipe.data, recipe.split, recipe.training.resident_megabytes)
        if recipe.training.early_stopping and "validation" not in data.splits:
            place = recipe.locate("training", "early_stopping")
            raise RecipeError(f"{place}: needs a validation split; set split.validation=0.1, say")
        with backend.without_importing_tensorflow(), engine.explaining_failures():
            return self._train(data, engine, Reporter(quiet or not engine.is_chief))

    def _train(self, data: Prepared, engine: "Engine", reporter: Reporter) -> Run | None:
        from kdrop.recipe.model import build
        from kdrop.training import advice
        from kdrop.training.journal import Journal
        from kdrop.training.loop import Loop
        from kdrop.training.supervised import supervised_stage

        recipe, training = self.recipe, self.recipe.training
        with engine.scope():
            built = build(recipe, data.preprocessing.signature)
            stages = [supervised_stage(built, training, data.preprocessing)]
        xla = engine.wants_xla(built.model) if training.xla is None else training.xla
        folder = self._folder(engine)
        with folder.locked() if engine.is_chief else nullcontext():
            if engine.is_chief:
                folder.check_writable(self.resume)  # Again, now that no one else can start a run.
            variables = [variable for stage in stages for variable in stage.variables]
            headline = scores.headline(data.preprocessing)
            journal = Journal(
                folder, variables, headline, training.checkpoint_seconds, engine.is_chief
            )
            if self.resume and folder.checkpoint.exists():
                resuming.check_same_data(folder, data.fingerprint)
                journal.restore()
            self._check_position(journal.position, len(stages), data, engine)
            if engine.is_chief:
                self._write_setup(folder, data, xla)
            journal.begin()
            reporter.say(self._opening(folder, data, engine, built.model, journal.position))
            for warning in advice.before_training(stages[-1], engine):
                reporter.warn(warning)
            loop = Loop(recipe, data, stages, engine, journal, reporter, xla)
            loop.run()
            result = self._finish(loop)
            if not engine.is_chief:
                return None
            folder.write(folder.model, built.model.save)
            folder.write_json(folder.result, result)
        return Run(folder.path)

    def _folder(self, engine: "Engine") -> RunFolder:
        if not engine.is_chief:
            return self.folder or RunFolder(Path("runs", self.name))
        if self.folder:
            self.folder.check_writable(self.resume)
        try:
            return self.folder or RunFolder.new(self.name)
        except OSError as error:
            raise UsageError(f"cannot make a run folder here ({error}); use --out") from error

    def _check_position(self, at: Position, stages: int, data: Prepared, engine: "Engine") -> None:
        epochs, begun = self.recipe.training.epochs, at.epoch + (at.step > 0)
        if at.stage == stages - 1 and begun > epochs:
            raise UsageError(f"training.epochs is {epochs}, but the run has reached epoch {begun}")
        plan = self.recipe.model_dump_json(include={"seed", "model", "training"}) + data.fingerprint
        views = engine.gather([zlib.crc32(plan.encode()) >> 1, at.stage, at.epoch, at.step])
        if (views[:, 0] != views[0, 0]).any():
            raise UsageError("the workers were given different recipes or different data")
        if (views != views[0]).any():
            raise UsageError("the workers see different checkpoints; each must read the run folder")

    def _write_setup(self, folder: RunFolder, data: Prepared, xla: bool) -> None:
        folder.write_json(folder.manifest, {"data_fingerprint": data.fingerprint, "xla": xla})
        folder.write_text(folder.recipe, tree.dump(self.recipe.plain()))
        folder.write_text(folder.preprocessing, data.preprocessing.to_json())
        folder.result.unlink(missing_ok=True)  # A folder has a result only while it is finished.

    def _opening(
        self, folder: RunFolder, data: Prepared, engine: "Engine", model: Any, at: Position
    ) -> str:
        sizes = ", ".join(f"{len(split):,} {name}" for name, split in data.splits.items())
        start = "Training" if not self.resume else "No checkpoint yet; training"
        if at.history or at.step:
            start = f"Resuming after epoch {at.epoch}, step {at.step}: training"
        return (
            f"{start} {trainable_parameters(model):,} parameters on {engine.describe()} "
            f"into {folder.path}\nExamples: {sizes}"
        )

    def _finish(self, loop: "Loop") -> dict[str, Any]:
        recipe, position, model = self.recipe, loop.position, loop.stages[-1].model
        if loop.journal.best:
            restore(model.variables, loop.journal.best)
        measured = {name: loop.evaluator.scores(name) for name in loop.evaluator.splits}
        result: dict[str, Any] = {
            f"{name}_{key}": value
            for name, found in measured.items()
            for key, value in found.items()
        }
        if not all(map(math.isfinite, result.values())):
            raise RunError("the model's outputs are not finite; try a lower learning rate")
        paper = recipe.paper if recipe.paper and recipe.paper.data == loop.data.benchmark else None
        packages = ("keras", recipe.strategy.backend, "numpy")
        return result | {
            "learned": any(map(scores.has_learned, measured.values())),
            "paper": paper and paper.model_dump(),
            "epochs": position.epoch,
            "best_epoch": position.best_epoch,
            "stopped_early": loop.stopped_early,
            "train_examples": len(loop.data.splits["train"]),
            "trainable_parameters": trainable_parameters(model),
            "data": loop.data.notes,
            "training_seconds": round(sum(row["seconds"] for row in position.history), 3),
            "last_command_seconds": round(time.monotonic() - self.began, 3),
            "devices": loop.engine.describe(),
            "xla": loop.xla,
            "versions": {"kdrop": kdrop.__version__, "python": platform.python_version()}
            | {package: import_module(package).__version__ for package in packages},
        }
