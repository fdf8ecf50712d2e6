import random
from concurrent.futures import ThreadPoolExecutor

import keras
import numpy as np
import pytest

import kdrop
from kdrop.building._components import parameters
from kdrop.building._model import build
from kdrop.building._seeding import seeded
from kdrop.data import Signature
from kdrop.errors import RecipeError
from kdrop.recipe import load_recipe

SOFTMAX = "Dense: {units: 3, activation: softmax}"


def built(*layers, overrides=(), signature=None):
    changes = [f"model.layers=[{', '.join(layers)}]", "training.max_norm=null", *overrides]
    return build(load_recipe("quickstart", changes), signature or Signature((4,), 3))


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        (["Dens", SOFTMAX], "did you mean 'Dense'"),
        (
            ["Dense: {unit: 3}", SOFTMAX],
            "model.layers.0.Dense.unit: unknown argument; did you mean 'units'",
        ),
        (["ReLU: {name: my layer}", SOFTMAX], "may have only letters"),
        (["Dense", SOFTMAX], "needs 'units'"),
        (["Dense: {units: 3, activation: rleu}", SOFTMAX], "did you mean 'relu'"),
        (["Dense: {units: 3, use_bias: no}", SOFTMAX], "expected true or false"),
        (["Dense: {units: true}", SOFTMAX], "expected a number"),
        (["Dropout: {rate: 2}", SOFTMAX], "drop probability"),
        (["Conv2D: {filters: 1, kernel_size: 3}", SOFTMAX], "model.layers.0: .*min_ndim=4"),
        (["Lambda: {function: x}", SOFTMAX], "can run code"),
        (["keras.TFSMLayer", SOFTMAX], "can run code"),
        (["TimeDistributed: {layer: Lambda}", SOFTMAX], "can run code"),
        (
            ["Dense: {units: 3, dtype: {module: os, class_name: X}}", SOFTMAX],
            "expected a plain value",
        ),
        (["Dense: {units: 3, kernel_initializer: os.getcwd}", SOFTMAX], "unknown initializer"),
        (["Dense: {units: 4, activation: softmax}"], "has 3 classes; set units: 3"),
        (["Dense: {units: 3}"], "needs `activation: softmax`"),
        (["Dense: {units: 3, inputs: inpt}", SOFTMAX], "did you mean 'input'"),
        (
            ["Dense: {units: 3}", "Dense: {units: 3, activation: softmax, inputs: input}"],
            "nothing uses",
        ),
        (["ReLU: {name: a}", "ReLU: {name: a}", SOFTMAX], "is taken"),
    ],
)
def test_mistakes(layers, message):
    with pytest.raises(RecipeError, match=message):
        built(*layers)


def test_mistakes_are_reported_together():
    overrides = ["training.loss=mean_sqared_error", "training.optimizer={SGD: {dampend: false}}"]
    with pytest.raises(RecipeError) as caught:
        built("Dens", "Dense: {unit: 3}", overrides=overrides)
    assert len(caught.value.problems) == 4


def test_branches_and_name_clashes():
    model = built(
        "Dropout: {rate: 0.1, name: a}",
        "keras.Dropout: {rate: 0.1, inputs: input, name: b}",
        "Concatenate: {inputs: [a, b]}",
        SOFTMAX,
    ).model
    assert type(model.get_layer("a")) is kdrop.layers.Dropout
    assert type(model.get_layer("b")) is keras.layers.Dropout
    assert model.layers[-1].kernel.shape == (8, 3)


@pytest.mark.portable
def test_initial_weights_follow_from_the_seed_alone():
    def kernel(*layers, seed=0):
        overrides = [f"seed={seed}", "model.kernel_initializer=null"]
        return built(*layers, SOFTMAX, overrides=overrides).model.layers[-1].kernel.numpy()

    np.testing.assert_allclose(kernel()[0], [0.8210405, -0.4603514, 0.8430587], rtol=1e-5)
    np.testing.assert_array_equal(kernel("Dropout: {rate: 0.5}"), kernel())
    assert not np.array_equal(kernel(seed=1), kernel())


@pytest.mark.parametrize(
    ("initializer", "sd"),
    [
        ("{RandomNormal: {stddev: 0.01}}", 0.01),
        ("he_normal", 0.1),
        ("glorot_uniform", 0.1 / 2**0.5),
        ("orthogonal", 200**-0.5),
    ],
)
def test_initialisers_keep_their_distributions(initializer, sd):
    overrides = [f"model.kernel_initializer={initializer}"]
    model = built(
        "Dense: {units: 200}", SOFTMAX, overrides=overrides, signature=Signature((200,), 3)
    ).model
    assert model.layers[1].kernel.numpy().std() == pytest.approx(sd, rel=0.02)


def test_a_large_weight_is_drawn_last_but_the_same(monkeypatch):
    def weights():
        return build(load_recipe("quickstart"), Signature((28, 28, 1), 10)).model.get_weights()

    expected = weights()
    monkeypatch.setattr("kdrop.building._size._LARGE", 1000)
    np.testing.assert_equal(weights(), expected)


def test_seeds_do_not_depend_on_what_other_threads_draw():
    def seeds(draws):
        with seeded(0, "layer"):
            for _ in range(draws):
                random.random()
            ours, stock = kdrop.layers.Dropout(0.5), keras.layers.Dropout(0.5)
            kernel = keras.initializers.RandomNormal()((2,))
        states = (ours.noise_state, stock.seed_generator.state, kernel)
        return [keras.ops.convert_to_numpy(state).tolist() for state in states]

    assert seeds(0) == seeds(3)


def test_nets_built_on_several_threads_are_those_built_in_turn():
    def weights(seed):
        recipe = load_recipe("quickstart", [f"seed={seed}"])
        return build(recipe, Signature((28, 28, 1), 10)).model.get_weights()

    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_equal([*pool.map(weights, range(4))], [*map(weights, range(4))])


def test_a_component_may_annotate_with_names_that_only_mypy_sees():
    class Own:
        def __init__(self, rate: OnlyForMypy = 0.5): ...  # noqa: F821

    assert parameters(Own)["rate"].default == 0.5
