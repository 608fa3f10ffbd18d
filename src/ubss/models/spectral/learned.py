"""The learned prior: a trained network gives each source a mean and a variance in every bin.

Passes of the network and of the Wiener filter take turns, starting from the local prior's
estimates. The network sees one source at a time, so it serves any number of sources and channels.
Above its bins, the local prior's estimates stay. See docs/learned-prior.md.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from ubss.dsp.blocks import Blocks, count_threads
from ubss.dsp.stft import istft, stft
from ubss.models.spectral import network
from ubss.models.spectral.calibration import root_hann
from ubss.models.spectral.network import BINS
from ubss.models.spectral.wiener import Filter

PASSES = 5
BLOCK = 256  # the most frames that a block should have, for the network's memory
_PANNED = 130, 26, 6, 6  # frames: a block, the least one, and the context on each side


def count_bins(frame: int) -> int:
    """How many of the lowest bins are improved, in frames of `frame` samples."""
    return min(BINS, frame // 2)


def blocks(frame: int) -> Blocks:
    """How a panned mix is cut for the learned prior, with frames of `frame` samples."""
    size, step, before, after = (count * frame // 4 for count in _PANNED)
    return Blocks(size, step, before, after)


def improve(
    kind: str,
    passes: int,
    frame: int,
    mixture: Filter,
    x: np.ndarray,
    estimates: np.ndarray,
    observe: Callable[[np.ndarray], np.ndarray] = np.ascontiguousarray,
) -> np.ndarray:
    """Better float32 `estimates` of the sources (Q, N) or images (Q, M, N) in x (M, N).

    Parameters
    ----------
    kind, passes : the networks, "panned" or "room", and how many of them run.
    frame : samples in a frame of the Fourier transform, a multiple of 4.
    mixture : the filter, for the bins that `count_bins` gives.
    observe : takes those bins of the spectra of x to what the filter reads.
    """
    if not passes:
        return estimates
    hop, n_bins, n_samples = frame // 4, count_bins(frame), x.shape[1]
    if frame >= 4 * BINS:  # at the rate that just holds the network's bins, they are the same
        count = next_fast_len(-(-n_samples // hop), real=True)
        whole, narrow = count * hop, count * BINS // 2
        x, before = (_resampled(own, whole, narrow) for own in (x, estimates))
        after = improve(kind, passes, 2 * BINS, mixture, x, before, observe)
        return estimates + _resampled(after - before, narrow, whole)[..., :n_samples]

    states: Any = [None] * len(estimates)
    with ThreadPoolExecutor(threads := count_threads()) as pool:
        each = pool.map if threads > 1 else map
        for number in range(1, passes + 1):
            layers = network.load(kind, number)
            window = root_hann(frame) ** layers.taper
            window /= np.linalg.norm(window)
            observed = observe(stft(x, window, hop)[..., :n_bins])
            # Going through the waveform makes neighbouring frames agree, which the filter ignores.
            spectra = stft(estimates, window, hop)
            low = spectra[..., :n_bins]
            rough = _rough(low)
            means, shares = mixture.filter(observed, rough)
            sizes, _ = mixture.measure(observed, rough)
            total = rough.sum(axis=0)
            powers = [[v, total, s**2, g] for v, s, g in zip(rough, sizes, shares, strict=True)]
            *prior, states = zip(*each(layers.run, low, means, powers, states), strict=True)
            variances, centres = map(np.array, prior)
            means, _ = mixture.filter(observed - mixture.mix(centres), variances)
            np.add(centres, means, out=low)
            estimates = istft(spectra, window, hop, n_samples)
    return estimates


def _resampled(x: np.ndarray, length: int, new_length: int) -> np.ndarray:
    """x (..., N), padded to `length`, in `new_length` samples with the same power in each bin."""
    return irfft(rfft(x, length, norm="ortho"), new_length, norm="ortho")


def _rough(spectra: np.ndarray) -> np.ndarray:
    """Variances (Q, T, F) of spectra (Q, ..., T, F): a bin's power, and some of its neighbours'."""
    power = (np.abs(spectra) ** 2).reshape(len(spectra), -1, *spectra.shape[-2:]).mean(axis=1)
    padded = np.pad(power, [(0, 0), (1, 1), (1, 1)])
    rows = padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:]
    return 0.7 * power + 0.3 / 9 * (rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:])
