"""The Kalman filter (23) to (28) of Liu et al., on eight frames at a time.

The state is held in the transposed companion form. Entry ``k * Q + q`` is what the samples so far
contribute to the prediction of source q, k steps ahead, so the first Q entries are the sources.
The estimates are those of (18), but a step reads one triangle of P once, in O(K²Q²M).
"""

import numpy as np

from ubss.core.jit import kernel
from ubss.recovery.lanes import LANES, load, store

_TOLERANCE = 1e-9  # the gain is frozen once it moves by less, relative to its norm, between checks
_CHECK = 8  # steps between checks, plus K: a gain can stand still for K steps and then move on


@kernel
def filter_frames(
    x: np.ndarray,
    mixing: np.ndarray,
    starts: np.ndarray,
    window: np.ndarray,
    coefficients: np.ndarray,
    variances: np.ndarray,
    noise: np.ndarray,
    sources: np.ndarray,
) -> None:
    """Filter F frames of x (M, N), and add the estimates times `window` (T,) to `sources` (Q, N).

    Frame f begins at ``starts[f]`` from a zero state with P[0] = I. It has the AR models
    `coefficients` (F, Q, K) and `variances` (F, Q), and the noise variance `noise` (F,).
    """
    n_sensors, n_sources = mixing.shape
    order = coefficients.shape[2]
    size = order * n_sources
    alpha, drive, floor = _zeros(1, size), _zeros(1, n_sources), _zeros(1, 1)
    # A last block of zeros in these stands for what the shift brings in.
    state, covariance = _zeros(1, size + n_sources), _zeros(size, size + n_sources)
    cross, gain = _zeros(size + n_sources, n_sensors), _zeros(size + n_sources, n_sensors)
    overlap, edge = _zeros(n_sensors, n_sensors), _zeros(size + n_sources, n_sources)
    innovation, checked = _zeros(1, n_sensors), _zeros(size + n_sources, n_sensors)
    span = 64  # samples that move between the signals and the lanes at once
    observed, estimate = _zeros(span, n_sensors), _zeros(span, n_sources)

    for first in range(0, len(starts), LANES):
        used = min(LANES, len(starts) - first)
        for lane in range(LANES):
            f = first + min(lane, used - 1)
            floor[0, 0, lane] = noise[f]
            for q in range(n_sources):
                drive[0, q, lane] = variances[f, q]
                for k in range(order):
                    alpha[0, k * n_sources + q, lane] = coefficients[f, q, k]
        _start(alpha, drive, state, covariance, checked)
        frozen = False
        for begin in range(0, len(window), span):
            count = min(span, len(window) - begin)
            for lane in range(used):
                for m in range(n_sensors):
                    samples = x[m, starts[first + lane] + begin :]
                    for t in range(count):
                        observed[t, m, lane] = samples[t]
            for t in range(count):
                if not frozen:
                    _find_gain(mixing, floor, covariance, cross, gain, overlap)
                    _advance_covariance(alpha, drive, cross, gain, edge, covariance)
                    frozen = (begin + t) % (_CHECK + order) == 0 and _settled(gain, checked)

                # (27), then (23)
                for m in range(n_sensors):
                    value = load(observed, t, m)
                    for q in range(n_sources):
                        value -= load(state, 0, q) * mixing[m, q]
                    for p in range(m):
                        value -= load(overlap, m, p) * load(innovation, 0, p)
                    store(innovation, 0, m, value)
                for q in range(n_sources):
                    source = load(state, 0, q)
                    for m in range(n_sensors):
                        source += load(gain, q, m) * load(innovation, 0, m)
                    store(estimate, t, q, source)
                    i = q
                    for _ in range(order - 1):
                        value = load(state, 0, i + n_sources) + load(alpha, 0, i) * source
                        for m in range(n_sensors):
                            value += load(gain, i + n_sources, m) * load(innovation, 0, m)
                        store(state, 0, i, value)
                        i += n_sources
                    store(state, 0, i, load(alpha, 0, i) * source)
            weights = window[begin:]
            for lane in range(used):
                for q in range(n_sources):
                    total = sources[q, starts[first + lane] + begin :]
                    for t in range(count):
                        total[t] += weights[t] * estimate[t, q, lane]


@kernel
def _zeros(rows: int, columns: int) -> np.ndarray:
    """An array (rows, columns, LANES) that begins on a cache line."""
    size = rows * columns * LANES
    memory = np.zeros(size + LANES)
    skip = -np.int64(memory.ctypes.data) // 8 % LANES
    return memory[skip : skip + size].reshape(rows, columns, LANES)


@kernel
def _start(
    alpha: np.ndarray,
    drive: np.ndarray,
    state: np.ndarray,
    covariance: np.ndarray,
    checked: np.ndarray,
) -> None:
    """The first prediction, from K past samples of zero mean and unit covariance."""
    size, n_sources = len(covariance), drive.shape[1]
    state.fill(0.0)
    covariance.fill(0.0)
    checked.fill(0.0)
    for i in range(size - 1, -1, -1):
        for j in range(i, size, n_sources):
            value = load(alpha, 0, i) * load(alpha, 0, j)
            if j + n_sources < size:
                value += load(covariance, i + n_sources, j + n_sources)
            if j < n_sources:
                value += load(drive, 0, j)
            store(covariance, i, j, value)


@kernel
def _find_gain(
    mixing: np.ndarray,
    noise: np.ndarray,
    covariance: np.ndarray,
    cross: np.ndarray,
    gain: np.ndarray,
    overlap: np.ndarray,
) -> None:
    """(26), one sensor after another, which needs no inverse.

    The innovation of sensor m is first cleared of ``overlap[m, p]`` times that of each earlier
    sensor p. `cross` is the state's covariance with what is left, and `gain` its weight.
    """
    n_sensors, n_sources = mixing.shape
    for m in range(n_sensors):
        for p in range(m):
            value = load(gain, 0, p) * mixing[m, 0]
            for q in range(1, n_sources):
                value += load(gain, q, p) * mixing[m, q]
            store(overlap, m, p, value)
        for i in range(len(covariance)):
            value = load(covariance, 0, i) * mixing[m, 0]
            for q in range(1, n_sources):
                value += load(covariance, q, i) * mixing[m, q]
            for p in range(m):
                value -= load(overlap, m, p) * load(cross, i, p)
            store(cross, i, m, value)
        variance = load(noise, 0, 0)
        for q in range(n_sources):
            variance += load(cross, q, m) * mixing[m, q]
        for i in range(len(covariance)):
            store(gain, i, m, load(cross, i, m) / variance)


@kernel
def _advance_covariance(
    alpha: np.ndarray,
    drive: np.ndarray,
    cross: np.ndarray,
    gain: np.ndarray,
    edge: np.ndarray,
    covariance: np.ndarray,
) -> None:
    """(28) and then (24), on the upper triangle and the whole first block."""
    size, n_sources, n_sensors = len(covariance), drive.shape[1], gain.shape[1]
    # `edge` is the updated first block row. Its later blocks take on half of the first block's
    # share in the prediction, since the loop below adds them once from each side.
    for q in range(n_sources):
        r = 0
        for j in range(size + n_sources):
            value = load(covariance, q, j)
            for m in range(n_sensors):
                value -= load(gain, q, m) * load(cross, j, m)
            if j >= n_sources:
                value += load(edge, r, q) * load(alpha, 0, j - n_sources) * 0.5
            store(edge, j, q, value)
            r = r + 1 if r + 1 < n_sources else 0
    for i in range(size):
        q = r = i % n_sources
        own, below = load(alpha, 0, i), i + n_sources
        for j in range(i, size):
            right = j + n_sources
            value = own * load(edge, right, q) + load(alpha, 0, j) * load(edge, below, r)
            if right < size:
                value += load(covariance, below, right)
                for m in range(n_sensors):
                    value -= load(gain, below, m) * load(cross, right, m)
            store(covariance, i, j, value)
            r = r + 1 if r + 1 < n_sources else 0
    for q in range(n_sources):
        store(covariance, q, q, load(covariance, q, q) + load(drive, 0, q))
        for r in range(q):
            store(covariance, q, r, load(covariance, r, q))


@kernel
def _settled(gain: np.ndarray, checked: np.ndarray) -> bool:
    """Whether `gain` is still what it was at the last check. A NaN gain counts as settled."""
    new, old = gain.ravel(), checked.ravel()
    change = norm = 0.0
    for i in range(len(new)):
        change += (new[i] - old[i]) ** 2
        norm += new[i] ** 2
        old[i] = new[i]
    return not change > _TOLERANCE**2 * norm
