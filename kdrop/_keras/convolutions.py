"""Small 1-D convolutional nets, rewritten without the operations that XLA is slow at on a CPU.

Outside XLA, such a net spends its step handing tiny operations from thread to thread.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import keras
from keras import layers, ops

from kdrop._base.types import Tensor
from kdrop._keras.graph import all_layers

_MAX_MULTIPLICATIONS = 2**20  # For an example. Beyond it, oneDNN's convolutions are the quicker.


def needs_convolutions(model: keras.Layer) -> bool:
    """Whether the net has any that `rewritten_calls` leaves."""
    found = [layer for layer in all_layers(model) if "Conv" in type(layer).__name__]
    if not all(type(layer) is layers.Conv1D and _is_plain(layer) for layer in found):
        return True
    sizes = (math.prod(layer.kernel.shape) * layer.output.shape[1] for layer in found)
    return sum(sizes) > _MAX_MULTIPLICATIONS


def rewritten_calls(model: keras.Layer) -> dict[keras.Layer, Callable[[Tensor], Tensor]]:
    """What to run in place of some layers' `call`."""
    if needs_convolutions(model):
        return {}
    calls = {layers.Conv1D: _as_product, layers.MaxPooling1D: _as_maximum}
    plain = (layer for layer in all_layers(model) if type(layer) in calls and _is_plain(layer))
    return {layer: functools.partial(calls[type(layer)], layer) for layer in plain}


def _is_plain(layer: Any) -> bool:
    # Only a layer in a graph knows its length.
    if layer.data_format != "channels_last" or not hasattr(layer, "output"):
        return False
    if isinstance(layer, layers.Conv1D):
        return bool(layer.groups == 1 and layer.strides == (1,))
    return bool(layer.padding == "valid" and layer.strides == layer.pool_size)


def _as_product(layer: Any, inputs: Tensor) -> Tensor:
    (size,), (gap,) = layer.kernel_size, layer.dilation_rate
    span = (size - 1) * gap
    ends = {"valid": (0, 0), "causal": (span, 0), "same": (span // 2, span - span // 2)}
    padded = ops.pad(inputs, [(0, 0), ends[layer.padding], (0, 0)])
    steps = padded.shape[1] - span
    patches = ops.concatenate([padded[:, i * gap : i * gap + steps] for i in range(size)], axis=-1)
    kernel = ops.reshape(layer.kernel, (-1, layer.filters))
    flat = ops.matmul(ops.reshape(patches, (-1, kernel.shape[0])), kernel)
    outputs = ops.reshape(flat, (-1, steps, layer.filters))
    return layer.activation(ops.add(outputs, layer.bias) if layer.use_bias else outputs)


def _as_maximum(layer: Any, inputs: Tensor) -> Tensor:
    (size,), (steps, channels) = layer.pool_size, inputs.shape[1:]
    windows = ops.reshape(inputs[:, : steps - steps % size], (-1, steps // size, size, channels))
    return ops.max(windows, axis=2)
