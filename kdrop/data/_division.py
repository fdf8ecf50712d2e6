"""A data set's examples, divided as a recipe's `split` says."""

from dataclasses import dataclass, field, replace

import numpy as np

from kdrop.data._dataset import Dataset, Split
from kdrop.data._source import DataSource
from kdrop.data._splitting import Pool, Splitting, count_of
from kdrop.errors import DataError
from kdrop.tasks import TASKS

_DEFAULT_TEST_SHARE = 0.2


@dataclass(frozen=True)
class Division:
    """The raw splits, and how they came about.

    Attributes:
        splits: By name. `train` comes first, and `test` is there unless none was wanted.
        pool: The training examples, for cutting into folds by the same rule.
        rows: For each split that came out of the training data, its examples' rows there.
        notes: What was found on the way.
    """

    splits: dict[str, Split]
    pool: Pool
    rows: dict[str, np.ndarray]
    notes: dict[str, str] = field(default_factory=dict)


def divide(
    source: DataSource,
    dataset: Dataset,
    splitting: Splitting,
    *,
    finds_copies: bool = True,
    needs_test: bool = True,
) -> Division:
    whole, notes = dataset.train, dict[str, str]()
    pool = Pool(
        np.arange(len(whole)),
        TASKS[dataset.task].strata(whole.targets),
        groups=_column(source, whole, splitting.group, ordered=False),
        times=_column(source, whole, splitting.time, ordered=True),
    )
    if finds_copies and pool.groups is None and pool.times is None:
        pool, notes = _with_copies_together(source, dataset, pool)
    default_test = _DEFAULT_TEST_SHARE if dataset.test is None and needs_test else None
    sizes = {"test": splitting.test or default_test, "validation": splitting.validation}
    own = {name: split for name in sizes if (split := getattr(dataset, name)) is not None}
    chosen = {}
    for name, size in sizes.items():
        if size and name in own:
            raise DataError(f"split.{name} is set, but the data has its own {name} split")
        if size:
            held = pool.held_out(count_of(size, len(pool)), splitting.seed, name)
            chosen[name], pool = pool.positions[held], pool[~held]
    if splitting.folds:
        if "validation" in own:
            raise DataError("cannot cross-validate: the data has its own validation split")
        chosen["validation"], pool = _one_fold(
            pool, splitting.folds, splitting.fold, splitting.seed
        )
    if splitting.train:
        pool = _thinned(pool, count_of(splitting.train, len(pool)), splitting.seed)
    splits = {"train": whole if len(pool) == len(whole) else whole.subset(pool.positions)}
    splits |= {
        n: own[n] if n in own else whole.subset(chosen[n]) for n in sizes if n in own | chosen
    }
    rows = np.arange(1, len(whole) + 1) if whole.rows is None else whole.rows
    chosen["train"] = pool.positions
    return Division(splits, pool, {name: rows[at] for name, at in chosen.items()}, notes)


def _column(source: DataSource, whole: Split, name: str | None, ordered: bool) -> np.ndarray | None:
    return None if name is None else source.column(whole, name, ordered=ordered)


def _with_copies_together(
    source: DataSource, dataset: Dataset, pool: Pool
) -> tuple[Pool, dict[str, str]]:
    given = [dataset.train] if dataset.test is None else [dataset.train, dataset.test]
    if (keys := source.example_keys(given)) is None:
        return pool, {}
    notes = {}
    if copies := len(pool) - len(np.unique(keys[0])):
        notes["repeated_examples"] = f"{copies:,}, each kept on the side of its original"
        pool = replace(pool, groups=keys[0])
    if dataset.test is not None and (shared := np.isin(keys[1], keys[0]).sum()):
        notes["test_examples_also_in_training"] = f"{shared:,} of {len(dataset.test):,}"
    return pool, notes


def _one_fold(pool: Pool, count: int, number: int, seed: int) -> tuple[np.ndarray, Pool]:
    """The positions of its examples, and the examples to train on."""
    if pool.times is None:
        held = pool.folds(count, seed) == number - 1
        return pool.positions[held], pool[~held]
    stretches = pool.folds(count + 1, seed)
    return pool.positions[stretches == number], pool[stretches < number]


def _thinned(pool: Pool, wanted: int, seed: int) -> Pool:
    """With each class in proportion. A smaller choice is part of a larger one."""
    classes = len(np.unique(pool.strata))
    if not classes <= wanted <= len(pool):
        raise DataError(f"split.train must be from {classes:,} to {len(pool):,}, not {wanted:,}")
    if wanted == len(pool):
        return pool
    return pool[~Pool(pool.positions, pool.strata).held_out(len(pool) - wanted, seed, "unused")]
