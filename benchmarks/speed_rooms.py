"""Fitting and separating in a room, beside pyroomacoustics' FastMNMF2 at 100 iterations.

For music and for counting, a scene that is refused is drawn again, as it leaves nothing to time.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import numpy as np
from harness import Case
from room_music import band
from room_scenes import RATE, image_sdr, simulated
from scipy.signal import resample_poly
from sensor_scenes import clip_runs

import ubss
from ubss.peers import fastmnmf2


def make(rng: np.random.Generator, m: int, q: int) -> np.ndarray:
    """Images (Q, M, N) of ten seconds."""
    return simulated(rng, clip_runs(rng, q, 5), m, 0.25, 0.2 if m <= 4 else 0.04)


def music(rng: np.random.Generator) -> np.ndarray:
    return simulated(rng, band(rng, ("bass", "chords", "plucked"), 10), 2, 0.15, 0.5)


def accepted(draw: Callable, call: Callable, rng: np.random.Generator) -> np.ndarray:
    """The first scene of `draw` that `call` does not refuse."""
    for _ in range(20):
        with suppress(ubss.Declined):
            call(images := draw(rng))
            return images
    raise RuntimeError("twenty scenes in a row were refused")


def repeated(rng: np.random.Generator, m: int, q: int, seconds: int, rate: int) -> np.ndarray:
    """A mixture (M, N) that repeats every ten seconds."""
    x = resample_poly(make(rng, m, q).sum(axis=0), rate, RATE, axis=1)
    return np.tile(x, seconds // 10)


def ours(images: np.ndarray) -> np.ndarray:
    return ubss.separate(images.sum(axis=0), method="full_rank", n_sources=len(images)).images


def counted(images: np.ndarray) -> np.ndarray:
    return ubss.separate(images.sum(axis=0), method="full_rank").images


def peer(images: np.ndarray) -> np.ndarray:
    return fastmnmf2(images.sum(axis=0), n_sources=len(images))


def compare(images: np.ndarray, found: np.ndarray, theirs: np.ndarray) -> str:
    return f"SDR {image_sdr(images, found):.1f} dB against {image_sdr(images, theirs):.1f}"


def cases() -> Iterator[Case]:
    data, peers = partial(make, m=2, q=3), {"FastMNMF2": peer}
    yield Case("`full_rank`", "2×3, 10 s at 16 kHz", data, ours, peers, compare, 20)
    notes, voices = partial(accepted, music, ours), partial(accepted, data, counted)
    yield Case("`full_rank`", "2×3, 10 s of music", notes, ours, peers, compare)
    yield Case("`full_rank`", "2×3, 10 s, counting", voices, counted)
    sizes = [(2, 3, 60, RATE), (2, 3, 600, RATE), (16, 4, 10, RATE), (4, 4, 60, 48_000)]
    for m, q, seconds, rate in sizes:
        yield Case(
            "`full_rank`",
            f"{m}×{q}, {seconds} s at {rate // 1000} kHz",
            partial(repeated, m=m, q=q, seconds=seconds, rate=rate),
            partial(ubss.separate, method="full_rank", n_sources=q),
        )
