"""Autoregressive sources, s[n] = α₁s[n−1] + … + α_K s[n−K] + u[n], as in (2) of Liu et al."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ubss.dsp.jit import helper, kernel
from ubss.dsp.lanes import short_loops
from ubss.stored import stored


@stored
class ARModel(NamedTuple):
    """Coefficients (..., Q, K) with α₁ first, and the variances (..., Q) of the innovations u."""

    coefficients: np.ndarray
    variances: np.ndarray

    @property
    def polynomials(self) -> np.ndarray:
        """1, −α₁, …, −α_K of each model, (..., Q, K+1)."""
        return np.concatenate([np.ones((*self.variances.shape, 1)), -self.coefficients], axis=-1)


def levinson(correlations: np.ndarray) -> tuple[ARModel, np.ndarray]:
    """Solve the Yule-Walker equations (4) and (5) for autocorrelations (..., K+1).

    Also returns the reflection coefficients (..., K): the last α of the model of each order.
    """
    alpha, solved = np.zeros(correlations[..., 1:].shape), np.zeros(correlations.shape)
    count, width = solved[..., 0].size, correlations.shape[-1]
    _levinson(
        correlations.reshape(-1, width), alpha.reshape(count, width - 1), solved.reshape(-1, width)
    )
    return ARModel(alpha, solved[..., 0]), solved[..., 1:]


@kernel
def from_reflections(reflections: np.ndarray) -> np.ndarray:
    """The coefficients (Q, K) of the models that have these reflection coefficients (Q, K)."""
    alpha = np.zeros(reflections.shape)
    for q in range(len(alpha)):
        for k in range(reflections.shape[1]):
            _raise_order(alpha[q], k, reflections[q, k])
    return alpha


@kernel
def _levinson(r: np.ndarray, alpha: np.ndarray, solved: np.ndarray) -> None:
    """Fill in `alpha`, and each row of `solved` with the variance and the reflections."""
    short_loops()
    for q in range(len(r)):
        solved[q, 0] = r[q, 0]
        for k in range(alpha.shape[1]):
            residual = r[q, k + 1]
            for i in range(k):
                residual -= alpha[q, i] * r[q, k - i]
            solved[q, k + 1] = residual / solved[q, 0]
            solved[q, 0] -= solved[q, k + 1] * residual
            _raise_order(alpha[q], k, solved[q, k + 1])


@helper
def _raise_order(alpha: np.ndarray, k: int, reflection: float) -> None:
    """Turn the model of order k in `alpha` into that of order k + 1."""
    for i in range((k + 1) // 2):
        near, far = alpha[i], alpha[k - 1 - i]
        alpha[i], alpha[k - 1 - i] = near - reflection * far, far - reflection * near
    alpha[k] = reflection


def lower_order(ar: ARModel) -> ARModel:
    """The models (Q, K−1) with the same autocorrelations up to that lag."""
    last, rest = ar.coefficients[:, -1:], ar.coefficients[:, :-1]
    share = 1 - last**2
    return ARModel((rest + last * rest[:, ::-1]) / share, ar.variances / share[:, 0])


def companion(coefficients: np.ndarray) -> np.ndarray:
    """The blocks Φ_q (..., K, K) of (20b), whose eigenvalues are the poles."""
    order = coefficients.shape[-1]
    blocks = np.zeros((*coefficients.shape[:-1], order * order))
    blocks[..., 1 :: order + 1] = 1
    blocks[..., -order:] = coefficients[..., ::-1]
    return blocks.reshape(*coefficients.shape, order)


def check_models(ar: tuple[ArrayLike, ArrayLike], n_sources: int) -> ARModel:
    """Return a caller's `ar` as arrays, if it holds a stable model of each source."""
    expected = f"ar must be (coefficients ({n_sources}, K), innovation variances ({n_sources},))"
    try:
        coefficients, variances = (np.array(part, float, order="C") for part in ar)
    except (TypeError, ValueError):
        raise ValueError(f"{expected}, got a {type(ar).__name__} that is no such pair.") from None
    if (coefficients.shape[:-1], variances.shape) != ((n_sources,), (n_sources,)):
        raise ValueError(f"{expected}, got shapes {coefficients.shape} and {variances.shape}.")
    if not (np.isfinite(coefficients).all() and all(0 < v < np.inf for v in variances)):
        raise ValueError("ar must hold finite coefficients, and positive, finite variances.")
    lower = models = ARModel(coefficients, variances)
    while lower.coefficients.size:  # this costs less than finding the poles
        if (last := np.abs(lower.coefficients[:, -1])).max() >= 1:
            raise ValueError(
                f"The AR model of source {last.argmax() + 1} has a pole on or outside the "
                "unit circle; give a stable model, with s[n] = α₁ s[n−1] + … + u[n]."
            )
        lower = lower_order(lower)
    return models
