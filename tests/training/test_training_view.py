"""What the step changes in a model leaves its function, and its noise's distribution, alone."""

import keras
import numpy as np
import pytest
from keras import layers

from kdrop._keras.convolutions import rewritten_calls
from kdrop.building._training_view import training_view
from tests.helpers import numpy

pytestmark = pytest.mark.portable

X = np.random.default_rng(0).normal(size=(8, 5, 2)).astype("float32")


def model_of(*stack):
    return keras.Sequential([keras.Input(X.shape[1:]), *stack])


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (layers.GRU, {}),
        (layers.GRU, {"go_backwards": True, "activation": "relu"}),
        (layers.GRU, {"reset_after": False}),
        (layers.LSTM, {}),
        (layers.LSTM, {"go_backwards": True, "activation": "relu", "return_sequences": True}),
        (layers.LSTM, {"use_bias": False}),
    ],
)
def test_a_recurrent_layer_computes_what_keras_s_does(kind, options):
    bias = keras.initializers.RandomNormal(stddev=1, seed=0)
    cell = kind(4, bias_initializer=bias, use_cudnn=False, unroll=True, **options)
    model = model_of(cell)
    found = training_view(model, [], logits=False)(X, training=True)
    np.testing.assert_allclose(numpy(found), numpy(model(X)), atol=1e-6)


@pytest.mark.parametrize("padding", ["valid", "same", "causal"])
@pytest.mark.parametrize(("size", "gap"), [(1, 1), (2, 1), (3, 1), (2, 2)])
def test_a_small_convolutional_net_computes_what_keras_s_does(padding, size, gap):
    options = {"dilation_rate": gap, "activation": "tanh", "bias_initializer": "random_normal"}
    model = model_of(layers.Conv1D(4, size, padding=padding, **options), layers.MaxPooling1D(2))
    assert len(rewritten_calls(model)) == 2
    found = training_view(model, [], logits=False)(X, training=True)
    np.testing.assert_allclose(numpy(found), numpy(model(X)), atol=1e-6)


@pytest.mark.parametrize(
    "make",
    [
        lambda: layers.Dropout(0.3, seed=1),
        lambda: layers.SpatialDropout1D(0.3, seed=1),
        lambda: layers.GaussianNoise(0.3, seed=1),
        lambda: layers.AlphaDropout(0.3, seed=1),
        lambda: layers.GRU(2, dropout=0.3, unroll=True, seed=1, kernel_initializer="ones"),
        lambda: layers.LSTM(2, dropout=0.3, unroll=True, seed=1, kernel_initializer="ones"),
        lambda: layers.LSTM(2, recurrent_dropout=0.5, unroll=True, seed=1),
    ],
)
@pytest.mark.slow
def test_keras_s_noise_keeps_its_mean_and_spread_and_is_new_in_each_call(make):
    model, x = model_of(make()), np.ones((20_000, 5, 2), "float32")
    view = training_view(model, [], logits=False)
    first, second, stock = (numpy(net(x, training=True)) for net in (view, view, model))
    assert not np.array_equal(first, second)
    for moment in (np.mean, np.std):
        np.testing.assert_allclose(moment(first, 0), moment(stock, 0), atol=0.03, rtol=0.05)
