"""The run folder's lock, where the file system has no `flock`."""

import errno
import fcntl
import os
import time
import warnings
from pathlib import Path

import pytest

from kdrop.errors import RunError, UsageError
from kdrop.runs import _lock
from kdrop.runs._folder import RunFolder
from tests.helpers import finish, start_python

LEASE_SECONDS = 0.5


@pytest.fixture(autouse=True)
def no_flock(monkeypatch, request):
    number = getattr(request, "param", errno.ENOSYS)

    def flock(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(fcntl, "flock", flock)
    monkeypatch.setattr(_lock, "_LEASE_SECONDS", LEASE_SECONDS)


@pytest.mark.parametrize("no_flock", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP], indirect=True)
def test_a_released_folder_is_taken_at_once():
    with warnings.catch_warnings(action="error"):
        for _ in range(2):
            with RunFolder("run").locked():
                assert Path("run/.lock-lease").exists()
    RunFolder("run").check_writable(resume=False)


def test_a_living_holder_keeps_others_out():
    with (
        RunFolder("run").locked(),
        pytest.warns(UserWarning, match="still in use"),
        pytest.raises(UsageError, match="another process is writing"),
        RunFolder("run").locked(),
    ):
        pytest.fail("two holders")


@pytest.mark.slow
def test_a_job_that_was_killed_on_another_machine_keeps_no_one_out():
    script = f"""
import os, socket
socket.gethostname = lambda: "another-node"
import filelock
old = filelock.SoftFileLock("run/.lock")  # What an earlier kdrop would have left.
lease = filelock.SoftFileLease("run/.lock-lease", lease_duration={LEASE_SECONDS})
old.acquire(), lease.acquire()
os._exit(9)
"""
    finish(start_python("-c", script), 9)
    assert "another-node" in Path("run/.lock-lease").read_text()
    with warnings.catch_warnings(action="ignore"), RunFolder("run").locked():
        assert "another-node" not in Path("run/.lock-lease").read_text()


def test_a_holder_that_loses_the_folder_writes_no_more():
    folder = RunFolder("run")
    with pytest.raises(RunError, match="another process has taken over"), folder.locked():
        Path("run/.lock-lease").unlink()
        for attempt in range(500):
            folder.write_text(folder.history, str(attempt))
            time.sleep(0.01)
    assert folder.history.read_text() == str(attempt - 1)
