import time

import numpy as np

from kdrop.errors import Diverged
from kdrop.runs._checkpoint import Checkpoint
from kdrop.runs._folder import RunFolder
from kdrop.training import Listener, Trainer

_MAX_SHARE_OF_TIME = 0.03


class Checkpointer(Listener):
    """Saves at the start, at the end, and about every `seconds` between. Only the chief writes."""

    def __init__(self, folder: RunFolder, seconds: float) -> None:
        self.folder, self._seconds = folder, seconds
        self._next_save = time.monotonic() + seconds

    def on_train_begin(self, trainer: Trainer) -> None:
        if not self.folder.checkpoint.exists():
            self.save(trainer)

    def on_steps_end(self, trainer: Trainer) -> None:
        if time.monotonic() >= self._next_save:
            self.save(trainer)

    def on_train_end(self, trainer: Trainer) -> None:
        self.save(trainer)

    def save(self, trainer: Trainer) -> None:
        if not trainer.engine.is_chief:
            return
        began, variables = time.monotonic(), trainer.snapshot()
        if not all(np.isfinite(value).all() for value in variables.values()):
            raise Diverged(
                "the weights stopped being finite; the last good checkpoint is kept. "
                "The usual cause is too high a learning rate."
            )
        self.folder.write(self.folder.checkpoint, Checkpoint(trainer.state, variables).write)
        now = time.monotonic()
        self._next_save = now + max(self._seconds, (now - began) / _MAX_SHARE_OF_TIME)
