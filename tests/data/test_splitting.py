"""Splits that do not leak."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kdrop.data import Splitting
from kdrop.data._preparation import prepare
from kdrop.data._splitting import Pool
from kdrop.errors import DataError
from kdrop_plugins.datasets.arrays import Arrays
from kdrop_plugins.datasets.table import Table

RNG = np.random.default_rng(0)


def sides(frame, options=None, **splitting):
    """The frame's rows by split, and the notes."""
    frame.to_csv("t.csv", index=False)
    table = Table(path="t.csv", label="y", **options or {})
    data = prepare(table, Splitting(**splitting), 100)
    return {name: frame.iloc[rows - 2] for name, rows in data.rows.items()}, data.notes


@pytest.fixture
def frame():
    days = pd.date_range("2024-01-01", periods=100).repeat(4)
    columns = {"who": RNG.integers(60, size=400), "day": days, "x": RNG.normal(size=400)}
    return pd.DataFrame(columns | {"y": RNG.integers(2, size=400)}).sample(frac=1, random_state=0)


def test_a_group_stays_on_one_side(frame):
    found, _ = sides(frame, group="who", validation=0.2)
    assert sum(part["who"].nunique() for part in found.values()) == frame["who"].nunique()
    assert [len(found[name]) for name in ("test", "validation")] == pytest.approx([80, 64], abs=6)


def test_the_latest_rows_are_held_out_and_no_day_is_cut(frame):
    found, _ = sides(frame, time="day", test=81, validation=40)
    assert found["train"]["day"].max() < found["validation"]["day"].min()
    assert found["validation"]["day"].max() < found["test"]["day"].min()
    assert (len(found["test"]), len(found["validation"])) == (80, 40)


def test_a_smaller_training_split_is_part_of_a_larger_one(frame):
    (small, _), (large, _) = (sides(frame, train=size) for size in (20, 0.5))
    assert (len(small["train"]), len(large["train"])) == (20, 160)
    assert set(small["train"].index) < set(large["train"].index)
    assert small["test"].equals(large["test"])


def test_copies_stay_on_one_side_and_are_counted(frame):
    found, notes = sides(pd.concat([frame] * 3), validation=0.1)
    assert sum(part["x"].nunique() for part in found.values()) == 400
    assert notes["repeated_examples"].startswith("800,")
    frame[:30].to_csv("test.csv", index=False)
    _, notes = sides(frame[20:], {"test_path": "test.csv", "validation_path": "test.csv"})
    assert notes == {"test_examples_also_in_training": "10 of 30"}


def test_repeats_of_a_few_discrete_inputs_are_left_alone():
    frame = pd.DataFrame(RNG.integers(4, size=(2000, 4)), columns=[*"abcy"])
    found, notes = sides(frame)
    assert not notes
    assert len(found["train"][[*"abc"]].drop_duplicates()) == 64


def test_arrays_have_groups_and_copies_too():
    x = RNG.normal(size=(100, 3)).repeat(2, axis=0)
    np.savez("a.npz", x=x, y=np.arange(200) // 2 % 2, site=np.arange(200) // 10)
    for splitting, size in ((Splitting(), 2), (Splitting(group="site"), 10)):
        held = prepare(Arrays(path="a.npz"), splitting, 100).rows["test"] - 1
        assert set(np.unique(held // size, return_counts=True)[1]) == {size}


@pytest.mark.parametrize(
    ("splitting", "message"),
    [
        ({"group": "wh"}, "did you mean 'who'"),
        ({"group": "y"}, "in 2 groups"),
        ({"train": 5000}, "split.train must be from 2 to 320"),
    ],
)
def test_a_split_that_cannot_be_made(frame, splitting, message):
    with pytest.raises(DataError, match=message):
        sides(frame, **splitting)


def test_a_row_without_its_time_is_named(frame):
    frame.iloc[4, 1] = None
    with pytest.raises(DataError, match="row 6, column 'day': the time is missing"):
        sides(frame, time="day")


@given(st.lists(st.integers(1, 40), min_size=5, max_size=30), st.integers(2, 5), st.booleans())
def test_every_fold_has_whole_groups_and_times_keep_their_order(sizes, count, by_time):
    keys = np.repeat(np.arange(len(sizes)), sizes)
    rule = {"times": keys.astype(float)} if by_time else {"groups": keys}
    folds = Pool(np.arange(len(keys)), np.arange(len(keys)) % 3, **rule).folds(count, seed=0)
    assert set(folds) == set(range(count))
    assert len({*zip(keys, folds, strict=True)}) == len(sizes)
    assert not by_time or (np.diff(folds) >= 0).all()
