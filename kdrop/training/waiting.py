"""Waiting on other workers. The backends do so in native code, which no signal interrupts."""

import atexit
import faulthandler
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent import futures
from contextlib import contextmanager
from typing import Any

from kdrop.errors import UsageError, WorkerLost

BUSY_SECONDS = 1800  # The default limit for a worker that is alive, but behind.

_SECONDS_PER_POLL = 0.1
_SECONDS_BEFORE_WARNING = 10
_SECONDS_TO_EXIT = 2


def wait_for[T](call: Callable[[], T], *, what: str, seconds: float, advice: str) -> T:
    """Make a blocking call on another thread, so that this one can give up, or be interrupted.

    Args:
        call: It is left running if the wait ends first.
        what: What it waits for, such as "the other workers to start".
        seconds: When to give up, with `WorkerLost`.
        advice: What the user can do then.

    Returns:
        What `call` does.
    """
    outcome: futures.Future[T] = futures.Future()
    # An executor's thread would be joined at exit, however long that took.
    threading.Thread(target=_fulfil, args=(outcome, call), daemon=True).start()
    began, has_warned = time.monotonic(), False
    with hurrying_exit_on_failure():
        while not futures.wait([outcome], _SECONDS_PER_POLL).done:
            _reclaim_sigterm()
            waited = time.monotonic() - began
            if waited > seconds:
                raise WorkerLost(f"gave up after waiting {seconds} s for {what}. {advice}")
            if waited > _SECONDS_BEFORE_WARNING and not has_warned:
                warnings.warn(f"waiting up to {seconds} s for {what}", stacklevel=1)
                has_warned = True
    _reclaim_sigterm()
    return outcome.result()


@contextmanager
def ending_process_after(seconds: float) -> Iterator[None]:
    """The last resort, for a call that stops every thread: time or Ctrl-C ends the process."""
    on_interrupt = signal.getsignal(signal.SIGINT)
    faulthandler.dump_traceback_later(seconds, exit=True, file=2)
    if callable(on_interrupt):
        _set_handler(signal.SIGINT, signal.SIG_DFL)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()
        _set_handler(signal.SIGINT, on_interrupt)
        _reclaim_sigterm()


@contextmanager
def hurrying_exit_on_failure() -> Iterator[None]:
    """At exit, JAX waits for all processes, and aborts one that failed alone. Cut that short."""
    try:
        yield
    except BaseException as error:
        # The thread starts now, since Python starts none at exit.
        exiting = threading.Event()
        threading.Thread(
            target=_exit_soon, args=(exiting, _exit_status(error)), daemon=True
        ).start()
        atexit.register(exiting.set)
        raise


def _exit_status(error: BaseException) -> int:
    if isinstance(error, KeyboardInterrupt):
        return 128 + getattr(error, "signal_number", signal.SIGINT)
    return 2 if isinstance(error, UsageError) else 1


def _exit_soon(exiting: threading.Event, status: int) -> None:
    exiting.wait()
    time.sleep(_SECONDS_TO_EXIT)  # If all have failed, the orderly exit is over before this.
    sys.stdout.flush()
    os._exit(status)


def _fulfil[T](outcome: futures.Future[T], call: Callable[[], T]) -> None:
    try:
        outcome.set_result(call())
    except BaseException as error:
        outcome.set_exception(error)


def _reclaim_sigterm() -> None:
    """On joining a cluster, both backends take SIGTERM for a notice, and carry on."""
    _set_handler(signal.SIGTERM, signal.getsignal(signal.SIGTERM))


def _set_handler(number: int, handler: Any) -> None:
    if handler is not None and threading.current_thread() is threading.main_thread():
        signal.signal(number, handler)
