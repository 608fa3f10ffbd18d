"""A change of the sampling rate."""

from fractions import Fraction

import numpy as np
import scipy  # which loads scipy.fft when it is first used
from numpy.lib.stride_tricks import sliding_window_view

from ubss.dsp.stft import hann

_FRAME, _FRAMES = 256, 256
_BULK, _ROOM = 0.9, 1.5  # the share of the amplitude below an edge, and half the rate over that
_TAPS = 16  # of a filter, at the lower rate


def resample(samples: np.ndarray, old: float | None, new: float | None) -> np.ndarray:
    """Samples (..., N) at the rate `old`, brought to `new`. They stay if either is unknown."""
    if not old or not new or old == new:
        return samples
    from scipy.signal import resample_poly  # slow to import, and most corpora do without

    ratio = (Fraction(new) / Fraction(old)).limit_denominator(400_000)
    return resample_poly(samples, ratio.numerator, ratio.denominator, axis=-1, padtype="mean")


def oversampling(x: np.ndarray) -> int:
    """How many times lower the rate of x (M, N) could be, and still hold the bulk of its signal.

    Bands count by their amplitude above the noise floor, so that a loud bass does not decide.
    """
    x = x - x.mean(axis=1, keepdims=True)
    frames = x[:, : x.shape[1] // _FRAME * _FRAME].reshape(-1, _FRAME)
    spectra = scipy.fft.rfft(frames[:: 1 + len(frames) // _FRAMES] * hann(_FRAME))[:, 1:]
    power = np.mean(spectra.real**2 + spectra.imag**2, axis=0)
    totals = np.sqrt((power - 2 * np.quantile(power, 0.1)).clip(0)).cumsum()
    edge = np.searchsorted(totals, _BULK * totals[-1], "right") + 1
    return max(int(len(power) / edge / _ROOM), 1)


def decimate(x: np.ndarray, step: int) -> np.ndarray:
    """x (M, N) at a rate `step` times lower, by a windowed sinc. The ends are cut off."""
    time = np.arange(_TAPS * step) - _TAPS * step / 2
    taps = np.sinc(time / step) * hann(len(time)) / step
    return np.vecdot(sliding_window_view(x, len(taps), axis=1)[:, ::step], taps)
