"""One trial of a stored run, again, with the code as it is now."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ubss.errors import Declined
from ubss.experiment.call import call
from ubss.experiment.migration import SCORING
from ubss.experiment.parts import to_table
from ubss.experiment.score import score
from ubss.experiment.signals_config import read_signals_config, survey
from ubss.experiment.trial import observed
from ubss.experiment.work import Cell

log = logging.getLogger(__name__)


def check_replay(cells: Sequence[Cell], identity: dict[str, Any]) -> None:
    """Refuse files that the run did not draw from, and say if its scores had another meaning."""
    for cell in cells:
        files = survey(read_signals_config(cell.setting.signals.as_config()))
        for key, digest in cell.setting.contents.items():
            if files[key].digest != digest:
                raise ValueError(f"What {key} names has changed since this run.")
    if identity["scoring"] != SCORING:
        log.warning(
            "ubss 0.1 stored this run. A matrix error is now as large as its label says, and blind "
            "estimates are paired and counted by another rule, so those scores will differ."
        )


def replay(cell: Cell, trial: int) -> str:
    """The scores of `cell` in `trial`, as a table. The method's errors are not caught."""
    bench, seen = observed(cell.setting, trial)
    try:
        output = call(cell.method, bench.scene, seen)
    except Declined as reason:
        return f"declined: {reason}"
    table = to_table(score(output, cell, bench.scene, seen.x, bench.scorer)).to_pandas()
    shown = table.dropna(axis=1, how="all").drop(columns="trace", errors="ignore")
    return shown.to_string(index=False)


def save_data(cells: Sequence[Cell], trial: int, path: Path) -> None:
    """Write what the methods of one sweep point get in `trial`, and the truth, to a new NPZ."""
    setting = cells[0].setting
    if any(cell.setting != setting for cell in cells):
        raise ValueError("--save writes the data of one sweep point; choose it with --point.")
    bench, seen = observed(setting, trial)
    scene = bench.scene
    truth = {"true_mixing": scene.mixing, "sources": scene.sources, "images": scene.images}
    arrays: dict[str, Any] = vars(seen) | truth | {"rate": scene.rate}
    with path.open("xb") as file:
        np.savez(file, **{name: value for name, value in arrays.items() if value is not None})
