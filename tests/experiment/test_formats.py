"""Runs that released versions stored must stay usable, and those of later ones are refused."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ubss.cli.main import main
from ubss.experiment import store

pytestmark = pytest.mark.usefixtures("undrawn")
STORED = Path(__file__).with_name("stored")
FIXTURES = sorted(STORED.glob("format_*"))


@pytest.mark.parametrize("keep", ["everything", "parts", "table"])
@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)
def test_every_released_format_opens_whole(fixture, keep, tmp_path):
    left_out = {"everything": [], "parts": ["scores.parquet"], "table": ["parts", "run.json"]}[keep]
    run = Path(shutil.copytree(fixture, tmp_path / "run", ignore=lambda *_: left_out))
    stored = store.load(run)
    assert stored.complete
    pd.testing.assert_frame_equal(
        stored.table.to_pandas(), pd.read_parquet(fixture / "scores.parquet")
    )
    assert main(["status", str(run)]) == 0


@pytest.mark.slow
@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)
def test_every_released_format_plots_compares_replays_and_stays_as_it_is(fixture, tmp_path):
    run = Path(shutil.copytree(fixture, tmp_path / "run"))
    for command in (["plot"], ["compare"], ["replay", "--trial=0"]):
        assert main([*command, str(run)]) == 0
    assert list(run.glob("*.pdf"))
    for name in ("run.json", "scores.parquet"):
        assert (run / name).read_bytes() == (fixture / name).read_bytes()


@pytest.mark.parametrize(
    ("name", "method", "column"),
    [("format_1", "mln", "sdr"), ("format_1_sparse", "mdl", "matrix_nmse")],
)
def test_a_stored_trial_replays_with_its_scores(name, method, column, capsys):
    folder = STORED / name
    assert main(["replay", str(folder), "--trial=1", f"--method={method}"]) == 0
    printed = capsys.readouterr().out
    scores = pd.read_parquet(folder / "scores.parquet")
    expected = scores[(scores["method"] == method) & (scores["trial"] == 1)][column]
    shown = np.array(re.findall(r"-?\d+\.\d+", printed), float)
    assert len(expected) > 1
    assert all(np.abs(shown - value).min() < 1e-4 for value in expected)


def test_scores_of_the_old_meaning_are_kept_apart(project, capsys):
    shutil.copytree(STORED / "format_1_speech", "old")
    words = ["sweep=speech_mixing_error", "signals.n_samples=4000", "methods=[mln]", "trials=1"]
    with pytest.raises(ValueError, match=r"another run \(its matrix error[^;]*\);"):
        project.table(*words, out="old", small=False)
    assert main(["replay", "old", "--trial=0"]) == 0
    assert "ubss 0.1 stored this run" in capsys.readouterr().err


def test_an_old_folder_and_its_config_can_be_used_again(project):
    shutil.copytree(STORED / "format_1_sparse", "old")
    before = project.scores("old")
    Path("conf/sweep").mkdir()
    Path("conf/sweep/again.yaml").write_text(
        "# @package _global_\n" + Path("old/config.yaml").read_text()
    )
    same = ["sweep=detection", "sweep.points=[30]", "trials=2", "signals.n_samples=2000"]
    for words, out in [(["sweep=again"], "new"), ([*same, "methods=[mdl,mdl_tuned]"], "old")]:
        scores = project.table(*words, out=out, small=False)
        pd.testing.assert_frame_equal(scores[before.columns], before, atol=1e-5)
    (earlier,) = Path("old/earlier").iterdir()
    pd.testing.assert_frame_equal(store.load(earlier).table.to_pandas()[before.columns], before)


def test_a_later_format_is_refused(project, capsys):
    assert project.call("methods=[mln]", "trials=1", "out=run") == 0
    manifest = Path("run/run.json")
    manifest.write_text(manifest.read_text().replace('"format": 2', '"format": 99'))
    assert main(["status", "run"]) == 1
    assert "upgrade ubss" in capsys.readouterr().err
