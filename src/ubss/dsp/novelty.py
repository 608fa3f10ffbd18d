"""Find the pieces of a long recording in which a source sounds that the others seldom hold.

Both measures look at the directions of a piece's onsets, and need no model of the mixing. In a
panned mix a source has one direction at all frequencies, so `leverage` pools them. In a room it has
another at each, so `novelty` compares them frequency by frequency.
"""

from collections.abc import Callable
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

    def histogram(self, whitening: np.ndarray) -> np.ndarray:
        """The weight (F (M − 1), D) of each level and phase of a whitened channel to the first."""
        white = whitening @ self.vectors
        power = np.abs(white) ** 2 + _TINY
        levels = (power[:, 1:] / (power[:, :1] + power[:, 1:]) * _LEVELS).astype(int)
        turns = np.angle(white[:, 1:] * white[:, :1].conj()) / (2 * np.pi)
        phases = np.rint(turns * _PHASES).astype(int) % _PHASES
        rows = np.arange(levels[..., 0].size).reshape(len(levels), -1, 1)
        cells = (rows * _LEVELS + levels.clip(max=_LEVELS - 1)) * _PHASES + phases
        weights = np.broadcast_to(self.weights[:, None], cells.shape)
        counts = np.bincount(cells.ravel(), weights.ravel(), rows.size * _LEVELS * _PHASES)
        return counts.reshape(-1, _LEVELS * _PHASES).astype(np.float32)


def leverage(features: list[np.ndarray]) -> np.ndarray:
    """The squared Mahalanobis distance of each piece's `features` from their mean."""
    centred = np.array(features) - np.mean(features, axis=0)
    precision = np.linalg.pinv(centred.T @ centred, 1e-6, hermitian=True)
    return (centred @ precision * centred).sum(axis=1)


def novelty(piece: Callable[[int], Piece], places: list[int], usual: list[int]) -> np.ndarray:
    """How novel the `piece` at each of the `places` is, beside the others of the `usual` ones.

    Neighbouring places count too, since an utterance outlasts a piece.
    """
    held = {place: piece(place) for place in usual}
    whitening = _whitening(np.concatenate([each.vectors for each in held.values()], axis=2))
    counts = {place: each.histogram(whitening) for place, each in held.items()}
    total = np.sum([*counts.values()], axis=0)
    common, scores = _rarity(total, total), np.zeros(max(places) + 1)
    for place in places:
        if place in counts:
            own, rarity = counts[place], _rarity(total - counts[place], total)
        else:
            own, rarity = piece(place).histogram(whitening), common
        scores[place] = np.vdot(rarity, own) / np.sqrt(own.sum() + _TINY)
    return np.convolve(scores, [1, 2, 1])[1:-1][places]


def _rarity(counts: np.ndarray, total: np.ndarray) -> np.ndarray:
    """That of each direction in the histograms `counts` (K, D), less its mean under `total`."""
    rarity = 1 / (counts / (counts.mean(axis=1, keepdims=True) + _TINY) + 1)
    return rarity - (np.vecdot(rarity, total) / total.sum(axis=1))[:, None]


@cache
def _probes(n_channels: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    vectors = rng.standard_normal((2, _FEATURES, n_channels, 2)) @ [1, 1j]
    left, right = vectors.astype(np.complex64)
    phases = rng.uniform(0, 2 * np.pi, (_FEATURES, 1)).astype(np.float32)
    return _SHARPNESS / 2 * left, right, phases


def _whitening(vectors: np.ndarray) -> np.ndarray:
    """The matrices (F, M, M) that spread `vectors` (F, M, K) over all directions."""
    covariances = (vectors @ vectors.mT.conj()).astype(complex) / vectors.shape[2]
    factors = np.linalg.cholesky(covariances + _RANK * np.eye(vectors.shape[1]))
    return np.linalg.inv(factors).astype(np.complex64)
