import os
import signal
import sys
from types import SimpleNamespace

import pytest

from kdrop import backend
from tests.helpers import finish, start_python

CHATTER = b"I0000 00:00:1.0 1 port.cc:153] oneDNN is on\nW0000 00:00:1.0 1 a.cc:1] harmless\n\n"


def test_only_the_chatter_is_held_back(capfd):
    missing = "W0000 00:00:1.0 1 gpu_device.cc:2] Cannot dlopen some GPU libraries. Please\n"
    with backend.quietly():
        os.write(2, CHATTER + missing.encode())
        os.write(1, b"no newline")
    assert capfd.readouterr() == ("", missing + "no newline")


def test_an_abort_keeps_its_message():
    script = f"""
import os, resource
from kdrop import backend
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
with backend.quietly():
    os.write(2, {CHATTER} + b"F0000 last words")
    os.abort()
"""
    assert finish(start_python("-c", script), -signal.SIGABRT) == ("", "F0000 last words")


@pytest.mark.parametrize(("version", "is_set"), [("2.22.1", True), ("2.23.0rc0", False)])
def test_a_release_that_may_lack_an_xla_flag_is_not_given_it(monkeypatch, version, is_set):
    monkeypatch.setenv("XLA_FLAGS", "")
    monkeypatch.setitem(sys.modules, "tensorflow", SimpleNamespace(__version__=version))
    backend._avoid_copying_weights("tensorflow")
    assert ("region_analysis" in os.environ["XLA_FLAGS"]) == is_set
