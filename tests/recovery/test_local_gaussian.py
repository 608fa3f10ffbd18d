import json
import tracemalloc
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import resample_poly

import ubss
from tests.scenes import speech_scene
from ubss.recovery.wiener_oracle import wiener_oracle
from ubss.signals.mixing import add_noise, perturb

speech = partial(speech_scene, min_angle=20)


def local_gaussian(x, mixing, **options):
    return ubss.separate(x, mixing, method="local_gaussian", **options)


def snr(sources, found):
    """Allows no gain, so it also checks each source's scale, sign and place."""
    return -10 * np.log10(((found.sources - sources) ** 2).sum(1) / (sources**2).sum(1)).mean()


@pytest.mark.parametrize("size", [(2, 3), (2, 5), (3, 5), (4, 8)])
def test_it_lies_between_mln_and_the_oracle(size):
    sources, mixing = speech(0, *size)
    x = mixing @ sources
    mln = snr(sources, ubss.separate(x, mixing, method="mln", stft=1024))
    oracle = snr(sources, wiener_oracle(x, mixing, sources=sources))
    found = local_gaussian(x, mixing)
    assert mln + 1 < snr(sources, found) < oracle
    np.testing.assert_allclose(mixing @ found.sources, x, atol=1e-2)


@pytest.mark.parametrize("size", [(2, 2), (4, 2), (3, 5)])
def test_estimated_noise_serves_as_well_as_known(size, rng):
    sources, mixing = speech(1, *size)
    white = rng.standard_normal((size[0], 32_000))
    x, noise_var = add_noise(mixing @ sources, white, 10, per_channel=False)
    estimated, known, ignored = (
        snr(sources, local_gaussian(x, mixing, noise_var=v)) for v in (None, noise_var, 0)
    )
    assert abs(estimated - known) < 0.3
    assert estimated > ignored + 2


@pytest.mark.parametrize("size", [(2, 2), (3, 3), (4, 2)])
def test_enough_clean_sensors_give_the_sources_back(size):
    sources, mixing = speech(2, *size)
    assert snr(sources, local_gaussian(mixing @ sources, mixing)) > 100


def test_four_decibels_above_mln_on_average():
    gains = []
    for seed in range(8):
        sources, mixing = speech(seed)
        x = mixing @ sources
        found = local_gaussian(x, mixing), ubss.separate(x, mixing, method="mln", stft=1024)
        ours, mln = (ubss.bss_eval(sources, f.sources, filter_length=1).sdr for f in found)
        gains.append(ours - mln)
    assert np.mean(gains) > 4


def test_dependent_rows_add_nothing():
    sources, mixing = speech(0, 2, 3)
    taller = np.vstack([mixing, mixing.sum(axis=0)])
    two, three = (snr(sources, local_gaussian(a @ sources, a)) for a in (mixing, taller))
    assert three == pytest.approx(two, abs=0.3)


@pytest.mark.parametrize("rate", [8000, 44_100, 96_000])
def test_any_rate(rate):
    sources, mixing = speech(0, 2, 3)
    other = resample_poly(sources, rate, 16_000, axis=1)
    at_16k, at_rate = (snr(s, local_gaussian(mixing @ s, mixing)) for s in (sources, other))
    assert at_rate > at_16k - 0.7


def test_refine_turns_the_columns_and_keeps_their_norms_and_signs(rng):
    sources, unit = speech(0)
    mixing = unit * [1, -0.8, 1.2, -1, 0.9]
    rough = perturb(mixing, rng.standard_normal(mixing.shape), -20)
    x = mixing @ sources
    refined = ubss.separate(x, rough, method="local_gaussian", refine=True)
    np.testing.assert_allclose(refined.mixing, mixing, atol=0.02)
    assert snr(sources, refined) > snr(sources, local_gaussian(x, mixing)) - 0.3
    assert snr(sources, refined) > snr(sources, local_gaussian(x, rough)) + 0.5
    assert max(json.loads(json.dumps(refined.diagnostics))["columns_moved_degrees"]) > 3


def test_refine_leaves_the_column_of_a_silent_source():
    sources, mixing = speech(0, 3, 4)
    found = local_gaussian(mixing[:, :3] @ sources[:3], mixing, refine=True)
    np.testing.assert_array_equal(found.mixing[:, 3], mixing[:, 3])
    assert found.sources[3].var() < 0.01


@pytest.mark.usefixtures("one_core")
def test_a_long_recording_goes_block_by_block():
    sources, mixing = speech(0, 2, 3)
    short = snr(sources, local_gaussian(mixing @ sources, mixing))
    extra = []
    for repeats in (15, 45):
        long, done = np.tile(sources, repeats), []
        x = mixing @ long
        tracemalloc.start()
        found = local_gaussian(x, mixing, progress=done.append)
        extra.append(tracemalloc.get_traced_memory()[1] - long.nbytes)
        tracemalloc.stop()
        assert snr(long, found) == pytest.approx(short, abs=0.5)
        assert done == sorted(done)
        assert done[0] < done[-1] == 1
    assert extra[1] < 1.2 * extra[0]


def test_digital_silence_stays_silent():
    sources, mixing = speech(0, 2, 3)
    padded = np.pad(sources, [(0, 0), (200_000, 20_000)])
    found = local_gaussian(mixing @ padded, mixing)
    assert not found.sources[:, :190_000].any()
    assert snr(padded, found) > snr(sources, local_gaussian(mixing @ sources, mixing)) - 0.5


@given(st.integers(32, 3000), st.floats(-9, 9), st.floats(-3, 3), st.booleans())
def test_any_length_and_scale(n_samples, scale, column_scale, refine):
    sources, mixing = speech(0, 2, 3)
    x = mixing @ sources[:, 4000 : 4000 + n_samples]
    norms = np.array([1, -1, 10**column_scale])
    plain = local_gaussian(x, mixing, refine=refine).sources
    scaled = local_gaussian(10**scale * x, mixing * norms, refine=refine).sources
    np.testing.assert_allclose(
        scaled * norms[:, None] / 10**scale, plain, atol=0.01, equal_nan=False
    )


def test_the_window_and_the_iterations_are_options_and_convergence_is_reported():
    sources, mixing = speech(0, 2, 3)
    usual, brief, short = (
        local_gaussian(mixing @ sources, mixing, **options)
        for options in ({}, {"iterations": 2}, {"window": 64})
    )
    assert snr(sources, usual) > max(snr(sources, brief), snr(sources, short)) + 0.5
    assert (usual.diagnostics["converged"], brief.diagnostics["converged"]) == (True, False)
    assert (len(brief.diagnostics["trace"]), short.diagnostics["windows"]) == (2, [64])
