"""The sources' AR models, from the mixture alone: steps 1 to 6 in Table I of Liu et al."""

import numpy as np
from numba.extending import register_jitable

from ubss.core.jit import kernel
from ubss.recovery.lanes import Lanes, accessors, where_less

_FLOOR = 1e-6  # added to a repaired r[0], relative to the mixture's power
_BISECTIONS = 50
_LANES = 16  # models that are solved side by side
load, store, spread = accessors(_LANES)


@kernel
def lagged_covariances(x: np.ndarray, starts: np.ndarray, length: int, order: int) -> np.ndarray:
    """Rˣ[k] of (10) for k = 0 to K in each frame of x (M, N), as (F, K + 1, M, M)."""
    n_sensors = len(x)
    covariances = np.empty((len(starts), order + 1, n_sensors, n_sensors))
    for f, start in enumerate(starts):
        for k in range(order + 1):
            for a in range(n_sensors):
                late = x[a, start + k : start + length]
                for b in range(n_sensors):
                    early = x[b, start:]
                    total = 0.0
                    for t in range(len(late)):
                        total += late[t] * early[t]
                    covariances[f, k, a, b] = total / length
    return covariances


def fit_models(correlations: np.ndarray, repair: bool) -> tuple[np.ndarray, np.ndarray, int]:
    """Solve (4) and (5) for autocorrelations (F, Q, K + 1), in units of the mixture's power.

    Those from (14) need not be the autocorrelations of any signal. With `repair`, where their
    Toeplitz matrix has a smallest eigenvalue λ ≤ 0, r[0] is raised by 2|λ| and a floor.
    Returns coefficients (F, Q, K), innovation variances (F, Q) and the number of repairs.
    """
    n_frames, n_sources, lags = correlations.shape
    count = n_frames * n_sources
    r = np.zeros((lags, count + -count % _LANES))
    r[:, :count] = correlations.reshape(count, lags).T
    models, raised = np.empty_like(r), np.zeros((1, r.shape[1]))
    _fit(r, repair, models, raised)
    found = models.T[:count].reshape(correlations.shape)
    return found[..., 1:].copy(), found[..., 0].copy(), int(np.count_nonzero(raised[0, :count]))


@kernel
def _fit(r: np.ndarray, repair: bool, models: np.ndarray, raised: np.ndarray) -> None:
    """Fill `models` (K + 1, J) as `_levinson` does, and `raised` (1, J) with what r[0] gains."""
    zero, two = spread(0.0), spread(2.0)
    for j in range(0, r.shape[1], _LANES):
        valid = _levinson(r, j, zero, models)
        if repair:
            # |λ| is the least raise that makes the matrix definite; Gershgorin bounds it.
            low = high = zero
            for k in range(len(r)):
                high += two * abs(load(r, k, j))
            for _ in range(_BISECTIONS):
                middle = (low + high) / two
                enough = _levinson(r, j, middle, models)
                low = where_less(zero, enough, low, middle)
                high = where_less(zero, enough, middle, high)
            extra = where_less(zero, valid, zero, two * high + spread(_FLOOR))
            _levinson(r, j, extra, models)
            store(raised, 0, j, extra)


@register_jitable
def _levinson(r: np.ndarray, j: int, extra: Lanes, models: np.ndarray) -> Lanes:
    """Set the columns of `models` from j on to (5) and α₁ to α_K, with `extra` added to r[0].

    Returns a value that is positive where r is then valid.
    """
    variance = valid = load(r, 0, j) + extra
    for k in range(1, len(r)):
        residual = load(r, k, j)
        for i in range(1, k):
            residual -= load(models, i, j) * load(r, k - i, j)
        reflection = residual / variance
        for i in range(1, k // 2 + 1):
            near, far = load(models, i, j), load(models, k - i, j)
            store(models, i, j, near - reflection * far)
            store(models, k - i, j, far - reflection * near)
        store(models, k, j, reflection)
        variance -= reflection * residual
        valid = where_less(spread(0.0), valid, variance, valid)
    store(models, 0, j, variance)
    return valid
