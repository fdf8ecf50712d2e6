from pathlib import Path
from typing import Any

from kdrop.runs._history import as_row, history_columns
from kdrop.training import EpochRecord, Listener, Trainer


class TensorBoardWriter(Listener):
    """The history as TensorBoard scalars. It is written anew on a resume, so no epoch repeats."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._writer: Any = None

    def on_train_begin(self, trainer: Trainer) -> None:
        from tensorboard.summary import Writer

        for stale in self._folder.glob("events.out.tfevents.*"):
            stale.unlink()
        self._writer = Writer(str(self._folder))
        self._scalars = set(history_columns(trainer.stages[-1])) - {"stage", "epoch"}
        for record in trainer.state.history:
            self.on_epoch_end(trainer, record)

    def on_epoch_end(self, trainer: Trainer, record: EpochRecord) -> None:
        for name, value in as_row(record).items():
            if name in self._scalars:
                self._writer.add_scalar(f"{record.stage}/{name}", value, step=record.epoch)

    def close(self) -> None:
        if self._writer:
            self._writer.close()
