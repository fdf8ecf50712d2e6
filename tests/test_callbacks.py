import keras
import numpy as np
import pytest
from keras import layers

import kdrop
from kdrop.callbacks import MaxNorm, MomentumScheduler

pytestmark = pytest.mark.portable

X = np.ones((4, 5), "float32")


def dense(**arguments):
    return layers.Dense(5, kernel_initializer="ones", bias_initializer="ones", **arguments)


def fit(model, *callbacks, x=X):
    if not model.compiled:
        model.compile(kdrop.optimizers.SGD(0.0), "mse")
    model.fit(x, X, callbacks=callbacks, verbose=0)


def norm(layer):
    return pytest.approx(np.linalg.norm(layer.kernel.numpy(), axis=0).max(), rel=1e-5)


def test_bounds_nested_hidden_layers_but_not_biases_or_the_output():
    hidden, inner, output = dense(), dense(), dense()
    nested = keras.Sequential([inner, output, layers.Softmax()])
    fit(keras.Sequential([keras.Input((5,)), hidden, nested]), MaxNorm(length=0.5))
    assert [norm(hidden), norm(inner), norm(output)] == [0.5, 0.5, 5**0.5]
    assert (hidden.bias.numpy() == 1).all()


def test_output_layer_and_biases_on_request():
    output = dense()
    fit(
        keras.Sequential([keras.Input((5,)), output]),
        MaxNorm(length=0.5, output_layer=True, biases=True),
    )
    assert norm(output) == 0.5
    np.testing.assert_allclose(output.bias.numpy(), 0.5)


def test_every_output_of_a_graph_is_spared():
    x, hidden, heads = keras.Input((5,)), dense(), [dense(), dense()]
    shared = hidden(x)
    fit(keras.Model(x, heads[0](shared) + heads[1](shared)), MaxNorm(length=1))
    assert [norm(hidden), *map(norm, heads)] == [1, 5**0.5, 5**0.5]


def test_a_subclassed_model_that_fit_has_yet_to_build():
    class Net(keras.Model):
        def __init__(self):
            super().__init__()
            self.hidden, self.out = dense(), dense()

        def call(self, x):
            return self.out(self.hidden(x))

    model = Net()
    fit(model, MaxNorm(length=1))
    assert [norm(model.hidden), norm(model.out)] == [1, 5**0.5]


def test_acts_after_an_earlier_fit_and_not_on_a_later_one():
    model = keras.Sequential([keras.Input((5,)), hidden := dense(), dense()])
    fit(model)
    fit(model, MaxNorm(length=1))
    assert norm(hidden) == 1
    hidden.kernel.assign(np.ones((5, 5)))
    fit(model)
    assert norm(hidden) == 5**0.5


def test_an_interrupted_fit_leaves_no_bound_behind():
    def interrupt(*_):
        raise KeyboardInterrupt

    model = keras.Sequential([keras.Input((5,)), hidden := dense(), dense()])
    for callbacks, expected in (([MaxNorm(length=2)], 2), ([], 5**0.5)):
        with pytest.raises(KeyboardInterrupt):
            fit(
                model, MaxNorm(length=0.1), keras.callbacks.LambdaCallback(on_epoch_begin=interrupt)
            )
        hidden.kernel.assign(np.ones((5, 5)))
        fit(model, *callbacks)
        assert norm(hidden) == expected


def test_a_layers_own_constraint_is_respected():
    looser = dense(kernel_constraint=kdrop.constraints.MaxNorm(length=2))
    positive = dense(kernel_constraint="non_neg")
    model = keras.Sequential([keras.Input((5,)), looser, positive, dense()])
    positive.kernel.assign(2 * np.tri(5) - 1)
    fit(model, MaxNorm(length=1))
    assert [norm(looser), norm(positive)] == [2, 1]
    assert positive.kernel.numpy().min() == 0


@pytest.mark.parametrize(
    ("make", "unit_axes"),
    [
        (lambda: layers.Conv2D(3, 2), (0, 1, 2)),
        (lambda: layers.Conv2DTranspose(3, 2), (0, 1, 3)),
        (lambda: layers.DepthwiseConv2D(2), (0, 1)),
        (lambda: layers.EinsumDense("bijc,icf->bjf", (4, 3)), (0, 1)),
        (lambda: kdrop.layers.LocallyConnected2D(3, 2), (2,)),
        (lambda: kdrop.layers.RandomGroupConv2D(4, 2, groups=2), (0, 1, 2)),
    ],
)
def test_one_norm_for_each_unit(make, unit_axes):
    model = keras.Sequential([keras.Input((4, 4, 4)), layer := make(), layers.Flatten(), dense()])
    fit(model, MaxNorm(length=0.01), x=np.ones((4, 4, 4, 4), "float32"))
    np.testing.assert_allclose(np.sqrt((layer.kernel.numpy() ** 2).sum(unit_axes)), 0.01, rtol=1e-4)


def test_a_model_without_hidden_layers_is_an_error():
    with pytest.raises(ValueError, match="no hidden layer"):
        fit(keras.Sequential([keras.Input((5,)), dense()]), MaxNorm(length=1))


def test_scheduling_a_stock_optimisers_momentum_is_an_error():
    model = keras.Sequential([keras.Input((5,)), dense()])
    model.compile(keras.optimizers.SGD(momentum=0.5), "mse")
    with pytest.raises(TypeError, match="needs kdrop.optimizers.SGD"):
        fit(model, MomentumScheduler(lambda epoch: 0.9))


@keras.saving.register_keras_serializable("tests")
class Traces(keras.layers.Layer):
    count = 0

    def call(self, x, training=False):
        Traces.count += bool(training)
        return x


def test_the_dropout_rate_follows_its_schedule_in_one_compiled_step():
    """With these weights held still, the loss is the share of units that are kept."""
    dropout, x = kdrop.layers.Dropout(0.9), np.ones((64, 500), "float32")
    mean = keras.layers.Dense(1, kernel_initializer=keras.initializers.Constant(1 / 500))
    model = keras.Sequential([keras.Input((500,)), dropout, Traces(), mean])
    model.compile(keras.optimizers.SGD(0.0), "mae")
    model.fit(x, np.zeros(64), verbose=0)
    model.predict(x, verbose=0)
    traces = []
    callbacks = [
        kdrop.callbacks.DropoutScheduler(lambda epoch: [0.5, 0, 0.25][epoch]),
        keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: traces.append(Traces.count)),
    ]
    history = model.fit(x, np.zeros(64), epochs=3, callbacks=callbacks, verbose=0).history
    assert history["loss"] == pytest.approx([0.5, 1, 0.75], abs=0.01)
    assert history["dropout_rate"] == [0.5, 0, 0.25]
    assert keras.backend.backend() == "torch" or len(set(traces)) == 1
    model.save("model.keras")
    for net in (model, keras.saving.load_model("model.keras"), kdrop.to_inverted(model)):
        np.testing.assert_allclose(net.predict(x, verbose=0), 0.75, rtol=1e-5)
    assert kdrop.averaging.monte_carlo(model, x, 5).mean() == pytest.approx(0.75, abs=0.01)


def test_keras_dropout_cannot_follow_a_schedule():
    model = keras.Sequential([keras.layers.Dropout(0.5), keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    with pytest.raises(TypeError, match="needs kdrop's noise layers"):
        model.fit(
            np.ones((2, 2)),
            np.ones(2),
            callbacks=[kdrop.callbacks.DropoutScheduler(abs)],
            verbose=0,
        )


def two_layers(**arguments):
    hidden = dense(name="hidden", **arguments)
    return keras.Sequential([keras.Input((5,)), hidden, dense()]), hidden


def with_own_bound(model, length):
    per_weight = {"hidden/kernel": {"max_norm": {"length": length}}}
    model.compile(kdrop.optimizers.SGD(0.0, per_weight=per_weight), "mse")


@pytest.mark.parametrize("lengths", [(1, 2), (2, 1)])
def test_of_several_bounds_the_tightest_holds(lengths):
    model, hidden = two_layers()
    fit(model, *(MaxNorm(length=length) for length in lengths))
    assert norm(hidden) == 1
    model, hidden = two_layers()
    with_own_bound(model, lengths[0])
    fit(model, MaxNorm(length=lengths[1]))
    assert norm(hidden) == 1
    hidden.kernel.assign(np.ones((5, 5)))
    fit(model)
    assert norm(hidden) == lengths[0]


def test_an_optimisers_bound_keeps_the_layers_constraint():
    model, hidden = two_layers(kernel_constraint="non_neg")
    hidden.kernel.assign(2 * np.tri(5) - 1)
    with_own_bound(model, 1)
    fit(model)
    assert norm(hidden) == 1
    assert hidden.kernel.numpy().min() == 0


def test_an_installed_bound_acts_after_a_fit_and_outlasts_others():
    model, hidden = two_layers()
    fit(model)
    MaxNorm(length=2).install(model)
    for callbacks, expected in (([], 2), ([MaxNorm(length=1)], 1), ([], 2)):
        hidden.kernel.assign(np.ones((5, 5)))
        fit(model, *callbacks)
        assert norm(hidden) == expected


@pytest.mark.parametrize("given_by", ["constraint", "optimizer"])
@pytest.mark.parametrize(
    ("kind", "unit_axes"), [(layers.Conv2DTranspose, (0, 1, 3)), (layers.DepthwiseConv2D, (0, 1))]
)
def test_every_way_of_giving_a_bound_knows_the_units(kind, unit_axes, given_by):
    is_depthwise = kind is layers.DepthwiseConv2D
    arguments = {"kernel_size": 2, "name": "hidden"} | ({} if is_depthwise else {"filters": 3})
    if given_by == "constraint":
        key = "depthwise_constraint" if is_depthwise else "kernel_constraint"
        arguments[key] = kdrop.constraints.MaxNorm(length=0.01)
    layer = kind(**arguments)
    model = keras.Sequential([keras.Input((4, 4, 4)), layer, layers.Flatten(), dense()])
    if given_by == "optimizer":
        with_own_bound(model, 0.01)
    fit(model, x=np.ones((4, 4, 4, 4), "float32"))
    np.testing.assert_allclose(np.sqrt((layer.kernel.numpy() ** 2).sum(unit_axes)), 0.01, rtol=1e-4)
