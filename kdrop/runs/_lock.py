"""One writer for a folder, on any file system. A writer that was killed keeps no one out."""

import _thread
import errno
import warnings
from pathlib import Path

import filelock

# How file systems say that they have no `flock`: Lustre, NFS without its daemon, and some FUSEs.
_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
# Every version must keep this, since filelock refuses a lease of another length.
_LEASE_SECONDS = 30.0


def acquire(file: Path) -> filelock.BaseFileLock:
    """Take the lock, or raise `filelock.Timeout` if a living process has it."""
    # filelock's own fallback never expires, unless its holder was on this machine.
    lock = filelock.FileLock(file, blocking=False, fallback_to_soft=False)
    try:
        lock.acquire()
    except OSError as error:
        if error.errno not in _NO_FLOCK:
            raise
        return _lease(file.with_name(f"{file.name}-lease"))
    return lock


def _lease(file: Path) -> filelock.BaseFileLock:
    """A file that its holder keeps touching, and that anyone may take once that stops."""
    lease = filelock.SoftFileLease(file, lease_duration=_LEASE_SECONDS, on_compromise=_give_way)
    try:
        lease.acquire(blocking=False)
    except filelock.Timeout:
        seconds = 1.2 * _LEASE_SECONDS
        message = f"waiting up to {seconds:.0f} s to see whether {file.parent} is still in use"
        warnings.warn(message, stacklevel=1)
        lease.acquire(timeout=seconds)
    return lease


def _give_way(loss: filelock.LeaseCompromise) -> None:
    """A process that was suspended can wake to find its folder taken. It stops, as on Ctrl-C."""
    warnings.warn(f"stopping, having lost the lock on {Path(loss.lock_file).parent}", stacklevel=1)
    _thread.interrupt_main()
