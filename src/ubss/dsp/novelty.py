"""Find the pieces of a long recording in which a source sounds that the others seldom hold.

Both measures look at the directions of a piece's onsets, and need no model of the mixing. In a
panned mix a source has one direction at all frequencies, so `leverage` pools them. In a room it has
another at each, so `novelty` compares them frequency by frequency.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from ubss.dsp.onsets import onsets

_KEPT = 4  # one frame in so many, at each frequency
_STEEP = 4  # of the onsets; steeper ones would leave a piece too few
_LEVELS, _PHASES = 8, 8  # steps of a direction between two channels
_RANK = 1e-5  # of a frequency's power, under which a dimension is empty
_FEATURES = 12
_SHARPNESS = 6  # directions that are more than about 1/6 rad apart have unrelated features
_TINY = np.float32(1e-20)


class Piece(NamedTuple):
    """The strongest onsets at each frequency: their unit `vectors` (F, M, K), `weights` (F, K)."""

    vectors: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, spectra: np.ndarray) -> "Piece":
        """Those of spectra (M, T, F), which are of about unit size."""
        power = (np.abs(spectra) ** 2).sum(axis=0) + _TINY
        weights, kept = onsets(power, 1, _STEEP), len(power) // _KEPT
        at = np.argpartition(weights, -kept, axis=0)[-kept:], np.arange(power.shape[1])
        return cls((spectra[:, *at] / np.sqrt(power[at])).transpose(2, 0, 1), weights[at].T)

    def features(self) -> np.ndarray:
        """A smooth histogram of all vectors u: the mean random Fourier features of uuᴴ."""
        u = self.vectors.transpose(1, 0, 2).reshape(self.vectors.shape[1], -1)
        left, right, phases = _probes(len(u))
        return np.cos(((left @ u) * (right @ u).conj()).real + phases).mean(axis=1, dtype=float)

    def cells(self, whitening: np.ndarray) -> np.ndarray:
        """Each vector's places (F, M − 1, K) in a histogram of directions for each frequency.

        A direction is the level and the phase of a whitened channel against the first.
        """
        white = whitening @ self.vectors
        power = np.abs(white) ** 2 + _TINY
        levels = (power[:, 1:] / (power[:, :1] + power[:, 1:]) * _LEVELS).astype(int)
        turns = np.angle(white[:, 1:] * white[:, :1].conj()) / (2 * np.pi)
        phases = np.rint(turns * _PHASES).astype(int) % _PHASES
        rows = np.arange(levels[..., 0].size).reshape(len(levels), -1, 1)
        return (rows * _LEVELS + levels.clip(max=_LEVELS - 1)) * _PHASES + phases


class Usual(NamedTuple):
    """What a recording mostly holds: a `whitening` (F, M, M), and the `rarity` of each cell."""

    whitening: np.ndarray
    rarity: np.ndarray

    @classmethod
    def of(cls, pieces: list[Piece]) -> "Usual":
        """Under it, the rarity of the `pieces` themselves is 0 on average."""
        vectors, weights = whole = _joined(pieces)
        covariances = (vectors @ vectors.mT.conj()).astype(complex) / vectors.shape[2]
        factors = np.linalg.cholesky(covariances + _RANK * np.eye(vectors.shape[1]))
        whitening = np.linalg.inv(factors).astype(np.complex64)
        cells, size = whole.cells(whitening), _LEVELS * _PHASES
        weights = np.broadcast_to(weights[:, None], cells.shape)
        counts = np.bincount(cells.ravel(), weights.ravel(), cells[..., 0].size * size)
        shares = counts.reshape(-1, size) / weights.sum(axis=2).reshape(-1, 1)
        rarity = 1 / (1 + size * shares)
        return cls(whitening, (rarity - np.vecdot(rarity, shares)[:, None]).ravel())

    def novelty(self, pieces: list[Piece]) -> np.ndarray:
        """The mean rarity of each of other `pieces`, over its standard error up to a factor."""
        whole = _joined(pieces)
        rarity = self.rarity[whole.cells(self.whitening)].sum(axis=1)
        sums = np.array([rarity * whole.weights, whole.weights]).sum(axis=1)
        total, weight = sums.reshape(2, len(pieces), -1).sum(axis=2)
        return total / np.sqrt(weight)


def lasting(novelty: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The `novelty` of the pieces at `places` with their neighbours', as utterances last longer."""
    return np.convolve(np.bincount(places, novelty), [1, 2, 1])[1:-1][places]


def leverage(features: list[np.ndarray]) -> np.ndarray:
    """The squared Mahalanobis distance of each piece's `features` from their mean."""
    centred = np.array(features) - np.mean(features, axis=0)
    precision = np.linalg.pinv(centred.T @ centred, 1e-6, hermitian=True)
    return (centred @ precision * centred).sum(axis=1)


def _joined(pieces: list[Piece]) -> Piece:
    return Piece(*(np.concatenate(each, axis=-1) for each in zip(*pieces, strict=True)))


@cache
def _probes(n_channels: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    vectors = rng.standard_normal((2, _FEATURES, n_channels, 2)) @ [1, 1j]
    left, right = vectors.astype(np.complex64)
    phases = rng.uniform(0, 2 * np.pi, (_FEATURES, 1)).astype(np.float32)
    return _SHARPNESS / 2 * left, right, phases
