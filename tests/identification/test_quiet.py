"""Speakers who are too quiet to be counted by direction, on the shipped clips."""

import numpy as np
import pytest
from scipy.signal import ShortTimeFFT, lfilter, resample_poly

import ubss
from tests.scenes import pan
from tests.scores import worst_degrees
from ubss.identification.single_source import single_source
from ubss.models.spectral import quiet
from ubss.signals.mixing import add_noise
from ubss.signals.speech import load_corpus, speech_sources

MIXING = pan(35, 10, 60, 85)


def mixture(seed, decibels):
    rng = np.random.default_rng(seed)
    sources = speech_sources(rng, load_corpus(None), 4)
    sources[0] *= 10 ** (-decibels / 20)
    return add_noise(MIXING @ sources, rng.standard_normal((2, sources.shape[1])), 30)[0]


def is_right(found):
    return found.n_sources == 4 and worst_degrees(MIXING, found.mixing) < 5


@pytest.mark.parametrize("faster", [1, 3])
def test_most_speakers_whom_the_peaks_miss_are_found(faster, monkeypatch):
    mixtures = [resample_poly(mixture(seed, 15), faster, 1, axis=1) for seed in range(8)]
    missed = sum(not is_right(single_source(x)) for x in mixtures)
    monkeypatch.setattr(quiet, "_ENOUGH", np.inf)
    assert 2 * missed < sum(not is_right(single_source(x)) for x in mixtures)


def test_none_is_made_up():
    assert all(is_right(single_source(mixture(seed, 0))) for seed in range(10))


def test_identify_and_fit_agree_and_every_source_has_a_stability():
    for seed in range(3):
        x = mixture(seed, 15)
        found, model = ubss.identify(x), ubss.fit(x, prior="local")
        np.testing.assert_allclose(model.mixing, found.mixing)
        assert len(model.diagnostics["stability"]["degrees"]) == found.n_sources == 4


def test_a_count_has_a_note_just_if_it_includes_a_quiet_speaker(monkeypatch):
    found = [single_source(mixture(seed, 15)) for seed in range(6)]
    monkeypatch.setattr(quiet, "_ENOUGH", np.inf)
    added = [found[k].n_sources > single_source(mixture(k, 15)).n_sources for k in range(6)]
    assert [bool(each.diagnostics["notes"]) for each in found] == added
    assert 0 < sum(added) < 6


def test_rumble_is_no_quiet_speaker():
    for seed in range(25):
        rng = np.random.default_rng(seed)
        x = MIXING[:, 1:3] @ speech_sources(rng, load_corpus(None), 2)
        x += 0.2 * x.std() * lfilter([0.3], [1, -0.95], rng.standard_normal(x.shape))
        assert single_source(x).n_sources == 2


def test_what_a_codec_leaves_in_the_middle_is_no_speaker(rng):
    x = pan(39, 120) @ speech_sources(rng, load_corpus(None), 2)
    turn = np.array([[1, 1], [1, -1]]) / np.sqrt(2)
    transform = ShortTimeFFT.from_window("hann", 1, 512, 256)
    mid, side = transform.stft(turn @ x)
    side[200:] = 0
    coded = turn @ transform.istft(np.array([mid, side]), k1=x.shape[1])
    assert single_source(coded).n_sources == 2
