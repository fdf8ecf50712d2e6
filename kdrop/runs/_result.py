"""The end of a run: its final scores, and the files that make it finished."""

import platform
import time
from contextlib import AbstractContextManager, ExitStack
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

import kdrop
from kdrop._base.files import sha256, staged
from kdrop.building._finishing import finished_preprocessing
from kdrop.building._inspection import trainable_parameters
from kdrop.data._preparation import PreparedData
from kdrop.inference._csv import write_csv
from kdrop.recipe import Recipe
from kdrop.runs._folder import RunFolder, as_json
from kdrop.runs._records import HELD_OUT, Result
from kdrop.tasks import Scores, Task
from kdrop.training import Listener, Trainer


class ResultWriter(Listener):
    """Scores the weights that are kept, which all workers do together, and saves them.

    Args:
        model: The whole model, of which the last stage may train only a part.
        began: When the command did, by `time.monotonic`.
    """

    def __init__(
        self, folder: RunFolder, recipe: Recipe, data: PreparedData, model: Any, began: float
    ) -> None:
        self._folder, self._recipe, self._data = folder, recipe, data
        self._model, self._began = model, began

    def on_train_end(self, trainer: Trainer) -> None:
        outputs = {name: trainer.outputs(name) for name in HELD_OUT if name in self._data.splits}
        preprocessing = finished_preprocessing(self._recipe, self._data, outputs)
        scores = {
            name: preprocessing.score(own, self._data.splits[name].targets, self._data.raw[name])
            for name, own in outputs.items()
        }
        if not trainer.engine.is_chief:
            return
        folder = self._folder
        if outputs.keys() & self._data.rows:
            task = preprocessing.task
            folder.write(folder.held_out, lambda path: self._write_held_out(path, task, outputs))
        # None takes the place of an earlier one until all three are on the disk.
        with folder.explaining(folder.path), ExitStack() as last, ExitStack() as first:
            model = first.enter_context(staged(folder.model, self._model.save))
            fitted = first.enter_context(
                _staged_text(folder.preprocessing, preprocessing.to_json())
            )
            digests = {folder.model.name: sha256(model), folder.preprocessing.name: sha256(fitted)}
            result = self._result(trainer, scores, digests)
            last.enter_context(_staged_text(folder.result, as_json(result)))

    def _write_held_out(self, path: Path, task: Task, outputs: dict[str, np.ndarray]) -> None:
        names = [name for name in outputs if name in self._data.rows]
        parts = (
            {"row": self._data.rows[name], "split": np.full(len(outputs[name]), name)}
            | task.answer_columns(task.decode(outputs[name]))
            for name in names
        )
        with path.open("wb") as file:
            write_csv(parts, file)

    def _result(
        self, trainer: Trainer, scores: dict[str, Scores], digests: dict[str, str]
    ) -> Result:
        recipe, data, state = self._recipe, self._data, trainer.state
        packages = ("keras", recipe.strategy.backend, "numpy")
        versions = {"kdrop": kdrop.__version__, "python": platform.python_version()}
        return Result(
            scores=scores,
            learned=any(map(data.preprocessing.task.has_learned, scores.values())),
            paper=recipe.paper if recipe.paper and recipe.paper.data == data.benchmark else None,
            epochs=state.epoch,
            best_epoch=state.best.epoch if state.best else None,
            stopped_early=state.epoch < recipe.training.epochs,
            train_examples=len(data.splits["train"]),
            trainable_parameters=trainable_parameters(self._model),
            data=data.notes,
            training_seconds=round(sum(record.seconds for record in state.history), 3),
            devices=trainer.engine.describe(),
            xla=trainer.engine.uses_xla(self._model),
            versions=versions | {name: import_module(name).__version__ for name in packages},
            last_command_seconds=round(time.monotonic() - self._began, 3),
            sha256=digests,
        )


def _staged_text(target: Path, text: str) -> AbstractContextManager[Path]:
    return staged(target, lambda path: path.write_text(text, "utf-8"))
