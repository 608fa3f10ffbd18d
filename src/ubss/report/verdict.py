"""A paper's claim, and the one rule that judges it."""

from dataclasses import dataclass
from math import inf
from typing import NamedTuple

from ubss.report.statistics import Estimate
from ubss.report.tables import signed

RULE = (
    "Each claim is a range: “at least v” has no upper end, and a plain or approximate value v "
    "stands for v ± 1 dB. A claim is **reproduced** if our mean lies in its range, **consistent** "
    "if only our 95% interval reaches it, and **not reproduced** otherwise. A reading that was "
    "fitted to the paper's result is no evidence for it, and is at best **met only by tuning**."
)


class Range(NamedTuple):
    """The values that bear a claim out."""

    text: str
    low: float = -inf
    high: float = inf


def at_least(value: float) -> Range:
    """No less than `value`."""
    return Range(f"≥ {value:g}", low=value)


def at_most(value: float) -> Range:
    """No more than `value`."""
    return Range(f"≤ {value:g}", high=value)


def about(value: float) -> Range:
    """Within 1 dB of `value`."""
    return Range(f"≈ {signed(value).removesuffix('.0')}", value - 1, value + 1)


@dataclass(frozen=True)
class Claim:
    """What a paper says of a quantity, beside our estimate of it."""

    quantity: str
    paper: Range
    ours: Estimate
    digits: int = 1
    tuned: bool = False  # measured with a reading that was fitted to this very claim

    @property
    def verdict(self) -> str:
        """The outcome of `RULE`."""
        if not self.ours.n:
            return "not measured"
        if self.paper.low <= self.ours.mean <= self.paper.high:
            return "met only by tuning" if self.tuned else "reproduced"
        reaches = self.ours.high >= self.paper.low and self.ours.low <= self.paper.high
        return "consistent" if reaches else "not reproduced"
