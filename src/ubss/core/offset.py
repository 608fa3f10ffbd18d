"""The sensors' DC offsets."""

import numpy as np

_BLOCKS = 12
_SIGNIFICANT = 7.0  # Student's t with 11 degrees of freedom passes this once in 40,000
_HARMLESS = 1e-3  # of the signal's deviation; rounding to whole numbers leaves such offsets
_MAX_SAMPLES = 2**16


def find_offset(x: np.ndarray) -> np.ndarray:
    """The offsets (M,) of x (M, N), or zeros where its sources alone could explain them.

    Offsets too small to matter are zero too.

    The estimate is the mean or the median, whichever varies less between blocks. The mean of
    sparse sources strays by far more than weak noise does, while their median is the level of
    their silent samples.
    """
    m, n = x.shape
    thin = x[:, :: 1 + n // _MAX_SAMPLES]
    means, medians = _blocks(x).mean(axis=2), np.median(_blocks(thin), axis=2)
    robust = medians.var(axis=1).sum() < 0.5 * means.var(axis=1).sum()
    # Along the principal axes, a strong source does not hide an offset that swamps a weak one.
    powers, axes = np.linalg.eigh(np.cov(thin))
    levels = axes.T @ (medians if robust else means)
    error = levels.std(axis=1, ddof=1) / np.sqrt(_BLOCKS) + 1e-12 * np.sqrt(powers[-1])
    harmless = _HARMLESS * np.sqrt(np.abs(powers))
    if (np.abs(levels.mean(axis=1)) <= np.maximum(_SIGNIFICANT * error, harmless)).all():
        return np.zeros(m)
    return np.median(thin, axis=1) if robust else x.mean(axis=1)


def _blocks(x: np.ndarray) -> np.ndarray:
    return x[:, : x.shape[1] // _BLOCKS * _BLOCKS].reshape(len(x), _BLOCKS, -1)
