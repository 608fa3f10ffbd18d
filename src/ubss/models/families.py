"""Which model of the sources best predicts data that it was not fitted to.

A separation rests on the direction of the mixture's vector, which tells the sources apart. Each
family of sources predicts that direction in its own way, with no need of a matrix or a count:

- *coloured* sources give each band of the spectrum a covariance, learnt from other frames;
- *varying* sources, such as speech, give a cell of the spectrogram that of its earlier neighbours;
- *sparse* sources send a sample along the directions that other samples took.

A prediction is an angular central Gaussian density, or a mixture of them.
"""

import numpy as np

from ubss.models.independent.views import Views, grouped

_COMPONENTS = 6
_FLOOR = 1e-3  # of a covariance's trace: predictions need be no sharper than this
_BANDS = 4, 32, 256
_CELL, _BLUR = 8, 0.02
_FRAMES = 96  # half of these at most are tested
_KERNELS, _TESTED = 192, 1536
_WIDTHS = np.array([2e-3, 2e-2, 2e-1], np.float32)  # of the kernels, as squared angles


def held_out_fit(views: Views) -> dict[str, float]:
    """Each family's log-likelihood over that of a uniform direction, in nats a degree of freedom.

    Vectors count by their amplitude, as the loud ones make up the error of a separation.
    """
    views = views.strongest(_COMPONENTS)
    rank, frames, _ = views.spectra.shape
    odd = np.arange(1, frames, 2 + frames // _FRAMES * 2)
    fitted, tested = views.spectra[:, odd - 1], views.spectra[:, odd]
    weights = np.linalg.norm(tested, axis=0) + 1e-30
    weights /= weights.sum()
    steady = max((_by_band(fitted, tested, n) for n in _BANDS), key=lambda f: np.vdot(f, weights))
    local = np.logaddexp(steady, _by_cell(fitted, tested)) - np.log(2)
    found = {
        "coloured": np.vdot(steady, weights),
        # The wider model must win by more than chance.
        "varying": np.vdot(local, weights) - 2 * np.linalg.norm((local - steady) * weights),
        "sparse": _sparse(views.samples),
    }
    return {name: float(value) / max(rank - 1, 1) for name, value in found.items()}


def _by_band(fitted: np.ndarray, tested: np.ndarray, count: int) -> np.ndarray:
    """The log densities (T, L) of `tested` (R, T, L), from `count` bands of `fitted` (R, T, L)."""
    rank, frames, length = fitted.shape
    known, new = (s.swapaxes(1, 2).reshape(rank, min(count, length), -1) for s in (fitted, tested))
    covariances, size = grouped(known)
    return _log_density(covariances, size**-1.5, new).reshape(length, frames).T


def _by_cell(before: np.ndarray, tested: np.ndarray) -> np.ndarray:
    """The same from the cell below each cell, and the one in the frame `before`."""
    known, new = (s.reshape(len(s), -1, _CELL) for s in (before, tested))
    covariances = grouped(known).covariances
    covariances[1:] += grouped(new).covariances[:-1]
    return _log_density(covariances, _BLUR, new).reshape(tested.shape[1:])


def _log_density(covariances: np.ndarray, blur: float, vectors: np.ndarray) -> np.ndarray:
    """Of the directions of `vectors` (R, K, n), given `covariances` (K, R, R) and their error."""
    rank, vectors = len(vectors), vectors.swapaxes(0, 1)
    shapes = covariances / (covariances.trace(axis1=1, axis2=2)[:, None, None] + 1e-20)
    shapes += (_FLOOR + blur) * np.eye(rank)
    form = np.sum(vectors * (np.linalg.inv(shapes) @ vectors), axis=1) + 1e-30
    energy = np.sum(vectors**2, axis=1) + 1e-30
    return -(np.linalg.slogdet(shapes)[1][:, None] + rank * np.log(form / energy)) / 2


def _sparse(samples: np.ndarray) -> float:
    """A kernel density from the first half of the samples (R, N), tested on the second."""
    rank = len(samples)
    if np.mean(np.sum(samples**2, axis=0) ** 2) < rank * (rank + 2):
        return -np.log(2)  # flatter than a Gaussian: symbols also repeat their directions
    fitted, tested = map(_draw, np.array_split(samples, 2, axis=1), (_KERNELS, _TESTED))
    sines = (1 - (fitted.T @ tested) ** 2).clip(0)
    densities = [np.ones(_TESTED)]
    for width in _WIDTHS:
        kernels = np.exp(np.log(1 + sines * (1 / width - 1)) * (-rank / 2))  # quicker than a power
        densities.append(kernels.mean(axis=0) * width ** ((1 - rank) / 2))
    mixed = table = np.array(densities)
    for _ in range(10):  # EM for the four weights
        mixed = table * (mixed / mixed.sum(axis=0)).mean(axis=1, keepdims=True)
    return np.log(mixed.sum(axis=0)).mean()


def _draw(samples: np.ndarray, count: int) -> np.ndarray:
    """Unit vectors (R, count) of samples that are drawn evenly by their weight."""
    energy = np.sum(samples**2, axis=0, dtype=float) + 1e-30
    total = np.cumsum(np.sqrt(energy))
    chosen = np.searchsorted(total, (np.arange(count) + 0.5) / count * total[-1])
    return (samples[:, chosen] / np.sqrt(energy[chosen])).astype(np.float32)
