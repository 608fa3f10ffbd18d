"""Up to an hour of 48 kHz stereo through `ubss separate`, blind: memory, time and SDR."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile
from tables import publish

import ubss
from ubss.signals.speech import load_corpus, speech_sources

RATE, CLIP = 48_000, 2  # Hz, s
SCORED = 60  # seconds at the end of each recording
ROUNDS = 3
DEGREES = np.radians([20, 45, 75])
MIXING = np.array([np.cos(DEGREES), np.sin(DEGREES)])
OFFSET = np.array([[0.01], [-0.02]])


def separate(
    folder: Path, name: str, threads: int, options: list[str]
) -> tuple[float, float, float]:
    """Run the command. Returns its wall time and CPU time in seconds, and its peak in GB."""
    shutil.rmtree(folder / name, ignore_errors=True)
    os.sync()  # the disk's work for an earlier run is not this run's
    start = time.perf_counter()
    words = [sys.executable, "-m", "ubss", "separate", f"{name}.wav", "-o", name]
    env = {name: value for name, value in os.environ.items() if "_THREADS" not in name}
    env["OMP_NUM_THREADS"] = str(threads)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    child = subprocess.Popen([*words, *options], cwd=folder, env=env, **quiet)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"ubss separate failed on {name}.wav")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak / 1e9


def sdr(reference: np.ndarray, found: np.ndarray) -> float:
    """The mean gain-only SDR. A wrong count ends the benchmark."""
    return float(ubss.bss_eval(reference, found, filter_length=1, permute=True).sdr.mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "speech", nargs="?", help="a folder of speech; the shipped clips by default"
    )
    parser.add_argument("--seconds", type=int, nargs="+", default=[60, 600, 3600])
    parser.add_argument("--publish", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    rng, corpus = np.random.default_rng(args.seed), load_corpus(args.speech, RATE, CLIP)
    clips = speech_sources(rng, corpus, len(corpus)) / 25
    # Each source draws from its own third of the clips. Short recordings are the long one's start.
    order = 3 * rng.integers(len(clips) // 3, size=(max(args.seconds) // CLIP, 3)) + np.arange(3)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # Clip by clip, since a child's peak memory is never below its parent's.
        for seconds in args.seconds:
            with soundfile.SoundFile(folder / f"{seconds}.wav", "w", RATE, 2, "PCM_16") as file:
                for three in order[: seconds // CLIP]:
                    file.write((MIXING @ clips[three] + OFFSET).T)
        costs = {}
        for prior, lengths in ("local", args.seconds), ("learned", sorted(args.seconds)[:-1]):
            options = ["--method", "local_gaussian", "--option", f"prior={prior}"]
            separate(folder, str(min(lengths)), 1, options)  # fills the cache of compiled kernels
            for seconds in lengths:
                runs = [separate(folder, str(seconds), n, options) for n in (1, 2) * ROUNDS]
                one, two = min(runs[::2]), min(runs[1::2])
                files = sorted(folder.glob(f"{seconds}/source_*.wav"))
                costs[prior, seconds] = (
                    one,
                    two,
                    [soundfile.read(f, start=-SCORED * RATE)[0] for f in files],
                )
    rows = []
    for (prior, seconds), (one, two, found) in costs.items():
        sources = np.hstack(clips[order[: seconds // CLIP][-SCORED // CLIP :]])
        times = f"{one[0]:.1f} s", f"{two[0]:.1f} s", f"{one[0] / two[0]:.2f}×"
        rows.append(
            [f"{seconds} s", prior, *times, f"{two[2]:.2f} GB", f"{sdr(sources, found):.1f} dB"]
        )
    publish(
        "files_long",
        "Long recordings",
        f"`ubss separate --method local_gaussian` finds three speakers ({corpus.name}) in a "
        "48 kHz stereo WAV file with a DC offset. Times are by the wall clock, from start to "
        f"exit, into a new folder, and the best of {ROUNDS}. "
        "The SDR is gain-only, over the last minute.",
        ["Length", "Prior", "One core", "Two cores", "Speed-up", "Peak memory", "SDR"],
        rows,
    )


if __name__ == "__main__":
    main()
