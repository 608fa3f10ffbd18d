"""Whole sweep commands, beside scripts that do the same with public libraries.

The script for a sweep takes its data from ubss, its methods from numpy and statsmodels, and its
scores from fast_bss_eval. Both sides use every core. The script for a table or a figure reads the
same stored grid with pandas, tests with scipy and draws with matplotlib at the same resolution.
"""

import os
import sys
import tempfile
import time
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import UBSS, Case, command, duration, peak_memory
from tables import publish

SCRIPT = Path(__file__).with_name("public_sweep.py")
REPORT = Path(__file__).with_name("public_report.py")
# `ubss run` with a clock on its imports, its trials and its figure
TIMED = """
import sys, time
start, spent = time.perf_counter(), {}
from ubss.cli import main, run
from ubss.report import figures
from ubss.experiment import workers
import pandas, ubss.report.printing
spent["imports"] = time.perf_counter() - start
def clock(module, name):
    function, spent[name] = getattr(module, name), 0
    def timed(*args):
        begin = time.perf_counter()
        result = function(*args)
        spent[name] += time.perf_counter() - begin
        return result
    setattr(module, name, timed)
clock(workers, "run_trial")
clock(figures, "write_figure")
main.main(sys.argv[1:])
print(spent["run_trial"], spent["imports"] + spent["write_figure"], time.perf_counter() - start)
"""
# A method that reports its worker's peak memory, in MiB
GAUGE = """
import resource
def gauge(x, mixing):
    import ubss
    raise ubss.Declined(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024)
"""


def ours(sweep, trials, seed):
    with tempfile.TemporaryDirectory() as out:
        command([*UBSS, "run", f"sweep={sweep}", f"trials={trials}", f"seed={seed}", f"out={out}"])
        return pd.read_parquet(f"{out}/scores.parquet")


def script(sweep, trials, seed):
    with tempfile.TemporaryDirectory() as out:
        command([sys.executable, SCRIPT, sweep, trials, seed, out])
        return pd.read_parquet(f"{out}/scores.parquet")


def agree(_, first, second):
    # The script's other scores follow its own matching of estimates to sources.
    both = first.merge(second, on=["snr", "trial", "method", "source"])
    gap = (both["nmse_x"] - both["nmse_y"]).abs().groupby(both["method"]).mean().max()
    assert gap < 0.01, f"by {gap:.3f} dB"
    return "NMSE within 0.01 dB on average"


def cases():
    for sweep in ("snr", "speech_snr"):
        yield Case(
            f"`ubss run sweep={sweep}`",
            "30 trials",
            lambda rng: rng.integers(2**31),
            partial(ours, sweep, 30),
            {"public parts under joblib": partial(script, sweep, 30)},
            agree,
            target=5,
        )
    size = "4 runs of 9 points, 5 methods and 100 trials"
    for words in (["table", "--rows", "method", "order"], ["plot", "--hue", "order"]):
        yield Case(
            f"`ubss {' '.join(words)}`",
            size,
            lambda _: stored_grid().name,
            partial(report, words),
            {"pandas, scipy and matplotlib": partial(public_report, words[0])},
            same_means,
        )


@cache
def stored_grid():
    folder = tempfile.TemporaryDirectory()
    command([*UBSS, "run", "-m", "sweep=snr", "order=1,2,3,5", f"out={folder.name}"])
    return folder


def report(words, grid):
    command([*UBSS, words[0], grid, *words[1:], f"--out={grid}/{words[0]}"])
    return pd.read_csv(f"{grid}/{words[0]}.csv")


def public_report(what, grid):
    command([sys.executable, REPORT, what, grid])
    return pd.read_csv(f"{grid}/public.csv")


def same_means(_, first, second):
    first = first.query("method == 'ar_kalman' and measure == 'sdr'").astype({"order": int})
    both = first.merge(second, on=["method", "order", "snr"])
    assert len(both) == 36
    np.testing.assert_allclose(both["mean_x"], both["mean_y"], atol=1e-4)
    np.testing.assert_allclose(both["high"] - both["mean_x"], both["half"], atol=1e-3)
    return "the same means and intervals"


def wall(*words, **options):
    start = time.perf_counter()
    command(words, **options)
    return time.perf_counter() - start


def sweep_time(*words, **options):
    with tempfile.TemporaryDirectory() as out:
        return wall(*UBSS, "run", *words, f"out={out}", **options)


def growth():
    rows = [*_overhead(), _two_workers(), _grid(), *_long_sweep(), _first_run()]
    method = (
        "Wall times of whole commands, each measured once. `sweep=snr` has five methods at nine "
        "SNRs, with three sensors, five sources and 5000 samples."
    )
    publish("speed_runner", "How sweeps scale", method, ["What", "Measured"], rows)


def _overhead():
    with tempfile.TemporaryDirectory() as out:
        words = ["run", "trials=300", "n_jobs=1", f"out={out}"]
        printed = command([sys.executable, "-c", TIMED, *words]).stdout
    trials, fixed, whole = map(float, printed.split()[-3:])
    share = f"{1 - (trials + fixed) / whole:.1%} of {duration(whole)}"
    yield ["`sweep=snr trials=300 n_jobs=1`: planning, dispatch, storing and merging", share]
    yield ["The same with the imports and the figure", f"{1 - trials / whole:.1%}"]


def _two_workers():
    one, two = (sweep_time("sweep=speech_snr", "trials=100", f"n_jobs={n}") for n in (1, 2))
    gain = f"{one / two:.2f}× ({duration(one)} with one)"
    return ["`sweep=speech_snr trials=100`, two workers over one", gain]


def _grid():
    words = ["sweep=speech_snr", "trials=10", "n_jobs=1"]
    apart = sum(sweep_time(*words, f"order={order}") for order in (1, 2, 3))
    gain = f"{apart / sweep_time('-m', *words, 'order=1,2,3'):.2f}× ({duration(apart)} apart)"
    return ["`-m sweep=speech_snr order=1,2,3 trials=10`, over three commands", gain]


def _long_sweep():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "gauge.py").write_text(GAUGE)
        words = [*UBSS, "run", "method.gauge._target_=gauge.gauge", "signals.n_samples=500"]
        words.append("methods=[mln,disjoint,pseudo_inverse,gauge]")
        short, long = (wall(*words, f"trials={n}", f"out={n}", cwd=folder) for n in (300, 3000))
        growth = f"{long / short:.1f}× ({duration(long)})"
        yield ["Three baselines on 500 samples, 3000 trials over 300", growth]
        status = pd.read_parquet(
            f"{folder}/3000/scores.parquet", filters=[("method", "=", "gauge")]
        )
        held = status["status"].str.removeprefix("declined: ").astype(int)
        peaks = f"{held[status['trial'] < 300].max()} MiB, {held.max()} MiB"
        yield ["A worker's peak memory after 300 and 3000 trials", peaks]
        Path(folder, "3000/scores.parquet").unlink()
        start = time.perf_counter()
        peak = peak_memory(command, [*UBSS, "plot", f"{folder}/3000"])[0] // 2**20
        yield ["Merging and plotting them", f"{duration(time.perf_counter() - start)}, {peak} MiB"]


def _first_run():
    with tempfile.TemporaryDirectory() as kernels:
        env = os.environ | {"NUMBA_CACHE_DIR": kernels}
        times = ", ".join(duration(sweep_time("sweep=snr", env=env)) for _ in range(2))
    return ["`ubss run sweep=snr` with nothing compiled, and again", times]
