"""A finished run's signals: stretches for its figure, and whole trials to listen to.

They are computed again from the seeds, and only for calls that were scored, so none can hang.
"""

import json
import logging
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ubss.atomic import write_atomic
from ubss.experiment.call import call
from ubss.experiment.data import Scene
from ubss.experiment.parts import to_parquet
from ubss.experiment.plan import Plan
from ubss.experiment.store import SIGNALS, Stored, read_about
from ubss.experiment.threads import one_thread
from ubss.experiment.trial import observed
from ubss.experiment.work import Cell, digest, file_name
from ubss.files.audio import write_audio
from ubss.metrics.pairing import pair

LISTEN = "listen"
_MOST_TRIALS = 100
_RATE = 16_000  # of the audio of signals that have none
Scored = set[tuple[str, int]]  # key and trial

log = logging.getLogger(__name__)


def store_signals(plan: Plan, stored: Stored, folder: Path) -> None:
    """Write what the run's figure needs of its signals, and the trials in `sweep.listen`."""
    sweep, table = plan.config.sweep, stored.table
    if sweep.figure == "curves" and not sweep.listen and not (folder / LISTEN).exists():
        return
    rows = table.filter(pc.invert(pc.match_substring_regex(table["status"], "^(failed|declined)")))
    keys = np.array([cell.key for cell in plan.cells])[rows["cell"].to_numpy()]
    scored = set(zip(keys.tolist(), rows["trial"].to_pylist(), strict=True))
    with one_thread():
        if sweep.figure != "curves":
            _store_excerpts(plan, scored, folder)
        _store_audio(plan, scored, folder / LISTEN)


def _store_excerpts(plan: Plan, scored: Scored, folder: Path) -> None:
    """Write the sources, mixtures, matrix and estimates of the first sweep point, if not there.

    The table has a row per trial, `signal`, `channel` and `sample`. Of images it has channel 1.
    """
    cells = [cell for cell in plan.cells if cell.point == plan.cells[0].point]
    length, trials = plan.config.sweep.excerpt, min(max(c.trials for c in cells), _MOST_TRIALS)
    about = {"keys": {c.method.name: c.key for c in cells}, "excerpt": length, "trials": trials}
    if read_about(folder / SIGNALS) == about:
        return
    tables = []
    for trial in range(trials):
        scene, x, estimates = _signals(cells, trial, scored)
        found = {"true sources": scene.truth, "mixtures": x} | estimates
        found = {name: each[:, 0] if each.ndim == 3 else each for name, each in found.items()}
        # Recorded sound may open with silence, whereas a filter's start-up is worth seeing.
        start = _liveliest(found["true sources"], min(length, x.shape[1])) if scene.rate else 0
        tables += [
            _long(trial, name, s[:, start : start + length], start) for name, s in found.items()
        ]
        if scene.mixing is not None:
            tables.append(_long(trial, "true matrix", scene.mixing, 0))
    write_atomic(folder / SIGNALS, to_parquet(pa.concat_tables(tables), about))


def _store_audio(plan: Plan, scored: Scored, folder: Path) -> None:
    """Write POINT/trial_T/ with WAV files, in place of those that the last command wrote."""
    index, trials = folder / "index.json", sorted(set(plan.config.sweep.listen))
    calls = [
        [str(cell), cell.key, t, (cell.key, t) in scored] for cell in plan.cells for t in trials
    ]
    last = json.loads(index.read_text()) if index.exists() else {"calls": digest([]), "files": []}
    if last["calls"] == digest(calls) and all((folder / name).exists() for name in last["files"]):
        return
    for path in folder.glob("*/trial_*/*.wav"):
        if path.relative_to(folder).as_posix() in last["files"]:
            path.unlink()
    names = []
    for point, group in groupby(plan.cells, lambda cell: cell.point):
        cells = list(group)
        place = file_name(",".join(f"{name}={value}" for name, value in point.items()))
        for trial in (trial for trial in trials if trial < max(cell.trials for cell in cells)):
            scene, x, estimates = _signals(cells, trial, scored)
            files = {"mixture": x} | dict(_each_source({"reference": scene.truth} | estimates))
            gain = 1 / max(1.0, *(np.abs(each).max() for each in files.values()))
            (folder / place / f"trial_{trial}").mkdir(parents=True, exist_ok=True)
            for name, samples in files.items():
                names.append(f"{place}/trial_{trial}/{name}.wav")
                write_audio(folder / names[-1], gain * samples, round(scene.rate or _RATE))
    write_atomic(index, json.dumps({"calls": digest(calls), "files": names}))


def _signals(
    cells: Sequence[Cell], trial: int, scored: Scored
) -> tuple[Scene, np.ndarray, dict[str, np.ndarray]]:
    """One point's scene and mixture, and each method's estimates in the order of the truth."""
    bench, seen = observed(cells[0].setting, trial)
    estimates = {}
    for method in (
        c.method for c in cells if c.method.task == "separate" and (c.key, trial) in scored
    ):
        try:
            estimate = call(method, bench.scene, seen).estimate
        except Exception as error:
            log.warning(
                "%s failed in trial %d when it was run again: %s", method.name, trial, error
            )
            continue
        assert estimate is not None
        if method.finds_matrix:
            estimate = pair(bench.scorer(), estimate, rescale=True).estimate
        estimates[method.name] = estimate
    return bench.scene, seen.x, estimates


def _each_source(signals: dict[str, np.ndarray]) -> Iterator[tuple[str, np.ndarray]]:
    for name, sources in signals.items():
        for q, source in enumerate(sources):
            yield f"{file_name(name)}_{q + 1}", np.atleast_2d(source)


def _liveliest(sources: np.ndarray, length: int) -> int:
    """The start of the frame in which the weakest source is loudest. No estimate has a say."""
    frames = sources[:, : sources.shape[1] // length * length].reshape(len(sources), -1, length)
    return length * int((frames**2).sum(axis=2).min(axis=0).argmax())


def _long(trial: int, name: str, values: np.ndarray, start: int) -> pa.Table:
    channel, sample = np.indices(values.shape, np.int32).reshape(2, -1)
    return pa.table(
        {
            "trial": np.full(values.size, trial, np.int32),
            "signal": pa.repeat(name, values.size),
            "channel": channel,
            "sample": start + sample,
            "value": values.astype(np.float32).ravel(),
        }
    )
