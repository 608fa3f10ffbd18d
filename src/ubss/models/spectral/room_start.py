"""A first `Room`, with the sources in one order at all frequencies."""

from functools import partial

import numpy as np

from ubss.dsp.onsets import onsets, rises
from ubss.models.spectral import hermitian as h
from ubss.models.spectral import notes
from ubss.models.spectral.arrivals import Arrivals, for_paths
from ubss.models.spectral.clustering import Clusters, align, cluster, log_likelihood
from ubss.models.spectral.counting import SPREAD, Sources
from ubss.models.spectral.pooling import settle
from ubss.models.spectral.room import Room, whitening
from ubss.models.spectral.room_count import require_told_apart
from ubss.models.spectral.room_fit import (
    Analysis,
    Fitted,
    Start,
    dominance,
    improve,
    owned_covariances,
)

_LOWEST = 1025  # bins on which the paths are measured
_AUDIBLE = 4  # times the power of the noise, above which a bin is clustered
_TRUST = 30  # bins that a path counts as at each frequency, if all of its sound is direct
_DRY = -0.35  # nats per bin and channel that the paths may lose to the clusters, without walls


def from_voices(x: np.ndarray, sources: Sources, noise: np.ndarray, analysis: Analysis) -> Start:
    """Fit to x (M, N), whose `sources` were found in frames of half the window at the same hop.

    `noise` is its covariance (n, M, M) at n frequencies. The analysis that is returned says whether
    the direct paths are all there is.
    """
    raw, window = h.planes(analysis.forward(x)), analysis.window
    white = whitening(raw)
    spectra, power = h.multiply(white, raw), h.mean_power(raw)
    paths = h.regular(sources.arrivals.covariances(for_paths(white), window), SPREAD)
    shares = np.pad(sources.shares, ((0, 0), (1, 1)), "edge")[..., None]
    room = Room.of(white, paths).with_noise(noise)
    start = Clusters(paths, shares.repeat(power.shape[1], axis=2))
    trust = _TRUST * np.float32(sources.directness[:, None, None, None] ** 2)
    found = _cluster(spectra * _heard(room, power), start, trust * paths, power)
    fitted = Fitted(room.with_covariances(found.covariances), spectra, found.posteriors * power)
    fitted = improve(fitted, analysis, 5)
    facts = {"margins": sources.margins.tolist(), "directness": sources.directness.tolist()}
    if dry := _without_walls(raw, found, fitted, analysis):
        analysis = analysis._replace(dry=True)
        fitted = improve(dry, analysis, 5)
    return Start(fitted, analysis, facts)


def from_notes(x: np.ndarray, n_sources: int, noise: np.ndarray, analysis: Analysis) -> Start:
    """Fit to music x (M, N). Above the notes' frequencies, the sources lie on their paths."""
    raw, low = h.planes(analysis.forward(x)), np.s_[..., : notes.BINS]
    images, agreement = notes.separate_notes(raw[low].copy(), analysis.window, n_sources)
    own = (np.abs(images) ** 2).mean(axis=1)
    paths = direct_paths(raw[low], dominance(own, 1), analysis.window)
    require_told_apart(paths, agreement)
    order = np.argsort(paths.delays[:, -1])
    own, white = own[order], whitening(raw)
    spectra = h.multiply(white, raw)
    covariances = h.regular(paths.covariances(white, analysis.window)[order], SPREAD)
    covariances[low] = owned_covariances(spectra[low], own)
    variances = dominance(own, 0).mean(axis=2, keepdims=True) * h.mean_power(raw)
    variances[low] = own
    room = Room.of(white, covariances).with_noise(noise)
    return Start(Fitted(room, spectra, variances), analysis, {"agreement": agreement})


def direct_paths(spectra: np.ndarray, owned: np.ndarray, window: int) -> Arrivals:
    """The paths at the onsets of spectra (2, M, T, F), as far as each is `owned` (Q, T, F)."""
    power = h.mean_power(spectra)
    return Arrivals.of(
        h.scatter(spectra, owned * (onsets(power, 2) / power))[..., :_LOWEST], window
    )


def _without_walls(
    raw: np.ndarray, found: Clusters, fitted: Fitted, analysis: Analysis
) -> Fitted | None:
    """A room of direct paths alone, if they say as much of the spectra `raw` as `fitted` does.

    A delay and a gain cannot confuse the sources at any frequency.
    """
    (room, spectra, _), window = fitted, analysis.window
    paths = direct_paths(raw, found.posteriors**2, window).covariances(room.whitening, window)
    sample = np.s_[..., ::4, :_LOWEST]
    by_paths, by_clusters = (
        log_likelihood(spectra[sample].copy(), each[..., :_LOWEST], 0.01)
        for each in (paths, found.covariances)
    )
    weights = onsets(h.mean_power(raw), 2)[sample]
    if np.average(by_paths - by_clusters, weights=weights) < _DRY * raw.shape[1]:
        return None
    for _ in range(4):
        room = room.with_covariances(paths)
        variances = settle(room, spectra, np.ones_like(found.posteriors), 4, analysis.band)
        paths = direct_paths(raw, dominance(variances, 5), window).covariances(
            room.whitening, window
        )
    settle(room, spectra, variances, 2, analysis.band, analysis.neighbours)
    dry = Fitted(room, spectra, variances)
    return dry if dry.expected_sdr().mean() >= fitted.expected_sdr().mean() else None


def _heard(room: Room, power: np.ndarray) -> np.ndarray:
    """The bins of a spectrogram (T, F) that stand out of the sensors' noise, or are the loudest.

    Close microphones hear little difference between sources, so noise would draw the clusters. A
    source's own hum does not, and it leaves the mixture's weakest direction empty.
    """
    noise = np.einsum("ijf,ijf->f", room.noise, h.doubled(room.metric))
    mean = power.mean(axis=0)
    weakest = mean * len(room.noise) / (np.abs(room.whitening) ** 2).sum(axis=(1, 2))
    return power >= np.minimum(_AUDIBLE * np.minimum(noise, weakest), mean / 2)


def _cluster(
    spectra: np.ndarray, start: Clusters, expected: np.ndarray, power: np.ndarray
) -> Clusters:
    """Tie the frequencies together by ever narrower bands, as distant ones have less in common.

    Two steps with no tie let each frequency show its own clusters to the alignment. A few seconds
    give a frequency too few frames for its covariances, so they lean on the `expected` ones.
    """
    step = partial(cluster, spectra, expected=expected)
    found = step(step(start, 8, 256), 2, None)
    return step(align(found, rises(power, 2), (64, 32)), 3, 64)
