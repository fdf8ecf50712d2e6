"""`kdrop.compare`: train every variant with every seed, going on from wherever it stopped."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kdrop._base import limits
from kdrop.building._data import suited_to
from kdrop.building._inspection import check_model
from kdrop.errors import UsageError
from kdrop.experiments._comparison import Comparison
from kdrop.experiments._parallel import run_all
from kdrop.experiments._records import Plan, Results, Trial, VariantResult
from kdrop.experiments._trials import DataCache, Order, digest, orders_for
from kdrop.experiments._variants import Variant, expand
from kdrop.recipe import Recipe, RecipeLike, _tree
from kdrop.runs._folder import RunFolder
from kdrop.runs._resuming import with_pipeline_of
from kdrop.runs._train import claim_hardware

_DEFAULT_SEEDS = 3


def compare(
    recipes: RecipeLike | Sequence[RecipeLike],
    overrides: Sequence[str] = (),
    *,
    seeds: int | None = None,
    folds: int | None = None,
    jobs: int = 1,
    out: str | os.PathLike[str] | None = None,
    quiet: bool = False,
) -> Comparison:
    """Train a recipe and its baseline, several recipes, or a grid of settings, over seeds.

    Calling it again goes on from where it stopped.

    Args:
        recipes: One or several, each as for `kdrop.train`. One alone meets its baseline.
        overrides: Changes to all of them. Several values, as in `"training.epochs=5,10"`, make a
            grid.
        seeds: How many each variant gets; by default three, or with `folds` one.
        folds: Cross-validate: train each seed so many times, each with its own validation split.
        jobs: How many runs to train side by side, through joblib.
        out: The folder. By default one under `runs/`, named after the variants.
        quiet: Show no progress.

    Returns:
        The finished comparison.
    """
    seeds = (1 if folds else _DEFAULT_SEEDS) if seeds is None else seeds
    for name, value, least, most in (
        ("seeds", seeds, 1, limits.MAX_SEEDS),
        ("folds", 2 if folds is None else folds, 2, limits.MAX_FOLDS),
        ("jobs", jobs, 1, limits.MAX_JOBS),
    ):
        if not least <= value <= most:
            raise UsageError(f"`{name}` must be at least {least} and at most {most:,}, not {value}")
    several = isinstance(recipes, Sequence) and not isinstance(recipes, str)
    variants = expand(recipes if several else [recipes], overrides)  # type: ignore[arg-type, list-item]
    first = variants[0].recipe
    folder = RunFolder(_default_folder(variants, folds) if out is None else out)
    _check_folder(folder, variants)
    # Further seeds must meet the data as the first ones did.
    earlier = RunFolder(
        folder.path / orders_for(variants[:1], range(first.seed, first.seed + 1), None)[0].place
    )
    variants = [replace(v, recipe=with_pipeline_of(earlier, v.recipe)) for v in variants]
    orders, data = orders_for(variants, range(first.seed, first.seed + seeds), folds), DataCache()
    claim_hardware(first.strategy)  # Before building a model starts the backend in its own way.
    _check_variants(variants, orders, data)
    with folder.locked():
        folder.write_record(folder.variants, Plan(variants=[variant.label for variant in variants]))
        trials = {trial.folder: trial for trial in run_all(orders, folder.path, data, jobs, quiet)}
        runs = {v.label: [trials[o.place] for o in orders if o.label == v.label] for v in variants}
        results = [_result(variant, variants, runs[variant.label]) for variant in variants]
        folder.write_record(folder.comparison, Results(variants=results))
        comparison = Comparison(folder.path)
        comparison.save()
        folder.best.unlink(missing_ok=True)
        if best := next((v.recipe for v in variants if v.label == comparison.best), None):
            folder.write_text(folder.best, _tree.dump(best.plain()))
    return comparison


def _check_variants(variants: Sequence[Variant], orders: Sequence[Order], data: DataCache) -> None:
    """Find a mistake now, not after hours of training the other variants."""
    tasks, backend = set(), variants[0].recipe.strategy.backend
    for variant in reversed(variants):  # The first one's data is then at hand.
        if (own := variant.recipe.strategy.backend) != backend:
            raise UsageError(f"one process cannot train on both {backend} and {own}")
        split = next(order.recipe["split"] for order in orders if order.label == variant.label)
        recipe = variant.recipe.with_changes({"split": split})
        if declared := recipe.data.signature():
            check_model(recipe, declared)
        signature = suited_to(recipe, data.prepared(recipe)).preprocessing.signature
        if not declared:
            check_model(recipe, signature)
        tasks.add(signature.task.name)
    if len(tasks) > 1:
        raise UsageError(f"a {' and a '.join(sorted(tasks))} have no score in common to compare")


def _result(variant: Variant, variants: Sequence[Variant], runs: list[Trial]) -> VariantResult:
    """Its reference is the first variant with the same data, or else the first of all."""
    alike = [other for other in variants if _data_of(other.recipe) == _data_of(variant.recipe)]
    reference = alike[0] if len(alike) > 1 else variants[0]
    ours, theirs = (_data_of(v.recipe, ignoring="train") for v in (variant, reference))
    return VariantResult(
        label=variant.label,
        name=variant.name,
        settings=variant.settings,
        reference=reference.label,
        other_data=ours != theirs,
        runs=runs,
    )


def _data_of(recipe: Recipe, ignoring: str = "") -> object:
    return recipe.data, recipe.split.model_dump(exclude={ignoring})


def _default_folder(variants: Sequence[Variant], folds: int | None) -> Path:
    """Named after the first recipe that was asked for, and all that is in any of them."""
    name = next(variant.recipe.name for variant in variants if not variant.is_added_baseline)
    return Path("runs", f"compare-{name}-{digest([folds, *(v.recipe.plain() for v in variants)])}")


def _check_folder(folder: RunFolder, variants: Sequence[Variant]) -> None:
    folder.check_links()
    if not folder.variants.exists():
        folder.check_writable(resume=False)
    elif set(folder.read_record(folder.variants, Plan).variants) - {v.label for v in variants}:
        raise UsageError(
            f"{folder.path} holds a comparison of other variants; choose another --out"
        )
