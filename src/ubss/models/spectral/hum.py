"""Find a steady tone, such as mains hum, among sources that come and go.

It sounds alone in one band only, so its peak has no more evidence than a partial that two
instruments share. But it lasts, and keeps its direction.
"""

import numpy as np
import scipy  # which loads scipy.fft when it is first used

from ubss.dsp.stft import hann
from ubss.models.ar.cross_spectrum import is_stationary
from ubss.models.spectral.peaks import Peaks

_PARTS, _MOST = 6, 2**14  # of the recording, and the samples that are used of each
_SHARE = 4e-3  # of the power, in the tone's bin of every part; speakers' own hums add up to less
_PURE = 0.98  # the share of that bin's power that lies in one direction
_APART = np.cos(np.radians(12))  # nearer to a speaker, it is their own hum, bent by another's


def with_hum(peaks: Peaks, count: int, x: np.ndarray) -> tuple[Peaks, int]:
    """The `peaks` of x (M, N) and their `count`, with a steady tone after the counted ones."""
    columns = peaks.columns[:, :count]
    length = min(x.shape[1] // _PARTS, _MOST)
    parts = np.stack([part[:, :length] for part in np.array_split(x, _PARTS, axis=1)], axis=1)
    spectra = scipy.fft.rfft((parts * hann(length)).astype(np.float32))
    power = np.sum(np.abs(spectra) ** 2, axis=0)
    lasting = power.min(axis=0) / power.mean(axis=0).sum()
    for k in np.argsort(-lasting)[: np.count_nonzero(lasting > _SHARE)]:
        powers, axes = np.linalg.eigh(
            (spectra[..., k] @ spectra[..., k].conj().T).real.astype(float)
        )
        column = axes[:, -1] * np.copysign(1.0, max(axes[:, -1], key=abs))
        if powers[-1] > _PURE * powers.sum() and np.abs(column @ columns).max() < _APART:
            if is_stationary(x):  # all sources are tones, and this one is a partial that two share
                break
            more = zip(peaks, (column, 0, 0), strict=True)
            return Peaks(*(np.insert(old, count, new, axis=-1) for old, new in more)), count + 1
    return peaks, count
