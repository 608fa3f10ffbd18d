"""Channels that only count time or samples or mark events, and the rate that a time gives."""

import re
from collections.abc import Sequence

import numpy as np

from ubss.files.content import Content, Names

_UNITS = {"": 1, "s": 1, "sec": 1, "seconds": 1, "ms": 1e3, "msec": 1e3, "µs": 1e6, "us": 1e6}
_UNIT = r"[ _]*[(\[]?(?P<unit>[mµun]?s|m?sec|seconds)?[)\]]?"
_CLOCK = re.compile(rf"((elapsed[ _]?)?time(stamp)?|(sample[ _]?)?index){_UNIT}", re.I)
_TIME = re.compile(rf"(t|(elapsed[ _]?)?time|seconds){_UNIT}", re.I)
_MARKER = re.compile(
    r"(status|trig(ger)?|events?|markers?|labels?|sti|[eb]df annotations?)[ _\d]*", re.I
)
_GLANCE = 4096  # samples
_SELDOM = 0.05  # share of the steps at which a marker changes
_TICKS = 8  # a step or two is a signal
_REGULAR = 0.75  # share of a counter's steps that are equal: the others wrap or skip


def without_clocks(content: Content, names: Names, mixed: bool) -> Content:
    """Leave out clocks, and the markers beside `mixed` signals. A time gives the rate."""
    kept, rate, notes = [], content.rate, list(content.notes)
    content = _without_spacers(content, names)
    for c, (values, own) in enumerate(zip(content.samples, names, strict=True)):
        if not (any(map(_CLOCK.fullmatch, own)) or _only_counts(values)):
            kept.append(c)
            continue
        notes.append(f"{content.labels[c]} is left out: it is a time or an index")
        if time := _TIME.fullmatch(" ".join(dict.fromkeys(own))) or _TIME.fullmatch(
            own[0] if own else ""
        ):
            found, jumps = _rate(values.astype(float), (time["unit"] or "").lower())
            rate = found or rate
            if found and not time["unit"]:
                notes[-1] += f", and as seconds it gives {found:g} Hz"
            if found and len(jumps):
                notes.append(
                    f"the time jumps after sample {jumps[0] + 1}"
                    + f" and at {len(jumps) - 1} more places" * (len(jumps) > 1)
                    + ", and the parts are joined"
                )
    markers = _markers(content.samples, names, kept) if mixed else []
    notes += [f"{content.labels[c]} is left out: it marks events" for c in markers]
    kept = [c for c in kept if c not in markers]
    if not kept:
        raise ValueError("The file holds only times or indices; name its signals with --channels.")
    return content.take(kept)._replace(rate=rate, notes=tuple(notes))


def named_marker(names: Sequence[str]) -> bool:
    """Whether a channel's names call it a trigger, a status or the like."""
    return any(map(_MARKER.fullmatch, names))


def _markers(samples: np.ndarray, names: Names, among: list[int]) -> list[int]:
    """The channels that are named as markers, or hold codes that seldom change.

    Sensors of stepped or rare sources look the same, so there must be a busy channel beside them.
    """

    def changes(c: int) -> float:
        return sum(_turns(samples[c])) / samples.shape[1]

    def coded(values: np.ndarray) -> bool:
        return all((np.abs(np.rint(part)) == part).all() for part in (values[:_GLANCE], values))

    found = [
        c
        for c in among
        if named_marker(names[c]) or (coded(samples[c]) and 0 < changes(c) < _SELDOM)
    ]
    return found if found and any(changes(c) > 0.5 for c in among if c not in found) else []


def _without_spacers(content: Content, names: Names) -> Content:
    """Leave out the empty rows, if a named clock shows that no sample is missing there."""
    for values, own in zip(content.samples, names, strict=True):
        if any(map(_CLOCK.fullmatch, own)) and np.isnan(values).any():
            filled = content.samples[:, ~np.isnan(content.samples).all(axis=0)]
            steps = np.abs(np.diff(values[~np.isnan(values)]))
            if filled.shape[1] == len(steps) + 1 > 1 and steps.max() < 1.5 * np.median(steps):
                return content._replace(samples=filled)
    return content


def _only_counts(values: np.ndarray) -> bool:
    """Whether values (N,) only ever move in one direction, or count in whole steps and wrap."""
    fewer, more = _turns(values[:_GLANCE])
    if fewer > (1 - _REGULAR) * _GLANCE:  # most signals show at once what they are
        return False
    fewer, more = _turns(values)
    if more < _TICKS or not fewer or more < _REGULAR * (len(values) - 1):
        return bool(more >= _TICKS and not fewer)
    steps = np.diff(values.astype(float))
    step = np.nanmedian(steps)
    return bool(step % 1 == 0 and np.mean(steps == step) >= _REGULAR)


def _turns(values: np.ndarray) -> list[int]:
    """How many steps rise and how many fall, the lesser first."""
    steps = values[1:] > values[:-1], values[1:] < values[:-1]
    return sorted(map(np.count_nonzero, steps))


def _rate(times: np.ndarray, unit: str) -> tuple[float | None, np.ndarray]:
    """The rate in Hz between the jumps of times (N,), and the samples after which they jump."""
    steps = np.diff(times)
    steps *= -1 if times[-1] < times[0] else 1
    if unit not in _UNITS or not (steps > 0).any():
        return None, steps[:0]
    usual = np.median(steps[steps > 0])
    rounding = 10 ** np.floor(np.log10(usual) + 1e-6)  # times may be rounded to their step's digit
    jumps = (steps < 0) | (steps > max(1.5 * usual, usual + 1.5 * rounding))
    step = np.nanmean(steps[~jumps])
    # With no unit, steps of whole numbers are more likely samples or milliseconds than seconds.
    rate = float(f"{_UNITS[unit] / step:.5g}") if unit or step < 1 else None
    return rate, np.flatnonzero(jumps)
