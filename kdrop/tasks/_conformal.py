"""Split conformal prediction: bounds that new examples keep to as often as held-out ones did."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from kdrop.errors import UsageError

DEFAULT_COVERAGE = 0.9

_MAX_VALUES = 500


@dataclass(frozen=True)
class OrderStatistics:
    """Some of the held-out examples' scores, rising, at ranks spread evenly from 1 to `count`."""

    count: int
    values: list[float]

    @classmethod
    def of(cls, scores: np.ndarray) -> Self:
        return cls(len(scores), np.sort(scores)[_ranks(len(scores)) - 1].tolist())

    def floor(self, risk: float) -> float:
        """What a new score falls below with a probability of at most `risk`."""
        rank = math.floor(risk * (self.count + 1) + 1e-9)
        kept = int(np.searchsorted(_ranks(self.count), rank, side="right"))
        return self.values[kept - 1] if kept else -math.inf


def examples_needed(risk: float) -> int:
    """The fewest with which `floor` is finite."""
    return math.ceil(1 / risk - 1 - 1e-9)


def risk_of(coverage: float) -> float:
    if isinstance(coverage, bool) or not 0 < coverage < 1:
        raise UsageError(f"the coverage must be between 0 and 1, such as 0.9, not {coverage}")
    return 1 - coverage


def not_calibrated() -> UsageError:
    return UsageError(
        "this model was not calibrated on held-out examples. Train it anew with "
        "split.validation=0.2, or with ensemble.folds=5, which holds out every example once."
    )


def require_examples(count: int | None, coverage: float, tails: int, of: str = "") -> None:
    """`count` is that of the held-out examples, or `None` if nothing was fitted to any."""
    risk = risk_of(coverage)
    if count is None:
        raise not_calibrated()
    if count < (needed := examples_needed(risk / tails)):
        most = math.floor(100 * (1 - tails / (count + 1))) / 100
        raise UsageError(
            f"a coverage of {coverage:g} needs {needed:,} held-out examples{of}, and this model "
            f"had {count:,}, enough for {max(most, 0):g}. Ask for less, or train on more "
            "data. Without an ensemble, a larger split.validation also does."
        )


def _ranks(count: int) -> np.ndarray:
    return np.linspace(1, count, min(count, _MAX_VALUES)).astype(int)
