"""The mean of stationary AR sources, given the past and the future of their mixture.

This is what a Kalman smoother gives under the stationary prior, found here by one banded solve.
Spectra with deep stopbands would leave that solve no digits. They get the same estimate from the
Wiener filter of each frequency, which differs only in taking the recording as mirrored at its ends.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import fft

from ubss.dsp.blocks import Blocks
from ubss.models.ar import banded
from ubss.models.ar.process import ARModel, lower_order
from ubss.separator import Separator, State
from ubss.stored import stored

_BLOCK, _MAX_MARGIN = 1 << 16, 1 << 12  # samples smoothed at once, and seen on either side of them
# A channel without noise would weigh infinitely. It gets these shares of signal and noise.
_LEAST_NOISE = 1e-24, 1e-14
_CONDITION, _PROBES = 1e8, 128  # the most that the banded solve takes, and where that is examined
_ROUNDING, _VALUES = 1e-14, 1 << 18  # of a covariance, and the entries of filters held at once


class _Problem(NamedTuple):
    """The sources, over their innovations' deviations, are ``known @ x + basis @ u``.

    u solves (basisᵀ Λ basis + diag(diagonal)) u = drive @ x − basisᵀ Λ known @ x.
    """

    sums: np.ndarray  # Λ, as in `banded.precision_sums`
    basis: np.ndarray
    diagonal: np.ndarray
    drive: np.ndarray | None  # None without noise
    known: np.ndarray | None  # None with noise


@stored
@dataclass(frozen=True, kw_only=True)
class ARSmoother(Separator):
    """Sources with the models `ar`, in white noise of the variances `noise` (M,).

    Without noise the sources reproduce x exactly, as far as the matrix spans it. A large factor
    that is slow to settle is taken as settled after `work` multiplications for each channel.
    """

    ar: ARModel
    noise: np.ndarray
    work: float = 8e7

    @cached_property
    def blocks(self) -> Blocks:
        sums, basis, diagonal, *_ = self._problem
        if not basis.size:
            return Blocks(_BLOCK)
        margin = _MAX_MARGIN
        if self._is_well_conditioned:
            margin = banded.memory(sums, basis, diagonal, margin)
        step = 1 << margin.bit_length() - 1
        return Blocks(_BLOCK, step, margin, margin)

    def separate(self, x: np.ndarray, state: State) -> np.ndarray:
        sums, basis, diagonal, drive, known = self._problem
        scales = np.sqrt(self.ar.variances)[:, None]
        if not basis.size:
            return (scales * known) @ x
        if not self._is_well_conditioned:
            return self._by_frequency(x)
        if x.shape[1] < len(sums) - 1:  # so few samples see only the first lags
            return replace(self, ar=lower_order(self.ar)).separate(x, state)
        if drive is not None:
            values = x.T @ drive.T
            banded.solve(sums, basis, diagonal, values, self.work * len(x))
            return (scales * basis) @ values.T
        sources = known @ x
        values = banded.apply_precision(sums, sources).T @ basis
        banded.solve(sums, basis, diagonal, values, self.work * len(x))
        sources -= basis @ values.T
        return np.multiply(sources, scales, out=sources)

    def _by_frequency(self, x: np.ndarray) -> np.ndarray:
        """S Aᵀ (A S Aᵀ + diag(noise))⁻¹ on each cosine of x, where S holds the spectra."""
        mixing, cosines = np.asarray(self.mixing.matrix), fft.dct(x).T[..., None]
        spectra = self.ar.variances / (self._precisions(x.shape[1]) + np.finfo(float).eps ** 2)
        found, step = np.empty(spectra.shape), 1 + _VALUES // mixing.size
        for first in range(0, len(found), step):
            part = slice(first, first + step)
            weighted = mixing * spectra[part, None]
            covariances = weighted @ mixing.T * (1 + _ROUNDING * np.eye(len(x)))
            covariances += np.diag(self.noise + ~mixing.any(axis=1))
            found[part] = (weighted.mT @ np.linalg.solve(covariances, cosines[part]))[..., 0]
        return fft.idct(found.T)

    def _precisions(self, count: int) -> np.ndarray:
        """|1 − Σₖ αₖ e^(−iωk)|² (count, Q) at the frequencies of so many cosines."""
        polynomials = self.ar.polynomials
        stride = -(-polynomials.shape[1] // count)
        return np.abs(fft.rfft(polynomials, 2 * count * stride)[:, :-1:stride].T) ** 2

    @cached_property
    def _is_well_conditioned(self) -> bool:
        """Whether the banded system is, at every frequency, far from singular."""
        _, basis, diagonal, *_ = self._problem
        system = basis.T * self._precisions(_PROBES)[:, None] @ basis + np.diag(diagonal)
        try:
            np.linalg.cholesky(system - np.diag(system.mean(axis=0).diagonal()) / _CONDITION)
        except np.linalg.LinAlgError:
            return False
        return True

    @cached_property
    def _problem(self) -> _Problem:
        """In these coordinates the innovations have unit variance and each sensor sees one
        direction, so that the system stays well conditioned as the noise vanishes."""
        mixing, variances = np.asarray(self.mixing.matrix), self.ar.variances
        sums = banded.precision_sums(self.ar.polynomials)
        weights = np.ones(len(mixing))
        if self.noise.any():
            least = np.dot(_LEAST_NOISE, [(mixing**2 @ variances).max(), self.noise.max()])
            weights /= np.sqrt(np.maximum(self.noise, least))
        left, gains, right = np.linalg.svd(weights[:, None] * mixing * np.sqrt(variances))
        rank = int(np.count_nonzero(gains > 1e-14 * gains[0]))
        sensors, gains, unseen = left.T[:rank] * weights, gains[:rank], np.zeros(len(right) - rank)
        if self.noise.any():
            drive = np.vstack([gains[:, None] * sensors, np.zeros((len(unseen), len(mixing)))])
            return _Problem(sums, right.T, np.append(gains**2, unseen), drive, None)
        return _Problem(sums, right[rank:].T, unseen, None, right[:rank].T / gains @ sensors)
