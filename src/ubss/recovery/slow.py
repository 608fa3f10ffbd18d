"""The lowest frequencies of a mixture, where its spectrum is too steep for AR models.

Drift, 1/f noise and oversampled signals hold their power in a few cosine (DCT) coefficients. The
sources' variances there are fitted in bands that narrow towards 0 Hz, down to one coefficient. A
prior keeps their ratios smooth and near 1, so that without evidence this is the pseudo-inverse.
"""

import numpy as np
from scipy import fft

from ubss.identification.bands import Bands
from ubss.identification.log_spectra import Problem, draw_variances

DRIFT_SHARE = 1 / 32  # of the spectrum, set aside when only its lowest bands are steep
_LEAST_BANDS = 32
_FAINT, _ABOVE_NOISE = 1e-3, 10.0  # a passband's power over the peak, and over the upper half's
_NARROW, _WIDE = 0.08, 0.42  # shares of the spectrum in a passband
_CLIFF = 300.0  # the fall in power across its edge
_EMPTY = 1e-7  # a stopband this far below the peak holds no source
_JAGGED, _HOLLOW = 0.7, 0.01  # the mean rise in log power per band, and the median over the mean
_STEEP = 15.0  # the lowest band's power over the others', in any direction
_CHANCE = 2e4  # over the number of Fourier coefficients: how much more a short recording needs
_GROWTH = 1.1  # of a band's width over the last
_PAIRS = 16  # of draws from the posterior
_FLOOR = 1e-10  # share of a band's power that keeps its covariance invertible


def slow_share(bands: Bands) -> float:
    """The share of the spectrum, from 0 Hz up, that AR models would fit badly; 0 if none."""
    n_bands, power = len(bands.omega), bands.power
    if n_bands < _LEAST_BANDS:
        return 0.0
    if end := _passband(power):
        return float(np.clip(2 * end / n_bands, DRIFT_SHARE, 0.5))
    spectra = bands.roots @ bands.roots.mT
    lowest = spectra[: max(n_bands // 256, 1)].mean(axis=0)
    others = spectra[n_bands // 32 : n_bands // 16].mean(axis=0), spectra.mean(axis=0)
    climbs = np.einsum("omm->o", np.linalg.solve(others, lowest)) - len(lowest)
    chance = np.array([_CHANCE / (bands.count * n_bands), 0])
    return DRIFT_SHARE if (climbs > _STEEP + chance).all() else 0.0


def _passband(power: np.ndarray) -> int:
    """The bands of `power` (B,) in a low passband that is narrow or ends at a cliff; 0 if none."""
    stopband = np.median(power[len(power) // 2 :])
    loud = np.flatnonzero(power > _FAINT * power.max() + _ABOVE_NOISE * stopband)
    end = int(loud.max(initial=-1)) + 1
    if not 0 < end < _WIDE * len(power) or _has_lines(power[:end]):
        return 0
    cliff = power[3 * end // 4 : end].mean() > _CLIFF * power[5 * end // 4 :].max()
    return end if cliff or end < _NARROW * len(power) or stopband < _EMPTY * power.max() else 0


def _has_lines(power: np.ndarray) -> bool:
    """Whether a passband's powers (B,) are those of tones, which AR models fit well."""
    rise = np.diff(np.log(power)).clip(0).sum() / len(power)
    return bool(rise > _JAGGED or np.median(power) < _HOLLOW * power.mean())


def split(x: np.ndarray, share: float) -> tuple[np.ndarray, np.ndarray]:
    """The slow coefficients (M, K) of x (M, N), and x with the next K mirrored in their place."""
    count = int(share * x.shape[1])
    cosines = fft.dct(x, norm="ortho")
    slow = cosines[:, :count].copy()
    cosines[:, :count] = cosines[:, count : 2 * count][:, ::-1]
    return slow, fft.idct(cosines, norm="ortho", overwrite_x=True)


def restore(sources: np.ndarray, slow: np.ndarray, mixing: np.ndarray, noise: np.ndarray) -> None:
    """Give `sources` (Q, N) the slow coefficients that `slow` (M, K) and `noise` (M,) imply."""
    for source, estimate in zip(sources, _estimate(slow, mixing, noise), strict=True):
        cosines = fft.dct(source, norm="ortho")
        cosines[: len(estimate)] = estimate
        source[:] = fft.idct(cosines, norm="ortho", overwrite_x=True)


def _estimate(slow: np.ndarray, mixing: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """The sources' coefficients (Q, K): the mean of Wiener filters over the likely variances."""
    size, n_sources = mixing.shape
    inverse = np.linalg.pinv(mixing)
    if not noise.any() and np.linalg.matrix_rank(mixing) == n_sources:
        return inverse @ slow
    n_edges = int(np.log(slow.shape[1]) / np.log(_GROWTH)) + 2
    edges = np.unique(np.geomspace(1, slow.shape[1] + 1, n_edges).round().astype(int)) - 1
    parts, counts = np.split(slow, edges[1:-1], axis=1), np.diff(edges)
    scatter = np.array([part @ part.T for part in parts])
    power = np.einsum("bmm->b", scatter) / counts / n_sources
    power += _FLOOR**2 * power.max()
    floor = (noise + _FLOOR * power[:, None])[:, None] * np.eye(size)
    centre = np.log(power)[:, None].repeat(n_sources, axis=1)
    draws = draw_variances(Problem(scatter, counts, mixing, floor, centre), _PAIRS)
    filters = np.zeros((len(parts), size, n_sources))
    for variances in draws:
        weighted = mixing * variances[:, None]
        filters += np.linalg.solve(weighted @ mixing.T + floor, weighted) / len(draws)
    found = np.hstack([each.T @ part for each, part in zip(filters, parts, strict=True)])
    return found if noise.any() else found + inverse @ (slow - mixing @ found)
