"""The segments of a long recording on which a room is fitted."""

import numpy as np

from ubss.dsp.novelty import Piece, novelty
from ubss.models.spectral.arrivals import path_spectra

_ACTIVE = 0.01  # of a loud segment's energy
_FRAMES = 24  # in a segment
_BINS = 257  # which reach 4 kHz in frames of 64 ms
_RARE = 4  # one chosen segment in so many is a rare one
_USUAL = 64  # the most segments that show which directions are rare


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

    scores = novelty(piece, active.tolist(), active[:: 1 + len(active) // _USUAL].tolist())
    rare = active[np.argsort(scores)[-(count // _RARE) :]]
    even = active[np.linspace(0, len(active) - 1, count - len(rare)).astype(int)]
    return segments[:, np.union1d(rare, even)].reshape(len(x), -1)
