"""`history.csv`, which can always be written again from the checkpoint."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from kdrop.errors import UsageError
from kdrop.runs._folder import RunFolder
from kdrop.runs._records import HELD_OUT, flat_scores
from kdrop.training import EpochRecord, Listener, Stage, Trainer

Row = dict[str, Any]


class HistoryWriter(Listener):
    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder

    def on_train_begin(self, trainer: Trainer) -> None:
        """Drop any rows from after the checkpoint, which are about to be trained again."""
        self._columns = history_columns(trainer.stages[-1])
        write_history(self._folder, self._columns, trainer.state.history)

    def on_epoch_end(self, trainer: Trainer, record: EpochRecord) -> None:
        with self._folder.writing(self._folder.history):
            _append(self._folder.history, self._columns, [as_row(record)])


def write_history(folder: RunFolder, columns: list[str], records: Iterable[EpochRecord]) -> None:
    rows = [{name: name for name in columns}, *map(as_row, records)]
    folder.write(folder.history, lambda path: _append(path, columns, rows))


def _append(path: Path, columns: list[str], rows: Iterable[Row]) -> None:
    with path.open("a", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore", lineterminator="\n")
        for row in rows:
            writer.writerow({key: _cell(value) for key, value in row.items()})


def history_columns(last: Stage) -> list[str]:
    metrics = [m for m in last.preprocessing.task.tracked_metrics() if m in last.metrics]
    scores = [f"{split}_{metric.name}" for metric in metrics for split in HELD_OUT]
    return ["stage", "epoch", "loss", *last.schedules, "seconds", *scores]


def as_row(record: EpochRecord) -> Row:
    row = {"stage": record.stage, "epoch": record.epoch, "loss": record.loss}
    return row | record.settings | {"seconds": record.seconds} | flat_scores(record.scores)


def read_history(folder: RunFolder) -> list[Row]:
    """The rows, without their empty cells."""
    kinds: dict[str, Any] = {"stage": str, "epoch": int}
    try:
        with folder.history.open(newline="", encoding="utf-8") as file:
            rows = [
                {key: kinds.get(key, float)(cell) for key, cell in row.items() if cell}
                for row in csv.DictReader(file)
            ]
    except (OSError, ValueError, TypeError, csv.Error) as error:
        raise UsageError(folder.damaged(folder.history, error)) from error
    if not all(row.keys() >= {"stage", "epoch", "loss"} for row in rows):
        raise UsageError(folder.damaged(folder.history, "it lacks some columns"))
    return rows


def curve(rows: Sequence[Row], column: str, stage: str = "train") -> dict[int, float]:
    """A column's value at each epoch of a stage that has one."""
    return {row["epoch"]: row[column] for row in rows if row["stage"] == stage and column in row}


def _cell(value: Any) -> Any:
    return f"{value:.7g}" if isinstance(value, float) else value
