"""The limits on a sweep's workers: time, threads and CPUs."""

import os
from pathlib import Path

import pytest

from ubss.experiment.workers import count_workers

STUCK = """
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_info

import ubss
from ubss.dsp.blocks import count_threads


def stuck(x, mixing):
    if mixing[0, 0] < 0:
        code = "import time; time.sleep(99); open('outlived', 'w')"
        child = subprocess.Popen([sys.executable, "-c", code])
        Path(f"pid_{child.pid}").touch()
        re.match("(a+)+b", "a" * 99)  # compiled code, which never lets go of the interpreter
    return np.linalg.pinv(mixing) @ x


def slow_measure(reference, estimate):
    time.sleep(1.5)
    return np.ones(len(reference))


def threads(x, mixing):
    raise ubss.Declined(max(count_threads(), *(pool["num_threads"] for pool in threadpool_info())))
"""


@pytest.fixture
def project(project):
    Path("hang.py").write_text(STUCK)
    for name in ("stuck", "threads"):
        Path(f"conf/method/{name}.yaml").write_text(f"_target_: hang.{name}\n")
    return project


def running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except FileNotFoundError:
        return False


@pytest.mark.slow
@pytest.mark.parametrize("words", ["n_jobs=1 timeout=2", "n_jobs=2 method.stuck.timeout=2"])
def test_a_hung_call_is_one_failure_and_leaves_no_process(project, words):
    more = ["methods=[stuck,ridge]", "sweep.points=[10]", "trials=4", "sweep.listen=[0,1,2,3]"]
    assert project.call(*more, *words.split(), "out=run") == 1
    assert not Path("outlived").exists()
    scores = project.scores("run").set_index("method")
    assert set(scores.loc["ridge", "status"]) == {"ok"}
    assert set(scores.loc["stuck", "status"]) == {"ok", "failed: timeout after 2 s"}
    children = [path.name[4:] for path in Path().glob("pid_*")]
    assert 5 * len(children) == (scores["status"] != "ok").sum()
    assert not any(map(running, children))


@pytest.mark.slow
def test_only_the_method_is_timed(project):
    words = ["methods=[ridge]", "sweep.measures=[hang.slow_measure]", "trials=1", "timeout=1"]
    assert set(project.table(*words, "sweep.points=[10]")["status"]) == {"ok"}


@pytest.mark.parametrize("jobs", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_a_method_gets_one_thread(project, monkeypatch, jobs):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    assert set(project.table("methods=[threads]", f"n_jobs={jobs}")["status"]) == {"declined: 1"}
    assert os.environ["OMP_NUM_THREADS"] == "2"


def test_workers_keep_to_the_allocation(monkeypatch):
    monkeypatch.setattr("loky.cpu_count", lambda: 64)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "4")
    assert [count_workers(n) for n in (-1, -2, 2, 16)] == [4, 3, 2, 4]
