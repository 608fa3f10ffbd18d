"""The commands for recordings, from start to exit, beside short scripts of public parts."""

import json
import os
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
from harness import UBSS, Case, command

import ubss
from ubss.files.recording import read_signals
from ubss.signals.speech import load_corpus, speech_sources

FAST_MNMF = """
import pathlib, numpy, pyroomacoustics as pra, soundfile
x, rate = soundfile.read("mix.wav")
window = pra.hann(1024)
spectra = pra.transform.stft.analysis(numpy.pad(x, ((0, 1024), (0, 0))), 1024, 512, win=window)
spectra = pra.bss.fastmnmf2(spectra, n_src=3, n_iter=100)
window = pra.transform.stft.compute_synthesis_window(window, 512)
sources = pra.transform.stft.synthesis(spectra, 1024, 512, win=window)[512 : 512 + len(x)]
pathlib.Path("peer").mkdir(exist_ok=True)
for q, source in enumerate(sources.T):
    soundfile.write(f"peer/source_{q + 1}.wav", source, rate, "FLOAT")
"""
SCORER = """
import json, soundfile, {}
files = (soundfile.read(name)[0].T for name in ("reference.wav", "estimate.wav"))
print(json.dumps({{"mean": {{"sdr": {}.bss_eval_sources(*files)[0].mean()}}}}))
"""


def scene(folder: Path, seconds: int, rate: int, rng: np.random.Generator) -> Path:
    """Write three speakers, their stereo mixture and imperfect estimates of them."""
    corpus = load_corpus(None, rate)
    clips = speech_sources(rng, corpus, len(corpus)) / 25
    sources = np.hstack(clips[3 * rng.integers(6, size=(seconds // 2, 3)) + np.arange(3)])
    turns = np.radians(np.array([15, 45, 75]) + rng.uniform(-5, 5, 3))
    signals = {
        "reference": sources,
        "mix": np.array([np.cos(turns), np.sin(turns)]) @ sources,
        "estimate": rng.normal(np.eye(3), 0.1) @ sources + rng.normal(0, 0.004, sources.shape),
    }
    for name, samples in signals.items():
        soundfile.write(folder / f"{name}.wav", samples.T, rate, "FLOAT")
    return folder


def run(words: list[str], folder: Path, cold: bool = False) -> str:
    """The output of a command. A cold start has no compiled kernels yet."""
    with tempfile.TemporaryDirectory() as empty:
        env = os.environ | ({"NUMBA_CACHE_DIR": empty} if cold else {})
        return command(words, cwd=folder, env=env).stdout


def script(text: str) -> partial[str]:
    return partial(run, [sys.executable, "-c", text])


def both_sdrs(folder: Path, *_: str) -> str:
    reference = read_signals([folder / "reference.wav"]).samples
    found = (
        read_signals(sorted(folder.glob(f"{name}/*.wav"))).samples for name in ("ours", "peer")
    )
    ours, peer = (ubss.bss_eval(reference, each, permute=True).sdr.mean() for each in found)
    return f"SDR {ours:.1f} dB against {peer:.1f}"


def same_sdr(_: Path, *outputs: str) -> str:
    gap = np.ptp([json.loads(output)["mean"]["sdr"] for output in outputs])
    assert gap < 0.01, f"by {gap:.2g} dB"
    return "within 0.01 dB"


def cases() -> Iterator[Case]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield Case("`ubss --help`", "", lambda _: folder, partial(run, [*UBSS, "--help"]))
        example = partial(run, [*UBSS, "example", "--overwrite"])
        yield Case("`ubss example`", "", lambda _: folder, example)

        separate = partial(run, [*UBSS, "separate", "mix.wav", "-o", "ours", "--overwrite"])
        sides = ["--reference", "reference.wav", "--estimate", "estimate.wav"]
        evaluate = partial(run, [*UBSS, "evaluate", *sides, "--json"])
        scorers = {
            module.partition(".")[0]: script(SCORER.format(module, module))
            for module in ("fast_bss_eval", "mir_eval.separation")
        }
        for seconds, rate in ((6, 16_000), (30, 48_000)):
            size, make = f"{seconds} s at {rate // 1000} kHz", partial(scene, folder, seconds, rate)
            small = seconds < 10  # the slower peers take minutes on the large input
            peers = {"FastMNMF2 script": script(FAST_MNMF)} if small else {}
            yield Case("`ubss separate`, blind 2×3", size, make, separate, peers, both_sdrs)
            bare = partial(run, [*separate.args[0], "--no-plot", "--option", "prior=local"])
            yield Case("The same with `--no-plot --option prior=local`", size, make, bare)
            peers = scorers if small else {"fast_bss_eval": scorers["fast_bss_eval"]}
            yield Case("`ubss evaluate`, three sources", size, make, evaluate, peers, same_sdr)
            if small:
                yield Case("`ubss separate`, cold start", size, make, partial(separate, cold=True))
                yield Case("`ubss evaluate`, cold start", size, make, partial(evaluate, cold=True))
