import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kdrop.data import Split
from kdrop.data._batches import Batches, Placement
from kdrop.data.rows import MappedRows
from kdrop.errors import DataError


def epoch(batches, seed=0, number=0, first_step=0):
    chunks = [chunk for _, chunk in batches.shuffled(seed, number, first_step)]
    return {
        key: np.concatenate([c[key] for c in chunks])[: batches.steps - first_step]
        for key in chunks[0]
    }


@given(
    st.integers(1, 60), st.integers(1, 20), st.integers(1, 3), st.integers(1, 2), st.integers(1, 5)
)
def test_each_example_counts_once_however_batches_are_divided(count, size, workers, each, chunk):
    split = Split(np.zeros((count, 1)))
    parts = [
        epoch(Batches(split, size, Placement(workers * each, workers, w), chunk))
        for w in range(workers)
    ]
    rows, share = (np.hstack([part[key] for part in parts]) for key in ("rows", "sample_weight"))
    alone = epoch(Batches(split, size, Placement()))
    np.testing.assert_array_equal(rows[share > 0], alone["rows"][alone["sample_weight"] > 0])
    assert sorted(rows[share > 0]) == list(range(count))
    np.testing.assert_allclose(share.sum(axis=1), 1, rtol=1e-6)


def test_the_order_depends_on_the_seed_and_the_epoch_alone():
    batches = Batches(Split(np.zeros((50, 1))), 5, Placement())
    first = epoch(batches)["rows"]
    np.testing.assert_array_equal(epoch(batches, first_step=3)["rows"], first[3:])
    assert not np.array_equal(epoch(batches, seed=1)["rows"], first)
    assert not np.array_equal(epoch(batches, number=1)["rows"], first)


def test_a_worker_reads_only_its_share(monkeypatch):
    read, original = [], MappedRows.__getitem__
    monkeypatch.setattr(
        MappedRows, "__getitem__", lambda self, i: read.extend(i) or original(self, i)
    )
    found = epoch(Batches(Split(MappedRows(np.arange(40)[:, None])), 8, Placement(2, 2, 1), 2))
    np.testing.assert_array_equal(found["inputs"][..., 0], found["rows"])
    assert sorted(read) == sorted(found["rows"].ravel())
    assert len(read) == 20


def test_a_readers_error_keeps_its_type(monkeypatch):
    def fail(self, indices):
        raise DataError("broken")

    monkeypatch.setattr(MappedRows, "__getitem__", fail)
    with pytest.raises(DataError, match="^broken$"):
        epoch(Batches(Split(MappedRows(np.zeros((4, 1)))), 2, Placement()))
