"""Holding out test and validation examples."""

from typing import Annotated

import numpy as np
from pydantic import Field, field_validator

from kdrop._base.options import Options
from kdrop.data._dataset import Dataset, Split
from kdrop.errors import DataError
from kdrop.tasks import TASKS

_DEFAULT_TEST_SHARE = 0.2


class Splitting(Options):
    """How much of the training data to hold out: a share below 1, or a number of examples.

    It has a seed of its own, so that runs with different seeds are tested on the same examples.

    Attributes:
        test: Held out for the test, if the data has no such split; by default a fifth.
        validation: Held out of the rest; by default none.
        seed: Fixes both.
    """

    test: Annotated[float, Field(gt=0)] | None = None
    validation: Annotated[float, Field(gt=0)] | None = None
    seed: Annotated[int, Field(ge=0)] = 0

    @field_validator("test", "validation")
    @classmethod
    def _share_or_count(cls, size: float | None) -> float | None:
        if size is not None and size >= 1 and not size.is_integer():
            raise ValueError(f"must be a share below 1 or a whole number of examples, not {size}")
        return size

    def apply(self, dataset: Dataset) -> dict[str, Split]:
        """Hold examples out, with each class in proportion.

        Args:
            dataset: As loaded.

        Returns:
            The splits by name: always `train` and `test`, and `validation` if there is one.
        """
        splits = {"train": dataset.train}
        test_size = self.test or (_DEFAULT_TEST_SHARE if dataset.test is None else None)
        for name, size in (("test", test_size), ("validation", self.validation)):
            own = getattr(dataset, name)
            if own is not None and size:
                raise DataError(f"split.{name} is set, but the data has its own {name} split")
            if own is not None:
                splits[name] = own
            elif size:
                train = splits["train"]
                strata = TASKS[dataset.task].strata(train.targets)
                held = self._held_out(strata, size, name)
                splits["train"] = train.subset(np.flatnonzero(~held))
                splits[name] = train.subset(np.flatnonzero(held))
        return splits

    def _held_out(self, strata: np.ndarray, size: float, name: str) -> np.ndarray:
        """A mask with each class in proportion, which leaves every class a training example."""
        _, classes, counts = np.unique(strata, return_inverse=True, return_counts=True)
        wanted = int(size) if size >= 1 else max(1, round(size * len(strata)))
        if wanted > len(strata) - len(counts):
            raise DataError(
                f"cannot hold out {wanted:,} of {len(strata):,} examples for the {name} split "
                f"and still train on each of {len(counts):,} classes"
            )
        shuffled = np.random.default_rng(self.seed).permutation(len(strata))
        by_class = shuffled[np.argsort(classes[shuffled], kind="stable")]
        rank = np.arange(len(strata)) - np.repeat(np.cumsum(counts) - counts, counts)
        size_of_class = np.repeat(counts, counts)
        turn = np.where(rank == size_of_class - 1, np.inf, (rank + 0.5) / size_of_class)
        held = np.zeros(len(strata), bool)
        held[by_class[np.argsort(turn, kind="stable")[:wanted]]] = True
        return held
