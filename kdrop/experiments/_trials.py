"""Training a comparison's runs, one after another."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from kdrop.building._data import read_data
from kdrop.data import Dataset
from kdrop.data._preparation import PreparedData, load
from kdrop.errors import Diverged, UsageError
from kdrop.experiments._records import Trial
from kdrop.experiments._variants import Variant
from kdrop.recipe import Recipe
from kdrop.runs._folder import RunFolder
from kdrop.runs._progress import Messages
from kdrop.runs._records import flat_scores
from kdrop.runs._train import claim_hardware, run_recipe
from kdrop.tasks import Scores
from kdrop.training import Listener, Trainer

_MAX_TRAINING_EXAMPLES_TO_SCORE = 10_000


@dataclass(frozen=True)
class Order:
    """A run that is to be trained. It is plain data, so that it can go to another machine.

    Attributes:
        heading: What to say as it starts.
        place: Its folder, from the comparison's.
        lender: The place of an earlier run with the same pretraining, if there is one.
    """

    heading: str
    label: str
    recipe: dict[str, Any]
    place: str
    fold: int | None
    as_published: bool
    lender: str | None


def orders_for(variants: Sequence[Variant], seeds: range, folds: int | None) -> list[Order]:
    """Runs that can share the most are neighbours: a pretraining, or else a compiled step."""
    repeats = [
        (seed, fold) for seed in seeds for fold in (range(1, folds + 1) if folds else [None])
    ]
    pairs = [(variant, repeat) for variant in variants for repeat in repeats]
    if any(variant.recipe.pretraining for variant in variants):
        pairs.sort(key=lambda pair: repeats.index(pair[1]))
    orders, lenders = list[Order](), dict[str, str]()
    for number, (variant, (seed, fold)) in enumerate(pairs, 1):
        recipe: dict[str, Any] = variant.recipe.plain() | {"seed": seed}
        name = f"seed {seed}, fold {fold}" if fold else f"seed {seed}"
        if fold:
            recipe["split"] = recipe["split"] | {"validation": None, "folds": folds, "fold": fold}
        place = f"{folder_name(variant.label)}/{name.replace(',', '').replace(' ', '-')}"
        lender = lenders.setdefault(_pretraining_key(variant.recipe, recipe), place)
        shares = (
            variant.recipe.pretraining and not variant.recipe.pretraining.reuse and lender != place
        )
        orders.append(
            Order(
                heading=f"Run {number} of {len(pairs)}: {variant.label}, {name}",
                label=variant.label,
                recipe=recipe,
                place=place,
                fold=fold,
                as_published=variant.as_published and not fold,
                lender=lender if shares else None,
            )
        )
    return orders


class DataCache:
    """The data set that was last loaded, and the way in which it was last prepared."""

    def __init__(self, datasets: Mapping[str, Dataset] | None = None) -> None:
        self.datasets = dict(datasets or {})
        self._prepared: dict[str, PreparedData] = {}

    def prepared(self, recipe: Recipe) -> PreparedData:
        megabytes = recipe.training.resident_megabytes
        source = f"{recipe.data!r} {recipe.pipeline_version}"
        key = f"{source} {recipe.split!r} {recipe.augmentation!r} {megabytes}"
        if key not in self._prepared:
            self._prepared.clear()
            if source not in self.datasets:
                self.datasets.clear()
                self.datasets[source] = load(recipe.data)
            self._prepared[key] = read_data(recipe, megabytes, self.datasets[source])
        return self._prepared[key]


def run_in_turn(
    orders: Sequence[Order],
    root: Path,
    data: DataCache,
    *,
    quiet: bool,
    headings_only: bool = False,
) -> list[Trial]:
    trials, messages = [], Messages(quiet)
    for order in orders:
        messages.say(order.heading if headings_only else f"\n{order.heading}")
        try:
            trials.append(_run(order, RunFolder(root), data, quiet or headings_only))
        except Diverged as error:
            messages.warn(f"{order.label}: {error}")
            seed = order.recipe["seed"]
            trials.append(
                Trial(seed=seed, fold=order.fold, folder=order.place, learned=False, scores={})
            )
    return trials


def _run(order: Order, root: RunFolder, data: DataCache, quiet: bool) -> Trial:
    recipe, folder = Recipe.from_dict(order.recipe), RunFolder(root.path / order.place)
    root.inside(order.place)
    if order.lender and RunFolder(root.path / order.lender).result.exists():
        recipe = recipe.with_changes({"pretraining.reuse": root.inside(order.lender)})
    claim_hardware(recipe.strategy)  # Before a data set can start TensorFlow in its own way.
    from kdrop.building._stage_cache import STAGE_CACHE

    scorer, resume = _TrainingScorer(), folder.manifest.exists()
    run = run_recipe(
        recipe, folder.path, resume, quiet, [scorer], data=data.prepared(recipe), cache=STAGE_CACHE
    )
    if run is None:
        raise UsageError("a comparison runs in one process; use a strategy without workers")
    result, paper = run.outcome, run.outcome.paper
    wanted = recipe.training.score or (recipe.paper and recipe.paper.score)
    scores = flat_scores(result.scores | {"train": scorer.scores})
    return Trial(
        seed=recipe.seed,
        fold=order.fold,
        folder=order.place,
        learned=result.learned,
        score=wanted if wanted in result.scores["test"] else run.task.primary_metric.name,
        scores={name: value for name, value in scores.items() if "/" not in name},
        paper=paper.value if paper and paper.score == wanted and order.as_published else None,
    )


class _TrainingScorer(Listener):
    """Scores the mean network on some of its training examples, to set beside the test score."""

    scores: Scores

    def on_train_end(self, trainer: Trainer) -> None:
        stage, train = trainer.stage, trainer.examples(trainer.stage, "train")
        some = train.subset(
            np.arange(0, len(train), 1 + (len(train) - 1) // _MAX_TRAINING_EXAMPLES_TO_SCORE)
        )
        outputs = np.mean(trainer.member_outputs(some.inputs), axis=0)
        self.scores = stage.preprocessing.task.score(
            outputs, some.targets, some.weights, stage.metrics
        )


def _pretraining_key(recipe: Recipe, plain: Mapping[str, Any]) -> str:
    sizes = [layer.arguments.get("units") for layer in recipe.model.layers]
    return digest(
        [[*filter(None, sizes)], [plain[k] for k in ("seed", "data", "split", "pretraining")]]
    )


def folder_name(label: str) -> str:
    safe = re.sub(r"[^\w.=-]+", "_", label).lstrip(".")[:80]
    is_unique = safe == label.replace(" ", "_") and label.islower()
    return safe if is_unique else f"{safe}-{digest(label)}"


def digest(data: Any) -> str:
    return hashlib.sha256(json.dumps(data).encode()).hexdigest()[:8]
