import pytest
from hypothesis import given
from hypothesis import strategies as st

from kdrop.schedules import ExponentialDecay, LinearDecay, MomentumRamp


def test_the_papers_schedules():
    ramp = MomentumRamp(start=0.5, end=0.99, epochs=500)
    assert [ramp(0), ramp(500), ramp(3000)] == [0.5, 0.99, 0.99]
    assert ExponentialDecay(initial=10, factor=0.998)(500, 123.0) == pytest.approx(3.675, abs=1e-3)


@given(st.integers(1, 5000), st.integers(0, 6000))
def test_ramps_are_monotonic_and_stay_between_their_ends(epochs, epoch):
    ramp, decay = (
        MomentumRamp(start=0.5, end=0.99, epochs=epochs),
        LinearDecay(initial=1, epochs=epochs),
    )
    assert 0.5 <= ramp(epoch) <= ramp(epoch + 1) <= 0.99
    assert 1 >= decay(epoch) >= decay(epoch + 1) >= 0


@pytest.mark.parametrize("factor", [0, 1.5, True, float("nan")])
def test_a_bad_value_is_refused(factor):
    with pytest.raises(ValueError, match="factor"):
        ExponentialDecay(initial=1, factor=factor)
