"""SIR, SDR and SAR of Vincent, Gribonval and Févotte (2006), and NMSE, (43) of Liu et al.

An estimate splits into three orthogonal parts: the target, which a filter makes from its own
reference; interference, which filters make from the other references; and artifacts, the rest.
Only their energies are needed, and those follow from correlations.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ubss.core import checks
from ubss.metrics.gains import GainSpan, Span

LIMIT_DB = 120.0  # scores stop here: differences of energies resolve little more
_LIMIT = 10 ** (LIMIT_DB / 10)
_TINY = np.finfo(float).tiny
_MAX_UNKNOWNS = 32_768  # references × taps


@dataclass(frozen=True)
class Scores:
    """One value per reference.

    Attributes
    ----------
    sir, sdr, sar, nmse : (Q,) in dB, from −120 to 120, or NaN.
    permutation : (Q,); ``estimate[permutation[q]]`` goes with ``reference[q]``.
    status : "ok", or the reason for NaN: "silent reference" or "silent estimate".
    """

    sir: np.ndarray
    sdr: np.ndarray
    sar: np.ndarray
    nmse: np.ndarray
    permutation: np.ndarray
    status: tuple[str, ...]


def bss_eval(
    reference: ArrayLike, estimate: ArrayLike, *, filter_length: int = 512, permute: bool = False
) -> Scores:
    """Score estimated sources against the true ones.

    Parameters
    ----------
    reference, estimate : (Q, N).
    filter_length : taps of the distortion that SIR, SDR and SAR forgive; 1 forgives a gain only.
        NMSE forgives nothing, not even a sign.
    permute : match estimates to references by the best mean SIR, not by position.
    """
    return Scorer(reference, filter_length).score(estimate, permute)


class Scorer:
    """Scores many estimates against one set of references (Q, N), which must not change."""

    def __init__(self, reference: ArrayLike, filter_length: int = 512) -> None:
        reference, power = _check_sources(reference, "reference")
        most = _MAX_UNKNOWNS // len(reference)
        filter_length = checks.check_count("filter_length", filter_length, 1, most)
        self._shape = reference.shape
        self._live = np.flatnonzero(power)
        self._power = power[self._live]
        if len(self._live):
            live = reference if power.all() else reference[self._live]
            self._span = self._make_span(live, filter_length)

    def _make_span(self, reference: np.ndarray, filter_length: int) -> Span:
        if filter_length == 1:
            return GainSpan(reference)
        from ubss.metrics.filters import FilterSpan  # imports numba, which gains do without

        return FilterSpan(reference, filter_length)

    def score(self, estimate: ArrayLike, permute: bool = False) -> Scores:
        """Score estimates (Q, N) as `bss_eval` does."""
        estimate, energy = _check_sources(estimate, "estimate", self._shape)
        live, n_sources = self._live, len(estimate)
        order = np.arange(n_sources)
        values = np.full((4, n_sources), np.nan)
        status = ["silent reference"] * n_sources
        if len(live):
            inner, target, explained = self._span.project(estimate)
            if permute:
                order = _match(target, explained, energy, live)
            pairs = np.arange(len(live)), order[live]
            target, explained, energy = target[pairs], explained[pairs[1]], energy[pairs[1]]
            error = energy - 2 * inner[pairs] + self._power
            scores = _decibels(
                np.array([target, target, explained, error]),
                np.array([explained - target, energy - target, energy - explained, self._power]),
            )
            values[:, live] = np.where(energy, scores, np.nan)
            for q, sounding in zip(live.tolist(), energy.tolist(), strict=True):
                status[q] = "ok" if sounding else "silent estimate"
        return Scores(values[0], values[1], values[2], values[3], order, tuple(status))


def _check_sources(
    values: ArrayLike, name: str, shape: tuple[int, ...] | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return sources as contiguous float64 (Q, N), and their energies (Q,)."""
    sources = checks.real_matrix(values, name, "(sources, samples)")
    if shape is not None and sources.shape != shape:
        hint = "transpose it" if sources.shape[::-1] == shape else "give as many of each"
        raise ValueError(
            f"The {name} has {len(sources)} sources of {sources.shape[1]} samples, "
            f"but the reference has {shape[0]} of {shape[1]}; {hint}."
        )
    if len(sources) > (most := min(checks.MAX_SOURCES, sources.shape[1])):
        raise ValueError(
            f"The {name} has {len(sources)} sources of {sources.shape[1]} samples, but at most "
            f"{most} can be scored; if it is (samples, sources), transpose it."
        )
    sources = np.ascontiguousarray(sources, dtype=np.float64)
    energy = np.vecdot(sources, sources)
    if not energy.max() < np.inf:
        checks.check_finite(sources, name, "source", "sample")
        raise ValueError(f"The energy of the {name} overflows; scale it down.")
    return sources, energy


def _decibels(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """The ratio of two energies, either of which rounding may have left just under zero."""
    ratio = above / np.maximum(below, np.maximum(above / _LIMIT, _TINY))
    return 10 * np.log10(np.maximum(ratio, 1 / _LIMIT))


def _match(
    target: np.ndarray, explained: np.ndarray, energy: np.ndarray, live: np.ndarray
) -> np.ndarray:
    """The estimate (Q,) for each reference. Silent references take what is left."""
    from scipy.optimize import linear_sum_assignment  # slow to import, and sweeps do not permute

    merit = np.zeros((len(energy), len(energy)))
    # SDR breaks ties: with one sounding reference, every estimate has the top SIR.
    merit[live] = _decibels(target, explained - target) + 1e-9 * _decibels(target, energy - target)
    return linear_sum_assignment(merit, maximize=True)[1]
