import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import block_diag, toeplitz

from ubss.models.ar import banded, smoother
from ubss.recovery.ar_smoother import ar_smoother
from ubss.signals.ar import ar_sources
from ubss.signals.mixing import random_mixing


def conditional_mean(x, mixing, ar, noise_var):
    """E[s | x] from dense covariances, which come from the spectra on a fine grid."""
    n = x.shape[1]
    responses = np.fft.rfft(np.hstack([np.ones((len(ar[0]), 1)), -ar[0]]), 1 << 15)
    lags = np.fft.irfft(ar[1][:, None] / np.abs(responses) ** 2)[:, :n]
    prior = block_diag(*map(toeplitz, lags))
    observe = np.kron(mixing, np.eye(n))
    noise = np.diag(np.repeat(np.broadcast_to(noise_var, len(x)), n))
    weights = np.linalg.solve(observe @ prior @ observe.T + noise, x.ravel())
    return (prior @ observe.T @ weights).reshape(-1, n)


def scene(seed, n_sensors, n_sources, n_samples, order):
    rng = np.random.default_rng(seed)
    sources, (coefficients, _) = ar_sources(rng, n_sources, n_samples, order)
    gains = rng.uniform(0.3, 3, n_sources)
    mixing = random_mixing(rng, n_sensors, n_sources) * rng.uniform(0.5, 2, n_sources)
    return mixing @ (gains[:, None] * sources), mixing, (coefficients, gains**2)


@given(
    seed=st.integers(0, 1000),
    size=st.sampled_from([(2, 2), (2, 3), (3, 5), (4, 8)]),
    n_samples=st.integers(1, 60),
    order=st.integers(0, 5),
    noise_var=st.sampled_from([0.0, 1e-20, 1e-6, 0.1, 100.0]),
)
def test_equals_dense_gaussian_conditioning(seed, size, n_samples, order, noise_var):
    x, mixing, ar = scene(seed, *size, n_samples, order)
    found = ar_smoother(x, mixing, ar=ar, noise_var=noise_var).sources
    np.testing.assert_allclose(found, conditional_mean(x, mixing, ar, noise_var), atol=1e-6)


@pytest.mark.parametrize("noise_var", [0.0, 0.01, np.array([0.01, 1.0, 0.2]), np.array([0, 1, 0])])
@pytest.mark.parametrize("segment_values", [1 << 20, 1000])
def test_stays_exact_once_the_factor_settles(monkeypatch, noise_var, segment_values):
    monkeypatch.setattr(banded, "_SEGMENT_VALUES", segment_values)
    x, mixing, ar = scene(3, 3, 5, 300, 10)
    found = ar_smoother(x, mixing, ar=ar, noise_var=noise_var).sources
    np.testing.assert_allclose(found, conditional_mean(x, mixing, ar, noise_var), atol=1e-6)


def test_fewer_sources_than_sensors(rng):
    x, mixing, ar = scene(0, 4, 2, 40, 3)
    x += 0.1 * rng.standard_normal(x.shape)
    noisy = ar_smoother(x, mixing, ar=ar, noise_var=0.01).sources
    np.testing.assert_allclose(noisy, conditional_mean(x, mixing, ar, 0.01), atol=1e-9)
    np.testing.assert_allclose(ar_smoother(x, mixing, ar=ar).sources, np.linalg.pinv(mixing) @ x)


def test_long_input_satisfies_the_optimality_conditions():
    x, mixing, (coefficients, variances) = scene(1, 3, 5, 50_000, 10)
    sources = ar_smoother(x, mixing, ar=(coefficients, variances)).sources
    np.testing.assert_allclose(mixing @ sources, x, atol=1e-9)
    polynomials = np.hstack([np.ones((5, 1)), -coefficients])
    gradient = [
        np.convolve(s, np.convolve(a, a[::-1]), "valid") / v
        for s, a, v in zip(sources, polynomials, variances, strict=True)
    ]
    np.testing.assert_allclose(np.linalg.svd(mixing)[2][3:] @ gradient, 0, atol=1e-7)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_scales_with_the_input(scale):
    x, mixing, (coefficients, variances) = scene(2, 3, 5, 200, 4)
    plain = ar_smoother(x, mixing, ar=(coefficients, variances), noise_var=0.1)
    ar = coefficients, variances * scale**2
    scaled = ar_smoother(x * scale, mixing, ar=ar, noise_var=0.1 * scale**2)
    np.testing.assert_allclose(scaled.sources / scale, plain.sources, atol=1e-8)


def test_refuses_an_unstable_model():
    x, mixing, (coefficients, variances) = scene(0, 2, 3, 50, 2)
    coefficients[1] = [1.7, -0.6]  # poles at 1.2 and 0.5
    with pytest.raises(ValueError, match="source 2 has a pole"):
        ar_smoother(x, mixing, ar=(coefficients, variances))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ar": (np.zeros((2, 2)), np.ones(3))}, "got shapes"),
        ({"ar": (np.zeros((3, 2)), np.zeros(3))}, "positive"),
        ({"ar": (np.full((3, 2), np.nan), np.ones(3))}, "finite"),
        ({"noise_var": [1, 2, 3]}, "noise_var"),
        ({"noise_var": -1}, "noise_var"),
    ],
)
def test_refuses_bad_options(options, message):
    x, mixing, ar = scene(0, 2, 3, 50, 2)
    with pytest.raises(ValueError, match=message):
        ar_smoother(x, mixing, **{"ar": ar} | options)


@pytest.mark.parametrize("noise_var", [0.0, 0.01])
def test_the_filter_of_each_frequency_differs_only_at_the_ends(monkeypatch, noise_var):
    x, mixing, ar = scene(3, 3, 5, 500, 4)
    monkeypatch.setattr(smoother, "_CONDITION", 1)
    found = ar_smoother(x, mixing, ar=ar, noise_var=noise_var).sources
    errors = np.abs(found - conditional_mean(x, mixing, ar, noise_var))
    assert errors[:, 200:300].max() < 1e-6 < errors.max()
