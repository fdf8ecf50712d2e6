import io
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from kdrop.data import Rows
from kdrop_plugins.datasets import row_cache
from kdrop_plugins.datasets.row_cache import CachedRows

VALUES = np.arange(20 * 6, dtype="float32").reshape(20, 2, 3)


class Counted(Rows):
    shape, dtype, made = VALUES.shape, VALUES.dtype, 0

    def __getitem__(self, indices):
        self.made += len(indices)
        return VALUES[indices]


def rows_made_in_three_epochs():
    cache, rng = CachedRows(counted := Counted()), np.random.default_rng(0)
    with ThreadPoolExecutor(4) as pool:
        for _ in range(3):
            batches = rng.permutation(20).reshape(5, 4)
            np.testing.assert_array_equal(
                list(pool.map(cache.__getitem__, batches)), VALUES[batches]
            )
    return counted.made


def test_each_row_is_made_once_and_no_file_is_left(monkeypatch):
    monkeypatch.setenv("KDROP_CACHE", "cache")
    assert rows_made_in_three_epochs() == 20
    assert not list(Path("cache").iterdir())


@pytest.mark.parametrize(
    ("limit", "value", "kept"),
    [("MAX_BYTES", VALUES[:5].nbytes, 5), ("MAX_SHARE_OF_FREE_SPACE", 0, 0)],
)
def test_the_cache_is_bounded(limit, value, kept, monkeypatch):
    monkeypatch.setattr(row_cache, limit, value)
    assert rows_made_in_three_epochs() == 60 - 2 * kept


def test_a_disk_that_fills_up_costs_only_time(monkeypatch):
    class SmallDisk(io.BytesIO):
        def write(self, data):
            return super().write(bytes(data)[: VALUES[:3].nbytes + 5 - self.tell()])

    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: SmallDisk())
    assert rows_made_in_three_epochs() == 60 - 2 * 3


def test_it_works_without_a_cache_folder(monkeypatch):
    Path("file").touch()
    monkeypatch.setenv("KDROP_CACHE", "file/cache")
    assert rows_made_in_three_epochs() == 60
