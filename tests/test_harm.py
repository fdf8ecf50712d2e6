"""No command harms what it did not write, loses a finished run, or fails without a word."""

import os
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import pytest

import kdrop
from kdrop.errors import Diverged, Interrupted, UsageError
from tests.helpers import blobs, finish, kdrop_command, start_python

X = blobs()["x_test"]


def content(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


@pytest.fixture
def run(small_run):
    return Path(shutil.copytree(small_run.path, "run"))


@pytest.mark.parametrize(
    "target",
    ["other/model.keras", "run/preprocessing", "run/report.html", "mine.keras", "notes", "."],
)
def test_even_a_forced_export_replaces_only_an_export(run, target):
    shutil.copytree(run, "other")
    Path("mine.keras").write_text("a model of the user's own")
    Path("notes.json").write_text('{"mine": true}')
    before = content(".")
    assert "error: " in kdrop_command("export", run, target, "--force", status=2).stderr
    assert content(".") == before


@pytest.mark.slow
def test_an_export_that_was_added_to_or_changed_is_kept(run):
    for name, file in (("saved", "saved/assets/notes.txt"), ("one.keras", "one.keras")):
        kdrop_command("export", run, name)
        kdrop_command("export", run, name, "--force")
        Path(file).write_text("mine")
        kdrop_command("export", run, name, "--force", status=2)
        assert Path(file).read_text() == "mine"


def test_what_a_killed_command_left_goes_with_the_next(run):
    Path(".partial-999999999-saved/variables").mkdir(parents=True)
    Path(f".partial-{os.getppid()}-busy").touch()
    kdrop_command("export", run, "one.keras")
    assert [file.name for file in Path().glob(".partial*")] == [f".partial-{os.getppid()}-busy"]


@pytest.mark.parametrize("name", ["tensorboard", ".lock"])
def test_a_received_run_writes_through_no_link(run, name):
    Path("elsewhere").mkdir()
    Path("elsewhere/events.out.tfevents.1").write_text("mine")
    (run / name).unlink(missing_ok=True)
    (run / name).symlink_to(Path("elsewhere").resolve())
    with pytest.raises(UsageError, match="leads out of run"):
        kdrop.train(run, ["training.tensorboard=true"], resume=True)
    assert content("elsewhere") == {Path("elsewhere/events.out.tfevents.1"): b"mine"}


class AfterEpochSix(kdrop.training.Listener):
    def __init__(self, act):
        self.act = act

    def on_epoch_end(self, trainer, record):
        if record.epoch == 6:
            self.act()


def extend(run, act):
    kdrop.train(run, ["training.epochs=9"], resume=True, quiet=True, listeners=[AfterEpochSix(act)])


@pytest.mark.slow
def test_a_finished_run_stays_finished_when_more_epochs_fail(run, small_run):
    def diverge():
        raise Diverged("lost")

    with pytest.raises(Diverged):
        extend(run, diverge)
    kept = kdrop.load(run)
    assert kept.result == small_run.result
    assert kept.history == small_run.history
    np.testing.assert_array_equal(kept.predict(X), small_run.predict(X))


@pytest.mark.slow
def test_a_run_that_is_stopped_on_its_way_to_more_epochs_still_predicts(run, small_run):
    with pytest.raises(Interrupted):
        extend(run, lambda: signal.raise_signal(signal.SIGTERM))
    assert not (run / "result.json").exists()
    with pytest.warns(UserWarning, match="the model of epoch 4"):
        np.testing.assert_array_equal(kdrop.load(run).predict(X), small_run.predict(X))
    assert kdrop.train(run, resume=True, quiet=True).result["epochs"] == 9
    assert not (run / "earlier-result.json").exists()


@pytest.mark.slow
def test_training_outlives_whoever_reads_its_output(small):
    process = start_python("-m", "kdrop", "train", small, "--out", "piped")
    process.stderr.readline()
    process.stderr.close()
    process.stdout.close()
    assert process.wait(120) == 0
    assert kdrop.load("piped").result["epochs"] == 4


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_is_one_line():
    script = "import os; os.dup2(os.open('/dev/full', os.O_WRONLY), 1); from kdrop.cli import main; main(['init', 'mnist'])"
    _, err = finish(start_python("-c", script), status=1)
    assert err == "error: cannot write the output: No space left on device\n"


def test_labels_cannot_steer_the_terminal():
    np.savez("odd.npz", x=np.arange(40.0), y=["\x1b[2Ja", "b\x07"] * 20)
    assert not {"\x1b", "\x07"} & set(kdrop_command("init", "odd.npz").stderr)


@pytest.mark.parametrize("text", ["", "a,b\n1,2\n", "stage,epoch,loss\n", "\0"])
def test_a_damaged_history_is_named(run, text):
    (run / "history.csv").write_text(text)
    assert "history.csv" in kdrop_command("report", run, status=2).stderr
