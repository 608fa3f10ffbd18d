"""Sources that are sparse in time: (2) and (3) of Luengo et al."""

import numpy as np
from numpy.typing import ArrayLike


def sparse_sources(
    rng: np.random.Generator,
    n_sources: int,
    n_samples: int,
    sparsity: ArrayLike,
    amplitudes: str = "gaussian",
) -> np.ndarray:
    """Sources (Q, N) that are zero with probability `sparsity` (one value, or one per source).

    Active samples have unit variance, and are "gaussian" or "laplace".
    """
    shape = (n_sources, n_samples)
    active = rng.random(shape) >= np.reshape(sparsity, (-1, 1))
    if amplitudes == "gaussian":
        return active * rng.standard_normal(shape)
    if amplitudes == "laplace":
        return active * rng.laplace(scale=np.sqrt(0.5), size=shape)
    raise ValueError(f"amplitudes must be gaussian or laplace, got {amplitudes!r}.")
