"""Sources from many fields, in groups. Each function draws one source of n samples."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage, signal

Rng = np.random.Generator


def phase(rng: Rng, n: int, low: float, high: float) -> np.ndarray:
    """That of a tone between these radians a sample."""
    return rng.uniform(low, high) * np.arange(n) + rng.uniform(0, 2 * np.pi)


def ringing(rng: Rng, drive: np.ndarray, radius: float) -> np.ndarray:
    return signal.lfilter([1], [1, -2 * radius * np.cos(rng.uniform(0.2, 2.9)), radius**2], drive)


def band(rng: Rng, n: int, width: float) -> np.ndarray:
    low = rng.uniform(0.03, 0.93 - width)
    sections = signal.butter(6, [low, low + width], "band", output="sos")
    return signal.sosfilt(sections, rng.standard_normal(n))


def spikes(rng: Rng, shape: int | tuple[int, int], share: float) -> np.ndarray:
    return rng.standard_normal(shape) * (rng.random(shape) < share)


def held(values: np.ndarray, n: int) -> np.ndarray:
    return values.repeat(n // len(values) + 1)[:n]


GROUPS: dict[str, list[Callable[[Rng, int], np.ndarray]]] = {
    "Resonances": [
        lambda rng, n: ringing(rng, rng.standard_normal(n), 0.95),
        lambda rng, n: ringing(rng, rng.standard_normal(n), 0.998),
    ],
    "Bands with steep edges": [
        lambda rng, n: band(rng, n, 0.15),
        lambda rng, n: band(rng, n, 0.03),
        lambda rng, n: signal.resample_poly(ringing(rng, rng.standard_normal(n // 2), 0.95), 2, 1),
    ],
    "Tones and waves": [
        lambda rng, n: np.sin(phase(rng, n, 0.05, 3)),
        lambda rng, n: signal.square(phase(rng, n, 0.02, 0.3)),
        lambda rng, n: signal.sawtooth(phase(rng, n, 0.02, 0.3)),
    ],
    "Carriers": [
        lambda rng, n: np.sin(phase(rng, n, 0.2, 2.9)) * (1.2 + np.sin(phase(rng, n, 0.005, 0.03))),
        lambda rng, n: np.sin(phase(rng, n, 0.3, 2.8) + 8 * np.sin(phase(rng, n, 0.002, 0.01))),
        lambda rng, n: signal.chirp(np.arange(n), rng.uniform(0, 0.45), n, rng.uniform(0, 0.45)),
        lambda rng, n: np.sin(held(rng.uniform(0.1, 3, n // 300), n).cumsum()),
    ],
    "Spikes and pulses": [
        lambda rng, n: spikes(rng, n, 0.05),
        lambda rng, n: ndimage.gaussian_filter1d(spikes(rng, n, 0.01), 3),
        lambda rng, n: signal.lfilter([1], [1, -0.95], np.abs(spikes(rng, n, 0.01))),
    ],
    "Bursts": [
        lambda rng, n: ringing(rng, spikes(rng, n, 0.004), 0.98),
        lambda rng, n: (
            ringing(rng, rng.standard_normal(n), 0.8) * held(rng.random(n // 200) < 0.3, n)
        ),
    ],
}
