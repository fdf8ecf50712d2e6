"""Which weights feed which units."""

import gc
from collections.abc import Iterator
from typing import Any

import keras
from keras import layers

from kdrop._keras.graph import all_layers, graph_of, own_trainable_variables, producer_of

_TRANSPOSED = (layers.Conv1DTranspose, layers.Conv2DTranspose, layers.Conv3DTranspose)
_DEPTHWISE = (layers.DepthwiseConv1D, layers.DepthwiseConv2D)


def activation_of(layer: keras.Layer) -> str | None:
    if isinstance(layer, layers.ReLU | layers.Softmax):
        return type(layer).__name__.lower()
    if isinstance(layer, keras.Model | layers.RNN) or hasattr(layer, "state_size"):
        return None
    return getattr(getattr(layer, "activation", None), "__name__", None)


def kernels(layer: keras.Layer) -> Iterator[tuple[keras.Variable, tuple[int, ...]]]:
    """Each kernel in `layer` or inside it, with the axes that one unit's weights span."""
    for owner in all_layers(layer):
        for variable in own_trainable_variables(owner):
            if variable.name.endswith("kernel"):
                yield variable, _axes(owner, variable)


def unit_axes(weights: Any) -> tuple[int, ...]:
    """The axes of one unit's weights: those of its layer's kind, or else all but the last."""
    if isinstance(weights, keras.Variable) and not hasattr(weights, "unit_axes"):
        # A constraint or an optimiser is given only the variable, which does not know its layer.
        for layer in [x for x in gc.get_objects() if issubclass(type(x), keras.Layer)]:
            _mark_own(layer)
        weights.unit_axes = _marked_axes(weights)
    return _marked_axes(weights)


def mark_unit_axes(model: keras.Layer) -> None:
    """Spare `unit_axes` the search for the layers of this model's variables."""
    for layer in all_layers(model):
        _mark_own(layer)


def output_layers(model: keras.Layer) -> list[keras.Layer]:
    """The last layers with a kernel on the way to each output.

    A subclassed model has no graph to follow, so its last such attribute is taken.
    """
    if not isinstance(model, keras.Model):
        return [model]
    if (graph := graph_of(model)) is not None:
        return [layer for output in graph.outputs for layer in _weighted_producers(output)]
    weighted = [layer for layer in model.layers if any(kernels(layer))]
    return output_layers(weighted[-1]) if weighted else []


def _weighted_producers(tensor: keras.KerasTensor) -> list[keras.Layer]:
    node = producer_of(tensor)
    if any(kernels(node.operation)):
        return output_layers(node.operation)
    return [layer for source in node.input_tensors for layer in _weighted_producers(source)]


def _axes(layer: keras.Layer, kernel: keras.Variable) -> tuple[int, ...]:
    window = tuple(range(len(kernel.shape) - 2))
    if isinstance(layer, _TRANSPOSED):
        return (*window, len(kernel.shape) - 1)
    if isinstance(layer, _DEPTHWISE) or kernel.name == "depthwise_kernel":
        return window
    if isinstance(layer, layers.EinsumDense):
        operands, result = layer.equation.split("->")
        return tuple(i for i, letter in enumerate(operands.split(",")[1]) if letter not in result)
    return _marked_axes(kernel)


def _mark_own(layer: keras.Layer) -> None:
    for variable in own_trainable_variables(layer):
        is_kernel = variable.name.endswith("kernel")
        variable.unit_axes = _axes(layer, variable) if is_kernel else _marked_axes(variable)


def _marked_axes(weights: Any) -> tuple[int, ...]:
    return getattr(weights, "unit_axes", tuple(range(len(weights.shape) - 1)))
