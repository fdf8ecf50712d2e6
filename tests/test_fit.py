"""The parts together, inside a user's own `model.fit`."""

import keras
import numpy as np
import pytest

import kdrop
from tests import reference
from tests.helpers import blobs

pytestmark = pytest.mark.portable

TORCH = keras.backend.backend() == "torch"


@pytest.mark.parametrize(
    ("steps_per_execution", "jit"), [(1, False)] if TORCH else [(1, False), (5, True)]
)
def test_training_matches_numpy(steps_per_execution, jit):
    data = blobs(train=70)
    x, y = data["x_train"], data["y_train"]
    model = keras.Sequential(
        [
            keras.Input((12,)),
            kdrop.layers.Dropout(0.2),
            keras.layers.Dense(9, activation="sigmoid"),
            kdrop.layers.Dropout(0.5),
            keras.layers.Dense(3, activation="softmax"),
        ]
    )
    weights = [weight.numpy().astype("float64") for weight in model.trainable_weights]
    velocities, masks = [np.zeros_like(weight) for weight in weights], reference.mask_source(model)
    model.compile(
        kdrop.optimizers.SGD(learning_rate=10, momentum=0.1),
        "sparse_categorical_crossentropy",
        steps_per_execution=steps_per_execution,
        jit_compile=jit or keras.backend.backend() == "jax",
    )
    callbacks = [
        kdrop.callbacks.MaxNorm(squared_length=1.1),
        kdrop.callbacks.MomentumScheduler(
            kdrop.schedules.MomentumRamp(start=0.5, end=0.9, epochs=2)
        ),
        keras.callbacks.LearningRateScheduler(
            kdrop.schedules.ExponentialDecay(initial=2, factor=0.5)
        ),
    ]
    history = model.fit(x, y, batch_size=8, epochs=3, shuffle=False, callbacks=callbacks, verbose=0)
    for rate, momentum in [(2, 0.5), (1, 0.7), (0.5, 0.9)]:
        for start in range(0, 70, 8):
            rows = slice(start, start + 8)
            reference.step(
                weights, velocities, x[rows], y[rows], masks(len(x[rows])), rate, momentum, 1.1
            )
    assert np.isclose((weights[0] ** 2).sum(axis=0), 1.1).any()
    for found, expected in zip(model.trainable_weights, weights, strict=True):
        np.testing.assert_allclose(found.numpy(), expected, atol=2e-5)
    np.testing.assert_allclose(history.history["momentum"], [0.5, 0.7, 0.9], rtol=1e-6)


@pytest.mark.slow
def test_a_saved_model_trains_on_exactly():
    x, y = np.random.default_rng(0).random((2, 16, 4), "float32")
    model = keras.Sequential(
        [keras.Input((4,)), kdrop.layers.Dropout(0.5), keras.layers.Dense(4, name="out")]
    )
    settings = {"out/kernel": {"rate_scale": 2, "weight_decay": 0.1, "max_norm": {"length": 0.5}}}
    model.compile(kdrop.optimizers.SGD(0.3, 0.8, dampened=False, per_weight=settings), "mse")
    model.fit(x, y, batch_size=4, shuffle=False, verbose=0)
    model.save("model.keras")
    loaded = keras.saving.load_model("model.keras")
    for net in (model, loaded):
        net.fit(x, y, batch_size=4, shuffle=False, verbose=0)
    for a, b in zip(model.get_weights(), loaded.get_weights(), strict=True):
        np.testing.assert_array_equal(a, b)
