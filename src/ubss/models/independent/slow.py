"""Tell slow sources from drift.

Both are far slower than the rest of a recording. Drift lies on top of the sources. A slow source
has a dimension of its own, in which nothing else but noise is heard, and the slow part of any other
source comes from that source's direction.
"""

import numpy as np
import scipy  # which loads its modules when they are first used
from numpy.polynomial.chebyshev import chebvander

from ubss.dsp.excerpt import pieces
from ubss.models.independent.count import SIGNIFICANT

_SAMPLES, _RUN = 2**15, 16
# Orthonormal polynomials over a run, of rising frequency. No slow wave has a part in those past x³.
_QUICK = np.linalg.qr(chebvander(np.linspace(-1, 1, _RUN), _RUN - 1)).Q[:, 4:]
_UNDER_SLOW, _UNDER_FAST = 3e-5, 0.012  # of each part's size; anything fainter counts as noise
_MISSED = 1e-3  # of the slow part's power, which the fast part may still hold
_SLOW = 0.15  # a dimension's slow power over its fast; fast sources alone give less
_MAYBE, _SURELY = 1.5, 10.0  # the power of a dimension that holds a source, over that of noise
_CROSSINGS = 5  # of its mean, by a wave that has come round twice
_TRAVELS = 0.8  # the correlation of one wave with the slope of another
_SUDDEN, _SLIGHT = 10.0, 0.03  # a jump passes these times the changes near it, and the wave's size
_RINGING = 13  # samples of the slow part, over which a jump's edge rings
_ALONG = 0.99  # the share of a slow wave's power in the source that it belongs to


def are_sources(slow: np.ndarray, fast: np.ndarray, n_sources: int | None) -> bool:
    """Whether the `slow` part (M, K) of a recording, thinned, is sources beside the `fast` (M, N).

    It must have dimensions of its own. Waves that repeat or step then are sources, unless the
    others make up the count. A trend is one only if the count needs it, which is at least two.
    """
    found = _find_waves(slow, fast)
    if steps := not (calm := _between_steps(found[2] @ slow)).all():
        places = np.arange(fast.shape[1]) * len(calm) // fast.shape[1]
        found = _find_waves(slow[:, calm], fast[:, calm[places]])
    slow, fast, filters = found
    waves = filters @ slow
    if not len(waves) or not _is_noise(filters @ fast, waves):
        return False
    quick = np.cov(_quick(fast).reshape(len(fast), -1))
    noise = scipy.linalg.eigvalsh(filters @ quick @ filters.T, filters @ filters.T)[0]
    if steps or _repeat(waves):
        others = np.linalg.eigvalsh(quick)[len(waves) :] > _SURELY * noise
        return not n_sources or int(others.sum()) < n_sources
    # Among many sources the weakest dimension passes for noise, but no gap sets it apart.
    powers = np.linalg.eigvalsh(np.cov(fast))[len(waves) :] / noise
    return bool(np.sum(powers > _SURELY) == np.sum(powers > _MAYBE) < (n_sources or 2))


def share_out(slow: np.ndarray, fast: np.ndarray, mixing: np.ndarray) -> np.ndarray | None:
    """The matrix (Q, M) that gives each source of `mixing` (M, Q) its own part of `slow` (M, K).

    There is none unless every wave in `slow` lies along a column.
    """
    (size, count), (slow, _, filters) = mixing.shape, _find_waves(slow, fast)
    if not 0 < len(filters) < count <= size:
        return None
    axes = np.hstack([mixing / np.linalg.norm(mixing, axis=0), scipy.linalg.null_space(mixing.T)])
    directions = np.linalg.qr(np.linalg.pinv(axes) @ slow @ (filters @ slow).T).Q
    owners = np.sum(directions[:count] ** 2, axis=1) > _ALONG
    if owners.sum() < len(filters):
        return None
    inverse = np.linalg.pinv(mixing)  # through a column's error, a large wave would reach them all
    leaks = inverse[~owners] @ slow @ np.linalg.pinv(inverse[owners] @ slow)
    inverse[~owners] -= leaks @ inverse[owners]
    return inverse


def _find_waves(slow: np.ndarray, fast: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`slow` less its mean, an excerpt of `fast`, and filters (R, M) that pass the slow waves."""
    slow, fast = slow - slow.mean(axis=1, keepdims=True), pieces(fast, _SAMPLES)
    floor = max(_UNDER_SLOW * slow.std(), _UNDER_FAST * fast.std())
    fast = fast + floor * np.random.default_rng(0).standard_normal(fast.shape)
    ratios, filters = scipy.linalg.eigh(np.cov(slow), np.cov(fast))
    return slow, fast, filters[:, ratios > _SLOW].T


def _between_steps(waves: np.ndarray) -> np.ndarray:
    """Which samples (K,) of `waves` (R, K) are far from their jumps, whose edges are fast."""
    moves = np.linalg.norm(np.gradient(waves, axis=1), axis=0)
    usual = scipy.ndimage.percentile_filter(moves, 25, 2 * _RINGING)
    least = _SUDDEN * usual + _SLIGHT * np.sqrt(waves.var(axis=1).sum())
    calm = ~scipy.ndimage.maximum_filter1d(moves > least, _RINGING)
    return calm | (calm.mean() < 0.1)  # too little would be left to judge by


def _quick(x: np.ndarray) -> np.ndarray:
    """The coefficients (M, runs, 12) of x (M, N) on the quick polynomials."""
    return x[:, : x.shape[1] // _RUN * _RUN].reshape(len(x), -1, _RUN) @ _QUICK


def _is_noise(fast: np.ndarray, slow: np.ndarray) -> bool:
    """Whether `fast` (R, N) is white and Gaussian, but for what it holds of `slow` (R, K)."""
    terms = _quick(fast)
    power, runs = terms.var(axis=(1, 2)), terms.shape[1]
    if (fast.var(axis=1) > _MAYBE * power + _MISSED * slow.var(axis=1)).any():
        return False
    terms /= np.sqrt(power)[:, None, None]
    samples = terms @ (_QUICK.T / np.linalg.norm(_QUICK, axis=1))
    colour = (terms.var(axis=1) - 1) * np.sqrt(runs / 2)
    kurtosis = (np.mean(samples**4, axis=(1, 2)) - 3) * np.sqrt(terms[0].size / 24)
    return bool(max(np.abs(colour).max(), np.abs(kurtosis).max()) < SIGNIFICANT)


def _repeat(waves: np.ndarray) -> bool:
    """Whether some of `waves` (R, K) come round again, and are not one wave at several phases."""
    clear = [np.sign(wave[np.abs(wave) > wave.std() / 2]) for wave in waves]
    crossings = max(np.count_nonzero(np.diff(signs)) for signs in clear)
    turning = np.corrcoef(waves, np.gradient(waves, axis=1))[: len(waves), len(waves) :]
    return bool(crossings >= _CROSSINGS and np.abs(turning).max() < _TRAVELS)
