"""Ten minutes of 48 kHz stereo through `ubss separate`, blind: memory, time and SDR."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile
from harness import header, row

import ubss
from ubss.files.recording import read_signals
from ubss.signals.speech import load_corpus, speech_sources

RATE, CLIP = 48_000, 2  # Hz, s
EXCERPTS = 12
DEGREES = np.radians([20, 45, 75])
MIXING = np.array([np.cos(DEGREES), np.sin(DEGREES)])
OFFSET = np.array([[0.01], [-0.02]])  # removing it takes a copy: the worst case for memory


def separate(folder: Path, name: str) -> tuple[float, float, float]:
    """Run the command. Returns its wall time and CPU time in seconds, and its peak in GB."""
    start = time.perf_counter()
    words = [sys.executable, "-m", "ubss", "separate", f"{name}.wav", "-o", name, "--overwrite"]
    child = subprocess.Popen(words, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"ubss separate failed on {name}.wav")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak / 1e9


def sdr(reference: np.ndarray, found: np.ndarray) -> float:
    """The mean gain-only SDR. A wrong count ends the benchmark."""
    return float(ubss.bss_eval(reference, found, filter_length=1, permute=True).sdr.mean())


def compare_excerpts(x: np.ndarray, sources: np.ndarray, found: np.ndarray) -> str:
    """Excerpts separated on their own, beside the same stretches of the whole result."""
    pairs = []
    for start in np.linspace(0, x.shape[1] - 10 * RATE, EXCERPTS).astype(int):
        part = np.s_[:, start : start + 10 * RATE]
        alone = ubss.separate(x[part]).sources
        pairs.append([sdr(sources[part], alone), sdr(sources[part], found[part])])
    alone, within = np.transpose(pairs)
    return (
        f"{EXCERPTS} ten-second excerpts, separated on their own: SDR {alone.mean():.1f} dB (from "
        f"{alone.min():.1f} to {alone.max():.1f}). The same stretches of the whole result: "
        f"{within.mean():.1f} dB, and at most {np.abs(alone - within).max():.1f} dB apart."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "speech", nargs="?", help="a folder of speech; the shipped clips by default"
    )
    parser.add_argument("--seconds", type=int, nargs="+", default=[10, 60, 600])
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
        separate(folder, str(min(args.seconds)))  # fills the cache of compiled kernels
        costs = {seconds: separate(folder, str(seconds)) for seconds in args.seconds}
        print(f"{corpus.name}\n")
        print(header("Length", "Wall time", "CPU time", "Peak memory", "SDR"))
        for seconds, (wall, cpu, peak) in sorted(costs.items()):
            sources = np.hstack(clips[order[: seconds // CLIP]])
            found = read_signals(sorted(folder.glob(f"{seconds}/source_*.wav"))).samples
            figures = f"{wall:.1f} s", f"{cpu:.1f} s", f"{peak:.2f} GB"
            print(row([f"{seconds} s", *figures, f"{sdr(sources, found):.1f} dB"]))
        x = read_signals([folder / f"{seconds}.wav"]).samples
        print(f"\n{compare_excerpts(x, sources, found)}")


if __name__ == "__main__":
    main()
