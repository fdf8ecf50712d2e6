from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kdrop.data import Dataset, DataSource, Split, Splitting
from kdrop.data._augmentation import Augmentation
from kdrop.data._preparation import prepare
from kdrop.data._preprocessing import Preprocessing
from kdrop.data.cache import cached
from kdrop.errors import DataError
from kdrop.inference._forward import model_inputs
from tests.helpers import numpy

X = np.arange(20.0)[:, None]


def prepared(dataset, augmentation=None, **splitting):
    class Given(DataSource):
        def load(self):
            return dataset

    return prepare(Given(), Splitting(**splitting), 100, augmentation)


@given(
    st.lists(st.integers(2, 60), min_size=2, max_size=6), st.floats(0.05, 0.3), st.integers(0, 9)
)
def test_splits_are_disjoint_and_stratified(sizes, share, seed):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    splits = prepared(Dataset(Split(np.arange(len(labels)), labels)), test=share, seed=seed).splits
    assert sorted(np.concatenate([s.inputs for s in splits.values()])) == list(range(len(labels)))
    held = np.bincount(splits["test"].targets, minlength=len(sizes))
    assert (np.abs(held - share * np.array(sizes)) <= 2).all()
    assert (held < sizes).all()


def test_scaling_is_fitted_on_the_training_split_alone():
    data = prepared(Dataset(Split(X**2, np.arange(20) % 2), scaling="standardize"), validation=4)
    assert {name: len(split) for name, split in data.splits.items()} == {
        "train": 12,
        "test": 4,
        "validation": 4,
    }
    saved = Preprocessing.from_json(data.preprocessing.to_json(), data.preprocessing.source)
    scaled = numpy(model_inputs(saved, data.splits["train"].inputs))
    assert (scaled.mean(), scaled.std()) == pytest.approx((0, 1), abs=1e-6)


def test_labels_keep_their_names_in_natural_order():
    data = prepared(Dataset(Split(X, np.resize([10.0, 9.0, 3.0], 20))))
    assert data.preprocessing.task.classes == ["3", "9", "10"]
    assert data.preprocessing.task.encode_targets(np.array(["10", "3"])).tolist() == [2, 0]


@pytest.mark.parametrize(
    ("dataset", "message"),
    [
        (Dataset(Split(X, np.zeros(20))), "two are needed"),
        (Dataset(Split(X, np.zeros(19))), "20 inputs but 19 targets"),
        (Dataset(Split(X[:0], [])), "train split is empty"),
        (Dataset(Split(X, np.arange(20) % 2), Split(X * np.nan, np.zeros(20))), "nan or inf"),
        (
            Dataset(Split(X, np.arange(20) % 2), Split(X[:1], [7])),
            "test split, example 1 has the label '7'",
        ),
        (Dataset(Split(X, np.arange(20) % 2), Split(np.ones((1, 2)), [0])), "of shape"),
        (Dataset(Split(X, np.arange(20))), "cannot hold out"),
    ],
)
def test_bad_data_is_named(dataset, message):
    with pytest.raises(DataError, match=message):
        prepared(dataset)


def test_views_are_crops_and_mirrors_of_the_centred_picture():
    pictures = np.random.default_rng(0).integers(0, 255, (20, 6, 7, 3), "uint8")
    augmentation = Augmentation(crop=4, mirror=True, ten_crop=True)
    data = prepared(Dataset(Split(pictures, np.arange(20) % 2), scaling="center"), augmentation)
    views = augmentation.random_views((6, 7, 3), 2000, np.random.default_rng(0))
    assert len(np.unique(views, axis=0)) == 3 * 4 * 2
    centred = pictures - data.splits["train"].inputs.mean(axis=0)
    found = numpy(model_inputs(data.preprocessing, pictures, views[:20]))
    for picture, crop, (top, left, mirrored) in zip(centred, found, views, strict=False):
        expected = picture[top : top + 4, left : left + 4][:, :: -1 if mirrored else 1]
        np.testing.assert_allclose(crop, expected, atol=1e-4)
    corners = {(0, 0), (0, 3), (2, 0), (2, 3), (1, 1)}
    assert {*map(tuple, augmentation.test_views((6, 7, 3)))} == {
        (*c, m) for c in corners for m in (0, 1)
    }


def test_the_cache_is_never_stale_or_trusted_when_damaged(monkeypatch):
    monkeypatch.setenv("KDROP_CACHE", "cache")
    source, calls = Path("source"), []

    def read():
        return int(
            cached(
                "x",
                [source],
                None,
                lambda: calls.append(1) or {"n": np.array(int(source.read_text()))},
            )["n"]
        )

    source.write_text("1")
    assert (read(), read(), len(calls)) == (1, 1, 1)
    source.write_text("22")
    assert read() == 22
    (entry,) = Path("cache").iterdir()
    entry.write_bytes(entry.read_bytes()[:100])
    assert (read(), len(calls)) == (22, 3)
