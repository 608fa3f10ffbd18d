import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import fftconvolve

import ubss
from tests.scenes import delayed
from ubss.preprocess.delays import measure_delays
from ubss.preprocess.lags import find_lags
from ubss.signals.ar import ar_sources
from ubss.signals.mixing import LUENGO_12, LUENGO_12_LENGTHS, add_noise, mix, random_mixing
from ubss.signals.sparse import sparse_sources
from ubss.signals.speech import load_corpus, speech_sources
from ubss.survey import Survey

PANNED = np.array([[0.95, 0.7, 0.3], [0.3, 0.7, 0.95]])


def melodies(rng, count):
    """Synthesised notes from one scale, on one beat: sources that share their partials."""
    pitches = 220 * 2 ** (rng.choice([0, 2, 4, 7, 9, 12], (count, 8, 1)) / 12)
    time = np.arange(4000) / 16_000
    notes = sum(np.sin(2 * np.pi * k * pitches * time) / k for k in range(1, 7))
    return (notes * np.exp(-6 * time)).reshape(count, -1)


KINDS = {
    "ar": lambda rng, count: ar_sources(rng, count, 5000)[0],
    "sparse": lambda rng, count: sparse_sources(rng, count, 10_000, rng.uniform(0.5, 0.99)),
    "speech": lambda rng, count: speech_sources(rng, load_corpus(None), count),
    "looped speech": lambda rng, count: np.tile(KINDS["speech"](rng, count), 3),
    "music": melodies,
    "tones": lambda rng, count: np.sin(rng.uniform(0.01, 1, (count, 1)) * np.arange(8000)),
}


@pytest.mark.parametrize("kind", KINDS)
@given(
    seed=st.integers(0, 10**6),
    size=st.sampled_from([(2, 2), (2, 3), (3, 2), (3, 5), (4, 8)]),
    snr=st.sampled_from([0, 10, 30, 300]),
    length=st.sampled_from([40, 1100, None, None]),
)
def test_instantaneous_mixtures_pass(kind, seed, size, snr, length):
    rng = np.random.default_rng(seed)
    x = random_mixing(rng, *size) @ KINDS[kind](rng, size[1])[:, :length]
    x = add_noise(x, rng.standard_normal(x.shape), snr)[0]
    assert not measure_delays(x)
    assert not find_lags(x).any()


@pytest.mark.parametrize("kind", ["ar", "sparse", "speech"])
@pytest.mark.parametrize("delays", [(-0.9, 0.2, 0.7), (-2, 0, 3), (25, -11, 40)])
def test_spaced_microphones_are_found(rng, kind, delays):
    images = delayed(KINDS[kind](rng, 3), np.outer(delays, [0, 1]))
    x = np.einsum("mq,qmn->mn", PANNED, images)
    assert measure_delays(add_noise(x, rng.standard_normal(x.shape), 30)[0])


@pytest.mark.parametrize("tail_db", [0, -10])
def test_reverberation_is_found(rng, tail_db):
    responses = rng.standard_normal((2, 3, 4000)) * np.exp(-np.arange(4000) / 700)
    responses *= 10 ** (tail_db / 20) * 0.7 / np.linalg.norm(responses, axis=2, keepdims=True)
    responses[..., 0] = PANNED
    assert measure_delays(fftconvolve(responses, KINDS["speech"](rng, 3)[None], axes=2).sum(axis=1))


def test_convolutive_sparse_mixtures_are_pointed_to_their_option(rng):
    x = mix(LUENGO_12, sparse_sources(rng, 2, 5000, 0.8), LUENGO_12_LENGTHS)
    with pytest.raises(ubss.Declined, match="convolutive=True"):
        Survey(x).refuse_delays()


@pytest.mark.parametrize("lag", [-1500, 40, 2000])
def test_a_channel_that_started_late_is_named(rng, lag):
    x = PANNED @ KINDS["speech"](rng, 3)
    x[1] = np.roll(x[1], lag)
    with pytest.raises(ubss.Declined, match=f"channel 2 lags channel 1 by {lag} samples"):
        Survey(x).refuse_delays()


@pytest.mark.parametrize("limit", [1, 2, 3])
def test_clipping_is_no_delay(rng, limit):
    # Like a voice, pulses that ring differ from their reverse, so clipping shifts their phase.
    ringing = np.sin(0.3 * np.arange(200)) * np.exp(-np.arange(200) / 15)
    pulses = sparse_sources(rng, 3, 64_000, 0.995) * np.arange(1, 4)[:, None] ** 3
    x = PANNED @ fftconvolve(pulses, ringing[None], "same")
    x = x.clip(-limit * x.std(), limit * x.std())
    assert not measure_delays(x)
