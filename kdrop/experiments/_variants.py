"""From `kdrop compare`'s arguments to the recipes to train."""

import itertools
import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from kdrop import backend
from kdrop._base.limits import MAX_VARIANTS
from kdrop.building._inspection import check_model
from kdrop.errors import RecipeError, UsageError
from kdrop.recipe import Recipe, RecipeLike, load_recipe
from kdrop.recipe._changes import MayChange, fixed_part


@dataclass(frozen=True)
class Variant:
    """A row of the comparison.

    Attributes:
        as_published: Whether the overrides have left the recipe's own figure from the paper valid.
        name: That of the recipe that it was made from.
        settings: The value that it has for each key of the grid.
    """

    label: str
    recipe: Recipe
    as_published: bool
    is_added_baseline: bool = False
    name: str = ""
    settings: dict[str, str] = field(default_factory=dict)


def expand(recipes: Sequence[RecipeLike], overrides: Sequence[str]) -> list[Variant]:
    """Every recipe at every point of the grid. The first variant is the reference."""
    axes = [*map(_axis, overrides)]
    if not 0 < len(recipes) * math.prod(map(len, axes)) <= MAX_VARIANTS:
        raise UsageError(
            f"a comparison needs a recipe, and may have at most {MAX_VARIANTS} variants"
        )
    points = list(itertools.product(*axes))
    grids = [[load_recipe(recipe, point) for point in points] for recipe in recipes]
    names = _names(recipes, [grid[0].name for grid in grids])
    variants = []
    for source, name, grid in zip(recipes, names, grids, strict=True):
        for point, recipe in zip(points, grid, strict=True):
            varied = [setting for setting, axis in zip(point, axes, strict=True) if len(axis) > 1]
            label = " ".join(varied if varied and len(recipes) == 1 else [name, *varied])
            settings = dict(setting.partition("=")[::2] for setting in varied)
            variants.append(
                Variant(label, recipe, _as_published(recipe, source), name=name, settings=settings)
            )
    if len({variant.label for variant in variants}) < len(variants):
        raise UsageError("the same variant is listed twice")
    return variants if len(variants) > 1 else [_baseline(variants[0], points[0]), *variants]


def _axis(override: str) -> list[str]:
    if not isinstance(override, str) or "=" not in override:
        raise UsageError(f"expected key=value or key=a,b, not {override!r:.60}")
    key, _, values = override.partition("=")
    axis = [f"{key}={value}" for value in split_values(values)]
    if len(axis) > 1 and key == "seed":
        raise UsageError("use --seeds N to vary the seed, and seed=N for the first one")
    return axis


def _names(recipes: Sequence[RecipeLike], short: list[str]) -> list[str]:
    """The short names if they differ; else the paths, or positions for recipes in memory."""
    if len(set(short)) == len(short):
        return short
    return [
        str(recipe) if isinstance(recipe, str | os.PathLike) else f"{name} {position}"
        for position, (recipe, name) in enumerate(zip(recipes, short, strict=True), 1)
    ]


def split_values(text: str) -> list[str]:
    """Split at the commas that are outside brackets and quotes.

    >>> split_values("1,[2,3],{a: 1, b: 2},'x,y'")
    ['1', '[2,3]', '{a: 1, b: 2}', "'x,y'"]
    """
    values, depth = [""], 0
    for token in re.findall(r"""(?<![\w])'[^']*'|"[^"]*"|.""", text, re.DOTALL):
        depth += (token in ("[", "{")) - (token in ("]", "}"))
        if token == "," and depth == 0:
            values.append("")
        else:
            values[-1] += token
    return values


def _as_published(recipe: Recipe, source: RecipeLike) -> bool:
    if recipe.paper is None:
        return False
    try:
        original = load_recipe(source)
    except RecipeError:  # It is whole only with its overrides.
        return False
    ours, theirs = (fixed_part(r, MayChange.IN_A_REPRODUCTION) for r in (recipe, original))
    return ours == theirs


def _baseline(variant: Variant, overrides: Sequence[str]) -> Variant:
    recipe = variant.recipe
    others = [override for override in overrides if not override.startswith("model.layers")]
    named = load_recipe(recipe.baseline, others) if recipe.baseline else None
    if named and len(others) == len(overrides):
        return Variant(named.name, named, variant.as_published, is_added_baseline=True)
    backend.start(recipe.strategy.backend)
    from kdrop.building._components import ComponentError
    from kdrop.building._noise import switching_noise_off

    try:
        changes = switching_noise_off(recipe)
    except ComponentError:
        check_model(recipe)  # It says the same with the place in the recipe.
        raise
    if not changes:
        raise UsageError(f"{variant.label} has no dropout to compare; add a recipe, or key=a,b")
    # Overridden layers cannot be found in a named baseline, so it lends only its other settings.
    layers = recipe.with_changes(changes).model.layers
    silent = (named or recipe).with_changes(
        {"model.layers": layers, "training.adversarial_step": 0, "paper": None, "baseline": None}
    )
    return Variant(f"{variant.label} without dropout", silent, False, is_added_baseline=True)
