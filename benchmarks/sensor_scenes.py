"""Seeded recordings with many kinds of sources, sizes and blemishes."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import signal
from scipy.optimize import linear_sum_assignment
from textbook_sources import spikes

from ubss.signals.ar import ar_sources
from ubss.signals.mixing import random_mixing
from ubss.signals.speech import load_corpus, speech_sources

Rng = np.random.Generator
N = 8000


def resonances(rng: Rng, q: int) -> np.ndarray:
    centres = np.linspace(0.4, 2.6, q) + rng.uniform(-0.1, 0.1, q)
    return np.array(
        [signal.lfilter([1], [1, -1.8 * np.cos(w), 0.81], rng.standard_normal(N)) for w in centres]
    )


def waves(rng: Rng, q: int) -> np.ndarray:
    shapes = [np.sin, signal.square, signal.sawtooth] * q
    rates = 0.02 * 1.37 ** np.arange(q) * rng.uniform(0.95, 1.05, q)
    clean = [shape(rate * np.arange(N)) for shape, rate in zip(shapes, rates, strict=False)]
    return np.array(clean) + 0.1 * rng.standard_normal((q, N))


def notes(rng: Rng, q: int) -> np.ndarray:
    phases = 2 * np.pi * 220 * 2 ** rng.uniform(0, 2, (q, 12, 1)) * np.arange(4000) / 16_000
    partials = sum(np.sin(k * phases + rng.uniform(0, 7, (q, 12, 1))) / k for k in range(1, 7))
    return (partials * np.exp(-np.arange(4000) / 2700)).reshape(q, -1)


def kinds(speech: str | None) -> dict[str, Callable[[Rng, int], np.ndarray]]:
    """Functions that draw Q sources. `speech` is a folder, or None for the shipped clips."""
    return {
        "speech": lambda rng, q: speech_sources(
            rng, load_corpus(speech, seconds=3.0 if speech else 2.0), q
        ),
        "notes": notes,
        "sparse": lambda rng, q: spikes(rng, (q, N), rng.choice([0.02, 0.1, 0.3])),
        "pulses": lambda rng, q: signal.lfilter(np.hanning(15), 1, spikes(rng, (q, N), 0.008)),
        "resonances": resonances,
        "AR": lambda rng, q: ar_sources(rng, q, N)[0],
        "Laplace": lambda rng, q: rng.laplace(size=(q, N)),
        "Student": lambda rng, q: rng.standard_t(3, (q, N)),
        "uniform": lambda rng, q: rng.uniform(-1, 1, (q, N)),
        "waves": waves,
    }


def clip_runs(rng: Rng, q: int, count: int) -> np.ndarray:
    """Sources (Q, N) at 16 kHz, each a run of `count` of the shipped two-second clips."""
    return np.hstack([speech_sources(rng, load_corpus(None), q) for _ in range(count)])


def conditioned(rng: Rng, m: int, q: int, most: float) -> np.ndarray:
    """A random matrix with columns 15° apart and a condition number up to `most`."""
    while np.linalg.cond(mixing := random_mixing(rng, m, q, 15)) > most:
        pass
    return mixing


def standard(sources: np.ndarray) -> np.ndarray:
    return sources / sources.std(axis=1, keepdims=True)


def noisy(rng: Rng, x: np.ndarray, snr: float) -> np.ndarray:
    return x + 10 ** (-snr / 20) * x.std() * rng.standard_normal(x.shape)


class Scene(NamedTuple):
    """A recording with its truth, and the keywords that the user gives."""

    kind: str
    blemish: str
    x: np.ndarray
    sources: np.ndarray
    told: dict[str, Any]


BLEMISHES = ("none", "units", "glitch", "drift", "offset", "gaps", "reference")
# Only these can be counted where there are more sources than sensors.
COUNTABLE = ("speech", "notes", "sparse", "pulses", "resonances")
_ENOUGH, _TOO_FEW = [(2, 2), (3, 3), (4, 4), (4, 2), (6, 3), (8, 6)], [(2, 3), (3, 4), (3, 5)]


def scene(speech: str | None, seed: int, trial: int) -> Scene:
    """Kinds and blemishes take turns. The size, the noise and what the user knows are drawn."""
    rng, draws = np.random.default_rng([seed, trial]), kinds(speech)
    kind, blemish = [*draws][trial % len(draws)], BLEMISHES[trial % len(BLEMISHES)]
    known = rng.choice(["nothing", "count", "matrix"], p=[0.6, 0.2, 0.2])
    solvable = kind in COUNTABLE or known == "matrix" or (kind, known) == ("AR", "count")
    m, q = rng.choice(_TOO_FEW if solvable and rng.random() < 0.5 else _ENOUGH).tolist()
    sources, mixing = standard(draws[kind](rng, q)), conditioned(rng, m, q, 10)
    if blemish == "reference":  # one more sensor, whose dimension the reference takes away
        basis = np.linalg.qr(np.eye(m + 1)[:, :m] - 1 / (m + 1))[0]
        mixing = basis @ mixing + rng.standard_normal(q)
    snr = float(rng.choice([20, 30, 40, 300]))
    x = noisy(rng, mixing @ sources, snr)
    size, n = x.std(), x.shape[1]
    if blemish == "units":
        gains = 10.0 ** rng.integers(-3, 4, (m, 1))
        x, mixing = gains * x, gains * mixing
    elif blemish == "glitch":
        start = rng.integers(n // 4)
        x[rng.integers(m), start : start + rng.choice([1, 5, 40])] += rng.choice([30, 1000]) * size
    elif blemish == "drift":
        turns = rng.uniform(1, 8) * np.arange(n) / n + rng.uniform(0, 7, (m, 1))
        x += 3 * size * rng.standard_normal((m, 1)) * np.sin(turns)
    elif blemish == "offset":
        x += 50 * size * rng.standard_normal((m, 1))
    elif blemish == "gaps":
        for start in rng.integers(n // 4, size=5):
            x[rng.integers(m), start : start + rng.integers(1, 30)] = np.nan
    elif blemish == "reference":
        x, mixing = x - x.mean(axis=0), mixing - mixing.mean(axis=0)
    told = {"nothing": {}, "count": {"n_sources": q}, "matrix": {"mixing": mixing}}[known]
    return Scene(kind, blemish, x, sources, told)


def sdr(sources: np.ndarray, found: np.ndarray, most: float = 40) -> float:
    """The mean gain-only SDR in the best order, up to `most` dB a source."""
    likeness = np.nan_to_num(np.corrcoef(sources, found)[: len(sources), len(sources) :] ** 2)
    best = likeness.max(axis=1)
    rows, columns = linear_sum_assignment(likeness, maximize=True)
    best[rows] = likeness[rows, columns]
    best = best.clip(1e-3, 1 - 10 ** (-most / 10))
    return float(np.mean(10 * np.log10(best / (1 - best))))


def late_sdr(drawn: Scene, found: np.ndarray) -> float:
    """The same after any glitch or gap, and above any drift."""
    both = np.vstack([drawn.sources, found])[:, found.shape[1] // 3 :]
    if drawn.blemish == "drift":
        both = signal.sosfiltfilt(signal.butter(4, 0.005, "high", output="sos"), both)[:, 400:-400]
    return sdr(*np.split(both, [len(drawn.sources)]))
