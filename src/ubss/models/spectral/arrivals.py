"""The direct paths of sources, from the cross-correlations of frames, with no geometry given.

The correlations have the phase transform of Knapp and Carter (1976). They weight the bins whose
power is rising, since a sound's direct path arrives before its reflections.
"""

from typing import NamedTuple

import numpy as np
import scipy  # which loads scipy.fft when it is first used

from ubss.dsp.stft import stft
from ubss.models.spectral import hermitian as h
from ubss.models.spectral.calibration import root_hann

_BINS = 513  # which reach 8 kHz in frames of 64 ms
_FINE = 4  # lags per sample
_REACH = 8  # a frame is this many times as long as the longest delay
_INVERTED = np.float32(0.8)
_ERROR = 0.003  # of a measured path, as a share of its power
_TINY = np.float32(1e-20)


class Arrivals(NamedTuple):
    """Each source's `delays` (Q, M) in samples behind channel 1, and signed `gains` (Q, M)."""

    delays: np.ndarray
    gains: np.ndarray

    @classmethod
    def of(cls, covariances: np.ndarray, window: int) -> "Arrivals":
        """The strongest paths in packed `covariances` (Q, M, M, F), at the lowest F frequencies."""
        cross = covariances[:, 1:, 0] + 1j * covariances[:, 0, 1:]
        values = _correlations(cross, window)
        at = _peaks(values[..., 1:-1])[..., None] + 1
        left, top, right = np.moveaxis(np.take_along_axis(values, at + np.arange(-1, 2), -1), -1, 0)
        vertex = ((right - left) / (2 * (2 * top - left - right) + _TINY)).clip(-1, 1)
        delays = (at[..., 0] + vertex - values.shape[-1] // 2) / _FINE
        gains = np.sqrt(np.einsum("qmmf->qm", covariances) + _TINY)
        gains[:, 1:] = np.copysign(gains[:, 1:], top)
        return cls(np.pad(delays, ((0, 0), (1, 0))), gains)

    def covariances(self, whitening: np.ndarray, window: int) -> np.ndarray:
        """The paths' packed covariances (Q, M, M, F) behind `whitening` (F, M, M), of trace 1."""
        turns = np.arange(len(whitening))[:, None] / window * self.delays[:, None]
        steering = self.gains[:, None] * np.exp(-2j * np.pi * turns)
        vectors = np.einsum("fij,qfj->qfi", whitening, steering)
        packed = h.pack(vectors[..., None] * vectors[..., None, :].conj())
        return h.regular(packed, 0) / whitening.shape[1]

    def fits(self, covariances: np.ndarray, whitening: np.ndarray, window: int) -> np.ndarray:
        """The share (K, Q) of whitened `covariances` (K, M, M, F) that lies along each path."""
        paths = self.covariances(whitening, window)
        along = np.tensordot(h.doubled(covariances), paths, ((1, 2, 3), (1, 2, 3)))
        return along / (np.einsum("kmmf->k", covariances)[:, None] + _TINY)


def for_paths(whitening: np.ndarray) -> np.ndarray:
    """The matrices (F, M, M) that take a measured path to the likeliest true one, whitened.

    The `whitening` itself would blow up the path's error where the recording is nearly empty.
    """
    errors = _ERROR * whitening @ whitening.mT.conj()
    return np.linalg.solve(np.eye(whitening.shape[1]) + errors, whitening)


def path_spectra(x: np.ndarray, window: int) -> np.ndarray:
    """The spectra (M, T, F) of x (M, N) in which paths are sought, with a hop of half `window`."""
    return stft(x, root_hann(window), window // 2)[..., :_BINS]


def candidates(spectra: np.ndarray, weights: np.ndarray, window: int, count: int) -> np.ndarray:
    """Group the frames of spectra (M, T, F) by their paths, as memberships (count, T).

    Each frame proposes its delays and levels. Those are kept that between them agree best with all
    frames, so a reflection, which sounds in the same frames as its source, adds little.
    """
    power = spectra.real**2 + spectra.imag**2 + _TINY
    phases = spectra / np.sqrt(power)
    weights = weights / np.sqrt(weights.sum(axis=1, keepdims=True))
    agreement = np.zeros((len(weights),) * 2, np.float32)
    for channel in range(1, len(spectra)):
        values = _correlations(phases[channel] * phases[0].conj() * weights, window)
        tilts = np.vecdot((power[channel] - power[0]) / (power[channel] + power[0]), weights)
        own = (tilts / weights.sum(axis=1)).clip(-0.99, 0.99)[:, None]
        along = values.T[_peaks(values)]
        agreement += np.sqrt(1 - own**2) * np.sign(np.diag(along))[:, None] * along + own * tilts
    agreement = agreement.clip(0) ** 2
    kept = agreement[cover(agreement, count)]
    return kept * (kept == kept.max(axis=0))


def _correlations(cross: np.ndarray, window: int) -> np.ndarray:
    """Σ_f Re(c e^{iωτ}) of cross-spectra c (..., F), for lags τ on both sides of 0."""
    full = scipy.fft.irfft(cross, _FINE * window, norm="forward")
    reach = _FINE * window // _REACH
    return np.concatenate([full[..., -reach:], full[..., :reach]], axis=-1) / 2


def _peaks(values: np.ndarray) -> np.ndarray:
    """Where correlations peak. A trough counts if it is clearly greater: a channel is inverted."""
    return np.maximum(values, -_INVERTED * values).argmax(axis=-1)


def cover(values: np.ndarray, count: int) -> list[int]:
    """Rows of `values` whose column-wise maxima have a great sum: greedily, in three rounds."""
    chosen: list[int] = []
    for turn in range(3 * count):
        chosen = chosen[1:] if turn >= count else chosen
        reached = values[chosen].max(axis=0, initial=0)
        chosen.append(int(np.maximum(values, reached).sum(axis=1).argmax()))
    return chosen
