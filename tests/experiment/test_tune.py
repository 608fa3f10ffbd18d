"""`ubss tune`, over a grid and with Optuna."""

from pathlib import Path

import pandas as pd
import pytest
import yaml

import ubss
from ubss.cli.main import main

SMALL = ["signals.n_samples=500", "sweep.points=[0,10]", "n_jobs=1"]
OWN = """
import numpy as np

import ubss


def picky(x, mixing, *, fussy):
    if fussy and np.linalg.cond(mixing) > 2.2:
        raise ubss.Declined("too hard")
    return np.linalg.pinv(mixing) @ x + (0 if fussy else 0.01 * x[0])
"""


def tune(*words):
    return main(["tune", "--config-dir=conf", *SMALL, "trials=8", "out=tuned", *words])


@pytest.mark.slow
def test_tuning_chooses_on_some_trials_and_reports_on_others(project):
    grid = ["methods=[ridge,ar_kalman,mln]", "method.ridge.weight=0.001,0.3,100", "order=1,4"]
    assert tune(*grid) == 0
    whole = ubss.sweep(*SMALL, *grid, "trials=8", config_dir="conf")
    reported, early = project.scores("tuned"), whole.query("trial < 4")
    for method, key in (("ridge", "weight"), ("ar_kalman", "order")):
        best = early[early["method"] == method].groupby(key)["sdr"].mean().idxmax()
        late = whole[(whole["method"] == method) & (whole[key] == best) & (whole["trial"] >= 4)]
        late = late.drop_duplicates(["snr", "trial", "source"])
        assert list(reported[reported["method"] == method]["sdr"]) == list(late["sdr"])
    assert pd.read_csv("tuned/tuning.csv").groupby("method")["chosen"].sum().tolist() == [1, 1]
    assert "after the first 4" in ubss.table("tuned").caption


@pytest.mark.slow
def test_a_setting_that_skips_the_hard_trials_is_not_chosen(project):
    Path("own.py").write_text(OWN)
    assert tune("method.p._target_=own.picky", "methods=[p]", "method.p.fussy=true,false") == 0
    fussy, steady = pd.read_csv("tuned/tuning.csv").itertuples()
    assert fussy.mean > steady.mean
    assert (fussy.unscored > 0, fussy.chosen, steady.chosen) == (True, False, True)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("seed=1,2", "no setting"),
        ("", "Give the settings"),
        ("order=1,2 trials=1", "two trials"),
        ("order=1,2 --measure=mine.stoi", "add its function"),
    ],
)
def test_what_cannot_be_tuned_is_refused(project, capsys, words, message):
    assert tune(*words.split()) == 1
    assert message in capsys.readouterr().err


SEARCH = """
defaults: [config, _self_, override hydra/sweeper: optuna]
methods: [ridge, mln]
hydra:
  sweeper:
    n_trials: 3
    sampler: {seed: 0}
    params:
      method.ridge.weight: tag(log,interval(0.01,10))
"""


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")  # Optuna's, on the age of its own dependencies
def test_optuna_gets_each_jobs_objective(project, capsys):
    Path("conf/search.yaml").write_text(SEARCH)
    for extra, message in (([], "objective=METHOD"), (["objective=ridge"], "direction=maximize")):
        assert tune("-cn", "search", *extra) == 1
        assert message in capsys.readouterr().err
    assert tune("-cn", "search", "objective=ridge.nmse") == 0
    (result,) = Path("tuned/search").glob(".launch/*/optimization_results.yaml")
    best = yaml.safe_load(result.read_text())
    means = [
        project.scores(run).query("method == 'ridge'")["nmse"].mean()
        for run in Path("tuned/search").glob("snr-*")
    ]
    assert (len(means), min(means)) == (3, pytest.approx(best["best_value"]))
    chosen = yaml.safe_load(Path("tuned/config.yaml").read_text())["method"]["ridge"]["weight"]
    assert [chosen] == list(best["best_params"].values())


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_a_search_goes_on_past_a_setting_that_loses_trials(project, capsys):
    Path("own.py").write_text(OWN)
    words = ["method.p._target_=own.picky", "methods=[p]", "method.p.fussy=true,false", "-m"]
    words += ["hydra/sweeper=optuna", "hydra/sweeper/sampler=grid", "hydra.sweeper.n_jobs=1"]
    assert project.call(*words, "hydra.sweeper.direction=maximize", "out=grid") == 0
    assert "is -inf" in capsys.readouterr().out
    (result,) = Path("grid").glob(".launch/*/optimization_results.yaml")
    assert list(yaml.safe_load(result.read_text())["best_params"].values()) == [False]
