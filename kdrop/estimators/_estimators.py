import os
import warnings
from collections.abc import Mapping
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
)

from kdrop.data import Dataset
from kdrop.errors import DataWarning
from kdrop.estimators._fitting import Problem, fit_in_memory, strategy_in_use
from kdrop.estimators._frames import as_table, with_column
from kdrop.inference import Predictor
from kdrop.recipe import Recipe, RecipeLike
from kdrop.runs._run import Run
from kdrop.tasks._conformal import DEFAULT_COVERAGE

_PARAMETERS = """
    Args:
        recipe: One of your own, as for `kdrop.train`. Its data's path and label are not needed.
        overrides: Changes to the recipe, such as `{"model.layers.Dropout.rate": 0.1}`.
        random_state: Fixes the weights, the masks and the order of the rows.

    Attributes:
        recipe_: The recipe as it was trained.
        predictor_: The `kdrop.Predictor`.
        validation_scores_: The scores for the rows that were held out, if any were.
"""


class _DropoutEstimator(BaseEstimator):
    _task: ClassVar[str]

    def __init__(
        self,
        recipe: RecipeLike | None = None,
        *,
        overrides: Mapping[str, Any] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.recipe, self.overrides, self.random_state = recipe, overrides, random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    @property
    def recipe_(self) -> Recipe:
        return Recipe.from_dict(self._fitted.recipe)

    @property
    def predictor_(self) -> Predictor:
        return self._fitted.predictor

    @property
    def validation_scores_(self) -> dict[str, float]:
        return self._fitted.result.scores.get("validation", {})

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Train, in memory and in silence.

        Args:
            X: A pandas or Polars frame, or an array. It may have text, categories, dates and gaps.
            y: The label of each row.
            sample_weight: How much each row counts.
            groups: Rows with the same value here are held out together.

        Returns:
            The estimator.
        """
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        table = as_table(self, X)
        check_consistent_length(table, y, sample_weight, groups)
        if len(table) < 2:
            raise ValueError("cannot learn from 1 sample")
        self._columns = table.column_names
        table, options = self._with_labels(table, y)
        split = {}
        if sample_weight is not None:
            table, options["weight"] = with_column(table, "weight", _weights(sample_weight))
        if groups is not None:
            table, split["group"] = with_column(table, "group", np.asarray(groups).ravel())
            options["ignore"] = [split["group"]]
        changes = {"seed": self._seed()} | strategy_in_use() | dict(self.overrides or {})
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            problem = Problem(table, options | {"task": self._task}, split)
            recipe, dataset, data = problem.plan(self.recipe, changes)
            self._fitted = fit_in_memory(recipe, data)
        self._match_labels(dataset)
        return self

    def save(self, path: str | os.PathLike[str]) -> Run:
        """Write a run folder, for `kdrop predict`, `evaluate`, `export` and `report`.

        Args:
            path: A new or empty folder.

        Returns:
            The run.
        """
        check_is_fitted(self)
        return Run(self._fitted.save(path).path)

    def _with_labels(self, table: pa.Table, y: Any) -> tuple[pa.Table, dict[str, Any]]:
        """The table with its labels, and the options that name them."""
        raise NotImplementedError

    def _match_labels(self, dataset: Dataset) -> None:
        """Note how the model's outputs stand to the user's labels."""

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state) % 2**31
        return int(check_random_state(self.random_state).randint(2**31))

    def _outputs(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        table = as_table(self, X, self._columns)
        return self.predictor_.outputs(self.predictor_.preprocessing.encode(table))


class DropoutClassifier(ClassifierMixin, _DropoutEstimator):
    __doc__ = f"""An ensemble of dropout nets for a table, as `kdrop init` would write it.
    {_PARAMETERS}        classes_: The labels, in the order of the probabilities.
    """

    _task = "classification"

    def predict(self, X: Any) -> np.ndarray:
        """Choose a class for each row.

        Args:
            X: With the columns that `fit` was given.

        Returns:
            The labels.
        """
        outputs, task = self._outputs(X), self.predictor_.task
        return np.asarray(self.classes_[np.argsort(self._order)[task.answer(task.decode(outputs))]])

    def predict_proba(self, X: Any) -> np.ndarray:
        """Give calibrated probabilities.

        Args:
            X: With the columns that `fit` was given.

        Returns:
            For each row, that of each of `classes_`.
        """
        outputs = self._outputs(X)
        chances = self.predictor_.task.decode(outputs)[:, self._order].astype("float64")
        return np.asarray(chances / chances.sum(axis=1, keepdims=True))

    def predict_set(self, X: Any, coverage: float = DEFAULT_COVERAGE) -> np.ndarray:
        """Give the classes that cannot be ruled out.

        Args:
            X: With the columns that `fit` was given.
            coverage: How often a set is to hold the truth, whichever class that is.

        Returns:
            For each row, whether each of `classes_` is in its set.
        """
        outputs = self._outputs(X)
        return self.predictor_.task.sets(outputs, coverage)[:, self._order]

    def _with_labels(self, table: pa.Table, y: Any) -> tuple[pa.Table, dict[str, Any]]:
        labels = column_or_1d(y, warn=True)
        check_classification_targets(labels)
        self.classes_, self._firsts = np.unique(labels, return_index=True)
        if len(self.classes_) < 2:
            raise ValueError(f"y has only one class, {self.classes_[0]!r}; two are needed")
        table, name = with_column(table, _name_of(y), labels.astype(str))
        return table, {"label": name, "columns": {name: "category"}}

    def _match_labels(self, dataset: Dataset) -> None:
        names, known = dataset.train.targets[self._firsts], self.predictor_.classes or []
        if len(known) != len(names):
            raise ValueError("some of the classes differ only in spaces or the like; rename them")
        self._order = np.array([*map(known.index, names)])


class DropoutRegressor(RegressorMixin, _DropoutEstimator):
    __doc__ = f"""An ensemble of dropout nets for a table, as `kdrop init` would write it.
    {_PARAMETERS}    """

    _task = "regression"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Predict the mean.

        Args:
            X: With the columns that `fit` was given.
            return_std: Also give the standard deviation of a new observation.

        Returns:
            The predictions, in the shape of `y`; with `return_std`, those and the deviations.
        """
        outputs, task = self._outputs(X), self.predictor_.task
        mean = task.decode(outputs).reshape(self._shape)
        return (mean, task.sd(outputs).reshape(self._shape)) if return_std else mean

    def predict_interval(self, X: Any, coverage: float = DEFAULT_COVERAGE) -> np.ndarray:
        """Give prediction intervals.

        Args:
            X: With the columns that `fit` was given.
            coverage: How often an interval is to hold the truth.

        Returns:
            The lower and the upper ends: (rows, 2), or for several targets (rows, targets, 2).
        """
        outputs = self._outputs(X)
        return self.predictor_.task.intervals(outputs, coverage)

    def _with_labels(self, table: pa.Table, y: Any) -> tuple[pa.Table, dict[str, Any]]:
        targets = check_array(y, ensure_2d=False, dtype="float64", input_name="y", estimator=self)
        self._shape, labels = (-1, *targets.shape[1:]), []
        names = getattr(y, "columns", [_name_of(y)] * targets[0].size)
        for name, column in zip(names, targets.reshape(len(targets), -1).T, strict=True):
            table, label = with_column(table, str(name), column)
            labels.append(label)
        return table, {"label": labels if len(labels) > 1 else labels[0]}


def _name_of(y: Any) -> str:
    return str(getattr(y, "name", None) or "y").strip()


def _weights(given: Any) -> np.ndarray:
    weights = check_array(given, ensure_2d=False, dtype="float64", input_name="sample_weight")
    if weights.ndim != 1 or not weights.any():
        raise ValueError("sample_weight must have one weight for each row, and not all be zero")
    return np.asarray(weights)
