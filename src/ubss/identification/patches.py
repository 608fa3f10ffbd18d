"""Patches of the spectrogram in which one source sounds alone, and their directions.

There the real part of the channels' covariance has rank one. Two sources at one frequency give it
rank two unless they are also in phase.
"""

from typing import NamedTuple

import numpy as np
from scipy.fft import next_fast_len

from ubss.core.stft import hann, stft
from ubss.core.survey import excerpt, survey

_FRAMES, _BINS = 3, 3  # a patch
_CELL_FRAMES, _CELL_BINS = 2, 4  # overlapping patches err together, so a cell gives only its best
_BLOCK = 64  # frames in memory at a time; the cells of a long recording grow to this length
_ROWS = 128  # they grow once there are more than this many in time
_FLOOR = 1e-5  # power, over the mean, that is added to every residual: rounding is not a source
_LEAST = 1e-6  # single precision resolves no smaller spread
_MOST = 0.1
_OVERLAP = 2
_SCALE = 1.0
_WHITEN = 2


class Patches(NamedTuple):
    """Patches from the purest on, in coordinates where a typical one is isotropic.

    Attributes
    ----------
    directions : (P, R) unit vectors, with R the rank of the mixture.
    spreads : (P,) power off the direction over power along it, which is a squared angle.
    basis : (M, R) takes a direction back to the channels.
    window : length of the frames in samples.
    """

    directions: np.ndarray
    spreads: np.ndarray
    basis: np.ndarray
    window: int


def find_patches(x: np.ndarray) -> Patches:
    """The purest patches from all of x (M, N), in memory that does not hold its spectrogram."""
    level, length, _ = survey(x)
    hop = next_fast_len(round(_SCALE * length / _OVERLAP), real=True)
    window = hann(_OVERLAP * hop)
    window /= np.linalg.norm(window)
    whitening = _whitening(excerpt(x) / level, window, hop) / level
    floor = _FLOOR * level**2 * np.sum(whitening**2)
    span = int(np.clip(2 ** np.ceil(np.log2(x.shape[1] / hop / _ROWS)), _CELL_FRAMES, _BLOCK))
    found = []
    for start in range(0, x.shape[1], _BLOCK * hop):
        block = (whitening @ x[:, start : start + (_BLOCK + 1) * hop]).astype(np.float32)
        found.append(_purest(stft(block, window, hop), span, floor))
    directions, spreads = (np.concatenate(part) for part in zip(*found, strict=True))
    order = np.argsort(spreads, kind="stable")
    return Patches(directions[order], spreads[order], np.linalg.pinv(whitening), len(window))


def _whitening(x: np.ndarray, window: np.ndarray, hop: int) -> np.ndarray:
    """A matrix (R, M) that spreads the bins of x (M, N) evenly, whatever their power."""
    powers, axes = np.linalg.eigh(x @ x.T)
    whitening = axes[:, powers > 1e-12 * powers[-1]].T
    spectra = stft((whitening @ x).astype(np.float32), window, len(window))
    bins = spectra.view(np.float32).reshape(len(spectra), -1).astype(float)
    total = np.eye(len(bins))
    for _ in range(_WHITEN):
        white = total @ bins
        weights = 1 / (np.einsum("rb,rb->b", white, white) + _FLOOR * np.sum(total**2))
        powers, axes = np.linalg.eigh((white * weights) @ white.T)
        total = (axes / np.sqrt(powers / powers[-1] + 1e-9)).T @ total
    return total @ whitening


def _purest(spectra: np.ndarray, span: int, floor: float) -> tuple[np.ndarray, np.ndarray]:
    """Directions and spreads of the best patch in each cell, `span` frames long, of (R, T, F)."""
    rank = len(spectra)
    trace, square = np.float32(_FRAMES * _BINS * floor), np.float32(0)
    for i in range(rank):
        for j in range(i + 1):
            entry = _patch_sums((spectra[i] * spectra[j].conj()).real)
            square = square + (1 if i == j else 2) * entry**2
            if i == j:
                trace = trace + entry
    purity = np.sqrt(square) / trace
    purity = np.pad(purity, [(0, -purity.shape[0] % span), (0, -purity.shape[1] % _CELL_BINS)])
    cells = purity.reshape(-1, span, purity.shape[1] // _CELL_BINS, _CELL_BINS).swapaxes(1, 2)
    cells = cells.reshape(*cells.shape[:2], -1)
    row, column = np.nonzero(cells.max(axis=2) > 1 / (1 + _MOST))
    frame, bin_ = np.divmod(cells[row, column].argmax(axis=1), _CELL_BINS)
    frame, bin_ = frame + span * row, bin_ + _CELL_BINS * column
    views = np.lib.stride_tricks.sliding_window_view(spectra, (_FRAMES, _BINS), axis=(1, 2))
    values = np.ascontiguousarray(np.moveaxis(views, 0, 2)[frame, bin_])
    values = values.view(np.float32).reshape(len(frame), rank, 2 * _FRAMES * _BINS).astype(float)
    covariance = values @ values.mT
    directions = covariance[np.arange(len(frame)), np.einsum("prr->pr", covariance).argmax(axis=1)]
    for _ in range(2):
        directions = np.einsum("prs,ps->pr", covariance, directions)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    return directions, 1 / purity[frame, bin_].astype(float) - 1 + _LEAST


def _patch_sums(values: np.ndarray) -> np.ndarray:
    """Sum (T, F) over every patch that fits."""
    values = sum(values[k : len(values) - _FRAMES + 1 + k] for k in range(_FRAMES))
    return sum(values[:, k : values.shape[1] - _BINS + 1 + k] for k in range(_BINS))
