"""Nothing waits without a limit, or deaf to signals. The workers are processes on loopback."""

import json
import os
import signal
import socket
import threading
from pathlib import Path

import pytest

from kdrop.errors import Interrupted, UsageError, WorkerLost
from kdrop.recipe import load_recipe
from kdrop.training import waiting
from kdrop.training.tensorflow_engine import TensorFlowEngine
from tests.helpers import finish, free_ports, start_python
from tests.plugins.test_strategies import processes_of

COMMAND = """
import time
from kdrop.cli import main
from kdrop.runs._folder import RunFolder
from kdrop.training import waiting

def write_slowly(folder, target, save, write=RunFolder.write):
    time.sleep(6 if target == folder.model else 0)
    write(folder, target, save)

RunFolder.write = write_slowly
waiting._SECONDS_BEFORE_WARNING = 0.5
main()
"""


def train(recipe, process, *more):
    overrides, env = process
    return start_python("-c", COMMAND, "train", recipe, *overrides, *more, "--out=run", env=env)


@pytest.fixture
def stays_alive(monkeypatch):
    """Keeps a failed wait from cutting short the exit of the tests' own process."""
    monkeypatch.setattr(waiting, "_exit_soon", lambda *_: None)


def test_a_worker_that_stays_busy_is_named_and_then_given_up(stays_alive, monkeypatch):
    monkeypatch.setattr(waiting, "_SECONDS_BEFORE_WARNING", 0)
    engine, release = TensorFlowEngine(busy_seconds=0.3), threading.Event()
    engine.placement = type(engine.placement)(replicas=2, workers=2)
    monkeypatch.setattr(engine, "_gather_rows", lambda row: release.wait())
    with (
        pytest.warns(UserWarning, match="waiting up to 0.3 s for another worker"),
        pytest.raises(WorkerLost, match="strategy.busy_seconds"),
    ):
        engine.scope()
    release.set()


def test_workers_also_leave_together_after_a_signal(monkeypatch):
    engine, gathered = TensorFlowEngine(), []
    monkeypatch.setattr(engine, "gather", gathered.append)
    with pytest.raises(Interrupted), engine.training():
        raise Interrupted("stopped", signal.SIGINT)
    assert len(gathered) == 1


@pytest.mark.slow
def test_a_tensorflow_chief_alone_gives_up_or_hears_ctrl_c(stays_alive, monkeypatch):
    addresses = [f"localhost:{port}" for port in free_ports(2)]
    config = {"cluster": {"worker": addresses}, "task": {"type": "worker", "index": 0}}
    monkeypatch.setenv("TF_CONFIG", json.dumps(config))
    changes = ["strategy.name=multi_worker", "strategy.start_seconds=1"]
    strategy = load_recipe("quickstart", changes).strategy
    with pytest.raises(WorkerLost, match=f"1 s for the other workers .{addresses[1]}"):
        strategy.connect()
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        strategy.connect()


@pytest.mark.slow
def test_a_call_that_stops_every_thread_is_ended_too():
    script = """
import ctypes
from kdrop.training.waiting import ending_process_after
with ending_process_after(0.2):
    ctypes.PyDLL(None).sleep(60)
"""
    assert "Timeout" in finish(start_python("-c", script), 1, seconds=30)[1]


@pytest.mark.slow
def test_a_wrong_jax_coordinator_is_explained(small):
    process = train(small, processes_of("jax processes")[1], "strategy.start_seconds=1")
    assert "gave up after waiting 1 s for the other processes" in finish(process, 1, 60)[1]


@pytest.mark.slow
def test_a_jax_coordinator_alone_hears_ctrl_c(small):
    process = train(small, processes_of("jax processes")[0])
    assert "waiting up to 300 s" in process.stderr.readline()
    process.send_signal(signal.SIGINT)
    _, messages = finish(process, None, seconds=20)
    assert "stopped" in messages


def test_a_port_that_is_taken_is_refused(stays_alive):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        changes = [f"strategy={{name: jax, coordinator: '{address}', processes: 2}}"]
        with pytest.raises(UsageError, match=f"cannot listen at {address}"):
            load_recipe("quickstart", changes).strategy.connect()


@pytest.mark.slow
def test_the_others_wait_for_the_chiefs_last_save(small):
    changes = ["training.epochs=1", "strategy.silence_seconds=4"]
    for worker in [train(small, process, *changes) for process in processes_of("jax processes")]:
        finish(worker)
    assert Path("run/result.json").exists()


@pytest.mark.slow
def test_a_worker_that_fails_alone_says_why_and_the_other_stops(small):
    first, second = processes_of("jax processes")
    chief, failing = train(small, first), train(small, second, "data.path=absent.npz")
    assert "absent.npz" in finish(failing, 2, seconds=60)[1]
    assert "lost contact with another worker" in finish(chief, 1, seconds=60)[1]
