from functools import partial
from itertools import combinations
from pathlib import Path

import keras
import numpy as np
import pytest
from keras import ops
from scipy.special import softmax
from scipy.stats import entropy

import kdrop
from kdrop.building import _supervised
from kdrop.building._inspection import check_model
from kdrop.building._noise import switching_noise_off
from kdrop.errors import RecipeError
from kdrop.experiments._variants import expand
from kdrop.recipe import load_recipe
from kdrop.runs._checkpoint import Checkpoint
from kdrop.tasks import Classification
from kdrop.training._adversarial import Adversary, unit_rows
from tests.helpers import assert_identical_runs, blobs, numpy
from tests.training.scenarios import write_scenarios


@pytest.mark.parametrize("logits", [True, False])
def test_an_input_moves_where_the_outputs_change_most(logits):
    rng = np.random.default_rng(0)
    x, kernel = rng.normal(size=(20, 6)).astype("f"), rng.normal(size=(6, 3)).astype("f")
    noises = rng.normal(0, 0.3, (3, 20, 6)).astype("f")
    draws = iter(noises)

    def forward(inputs):
        outputs = ops.matmul(inputs + next(draws), kernel)
        return outputs if logits else ops.softmax(outputs)

    adversary = Adversary(0.7, forward, partial(_supervised._divergence, Classification, logits))
    found = adversary.losses([], ops.array(x), forward(x), ops.ones(20))
    unmoved, probed = softmax((x + noises[:2]) @ kernel, axis=-1)
    uphill = (probed - unmoved) @ kernel.T
    moved = x + 0.7 * uphill / np.linalg.norm(uphill, axis=1, keepdims=True)
    expected = entropy(unmoved, softmax((moved + noises[2]) @ kernel, axis=1), axis=1)
    np.testing.assert_allclose(numpy(found), 2 * expected, atol=1e-4)


def test_a_direction_has_length_one_however_small_or_large_the_gradient():
    slope = np.random.default_rng(0).normal(size=(4, 3, 2))
    scaled = (slope * np.array([1e-30, 1, 1e30, 0])[:, None, None]).astype("float32")
    expected = slope / np.linalg.norm(slope, axis=(1, 2), keepdims=True)
    found = numpy(unit_rows(ops.array(scaled)))
    np.testing.assert_allclose(found, [*expected[:3], np.zeros((3, 2))], rtol=1e-5)


@pytest.mark.parametrize("kind", [kdrop.layers.Dropout, keras.layers.Dropout])
def test_each_pass_has_noise_of_its_own(kind):
    layer, ones, masks = kind(0.5, seed=0), ops.ones((50, 100)), []

    def forward(inputs):
        masks.append(numpy(layer(ones, training=True)) > 0)
        return inputs

    values = [(variable, variable.value) for variable in layer.variables]
    Adversary(1, forward, keras.losses.huber).losses(values, ones, forward(ones), ops.ones(50))
    agreements = [np.mean(first == second) for first, second in combinations(masks, 2)]
    assert agreements == pytest.approx([0.5] * 3, abs=0.03)


def test_a_regression_becomes_less_steep(small):
    x = blobs()["x_train"]
    np.savez("line.npz", x_train=x, y_train=x @ np.linspace(0.1, 1, 12))
    layers = [{"GaussianNoise": {"stddev": 0.01}}, "MeanAndSpread"]
    changes = {"data.path": "line.npz", "model.layers": layers}
    changes |= {"training.learning_rate": 0.1, "training.max_norm": None}

    def slope(step):
        stepped = changes | {"training.adversarial_step": step}
        run = kdrop.train(small, stepped, out=f"run-{step}", quiet=True)
        return np.linalg.norm(run.model.layers[-1].kernel)

    assert slope(1) < 0.8 * slope(0)


@pytest.mark.slow
def test_the_extra_passes_change_no_mask_no_statistic_and_no_penalty(monkeypatch):
    monkeypatch.setattr(_supervised, "_divergence", lambda *given: 0 * given[-1][:, 0])
    recipe = write_scenarios(Path())["ensemble"]
    penalized = {"model.layers.0.activity_regularizer": "l2"}
    for step in (0, 1e-9):
        changes = penalized | {"training.adversarial_step": step}
        kdrop.train(recipe, changes, out=f"run-{step}", quiet=True)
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


def test_a_net_without_noise_has_no_direction_to_start_from(small):
    recipe = load_recipe(small, ["training.adversarial_step=1"])
    with pytest.raises(RecipeError, match=r"adversarial_step.*needs dropout"):
        check_model(recipe.with_changes(switching_noise_off(recipe)))


def test_a_baseline_without_noise_takes_no_step(small):
    variants = expand([small], ["training.adversarial_step=1"])
    assert [variant.recipe.training.adversarial_step for variant in variants] == [0, 1]
