"""The claims of Luengo et al., measured on the runs of its figures."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from ubss.report.run import Run
from ubss.report.statistics import Estimate, estimate
from ubss.report.verdict import Claim, Range, about, at_least

_MATRICES = {"luengo_11": "(11)", "luengo_12": "(12)"}


def _fig2(run: Run) -> Iterator[Claim]:
    high = [snr for snr in run.sweep["points"] if snr > 25]
    almost_one = Range("“almost one”: ≥ 0.95", low=0.95)
    for method in ("mdl", "mdl_tuned"):
        label, tuned = run.labels[method], method == "mdl_tuned"
        for matrix, number in _MATRICES.items():
            least = min(
                estimate(run.values("detection", method, matrix=matrix, snr=snr), "detection")
                for snr in high
            )
            yield Claim(
                f"{label}: least P(right count) above 25 dB on {number}",
                almost_one,
                least,
                2,
                tuned,
            )
        first, second = (run.values("detection", method, matrix=m).mean(axis=1) for m in _MATRICES)
        quantity = f"{label}: P(right count) on (11) minus that on (12), over all SNRs"
        yield Claim(quantity, at_least(0), estimate(first - second), 2, tuned)


def _fig3(run: Run) -> Iterator[Claim]:
    sizes = run.sweep["by"]["n_samples"]
    longest = {"n_samples": max(sizes)}
    for measure, reading in (("matrix_nmse", "squared"), ("matrix_nmse_unsquared", "unsquared")):
        for matrix, number in _MATRICES.items():
            on = longest | {"matrix": matrix}
            fall = _fall(run, measure, on | {"snr": 10}, on | {"snr": 30})
            yield Claim(f"Error falls from 10 to 30 dB on {number}, {reading}", at_least(0), fall)
            fall = _fall(run, measure, on | {"snr": 30}, on | {"snr": 40})
            yield Claim(
                f"Saturation: its fall from 30 to 40 dB on {number}, {reading}", about(0), fall
            )
            on |= {"snr": 40}
            fall = _fall(run, measure, on | {"n_samples": min(sizes)}, on)
            quantity = f"Its fall from N = {min(sizes)} to {max(sizes)} on {number}, {reading}"
            yield Claim(quantity, at_least(0), fall)
        for snr in (20, 30, 40):
            easy, hard = (longest | {"snr": snr, "matrix": matrix} for matrix in _MATRICES)
            quantity = f"Error on (12) over that on (11) at {snr} dB, {reading}"
            yield Claim(quantity, Range("2 to 5", 2, 5), _fall(run, measure, hard, easy))


def _fall(run: Run, measure: str, start: dict[str, Any], end: dict[str, Any]) -> Estimate:
    """The ratio in dB of the mean errors at two points, paired by trial by the delta method."""

    def linearised(point: dict[str, Any]) -> pd.Series:
        power = 10 ** (run.values(measure, "mdl_known_count", **point).squeeze(axis=1) / 10)
        return 10 / np.log(10) * (np.log(power.mean()) + power / power.mean())

    return estimate(linearised(start) - linearised(end))


CLAIMS: dict[str, Callable[[Run], Iterator[Claim]]] = {"luengo_fig2": _fig2, "luengo_fig3": _fig3}
