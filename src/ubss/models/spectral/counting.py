"""Find the sources in a room: start from too many clusters, and drop those that add no direction.

A cluster that is a source has frames of its own, and in those its direct path explains the onsets
better than any other cluster's does. A second cluster on the same source, or one on reverberation
or noise, has no such *margin*.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ubss.dsp.onsets import onsets
from ubss.models.spectral import hermitian as h
from ubss.models.spectral.arrivals import Arrivals, candidates, for_paths
from ubss.models.spectral.clustering import Clusters, cluster
from ubss.models.spectral.room import pooled_whitening

SPREAD = 0.1  # of a cluster around its direct path, at first
_NEARBY = 31  # bins that are whitened together
_STEEP = 12  # steepness of the onsets that tell sources apart
_TILT = 0.15  # a frequency counts with this power of its level, so that empty bands count little
_CHANCE = 2.5  # standard errors of coherence, which the best of all delays shows in noise


class Sources(NamedTuple):
    """Clusters, in the order of their delays to the last channel.

    Attributes
    ----------
    arrivals : their direct paths.
    shares : (Q, T) of each frame that belong to each source.
    frames : (Q, T) weights of the onsets that each source has to itself.
    margins : (Q,), near 0 for a cluster that adds no direction.
    directness : (Q,) coherence of the channels along each path, beyond chance; at most 1.
    fits : (Q,) share of each source's whitened onsets that lies along its path.
    dropped : the margin of the cluster that was dropped last, or 0.
    """

    arrivals: Arrivals
    shares: np.ndarray
    frames: np.ndarray
    margins: np.ndarray
    directness: np.ndarray
    fits: np.ndarray
    dropped: float


def thin(spectra: np.ndarray, window: int, count: int) -> Iterator[Sources]:
    """Cluster spectra (M, T, F), whose hop is half the `window`, and drop the weakest in turn.

    Yields `count` sources, and then one fewer each time, down to one.
    """
    raw, m = h.planes(spectra), len(spectra)
    power = h.mean_power(raw)
    matrices = for_paths(pooled_whitening(raw, _NEARBY))
    white = h.multiply(matrices, raw)
    weights = onsets(power, 1, _STEEP) * (power.mean(axis=0) / power.mean()) ** _TILT
    per_frame = weights.sum(axis=1)
    for_raw, for_white = weights / power, weights / h.mean_power(white)

    members = candidates(spectra, weights, window, count)
    arrivals = Arrivals.of(h.scatter(raw, members[..., None] * for_raw), window)
    covariances = h.regular(arrivals.covariances(matrices, window), SPREAD)
    found = cluster(white, Clusters.start(covariances, len(weights)), 4, np.inf)
    dropped = 0.0
    while len(found.posteriors):
        found = cluster(white, found, 1, np.inf)
        members = (np.vecdot(found.posteriors, weights) / per_frame) ** 4 + np.float32(1e-9)
        own = h.scatter(raw, members[..., None] * for_raw)
        arrivals = Arrivals.of(own, window)
        fits = arrivals.fits(h.scatter(white, members[..., None] * for_white), matrices, window)
        rival = (fits - np.diag(np.diag(fits))).max(axis=1)
        mass = members @ per_frame / per_frame.sum()  # a few frames can show a margin by chance
        # Reverberation and more channels lower all fits, and with them all margins.
        clarity = max((np.diag(fits).max() * m - 1) / (m - 1), 0.1)
        margins = (np.diag(fits) - rival) / (1.001 - rival) * mass**0.25 / np.sqrt(clarity)
        bins = (members @ per_frame) ** 2 / (members**2 @ np.square(weights).sum(axis=1))
        directness = _directness(own, arrivals, window) - _CHANCE / np.sqrt(bins * (m - 1))
        order = np.argsort(arrivals.delays[:, -1])
        yield Sources(
            Arrivals(*(each[order] for each in arrivals)),
            found.posteriors.mean(axis=2)[order],
            (members * per_frame)[order],
            margins[order],
            directness[order],
            np.diag(fits)[order],
            dropped,
        )
        dropped = float(margins.min())
        # A pull towards its path keeps a quiet source's cluster from straying to a louder one.
        pulled = h.regular(found.covariances, SPREAD) + arrivals.covariances(matrices, window) * m
        left = (np.delete(each, margins.argmin(), axis=0) for each in (pulled, found.posteriors))
        found = Clusters(*left)


def _directness(covariances: np.ndarray, arrivals: Arrivals, window: int) -> np.ndarray:
    m, n_bins = covariances.shape[2:]
    along = np.diag(arrivals.fits(covariances, np.broadcast_to(np.eye(m), (n_bins, m, m)), window))
    levels = arrivals.gains**2
    by_level = (levels**2).sum(axis=1) / levels.sum(axis=1) ** 2  # what they alone would explain
    return (along - by_level) / (1.001 - by_level)
