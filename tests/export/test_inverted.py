import keras
import numpy as np
import pytest
from keras import layers

import kdrop
from kdrop._keras.graph import all_layers
from kdrop.layers import Dropout, GaussianDropout
from tests.helpers import numpy

pytestmark = pytest.mark.portable

X = np.random.default_rng(0).normal(size=(6, 4, 4, 2)).astype("float32")


def chain(*parts):
    return keras.Sequential([keras.Input(X.shape[1:]), *parts])


def branching():
    x, shared = keras.Input(X.shape[1:]), layers.Dense(2)
    dropped = Dropout(0.3)(x)
    return keras.Model(x, shared(Dropout(0.5)(layers.Dense(2)(dropped) + dropped)) + shared(x))


@pytest.mark.parametrize(
    ("make", "rescalings"),
    [
        (
            lambda: chain(
                Dropout(0.2),
                layers.Conv2D(2, 3),
                Dropout(0.5),
                layers.Flatten(),
                Dropout(0.1),
                layers.Dense(2),
            ),
            0,
        ),
        (lambda: chain(keras.Sequential([Dropout(0.2), layers.Dense(3)]), GaussianDropout(0.5)), 0),
        (lambda: chain(Dropout(0.2), layers.Activation("tanh"), layers.Dense(2), Dropout(0.5)), 2),
        (branching, 2),
    ],
)
def test_the_same_function_folded_where_that_is_exact(make, rescalings):
    model = make()
    expected = numpy(model(X))
    inverted = kdrop.to_inverted(model)
    np.testing.assert_allclose(numpy(inverted(X)), expected, atol=1e-5)
    np.testing.assert_array_equal(numpy(model(X)), expected)
    kinds = [type(layer) for layer in all_layers(inverted)]
    assert not {Dropout, GaussianDropout} & set(kinds)
    assert kinds.count(layers.Rescaling) == rescalings


@pytest.mark.slow
def test_with_converted_rates_and_bounds_the_two_trainings_take_the_same_path():
    """The table in docs/export.md. Keras's layer is replaced by one with kdrop's masks, inverted."""
    keeps, x = {"hidden": 0.8, "out": 0.5}, X.reshape(6, -1)
    y = np.arange(6) % 2

    def train(inverted):
        parts, settings = [keras.Input((32,))], {}
        for seed, (name, keep) in enumerate(keeps.items()):
            scale = keep if inverted else 1
            parts += [Dropout(1 - keep, seed=seed), layers.Rescaling(1 / scale)]
            start = keras.initializers.RandomNormal(stddev=0.3 * scale, seed=seed)
            parts.append(
                layers.Dense(
                    *((5, "sigmoid") if seed == 0 else (2, "softmax")),
                    kernel_initializer=start,
                    name=name,
                )
            )
            settings[f"{name}/kernel"] = {
                "rate_scale": scale**2,
                "weight_decay": 0.01 / scale**2,
                "max_norm": {"length": 0.7 * scale},
            }
        model = keras.Sequential(parts)
        model.compile(
            kdrop.optimizers.SGD(1.0, 0.7, per_weight=settings), "sparse_categorical_crossentropy"
        )
        model.fit(x, y, batch_size=2, epochs=5, shuffle=False, verbose=0)
        return model

    paper, inverted = train(False), train(True)
    for name, keep in keeps.items():
        (kernel, bias), found = (
            paper.get_layer(name).get_weights(),
            inverted.get_layer(name).get_weights(),
        )
        np.testing.assert_allclose(found[0], keep * kernel, atol=1e-5)
        np.testing.assert_allclose(found[1], bias, atol=1e-5)
