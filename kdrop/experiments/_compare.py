"""`kdrop.compare`: train every variant with every seed, going on from wherever it stopped."""

import hashlib
import json
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from kdrop._base import limits
from kdrop.building._inspection import check_model, signature_of
from kdrop.errors import Diverged, UsageError
from kdrop.experiments._comparison import Comparison
from kdrop.experiments._records import Plan, Results, Trial, VariantResult
from kdrop.experiments._variants import Variant, expand
from kdrop.recipe import Recipe, RecipeLike
from kdrop.runs._folder import RunFolder
from kdrop.runs._progress import Messages
from kdrop.runs._records import flat_scores
from kdrop.runs._resuming import with_pipeline_of
from kdrop.runs._train import claim_hardware, train


def compare(
    recipes: RecipeLike | Sequence[RecipeLike],
    overrides: Sequence[str] = (),
    *,
    seeds: int = 3,
    out: str | os.PathLike[str] | None = None,
    quiet: bool = False,
) -> Comparison:
    """Train a recipe and its baseline, several recipes, or a grid of settings, over seeds.

    Calling it again goes on from where it stopped.

    Args:
        recipes: One or several, each as for `kdrop.train`. One alone meets its baseline.
        overrides: Changes to all of them. Several values, as in `"training.epochs=5,10"`, make a
            grid.
        seeds: How many runs each variant gets.
        out: The folder. By default one under `runs/`, named after the variants.
        quiet: Show no progress.

    Returns:
        The finished comparison.
    """
    if not 1 <= seeds <= limits.MAX_SEEDS:
        raise UsageError(
            f"`seeds` must be at least 1 and at most {limits.MAX_SEEDS:,}, not {seeds}"
        )
    several = isinstance(recipes, Sequence) and not isinstance(recipes, str)
    variants = expand(recipes if several else [recipes], overrides)  # type: ignore[arg-type, list-item]
    first = variants[0].recipe
    claim_hardware(first.strategy)  # Before building a model starts the backend in its own way.
    _check_models(variants)
    folder = RunFolder(_default_folder(variants) if out is None else out)
    _check_folder(folder, variants)
    # Further seeds must meet the data as the first ones did.
    earlier = RunFolder(folder.path / _folder_name(variants[0].label) / f"seed-{first.seed}")
    variants = [replace(v, recipe=with_pipeline_of(earlier, v.recipe)) for v in variants]
    trials: dict[str, list[Trial]] = {variant.label: [] for variant in variants}
    runner = _TrialRunner(folder, seeds * len(variants), quiet)
    with folder.locked():
        folder.write_record(folder.variants, Plan(variants=[*trials]))
        for seed in range(first.seed, first.seed + seeds):
            for variant in variants:
                trials[variant.label].append(runner.run(variant, seed))
        results = [
            VariantResult(
                label=variant.label,
                other_data=(variant.recipe.data, variant.recipe.split) != (first.data, first.split),
                runs=trials[variant.label],
            )
            for variant in variants
        ]
        folder.write_record(folder.comparison, Results(variants=results))
        comparison = Comparison(folder.path)
        comparison.save()
    return comparison


class _TrialRunner:
    def __init__(self, folder: RunFolder, total: int, quiet: bool) -> None:
        self._folder, self._total, self._quiet = folder, total, quiet
        self._begun = 0
        self._pretrained: dict[str, Path] = {}

    def run(self, variant: Variant, seed: int) -> Trial:
        messages, place = Messages(self._quiet), f"{_folder_name(variant.label)}/seed-{seed}"
        self._begun += 1
        messages.say(f"\nRun {self._begun} of {self._total}: {variant.label}, seed {seed}")
        out = self._folder.inside(place)
        recipe = self._sharing_pretraining(variant.recipe.with_changes({"seed": seed}), out)
        try:
            resume = RunFolder(out).manifest.exists()
            run = train(recipe, out=self._folder.path / place, resume=resume, quiet=self._quiet)
        except Diverged as error:
            messages.warn(str(error))
            return Trial(seed=seed, folder=place, learned=False, scores={})
        if run is None:
            raise UsageError("a comparison runs in one process; use a strategy without workers")
        result, wanted = run.outcome, recipe.training.score or (recipe.paper and recipe.paper.score)
        paper = result.paper
        return Trial(
            seed=seed,
            folder=place,
            learned=result.learned,
            score=wanted if wanted in result.scores["test"] else run.task.primary_metric.name,
            scores={k: v for k, v in flat_scores(result.scores).items() if "/" not in k},
            paper=paper.value if paper and paper.score == wanted and variant.as_published else None,
        )

    def _sharing_pretraining(self, recipe: Recipe, out: Path) -> Recipe:
        """The recipe, set to reuse the first finished run with the same pretraining."""
        if recipe.pretraining is None or recipe.pretraining.reuse:
            return recipe
        sizes = [layer.arguments.get("units") for layer in recipe.model.layers]
        same = recipe.model_dump(mode="json", include={"seed", "data", "split", "pretraining"})
        key = _digest([[*filter(None, sizes)], same])
        if key in self._pretrained and RunFolder(self._pretrained[key]).result.exists():
            return recipe.with_changes({"pretraining.reuse": self._pretrained[key]})
        self._pretrained[key] = out
        return recipe


def _check_models(variants: Sequence[Variant]) -> None:
    """Find a mistake now, not after hours of training the other variants."""
    tasks = set()
    for variant in variants:
        claimed, own = variants[0].recipe.strategy.backend, variant.recipe.strategy.backend
        if own != claimed:
            raise UsageError(f"one process cannot train on both {claimed} and {own}")
        signature = signature_of(variant.recipe)
        check_model(variant.recipe, signature)
        tasks.add(signature.task.name)
    if len(tasks) > 1:
        raise UsageError(f"a {' and a '.join(sorted(tasks))} have no score in common to compare")


def _default_folder(variants: Sequence[Variant]) -> Path:
    """Named after the first recipe that was asked for, and all that is in any of them."""
    name = next(variant.recipe.name for variant in variants if not variant.is_added_baseline)
    return Path("runs", f"compare-{name}-{_digest([v.recipe.plain() for v in variants])}")


def _check_folder(folder: RunFolder, variants: Sequence[Variant]) -> None:
    folder.check_links()
    if not folder.variants.exists():
        folder.check_writable(resume=False)
    elif set(folder.read_record(folder.variants, Plan).variants) - {v.label for v in variants}:
        raise UsageError(
            f"{folder.path} holds a comparison of other variants; choose another --out"
        )


def _folder_name(label: str) -> str:
    safe = re.sub(r"[^\w.=-]+", "_", label).lstrip(".")[:80]
    is_unique = safe == label.replace(" ", "_") and label.islower()
    return safe if is_unique else f"{safe}-{_digest(label)}"


def _digest(data: Any) -> str:
    return hashlib.sha256(json.dumps(data).encode()).hexdigest()[:8]
