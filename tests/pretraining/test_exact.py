"""Tiny Boltzmann machines against sums over all of their states."""

import itertools

import keras
import numpy as np
import pytest
from scipy.special import expit, logsumexp, softmax

import kdrop
from kdrop.pretraining import DBM, DBN, RBM
from tests.helpers import numpy

pytestmark = pytest.mark.portable

DATA = np.array([[1, 1, 0, 0], [0, 0, 1, 1], [1, 1, 0, 0], [1, 1, 1, 0]] * 50, "float32")


def states(units):
    return np.array([*itertools.product([0, 1], repeat=units)], "float32")


def randomized(model, scale=1.0):
    model.build((None, 4))
    rng = np.random.default_rng(1)
    for weight in model.trainable_weights:
        weight.assign(rng.normal(0, scale, weight.shape))
    return model


def rbm_log_weights(rbm, v):
    """-E(v, h), indexed by (v, h)."""
    kernel, a, b = (weight.numpy() for weight in rbm.trainable_weights)
    h = states(rbm.units)
    visible = v @ a if rbm.visible == "binary" else -((v - a) ** 2).sum(axis=1) / 2
    return visible[:, None] + h @ b + v @ kernel @ h.T


def dbm_log_weights(dbm):
    """-E(v, h1, h2), indexed by (v, h1, h2)."""
    w1, w2, a, b1, b2 = (weight.numpy() for weight in dbm.trainable_weights)
    v, h1, h2 = map(states, (4, *dbm.units))
    return ((v @ a)[:, None] + v @ w1 @ h1.T + h1 @ b1)[:, :, None] + h1 @ w2 @ h2.T + h2 @ b2


def log_likelihood(log_weights):
    marginal = logsumexp(log_weights.reshape(16, -1), axis=1)
    return (marginal - logsumexp(marginal))[(DATA @ [8, 4, 2, 1]).astype(int)].mean()


def fit(model, *data, rate=0.1, epochs=30):
    model.compile(kdrop.optimizers.SGD(rate, 0.5, dampened=False))
    model.fit(*data, batch_size=50, epochs=epochs, verbose=0)


@pytest.mark.parametrize("visible", ["binary", "gaussian"])
def test_rbm_free_energy_and_hidden_conditional(visible):
    rbm = randomized(RBM(3, visible=visible))
    v = (
        states(4)
        if visible == "binary"
        else np.random.default_rng(0).normal(size=(9, 4)).astype("float32")
    )
    weights = rbm_log_weights(rbm, v)
    np.testing.assert_allclose(numpy(rbm.free_energy(v)), -logsumexp(weights, axis=1), atol=1e-5)
    np.testing.assert_allclose(numpy(rbm(v)), softmax(weights, axis=1) @ states(3), atol=1e-5)


def test_rbm_visible_conditionals():
    binary, gaussian = randomized(RBM(3)), randomized(RBM(3, visible="gaussian"), 0.3)
    grid = np.array([*itertools.product(np.arange(-6, 6.1, 0.75), repeat=4)], "float32")
    for rbm, v in ((binary, states(4)), (gaussian, grid)):
        expected = softmax(rbm_log_weights(rbm, v), axis=0).T @ v
        np.testing.assert_allclose(numpy(rbm.visible_means(states(3))), expected, atol=1e-4)


def test_a_long_chain_follows_the_true_gradient():
    rbm = randomized(RBM(3, cd_steps=12, sample_visible=True), 0.5)
    joint = softmax(rbm_log_weights(rbm, states(4)))
    expected = DATA.T @ numpy(rbm(DATA)) / len(DATA) - states(4).T @ joint @ states(3)
    before = rbm.kernel.numpy().copy()
    rbm.compile(kdrop.optimizers.SGD(1.0))
    rbm.train_on_batch(np.tile(DATA, (100, 1)))
    np.testing.assert_allclose(rbm.kernel.numpy() - before, expected, atol=0.012)


@pytest.mark.slow
def test_training_raises_an_rbms_true_likelihood():
    rbm = randomized(RBM(3, seed=0), 0.1)
    before = log_likelihood(rbm_log_weights(rbm, states(4)))
    fit(rbm, DATA, rate=0.3)
    assert log_likelihood(rbm_log_weights(rbm, states(4))) > before + 1


def test_dbm_energy_and_conditionals():
    dbm = randomized(DBM((3, 2)))
    weights, (v, h1, h2) = dbm_log_weights(dbm), map(states, (4, 3, 2))
    i, j, k = np.indices(weights.shape).reshape(3, -1)
    np.testing.assert_allclose(numpy(dbm.energy(v[i], h1[j], h2[k])), -weights.ravel(), atol=1e-5)
    first = np.einsum("ijk,ju->iku", softmax(weights, axis=1), h1)[i, k]
    np.testing.assert_allclose(numpy(dbm.first_given(v[i], h2[k])), first, atol=1e-5)
    np.testing.assert_allclose(
        numpy(dbm.second_given(h1)), softmax(weights[0], axis=1) @ h2, atol=1e-5
    )
    np.testing.assert_allclose(
        numpy(dbm.visible_given(h1)), softmax(weights[..., 0], axis=0).T @ v, atol=1e-5
    )


def test_mean_field_is_a_fixed_point_near_the_true_posterior():
    dbm = randomized(DBM((3, 2), mean_field_steps=20), 0.5)
    first, second = dbm.hidden_means(states(4))
    np.testing.assert_allclose(numpy(dbm.first_given(states(4), second)), numpy(first), atol=1e-5)
    posterior = softmax(dbm_log_weights(dbm), axis=(1, 2))
    np.testing.assert_allclose(numpy(second), posterior.sum(axis=1) @ states(2), atol=0.02)


@pytest.mark.slow
def test_training_raises_a_dbms_true_likelihood():
    dbm = randomized(DBM((3, 2), mean_field_steps=3, gibbs_steps=1, seed=0), 0.3)
    before = log_likelihood(dbm_log_weights(dbm))
    fit(dbm, DATA)
    assert log_likelihood(dbm_log_weights(dbm)) > before + 0.7


@pytest.mark.slow
def test_label_units_learn_the_classes():
    rbm, labels = RBM(4, classes=2, stddev=0.1, seed=0), DATA[:, 3].astype(int)
    fit(rbm, DATA, labels, rate=0.3)
    energies = [numpy(rbm.free_energy(DATA, np.full(len(DATA), label))) for label in (0, 1)]
    np.testing.assert_array_equal(np.argmin(energies, axis=0), labels)


@pytest.mark.parametrize(
    "make", [lambda: RBM(3, doubled="up"), lambda: DBM((3, 2)), lambda: DBN([RBM(3), RBM(2)])]
)
def test_save_and_load(make):
    model = make()
    expected = numpy(model(DATA))
    model.save("model.keras")
    np.testing.assert_array_equal(numpy(keras.saving.load_model("model.keras")(DATA)), expected)


def test_doubling_takes_in_the_bias():
    up, down = (randomized(RBM(3, doubled=way)) for way in ("up", "down"))
    kernel, a, b = (weight.numpy() for weight in up.trainable_weights)
    np.testing.assert_allclose(numpy(up(DATA)), expit(2 * (DATA @ kernel + b)), atol=1e-6)
    expected = expit(2 * (states(3) @ kernel.T + a))
    np.testing.assert_allclose(numpy(down.visible_means(states(3))), expected, atol=1e-6)


def one_dbm_update(**options):
    dbm = randomized(DBM((3, 2), seed=0, **options))
    means = [*map(numpy, dbm.hidden_means(DATA))]
    dbm.compile(kdrop.optimizers.SGD(1.0))
    dbm.train_on_batch(DATA)
    return dbm, means


@pytest.mark.slow
def test_sparsity_pulls_weights_and_biases_by_the_running_average():
    plain, _ = one_dbm_update()
    sparse, (h1, h2) = one_dbm_update(sparsity_cost=2, sparsity_damping=0.9)
    excess_1, excess_2 = 0.1 * (h1.mean(axis=0) - 0.2), 0.1 * (h2.mean(axis=0) - 0.1)
    pulls = {
        "kernel_1": np.outer(DATA.mean(axis=0), excess_1),
        "kernel_2": np.outer(h1.mean(axis=0), excess_2) + np.outer(excess_1, h2.mean(axis=0)),
        "visible_bias": 0,
        "bias_1": excess_1,
        "bias_2": excess_2,
    }
    for name, pull in pulls.items():
        difference = getattr(plain, name).numpy() - getattr(sparse, name).numpy()
        np.testing.assert_allclose(difference, 2 * pull, atol=1e-5, err_msg=name)
    np.testing.assert_allclose(sparse.activities[0].numpy(), 0.2 + excess_1, atol=1e-6)


def test_the_chains_start_at_random_and_give_the_top_layers_probabilities():
    dbm = randomized(DBM((3, 2), seed=0))
    assert 0.35 < dbm.chain_states.numpy().mean() < 0.65
    _, first, second, _ = dbm._advance_chains()
    np.testing.assert_allclose(numpy(second), numpy(dbm.second_given(first)))
