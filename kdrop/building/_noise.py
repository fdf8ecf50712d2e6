"""The noise in a recipe's layers."""

from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError

from kdrop.building import _components
from kdrop.building._components import ComponentError
from kdrop.layers import NoiseLayer
from kdrop.layers._adapters import noise_arguments
from kdrop.recipe import Recipe
from kdrop.recipe._problems import explain, worth_telling
from kdrop.recipe._values import Component, read_schedule
from kdrop.schedules import Schedule


def switching_noise_off(recipe: Recipe) -> dict[str, int]:
    """The changes that leave the recipe without dropout or any other noise layer's noise."""
    layers = enumerate(recipe.model.layers)
    return {f"model.layers.{index}.{key}": 0 for index, layer in layers for key in _noise(layer)}


def _noise(layer: Component) -> Iterator[str]:
    """The keys that give a layer noise, those of any layer that it wraps included."""
    cls = _components.find("layer", layer.name)
    defaults = {name: p.default for name, p in _components.parameters(cls).items()}
    yield from (name for name in noise_arguments(cls) if (defaults | layer.arguments).get(name))
    for name in ("layer", "backward_layer"):
        if inner := layer.arguments.get(name):
            yield from (f"{name}.{key}" for key in _noise(Component.read(inner)))


def noise_schedule(layer: Component) -> dict[str, Schedule]:
    """The schedule that a layer's strength is to follow, if any, under its argument's name."""
    cls: Any = _components.find("layer", layer.name)
    name = next((n for n in noise_arguments(cls) if isinstance(layer.arguments.get(n), dict)), None)
    if name is None:
        return {}
    place = (layer.name, name)
    if not issubclass(cls, NoiseLayer):
        raise ComponentError((place, "only kdrop's noise layers can follow a schedule"))
    try:
        schedule: Any = read_schedule(layer.arguments[name])
    except ValidationError as error:
        problems = [((*place, *p["loc"]), explain(p)) for p in worth_telling(error)]
        raise ComponentError(*problems) from None
    except ValueError as error:
        raise ComponentError((place, str(error))) from None
    return {name: schedule}
