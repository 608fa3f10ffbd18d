"""Projection on references that may only be scaled."""

from typing import NamedTuple, Protocol

import numpy as np

_CHUNK = 4096  # samples; BLAS multiplies pieces of this size in place, without repacking them


class Projection(NamedTuple):
    """How E estimates lie in the span of Q references."""

    inner: np.ndarray  # (Q, E) inner products
    target: np.ndarray  # (Q, E) energy that each reference explains alone
    explained: np.ndarray  # (E,) energy that the references explain together


class Span(Protocol):
    """What the allowed distortions can make from references (Q, N), none of them silent."""

    def project(self, estimate: np.ndarray) -> Projection:
        """Project estimates (E, N)."""


class GainSpan:
    """The weighted sums of the references."""

    def __init__(self, reference: np.ndarray) -> None:
        self._reference = reference
        gram = inner_products(reference, reference)
        self._norms = np.sqrt(gram.diagonal())[:, None]
        values, vectors = np.linalg.eigh(gram / self._norms / self._norms.T)
        kept = values > 1e-13  # duplicates add no direction
        self._whitener = (vectors[:, kept] / np.sqrt(values[kept])).T

    def project(self, estimate: np.ndarray) -> Projection:
        """Project estimates (E, N)."""
        inner = inner_products(self._reference, estimate)
        along = inner / self._norms
        white = self._whitener @ along
        return Projection(inner, along * along, np.vecdot(white, white, axis=0))


def inner_products(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """``a @ b.T`` for a few long rows."""
    total = a[:, :_CHUNK] @ b[:, :_CHUNK].T
    for start in range(_CHUNK, a.shape[1], _CHUNK):
        total += a[:, start : start + _CHUNK] @ b[:, start : start + _CHUNK].T
    return total
