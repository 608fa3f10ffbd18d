"""The conditions that AR-Kalman rests on: (13), stable poles, and observability by (29)."""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from ubss.core.jit import kernel

_EPSILON = float(np.finfo(float).eps)
_SHARED = 1e-12  # a pole is shared if changing the coefficients by this fraction makes it so
_MAX_SWEEPS = 200


class KhatriRao(NamedTuple):
    """Rank, condition number (None below full column rank) and pseudo-inverse (Q, M²) of A⊙A."""

    rank: int
    condition: float | None
    inverse: np.ndarray


def khatri_rao(mixing: np.ndarray) -> KhatriRao:
    """Analyse A⊙A of (11) for `mixing` (M, Q)."""
    n_sources = mixing.shape[1]
    product = (mixing[:, None] * mixing).reshape(-1, n_sources)
    left, values, right = np.linalg.svd(product, full_matrices=False)
    rank = int(np.count_nonzero(values > values[0] * len(product) * _EPSILON))
    condition = float(values[0] / values[-1]) if rank == n_sources else None
    return KhatriRao(rank, condition, (right[:rank].T / values[:rank]) @ left.T[:rank])


def observable(mixing: np.ndarray, coefficients: np.ndarray, poles: np.ndarray) -> bool:
    """Whether (29) has rank KQ in every frame, for `coefficients` and their `poles` (F, Q, K).

    The powers of Φ in (29) fade below rounding, so this is the equivalent test of Hautus: H must
    see every eigenvector of Φ. It misses one if K > 1 and a pole is zero, or if sources that share
    a pole have dependent columns.
    """
    if coefficients.shape[2] > 1 and not coefficients[:, :, -1].all():
        return False
    groups = _sharers(coefficients, poles)
    return len(groups) == 0 or all(
        np.linalg.matrix_rank(mixing[:, group]) == group.sum()
        for group in np.unique(groups, axis=0)
    )


@kernel
def find_poles(coefficients: np.ndarray) -> np.ndarray:
    """The poles (F, Q, K) of AR models (F, Q, K).

    Aberth's iteration, since LAPACK takes longer over each frame's Φ than the filter does.
    """
    poles = np.empty(coefficients.shape, np.complex128)
    for f in range(coefficients.shape[0]):
        for q in range(coefficients.shape[1]):
            degree = coefficients.shape[2]
            while degree > 0 and coefficients[f, q, degree - 1] == 0:
                degree -= 1
                poles[f, q, degree] = 0
            if degree > 0:
                _aberth(coefficients[f, q, :degree], poles[f, q])
    return poles


@register_jitable
def _aberth(alpha: np.ndarray, roots: np.ndarray) -> None:
    degree = len(alpha)
    turn = complex(np.cos(2 * np.pi / degree), np.sin(2 * np.pi / degree))
    guess = abs(alpha[-1]) ** (1 / degree) * (0.96 + 0.28j)  # off the axis of symmetry
    for i in range(degree):
        roots[i] = guess
        guess *= turn
    done = 0  # roots[:done] have converged
    for _ in range(_MAX_SWEEPS):
        for i in range(done, degree):
            z = roots[i]
            value, slope, error = _evaluate(alpha, z)
            if not error > 4 * degree * _EPSILON:
                roots[i], roots[done] = roots[done], z
                done += 1
                continue
            repulsion = 0j
            for j in range(degree):
                if j != i:
                    repulsion += _reciprocal(z - roots[j])
            roots[i] = z - value * _reciprocal(slope - value * repulsion)
        if done == degree:
            return


@kernel
def _sharers(coefficients: np.ndarray, poles: np.ndarray) -> np.ndarray:
    """A mask (Q,) of the sources that have it, for each pole that several sources have."""
    n_frames, n_sources, order = poles.shape
    groups = np.empty((poles.size, n_sources), np.bool_)
    count = 0
    for f in range(n_frames):
        for q in range(n_sources):
            for k in range(order):
                members = 0
                for r in range(n_sources):
                    shares = r == q or _evaluate(coefficients[f, r], poles[f, q, k])[2] <= _SHARED
                    groups[count, r] = shares
                    members += shares
                count += members > 1
    return groups[:count]


@register_jitable
def _evaluate(alpha: np.ndarray, z: complex) -> tuple[complex, complex, float]:
    """z^K − Σ α_k z^(K−k), its derivative, and its size relative to that of its terms."""
    value, slope, terms = 1 + 0j, 0j, 1.0
    radius = np.sqrt(z.real * z.real + z.imag * z.imag)
    for k in range(len(alpha)):
        slope = slope * z + value
        value = value * z - alpha[k]
        terms = terms * radius + abs(alpha[k])
    return value, slope, (abs(value.real) + abs(value.imag)) / terms if terms else 0.0


@register_jitable
def _reciprocal(z: complex) -> complex:
    scale = 1 / (z.real * z.real + z.imag * z.imag)
    return complex(z.real * scale, -z.imag * scale)
