"""Recipes: from YAML or a dict to one checked, immutable object. This loads no framework."""

from kdrop.recipe._files import bundled_recipes
from kdrop.recipe._recipe import Recipe, RecipeLike, load_recipe

__all__ = ["Recipe", "RecipeLike", "bundled_recipes", "load_recipe"]
