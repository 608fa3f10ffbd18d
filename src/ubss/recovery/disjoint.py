"""The disjoint baseline of Liu et al.: one source is active at each point, as in DUET."""

import numpy as np

from ubss.core.results import Separation
from ubss.recovery.subsets import Candidates, recover


def disjoint(x: np.ndarray, mixing: np.ndarray, *, stft: int | None = None) -> Separation:
    """Project each point of x (M, N) on the column of `mixing` (M, Q) nearest to it in angle.

    Points are samples, or with `stft` the bins under a Hann window that long, at half overlap.
    """
    n_sources = mixing.shape[1]
    rows = mixing.T[:, None].copy()
    squares = rows @ rows.swapaxes(1, 2)
    nearest = Candidates(np.arange(n_sources)[:, None], rows / squares, rows / squares**0.5, -1.0)
    return Separation(recover(x, n_sources, nearest, stft), mixing)
