"""A model's structure: its layers, its graph, and which weights feed which units."""

from collections.abc import Iterator
from typing import Any

import keras
from keras import layers

from kdrop.constraints import unit_axes

_TRANSPOSED = (layers.Conv1DTranspose, layers.Conv2DTranspose, layers.Conv3DTranspose)
_DEPTHWISE = (layers.DepthwiseConv1D, layers.DepthwiseConv2D)


def walk(layer: keras.Layer) -> list[keras.Layer]:
    """The layer and every layer inside it, however deeply nested, once each; none for a bare op."""
    return list(layer._flatten_layers()) if isinstance(layer, keras.Layer) else []


def graph_of(model: keras.Layer) -> Any:
    """The functional model that `model` is or holds; `None` if it has no graph."""
    graph = model._functional if isinstance(model, keras.Sequential) else model
    return graph if isinstance(graph, keras.Function) else None


def activation_of(layer: keras.Layer) -> str | None:
    if isinstance(layer, keras.layers.ReLU | keras.layers.Softmax):
        return type(layer).__name__.lower()
    if isinstance(layer, keras.Model | keras.layers.RNN) or hasattr(layer, "state_size"):
        return None
    return getattr(getattr(layer, "activation", None), "__name__", None)


def kernels(layer: keras.Layer) -> Iterator[tuple[keras.Variable, tuple[int, ...]]]:
    """Each kernel in `layer` or inside it, with the axes that one unit's weights span."""
    for owner in walk(layer):
        for variable in owner._trainable_variables:
            if variable.name.endswith("kernel"):
                yield variable, _axes(owner, variable)


def output_layers(model: keras.Layer) -> list[keras.Layer]:
    """The last layers with a kernel on the way to each output.

    A subclassed model has no graph to follow, so its last such attribute is taken.
    """
    if not isinstance(model, keras.Model):
        return [model]
    if (graph := graph_of(model)) is not None:
        return [layer for output in graph.outputs for layer in _producers(output)]
    weighted = [layer for layer in model.layers if any(kernels(layer))]
    return output_layers(weighted[-1]) if weighted else []


def _producers(tensor: Any) -> list[keras.Layer]:
    operation, node_index, _ = tensor._keras_history
    if any(kernels(operation)):
        return output_layers(operation)
    sources = operation._inbound_nodes[node_index].input_tensors
    return [layer for source in sources for layer in _producers(source)]


def _axes(layer: keras.Layer, kernel: keras.Variable) -> tuple[int, ...]:
    window = tuple(range(len(kernel.shape) - 2))
    if isinstance(layer, _TRANSPOSED):
        return (*window, len(kernel.shape) - 1)
    if isinstance(layer, _DEPTHWISE) or kernel.name == "depthwise_kernel":
        return window
    if isinstance(layer, layers.EinsumDense):
        operands, result = layer.equation.split("->")
        return tuple(i for i, letter in enumerate(operands.split(",")[1]) if letter not in result)
    return unit_axes(kernel)
