"""Random recordings of a known number of speakers, on which the count in a room is trained."""

import numpy as np
from scipy.signal import lfilter, resample_poly

from training.responses import responses
from training.sources import RATE
from ubss.dsp.stft import hann, istft, stft
from ubss.signals import rooms

_COUNTS = [1, 1, 2, 2, 2, 2, 2, 3, 3, 3, 3, 3, 4, 4, 4, 5, 5, 6, 7]
_SECONDS = [1.5, 2, 3, 3, 4, 6, 6, 10, 10, 13, 25]
_RATES = [RATE] * 9 + [8000, 8000, 44_100]
_ROOMS = [(5, 4, 2.6), (7, 5.5, 3), (4.2, 3.4, 2.4)]


def scene(rng: np.random.Generator, readers: list[np.ndarray]) -> tuple[np.ndarray, int, int]:
    """A recording (M, N), its rate in Hz and its count, from the `readers`' speech at `RATE`."""
    count, rate = int(rng.choice(_COUNTS)), int(rng.choice(_RATES))
    sources = _speakers(rng, readers, count, round(rng.choice(_SECONDS) * RATE))
    images = _placed(rng, sources)
    sounding = np.mean(sources != 0, axis=1)[:, None, None]
    images *= np.sqrt(sounding) / images.std(axis=(1, 2), keepdims=True)
    decibels = rng.uniform(0, rng.choice([4, 4, 10, 16]), count)
    x = _recorded(rng, np.tensordot(10 ** (-decibels / 20), images, 1))
    x = resample_poly(x, rate, RATE, axis=1)
    noise = lfilter([1], [1, -rng.choice([0, 0.95])], rng.standard_normal(x.shape))
    snr = rng.choice([rng.uniform(12, 50), 80], p=[0.7, 0.3])
    return x + 10 ** (-snr / 20) * x.std() / noise.std() * noise, rate, count


def _speakers(
    rng: np.random.Generator, readers: list[np.ndarray], count: int, length: int
) -> np.ndarray:
    """Sources (count, length).

    In some scenes the voices change halfway, one whispers, one says little, or all take turns.
    """

    def draw() -> np.ndarray:
        chosen = [readers[i] for i in rng.choice(len(readers), count, replace=False)]
        loops = [np.roll(each, rng.integers(len(each))) / each.std() for each in chosen]
        return np.array([np.resize(each, length) for each in loops])

    sources, time = draw(), np.arange(length)
    if rng.random() < 0.15:
        sources = np.where(time < length // 2, sources, draw())
    if rng.random() < 0.1:
        spectra = stft(sources[0], hann(128), 32)
        turned = spectra * np.exp(2j * np.pi * rng.random(spectra.shape))
        sources[0] = istft(turned, hann(128), 32, length)
    brief = np.roll(time < max(RATE, rng.uniform(0.1, 0.5) * length), rng.integers(length))
    if rng.random() < 0.15 and length >= 2 * count * RATE:
        turns = np.resize(rng.permutation(count), length // RATE + 1)[time // RATE]
        sources *= turns == np.arange(count)[:, None]
    elif rng.random() < 0.12:
        sources[-1] *= brief
    return sources


def _placed(rng: np.random.Generator, sources: np.ndarray) -> np.ndarray:
    """Images (Q, M, N): in free space, in a box, among random echoes, or behind random filters."""
    kind, m = rng.random(), int(rng.choice([2, 2, 3, 4]))
    width = float(np.exp(rng.uniform(np.log(0.025), np.log(1.1 / (m - 1)))))
    if kind < 0.25:
        most = rng.choice([1, 2, 4, 15])
        return rooms.delays(rng, sources, m, max_delay=most, max_gain=rng.choice([0.5, 3]))
    if kind < 0.7:
        rt60 = rng.choice([0.16, 0.2, 0.25, 0.3, 0.4, 0.5])
        layout = dict(spacing=width, distance=rng.uniform(0.8, 1.8), min_angle=rng.uniform(15, 24))
        return rooms.room(rng, sources, m, rt60=rt60, size=_ROOMS[rng.integers(3)], **layout)
    if kind < 0.96:
        return rooms.convolve(responses(rng, len(sources)), sources)
    taps = int(2 ** rng.uniform(3, 9))
    decay = np.logspace(0, -1.5, taps)
    return rooms.convolve(rng.standard_normal((len(sources), m, taps)) * decay, sources)


def _recorded(rng: np.random.Generator, x: np.ndarray) -> np.ndarray:
    """x (M, N) through microphones whose responses differ smoothly, or not at all."""
    octaves = np.log2(np.fft.rfftfreq(x.shape[1]) + 0.004)
    speeds, starts, turns = rng.uniform(0, [[[[1.5]]], [[[7]]], [[[7]]]], (3, 3, len(x), 1))
    ripples = (np.exp(1j * turns) * np.cos(speeds * octaves + starts)).sum(axis=0)
    logs = rng.choice([0, 0, 0.03, 0.08]) * (ripples + 3 * rng.standard_normal((len(x), 1)))
    return np.fft.irfft(np.fft.rfft(x) * np.exp(logs), x.shape[1])
