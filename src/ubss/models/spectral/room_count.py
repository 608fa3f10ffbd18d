"""Settle how many sources a room holds, and refuse clusters that are no basis for a separation.

The clusters are thinned until none of them is likely to be spare. The probability that they are
just the sources then decides whether the count is taken, noted as doubtful, or asked for.
"""

from collections.abc import Callable, Iterator
from itertools import chain

import numpy as np

from ubss.errors import CountUnsettled, Declined, option
from ubss.models.spectral.arrivals import Arrivals
from ubss.models.spectral.counting import Sources
from ubss.models.spectral.notes import is_music
from ubss.models.spectral.room_evidence import Chances, chances, describe, shipped_weights
from ubss.models.spectral.room_fit import Start

_SPARE = 2  # clusters beyond the sources
TRIED = (9, 13, 18)  # clusters to start from, in turn, where the count is unknown
_LEAST, _CLEAR = 0.03, 0.12  # margins: one that is worth a fit, and one that chance seldom gives
_FURTHER = 0.08  # a margin that one cluster more than the sources has about once in fifty
_LIKELY, _SHARP = 0.7, 0.9  # probabilities at which a count is taken, and taken without a note
_COINCIDENT = 0.2  # samples within which the sources' delays are the same
_SAME = 0.05  # samples of delay, and radians of level, within which paths are one
_AGREED = 6.5  # dB between factorisations, below which they are often no better than the mixture
_DROWNED, _FAINT = 0.1, 0.33  # directness below which sources cannot be found, or counted
_SUCCESSIVE = 0.97  # chance that a frame of one cluster comes before a frame of another
_LASTING = 4  # frames that a direction needs, since one click comes before or after anything
_BRIEF = 128  # frames, in which sources come one after another by chance
_MOVED = "The directions change over time: a source or a microphone moves, or clocks drift apart"
_ONE_DIRECTION = (
    "The channels show no difference between the sources: only one direction stands out. "
    "Move the microphones or the sources apart."
)

Thinned = Callable[[int], Iterator[Sources]]  # `thin`, from so many clusters


def count_sources(thinned: Thinned, fit: Callable[[Sources], Start], holding: float) -> Start:
    """The `fit` of the likeliest number of sources. `holding` is that of `measure_holding`."""
    for most in TRIED:
        rated: dict[int, Chances] = {}
        for sources in filter(stand_out, thinned(most)):
            count = len(sources.margins)
            music = is_music(holding, count)
            _require_direct_sound(sources)
            if sources.directness.max() < _FAINT:
                raise _unsettled("No clear direct paths show how many sources there are")
            if not music and _has_moved(sources, 1):
                raise _unsettled(f"{_MOVED}, unless the sources sound one after another")
            start = fit(sources)
            evidence = describe(sources, start)
            odds = rated[count] = chances(evidence, rated.get(count + 1), shipped_weights())
            if count == 1 or odds.fewer < odds.same + odds.more:
                break
        if music or count <= most - _SPARE:
            if cause := _doubt(sources, odds, music):
                likely = count + int(odds.more > odds.same)
                raise _unsettled(f"{cause}. There may be {likely}", likely)
            facts = {"count_probability": odds.same, "notes": _notes(count, odds)}
            return start._replace(diagnostics=start.diagnostics | facts)
    raise _unsettled(f"There seem to be more than {TRIED[-1] - _SPARE} sources")


def _doubt(sources: Sources, odds: Chances, music: bool) -> str | None:
    """Why `sources` may be too few or too many, if that is too likely to go on."""
    if music:
        return "The sources hold their notes, so a room hides how many they are"
    delays = sources.arrivals.delays
    if len(delays) > 1 and np.ptp(delays, axis=0).max() < _COINCIDENT:
        return "The sources differ in level but not in delay, so a room hides how many they are"
    if odds.same < _LIKELY:
        return "The sources do not stand out clearly enough to be counted"
    return None


def _notes(count: int, odds: Chances) -> list[str]:
    other = count + 1 if odds.more > odds.fewer or count == 1 else count - 1
    note = (
        f"The count is not sharp: {count} has a probability of {odds.same:.0%}, and there may be "
        f"{other}. Give {option('n_sources')} if you know it."
    )
    return [note] * (odds.same < _SHARP)


def given_sources(thinned: Thinned, n_sources: int) -> tuple[Sources, list[str]]:
    """The `n_sources` that are left of the clusters, and a note if more or fewer of them show."""
    groupings, further = thinned(n_sources + _SPARE), False
    while len((sources := next(groupings)).margins) > n_sources:
        if _has_moved(sources, n_sources):
            raise Declined(
                f"{_MOVED}, or there are more than {n_sources} sources. Cut the recording into "
                "stretches in which everything stays in place."
            )
        further = sources.margins.min() > _FURTHER and sources.frames.shape[1] >= _BRIEF
    _require_direct_sound(sources)
    if further and n_sources > 1:  # beside a lone source, a reflection often stands out
        return sources, [
            f"More than {n_sources} directions stand out, so the sources may still be mixed. One "
            f"of them may change its place, or {option('n_sources')} may be too low."
        ]
    shown = len(next(filter(stand_out, chain([sources], groupings))).margins)
    if shown == n_sources or sources.directness.max() < _FAINT:
        return sources, []
    if shown == 1:
        raise Declined(_ONE_DIRECTION)
    return sources, [
        f"Only {shown} of the {n_sources} sources stand out by their direction, "
        "so the others may still be mixed, or be parts of one."
    ]


def require_told_apart(paths: Arrivals, agreement: float) -> None:
    """Refuse instruments whose `paths` are all one, or that `separate_notes` is unsure of."""
    levels = np.abs(paths.gains) / np.linalg.norm(paths.gains, axis=1, keepdims=True)
    if np.ptp(np.hstack([paths.delays, levels]), axis=0).max() < _SAME:
        raise Declined(_ONE_DIRECTION)
    if agreement < _AGREED:
        raise Declined(
            "The sources hold their notes, and the recording does not show whose notes are whose: "
            f"three attempts agree to only {agreement:z.1f} dB. Check {option('n_sources')}, or "
            "record a longer passage with the microphones closer to the instruments."
        )


def stand_out(sources: Sources) -> bool:
    return len(sources.margins) == 1 or sources.margins.min() > _LEAST


def _require_direct_sound(sources: Sources) -> None:
    if sources.directness.max() < _DROWNED:
        raise Declined(
            "No direct sound links the channels: reverberation or noise drowns it, or the channels "
            "are not in step. Bring the microphones closer to the sources."
        )


def _has_moved(sources: Sources, most: int) -> bool:
    """Whether more than `most` directions are clear, and one ends before another begins."""
    frames = sources.frames / sources.frames.sum(axis=1, keepdims=True)
    frames = frames[(sources.margins > _CLEAR) & (np.vecdot(frames, frames) < 1 / _LASTING)]
    if len(frames) <= most or frames.shape[1] < _BRIEF:
        return False
    earlier = (frames.cumsum(axis=1) - frames) @ frames.T
    return bool(earlier.max() > _SUCCESSIVE)


def _unsettled(cause: str, likely: int | None = None) -> CountUnsettled:
    return CountUnsettled(f"{cause}; give {option('n_sources')}.", likely)
