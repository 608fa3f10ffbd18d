"""The baselines beside plain NumPy over the subsets of columns, and beside SciPy's `linprog`.

DUET is timed alone.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import peers
from harness import Case, within

import ubss
from ubss.signals.example import in_a_room, speakers
from ubss.signals.mixing import random_mixing

Problem = tuple[np.ndarray, np.ndarray]
METHODS = ("mln", "disjoint", "nondisjoint")


def make(rng: np.random.Generator, m: int, q: int, n: int) -> Problem:
    mixing = random_mixing(rng, m, q)
    return mixing @ rng.laplace(size=(q, n)), mixing


def case(method: str, m: int, q: int, n: int, stft: int | None = None) -> Case:
    rivals = {"plain numpy": lambda problem: getattr(peers, method)(*problem, stft=stft)}
    if method == "mln" and n <= 512:
        rivals["linprog"] = lambda problem: peers.mln_linprog(*problem)
    return Case(
        f"`{method}`" + (f", STFT {stft}" if stft else ""),
        f"{m}×{q}, {n:,} samples",
        partial(make, m=m, q=q, n=n),
        lambda problem: ubss.separate(*problem, method=method, stft=stft).sources,
        rivals,
        lambda _, found, other: within(found, other, 1e-6),
        3,
    )


def cases() -> Iterator[Case]:
    for method in METHODS:
        for size in (3, 5, 5000), (3, 5, 32_000), (4, 8, 5000), (2, 3, 960_000):
            yield case(method, *size)
        # Plain numpy holds every subset's solution at every sample: 8 MB a sample for MLN here.
        yield case(method, 8, 20, 32_000 if method == "disjoint" else 32)
        yield case(method, 3, 5, 32_000, stft=512)
        yield case(method, 2, 3, 960_000, stft=1024)
    yield Case(
        "`duet`",
        "three speakers in a room, 64,000 samples",
        lambda _: in_a_room(speakers()[:, :64_000]).sum(axis=0),
        lambda x: ubss.separate(x, method="duet", n_sources=3, allow_delays=True),
    )
