"""The sources' AR models, from the mixture alone: steps 1 to 6 in Table I of Liu et al."""

import numpy as np

from ubss.core.jit import kernel

_FLOOR = 1e-6  # added to a repaired r[0], relative to the mixture's power
_BISECTIONS = 36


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


@kernel
def fit_models(correlations: np.ndarray, repair: bool) -> tuple[np.ndarray, np.ndarray, int]:
    """Solve (4) and (5) for autocorrelations (F, Q, K + 1), in units of the mixture's power.

    Those from (14) need not be the autocorrelations of any signal. With `repair`, where their
    Toeplitz matrix has a smallest eigenvalue λ ≤ 0, r[0] is raised by 2|λ| and a floor.
    Returns coefficients (F, Q, K), innovation variances (F, Q) and the number of repairs.
    """
    n_frames, n_sources, lags = correlations.shape
    coefficients = np.empty((n_frames, n_sources, lags - 1))
    variances = np.empty((n_frames, n_sources))
    repairs = 0
    for f in range(n_frames):
        for q in range(n_sources):
            r, alpha = correlations[f, q], coefficients[f, q]
            variance, definite = _levinson(r, 0.0, alpha)
            if repair and not definite:
                repairs += 1
                # |λ| is the least load that makes the matrix definite; Gershgorin bounds it.
                low = high = 0.0
                for k in range(lags):
                    high += 2 * abs(r[k])
                for _ in range(_BISECTIONS):
                    middle = (low + high) / 2
                    if _levinson(r, middle, alpha)[1]:
                        high = middle
                    else:
                        low = middle
                variance = _levinson(r, 2 * high + _FLOOR, alpha)[0]
            variances[f, q] = variance
    return coefficients, variances, repairs


@kernel
def _levinson(r: np.ndarray, load: float, alpha: np.ndarray) -> tuple[float, bool]:
    """Fill `alpha` (K,) for r with `load` added to r[0]. Returns (5), and whether r is valid."""
    variance = r[0] + load
    definite = variance > 0
    for k in range(len(alpha)):
        residual = r[k + 1]
        for j in range(k):
            residual -= alpha[j] * r[k - j]
        reflection = residual / variance
        for j in range((k + 1) // 2):
            near, far = alpha[j], alpha[k - 1 - j]
            alpha[j], alpha[k - 1 - j] = near - reflection * far, far - reflection * near
        alpha[k] = reflection
        variance -= reflection * residual
        definite &= variance > 0
    return variance, definite
