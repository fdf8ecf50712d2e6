"""A model's layers, and the graph that connects them."""

from collections.abc import Callable
from typing import Any

import keras


def all_layers(layer: Any) -> list[keras.Layer]:
    """The layer and every layer inside it, however deeply nested, once each; none for a bare op."""
    return list(layer._flatten_layers()) if isinstance(layer, keras.Layer) else []


def own_trainable_variables(layer: keras.Layer) -> list[keras.Variable]:
    return list(getattr(layer, "_trainable_variables", ()))  # A layer may have failed to start.


def has_seed_generator(layer: keras.Layer) -> bool:
    """Whether the layer draws random numbers in Keras's way, which depends on the batch."""
    return bool(layer._seed_generators)


def graph_of(model: keras.Layer) -> Any:
    """The functional model that `model` is or holds; `None` if it has no graph."""
    graph = model._functional if isinstance(model, keras.Sequential) else model
    return graph if isinstance(graph, keras.Function) else None


def nodes_of(graph: keras.Function) -> list[Any]:
    """Each call in a graph, with its `operation`, `input_tensors` and `outputs`."""
    return [node for nodes in graph._nodes_by_depth.values() for node in nodes]


def activation_shapes(model: keras.Model) -> list[tuple[int | None, ...]]:
    """The shape of each tensor in the model's graph, if it has one."""
    graph = graph_of(model)
    return [] if graph is None else [x.shape for node in nodes_of(graph) for x in node.outputs]


def producer_of(tensor: keras.KerasTensor) -> Any:
    """The node that computes a symbolic tensor."""
    operation, node_index, _ = tensor._keras_history
    return operation._inbound_nodes[node_index]


def graph_inputs(graph: keras.Model, inputs: Any) -> list[Any]:
    """`inputs` as the flat list of tensors that `run_graph` takes."""
    return list(graph._standardize_inputs(inputs))


def run_graph(graph: keras.Model, inputs: list[Any], call: Callable[..., Any]) -> Any:
    """The graph's outputs, with `call(operation, *args, **kwargs)` making each call."""
    return graph._run_through_graph(inputs, call_fn=call)
