import json

import keras
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kdrop
from kdrop.inference import Preprocessing
from kdrop.tasks import Classification, Outcome, Regression
from kdrop.tasks._conformal import OrderStatistics
from tests.helpers import csv_rows, kdrop_command


@given(st.integers(1, 3000), st.floats(0.001, 0.6))
def test_a_floor_is_passed_no_more_often_than_the_risk_and_hardly_less(count, risk):
    """A new score is as likely to fall into any of the count + 1 gaps."""
    rank = max(OrderStatistics.of(np.arange(1.0, count + 1)).floor(risk), 0)
    assert risk - 0.005 - 1 / (count + 1) <= rank / (count + 1) <= risk + 1e-9


def classified(rng, count, sharpness):
    truth = rng.dirichlet([3, 1, 0.1], count)
    labels = (rng.random((count, 1)) > truth.cumsum(axis=1)[:, :2]).sum(axis=1)
    return truth**sharpness / (truth**sharpness).sum(axis=1, keepdims=True), labels


@pytest.mark.parametrize("sharpness", [1, 2])
def test_probabilities_are_calibrated_where_that_helps_and_every_class_is_covered(sharpness):
    rng, plain = np.random.default_rng(0), Classification([*"abc"])
    task = plain.calibrated(Outcome(plain, *classified(rng, 20_000, sharpness)))
    assert task.temperature == (1 if sharpness == 1 else pytest.approx(2, rel=0.05))
    outputs, labels = classified(rng, 50_000, sharpness)
    assert task.score(outputs, labels)["calibration_error"] < 0.01
    covered = task.sets(outputs, 0.9)[np.arange(len(labels)), labels]
    assert all(0.87 < covered[labels == c].mean() < 0.96 for c in range(3))


def test_too_few_held_out_examples_are_said_so():
    rng, plain = np.random.default_rng(0), Classification([*"abc"])
    outputs, labels = classified(rng, 60, 1)
    task = plain.calibrated(Outcome(plain, outputs, labels))
    with pytest.warns(UserWarning, match="every set holds 'c'"):
        assert task.sets(outputs, 0.9)[:, 2].all()
    with pytest.raises(ValueError, match="needs 99 held-out examples of a class"):
        task.sets(outputs, 0.99)
    with pytest.raises(ValueError, match="not calibrated.*split.validation"):
        plain.sets(outputs, 0.9)


def test_a_plain_output_gets_lopsided_intervals_that_stop_at_zero():
    rng = np.random.default_rng(0)
    means = rng.uniform(0.2, 3, 8000)
    prices = means * rng.exponential(size=8000)
    plain = Regression.fit(prices, None)
    outputs, targets = plain.encode_targets(means), plain.encode_targets(prices)
    task = plain.calibrated(Outcome(plain, outputs[:4000], targets[:4000]))
    lower, upper = task.intervals(outputs[4000:], 0.9).T
    assert lower.min() == 0
    assert (upper - means[4000:] > 1.3 * (means[4000:] - lower)).all()
    assert task.score(outputs[4000:], targets[4000:])["coverage"] == pytest.approx(0.9, abs=0.02)


@pytest.fixture(scope="module")
def fan(tmp_path_factory):
    """The default recipe on a line whose noise grows away from the middle."""
    folder, (a, b) = tmp_path_factory.mktemp("fan"), np.random.default_rng(0).normal(size=(2, 6000))
    frame = pd.DataFrame({"a": a, "y": a + b * (0.1 + np.abs(a))})
    frame[:3000].to_csv(folder / "old.csv", index=False)
    frame[3000:].to_csv(folder / "new.csv", index=False)
    (folder / "r.yaml").write_text(kdrop_command("init", folder / "old.csv", "--label", "y").stdout)
    return kdrop.train(folder / "r.yaml", out=folder / "run", quiet=True), folder / "new.csv"


@pytest.mark.slow
@pytest.mark.xdist_group("fan")
def test_the_default_covers_calm_and_noisy_rows_alike(fan):
    run, file = fan
    new, rows = (
        pd.read_csv(file),
        csv_rows(kdrop_command("predict", run.path, file, "--coverage", 0.9).stdout),
    )
    printed = pd.DataFrame(rows).drop(columns="unusual", errors="ignore").astype(float)
    inside, thirds = (
        printed["lower"].le(new["y"]) & printed["upper"].ge(new["y"]),
        pd.qcut(new["a"].abs(), 3),
    )
    assert inside.mean() == pytest.approx(0.9, abs=0.025)
    assert inside.groupby(thirds, observed=True).mean().min() > 0.85
    assert (printed["sd"] / (0.1 + new["a"].abs())).median() == pytest.approx(1, abs=0.1)
    np.testing.assert_allclose(
        run.predict_interval(new, 0.9), printed[["lower", "upper"]], rtol=1e-5, atol=1e-6
    )
    scores = json.loads(kdrop_command("evaluate", run.path, file, "--json").stdout)
    assert scores["coverage"] == pytest.approx(inside.mean())
    assert scores["surest_half_rmse"] < scores["rmse"] / 2
    assert "where 50% was asked" in kdrop_command("evaluate", run.path, "--coverage", 0.5).stdout


@pytest.mark.slow
@pytest.mark.xdist_group("fan")
def test_samples_show_the_models_part_and_the_report_shows_coverage(fan):
    run, file = fan
    rows = csv_rows(kdrop_command("predict", run.path, file, "--samples", 10).stdout)
    assert all(0 < float(row["model_sd"]) <= float(row["sd"]) for row in rows)
    assert np.median([float(row["model_sd"]) / float(row["sd"]) for row in rows]) < 0.5
    page = kdrop.write_report(run.path).read_text()
    assert "<h2>Coverage" in page
    assert "<h2>Setting the least certain aside" in page


def test_a_run_with_nothing_held_out_is_refused_with_the_cure(small_run):
    np.save("x.npy", np.zeros((2, 12)))
    refusal = kdrop_command("predict", small_run.path, "x.npy", "--coverage", 0.9, status=2)
    assert "split.validation=0.2" in refusal.stderr


@pytest.mark.portable
@pytest.mark.slow
def test_any_keras_model_can_be_calibrated():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(6000, 1)).astype("float32")
    labels = rng.random(6000) < 1 / (1 + np.exp(-x[:, 0]))
    sure = keras.Sequential(
        [keras.layers.Dense(1, "sigmoid", kernel_initializer=keras.initializers.Constant(3))]
    )
    calibrated = kdrop.averaging.calibrate(sure, x, labels * 1)
    np.testing.assert_allclose(calibrated.predict(x)[:, 1], 1 / (1 + np.exp(-x[:, 0])), atol=0.03)
    line = keras.Sequential(
        [keras.layers.Dropout(0.3), keras.layers.Dense(1, kernel_initializer="ones")]
    )
    y = x[:, 0] + rng.normal(size=6000) * np.abs(x[:, 0])
    lower, upper = kdrop.averaging.calibrate(line, x[:3000], y[:3000]).predict_interval(x[3000:]).T
    assert ((lower <= y[3000:]) & (y[3000:] <= upper)).mean() == pytest.approx(0.9, abs=0.025)
    assert np.corrcoef(upper - lower, np.abs(x[3000:, 0]))[0, 1] > 0.8


@pytest.mark.parametrize("temperature", [0.4, 3.0])
def test_the_summary_is_that_of_the_calibrated_samples(temperature):
    dense = keras.layers.Dense(3, "softmax", kernel_initializer=keras.initializers.HeNormal(0))
    model = keras.Sequential([keras.Input((4,)), kdrop.layers.Dropout(0.3), dense])
    task = Classification([*"abc"], temperature=temperature)
    predictor = kdrop.Predictor(model, Preprocessing(input_shape=(4,), task=task))
    x = np.random.default_rng(0).normal(size=(6, 4))
    samples, summary = predictor.sample(x, 20), predictor.uncertainty(x, 20)
    expected = {
        "mean": samples.mean(axis=0),
        "sd": samples.std(axis=0),
        "entropy": kdrop.averaging.predictive_entropy(samples),
        "mutual_information": kdrop.averaging.mutual_information(samples),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(getattr(summary, name), values, atol=1e-5, err_msg=name)
