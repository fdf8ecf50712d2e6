"""Noticing that new examples are unlike the training data."""

import math
import warnings
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from kdrop.errors import DataWarning

_MAX_WARNINGS = 10


@dataclass(frozen=True)
class Oddity:
    """One way in which some examples differ from the training data.

    Attributes:
        column: Where they do.
        problem: What those cells do, such as "are blank".
        examples: Their positions.
        usual_share: How many training examples were the same. No more than that is no news.
        alarming_share: Nor is any share below this.
    """

    column: str
    problem: str
    examples: np.ndarray
    usual_share: float = 0.0
    alarming_share: float = 0.0


class Drift:
    """Adds up the oddities of a file that is read in parts."""

    def __init__(self) -> None:
        self._examples = 0
        self._counts = Counter[tuple[str, str]]()
        self._kinds: dict[tuple[str, str], Oddity] = {}

    def add(self, oddities: Iterable[Oddity], examples: int) -> None:
        self._examples += examples
        for oddity in oddities:
            self._counts[oddity.column, oddity.problem] += len(oddity.examples)
            self._kinds[oddity.column, oddity.problem] = replace(oddity, examples=np.empty(0))

    def is_news(self, oddity: Oddity) -> bool:
        count = self._counts[oddity.column, oddity.problem]
        usual = oddity.usual_share * self._examples
        # Twice the usual share, or half way from it to all, and more than chance would give.
        allowed = min(usual, (self._examples - usual) / 2) + 3 * math.sqrt(usual)
        is_one_by_chance = usual > 0 and count <= 2
        is_alarming = count >= oddity.alarming_share * self._examples
        return count > usual + allowed and is_alarming and not is_one_by_chance

    def news(self) -> list[Oddity]:
        return [*filter(self.is_news, self._kinds.values())]

    def warn(self) -> None:
        news = self.news()
        for oddity in news[:_MAX_WARNINGS]:
            cells = f"{self._counts[oddity.column, oddity.problem]:,} of {self._examples:,} cells"
            message = f"{cells} in column {oddity.column!r} {oddity.problem}"
            warnings.warn(message, DataWarning, stacklevel=1)
        if more := {oddity.column for oddity in news[_MAX_WARNINGS:]}:
            message = f"{len(more):,} more columns are unlike the training data too"
            warnings.warn(message, DataWarning, stacklevel=1)

    def flags(self, oddities: Iterable[Oddity], examples: int) -> np.ndarray:
        """For each example of one part, the columns that were warned of and are odd in it."""
        flags = np.full(examples, "", object)
        by_column: dict[str, list[np.ndarray]] = {}
        for oddity in filter(self.is_news, oddities):
            by_column.setdefault(oddity.column, []).append(oddity.examples)
        for column, positions in by_column.items():
            odd = np.unique(np.concatenate(positions))
            flags[odd] = np.where(flags[odd] == "", column, flags[odd] + f"; {column}")
        return flags
