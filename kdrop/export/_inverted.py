"""From the paper's dropout to Keras's inverted dropout."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import keras
from keras import layers

from kdrop._keras.graph import all_layers, graph_of, nodes_of
from kdrop.constraints import MaxNorm
from kdrop.layers import Dropout, GaussianDropout, LocallyConnected2D, NoiseLayer

# f(c x) = c f(x) for c > 0, so a keep probability can move past these.
_HOMOGENEOUS = (
    layers.AveragePooling1D,
    layers.AveragePooling2D,
    layers.Flatten,
    layers.GlobalAveragePooling1D,
    layers.GlobalAveragePooling2D,
    layers.MaxPooling1D,
    layers.MaxPooling2D,
    layers.Permute,
    layers.Reshape,
    layers.ZeroPadding2D,
    Dropout,
    GaussianDropout,
)
_LINEAR = (layers.Dense, layers.Conv1D, layers.Conv2D, layers.Conv3D, LocallyConnected2D)

Copy = Callable[[keras.Layer], keras.Layer]


def to_inverted(model: keras.Model) -> keras.Model:
    """Copy a model into one that computes the same function with Keras's own noise layers.

    Each keep probability is folded into the next kernel where that is exact, and otherwise becomes
    a `Rescaling` layer.

    Args:
        model: A built Sequential or functional model.

    Returns:
        The copy. It shares no weights with `model`, and is not compiled.

    >>> import kdrop
    >>> dense = layers.Dense(1, kernel_initializer="ones")
    >>> model = keras.Sequential([keras.Input((1,)), kdrop.layers.Dropout(0.25), dense])
    >>> to_inverted(model).get_weights()[0].tolist()
    [[0.75]]
    """
    return convert(model, lambda layer: type(layer).from_config(layer.get_config()))


def convert(model: keras.Model, copy: Copy) -> keras.Model:
    """`to_inverted`, with `copy` making each other layer. One that comes back built is complete."""
    conversion = _Conversion(copy, Counter(map(id, _uses(model))))
    converted = conversion.of_model(model)
    for old, new in conversion.unbuilt:
        new.set_weights(old.get_weights())
    return converted


@dataclass
class _Conversion:
    """Replaces each layer once, however often it is used.

    Attributes:
        uses: How often each layer is called, by id.
        unbuilt: Layers with their copies, which can take the weights only once they are built.
    """

    copy: Copy
    uses: Counter[int]
    unbuilt: list[tuple[keras.Layer, keras.Layer]] = field(default_factory=list)
    done: dict[int, keras.Layer] = field(default_factory=dict)

    def of_model(self, model: keras.Model) -> keras.Model:
        folded, keeps = _plan_folds(model, self.uses)

        def replace(layer: keras.Layer) -> keras.Layer:
            if not isinstance(layer, keras.Layer):  # A bare operation, such as `a + b`.
                return layer
            if id(layer) not in self.done:
                is_folded = id(layer) in folded
                new = layer.inverted() if is_folded else self.of_layer(layer, keeps.get(id(layer)))
                self.done[id(layer)] = new
            return self.done[id(layer)]

        return keras.models.clone_model(model, clone_function=replace)

    def of_layer(self, layer: keras.Layer, keep: float | None) -> keras.Layer:
        if isinstance(layer, NoiseLayer):
            return layer.export()
        if graph_of(layer) is not None:
            return self.of_model(layer)
        if _holds_noise_layer(layer):
            raise ValueError(f"Cannot reach the noise inside {layer.name!r}; move it outside.")
        layer = layer if keep is None else _with_scaled_kernel(layer, keep)
        new = self.copy(layer)
        if not (new.weights or isinstance(new, keras.Model)):
            self.unbuilt.append((layer, new))
        return new


def _uses(model: keras.Model) -> Iterator[keras.Layer]:
    """Each layer, as often as it is called."""
    for node in _nodes(model):
        yield node.operation
        if graph_of(node.operation) is not None:
            yield from _uses(node.operation)
        else:
            yield from all_layers(node.operation)[1:]


def _plan_folds(model: keras.Model, uses: Counter[int]) -> tuple[set[int], dict[int, float]]:
    """The dropout layers that fold, and the factor for each kernel that they fold into."""
    nodes, consumers = _nodes(model), defaultdict(list)
    for node in nodes:
        for tensor in node.input_tensors:
            consumers[id(tensor)].append(node)
    outputs = {id(tensor) for tensor in graph_of(model).outputs}

    def next_kernel(node: Any) -> keras.Layer | None:
        following = consumers[id(node.outputs[0])]
        if len(following) != 1 or id(node.outputs[0]) in outputs:
            return None
        layer = following[0].operation
        if isinstance(layer, _HOMOGENEOUS):
            return next_kernel(following[0])
        plain = not (
            getattr(layer, "lora_enabled", False) or getattr(layer, "quantization_mode", None)
        )
        return layer if isinstance(layer, _LINEAR) and plain and uses[id(layer)] == 1 else None

    folded, keeps = set(), dict[int, float]()
    for node in nodes:
        layer = node.operation
        if isinstance(layer, Dropout) and uses[id(layer)] == 1 and (target := next_kernel(node)):
            folded.add(id(layer))
            keeps[id(target)] = keeps.get(id(target), 1.0) * layer.mean_factor
    return folded, keeps


def _with_scaled_kernel(layer: keras.Layer, keep: float) -> keras.Layer:
    config = layer.get_config()
    if isinstance(bound := layer.kernel_constraint, MaxNorm):
        scaled = MaxNorm(squared_length=bound.squared_length * keep**2, axis=bound.axis)
        config["kernel_constraint"] = keras.constraints.serialize(scaled)
    scaled_layer = type(layer).from_config(config)
    scaled_layer(keras.Input(batch_shape=layer.input.shape))
    kernel, *rest = layer.get_weights()
    scaled_layer.set_weights([kernel * keep, *rest])
    return scaled_layer


def _nodes(model: keras.Model) -> list[Any]:
    graph = graph_of(model)
    if graph is None:
        raise ValueError(
            f"Only a built Sequential or functional model converts; {model.name!r} is not one."
        )
    return nodes_of(graph)


def _holds_noise_layer(layer: keras.Layer) -> bool:
    return any(isinstance(inner, NoiseLayer) for inner in all_layers(layer))
