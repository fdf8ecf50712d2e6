"""Deciding whether two recipes train the same thing: to resume a run, or to share one."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from kdrop.errors import UsageError
from kdrop.recipe import Recipe
from kdrop.runs._folder import RunFolder

# None of these affects what is learned. Paths may change too: the data's content is compared.
_FREE = {
    "baseline",
    "paper",
    "pretraining.reuse",
    "strategy",
    "training.checkpoint_seconds",
    "training.epochs",
    "training.evaluate_every",
    "training.resident_megabytes",
    "training.tensorboard",
}


def check_same_recipe(folder: RunFolder, recipe: Recipe) -> None:
    if folder.result.exists() and not folder.checkpoint.exists():
        raise UsageError(f"cannot resume {folder.path}: it is finished, and its checkpoint is gone")
    saved = _as_trained(folder)
    paths = {f"data.{key}" for key in _data_paths(saved) | _data_paths(recipe)}
    if changes := list(_changes("", saved.plain(), recipe.plain(), _FREE | paths)):
        raise UsageError(
            "\n  ".join([f"cannot resume {folder.path}, because the recipe has changed:", *changes])
        )


def check_same_data(folder: RunFolder, fingerprint: str) -> None:
    if folder.read_json(folder.manifest)["data_fingerprint"] != fingerprint:
        raise UsageError(f"cannot resume {folder.path}, because the data has changed")


def check_same_pretraining(source: RunFolder, recipe: Recipe, fingerprint: str) -> None:
    refusal = f"{recipe.locate('pretraining', 'reuse')}: {source.path}"
    if not source.checkpoint.exists():
        raise UsageError(f"{refusal} is not a run folder")
    theirs, ours = (r.plain()["pretraining"] for r in (_as_trained(source), recipe))
    if changes := list(_changes("pretraining", theirs, ours, _FREE)):
        raise UsageError("\n  ".join([f"{refusal} was pretrained differently:", *changes]))
    if source.read_json(source.manifest)["data_fingerprint"] != fingerprint:
        raise UsageError(f"{refusal} was pretrained on other data, or another split of it")


def shared_by_workers(recipe: Recipe) -> str:
    """All of a recipe but what may differ from machine to machine."""
    plain = recipe.plain()
    plain.update(strategy=None, baseline=None, paper=None)
    plain["data"] |= dict.fromkeys(_data_paths(recipe))
    plain["pretraining"] = plain["pretraining"] and plain["pretraining"] | {"reuse": None}
    return json.dumps(plain)


def _data_paths(recipe: Recipe) -> set[str]:
    def is_path(value: Any) -> bool:
        return (
            any(map(is_path, value)) if isinstance(value, list | tuple) else isinstance(value, Path)
        )

    return {key for key, value in recipe.data if is_path(value)}


def _as_trained(folder: RunFolder) -> Recipe:
    """From the manifest, since people edit `recipe.yaml`."""
    return Recipe.model_validate(folder.read_json(folder.manifest)["recipe"])


def _changes(key: str, old: Any, new: Any, free: set[str]) -> Iterator[str]:
    if key in free:
        return
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            yield from _changes(f"{key}.{name}".lstrip("."), old.get(name), new.get(name), free)
    elif old != new:
        yield f"{key} was {old!r:.200} and is now {new!r:.200}"
