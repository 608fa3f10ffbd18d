"""Projection on references that may be filtered.

The Gram matrix of Q references at L delays is block Toeplitz. Schur's algorithm finds, in
O(Q³L²) and without forming that matrix, the lattice filter whose backward prediction errors are
an orthogonal basis of the span. Run over the cross-correlations with an estimate, the same lattice
gives the estimate's coordinates in that basis.
"""

import numpy as np

from ubss.core.jit import kernel
from ubss.metrics.gains import Projection

_FIRST_LOAD = 1e-15  # on a unit diagonal: the size of the correlations' own rounding
_BATCH = 1 << 15  # samples transformed at a time
_TILE = 256  # columns updated at a time


class FilterSpan:
    """The sums of the references (Q, N), each through any filter of `length` taps."""

    def __init__(self, reference: np.ndarray, length: int) -> None:
        self._reference, self._length = reference, length
        lagged = _correlate(reference, reference, length)
        self._norms = np.sqrt(lagged[:, 0].diagonal())
        lagged = lagged.transpose(2, 1, 0) / (self._norms[:, None, None] * self._norms)
        self._joint = _lattice(lagged)
        self._alone = [_lattice(lagged[q : q + 1, :, q : q + 1]) for q in range(len(reference))]

    def project(self, estimate: np.ndarray) -> Projection:
        """Project estimates (E, N)."""
        lagged = _correlate(self._reference, estimate, self._length)
        inner = lagged[:, 0].copy()
        lagged /= self._norms[:, None, None]
        target = [_energies(lattice, lagged[q : q + 1]) for q, lattice in enumerate(self._alone)]
        return Projection(inner, np.array(target), _energies(self._joint, lagged))


def _correlate(a: np.ndarray, b: np.ndarray, length: int) -> np.ndarray:
    """Σₙ a[i, n] b[j, n + lag] as (I, length, J), by overlap-save in bounded memory."""
    size = 1 << (4 * max(length, 64) - 1).bit_length()
    hop = size - length
    cross = np.zeros((len(a), len(b), size), complex)[..., : size // 2 + 1].copy()
    for start in range(0, a.shape[1], hop):
        first = np.fft.rfft(a[:, start : start + hop], size)
        second = np.fft.rfft(b[:, start : start + size], size)
        cross += first.conj()[:, None] * second
    return np.fft.irfft(cross)[..., :length].transpose(0, 2, 1).copy()


def _lattice(lagged: np.ndarray) -> np.ndarray:
    """The stages (L, 3, Q, Q) for correlations (Q, L, Q): Σₙ s[i, n] s[j, n − lag], unit at 0.

    Duplicate, band-limited or very short references make the Gram matrix singular. Its diagonal
    is then loaded, by about the least amount that lets the recursion finish.
    """
    n_sources, length, _ = lagged.shape
    stages = np.zeros((length, 3, n_sources, n_sources))
    load = _FIRST_LOAD
    while True:
        loaded = lagged.copy().reshape(n_sources, -1)
        loaded[:, :n_sources] += load * np.eye(n_sources)
        if _schur(loaded, loaded.copy(), loaded[:, :n_sources].copy(), load / 2, stages):
            return stages
        load *= 10


def _energies(stages: np.ndarray, lagged: np.ndarray) -> np.ndarray:
    """The energies (E,) of the projections, from cross-correlations (Q, L, E)."""
    rows = lagged.reshape(len(lagged), -1)
    energies = np.zeros(lagged.shape[2])
    _analyse(stages, rows.copy(), rows.copy(), energies)
    return energies


@kernel
def _schur(
    backward: np.ndarray, forward: np.ndarray, power: np.ndarray, least: float, stages: np.ndarray
) -> bool:
    """Fill each stage: forward gain, backward gain, and whitener of the backward error.

    `backward` and `forward` (Q, L·Q) correlate the two errors with the delayed references, and
    `power` (Q, Q) is the forward error's covariance. False if a pivot falls under `least`.
    """
    length, _, n, _ = stages.shape
    scratch = np.empty((n, _TILE))
    whitener, cross, half = np.zeros((n, n)), np.empty((n, n)), np.empty((n, n))
    for k in range(length):
        if not (_whiten(backward, least, stages[k, 2]) and _whiten(power, least, whitener)):
            return False
        if k == length - 1:
            break
        shift = (k + 1) * n
        for i in range(n):
            for j in range(n):
                cross[i, j] = forward[j, shift + i]
        _divide(cross, whitener, half, stages[k, 1])
        for i in range(n):
            for j in range(n):
                cross[i, j] = forward[i, shift + j]
        _divide(cross, stages[k, 2], half, stages[k, 0])
        for i in range(n):
            for j in range(n):
                for m in range(n):
                    power[i, j] -= half[i, m] * half[j, m]
        _advance(backward, forward, stages[k, 1], stages[k, 0], shift, scratch)
    return True


@kernel
def _analyse(
    stages: np.ndarray, forward: np.ndarray, backward: np.ndarray, energies: np.ndarray
) -> None:
    """Add up the squared coordinates of E estimates, given their correlations (Q, L·E) twice."""
    length, _, n, _ = stages.shape
    count = len(energies)
    scratch = np.empty((n, _TILE))
    for k in range(length):
        for e in range(count):
            for i in range(n):
                coordinate = 0.0
                for j in range(n):
                    coordinate += stages[k, 2, i, j] * backward[j, k * count + e]
                energies[e] += coordinate * coordinate
        _advance(forward, backward, stages[k, 0], stages[k, 1], (k + 1) * count, scratch)


@kernel
def _advance(
    u: np.ndarray,
    v: np.ndarray,
    u_gain: np.ndarray,
    v_gain: np.ndarray,
    shift: int,
    scratch: np.ndarray,
) -> None:
    """One lattice stage, in place: u −= u_gain @ v and v −= v_gain @ u, with v read at `shift`."""
    n, width = u.shape
    for start in range(0, width - shift, _TILE):
        size = min(_TILE, width - shift - start)
        for i in range(n):
            row, kept = v[i, shift + start :], scratch[i]
            for t in range(size):
                kept[t] = row[t]
            for j in range(n):
                gain, other = v_gain[i, j], u[j, start:]
                for t in range(size):
                    row[t] -= gain * other[t]
        for i in range(n):
            row = u[i, start:]
            for j in range(n):
                gain, other = u_gain[i, j], scratch[j]
                for t in range(size):
                    row[t] -= gain * other[t]


@kernel
def _whiten(covariance: np.ndarray, least: float, whitener: np.ndarray) -> bool:
    """Invert the Cholesky factor of the leading (Q, Q) block. False if a pivot is under `least`."""
    for i in range(len(whitener)):
        for j in range(i):
            whitener[i, j] = 0.0
        whitener[i, i] = 1.0
        pivot = covariance[i, i]
        for j in range(i):
            along = 0.0
            for m in range(j + 1):
                along += whitener[j, m] * covariance[i, m]
            pivot -= along * along
            for m in range(j + 1):
                whitener[i, m] -= along * whitener[j, m]
        if not pivot > least:
            return False
        for j in range(i + 1):
            whitener[i, j] /= np.sqrt(pivot)
    return True


@kernel
def _divide(cross: np.ndarray, whitener: np.ndarray, half: np.ndarray, gain: np.ndarray) -> None:
    """half = cross @ whitener.T, and gain = half @ whitener: `cross` over the covariance."""
    n = len(cross)
    for i in range(n):
        for j in range(n):
            half[i, j] = gain[i, j] = 0.0
            for m in range(j + 1):
                half[i, j] += cross[i, m] * whitener[j, m]
            for m in range(j + 1):
                gain[i, m] += half[i, j] * whitener[j, m]
