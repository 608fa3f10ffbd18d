"""Worker processes: how many, how they start, and what happens when one dies."""

import gc
import os
import signal
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import joblib
import numpy as np
from joblib.externals.loky import ProcessPoolExecutor
from joblib.externals.loky.process_executor import TerminatedWorkerError

from ubss.experiment.score import unscored
from ubss.experiment.trial import Bench, Row, run_trial
from ubss.experiment.work import Cell, expose

Task = tuple[list[Cell], int, bool]  # the arguments of `run_trial`
_CRASH = "failed: its process crashed, was killed or ran out of memory"


def count_workers(n_jobs: int) -> int:
    """`n_jobs` as joblib counts it, within the CPUs that this process or its Slurm job has."""
    cpus = joblib.cpu_count()
    allocated = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE")
    cpus = min(cpus, int(allocated or cpus))
    return min(n_jobs, cpus) if n_jobs > 0 else max(cpus + 1 + n_jobs, 1)


def run_tasks(tasks: Iterator[Task], workers: int, folders: Sequence[str]) -> Iterator[list[Row]]:
    """Each task's rows, as they finish. One worker means this process."""
    start = {"initializer": _start_worker, "initargs": (os.getpid(), folders)}
    under_way: dict[tuple[str, int], Task] = {}
    _reuse_memory()

    def handed_out() -> Iterator[Any]:
        for task in tasks:
            under_way[task[0][0].key, task[1]] = task
            yield joblib.delayed(run_trial)(*task)

    while True:
        parallel = joblib.Parallel(
            workers, backend="loky", return_as="generator_unordered", max_nbytes=None, **start
        )
        try:
            for rows in parallel(handed_out()):
                del under_way[rows[0][:2]]
                yield rows
            return
        except TerminatedWorkerError:
            yield from _one_by_one(list(under_way.values()), start)
            under_way.clear()


def _one_by_one(tasks: Iterable[Task], start: dict[str, Any]) -> Iterator[list[Row]]:
    """Run each call alone in a worker, so that a crash is the failure of that call."""
    worker = ProcessPoolExecutor(1, **start)
    try:
        for cells, trial, first in tasks:
            rows = []
            for cell in cells:
                try:
                    rows += worker.submit(run_trial, [cell], trial, first).result()
                except TerminatedWorkerError:
                    lost = unscored(cell.method.task, Bench.of(cell.setting, trial).scene, _CRASH)
                    rows += [(cell.key, trial, None, *values) for values in lost]
                    worker = ProcessPoolExecutor(1, **start)
            yield rows
    finally:
        worker.shutdown(kill_workers=True)


def _reuse_memory() -> None:
    """Spare each trial the page faults of fresh memory, which cost a speech sweep a tenth.

    Once glibc has freed a block of up to 32 MiB, it keeps smaller ones for reuse: see the dynamic
    threshold in mallopt(3).
    """
    np.empty(30 * 2**20, np.uint8)


def _start_worker(parent: int, folders: Sequence[str]) -> None:
    """Find users' modules, leave Ctrl-C to the process `parent`, and end when that is killed."""
    expose(folders)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _reuse_memory()
    gc.freeze()  # loky collects garbage between tasks, and need not scan the imported modules

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
