"""The methods of Liu et al. from public parts: numpy, scipy, statsmodels and filterpy.

Nothing here imports ubss. Arrays are channels first, and the columns of `mixing` have unit norm.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


class StateSpace(NamedTuple):
    """(18) of the paper, with the covariance of the first prediction."""

    transition: np.ndarray
    design: np.ndarray
    state_cov: np.ndarray
    obs_cov: np.ndarray
    initial_cov: np.ndarray


def estimate_ar(x, mixing, order):
    """Coefficients (Q, K) and variances (Q,) by (14), (4) and (5), repaired as ubss does."""
    n = x.shape[1]
    lags = np.arange(order + 1)
    covariances = np.array([(x[:, k:] @ x[:, : n - k].T).ravel() / n for k in lags])
    product = (mixing[:, None] * mixing).reshape(-1, mixing.shape[1])
    toeplitz = (np.linalg.pinv(product) @ covariances.T)[:, abs(lags[:, None] - lags)]
    least = np.linalg.eigvalsh(toeplitz)[:, 0]
    toeplitz[:, lags, lags] += np.where(least <= 0, 1e-6 * np.mean(x**2) - 2 * least, 0)[:, None]
    r = toeplitz[:, 0]
    coefficients = np.linalg.solve(toeplitz[:, 1:, 1:], r[:, 1:, None])[..., 0]
    return coefficients, r[:, 0] - np.sum(coefficients * r[:, 1:], axis=1)


def state_space(x, mixing, ar, noise_var=None):
    """(20), (22) and (25) for the models `ar`, with P[0] = I at the power of x."""
    coefficients, variances = ar
    n_sources, order = coefficients.shape
    size = n_sources * order
    newest = np.arange(order - 1, size, order)
    transition = np.eye(size, k=1)
    transition[newest] = 0
    transition[newest[:, None], newest[:, None] - np.arange(order)] = coefficients
    design = np.zeros((len(x), size))
    design[:, newest] = mixing
    state_cov = np.zeros((size, size))
    state_cov[newest, newest] = variances
    obs_cov = (noise_var or 0.01 * np.mean(variances)) * np.eye(len(x))
    initial_cov = np.mean(x**2) * transition @ transition.T + state_cov
    return StateSpace(transition, design, state_cov, obs_cov, initial_cov)


def set_matrices(engine, model):
    """Put a `StateSpace` into one of statsmodels' filters or smoothers."""
    engine["selection"] = np.eye(len(model.transition))
    for name in ("transition", "design", "state_cov", "obs_cov"):
        engine[name] = getattr(model, name)


def statsmodels_filter(x, model):
    """The sources (Q, N) that statsmodels' Kalman filter finds."""
    from statsmodels.tsa.statespace import kalman_filter as kf

    size = len(model.transition)
    # It stores only what is needed, which is its fastest setting.
    memory = kf.MEMORY_CONSERVE & ~kf.MEMORY_NO_FILTERED_MEAN
    engine = kf.KalmanFilter(len(x), size, conserve_memory=memory)
    engine.bind(np.asfortranarray(x))
    set_matrices(engine, model)
    engine.initialize_known(np.zeros(size), model.initial_cov)
    return engine.filter().filtered_state[model.design.any(axis=0)]


def filterpy_filter(x, model):
    """The sources (Q, N) that filterpy's Kalman filter finds."""
    from filterpy.kalman import KalmanFilter

    engine = KalmanFilter(len(model.transition), len(x))
    engine.F, engine.H, engine.Q, engine.R, engine.P = model
    engine.x = np.zeros(len(model.transition))
    return engine.batch_filter(x.T, update_first=True)[0][:, model.design.any(axis=0)].T


def cut(x, frame):
    """Frames (M, frame) at half overlap, by their first sample. None gives the signal whole."""
    n = x.shape[1]
    frame = min(frame or n, n)
    starts = [*range(0, n - frame, frame // 2), n - frame]
    return {start: x[:, start : start + frame] for start in starts}


def join(pieces):
    """Hann overlap-add of frames that are keyed as by `cut`."""
    n_sources, frame = pieces[0].shape
    window = np.sin(np.pi * (np.arange(frame) + 0.5) / frame) ** 2
    total, weight = np.zeros((n_sources, max(pieces) + frame)), np.zeros(max(pieces) + frame)
    for start, piece in pieces.items():
        total[:, start : start + frame] += window * piece
        weight[start : start + frame] += window
    return total / weight


def ar_kalman(x, mixing, *, noise_var=None, order=3, frame=None, ar=None):
    """Table I: numpy for the models and statsmodels for the filter."""
    pieces = {}
    for start, piece in cut(x, frame).items():
        model = state_space(piece, mixing, ar or estimate_ar(piece, mixing, order), noise_var)
        pieces[start] = statsmodels_filter(piece, model)
    return join(pieces)


def mln(x, mixing, *, stft=None):
    """The basic solution of least L1 norm, over all bases at once."""
    subsets = _subsets(mixing, len(x))
    inverses = np.linalg.inv(mixing.T[subsets].swapaxes(1, 2))

    def solve(points):
        solutions = inverses @ points
        best = np.abs(solutions).sum(axis=1).argmin(axis=0)
        return _scatter(solutions, subsets, best)

    return _in_domain(solve, x, stft)


def disjoint(x, mixing, *, stft=None):
    """The projection on the nearest column."""

    def solve(points):
        projections = mixing.T @ points
        best = np.abs(projections).argmax(axis=0)
        return projections * (best == np.arange(len(projections))[:, None])

    return _in_domain(solve, x, stft)


def nondisjoint(x, mixing, *, stft=None):
    """The least-squares fit by the M − 1 columns that leave the least residual."""
    subsets = _subsets(mixing, len(x) - 1)
    bases = mixing.T[subsets].swapaxes(1, 2)
    inverses, normals = np.linalg.pinv(bases), np.linalg.svd(bases)[0][:, :, -1]

    def solve(points):
        return _scatter(inverses @ points, subsets, np.abs(normals @ points).argmin(axis=0))

    return _in_domain(solve, x, stft)


def mln_linprog(x, mixing):
    """The least L1 norm by one linear programme per sample."""
    from scipy.optimize import linprog

    both = np.hstack([mixing, -mixing])
    parts = np.array([linprog(np.ones(both.shape[1]), A_eq=both, b_eq=point).x for point in x.T])
    return np.subtract(*np.split(parts.T, 2))


def _subsets(mixing, size):
    return np.array(list(combinations(range(mixing.shape[1]), size)))


def _scatter(solutions, subsets, best):
    points = np.arange(len(best))[:, None]
    sources = np.zeros((subsets.max() + 1, len(best)), solutions.dtype)
    sources[subsets[best], points] = solutions[best, :, points[:, 0]]
    return sources


def _in_domain(solve, x, length):
    """Apply `solve` to the samples, or to the bins under a Hann window at half overlap."""
    if length is None:
        return solve(x)
    n, hop = x.shape[1], length // 2
    window = np.hanning(length + 1)[:-1]
    padded = np.pad(x, ((0, 0), (hop, hop + -n % hop)))
    spectra = np.fft.rfft(sliding_window_view(padded, length, axis=1)[:, ::hop] * window)
    found = solve(spectra.reshape(len(x), -1)).reshape(-1, *spectra.shape[1:])
    pieces = np.fft.irfft(found) * (window / (window**2 + np.roll(window, hop) ** 2))
    return (pieces[:, 1:, :hop] + pieces[:, :-1, hop:]).reshape(len(found), -1)[:, :n]
