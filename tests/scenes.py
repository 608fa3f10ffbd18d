"""Matrices, sources and mixtures that the tests of several modules share."""

import numpy as np
from scipy.signal import lfilter

from ubss.signals.ar import ar_sources
from ubss.signals.example import RATE
from ubss.signals.mixing import add_noise, mix, random_mixing
from ubss.signals.sparse import sparse_sources
from ubss.signals.speech import load_corpus, speech_sources

WIDE = np.array([[0.95, 0.7, -0.3], [0.3, 0.7, 0.95]])
PANNING = np.array([[0.97, 0.64, -0.17], [0.26, 0.77, 0.98]])
SQUARE = np.array([[1, 0.5, -0.3], [0.2, 1, 0.6], [-0.5, 0.3, 1]])


def pan(*degrees):
    """A matrix of two sensors, with a unit column at each angle."""
    return np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])


def delayed(sources, delays):
    """Images (Q, M, N) for delays (Q, M) in samples, fractional ones too."""
    turns = np.exp(-2j * np.pi * np.array(delays)[..., None] * np.fft.rfftfreq(sources.shape[1]))
    return np.fft.irfft(turns * np.fft.rfft(sources)[:, None])


def resonances(rng, centres, n_samples, radius=0.9):
    """Noise through one pair of poles for each of `centres`, in radians a sample."""
    poles = [[1, -2 * radius * np.cos(centre), radius**2] for centre in centres]
    return np.array([lfilter([1], each, rng.standard_normal(n_samples)) for each in poles])


def ar_scene(seed, n_sensors=3, n_sources=5, n_samples=5000, order=10):
    """A clean mixture, its matrix, its AR sources and their models."""
    rng = np.random.default_rng(seed)
    sources, ar = ar_sources(rng, n_sources, n_samples, order)
    mixing = random_mixing(rng, n_sensors, n_sources)
    return mixing @ sources, mixing, sources, ar


def speech_scene(seed, n_sensors=3, n_sources=5, *, min_angle):
    """Shipped clips, and a matrix to mix them with."""
    rng = np.random.default_rng(seed)
    sources = speech_sources(rng, load_corpus(None), n_sources)
    return sources, random_mixing(rng, n_sensors, n_sources, min_angle)


def sparse_mixture(rng, mixing, snr, lengths=(), sparsity=0.8, amplitudes="gaussian", n=10_000):
    """A mixture of spikes, and the variance of its noise. An `snr` of None adds none."""
    sources = sparse_sources(rng, len(lengths) or mixing.shape[1], n, sparsity, amplitudes)
    clean = mix(mixing, sources, lengths)
    if snr is None:
        return clean, 0.0
    return add_noise(clean, rng.standard_normal(clean.shape), snr, per_channel=False)


def chords(rng, n_sources, n=64_000):
    """Each source holds a random note of twenty partials for half a second at a time."""
    pitch = 110 * 2 ** (rng.integers(24, size=(n_sources, n // 8000)).repeat(8000, axis=1) / 12)
    phase = 2 * np.pi * np.cumsum(pitch, axis=1) / RATE
    return sum(np.sin(k * phase + rng.uniform(0, 6, (n_sources, 1))) / k for k in range(1, 19))
