"""AR-Kalman: Table I of Liu, Reju and Khong, IEEE Trans. Signal Processing 62(19), 2014.

The sources' AR models are estimated from the mixture, and a Kalman filter recovers the sources.
docs/liu.md gives the readings taken where the paper is silent.
"""

import numpy as np
from numpy.typing import ArrayLike

from ubss.core import checks
from ubss.core.errors import Declined
from ubss.core.results import Separation
from ubss.core.stft import hann
from ubss.recovery import conditions
from ubss.recovery.kalman_filter import filter_frames
from ubss.recovery.lanes import read_only
from ubss.recovery.yule_walker import fit_models, lagged_covariances

_MAX_STATES = 640  # KQ; a step of the filter costs its square
_BATCH = 256  # frames whose models are in memory at once
_MAX_VALUES = 2**22  # in their covariances
_SILENCE = 1e-250  # a frame of less power is left at zero
_DELTA = 0.01  # δ of (26), relative to the mean innovation variance
_RUNAWAY = 10  # uncorrelated sources on unit columns have the mixture's energy, not this times it
_LEAST_NOISE = 1e-12  # relative to the variances in P; less would be lost in their rounding


def ar_kalman(
    x: np.ndarray,
    mixing: np.ndarray,
    *,
    noise_var: float | None = None,
    order: int = 3,
    frame: int | None = None,
    ar: tuple[ArrayLike, ArrayLike] | None = None,
) -> Separation:
    """Recover uncorrelated autoregressive sources (Q, N) from x (M, N), given `mixing` (M, Q).

    Parameters
    ----------
    noise_var : noise variance per channel. None or 0 takes the paper's δ in (26).
    order : K, the order of the estimated models.
    frame : samples per frame, with half overlap; 512 suits speech. None takes the signal whole.
    ar : coefficients (Q, K), with α₁ first and the sign of (2), and innovation variances (Q,).
        They replace the estimation, which needs Q ≤ M(M+1)/2, and `order`.

    Diagnostics
    -----------
    repairs : models, one per source and frame, whose autocorrelation had to be made valid.
    delta : δ over the mean innovation variance, or None with `noise_var`. It is the paper's 0.01,
        raised tenfold while the sources come out with over ten times the mixture's energy.
    khatri_rao_rank, khatri_rao_condition : of A⊙A with unit columns; None stands for infinite.
    observable : whether (29) has full rank in every frame.
    max_pole_radius, min_variance : the largest pole and least innovation variance of any model.
    """
    return _separate(x, mixing, noise_var, order, frame, ar, repair=True)


def ar_kalman_unrepaired(
    x: np.ndarray,
    mixing: np.ndarray,
    *,
    noise_var: float | None = None,
    order: int = 3,
    frame: int | None = None,
) -> Separation:
    """Table I to the letter, to show how it fails. The sources may be huge or not finite."""
    with np.errstate(all="ignore"):
        return _separate(x, mixing, noise_var, order, frame, None, repair=False)


def _separate(
    x: np.ndarray,
    mixing: np.ndarray,
    noise_var: float | None,
    order: int,
    frame: int | None,
    ar: tuple[ArrayLike, ArrayLike] | None,
    repair: bool,
    delta: float = _DELTA,
) -> Separation:
    n_sensors, n_sources = mixing.shape
    order = checks.check_count("order", order, 1, _MAX_STATES)
    norms = np.sqrt(np.einsum("mq,mq->q", mixing, mixing))
    unit = mixing / norms
    product = conditions.khatri_rao(unit)
    given = None if ar is None else _check_models(ar, n_sources)
    if given is None:
        _require_rank(product.rank, n_sensors, n_sources)
        checks.require_samples(x, order + 1, f"an AR model of order {order}")
    else:
        order = given[0].shape[1]
    _require_size(order, n_sources)
    all_starts, window = _lay_frames(x.shape[1], frame, order)

    x = read_only(x)
    batch = min(_BATCH, 1 + _MAX_VALUES // ((order + 1) * n_sensors**2))
    sources = np.zeros((n_sources, x.shape[1]))
    repairs, observable, radius, least = 0, True, 0.0, np.inf
    for first in range(0, len(all_starts), batch):
        starts = all_starts[first : first + batch]
        covariances = lagged_covariances(x, starts, len(window), 0 if given else order)
        power = np.einsum("fmm->f", covariances[:, 0]) / n_sensors
        live = power > _SILENCE
        if not live.any():
            continue
        # Variances are in units of the frame's power, which is what P[0] = I presumes.
        starts, power = starts[live], power[live]
        if given is None:
            vectors = covariances[live].reshape(len(starts), order + 1, -1).swapaxes(1, 2)
            correlations = product.inverse @ vectors / power[:, None, None]  # (14)
            coefficients, variances, count = fit_models(correlations, repair)
            repairs += count
        else:
            coefficients = np.tile(given[0], (len(starts), 1, 1))
            variances = given[1] * norms**2 / power[:, None]
        mean = variances.sum(axis=1) / n_sources
        noise = float(noise_var) / power if noise_var else delta * mean
        if repair:
            noise = np.maximum(noise, _LEAST_NOISE * (1 + mean))
        filter_frames(x, unit, starts, window, coefficients, variances, noise, power, sources)

        poles = conditions.find_poles(coefficients)
        observable = observable and conditions.observable(unit, coefficients, poles)
        radius = max(radius, float(np.abs(poles).max()))
        least = min(least, float((variances * power[:, None] / norms**2).min()))

    if len(all_starts) > 1:
        weight = np.zeros(x.shape[1])
        for start in all_starts.tolist():
            weight[start : start + len(window)] += window
        sources /= weight
    if repair and not noise_var and np.vdot(sources, sources) > _RUNAWAY * np.vdot(x, x):
        return _separate(x, mixing, noise_var, order, frame, ar, repair, 10 * delta)
    sources /= norms[:, None]
    diagnostics = {
        "repairs": repairs,
        "delta": None if noise_var else delta,
        "khatri_rao_rank": product.rank,
        "khatri_rao_condition": product.condition,
        "observable": observable,
        "max_pole_radius": radius,
        "min_variance": least if np.isfinite(least) else None,
    }
    return Separation(sources, mixing, diagnostics=diagnostics)


def _lay_frames(n_samples: int, frame: int | None, order: int) -> tuple[np.ndarray, np.ndarray]:
    """Where the frames start, and the window that joins them. The last one ends with the signal."""
    if frame is None or checks.check_count("frame", frame, order + 1, 2**31) >= n_samples:
        return np.zeros(1, np.int64), np.ones(n_samples)
    starts = np.append(np.arange(0, n_samples - frame, frame // 2), n_samples - frame)
    return starts, hann(2 * frame)[1::2].copy()  # sampled between the zeros of its ends


def _require_rank(rank: int, n_sensors: int, n_sources: int) -> None:
    if rank < n_sources:
        most = n_sensors * (n_sensors + 1) // 2
        cause = (
            f"{n_sensors} channels allow at most M(M+1)/2 = {most}"
            if n_sources > most
            else f"the Khatri-Rao product of this matrix has rank {rank} only"
        )
        raise Declined(
            f"ar_kalman cannot estimate the models of {n_sources} sources: {cause}; "
            "use local_gaussian, or give the models as ar=."
        )


def _require_size(order: int, n_sources: int) -> None:
    if order * n_sources > _MAX_STATES:
        raise Declined(
            f"{n_sources} sources of order {order} make {order * n_sources} states, "
            f"and ar_kalman handles up to {_MAX_STATES}; lower the order."
        )


def _check_models(ar: tuple[ArrayLike, ArrayLike], n_sources: int) -> tuple[np.ndarray, np.ndarray]:
    """Return `ar` as coefficients (Q, K) and variances (Q,), if these are stable models."""
    expected = f"ar must be (coefficients ({n_sources}, K), innovation variances ({n_sources},))"
    try:
        coefficients, variances = (np.array(part, float, order="C") for part in ar)
    except (TypeError, ValueError):
        raise ValueError(f"{expected}, got a {type(ar).__name__} that is no such pair.") from None
    shapes = coefficients.shape, variances.shape
    if not coefficients.size or (shapes[0][:-1], shapes[1]) != ((n_sources,), (n_sources,)):
        raise ValueError(f"{expected}, got shapes {shapes[0]} and {shapes[1]}.")
    checks.check_finite(coefficients, "array of AR coefficients")
    if not all(0 < variance < np.inf for variance in variances):
        raise ValueError(f"The variances in ar must be positive and finite, got {variances}.")
    _require_size(coefficients.shape[1], n_sources)
    radii = np.abs(conditions.find_poles(coefficients[None])[0]).max(axis=1)
    if not radii.max() < 1:
        raise ValueError(
            f"Model {radii.argmax() + 1} in ar has a pole of radius {radii.max():.3g}, and must be "
            "stable; give α₁ first, with the sign of s[n] = α₁ s[n−1] + … + u[n]."
        )
    return coefficients, variances
