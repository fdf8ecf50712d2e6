from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import kdrop
from kdrop.errors import RecipeError
from kdrop.tasks import Classification, Regression
from tests.helpers import csv_rows, kdrop_command

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("weights", [None, RNG.random(300)], ids=["plain", "weighted"])
def test_class_scores_are_scikit_learns(classes, weights):
    labels, chances = RNG.integers(classes, size=300), RNG.dirichlet(np.ones(classes), 300)
    found = Classification([*"abcd"][:classes]).score(chances, labels, weights)
    answers, by = chances.argmax(axis=1), {"sample_weight": weights}
    ranked = (labels, chances[:, 1]) if classes == 2 else (np.eye(classes)[labels], chances)
    expected = {
        "log_loss": metrics.log_loss(labels, chances, **by),
        "balanced_accuracy": metrics.balanced_accuracy_score(labels, answers, **by),
        "f1": metrics.f1_score(
            labels, answers, average="binary" if classes == 2 else "macro", **by
        ),
        "roc_auc": metrics.roc_auc_score(*ranked, **by),
        "average_precision": metrics.average_precision_score(*ranked, **by),
        "precision/b": metrics.precision_score(labels, answers, average=None, **by)[1],
        "recall/a": metrics.recall_score(labels, answers, average=None, **by)[0],
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("labels", "positive"),
    [(["ok"] * 3 + ["fraud"], "fraud"), ([1, 1, 1, 0], "1"), (["Yes", "Yes", "no"], "Yes")],
)
def test_the_positive_class_is_the_one_so_named_or_else_the_rarer(labels, positive):
    task = Classification.fit(np.array(labels), None)
    assert task.classes[task.positive] == positive


def test_targets_far_from_zero_keep_their_differences():
    targets = 1.7e12 + 1000 * RNG.normal(size=100)
    task = Regression.fit(targets, None)
    encoded = task.encode_targets(targets)
    assert encoded.std() == pytest.approx(1)
    assert task.score(encoded / 2, encoded)["r2"] == pytest.approx(0.75)


@pytest.fixture
def fraud():
    """One row in 25 is positive, with a probability that is known."""
    rng = np.random.default_rng(0)
    a = rng.normal(size=6000)
    y = np.where(rng.random(6000) < 1 / (1 + np.exp(3.7 - a)), "fraud", "ok")
    pd.DataFrame({"a": a, "y": y, "w": np.where(y == "ok", 1, 5)}).to_csv("t.csv", index=False)
    return kdrop.Recipe.from_dict(
        {
            "data": {"name": "table", "path": "t.csv", "label": "y", "ignore": ["w"]},
            "split": {"validation": 0.3},
            "model": {"layers": [{"Dense": {"units": 2, "activation": "softmax"}}]},
            "training": {"epochs": 15, "optimizer": "Adam", "learning_rate": 0.02},
        }
    )


@pytest.mark.slow
def test_a_rare_class_is_learned_and_weights_leave_its_probability_true(fraud):
    plain = kdrop.train(fraud, quiet=True)
    assert plain.result["learned"]
    assert plain.result["test_recall/fraud"] < 0.1 < 0.7 < plain.result["test_roc_auc"]
    balanced = kdrop.train(fraud, {"training.class_weight": "balanced"}, quiet=True)
    assert balanced.result["test_recall/fraud"] > 0.55
    assert balanced.predict("t.csv")[:, 0].mean() == pytest.approx(0.04, abs=0.012)
    by_row = kdrop.train(fraud, {"data.weight": "w"}, quiet=True)
    assert by_row.predict("t.csv")[:, 0].mean() > 0.12


@pytest.mark.slow
def test_a_threshold_is_chosen_on_held_out_rows_and_saved(fraud):
    changes = {"training.threshold": "f1", "training.score": "average_precision"}
    changes["training.early_stopping"] = {"patience": 20}
    run = kdrop.train(fraud, changes, quiet=True)
    best = max(run.history, key=lambda row: row["validation_average_precision"])
    assert run.result["best_epoch"] == best["epoch"]
    assert run.result["test_f1"] > 0.1
    rows = csv_rows(kdrop_command("predict", run.path, "t.csv").stdout)
    flagged = [float(row["p_fraud"]) >= run.task.threshold for row in rows]
    assert [row["prediction"] == "fraud" for row in rows] == flagged
    held_out = csv_rows(Path(run.path, "held-out.csv").read_text())
    assert len(held_out) == 1200 + 1440
    assert all(rows[int(row["row"]) - 2]["prediction"] == row["prediction"] for row in held_out)
    assert "fraud  " in kdrop_command("evaluate", run.path).stdout


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"training.score": "auc"}, "did you mean 'roc_auc'"),
        ({"training.threshold": "roc_auc"}, "choose from error_rate"),
        ({"training.threshold": "f1", "split.validation": None}, "needs a validation split"),
        ({"training.class_weight": {"Fraud": 9}}, "did you mean 'fraud'"),
        ({"training.class_weight": "balanced", "data.label": "a"}, "no classes to weigh"),
    ],
)
def test_a_setting_that_does_not_suit_the_data(fraud, change, message):
    with pytest.raises(RecipeError, match=message):
        kdrop.train(fraud, change)
