"""Keeping a run's history and checkpoint in step with each other."""

import time
from collections.abc import Sequence

import keras
import numpy as np

from kdrop.errors import RunError
from kdrop.training.checkpoint import Checkpoint, Position, Row, restore, snapshot
from kdrop.training.folder import RunFolder

_MOST_TIME_SAVING = 0.03


class Journal:
    """The checkpoint holds the history too, so `history.csv` can always be rebuilt from it.

    Every worker reads the checkpoint, but only one, the `writer`, changes the folder.
    """

    def __init__(
        self,
        folder: RunFolder,
        variables: Sequence[keras.Variable],
        headline: str,
        seconds: float,
        writer: bool,
    ) -> None:
        self.folder, self._variables, self._seconds, self._writer = (
            folder,
            variables,
            seconds,
            writer,
        )
        self._columns = ["stage", "epoch", "loss", "learning_rate", "momentum", "seconds"]
        self._columns += [f"validation_{headline}", f"test_{headline}"]
        self._next_save = 0.0
        self.position = Position()
        self.best: list[np.ndarray] = []

    def restore(self) -> None:
        saved = Checkpoint.read(self.folder.checkpoint)
        restore(self._variables, saved.values)
        self.position, self.best = saved.position, saved.best
        self._next_save = time.monotonic() + self._seconds

    def begin(self) -> None:
        """Drop any rows from after the checkpoint: they are about to be trained again."""
        if self._writer:
            self.folder.write_history(self._columns, self.position.history)

    def add_row(self, row: Row) -> None:
        self.position.history.append(row)
        if self._writer:
            self.folder.append_history(self._columns, row)

    def is_due(self) -> bool:
        return time.monotonic() >= self._next_save

    def save(self) -> None:
        if not self._writer:
            return
        began, values = time.monotonic(), snapshot(self._variables)
        if not all(np.isfinite(value).all() for value in values):
            raise RunError(
                "the weights stopped being finite; the last good checkpoint is kept. "
                "The usual cause is too high a learning rate."
            )
        self.folder.write(
            self.folder.checkpoint, Checkpoint(self.position, values, self.best).write
        )
        now = time.monotonic()
        self._next_save = now + max(self._seconds, (now - began) / _MOST_TIME_SAVING)
