"""The limits on input, and the checks that the library and the commands share."""

from collections.abc import Sequence
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

MAX_CHANNELS = 64
MAX_SOURCES = 64
MAX_VALUES = 1_000_000_000  # channels × samples: nearly three hours of 48 kHz stereo
_MAX_OUTPUT = 2 * MAX_VALUES  # sources × samples
_PARALLEL = 1e-10  # one minus the cosine
_MAX_LEVEL = 1e30  # the methods take fourth powers and higher


def check_size(n_channels: int, n_samples: int) -> None:
    """Refuse a recording past the limits. File readers call this before they allocate."""
    if n_channels > MAX_CHANNELS:
        raise ValueError(
            f"Got {n_channels} channels of {n_samples} samples, but the limit is {MAX_CHANNELS} "
            "channels; if the array is (samples, channels), transpose it."
        )
    if n_channels * n_samples > MAX_VALUES:
        raise ValueError(
            f"Got {n_channels} channels of {n_samples:,} samples, but the limit is "
            f"{MAX_VALUES:,} values in all; cut the recording into parts."
        )


def check_output(n_sources: int, n_samples: int) -> None:
    """Refuse sources that would be too large to hold."""
    if n_sources * n_samples > _MAX_OUTPUT:
        raise ValueError(
            f"{n_sources} sources of {n_samples:,} samples are past the limit of {_MAX_OUTPUT:,} "
            "values in all; cut the recording into parts."
        )


def check_count(name: str, value: object, low: int, high: int) -> int:
    """Return `value` if it is a whole number from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise ValueError(f"{name} must be a whole number from {low} to {high}, got {value!r}.")
    return int(value)


def check_noise(noise_var: object) -> None:
    """Refuse a noise variance that is neither None nor a finite number of at least 0."""
    if noise_var is not None and not (
        isinstance(noise_var, Real) and 0 <= float(noise_var) < np.inf
    ):
        raise ValueError(f"noise_var must be a number of at least 0, or None; got {noise_var!r}.")


def require_samples(x: np.ndarray, least: int, purpose: str) -> None:
    """Refuse a mixture (M, N) with N below `least`."""
    if x.shape[1] < least:
        raise ValueError(
            f"The recording is too short: it has {x.shape[1]} samples, "
            f"and {purpose} needs at least {least}."
        )


def real_matrix(values: ArrayLike, name: str, axes: str) -> np.ndarray:
    """Return `values` as a two-dimensional array of real numbers; a vector becomes one row."""
    array = np.array(values, copy=None, ndmin=2)
    if array.dtype.kind not in "iuf":
        raise ValueError(f"The {name} must hold real numbers, got values of type {array.dtype}.")
    if array.ndim != 2 or array.size == 0:
        raise ValueError(f"The {name} must be a non-empty {axes} array, got shape {array.shape}.")
    return array


def check_finite(array: np.ndarray, name: str, row: str = "row", column: str = "column") -> None:
    """Name the first NaN or infinity of a two-dimensional array, counting from 1."""
    if not np.isfinite(array).all():
        i, j = np.unravel_index(np.argmin(np.isfinite(array)), array.shape)
        raise ValueError(
            f"The {name} holds {array[i, j]} at {row} {i + 1}, {column} {j + 1}; "
            "every value must be finite."
        )


def check_mixture(values: ArrayLike) -> np.ndarray:
    """Return a mixture as contiguous float64 (M, N), if it is finite and has M ≥ 2 channels."""
    x = real_matrix(values, "mixture", "(channels, samples)")
    n_channels, n_samples = x.shape
    if n_channels == 1:
        raise ValueError("The recording is mono; separation needs at least two channels.")
    if n_channels > n_samples:
        raise ValueError(
            f"The mixture has {n_channels} channels of only {n_samples} samples, which is too "
            "short; if it is (samples, channels), transpose it."
        )
    check_size(n_channels, n_samples)
    x = np.ascontiguousarray(x, dtype=np.float64)
    if not _MAX_LEVEL**-2 < np.vdot(x, x) / x.size < _MAX_LEVEL**2:
        _check_level(x, "mixture", "channel", "sample")
    return x


def _check_level(array: np.ndarray, name: str, *axes: str) -> None:
    """Name what is wrong with an array whose energy is out of range, unless it is all zero."""
    check_finite(array, name, *axes)
    if array.any():
        raise ValueError(
            f"The {name} peaks at {np.abs(array).max():g}; scale it to well between "
            f"{1 / _MAX_LEVEL:g} and {_MAX_LEVEL:g}."
        )


def check_mixing(
    values: ArrayLike, n_channels: int, lengths: Sequence[int] | None = None
) -> tuple[np.ndarray, tuple[int, ...]]:
    """Return a copy of a matrix as float64 (M, D) and its taps per source, one each by default.

    No two sources may be parallel. Single taps of a convolutive source may be parallel or zero.
    """
    mixing = real_matrix(values, "mixing matrix", "(channels, sources)")
    n_rows, n_columns = mixing.shape
    if n_rows != n_channels:
        hint = "transpose it" if n_columns == n_channels else "give one row per channel"
        raise ValueError(
            f"The mixing matrix is {n_rows}×{n_columns}, "
            f"but the recording has {n_channels} channels; {hint}."
        )
    if n_columns > MAX_SOURCES:
        raise ValueError(f"The mixing matrix has {n_columns} columns; the limit is {MAX_SOURCES}.")
    mixing = np.array(mixing, dtype=np.float64, order="C")
    if not _MAX_LEVEL**-2 < np.vdot(mixing, mixing) < _MAX_LEVEL**2:
        _check_level(mixing, "mixing matrix")
    if lengths is None:
        taps, responses = (1,) * n_columns, mixing.T
    else:
        taps = tuple(check_count("Each of lengths", n, 1, MAX_SOURCES) for n in np.ravel(lengths))
        responses = _responses(mixing, taps)
    kind = "column" if len(taps) == n_columns else "source"
    gram = _gram(responses)
    if zero := _zero_rows(gram):
        raise ValueError(f"In the mixing matrix, {kind} {zero[0] + 1} is zero; remove it.")
    if pair := _parallel_rows(gram):
        raise ValueError(
            f"In the mixing matrix, {kind}s {pair[0] + 1} and {pair[1] + 1} are parallel, "
            "so the sources cannot be told apart; remove one."
        )
    return mixing, taps


def _responses(mixing: np.ndarray, taps: tuple[int, ...]) -> np.ndarray:
    """Each source's taps as one row, padded with zeros: (Q, M · max(taps))."""
    if sum(taps) != mixing.shape[1]:
        raise ValueError(
            f"lengths {taps} sum to {sum(taps)}, but the mixing matrix has {mixing.shape[1]} "
            "columns; give one column per tap."
        )
    padded = np.zeros((len(taps), max(taps), len(mixing)))
    padded[np.arange(max(taps)) < np.array(taps)[:, None]] = mixing.T
    return padded.reshape(len(taps), -1)


def check_channels(x: np.ndarray, mixing: np.ndarray | None) -> None:
    """Refuse silence, and constant or copied channels of x (M, N) that `mixing` cannot explain."""
    # A thinned view clears nearly every recording; only a suspect one is read whole.
    if _channel_fault(x[:, :: 1 + x.shape[1] // 256], mixing) and (
        fault := _channel_fault(x, mixing)
    ):
        raise ValueError(fault)


def _channel_fault(x: np.ndarray, mixing: np.ndarray | None) -> str | None:
    gram = _gram(x - x[:, :1])
    if len(constant := _zero_rows(gram)) == len(x):
        return "The recording is silent: every channel is constant."
    for m in constant:
        if mixing is None or mixing[m].any():
            return f"Channel {m + 1} is constant, so it carries no signal; remove it."
    # Rounding to 16 bits blurs a scaled copy. With more channels, near copies do no harm.
    if not (pair := _parallel_rows(gram, 1e-6 if mixing is None and len(x) == 2 else _PARALLEL)):
        return None
    i, j = pair
    # Under a given matrix, a scaled copy may be one source sounding alone.
    if mixing is None or (gram[i][i] == gram[j][j] and not _parallel_rows(_gram(mixing[pair, :]))):
        return (
            f"Channel {j + 1} is a copy of channel {i + 1}; "
            "separation needs channels that mix the sources differently."
        )
    return None


def _gram(rows: np.ndarray) -> list[list[float]]:
    """The rows' inner products, as lists: on so few numbers, Python is faster than numpy."""
    return rows.dot(rows.T).tolist()


def _zero_rows(gram: list[list[float]]) -> list[int]:
    return [i for i, row in enumerate(gram) if not row[i]]


def _parallel_rows(gram: list[list[float]], tolerance: float = _PARALLEL) -> tuple[int, int] | None:
    """The first two rows that are not zero and differ by a factor alone, if there are any."""
    least = (1 - tolerance) ** 2
    for j, row in enumerate(gram):
        for i in range(j):
            if row[i] * row[i] > least * row[j] * gram[i][i]:
                return i, j
    return None
