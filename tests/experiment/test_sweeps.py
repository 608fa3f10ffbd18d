import hashlib
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ubss.cli.main import main
from ubss.experiment import store
from ubss.experiment.compose import plan_of
from ubss.experiment.data import Scene
from ubss.experiment.schema import Signals

pytestmark = pytest.mark.usefixtures("undrawn")


def test_a_run_leaves_scores_that_follow_from_its_data(project, capsys):
    assert project.call("methods=[pseudo_inverse,mln]", "out=run") == 0
    assert str(Path("run/scores.parquet")) in capsys.readouterr().out
    scores = project.scores("run")
    assert len(scores) == 2 * 6 * 2 * 5
    assert main(["replay", "run", "--trial=4", "--point=10", "--save=data.npz"]) == 0
    data = np.load("data.npz")
    truth, estimate = data["sources"], np.linalg.pinv(data["mixing"]) @ data["x"]
    rows = scores.query("method == 'pseudo_inverse' and snr == 10 and trial == 4")
    nmse = 10 * np.log10(((estimate - truth) ** 2).sum(axis=1) / (truth**2).sum(axis=1))
    likeness = (
        np.einsum("qn,qn->q", truth, estimate) ** 2 / (truth**2).sum(1) / (estimate**2).sum(1)
    )
    np.testing.assert_allclose(rows["nmse"], nmse, atol=1e-6)
    np.testing.assert_allclose(rows["sdr"], 10 * np.log10(likeness / (1 - likeness)), atol=1e-6)
    clean = data["true_mixing"] @ truth
    np.testing.assert_allclose((clean**2).sum(1) / ((data["x"] - clean) ** 2).sum(1), 10)
    about = json.loads(pq.read_metadata("run/scores.parquet").metadata[b"ubss"])
    assert about["config"]["seed"] == 0
    assert about["provenance"]["versions"]["numpy"] == np.__version__


@pytest.mark.slow
def test_mir_eval_as_the_scorer_gives_the_same_scores(project):
    words = ["methods=[mln]", "trials=1", "filter_length=512", "signals.n_samples=3000"]
    words += ["signals.n_sensors=2", "signals.n_sources=3", "sweep.points=[20]"]
    assert (
        project.call(*words, "out=ours") == project.call(*words, "scorer=mir_eval", "out=mir") == 0
    )
    pd.testing.assert_frame_equal(project.scores("ours"), project.scores("mir"), atol=0.01)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("signals=bursts", "FOLDER/signals/bursts.yaml, with --config-dir"),
        ("methods=[other]", "FOLDER/method/other.yaml, with --config-dir"),
        ("methods=[ridge, mln]", "A space has cut"),
        ("methods.ridge.weight=1", "set as method.ridge.weight=1"),
        ("snr=3", "did you mean signals.snr?"),
        ("trails=3", "did you mean trials?"),
        ("sweep.point=[3]", "did you mean sweep.points?"),
        ("weight=3", "method.NAME.OPTION"),
        ("+trails=3", "did you mean trials"),
        ("trials=many", "trials"),
        ("method=mln", "methods=[mln]"),
        ("trials=0", "trials must be"),
        ("sweep=snrr", "sweep/snrr"),
        ("methods=[ar_kalmann]", "did you mean ar_kalman"),
        ("methods=[mln] method.disjoint.stft=64", "no effect"),
        ("signals.sparsity=0.9", "is for sparse"),
        ("method.mln.sftt=64", "did you mean stft"),
        ("signals.n_sensors=2", "at most 3 sources"),
        ("signals.snr=20", "sweep.points"),
        ("signals.n_samples=900000000", "samples"),
        ("signals.path=speech", "is for speech"),
        ("sweep=speech_snr signals.path=nowhere", "not a folder"),
        ("sweep.axis=signals.colour", "colour"),
        ("sweep.points=[1,1]", "distinct"),
        ("shards=3", "shard must be"),
        ("shards=3 shard=3", "shard must be"),
        ("scorer=mir_eval", "512"),
        ("-m seed=1,2 order=3,0", "order must be"),
    ],
)
def test_a_mistake_is_named_before_any_work(project, capsys, words, message):
    assert project.call(*words.split(), "out=run") == 1
    error = capsys.readouterr().err
    assert message in error
    assert len(error) < 1000
    assert not Path("run").exists()


def test_paths_stay_text(project):
    out = "é (1), ${x} 'y'"
    assert project.call("methods=mln", "trials=1", f"out={out}") == 0
    assert set(project.scores(out)["method"]) == {"mln"}


def test_curves_that_ignore_the_axis_are_computed_once():
    cells = plan_of(["sweep=order", "methods=[ar_kalman,mln]"]).cells
    keys = {name: {c.key for c in cells if c.method.name == name} for name in ("ar_kalman", "mln")}
    assert (len(keys["ar_kalman"]), len(keys["mln"])) == (10, 1)


def test_the_folder_follows_from_the_identity_alone():
    name = plan_of(["sweep=snr"]).name
    assert plan_of(["trials=7", "n_jobs=1", "methods=[mln]", "shards=2", "shard=1"]).name == name
    for change in ("seed=1", "filter_length=2", "signals.n_samples=999"):
        assert plan_of([change]).name != name


@given(st.integers(0, 99), st.integers(0, 9999), st.floats(-10, 60), st.floats(-60, -10))
def test_sweep_points_only_scale_one_draw(seed, trial, snr, error):
    scene = Scene(Signals(n_sensors=2, n_sources=3, n_samples=64), seed, trial)
    loud, soft = (scene.observe(level, error) for level in (snr, snr + 20))
    np.testing.assert_allclose(loud.x - scene.clean, 10 * (soft.x - scene.clean), atol=1e-8)
    np.testing.assert_array_equal(loud.mixing, soft.mixing)
    assert not loud.x.flags.writeable


@pytest.mark.parametrize(
    ("sweep", "expected"),
    [("speech_snr", "24139b118767"), ("detection", "fd8c6d6d6bb6"), ("sparsity", "933630830674")],
)
def test_the_built_in_data_are_those_of_the_first_release(project, sweep, expected):
    signals = project.plan(f"sweep={sweep}", small=False).cells[-1].setting.signals
    x = Scene(signals, 0, 3).observe(signals.snr, None).x
    assert hashlib.sha256((x.round(6) + 0.0).tobytes()).hexdigest()[:12] == expected


def test_any_key_can_vary_beside_the_axis(project):
    words = ["sweep.by.method.ridge.weight=[0,9]", "sweep.by.size=[2x3,3x4]", "sweep.by.seed=[0,1]"]
    scores = project.table("methods=[ridge,pseudo_inverse]", "trials=1", *words)
    parameters = {"snr": "signals.snr", "weight": "method.ridge.weight", "size": "size"}
    assert store.load(Path("run")).manifest["parameters"] == parameters | {"seed": "seed"}
    nmse = scores.groupby(["method", "weight", "snr", "size", "seed"])["nmse"].mean()
    np.testing.assert_allclose(nmse["ridge", 0], nmse["pseudo_inverse", 9], atol=1e-5)
    assert nmse["ridge"].nunique() == 16
    assert scores.groupby("size")["source"].max().to_dict() == {"2x3": 2, "3x4": 3}


def test_first_trial_moves_the_data(project):
    later = project.table("methods=[mln]", "first_trial=4", "trials=2", out="later")
    np.testing.assert_array_equal(
        later["sdr"], project.table("methods=[mln]").query("trial >= 4")["sdr"]
    )


def test_no_is_not_taken_for_true(project):
    with pytest.raises(ValueError, match="unit_power 'no'"):
        project.plan("++signals.unit_power=no")


@pytest.mark.parametrize("points", ["0,5,10", "range(0,15,5)"])
def test_points_need_no_brackets(project, points):
    assert project.plan(f"sweep.points={points}").config.sweep.points == [0, 5, 10]
