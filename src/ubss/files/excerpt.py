"""The part of a long recording that a fit sees: evenly spaced chunks, and the most unusual ones."""

from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import scipy  # which loads scipy.fft when it is first used

from ubss.dsp.blocks import map_on_cores
from ubss.dsp.novelty import Piece, Usual, lasting, leverage
from ubss.files.content import CHUNK, Stream

_UNUSUAL = 1 / 8  # share of the excerpt
_WINDOW = np.hanning(2048).astype(np.float32)
_BINS = np.unique(np.geomspace(8, 1000, 150).astype(int))  # most at low frequencies, as in speech


class Excerpt(NamedTuple):
    """Signals x (C, n) from a recording of `n_samples`, and where in it each of their `chunks` is.

    A recording that is held whole has no chunks.
    """

    x: np.ndarray
    n_samples: int
    chunks: tuple[int, ...] = ()

    def locate(self, runs: np.ndarray) -> np.ndarray:
        """The recording's places of `runs` (K, 2) of x, less those that a join of chunks made."""
        index = np.subtract(runs, [1, 0]).clip(0, self.x.shape[1] - 1) // CHUNK
        skipped = CHUNK * (np.take(self.chunks, index) - index)
        return (runs + skipped)[skipped[:, 0] == skipped[:, 1]]


def excerpt(stream: Stream, most: int) -> Excerpt:
    """All of a recording, or past `most` values only some of its chunks, in their order.

    Even spacing alone would pass over a source that sounds for some seconds of an hour. So the
    chunks that lead in `leverage` or in `novelty` are kept too.
    """
    if stream.whole is not None:
        return Excerpt(stream.whole, stream.whole.shape[1])
    room = most // (len(stream.labels) * CHUNK)
    spare = int(_UNUSUAL * room)
    held: dict[int, tuple[np.ndarray, Piece]] = {}
    features: list[np.ndarray] = []
    stride, n_samples = 1, 0

    def thin(n_unusual: int) -> None:
        others = [k for k in held if k % stride]
        if n_unusual and others:
            usual = Usual.of([piece for k, (_, piece) in held.items() if not k % stride])
            novelty = usual.novelty([held[k][1] for k in others])
            scores = leverage(features)[others], lasting(novelty, np.array(others))
            ranks = np.argsort(np.argsort(np.negative(scores)))
            others = [others[i] for i in np.argsort(ranks.min(axis=0))]
        for k in others[n_unusual:]:
            del held[k]

    chunks = stream.chunks()
    described = map_on_cores(_described, iter(lambda: [*islice(chunks, spare + 1)], []))
    for count, (chunk, piece, summary) in enumerate(chain.from_iterable(described)):
        held[count] = chunk, piece
        features.append(summary)
        n_samples += chunk.shape[1]
        if count >= room and count // stride >= room - spare:
            stride *= 2
        if len(held) > 2 * room:
            thin(2 * spare)
    thin(spare)
    return Excerpt(np.hstack([chunk for chunk, _ in held.values()]), n_samples, (*held,))


def _described(chunks: list[np.ndarray]) -> list[tuple[np.ndarray, Piece, np.ndarray]]:
    """Each chunk, its onsets and their features. Alone, one is too small to share the cores."""
    together = Piece.of(np.concatenate([*map(_spectra, chunks)], axis=2))
    pieces = [*map(Piece, *(np.split(each, len(chunks)) for each in together))]
    return [*zip(chunks, pieces, map(Piece.features, pieces), strict=True)]


def _spectra(chunk: np.ndarray) -> np.ndarray:
    """Those (C, T, F) of a chunk, up to a size of 1."""
    if lacking := CHUNK - chunk.shape[1]:
        chunk = np.pad(chunk, ((0, 0), (0, lacking)))
    spectra = scipy.fft.rfft(chunk.reshape(len(chunk), -1, len(_WINDOW)) * _WINDOW).take(_BINS, 2)
    spectra[~np.isfinite(spectra)] = 0
    return (spectra / (np.abs(spectra).max() or 1)).astype(np.complex64)
