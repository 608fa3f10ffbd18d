"""Separating speech: the blind call beside pyroomacoustics' FastMNMF2, and a long recording."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from harness import Case
from scipy.signal import resample_poly
from scoring import paired_sdr
from sensor_scenes import clip_runs

import ubss
from ubss.errors import CountUnsettled
from ubss.peers import fastmnmf2
from ubss.signals.mixing import random_mixing


class Mixture(NamedTuple):
    x: np.ndarray
    mixing: np.ndarray
    sources: np.ndarray


def make(rng: np.random.Generator, m: int, q: int, seconds: int, rate: int) -> Mixture:
    sources = resample_poly(clip_runs(rng, q, seconds // 2), rate, 16_000, axis=1)
    mixing = random_mixing(rng, m, q)
    return Mixture(mixing @ sources, mixing, sources)


def blind(mixture: Mixture, **options: str) -> np.ndarray:
    try:
        return ubss.separate(mixture.x, **options).sources
    except CountUnsettled:
        return ubss.separate(mixture.x, n_sources=len(mixture.sources), **options).sources


def known(mixture: Mixture, **options: str) -> np.ndarray:
    return ubss.separate(mixture.x, mixture.mixing, **options).sources


def peer(mixture: Mixture) -> np.ndarray:
    """FastMNMF2, given the count. Each source comes from the channel in which it is loudest."""
    images = fastmnmf2(mixture.x, n_sources=len(mixture.sources), window=1024)
    return images[np.arange(len(images)), np.vecdot(images, images).argmax(axis=1)]


def compare(mixture: Mixture, ours: np.ndarray, theirs: np.ndarray) -> str:
    scores = (paired_sdr(mixture.sources, each) for each in (ours, theirs))
    return "SDR {:.1f} dB against {:.1f}".format(*scores)


def cases() -> Iterator[Case]:
    name, local = "`separate`, speech, blind, local prior", partial(blind, prior="local")
    for m, q in (2, 3), (3, 5):
        data = partial(make, m=m, q=q, seconds=2, rate=16_000)
        size = f"{m}×{q}, 2 s at 16 kHz"
        yield Case("`separate`, speech, blind", size, data, blind, {"FastMNMF2": peer}, compare, 2)
        yield Case("`separate`, speech, matrix given", size, data, known)
        yield Case(name, size, data, local, {"FastMNMF2": peer}, compare, 2)
    data = partial(make, m=2, q=3, seconds=10, rate=16_000)
    learned = partial(known, method="local_gaussian", prior="learned")
    yield Case("`local_gaussian`, learned prior", "2×3, 10 s at 16 kHz", data, learned)
    named = {"that method by name": partial(blind, method="local_gaussian", prior="learned")}
    yield Case("`auto`, taking the learned prior", "2×3, 10 s", data, blind, named, compare, 0.5)
    data = partial(make, m=2, q=3, seconds=60, rate=48_000)
    yield Case(name, "2×3, 60 s at 48 kHz", data, local)
