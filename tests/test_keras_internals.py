"""One test for each private Keras name that `kdrop._keras` leans on, to say which has moved."""

import sys
from types import SimpleNamespace

import keras
import numpy as np
import pytest
from keras import layers, ops

from kdrop._keras import graph, internals
from kdrop._keras.clipping import clip_whole_gradients
from kdrop._keras.stacking import stack_variables
from kdrop._keras.view import View
from tests.helpers import numpy

pytestmark = pytest.mark.portable

X = np.ones((2, 3), "float32")


@pytest.fixture
def model():
    inner = keras.Sequential([layers.Dropout(0.5, name="drop")], name="inner")
    return keras.Sequential([keras.Input((3,)), inner, layers.Dense(2, name="dense")])


def test_flatten_layers(model):
    assert {"inner", "drop", "dense"} <= {layer.name for layer in graph.all_layers(model)}


def test_trainable_variables(model):
    assert [len(graph.own_trainable_variables(x)) for x in (model, model.layers[1])] == [0, 2]


def test_seed_generators(model):
    assert [x.name for x in graph.all_layers(model) if graph.has_seed_generator(x)] == ["drop"]


def test_functional_and_nodes_by_depth(model):
    assert {node.operation for node in graph.nodes_of(graph.graph_of(model))} > set(model.layers)


def test_keras_history_and_inbound_nodes(model):
    assert graph.producer_of(model.outputs[0]).operation.name == "dense"


def test_standardize_inputs_and_run_through_graph(model):
    called, functional = [], graph.graph_of(model)

    def call(operation, *args, **kwargs):
        called.append(operation.name)
        return operation(*args, **kwargs)

    outputs = graph.run_graph(functional, graph.graph_inputs(functional, X), call)
    np.testing.assert_array_equal(numpy(keras.tree.flatten(outputs)[0]), numpy(model(X)))
    assert called == ["inner", "dense"]


def test_a_views_nodes_call_its_copies(model):
    dropout, before = model.layers[0].layers[0], numpy(model(X))
    view = View(model, [dropout])
    view.intercept(dropout, lambda call, *args, **kwargs: 2 * call(*args, **kwargs))
    np.testing.assert_allclose(numpy(view.model(X)), 2 * before, rtol=1e-6)
    np.testing.assert_array_equal(numpy(model(X)), before)
    assert {"_inbound_nodes", "_outbound_nodes"} <= vars(dropout).keys()


def test_masks():
    masked, other = layers.Masking()(np.eye(2, 3, 2, "float32")[None]), ops.ones((1, 2, 3))
    internals.set_keras_mask(other, internals.get_keras_mask(masked))
    assert numpy(internals.get_keras_mask(other)).tolist() == [[True, False]]


def test_to_snake_case():
    assert layers.MaxPooling2D().name.startswith(internals.to_snake_case("MaxPooling2D"))


def test_the_optimisers_index_and_decay():
    class Still(internals.CoupledDecayOptimizer):
        def update_step(self, gradient, variable, learning_rate):
            indices.append(self._index_of(variable))

    indices, optimizer = [], Still(1.0, weight_decay=0.5)
    weights = [keras.Variable([1.0], name=name) for name in ("kernel", "bias")]
    optimizer.exclude_from_weight_decay(var_names=["bias"])
    optimizer.apply([ops.ones(1)] * 2, weights)
    assert (indices, [*map(optimizer._decay_of, weights)]) == ([0, 1], [0.5, None])
    assert weights[0].numpy() == 1


def test_the_initialisers_generator():
    class Sevens:
        SeedGenerator = keras.random.SeedGenerator
        normal = staticmethod(lambda shape, **_: np.full(shape, 7))

    with internals.initializers_drawing_from(Sevens):
        assert keras.initializers.RandomNormal(seed=0)((1,)) == 7


def test_the_lazy_tensorflow_module(monkeypatch):
    monkeypatch.delitem(sys.modules, "tensorflow", raising=False)
    with internals.without_importing_tensorflow():
        assert not internals.module_utils.tensorflow.available


def test_recurrent_cells_make_their_masks_in_one_method():
    cell = keras.layers.LSTMCell(2, dropout=0.5, recurrent_dropout=0.5)
    cell._create_dropout_mask = lambda like, rate: (rate, cell.dropout_mask_count)
    assert cell.get_dropout_mask(None) == cell.get_recurrent_dropout_mask(None) == (0.5, 4)


def test_the_optimiser_clips_in_one_method():
    weight, optimizer = keras.Variable([[0.0], [0.0]]), keras.optimizers.SGD(1.0, clipnorm=1)
    clip_whole_gradients(optimizer, stacked=True)
    optimizer.apply([ops.array([[-4.0], [-0.5]])], [weight])
    np.testing.assert_allclose(weight.numpy(), [[1], [0.5]], rtol=1e-6)


def test_a_variables_path(model):
    kernel = model.layers[1].kernel
    assert stack_variables([kernel, kernel]).path == kernel.path


def test_the_generator_of_default_seeds():
    with internals.default_seeds_from(SimpleNamespace(randint=lambda low, high: 7)):
        assert numpy(keras.random.SeedGenerator().state)[0] == 7


def test_an_lstm_cell_turns_its_four_gates_into_the_carry_and_the_output_gate():
    zeros, carry = ops.zeros((1, 2)), ops.ones((1, 2))
    found = layers.LSTMCell(2)._compute_carry_and_output_fused([zeros] * 4, carry * 4)
    assert [numpy(x).tolist() for x in found] == [[[2, 2]], [[0.5, 0.5]]]
