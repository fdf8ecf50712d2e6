"""Limits far above what people bring, so that a slip or a bomb is refused at once.

docs/limits.md lists them.
"""

import contextlib
import functools
from numbers import Real
from pathlib import Path
from typing import Any

from kdrop.errors import UsageError

MAX_EPOCHS = 1_000_000
MAX_STEPS_PER_EPOCH = 100_000
MAX_LAYERS = 800
MAX_UNITS = 1_000_000
MAX_FOLDS = 100
MAX_SAMPLES = 1_000_000
MAX_SEEDS = 1_000
MAX_JOBS = 1_024
MAX_VARIANTS = 200

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def check(name: str, value: Any, limit: int) -> None:
    if isinstance(value, Real) and float(value) > limit:
        raise UsageError(f"`{name}` may be at most {limit:,}, not {value:,}")


@functools.cache
def memory() -> int:
    """The bytes that this process may have: the machine's, its container's, or its own limit."""
    import psutil

    bounds = [psutil.virtual_memory().total]
    with contextlib.suppress(OSError, ValueError):
        bounds.append(int(_CONTAINER_LIMIT.read_text()))
    if psutil.LINUX:
        bounds.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
    return int(min(bound for bound in bounds if bound > 0))


def require_memory(size: float, what: str, advice: str = "") -> None:
    """Refuse work that cannot fit in memory, before the system kills the process for it.

    Args:
        size: The bytes that it needs.
        what: The work, to begin the message.
        advice: What to do instead.
    """
    if size > (available := memory()):
        raise UsageError(
            f"{what} would take about {size / 1e9:,.1f} GB, but there are only "
            f"{available / 1e9:,.1f} GB of memory. {advice}".rstrip()
        )
