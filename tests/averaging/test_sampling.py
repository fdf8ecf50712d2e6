import keras
import numpy as np
import pytest
from keras import layers

from kdrop import averaging
from kdrop.averaging._thinned import ThinnedNets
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


class Block(layers.Layer):
    """Reaches its dropout through a list, a dict and a bound method."""

    def __init__(self):
        super().__init__()
        self.parts, self.by_name = [layers.Dropout(0.5)], {"own": Dropout(0.5)}
        self.step = self.apply_own

    def apply_own(self, x):
        return self.by_name["own"](x)

    def call(self, x):
        return self.step(self.parts[0](x))


def test_noise_is_found_however_a_layer_holds_it():
    model = keras.Sequential([keras.Input((1,)), Block()])
    assert averaging.enumerate_masks(model, [[1.0]]).predictions.ravel().tolist() == [0, 0, 0, 2]


def test_the_model_is_its_own_even_while_it_is_sampled():
    seen = []

    class Spy(layers.Layer):
        def call(self, x):
            seen.append([name for layer in noisy for name in vars(layer) if name == "call"])
            return x

    noisy = [Dropout(0.5), layers.Dropout(0.5)]
    model = keras.Sequential([keras.Input((4,)), noisy[0], Spy(), noisy[1]])
    assert averaging.monte_carlo(model, X, 3).std(axis=0).any()
    assert seen
    assert not any(seen)


def test_one_model_is_sampled_on_inputs_of_several_lengths():
    model = keras.Sequential([keras.Input((None, 2)), Dropout(0.5)])
    for length in (3, 5, 3):
        x = np.ones((2, length, 2))
        assert averaging.monte_carlo(model, x, 4).shape == (4, *x.shape)
        assert ThinnedNets(model, x, "shared").output_shape == (length, 2)


def test_a_changed_model_gets_a_new_answer():
    model = keras.Sequential([keras.Input((4,)), Dropout(0.5)])
    before = averaging.monte_carlo(model, X, 3)
    model.add(layers.Rescaling(2))
    np.testing.assert_allclose(averaging.monte_carlo(model, X, 3), 2 * before)
    model.layers[0].rate = 1e-9
    np.testing.assert_allclose(averaging.monte_carlo(model, X, 3)[0], 2 * X)


@pytest.mark.parametrize(
    "kind", [layers.Dropout, layers.GaussianDropout, layers.GaussianNoise, layers.AlphaDropout]
)
def test_keras_noise_is_sampled_as_keras_draws_it(kind):
    model, x = keras.Sequential([keras.Input((4,)), kind(0.3)]), X[:1]
    ours = averaging.monte_carlo(model, x, 20_000)[:, 0]
    theirs = numpy(model(x.repeat(20_000, axis=0), training=True))
    for statistic in (np.mean, np.std):
        np.testing.assert_allclose(statistic(ours, axis=0), statistic(theirs, axis=0), atol=0.025)


class Whisper(layers.Dropout):
    def call(self, x, training=False):
        return x + 0.001 * super().call(x, training)


@pytest.mark.parametrize(
    ("make_layer", "message"),
    [
        (layers.Identity, "nothing to sample"),
        (lambda: Dropout(0), "nothing to sample"),
        (lambda: Whisper(0.5), "`call` of its own"),
    ],
)
def test_sampling_is_real_or_an_error(make_layer, message):
    with pytest.raises(ValueError, match=message):
        averaging.monte_carlo(keras.Sequential([keras.Input((4,)), make_layer()]), X)
