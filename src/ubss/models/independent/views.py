"""Three views of a whitened excerpt, in each of which a different kind of source stands out.

Spiky and bounded sources show in the *samples*, coloured ones in *bands* of the spectrum, and
speech in *cells* of the spectrogram. The transform is real and orthonormal, so every view holds the
same instantaneous mixture.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy  # which loads scipy.fft when it is first used

_FRAME, _FRAMES = 512, 8  # samples in a frame, unless that would leave fewer frames than this
_CELL = 16  # coefficients in a cell, and the least in a band
_BANDS = 128
STEADY, LIVELY = 2.2, 3.5  # the most that noise swings, and the least that speech and music do
_VARIED = 1.25  # times chance
_ROUNDING = 1e-13  # of the strongest component's power


class Groups(NamedTuple):
    """The `covariances` (K, R, R) of K groups of `size` coefficients each."""

    covariances: np.ndarray
    size: int

    @property
    def varies(self) -> bool:
        """Whether the covariances differ from each other more than those of white noise do."""
        count, rank, _ = self.covariances.shape
        total = np.ones(count, np.float32) @ self.covariances.reshape(count, -1)
        spread = (np.vdot(self.covariances, self.covariances) - total @ total / count) / count
        return bool(spread * self.size > _VARIED * rank * (rank + 1))

    def seen_by(self, unmixing: np.ndarray) -> np.ndarray:
        """The covariances (K, Q, Q) of the components that `unmixing` (Q, R) takes out."""
        rows = unmixing.astype(np.float32)
        half = self.covariances.reshape(-1, rows.shape[1]) @ rows.T
        return rows @ half.reshape(-1, *rows.T.shape)

    def variances(self, unmixing: np.ndarray) -> np.ndarray:
        """Their diagonals, (K, Q)."""
        return self.seen_by(unmixing).diagonal(axis1=1, axis2=2)

    def overlaps(self, unmixing: np.ndarray) -> np.ndarray:
        """The share (Q, Q) of their power that two components have in common in loud groups."""
        covariances = self.seen_by(unmixing)
        sizes = np.sqrt(np.abs(covariances.diagonal(axis1=1, axis2=2)))
        products = sizes[:, :, None] * sizes[:, None]
        shared = covariances**2 / np.maximum(products, 1) - products / self.size
        return np.triu(np.mean(shared * (products > 1), axis=0), 1)


@dataclass(frozen=True)
class Views:
    """An excerpt as principal components of unit variance, the strongest first.

    Attributes
    ----------
    samples : (R, N) float32.
    columns : (M, R) take the components back to the channels.
    """

    samples: np.ndarray
    columns: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray) -> "Views":
        """From an excerpt (M, N)."""
        x = x - x.mean(axis=1, keepdims=True)
        powers, axes = np.linalg.eigh(x @ x.T / x.shape[1])
        kept = np.flatnonzero(powers > _ROUNDING * powers[-1])[::-1]
        sizes, axes = np.sqrt(powers[kept]), axes[:, kept]
        return cls(((axes / sizes).T @ x).astype(np.float32), axes * sizes)

    def __len__(self) -> int:
        return len(self.samples)

    def strongest(self, count: int) -> "Views":
        """The same views of the first `count` components."""
        if count >= len(self):
            return self
        return Views(self.samples[:count], self.columns[:, :count])

    @cached_property
    def spectra(self) -> np.ndarray:
        """The modified cosine transform (R, T, L), whose sine windows overlap by half."""
        rank, n = self.samples.shape
        length = min(_FRAME, max(_CELL, 2 ** int(np.log2(n / _FRAMES))))
        blocks = self.samples[:, : n - n % length].reshape(rank, -1, length)
        rising = np.sin(np.pi * (np.arange(length, dtype=np.float32) + 0.5) / (2 * length))
        early, late, half = blocks[:, :-1] * rising, blocks[:, 1:] * rising[::-1], length // 2
        folded = -(late + late[..., ::-1])[..., half:], (early - early[..., ::-1])[..., :half]
        return scipy.fft.dct(np.concatenate(folded, axis=2), 4, norm="ortho")

    @cached_property
    def cells(self) -> Groups:
        """Neighbouring frequencies of one frame, by frame and then by frequency."""
        size = min(_CELL * 2 ** (len(self) // 32), self.spectra.shape[2])
        return grouped(self.spectra.reshape(len(self), -1, size))

    @cached_property
    def bands(self) -> Groups:
        """Neighbouring frequencies of all frames."""
        rank, frames, length = self.spectra.shape
        count = min(_BANDS, length, 2 ** int(np.log2(frames * length / _CELL)))
        return grouped(self.spectra.swapaxes(1, 2).reshape(rank, count, -1))

    def swings(self, powers: np.ndarray) -> np.ndarray:
        """The dB (...,) by which the `powers` (K, ...) of the cells vary in the livelier bands.

        Those of steady noise vary by 1.6 dB, whatever its colour.
        """
        levels = 10 * np.log10(np.abs(powers) + 1e-9)
        levels = levels.reshape(self.spectra.shape[1], -1, *powers.shape[1:])
        return np.quantile(levels.std(axis=0), 0.9, axis=0)

    @cached_property
    def varied(self) -> list[Groups]:
        """The bands and the cells, if they vary."""
        return [groups for groups in (self.bands, self.cells) if groups.varies]


def grouped(coefficients: np.ndarray) -> Groups:
    """The groups along the middle axis of `coefficients` (R, K, n)."""
    groups, size = coefficients.swapaxes(0, 1), coefficients.shape[2]
    return Groups(groups @ (groups.mT / np.float32(size)), size)
