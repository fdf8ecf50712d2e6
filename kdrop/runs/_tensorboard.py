from collections.abc import Iterable
from pathlib import Path

from kdrop.runs._checkpoint import Row


class TensorBoardLog:
    """The history as TensorBoard scalars. It is written anew on a resume, so no epoch repeats."""

    def __init__(self, folder: Path, history: Iterable[Row]) -> None:
        from tensorboard.summary import Writer

        for stale in folder.glob("events.out.tfevents.*"):
            stale.unlink()
        self._writer = Writer(str(folder))
        for row in history:
            self.add(row)

    def add(self, row: Row) -> None:
        for key, value in row.items():
            if key not in ("stage", "epoch") and value is not None:
                self._writer.add_scalar(f"{row['stage']}/{key}", value, step=row["epoch"])

    def close(self) -> None:
        self._writer.close()
