"""Cross-validation, sweeps, and runs side by side."""

import re
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest

import kdrop
from kdrop.data import Splitting
from kdrop.data._preparation import prepare
from kdrop.training.tensorflow_engine import TensorFlowEngine
from kdrop_plugins.datasets.arrays import Arrays
from kdrop_plugins.datasets.table import Table
from tests.helpers import assert_identical_runs, csv_rows, kdrop_command

RATES = ["training.learning_rate=1e-4,4", "training.epochs=2"]


def counting(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args: calls.append(1) or original(*args))
    return calls


@pytest.mark.slow
def test_folds_choose_by_validation_and_share_the_data_and_the_compiling(small, monkeypatch):
    loads, compiles = (
        counting(monkeypatch, Arrays, "load"),
        counting(monkeypatch, TensorFlowEngine, "compile_training"),
    )
    output = kdrop_command("compare", small, *RATES, "--folds", 3, "--out", "cv")
    assert len(loads) == 1 >= len(compiles)
    assert re.search("learning_rate=4 +3 .*best on validation", output.stdout)
    assert "Run 6 of 6: training.learning_rate=4, seed 0, fold 3" in output.stderr
    assert "nothing to resume" not in output.stderr
    files = Path("cv/training.learning_rate=4").glob("*/held-out.csv")
    assert sorted(int(row["row"]) for file in files for row in csv_rows(file.read_text())) == [
        *range(1, 251)
    ]
    best = kdrop.recipe.load_recipe("cv/best.yaml")
    assert (best.training.learning_rate, best.split.folds) == (4, None)
    alone = kdrop.train("cv/training.learning_rate=4/seed-0-fold-2", out="alone", quiet=True)
    assert_identical_runs(alone.path, "cv/training.learning_rate=4/seed-0-fold-2")


def test_folds_by_time_learn_only_from_the_past():
    pd.DataFrame({"t": range(100), "y": np.arange(100) % 2}).to_csv("t.csv", index=False)
    for fold in (1, 3):
        rows = prepare(
            Table(path="t.csv", label="y"), Splitting(time="t", folds=3, fold=fold), 1
        ).rows
        assert (len(rows["train"]), len(rows["validation"])) == (20 * fold, 20)
        assert rows["train"].max() < rows["validation"].min() < rows["test"].min()


@pytest.mark.slow
def test_a_sweep_over_sizes_is_paired_at_each_with_equal_steps():
    changes = [
        "split.train=20,400",
        "model.layers.Dropout.rate=0,0.3",
        "training.steps_per_epoch=7",
        "training.epochs=1",
    ]
    comparison = kdrop.compare(
        "quickstart",
        [*changes, "model.layers.2.units=16", "model.layers.4.units=16"],
        seeds=1,
        out="c",
        quiet=True,
    )
    lines = comparison.lines
    assert [line.difference for line in lines] == [
        None,
        lines[1].mean - lines[0].mean,
        None,
        lines[3].mean - lines[2].mean,
    ]
    assert comparison.best is None
    runs = [Path("c", variant.runs[0].folder) for variant in comparison.variants]
    assert {
        int(np.load(run / "checkpoint.npz")["last/train/optimizer/iteration"]) for run in runs
    } == {7}
    (panel,) = comparison.sweep().axes
    assert (panel.get_xlabel(), len(panel.lines)) == ("split.train", 4)
    page = kdrop.write_report("c").read_text()
    assert re.findall("<h2>(.*)</h2>", page) == [
        "The sweep",
        "Learning curves",
        "First-layer filters",
        "Runs",
    ]
    assert page.count("<a href") == 4


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["loky", "dask"])
def test_jobs_give_what_one_at_a_time_does(small, backend, request):
    serial = kdrop.compare(small, RATES, seeds=1, out="serial", quiet=True)
    if backend == "dask":
        from dask.distributed import Client

        client = Client(n_workers=2, threads_per_worker=1, dashboard_address=None, host="127.0.0.1")
        request.addfinalizer(client.close)
    with joblib.parallel_config(backend):
        parallel = kdrop.compare(small, RATES, seeds=1, jobs=2, out="parallel", quiet=True)
    assert parallel.lines == serial.lines
    for variant in serial.variants:
        assert_identical_runs(
            *(Path(root, variant.runs[0].folder) for root in ("serial", "parallel"))
        )
