import signal
import threading
from types import FrameType
from typing import Any, Self


class StopRequest:
    """Turns Ctrl-C and SIGTERM into a request to stop at the next safe point.

    A second signal is handled as it would have been without this.
    """

    def __init__(self) -> None:
        self.signal_number = 0
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                self._previous[number] = signal.signal(number, self._note) or signal.SIG_DFL
        return self

    def __exit__(self, *_: object) -> None:
        while self._previous:
            signal.signal(*self._previous.popitem())

    def _note(self, number: int, _: FrameType | None) -> None:
        self.signal_number = number
        self.__exit__()
