from pathlib import Path
from types import SimpleNamespace

import keras
import numpy as np
import pytest
from keras import ops
from scipy.special import softmax

import kdrop
from kdrop.building._inspection import check_model
from kdrop.errors import RecipeError
from kdrop.recipe import load_recipe
from kdrop.runs._checkpoint import Checkpoint
from kdrop.training._adversarial import steepest_ascent
from tests.helpers import assert_identical_runs, blobs, numpy
from tests.training.scenarios import write_scenarios


def direction(example_losses, inputs, variables=()):
    stage = SimpleNamespace(example_losses=example_losses)
    values = [(variable, variable.value) for variable in variables]
    return numpy(steepest_ascent(stage, values, inputs, None, ops.ones(len(inputs))))


def test_a_softmax_learns_from_inputs_moved_uphill(small):
    x, y = blobs()["x_train"], np.eye(3)[blobs()["y_train"]]
    kernel = np.eye(12, 3)
    dense = {"activation": "softmax", "use_bias": False, "kernel_initializer": "identity"}
    plain = {"batch_size": 250, "epochs": 1, "learning_rate": 0.5, "adversarial_step": 0.7}
    changes = {"model.layers": [{"Dense": dense}], "training": plain}
    run = kdrop.train(
        small, changes | {"training.momentum": 0, "training.max_norm": None}, quiet=True
    )
    uphill = (softmax(x @ kernel, axis=1) - y) @ kernel.T
    moved = x + 0.7 * uphill / np.linalg.norm(uphill, axis=1, keepdims=True)
    gradient = moved.T @ (softmax(moved @ kernel, axis=1) - y) / 250
    np.testing.assert_allclose(run.model.get_weights()[0], kernel - 0.5 * gradient, atol=1e-6)


def test_a_direction_has_length_one_however_small_or_large_the_gradient():
    slope = np.random.default_rng(0).normal(size=(4, 3, 2))
    scaled = (slope * np.array([1e-30, 1, 1e30, 0])[:, None, None]).astype("float32")
    found = direction(lambda x, _: ops.sum(x * scaled, (1, 2)), ops.ones((4, 3, 2)))
    expected = slope / np.linalg.norm(slope, axis=(1, 2), keepdims=True)
    np.testing.assert_allclose(found, [*expected[:3], np.zeros((3, 2))], rtol=1e-5)


@pytest.mark.parametrize("kind", [kdrop.layers.Dropout, keras.layers.Dropout])
def test_the_direction_is_found_under_other_noise(kind):
    layer, ones = kind(0.5, seed=0), ops.ones((50, 100))
    found = direction(lambda x, _: ops.sum(layer(x, training=True), 1), ones, layer.variables)
    agreement = np.mean((found > 0) == (numpy(layer(ones, training=True)) > 0))
    assert agreement == pytest.approx(0.5, abs=0.03)


@pytest.mark.slow
def test_finding_the_direction_changes_no_mask_and_no_statistic():
    recipe = write_scenarios(Path())["ensemble"]
    for step in (0, 1e-9):
        kdrop.train(recipe, {"training.adversarial_step": step}, out=f"run-{step}", quiet=True)
    plain, probed = (Checkpoint.read(Path(f"run-{step}/checkpoint.npz")) for step in (0, 1e-9))
    for name, value in plain.variables.items():
        np.testing.assert_allclose(probed.variables[name], value, atol=1e-4, err_msg=name)


@pytest.mark.slow
def test_it_is_the_pixels_of_a_dbm_that_move_however_much_memory_there_is():
    recipe = write_scenarios(Path())["dbm"]
    for megabytes in (0, 1024):
        changes = {"training.adversarial_step": 0.5, "training.resident_megabytes": megabytes}
        kdrop.train(recipe, changes, out=f"run-{megabytes}", quiet=True)
    assert_identical_runs("run-0", "run-1024")


def test_indices_cannot_move():
    recipe = load_recipe(write_scenarios(Path())["stock"], ["training.adversarial_step=1"])
    with pytest.raises(RecipeError, match=r"adversarial_step.*indices"):
        check_model(recipe)
