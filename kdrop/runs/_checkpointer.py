"""Keeping a run's history and checkpoint in step with each other."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from kdrop.errors import Diverged, UsageError
from kdrop.recipe._schema import Training
from kdrop.tasks import _scores as scores
from kdrop.runs._checkpoint import Checkpoint, Position, Row, restore, snapshot
from kdrop.runs._folder import RunFolder
from kdrop.training._stage import Stage
from kdrop.runs._tensorboard import TensorBoardLog

_MOST_TIME_SAVING = 0.03


class Journal:
    """The checkpoint holds the history too, so `history.csv` can always be rebuilt from it.

    Every worker reads the checkpoint, but only one, the `writer`, changes the folder.
    """

    def __init__(
        self, folder: RunFolder, stages: Sequence[Stage], training: Training, writer: bool
    ) -> None:
        self.folder, self._stages, self._training, self._writer = folder, stages, training, writer
        self._variables = [variable for stage in stages for variable in stage.variables]
        headline = scores.headline(stages[-1].preprocessing)
        self._columns = ["stage", "epoch", "loss", "learning_rate", "momentum", "seconds"]
        self._columns += [f"validation_{headline}", f"test_{headline}"]
        self._next_save = 0.0
        self._board: Any = None
        self.position = Position()
        self.best: list[np.ndarray] = []

    def restore(self) -> None:
        saved = Checkpoint.read(self.folder.checkpoint)
        restore(self._variables, saved.values)
        self.position, self.best = saved.position, saved.best
        self._next_save = time.monotonic() + self._training.checkpoint_seconds

    def restore_pretraining(self, source: RunFolder) -> None:
        """Stand at the end of the last pretraining stage, as another run left it."""
        saved, last = Checkpoint.read(source.checkpoint), len(self._stages) - 2
        if saved.position.stage <= last:
            raise UsageError(f"{source.path} has not finished its pretraining")
        count = len(self._variables) - len(self._stages[-1].variables)
        restore(self._variables[:count], saved.values[:count])
        history = [row for row in saved.position.history if row["stage"] != self._stages[-1].name]
        self.position = Position(stage=last, epoch=self._stages[last].epochs, history=history)

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Drop any rows from after the checkpoint, which are about to be trained again."""
        if self._writer:
            self.folder.write_history(self._columns, self.position.history)
            if self._training.tensorboard:
                self._board = TensorBoardLog(self.folder.tensorboard, self.position.history)
        try:
            yield
        finally:
            if self._board:
                self._board.close()

    def add_row(self, row: Row) -> None:
        self.position.history.append(row)
        if self._writer:
            self.folder.append_history(self._columns, row)
        if self._board:
            self._board.add(row)

    def is_due(self) -> bool:
        return time.monotonic() >= self._next_save

    def save(self) -> None:
        if not self._writer:
            return
        began, values = time.monotonic(), snapshot(self._variables)
        if not all(np.isfinite(value).all() for value in values):
            raise Diverged(
                "the weights stopped being finite; the last good checkpoint is kept. "
                "The usual cause is too high a learning rate."
            )
        self.folder.write(
            self.folder.checkpoint, Checkpoint(self.position, values, self.best).write
        )
        now = time.monotonic()
        self._next_save = now + max(
            self._training.checkpoint_seconds, (now - began) / _MOST_TIME_SAVING
        )
