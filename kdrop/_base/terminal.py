"""Writing for people: users' text cannot steer the terminal, and a closed pipe stops no work."""

import os
import sys
from typing import IO

from kdrop._base.text import printable_lines


def remark(message: object) -> None:
    """Say something on stderr, if anyone is still reading it."""
    try:
        print(printable_lines(message), file=sys.stderr, flush=True)
    except OSError:
        discard(sys.stderr)


def discard(stream: IO[str]) -> None:
    """Send all that is yet to be written, its buffer included, to nowhere."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
