import json

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kdrop.data import columns
from kdrop.data._scaling import fit_scaling
from kdrop.tasks import guess_task

FLOATS = st.floats(-1e30, 1e30) | st.integers(-5, 5).map(float)


@given(st.lists(FLOATS | st.just(np.nan), min_size=1, max_size=80), st.lists(FLOATS, min_size=2))
def test_any_number_is_bounded_and_keeps_its_order(training, new):
    fitted = columns.to_json({"a": columns.Number.fit(np.array(training))})
    number = columns.from_json(json.loads(json.dumps(fitted, allow_nan=False)))["a"]
    (encoded,) = number.numbers(np.sort(new))
    assert (np.abs(encoded) < 2.4).all()
    assert (np.diff(encoded) >= -1e-9).all()
    assert not any(
        len(o.examples) for o in number.oddities("a", np.array(training)) if "far" in o.problem
    )


def test_outliers_do_not_flatten_a_column_and_a_constant_one_has_no_effect():
    values = np.append(np.random.default_rng(0).normal(size=1000), [99999] * 3)
    assert 0.7 < columns.Number.fit(values).numbers(values)[0].std() < 1.1
    assert not columns.Number.fit(np.full(9, 5.0)).numbers(np.array([5, 6, 1e9]))[0].any()


def test_rare_values_are_pooled_and_not_stored():
    words = pa.array(["a"] * 50 + ["b"] * 50 + ["ann@example.org"]).dictionary_encode()
    category = columns.Category.fit(words, limit=9, one_hot=None, match_case=False)
    assert "ann" not in json.dumps(columns.to_json({"c": category}))
    new = pa.array(["B", "ann@example.org", "new"]).dictionary_encode()
    assert category.indicators(new).toarray().tolist() == [[0, 1, 0], [0, 0, 1], [0, 0, 1]]
    accounts = np.random.default_rng(0).integers(10**9, 10**10, 50).astype(float)
    assert not set(columns.Number.fit(accounts).knots) & set(accounts)


@pytest.mark.parametrize(
    ("days", "periods"),
    [(np.arange(3), []), (np.arange(0, 30, 0.25), [1, 7]), (np.arange(0, 800, 7), [365.2425])],
)
def test_a_date_has_the_periods_that_it_fills(days, periods):
    assert columns.Date.fit(days.astype(float)).periods == periods


def test_a_sequence_has_a_scale_for_each_feature_and_a_grey_image_one():
    rng = np.random.default_rng(0)
    steps = rng.normal(size=(200, 10, 10)) * np.logspace(0, 4, 10)
    np.testing.assert_allclose(fit_scaling("standardize", steps).scale, np.logspace(0, 4, 10), 0.1)
    assert fit_scaling("standardize", rng.random((200, 10, 10)).round()).scale.shape == (1,)


@pytest.mark.parametrize(
    ("targets", "task"),
    [
        (lambda rng: rng.integers(100, size=3000), "classification"),
        (lambda rng: rng.integers(1, 6, 3000) * 10, "classification"),
        (lambda rng: rng.poisson(rng.uniform(0, 25, 3000)), "regression"),
        (lambda rng: rng.integers(18, 90, 3000), "regression"),
    ],
)
def test_classes_are_told_from_quantities(targets, task):
    assert guess_task(targets(np.random.default_rng(0))) == task
