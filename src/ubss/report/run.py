"""A stored run, reduced to one row per sweep point, method and trial."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

SOURCE_MEASURES = ["sir", "sdr", "sar", "nmse"]
MATRIX_ERRORS = ["matrix_nmse", "matrix_nmse_unsquared"]
SHARES = ["detection", "structure"]
TITLES = {
    "sir": "SIR (dB)",
    "sdr": "SDR (dB)",
    "sar": "SAR (dB)",
    "nmse": "NMSE (dB)",
    "detection": "P(right count)",
    "structure": "P(right structure)",
    "matrix_nmse": "Matrix NMSE (dB)",
    "matrix_nmse_unsquared": "Unsquared matrix error (dB)",
    "seconds": "Time (s)",
}


@dataclass(frozen=True)
class Run:
    """A run's manifest, its table of scores and, for some figures, its signals."""

    name: str
    manifest: dict[str, Any]
    scores: pd.DataFrame
    signals: pd.DataFrame | None = None

    @property
    def sweep(self) -> dict[str, Any]:
        """The sweep's config."""
        return self.manifest["config"]["sweep"]

    @property
    def measure(self) -> str:
        """The measure that stands for the run."""
        return "sdr" if "sdr" in self.sweep["measures"] else self.sweep["measures"][0]

    @property
    def parameters(self) -> list[str]:
        """The names of the axis, and then of the parameters that get a panel per value."""
        return [next(iter(self.manifest["cells"][0]["point"])), *self.sweep["by"]]

    @cached_property
    def labels(self) -> dict[str, str]:
        """Each method's label by its name, in the run's order. A shared label gains the name."""
        given = {cell["method"]["name"]: cell["method"]["label"] for cell in self.manifest["cells"]}
        uses = Counter(given.values())
        return {
            name: f"{text} ({name})" if uses[text] > 1 else text for name, text in given.items()
        }

    @cached_property
    def cells(self) -> pd.DataFrame:
        """Per sweep point and method: its parameters, its `method` and its counts of trials.

        `done` trials gave a result, `failed` ones include those with a silent estimate.
        """
        cells = self.manifest["cells"]
        table = pd.DataFrame(
            {name: [_hashable(cell["point"][name]) for cell in cells] for name in self.parameters},
            dtype=object,
        )
        table["method"] = [cell["method"]["name"] for cell in cells]
        trials = self.trials
        for name, rows in {
            "done": ~(trials["failed"] | trials["silent"] | trials["declined"]),
            "failed": trials["failed"] | trials["silent"],
            "declined": trials["declined"],
        }.items():
            table[name] = np.bincount(trials["cell"][rows], minlength=len(cells))
        stored = table["done"] + table["failed"] + table["declined"]
        return table.assign(missing=[cell["trials"] for cell in cells] - stored)

    @cached_property
    def trials(self) -> pd.DataFrame:
        """Per `cell` and `trial`: every measure, and whether it failed, was silent or declined.

        Source measures are means over the trial's sources. One silent estimate leaves the trial
        without them, or dropping a hard source would pay. Where a method that estimates the
        matrix fails, its count is wrong and its matrix error is 0 dB, that of no columns.
        """
        rows, status = self.scores, self.scores["status"].str
        columns = {
            "failed": status.startswith("failed"),
            "silent": status.startswith("silent estimate"),
            "declined": status.startswith("declined"),
        }
        flags = list(columns)
        columns |= {name: rows.get(name, np.nan) for name in TITLES}
        if "found_count" in rows:
            finds = np.array([cell["method"]["finds_matrix"] for cell in self.manifest["cells"]])
            lost = finds[rows["cell"]] & columns["failed"]
            right = (rows["found_count"] == rows["true_count"]).where(rows["found_count"].notna())
            columns |= {"detection": right, "structure": rows["structure_right"]}
            for name in (*SHARES, *MATRIX_ERRORS):
                columns[name] = columns[name].astype(float).mask(lost, 0.0)
        frame = pd.DataFrame(columns, index=rows.index, copy=False)
        means = frame.groupby([rows["cell"], rows["trial"]], sort=False).mean()
        means.loc[means["silent"] > 0, SOURCE_MEASURES] = np.nan
        return means.astype(float).astype(dict.fromkeys(flags, bool)).reset_index()

    def values(self, measure: str, method: str, **point: Any) -> pd.DataFrame:
        """One method's `measure` by trial (rows) and cell (columns), at the points that match."""
        chosen = self.cells["method"] == method
        for name, value in point.items():
            chosen &= self.cells[name] == value
        cells = self.cells.index[chosen]
        rows = self.trials[self.trials["cell"].isin(cells)]
        return rows.pivot(index="trial", columns="cell", values=measure).reindex(columns=cells)


def _hashable(value: Any) -> Any:
    return value if isinstance(value, int | float | str) else str(value).replace("None", "none")
