import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ubss.models.sparse.propagation import _assemble, _solve, _window_sum


@given(st.integers(1, 3), st.integers(1, 3), st.integers(2, 4), st.integers(5, 12))
def test_banded_posterior_matches_dense_conditioning(m, q, taps, n):
    rng = np.random.default_rng([m, q, taps, n])
    width, size = q * taps, q * (n + taps - 1)
    matrix, x = rng.normal(size=(m, width)), rng.normal(size=(m, n))
    precision, shift = rng.uniform(0.1, 10, size), rng.normal(size=size)
    design = np.vstack([np.pad(matrix, ((0, 0), (q * k, size - width - q * k))) for k in range(n)])
    covariance = np.linalg.inv(design.T @ design / 0.1 + np.diag(precision))
    mean, band = np.empty((size, 1)), np.empty((size, width, 1))
    _assemble(x.T[..., None].copy(), matrix, q, 0.1, np.c_[precision], np.c_[shift], mean, band)
    _solve(q, mean, band)
    np.testing.assert_allclose(mean[:, 0], covariance @ (design.T @ x.T.ravel() / 0.1 + shift))
    np.testing.assert_allclose(band[:, 0, 0], covariance.diagonal())
    windows = sum(covariance[q * k :, q * k :][:width, :width] for k in range(n))
    np.testing.assert_allclose(_window_sum(band, q, n), windows, atol=1e-10)
