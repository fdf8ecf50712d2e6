import ipaddress
import os
import signal
import socket
from pathlib import Path

import hypothesis
import numpy as np
import pytest

from kdrop import backend
from tests.helpers import SMALL, blobs

backend.start()

import keras  # noqa: E402

import kdrop  # noqa: E402

if keras.backend.backend() == "tensorflow":
    import tensorflow as tf

    tf.config.set_visible_devices([], "GPU")
    tf.config.set_logical_device_configuration(
        tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
    )

# A shell's background job starts with Ctrl-C ignored, and would hand that on to our processes.
signal.signal(signal.SIGINT, signal.default_int_handler)

hypothesis.settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=60, database=None
)
hypothesis.settings.load_profile("quick")


@pytest.fixture(autouse=True, scope="session")
def private_folders(tmp_path_factory):
    os.environ["KDROP_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["TFDS_DATA_DIR"] = str(tmp_path_factory.mktemp("tfds"))


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test has its own working folder and seed, and cannot look up any other host."""
    resolve = socket.getaddrinfo

    def only_loopback(host, *args, **kwargs):
        if host != "localhost" and not (
            host[0].isdigit() and ipaddress.ip_address(host).is_loopback
        ):
            pytest.fail(f"a test tried to reach {host}")
        return resolve(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    monkeypatch.chdir(tmp_path)
    keras.utils.set_random_seed(0)


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("KDROP_TEST_DATA")
    if not folder:
        pytest.skip("KDROP_TEST_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    """A recipe for a small dropout net on 12 features and 3 classes."""
    folder = tmp_path_factory.mktemp("small")
    np.savez(folder / "blobs.npz", **blobs())
    (folder / "small.yaml").write_text(SMALL)
    return folder / "small.yaml"


@pytest.fixture(scope="session")
def small_run(small, tmp_path_factory):
    return kdrop.train(small, out=tmp_path_factory.mktemp("small_run"), quiet=True)


@pytest.fixture(scope="session")
def digits_run(tmp_path_factory):
    changes = ["training.epochs=4", "model.layers.2.units=64", "model.layers.4.units=64"]
    return kdrop.train("quickstart", changes, out=tmp_path_factory.mktemp("digits"), quiet=True)
