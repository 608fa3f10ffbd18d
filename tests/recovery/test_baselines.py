from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog
from scipy.signal import ShortTimeFFT, get_window

import ubss
from ubss.errors import Declined

METHODS = ["mln", "disjoint", "nondisjoint"]


def separate(x, mixing, method, stft=None):
    return ubss.separate(x, mixing, method=method, stft=stft).sources


def scene(seed, n_sensors, n_sources, n_samples):
    rng = np.random.default_rng(seed)
    mixing = rng.normal(size=(n_sensors, n_sources))
    return rng.laplace(size=(n_sensors, n_samples)), mixing


def search(points, mixing, method):
    """Solve every subset of columns by least squares, and keep the best at each point."""
    n_sensors, n_sources = mixing.shape
    size = {"mln": n_sensors, "nondisjoint": n_sensors - 1, "disjoint": 1}[method]
    solutions = []
    for subset in map(list, combinations(range(n_sources), min(size, n_sources))):
        solutions.append(np.zeros((n_sources, points.shape[1]), points.dtype))
        solutions[-1][subset] = np.linalg.lstsq(mixing[:, subset], points)[0]
    residuals = np.linalg.norm(mixing @ solutions - points, axis=1)
    costs = np.abs(solutions).sum(axis=1) if method == "mln" else residuals
    return np.take_along_axis(np.array(solutions), costs.argmin(axis=0)[None, None], 0)[0]


def least_norm(point, mixing):
    both = np.hstack([mixing, -mixing])
    return linprog(np.ones(both.shape[1]), A_eq=both, b_eq=point).fun


@pytest.mark.parametrize("method", METHODS)
@given(st.integers(0, 10_000), st.integers(2, 5), st.integers(1, 9), st.integers(5, 150))
def test_samples_get_the_best_subset(method, seed, n_sensors, n_sources, n_samples):
    x, mixing = scene(seed, n_sensors, n_sources, n_samples)
    np.testing.assert_allclose(separate(x, mixing, method), search(x, mixing, method), atol=1e-8)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("size", "length"),
    [((3, 5, 20_001), 512), ((2, 3, 300), 1024), ((4, 8, 900), 30), ((3, 2, 9), 4)],
)
def test_bins_get_the_best_subset(method, size, length):
    x, mixing = scene(0, *size)
    transform = ShortTimeFFT(get_window("hann", length), length // 2, 1)
    padded = np.pad(x, ((0, 0), (0, length)))
    spectra = transform.stft(padded)
    found = search(spectra.reshape(len(x), -1), mixing, method).reshape(-1, *spectra.shape[1:])
    expected = transform.istft(found, k1=padded.shape[1])[:, : size[2]]
    np.testing.assert_allclose(separate(x, mixing, method, length), expected, atol=1e-8)


@pytest.mark.parametrize("size", [(2, 3), (3, 5), (4, 8), (6, 12), (8, 20), (20, 64)])
@pytest.mark.parametrize("sparse", [False, True])
def test_mln_reaches_the_minimum_of_linprog(rng, size, sparse):
    x, mixing = scene(1, *size, 30)
    if sparse:  # every basis is then degenerate
        x = mixing @ (rng.integers(-2, 3, (size[1], 30)) * (rng.random((size[1], 30)) < 0.2))
    found = separate(x, mixing, "mln")
    np.testing.assert_allclose(mixing @ found, x, atol=1e-9)
    expected = [least_norm(point, mixing) for point in x.T]
    np.testing.assert_allclose(np.abs(found).sum(axis=0), expected, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("size", [(4, 6), (8, 20)])
def test_mln_handles_a_matrix_of_low_rank(rng, size):
    mixing = rng.normal(size=(size[0], 2)) @ rng.normal(size=(2, size[1]))
    x = mixing @ rng.normal(size=(size[1], 10))
    found = separate(x, mixing, "mln")
    np.testing.assert_allclose(mixing @ found, x, atol=1e-9)
    expected = [least_norm(point[:2], mixing[:2]) for point in x.T]
    np.testing.assert_allclose(np.abs(found).sum(axis=0), expected, rtol=1e-7)


@pytest.mark.parametrize("method", METHODS)
def test_lone_sources_are_explained_although_some_columns_are_dependent(rng, method):
    mixing = np.array([[1, 0, 0.6, 0, 0.6], [0, 1, 0.8, 0, 0], [0, 0, 0, 1, 0.8]])
    sources = rng.normal(size=200) * (rng.integers(6, size=200) == np.arange(5)[:, None])
    found = separate(mixing @ sources, mixing, method)
    np.testing.assert_allclose(mixing @ found, mixing @ sources, atol=1e-12)
    if method != "nondisjoint":  # for which any two columns of a plane fit equally well
        np.testing.assert_allclose(found, sources, atol=1e-12)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("stft", [None, 64])
@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_scales_with_the_input_and_keeps_silence(method, stft, scale):
    x, mixing = scene(2, 3, 5, 600)
    x[:, 200:500] = 0
    expected = separate(x, mixing, method, stft)
    assert not expected[:, 300:400].any()
    found = separate(scale * x, mixing, method, stft)
    np.testing.assert_allclose(found / scale, expected, atol=1e-9)
    found = separate(x, scale * mixing, method, stft)
    np.testing.assert_allclose(found * scale, expected, atol=1e-9)


@pytest.mark.parametrize(
    ("method", "size", "stft"),
    [
        ("mln", (8, 20, 100), 64),
        ("mln", (8, 16, 100_000), 512),
        ("nondisjoint", (12, 40, 100), None),
    ],
)
def test_too_long_a_search_of_subsets_is_declined(method, size, stft):
    with pytest.raises(Declined, match="subsets"):
        separate(*scene(0, *size), method, stft)


@pytest.mark.parametrize("stft", [0, 511, 512.0, True, "512"])
def test_a_bad_window_length_is_refused(stft):
    with pytest.raises(ValueError, match="stft must be"):
        separate(*scene(0, 2, 3, 100), "disjoint", stft)


def test_the_pseudo_inverse_is_exact_with_enough_sensors(rng):
    mixing, sources = rng.normal(size=(4, 3)), rng.normal(size=(3, 50))
    found = ubss.separate(mixing @ sources, mixing, method="pseudo_inverse").sources
    np.testing.assert_allclose(found, sources, atol=1e-12)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("size", "stft"), [((3, 5), None), ((3, 5), 64), ((6, 12), None)])
def test_a_saved_model_streams_the_same_sources(tmp_path, method, size, stft):
    x, mixing = scene(3, *size, 500)
    ubss.fit(x, mixing, method=method, stft=stft).save(tmp_path / "model.npz")
    chunks = np.split(x, [1, 8, 200, 201, 460], axis=1)
    streamed = np.hstack(list(ubss.load(tmp_path / "model.npz").stream(chunks)))
    np.testing.assert_allclose(streamed, separate(x, mixing, method, stft), atol=1e-9)
