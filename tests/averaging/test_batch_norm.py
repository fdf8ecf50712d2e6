import keras
import numpy as np
import pytest
from keras import layers

from kdrop import averaging
from kdrop.layers import Dropout, GaussianNoise
from tests.helpers import numpy

pytestmark = pytest.mark.portable

RNG = np.random.default_rng(0)


def test_every_layer_gets_the_statistics_of_its_input_in_the_mean_network():
    x = RNG.normal(2, 3, (300, 4, 5)).astype("float32")
    first, second, frozen = (
        layers.BatchNormalization(axis=1),
        layers.BatchNormalization(),
        layers.BatchNormalization(trainable=False),
    )
    parts = [
        GaussianNoise(1),
        first,
        layers.Dense(3, "relu"),
        Dropout(0.5),
        keras.Sequential([second]),
        frozen,
    ]
    model = keras.Sequential([keras.Input((4, 5)), *parts])
    others = [
        v
        for v in model.variables
        if not any(v is w for w in (*first.variables[2:], *second.variables[2:]))
    ]
    before = [v.numpy().copy() for v in others]
    averaging.recalibrate_batch_norm(model, x)
    hidden = numpy(parts[3](parts[2](first(x))))
    for layer, inputs, axes in ((first, x, (0, 2)), (second, hidden, (0, 1))):
        np.testing.assert_allclose(layer.moving_mean.numpy(), inputs.mean(axes), atol=1e-4)
        np.testing.assert_allclose(layer.moving_variance.numpy(), inputs.var(axes), rtol=1e-3)
    np.testing.assert_equal([v.numpy() for v in others], before)


def test_sorted_examples_in_several_batches_are_pooled():
    x = np.sort(RNG.normal(0, 2, (6000, 1)), axis=0).astype("float32")
    first, second = layers.BatchNormalization(), layers.BatchNormalization()
    wide = layers.Dense(2**12, "relu", kernel_initializer="ones")
    averaging.recalibrate_batch_norm(keras.Sequential([first, wide, second]), x)
    np.testing.assert_allclose(first.moving_variance.numpy(), x.var(), rtol=1e-4)
    np.testing.assert_allclose(
        second.moving_variance.numpy(), np.maximum(x / x.std(), 0).var(), rtol=0.05
    )


def test_masked_steps_are_left_out():
    norm, x = layers.BatchNormalization(), np.array([[[1, 1], [3, 3], [0, 0]]], "float32")
    averaging.recalibrate_batch_norm(keras.Sequential([layers.Masking(), norm]), x)
    np.testing.assert_allclose(norm.moving_mean.numpy(), 2, rtol=1e-5)


def test_a_model_without_it_is_refused():
    with pytest.raises(ValueError, match="no BatchNormalization"):
        averaging.recalibrate_batch_norm(keras.Sequential([Dropout(0.5)]), np.ones((2, 2)))


def test_it_leaves_a_recurrent_layers_generator_alone():
    recurrent = keras.layers.GRU(2, dropout=0.5, unroll=True)
    model = keras.Sequential([keras.Input((2, 3)), recurrent, keras.layers.BatchNormalization()])
    before = recurrent.cell.seed_generator.state.numpy().tolist()
    averaging.recalibrate_batch_norm(model, np.ones((4, 2, 3)))
    assert recurrent.cell.seed_generator.state.numpy().tolist() == before
