"""`kdrop init` and `kdrop train` for a table in memory, with no files and no output."""

import os
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from kdrop import backend, plugins
from kdrop.building._data import suited_to
from kdrop.data import Dataset, DataSource, Splitting
from kdrop.data._preparation import PreparedData, prepare
from kdrop.errors import UsageError
from kdrop.inference import Predictor
from kdrop.recipe import Recipe, RecipeLike, _tree, load_recipe
from kdrop.recipe._default_nets import default_settings
from kdrop.runs._folder import RunFolder
from kdrop.runs._history import history_columns, write_history
from kdrop.runs._records import Result
from kdrop.runs._result import Finalizer, write_finished
from kdrop.runs._train import claim_hardware, write_setup
from kdrop.training import EpochRecord, fit


@dataclass(frozen=True)
class Fitted:
    """All that a run folder has but its checkpoint.

    Attributes:
        recipe: As plain data, so that it pickles without its plugins.
    """

    recipe: dict[str, Any]
    predictor: Predictor
    result: Result
    fingerprint: str
    history_columns: list[str]
    history: list[EpochRecord]

    def save(self, path: str | os.PathLike[str]) -> RunFolder:
        folder = RunFolder(path)
        if folder.manifest.exists():
            raise UsageError(f"{path} already holds a run; save to another folder")
        folder.check_writable(resume=False)
        with folder.locked():
            write_setup(folder, Recipe.from_dict(self.recipe), self.fingerprint, self.result.xla)
            write_history(folder, self.history_columns, self.history)
            write_finished(folder, self.predictor, self.result)
        return folder


@dataclass(frozen=True)
class Problem:
    """A table, and what the arguments of `fit` say of it.

    Attributes:
        options: For the `table` plugin, such as the label.
        split: For the recipe's `split`.
    """

    table: pa.Table
    options: Mapping[str, Any]
    split: Mapping[str, Any]

    def plan(
        self, own: RecipeLike | None, changes: Mapping[str, Any]
    ) -> tuple[Recipe, Dataset, PreparedData]:
        """The recipe, by default the one that `kdrop init` would write, and its data."""
        given = {"name": "table", "path": None, **self.options}
        if own is None:
            own = self._default_recipe(given)
        assigned = {f"data.{key}": value for key, value in given.items() if key != "ignore"}
        assigned |= {f"split.{key}": value for key, value in self.split.items()}
        recipe = load_recipe(
            own, assigned | {"split.test": None, "data.test_path": None} | dict(changes)
        )
        source: Any = recipe.data
        ignore = [*source.ignore, *self.options.get("ignore", ())]
        recipe = recipe.with_changes({"data.ignore": [*dict.fromkeys(ignore)]})
        return recipe, *self._prepare(recipe.data, recipe.split, recipe.training.resident_megabytes)

    def _default_recipe(self, given: Mapping[str, Any]) -> dict[str, Any]:
        plugin: Any = plugins.load("datasets", "table", DataSource)
        proposal = plugin.model_validate(given).propose_frame(self.table, given)
        split = self.split or proposal.split
        _, data = self._prepare(plugin.model_validate(proposal.options), Splitting(**split), 0)
        settings = _tree.parse(default_settings(data, split), _tree.Origin("the default", Path()))
        return {"data": proposal.options, **settings.plain()}

    def _prepare(
        self, source: Any, split: Splitting, megabytes: float
    ) -> tuple[Dataset, PreparedData]:
        dataset = source.load_frame(self.table)
        return dataset, prepare(source, split, megabytes, dataset=dataset, needs_test=False)


def fit_in_memory(recipe: Recipe, data: PreparedData) -> Fitted:
    began, engine = time.monotonic(), claim_hardware(recipe.strategy)
    from kdrop.building._job import Job
    from kdrop.building._stage_cache import STAGE_CACHE

    with engine.explaining_failures():
        job = Job(recipe, suited_to(recipe, data), engine, STAGE_CACHE)
        finalizer = Finalizer(job, began)
        listeners = [*job.stopping(), finalizer]
        state = fit(job.stages, job.data.splits, job.engine, seed=recipe.seed, listeners=listeners)
    return Fitted(
        recipe=recipe.plain(),
        predictor=finalizer.predictor,
        result=finalizer.result,
        fingerprint=data.fingerprint,
        history_columns=history_columns(job.stages[-1]),
        history=state.history,
    )


def strategy_in_use() -> dict[str, str]:
    """A program that has chosen JAX for Keras keeps it."""
    return {"strategy.name": "jax"} if backend.in_use() == "jax" else {}
