"""The claims of Section IV of Liu et al., measured on the runs of its figures.

A margin is a difference in dB, paired by trial, and positive where the first method is better.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from ubss.report.run import SOURCE_MEASURES, Run
from ubss.report.statistics import Estimate, estimate
from ubss.report.verdict import Claim, Range, about, at_least, at_most

_OURS, _TRUE = "ar_kalman", "ar_kalman_true"
_BASELINES = ("mln", "disjoint", "nondisjoint")


def _merit(run: Run, measure: str, method: str, point: Any) -> pd.Series:
    """A method's score by trial at one point, signed so that more is better."""
    values = run.values(measure, method, **{run.parameters[0]: point}).squeeze(axis=1)
    return -values if measure == "nmse" else values


def _best(scores: Iterable[pd.Series]) -> pd.Series:
    return max(scores, key=lambda values: values.mean())


def _margin(
    run: Run, measure: str, point: Any, rivals: Sequence[str] = _BASELINES, method: str = _OURS
) -> Estimate:
    best = _best(_merit(run, measure, rival, point) for rival in rivals)
    return estimate(_merit(run, measure, method, point) - best)


def _margins(
    run: Run,
    point: Any,
    where: str,
    claimed: Iterable[Range | None],
    rivals: Sequence[str] = _BASELINES,
    method: str = _OURS,
) -> Iterator[Claim]:
    """One claim for each of SIR, SDR, SAR and NMSE of which the paper gives a margin."""
    rival = run.labels[rivals[0]] if len(rivals) == 1 else "the best baseline"
    for measure, paper in zip(SOURCE_MEASURES, claimed, strict=True):
        if paper:
            ours = _margin(run, measure, point, rivals, method)
            yield Claim(f"{measure.upper()} margin over {rival}, {where}", paper, ours)


def _leads(run: Run, measures: Iterable[str], points: Sequence[Any], where: str) -> Iterator[Claim]:
    for measure in measures:
        least = min(_margin(run, measure, point) for point in points)
        yield Claim(
            f"Least {measure.upper()} margin over the best baseline, {where}", at_least(0), least
        )


def _fig1(run: Run) -> Iterator[Claim]:
    assert run.signals is not None
    wide = run.signals.pivot(index=["trial", "channel", "sample"], columns="signal", values="value")
    error = ((wide[_OURS] - wide["true sources"]) ** 2).dropna().unstack("sample")
    early, late = error.loc[:, 20:59].mean(axis=1), error.loc[:, 100:].mean(axis=1)
    excess = (10 * np.log10(early / late)).groupby("trial").mean()
    quantity = "Converged by sample 20: error in samples 20–59 over that in 100–199"
    yield Claim(quantity, about(0), estimate(excess))


def _fig2(run: Run) -> Iterator[Claim]:
    yield from _margins(run, 3, "true AR", map(at_least, (7.5, 9.5, 6, 7)), method=_TRUE)
    yield from _margins(run, 3, "K = 3", map(at_least, (5.5, 8, 5, 6)))
    for measure in SOURCE_MEASURES:
        by_order = {order: _merit(run, measure, _OURS, order) for order in run.sweep["points"]}
        favoured = _best([by_order.pop(3), by_order.pop(4)])
        lead = estimate(favoured - _best(by_order.values()))
        yield Claim(f"{measure.upper()} margin of K = 3 or 4 over the other K", at_least(0), lead)
    gap = _margin(run, "sdr", 3, [_OURS], _TRUE)
    yield Claim("Close to true AR: the SDR gap at K = 3, by the paper's 9.5 − 8", about(1.5), gap)


def _fig3(run: Run) -> Iterator[Claim]:
    sizes = run.sweep["points"]
    yield from _leads(run, SOURCE_MEASURES, sizes, "all sizes")
    drops = [
        estimate(_merit(run, "sdr", _OURS, fewer) - _merit(run, "sdr", _OURS, more))
        for fewer, more in pairwise(sizes)
        if fewer.split("x")[0] == more.split("x")[0]
    ]
    yield Claim("Least SDR lost to one more source", at_least(0), min(drops))


def _fig4(run: Run) -> Iterator[Claim]:
    yield from _margins(run, 20, "SNR 20 dB", map(at_least, (5.5, 7, 4, 4.5)))


def _fig5(run: Run) -> Iterator[Claim]:
    yield from _margins(run, -30, "matrix error −30 dB", map(at_least, (3.6, 5.4, 3.4, 3.5)))


def _fig7(run: Run) -> Iterator[Claim]:
    yield from _margins(run, 3, "K = 3", map(about, (7, 3, 0.5, 2)), ["mln"])
    yield from _margins(run, 3, "K = 3", map(about, (7, 6, 3, 5)), ["disjoint"])
    yield from _margins(run, 3, "K = 3", [at_most(0), *map(about, (1, 1.5, 1.5))], ["nondisjoint"])


def _fig8(run: Run) -> Iterator[Claim]:
    yield from _leads(run, ["sdr", "nmse"], run.sweep["points"], "all SNRs")
    most = max(_margin(run, "sar", snr, ["mln"]) for snr in run.sweep["points"] if snr < 20)
    yield Claim("Greatest SAR margin over MLN, SNR below 20 dB", at_most(0), most)
    where = "SNR 20 dB"
    yield from _margins(run, 20, where, map(about, (7, 5.7, 2.7, 5)), ["disjoint"])
    yield from _margins(run, 20, where, [about(7), about(2.2), None, about(2)], ["mln"])
    yield from _margins(run, 20, where, [None, *map(about, (1.2, 1.6, 1.3))], ["nondisjoint"])


def _fig9(run: Run) -> Iterator[Claim]:
    errors = run.sweep["points"]
    small = [error for error in errors if error < -20]
    yield from _leads(run, ["sdr", "nmse"], small, "matrix error below −20 dB")
    where = "matrix error −30 dB"
    yield from _margins(run, -30, where, map(about, (4.5, 0.5, -1.4, 0.5)), ["mln"])
    yield from _margins(run, -30, where, map(about, (0, 1.5, 1, 1)), ["nondisjoint"])

    def lost(measure: str, method: str) -> pd.Series:
        return _merit(run, measure, method, min(errors)) - _merit(run, measure, method, max(errors))

    for measure, rival, paper in [
        ("sdr", "mln", at_least(0)),
        ("sdr", "disjoint", at_least(0)),
        ("sdr", "nondisjoint", about(0)),
        ("sir", "nondisjoint", at_most(0)),
    ]:
        quantity = f"{measure.upper()} lost to matrix error, beyond what {run.labels[rival]} loses"
        yield Claim(quantity, paper, estimate(lost(measure, _OURS) - lost(measure, rival)))


CLAIMS: dict[str, Callable[[Run], Iterator[Claim]]] = {
    "liu_fig1": _fig1,
    "liu_fig2": _fig2,
    "liu_fig3": _fig3,
    "liu_fig4": _fig4,
    "liu_fig5": _fig5,
    "liu_fig7": _fig7,
    "liu_fig8": _fig8,
    "liu_fig9": _fig9,
}
