"""Tell instruments apart in a room, by giving each of their notes to a direct path.

Held notes do not rise and fall together across frequencies as a voice does, but they recur. So the
spectrogram is factorised into notes, and each note finds its direction at its onsets, over all its
partials. Notes and covariances are then fitted together, as in the multichannel factorisation of
Sawada, Kameoka, Araki and Ueda (2013), with the magnitudes

    √v_q(t, f) = Σ_k z_qk H_tk W_kf.

That has many maxima, so it is done from several factorisations, which check one another.
"""

from typing import NamedTuple

import numpy as np
import scipy  # which loads its modules when they are first used

from ubss.dsp.onsets import onsets
from ubss.dsp.stft import stft
from ubss.models.spectral import hermitian as h
from ubss.models.spectral.arrivals import Arrivals, cover
from ubss.models.spectral.calibration import root_hann
from ubss.models.spectral.room import Room, pooled_whitening

BINS = 512  # the lowest ones, which reach 4 kHz
_LINE = 9  # bins over which a line is spread to give the envelope
_HOLDING = (11, 7)  # more than one voice reaches, and more than several do
_PITCHES = (5, 130)  # bins between which the combs' fundamentals lie: 40 Hz to 1 kHz
_ITERATIONS = (25, 15)  # of the factorisation alone, and with the covariances
_NEARBY = 31  # bins that are whitened together, since one bin may hold one note alone
_SHARPNESS = 20  # of a note's first shares, per unit of its fit to a path
_SPREAD = 0.5  # of a covariance around its path, at first
_TINY = np.float32(1e-9)


class Notes(NamedTuple):
    """A factorisation of magnitudes (T, F) into `courses` (T, K) and `spectra` (K, F)."""

    courses: np.ndarray
    spectra: np.ndarray


def measure_holding(channel: np.ndarray, sparsest: float) -> float:
    """How far `channel` (N,) keeps to fixed pitches for many cycles, whatever its sampling rate.

    If it does, its mean spectrum at the `sparsest` window has lines, and they lie in high bins.
    """
    window = 2 * scipy.fft.next_fast_len(round(sparsest / 2), real=True)
    sizes = np.abs(stft(channel, root_hann(window), window // 2))
    mean = sizes.mean(axis=0) + _TINY
    envelope = scipy.ndimage.uniform_filter1d(mean, _LINE)
    lines = (np.abs(mean - envelope).sum() / mean.sum()) ** 2 - 1 / len(sizes)  # beyond chance
    cycles = np.exp(np.average(np.log1p(np.arange(len(mean))), weights=mean))
    return float(lines * cycles)


def is_music(holding: float, n_sources: int) -> bool:
    """Whether so many sources are instruments. One voice alone keeps to its pitch more than two."""
    return holding > _HOLDING[n_sources > 1]


def separate_notes(raw: np.ndarray, window: int, n_sources: int) -> tuple[np.ndarray, float]:
    """The images (Q, M, T, F) in spectra (2, M, T, F) with a hop of a quarter `window`.

    Also returns how well the factorisations agree: an image's power over its variance between
    them, in dB, on average.
    """
    power = h.mean_power(raw)
    sizes = np.sqrt(power)
    white = pooled_whitening(raw, _NEARBY)
    spectra = h.multiply(white, raw)
    weights = onsets(power, 2) * power.mean(axis=0) ** np.float32(0.1)
    products = np.array([h.outer_products(each) for each in (raw, spectra)])
    found = []
    for start in _combs(sizes, 72), _partials(sizes, 56), _combs(sizes, 57):
        notes = _factorise(sizes, start)
        paths, shares = _assign(notes, power, weights, products, white, window, n_sources)
        room = Room.of(white, h.regular(paths.covariances(white, window), _SPREAD))
        room, variances = _fit(room, spectra, notes, shares)
        found.append(np.array([*room.means(spectra, variances)]))
    images = _in_one_order(np.array(found))
    mean = images.mean(axis=0)
    spread = images.var(axis=0, ddof=1).sum(axis=(1, 2, 3))
    powers = (np.abs(mean) ** 2).sum(axis=(1, 2, 3))
    return mean, float(np.mean(10 * np.log10((powers + _TINY) / (spread + _TINY))))


def _combs(sizes: np.ndarray, count: int) -> Notes:
    """Notes with harmonic spectra, at even steps of pitch."""
    orders = np.arange(sizes.shape[1]) / np.geomspace(*_PITCHES, count)[:, None]
    teeth = np.cos(np.pi * orders) ** 16 * (orders > 0.5) + 0.05
    return Notes(
        np.ones((len(sizes), count), np.float32), teeth.astype(np.float32) * sizes.mean(axis=0)
    )


def _partials(sizes: np.ndarray, count: int) -> Notes:
    """Notes that come and go with the strongest peaks of the mean spectrum."""
    mean = sizes.mean(axis=0)
    peaks = np.argsort(-mean * (mean == scipy.ndimage.maximum_filter1d(mean, 3)))[:count]
    courses = sizes[:, peaks] + mean[peaks] / 10
    total = courses.sum(axis=1, keepdims=True)
    return Notes(courses, courses.T @ (sizes / total) / courses.sum(axis=0)[:, None])


def _factorise(sizes: np.ndarray, start: Notes) -> Notes:
    """Multiplicative updates for the Kullback-Leibler divergence from `sizes` (T, F)."""
    courses, spectra = start
    for _ in range(_ITERATIONS[0]):
        courses = courses * (sizes / (courses @ spectra) @ spectra.T) / spectra.sum(axis=1) + _TINY
        ratios = courses.T @ (sizes / (courses @ spectra)) / courses.sum(axis=0)[:, None]
        spectra = spectra * ratios + _TINY
    return Notes(courses, spectra)


def _assign(
    notes: Notes,
    power: np.ndarray,
    weights: np.ndarray,
    products: np.ndarray,
    white: np.ndarray,
    window: int,
    count: int,
) -> tuple[Arrivals, np.ndarray]:
    """The `count` paths that suit the notes' onsets best, and their shares z (Q, K) of each."""
    courses, spectra = notes
    loudness = np.sqrt(np.vecdot(courses.T @ (power / (courses @ spectra)), spectra))
    rises = (np.roll(courses, -1, axis=0) - np.roll(courses, 1, axis=0)).clip(0) + courses / 30
    rises, spectra = rises**2, spectra**2
    weighted = products * (weights / (rises @ spectra + _TINY**3))[:, None, None]
    own, seen = np.tensordot(rises, weighted, (0, 1)).swapaxes(0, 1) * spectra[:, None, None]
    own /= np.einsum("kmmf->k", own)[:, None, None, None]
    fits = Arrivals.of(own, window).fits(seen, white, window).T
    fits = fits[cover((fits - 1 / white.shape[1]).clip(0) ** 2 * loudness, count)]
    for _ in range(3):
        shares = scipy.special.softmax(_SHARPNESS * fits, axis=0)
        paths = Arrivals.of(np.tensordot(shares * loudness, own, 1), window)
        fits = paths.fits(seen, white, window).T
    return paths, scipy.special.softmax(_SHARPNESS * fits, axis=0)


def _fit(
    room: Room, observed: np.ndarray, notes: Notes, shares: np.ndarray
) -> tuple[Room, np.ndarray]:
    """Update the room, the notes and their `shares` on every other frame. Returns the variances.

    Each factor moves towards where a source's power, as the filter finds it, is the expected one.
    """
    halved, z = observed[:, :, ::2].copy(), shares[:, None]
    courses, spectra = notes.courses[::2], notes.spectra
    for _ in range(_ITERATIONS[1]):
        own = z * courses
        model = own @ spectra + 100 * _TINY
        room, sizes, expected = room.refit(halved, model**2)
        both = np.array([sizes * np.sqrt(expected) / model, expected])
        by_frame = both @ spectra.T
        spectra = spectra * np.sqrt(_ratio((own.mT @ both).sum(axis=1))) + _TINY
        step = np.sqrt(_ratio((by_frame * z).sum(axis=1)))
        z = z * _ratio((by_frame * courses).sum(axis=2, keepdims=True)) + 1000 * _TINY
        courses = courses * step + _TINY
    courses = courses.repeat(2, axis=0)[: observed.shape[2]]
    courses[1:-1] = (courses[1:-1] + courses[2:]) / 2
    return room, ((z * courses) @ spectra + 100 * _TINY) ** 2


def _ratio(pair: np.ndarray) -> np.ndarray:
    return pair[0] / (pair[1] + _TINY**2)


def _in_one_order(images: np.ndarray) -> np.ndarray:
    """Several estimates (S, Q, ...) of the images, in the order of the most typical one."""
    flat = images.view(np.float32).reshape(*images.shape[:2], -1)
    likeness = flat[:, None] @ flat.mT
    orders = np.array(
        [[scipy.optimize.linear_sum_assignment(-each)[1] for each in row] for row in likeness]
    )
    typical = np.take_along_axis(likeness, orders[..., None], 3).sum(axis=(1, 2, 3)).argmax()
    return images[np.arange(len(images))[:, None], orders[typical]]
