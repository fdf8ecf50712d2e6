import csv
import io
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from click.testing import CliRunner
from PIL import Image

from kdrop.cli import main
from kdrop.runs._checkpoint import Checkpoint

ROOT = Path(__file__).parents[1]

# 250 examples in batches of 21 make 12 steps an epoch, the last one short.
SMALL = """\
data: {name: arrays, path: blobs.npz, scaling: none}
model:
  kernel_initializer: {RandomNormal: {stddev: 1}}
  layers:
    - Dropout: {rate: 0.2}
    - Dense: {units: 16, activation: sigmoid}
    - Dropout: {rate: 0.5}
    - Dense: {units: 8, activation: sigmoid}
    - Dropout: {rate: 0.1}
    - Dense: {units: 3, activation: softmax}
training:
  epochs: 4
  batch_size: 21
  learning_rate: {ExponentialDecay: {initial: 4, factor: 0.9}}
  momentum: {MomentumRamp: {start: 0.5, end: 0.8, epochs: 3}}
  max_norm: {length: 3.5}
"""


def blobs(shape=(12,), train=250, test=67):
    rng = np.random.default_rng(0)
    centres = rng.integers(0, 2, (3, *shape))
    y = np.arange(train + test) % 3
    x = (centres[y] + rng.normal(0, 0.3, (len(y), *shape))).clip(0, 1).astype("float32")
    return {"x_train": x[:train], "y_train": y[:train], "x_test": x[train:], "y_test": y[train:]}


def write_images(root, count=12):
    """Noisy red and blue pictures of differing sizes, in class folders."""
    rng = np.random.default_rng(0)
    for name, colour in (("red", [150, 0, 0]), ("blue", [0, 0, 150])):
        (root / name).mkdir(parents=True)
        for i in range(count):
            pixels = colour + rng.integers(0, 100, (20 + i, 24, 3))
            Image.fromarray(pixels.astype("uint8")).save(root / name / f"{i}.png")
    return root


def numpy(tensor):
    import keras

    return keras.ops.convert_to_numpy(tensor)


def kdrop_command(*arguments, status=0):
    """Run the command line in this process."""
    result = CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def start_python(*arguments, env=None, **options):
    environment = {key: value for key, value in os.environ.items() if key != "KERAS_BACKEND"}
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        env=environment | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )


def finish(process, status=0, seconds=300):
    try:
        out, err = process.communicate(timeout=seconds)
    finally:
        process.kill()
    assert status is None or process.returncode == status, err[-3000:]
    return out, err


def wait_for_epoch(folder, epoch, process):
    history, deadline = Path(folder, "history.csv"), time.monotonic() + 120
    while not (history.exists() and len(history.read_text().splitlines()) > epoch):
        assert process.poll() is None, process.communicate()[1]
        assert time.monotonic() < deadline
        time.sleep(0.01)


def free_ports(count):
    servers = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [server.getsockname()[1] for server in servers]
    for server in servers:
        server.close()
    return ports


def csv_rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def assert_identical_runs(first, second):
    """Every variable to the bit, and every history row but for its time."""
    ours, theirs = (Checkpoint.read(Path(run, "checkpoint.npz")) for run in (first, second))
    np.testing.assert_equal(ours.variables, theirs.variables)
    np.testing.assert_equal(
        *(saved.state.best and vars(saved.state.best) for saved in (ours, theirs))
    )
    rows = [
        [row | {"seconds": ""} for row in csv_rows(Path(run, "history.csv").read_text())]
        for run in (first, second)
    ]
    assert rows[0] == rows[1]
