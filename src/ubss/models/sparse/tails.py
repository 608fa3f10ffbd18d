"""Pulses with tails, such as calcium transients, as the spikes that set them off.

Tails overlap, and their sums would be counted as sources. One filter on all channels shortens them,
and leaves the matrix as it is.
"""

import numpy as np

_COVER = 0.1  # a noise that hides what is left of the tails, over the level of the errors
_SPARSER = 0.7


def sharpened(x: np.ndarray) -> np.ndarray:
    """x (M, N), or its error of prediction from the sample before if that is far sparser."""
    early, late = x[:, :-1], x[:, 1:]
    errors = late - np.sum(early * late) / np.sum(early * early) * early
    errors += _COVER * errors.std() * np.random.default_rng(0).standard_normal(errors.shape)
    return errors if _density(errors) < _SPARSER * _density(x) else x


def _density(x: np.ndarray) -> float:
    sizes = np.linalg.norm(x, axis=0)
    return float(sizes.mean() ** 2 / np.mean(sizes**2))
