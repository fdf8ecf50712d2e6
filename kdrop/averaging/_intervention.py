"""Running a model with its dropout layers under outside control, and leaving it unchanged."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import keras
from keras import ops
from keras.src.backend.common.masking import get_keras_mask, set_keras_mask

from kdrop._keras import graph as units
from kdrop.backend import Tensor
from kdrop.layers import Dropout, GaussianDropout
from kdrop.layers._multiplicative_noise import MultiplicativeNoise


@dataclass(frozen=True)
class Site:
    """A dropout layer, kdrop's or Keras's, as `scale` times the noise of kdrop's `twin`."""

    layer: keras.Layer
    twin: MultiplicativeNoise
    scale: float


def find_sites(model: keras.Model) -> list[Site]:
    sites = []
    for layer in units.walk(model):
        if isinstance(layer, MultiplicativeNoise):
            sites.append(Site(layer, layer, 1.0))
        elif isinstance(layer, keras.layers.Dropout) and layer.rate < 1:
            twin = Dropout(layer.rate, _noise_shape(layer), seed=0, name="twin")
            sites.append(Site(layer, twin, 1 / twin.mean))
        elif isinstance(layer, keras.layers.GaussianDropout):
            sites.append(Site(layer, GaussianDropout(layer.rate, seed=0, name="twin"), 1.0))
        elif isinstance(layer, keras.layers.AlphaDropout):
            raise ValueError(f"{layer.name!r} is AlphaDropout, whose noise is not a mask")
    return [site for site in sites if site.twin.rate]


def _noise_shape(layer: keras.layers.Dropout) -> Sequence[int | None] | None:
    """Spatial dropout shares its mask across all but the batch and the channels."""
    for rank in (1, 2, 3):
        if isinstance(layer, getattr(keras.layers, f"SpatialDropout{rank}D")):
            first = getattr(layer, "data_format", None) == "channels_first"
            return (None, None, *(1,) * rank) if first else (None, *(1,) * rank, None)
    return layer.noise_shape


@contextmanager
def replacing_calls(calls: Mapping[keras.Layer, Callable[..., Tensor]]) -> Iterator[None]:
    """Have each layer run the given function in place of its `call`."""
    before = {layer: vars(layer).get("call") for layer in calls}
    try:
        for layer, call in calls.items():
            vars(layer)["call"] = call
        yield
    finally:
        for layer, call in before.items():
            del vars(layer)["call"]
            if call is not None:
                vars(layer)["call"] = call


def repeat_batch(tensor: Tensor, times: int) -> Tensor:
    if times == 1:
        return tensor
    repeated = ops.tile(tensor, (times, *(1,) * (len(tensor.shape) - 1)))
    if (mask := get_keras_mask(tensor)) is not None:
        set_keras_mask(repeated, repeat_batch(mask, times))
    return repeated


def run_repeated(model: keras.Model, inputs: Any, times: int, noisy: set[int]) -> Any:
    """The model's outputs for `times` copies of a batch, where `noisy` holds ids of layers.

    What comes before the first noisy layer is the same for every copy, so it runs once.
    """
    graph = units.graph_of(model)
    if graph is None:
        return model(
            keras.tree.map_structure(lambda x: repeat_batch(x, times), inputs), training=False
        )
    inputs = graph._standardize_inputs(inputs)
    single = {id(tensor): tensor for tensor in inputs}  # Holding them keeps their ids unique.

    def repeated(value: Any) -> Any:
        return repeat_batch(value, times) if id(value) in single else value

    def call(operation: Any, *args: Any, **kwargs: Any) -> Any:
        tensors = [x for x in keras.tree.flatten((args, kwargs)) if ops.is_tensor(x)]
        all_single = all(id(tensor) in single for tensor in tensors)
        if all_single and not any(id(layer) in noisy for layer in units.walk(operation)):
            outputs = operation(*args, **kwargs)
            single.update({id(tensor): tensor for tensor in keras.tree.flatten(outputs)})
            return outputs
        if all_single and len(args) == 1 and isinstance(operation, keras.Model):
            return run_repeated(operation, args[0], times, noisy)
        args, kwargs = keras.tree.map_structure(repeated, (args, kwargs))
        return operation(*args, **kwargs)

    outputs = keras.tree.map_structure(repeated, graph._run_through_graph(inputs, call_fn=call))
    return outputs[0] if isinstance(outputs, list | tuple) and len(outputs) == 1 else outputs
