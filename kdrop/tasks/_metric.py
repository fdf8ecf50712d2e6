from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

Scores = dict[str, float]  # By the metrics' names.


@dataclass(frozen=True)
class Metric:
    """One score: how it is computed, named and shown, and which way is better.

    Attributes:
        name: Its key in results and histories.
        label: Its name in a sentence.
        compute: Maps (predictions, targets) to the score, or to `None` where it does not apply.
            A data set's own scores have none.
        spec: The format of its values.
        higher_is_better: Which way an improvement goes.
        tracked: Whether histories and comparisons follow it. A count, or a fact about the data
            alone, is only in a result.
    """

    name: str
    label: str
    compute: Callable[[np.ndarray, np.ndarray], float | None] | None = None
    spec: str = ".5g"
    higher_is_better: bool = False
    tracked: bool = True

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


EXAMPLES = Metric("examples", "examples", lambda _, targets: len(targets), ",", tracked=False)
