"""What the commands print about a run."""

import pandas as pd

from ubss.report.run import SHARES, TITLES, Run
from ubss.report.statistics import summarise

_COUNTS = ["done", "failed", "declined", "missing"]
_REASONS = 10


def headline(run: Run) -> str:
    """The run's main measure by sweep point and method, and any failures."""
    summary = summarise(run, [run.measure])
    digits = 2 if run.measure in SHARES else 4 if run.measure == "seconds" else 1
    table = summary[run.parameters][:: len(run.labels)].reset_index(drop=True).astype(str)
    means = summary["mean"].to_numpy().reshape(len(table), -1)
    table = pd.concat([table, pd.DataFrame(means, columns=list(run.labels))], axis=1)
    text = table.to_string(index=False, na_rep="-", float_format=f"{{:.{digits}f}}".format)
    title = f"{run.name}: mean {TITLES[run.measure]}. {conditions(run)}"
    return "\n".join(filter(None, [title, text, faults(run)]))


def conditions(run: Run) -> str:
    """The trials behind a figure, and its corpus."""
    planned = {cell["method"]["label"]: cell["trials"] for cell in run.manifest["cells"]}
    most = max(planned.values())
    bounds = {c["method"]["label"] for c in run.manifest["cells"] if c["method"]["task"] == "bound"}
    fewer = [f"{label}: {n}" for label, n in planned.items() if n < most and label not in bounds]
    text = f"{most} trial{'s' * (most > 1)}" + (f" ({', '.join(fewer)})." if fewer else ".")
    if (taps := run.manifest["config"]["filter_length"]) > 1:
        text += f" Scored at {taps} taps."
    return text + (f" Speech: {run.manifest['corpus']}." if run.manifest["corpus"] else "")


def faults(run: Run) -> str:
    """How many trials of each method failed or were declined, if any."""
    counts = _by_method(run)
    sentences = []
    for kind in ("failed", "declined"):
        hit = counts[counts[kind] > 0]
        if each := [f"{run.labels[m]} {n[kind]} of {n.sum()}" for m, n in hit.iterrows()]:
            sentences.append(f"{kind.capitalize()} trials: {'; '.join(each)}.")
    return " ".join(sentences)


def status(run: Run) -> str:
    """Trials done, failed, declined and missing by method, and the commonest reasons."""
    counts = _by_method(run)
    totals = ", ".join(f"{counts[kind].sum()} {kind}" for kind in _COUNTS)
    state = "partial" if counts["missing"].any() else "complete"
    lines = [f"{run.name} is {state}: {totals}", counts.reset_index().to_string(index=False)]
    bad = run.scores[run.scores["status"] != "ok"].drop_duplicates(["cell", "trial"])
    reasons = bad.groupby(["method", "status"], observed=True)["trial"].agg(["size", "min"])
    for (method, reason), (count, trial) in reasons.nlargest(_REASONS, "size").iterrows():
        lines.append(f"{method}, {count} time{'s' * int(count > 1)} from trial {trial}: {reason}")
    return "\n".join(lines)


def _by_method(run: Run) -> pd.DataFrame:
    return run.cells.groupby("method", sort=False)[_COUNTS].sum()
