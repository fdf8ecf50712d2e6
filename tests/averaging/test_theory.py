"""The exact statements, proved on small nets by enumerating every mask."""

import keras
import numpy as np
import pytest
from keras.layers import Dense

from kdrop import averaging
from kdrop.layers import Dropout, GaussianDropout
from tests.helpers import numpy

pytestmark = pytest.mark.portable

X = np.random.default_rng(0).normal(size=(5, 4)).astype("float32")


def net(*layers):
    model = keras.Sequential([keras.Input((4,)), *layers])
    for weight in model.trainable_weights:
        weight.assign(np.random.default_rng(weight.shape[0]).normal(size=weight.shape))
    return model


@pytest.mark.parametrize("dropout", [Dropout, keras.layers.Dropout])
@pytest.mark.parametrize("rate", [0.5, 0.2])
def test_with_one_hidden_layer_the_mean_network_is_the_geometric_mean(dropout, rate):
    model = net(Dense(6, "sigmoid"), dropout(rate), Dense(3, "softmax"))
    ensemble, mean_network = averaging.enumerate_masks(model, X), numpy(model(X))
    members = ensemble.predictions, ensemble.weights
    np.testing.assert_allclose(averaging.geometric_mean(*members), mean_network, atol=1e-6)
    gain = np.log(mean_network) - averaging.arithmetic_mean(np.log(members[0]), members[1])
    np.testing.assert_allclose(
        gain, -np.log(averaging.normalizer(*members))[:, None].repeat(3, 1), atol=1e-5
    )
    assert (gain > 0).all()


def test_with_two_hidden_layers_it_is_not():
    model = net(
        Dense(5, "sigmoid"), Dropout(0.5), Dense(5, "sigmoid"), Dropout(0.5), Dense(3, "softmax")
    )
    ensemble = averaging.enumerate_masks(model, X)
    gap = abs(averaging.geometric_mean(ensemble.predictions, ensemble.weights) - numpy(model(X)))
    assert 1e-3 < gap.max() < 0.1


def test_squared_error_is_the_mean_networks_plus_the_spread():
    model, target = net(Dense(6, "tanh"), Dropout(0.3), Dense(1)), X[:, :1]
    ensemble, mean_network = averaging.enumerate_masks(model, X), numpy(model(X))
    error = averaging.arithmetic_mean((ensemble.predictions - target) ** 2, ensemble.weights)
    spread = averaging.layer_averages(model, X, samples=None)[-1].variance
    np.testing.assert_allclose(error, (mean_network - target) ** 2 + spread, rtol=1e-5)


def test_a_logistic_units_nwgm_is_the_sigmoid_of_its_mean_input():
    model = net(
        Dropout(0.3),
        Dense(3, "sigmoid"),
        Dropout(0.5),
        Dense(2),
        keras.layers.Activation("sigmoid"),
    )
    first, drive, second = averaging.layer_averages(model, X, samples=None)
    np.testing.assert_allclose(first.nwgm, first.mean_network, atol=1e-5)
    np.testing.assert_allclose(second.nwgm, 1 / (1 + np.exp(-drive.expected)), atol=1e-5)
    assert abs(second.nwgm - second.mean_network).max() > 1e-3
    assert drive.nwgm is drive.estimated_gap is None


def test_the_second_order_estimates_for_small_weights():
    model = net(Dropout(0.5), Dense(8, "sigmoid"))
    model.set_weights([w if w.dtype.kind == "i" else 0.1 * w for w in model.get_weights()])
    (layer,) = averaging.layer_averages(model, X, samples=None)
    gap = abs(layer.expected - layer.nwgm)
    np.testing.assert_allclose(layer.refined_gap, gap, rtol=0.05, atol=1e-6)
    np.testing.assert_allclose(layer.estimated_gap, gap / 2, rtol=0.05, atol=1e-6)


def test_a_linear_units_mean_dropout_gradient_is_that_of_the_penalised_loss():
    rate, target = 0.3, X[:, :1] ** 2
    masks = averaging.enumerate_masks(net(Dropout(rate)), X)
    model = net(Dropout(rate), unit := Dense(1, use_bias=False))
    before, thinned = unit.kernel.numpy().copy(), masks.predictions
    gradients = (thinned * (thinned @ before - target)).mean(axis=1)

    class Penalised(keras.Model):
        def __init__(self):
            super().__init__()
            self.model = model

        def call(self, x):
            error = keras.ops.subtract(model(x, training=False), target)[:, 0] ** 2 / 2
            return error + averaging.linear_penalty(unit.kernel, x, rate)

    trainer = Penalised()
    trainer.compile(keras.optimizers.SGD(1.0), lambda _, losses: keras.ops.mean(losses))
    trainer.train_on_batch(X, target[:, 0])
    np.testing.assert_allclose(
        (before - unit.kernel.numpy())[:, 0], masks.weights @ gradients, atol=1e-5
    )


def test_the_logistic_penalty_is_right_to_second_order():
    model = net(Dropout(0.5), unit := Dense(1, "sigmoid"))
    unit.kernel.assign(0.1 * unit.kernel.numpy())
    ensemble = averaging.enumerate_masks(model, X)
    extra = averaging.arithmetic_mean(-np.log(ensemble.predictions), ensemble.weights) + np.log(
        numpy(model(X))
    )
    np.testing.assert_allclose(
        numpy(averaging.logistic_penalty(unit.kernel, X, 0.5, unit.bias)), extra[:, 0], rtol=0.02
    )


def test_entropy_and_mutual_information():
    agreed, opposed = np.full((2, 1, 2), 0.5), np.eye(2)[:, None]
    for predictions, information in (
        (agreed, 0),
        (opposed, np.log(2)),
        (opposed[..., 1:], np.log(2)),
    ):
        assert averaging.predictive_entropy(predictions) == pytest.approx([np.log(2)])
        assert averaging.mutual_information(predictions) == pytest.approx([information])
    with pytest.raises(ValueError, match="must be probabilities"):
        averaging.geometric_mean(np.ones((2, 3)))


def test_enumeration_refuses_what_it_cannot_do():
    with pytest.raises(ValueError, match="21 droppable units"):
        averaging.enumerate_masks(net(Dense(21), Dropout(0.5)), X)
    with pytest.raises(ValueError, match="continuous"):
        averaging.enumerate_masks(net(GaussianDropout(0.5)), X)
