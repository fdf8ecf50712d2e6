"""From a name in a recipe to a Keras object, without letting a recipe run code."""

import inspect
import re
from annotationlib import Format
from collections.abc import Callable
from types import ModuleType
from typing import Any

import keras

import kdrop
from kdrop import plugins
from kdrop._base import limits
from kdrop.errors import suggest, summarize
from kdrop.recipe._values import Component

# These wrap code or read files.
_REFUSED = {
    "FlaxLayer",
    "IntegerLookup",
    "JaxLayer",
    "Lambda",
    "StringLookup",
    "TextVectorization",
    "TFSMLayer",
    "TorchModuleWrapper",
}
_BASE_CLASSES = {"Layer", "InputLayer", "Wrapper", "Optimizer", "Loss", "Initializer"}
# Where each kind's classes live; the first to have a name wins.
_HOMES: dict[str, tuple[ModuleType, ...]] = {
    "layer": (kdrop.layers, keras.layers),
    "optimizer": (kdrop.optimizers, keras.optimizers),
    "constraint": (kdrop.constraints, keras.constraints),
    "initializer": (keras.initializers,),
    "regularizer": (keras.regularizers,),
    "loss": (keras.losses,),
}


class ComponentError(ValueError):
    """Mistakes in one component: for each, the path below it and what is wrong."""

    def __init__(self, *problems: tuple[tuple[str, ...], str]) -> None:
        super().__init__("; ".join(message for _, message in problems))
        self.problems = problems


def create(kind: str, component: Component, **defaults: Any) -> Any:
    """Instantiate `component`. Each of `defaults` applies if the class takes it."""
    cls = find(kind, component.name)
    accepted = parameters(cls)
    given = {name: value for name, value in defaults.items() if name in accepted}
    given |= component.arguments
    arguments, problems = {}, []
    for name, value in given.items():
        try:
            arguments[name] = _argument(name, value, accepted)
        except ValueError as error:
            problems.append(((component.name, name), str(error)))
    if problems:
        raise ComponentError(*problems)
    if missing := [name for name in _required(cls) if name not in arguments]:
        raise ComponentError(((component.name,), f"needs {' and '.join(map(repr, missing))}"))
    try:
        return cls(**arguments)
    except (TypeError, ValueError, AttributeError, ImportError) as error:
        blamed = [name for name in component.arguments if re.search(rf"\b{name}=", str(error))]
        raise ComponentError(((component.name, *blamed[:1]), summarize(error))) from error


def find(kind: str, name: str) -> type:
    """The class called `name`, in either CamelCase or snake_case."""
    bare = name.removeprefix("keras.")
    if bare in _REFUSED:
        raise ComponentError(((), f"{bare} can run code or read files, which a recipe may not"))
    classes = {
        key: cls
        for home in reversed(_HOMES[kind] if bare == name else _HOMES[kind][-1:])
        for key, cls in vars(home).items()
        if isinstance(cls, type)
        and issubclass(cls, _base(kind))
        and key not in _BASE_CLASSES | _REFUSED
    }
    offered = plugins.installed("layers") if kind == "layer" and name not in classes else {}
    if name in offered:
        try:
            return plugins.load("layers", name, keras.Layer)
        except ValueError as error:
            raise ComponentError(((), str(error))) from error
    by_folded = {key.replace("_", "").lower(): cls for key, cls in classes.items()}
    if kind == "loss":
        by_folded |= {"mse": keras.losses.MeanSquaredError, "mae": keras.losses.MeanAbsoluteError}
    folded = bare.replace("_", "").lower()
    # Layers and optimisers go by their exact names, which overrides and other keys refer to.
    if bare in classes or (folded in by_folded and kind not in ("layer", "optimizer")):
        return classes.get(bare) or by_folded[folded]
    known = [key for key in (*classes, *offered) if key[0].isupper()]
    raise ComponentError(((), f"unknown {kind} {name!r}{suggest(bare, known)}"))


def parameters(cls: type) -> dict[str, inspect.Parameter]:
    """The keyword arguments of `cls`, following `**kwargs` up through its base classes."""
    found: dict[str, inspect.Parameter] = {}
    for base in (base for base in cls.__mro__ if "__init__" in vars(base)):
        signature = inspect.signature(vars(base)["__init__"], annotation_format=Format.FORWARDREF)
        own = list(signature.parameters.values())[1:]
        named = [p for p in own if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
        # What a base class requires, its subclass supplies.
        found |= {
            p.name: p
            for p in named
            if p.name not in found and (not found or p.default is not p.empty)
        }
        if all(p.kind is not p.VAR_KEYWORD for p in own) or base is keras.Layer:
            break
    return found


def _required(cls: type) -> list[str]:
    return [name for name, p in parameters(cls).items() if p.default is p.empty]


def _base(kind: str) -> type:
    return getattr(_HOMES[kind][-1], kind.capitalize())


def _argument(name: str, value: Any, accepted: dict[str, inspect.Parameter]) -> Any:
    if name not in accepted:
        raise ValueError("unknown argument" + suggest(name, accepted))
    if isinstance(value, Component):
        value = value.written()
    default, kind = accepted[name].default, name.rpartition("_")[2]
    if value is None:
        return None
    if kind in _HOMES:
        return create(kind, Component.read(value))
    if name == "activation" or name.endswith("_activation"):
        return _activation(value)
    if _holds(value, lambda item: isinstance(item, dict)):
        # Keras would deserialise a mapping, and import whatever module it names.
        raise ValueError(f"expected a plain value or a list, not {value!r:.60}")
    if isinstance(default, bool) and not isinstance(value, bool):
        raise ValueError(f"expected true or false, not {value!r:.60}")
    if type(default) in (int, float) or name in ("units", "filters"):
        if _holds(value, lambda item: isinstance(item, bool | str)):
            raise ValueError(f"expected a number, not {value!r:.60}")
        if name in ("units", "filters"):
            limits.check(name, value, limits.MAX_UNITS)
        return float(value) if type(default) is float and type(value) is int else value
    return value


def _activation(name: Any) -> str:
    known = [key for key in dir(keras.activations) if key.islower() and not key.startswith("_")]
    known = [key for key in known if key not in ("get", "serialize", "deserialize")]
    if name not in known:
        raise ValueError(f"unknown activation {name!r:.60}{suggest(str(name), known)}")
    return name


def _holds(value: Any, test: Callable[[Any], bool]) -> bool:
    return any(_holds(item, test) for item in value) if isinstance(value, list) else test(value)
