import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from ubss.metrics.correlation import Correlator


@given(st.integers(1, 7), st.integers(1, 7), st.integers(1, 5000), st.integers(1, 80))
@example(2, 2, 3, 20)
@example(2, 3, 2049, 5)
@example(2, 2, 40_000, 512)
@example(1, 1, 1_100_000, 64)
def test_correlations_are_sums_of_products(n_references, n_signals, n_samples, length):
    rng = np.random.default_rng(n_samples)
    reference = rng.standard_normal((n_references, n_samples))
    correlate = Correlator(reference, length)
    for signals in rng.standard_normal((2, n_signals, n_samples)):
        padded = np.pad(signals, ((0, 0), (0, length)))
        sums = [reference @ padded[:, lag : lag + n_samples].T for lag in range(length)]
        lagged, energy = correlate(signals)
        assert_allclose(lagged, np.stack(sums, axis=1), rtol=0, atol=1e-9)
        assert_allclose(energy, np.sum(signals**2, axis=1))
