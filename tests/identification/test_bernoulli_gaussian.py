import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ubss
from tests.scenes import pan, sparse_mixture
from ubss.errors import CountUnsettled, Declined
from ubss.metrics.matrix import matrix_error, same_structure
from ubss.models.sparse.likelihood import TAILS, SparseModel
from ubss.models.sparse.search import Search
from ubss.signals.mixing import LUENGO_11, LUENGO_12, random_mixing
from ubss.signals.sparse import sparse_sources


def observe(rng, mixing, snr, lengths=(), sparsity=0.75, **options):
    return sparse_mixture(rng, mixing, snr, lengths, sparsity, **options)[0]


def identify(x, **options):
    return ubss.identify(x, method="bernoulli_gaussian", **options)


def assert_close(found, mixing, decibels=-25):
    assert found.mixing.shape == mixing.shape
    assert 10 * np.log10(matrix_error(mixing, found.mixing).squared) < decibels


@pytest.mark.parametrize("snr", [16, 30, 60, None])
@pytest.mark.parametrize(("mixing", "lengths"), [(LUENGO_11, (1, 1, 1)), (LUENGO_12, (3, 2))])
def test_the_papers_matrices(rng, mixing, lengths, snr):
    found = identify(observe(rng, mixing, snr, lengths), convolutive=True)
    assert_close(found, mixing)
    assert same_structure(mixing, lengths, found.mixing, found.lengths)


@given(st.integers(0, 10_000), st.sampled_from([2, 3, 4, 9]), st.integers(1, 5), st.booleans())
def test_random_matrices(seed, m, q, noisy):
    rng = np.random.default_rng(seed)
    mixing = random_mixing(rng, m, q) * rng.uniform(0.3, 1, q)
    assert_close(identify(observe(rng, mixing, 25 if noisy or q == 1 else None)), mixing)


def test_a_search_trades_a_part_of_one_column_for_a_missing_one(rng):
    mixing = pan(30, 50, 60)
    x = observe(rng, mixing, 30, sparsity=0.6)
    start = SparseModel(pan(30, 32, 60).T * [[1], [0.3], [1]], np.zeros(3), np.full(2, -7.0), TAILS)
    found = Search(x[:, :10_000], 4, 40).explore(start).model
    assert_close(ubss.Identification(found.columns.T), mixing)


def test_unequal_sparsities_are_reported_loudest_first(rng):
    x = observe(rng, LUENGO_11, 30, sparsity=[0.8, 0.9, 0.8])
    found = identify(x)
    assert_close(found, LUENGO_11)
    assert found.diagnostics["sparsity"] == pytest.approx([0.8, 0.8, 0.9], abs=0.02)
    assert found.diagnostics["noise_var"] == pytest.approx(np.mean(x**2) / 1000, rel=0.1)
    json.dumps(found.diagnostics)


def test_one_source_twice_as_active_is_not_two(rng):
    mixing = random_mixing(rng, 2, 3, 20)
    assert_close(identify(observe(rng, mixing, 30, sparsity=[0.9, 0.9, 0.81])), mixing)


@pytest.mark.parametrize("snr", [20, 30, None])
def test_laplace_amplitudes(rng, snr):
    found = identify(observe(rng, LUENGO_11, snr, amplitudes="laplace"))
    assert_close(found, LUENGO_11, -18)
    assert found.diagnostics["amplitudes"] == "heavy-tailed"


@pytest.mark.parametrize(
    "spoil",
    [
        lambda x, noise: x + noise * [[0.2], [2]],
        lambda x, noise: np.pad(x + noise, ((0, 0), (9000, 500))),
        lambda x, noise: x * (np.arange(10_000) < 5000) + noise,
        lambda x, noise: np.round(100 * x) / 100,
        lambda x, noise: x + noise + 500 * np.eye(2, 10_000, 77) * [[1], [0]],
    ],
    ids=["unequal noise", "digital silence", "a pause", "rounding", "a click"],
)
def test_recordings_off_the_model(rng, spoil):
    x = spoil(observe(rng, LUENGO_11, None), rng.normal(0, 0.01, (2, 10_000)))
    assert_close(identify(x, allow_delays=True), LUENGO_11, -23)


@pytest.mark.parametrize("height", [3, 4, 5, 6, 7])
def test_a_small_click_is_no_source(rng, height):
    mixing = random_mixing(rng, 3, 4, 20)
    x = observe(rng, mixing, 30)
    x[1, 99] = height
    assert identify(x).n_sources == 4


@settings(max_examples=5)
@given(st.floats(-9, 9))
def test_scale_changes_nothing(exponent):
    x = observe(np.random.default_rng(1), LUENGO_11, 30, n=2000)
    scaled = identify(x * 10**exponent).mixing / 10**exponent
    np.testing.assert_allclose(scaled, identify(x).mixing, atol=1e-6)


def test_long_and_very_sparse(rng):
    assert_close(identify(observe(rng, LUENGO_11, 30, sparsity=0.995, n=600_000)), LUENGO_11)


@pytest.mark.parametrize("lengths", [(4,), (3, 2, 1), (2, 2)])
def test_random_channels(rng, lengths):
    mixing = random_mixing(rng, 2, sum(lengths), 10) * rng.uniform(0.3, 1, sum(lengths))
    found = identify(observe(rng, mixing, 30, lengths, 0.8), convolutive=True)
    assert same_structure(mixing, lengths, found.mixing, found.lengths)


@pytest.mark.parametrize("convolutive", [False, True])
@pytest.mark.parametrize("n_sources", [1, 2, 6])
def test_a_given_count_is_kept(rng, n_sources, convolutive):
    x = observe(rng, LUENGO_11, 30, n=2000)
    assert identify(x, n_sources=n_sources, convolutive=convolutive).n_sources == n_sources


def test_constant_magnitudes_need_the_count(rng):
    mixing = random_mixing(rng, 2, 2, 40)
    x = mixing @ np.sign(sparse_sources(rng, 2, 5000, 0.75)) + rng.normal(0, 0.02, (2, 5000))
    with pytest.raises(CountUnsettled, match="give n_sources"):
        identify(x)
    assert_close(identify(x, n_sources=2), mixing, -20)


def test_a_search_that_takes_too_long_is_refused(rng, monkeypatch):
    monkeypatch.setattr("ubss.models.sparse.search._MAX_WORK", 1e6)
    with pytest.raises(CountUnsettled, match="had not settled"):
        identify(observe(rng, LUENGO_11, 30))


def test_refusals(rng):
    x = observe(rng, LUENGO_11, 30)
    with pytest.raises(ValueError, match="too short"):
        identify(x[:, :100])
    with pytest.raises(ValueError, match="constant"):
        identify(x * [[1], [0]])
    with pytest.raises(ValueError, match="fewer than 10"):
        identify(x * (np.arange(10_000) % 2000 == 0), allow_delays=True)
    with pytest.raises(Declined, match="up to 12"):
        identify(x, n_sources=13)
    with pytest.raises(Declined, match="up to 12"):
        identify(observe(rng, random_mixing(rng, 20, 15), 30))
    with pytest.raises(Declined, match="not sparse"):
        identify(rng.standard_normal((2, 5000)))


def test_a_faint_background_is_no_source_but_faint_spikes_are(rng):
    mixing = pan(10, 60, 100, 140)
    sources = rng.standard_normal((4, 8000)) * (rng.random((4, 8000)) < 0.05)
    sources[3] *= 0.02
    assert identify(mixing @ sources).n_sources == 4
    sources[3] = 0.01 * np.sin(np.arange(8000) / 100)
    assert identify(mixing @ sources).n_sources == 3
