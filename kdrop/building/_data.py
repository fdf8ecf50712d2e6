"""A recipe's data, and the settings that only the data can check."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from kdrop.data import Dataset
from kdrop.data._preparation import PreparedData, prepare
from kdrop.errors import RecipeError, UsageError
from kdrop.recipe import Recipe
from kdrop.recipe._schema import EarlyStopping, Training
from kdrop.tasks import Metric, Task


def read_data(
    recipe: Recipe, resident_megabytes: float = 0, dataset: Dataset | None = None
) -> PreparedData:
    return prepare(
        recipe.data, recipe.split, resident_megabytes, recipe.augmentation, dataset=dataset
    )


def suited_to(recipe: Recipe, data: PreparedData) -> PreparedData:
    """The data with the task that the recipe trains for, once sure that its settings apply."""
    training, task = recipe.training, data.preprocessing.task
    for key in ("early_stopping", "threshold"):
        is_chosen = isinstance(getattr(training, key), EarlyStopping | str)
        if is_chosen and "validation" not in data.splits and not recipe.ensemble:
            place = recipe.locate("training", key)
            raise RecipeError(f"{place}: needs a validation split; set split.validation=0.1, say")
    if training.class_weight:
        with _blaming(recipe, "class_weight"):
            task = task.with_class_weight(training.class_weight, data.splits["train"].targets)
    if training.threshold:
        with _blaming(recipe, "threshold"):
            task = task.with_threshold(training.threshold, None)
    with _blaming(recipe, "score"):
        _check_score(monitored_metric(training, task), task, data)
    return replace(data, preprocessing=replace(data.preprocessing, task=task))


def monitored_metric(training: Training, task: Task | type[Task]) -> Metric:
    """The score that early stopping goes by."""
    if training.score:
        return task.chosen_metric(training.score)
    by_loss = training.early_stopping and training.early_stopping.monitor == "loss"
    return task.loss_metric if by_loss else task.primary_metric


def _check_score(metric: Metric, task: Task, data: PreparedData) -> None:
    for name, split in data.splits.items():
        if name != "train" and metric not in (task.primary_metric, task.loss_metric):
            outputs = np.full((len(split), task.outputs), 1 / task.outputs)
            if not task.score(outputs, split.targets, metrics=[metric]):
                raise UsageError(f"the {name} split has too few or too many classes for this score")


@contextmanager
def _blaming(recipe: Recipe, key: str) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise RecipeError(f"{recipe.locate('training', key)}: {error}") from None
