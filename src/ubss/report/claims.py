"""The table of the papers' claims."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from ubss.report import claims_liu, claims_luengo
from ubss.report.printing import conditions, faults
from ubss.report.run import Run
from ubss.report.tables import signed, to_csv, to_markdown, write_generated
from ubss.report.verdict import RULE, Claim

CLAIMS = claims_liu.CLAIMS | claims_luengo.CLAIMS
_INTRODUCTION = f"""<!-- `ubss reproduce` rewrites this file from the stored scores. -->

# Claims

{RULE}

A margin is AR-Kalman's, in dB, paired by trial, and positive where AR-Kalman is better. The best
baseline is the one with the best mean on that measure. Luengo et al.'s errors are in dB, at the
longest N unless stated.
"""


def write_claims(runs: Mapping[str, Run], folder: Path) -> str:
    """Write claims.md and claims.csv for the finished `runs` by figure, and return the tally."""
    claims = {
        name: list(CLAIMS[name](run))
        for name, run in runs.items()
        if not run.cells["missing"].any()
    }
    tally = Counter(claim.verdict for found in claims.values() for claim in found)
    summary = f"Of {tally.total()} claims: " + ", ".join(f"{n} {v}" for v, n in tally.most_common())
    sections = [_section(name, runs[name], found) for name, found in claims.items()]
    page = "\n".join([_INTRODUCTION, f"{summary}.\n", *sections])
    numbers = [
        {"figure": name, "quantity": c.quantity, "paper": c.paper.text}
        | c.ours._asdict()
        | {"verdict": c.verdict, "corpus": runs[name].manifest["corpus"]}
        for name, found in claims.items()
        for c in found
    ]
    write_generated(
        {folder / "claims.md": page, folder / "claims.csv": to_csv(pd.DataFrame(numbers))}
    )
    return f"{summary}. Table: {folder / 'claims.md'}"


def _section(name: str, run: Run, claims: list[Claim]) -> str:
    paper, number = name.split("_fig")
    rows = [
        {
            "Quantity": claim.quantity,
            "Paper": claim.paper.text,
            "Ours [95% interval]": "{} [{}, {}]".format(
                *(signed(v, claim.digits) for v in claim.ours[:3])
            ),
            "Verdict": claim.verdict,
        }
        for claim in claims
    ]
    return (
        f"## {paper.capitalize()} et al., [Fig. {number}]({name}/{run.sweep['name']}.png)\n\n"
        f"{f'{conditions(run)} {faults(run)}'.strip()}\n\n{to_markdown(pd.DataFrame(rows))}"
    )
