"""Detect delays and reverberation, which the instantaneous model does not describe.

Independent sources under a real matrix have real cross-spectra, so the imaginary part in one frame
says nothing about that in another. Delays and echoes give it a pattern that persists: a smooth one
for short delays, and one that changes from bin to bin for long delays and reverberation.
"""

from collections.abc import Iterator

import numpy as np
import scipy  # which loads scipy.fft when it is first used

from ubss.dsp.excerpt import excerpt, half_overlapping
from ubss.dsp.stft import hann
from ubss.preprocess.stuck import find_clipping

_BANDS = 16
_SIGNIFICANT = 6.5  # standard errors
# A delay that turns the phase by φ has a size of up to sin(φ) / 2. Sampled drums that strike
# together repeat a fine pattern by chance, so that one must be larger.
_LARGE = 0.02, 0.035
_MIN_SAMPLES = 1024


def measure_delays(x: np.ndarray) -> float:
    """The size of the delays that x (M, N) shows beyond chance, or 0 if none matter."""
    size = _shown(x, mute_peaks=False) if x.shape[1] >= _MIN_SAMPLES else 0.0
    # Clipping bends each channel differently, which on a voice can pass for a delay.
    return min(size, _shown(x, mute_peaks=True)) if size and find_clipping(x).any() else size


def _shown(x: np.ndarray, mute_peaks: bool) -> float:
    patterns = zip(_evidence(x, mute_peaks), _LARGE, strict=True)
    return max(size * (score > _SIGNIFICANT and size > large) for (score, size), large in patterns)


def _evidence(x: np.ndarray, mute_peaks: bool) -> Iterator[tuple[float, float]]:
    """The score and size of the smooth pattern, and then of the fine one."""
    octave = 2 ** int(np.log2(x.shape[1]))
    stretch, frame = min(octave // 4, 2048), min(octave // 32, 256)
    stretches = excerpt(x, stretch, mute_peaks).astype(np.float32)
    fine, power = _imaginary_parts(stretches)
    unlike, tonal = _unlike(power)
    per = stretch // frame  # as many frames as lead up to the next stretch
    frames = half_overlapping(stretches, frame)[:, :, :per]
    smooth, _ = _imaginary_parts(frames.reshape(len(frames), -1, frame))
    pairs = max(unlike.sum(axis=(1, 2)).max(), 1)
    # Held notes make a stretch's frames count as one, and a loop repeats its chance pattern.
    held, looped = 1 + (per - 1) * tonal, 1 + 2 * tonal
    products = _products(smooth.mean(axis=2)) * unlike.repeat(per, 1).repeat(per, 2)
    # One click spans all bands, so here only the frames count as independent.
    yield _score(products.sum(axis=0)) / held, _size(products, pairs * per**2) / looped
    products = _products(fine.reshape(*fine.shape[:2], -1)) * unlike
    yield _score(products) / looped, _size(products, pairs * fine.shape[2]) / looped


def _imaginary_parts(frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Im(xᵢ xⱼ*) / ‖x‖² of frames (R, T, L) as (bands, T, bins, pairs), and ‖x‖² alike."""
    spectra = scipy.fft.rfft(frames * hann(frames.shape[2]).astype(frames.dtype))[..., 1:]
    spectra = spectra.reshape(*spectra.shape[:2], _BANDS, -1).swapaxes(1, 2)
    power = (spectra.real**2 + spectra.imag**2).sum(axis=0)
    # Floors mute the bins that hold only the leakage of a louder one, or only noise.
    power += 1e-5 * power.max(axis=(0, 2), keepdims=True) + 1e-20
    noise = 4 * np.median(power[:, :: 1 + power.shape[1] // 16])
    weight = 1 / (power + noise)
    weight /= np.sort((power * weight).mean(axis=(1, 2)))[-3]
    i, j = np.triu_indices(len(frames), 1)
    return np.moveaxis((spectra[i] * spectra[j].conj()).imag * weight, 0, -1), power


def _unlike(power: np.ndarray) -> tuple[np.ndarray, float]:
    """Pairs of stretches with different partials, (bands, S, S), and the share whose notes recur.

    Two sources that hold or repeat one note stay in step, just as one delayed source does. So
    stretches that are close in time, or whose spectra have the same fine structure, prove nothing.
    """
    level = np.log(power)
    fine = level[..., 2:] - level[..., :-2]
    fine -= fine.mean(axis=2, keepdims=True)
    fine /= np.linalg.norm(fine, axis=2, keepdims=True) + 1e-20
    likeness = _products(fine)
    chance = 1.7 * fine.shape[2] ** -0.5
    overall = np.sort(likeness, axis=0)[-4:].mean(axis=0) - chance
    count = len(overall)
    tonal = (np.triu(overall, 2) > 0.35).any(axis=1).sum() / max(count - 2, 1)
    return np.triu((likeness < 0.4) & (overall < 0.3), 2 + count // 8), float(tonal)


def _products(vectors: np.ndarray) -> np.ndarray:
    return vectors @ vectors.swapaxes(1, 2)


def _score(terms: np.ndarray) -> float:
    """The sum of terms, in standard errors of a sum with random signs."""
    return float(terms.sum() / (np.linalg.norm(terms) + 1e-30))


def _size(products: np.ndarray, count: int) -> float:
    """The pattern's size in the third strongest band, since a shared partial fills one or two."""
    return float(np.sqrt(max(np.sort(products.sum(axis=(1, 2)))[-3] / count, 0)))
