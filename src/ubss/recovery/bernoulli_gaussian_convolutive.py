"""Recover sparse sources from a convolutive mixture, by expectation propagation.

Each source sample's prior (3) is replaced by the Gaussian that gives its posterior the same mean
and variance. Given all of these, the posterior of the sources is a banded linear system. The
noise, sparsities and variances are learnt on the way, by EM.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ubss.core.checks import require_samples
from ubss.core.errors import Declined
from ubss.core.jit import kernel
from ubss.core.results import Separation

MAX_WINDOW = 128  # sources × the longest filter
_BLOCK_VALUES = 2**21  # of the band
_MAX_BLOCK = 2**15
_MARGIN = 256
_MAX_ROUNDS = 50
_STEP = 0.7
_SETTLED = 0.02  # relative change of the noise and of the sources' variance in one round
_FLOOR = 1e-8  # least noise variance, for a mixture of unit power


class _Block(NamedTuple):
    sources: np.ndarray  # (Q, N)
    taps: np.ndarray  # (M, L, Q), the last tap first
    activity: np.ndarray
    noise_var: float


def deconvolve(
    x: np.ndarray,
    mixing: np.ndarray,
    lengths: tuple[int, ...],
    noise_var: float | None,
    refine: bool,
    progress: Callable[[float], None] | None,
) -> Separation:
    """Recover sources (Q, N) from x (M, N), with arguments as in `bernoulli_gaussian`."""
    (m, n), q, longest = x.shape, len(lengths), max(lengths)
    if q * longest > MAX_WINDOW:
        raise Declined(
            f"Got {q} sources of up to {longest} taps, but bernoulli_gaussian needs the product of "
            f"the two to be at most {MAX_WINDOW}; use shorter filters."
        )
    require_samples(x, 4 * longest, "bernoulli_gaussian")
    source = np.repeat(np.arange(q), lengths)
    place = np.s_[:, np.concatenate([longest - 1 - np.arange(k) for k in lengths]), source]
    taps, free = np.zeros((m, longest, q)), np.zeros((m, longest, q), bool)
    taps[place], free[place] = mixing, refine
    norms = np.linalg.norm(taps, axis=(0, 1))
    taps /= norms
    size = min(_MAX_BLOCK, max(4 * _MARGIN, _BLOCK_VALUES // (q * q * longest)))
    edges = np.linspace(0, n, 2 + n // size).astype(int)
    # The loudest block goes first, and is the one that refines the matrix.
    spans = sorted(pairwise(edges), key=lambda e: -np.sum(x[:, slice(*e)] ** 2))
    sources, diagnostics = np.zeros((q, n)), {}
    for done, (start, stop) in enumerate(spans):
        first = max(start - _MARGIN, 0)
        if (part := x[:, first : stop + _MARGIN]).any():
            block = _propagate(part, taps, free[0].ravel() & (done == 0), noise_var)
            sources[:, start:stop] = block.sources[:, start - first : stop - first] / norms[:, None]
            if done == 0:
                taps = block.taps
                sparsity = (1 - block.activity).tolist()
                diagnostics = {"sparsity": sparsity, "noise_var": block.noise_var}
        if progress:
            progress((done + 1) / len(spans))
    refined = (taps * norms)[place] if refine else mixing
    return Separation(sources, refined, lengths, diagnostics=diagnostics)


def _propagate(
    x: np.ndarray, taps: np.ndarray, free: np.ndarray, noise_var: float | None
) -> _Block:
    """Separate one block. `taps` has unit norm per source; `free` (L·Q,) marks taps to fit."""
    (m, n), (_, longest, q) = x.shape, taps.shape
    scale = np.sqrt(np.mean(x**2))
    x, matrix = x / scale, taps.reshape(m, -1).copy()
    least = max(_FLOOR, (noise_var or 0) / scale**2)
    noise = max(0.05, least)
    activity, variance = np.full((q, 1), 0.3), np.full((q, 1), m / q / 0.3)
    precision = np.ones((q, n + longest - 1)) / (activity * variance)
    shift, doubt = np.zeros(precision.shape), np.inf
    band = np.empty((precision.size, longest * q))
    for _ in range(_MAX_ROUNDS):
        mean = shift.T.flatten()
        _solve(x, matrix, noise, precision.T.ravel(), mean, band)
        # What the mixture and the other samples' priors say about each sample
        spread = band[:, 0].reshape(-1, q).T.copy()
        seen_precision = np.maximum(1 / spread - precision, 1e-6)
        seen_shift = mean.reshape(-1, q).T / spread - shift
        active, sources, uncertainty = _denoise(seen_precision, seen_shift, activity, variance)
        # Damping acts on variances, as precisions span many decades.
        old = (1 - _STEP) / (precision + seen_precision)
        spread = old + _STEP * np.minimum(uncertainty, 1 / (seen_precision + 0.3 / variance))
        shift = (old * (shift + seen_shift) + _STEP * sources) / spread - seen_shift
        precision = np.maximum(1 / spread - seen_precision, 0.3 / variance)

        activity = np.clip(active.mean(axis=1, keepdims=True), 1e-3, 0.99)
        variance = np.mean(sources**2 + uncertainty, axis=1, keepdims=True) / activity + _FLOOR
        windows = np.ascontiguousarray(sliding_window_view(mean, longest * q)[::q])
        covariance = _window_sum(band, q, n)
        if free.any():
            gram = (windows.T @ windows + covariance)[free][:, free]
            matrix[:, free] = np.linalg.solve(gram, windows.T[free] @ x.T).T
        misfit = np.sum((x - matrix @ windows.T) ** 2) + np.sum(matrix @ covariance * matrix)
        before = np.array([noise, doubt])
        noise = max(misfit / x.size if noise_var is None else noise / 3, least)
        doubt = uncertainty.sum()
        if np.abs(before / (noise, doubt) - 1).max() < _SETTLED:
            break
    taps = matrix.reshape(taps.shape)
    norms = np.linalg.norm(taps, axis=(0, 1))
    sources = sources[:, longest - 1 :] * (scale * norms[:, None])
    return _Block(sources, taps / norms, activity.ravel(), float(noise * scale**2))


def _denoise(
    precision: np.ndarray, shift: np.ndarray, activity: np.ndarray, variance: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """P(active), mean and variance under (3) times the likelihood exp(shift·s − precision·s²/2)."""
    spread = 1 / (precision + 1 / variance)
    centre = shift * spread
    against = np.exp(np.maximum(-shift * centre / 2, -60)) * np.sqrt(variance / spread)
    active = 1 / (1 + (1 / activity - 1) * against)
    return active, active * centre, active * (spread + (1 - active) * centre**2)


@kernel
def _solve(
    x: np.ndarray,
    matrix: np.ndarray,
    noise_var: float,
    precision: np.ndarray,
    mean: np.ndarray,
    band: np.ndarray,
) -> None:
    """The posterior of u (V,), by time and then source, if x(n) = matrix @ u[nQ : nQ + W] + noise.

    The prior of u is exp(mean·u − precision·u²/2). `mean` becomes the posterior mean, and
    band[i, k] the covariance of u[i] and u[i + k], by LDLᵀ and Takahashi's recursion.
    """
    size, width = band.shape
    q = (size - width) // (x.shape[1] - 1)
    gram, column = np.zeros((width, width)), np.empty(width)
    for m in range(len(x)):
        for a in range(width):
            for k in range(width - a):
                gram[a, k] += matrix[m, a] * matrix[m, a + k] / noise_var
    for i in range(size):
        for k in range(width):
            band[i, k] = 0.0
        band[i, 0] = precision[i]
    for n in range(x.shape[1]):
        for a in range(width):
            for m in range(len(x)):
                mean[n * q + a] += matrix[m, a] * x[m, n] / noise_var
            for k in range(width - a):
                band[n * q + a, k] += gram[a, k]
    for i in range(size):
        inverse, reach = 1 / band[i, 0], min(width - i % q, size - i)
        for a in range(1, reach):
            factor = band[i, a] * inverse
            for k in range(reach - a):
                band[i + a, k] -= factor * band[i, a + k]
            mean[i + a] -= factor * mean[i]
        band[i, 0] = inverse
    for i in range(size - 1, -1, -1):
        inverse, reach = band[i, 0], min(width - i % q, size - i)
        mean[i] *= inverse
        for a in range(1, reach):
            column[a], band[i, a] = band[i, a] * inverse, 0.0
            mean[i] -= column[a] * mean[i + a]
        for a in range(1, reach):
            total = column[a] * band[i + a, 0]
            for k in range(1, reach - a):
                total += column[a + k] * band[i + a, k]
                band[i, a + k] -= column[a] * band[i + a, k]
            band[i, a] -= total
            band[i, 0] -= column[a] * band[i, a]


def _window_sum(band: np.ndarray, q: int, n: int) -> np.ndarray:
    """The sum (W, W) over the N samples of the covariance of their windows."""
    width = band.shape[1]
    first = band[: n * q].reshape(n, -1).sum(axis=0).reshape(q, width)
    slides = band[n * q :] - band[: width - q]
    sums = np.vstack([first, slides]).reshape(-1, q, width).cumsum(axis=0).reshape(width, width)
    a, b = np.indices(sums.shape)
    return sums[np.minimum(a, b), np.abs(a - b)]
