"""From the paper's dropout to Keras's inverted dropout."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import keras
from keras import layers

from kdrop._keras import graph as units
from kdrop.constraints import MaxNorm
from kdrop.layers import Dropout, GaussianDropout, LocallyConnected2D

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
    """A copy that computes the same function with Keras's own dropout layers.

    Each keep probability is folded into the next kernel where that is exact, and otherwise becomes
    a `Rescaling` layer. The copy shares no weights with `model`, and is not compiled.

    >>> import kdrop
    >>> dense = layers.Dense(1, kernel_initializer="ones")
    >>> model = keras.Sequential([keras.Input((1,)), kdrop.layers.Dropout(0.25), dense])
    >>> to_inverted(model).get_weights()[0].tolist()
    [[0.75]]
    """
    return convert(model, lambda layer: type(layer).from_config(layer.get_config()))


def convert(model: keras.Model, copy: Copy) -> keras.Model:
    """`to_inverted`, with `copy` making each other layer. One that comes back built is complete."""
    users: dict[int, int] = defaultdict(int)
    _count_uses(model, users)
    pending: list[tuple[keras.Layer, keras.Layer]] = []
    converted = _convert(model, copy, users, pending, {})
    for old, new in pending:
        new.set_weights(old.get_weights())
    return converted


def _count_uses(model: keras.Model, users: dict[int, int]) -> None:
    for node in _nodes(model):
        users[id(node.operation)] += 1
        if isinstance(node.operation, keras.Model) and _has_kdrop_dropout(node.operation):
            _count_uses(node.operation, users)
        else:
            for inner in units.walk(node.operation)[1:]:
                users[id(inner)] += 1


def _convert(
    model: keras.Model, copy: Copy, users: dict[int, int], pending: Any, done: Any
) -> keras.Model:
    folded, keeps = _plan_folds(model, users)

    def replace(layer: keras.Layer) -> keras.Layer:
        if not isinstance(layer, keras.Layer):  # A bare operation, such as `a + b`.
            return layer
        if id(layer) not in done:
            done[id(layer)] = replacement(layer)
        return done[id(layer)]

    def replacement(layer: keras.Layer) -> keras.Layer:
        if isinstance(layer, Dropout | GaussianDropout):
            return _stock_dropout(layer, rescale=layer.mean != 1 and id(layer) not in folded)
        if isinstance(layer, keras.Model) and _has_kdrop_dropout(layer):
            return _convert(layer, copy, users, pending, done)
        if _has_kdrop_dropout(layer):
            raise ValueError(f"Cannot reach the dropout inside {layer.name!r}; move it outside.")
        layer = _with_scaled_kernel(layer, keeps[id(layer)]) if id(layer) in keeps else layer
        new = copy(layer)
        if not new.weights:
            pending.append((layer, new))
        return new

    return keras.models.clone_model(model, clone_function=replace)


def _plan_folds(model: keras.Model, users: dict[int, int]) -> tuple[set[int], dict[int, float]]:
    """The dropout layers that fold, and the factor for each kernel that they fold into."""
    nodes, consumers = _nodes(model), defaultdict(list)
    for node in nodes:
        for tensor in node.input_tensors:
            consumers[id(tensor)].append(node)
    outputs = {id(tensor) for tensor in units.graph_of(model).outputs}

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
        return layer if isinstance(layer, _LINEAR) and plain and users[id(layer)] == 1 else None

    folded, keeps = set(), dict[int, float]()
    for node in nodes:
        layer = node.operation
        if isinstance(layer, Dropout) and users[id(layer)] == 1 and (target := next_kernel(node)):
            folded.add(id(layer))
            keeps[id(target)] = keeps.get(id(target), 1.0) * layer.mean
    return folded, keeps


def _with_scaled_kernel(layer: keras.Layer, keep: float) -> keras.Layer:
    config = layer.get_config()
    if isinstance(bound := layer.kernel_constraint, MaxNorm):
        scaled = MaxNorm(squared_length=bound.squared_length * keep**2, axis=bound.axis)
        config["kernel_constraint"] = keras.constraints.serialize(scaled)
    twin = type(layer).from_config(config)
    twin(keras.Input(batch_shape=layer.input.shape))
    kernel, *rest = layer.get_weights()
    twin.set_weights([kernel * keep, *rest])
    return twin


def _stock_dropout(layer: Any, rescale: bool) -> keras.Layer:
    common = {"seed": layer.seed, "dtype": layer.dtype_policy}
    if isinstance(layer, GaussianDropout):
        if layer.noise_shape is not None:
            raise ValueError(
                f"Keras's GaussianDropout has no `noise_shape`, as {layer.name!r} has."
            )
        return layers.GaussianDropout(layer.rate, name=layer.name, **common)
    if not rescale:
        return layers.Dropout(layer.rate, layer.noise_shape, name=layer.name, **common)
    dropout = layers.Dropout(layer.rate, layer.noise_shape, **common)
    return keras.Sequential(
        [dropout, layers.Rescaling(layer.mean, dtype=layer.dtype_policy)], name=layer.name
    )


def _nodes(model: keras.Model) -> list[Any]:
    graph = units.graph_of(model)
    if graph is None:
        raise ValueError(
            f"Only a built Sequential or functional model converts; {model.name!r} is not one."
        )
    return [node for nodes in graph._nodes_by_depth.values() for node in nodes]


def _has_kdrop_dropout(layer: keras.Layer) -> bool:
    return any(isinstance(inner, Dropout | GaussianDropout) for inner in units.walk(layer))
