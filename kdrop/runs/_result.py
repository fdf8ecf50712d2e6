"""The end of a run: its final scores, and the files that make it finished."""

import platform
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

import kdrop
from kdrop._base.files import sha256, staged
from kdrop.building._inspection import trainable_parameters
from kdrop.inference import Predictor
from kdrop.inference._csv import Columns, write_csv
from kdrop.runs._folder import RunFolder, as_json
from kdrop.runs._records import Result
from kdrop.tasks import Task
from kdrop.training import Listener, Trainer

if TYPE_CHECKING:
    from kdrop.building._job import HeldOut, Job


class Finalizer(Listener):
    """Calibrates and scores the weights that are kept, which all workers do together.

    Args:
        began: When the command did, by `time.monotonic`.
        folder: Where the chief is to save them, if anywhere.
    """

    predictor: Predictor
    result: Result

    def __init__(self, job: "Job", began: float, folder: RunFolder | None = None) -> None:
        self._job, self._began, self._folder = job, began, folder

    def on_train_end(self, trainer: Trainer) -> None:
        self.predictor, held_out = self._job.finalize(trainer)
        self.result = self._result(trainer, held_out)
        if self._folder and trainer.engine.is_chief:
            if parts := [*self._held_out_rows(trainer, self.predictor.task, held_out)]:
                self._folder.write(self._folder.held_out, lambda path: _write_parts(parts, path))
            write_finished(self._folder, self.predictor, self.result)

    def _held_out_rows(
        self, trainer: Trainer, task: Task, held_out: Mapping[str, "HeldOut"]
    ) -> Iterator[Columns]:
        """Those that came out of the training data."""
        rows, folds = self._job.data.rows, trainer.stage.folds
        for name, own in held_out.items():
            answers = task.answer_columns(task.decode(own.outputs))
            if trainer.is_out_of_fold(name):
                names = np.strings.add("fold ", (np.asarray(folds) + 1).astype(str))
                yield {"row": rows["train"], "split": names} | answers
            elif name in rows:
                yield {"row": rows[name], "split": np.full(len(own.outputs), name)} | answers

    def _result(self, trainer: Trainer, held_out: Mapping[str, "HeldOut"]) -> Result:
        recipe, data, state = self._job.recipe, self._job.data, trainer.state
        preprocessing = self.predictor.preprocessing
        packages = ("keras", recipe.strategy.backend, "numpy")
        scores = {
            name: preprocessing.score(own.outputs, own.encoded.targets, own.raw)
            for name, own in held_out.items()
        }
        versions = {"kdrop": kdrop.__version__, "python": platform.python_version()}
        return Result(
            scores=scores,
            learned=any(map(preprocessing.task.has_learned, scores.values())),
            paper=recipe.paper if recipe.paper and recipe.paper.data == data.benchmark else None,
            epochs=state.epoch,
            best_epoch=state.best.latest if state.best else None,
            member_epochs=state.best.epoch if state.best and recipe.ensemble else None,
            stopped_early=state.epoch < recipe.training.epochs,
            train_examples=len(data.splits["train"]),
            trainable_parameters=trainable_parameters(self.predictor.model),
            data=data.notes,
            training_seconds=round(sum(record.seconds for record in state.history), 3),
            devices=trainer.engine.describe(),
            xla=self._job.uses_xla,
            versions=versions | {name: import_module(name).__version__ for name in packages},
            last_command_seconds=round(time.monotonic() - self._began, 3),
        )


def write_finished(folder: RunFolder, predictor: Predictor, result: Result) -> None:
    """None of the three files takes the place of an earlier one until all are on the disk."""
    with folder.writing(folder.path), ExitStack() as last, ExitStack() as first:
        model = first.enter_context(staged(folder.model, predictor.model.save))
        fitted = first.enter_context(
            _staged_text(folder.preprocessing, predictor.preprocessing.to_json())
        )
        digests = {folder.model.name: sha256(model), folder.preprocessing.name: sha256(fitted)}
        signed = result.model_copy(update={"sha256": digests})
        last.enter_context(_staged_text(folder.result, as_json(signed)))


def _staged_text(target: Path, text: str) -> AbstractContextManager[Path]:
    return staged(target, lambda path: path.write_text(text, "utf-8"))


def _write_parts(parts: list[Columns], path: Path) -> None:
    with path.open("wb") as file:
        write_csv(parts, file)
