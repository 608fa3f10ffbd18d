"""Detect delays and reverberation, which the instantaneous model does not describe.

Independent sources under a real matrix have real cross-spectra, so the imaginary part in one frame
says nothing about that in another. Delays and echoes give it a pattern that persists.
"""

import numpy as np

from ubss.core.excerpt import excerpt
from ubss.core.stft import hann

_BANDS = 16
_SIGNIFICANT = 7.0  # standard errors
_LARGE = 0.02  # a delay that turns the phase by φ has a size of up to sin(φ) / 2
_MIN_SAMPLES = 1024


def has_delays(x: np.ndarray) -> bool:
    """Whether x (M, N) shows delays that are beyond chance, and large enough to matter."""
    if x.shape[1] < _MIN_SAMPLES:
        return False
    score, size = _persistence(x)
    return score > _SIGNIFICANT and size > _LARGE


def _persistence(x: np.ndarray) -> tuple[float, float]:
    """How surely the imaginary cross-spectra persist, in standard errors, and their size."""
    octave = 2 ** int(np.log2(x.shape[1]))
    stretch, frame = min(octave // 4, 2048), min(octave // 32, 512)
    stretches = excerpt(x, stretch).astype(np.float32)
    parts = _imaginary_parts(stretches.reshape(len(stretches), -1, frame))
    compared = _unlike(stretches).repeat(stretch // frame, 1).repeat(stretch // frame, 2)
    products = parts @ parts.transpose(0, 2, 1) * compared  # (bands, T, T)
    if not products.any():
        return 0.0, 0.0
    by_band = products.sum(axis=(1, 2)) / (compared.sum(axis=(1, 2)).max())
    # A delay shows in many bands, and a partial that two sources share in one or two.
    size = np.sqrt(max(np.sort(by_band)[-3], 0))
    return float(products.sum() / np.linalg.norm(products.sum(axis=0))), float(size)


def _spectra(frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Spectra (R, T, L/2) of frames (R, T, L), and their power (T, L/2) floored above leakage."""
    spectra = np.fft.rfft(frames * hann(frames.shape[2]).astype(frames.dtype))[..., 1:]
    power = (spectra.real**2 + spectra.imag**2).sum(axis=0)
    return spectra, power + 1e-5 * power.max(axis=1, keepdims=True) + 1e-20


def _imaginary_parts(frames: np.ndarray) -> np.ndarray:
    """Im(xᵢ xⱼ*) / ‖x‖² of frames (R, T, L), averaged in bands: (bands, T, pairs)."""
    spectra, power = _spectra(frames)
    i, j = np.triu_indices(len(frames), 1)
    parts = (spectra[i] * spectra[j].conj()).imag / power
    return parts.reshape(len(i), len(power), _BANDS, power.shape[1] // _BANDS).mean(axis=3).T


def _unlike(stretches: np.ndarray) -> np.ndarray:
    """The pairs of stretches (R, S, L) that hold different partials, by band: (bands, S, S).

    Two sources that hold or repeat one note stay in step, just as one delayed source does. So
    stretches whose spectra have the same fine structure prove nothing.
    """
    level = np.log(_spectra(stretches)[1])
    level = level.reshape(len(level), _BANDS, -1).transpose(1, 0, 2)
    fine = level[..., 2:] - level[..., :-2]
    fine -= fine.mean(axis=2, keepdims=True)
    fine /= np.linalg.norm(fine, axis=2, keepdims=True) + 1e-20
    return np.triu(fine @ fine.transpose(0, 2, 1) < 0.3, 1)
