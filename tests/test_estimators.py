import gc
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import tensorflow as tf
from sklearn.base import clone
from sklearn.inspection import permutation_importance
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from kdrop import DropoutClassifier, DropoutRegressor
from kdrop.training.tensorflow_engine import TensorFlowEngine
from tests.helpers import csv_rows, kdrop_command

pytestmark = pytest.mark.slow


def linear(layer):
    """The checks fit hundreds of times, so they get a net that needs no compiling."""
    training = {
        "epochs": 3,
        "steps_per_epoch": 15,
        "batch_size": 64,
        "optimizer": "Adam",
        "learning_rate": 0.1,
        "xla": False,
    }
    return {"model": {"layers": [{"Dense": layer}]}, "training": training}


EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": "batches are drawn by row, so a weight of 2 is not two rows",
    "check_methods_sample_order_invariance": "it asks for more digits than float32 has, and without AVX-512 a batch's last rows round otherwise",
}


@parametrize_with_checks(
    [DropoutClassifier(linear({"activation": "softmax"})), DropoutRegressor(linear({}))],
    expected_failed_checks=lambda _: EXPECTED_FAILURES,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_order_of_rows_changes_only_the_last_bits():
    rng = np.random.default_rng(0)
    x, order = rng.uniform(0, 3, (20, 3)), rng.permutation(20)
    model = DropoutClassifier(linear({"activation": "softmax"})).fit(x, x[:, 0].astype(int))
    np.testing.assert_allclose(model.predict_proba(x[order]), model.predict_proba(x)[order], 1e-6)


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    town, size = rng.choice(["Oslo", "Rome", None], 400), rng.normal(size=400)
    notes = np.array(["a very good one", "a very bad one"])[rng.integers(2, size=400)]
    return pd.DataFrame(
        {
            "town": pd.Categorical(town),
            "size": np.where(rng.random(400) < 0.1, np.nan, size),
            "sold": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(9000, size=400), "h"),
            "notes": [f"{note} {i}" for i, note in enumerate(notes)],
            "code": [f"k{i}" for i in rng.integers(70, size=400)],
        }
    )


@pytest.fixture(scope="module")
def labels(frame):
    return pd.Series(
        np.where(frame["notes"].str.contains("good"), 10, (frame["town"] == "Oslo") * 2),
        name="grade",
    )


@pytest.fixture(scope="module")
def classifier(frame, labels):
    return DropoutClassifier().fit(frame[:300], labels[:300])


@pytest.mark.xdist_group("estimator")
def test_the_default_takes_a_raw_frame_in_silence(frame, labels, classifier, capfd):
    again = clone(classifier).fit(pl.from_pandas(frame[:300]), labels[:300])
    assert (capfd.readouterr(), [*Path().iterdir()]) == (("", ""), [])
    assert classifier.classes_.tolist() == [0, 2, 10]
    assert classifier.score(frame[300:], labels[300:]) > 0.97
    for other in (again, pickle.loads(pickle.dumps(classifier))):
        np.testing.assert_allclose(
            other.predict_proba(frame), classifier.predict_proba(frame), 1e-5
        )
    sets = classifier.predict_set(frame[300:], coverage=0.9)
    assert sets[np.arange(100), np.searchsorted([0, 2, 10], labels[300:])].mean() > 0.9


@pytest.mark.xdist_group("estimator")
def test_a_second_fit_compiles_nothing_and_leaves_the_first_alone(
    frame, labels, classifier, monkeypatch
):
    before = classifier.predict_proba(frame)
    clone(classifier).fit(frame[:300], labels[:300])
    monkeypatch.delattr(TensorFlowEngine, "compile_training")
    other = clone(classifier).set_params(random_state=1).fit(frame[:300], labels[:300])
    assert not np.allclose(other.predict_proba(frame), before)
    np.testing.assert_array_equal(classifier.predict_proba(frame), before)


@pytest.mark.xdist_group("estimator")
def test_a_discarded_estimator_leaves_nothing_in_tensorflow(frame, labels, classifier, monkeypatch):
    names, create = [], tf.Variable.__class__.__call__

    def fit_and_count():
        names.clear()
        clone(classifier).fit(frame[:300], labels[:300]).predict(frame)
        gc.collect()
        return set(names), sum(issubclass(type(x), tf.Graph) for x in gc.get_objects())

    def noting(cls, *args, **kwargs):
        names.append(tf.get_current_name_scope() + kwargs.get("name", ""))
        return create(cls, *args, **kwargs)

    monkeypatch.setattr(tf.Variable.__class__, "__call__", noting)
    first, second = fit_and_count(), fit_and_count()
    assert first[0]
    assert first == second


@pytest.mark.xdist_group("estimator")
def test_a_saved_estimator_is_a_run(frame, labels, classifier):
    classifier.save("run")
    frame.assign(grade=labels).to_csv("all.csv", index=False)
    rows = csv_rows(kdrop_command("predict", "run", "all.csv").stdout)
    np.testing.assert_allclose(
        [float(row["p_10"]) for row in rows], classifier.predict_proba(frame)[:, 2], atol=1e-5
    )
    assert "in 400" in kdrop_command("evaluate", "run", "all.csv").stdout
    assert (
        "Its validation error is" in Path(kdrop_command("report", "run").stdout.strip()).read_text()
    )


def test_weights_groups_and_scikit_learns_tools():
    rng = np.random.default_rng(0)
    x, is_good = rng.normal(size=(200, 2)), np.arange(200) % 2 == 0
    model = DropoutRegressor(linear({}) | {"ensemble": {"folds": 2}})
    model.fit(x, np.where(is_good, x[:, 0], 50), sample_weight=is_good, groups=np.arange(200) // 20)
    assert model.recipe_.split.group == "group"
    assert permutation_importance(model, x, x[:, 0], n_repeats=1).importances_mean.argmax() == 0
    grid = {"dropoutregressor__overrides": [{"training.learning_rate": r} for r in (1e-5, 0.1)]}
    search = GridSearchCV(make_pipeline(StandardScaler(), DropoutRegressor(linear({}))), grid, cv=2)
    assert search.fit(x, x[:, 0]).best_index_ == 1
    assert search.best_score_ > 0.9
