"""Today's code must give the committed scores. Choose sweeps by name: ``-k "liu_fig2 or beyond"``.

After a change that is meant to move scores, run the scripts in experiments/ and commit the result.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ubss.experiment import store
from ubss.experiment.compose import plan_of
from ubss.experiment.papers import FIGURES, runs_of
from ubss.experiment.runner import execute

REFERENCE = Path(__file__).parents[1] / "results" / "reference"
SWEEPS = {name: words for paper in FIGURES for name, words in runs_of(paper).items()}
SCORES = ["sir", "sdr", "sar", "nmse", "found_count", "matrix_nmse", "matrix_nmse_unsquared"]
# Rounding moves these more: a search stops at a tolerance, and a diverging filter amplifies it.
SENSITIVE = (
    "ar_ml",
    "bernoulli_gaussian",
    "local_gaussian",
    "learned",
    "full_rank",
    "fastmnmf2",
    "ilrma",
    "ar_kalman_unrepaired",
)


def is_slow(name):
    """The other readings of a figure, and the sweeps beyond the papers, which take seconds."""
    return "/" in name or name.startswith("beyond")


def labelled(stored):
    """The scores by method, sweep point, trial and source."""
    table = stored.table.to_pandas()
    points = [str(list(cell["point"].values())) for cell in stored.manifest["cells"]]
    table = table.assign(point=np.array(points)[table["cell"]], source=table.get("source", 0))
    table = table.fillna({"source": 0}).set_index(["method", "point", "trial", "source"])
    return table.filter(SCORES).astype(float)


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * is_slow(name)) for name in SWEEPS]
)
def test_a_few_trials_give_the_committed_scores(name, tmp_path):
    committed = store.load(REFERENCE / name)
    sweep = committed.manifest["config"]["sweep"]
    trials = min(committed.manifest["config"]["trials"], 2)
    points = ",".join(map(str, sweep["points"][len(sweep["points"]) // 4 :: 5]))
    plan = plan_of([*SWEEPS[name], f"trials={trials}", f"sweep.points=[{points}]", "n_jobs=1"])
    execute(plan, tmp_path)
    found = labelled(store.load(tmp_path))
    expected = labelled(committed).reindex(found.index)
    assert expected.notna().any(axis=None)
    gap = (found - expected).abs().mask(found.isna() != expected.isna(), np.inf)
    # The learned prior's integers tip with the last bit of a float, and an SIR of 50 dB shows that
    # most. Its typical score may move by 0.5 dB, and its SIR by 3.
    learned = gap.index.get_level_values("method").str.contains("learned")
    gap[learned] /= np.where(gap.columns == "sir", 30, 5)
    by_method = gap.max(axis=1).groupby("method")
    # Blind AR-ML keeps the best of several starts, and another LAPACK can change which one wins.
    worst = by_method.max()
    worst = worst.mask(worst.index.str.contains("ar_ml_blind|learned"), by_method.median())
    allowed = pd.Series(np.where(worst.index.str.startswith(SENSITIVE), 0.1, 1e-3), worst.index)
    moved = worst[worst > allowed].round(4).to_dict()
    assert not moved, f"The largest change of a score, in dB, by method: {moved}"
