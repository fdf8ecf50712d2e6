"""`kdrop.compare`: train every variant with every seed, going on from wherever it stopped."""

import hashlib
import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from kdrop.building._inspection import check_model
from kdrop.errors import Diverged, UsageError
from kdrop.experiments._comparison import Comparison
from kdrop.experiments._variants import Name, Variant, expand
from kdrop.recipe import Recipe
from kdrop.recipe._loading import find_recipe
from kdrop.runs._folder import RunFolder
from kdrop.runs._progress import Reporter
from kdrop.runs._train import claim_hardware, train_checked
from kdrop.tasks import _scores as scores


def compare(
    recipes: Name | Sequence[Name],
    overrides: Sequence[str] = (),
    *,
    seeds: int = 3,
    out: str | os.PathLike[str] | None = None,
    quiet: bool = False,
) -> Comparison:
    """Do as `kdrop compare` does. `overrides` such as `"training.epochs=5,10"` make a grid."""
    recipes = [recipes] if isinstance(recipes, str | os.PathLike) else recipes
    if seeds < 1:
        raise UsageError(f"`seeds` must be at least 1, not {seeds}")
    variants = expand(recipes, overrides)
    first = variants[0].recipe
    claim_hardware(first.strategy)  # Before building a model starts the backend in its own way.
    _check_models(variants)
    default = (
        f"compare-{find_recipe(recipes[0]).stem}-{_digest([v.recipe.plain() for v in variants])}"
    )
    folder = RunFolder(Path("runs", default) if out is None else out)
    _claim(folder, variants)
    reporter, pretrained = Reporter(quiet), dict[str, Path]()
    entries: list[dict[str, Any]] = [
        {"label": v.label, "other_data": not _same_data(v.recipe, first), "runs": []}
        for v in variants
    ]
    with folder.locked():
        folder.write_json(folder.variants, {"variants": [variant.label for variant in variants]})
        for offset in range(seeds):
            for variant, entry in zip(variants, entries, strict=True):
                seed = first.seed + offset
                reporter.say(f"\n{variant.label}, seed {seed}")
                place = Path(_folder_name(variant.label), f"seed-{seed}")
                recipe = _with_seed(variant.recipe, seed, pretrained, folder.path / place)
                outcome = _train(recipe, RunFolder(folder.path / place), variant, quiet)
                entry["runs"].append({"seed": seed, "folder": place.as_posix(), **outcome})
        folder.write_json(folder.comparison, {"variants": entries})
        comparison = Comparison(folder.path)
        comparison.save()
    return comparison


def _check_models(variants: Sequence[Variant]) -> None:
    """Find a mistake now, not after hours of training the other variants."""
    from kdrop._keras.kernels import activation_of

    classifies = set()
    for variant in variants:
        model = check_model(variant.recipe, variant.recipe.strategy.backend)
        classifies.add(activation_of(model.layers[-1]) == "softmax")
    if len(classifies) > 1:
        raise UsageError("a classification and a regression have no score in common to compare")


def _same_data(one: Recipe, other: Recipe) -> bool:
    return all(one.plain()[key] == other.plain()[key] for key in ("data", "split"))


def _claim(folder: RunFolder, variants: Sequence[Variant]) -> None:
    if not folder.variants.exists():
        folder.check_writable(resume=False)
    elif not set(folder.read_json(folder.variants)["variants"]) <= {v.label for v in variants}:
        raise UsageError(
            f"{folder.path} holds a comparison of other variants; choose another --out"
        )


def _with_seed(recipe: Recipe, seed: int, pretrained: dict[str, Path], place: Path) -> Recipe:
    """The recipe for one run, reusing the first finished run with the same pretraining."""
    recipe = recipe.model_copy(update={"seed": seed})
    if recipe.pretraining is None or recipe.pretraining.reuse:
        return recipe
    sizes = [
        layer.arguments["units"] for layer in recipe.model.layers if "units" in layer.arguments
    ]
    key = _digest(
        [sizes, recipe.model_dump(mode="json", include={"seed", "data", "split", "pretraining"})]
    )
    if key not in pretrained or not RunFolder(pretrained[key]).result.exists():
        pretrained[key] = place.resolve()
        return recipe
    reusing = recipe.pretraining.model_copy(update={"reuse": pretrained[key]})
    return recipe.model_copy(update={"pretraining": reusing})


def _train(recipe: Recipe, folder: RunFolder, variant: Variant, quiet: bool) -> dict[str, Any]:
    try:
        run = train_checked(recipe, folder, resume=True, quiet=quiet)
    except Diverged as error:
        Reporter(quiet).warn(str(error))
        return {"learned": False, "scores": {}}
    if run is None:
        raise UsageError("a comparison runs in one process; use a strategy without workers")
    result = run.result
    name = recipe.paper.score if recipe.paper else scores.headline(run.preprocessing)
    name = name if f"test_{name}" in result else scores.headline(run.preprocessing)
    paper = result["paper"] if variant.as_published else None
    return {
        "learned": result["learned"],
        "score": name,
        "scores": {
            key: value for key, value in result.items() if key.startswith(("test_", "validation_"))
        },
        "paper": paper and paper["value"],
    }


def _folder_name(label: str) -> str:
    safe = re.sub(r"[^\w.=-]+", "_", label).lstrip(".")[:80]
    return (
        safe if safe == label.replace(" ", "_") and label.islower() else f"{safe}-{_digest(label)}"
    )


def _digest(data: Any) -> str:
    return hashlib.sha256(json.dumps(data).encode()).hexdigest()[:8]
