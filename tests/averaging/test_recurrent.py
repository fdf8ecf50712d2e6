import keras
import numpy as np
import pytest
from keras import layers

from kdrop import averaging
from tests.helpers import numpy

pytestmark = [pytest.mark.portable, pytest.mark.slow]

X = np.random.default_rng(0).normal(size=(1, 4, 3)).astype("float32")


@pytest.mark.parametrize(
    "make",
    [
        lambda: layers.LSTM(3, dropout=0.4),
        lambda: layers.Bidirectional(layers.GRU(2, dropout=0.2, recurrent_dropout=0.5)),
    ],
)
def test_recurrent_dropout_is_sampled_as_it_is_in_training(make):
    model = keras.Sequential([keras.Input(X.shape[1:]), make()])
    before = numpy(model(X))
    samples = averaging.monte_carlo(model, X, 4000)[:, 0]
    trained = numpy(model(np.repeat(X, 4000, axis=0), training=True))
    np.testing.assert_allclose(samples.mean(axis=0), trained.mean(axis=0), atol=0.03)
    np.testing.assert_allclose(samples.std(axis=0), trained.std(axis=0), rtol=0.15)
    np.testing.assert_array_equal(averaging.monte_carlo(model, X, 4000)[:, 0], samples)
    np.testing.assert_array_equal(numpy(model(X)), before)


def test_noise_that_cannot_be_sampled_is_named():
    x = keras.Input(X.shape[1:])
    attended = layers.Attention(dropout=0.5, name="looking")([x, x])
    with pytest.warns(UserWarning, match="the noise of looking cannot be sampled"):
        averaging.monte_carlo(keras.Model(x, layers.Dropout(0.5)(attended)), X, 2)


def test_a_regression_is_told_the_cure():
    model = keras.Sequential([keras.Input(X.shape[1:]), layers.Dropout(0.5), layers.Dense(2)])
    with pytest.raises(ValueError, match="probabilities=False"):
        averaging.uncertainty(model, X, 2)
