"""Scores that several benchmarks give."""

import numpy as np

from ubss.metrics.bss import Scorer
from ubss.metrics.pairing import pair


def paired_sdr(sources: np.ndarray, found: np.ndarray) -> float:
    """The mean gain-only SDR in the best order. A missed or surplus source counts as −30 dB."""
    return float(pair(Scorer(sources, 1), found).terms("sdr").mean())
