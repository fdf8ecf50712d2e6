"""Run folders that released versions wrote must keep working. Add one for each format; edit none."""

import shutil

import pytest

import kdrop
from kdrop.runs._folder import FORMAT_VERSION
from tests.helpers import ROOT


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_run_predicts_and_resumes(version):
    run = kdrop.load(shutil.copytree(ROOT / f"tests/stored/format-{version}", "run"))
    stored = run.history
    assert run.evaluate()["log_loss"] == pytest.approx(run.result["test_log_loss"], rel=1e-4)
    *earlier, last = kdrop.train("run", ["training.epochs=4"], resume=True, quiet=True).history
    assert earlier == stored
    assert last["loss"] < stored[-1]["loss"]
