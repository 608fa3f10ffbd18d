"""The whole `ar_kalman` call, which checks its input and estimates the models, is timed beside
public Kalman filters that are handed the finished models. The rows for a fitted model time the
filters alone."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import peers
from harness import Case, duration, measure, within
from tables import publish

import ubss
from ubss.signals.ar import ar_sources
from ubss.signals.mixing import random_mixing
from ubss.signals.speech import load_corpus, speech_sources


class Problem(NamedTuple):
    x: np.ndarray
    mixing: np.ndarray
    options: dict
    frames: dict[int, tuple[np.ndarray, peers.StateSpace]]  # for the peers, by first sample


def make(rng: np.random.Generator, kind: str, m: int, q: int, order: int, n: int) -> Problem:
    """A mixture of `kind` "AR", "true AR" or "speech", and the model of each of its frames."""
    mixing = random_mixing(rng, m, q)
    if kind == "speech":
        sources, options = speech_sources(rng, load_corpus(None), q), {"frame": 512}
    else:
        sources, ar = ar_sources(rng, q, n)
        options = {"ar": ar} if kind == "true AR" else {}
    x, frames = mixing @ sources, {}
    for start, piece in peers.cut(x, options.get("frame")).items():
        models = options.get("ar") or peers.estimate_ar(piece, mixing, order)
        frames[start] = piece, peers.state_space(piece, mixing, models)
    return Problem(x, mixing, options | {"order": order}, frames)


def ours(problem: Problem) -> np.ndarray:
    return ubss.separate(problem.x, problem.mixing, method="ar_kalman", **problem.options).sources


def fitted(rng: np.random.Generator, m: int, q: int) -> Problem:
    problem = make(rng, "AR", m, q, 3, 5000)
    return problem._replace(
        options={"model": ubss.fit(problem.x, problem.mixing, method="ar_kalman")}
    )


def in_blocks(problem: Problem) -> np.ndarray:
    return np.hstack(list(problem.options["model"].stream(np.split(problem.x, 100, axis=1))))


def filter_alone(run: Callable[..., np.ndarray], problem: Problem) -> dict[int, np.ndarray]:
    return {start: run(*frame) for start, frame in problem.frames.items()}


def agree(_: Problem, found: np.ndarray, pieces: dict[int, np.ndarray]) -> str:
    return within(found, peers.join(pieces), 1e-6)


def cases() -> Iterator[Case]:
    sizes = [  # kind, M, Q, K, N, target, whether filterpy is quick enough to show
        ("AR", 3, 5, 3, 5000, 20, True),
        ("speech", 3, 5, 3, 32_000, 15, True),
        ("speech", 3, 5, 10, 32_000, 15, False),
        ("true AR", 3, 5, 10, 5000, None, True),
        ("AR", 2, 3, 1, 512, None, True),
        ("AR", 4, 8, 5, 5000, None, False),
        ("AR", 8, 20, 3, 5000, 15, False),
        ("AR", 8, 20, 10, 5000, 15, False),
        ("AR", 2, 3, 3, 960_000, None, False),
    ]
    for kind, m, q, order, n, target, both in sizes:
        filters = {"statsmodels' filter": peers.statsmodels_filter}
        if both:
            filters["filterpy"] = peers.filterpy_filter
        yield Case(
            "`ar_kalman`",
            f"{m}×{q}, K={order}, {n:,} {kind}",
            partial(make, kind=kind, m=m, q=q, order=order, n=n),
            ours,
            {name: partial(filter_alone, run) for name, run in filters.items()},
            agree,
            target,
        )
    paths = {
        "`ar_kalman`, fitted model": lambda p: p.options["model"].separate(p.x).sources,
        "`ar_kalman`, stream of 50-sample blocks": in_blocks,
    }
    peer = {"statsmodels' filter": partial(filter_alone, peers.statsmodels_filter)}
    for path, run in paths.items():
        yield Case(path, "3×5, K=3, 5,000 AR", partial(fitted, m=3, q=5), run, peer, agree)


def table_iv(m: int, q: int, k: int, t: int) -> int:
    """The multiplications and divisions for T samples by Table IV, with O(n) taken as n."""
    estimation = q * m**2 + 2 * q**2 * m**2 + q**3 + k * m**2 * t + k * q * m**2 + q * k**3
    size = k * q
    step = size**2 + 2 * size**3 + 3 * size**2 * m + 2 * size * m**2 + m**3 + 2 * size * m
    return estimation + t * step


def growth() -> None:
    """How the time grows with K and with Q, beside the paper's count."""
    rng, rows = np.random.default_rng(0), []
    for group in [(3, 5, k) for k in (1, 2, 3, 5, 10)], [(6, q, 3) for q in (7, 10, 14, 20)]:
        times, counts = [], []
        for m, q, order in group:
            case = Case("", "", partial(make, kind="AR", m=m, q=q, order=order, n=5000), ours)
            times.append(measure(case, rng, 0.1).seconds)
            counts.append(table_iv(m, q, order, 5000))
            timed = duration(times[-1]), f"{times[-1] / times[0]:.1f}×"
            counted = f"{counts[-1]:.2g}", f"{counts[-1] / counts[0]:.1f}×"
            rows.append([f"{m}×{q}", order, *timed, *counted])
    publish(
        "speed_kalman_growth",
        "Growth of AR-Kalman",
        "Times are for 5000 samples, and growth is relative to the first row of each group. Table "
        "IV of Liu et al. counts a dense filter, which is cubic in KQ at every sample. Here a "
        "sample costs the square of KQ until the gain settles, and far less after that.",
        ["Size", "K", "Time", "Growth", "Table IV count", "Its growth"],
        rows,
    )
