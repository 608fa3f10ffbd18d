"""The learned prior, on the shipped clips, which it was not trained on."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import resample_poly

import ubss
from tests.scenes import pan
from ubss.models.spectral import network, priors
from ubss.signals.example import in_a_room, speakers
from ubss.signals.mixing import add_noise
from ubss.signals.speech import load_corpus, speech_sources

A = pan(15, 45, 75)


def speech():
    return speech_sources(np.random.default_rng(0), load_corpus(None), 3)


def separate(x, mixing=A, prior="learned", **options):
    return ubss.separate(x, mixing, method="local_gaussian", prior=prior, **options)


def snr(truth, found):
    """Allows no gain, so it also checks each source's scale, sign and place."""
    errors, powers = (np.sum(s.reshape(len(s), -1) ** 2, axis=1) for s in (found - truth, truth))
    return np.mean(10 * np.log10(powers / errors))


def gain(sources, x, **options):
    before, after = (separate(x, prior=prior, **options) for prior in ("local", "learned"))
    return snr(sources, after.sources) - snr(sources, before.sources)


def test_each_pass_helps_and_the_sources_still_sum_to_the_mixture():
    sources = speech()
    found = [separate(A @ sources, prior="local")]
    found += [separate(A @ sources, passes=passes) for passes in (1, 3, None)]
    scores = [snr(sources, each.sources) for each in found]
    assert scores == sorted(scores)
    assert scores[-1] > scores[0] + 7
    np.testing.assert_allclose(A @ found[-1].sources, A @ sources, atol=1e-2)


@pytest.mark.parametrize(("rate", "told"), [(8000, 8000), (48_000, None)])
def test_any_rate(rate, told):
    sources = resample_poly(speech(), rate, 16_000, axis=1)
    assert gain(sources, A @ sources, rate=told) > 4


@pytest.mark.parametrize(("level", "least"), [(10, 2), (0, 1)])
def test_noise(level, least, rng):
    sources = speech()
    assert gain(sources, add_noise(A @ sources, rng.standard_normal((2, 32_000)), level)[0]) > least


def test_a_room():
    images = in_a_room(speakers()[:, :64_000])
    before, after = (
        ubss.separate(images.sum(axis=0), method="full_rank", n_sources=3, prior=prior).images
        for prior in ("local", "learned")
    )
    scores = [ubss.bss_eval(images, s, filter_length=1, permute=True).sdr for s in (before, after)]
    assert scores[1].mean() > scores[0].mean() + 2


def test_digital_silence_stays_silent():
    found = separate(A @ np.pad(speech()[:, :8000], [(0, 0), (24_000, 0)]), passes=2).sources
    assert np.isfinite(found).all()
    assert abs(found[:, :16_000]).max() < 1e-6


@settings(max_examples=6)
@given(st.integers(32, 6000), st.floats(-9, 9), st.permutations(range(3)))
def test_any_length_scale_and_order(n_samples, scale, order):
    x = A @ speech()[:, 4000 : 4000 + n_samples]
    plain = separate(x, passes=2).sources
    changed = separate(10**scale * x, A[:, order], passes=2).sources
    # Where the network rounds to 8 bits, the last bit of a float can tip the rounding.
    assert np.linalg.norm(changed / 10**scale - plain[order]) < 0.02 * np.linalg.norm(plain)


def test_the_result_does_not_depend_on_the_threads(monkeypatch):
    x, found = A @ np.tile(speech(), 4), []
    for threads in "12":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        found.append(separate(x, passes=1))
    np.testing.assert_array_equal(found[0].sources, found[1].sources)
    assert found[0].diagnostics == found[1].diagnostics


def test_auto_takes_it_for_speech_and_not_for_noise(rng):
    for sources, prior in (speech(), "learned"), (rng.standard_normal((3, 8000)), "local"):
        model = ubss.fit(A @ sources, A, method="local_gaussian", prior="auto", rate=16_000)
        assert model.diagnostics["prior"] == prior


@pytest.mark.parametrize(
    ("brief", "full", "tonal", "prior"),
    [
        (2, 0, True, "learned"),
        (0, 2, False, "learned"),
        (0, 2, True, "local"),
        (0, 9, True, "learned"),
    ],
)
def test_held_notes_must_gain_more(brief, full, tonal, prior, monkeypatch):
    monkeypatch.setattr(
        priors, "_trial", lambda _, tried, *rest: brief if tried.passes == 1 else full
    )
    sources = np.sin(np.outer([0.1, 0.23, 0.4], np.arange(32_000))) if tonal else speech()
    model = ubss.fit(A @ sources, A, method="local_gaussian", prior="auto", rate=16_000)
    assert model.diagnostics["prior"] == prior


@pytest.mark.parametrize(
    "options", [{"prior": "trained"}, {"passes": 6}, {"window": 3}, {"iterations": 0}]
)
def test_a_bad_option_is_named(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
        separate(A @ speech(), **options)


def test_the_weights_are_small():
    assert 0 < sum(file.stat().st_size for file in network.WEIGHTS.iterdir()) < 3_000_000


@pytest.mark.slow
def test_torch_is_not_needed():
    code = (
        "import sys, numpy as np, ubss; "
        "x = np.random.default_rng(0).laplace(size=(2, 4000));"
        "ubss.separate(x, [[1, 1, 0], [0, 1, 1]], method='local_gaussian', prior='learned');"
        "assert not {'torch', 'onnx'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
