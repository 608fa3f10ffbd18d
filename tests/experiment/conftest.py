import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

from ubss.cli.main import main
from ubss.experiment import store
from ubss.experiment.compose import for_hydra, plan_of
from ubss.experiment.runner import execute

METHODS = """
import os
import sys
import time
from pathlib import Path

import numpy as np

import ubss


def ridge(x, mixing, *, weight=0.1):
    with open("calls.log", "a") as log:
        print(os.getpid(), file=log)
    while Path("hold").exists() and len(Path("calls.log").read_text().split()) > 3:
        time.sleep(0.05)
    return mixing.T @ np.linalg.solve(mixing @ mixing.T + weight * np.eye(len(x)), x)


def moody(x, mixing, *, fault):
    sources = np.linalg.pinv(mixing) @ x
    if fault == "shape":
        return sources.T
    if mixing[0, 0] > 0 or Path("mended").exists():
        return sources
    if fault == "decline":
        raise ubss.Declined("not my kind of matrix")
    if fault == "write":
        x[:] = 0
    if fault == "exit":
        sys.exit(0)
    if fault == "crash":
        os._exit(9)
    return sources * np.nan if fault == "hole" else 1 / 0


def guess(x, *, rng):
    return rng.standard_normal((len(x), 3))


def unsure(x, mixing):
    from ubss.errors import CountUnsettled

    raise CountUnsettled("give n_sources")
"""
FILES = {
    "mine.py": METHODS,
    "conf/method/ridge.yaml": "_target_: mine.ridge\nlabel: Ridge\n",
    "conf/method/moody.yaml": "_target_: mine.moody\nfault: raise\n",
    "conf/method/guess.yaml": "_target_: mine.guess\n",
    "conf/method/unsure.yaml": "_target_: mine.unsure\ngiven: []\n",
}


class Project:
    """A user's folder with methods of their own, in which small sweeps run."""

    small = ("--config-dir=conf", "signals.n_samples=500", "sweep.points=[10,30]", "trials=6")

    def __init__(self, folder):
        self.folder, self.processes = folder, []
        for name, text in FILES.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)

    def start(self, *words):
        """`ubss run` in a process of its own."""
        command = [sys.executable, "-m", "ubss", "run", *self.small, *words]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        # A shell's background job ignores Ctrl-C, and its children would inherit that.
        before = signal.signal(signal.SIGINT, signal.default_int_handler)
        self.processes.append(subprocess.Popen(command, start_new_session=True, **pipes))
        signal.signal(signal.SIGINT, before)
        return self.processes[-1]

    def run(self, *words, status=0):
        process = self.start(*words)
        output = "".join(process.communicate(timeout=300))
        assert process.returncode == status, output
        assert "Traceback" not in output
        return output

    def call(self, *words):
        """`ubss run` in this process, which is quicker."""
        return main(["run", *self.small, "n_jobs=1", *words])

    def plan(self, *words, small=True):
        words = [for_hydra(word, False) for word in (*self.small[1:] * small, "n_jobs=1", *words)]
        return plan_of(words, [str(self.folder / "conf")])

    def table(self, *words, out="run", small=True):
        """The scores of a run in this process, without the time that its figure takes."""
        execute(self.plan(*words, small=small), Path(out))
        return store.load(Path(out)).table.to_pandas().drop(columns="seconds")

    def calls(self):
        log = self.folder / "calls.log"
        return log.read_text().split() if log.exists() else []

    @staticmethod
    def scores(folder):
        return pd.read_parquet(Path(folder, "scores.parquet")).drop(columns="seconds")

    @staticmethod
    def wait(condition):
        end = time.monotonic() + 200
        while not condition():
            assert time.monotonic() < end, "waited in vain"
            time.sleep(0.05)


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    sys.modules.pop("mine", None)
    made = Project(tmp_path)
    yield made
    for process in made.processes:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture
def undrawn(request, monkeypatch):
    """Leave out a run's figure, which takes most of its time, except in slow tests."""
    if not request.node.get_closest_marker("slow"):
        monkeypatch.setattr("ubss.report.figures.write_figure", lambda run, folder: folder)
