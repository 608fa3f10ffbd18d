"""The method ica beside scikit-learn's FastICA, and the default call beside the method it picks.

"Whole call" includes the preparation of the recording, which FastICA has none of. The default call
and the named method both run without the learned prior, whose cost would hide that of the choice.
The coloured sources are Gaussian, which FastICA cannot separate, so its time there is that of a
failure.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from harness import Case
from quality_sensors import fastica
from scipy import signal
from sensor_scenes import clip_runs, noisy, sdr, standard
from speed_speech import Mixture, blind
from textbook_sources import spikes

from ubss.recovery.ica import ica
from ubss.signals.mixing import random_mixing


def make(rng: np.random.Generator, kind: str, m: int, q: int, n: int) -> Mixture:
    if kind == "speech":
        sources = clip_runs(rng, q, n // 32_000)
    elif kind == "sparse":
        sources = spikes(rng, (q, n), 0.1)
    elif kind == "coloured":
        poles = [[1, -1.8 * np.cos(w), 0.81] for w in np.linspace(0.4, 2.6, q)]
        sources = np.array([signal.lfilter([1], p, rng.standard_normal(n)) for p in poles])
    else:
        sources = rng.laplace(size=(q, n))
    mixing = random_mixing(rng, m, q, 20)
    return Mixture(noisy(rng, mixing @ standard(sources), 60 if m == q else 30), mixing, sources)


def compare(data: Mixture, ours: np.ndarray, theirs: np.ndarray) -> str:
    return f"SDR {sdr(data.sources, ours):.1f} dB against {sdr(data.sources, theirs):.1f}"


def cases() -> Iterator[Case]:
    peer = {"FastICA": lambda data: fastica(data.x)}
    for kind, m, n in ("Laplace", 3, 3000), ("Laplace", 32, 30_000), ("coloured", 8, 30_000):
        data, size = partial(make, kind=kind, m=m, q=m, n=n), f"{m}×{m}, {n:,} samples, {kind}"
        yield Case("`ica` alone", size, data, lambda d: ica(d.x).unmixing @ d.x, peer, compare, 1)
        yield Case("`ica`, whole call", size, data, partial(blind, method="ica"), peer, compare, 1)
    for kind, m, q, method in (
        ("speech", 2, 3, "local_gaussian"),
        ("sparse", 2, 3, "bernoulli_gaussian"),
        ("coloured", 3, 4, "ar_ml"),
        ("Laplace", 4, 4, "ica"),
    ):
        data, size = partial(make, kind=kind, m=m, q=q, n=160_000), f"{m}×{q}, 10 s, {kind}"
        named = {f"`{method}` by name": partial(blind, method=method)}
        yield Case("`auto`, blind", size, data, partial(blind, prior="local"), named, compare, 0.5)
