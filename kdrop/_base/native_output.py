"""Keeping the chatter of C++ libraries off the terminal, without losing their last words."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

# Notes and warnings, and the complaint that a CPU has no CUDA driver. One warning does matter: it
# is all that TensorFlow says of a GPU that it cannot use.
_CHATTER = (
    r"WARNING: All log messages before|To enable the following instructions"
    r"|[IW]\d{4} (?!.*Cannot dlopen some GPU libraries)"
    r"|E\d{4} .*cuInit: (UNKNOWN ERROR \(303\)|CUDA_ERROR_NO_DEVICE)"
    r"|=== Source Location Trace|\S*cuda_status\.cc:|\[Gloo\] Rank|$"
)

# The filter is a process of its own, since an abort would end a thread with the message unread.
# It ends with its input, and not with a signal to the whole job.
_FILTER = """
import os, re, signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
signal.signal(signal.SIGTERM, signal.SIG_IGN)
for line in sys.stdin.buffer:
    if not re.match(sys.argv[1].encode(), line):
        os.write(2, line)
"""
_SECONDS_TO_DRAIN = 2


@contextmanager
def quietly() -> Iterator[None]:
    """Send all that is printed meanwhile to stderr, a line at a time, unless it is chatter."""
    _flush()
    command = [sys.executable, "-I", "-S", "-c", _FILTER, _CHATTER]
    reading, writing = os.pipe()
    relay = subprocess.Popen(command, stdin=reading, stdout=subprocess.DEVNULL)
    originals = {stream: os.dup(stream) for stream in (1, 2)}
    for stream in originals:
        os.dup2(writing, stream)
    os.close(reading)
    os.close(writing)
    try:
        yield
    finally:
        _flush()
        for stream, original in originals.items():
            os.dup2(original, stream)
            os.close(original)
        # A process that was started meanwhile can keep the pipe open, and the filter serves it on.
        with suppress(subprocess.TimeoutExpired):
            relay.wait(_SECONDS_TO_DRAIN)


def _flush() -> None:
    sys.stdout.flush()
    sys.stderr.flush()
