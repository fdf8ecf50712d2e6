"""The kinds of value in a recipe that need more than a type to read: classes chosen by name."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, PlainSerializer, PlainValidator, ValidationError

from kdrop import plugins, schedules
from kdrop._base import arguments, limits
from kdrop._base.options import Options
from kdrop.errors import RecipeError, UsageError, suggest
from kdrop.recipe._tree import MAX_DEPTH, Node, Origin
from kdrop.schedules import Schedule

_SCHEDULES: dict[str, type[Schedule]] = {
    schedule.__name__: schedule
    for schedule in (
        schedules.CosineDecay,
        schedules.ExponentialDecay,
        schedules.InverseTimeDecay,
        schedules.LinearDecay,
        schedules.MomentumRamp,
        schedules.StepDecay,
        schedules.Switch,
    )
}


@dataclass(frozen=True)
class Component:
    """A Keras class by name, with arguments that are checked once Keras is loaded."""

    name: str
    arguments: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def read(cls, given: Any) -> Component:
        if isinstance(given, str):
            return cls(given)
        if isinstance(given, dict) and len(given) == 1:
            ((name, own),) = given.items()
            if isinstance(own, dict | None):
                return cls(name, own or {})
        several = isinstance(given, dict) and len(given) > 1
        hint = "; indent the arguments further than the name" if several else ""
        raise ValueError(f"expected `Name` or `Name: {{argument: value}}`, not {given!r:.60}{hint}")

    def written(self) -> Any:
        return {self.name: self.arguments} if self.arguments else self.name


def as_node(value: Any, origin: Origin, depth: int = 0) -> Node:
    """Python data as if it had been read from a file. It may hold paths, schedules and sections."""
    if depth > MAX_DEPTH:
        raise RecipeError(f"{origin}: a recipe may nest at most {MAX_DEPTH} deep")
    if isinstance(value, Schedule):
        value = _write_schedule(value)
    elif isinstance(value, Options):
        value = value.model_dump(mode="json")
    elif isinstance(value, Component):
        value = value.written()
    elif isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, Mapping):
        return Node({str(k): as_node(v, origin, depth + 1) for k, v in value.items()}, origin)
    if isinstance(value, list | tuple):
        return Node([as_node(item, origin, depth + 1) for item in value], origin)
    if isinstance(value, os.PathLike):
        return Node(os.fspath(value), origin)
    if isinstance(value, str | int | None) or (isinstance(value, float) and math.isfinite(value)):
        return Node(value, origin)
    raise RecipeError(f"{origin}: a recipe is plain, finite data, and cannot hold {value!r:.60}")


def read_schedule(given: Any) -> float | Schedule:
    if type(given) in (int, float):
        return float(given)
    if not isinstance(given, dict) or len(given) != 1:
        raise ValueError(
            f"expected a number or one schedule ({', '.join(_SCHEDULES)}), not {given!r:.60}"
        )
    component = Component.read(given)
    if component.name not in _SCHEDULES:
        raise ValueError(
            f"unknown schedule {component.name!r}{suggest(component.name, _SCHEDULES)}"
        )
    try:
        return _SCHEDULES[component.name].model_validate(component.arguments)
    except ValidationError as error:
        raise _under(component.name, error.errors()) from None


def _write_schedule(value: float | Schedule) -> Any:
    if isinstance(value, Schedule):
        return {type(value).__name__: value.model_dump(mode="json")}
    return value


def _check_rate(rate: float | Schedule) -> float | Schedule:
    if isinstance(rate, float) and rate <= 0:
        raise ValueError(f"must be above 0, not {rate}")
    return rate


def _check_momentum(momentum: float | Schedule) -> float | Schedule:
    if not all(0 <= end < 1 for end in (momentum.extremes if callable(momentum) else [momentum])):
        raise ValueError("must be at least 0 and below 1")
    return momentum


def _read_class_weight(given: Any) -> str | dict[str, float]:
    if given == "balanced":
        return "balanced"
    if not isinstance(given, dict) or not given:
        raise ValueError(f"expected `balanced`, or a weight by class, not {given!r:.60}")
    return {str(name): arguments.positive(name, weight) for name, weight in given.items()}


def _read_threshold(given: Any) -> str | float:
    if isinstance(given, str) or (isinstance(given, float) and 0 < given < 1):
        return given
    raise ValueError(
        "expected a probability between 0 and 1, or the score to choose one by, such as f1 or "
        f"balanced_accuracy, not {given!r:.60}"
    )


def _check_not_empty(items: tuple[Any, ...]) -> tuple[Any, ...]:
    # Unlike `min_length`, this says nothing more when the items have mistakes of their own.
    if not items:
        raise ValueError("must not be empty")
    return items


def _check_depth(layers: tuple[Any, ...]) -> tuple[Any, ...]:
    if len(layers) > limits.MAX_LAYERS:
        raise ValueError(f"may have at most {limits.MAX_LAYERS} layers, not {len(layers):,}")
    return layers


def plugin_reader(
    kind: plugins.Kind, base: type[plugins.Plugin], default: str | None = None
) -> PlainValidator:
    """Reads a section whose `name` picks a plugin and whose other keys are its options."""

    def read(given: Any) -> plugins.Plugin:
        if isinstance(given, dict) and given.get("name") is None:
            given = given | {"name": default}
        if not isinstance(given, dict) or not isinstance(given.get("name"), str):
            raise ValueError(f"needs a `name`, one of {', '.join(plugins.installed(kind))}")
        try:
            plugin = plugins.load(kind, given["name"], base)
        except UsageError as error:
            problem = {"type": "value_error", "loc": (), "input": given, "ctx": {"error": error}}
            raise _under("name", [problem]) from None
        return plugin.model_validate(given)

    return PlainValidator(read)


def _under(key: str, problems: list[Any]) -> ValidationError:
    moved: list[Any] = [problem | {"loc": (key, *problem["loc"])} for problem in problems]
    return ValidationError.from_exception_data(key, moved)


write_plugin = PlainSerializer(lambda plugin: plugin.model_dump(mode="json"))
Named = Annotated[Component, PlainValidator(Component.read), PlainSerializer(Component.written)]
Scheduled = Annotated[
    float | Schedule, PlainValidator(read_schedule), PlainSerializer(_write_schedule)
]
Rate = Annotated[Scheduled, AfterValidator(_check_rate)]
Momentum = Annotated[Scheduled, AfterValidator(_check_momentum)]
ClassWeight = Annotated[Any, PlainValidator(_read_class_weight)]
Threshold = Annotated[Any, PlainValidator(_read_threshold)]
not_empty = AfterValidator(_check_not_empty)
not_too_deep = AfterValidator(_check_depth)
