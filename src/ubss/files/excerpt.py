"""The part of a long recording that a fit sees: evenly spaced chunks, and the most unusual ones."""

from functools import cache

import numpy as np
import scipy  # which loads scipy.fft when it is first used

from ubss.dsp.blocks import map_on_cores
from ubss.files.content import CHUNK, Stream

_UNUSUAL = 1 / 8  # share of the excerpt
_FRAME, _FRAMES = 256, 64  # of the spectra that stand for a chunk
_WINDOW = np.hanning(_FRAME).astype(np.float32)
_POINTS = 1024  # their strongest time-frequency points
_FEATURES = 12
_SHARPNESS = 6  # directions that are more than about 1/6 rad apart have unrelated features


def excerpt(stream: Stream, most: int) -> tuple[np.ndarray, int]:
    """The signals (C, n), and their length. Past `most` values, only some chunks, in their order.

    Even spacing alone would pass over a source that sounds for some seconds of an hour. So the
    chunks whose directions are least like those of the others are kept too.
    """
    if stream.whole is not None:
        return stream.whole, stream.whole.shape[1]
    room = most // (len(stream.labels) * CHUNK)
    spare = int(_UNUSUAL * room)
    held: dict[int, np.ndarray] = {}
    features: list[np.ndarray] = []
    stride, n_samples = 1, 0

    def thinned(n_unusual: int) -> dict[int, np.ndarray]:
        others = sorted((k for k in held if k % stride), key=_leverage(np.array(features)).item)
        dropped = others[::-1][n_unusual:]
        return {k: chunk for k, chunk in held.items() if k not in dropped}

    described = map_on_cores(lambda chunk: (chunk, _directions(chunk)), stream.chunks())
    for count, (chunk, directions) in enumerate(described):
        held[count] = chunk
        features.append(directions)
        n_samples += chunk.shape[1]
        if count >= room and count // stride >= room - spare:
            stride *= 2
        if len(held) > 2 * room:
            held = thinned(2 * spare)
    return np.hstack([*(thinned(spare) if stride > 1 else held).values()]), n_samples


def _directions(chunk: np.ndarray) -> np.ndarray:
    """A smooth histogram of the directions of a chunk's strongest time-frequency points.

    Each point u of unit norm counts with random Fourier features of its projector uuᴴ.
    """
    if chunk.shape[1] < CHUNK:  # the last one
        chunk = np.pad(chunk, ((0, 0), (0, CHUNK - chunk.shape[1])))
    frames = np.nan_to_num(chunk.reshape(len(chunk), _FRAMES, -1)[..., : _FRAME + 1])
    points = scipy.fft.rfft(np.diff(frames) * _WINDOW).reshape(len(chunk), -1)
    power = (points.real**2 + points.imag**2).sum(axis=0) + np.finfo(points.dtype).tiny
    strong = np.argpartition(power, -_POINTS)[-_POINTS:]
    u = (points[:, strong] / np.sqrt(power[strong])).astype(np.complex64)
    left, right, phases = _probes(len(chunk))
    return np.cos(((left @ u) * (right @ u).conj()).real + phases).mean(axis=1, dtype=float)


@cache
def _probes(n_channels: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    vectors = rng.standard_normal((2, _FEATURES, n_channels, 2)) @ [1, 1j]
    left, right = vectors.astype(np.complex64)
    phases = rng.uniform(0, 2 * np.pi, (_FEATURES, 1)).astype(np.float32)
    return _SHARPNESS / 2 * left, right, phases


def _leverage(features: np.ndarray) -> np.ndarray:
    """Each row's squared Mahalanobis distance from the mean row."""
    centred = features - features.mean(axis=0)
    precision = np.linalg.pinv(centred.T @ centred, 1e-6, hermitian=True)
    return (centred @ precision * centred).sum(axis=1)
