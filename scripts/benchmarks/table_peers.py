"""The contestants of the table benchmarks, with their defaults, on one thread.

Only kdrop's are dependencies: pip install catboost lightgbm pytabkit mapie
"""

import csv
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import kdrop


@dataclass(frozen=True)
class Problem:
    name: str
    is_regression: bool
    x_train: pd.DataFrame
    y_train: pd.Series
    x_test: pd.DataFrame
    y_test: pd.Series

    @property
    def categories(self) -> list[str]:
        return [*self.x_train.select_dtypes(exclude="number").columns]

    def as_categories(self) -> list[pd.DataFrame]:
        """The training and test inputs, with pandas's categories, of which a gap is one."""
        both = pd.concat([self.x_train, self.x_test], ignore_index=True)
        for name in self.categories:
            both[name] = both[name].fillna("missing").astype(str).astype(object).astype("category")
        return [both[: len(self.x_train)], both[len(self.x_train) :]]


def read_suite(folder: Path) -> list[Problem]:
    """`index.csv` has each `table`, `label` and `task`; each table's folder has the two splits."""
    problems = []
    for row in csv.DictReader((folder / "index.csv").read_text().splitlines()):
        train, test = (
            pd.read_csv(folder / row["table"] / f"{s}.csv.gz") for s in ("train", "test")
        )
        y_train, y_test = train.pop(row["label"]), test.pop(row["label"])
        is_regression = row["task"] == "regression"
        problems.append(Problem(row["table"], is_regression, train, y_train, test, y_test))
    return problems


# Each gives an estimator, and the training and test inputs in the form that it takes.
Contestant = Callable[[Problem, int], tuple[Any, pd.DataFrame, pd.DataFrame]]


def dropout(problem: Problem, seed: int, overrides: Any = None) -> Any:
    kind = kdrop.DropoutRegressor if problem.is_regression else kdrop.DropoutClassifier
    return kind(overrides=overrides, random_state=seed), problem.x_train, problem.x_test


def without_dropout(problem: Problem, seed: int) -> Any:
    return dropout(problem, seed, {"model.layers.Dropout.rate": 0})


def catboost(problem: Problem, seed: int) -> Any:
    from catboost import CatBoostClassifier, CatBoostRegressor

    options = {"random_seed": seed, "thread_count": 1, "verbose": 0, "allow_writing_files": False}
    if not problem.is_regression and problem.categories and problem.y_train.nunique() > 20:
        options["one_hot_max_size"] = 255  # Its target statistics would take hours.
    kind = CatBoostRegressor if problem.is_regression else CatBoostClassifier
    return kind(cat_features=problem.categories, **options), *problem.as_categories()


def lightgbm(problem: Problem, seed: int) -> Any:
    from lightgbm import LGBMClassifier, LGBMRegressor

    kind = LGBMRegressor if problem.is_regression else LGBMClassifier
    return kind(random_state=seed, n_jobs=1, verbose=-1), *problem.as_categories()


def realmlp(problem: Problem, seed: int) -> Any:
    from pytabkit import RealMLP_TD_Classifier, RealMLP_TD_Regressor

    kind = RealMLP_TD_Regressor if problem.is_regression else RealMLP_TD_Classifier
    medians = problem.x_train.median(numeric_only=True)  # It refuses gaps in numbers.
    train, test = (frame.fillna(medians) for frame in problem.as_categories())
    return kind(random_state=seed, n_threads=1, device="cpu", verbosity=0), train, test


CONTESTANTS: dict[str, Contestant] = {
    "kdrop": dropout,
    "kdrop without dropout": without_dropout,
    "CatBoost": catboost,
    "LightGBM": lightgbm,
    "RealMLP": realmlp,
}


def loss_of(model: Any, problem: Problem, x_test: pd.DataFrame) -> float:
    """RMSE, or log loss."""
    from sklearn.metrics import log_loss, root_mean_squared_error

    if problem.is_regression:
        return float(root_mean_squared_error(problem.y_test, model.predict(x_test)))
    chances = np.asarray(model.predict_proba(x_test), "float64")
    return float(
        log_loss(
            problem.y_test, chances / chances.sum(axis=1, keepdims=True), labels=model.classes_
        )
    )
