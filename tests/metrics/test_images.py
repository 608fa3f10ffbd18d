import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mir_eval.separation import bss_eval_images
from numpy.testing import assert_allclose
from scipy import linalg, signal

import ubss
from ubss.metrics.bss import LIMIT_DB
from ubss.metrics.mir import MirEvalScorer
from ubss.signals.speech import load_corpus, speech_sources

seeds = st.integers(0, 2**32 - 1)


def table(scores):
    return np.array([scores.sdr, scores.isr, scores.sir, scores.sar])


def degrade(rng, images, level=0.2):
    errors = np.roll(images, 1, axis=0) + np.roll(images, 1, axis=1) + np.roll(images, 2, axis=2)
    return images + level * (errors + images.std() * rng.standard_normal(images.shape))


def by_definition(images, estimate, taps):
    """Least squares on explicit matrices of delayed channels."""
    delayed = [np.hstack([linalg.convolution_matrix(c, taps) for c in image]) for image in images]
    rows = []
    for own, *both in zip(delayed, images, estimate, strict=True):
        true, found = (np.pad(each, ((0, 0), (0, taps - 1))).T for each in both)
        target, explained = (a @ np.linalg.lstsq(a, found)[0] for a in (own, np.hstack(delayed)))
        pairs = [
            (true, found - true),
            (true, target - true),
            (target, explained - target),
            (explained, found - explained),
        ]
        rows.append([10 * np.log10(np.sum(a**2) / np.sum(b**2)) for a, b in pairs])
    return np.transpose(rows)


def test_speech_in_a_room_agrees_with_mir_eval(rng):
    responses = rng.standard_normal((2, 2, 1500)) * np.exp(-np.arange(1500) / 300)
    speech = speech_sources(rng, load_corpus(None), 2)[:, None, :8000]
    images = signal.fftconvolve(speech, responses, axes=2)[..., :8000]
    estimate = degrade(rng, images)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        expected = bss_eval_images(images.swapaxes(1, 2), estimate.swapaxes(1, 2), False)[:4]
    scores = ubss.bss_eval(images, estimate[::-1], permute=True)
    assert scores.permutation.tolist() == [1, 0]
    assert_allclose(table(scores), expected, rtol=0, atol=0.01)


def test_mir_eval_as_the_scorer_takes_images(rng):
    images = rng.standard_normal((2, 1, 2000))
    estimate = degrade(rng, images)
    found = table(MirEvalScorer(images).score(estimate))
    assert_allclose(found, table(ubss.bss_eval(images, estimate)), rtol=0, atol=1e-6)


@given(seeds, st.integers(1, 3), st.sampled_from([1, 3, 30]), st.sampled_from([1, 1e-3, 1e-8]))
def test_any_filter_length_follows_the_definition(seed, n_channels, taps, level):
    rng = np.random.default_rng(seed)
    images = rng.standard_normal((2, n_channels, 300))
    estimate = degrade(rng, images, level)
    found = table(ubss.bss_eval(images, estimate, filter_length=taps))
    assert_allclose(found, by_definition(images, estimate, taps), rtol=0, atol=1e-3)


@pytest.mark.parametrize("taps", [1, 5, 30])
def test_panned_images_whose_channels_are_copies_or_silent(rng, taps):
    images = np.array([[0.3, 0.9], [1, 1], [0, -2]])[..., None] * rng.standard_normal((3, 1, 600))
    estimate = degrade(rng, images)
    found = table(ubss.bss_eval(images, estimate, filter_length=taps))
    assert_allclose(found, by_definition(images, estimate, taps), rtol=0, atol=1e-3)


def test_a_wrong_gain_is_spatial_distortion(rng):
    images = rng.standard_normal((2, 2, 500))
    found = table(ubss.bss_eval(images, 1.1 * images, filter_length=8))
    assert_allclose(found.T, [[20, 20, LIMIT_DB, LIMIT_DB]] * 2)
    assert (table(ubss.bss_eval(images, images, filter_length=8)) == LIMIT_DB).all()
    assert np.isnan(ubss.bss_eval(images[0], images[1], filter_length=8).isr).all()


def test_silent_images_are_named(rng):
    images = rng.standard_normal((3, 2, 500))
    scores = ubss.bss_eval(
        images * [[[0]], [[1]], [[1]]], images * [[[1]], [[0]], [[1]]], filter_length=4
    )
    assert scores.status == ("silent reference", "silent estimate", "ok")
    assert np.isnan(table(scores)).tolist() == [[True, True, False]] * 4
