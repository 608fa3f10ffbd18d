"""The segments of a long recording on which a room is fitted."""

import numpy as np

from ubss.dsp.novelty import Piece, Usual, lasting
from ubss.models.spectral.arrivals import path_spectra

_ACTIVE = 0.01  # of a loud segment's energy
_FRAMES = 24  # in a segment
_BINS = 257  # which reach 4 kHz in frames of 64 ms
_RARE = 4  # one chosen segment in so many is a rare one
_USUAL = 32  # the most segments that show which directions are rare


def excerpt(x: np.ndarray, length: int, count: int, channels: np.ndarray) -> np.ndarray:
    """x (M, N) if it is short, or else `count` segments from the time that it sounds, in order.

    Most are spread evenly, since the loudest would leave out a quiet speaker. For a speaker who
    says little, the rest are those whose sounds reach the `channels` from the rarest directions.
    """
    if x.shape[1] < length * (count + 1):
        return x
    segments = x[:, : x.shape[1] // length * length].reshape(len(x), -1, length)
    energy = np.einsum("msn,msn->s", segments, segments)
    active = np.flatnonzero(energy >= _ACTIVE * np.sort(energy)[-count // 4])
    level = np.sqrt(energy.max() / length)

    def piece(segment: int) -> Piece:
        single = (segments[channels, segment] / level).astype(np.float32)
        return Piece.of(path_spectra(single, length // _FRAMES)[..., :_BINS])

    novelty = np.zeros(len(active))
    for half in 0, 1:  # each is judged by the other
        others = active[1 - half :: 2]
        usual = Usual.of([*map(piece, others[:: 1 + len(others) // _USUAL])])
        novelty[half::2] = [usual.novelty([piece(each)])[0] for each in active[half::2]]
    rare = active[np.argsort(lasting(novelty, active))[-(count // _RARE) :]]
    even = active[np.linspace(0, len(active) - 1, count - len(rare)).astype(int)]
    return segments[:, np.union1d(rare, even)].reshape(len(x), -1)
