"""Holding out test and validation examples."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field, PositiveInt, field_validator, model_validator

from kdrop._base import limits
from kdrop._base.options import Options
from kdrop.errors import DataError

Size = Annotated[float, Field(gt=0)]


class Splitting(Options):
    """Which examples to hold out. A size is a share below 1, or a number of examples.

    It has a seed of its own, so that runs with different seeds are tested on the same examples.

    Attributes:
        test: Held out for the test, if the data has no such split; by default a fifth.
        validation: Held out of the rest; by default none.
        train: Kept of what remains; by default all.
        folds, fold: For cross-validation, the rest is cut into `folds`, and the validation split is
            the one with this number, from 1. By `time`, it learns only from what came before.
        group: A column. Examples with the same value in it stay on one side.
        time: A column. The latest examples by it are the ones held out.
        seed: Fixes the choice.
    """

    test: Size | None = None
    validation: Size | None = None
    train: Size | None = None
    folds: Annotated[int, Field(ge=2, le=limits.MAX_FOLDS)] | None = None
    fold: PositiveInt = 1
    group: str | None = None
    time: str | None = None
    seed: Annotated[int, Field(ge=0)] = 0

    @field_validator("test", "validation", "train")
    @classmethod
    def _share_or_count(cls, size: float | None) -> float | None:
        if size is not None and size >= 1 and not size.is_integer():
            raise ValueError(f"must be a share below 1 or a whole number of examples, not {size}")
        return size

    @model_validator(mode="after")
    def _one_validation_split(self) -> Self:
        if self.folds and self.validation:
            raise ValueError("give `validation` or `folds`, not both")
        if self.fold > (self.folds or 1):
            raise ValueError("`fold` must be at most `folds`")
        return self


def count_of(size: float, examples: int) -> int:
    return int(size) if size >= 1 else max(1, round(size * examples))


@dataclass(frozen=True)
class Pool:
    """The examples that are left to divide.

    Attributes:
        positions: In the data set's training split.
        strata: For each, the class to keep in proportion.
        groups: For each, a number that it shares with those that must stay on its side.
        times: For each, when it was, if the latest are to be held out.
    """

    positions: np.ndarray
    strata: np.ndarray
    groups: np.ndarray | None = None
    times: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, mask: np.ndarray) -> Pool:
        groups, times = (None if v is None else v[mask] for v in (self.groups, self.times))
        return Pool(self.positions[mask], self.strata[mask], groups, times)

    def held_out(self, wanted: int, seed: int, name: str) -> np.ndarray:
        """A mask of about so many examples. At random, it leaves every class one to train on."""
        group_of, sizes, strata = self._grouped()
        order = self._latest_first(group_of) if self.times is not None else _in_turn(strata, seed)
        totals = np.cumsum(sizes[order])
        if not len(order) or wanted > totals[-1]:
            units = "" if len(sizes) == len(self) else f", in {len(sizes):,} groups,"
            raise DataError(
                f"cannot hold out {wanted:,} of {len(self):,} examples{units} for the {name} split "
                f"and still train on each of {len(np.unique(strata)):,} classes"
            )
        return np.isin(group_of, order[: np.abs(totals - wanted).argmin() + 1])

    def folds(self, count: int, seed: int) -> np.ndarray:
        """Each example's fold: a stretch of time, or a fair share of each class."""
        group_of, sizes, strata = self._grouped()
        if len(sizes) < count:
            raise DataError(f"{len(sizes)} examples or groups are too few for {count} folds")
        if self.times is not None:
            order = np.argsort(self._first_times(group_of), kind="stable")
            starts = np.cumsum(sizes[order]) - sizes[order]
            by_size, ranks = starts * count // len(self), np.arange(len(order))
            # However uneven the groups are, no fold is passed over or left empty.
            dealt = np.maximum(np.minimum.accumulate(by_size - ranks), count - len(order)) + ranks
        else:
            shuffled = np.random.default_rng(seed).permutation(len(sizes))
            order = shuffled[np.lexsort((-sizes[shuffled], strata[shuffled]))]
            dealt = np.arange(len(order)) % count
        return np.asarray(dealt[np.argsort(order)][group_of])

    def count_groups(self) -> int:
        return len(self._grouped()[1])

    def _grouped(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each example's group, numbered as they first appear; each group's size and stratum."""
        _, classes, counts = np.unique(self.strata, return_inverse=True, return_counts=True)
        keys = self.times if self.groups is None else self.groups
        if keys is None:
            return np.arange(len(self)), np.ones(len(self), int), classes
        _, firsts, group_of = np.unique(keys, return_index=True, return_inverse=True)
        group_of = np.argsort(np.argsort(firsts))[group_of]
        # A group goes by its rarest class, which a split could most easily lose.
        by_rarity = np.argsort(counts, kind="stable")
        rarest = np.full(len(firsts), len(counts))
        np.minimum.at(rarest, group_of, np.argsort(by_rarity)[classes])
        return group_of, np.bincount(group_of), by_rarity[rarest]

    def _first_times(self, group_of: np.ndarray) -> np.ndarray:
        firsts = np.full(group_of.max() + 1, np.inf)
        np.minimum.at(firsts, group_of, np.asarray(self.times))
        return firsts

    def _latest_first(self, group_of: np.ndarray) -> np.ndarray:
        return np.argsort(self._first_times(group_of), kind="stable")[:0:-1]


def _in_turn(strata: np.ndarray, seed: int) -> np.ndarray:
    """A random order, any start of which has each class in proportion. One of each is left out."""
    counts = np.bincount(strata)
    shuffled = np.random.default_rng(seed).permutation(len(strata))
    by_class = shuffled[np.argsort(strata[shuffled], kind="stable")]
    rank = np.arange(len(strata)) - np.repeat(np.cumsum(counts) - counts, counts)
    size_of_class = np.repeat(counts, counts)
    turn = np.where(rank == size_of_class - 1, np.inf, (rank + 0.5) / size_of_class)
    return np.asarray(by_class[np.argsort(turn, kind="stable")[: np.isfinite(turn).sum()]])
