"""Time whole commands, and `Run.predict`: python scripts/benchmarks/commands.py [ROUNDS]

Where stock Keras can do the same work, a plain script that does it takes turns with kdrop.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np
from loading import write_table

KDROP = (str(Path(sys.executable).with_name("kdrop")),)
PYTHON = (sys.executable, "-c")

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


def command(*words: str, status: int = 0) -> Callable[[], bytes]:
    def run() -> bytes:
        done = subprocess.run(words, capture_output=True)
        if done.returncode != status:
            sys.exit(done.stderr.decode())
        return done.stdout

    return run


def race(task: str, rounds: int, **contestants: Callable[[], object]) -> None:
    seconds: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(rounds):
        for name, run in contestants.items():
            began = time.perf_counter()
            run()
            seconds[name].append(time.perf_counter() - began)
    medians = (f"{name} {statistics.median(times):.3g} s" for name, times in seconds.items())
    print(f"{task}: {'; '.join(medians)}", flush=True)


def prepare() -> None:
    """One batch of images; tables of one row and of a million; and a run on such a table."""
    x, y = np.random.default_rng(0).integers(0, 256, (100, 28, 28, 1), "uint8"), np.arange(100) % 10
    np.savez("digits.npz", x=x, y=y, x_test=x, y_test=y)
    for name, rows in (("one", 1), ("million", 10**6), ("train", 2000)):
        write_table(Path(), rows)
        Path("table.csv").rename(f"{name}.csv")
    Path("table.yaml").write_bytes(command(*KDROP, "init", "train.csv", "--label", "kind4")())
    command(*KDROP, "train", "table.yaml", "training.epochs=1", "--out", "table")()
    command(*KDROP, "export", "table", "table.keras")()


def time_commands(rounds: int) -> None:
    race("--help", rounds, kdrop=command(*KDROP, "--help"))
    race("a recipe error", rounds, kdrop=command(*KDROP, "train", "mnist", "sead=1", status=2))
    one_step = ("data={name: arrays, path: digits.npz, scaling: unit}", "training.epochs=1")
    race(
        "train one step, evaluate and save",
        rounds,
        kdrop=command(*KDROP, "train", "mnist", *one_step),
        keras=command(*PYTHON, ONE_STEP),
    )
    for file in ("one.csv", "million.csv"):
        race(
            f"predict {file}",
            rounds,
            kdrop=command(*KDROP, "predict", "table", file),
            keras=command(*PYTHON, PREDICT_TABLE, file),
        )


def time_calls(rounds: int) -> None:
    import kdrop

    run = kdrop.load("runs/mnist-1")
    stock = kdrop.to_inverted(run.model)
    for count in (1, 100_000):
        x = np.zeros((count, 28, 28, 1), "uint8")
        scaled = x / np.float32(255)
        race(
            f"Run.predict, {count:,} images",
            rounds if count > 1 else 101,
            kdrop=partial(run.predict, x),
            predict=partial(stock.predict, scaled, batch_size=1024, verbose=0),
            **({"predict_on_batch": partial(stock.predict_on_batch, scaled)} if count == 1 else {}),
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        prepare()
        for timing in (time_commands, time_calls):
            timing(int(sys.argv[1]) if sys.argv[1:] else 3)
