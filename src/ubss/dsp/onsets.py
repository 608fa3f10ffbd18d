"""Where a spectrogram rises. There the direct sound is heard, ahead of its reflections."""

import numpy as np

_TINY = np.float32(1e-20)


def rises(power: np.ndarray, lag: int) -> np.ndarray:
    """From 0 to 1, how far a spectrogram (T, F) has risen over `lag` frames."""
    return power / (power + np.roll(power, lag, axis=0) + _TINY)


def onsets(power: np.ndarray, lag: int, steepness: int = 6) -> np.ndarray:
    """Weights (T, F) for the bins of a spectrogram that are loud and rising."""
    rising = rises(power, lag).clip(1e-9 ** (1 / steepness)) ** steepness
    return np.log1p(power / (np.median(power, axis=0) + _TINY)) * rising + _TINY
