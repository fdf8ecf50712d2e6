import math
from pathlib import Path

import numpy as np
import pytest

import kdrop
from kdrop.building._stages import build_stages
from kdrop.data._preparation import prepare
from kdrop.errors import UsageError
from kdrop.recipe import load_recipe
from kdrop.runs._checkpoint import Checkpoint
from tests.helpers import assert_identical_runs, blobs, numpy
from tests.training.scenarios import write_scenarios

X = blobs()["x_test"]


@pytest.fixture
def recipes():
    return write_scenarios(Path())


def handed_over(file, *overrides):
    recipe = load_recipe(file, overrides)
    model, stages = build_stages(recipe, prepare(recipe.data, recipe.split, 100))
    rng = np.random.default_rng(0)
    for stage in stages[:-1]:
        for weight in stage.model.trainable_weights:
            weight.assign(rng.normal(0, 0.3, weight.shape))
    stages[-1].begin()
    return model, stages


def through(model, count):
    """The mean network's activities at its `count`-th Dense layer."""
    return [*kdrop.averaging._layerwise.activities(model, X).values()][count - 1]


def test_the_mean_network_starts_as_the_dbn(recipes):
    model, (first, second, _) = handed_over(recipes["dbn"])
    np.testing.assert_allclose(through(model, 2), numpy(second.model(first.model(X))), atol=1e-6)


def test_the_unrolled_net_starts_as_one_more_round_of_mean_field(recipes):
    model, stages = handed_over(recipes["dbm"])
    dbm = stages[2].model
    expected = dbm.second_given(dbm.first_given(X, dbm(X)))
    np.testing.assert_allclose(through(model, 2), numpy(expected), atol=1e-6)


@pytest.mark.slow
def test_computing_mean_field_once_changes_nothing(recipes):
    once, always = (
        kdrop.train(recipes["dbm"], [f"training.resident_megabytes={mb}"], quiet=True)
        for mb in (9, 0)
    )
    assert [row["stage"] for row in once.history] == ["rbm1"] * 2 + ["rbm2"] * 2 + ["dbm"] * 2 + [
        "train"
    ] * 4
    np.testing.assert_allclose(once.predict(X), always.predict(X), atol=1e-5)


@pytest.mark.slow
def test_reusing_a_pretraining_equals_repeating_it(recipes):
    source, baseline = kdrop.train(recipes["dbn"], quiet=True), "model.layers.Dropout.rate=0"
    reuse = f"pretraining.reuse={source.path}"
    reused = kdrop.train(recipes["dbn"], [baseline, reuse], quiet=True)
    assert reused.history[:4] == source.history[:4]
    assert_identical_runs(reused.path, kdrop.train(recipes["dbn"], [baseline], quiet=True).path)
    for change, message in [
        ("pretraining.rbms.0.epochs=3", "epochs was 2"),
        ("split.validation=9", "other data"),
    ]:
        with pytest.raises(UsageError, match=message):
            kdrop.train(recipes["dbn"], [reuse, change])


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("dbn", "model.layers.1.activation=relu", "'dense' is not"),
        ("dbm", "pretraining.dbm=null", "go together"),
        ("dbm", "model.layers.2.units=9", "MeanField's sizes"),
        ("dbm", "data.scaling=standardize", "between 0 and 1"),
    ],
)
def test_a_model_that_cannot_be_pretrained(recipes, name, change, message):
    with pytest.raises(UsageError, match=message):
        kdrop.train(recipes[name], [change])


@pytest.mark.slow
def test_cd_steps_grow_in_the_compiled_step(recipes):
    """Each Gibbs step draws once, and an epoch has 12 updates."""
    run = kdrop.train(recipes["dbn"], ["pretraining.rbms.0.epochs=3"], quiet=True)
    noise_state = Checkpoint.read(run.path / "checkpoint.npz").variables["rbm1/noise_state"]
    assert noise_state[1] == 12 * (1 + 2 + 3)


def test_the_dbm_recipe_has_the_authors_rates():
    settings = load_recipe("mnist-dbm").pretraining
    top, joint = settings.rbms[1], settings.dbm
    for epoch in range(200):
        k = math.ceil((epoch + 1) / 20)
        assert top.cd_steps + epoch // top.cd_grows_every == k
        assert top.learning_rate(epoch) == 0.05 / k
    for epoch in range(300):
        by_update = max(0.001 / 1.000015 ** (600 * epoch), 0.0001)
        assert joint.learning_rate(epoch) == pytest.approx(by_update, rel=1e-3)
