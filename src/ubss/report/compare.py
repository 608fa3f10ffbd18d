"""Paired comparison of methods, trial by trial."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ubss.report.run import SHARES, TITLES, Run
from ubss.report.statistics import estimate, holm, paired_p
from ubss.report.tables import signed, to_csv, to_latex, to_markdown, write_generated


def compare(
    runs: Iterable[Run], against: str | None, measures: Sequence[str] | None, pool: bool
) -> pd.DataFrame:
    """Each method minus the method `against`, by run, measure and sweep point.

    A pair is a trial that both methods have scored. With `pool`, a trial's difference is its mean
    over the points at which it has a pair. Holm's correction spans the whole table.
    """
    if unknown := set(measures or ()) - TITLES.keys():
        raise ValueError(f"Unknown measure {min(unknown)!r}; choose from {', '.join(TITLES)}.")
    rows: list[dict[str, Any]] = []
    identities = {}
    for run in runs:
        identities[run.name] = run.manifest["identity"]
        base = against or next(iter(run.labels))
        if base not in run.labels:
            raise ValueError(f"{run.name} has no method {base!r}; it has {', '.join(run.labels)}.")
        for measure in measures or [run.measure]:
            rows += _compare_run(run, base, measure, pool)
    if not any(row["pairs"] for row in rows):
        raise ValueError("Nothing to compare: no two methods have that measure in the same trial.")
    table = pd.DataFrame(rows)
    table.insert(1, "settings", table["run"].map(_differences(identities)))
    table.insert(table.columns.get_loc("p") + 1, "p_holm", holm(table["p"].to_numpy()))
    return table


def write_comparison(table: pd.DataFrame, folder: Path) -> str:
    """Write compare.csv, .md and .tex, and return the table as plain text."""
    shown, left, note = _for_reading(table)
    mark = "`ubss compare` rewrites this file."
    write_generated(
        {
            folder / "compare.csv": to_csv(table),
            folder / "compare.md": f"<!-- {mark} -->\n\n{note}\n\n{to_markdown(shown)}",
            folder / "compare.tex": f"% {mark}\n% {note}\n{to_latex(shown, left)}",
        }
    )
    return f"{note}\n{shown.to_string(index=False)}"


def _differences(identities: dict[str, dict[str, Any]]) -> dict[str, str]:
    """By run, the settings in which it differs from another run along the same axis."""
    return {
        name: ", ".join(
            f"{key}={value}"
            for key, value in own.items()
            if any(
                other["sweep.axis"] == own["sweep.axis"] and other.get(key, value) != value
                for other in identities.values()
            )
        )
        for name, own in identities.items()
    }


def _compare_run(run: Run, base: str, measure: str, pool: bool) -> Iterator[dict[str, Any]]:
    """Rows by point, then method. Each method has one cell per point, in the same order."""
    trials = pd.RangeIndex(run.manifest["config"]["trials"])
    scores, seconds = (
        {m: run.values(name, m).reindex(trials).to_numpy() for m in run.labels}
        for name in (measure, "seconds")
    )
    counts = {m: run.cells[run.cells["method"] == m] for m in run.labels}
    points = counts[base][run.parameters].to_dict("records")
    groups = [("all", list(range(len(points))))] if pool else []
    groups = groups or [
        (", ".join(f"{k}={v}" for k, v in p.items()), [i]) for i, p in enumerate(points)
    ]
    for point, columns in groups:
        for method in (m for m in run.labels if m != base and np.isfinite(scores[m]).any()):
            both = pd.DataFrame(scores[method][:, columns] - scores[base][:, columns])
            differences = both.mean(axis=1).dropna().to_numpy()
            found = estimate(differences)
            row: dict[str, Any] = {"run": run.name, "point": point, "measure": measure}
            row |= {"method": method, "label": run.labels[method]}
            row |= {"against": base, "against_label": run.labels[base]}
            row |= {"difference": found.mean, "low": found.low, "high": found.high}
            row |= {"p": paired_p(differences, measure in SHARES and not pool), "pairs": found.n}
            for prefix, name in (("", method), ("against_", base)):
                for kind in ("failed", "declined", "missing"):
                    row[prefix + kind] = counts[name][kind].iloc[columns].sum()
                row[f"{prefix}seconds"] = pd.Series(seconds[name][:, columns].ravel()).median()
            yield row


def _for_reading(table: pd.DataFrame) -> tuple[pd.DataFrame, int, str]:
    """The table as text, the number of its columns that name a row, and a line on its meaning."""
    names = {"Run": table["run"], "Settings": table["settings"], "Point": table["point"]}
    names |= {"Measure": table["measure"].map(TITLES)}
    names |= {"Method": table["label"], "Against": table["against_label"]}
    shown = {k: column for k, column in names.items() if k == "Method" or column.nunique() > 1}
    left = len(shown)
    what = "Difference" if "Measure" in shown else names["Measure"].iloc[0]
    what += "" if "Against" in shown else f" minus {names['Against'].iloc[0]}"
    digits = table["measure"].map(lambda measure: 4 if measure == "seconds" else 2)
    numbers = table.assign(digits=digits).itertuples()
    cells = [
        {
            what: signed(row.difference, row.digits),
            "95% interval": f"[{signed(row.low, row.digits)}, {signed(row.high, row.digits)}]",
            "p (Holm)": "<0.001" if row.p_holm < 0.001 else signed(row.p_holm, 3),
            "Pairs": row.pairs,
            "Failed": f"{row.failed} / {row.against_failed}",
            "Time (ms)": f"{signed(1e3 * row.seconds, 2)} / {signed(1e3 * row.against_seconds, 2)}",
        }
        for row in numbers
    ]
    note = "Paired by trial. Failed trials and median time: the method's / the other's."
    if table[["missing", "against_missing"]].any(axis=None):
        note = f"PARTIAL: trials are still missing. {note}"
    return pd.DataFrame(shown).join(pd.DataFrame(cells)), left, note
