"""Choosing GPUs, TPUs and a place in a cluster, with the hardware replaced."""

import json
import os
from types import SimpleNamespace
from unittest import mock

import jax
import pytest
import tensorflow as tf
from jax._src import distributed
from jax._src.clusters import cloud_tpu_cluster
from tensorflow.python.eager import context

from kdrop import backend
from kdrop._base.cores import usable_cores
from kdrop.errors import RecipeError, UsageError
from kdrop.recipe import load_recipe
from kdrop.training import jax_engine, tensorflow_engine
from kdrop_plugins.strategies import multi_worker
from tests.helpers import free_ports


def connect(strategy):
    return load_recipe("quickstart", [f"strategy={strategy}"]).strategy.connect()


@pytest.fixture
def four_gpus(monkeypatch):
    """TensorFlow's own bookkeeping, not yet started, on a machine with four GPUs."""
    fresh = context.Context()
    fresh._physical_devices = [
        tf.config.PhysicalDevice(f"/physical_device:GPU:{n}", "GPU") for n in range(4)
    ]
    fresh._visible_device_list = list(fresh._physical_devices)
    for name in ("list_physical_devices", "get_visible_devices", "set_visible_devices"):
        monkeypatch.setattr(tf.config, name, getattr(fresh, name))
    calls = mock.Mock()
    monkeypatch.setattr(tf.distribute, "MirroredStrategy", calls.mirrored)
    monkeypatch.setattr(tf.distribute, "MultiWorkerMirroredStrategy", calls.multi_worker)
    monkeypatch.setattr(tensorflow_engine, "TensorFlowEngine", calls.engine)
    calls.context = fresh
    yield calls
    fresh._context_handle = None


def test_mirrored_hides_the_gpus_that_are_not_listed(four_gpus):
    connect("{name: mirrored, devices: [gpu:3, gpu:1]}")
    assert [gpu.name[-1] for gpu in tf.config.get_visible_devices("GPU")] == ["1", "3"]
    assert four_gpus.mirrored.call_args.args[0] == ["gpu:1", "gpu:0"]
    four_gpus.context._context_handle = "started"
    connect("{name: mirrored, devices: [gpu:3]}")
    assert four_gpus.mirrored.call_args.args[0] == ["gpu:1"]
    with pytest.raises(UsageError, match="hidden.*new Python process"):
        connect("{name: mirrored, devices: [gpu:0]}")


@pytest.mark.parametrize(("device", "way"), [("auto", "NCCL"), ("cpu", "AUTO")])
def test_workers_with_gpus_ask_for_nccl(four_gpus, monkeypatch, device, way):
    cluster = {"worker": [f"localhost:{free_ports(1)[0]}"]}
    config = {"cluster": cluster, "task": {"type": "worker", "index": 0}}
    monkeypatch.setenv("TF_CONFIG", json.dumps(config))
    monkeypatch.setattr(multi_worker, "_joined", None)
    monkeypatch.setattr(context.Context, "configure_coordination_service", mock.Mock())
    connect(f"{{name: multi_worker, device: {device}}}")
    options = four_gpus.multi_worker.call_args.kwargs["communication_options"]
    assert options.implementation.name == way


def test_gpu_memory_is_taken_as_needed_unless_the_user_says_otherwise(monkeypatch):
    monkeypatch.delenv("TF_FORCE_GPU_ALLOW_GROWTH")
    monkeypatch.delenv("XLA_PYTHON_CLIENT_PREALLOCATE")
    backend.start()
    assert os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] == "true"
    assert os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] == "false"
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "true")
    backend.start()
    assert os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] == "true"


@pytest.mark.parametrize(
    ("machine", "own", "expected"),
    [("x86_64", None, "1"), ("x86_64", "0", "0"), ("aarch64", None, None)],
)
def test_onednn_is_on_unless_the_user_says_otherwise(monkeypatch, machine, own, expected):
    monkeypatch.setattr(os, "environ", {"TF_ENABLE_ONEDNN_OPTS": own} if own else {})
    monkeypatch.setattr(backend.platform, "machine", lambda: machine)
    backend.start()
    assert os.environ.get("TF_ENABLE_ONEDNN_OPTS") == expected


def test_only_a_lone_gpu_runs_its_loop_as_a_cuda_graph(monkeypatch):
    engine = jax_engine.JaxEngine(jax.devices("cpu")[:1])
    assert engine._loop_options() == {}
    engine.kinds = ["gpu", "gpu"]
    assert engine._loop_options() == {}
    engine.kinds = ["gpu"]
    options = engine._loop_options()
    assert "WHILE" in options["xla_gpu_enable_command_buffer"]
    assert jax.jit(abs, compiler_options=options)(-1) == 1  # XLA refuses any that it does not know.
    monkeypatch.setenv("XLA_FLAGS", "--xla_gpu_enable_command_buffer=")
    assert "xla_gpu_enable_command_buffer" not in engine._loop_options()
    monkeypatch.setattr(jax, "__version__", "99.0.0")
    assert engine._loop_options() == {}


def test_the_cores_are_those_of_the_job(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {5}, raising=False)
    assert usable_cores.__wrapped__() == 1


@pytest.fixture
def jax_machine(monkeypatch):
    """JAX's own cluster detection, but with four accelerators, no runtime and no network."""
    machine = mock.Mock(settings={})
    machine.metadata.side_effect = AssertionError("asked a metadata server")

    def devices(backend=None):
        shown = machine.settings.get("jax_cuda_visible_devices", "0,1,2,3").split(",")
        return [SimpleNamespace(platform=backend, local_hardware_id=int(n)) for n in shown]

    def initialize(**options):
        state = distributed.State()
        monkeypatch.setattr(state, "initialize_preemption_sync_manager", mock.Mock())
        state.initialize(**options)

    monkeypatch.setattr(cloud_tpu_cluster, "get_metadata", machine.metadata)
    monkeypatch.setattr(distributed, "_jax", machine.runtime)
    monkeypatch.setattr(distributed.config, "update", machine.settings.__setitem__)
    monkeypatch.setattr(jax.config, "update", machine.settings.__setitem__)
    monkeypatch.setattr(jax.distributed, "initialize", initialize)
    monkeypatch.setattr(jax, "devices", devices)
    monkeypatch.setattr(jax, "local_devices", devices)
    monkeypatch.setattr(jax_engine, "JaxEngine", lambda found, **_: found)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return machine


def numbers(devices):
    return [device.local_hardware_id for device in devices]


def test_jax_hides_the_gpus_that_are_not_listed(jax_machine):
    assert numbers(connect("{name: jax, devices: [gpu:1, gpu:3]}")) == [1, 3]
    assert jax_machine.settings == {"jax_cuda_visible_devices": "1,3"}


@pytest.mark.parametrize(
    ("tasks", "more", "options", "expected"),
    [
        (2, {}, "", [0, 1, 2, 3]),
        (8, {}, "", [1]),
        (8, {"CUDA_VISIBLE_DEVICES": "1"}, "", [0, 1, 2, 3]),
        (4, {}, ", devices: [gpu:2, gpu:3]", [2, 3]),
        (2, {"JAX_LOCAL_DEVICE_IDS": "0,2"}, "", [0, 2]),
    ],
)
def test_the_gpus_of_a_slurm_task(jax_machine, monkeypatch, tasks, more, options, expected):
    slurm = {"JOB_ID": 1, "STEP_NODELIST": "localhost", "STEP_NUM_NODES": 2, "PROCID": 1}
    for name, value in (slurm | {"NTASKS": tasks, "LOCALID": int(tasks > 2)}).items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    for name, value in more.items():
        monkeypatch.setenv(name, value)
    assert numbers(connect(f"{{name: jax, detect_cluster: true{options}}}")) == expected


@pytest.mark.parametrize(
    "options",
    [
        "deterministic: false, address: local, zone: null, project: null",
        "coordinator: 'localhost:1', processes: 2, process: 1",
    ],
)
def test_a_tpu_is_found_without_a_metadata_server(jax_machine, monkeypatch, options):
    monkeypatch.setattr(cloud_tpu_cluster, "running_in_cloud_tpu_vm", True)
    monkeypatch.delenv("TPU_SKIP_MDS_QUERY", raising=False)
    assert [device.platform for device in connect(f"{{name: tpu, {options}}}")] == ["tpu"] * 4
    jax_machine.metadata.assert_not_called()


@pytest.mark.parametrize(
    "options", ["address: 'grpc://localhost:1'", "address: a, zone: b, project: c"]
)
def test_a_recipe_for_a_remote_tpu_loads_and_is_refused_with_the_cure(jax_machine, options):
    stored = load_recipe("quickstart", [f"strategy={{name: tpu, {options}}}"])
    with pytest.raises(UsageError, match="TPU's own machine") as refusal:
        stored.strategy.connect()
    cure = [word.strip(";") for word in str(refusal.value).split() if "=" in word][:3]
    assert len(load_recipe(stored, cure).strategy.connect()) == 4


@pytest.mark.parametrize(
    ("strategy", "message"),
    [
        ("{name: tpu, devices: [gpu:0]}", "of the kind"),
        ("{name: jax, detect_cluster: true, devices: [cpu:0]}", "only GPUs"),
        ("{name: jax, coordinator: 'localhost:70000', processes: 2}", "expected host:port"),
    ],
)
def test_options_that_make_no_sense(strategy, message):
    with pytest.raises(RecipeError, match=message):
        load_recipe("quickstart", [f"strategy={strategy}"])
