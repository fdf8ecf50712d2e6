import json
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import kdrop
from kdrop import testing
from kdrop.recipe import load_recipe
from kdrop.recipe._changes import MayChange, fixed_part
from tests.helpers import (
    assert_identical_runs,
    blobs,
    finish,
    free_ports,
    kdrop_command,
    start_python,
    wait_for_epoch,
)
from tests.training.scenarios import SCENARIOS, write_scenarios

TWO_CPUS = "strategy.devices=[cpu:0,cpu:1]"
TRAIN_ALL = """
import sys, kdrop, pathlib
for name in sys.argv[2].split(","):
    kdrop.train(pathlib.Path(sys.argv[1], name + ".yaml"), sys.argv[3:], out=name)
"""


def processes_of(strategy):
    """The overrides and the environment of each process."""
    ports = free_ports(2)
    if strategy == "multi_worker":
        cluster = {"worker": [f"localhost:{port}" for port in ports]}
        configs = [
            json.dumps({"cluster": cluster, "task": {"type": "worker", "index": i}}) for i in (0, 1)
        ]
        return [(["strategy.name=multi_worker"], {"TF_CONFIG": config}) for config in configs]
    if strategy == "jax processes":
        shared = f"name: jax, device: cpu, coordinator: 'localhost:{ports[0]}', processes: 2"
        return [([f"strategy={{{shared}, process: {i}}}"], {}) for i in (0, 1)]
    return [([f"strategy.name={strategy}", TWO_CPUS], {})]


@pytest.fixture(scope="module")
def on_one_device(tmp_path_factory):
    folder = tmp_path_factory.mktemp("single")
    for name, recipe in write_scenarios(folder).items():
        kdrop.train(recipe, out=folder / name, quiet=True)
    return folder


@pytest.mark.slow
@pytest.mark.xdist_group("one_device")
@pytest.mark.parametrize("strategy", ["mirrored", "multi_worker", "jax", "jax processes"])
def test_the_same_answer_as_one_device(strategy, on_one_device):
    started, processes = [], processes_of(strategy)
    # Several processes compile the same steps as several devices, but divide the data otherwise.
    names = [*SCENARIOS] if len(processes) == 1 else ["convnet", "ensemble"]
    for number, (overrides, env) in enumerate(processes):
        Path(str(number)).mkdir()
        arguments = (TRAIN_ALL, on_one_device, ",".join(names), *overrides)
        started.append(start_python("-c", *arguments, env=env, cwd=str(number)))
    (out, messages), *others = [finish(process) for process in started]
    assert "on 2 CPUs" in messages
    assert not out
    for name in names:
        testing.check_same_run(on_one_device / name, Path("0", name))
    for other in others:
        assert "epoch" not in "".join(other)
        assert not list(Path("1").iterdir())


@pytest.mark.slow
def test_a_run_moves_between_strategies_and_jax_needs_no_tensorflow(small, small_run):
    kdrop.train(
        small, ["training.epochs=1", "strategy.name=mirrored", TWO_CPUS], out="run", quiet=True
    )
    script = """
import sys, kdrop, numpy
run = kdrop.train("run", ["training.epochs=3", "strategy.name=jax"], resume=True)
assert run.predict(numpy.zeros((2, 12))).shape == (2, 3)
assert "tensorflow" not in sys.modules
"""
    finish(start_python("-c", script))
    assert kdrop.load("run").result["versions"].keys() >= {"jax"}
    assert kdrop.load("run").predict(blobs()["x_test"]).shape == (67, 3)
    testing.check_same_run(
        small_run.path, kdrop.train(small, out="run", resume=True, quiet=True).path
    )


@pytest.mark.slow
@pytest.mark.parametrize(("strategy", "victim"), [("multi_worker", 0), ("jax processes", 1)])
def test_when_a_worker_dies_the_other_stops_and_the_run_resumes(strategy, victim, small):
    def start(out):
        common = ["training.epochs=30", "training.checkpoint_seconds=0", "--out", out, "--resume"]
        return [
            start_python(
                "-m",
                "kdrop",
                "train",
                small,
                *overrides,
                "strategy.silence_seconds=10",
                *common,
                env=env,
            )
            for overrides, env in processes_of(strategy)
        ]

    workers = start("run")
    wait_for_epoch("run", 2, workers[0])
    workers[victim].send_signal(signal.SIGKILL)
    finish(workers[victim], -9)
    _, messages = finish(workers[1 - victim], None, seconds=60)
    assert "lost contact with another worker" in messages, messages
    assert workers[1 - victim].returncode == 1
    for out in ("run", "unbroken"):
        for worker in start(out):
            finish(worker)
    assert_identical_runs("run", "unbroken")


@pytest.mark.parametrize(
    ("change", "same"),
    [
        ("data.path=elsewhere.npz", True),
        ("pretraining.reuse=runs/other", True),
        ("strategy.name=jax", True),
        ("seed=1", False),
        ("data.scaling=center", False),
        ("training.epochs=5", False),
        ("pretraining.rbms.0.epochs=3", False),
        ("split.seed=1", False),
        ("training.evaluate_every=2", False),
    ],
)
def test_workers_may_differ_only_in_where_things_are(change, same):
    recipe = write_scenarios(Path())["dbn"]
    ours, theirs = (
        fixed_part(load_recipe(recipe, c), MayChange.BETWEEN_WORKERS) for c in ([], [change])
    )
    assert (ours == theirs) == same


@pytest.mark.slow
def test_keras_layers_that_cannot_promise_the_same_answer_are_named(small):
    layers = "[BatchNormalization, keras.Dropout: {rate: 0.1}, Reshape: {target_shape: [4, 3]}, GRU: {units: 6}, Reshape: {target_shape: [2, 1, 3]}, RandomFlip, Flatten, Dense: {units: 3, activation: softmax}]"
    output = kdrop_command(
        "train", small, f"model.layers={layers}", "strategy.name=mirrored", TWO_CPUS
    )
    assert "Keras's RandomFlip can depend on how a batch is divided" in output.stderr


@pytest.mark.parametrize(
    ("strategy", "message"),
    [
        ("{name: single, device: gpu}", "needs gpu:0"),
        ("{name: mirrored, devices: [gpu:63]}", "needs gpu:63"),
        ("{name: mirrored}", "finds no GPU"),
        ("{name: mirrored, devices: [cpu:0, gpu:0]}", "only one kind"),
        ("{name: mirrored, devices: [cpu:0, cpu:5]}", "new Python process"),
        ("{name: multi_worker}", "needs TF_CONFIG"),
        ("{name: jax, processes: 2}", "go together"),
    ],
)
def test_missing_hardware_is_an_error(small, strategy, message, monkeypatch):
    real = tf.config.list_physical_devices
    monkeypatch.setattr(
        tf.config, "list_physical_devices", lambda kind=None: [] if kind == "GPU" else real(kind)
    )
    monkeypatch.delenv("TF_CONFIG", raising=False)
    assert message in kdrop_command("train", small, f"strategy={strategy}", status=2).stderr
    assert not Path("runs").exists()


@pytest.mark.slow
def test_a_missing_tpu_is_an_error_with_its_cause(small):
    process = start_python(
        "-m",
        "kdrop",
        "train",
        small,
        "strategy.name=tpu",
        env={"JAX_PLATFORMS": "cpu"},
    )
    messages = finish(process, 2)[1]
    assert "needs tpu:0, but JAX finds 0 such devices (Unknown backend" in messages
    assert "'jax-tpu' extra" in messages


@pytest.mark.slow
def test_the_contract_check_passes_a_built_in_strategy():
    testing.check_strategy("jax", [TWO_CPUS])


def test_the_contract_check_notices_a_different_run(small_run):
    shutil.copytree(small_run.path, "other")
    with np.load("other/checkpoint.npz") as saved:
        arrays, name = dict(saved), "last/train/dense/kernel"
    np.savez("other/checkpoint.npz", **arrays | {name: arrays[name] + 0.01})
    with pytest.raises(AssertionError, match="train/dense/kernel"):
        testing.check_same_run(small_run.path, Path("other"))
