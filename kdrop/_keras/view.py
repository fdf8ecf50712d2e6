"""Running a model with some layers changed, without touching the model."""

import copy
import functools
from collections.abc import Callable, Iterable
from types import MethodType
from typing import Any

import keras
from keras.src.ops.node import Node

from kdrop._keras.graph import all_layers, graph_of

# These lead out of a layer, to every model that has ever called it.
_LINKS_OUTWARD = {"_inbound_nodes", "_outbound_nodes"}


class View:
    """A second model on the same variables, in which `layers` can be changed.

    Only those layers, and the ones that hold them, are copied; all else is shared.

    Attributes:
        model: What to call in place of the original.
    """

    def __init__(self, model: keras.Layer, layers: Iterable[keras.Layer]) -> None:
        chosen = {id(layer) for layer in layers}
        inside = all_layers(model)
        # A Sequential model does not list its graph among its layers.
        inside += [graph_of(layer) for layer in inside if isinstance(layer, keras.Sequential)]
        originals = [
            layer for layer in inside if any(id(inner) in chosen for inner in all_layers(layer))
        ]
        self._copies = {id(layer): object.__new__(type(layer)) for layer in originals}
        for layer in originals:
            for name, value in vars(layer).items():
                own = value if name in _LINKS_OUTWARD else self._redirected(value)
                vars(self._copies[id(layer)])[name] = own
        self.model = self._redirected(model)

    def is_copy(self, layer: Any) -> bool:
        """Whether a layer of `model` is, or holds, one that can be changed."""
        return any(layer is copied for copied in self._copies.values())

    def override(self, layer: keras.Layer, **attributes: Any) -> None:
        vars(self._copies[id(layer)]).update(attributes)

    def intercept(self, layer: keras.Layer, interceptor: Callable[..., Any]) -> None:
        """Have the layer run `interceptor(call, *args, **kwargs)`, where `call` is its own."""
        self.override(layer, call=functools.partial(interceptor, self._copies[id(layer)].call))

    def _redirected(self, value: Any) -> Any:
        """`value`, or a copy of it if it refers to a layer that was copied."""
        if isinstance(value, keras.Layer):
            return self._copies.get(id(value), value)
        if isinstance(value, MethodType) and id(value.__self__) in self._copies:
            return MethodType(value.__func__, self._redirected(value.__self__))
        if isinstance(value, Node) and id(value.operation) in self._copies:
            node = copy.copy(value)
            node.operation = self._redirected(value.operation)
            return node
        if isinstance(value, dict):
            entries = {key: self._redirected(item) for key, item in value.items()}
            return value if all(entries[key] is value[key] for key in entries) else entries
        if isinstance(value, list | tuple):
            items = [self._redirected(item) for item in value]
            return value if all(a is b for a, b in zip(items, value, strict=True)) else items
        return value
