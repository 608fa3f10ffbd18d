"""`ubss evaluate`: score estimated sources against references."""

import argparse
import json
import math
import sys
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ubss.files.content import Content

_MEASURES = ("sdr", "sir", "sar", "nmse")
_Row = dict[str, Any]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    add = parser.add_argument
    for side, what in (("reference", "the true sources"), ("estimate", "the separated sources")):
        add(
            f"--{side}",
            nargs="+",
            action="extend",
            type=Path,
            required=True,
            metavar="FILE",
            help=f"{what}: one file each, or one channel each",
        )
        add(f"--{side}-variable", metavar="NAME", help="their name in an NPZ or MAT file")
    add(
        "--filter-length",
        type=int,
        default=512,
        metavar="TAPS",
        help="of the distortion that is forgiven; 1 forgives a gain only (default: 512)",
    )
    add("--keep-order", action="store_true", help="pair by position, not by the best mean SIR")
    add("--json", action="store_true", help="print JSON instead of a table")


def run(args: argparse.Namespace) -> int:
    """Print the scores of each reference, and their means."""
    from ubss.files.recording import check_alike, read_signals

    reference, estimate = (
        read_signals(paths, variable=variable, option=f"--{side}-variable", usual="sources")
        for side, paths, variable in (
            ("reference", args.reference, args.reference_variable),
            ("estimate", args.estimate, args.estimate_variable),
        )
    )
    check_alike(args.reference[0], reference, args.estimate[0], estimate)
    rows = _score(reference, estimate, args.filter_length, not args.keep_order)
    scored = [row for row in rows if row["status"] == "ok"]
    mean = {key: fmean(row[key] for row in scored) if scored else None for key in _MEASURES}
    spare = list(estimate.labels)
    for row in rows:
        if row["estimate"]:
            spare.remove(row["estimate"])
    for note in reference.notes + estimate.notes:
        print(note, file=sys.stderr)
    if args.json:
        report = {"filter_length": args.filter_length, "sources": rows, "mean": mean}
        print(json.dumps(report | {"n_scored": len(scored), "unmatched": spare}, indent=2))
        return 0
    label = "mean" if len(scored) == len(rows) else f"mean of {len(scored)} of {len(rows)}"
    print(_table([*rows, {"reference": label, "estimate": "", "status": "ok", **mean}]))
    if spare:
        print(f"No reference is left for {'; '.join(spare)}.")
    if any(row["nmse"] > 6 - row["sdr"] and row["sdr"] < 100 for row in scored):
        print("NMSE counts errors of gain and sign, which blind separation cannot avoid.")
    return 0


def _score(reference: "Content", estimate: "Content", taps: int, permute: bool) -> list[_Row]:
    """One row per reference. Silence fills the shorter side, so a wrong count can be scored."""
    import numpy as np

    from ubss.metrics.bss import bss_eval

    count = max(len(reference.samples), len(estimate.samples))
    padded = [np.zeros((count, reference.samples.shape[1])) for _ in range(2)]
    for array, side in zip(padded, (reference, estimate), strict=True):
        array[: len(side.samples)] = side.samples
    scores = bss_eval(*padded, filter_length=taps, permute=permute)
    rows = []
    for q, label in enumerate(reference.labels):
        partner = scores.permutation[q]
        found = partner < len(estimate.labels)
        values = {key: float(getattr(scores, key)[q]) for key in _MEASURES}
        rows.append(
            {"reference": label, "estimate": estimate.labels[partner] if found else None}
            | {key: None if math.isnan(value) else value for key, value in values.items()}
            | {"status": scores.status[q] if found else "no estimate"}
        )
    return rows


def _table(rows: list[_Row]) -> str:
    names = [("reference", "estimate"), *((r["reference"], r["estimate"] or "-") for r in rows)]
    left, right = (max(map(len, column)) for column in zip(*names, strict=True))
    numbers = ["".join(f"{key.upper() + ' dB':>9}" for key in _MEASURES)]
    for row in rows:
        cells = "".join("-".rjust(9) if row[k] is None else f"{row[k]:9.2f}" for k in _MEASURES)
        numbers.append(cells if row["status"] == "ok" else f"{cells}  {row['status']}")
    lines = zip(names, numbers, strict=True)
    return "\n".join(f"{a:<{left}}  {b:<{right}}{cells}" for (a, b), cells in lines)
