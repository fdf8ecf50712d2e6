import signal
import threading
from types import FrameType
from typing import Any

from kdrop.errors import Interrupted
from kdrop.runs._checkpointer import Checkpointer
from kdrop.training import Listener, Trainer


class StopOnSignal(Listener):
    """Turns Ctrl-C, SIGTERM or a hang-up, to any worker, into a checkpoint and a stop for all.

    A second signal is handled as it would have been without this.
    """

    def __init__(self, checkpointer: Checkpointer) -> None:
        self._checkpointer = checkpointer
        self._received = 0
        self._previous: dict[int, Any] = {}

    def on_train_begin(self, trainer: Trainer) -> None:
        if threading.current_thread() is threading.main_thread():
            for number in _stopping_signals():
                self._previous[number] = signal.signal(number, self._note) or signal.SIG_DFL

    def on_steps_end(self, trainer: Trainer) -> None:
        if number := int(trainer.engine.gather([self._received]).max()):
            self._checkpointer.save(trainer)
            path = self._checkpointer.folder.path
            raise Interrupted(f"stopped and saved. To go on: kdrop train {path} --resume", number)

    def on_train_end(self, trainer: Trainer) -> None:
        self.close()
        self.on_steps_end(trainer)

    def close(self) -> None:
        while self._previous:
            signal.signal(*self._previous.popitem())

    def _note(self, number: int, _: FrameType | None) -> None:
        self._received = number
        self.close()


def _stopping_signals() -> list[signal.Signals]:
    hang_up = getattr(signal, "SIGHUP", None)  # Windows has none, and `nohup` ignores it.
    is_fatal = hang_up is not None and signal.getsignal(hang_up) == signal.SIG_DFL
    return [signal.SIGINT, signal.SIGTERM, *([signal.SIGHUP] if is_fatal else [])]
