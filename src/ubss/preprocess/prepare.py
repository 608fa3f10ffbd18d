"""Prepare a recording for a fit, once and in the same way for every method."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ubss.dsp.excerpt import pieces
from ubss.preprocess import channels, cleaning, gaps
from ubss.preprocess.checks import require_samples
from ubss.preprocess.prepared import Preparation

_MIN_SAMPLES = 32
_WHITE, _FEW, _SPIKES = 0.3, 8, 2**12  # the most memory and channels of spikes, and their samples
_NAMED, _LISTED = 3, 1000  # places in a note, and in the diagnostics
_FAULTS, _AT = ("gaps", "glitches"), ", at sample"


class Ready(NamedTuple):
    """A recording x (R, N) to fit to, how it was prepared, and the facts of that.

    `drift` (R, K) is what was set aside as such, thinned. K is 0 if there was none.
    """

    x: np.ndarray
    preparation: Preparation
    facts: dict[str, Any]
    drift: np.ndarray

    def described(self, keeps_drift: bool = False) -> dict[str, Any]:
        """The facts as diagnostics, with "notes". Say if the sources get the drift back."""
        facts = self.facts
        notes = _notes(facts, len(self.preparation.offset), keeps_drift)
        return facts | _listed(facts) | {"notes": notes}


def prepare(
    x: np.ndarray, mixing: np.ndarray | None, equalise: bool = True, keep_slow: bool = False
) -> Ready:
    """Set aside the faults, drift and offsets of x (M, N), and choose its channels.

    x stays as it is. `mixing` is a given matrix, which the channels must keep. With `keep_slow`,
    nothing is taken for drift.
    """
    require_samples(x, _MIN_SAMPLES, "separation")
    x, facts, offset, window, sizes, slow = cleaning.clean(x, mixing, keep_slow)
    (steps, memory), covariance = cleaning.changes(x), cleaning.covariance(x)
    gains = channels.find_gains(covariance, mixing) if equalise else np.ones(len(x))
    scaled = None if mixing is None else gains[:, None] * mixing
    basis = channels.find_basis(gains[:, None] * covariance * gains, scaled)
    habits = gaps.Habits(steps, 1.0 if window else memory, offset)
    forward, back = basis.T * gains, basis / gains[:, None]
    crowded = mixing is None or mixing.shape[1] > len(forward)
    if equalise and crowded and abs(memory) < _WHITE and len(forward) <= _FEW:
        turn = channels.find_decorrelation(forward @ pieces(x, _SPIKES))
        if turn is not None:
            forward, back = turn @ forward, back @ np.linalg.inv(turn)
            facts["decorrelated"] = True
    preparation = Preparation(habits, offset, window, sizes, forward, back)
    if (gains != 1).any():
        facts["gains"] = gains.tolist()
    if basis.shape[1] < len(x):
        facts["rank"] = basis.shape[1]
    x = x if preparation.keeps_channels else preparation.forward @ x
    return Ready(x, preparation, facts, forward @ slow)


def relocated(
    diagnostics: dict[str, Any], locate: Callable[[np.ndarray], np.ndarray]
) -> dict[str, Any]:
    """`diagnostics` with the runs (K, 2) of its gaps and glitches where `locate` puts them."""
    rest = dict(diagnostics)
    moved = {key: locate(np.array(rest.pop(key))) for key in _FAULTS if key in rest}
    faults = {key: runs for key, runs in moved.items() if len(runs)}
    notes = [note for note in rest.get("notes", ()) if _AT not in note]
    return rest | _listed(faults) | {"notes": [*_on_faults(faults), *notes]}


def _listed(facts: dict[str, Any]) -> dict[str, Any]:
    return {key: facts[key][:_LISTED].tolist() for key in _FAULTS if key in facts}


def _on_faults(facts: dict[str, Any]) -> list[str]:
    notes = []
    if "gaps" in facts:
        notes.append(f"Bridged {_places(facts['gaps'], 'gap', 'gaps')}.")
    if "glitches" in facts:
        places = _places(facts["glitches"], "glitch", "glitches")
        notes.append(f"Left {places}, out of the fit. The sources still hold what is there.")
    return notes


def _notes(facts: dict[str, Any], n_channels: int, keeps_drift: bool) -> list[str]:
    notes = _on_faults(facts)
    if "clipped" in facts:
        notes.append(f"{facts['clipped']:,} samples are clipped. The sources are distorted there.")
    if window := facts.get("drift_window"):
        what = f"a drift that is slower than about {2 * window:,} samples a cycle"
        kept = f"Left {what} out of the fit. The sources still hold it."
        notes.append(kept if keeps_drift else f"Removed {what}.")
    if "gains" in facts:
        notes.append("Equalised the channels for the fit, as their levels differ widely.")
    if "decorrelated" in facts:
        notes.append("The channels' noise is correlated, so they were decorrelated for the fit.")
    if "rank" in facts:
        notes.append(
            f"The {n_channels} channels span only {facts['rank']} dimensions, as after an average "
            "reference or with a dead or copied channel, so the fit used those."
        )
    return notes


def _places(runs: np.ndarray, one: str, many: str) -> str:
    starts = ", ".join(f"{start + 1:,}" for start in runs[:_NAMED, 0])
    if len(runs) == 1:
        return f"1 {one}{_AT} {starts}"
    return f"{len(runs):,} {many}{_AT}s {starts}{' and later' * (len(runs) > _NAMED)}"
