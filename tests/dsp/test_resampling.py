import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import resample_poly

from ubss.dsp.resampling import decimate, oversampling


@given(step=st.integers(2, 12), turn=st.floats(0, 0.7))
def test_decimation_keeps_a_low_tone_and_removes_a_high_one(step, turn):
    time = np.arange(2000)
    low, high = (np.sin(np.pi * each / step * time + 1) for each in (turn, 2 - turn))
    found = decimate(np.array([low, high]), step)
    np.testing.assert_allclose(found[0], low[8 * step :: step][: found.shape[1]], atol=0.01)
    assert np.abs(found[1]).max() < 0.01


@pytest.mark.parametrize("factor", [1, 3, 8])
def test_the_rate_that_would_do_is_found_beside_noise_and_an_offset(rng, factor):
    x = resample_poly(rng.standard_normal((2, 8000)), factor, 1, axis=1)
    assert factor // 2 <= oversampling(5 + x + 0.05 * rng.standard_normal(x.shape)) <= factor
