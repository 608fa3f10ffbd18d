"""The command line of `ubss run`, and the grids of jobs that it or a config declares."""

from pathlib import Path

import pandas as pd
import pytest
import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import given
from hypothesis import strategies as st

import ubss
from ubss.cli.main import main
from ubss.experiment.compose import literal

DECLARED = """
methods: [ridge]
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      method.ridge.weight: 0.1,3
"""


def weights(parent):
    configs = [yaml.safe_load(p.read_text()) for p in Path(parent).glob("snr-*/config.yaml")]
    return sorted(config["method"]["ridge"]["weight"] for config in configs)


@pytest.mark.slow
@pytest.mark.parametrize("where", ["sweep", "primary", "primary with -m"])
def test_a_grid_declared_in_yaml_gives_each_job_a_folder(project, where):
    if where == "sweep":
        Path("conf/sweep").mkdir(exist_ok=True)
        Path("conf/sweep/grid.yaml").write_text(
            f"# @package _global_\ndefaults: [snr, _self_]{DECLARED}"
        )
        words = ["sweep=grid"]
    else:
        Path("conf/study.yaml").write_text(f"defaults: [config, _self_]{DECLARED}")
        words = ["--config-name", "study", *where.split()[2:]]
    assert project.call(*words, "out=grid") == 0
    assert weights("grid") == [0.1, 3]
    assert len({project.scores(run)["sdr"].sum() for run in Path("grid").glob("snr-*")}) == 2
    assert not list(Path("grid").glob("*/earlier"))


def test_the_command_line_beats_a_declared_grid_and_all_jobs_are_checked_first(project, capsys):
    Path("conf/study.yaml").write_text(f"defaults: [config, _self_]{DECLARED}")
    assert project.call("-cn", "study", "method.ridge.weight=5", "out=one") == 0
    assert weights("one") == [5]
    assert project.call("-cn", "study", "order=3,0", "out=none") == 1
    assert "order must be" in capsys.readouterr().err
    assert not Path("none").exists()


@pytest.mark.slow
def test_work_that_jobs_share_is_done_once(project):
    grid = ["methods=[ridge,ar_kalman]", "order=1,2", "method.ridge.weight=1,2"]
    ubss.sweep(*project.small[1:], "n_jobs=1", *grid, "out=grid", config_dir="conf")
    assert len(project.calls()) == 2 * 2 * 6  # weights, points and trials
    assert project.call(*(word.replace("=1,", "=") for word in grid), "out=alone") == 0
    (last,) = Path("grid").glob("*order=2,*weight=2")
    assert project.scores(last).equals(project.scores("alone"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("order=1,3", "add -m"),
        ("-m order=interval(1,3)", "optuna"),
        ("-m seed=range(1000000000)", "10000 jobs"),
        ("-cn bare", "defaults: [config, _self_]"),
        ("-cn absent", "absent"),
        ("-cd nowhere", "no folder nowhere"),
    ],
)
def test_a_mistaken_grid_is_named(project, capsys, words, message):
    Path("conf/bare.yaml").write_text("trials: 3\n")
    assert project.call(*words.split(), "out=run") == 1
    assert message in capsys.readouterr().err
    assert not Path("run").exists()


@pytest.mark.slow
def test_jobs_from_before_an_edit_do_not_pass_for_a_parameters_effect(project):
    def run(weights):
        words = ["methods=[ridge]", f"method.ridge.weight={weights}", "n_jobs=1", "trials=2"]
        ubss.sweep(*project.small[1:], *words, "out=grid", config_dir="conf")

    run("1,2,3")
    Path("mine.py").write_text(Path("mine.py").read_text().replace("weight *", "9 * weight *"))
    run("1,2")
    with pytest.raises(ValueError, match=r"mine.ridge was edited between .* and .*weight=3"):
        ubss.table("grid")
    assert len(ubss.table("grid", where={"weight": [1, 2]}).numbers) == 4
    run("5")  # a single run, in the grid's own folder
    assert len(ubss.table("grid", "method,weight", where={"weight": [1, 2, 5]}).numbers) == 6


def test_slurm_is_never_replaced_by_this_machine(project, capsys, monkeypatch):
    monkeypatch.setenv("PATH", str(project.folder))
    assert project.call("cluster=slurm", "methods=[ridge]", "out=run") == 1
    assert "needs sbatch" in capsys.readouterr().err
    assert not project.calls()


def test_help_and_the_config_are_shown(capsys):
    assert main(["run", "--help"]) == 0
    assert {"--multirun", "speech_snr,"} <= {*capsys.readouterr().out.replace("]", " ").split()}
    assert main(["run", "trials=7", "--cfg", "job"]) == 0
    assert yaml.safe_load(capsys.readouterr().out)["trials"] == 7


TEXT = st.text("ab ,'\"\\[]=é", max_size=6)
PLAIN = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXT


@given(PLAIN | st.lists(PLAIN, max_size=3) | st.dictionaries(st.sampled_from("ab"), PLAIN))
def test_a_literal_reads_back(value):
    assert OverridesParser.create().parse_override(f"key={literal(value)}").value() == value


@pytest.mark.slow
@pytest.mark.parametrize("launcher", [[], ["cluster=local"]])
def test_a_grid_gives_each_job_a_folder(project, launcher):
    project.run(
        "seed=1,2", "-m", "method.ridge.weight=0.1,3", "methods=[ridge,mln]", "out=grid", *launcher
    )
    tables = [project.scores(folder) for folder in Path("grid").glob("snr-*")]
    assert len({table["sdr"].sum() for table in tables}) == 4
    assert main(["compare", "grid", "--against=ridge", "--pool"]) == 0
    settings = [f"seed={seed}, weight={weight}" for seed in (1, 2) for weight in (0.1, 3)]
    assert list(pd.read_csv("grid/compare.csv")["settings"]) == settings
