"""`ubss.sweep`, `ubss.table` and `ubss.plot` on the runs of a grid."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ubss
from ubss.cli.main import main

SMALL = ["signals.n_samples=500", "sweep.points=[0,10]", "n_jobs=1"]
OWN = """
from types import SimpleNamespace

import numpy as np


def descend(x, mixing, *, steps=5):
    s, trace = np.zeros((mixing.shape[1], x.shape[1])), []
    for _ in range(steps + (mixing[0, 0] > 0)):
        s += 0.2 * mixing.T @ (x - mixing @ s)
        trace.append(np.mean((x - mixing @ s) ** 2))
    return SimpleNamespace(sources=s, diagnostics={"iterations": len(trace), "trace": trace})
"""


def test_a_grid_is_one_frame_with_a_column_for_each_parameter(project):
    words = [*SMALL, "trials=2", "methods=[ridge,ar_kalman]", "+sweep.by.n_sources=[4,5]"]
    scores = ubss.sweep(*words, "order=1,3", "method.ridge.weight=1,0.1", config_dir="conf")
    assert list(scores)[:6] == ["snr", "n_sources", "order", "weight", "trial", "method"]
    assert len(scores) == 2 * 2 * 2 * 2 * 2 * (4 + 5)
    alone = ubss.sweep(*words, "order=1", "method.ridge.weight=0.1", "out=one", config_dir="conf")
    chosen = scores.query("order == 1 and weight == 0.1")
    assert list(chosen["sdr"]) == list(alone["sdr"]) == list(project.scores("one")["sdr"])
    made = ubss.table(scores.attrs["folders"], where={"n_sources": 4})
    assert made.shown.iloc[:, :3].to_numpy().tolist() == [
        ["Ridge", "–", "0.1"],
        ["Ridge", "–", "1"],
        ["AR-Kalman", "1", "–"],
        ["AR-Kalman", "3", "–"],
    ]
    for keys, message in (
        ({"colours": {"snr": "10=red"}}, "for one value of snr"),
        ({"markers": {"ridge,snr=11": "s"}}, "is called snr=11"),
        ({"out": "figure.svg"}, "as PDF and PNG"),
    ):
        with pytest.raises(ValueError, match=message):
            ubss.plot("one", **keys)
    with pytest.raises(ValueError, match="is called rigde"):
        ubss.plot("one", labels={"rigde": "Ridge"})


def test_diagnostics_and_traces_are_drawn(project):
    Path("own.py").write_text(OWN)
    words = ["method.descend._target_=own.descend", "methods=[descend,mln]", "sweep.traces=true"]
    scores = ubss.sweep(*SMALL, *words, "trials=5", "method.descend.steps=3,6", "out=grid")
    rows = scores.query("method == 'descend' and snr == 10 and source == 0")
    ax = ubss.plot("grid", "steps", measure="iterations", where={"snr": 10}).axes[0]
    means = rows.groupby("steps")["diagnostics.iterations"].mean()
    np.testing.assert_allclose(ax.lines[0].get_ydata(), means)
    words = ["--measure=trace", "--hue=steps", "--where=snr=10", "--dpi=50", "--no-note"]
    assert main(["plot", "grid", *words, "--label", "steps=3:=few", "trace=Residual"]) == 0
    drawn, traces = pd.read_csv("grid/figure.csv"), rows.query("steps == 6")["trace"]
    assert set(map(len, traces)) == {6, 7}
    wanted = [np.mean([trace[min(i, len(trace) - 1)] for trace in traces]) for i in range(7)]
    np.testing.assert_allclose(drawn.query("steps == 6")["mean"], wanted, rtol=1e-5)
