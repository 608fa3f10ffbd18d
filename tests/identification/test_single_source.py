import json
from contextlib import suppress
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import hilbert, resample_poly

import ubss
from tests.scenes import pan, speech_scene
from tests.scores import worst_degrees
from ubss.errors import CountUnsettled, Declined
from ubss.identification.single_source import single_source
from ubss.signals.ar import ar_sources
from ubss.signals.mixing import add_noise, random_mixing
from ubss.signals.speech import load_corpus, speech_sources

speech = partial(speech_scene, min_angle=15)


def melodies(rng, count):
    """Instruments an octave apart that play in one key and on one beat, so they share partials."""
    time, partials = np.arange(11_025) / 22_050, np.arange(1, 7)[:, None]
    envelope = np.minimum(50 * np.minimum(time, time[::-1]), 1) * np.exp(-3 * time)

    def note(octave):
        pitch = 110 * 2 ** (octave + rng.choice([0, 2, 4, 5, 7, 9, 11]) / 12)
        phases = 2 * np.pi * (pitch * partials * time + rng.random(partials.shape))
        return envelope * (np.sin(phases) / partials).sum(axis=0)

    return np.array([np.concatenate([note(q) for _ in range(8)]) for q in range(count)])


@pytest.mark.parametrize("size", [(2, 2), (2, 3), (2, 4), (3, 4), (3, 6), (4, 2), (8, 10)])
def test_speech_is_counted_and_located(size):
    for seed in range(3):
        sources, mixing = speech(seed, *size)
        assert worst_degrees(mixing, single_source(mixing @ sources).mixing) < 2


@pytest.mark.parametrize("size", [(2, 1), (2, 3), (3, 2), (3, 5)])
def test_noise_is_not_a_source(size, rng):
    for seed in range(3):
        sources, mixing = speech(seed, *size)
        x, _ = add_noise(mixing @ sources, rng.standard_normal((size[0], 32_000)), 20)
        assert worst_degrees(mixing, single_source(x).mixing) < 2


def test_music(rng):
    counts = []
    for _ in range(10):
        mixing = random_mixing(rng, 2, 3, 15)
        x = mixing @ melodies(rng, 3)
        assert worst_degrees(mixing, single_source(x, n_sources=3).mixing) < 1
        with suppress(CountUnsettled):
            counts.append(single_source(x).n_sources)
    assert counts.count(3) >= 8


@pytest.mark.parametrize("rate", [8000, 44_100, 96_000])
def test_any_rate(rate):
    sources, mixing = speech(0, 2, 3)
    x = resample_poly(mixing @ sources, rate, 16_000, axis=1)
    assert worst_degrees(mixing, single_source(x).mixing) < 1


def test_columns_five_degrees_apart():
    mixing = pan(20, 25, 80)
    assert worst_degrees(mixing, single_source(mixing @ speech(0, 2, 3)[0]).mixing) < 1


def test_a_speaker_who_talks_for_two_seconds_of_two_minutes(rng):
    clips = speech_sources(rng, load_corpus(None), 19)
    sources = np.zeros((3, 60 * 32_000))
    sources[:2] = [clips[rng.integers(9, size=60) + 9 * q].ravel() for q in range(2)]
    sources[2, 1_234_567 : 1_234_567 + 32_000] = clips[18]
    mixing = random_mixing(rng, 2, 3, 15)
    assert worst_degrees(mixing, single_source(mixing @ sources).mixing) < 1


def test_rounding_silence_and_splices_are_not_sources():
    sources, mixing = speech(1, 3, 2)
    x = np.pad(np.tile(np.round(1000 * mixing @ sources), 4), [(0, 0), (50_000, 400_000)])
    assert worst_degrees(mixing, single_source(x).mixing) < 1


@settings(max_examples=10)
@given(st.floats(-9, 9), st.floats(-3, 3), st.permutations(range(3)))
def test_columns_follow_the_channels_gains_and_order(scale, gain, order):
    sources, mixing = speech(0, 3, 4)
    change = (10**scale * np.diag([1, -1, 10**gain]))[order]
    found = np.linalg.solve(change, single_source(change @ mixing @ sources).mixing)
    assert worst_degrees(mixing, found) < 2


@pytest.mark.parametrize("count", [1, 4, 7])
def test_a_given_count_is_kept(count):
    sources, mixing = speech(0, 3, 4)
    found = ubss.identify(mixing @ sources, method="single_source", n_sources=count)
    gram = found.mixing.T @ found.mixing
    np.testing.assert_allclose(gram.diagonal(), np.ones(count))
    assert np.abs(np.triu(gram, 1)).max() < 1 - 1e-6
    assert np.sum(np.abs(mixing.T @ found.mixing).max(axis=1) > 0.999) == min(count, 4)
    assert len(json.loads(json.dumps(found.diagnostics))["evidence"]) == count


@pytest.mark.parametrize("n_sensors", [2, 3])
def test_steady_sources_are_not_counted(n_sensors, rng):
    for sources in rng.standard_normal((4, 20_000)), ar_sources(rng, 4, 20_000)[0]:
        with pytest.raises(CountUnsettled, match="n_sources"):
            single_source(random_mixing(rng, n_sensors, 4) @ sources)


def test_a_source_that_never_sounds_alone_leaves_the_count_open():
    sources, _ = speech(0, 3, 2)
    hidden = 0.5 * hilbert(sources[0]).imag  # sounds wherever the first one does
    with pytest.raises(CountUnsettled, match="unexplained"):
        single_source(np.array([sources[0], sources[1], hidden + 0.2 * sources[1]]))


def test_a_hidden_source_within_the_span_of_the_others_leaves_the_count_open():
    sources, _ = speech(0, 3, 4)
    hidden = hilbert(sources.sum(axis=0)).imag / 2
    mixing = np.array([[1, 0, 0, 0.6, 0.7], [0, 1, 0, 0.6, -0.7], [0, 0, 1, 0.5, 0]])
    assert single_source(mixing[:, :4] @ sources).n_sources == 4
    with pytest.raises(CountUnsettled):
        single_source(mixing @ np.vstack([sources, hidden]))


def test_too_short(rng):
    x = rng.standard_normal((2, 32))
    with pytest.raises(CountUnsettled, match="n_sources"):
        single_source(x)
    with pytest.raises(Declined, match="ask for fewer"):
        single_source(x, n_sources=3)


def test_a_source_that_is_never_very_pure_survives_a_long_recording():
    for seed in range(2):
        sources, mixing = speech(seed, 3, 6)
        x = np.tile(mixing @ sources[:, :31_991], 40)
        assert worst_degrees(mixing, single_source(x, n_sources=6).mixing) < 3


@pytest.mark.parametrize("size", [(2, 3), (6, 6)])
def test_the_clicks_of_notes_that_start_together_are_no_sources(size):
    time = np.arange(4000)
    for seed in range(3):
        rng = np.random.default_rng(seed)
        phases = 0.086 * 2 ** rng.uniform(0, 2, (size[1], 12, 1)) * time
        notes = sum(np.sin(k * phases + rng.uniform(0, 7, (size[1], 12, 1))) / k for k in (1, 2, 3))
        mixing = random_mixing(rng, *size, 15)
        x = mixing @ (notes * np.exp(-time / 2700)).reshape(size[1], -1)
        assert worst_degrees(mixing, single_source(x).mixing) < 1


def test_hum_is_a_source():
    sources, _ = speech(0, 2, 3)
    mixing = pan(15, 45, 75, 120)
    hum = 0.5 * sources.std() * np.sin(2 * np.pi * 50 / 16_000 * np.arange(sources.shape[1]))
    assert worst_degrees(mixing, single_source(mixing @ np.vstack([sources, hum])).mixing) < 2
