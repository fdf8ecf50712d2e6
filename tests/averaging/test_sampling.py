import keras
import numpy as np
import pytest
from keras import layers

from kdrop import averaging
from kdrop.layers import Dropout
from tests.helpers import numpy

pytestmark = pytest.mark.portable

X = np.random.default_rng(0).normal(size=(7, 4)).astype("float32")


def nested():
    inner = keras.Sequential(
        [layers.Dense(4, "tanh"), layers.Dropout(0.3), layers.BatchNormalization()]
    )
    x = keras.Input((4,))
    hidden = layers.Dense(4)(x)
    return keras.Model(x, layers.Dense(3, "softmax")(Dropout(0.5)(inner(hidden)) + hidden))


class Subclassed(keras.Model):
    def __init__(self):
        super().__init__()
        self.drop, self.out = Dropout(0.25), layers.Dense(3, "softmax")

    def call(self, x):
        return self.out(self.drop(x) - 3 * self.drop(x))


@pytest.mark.parametrize("make", [nested, Subclassed])
def test_samples_follow_the_exact_ensemble_and_change_nothing(make):
    model = make()
    expected, state = numpy(model(X)), [v.numpy().copy() for v in model.variables]
    samples, exact = averaging.monte_carlo(model, X, 4000), averaging.enumerate_masks(model, X)
    for power in (1, 2):
        moment = averaging.arithmetic_mean(exact.predictions**power, exact.weights)
        np.testing.assert_allclose((samples**power).mean(axis=0), moment, atol=0.025)
    np.testing.assert_array_equal(numpy(model(X)), expected)
    for variable, before in zip(model.variables, state, strict=True):
        np.testing.assert_array_equal(variable.numpy(), before)


def test_seeded_and_independent_of_batching():
    model = nested()
    whole = averaging.monte_carlo(model, X, 5, seed=1)
    for batch_size in (3, 15):
        np.testing.assert_allclose(
            averaging.monte_carlo(model, X, 5, 1, batch_size=batch_size), whole, atol=1e-6
        )
    assert not np.allclose(averaging.monte_carlo(model, X, 5, seed=2), whole)


def test_sharing_one_mask_across_inputs():
    model, ones = keras.Sequential([keras.Input((50,)), Dropout(0.5)]), np.ones((3, 50))
    shared, own = (
        averaging.monte_carlo(model, ones, 4, share_masks=share) for share in (True, False)
    )
    assert not np.ptp(shared, axis=1).any()
    assert np.ptp(shared, axis=0).any()
    assert np.ptp(own, axis=1).any()


def test_layers_before_the_first_dropout_see_each_example_once():
    rows = set()

    class Spy(layers.Layer):
        def call(self, x):
            rows.add(x.shape[0])
            return x

    model = keras.Sequential(
        [keras.Input((4,)), keras.Sequential([Spy(), Dropout(0.5)]), layers.Dense(2)]
    )
    rows.clear()
    assert averaging.monte_carlo(model, X, 10).shape == (10, 7, 2)
    assert rows == {1, 7}


def test_several_inputs_and_keras_noise_shapes():
    a, b = keras.Input((3, 4)), keras.Input((3, 4))
    model = keras.Model([a, b], layers.SpatialDropout1D(0.5)(a) + b)
    samples = averaging.monte_carlo(model, [np.ones((2, 3, 4)), np.full((2, 3, 4), 10)], 9)
    assert set(np.unique(samples)) == {10, 12}
    assert not np.ptp(samples, axis=2).any()


def test_the_summary_matches_the_samples():
    model = nested()
    samples, found = averaging.monte_carlo(model, X, 30), averaging.uncertainty(model, X, 30)
    np.testing.assert_allclose(found.sd, samples.std(axis=0), atol=1e-5)
    np.testing.assert_allclose(found.entropy, averaging.predictive_entropy(samples), atol=1e-6)
    np.testing.assert_allclose(
        found.mutual_information, averaging.mutual_information(samples), atol=1e-6
    )
    np.testing.assert_allclose(
        averaging.uncertainty(model, X[3:], 30, first_example=3).mean, found.mean[3:], atol=1e-6
    )
