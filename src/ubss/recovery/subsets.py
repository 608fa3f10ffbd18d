"""What the sparse baselines share: at each point, keep the subset of columns that costs least."""

from itertools import combinations
from math import comb
from typing import NamedTuple

import numpy as np

from ubss.core import checks
from ubss.core.errors import Declined
from ubss.core.jit import kernel
from ubss.core.stft import hann, istft, stft

_MAX_ENTRIES = 6_000_000  # subsets × M², which bounds the tables and the work at each point
_DEPENDENT = 1e-10  # unit columns count as dependent below this singular value
_BLOCK = 256  # points that are scored together


class Candidates(NamedTuple):
    """S subsets of L columns. At a point x, subset s costs ``sign * sum(abs(tests[s] @ x))``."""

    columns: np.ndarray  # (S, L)
    solvers: np.ndarray  # (S, L, M): from x to the sources of these columns
    tests: np.ndarray  # (S, R, M)
    sign: float = 1.0


def rank(mixing: np.ndarray) -> int:
    """The number of independent columns of `mixing` (M, Q), whatever their norms."""
    values = np.linalg.svd(mixing / np.linalg.norm(mixing, axis=0), compute_uv=False)
    return int(np.count_nonzero(values > _DEPENDENT))


def independent_subsets(mixing: np.ndarray, size: int) -> Candidates:
    """Every `size` independent columns, solved by least squares and tested by what that leaves."""
    n_sensors, n_sources = mixing.shape
    count = comb(n_sources, size)
    if count * n_sensors**2 > _MAX_ENTRIES:
        raise Declined(
            f"A {n_sensors}×{n_sources} matrix has {count:,} subsets of {size} columns, too many "
            "to try at every point; use local_gaussian, disjoint, or mln without stft."
        )
    columns = np.array(list(combinations(range(n_sources), size)))
    norms = np.linalg.norm(mixing, axis=0)
    left, values, right = np.linalg.svd((mixing / norms).T[columns])
    keep = values[:, -1] > _DEPENDENT / count
    columns, left, values, right = columns[keep], left[keep], values[keep], right[keep]
    solvers = (left / values[:, None] / norms[columns][:, :, None]) @ right[:, :size]
    return Candidates(columns, solvers, right[:, size:].copy())


def recover(
    x: np.ndarray, n_sources: int, candidates: Candidates, length: int | None
) -> np.ndarray:
    """Sources (Q, N), chosen per sample of x (M, N), or per bin of an STFT of window `length`."""
    if length is None:
        return _solve(x, n_sources, candidates)
    if checks.check_count("stft", length, 2, 2**20) % 2:
        raise ValueError(f"stft must be an even window length, for half overlap; got {length}.")
    window, hop = hann(length), length // 2
    spectra = stft(x, window, hop)
    found = _solve(spectra.reshape(len(x), -1), n_sources, candidates)
    return istft(found.reshape(n_sources, *spectra.shape[1:]), window, hop, x.shape[1])


def _solve(points: np.ndarray, n_sources: int, candidates: Candidates) -> np.ndarray:
    sources = np.zeros((n_sources, points.shape[1]), points.dtype)
    values = points.view(float)
    values.flags.writeable = False  # one compiled signature, whatever the caller's array allows
    _choose(values, points.itemsize // 8, *candidates, sources.view(float))
    return sources


@kernel
def _choose(
    x: np.ndarray,
    parts: int,
    columns: np.ndarray,
    solvers: np.ndarray,
    tests: np.ndarray,
    sign: float,
    sources: np.ndarray,
) -> None:
    """Fill zeroed `sources` (Q, N) from x (M, N). With two `parts`, pairs are complex numbers."""
    n_sensors = len(x)
    product, cost, least = np.empty(parts * _BLOCK), np.empty(_BLOCK), np.empty(_BLOCK)
    best = np.zeros(_BLOCK, np.uint64)
    for begin in range(0, x.shape[1], parts * _BLOCK):
        width = min(parts * _BLOCK, x.shape[1] - begin)
        count = width // parts
        least.fill(np.inf)
        for s in range(len(tests)):
            cost.fill(0.0)
            for r in range(tests.shape[1]):
                product.fill(0.0)
                for m in range(n_sensors):
                    weight, row = tests[s, r, m], x[m, begin:]
                    for t in range(width):
                        product[t] += weight * row[t]
                if parts == 1:
                    for t in range(count):
                        cost[t] += sign * abs(product[t])
                else:
                    for t in range(count):
                        cost[t] += sign * np.sqrt(product[2 * t] ** 2 + product[2 * t + 1] ** 2)
            for t in range(count):
                best[t] = np.uint64(s) if cost[t] < least[t] else best[t]
                least[t] = cost[t] if cost[t] < least[t] else least[t]
        for t in range(width):
            choice, n = best[t >> (parts - 1)], np.uint64(begin + t)
            for i in range(columns.shape[1]):
                total = 0.0
                for m in range(n_sensors):
                    total += solvers[choice, i, m] * x[m, n]
                sources[np.uint64(columns[choice, i]), n] = total
