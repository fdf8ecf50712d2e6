"""Whole commands and calls, small and large. Rewrites the tables in docs/performance.md.

    python -m scripts.benchmarks.commands [ROUNDS]

Where stock Keras can do the same work, a plain script that does it takes turns with kdrop.
"""

import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np

from scripts import pages
from scripts.benchmarks.loading import write_table
from scripts.benchmarks.racing import beside, duration, race

KDROP = (str(Path(sys.executable).with_name("kdrop")),)
PYTHON = (sys.executable, "-c")

TRAIN_ONE_STEP = (
    "train mnist 'data={name: arrays, path: digits.npz, scaling: unit}' training.epochs=1"
)
ONE_STEP = """
import keras, numpy as np
from keras.layers import Dense, Dropout, Flatten
data, bound = np.load("digits.npz"), keras.constraints.MaxNorm(15**0.5)
hidden = [layer for _ in "12" for layer in (Dense(800, "sigmoid", kernel_constraint=bound), Dropout(0.5))]
model = keras.Sequential([Flatten(), Dropout(0.2), *hidden, Dense(10, "softmax")])
model.compile(keras.optimizers.SGD(0.1, 0.5), "sparse_categorical_crossentropy")
model.fit(data["x"] / 255, data["y"], 100, validation_data=(data["x_test"] / 255, data["y_test"]))
model.save("stock.keras")
"""  # noqa: E501
PREDICT_TABLE = """
import sys, json, keras, numpy as np, pandas as pd
table, fitted = pd.read_csv(sys.argv[1]), json.load(open("table.keras.json"))["fitted"]["columns"]
x = np.column_stack([
    np.interp(table[name], c["knots"], c["heights"]) for name, c in fitted.items() if "knots" in c
] + [
    pd.get_dummies(pd.Categorical(table[name], c["categories"]))
    for name, c in fitted.items() if "categories" in c
]).astype("float32")
p = keras.saving.load_model("table.keras").predict(x, batch_size=4096, verbose=0)
pd.DataFrame(p).assign(prediction=p.argmax(axis=1)).to_csv(sys.stdout, index=False)
"""
SEEDS_RECIPE = """\
data: {name: arrays, path: small.npz, scaling: none}
model:
  layers:
    - &hidden {Dense: {units: 64, activation: relu}}
    - Dropout: {rate: 0.2}
    - *hidden
    - Dropout: {rate: 0.2}
    - Dense: {activation: softmax}
training: {epochs: 20, batch_size: 64, optimizer: Adam}
"""
SEEDS_LOOP = """
import os, sys
os.environ["KERAS_BACKEND"] = sys.argv[1]
import keras, numpy as np
from keras.layers import Dense, Dropout
data = np.load("small.npz")
for seed in range(10):
    keras.utils.set_random_seed(seed)
    hidden = [layer for _ in "12" for layer in (Dense(64, "relu"), Dropout(0.2))]
    model = keras.Sequential([*hidden, Dense(10, "softmax")])
    model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    held_out = data["x_test"], data["y_test"]
    model.fit(data["x"], data["y"], 64, 20, verbose=0, validation_data=held_out, validation_batch_size=1000)
    model.save("stock.keras")
"""  # noqa: E501

Call = Callable[[], object]


def command(*words: str, status: int = 0) -> Callable[[], bytes]:
    def run() -> bytes:
        shutil.rmtree("fresh", ignore_errors=True)
        done = subprocess.run(words, capture_output=True)
        if done.returncode != status:
            sys.exit(done.stderr.decode())
        return done.stdout

    return run


def kdrop_command(line: str, status: int = 0) -> Callable[[], bytes]:
    return command(*KDROP, *shlex.split(line), status=status)


def row(task: str, rounds: int, ours: Call, *stock: Call, warm_up: int = 0) -> list[str]:
    """Of several stock ways, the fastest counts."""
    contestants = {str(number): call for number, call in enumerate([ours, *stock])}
    own, *others = race(contestants, rounds, warm_up=warm_up).values()
    cells = [task, duration(own), beside(min(others), own) if others else ""]
    print(*cells, sep="; ", flush=True)
    return cells


def prepare() -> None:
    """Arrays, tables of three sizes, and a run of each kind."""
    rng = np.random.default_rng(0)
    x, y = rng.integers(0, 256, (100, 28, 28, 1), "uint8"), np.arange(100) % 10
    np.savez("digits.npz", x=x, y=y, x_test=x, y_test=y)
    x, y = rng.random((6000, 30), "float32"), np.arange(6000) % 10
    np.savez("small.npz", x=x[:5000], y=y[:5000], x_test=x[5000:], y_test=y[5000:])
    Path("small.yaml").write_text(SEEDS_RECIPE)
    for name, rows in (("one", 1), ("million", 10**6), ("train", 2000)):
        write_table(Path(), rows)
        Path("table.csv").rename(f"{name}.csv")
    Path("table.yaml").write_bytes(kdrop_command("init train.csv --label kind4")())
    kdrop_command("train table.yaml --out table")()
    kdrop_command("export table table.keras")()
    kdrop_command(f"{TRAIN_ONE_STEP} --out digits")()


def time_commands(rounds: int) -> Iterator[list[str]]:
    def timed(task: str, line: str, *stock: Call, status: int = 0) -> list[str]:
        return row(task, rounds, kdrop_command(line, status), *stock)

    yield timed("`--help`", "--help")
    yield timed("A recipe's mistake", "train mnist sead=1", status=2)
    yield timed("`init`, 2,000 rows", "init train.csv --label kind4")
    yield timed("`init`, a million rows", "init million.csv --label kind4")
    yield timed("`train mnist`, one step", TRAIN_ONE_STEP, command(*PYTHON, ONE_STEP))
    yield timed("`train`, the default for 2,000 rows", "train table.yaml --out fresh")
    for file, size in (("one.csv", "one row"), ("million.csv", "a million rows")):
        stock = command(*PYTHON, PREDICT_TABLE, file)
        yield timed(f"`predict`, {size}", f"predict table {file}", stock)
    yield timed("The same with `--coverage`", "predict table million.csv --coverage 0.9")
    yield timed("`predict --samples 50`, 2,000 rows", "predict table train.csv --samples 50")
    yield timed("`export` to ONNX", "export table table.onnx --force")
    yield timed("`report`", "report table")
    loops = [command(*PYTHON, SEEDS_LOOP, backend) for backend in ("tensorflow", "jax")]
    # One recipe alone would meet its baseline, so the ten runs are two variants of five seeds.
    seeds = "compare small.yaml model.layers.Dropout.rate=0.2,0.3 --seeds 5 --out fresh"
    yield timed("`compare`, ten runs of a small net", seeds, *loops)
    yield timed("The same with `--jobs 2`", f"{seeds} --jobs 2")


def time_calls(rounds: int) -> Iterator[list[str]]:
    import pandas as pd

    import kdrop

    run = kdrop.load("digits")
    stock = kdrop.to_inverted(run.model)
    for count, size, repeats in ((1, "one image", 101), (100_000, "100,000 images", rounds)):
        x = np.zeros((count, 28, 28, 1), "uint8")
        peer = (
            stock.predict_on_batch
            if count == 1
            else partial(stock.predict, batch_size=1024, verbose=0)
        )
        calls = partial(run.predict, x), partial(peer, x / np.float32(255))
        yield row(f"`Run.predict`, {size}", repeats, *calls, warm_up=1)
    frame, model = pd.read_csv("million.csv"), kdrop.DropoutClassifier()
    labels = frame.pop("kind4")
    fit = partial(model.fit, frame[:2000], labels[:2000])
    yield row("`DropoutClassifier.fit`, 2,000 rows", 1, fit)
    yield row("The same again", rounds, fit)
    for count, size, repeats in ((1, "one row", 101), (10**6, "a million rows", rounds)):
        call = partial(model.predict_proba, frame[:count])
        yield row(f"`predict_proba`, {size}", repeats, call, warm_up=1)


def main(rounds: int) -> None:
    prepare()
    peer = "Stock Keras (times as long)"
    pages.publish(
        "performance.md", "commands", ["Command", "kdrop", peer], [*time_commands(rounds)]
    )
    pages.publish("performance.md", "calls", ["Call", "kdrop", peer], [*time_calls(rounds)])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        main(int(sys.argv[1]) if sys.argv[1:] else 3)
