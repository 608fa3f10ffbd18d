"""Scores that several benchmarks give."""

import numpy as np
from numpy.typing import ArrayLike

from ubss.metrics.bss import Scorer
from ubss.metrics.pairing import pair
from ubss.report.statistics import estimate


def paired_sdr(sources: np.ndarray, found: np.ndarray) -> float:
    """The mean gain-only SDR in the best order. A missed or surplus source counts as −30 dB."""
    return float(pair(Scorer(sources, 1), found).terms("sdr").mean())


def with_interval(differences: ArrayLike) -> str:
    """The mean over the trials, and the half-width of Student's 95% interval."""
    found = estimate(differences)
    return f"{found.mean:.1f} ± {found.high - found.mean:.1f}"
