"""A bounded excerpt of a recording, for statistics whose cost must not grow with its length."""

import numpy as np

_MAX_SAMPLES = 2**17
_MAX_COMPONENTS = 6


def excerpt(x: np.ndarray, length: int) -> np.ndarray:
    """Frames (R, T, length) from all over x (M, N), as R ≤ M unit-variance principal components.

    The frames do not overlap, keep their order and skip digital silence. `length` is at most N.
    """
    frames = x[:, : x.shape[1] // length * length].reshape(len(x), -1, length)
    live = np.flatnonzero((frames != frames[..., :1]).any(axis=(0, 2)))
    if not len(live):
        raise ValueError("The recording is silent up to its last few samples.")
    kept = live[np.linspace(0, len(live) - 1, min(len(live), _MAX_SAMPLES // length)).astype(int)]
    samples = frames[:, kept].reshape(len(x), -1)
    samples -= samples.mean(axis=1, keepdims=True)
    powers, axes = np.linalg.eigh(samples @ samples.T / samples.shape[1])
    strong = np.flatnonzero(powers > 1e-12 * powers[-1])[-_MAX_COMPONENTS:]
    whitening = (axes[:, strong] / np.sqrt(powers[strong])).T
    return (whitening @ samples).reshape(len(strong), -1, length)
