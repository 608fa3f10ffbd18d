"""Check what `auto` has found: whether each source stays in place, and how large it comes out."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from ubss.dsp.excerpt import pieces
from ubss.errors import CountUnsettled, Declined, option
from ubss.job import Job, merged, noted
from ubss.models import stability
from ubss.models.independent.views import Views
from ubss.models.linear import Linear
from ubss.recovery.ica import ica
from ubss.registry import IDENTIFICATION, RECOVERY
from ubss.results import Identification
from ubss.separator import Separator
from ubss.survey import METHODS

_SAMPLES = {"varying": 2**18, "sparse": 2**15, "coloured": 2**16, "independent": 2**15}
_GROUNDS = {
    "varying": "the directions in which a source sounds alone",
    "sparse": "the likelihood of the samples",
    "coloured": "the likelihood of the spectra",
}
_STRAYS = 0.6  # of the angle to the nearest other source
_MODEST = 10.0  # the power of all images over that of the recording, which is 1 for true sources
_FAINT = 0.5  # of the sources' mean power
_NAMED = 5
PROBE = 2**13  # samples


class Moving(CountUnsettled):
    """A source moves, and each place on its way would count as a source."""


def identify(job: Job, family: str, counted: bool) -> Identification:
    """Run a family's identification method and check its sources.

    Where the method counts them, a source that moves or strays is refused. `counted` says that the
    user gave no count, so that a note must say what it rests on.
    """
    record = IDENTIFICATION[RECOVERY[METHODS[family]].identifier]
    x = pieces(job.x, _SAMPLES[family])
    try:
        found = job.identify(record)
    except CountUnsettled as refusal:
        if refusal.likely and family != "coloured":
            guess = replace(job, n_sources=refusal.likely).identify(record).mixing
            _refuse_moving(stability.Sightings.of(Views.of(x), guess, family == "sparse"))
        raise
    counting, notes = not job.n_sources, [f"The count rests on {_GROUNDS[family]}."] * counted
    if family == "coloured":
        asked = replace(job, n_sources=found.n_sources)
        shifts = _refitted(
            x, found.mixing, lambda part: replace(asked, x=part).identify(record).mixing
        )
    else:
        sightings = stability.Sightings.of(Views.of(x), found.mixing, family == "sparse")
        if counting:
            _refuse_moving(sightings)
            notes += [
                f"The count is not sharp: source {p + 1} ends before source {q + 1} begins, so "
                "they may be one source that has changed its place."
                for p, q in sightings.successions()[:1]
            ]
        shifts = sightings.shifts()
    strays = _strays(found.mixing, shifts)
    if counting and len(strays):
        raise CountUnsettled(
            f"The count is not stable: of {found.n_sources}, the direction of {_in_words(strays)} "
            "differs between the earlier and the later part of the recording; "
            f"give {option('n_sources')}.",
            found.n_sources,
        )
    facts = _facts(found.mixing, shifts, notes)
    return replace(found, diagnostics=merged(found.diagnostics, facts))


def doubted(found: Identification) -> Identification:
    """`found` with a note that the data do not prove its count."""
    note = (
        f"The count is not sharp: {found.n_sources} sources explain the recording, but a further "
        f"one could hide among them. Give {option('n_sources')} if you know it."
    )
    return replace(found, diagnostics=merged({"notes": [note]}, found.diagnostics))


def components(linear: Linear, x: np.ndarray, counted: bool) -> Identification:
    """The columns of independent components, with how stable they are in x (M, N)."""
    mixing: Any = linear.mixing.matrix
    x = pieces(x, _SAMPLES["independent"])
    shifts = _refitted(x, mixing, lambda part: ica(part, mixing, refine=True).mixing.matrix)
    rests = "The count is that of the components that stand above the noise."
    if mixing.shape[1] == len(x):
        rests = (
            f"The count is the rank of the recording, {len(x)}. Further sources, if there are any, "
            "are spread over these components."
        )
    facts = merged(_facts(mixing, shifts, [rests] * counted), linear.diagnostics)
    return Identification(mixing, method="ica", diagnostics=facts)


def sized(separator: Separator, x: np.ndarray, may_coincide: bool) -> Separator:
    """Refuse sources that are far larger than x (M, N), and so must cancel each other in it.

    Where counted sources `may_coincide`, as harmonics and tails do, their sum looks like a faint
    source of its own, so a faint one gets a note.
    """
    matrix: Any = separator.mixing.matrix
    may_cancel = np.linalg.cond(matrix / np.linalg.norm(matrix, axis=0)) ** 2 >= _MODEST
    if not (may_cancel or may_coincide):
        return separator
    x = pieces(x, PROBE)
    powers = np.sum(separator.whole(x, separator.mixing.images, {}) ** 2, axis=(1, 2))
    if may_cancel and (ratio := powers.sum() / np.sum(x**2)) > _MODEST:
        raise Declined(
            f"The sources found have {ratio:.0f} times the power of the recording and cancel each "
            f"other, so the model is wrong; give the matrix or another {option('n_sources')}."
        )
    if not (may_coincide and len(faint := np.flatnonzero(powers < _FAINT * powers.mean()))):
        return separator
    note = (
        f"The count is not sharp: what is as faint as {_in_words(faint)} may be where the "
        f"harmonics or the tails of others coincide. Give {option('n_sources')} if you know it."
    )
    return noted(separator, {"notes": [note]})


def harm(separator: Separator, x: np.ndarray, noise_var: float) -> float:
    """The most power that a filter takes from a source of x (M, N), over twice that of its noise.

    By Stein's identity the inverse does better above 1, if the noise is white and of `noise_var`.
    """
    x, inverse = x[:, :PROBE], np.linalg.pinv(np.asarray(separator.mixing.matrix))
    removed = np.var(inverse @ x - separator.run(x).sources, axis=1)
    return float(np.max(removed / (2 * noise_var * np.sum(inverse**2, axis=1))))


def _refuse_moving(sightings: stability.Sightings) -> None:
    if sightings.moving():
        raise Moving(
            "A source moves during the recording, and each place on its way would count as a "
            f"source. Separate shorter parts, or give {option('n_sources')} to keep it as one."
        )


def _refitted(x: np.ndarray, mixing: np.ndarray, refit: Any) -> np.ndarray:
    """The shifts, or right angles if a half of x does not show the sources at all."""
    with suppress(ValueError):
        return stability.shifts_by_refitting(x, mixing, refit)
    return np.full(mixing.shape[1], 90.0)


def _strays(mixing: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    apart = stability.angles(mixing, mixing) + 90 * np.eye(len(shifts))
    return np.flatnonzero(shifts > _STRAYS * apart.min(axis=1))


def _facts(mixing: np.ndarray, shifts: np.ndarray, notes: list[str]) -> dict[str, Any]:
    strays = _strays(mixing, shifts)
    note = "Between the earlier and the later part of the recording, "
    if len(strays):
        note += f"the direction of {_in_words(strays)} is not stable, so treat that with care."
    else:
        note += f"no source's direction changes by more than {max(shifts.max(), 0.1):.2g}°."
    return {
        "stability": {"degrees": shifts.tolist(), "unstable": strays.tolist()},
        "notes": [*notes, note],
    }


def _in_words(sources: np.ndarray) -> str:
    more = f" and {len(sources) - _NAMED} more" * (len(sources) > _NAMED)
    numbers = ", ".join(str(q + 1) for q in sources[:_NAMED])
    return f"source{'s' * (len(sources) > 1)} {numbers}{more}"
