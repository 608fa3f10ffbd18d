"""Choose between a room and a matrix, by which of them predicts held-out parts of a recording.

Under a real matrix, independent sources give every frequency real covariances, whatever their
spectra. Delays and reverberation make them complex. So clusters of directions are fitted twice at
each frequency, with real and with complex covariances, and both are scored on other frames.

Two steady tones that beat pass through a circle of complex directions, which complex clusters fit
better without any delay. But they pass as often through its conjugate, so for such a recording the
matrix is stood for by the complex clusters and their conjugates together.
"""

import numpy as np
import scipy  # which loads scipy.fft when it is first used

from ubss.dsp.excerpt import excerpt
from ubss.dsp.stft import hann
from ubss.models.ar.cross_spectrum import has_lines, is_stationary
from ubss.models.spectral import hermitian as h
from ubss.models.spectral.clustering import Clusters, cluster, log_likelihood

_FRAME, _LEAST_FRAMES = 1024, 24  # a short recording gets shorter frames
_COMPONENTS, _CLUSTERS, _ITERATIONS = 3, 3, 4
_BANDS, _SHOWING = 16, 4  # a repeated chord can mimic a delay, but in fewer bands than this
_FLOOR = 0.03  # of the clusters, so that a delay of a small fraction of a sample gains nothing
_LEAST_GAIN = 0.03
_CONJUGATE = np.array([1, -1], np.float32)[:, None, None, None]


def in_room(x: np.ndarray) -> bool:
    """Whether x (M, N) has delays or reverberation that a matrix would miss."""
    return room_gain(x) > _LEAST_GAIN


def room_gain(x: np.ndarray) -> float:
    """The nats per held-out bin that complex covariances gain, in a quarter of the bands at least.

    It is below 0 for an instantaneous mixture x (M, N), and 0 for one too short to tell. Delays of
    more than about a hundred samples do not show.
    """
    length = min(_FRAME, 2 ** int(np.log2(max(1, 2 * x.shape[1] // _LEAST_FRAMES))))
    if length < 2 * h.WIDTH:
        return 0.0
    frames = excerpt(x, length)[-_COMPONENTS:].astype(np.float32)
    if len(frames) < 2 or frames.shape[1] < 4 * _CLUSTERS:
        return 0.0
    spectra = h.planes(scipy.fft.rfft(frames * hann(length).astype(np.float32))[..., 1:])
    power = h.mean_power(spectra)
    real = np.tri(len(frames), dtype=np.float32)[..., None]  # the real parts of a packed matrix
    odd = np.arange(len(power)) * 4 // len(power) % 2 == 1  # the second and fourth quarter
    gains, steady = np.empty_like(power), has_lines(x) and is_stationary(x)
    for held in (odd, ~odd):
        train, test = (np.compress(part, spectra, axis=2) for part in (~held, held))
        clusters = _fit(train, np.ones_like(real))
        room = log_likelihood(test, clusters, _FLOOR)
        if steady:
            matrix = np.logaddexp(room, log_likelihood(test * _CONJUGATE, clusters, _FLOOR))
            gains[held] = room - matrix + np.log(2)
        else:
            gains[held] = room - log_likelihood(test, _fit(train, real), _FLOOR)
    # Bins of noise, or of a louder bin's leakage, count less.
    weights = power / (power + np.median(power, axis=0) + 1e-6 * power.max(axis=1, keepdims=True))
    sums, totals = (
        (np.array([odd, ~odd]) @ each).reshape(2, _BANDS, -1).sum(axis=2)
        for each in (gains * weights, weights)
    )
    # A delay shows in both halves, and a chance likeness of notes seldom does.
    return float(np.sort((sums / totals).min(axis=0))[-_SHOWING])


def _fit(train: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The covariances of clusters of the spectra `train`, with only the `kept` entries."""
    power = h.mean_power(train)
    loudest = np.argsort(power, axis=0)[-2 * _CLUSTERS :: 2]
    seeds = (np.arange(len(power))[:, None] == loudest[:, None]) / power
    covariances = h.regular(h.scatter(train, seeds), 0.3)
    for _ in range(_ITERATIONS):
        covariances = cluster(train, Clusters.start(covariances * kept, len(power)), 1, None)[0]
    return covariances * kept
