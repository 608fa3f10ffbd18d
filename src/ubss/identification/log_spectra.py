"""The sources' variances in bands that narrow towards 0 Hz, with no model of their shape.

In band b the cosine coefficients have covariance A diag(exp(logs[b])) Aᵀ + floor[b]. The common
level of each band is free. The sources' log ratios follow a random walk over log frequency, and are
drawn towards 0, the more so in bands with few coefficients. Every Hessian is block tridiagonal.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve_banded, cholesky_banded, solve_banded

_STEPS = 0.3, 1.0, 3.0, 9.0  # the choices of how far a log ratio walks in an octave
_SPREAD, _ALONE = 6.0, 2.0  # widths of a log ratio over an octave, and on one coefficient
_VAGUE = 10.0  # the prior on a band's common log level
_MAX_STEPS, _TOLERANCE, _REACH = 50, 0.05, 2.0


class Problem(NamedTuple):
    """The data of B bands, from 0 Hz up."""

    scatter: np.ndarray  # (B, M, M) sums of the coefficients' outer products
    counts: np.ndarray  # (B,) coefficients
    mixing: np.ndarray  # (M, Q), with unit columns
    floor: np.ndarray  # (B, M, M) noise covariances
    centre: np.ndarray  # (B, Q) log variances if the sources were equally loud


def draw_variances(problem: Problem, n_pairs: int) -> np.ndarray:
    """Mirrored draws (2·n_pairs, B, Q) from Laplace's posterior, at the step of most evidence."""
    fits, logs = [], problem.centre
    for step in _STEPS:
        fits.append(_fit(problem, logs, *_prior(problem, step)))
        logs = fits[-1][1]
    _, logs, root = max(fits, key=lambda each: each[0])
    draws = np.random.default_rng(0).standard_normal((logs.size, n_pairs))
    draws = solve_banded((0, len(root) - 1), root, draws).T.reshape(-1, *logs.shape)
    return np.exp(logs + np.vstack([draws, -draws]))


def _prior(problem: Problem, step: float) -> tuple[np.ndarray, np.ndarray]:
    """The precision's blocks (B, Q, Q) within each band, and between it and the band below."""
    n_sources = problem.mixing.shape[1]
    ratios = np.eye(n_sources) - 1 / n_sources
    octaves = np.diff(np.log2(np.cumsum(np.append(0.5, problem.counts))))
    links = np.append(0, 2 / (octaves[1:] + octaves[:-1]) / step**2)
    weights = links + np.roll(links, -1) + octaves / _SPREAD**2 + 1 / (problem.counts * _ALONE**2)
    within = np.multiply.outer(weights, ratios) + 1 / (n_sources * _VAGUE) ** 2
    return within, np.multiply.outer(-links, ratios)


def _fit(
    problem: Problem, logs: np.ndarray, within: np.ndarray, between: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """Fisher scoring from `logs`. Returns the evidence, the mode and the Hessian's banded root."""

    def evaluate(logs: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        away = logs - problem.centre
        pull = np.einsum("bqr,br->bq", within, away)
        pull[1:] += np.einsum("bqr,br->bq", between[1:], away[:-1])
        pull[:-1] += np.einsum("bqr,br->bq", between[1:], away[1:])
        cost, gradient, fisher = _likelihood(problem, logs)
        return cost + np.vdot(pull, away) / 2, gradient + pull, _root(within + fisher, between)

    (cost, gradient, root), reach = evaluate(logs), _REACH
    for _ in range(_MAX_STEPS):
        move = -cho_solve_banded((root, False), gradient.ravel()).reshape(logs.shape)
        move *= reach / max(np.abs(move).max(), reach)
        if -np.vdot(move, gradient) < _TOLERANCE:
            break
        if (trial := evaluate(logs + move))[0] < cost:
            logs, (cost, gradient, root), reach = logs + move, trial, min(2 * reach, _REACH)
        else:
            reach = np.abs(move).max() / 3
    return np.log(_root(within, between)[-1] / root[-1]).sum() - cost, logs, root


def _likelihood(problem: Problem, logs: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """The negative log likelihood, its gradient (B, Q) and the Fisher information (B, Q, Q)."""
    counts, columns = problem.counts, problem.mixing * np.exp(logs / 2)[:, None]
    covariance = columns @ columns.mT + problem.floor
    inverse = np.linalg.inv(covariance)
    cost = counts @ np.linalg.slogdet(covariance)[1] + np.vdot(inverse, problem.scatter)
    weights = inverse @ columns
    gram = columns.mT @ weights
    seen = (weights * (problem.scatter @ weights)).sum(axis=1)
    gradient = counts[:, None] * np.einsum("bqq->bq", gram) - seen
    return cost / 2, gradient / 2, counts[:, None, None] / 2 * gram * gram.mT


def _root(within: np.ndarray, between: np.ndarray) -> np.ndarray:
    """The upper Cholesky factor of a block tridiagonal matrix, in LAPACK's banded form."""
    q = np.arange(within.shape[1])
    columns = np.concatenate([np.zeros_like(within), between, within], axis=1)
    diagonals = columns[:, np.arange(1, 2 * len(q) + 1)[:, None] + q, q]
    return cholesky_banded(diagonals.swapaxes(0, 1).reshape(2 * len(q), -1))
