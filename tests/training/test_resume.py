import errno
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest

import kdrop
from kdrop.errors import RunError, UsageError
from kdrop.runs._checkpoint import Checkpoint
from kdrop.runs._checkpointer import Checkpointer
from kdrop.training import Listener, _fit
from tests.helpers import assert_identical_runs, blobs, finish, start_python, wait_for_epoch
from tests.training.scenarios import SCENARIOS, write_scenarios

LONG = [
    "training.epochs=400",
    "training.checkpoint_seconds=0",
    "training.learning_rate.factor=0.999",
]


class Crash(BaseException):
    pass


@pytest.fixture(scope="module")
def unbroken(small, tmp_path_factory):
    return kdrop.train(small, LONG, out=tmp_path_factory.mktemp("unbroken"), quiet=True).path


@pytest.mark.slow
@pytest.mark.parametrize(
    ("number", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130), (signal.SIGTERM, 143)]
)
def test_resume_after_a_signal(small, unbroken, number, status):
    process = start_python("-m", "kdrop", "train", small, *LONG, "--out", "run")
    wait_for_epoch("run", 20, process)
    process.send_signal(number)
    _, messages = finish(process, status)
    assert "Traceback" not in messages
    assert ("kdrop train run --resume" in messages) == (number != signal.SIGKILL)
    assert_identical_runs(unbroken, kdrop.train("run", resume=True, quiet=True).path)


@pytest.mark.slow
@pytest.mark.parametrize("name", SCENARIOS)
def test_resume_in_the_middle_of_every_stage(name, monkeypatch):
    recipe = write_scenarios(Path())[name]
    expected = kdrop.train(recipe, quiet=True)
    stages, crashed = len({row["stage"] for row in expected.history}), set()

    class CrashOncePerStage(Listener):
        def on_steps_end(self, trainer):
            state = trainer.state
            if state.step >= 5 and state.epoch and state.stage not in crashed:
                crashed.add(state.stage)
                raise Crash

    monkeypatch.setattr(_fit, "_SECONDS_PER_CALL", 1e-12)
    monkeypatch.setattr(Checkpointer, "on_steps_end", Checkpointer.save)
    for _ in range(stages):
        with pytest.raises(Crash):
            kdrop.train(recipe, out="run", resume=True, quiet=True, listeners=[CrashOncePerStage()])
        assert Checkpoint.read(Path("run/checkpoint.npz")).state.step == 5
    assert_identical_runs(
        expected.path, kdrop.train(recipe, out="run", resume=True, quiet=True).path
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "victim",
    ["run.json", "recipe.yaml", "history.csv", "checkpoint.npz", "model.keras", "result.json"],
)
def test_resume_after_a_full_disk(small, small_run, victim, monkeypatch):
    replace = Path.replace

    def fail(self, target):
        if Path(target).name == victim:
            raise OSError(errno.ENOSPC, "No space left on device")
        return replace(self, target)

    with monkeypatch.context() as patched, pytest.raises(RunError, match="No space left.*--resume"):
        patched.setattr(Path, "replace", fail)
        kdrop.train(small, out="run", quiet=True)
    assert not list(Path("run").glob(".partial*"))
    assert_identical_runs(
        small_run.path, kdrop.train(small, out="run", resume=True, quiet=True).path
    )


@pytest.mark.slow
def test_a_failed_save_leaves_the_last_checkpoint(small_run, monkeypatch):
    shutil.copytree(small_run.path, "run")

    def half_write(self, path):
        path.write_bytes(b"PK")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Checkpoint, "write", half_write)
    with pytest.raises(RunError):
        kdrop.train("run", ["training.epochs=5"], resume=True, quiet=True)
    assert Checkpoint.read(Path("run/checkpoint.npz")).state.epoch == 4


@pytest.mark.slow
def test_more_epochs_extend_the_latest_run(small, small_run):
    short = kdrop.train(small, ["training.epochs=2"], quiet=True)
    assert kdrop.train(small, resume=True, quiet=True).path == short.path == Path("runs/small-1")
    assert_identical_runs(small_run.path, short.path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("model.layers.1.units=5", "model.layers.1.Dense.units was 16 and is now 5"),
        ("training.batch_size=5", "training.batch_size was 21"),
        ("seed=1", "seed was 0"),
        ("training.epochs=2", "has reached epoch 4"),
        ("data.path=other.npz", "the data has changed"),
    ],
)
def test_a_change_is_refused_by_name_and_harms_nothing(small_run, change, message):
    shutil.copytree(small_run.path, "run")
    np.savez("other.npz", **blobs() | {"y_test": np.zeros(67, int)})
    before = {file: file.read_bytes() for file in Path("run").glob("[a-z]*")}
    with pytest.raises(UsageError, match=message):
        kdrop.train("run", [change], resume=True)
    assert {file: file.read_bytes() for file in Path("run").glob("[a-z]*")} == before


@pytest.mark.slow
def test_the_data_may_move(small_run):
    shutil.copytree(small_run.path, "run")
    np.savez("moved.npz", **blobs())
    assert (
        kdrop.train(
            "run", ["data.path=moved.npz", "training.epochs=5"], resume=True, quiet=True
        ).result["epochs"]
        == 5
    )


def test_editing_the_saved_recipe_or_losing_the_checkpoint_cannot_replace_a_run(small_run):
    shutil.copytree(small_run.path, "run")
    recipe = Path("run/recipe.yaml")
    recipe.write_text(recipe.read_text().replace("batch_size: 21", "batch_size: 5"))
    with pytest.raises(UsageError, match="batch_size was 21"):
        kdrop.train("run", resume=True)
    Path("run/checkpoint.npz").unlink()
    with pytest.raises(UsageError, match="its checkpoint is gone"):
        kdrop.train("run", ["training.batch_size=21"], resume=True)
