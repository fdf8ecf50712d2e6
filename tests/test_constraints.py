import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kdrop.constraints import MaxNorm
from tests.helpers import numpy

pytestmark = pytest.mark.portable


def test_inside_on_and_outside_the_ball_and_at_zero():
    kernel = np.array([[0.1, 3, 6, 0], [0.7, 4, 8, 0]], "float32")
    found = numpy(MaxNorm(squared_length=25)(kernel))
    np.testing.assert_array_equal(found[:, [0, 1, 3]], kernel[:, [0, 1, 3]])
    np.testing.assert_allclose(found[:, 2], [3, 4], rtol=1e-6)


@given(st.sampled_from([(5,), (4, 3), (2, 2, 3, 4)]), st.floats(0.1, 4), st.integers(0, 99))
def test_the_result_is_the_nearest_point_of_the_ball(shape, length, seed):
    weights = np.random.default_rng(seed).normal(size=shape).astype("float32")
    norms = np.sqrt((weights**2).sum(axis=tuple(range(len(shape) - 1))))
    expected = weights * np.minimum(1, length / norms)
    np.testing.assert_allclose(numpy(MaxNorm(length=length)(weights)), expected, rtol=1e-5)


@pytest.mark.parametrize("arguments", [{}, {"length": 1, "squared_length": 1}, {"length": 0}])
def test_needs_exactly_one_positive_bound(arguments):
    with pytest.raises(ValueError, match="exactly one"):
        MaxNorm(**arguments)
