"""Scheduled noise and batch normalisation, in recipes."""

from pathlib import Path

import keras
import numpy as np
import pytest

import kdrop
from kdrop.building._inspection import check_model
from kdrop.errors import RecipeError
from kdrop.experiments._variants import expand
from kdrop.layers._adapters import has_noise
from kdrop.recipe import load_recipe
from tests.helpers import blobs, numpy
from tests.training.scenarios import write_scenarios

X, Y = blobs()["x_train"], blobs()["y_train"]


@pytest.fixture
def recipe():
    return write_scenarios(Path())["normalized"]


@pytest.mark.slow
def test_a_run_is_scored_and_saved_with_the_last_rate_and_the_mean_networks_statistics(recipe):
    run = kdrop.train(recipe, quiet=True)
    assert [row["dropout/rate"] for row in run.history] == pytest.approx([0.4, 0.35, 0.3, 0.25])
    assert run.model.get_layer("dropout").rate == 0.25
    hidden, norm = (
        numpy(run.model.get_layer("dense")(X)),
        run.model.get_layer("batch_normalization"),
    )
    np.testing.assert_allclose(norm.moving_variance.numpy(), hidden.var(axis=0), rtol=1e-4)
    for scored in (run.history[-1], run.result):
        assert scored["test_log_loss"] == pytest.approx(run.evaluate()["log_loss"], rel=1e-5)


@pytest.mark.slow
def test_recalibrating_does_not_change_what_is_learned(recipe):
    on, off = (
        kdrop.train(recipe, {"training.recalibrate_batch_norm": b}, quiet=True)
        for b in (True, False)
    )
    for a, b in zip(on.model.weights, off.model.weights, strict=True):
        assert np.array_equal(a.numpy(), b.numpy()) != a.name.startswith("moving")


@pytest.mark.slow
def test_early_stopping_keeps_its_epochs_rate_and_statistics(recipe):
    changes = {
        "split.validation": 30,
        "training.early_stopping": {"patience": 1},
        "training.epochs": 8,
        "training.calibrate": False,
    }
    run = kdrop.train(recipe, changes, quiet=True)
    kept = run.history[run.result["best_epoch"] - 1]
    assert kept is not run.history[-1]
    assert run.model.get_layer("dropout").rate == pytest.approx(kept["dropout/rate"])
    assert run.result["validation_log_loss"] == pytest.approx(kept["validation_log_loss"], rel=1e-5)


def test_the_padding_of_a_short_batch_is_not_in_its_statistics(small):
    layers = [
        {"BatchNormalization": {"momentum": 0.0}},
        {"Dense": {"units": 3, "activation": "softmax"}},
    ]
    changes = {"model.layers": layers, "training.epochs": 1, "training.max_norm": None}
    run = kdrop.train(small, changes, quiet=True)
    last_batch = X[np.random.default_rng([0, 0]).permutation(250)[-19:]]
    norm = run.model.layers[1]
    np.testing.assert_allclose(norm.moving_mean.numpy(), last_batch.mean(axis=0), rtol=1e-5)
    np.testing.assert_allclose(norm.moving_variance.numpy(), last_batch.var(axis=0), rtol=1e-4)


@pytest.mark.parametrize("axis", [1, -1])
def test_global_moments_are_keras_own_on_one_device(axis):
    from kdrop._keras.batch_norm import _global_moments, local_moments

    x = keras.ops.array(np.random.default_rng(0).normal(size=(6, 4, 3)), "float32")
    layer = keras.layers.BatchNormalization(axis)
    layer.build(x.shape)
    for mask in [None] if axis == 1 else [None, x[..., 0] > 0]:
        np.testing.assert_allclose(
            _global_moments(axis, x, mask), local_moments(layer, x, mask), atol=1e-5
        )


def test_the_baseline_switches_scheduled_noise_off(recipe):
    assert [has_noise(check_model(variant.recipe)) for variant in expand([recipe], [])] == [
        False,
        True,
    ]


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        ("Dropout: {rate: {LinearDecay: {initial: 0.5, final: 1, epochs: 9}}}", "drop probability"),
        (
            "Dropout: {rate: {CosineDecay: {initial: 1.5, warmup: 5, epochs: 9}}}",
            "drop probability",
        ),
        (
            "Dropout: {rate: {LinearDecay: {initial: 0.5, epoch: 9}}}",
            "rate.LinearDecay.epoch: unknown key",
        ),
        ("Dropout: {rate: {Linear: {}}}", "did you mean 'LinearDecay'"),
        (
            "keras.Dropout: {rate: {LinearDecay: {initial: 0.5, epochs: 9}}}",
            "only kdrop's noise layers",
        ),
    ],
)
def test_a_faulty_schedule_is_refused_before_training(layer, message):
    with pytest.raises(RecipeError, match=message):
        check_model(
            load_recipe("quickstart", ["model.layers.1=null", f"model.layers.2={{{layer}}}"])
        )
