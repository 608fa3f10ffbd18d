"""What a worker does: run some methods on one trial at one sweep point."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ubss.errors import Declined
from ubss.experiment.call import call, record_of
from ubss.experiment.data import Observation, Scene
from ubss.experiment.memory import generation
from ubss.experiment.parts import Row
from ubss.experiment.plugins import WrongShape
from ubss.experiment.score import score, unscored
from ubss.experiment.work import Cell, Setting
from ubss.metrics.bss import Scorer


class Bench:
    """A trial's scene with its scorer, kept while a worker stays on that trial."""

    _last: "Bench | None" = None

    def __init__(self, setting: Setting, trial: int) -> None:
        self.setting, self.when = setting, (trial, generation())
        self.scene = Scene(setting.signals, setting.seed, setting.first_trial + trial)
        self._scorer: Any = None

    @classmethod
    def of(cls, setting: Setting, trial: int) -> "Bench":
        """The bench for this setting and trial, reused if it was the last one."""
        last = cls._last
        if last is None or last.when != (trial, generation()) or last.setting != setting.unscaled:
            last = cls._last = None  # frees a long recording before the next is read
            last = cls._last = Bench(setting.unscaled, trial)
        return last

    def scorer(self) -> Any:
        """The scorer, which does its work on the references on first use."""
        if self._scorer is None:
            kind: Any = Scorer
            if self.setting.scorer == "mir_eval":
                from ubss.metrics.mir import MirEvalScorer

                kind = MirEvalScorer
            self._scorer = kind(self.scene.truth, self.setting.filter_length)
        return self._scorer


def observed(setting: Setting, trial: int) -> tuple[Bench, Observation]:
    """A trial's bench, and what the methods see of it at the levels of `setting`."""
    bench, signals = Bench.of(setting, trial), setting.signals
    return bench, bench.scene.observe(signals.snr, signals.mixing_error)


def run_trial(
    cells: Sequence[Cell], trial: int, first: bool, marker: Path | None = None
) -> list[Row]:
    """Rows for `cells`, which share one setting. The file `marker` exists while a method runs.

    A method's error becomes its rows' status. Mistakes in the set-up are raised instead: data that
    cannot be made, a wrong output shape in a shard's `first` trial, and a built-in method's refusal
    of trial 0, unless that is one recording among others.
    """
    bench, seen = observed(cells[0].setting, trial)
    scene = bench.scene
    rows: list[Row] = []
    for cell in cells:
        method, seconds = cell.method, None
        record_of(method.target)  # imports its module, which is no part of a call
        if marker:
            marker.touch()
        start = time.perf_counter()
        try:
            try:
                output = call(method, scene, seen)
            finally:
                seconds = time.perf_counter() - start
                if marker:
                    marker.unlink()
            scored = score(output, cell, scene, seen.x, bench.scorer)
        except (Exception, SystemExit) as error:
            if isinstance(error, SystemExit) and error.code == -1:
                raise  # submitit's signal handler ends a pre-empted job this way
            refused = type(error) is ValueError and method.target.startswith("ubss.")
            typical = trial == 0 and not scene.drawn.name
            if (refused and typical) or (first and isinstance(error, WrongShape)):
                raise ValueError(f"{cell}: {error}") from None
            verdict = (
                "declined" if isinstance(error, Declined) else f"failed: {type(error).__name__}"
            )
            scored = unscored(method.task, scene, f"{verdict}: {error}"[:500])
        rows += labelled(scored, cell, trial, seconds)
    return rows


def labelled(rows: list[Row], cell: Cell, trial: int, seconds: float | None) -> list[Row]:
    """The rows of one call, with what tells it from the others."""
    return [row | {"key": cell.key, "trial": trial, "seconds": seconds} for row in rows]
