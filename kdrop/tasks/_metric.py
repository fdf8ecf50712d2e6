from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from kdrop.tasks._conformal import DEFAULT_COVERAGE

Scores = dict[str, float]  # By the metrics' names.


@dataclass(frozen=True)
class Outcome:
    """Predictions beside the truth, as a `Metric` is given them.

    Attributes:
        task: What is predicted.
        outputs: The model's.
        encoded_targets: As the loss takes them.
        weights: How much each example counts, if not equally.
        coverage: What the intervals or sets that are scored should have.
    """

    task: Any
    outputs: np.ndarray
    encoded_targets: np.ndarray
    weights: np.ndarray | None = None
    coverage: float = DEFAULT_COVERAGE

    @cached_property
    def predictions(self) -> np.ndarray:
        """The classes' probabilities, or numbers in the targets' units."""
        return np.asarray(self.task.decode(self.outputs))

    @cached_property
    def targets(self) -> np.ndarray:
        """The position of each true class, or the true numbers."""
        return np.asarray(self.task.decode_targets(self.encoded_targets))

    @cached_property
    def answers(self) -> np.ndarray:
        """The predictions in the form of `targets`."""
        return np.asarray(self.task.answer(self.predictions))

    def surest(self, share: float) -> Outcome:
        """Set aside the examples that the model is least sure of.

        Args:
            share: How many to keep.

        Returns:
            The outcome for the rest.
        """
        doubts = self.task.doubt(self.outputs)
        kept = np.argsort(doubts, kind="stable")[: max(1, round(share * len(doubts)))]
        weights = None if self.weights is None else self.weights[kept] + 1e-30
        return Outcome(self.task, self.outputs[kept], self.encoded_targets[kept], weights)

    def mean(self, values: np.ndarray) -> float:
        """Average over the examples, by their weights.

        Args:
            values: One for each example, or a row of them.

        Returns:
            The mean of them all.
        """
        return float(np.average(values.astype("float64"), axis=0, weights=self.weights).mean())


@dataclass(frozen=True)
class Metric:
    """One score: how it is computed, named and shown, and which way is better.

    Attributes:
        name: Its key in results and histories.
        label: Its name in a sentence.
        compute: Maps an `Outcome` to the score, or to `None` where it does not apply.
            A data set's own scores have none.
        spec: The format of its values.
        higher_is_better: Which way an improvement goes.
        tracked: Whether histories and comparisons follow it. A count, or a fact about the data
            alone, is only in a result.
        slow: Whether a history follows it only if it is `training.score`.
        of_uncertainty: Whether it is about the error bars, and so only for a finished model.
    """

    name: str
    label: str
    compute: Callable[[Outcome], float | None] | None = None
    spec: str = ".5g"
    higher_is_better: bool = False
    tracked: bool = True
    slow: bool = False
    of_uncertainty: bool = False

    def format(self, value: float, sign: str = "") -> str:
        """Write a value out.

        Args:
            value: A score, or a difference between two.
            sign: `+` to show that a value is positive.

        Returns:
            The text.

        >>> Metric("error_rate", "error", spec=".2%").format(0.011, "+")
        '+1.10%'
        """
        return f"{value:{sign}{self.spec}}"

    def is_better(self, value: float, other: float) -> bool:
        """Compare two scores.

        Args:
            value: One score.
            other: The one to beat.

        Returns:
            Whether `value` is strictly the better.
        """
        return value > other if self.higher_is_better else value < other


EXAMPLES = Metric("examples", "examples", lambda outcome: len(outcome.outputs), ",", tracked=False)


def uncertainty_metric(
    name: str, label: str, compute: Callable[[Outcome], float | None], spec: str = ".5g"
) -> Metric:
    return Metric(name, label, compute, spec, slow=True, of_uncertainty=True)


def if_covered(compute: Callable[[Outcome], float]) -> Callable[[Outcome], float | None]:
    """A score of intervals or sets applies only where the task can give them."""
    return lambda outcome: compute(outcome) if outcome.task.can_cover(outcome.coverage) else None
