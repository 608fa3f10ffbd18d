"""Count speech and music sources, and find their columns, from where each sounds alone."""

import numpy as np

from ubss.core.errors import Declined
from ubss.core.results import Identification
from ubss.identification.patches import Patches, find_patches

_SEEDS = 48
_WIDTH = 0.25
_TEMPER = 1.0
_REACH = 0.25
_SUPPRESS = 1.0
_SURE, _DOUBT = 5.0, 3.0
_SHARES = np.array([0.003, 0.03, 0.15, 0.4, 0.8])[:, None]


def single_source(x: np.ndarray, *, n_sources: int | None = None) -> Identification:
    """Find the unit columns (M, Q) of x (M, N), and Q unless `n_sources` gives it."""
    patches = find_patches(x)
    peaks, evidence = rank_peaks(patches, n_sources or 0)
    count = n_sources or int(np.sum(evidence > _SURE))
    if not 0 < count <= len(peaks):
        raise Declined("The recording does not settle how many sources it has; give n_sources.")
    mixing = patches.basis @ peaks[:count].T
    mixing /= np.linalg.norm(mixing, axis=0)
    mixing *= np.sign(mixing[np.abs(mixing).argmax(axis=0), np.arange(count)])
    return Identification(mixing, diagnostics={"evidence": evidence.tolist()})


def rank_peaks(patches: Patches, least: int) -> tuple[np.ndarray, np.ndarray]:
    """Peaks (K, R) and their evidence (K,), from the surest on."""
    peaks = _candidates(patches)
    offsets = 1 - (peaks @ patches.directions.T) ** 2
    apart = 1 - (peaks @ peaks.T) ** 2
    widths = _WIDTH * patches.spreads

    def evidence(k: int, others: list[int]) -> float:
        return _evidence(offsets[k], widths, _REACH * apart[k, others].min(initial=1))

    chosen: list[int] = []
    scores = np.array([evidence(k, []) for k in range(len(peaks))])
    while len(chosen) < len(peaks):
        k = int(scores.argmax())
        scores[k] = evidence(k, chosen)
        if scores[k] < scores.max():
            continue
        chosen.append(k)
        if scores[k] < _DOUBT and len(chosen) >= least:
            break
        scores[k] = -np.inf
    dropped, final = [], []
    while chosen:
        now = [evidence(k, [j for j in chosen if j != k]) for k in chosen]
        dropped.append(chosen.pop(int(np.argmin(now))))
        final.append(min(now))
    return peaks[dropped[::-1]], np.maximum.accumulate(final)[::-1]


def _evidence(offsets: np.ndarray, widths: np.ndarray, reach: float) -> float:
    near = offsets < reach
    offsets, widths = offsets[near], widths[near]
    ratio = np.sqrt((1 + _TEMPER * reach / widths) / (1 + offsets / widths) ** 3)
    return float(np.log1p(_SHARES * (ratio - 1)).sum(axis=1).max())


def _candidates(patches: Patches) -> np.ndarray:
    directions, spreads = patches.directions, patches.spreads
    widths = _WIDTH * spreads
    free = np.ones(len(spreads), bool)
    peaks: list[np.ndarray] = []
    for _ in range(_SEEDS + len(spreads) // 256):
        if not free.any():
            break
        seed = free.argmax()
        peak = directions[seed]
        for _ in range(4):
            cosines = directions @ peak
            inverse = 1 / (widths + 1 - cosines**2)
            peak = (cosines * inverse * (widths * inverse) ** 2) @ directions
            peak /= np.linalg.norm(peak)
        free &= 1 - (directions @ peak) ** 2 > _SUPPRESS * spreads
        free[seed] = False
        peaks.append(peak)
    return np.array(peaks).reshape(-1, directions.shape[1])
