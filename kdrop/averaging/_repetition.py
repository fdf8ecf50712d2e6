"""Running several copies of a batch through a model, sharing the work that they have in common."""

from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from kdrop._base.types import Tensor
from kdrop._keras.graph import graph_inputs, graph_of, run_graph
from kdrop._keras.internals import get_keras_mask, set_keras_mask


def repeat_batch(tensor: Tensor, times: int) -> Tensor:
    if times == 1:
        return tensor
    repeated = ops.tile(tensor, (times, *(1,) * (len(tensor.shape) - 1)))
    if (mask := get_keras_mask(tensor)) is not None:
        set_keras_mask(repeated, repeat_batch(mask, times))
    return repeated


def run_repeated(model: keras.Model, inputs: Any, times: int, varies: Callable[[Any], bool]) -> Any:
    """The outputs for `times` copies of a batch. What precedes a layer that `varies` runs once."""
    graph = graph_of(model)
    if graph is None:
        copies = keras.tree.map_structure(lambda x: repeat_batch(x, times), inputs)
        return model(copies, training=False)
    inputs = graph_inputs(graph, inputs)
    single = {id(tensor): tensor for tensor in inputs}  # Holding them keeps their ids unique.

    def repeated(value: Any) -> Any:
        return repeat_batch(value, times) if id(value) in single else value

    def call(operation: Any, *args: Any, **kwargs: Any) -> Any:
        tensors = [x for x in keras.tree.flatten((args, kwargs)) if ops.is_tensor(x)]
        all_single = all(id(tensor) in single for tensor in tensors)
        if all_single and not varies(operation):
            outputs = operation(*args, **kwargs)
            single.update({id(tensor): tensor for tensor in keras.tree.flatten(outputs)})
            return outputs
        if all_single and len(args) == 1 and isinstance(operation, keras.Model):
            return run_repeated(operation, args[0], times, varies)
        args, kwargs = keras.tree.map_structure(repeated, (args, kwargs))
        return operation(*args, **kwargs)

    outputs = keras.tree.map_structure(repeated, run_graph(graph, inputs, call))
    return outputs[0] if isinstance(outputs, list | tuple) and len(outputs) == 1 else outputs
