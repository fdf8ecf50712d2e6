"""From `kdrop compare`'s arguments to the recipes to train."""

import itertools
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from kdrop.errors import UsageError
from kdrop.recipe import Recipe, load_recipe
from kdrop.recipe import _tree as tree
from kdrop.recipe._loading import find_recipe

Name = str | os.PathLike[str]

MAX_VARIANTS = 200

# With only these changed, a bundled recipe is still the paper's.
_INCIDENTAL = re.compile(
    r"seed|strategy.*|data\.\w*path|pretraining\.reuse"
    r"|training\.(checkpoint_seconds|evaluate_every|resident_megabytes|tensorboard|xla)"
)


@dataclass(frozen=True)
class Variant:
    label: str
    recipe: Recipe
    as_published: bool


def expand(recipes: Sequence[Name], overrides: Sequence[str]) -> list[Variant]:
    """Every recipe at every point of the grid. The first variant is the reference."""
    axes = [
        [f"{key}={value}" for value in split_values(values)]
        for key, _, values in (o.partition("=") for o in overrides)
    ]
    for override, axis in zip(overrides, axes, strict=True):
        if len(axis) > 1 and override.startswith("seed="):
            raise UsageError("use --seeds N to vary the seed, and seed=N for the first one")
    points = list(itertools.islice(itertools.product(*axes), MAX_VARIANTS + 1))
    if not 0 < len(points) * len(recipes) <= MAX_VARIANTS:
        raise UsageError(
            f"a comparison needs a recipe, and may have at most {MAX_VARIANTS} variants"
        )
    stems = [find_recipe(recipe).stem for recipe in recipes]
    names = stems if len(set(stems)) == len(stems) else [str(recipe) for recipe in recipes]
    variants = []
    for (recipe, name), point in itertools.product(zip(recipes, names, strict=True), points):
        varied = [setting for setting, axis in zip(point, axes, strict=True) if len(axis) > 1]
        label = " ".join(varied if varied and len(recipes) == 1 else [name, *varied])
        variants.append(Variant(label, load_recipe(recipe, point), _as_published(point)))
    if len({variant.label for variant in variants}) < len(variants):
        raise UsageError("the same variant is listed twice")
    return (
        variants
        if len(variants) > 1
        else [_baseline(recipes[0], variants[0], points[0]), *variants]
    )


def split_values(text: str) -> list[str]:
    """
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


def _as_published(overrides: Sequence[str]) -> bool:
    return all(_INCIDENTAL.fullmatch(override.partition("=")[0]) for override in overrides)


def _baseline(name: Name, variant: Variant, overrides: Sequence[str]) -> Variant:
    recipe = variant.recipe
    others = [override for override in overrides if not override.startswith("model.layers")]
    if recipe.baseline and len(others) == len(overrides):
        return Variant(
            find_recipe(recipe.baseline).stem,
            load_recipe(recipe.baseline, others),
            variant.as_published,
        )
    # Overridden layers cannot be found in a named baseline, so it lends only its other settings.
    layers, dropped = recipe.plain()["model"]["layers"], False
    for layer, written in zip(recipe.model.layers, layers, strict=True):
        if "Dropout" in layer.name and layer.arguments.get("rate"):
            written[layer.name], dropped = layer.arguments | {"rate": 0}, True
    if not dropped:
        raise UsageError(f"{name} has no dropout to compare; add a second recipe, or key=a,b")
    changes = [
        *others,
        f"model.layers={tree.dump(layers, flow=True)}",
        "paper=null",
        "baseline=null",
    ]
    return Variant(
        f"{variant.label} without dropout", load_recipe(recipe.baseline or name, changes), False
    )
