"""One writer for a folder, on any file system. A writer that was killed keeps no one out."""

import errno
import warnings
from collections.abc import Callable
from pathlib import Path

import filelock

# How file systems say that they have no `flock`: Lustre, NFS without its daemon, and some FUSEs.
_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
# Every version must keep this, since filelock refuses a lease of another length.
_LEASE_SECONDS = 30.0


def acquire(file: Path, on_loss: Callable[[], None]) -> filelock.BaseFileLock:
    """Take the lock, or raise `filelock.Timeout` if a living process has it.

    `on_loss` is called, on another thread, if this process is suspended and wakes to find it taken.
    """
    # filelock's own fallback never expires, unless its holder was on this machine.
    lock = filelock.FileLock(file, blocking=False, fallback_to_soft=False)
    try:
        lock.acquire()
    except OSError as error:
        if error.errno not in _NO_FLOCK:
            raise
        return _lease(file.with_name(f"{file.name}-lease"), on_loss)
    return lock


def _lease(file: Path, on_loss: Callable[[], None]) -> filelock.BaseFileLock:
    """A file that its holder keeps touching, and that anyone may take once that stops."""
    lease = filelock.SoftFileLease(
        file, lease_duration=_LEASE_SECONDS, on_compromise=lambda _: on_loss()
    )
    try:
        lease.acquire(blocking=False)
    except filelock.Timeout:
        seconds = 1.2 * _LEASE_SECONDS
        message = f"waiting up to {seconds:.0f} s to see whether {file.parent} is still in use"
        warnings.warn(message, stacklevel=1)
        lease.acquire(timeout=seconds)
    return lease
