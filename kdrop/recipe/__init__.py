"""Recipes: from YAML to one checked, immutable object. Only `model` and `components` use Keras."""

from kdrop.recipe._loading import bundled_recipes, load_recipe
from kdrop.recipe._schema import Recipe

__all__ = ["Recipe", "bundled_recipes", "load_recipe"]
