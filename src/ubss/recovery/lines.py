"""A choice among AR models for periodic sources, whose likelihood misleads.

Whittle's likelihood counts every band alike. Between the lines of a clean periodic source there is
only leakage, and the best fit of that can give a line to the wrong sources. A misplaced line must
show in several sources at once, so the estimate with the least sum of magnitudes is the better one.
"""

import numpy as np
from scipy import fft

from ubss.core.stft import hann
from ubss.identification.ar_model import Model, first_guess, reassign_peaks
from ubss.identification.bands import Bands
from ubss.recovery.ar_smoother import ar_smoother

_EXCERPT = 1 << 13  # samples
_NEIGHBOURS, _LINE = 32, 30.0  # a line is this many times above the median of this many bins
_PERIODIC = 0.5  # the share of the power that lies in lines


def has_lines(x: np.ndarray) -> bool:
    """Whether most of the power of x (M, N) lies in spectral lines."""
    power = (_magnitudes(x[:, :_EXCERPT]) ** 2).sum(axis=0)
    groups = np.resize(power, (-(-len(power) // _NEIGHBOURS), _NEIGHBOURS))
    lines = groups > _LINE * np.median(groups, axis=1, keepdims=True)
    return bool(groups[lines].sum() > _PERIODIC * groups.sum())


def sparsest(x: np.ndarray, bands: Bands, models: list[Model], noise: np.ndarray) -> Model:
    """Of `models` and two repairs of the first, the one whose sources have the sparsest spectra."""
    x, mixing = x[:, :_EXCERPT], models[0].mixing
    inverse = np.linalg.pinv(mixing)

    def size(model: Model) -> float:
        sources = ar_smoother(x, mixing, ar=model.ar(), noise_var=noise).sources
        return _magnitudes(np.vstack([sources, inverse @ (x - mixing @ sources)])).sum()

    repairs = reassign_peaks(bands, models[0]), first_guess(bands, mixing, models[0].order)
    return min([*models, *repairs], key=size)


def _magnitudes(signals: np.ndarray) -> np.ndarray:
    return np.abs(fft.rfft(signals * hann(signals.shape[1])))
