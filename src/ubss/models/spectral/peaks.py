"""Peaks in the density of the patches' directions, ranked by the evidence for each.

Plotted by direction and spread, a source's patches taper to a point. A peak counts as far as a
valley parts it from every other one, among the patches up to whichever spread shows that best.
The test needs no model of the patches between sources, and no least angle between columns.
"""

from typing import NamedTuple

import numpy as np

from ubss.dsp.jit import kernel
from ubss.models.spectral.patches import Patches

_SEEDS, _MAX_SEEDS = 44, 128  # climbs of each kind, with one more for every 512 patches
_STEPS, _PULL = 5, 0.4  # of a climb, and the share of its spread within which a patch pulls
_SAME = 1e-5  # squared angle within which two climbs end on one peak
_WIDTH = 0.3  # a patch supports the directions within this share of its spread
_FAVOUR = 0.4  # and counts as its spread to minus this power
_BAND = 0.1  # correlation between the patches of one band, such as those of a held note
_PATH = np.array([0.0, 0.3, 0.5, 0.7])[:, None]  # a peak, and where its valley is sought
_FEW, _MAX_DISCOUNT = 5000, 2.5  # more patches than this give chance more room, and count for less
_MOMENT, _BRIEF = 4, 0.5  # rows of patches, and the share of a peak's support beyond the usual
_GLIMPSE = 3.0  # the most evidence that one moment gives
_EXACT, _BESIDE = np.sin(np.radians(2 * 0.3)), np.cos(np.radians(10))  # 0.3° and 10°
_SURER = 4.0  # times the evidence
NEGLIGIBLE = 1.0  # evidence


class Peaks(NamedTuple):
    """Peaks from the surest on.

    Attributes
    ----------
    columns : (M, K) with unit norm and a positive largest entry.
    evidence : (K,) on the scale of a log-likelihood ratio, and falling.
    shares : (K,) of the patches that support a peak, the part that supports no surer one.
    """

    columns: np.ndarray
    evidence: np.ndarray
    shares: np.ndarray


def find_peaks(patches: Patches, at_least: int) -> Peaks:
    """The peaks among `patches`, without those of negligible evidence past the first `at_least`."""
    directions, spreads, *_, basis = patches
    if not len(spreads):
        return Peaks(basis[:, :0], np.empty(0), np.empty(0))
    weights = spreads**-_FAVOUR
    weights /= weights.mean()
    peaks, evidence = _rank(_candidates(directions, spreads, at_least), patches, weights, at_least)
    supported = np.logical_or.accumulate(1 - (peaks @ directions) ** 2 < _WIDTH * spreads) @ weights
    columns = basis @ peaks.T
    largest = columns[np.abs(columns).argmax(axis=0), np.arange(len(peaks))]
    found = Peaks(
        columns / np.copysign(np.linalg.norm(columns, axis=0), largest),
        evidence / np.clip(np.cbrt(len(spreads) / _FEW), 1, _MAX_DISCOUNT),
        np.diff(supported, prepend=0) / supported.max(initial=1e-9),
    )
    return Peaks(*(each[..., ~_are_coded(found)] for each in found))


def _are_coded(peaks: Peaks) -> np.ndarray:
    """Which peaks (K,) are what a lossy stereo codec leaves of a much surer neighbour.

    It codes the channels' sum and difference, and drops whichever is faint in a band.
    """
    columns, evidence, _ = peaks
    if len(columns) != 2:
        return np.zeros(len(evidence), bool)
    beside = (np.abs(columns.T @ columns) > _BESIDE) & (evidence > _SURER * evidence[:, None])
    return (np.abs(columns[0] ** 2 - columns[1] ** 2) < _EXACT) & beside.any(axis=1)


def _candidates(directions: np.ndarray, spreads: np.ndarray, at_least: int) -> np.ndarray:
    """Distinct peaks (K, M), climbed from the purest patches and then from patches of any spread.

    The first find a source that sounds briefly, the second one that is never very pure.
    """
    count = min(_SEEDS + len(spreads) // 512, _MAX_SEEDS) + at_least
    purest = np.arange(len(spreads))
    explained, found = np.zeros(len(spreads), bool), []
    for seeds in purest, np.random.default_rng(0).permutation(purest):
        peaks = np.empty((count, len(directions)), np.float32)
        found.append(peaks[: _climb(directions, spreads, seeds, explained, peaks)])
    unit = np.vstack(found, dtype=float)
    unit /= np.linalg.norm(unit, axis=1, keepdims=True)
    return unit[~np.tril((unit @ unit.T) ** 2 > 1 - _SAME, -1).any(axis=1)]


def _are_brief(peaks: np.ndarray, patches: Patches, weights: np.ndarray) -> list[bool]:
    """Which of `peaks` (K, M) have most of their support in one moment.

    A click, as of notes that start together, is pure at all frequencies and yet no source.
    """

    def briefness(support: np.ndarray) -> float:
        by_row = np.bincount(patches.rows, support)
        return np.convolve(by_row, np.ones(_MOMENT)).max() / (by_row.sum() + 1e-30)

    most, cosines = _BRIEF + briefness(weights), peaks.astype(np.float32) @ patches.directions
    supports = weights * (1 - (1 - cosines**2) / (_WIDTH * patches.spreads)).clip(0) ** 2
    return [briefness(support) > most for support in supports]


def _rank(
    peaks: np.ndarray, patches: Patches, weights: np.ndarray, at_least: int
) -> tuple[np.ndarray, np.ndarray]:
    """Those of `peaks` (K, M) that stand beside each other, in order, and their evidence."""
    directions, spreads, bands, *_ = patches
    ends = np.append(np.flatnonzero(np.diff(np.floor(np.log2(spreads)))) + 1, len(spreads))
    cosines = peaks @ peaks.T
    limits = np.where(_are_brief(peaks, patches, weights), _GLIMPSE, np.inf)
    known: dict[tuple[int, int], float] = {}

    def parted(k: int, j: int) -> float:
        """The evidence for peak k beside peak j, or by itself if j is k."""
        if (k, j) not in known:
            path = (1 - _PATH) * peaks[k] + _PATH * np.copysign(1, cosines[k, j]) * peaks[j]
            path /= np.linalg.norm(path, axis=1, keepdims=True)
            path[1:] *= k != j
            along = path.astype(np.float32) @ directions
            tie_break = 1e-3 * (1 - cosines[k, j] ** 2 if k != j else 1)
            known[k, j] = (
                min(_contrast(along, spreads, weights, bands, ends), limits[k]) + tie_break
            )
        return known[k, j]

    # Add the peak that stands clearest of those so far. Scores only fall, so few need updating.
    chosen: list[int] = []
    scores = np.array([parted(k, k) for k in range(len(peaks))])
    while len(chosen) < len(peaks):
        k = int(scores.argmax())
        if scores[k] < NEGLIGIBLE and len(chosen) >= at_least:
            break
        if unseen := [j for j in chosen if (k, j) not in known]:
            scores[k] = min(scores[k], parted(k, max(unseen, key=lambda j: abs(cosines[k, j]))))
        else:
            chosen.append(k)
            scores[k] = -1
    # An early choice may not stand beside later ones, so the order is that of removing the weakest.
    table = np.array([[parted(k, j) for j in chosen] for k in chosen]).reshape(2 * [len(chosen)])
    removed, evidence = [], []
    for _ in chosen:
        weakest = int(table.min(axis=1).argmin())
        removed.append(chosen[weakest])
        evidence.append(table[weakest].min())
        table[weakest] = table[:, weakest] = np.inf
    return peaks[removed[::-1]], np.maximum.accumulate(evidence)[::-1]


@kernel
def _climb(
    directions: np.ndarray,
    spreads: np.ndarray,
    seeds: np.ndarray,
    explained: np.ndarray,
    peaks: np.ndarray,
) -> int:
    """Fill `peaks` (K, M) by mean shift from the `seeds` that no peak has `explained`; count."""
    n_channels, n_patches = directions.shape
    cosines = np.empty(n_patches, np.float32)
    count = 0
    for seed in seeds:
        if explained[seed] or count == len(peaks):
            continue
        peak = peaks[count]
        for r in range(n_channels):
            peak[r] = directions[r, seed]
        for _ in range(_STEPS):
            _project(directions, peak, cosines)
            for p in range(n_patches):
                width = np.float32(_PULL) * spreads[p]
                inverse = np.float32(1) / (width + abs(np.float32(1) - cosines[p] ** 2))
                cosines[p] *= inverse * (width * inverse) ** 4
            norm = 0.0
            for r in range(n_channels):
                total = np.float32(0)
                for p in range(n_patches):
                    total += cosines[p] * directions[r, p]
                peak[r] = total
                norm += float(total) ** 2
            for r in range(n_channels):
                peak[r] /= np.sqrt(norm)
        _project(directions, peak, cosines)
        for p in range(n_patches):
            explained[p] |= np.float32(1) - cosines[p] ** 2 < np.float32(_WIDTH) * spreads[p]
        count += 1
    return count


@kernel
def _project(directions: np.ndarray, peak: np.ndarray, cosines: np.ndarray) -> None:
    for p in range(len(cosines)):
        cosines[p] = 0
    for r in range(len(peak)):
        entry = peak[r]
        for p in range(len(cosines)):
            cosines[p] += entry * directions[r, p]


@kernel
def _contrast(
    cosines: np.ndarray,
    spreads: np.ndarray,
    weights: np.ndarray,
    bands: np.ndarray,
    ends: np.ndarray,
) -> float:
    """The evidence that the first of some points has more support than the least of the others.

    It is the Poisson log-likelihood ratio over the dispersion, at its largest over the first
    `ends` patches. `cosines` (points, P) is overwritten.
    """
    for i in range(len(cosines)):
        row = cosines[i]
        for p in range(len(row)):
            offset = (np.float32(1) - row[p] ** 2) / (np.float32(_WIDTH) * spreads[p])
            row[p] = weights[p] * max(np.float32(1) - abs(offset), np.float32(0)) ** 2
    support, in_band = np.zeros(len(cosines)), np.zeros(bands.max() + 1)
    best, variance, start = 0.0, 0.0, 0
    for end in ends:
        valley = np.inf
        for i in range(len(cosines)):
            level, total = cosines[i, start:end], np.float32(0)
            for p in range(len(level)):
                total += level[p]
            support[i] += total
            valley = min(valley, support[i] + 1e-9) if i else valley
        for p in range(start, end):
            more = cosines[0, p]
            if more > 0:
                variance += more * (1 - _BAND + _BAND * (2 * in_band[bands[p]] + more))
                in_band[bands[p]] += more
        peak, start = support[0], end
        if peak > valley:
            mean = (peak + valley) / 2
            ratio = peak * np.log(peak / mean) + valley * np.log(valley / mean)
            best = max(best, ratio * peak / variance)
    return best
