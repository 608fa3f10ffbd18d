import errno
import os
import shutil
import signal
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ubss.cli.main import main
from ubss.experiment import store
from ubss.experiment.parts import SCHEMA
from ubss.experiment.table import select

pytestmark = pytest.mark.usefixtures("undrawn")
BOTH = "methods=[ridge,ar_kalman]"


@pytest.fixture
def unbroken(project):
    assert project.call(BOTH, "out=unbroken") == 0
    Path("calls.log").unlink()
    return project.scores("unbroken")


@pytest.mark.slow
def test_workers_and_shards_give_the_same_scores(project, unbroken, capsys):
    project.run(BOTH, "n_jobs=2", "out=two")
    assert len(project.calls()) == 12
    pd.testing.assert_frame_equal(project.scores("two"), unbroken, check_exact=True)
    for shard in (2, 0):
        assert project.call(BOTH, "shards=3", f"shard={shard}", "out=three") == 0
    assert not Path("three/scores.parquet").exists()
    assert main(["status", "three"]) == main(["plot", "three"]) == 0
    assert "16 done, 0 failed, 0 declined, 8 missing" in capsys.readouterr().out
    assert b"PARTIAL: 16 of 24" in Path("three/snr.png").read_bytes()
    assert project.call(BOTH, "shards=3", "shard=1", "out=three") == 0
    assert b"PARTIAL" not in Path("three/snr.png").read_bytes()
    assert len(project.calls()) == 24
    pd.testing.assert_frame_equal(project.scores("three"), unbroken, check_exact=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kill", "number", "jobs"),
    [(os.killpg, signal.SIGINT, 2), (os.kill, signal.SIGTERM, 1), (os.kill, signal.SIGKILL, 2)],
)
def test_a_killed_run_resumes(project, unbroken, kill, number, jobs):
    Path("hold").touch()
    process = project.start(BOTH, f"n_jobs={jobs}", "out=run")
    project.wait(lambda: any(Path("run").glob("parts/*.parquet")))
    kill(process.pid, number)
    _, errors = process.communicate(timeout=60)  # returns once the workers have gone too
    assert process.returncode != 0
    assert "Traceback" not in errors
    kept = len(store.load(Path("run")).table) // 10
    assert 0 < kept < 12
    Path("hold").unlink()
    Path("calls.log").unlink()
    assert project.call(BOTH, "out=run") == 0
    assert len(project.calls()) == 12 - kept
    pd.testing.assert_frame_equal(project.scores("run"), unbroken, check_exact=True)


def test_a_full_disk_loses_nothing(project, unbroken, monkeypatch, capsys):
    assert project.call(BOTH, "trials=2", "out=run") == 0
    replace = Path.replace

    def no_room_for_parts(path, target):
        if target.parent.name == "parts":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", no_room_for_parts)
        assert project.call(BOTH, "out=run") == 1
    assert "No space left" in capsys.readouterr().err
    assert not list(Path("run").rglob("*.tmp"))
    assert len(project.scores("run")) == 40
    assert project.call(BOTH, "out=run") == 0
    pd.testing.assert_frame_equal(project.scores("run"), unbroken, check_exact=True)


def test_only_new_work_is_computed(project, unbroken):
    for words, calls in [
        (["methods=[ridge]", "trials=2", "sweep.points=[30]"], 2),
        (["methods=[ridge]", "sweep.points=[30]"], 6),
        (["methods=[ridge]"], 12),
        (["methods=[ar_kalman]", "trials=1"], 12),
        ([BOTH], 12),
    ]:
        assert project.call(*words, "out=run") == 0
        assert len(project.calls()) == calls
    pd.testing.assert_frame_equal(project.scores("run"), unbroken, check_exact=True)


@pytest.mark.slow
@pytest.mark.parametrize("target", ["mine.ridge", "mine:ridge"])
def test_changed_code_is_recomputed_and_the_old_rows_stay(project, target):
    Path("conf/method/ridge.yaml").write_text(f"_target_: {target}")
    Path("mine.py").write_text(
        "from helper import WEIGHT\n" + Path("mine.py").read_text().replace("=0.1", "=WEIGHT")
    )
    Path("helper.py").write_text("WEIGHT = 0.1\n")
    project.run("methods=[ridge]", "n_jobs=1", "out=run")
    old = project.scores("run")
    Path("helper.py").write_text("WEIGHT = 20.0\n")
    assert "code of ridge changed" in project.run("methods=[ridge]", "n_jobs=1", "out=run")
    assert (project.scores("run")["nmse"] != old["nmse"]).all()
    (earlier,) = Path("run/earlier").iterdir()
    pd.testing.assert_frame_equal(project.scores(earlier), old)


def test_another_identity_and_users_files_are_refused(project, unbroken, capsys):
    assert project.call(BOTH, "seed=1", "out=unbroken") == 1
    assert "seed=0, not 1" in capsys.readouterr().err
    pd.testing.assert_frame_equal(project.scores("unbroken"), unbroken)
    Path("config.yaml").write_text("mine")
    assert project.call(BOTH, "out=.") == 1
    assert Path("config.yaml").read_text() == "mine"


def test_a_damaged_part_is_named_and_recomputed(project, unbroken, capsys):
    assert project.call(BOTH, "shards=2", "shard=0", "out=run") == 0
    part = next(Path("run/parts").iterdir())
    content = bytearray(part.read_bytes())
    content[len(content) // 3] ^= 1
    part.write_bytes(content)
    assert project.call(BOTH, "out=run") == 0
    assert capsys.readouterr().err.count(f"{part} is damaged") == 1
    pd.testing.assert_frame_equal(project.scores("run"), unbroken, check_exact=True)


def test_a_table_without_its_parts_still_counts_as_done(project, unbroken):
    Path("copy").mkdir()
    shutil.copy("unbroken/scores.parquet", "copy")
    assert store.load(Path("copy")).complete
    assert project.call("methods=[ar_kalman]", "out=copy") == project.call(BOTH, "out=copy") == 0
    assert not project.calls()
    pd.testing.assert_frame_equal(project.scores("copy"), unbroken, check_exact=True)


@pytest.mark.slow
def test_two_processes_on_the_same_work_leave_no_duplicates(project, unbroken):
    Path("hold").touch()
    processes = [project.start(BOTH, "n_jobs=1", "out=run") for _ in range(2)]
    project.wait(lambda: len(set(project.calls())) == 2)
    Path("hold").unlink()
    assert [process.wait(200) for process in processes] == [0, 0]
    pd.testing.assert_frame_equal(project.scores("run"), unbroken, check_exact=True)


@pytest.mark.slow
def test_the_folder_describes_the_command_that_finished_last(project):
    Path("hold").touch()
    slow = project.start("methods=[ridge]", "n_jobs=1", "out=run")
    project.wait(project.calls)
    assert project.call("methods=[mln]", "out=run") == 0
    Path("hold").unlink()
    assert slow.wait(200) == 0
    assert store.load(Path("run")).manifest["config"]["methods"] == ["ridge"]
    assert set(project.scores("run")["method"]) == {"ridge"}
    earlier = [project.scores(folder)["method"][0] for folder in Path("run/earlier").iterdir()]
    assert "mln" in earlier


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 5), st.booleans())))
def test_merging_keeps_each_trial_once_and_prefers_success(work):
    rows = [{"key": k, "trial": t, "status": "ok" if ok else "failed: x"} for k, t, ok in work]
    method = {"name": "m", "task": "identify", "finds_matrix": True}
    cells = [
        {"key": k, "trials": 4, "point": {"p": i}, "method": method} for i, k in enumerate("aba")
    ]
    table = select(pa.Table.from_pylist(rows, SCHEMA), cells).to_pylist()
    assert [(row["p"], row["trial"], row["status"] == "ok") for row in table] == [
        (i, trial, (key, trial, True) in work)
        for i, key in enumerate("aba")
        for trial in range(4)
        if {(key, trial, True), (key, trial, False)} & set(work)
    ]
