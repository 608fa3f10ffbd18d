"""Cluster the bins of a recording by the direction of their vectors, frequency by frequency.

Each frequency has a mixture of complex angular central Gaussians (Ito, Araki and Nakatani, 2016).
A source is loud at many frequencies at once. That ties the frequencies together: through priors
that a band shares, and by matching the posteriors over time (Sawada, Araki and Makino, 2011).
"""

from typing import NamedTuple

import numpy as np
import scipy  # which loads scipy.optimize when it is first used

from ubss.dsp.jit import kernel
from ubss.dsp.lanes import where_less
from ubss.models.spectral import hermitian as h
from ubss.models.spectral.hermitian import WIDTH, load, spread, store, zeros

_FLOOR = 1e-2  # a cluster's least eigenvalue over their mean
_LEAST_PRIOR = np.float32(1e-3)
_BAND = 16  # bins that are aligned to one centroid


class Clusters(NamedTuple):
    """Packed covariances (Q, M, M, F) at any scale, and the posteriors (Q, T, F)."""

    covariances: np.ndarray
    posteriors: np.ndarray

    @classmethod
    def start(cls, covariances: np.ndarray, n_frames: int) -> "Clusters":
        """With even posteriors."""
        count, n_bins = len(covariances), covariances.shape[-1]
        return cls(covariances, np.full((count, n_frames, n_bins), 1 / count, np.float32))


def cluster(
    spectra: np.ndarray,
    start: Clusters,
    iterations: int,
    reach: float | None,
    expected: np.ndarray | None = None,
) -> Clusters:
    """EM on spectra (2, M, T, F), whose lengths do not matter. It overwrites `start.posteriors`.

    A bin's prior is the mean posterior of its frame within `reach` bins, or uniform for None.
    `expected` covariances count as further bins, as many as their mean eigenvalue says.
    """
    (sums, posteriors), (_, m, n_frames, n_bins) = start, spectra.shape
    near = _neighbours(n_bins, WIDTH, reach) if reach else np.zeros((n_bins, 1), np.float32)
    for _ in range(iterations):
        priors = h.rows(posteriors) @ near + _LEAST_PRIOR
        precisions = _precisions(sums, _FLOOR)
        sums = np.empty_like(precisions)
        _classify(*map(h.rows, (precisions, spectra, posteriors, sums)), priors, m, n_frames)
        if expected is not None:
            bins = np.einsum("qijf,qijf->qf", h.doubled(precisions), sums)[:, None, None]
            sums = bins * h.regular(sums, 0) + expected
    return Clusters(sums, posteriors)


def log_likelihood(spectra: np.ndarray, covariances: np.ndarray, floor: float) -> np.ndarray:
    """The log density (T, F) of each bin's direction under even priors, up to a constant."""
    distances = []
    for precision in h.unpack(_precisions(covariances, floor)):
        distances.append(np.einsum("pmtf,pmtf->tf", spectra, h.multiply(precision, spectra)))
    closeness = h.mean_power(spectra) / (np.abs(distances) + np.float32(1e-18))
    return np.log((closeness ** spectra.shape[1]).sum(axis=0))


def align(found: Clusters, weights: np.ndarray, reaches: tuple[float, ...]) -> Clusters:
    """Reorder each frequency's clusters to rise and fall with those within each reach in turn.

    `weights` (T, F) says how much each bin counts.
    """
    n_sources, n_frames, n_bins = found.posteriors.shape
    n_bins -= n_bins % _BAND
    courses, weights = (
        found.posteriors[..., :n_bins].transpose(2, 0, 1).copy(),
        weights.T[:n_bins].copy(),
    )
    courses -= courses @ weights[..., None] / (weights.sum(axis=1)[:, None, None] + 1e-20)
    courses *= weights[:, None]
    courses /= np.sqrt(np.vecdot(courses, courses))[..., None] + 1e-6
    bands = courses.reshape(-1, _BAND, n_sources, n_frames)
    same = np.arange(n_sources)
    order = np.tile(same, (n_bins, 1))
    for reach in reaches:
        centroids = np.tensordot(_neighbours(len(bands), 1, reach / _BAND).T, bands.sum(axis=1), 1)
        centroids /= np.sqrt(np.vecdot(centroids, centroids))[..., None] + 1e-6
        scores = bands.reshape(len(bands), -1, n_frames) @ centroids.mT
        scores = scores.reshape(n_bins, n_sources, n_sources).mT
        for f in np.flatnonzero((scores.argmax(axis=2) != same).any(axis=1)):
            best = scipy.optimize.linear_sum_assignment(scores[f], maximize=True)[1]
            courses[f], order[f] = courses[f, best], order[f, best]
    moved = np.flatnonzero((order != same).any(axis=1))
    for each in found:
        each[..., moved] = np.moveaxis(each[order[moved].T, ..., moved], 1, -1)
    return found


def _precisions(covariances: np.ndarray, floor: float) -> np.ndarray:
    """Their inverses, at a determinant of 1."""
    precisions, logs = h.invert(h.regular(covariances, floor))
    return precisions * np.exp(logs / covariances.shape[1])[:, None, None]


def _neighbours(count: int, width: int, reach: float) -> np.ndarray:
    """Weights (count, runs) that average the items within `reach` of each run of `width`."""
    centres = np.arange(max(1, count // width)) * width + (width - 1) / 2
    near = np.abs(np.arange(count)[:, None] - centres) <= max(reach, width / 2)
    return (near / near.sum(axis=0)).astype(np.float32)


@kernel
def _classify(
    precisions: np.ndarray,
    spectra: np.ndarray,
    posteriors: np.ndarray,
    sums: np.ndarray,
    priors: np.ndarray,
    m: int,
    n_frames: int,
) -> None:
    """The E step for densities (xᴴ P x)⁻ᴹ, where det P = 1, and a prior for each run of bins.

    Fills `posteriors`, and `sums` with Σ_t posterior x xᴴ / (xᴴ P x).
    """
    count, n_bins = len(posteriors) // n_frames, posteriors.shape[1]
    own, x, product = zeros(count, m * m), zeros(2, m), zeros(1, m * m)
    closeness, odds = zeros(1, count), zeros(1, count)
    least_ratio = spread(1e-16 ** (1 / m))  # its M-th power must not underflow
    for start in range(0, n_bins, WIDTH):
        f, totals = min(start, n_bins - WIDTH), zeros(count, m * m)
        run = min(start // WIDTH, priors.shape[1] - 1)
        h.read(precisions, 0, 1, f, own)
        for t in range(n_frames):
            h.read(spectra, t, n_frames, f, x)
            h.outer(x, product)
            most = total = spread(0)
            for q in range(count):
                near = spread(1) / (h.trace(own, q, product, m) + spread(1e-20))
                most = where_less(most, near, near, most)
                store(closeness, 0, q, near)
            scale = spread(1) / most
            for q in range(count):
                ratio = load(closeness, 0, q) * scale + least_ratio
                chance = spread(priors[q * n_frames + t, run])
                for _ in range(m):
                    chance = chance * ratio
                store(odds, 0, q, chance)
                total += chance
            scale = spread(1) / total
            for q in range(count):
                posterior = load(odds, 0, q) * scale
                store(posteriors, q * n_frames + t, f, posterior)
                h.add(totals, q, posterior * load(closeness, 0, q), product, 0)
        h.write(sums, 0, 1, f, totals)
