"""Numbers and dates. Their values are floats, with nan where one is missing."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy import sparse, special

from kdrop.data._drift import Oddity
from kdrop.data.columns._encoder import Encoder, one_hot

# Evenly spaced for a Gaussian, so that the tails have knots too.
_LEVELS = np.concatenate([[0], special.ndtr(np.linspace(-3, 3, 31)), [1]])
_MAX_VALUES_TO_SORT = 200_000
_SOFT_LIMIT = 3.0
_RANK_SPAN = 1.7  # Even ranks within this of 0 have a variance of about 1.
_USUAL_SHARE = 0.96
_DAY, _WEEK, _YEAR = 1.0, 7.0, 365.2425


@dataclass(frozen=True, kw_only=True)
class _Flagged(Encoder):
    flag_missing: bool

    def indicators(self, values: np.ndarray) -> sparse.csr_array:
        return one_hot(np.isnan(values) - 1, 1) if self.flag_missing else super().indicators(values)


@dataclass(frozen=True, kw_only=True)
class Number(_Flagged):
    """A number as a point on a rising line through `knots` and `heights`, level beyond its ends.

    A height is half the value's rank, and half its distance from the median, in interquartile
    ranges and softly clipped. So no outlier flattens the rest, and no new value goes far.

    Attributes:
        flag_missing: Whether there is an input to say that the value is missing. It is then 0.
        blank_share: How many training values were.
        usual_sizes: The least and the greatest absolute value of most of those but 0.
    """

    kind: str = "number"
    knots: list[float]
    heights: list[float]
    blank_share: float
    usual_sizes: list[float] | None

    @classmethod
    def fit(cls, values: np.ndarray) -> Self:
        """Learn from the training values."""
        known = values[~np.isnan(values)]
        ends = (known.min(), known.max()) if len(known) else (0.0, 0.0)
        sample = np.sort(np.append(known[:: 1 + len(known) // _MAX_VALUES_TO_SORT], ends))
        knots, sizes = _knots(sample), np.abs(sample[sample != 0])
        levels = [(1 - _USUAL_SHARE) / 2, (1 + _USUAL_SHARE) / 2]
        return cls(
            knots=knots.tolist(),
            heights=_heights(knots, sample).round(5).tolist(),
            flag_missing=0 < len(known) < len(values),
            blank_share=1 - len(known) / len(values),
            usual_sizes=[float(f"{q:.2g}") for q in np.quantile(sizes, levels)]
            if sizes.size
            else None,
        )

    @property
    def widths(self) -> tuple[int, int, int]:
        return 1, int(self.flag_missing), 0

    def numbers(self, values: np.ndarray) -> list[np.ndarray]:
        return [np.nan_to_num(np.interp(values, self.knots, self.heights))]

    def oddities(self, name: str, values: np.ndarray) -> Iterator[Oddity]:
        yield Oddity(name, "are blank", np.flatnonzero(np.isnan(values)), self.blank_share)
        is_far = (values < self.knots[0]) | (values > self.knots[-1])
        yield Oddity(name, "are far outside the training data's range", np.flatnonzero(is_far))
        if self.usual_sizes and self.kind == "number":
            low, high = self.usual_sizes
            is_odd = (values != 0) & ((abs(values) < low / 1.1) | (abs(values) > high * 1.1))
            problem = "are unusually small or large, as if in other units"
            yield Oddity(name, problem, np.flatnonzero(is_odd & ~is_far), 1 - _USUAL_SHARE, 0.5)


def _knots(sample: np.ndarray) -> np.ndarray:
    """Quantiles, and a half of the range beyond each end. They are rounded: no value is stored."""
    inner = np.unique(np.quantile(sample, _LEVELS, method="nearest"))
    margin = (sample[-1] - sample[0]) / 2
    if margin <= 1e-14 * abs(sample[0]):
        return sample[:1]
    knots = np.concatenate([[inner[0] - margin], inner, [inner[-1] + margin]])
    gaps = np.minimum(np.diff(knots, prepend=-np.inf), np.diff(knots, append=np.inf))
    digits = 2 - np.floor(np.log10(gaps)).astype(int)
    return np.array([*map(round, knots.tolist(), digits.tolist(), strict=True)])


def _heights(knots: np.ndarray, sample: np.ndarray) -> np.ndarray:
    if len(knots) == 1:
        return np.zeros(1)
    low, median, high = np.quantile(sample, [0.25, 0.5, 0.75])
    distance = (knots - median) / (high - low or (sample[-1] - sample[0]) / 2)
    clipped = distance / np.hypot(1, distance / _SOFT_LIMIT)
    values, counts = np.unique(sample, return_counts=True)
    ranks = np.interp(knots, values, (np.cumsum(counts) - counts / 2) / len(sample))
    return np.asarray(clipped + _RANK_SPAN * (2 * ranks - 1)) / 2


@dataclass(frozen=True, kw_only=True)
class Date(Number):
    """Days since 1970 as a number, then the sine and the cosine of its place in each period.

    Attributes:
        periods: In days: those of the day, the week and the year that the training dates fill.
    """

    kind: str = "date"
    periods: list[float] = field(default_factory=list)

    @classmethod
    def fit(cls, values: np.ndarray) -> Self:
        known = values[~np.isnan(values)]
        span = np.ptp(known) if len(known) else 0

        def varies(period: float) -> bool:
            return bool(len(known) and np.ptp((known % period).round(6)))

        # A part of a week or a year would only say again how late it is.
        periods = [p for p in (_DAY, _WEEK, _YEAR) if (p == _DAY or span > 0.8 * p) and varies(p)]
        return replace(super().fit(values), periods=periods)

    @property
    def widths(self) -> tuple[int, int, int]:
        return 1 + 2 * len(self.periods), int(self.flag_missing), 0

    def numbers(self, values: np.ndarray) -> list[np.ndarray]:
        angles = [2 * np.pi * (values / period % 1) for period in self.periods]
        waves = [np.nan_to_num(wave(angle)) for angle in angles for wave in (np.sin, np.cos)]
        return [*super().numbers(values), *waves]


@dataclass(frozen=True, kw_only=True)
class Standardized(_Flagged):
    """A number, or a date without its time, as (x - mean) / sd. Runs of format 1 have these."""

    mean: float
    sd: float

    @property
    def widths(self) -> tuple[int, int, int]:
        return 1, int(self.flag_missing), 0

    def numbers(self, values: np.ndarray) -> list[np.ndarray]:
        whole = np.floor(values) if self.kind == "date" else values
        return [np.nan_to_num((whole - self.mean) / self.sd)]

    def oddities(self, name: str, values: np.ndarray) -> Iterator[Oddity]:
        if not self.flag_missing:
            yield Oddity(name, "are blank", np.flatnonzero(np.isnan(values)))
        is_far = abs(values - self.mean) > 100 * self.sd
        yield Oddity(name, "are far outside the training data's range", np.flatnonzero(is_far))
