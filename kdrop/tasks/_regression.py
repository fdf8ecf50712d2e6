import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self, final

import numpy as np

from kdrop._base.statistics import mean_and_spread
from kdrop._base.text import counted
from kdrop.errors import DataError
from kdrop.tasks._metric import EXAMPLES, Metric, Outcome, Scores
from kdrop.tasks._task import Columns, Task

_VALUES_PER_BLOCK = 2**19


def _rmse(outcome: Outcome) -> float:
    return math.sqrt(outcome.mean(np.square(outcome.predictions - outcome.targets)))


def _mae(outcome: Outcome) -> float:
    return outcome.mean(np.abs(outcome.predictions - outcome.targets))


def _constant_rmse(outcome: Outcome) -> float:
    mean = np.average(outcome.targets, axis=0, weights=outcome.weights)
    return math.sqrt(outcome.mean(np.square(outcome.targets - mean)))


def _r2(outcome: Outcome) -> float | None:
    if len(outcome.targets) < 2:
        return None
    from sklearn.metrics import r2_score

    return float(r2_score(outcome.targets, outcome.predictions, sample_weight=outcome.weights))


@final
@dataclass(frozen=True)
class Regression(Task):
    """One number or several for each example. The model learns them standardised.

    Attributes:
        offset: Each target's mean.
        scale: Each target's standard deviation.
    """

    offset: list[float] = field()
    scale: list[float] = field()

    name = "regression"
    primary_metric = loss_metric = Metric("rmse", "RMSE", _rmse)
    constant_metric = Metric(
        "constant_rmse", "RMSE of guessing the mean", _constant_rmse, tracked=False
    )
    metrics = (
        EXAMPLES,
        primary_metric,
        Metric("mae", "mean absolute error", _mae),
        constant_metric,
        Metric("r2", "R²", _r2, ".4f", higher_is_better=True, slow=True),
    )
    constant_guess = "the mean"
    default_loss = "MeanSquaredError"
    output_activation = "linear"  # No bounded or one-sided output could reach standardised targets.
    gives_probabilities = False
    output_meaning = "The targets, in their own units."
    starter_rates = (0.0, 0.1)  # Dropout biases a linear output.

    @classmethod
    def fit(cls, targets: np.ndarray, classes: Sequence[str] | None) -> Self:
        numbers = _numbers(targets)
        step = max(1, _VALUES_PER_BLOCK // numbers.shape[1])
        mean, spread = mean_and_spread(np.split(numbers, range(step, len(numbers), step)))
        return cls(mean.tolist(), spread.tolist())

    @classmethod
    def describe_outputs(cls, count: int) -> str:
        return counted(count, "target")

    @classmethod
    def has_learned(cls, scores: Scores) -> bool:
        return scores["rmse"] < 0.99 * scores["constant_rmse"] or scores["rmse"] == 0

    @classmethod
    def describe_scores(cls, scores: Scores) -> str:
        return "RMSE {rmse:.5g} on {examples:,} examples".format_map(scores)

    @property
    def outputs(self) -> int:
        return len(self.offset)

    def describe(self) -> str:
        return "regression"

    def encode_targets(self, targets: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        numbers = _numbers(targets)
        if numbers.shape[1] != self.outputs:
            raise DataError(f"each example has {numbers.shape[1]} targets, not {self.outputs}")
        return ((numbers - self.offset) / self.scale).astype("float32")

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        return outputs * np.array(self.scale) + self.offset

    def decode_targets(self, targets: np.ndarray) -> np.ndarray:
        return targets * np.array(self.scale) + self.offset

    def answer_columns(self, predictions: np.ndarray) -> Columns:
        return _numbered("prediction", predictions)

    def uncertainty_columns(self, uncertainty: Any) -> Columns:
        return _numbered("sd", uncertainty.sd)


def _numbers(targets: np.ndarray) -> np.ndarray:
    try:
        return targets.astype("float64").reshape(len(targets), -1)
    except ValueError as error:
        raise DataError(f"regression needs numeric targets: {error}") from None


def _numbered(name: str, values: np.ndarray) -> Columns:
    """The first column goes by the plain name, and any others by their number."""
    return {f"{name}_{i + 1}" if i else name: column for i, column in enumerate(values.T)}
