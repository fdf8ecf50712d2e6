"""A setting that a recipe hands to Keras works, or is refused."""

import numpy as np
import pytest

import kdrop
from kdrop.building._inspection import check_model
from kdrop.building._noise import switching_noise_off
from kdrop.errors import RecipeError
from kdrop.recipe import load_recipe
from kdrop.runs._checkpoint import Checkpoint
from tests.helpers import assert_identical_runs, blobs

OUT = {"Dense": {"units": 3, "activation": "softmax"}}


def train(small, changes, **options):
    return kdrop.train(small, changes, quiet=True, **options)


def kernel(run):
    return run.model.layers[2].kernel.numpy()


@pytest.mark.slow
def test_a_scaled_loss_changes_nothing(small, small_run):
    run = train(small, {"training.optimizer": {"SGD": {"loss_scale_factor": 64}}})
    np.testing.assert_allclose(kernel(run), kernel(small_run), atol=1e-5)


@pytest.mark.slow
def test_averaged_weights_are_scored_and_kept_while_the_plain_ones_train(small, small_run):
    averaged = {"training.optimizer": {"SGD": {"use_ema": True, "ema_momentum": 0.9}}}
    run = train(small, averaged, out="whole")
    saved = Checkpoint.read(run.path / "checkpoint.npz").variables
    np.testing.assert_allclose(saved["train/dense/kernel"], kernel(small_run), atol=1e-5)
    np.testing.assert_array_equal(kernel(run), saved["train/dense/kernel/average"])
    assert run.history[-1]["test_log_loss"] == pytest.approx(run.evaluate()["log_loss"], 1e-5)
    train(small, averaged | {"training.epochs": 2}, out="parts")
    assert_identical_runs("whole", train(small, averaged, out="parts", resume=True).path)


@pytest.mark.slow
@pytest.mark.parametrize(
    "change",
    [
        {"training.optimizer": {"SGD": {"gradient_accumulation_steps": 2}}},
        {"training.optimizer": {"SGD": {"global_clipnorm": 0.1}}},
        {"training.loss": "CategoricalGeneralizedCrossEntropy"},
        {"training.loss": "Dice"},
        {"model.layers.3.activity_regularizer": {"L2": {"l2": 0.01}}},
    ],
    ids=str,
)
def test_the_setting_has_an_effect(small, small_run, change):
    run = train(small, change)
    assert np.abs(kernel(run) - kernel(small_run)).max() > 0.01
    assert run.history[-1]["loss"] < run.history[0]["loss"]


@pytest.mark.slow
def test_a_binary_loss_for_two_classes_is_the_cross_entropy(small):
    np.savez("two.npz", **{key: v % 2 if "y" in key else v for key, v in blobs().items()})
    two = {"data.path": "two.npz", "model.layers.5.units": 2, "training.epochs": 1}
    plain, binary = train(small, two), train(small, two | {"training.loss": "binary_crossentropy"})
    np.testing.assert_allclose(kernel(binary), kernel(plain), atol=1e-3)


@pytest.mark.slow
def test_image_layers_are_given_the_range_of_the_scaled_pixels():
    layers = [
        {"RandomBrightness": {"factor": 0.1}},
        "Flatten",
        {"Dense": {"units": 10, "activation": "softmax"}},
    ]
    run = train(
        "quickstart", {"model.layers": layers, "training.epochs": 1, "training.max_norm": None}
    )
    assert list(run.model.layers[1].value_range) == [0, 1]
    assert run.result["test_error_rate"] < 0.3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"training.optimizer": {"SGD": {"ema_momentum": 0.5}}}, "needs `use_ema: true`"),
        ({"training.loss": {"CategoricalCrossentropy": {"axis": 0}}}, "sets 'axis' itself"),
        ({"training.loss": "CTC"}, "not a loss for one label"),
        ({"model.layers": ["Normalization", OUT]}, "needs `mean` and `variance`"),
        ({"model.layers": [{"SpectralNormalization": {"layer": OUT}}, OUT]}, "rewrites a kernel"),
        ({"model.layers": ["MixUp", OUT]}, "but not their labels"),
        (
            {"model.layers": [{"GRU": {"units": 2, "stateful": True}}, OUT]},
            "`stateful` cannot work",
        ),
    ],
)
def test_a_setting_that_cannot_work_is_refused(small, change, message):
    with pytest.raises(RecipeError, match=message):
        check_model(load_recipe(small, change))


def test_a_loss_that_needs_raw_targets_is_refused(small):
    changes = {"data.task": "regression", "model.layers": [{"Dense": {"units": 1}}]}
    with pytest.raises(RecipeError, match="Poisson does not suit targets that are standardised"):
        check_model(
            load_recipe(small, changes | {"training.loss": "Poisson", "training.max_norm": None})
        )


def test_the_baseline_reaches_the_dropout_of_a_wrapped_layer(small):
    wrapped = {"Bidirectional": {"layer": {"GRU": {"units": 2, "dropout": 0.3}}}}
    recipe = load_recipe(small, {"model.layers": [wrapped, OUT]})
    silent = recipe.with_changes(switching_noise_off(recipe))
    assert silent.model.layers[0].arguments == {"layer": {"GRU": {"units": 2, "dropout": 0}}}


def test_null_is_the_default_everywhere_and_a_strategy_needs_no_name(small):
    recipe = load_recipe(small, ["data.scaling=null", "strategy.deterministic=true"])
    assert recipe.data.scaling == "standardize"
    assert (recipe.strategy.name, recipe.strategy.deterministic) == ("single", True)
