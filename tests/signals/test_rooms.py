import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from ubss.signals.rooms import convolve, delays, room


def impulses(count, n_samples, at=0):
    return np.tile(np.eye(1, n_samples, at), (count, 1))


@given(st.integers(0, 999), st.integers(2, 5), st.integers(1, 6), st.floats(0.5, 20))
def test_delays_shift_a_smooth_pulse_by_equal_steps(seed, n_sensors, n_sources, most):
    time = np.arange(400.0)
    pulses = np.tile(np.exp(-(((time - 200) / 8) ** 2)), (n_sources, 1))
    images = delays(np.random.default_rng(seed), pulses, n_sensors, max_delay=most)
    assert_allclose(images[:, 0], pulses, atol=1e-12)
    gains = images.sum(axis=2) / pulses[0].sum()
    lags = images @ time / images.sum(axis=2) - 200
    assert_allclose(lags, np.outer(lags[:, 1], range(n_sensors)), atol=1e-6)
    shifted = gains[..., None] * np.exp(-(((time - 200 - lags[..., None]) / 8) ** 2))
    assert_allclose(images, shifted, atol=1e-8)
    assert np.abs(20 * np.log10(gains)).max() <= 3 + 1e-9
    degrees = np.sort(np.degrees(np.arcsin(lags[:, 1] / most)))
    assert np.abs(degrees).max() < 75.001
    assert (np.diff(degrees) > 14.999).all()


def test_a_delay_does_not_wrap_around(rng):
    images = delays(rng, impulses(4, 256, at=255), 2, max_delay=30)
    assert np.abs(images[..., :100]).max() < 0.01


def test_convolution_is_causal_and_keeps_the_length(rng):
    sources, responses = rng.standard_normal((2, 50)), rng.standard_normal((2, 3, 70))
    images = convolve(responses, sources)
    assert_allclose(images[1, 2], np.convolve(sources[1], responses[1, 2])[:50], atol=1e-12)


def test_a_room_has_the_asked_geometry_and_reverberation():
    def responses(**options):
        return room(np.random.default_rng(1), impulses(2, 8000), 2, spacing=0.5, **options)

    near, far = (np.abs(responses(rt60=0, distance=d)).argmax(axis=2) for d in (1.0, 2.0))
    assert_allclose((far - near).mean(), 16000 / 343, atol=2)
    assert 0 < np.abs(far[:, 0] - far[:, 1]).max() <= 0.5 * 16000 / 343 + 1
    wet = responses(rt60=0.2)
    assert_allclose(np.abs(wet[..., :130]).argmax(axis=2), near, atol=1)
    left = np.cumsum((wet**2).sum(axis=(0, 1))[::-1])[::-1]  # Schroeder's backward integral
    first, last = (np.argmax(left < left[0] * 10 ** (-drop / 10)) for drop in (5, 35))
    assert 2 * (last - first) / 16000 == pytest.approx(0.2, rel=0.07)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rt60": 0.02}, "as dry as"),
        ({"rt60": 9}, "limit is 250"),
        ({"distance": 3}, "within 2.40 m"),
        ({"spacing": 6}, "within 2.40 m"),
        ({"size": [4, 4]}, "three sides"),
        ({"min_angle": 80}, "With 3 sources"),
        ({"rt60": "long"}, "must be a number"),
    ],
)
def test_an_impossible_room_is_refused(rng, options, message):
    with pytest.raises(ValueError, match=message):
        room(rng, impulses(3, 100), 2, **options)
