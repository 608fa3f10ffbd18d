"""The same scores through mir_eval, for runs that must use the field's reference code."""

import warnings

import numpy as np
from mir_eval.separation import bss_eval_sources
from numpy.typing import ArrayLike

from ubss.metrics.bss import LIMIT_DB, Scorer, Scores

_TAPS = 512


class MirEvalScorer:
    """As `Scorer`, but SIR, SDR and SAR come from mir_eval, which has 512 taps only.

    The checks, the status and NMSE are those of `Scorer`. So is the permutation, which has
    mir_eval's criterion without its search through all Q! orders.
    """

    def __init__(self, reference: ArrayLike, filter_length: int = _TAPS) -> None:
        if filter_length != _TAPS:
            raise ValueError(
                f"mir_eval has {_TAPS} taps only, got filter_length={filter_length!r}; "
                f"set it to {_TAPS} or use the built-in scorer."
            )
        self._scorer = Scorer(reference, _TAPS)
        self._reference = np.atleast_2d(np.asarray(reference, dtype=float))

    def score(self, estimate: ArrayLike, permute: bool = False) -> Scores:
        """Score estimates (Q, N) as `bss_eval` does."""
        scores = self._scorer.score(estimate, permute)
        ok = ~np.isnan(scores.sdr)
        if not ok.any():
            return scores
        ordered = np.atleast_2d(np.asarray(estimate, dtype=float))[scores.permutation]
        # mir_eval refuses silence. A reference stands in for its silent estimate, and is not read.
        ordered[~ok] = self._reference[~ok]
        live = self._reference.any(axis=1)
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            try:
                found = bss_eval_sources(self._reference[live], ordered[live], False)
            except AttributeError as error:  # its handler for a singular matrix predates numpy 2
                raise ValueError(
                    "mir_eval cannot score references that are copies of each other; "
                    "use the built-in scorer."
                ) from error
        scores.sdr[ok], scores.sir[ok], scores.sar[ok] = np.clip(found[:3], -LIMIT_DB, LIMIT_DB)[
            :, ok[live]
        ]
        return scores
