"""Progress and messages on stderr: a live bar in a terminal, plain lines in a pipe."""

import sys
import time

from rich import progress
from rich.console import Console

from kdrop._base import terminal
from kdrop._base.text import printable_lines
from kdrop.training import EpochRecord, Listener, Trainer

_SECONDS_BETWEEN_LINES = 30


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Rich would exit, and lose the run."""
        self.quiet = True
        terminal.discard(sys.stderr)


class Messages:
    def __init__(self, quiet: bool = False) -> None:
        self.console = _Console(
            stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False
        )

    def say(self, message: str, style: str | None = None) -> None:
        self.console.print(printable_lines(message), style=style, soft_wrap=True)

    def warn(self, message: str) -> None:
        self.say(f"warning: {message}", "yellow")


class Progress(Listener):
    def __init__(self, messages: Messages) -> None:
        self._messages = messages
        self._bar: progress.Progress | None = None

    def on_stage_begin(self, trainer: Trainer) -> None:
        self._name, self._epochs = trainer.stage.name, trainer.stage.epochs
        self._first: tuple[float, float] | None = None
        self._last_line = time.monotonic()
        console = self._messages.console
        if console.is_terminal or console.is_jupyter:
            self._bar = progress.Progress(
                progress.TextColumn("{task.description} {task.completed:.0f}/{task.total}"),
                progress.BarColumn(bar_width=None),
                progress.TextColumn("{task.fields[figures]}", markup=False),
                progress.TextColumn("{task.fields[left]}", style="dim"),
                console=console,
                refresh_per_second=4,
            )
            done = trainer.state.epoch
            self._bar.add_task(self._name, total=self._epochs, completed=done, figures="", left="")
            self._bar.start()

    def on_steps_end(self, trainer: Trainer) -> None:
        done = trainer.state.epoch + trainer.state.step / trainer.steps_per_epoch
        left = self._time_left(done)
        if self._bar:
            self._bar.update(self._bar.task_ids[0], completed=done, left=left)
        elif time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self._line(f"{done:.2f}", left)

    def on_epoch_end(self, trainer: Trainer, record: EpochRecord) -> None:
        stage, figures = trainer.stage, [f"loss {record.loss:.4g}"]
        primary = stage.preprocessing.task.primary_metric
        for split, scores in record.scores.items():
            shown = [primary, stage.monitored or primary] if split == "validation" else [primary]
            own = (f"{m.label} {m.format(scores[m.name])}" for m in dict.fromkeys(shown))
            figures.append(f"{split} {', '.join(own)}")
        if self._bar:
            self._bar.update(self._bar.task_ids[0], figures="  ".join(figures))
        else:
            self._line(str(record.epoch), *figures, self._time_left(record.epoch))

    def on_stage_end(self, trainer: Trainer) -> None:
        self.close()

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
        self._bar = None

    def _line(self, done: str, *parts: str) -> None:
        self._last_line = time.monotonic()
        line = "  ".join([f"{self._name} epoch {done}/{self._epochs}", *parts])
        self._messages.say(line.rstrip())

    def _time_left(self, done: float) -> str:
        # Timing starts after the first call, which also compiles.
        self._first = began, first_done = self._first or (time.monotonic(), done)
        if not first_done < done < self._epochs:
            return ""
        pace = (time.monotonic() - began) / (done - first_done)
        return f"{duration(pace * (self._epochs - done))} left"


def duration(seconds: float) -> str:
    """As a clock shows it.

    >>> duration(7.2), duration(3725)
    ('0:07', '1:02:05')
    """
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"
