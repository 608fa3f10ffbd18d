"""The exact two-sided estimate of stationary AR sources whose models are known."""

import numpy as np
from numpy.typing import ArrayLike

from ubss.core.checks import require_samples
from ubss.core.results import Separation
from ubss.recovery import banded


def ar_smoother(
    x: np.ndarray,
    mixing: np.ndarray,
    *,
    ar: tuple[ArrayLike, ArrayLike],
    noise_var: ArrayLike | None = None,
) -> Separation:
    """The mean of the sources (Q, N) given all of x (M, N), under the stationary prior.

    Parameters
    ----------
    ar : stable coefficients (Q, K), α₁ first with the sign of (2) in Liu et al., and innovation
        variances (Q,).
    noise_var : one variance, or one for each channel. None or 0 means no noise: the sources then
        reproduce x exactly, as far as the columns of `mixing` (M, Q) span it.
    """
    coefficients, variances = np.asarray(ar[0], float), np.asarray(ar[1], float)
    _check_stable(coefficients)
    require_samples(x, coefficients.shape[1], "an AR model of this order")
    noise = np.broadcast_to(0.0 if noise_var is None else noise_var, len(x))
    weights = 1 / np.sqrt(noise) if noise.any() else np.ones(len(x))
    sums = banded.precision_sums(np.hstack([np.ones((len(coefficients), 1)), -coefficients]))
    # In these coordinates the innovations have unit variance and each sensor sees one direction,
    # so that the system stays well conditioned as the noise vanishes.
    scales = np.sqrt(variances)
    left, gains, right = np.linalg.svd(weights[:, None] * mixing * scales)
    rank = np.count_nonzero(gains > 1e-14 * gains[0])
    sensors, gains = left.T[:rank] * weights, gains[:rank]
    if noise.any():
        unseen = (0, len(right) - rank)
        values = x.T @ np.pad(sensors.T * gains, ((0, 0), unseen))
        banded.solve(sums, right.T, np.pad(gains**2, unseen), values)
        return Separation((scales[:, None] * right.T) @ values.T, mixing)
    sources = (right[:rank].T / gains @ sensors) @ x
    null = right[rank:].T
    if null.size:
        values = banded.apply_precision(sums, sources).T @ null
        banded.solve(sums, null, np.zeros(null.shape[1]), values)
        sources -= null @ values.T
    sources *= scales[:, None]
    return Separation(sources, mixing)


def _check_stable(coefficients: np.ndarray) -> None:
    """Refuse a model with no stationary state, by stepping down to its reflection coefficients."""
    while coefficients.size:
        last, rest = coefficients[:, -1:], coefficients[:, :-1]
        if np.abs(last).max() >= 1:
            raise ValueError(
                f"The AR model of source {np.abs(last).argmax() + 1} has a pole on or outside the "
                "unit circle; give a stable model, with s[n] = α₁s[n−1] + … + innovation."
            )
        coefficients = (rest + last * rest[:, ::-1]) / (1 - last**2)
