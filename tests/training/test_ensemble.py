import json
from pathlib import Path

import numpy as np
import pytest

import kdrop
from kdrop.errors import RecipeError
from kdrop.inference._ensemble import members_of
from tests.helpers import blobs, csv_rows, kdrop_command

pytestmark = pytest.mark.slow

OUT = {"Dense": {"units": 3, "activation": "softmax"}}


@pytest.fixture(scope="module")
def run(small, tmp_path_factory):
    """On labels that can only be learned by heart."""
    folder, rng = tmp_path_factory.mktemp("ensemble"), np.random.default_rng(0)
    np.savez(folder / "noise.npz", x=rng.normal(size=(150, 40)), y=rng.integers(3, size=150))
    changes = {
        "data.path": folder / "noise.npz",
        "ensemble.folds": 3,
        "model": {
            "kernel_initializer": None,
            "layers": [
                {"Dense": {"units": 64, "activation": "relu"}},
                {"Dropout": {"rate": 0.1}},
                OUT,
            ],
        },
        "training": {
            "epochs": 25,
            "learning_rate": 0.3,
            "calibrate": False,
            "max_norm": {"length": 1},
        },
    }
    return kdrop.train(small, changes, out=folder / "run", quiet=True)


def test_each_member_learns_all_but_its_own_fold(run):
    data, held_out = (
        np.load(run.recipe.data.path),
        csv_rows((run.path / "held-out.csv").read_text()),
    )
    assert sorted(int(row["row"]) for row in held_out) == [*range(1, 151)]
    folds = np.array([row["split"] for row in sorted(held_out, key=lambda row: int(row["row"]))])
    wrong = 0
    for number, member in enumerate(members_of(run.model), 1):
        is_right = member.predict_on_batch(data["x"]).argmax(axis=1) == data["y"]
        own = folds == f"fold {number}"
        assert is_right[~own & (folds != "test")].mean() > 0.95 > 0.6 > is_right[own].mean()
        assert np.linalg.norm(member.get_weights()[0], axis=0).max() == pytest.approx(1, 1e-4)
        wrong += (~is_right[own]).sum()
    assert run.result["validation_errors"] == wrong


def test_the_answer_is_the_members_mean_and_they_take_the_samples_in_turn(run):
    x = np.load(run.recipe.data.path)["x"][:20]
    each = np.stack([member.predict_on_batch(x) for member in members_of(run.model)])
    np.testing.assert_allclose(run.predict(x), each.mean(axis=0), atol=1e-6)
    samples, summary = run.sample(x, 600), run.uncertainty(x, 600)
    np.testing.assert_allclose(samples[1::3].mean(axis=0), each[1], atol=0.1)
    np.testing.assert_allclose(summary.sd, samples.std(axis=0), atol=1e-4)
    np.testing.assert_allclose(
        summary.mutual_information, kdrop.averaging.mutual_information(samples), atol=1e-4
    )


def test_it_reports_and_exports(run):
    assert "is the average of 3 nets" in kdrop.write_report(run.path).read_text()
    assert json.loads(run.export("model.keras").read_text())["classes"] == run.classes


def test_each_member_keeps_its_own_best_epoch(run):
    class Scores(kdrop.training.Listener):
        by_epoch = []  # noqa: RUF012

        def on_epoch_end(self, trainer, record):
            self.by_epoch.append(trainer.score_members(trainer.stage.monitored))

    changes = {"training.early_stopping": {"patience": 4}, "split.validation": 9}
    stopped = kdrop.train(run.recipe, changes, quiet=True, listeners=[Scores()])
    best = np.argmin(Scores.by_epoch, axis=0) + 1
    assert stopped.result["member_epochs"] == best.tolist()
    assert stopped.result["epochs"] == best.max() + 4
    data, held_out = (
        np.load(run.recipe.data.path),
        csv_rows((stopped.path / "held-out.csv").read_text()),
    )
    assert stopped.result["validation_examples"] == 9
    assert {row["split"] for row in held_out} == {"validation", "test"}
    assert len(set(best)) > 1
    assert stopped.predict(data["x"]).shape == (150, 3)


@pytest.mark.parametrize(
    "changes",
    [
        {"pretraining": {"rbms": [{"epochs": 1, "learning_rate": 0.1}]}},
        {
            "data.path": "images.npz",
            "augmentation": {"crop": 4, "mirror": True},
            "training.resident_megabytes": 0,
            "model.layers": [
                {"RandomGroupConv2D": {"filters": 4, "kernel_size": 2, "groups": 2}},
                {"Reshape": {"target_shape": [9, 4]}},
                {"GRU": {"units": 4}},
                OUT,
            ],
            "model.kernel_initializer": None,
        },
    ],
    ids=["pretrained", "streamed and recurrent"],
)
def test_any_recipe_can_be_an_ensemble(small, changes):
    np.savez("images.npz", **blobs((5, 5, 4)))
    run = kdrop.train(
        small, changes | {"ensemble.folds": 2, "training.learning_rate": 1}, quiet=True
    )
    assert run.history[-1]["loss"] < 0.95 * run.history[-4]["loss"]
    assert run.evaluate()["log_loss"] == pytest.approx(run.result["test_log_loss"], rel=1e-4)


def test_what_would_tie_the_members_together_is_refused(small):
    changes = ["ensemble.folds=2", "training.optimizer=Lamb", "training.momentum=null"]
    with pytest.raises(RecipeError, match="tie an ensemble's members together"):
        kdrop.train(small, changes)
    assert (
        "too few for 100 folds"
        in kdrop_command("train", small, "ensemble.folds=100", "split.train=50", status=2).stderr
    )
    assert not Path("runs").exists()
