import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ubss
from tests.scores import nmse, sdr
from ubss.errors import Declined
from ubss.metrics.matrix import matrix_error
from ubss.models.sparse.likelihood import TAILS, SparseModel
from ubss.models.sparse.posterior import posterior_mean
from ubss.recovery.bernoulli_gaussian import bernoulli_gaussian
from ubss.signals.mixing import LUENGO_11, LUENGO_12, mix, perturb, random_mixing
from ubss.signals.sparse import sparse_sources

CASES = [(LUENGO_11, (1, 1, 1)), (LUENGO_12, (3, 2))]


def observe(rng, mixing, noise, lengths=(), n=10_000):
    sources = sparse_sources(rng, len(lengths) or mixing.shape[1], n, 0.8)
    return mix(mixing, sources, lengths) + rng.normal(0, noise, (len(mixing), n)), sources


def separate(x, mixing=None, **options):
    return ubss.separate(x, mixing, method="bernoulli_gaussian", **options)


@pytest.mark.parametrize("noise_var", [None, 1e-4])
@pytest.mark.parametrize("levels", [[1, 1, 1, 1], [30, 1, 0.1, 3]])
def test_as_good_as_the_posterior_mean_under_the_true_model(rng, levels, noise_var):
    mixing = random_mixing(rng, 3, 4, 15)
    x, sources = observe(rng, mixing * levels, 0.01)
    truth = SparseModel(
        (mixing * levels).T, np.full(4, np.log(1 / 4)), np.full(3, np.log(1e-4)), TAILS
    )
    result = separate(x, mixing, noise_var=noise_var)
    found = nmse(sources, result.sources / np.c_[levels])
    assert (found < nmse(sources, posterior_mean(truth, x)) + 0.3).all()
    np.testing.assert_array_equal(result.mixing, mixing)
    assert result.diagnostics["sparsity"] == pytest.approx([0.8] * 4, abs=0.03)


@pytest.mark.parametrize(("m", "q"), [(2, 1), (2, 2), (7, 3)])
@pytest.mark.parametrize("refine", [False, True])
def test_enough_sensors_and_no_noise_give_the_sources(rng, m, q, refine):
    mixing = random_mixing(rng, m, q, 20)
    x, sources = observe(rng, mixing, 0)
    assert nmse(sources, separate(x, mixing, refine=refine).sources).max() < -60


@pytest.mark.parametrize(("noise", "decibels"), [(0.045, -19), (0, -70)])
def test_convolutive_with_the_matrix_given(rng, noise, decibels):
    x, sources = observe(rng, LUENGO_12, noise, (3, 2))
    result = separate(x, LUENGO_12, lengths=(3, 2))
    assert nmse(sources, result.sources).max() < decibels
    assert result.diagnostics["noise_var"] == pytest.approx(noise**2, rel=0.1, abs=1e-7)


def test_convolutive_blind(rng):
    x, sources = observe(rng, LUENGO_12, 0.045, (3, 2))
    result = ubss.separate(x, convolutive=True)
    assert result.lengths == (3, 2)
    assert sdr(sources, result.sources) > 20


def test_filters_too_long_to_identify_can_be_given(rng):
    mixing = rng.normal(size=(2, 30)) * np.tile(0.8 ** np.arange(15), 2)
    x, sources = observe(rng, mixing, 0.02, (15, 15), n=2000)
    assert nmse(sources, separate(x, mixing, lengths=(15, 15)).sources).max() < -30


@pytest.mark.parametrize(("mixing", "lengths"), [(LUENGO_12[:, 1:], (1,) * 4), CASES[1]])
def test_refine_repairs_a_rough_matrix(rng, mixing, lengths):
    x, _ = observe(rng, mixing, 0.01, lengths)
    rough = perturb(mixing, rng.standard_normal(mixing.shape), -20)
    result = separate(x, rough, lengths=lengths, refine=True)
    assert matrix_error(mixing, result.mixing).squared < 1e-4


@given(st.integers(0, 1000), st.sampled_from([0.75, 0.9, 0.95]))
def test_refine_keeps_every_column_in_its_place(seed, sparsity):
    rng = np.random.default_rng(seed)
    mixing = random_mixing(rng, 2, 3, 25)
    rough = perturb(mixing, rng.standard_normal(mixing.shape), -20)
    result = separate(mixing @ sparse_sources(rng, 3, 3000, sparsity), rough, refine=True)
    np.testing.assert_allclose(result.mixing, mixing, atol=0.01)


@pytest.mark.parametrize(("mixing", "lengths"), CASES)
def test_long_input_with_silence_has_no_seams(rng, mixing, lengths):
    x, _ = observe(rng, mixing, 0.01, lengths, n=70_000)
    shares = []
    result = separate(
        np.pad(x, ((0, 0), (0, 40_000))), mixing, lengths=lengths, progress=shares.append
    )
    short = separate(x[:, 22_000:34_000], mixing, lengths=lengths)
    assert nmse(short.sources[:, 50:-50], result.sources[:, 22_050:33_950]).max() < -25
    assert np.abs(result.sources[:, 70_100:]).max() < 1e-6
    assert shares == sorted(shares) and shares[-1] == 1
    json.dumps(result.diagnostics)


@pytest.mark.parametrize(("mixing", "lengths"), CASES)
@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_scale_changes_nothing(rng, mixing, lengths, scale):
    x, _ = observe(rng, mixing, 0.02, lengths, n=1000)
    scaled = separate(scale * x, mixing / scale, lengths=lengths).sources / scale**2
    np.testing.assert_allclose(scaled, separate(x, mixing, lengths=lengths).sources, atol=1e-5)


def test_sizes_that_would_explode(rng):
    x, _ = observe(rng, LUENGO_11, 0.02, n=1000)
    with pytest.raises(Declined, match="up to 12"):
        separate(x, random_mixing(rng, 2, 13, 1))
    with pytest.raises(Declined, match="at most 128"):
        separate(x, rng.normal(size=(2, 52)), lengths=(50, 1, 1))
    with pytest.raises(Declined, match="accepts 31,494 samples"):
        separate(np.tile(x, 40), rng.normal(size=(2, 64)), lengths=(63, 1))


LAWS = {
    "laplace": lambda rng, shape: rng.laplace(size=shape),
    "student": lambda rng, shape: rng.standard_t(3, shape),
    "never silent": lambda rng, shape: (
        sparse_sources(rng, *shape, 0.9) + rng.normal(0, 0.03, shape)
    ),
}


@pytest.mark.parametrize("law", LAWS)
@settings(max_examples=8)
@given(st.integers(0, 1000), st.sampled_from([3, 5]), st.sampled_from([0.3, 0.03, 1e-4]))
def test_with_sensors_enough_it_is_no_worse_than_the_inverse(law, seed, m, noise):
    rng = np.random.default_rng(seed)
    mixing, sources = random_mixing(rng, m, 3), LAWS[law](rng, (3, 3000))
    x = mixing @ sources + rng.normal(0, noise, (m, 3000))
    found = bernoulli_gaussian(x, mixing).run(x).sources
    assert sdr(sources, found) > sdr(sources, np.linalg.pinv(mixing) @ x) - 0.5


@pytest.mark.parametrize(("m", "q", "gain"), [(3, 3, 5), (5, 3, 4), (13, 13, -0.01)])
def test_noise_that_shows_is_removed(rng, m, q, gain):
    mixing = random_mixing(rng, m, q)
    x, sources = observe(rng, mixing, 0.02)
    floor = sdr(sources, np.linalg.pinv(mixing) @ x)
    assert sdr(sources, separate(x, mixing).sources) > floor + gain


@pytest.mark.parametrize(("mixing", "lengths"), CASES)
@pytest.mark.parametrize("size", [7, 1000])
def test_a_saved_model_streams_as_well(rng, tmp_path, mixing, lengths, size):
    x, sources = observe(rng, mixing, 0.03, lengths, n=4000)
    ubss.fit(x, mixing, lengths=lengths, method="bernoulli_gaussian").save(tmp_path / "m.npz")
    chunks = np.split(x, range(size, 4000, size), axis=1)
    streamed = np.hstack(list(ubss.load(tmp_path / "m.npz").stream(chunks)))
    whole = separate(x, mixing, lengths=lengths).sources
    assert sdr(sources, streamed) == pytest.approx(sdr(sources, whole), abs=0.3)


@pytest.mark.parametrize(("mixing", "lengths"), CASES)
def test_convergence_is_reported(rng, mixing, lengths):
    x, _ = observe(rng, mixing, 0.001, lengths)
    assert separate(x, mixing, lengths=lengths, seed=5).diagnostics["converged"]
    cut = separate(x, mixing, lengths=lengths, iterations=1).diagnostics
    assert (cut["iterations"], cut["converged"]) == (1, False)
    with pytest.raises(ValueError, match="iterations must be"):
        separate(x, mixing, lengths=lengths, iterations=0)


@pytest.mark.parametrize("levels", [[1, 1, 1], [1, 0.3, 2]])
def test_sources_that_are_never_silent_beat_the_pseudo_inverse(rng, levels):
    mixing = np.array([[1, 0.5, -0.4], [0, 0.9, 0.9]])
    sources = np.array(levels)[:, None] * rng.standard_t(3, (3, 8000))
    ours, floor = (
        sdr(sources, ubss.separate(mixing @ sources, mixing, method=name).sources)
        for name in ("bernoulli_gaussian", "pseudo_inverse")
    )
    assert ours > floor + 0.3
