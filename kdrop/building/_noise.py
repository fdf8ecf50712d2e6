"""The noise in a recipe's layers."""

from kdrop.building import _components
from kdrop.layers._adapters import noise_arguments
from kdrop.recipe import Recipe


def switching_noise_off(recipe: Recipe) -> dict[str, int]:
    """The changes that leave the recipe without dropout or any other noise layer's noise."""
    changes = {}
    for index, layer in enumerate(recipe.model.layers):
        cls = _components.find("layer", layer.name)
        defaults = {name: p.default for name, p in _components.parameters(cls).items()}
        for name in noise_arguments(cls):
            if (defaults | layer.arguments).get(name):
                changes[f"model.layers.{index}.{name}"] = 0
    return changes
