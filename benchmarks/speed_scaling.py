"""What ten times the samples, or the trials, costs."""

import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from harness import duration
from speed_sweeps import sweep_time
from tables import publish

import ubss
from ubss.signals.ar import ar_sources
from ubss.signals.mixing import LIU_FIG6, LUENGO_11, LUENGO_12, LUENGO_12_LENGTHS, add_noise, mix
from ubss.signals.sparse import sparse_sources
from ubss.signals.speech import load_corpus, speech_sources

BUDGET = 0.3  # seconds of timing for each ratio
SAMPLES = {"AR": 5000, "speech": 32_000, "sparse": 10_000, "convolutive": 10_000}


class Data(NamedTuple):
    x: np.ndarray
    mixing: np.ndarray
    noise_var: float
    sources: np.ndarray
    estimate: np.ndarray


Call = Callable[[Data], Any]


def make(rng: np.random.Generator, kind: str, factor: int) -> Data:
    """A mixture at 30 dB SNR, `factor` times as long as in the papers."""
    n_samples, mixing, lengths = SAMPLES[kind] * factor, LIU_FIG6, ()
    if kind == "AR":
        sources = ar_sources(rng, 5, n_samples)[0]
    elif kind == "speech":
        # Each source keeps to clips of its own: a clip that two of them share is an echo.
        clips = speech_sources(rng, load_corpus(None), 20).reshape(5, 4, -1)
        sources = np.array([own[rng.integers(4, size=factor)].ravel() for own in clips])
    elif kind == "sparse":
        sources, mixing = sparse_sources(rng, 3, n_samples, 0.8), LUENGO_11
    else:
        sources = sparse_sources(rng, 2, n_samples, 0.8)
        mixing, lengths = LUENGO_12, LUENGO_12_LENGTHS
    clean = mix(mixing, sources, lengths)
    x, noise_var = add_noise(clean, rng.standard_normal(clean.shape), 30, per_channel=False)
    return Data(
        x, mixing, noise_var, sources, sources + 0.1 * sources[::-1] + 0.1 * sources[:, ::-1]
    )


def separate(method: str, **options: Any) -> Call:
    return lambda data: ubss.separate(data.x, data.mixing, method=method, **options)


def identify(method: str, **options: Any) -> Call:
    return lambda data: ubss.identify(data.x, method=method, **options)


def score(taps: int) -> Call:
    return lambda data: ubss.bss_eval(data.sources, data.estimate, filter_length=taps)


def paths() -> Iterator[tuple[str, str, Call]]:
    """The title, the kind of sources and the public call of each row."""
    yield "`ar_kalman`", "AR", separate("ar_kalman")
    yield "`ar_kalman`, framed", "speech", separate("ar_kalman", frame=512)
    for method in ("mln", "disjoint", "nondisjoint"):
        yield f"`{method}`", "AR", separate(method)
        yield f"`{method}`, STFT", "speech", separate(method, stft=512)
    yield "`pseudo_inverse`", "AR", separate("pseudo_inverse")
    yield "`ar_ml`", "AR", separate("ar_ml")
    yield "`local_gaussian`", "speech", separate("local_gaussian")
    yield "`bernoulli_gaussian`", "sparse", separate("bernoulli_gaussian")
    taps = separate("bernoulli_gaussian", lengths=LUENGO_12_LENGTHS)
    yield "`bernoulli_gaussian`", "convolutive", taps
    yield "identify, `mdl`", "sparse", lambda data: identify("mdl", noise_var=data.noise_var)(data)
    yield "identify, `bernoulli_gaussian`", "sparse", identify("bernoulli_gaussian")
    grouped = identify("bernoulli_gaussian", convolutive=True)
    yield "identify, `bernoulli_gaussian`", "convolutive", grouped
    yield "identify, `single_source`", "speech", identify("single_source", n_sources=5)
    yield "identify, `second_order`", "AR", identify("second_order", n_sources=5)
    yield "`bss_eval`, 512 taps", "speech", score(512)
    yield "`bss_eval`, gain only", "AR", score(1)


def seconds(call: Call, data: Data) -> float:
    start = time.process_time()
    call(data)
    return time.process_time() - start


def step(rng: np.random.Generator, kind: str, call: Call, factor: int) -> tuple[float, float]:
    """The time for a long mixture, and its ratio to the mean time for that mixture's tenths."""
    times, ratios, start = [], [], time.process_time()
    while time.process_time() - start < BUDGET:
        data = make(rng, kind, factor)
        times.append(seconds(call, data))
        tenths = zip(
            *(np.hsplit(a, 10) for a in (data.x, data.sources, data.estimate)), strict=True
        )
        short = [
            Data(x.copy(), data.mixing, data.noise_var, s.copy(), e.copy()) for x, s, e in tenths
        ]
        ratios.append(times[-1] / statistics.mean(seconds(call, tenth) for tenth in short))
    return statistics.median(times), statistics.median(ratios)


def growth() -> None:
    rng, rows = np.random.default_rng(), []
    for title, kind, call in paths():
        call(make(rng, kind, 1))
        steps = (step(rng, kind, call, factor) for factor in (10, 100))
        cells = [f"{duration(spent)}, {ratio:.1f}×" for spent, ratio in steps]
        rows.append([title, f"{SAMPLES[kind]:,} {kind}", *cells])
    _, few, many = (sweep_time("sweep=snr", f"trials={n}", "n_jobs=1") for n in (1, 30, 300))
    rows.append(["`ubss run sweep=snr`", "30 trials", f"{duration(many)}, {many / few:.1f}×", ""])
    method = "Each cell gives a time, and its ratio to the time for a tenth of that input."
    publish("speed_scaling", "Growth with the length", method, ["Path", "N", "10 N", "100 N"], rows)
