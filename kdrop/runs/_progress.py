"""Progress and messages on stderr: a live bar in a terminal, plain lines in a pipe."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress
from rich.console import Console

from kdrop.runs._checkpoint import Row

_SECONDS_BETWEEN_LINES = 30


class Reporter:
    def __init__(self, quiet: bool = False) -> None:
        self._console = Console(
            stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False
        )
        self._bar: progress.Progress | None = None
        self._name, self._epochs = "", 0
        self._last_line = 0.0
        self._first: tuple[float, float] | None = None

    def say(self, message: str) -> None:
        self._console.print(message, soft_wrap=True)

    def warn(self, message: str) -> None:
        self._console.print(f"warning: {message}", style="yellow", soft_wrap=True)

    @contextmanager
    def stage(self, name: str, epochs: int, done: float) -> Iterator[None]:
        self._name, self._epochs = name, epochs
        self._first, self._last_line = None, time.monotonic()
        if not (self._console.is_terminal or self._console.is_jupyter):
            yield
            return
        columns = (
            progress.TextColumn("{task.description} {task.completed:.0f}/{task.total}"),
            progress.BarColumn(bar_width=None),
            progress.TextColumn("{task.fields[figures]}", markup=False),
            progress.TextColumn("{task.fields[left]}", style="dim"),
        )
        try:
            with progress.Progress(
                *columns, console=self._console, refresh_per_second=4
            ) as self._bar:
                self._bar.add_task(name, total=epochs, completed=int(done), figures="", left="")
                yield
        finally:
            self._bar = None

    def advance(self, done: float) -> None:
        """`done` counts epochs, and parts of one."""
        left = self._time_left(done)
        if self._bar:
            self._bar.update(self._bar.task_ids[0], completed=done, left=left)
        elif time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self._line(f"{done:.2f}", left)

    def epoch(self, row: Row) -> None:
        figures = [f"loss {row['loss']:.4g}"]
        for key, value in row.items():
            if key.endswith("_error_rate"):
                figures.append(f"{key.partition('_')[0]} error {value:.2%}")
            elif key.endswith("_rmse"):
                figures.append(f"{key.partition('_')[0]} RMSE {value:.4g}")
        if self._bar:
            self._bar.update(self._bar.task_ids[0], figures="  ".join(figures))
        else:
            self._line(str(row["epoch"]), *figures, self._time_left(row["epoch"]))

    def _line(self, done: str, *parts: str) -> None:
        self._last_line = time.monotonic()
        self.say("  ".join([f"{self._name} epoch {done}/{self._epochs}", *parts]).rstrip())

    def _time_left(self, done: float) -> str:
        # Timing starts after the first call, which also compiles.
        self._first = began, first_done = self._first or (time.monotonic(), done)
        if not first_done < done < self._epochs:
            return ""
        pace = (time.monotonic() - began) / (done - first_done)
        return f"{duration(pace * (self._epochs - done))} left"


def duration(seconds: float) -> str:
    """
    >>> duration(7.2), duration(3725)
    ('0:07', '1:02:05')
    """
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"
