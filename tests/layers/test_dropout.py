import keras
import numpy as np
import pytest
from scipy import stats

from kdrop.layers import Dropout, GaussianDropout, GaussianNoise
from tests.helpers import numpy

pytestmark = pytest.mark.portable

ONES = np.ones((400, 500), "float32")


def draw(layer, x=ONES):
    return numpy(layer(x, training=True))


class Sampling(keras.Model):
    """Draws masks inside a compiled step, on every backend."""

    def __init__(self, layer):
        super().__init__()
        self.layer = layer
        self.compile(jit_compile=keras.backend.backend() != "torch")

    def call(self, x):
        return self.layer(x, training=True)


@pytest.mark.parametrize("rate", [0.01, 0.2, 0.5, 0.9])
def test_drops_at_the_rate_without_rescaling(rate):
    mask = draw(Dropout(rate))
    assert set(np.unique(mask)) == {0, 1}
    assert stats.binomtest(int(mask.sum()), mask.size, 1 - rate).pvalue > 1e-4


def test_scales_by_the_keep_probability_at_test_time():
    np.testing.assert_allclose(numpy(Dropout(0.2)(ONES)), 0.8)
    np.testing.assert_array_equal(numpy(GaussianDropout(0.2)(ONES)), 1)


@pytest.mark.parametrize("kind", [Dropout, GaussianDropout, GaussianNoise])
def test_masks_are_independent_in_every_direction(kind):
    layer = kind(0.5, seed=0)
    first, second = draw(layer), draw(layer)
    pairs = {
        "steps": (first, second),
        "shifted steps": (first[1:], second[:-1]),
        "layers": (draw(kind(0.5)), draw(kind(0.5))),
        "seeds": (first, draw(kind(0.5, seed=1))),
        "next seed's earlier step": (second, draw(kind(0.5, seed=1))),
        "diagonal": (first[1:, :-1], first[:-1, 1:]),
    }
    for lag in (1, 2, 3, 16, 64):
        pairs[f"units {lag}"] = (first[:, lag:], first[:, :-lag])
        pairs[f"examples {lag}"] = (first[lag:], first[:-lag])
    for name, (a, b) in pairs.items():
        assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 4.5 / np.sqrt(a.size), name


def test_all_patterns_of_neighbouring_units_are_equally_likely():
    patterns = draw(Dropout(0.5)).reshape(-1, 8) @ 2 ** np.arange(8)
    assert stats.chisquare(np.bincount(patterns.astype(int), minlength=256)).pvalue > 1e-4


def test_no_two_units_or_examples_are_related():
    mask = 2 * draw(Dropout(0.5)) - 1
    for rows in (mask, mask.T):
        correlations = (rows @ rows.T / rows.shape[1])[np.triu_indices(len(rows), 1)]
        assert np.abs(correlations).max() < 5.5 / np.sqrt(rows.shape[1])


def test_gaussian_noise_has_the_papers_distribution():
    noise = draw(GaussianDropout(0.2)).ravel()
    assert stats.kstest(noise, stats.norm(1, 0.5).cdf).pvalue > 1e-4


def test_additive_noise_is_gaussian_and_only_in_training():
    layer, x = GaussianNoise(2.0, seed=0), np.full((2000, 2000), 3, "float32")
    noise = (draw(layer, x).ravel().astype("float64") - 3) / 2
    assert stats.kstest(noise, "norm").statistic < 0.0015
    moments = noise.mean(), noise.std(), stats.skew(noise), stats.kurtosis(noise)
    assert moments == pytest.approx((0, 1, 0, 0), abs=0.01)
    assert np.mean(np.abs(noise) > 3) == pytest.approx(0.0027, rel=0.1)
    np.testing.assert_array_equal(numpy(layer(ONES)), 1)


def test_masks_are_the_same_on_every_backend_compiled_or_not():
    """The reference is the hash in plain unsigned arithmetic."""

    def mix(x):
        x = np.asarray(x, "uint64") % 2**32
        x = (x ^ x >> 16) * 0x7FEB352D % 2**32
        x = (x ^ x >> 15) * 0x846CA68B % 2**32
        return x ^ x >> 16

    golden, x = 0x9E3779B9, np.ones((6, 40), "float32")
    eager, compiled = Dropout(0.25, seed=7), Sampling(Dropout(0.25, seed=7))
    compiled.layer.build(x.shape)
    compiled.built = True
    for call in (1, 2):
        rows = mix(mix(mix(7 + golden) + mix(call)) + np.arange(6, dtype="uint64") * golden)
        bits = mix(rows[:, None] + np.arange(40, dtype="uint64") * golden).astype("uint32")
        expected = bits.view("int32") < 2**30
        np.testing.assert_array_equal(draw(eager, x), expected)
        np.testing.assert_array_equal(compiled.predict_on_batch(x), expected)


@pytest.mark.parametrize(
    ("noise_shape", "shared"),
    [((None, 1, None), {1}), ((8, 1, 30), {1}), ((1, None, None), {0}), ((30,), {0, 1})],
)
def test_noise_shape(noise_shape, shared):
    mask = draw(Dropout(0.5, noise_shape), np.ones((8, 6, 30), "float32"))
    assert {axis for axis in range(3) if not np.ptp(mask, axis).any()} == shared


def test_a_noise_shape_that_cannot_broadcast_is_refused():
    with pytest.raises(ValueError, match="must broadcast"):
        Dropout(0.5, (None, 3))(ONES)


def test_a_loaded_model_goes_on_with_the_same_masks_and_a_clone_does_not():
    model = keras.Sequential([keras.Input((500,)), Dropout(0.5)])
    draw(model)
    model.save("model.keras")
    following = draw(model)
    np.testing.assert_array_equal(draw(keras.saving.load_model("model.keras")), following)
    clone = keras.models.clone_model(model)
    draw(clone)
    assert not np.array_equal(draw(clone), following)


def test_fit_draws_a_new_mask_for_each_step_of_any_length():
    model = keras.Sequential([keras.Input((None, 4)), Dropout(0.5), keras.layers.Dense(1)])
    model.compile("sgd", "mse", steps_per_execution=1 if keras.backend.backend() == "torch" else 2)
    model.fit(np.ones((10, 3, 4)), np.ones((10, 3, 1)), batch_size=3, verbose=0)
    assert model.layers[0].noise_state.numpy()[1] == 4


@pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="tf.distribute")
def test_replicas_draw_their_own_rows_of_one_mask():
    import tensorflow as tf

    strategy = tf.distribute.MirroredStrategy(["cpu:0", "cpu:1"])
    with strategy.scope():
        layer = Dropout(0.5, seed=3)
        layer.build(ONES.shape)
    halves = tf.function(lambda: strategy.run(lambda: layer(tf.ones((200, 500)), training=True)))()
    np.testing.assert_array_equal(np.concatenate(halves.values), draw(Dropout(0.5, seed=3)))


def test_an_infinite_unit_is_dropped_like_any_other():
    outputs = numpy(Dropout(0.5)(np.full((4, 50), np.inf, "float32"), training=True))
    assert set(outputs.ravel()) == {0, np.inf}
