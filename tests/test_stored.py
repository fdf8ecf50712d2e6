"""What released versions wrote must keep working. Add folders for each format; edit none."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import kdrop
from kdrop.runs._folder import FORMAT_VERSION
from tests.helpers import ROOT, csv_rows, kdrop_command

STORED = ROOT / "tests/stored"
DATA = {
    "digits": None,
    "table": "creatures.csv",
    "silent-noise": "creatures.csv",
    "regression": "creatures.csv",
    "pictures": "pictures",
    "pretrained": "bits.npz",
    "unfinished": "bits.npz",
    "ensemble": "creatures.csv",
}
FINISHED = [
    (int(result.parts[-3].removeprefix("format-")), result.parent.name)
    for result in sorted(STORED.glob("format-*/*/result.json"))
]


def copy_of(version, kind):
    """The folder, and the option that says where its data now is."""
    shutil.copytree(STORED / f"format-{version}" / kind, "run")
    return [f"data.path={STORED / 'data' / DATA[kind]}"] if DATA.get(kind) else []


def test_the_current_format_is_among_them():
    assert max(version for version, _ in FINISHED) == FORMAT_VERSION


@pytest.mark.parametrize(("version", "kind"), FINISHED)
def test_a_finished_run_gives_its_scores_again(version, kind):
    run = kdrop.load("run", copy_of(version, kind))
    stored = {key: value for key, value in run.result.items() if key.startswith("test_")}
    found = {f"test_{name}": value for name, value in run.evaluate().items()}
    assert {key: found[key] for key in stored} == pytest.approx(stored, rel=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(("version", "kind"), FINISHED)
def test_a_finished_run_predicts_reports_exports_and_resumes(version, kind):
    moved = copy_of(version, kind)
    run = kdrop.load("run", moved)
    test, history = run.test_split(), run.history
    expected = run.predict(test.inputs)
    if moved:
        printed = kdrop_command("predict", "run", moved[0].partition("=")[2], "--samples", 2)
        assert "prediction" in csv_rows(printed.stdout)[0]
    assert "Co-adaptation" in kdrop.write_report("run", moved).read_text()
    assert json.loads(run.export("model.keras").read_text())["classes"] == run.classes
    as_stored = [*moved, f"training.recalibrate_batch_norm={version > 1}"]
    again = kdrop.train("run", as_stored, resume=True, quiet=True)
    assert again.result["format_version"] == FORMAT_VERSION
    np.testing.assert_allclose(again.predict(test.inputs), expected, rtol=1e-5, atol=1e-6)
    *earlier, last = kdrop.train("run", ["training.epochs=4"], resume=True, quiet=True).history
    assert earlier == history
    assert last["loss"] < history[-3]["loss"]


def test_a_run_stopped_in_the_middle_of_an_epoch_ends_as_an_unbroken_one():
    resumed = kdrop.train("run", copy_of(1, "unfinished"), resume=True, quiet=True)
    unbroken = kdrop.load(STORED / "format-1/comparison/unfinished/seed-0")
    for found, expected in zip(resumed.model.weights, unbroken.model.weights, strict=True):
        np.testing.assert_allclose(found.numpy(), expected.numpy(), atol=1e-5)


@pytest.mark.slow
def test_a_stored_pretraining_can_be_reused():
    changes = [*copy_of(1, "pretrained"), "pretraining.reuse=run"]
    run = kdrop.train("run/recipe.yaml", changes, quiet=True)
    assert run.result["test_log_loss"] == pytest.approx(
        kdrop.load("run").result["test_log_loss"], rel=1e-4
    )


@pytest.mark.slow
def test_a_stored_comparison_reports_and_takes_another_seed():
    copy_of(1, "comparison")
    before = csv_rows(Path("run/comparison.csv").read_text())
    assert "unfinished without dropout" in kdrop.write_report("run").read_text()
    grown = kdrop.compare(STORED / "data/unfinished.yaml", seeds=2, out="run", quiet=True)
    for row, variant in zip(before, grown.variants, strict=True):
        assert (row["variant"], len(variant.runs)) == (variant.label, 2)
        assert variant.runs[0].scores["test_error_rate"] == float(row["mean"])
