import keras
import numpy as np
import pytest

from kdrop import schedules
from kdrop.optimizers import SGD

pytestmark = pytest.mark.portable


@pytest.mark.parametrize(
    ("dampened", "expected"), [(True, 1 - 0.25 - 0.375), (False, 1 - 0.5 - 0.75)]
)
def test_two_updates(dampened, expected):
    weight, optimizer = keras.Variable([1.0]), SGD(0.5, 0.5, dampened=dampened)
    for _ in range(2):
        optimizer.apply([keras.ops.ones(1)], [weight])
    assert weight.numpy() == pytest.approx([expected])


def test_weight_decay_goes_through_the_velocity():
    weight, optimizer = keras.Variable([1.0]), SGD(1, 0.5, dampened=False, weight_decay=0.1)
    for _ in range(2):
        optimizer.apply([keras.ops.zeros(1)], [weight])
    assert weight.numpy() == pytest.approx([0.9 - 0.05 - 0.09])


def test_the_more_specific_key_wins():
    model = keras.Sequential(
        [
            keras.Input((1,)),
            *(keras.layers.Dense(1, kernel_initializer="zeros", name=n) for n in "ab"),
        ]
    )
    settings = {
        "b/bias": {"rate_scale": 5},
        "bias": {"rate_scale": 2},
        "a/kernel": {"max_norm": {"length": 0.5}},
    }
    weights = model.trainable_weights
    SGD(1, per_weight=settings).apply([-keras.ops.ones(w.shape) for w in weights], weights)
    assert [weight.numpy().item() for weight in weights] == [0.5, 2, 1, 5]


def test_sparse_gradients_decay_the_whole_velocity():
    model = keras.Sequential([keras.Input((), dtype="int32"), keras.layers.Embedding(2, 1, "ones")])
    model.compile(SGD(0.25, 0.5, dampened=False), "mse")
    model.fit(np.array([0, 1]), np.zeros((2, 1)), batch_size=1, shuffle=False, verbose=0)
    assert model.get_weights()[0].ravel() == pytest.approx([0.25, 0.5])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"momentum": 1}, "`momentum` must"),
        ({"learning_rate": -1}, "`learning_rate` must"),
        (
            {"learning_rate": schedules.ExponentialDecay(initial=1, factor=0.9)},
            "LearningRateScheduler",
        ),
        ({"per_weight": {"bias": {"rate_scal": 2}}}, "did you mean 'rate_scale'"),
        ({"per_weight": {"bais": {"rate_scale": 2}}}, "names no weight"),
    ],
)
def test_mistakes(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        SGD(**arguments).build([keras.Variable([1.0], name="bias")])
