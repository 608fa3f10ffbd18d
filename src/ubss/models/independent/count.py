"""What the independent components say about the number of sources.

Noise is a weak component that looks white and Gaussian in every view. A source beyond the number of
components enters several of them at once, and makes them dependent.
"""

from collections.abc import Iterator

import numpy as np

from ubss.dsp.jit import helper, kernel
from ubss.models.independent.views import LIVELY, STEADY, Views

SIGNIFICANT = 4.0  # standard errors
_GAP = 10.0  # between the powers of two principal components
_WEAK = 0.25  # of a typical source's power
_FAINT = 0.03  # of the strongest one's
_SLIGHT = 0.01  # a correlation that does no harm, however long the recording
_OVERLAP = 0.08  # a share of the power that counts as significant
_CONSTANT = 1.25  # the kurtosis of a component whose magnitude hardly varies
_FLOOR = 1e-6  # of a component's variance
_STRETCHES = 64  # of the samples, whose errors are taken to be independent
_VALUES = 2**17


def signal_rank(views: Views, least: int = 1) -> int:
    """The components above the last wide gap, if `least` or more below it are noise."""
    powers = np.sum(views.columns**2, axis=0)
    gaps = 1 + np.flatnonzero(powers[:-1] > _GAP * powers[1:])
    for k in gaps[gaps <= len(views) - least][-1:]:
        found = np.array([*_structure(views, np.eye(len(views))[k:])])
        together = found.sum(axis=1) / np.sqrt(len(views) - k)
        if max(together.max(), found.max() - 1) < SIGNIFICANT:
            return int(k)
    return len(views)


def find_noise(views: Views, unmixing: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`unmixing` (R, R), which of its components are white and Gaussian, and which are also weak.

    Nothing tells the former apart, so they come back as their own principal components.
    """
    blank = np.ones(len(unmixing), bool)
    for found in _structure(views, unmixing):
        # The search makes the most of whatever chance put into the noise.
        blank &= found < SIGNIFICANT + np.sqrt(len(views))
        if not blank.any():
            return unmixing, blank, blank
    if blank.all():
        return unmixing, blank, ~blank
    columns, unmixing = views.columns @ np.linalg.inv(unmixing), unmixing.copy()
    powers = np.sum(columns**2, axis=0)
    _, sizes, turn = np.linalg.svd(columns[:, blank], full_matrices=False)
    unmixing[blank], powers[blank] = turn @ unmixing[blank], sizes**2
    return unmixing, blank, blank & (powers < _WEAK * np.median(powers[~blank]))


def lively_rank(views: Views) -> int:
    """The components above those that are faint and steady, if the strongest comes and goes."""
    powers = np.sum(views.columns**2, axis=0)
    if powers[-1] > _FAINT * powers[0]:
        return len(views)
    swings = views.swings(views.cells.covariances.diagonal(axis1=1, axis2=2))
    background = (powers < _FAINT * powers[0]) & (swings < STEADY) & (swings[0] > LIVELY)
    return 1 + int(np.flatnonzero(~background)[-1])


def _structure(views: Views, unmixing: np.ndarray) -> Iterator[np.ndarray]:
    """For each view, the standard errors (Q,) by which the components differ from white noise."""
    y = unmixing.astype(np.float32) @ views.samples
    bell = np.exp(y * y * np.float32(-0.5)).mean(axis=1)  # √½ for a Gaussian, give or take 0.122
    yield np.abs(bell - 0.5**0.5) / 0.122 * np.sqrt(y.shape[1]) - np.sqrt(2 / np.pi)
    for groups in views.bands, views.cells:
        variances = groups.variances(unmixing)
        excess = variances.var(axis=0) * groups.size / 2 - 1
        yield excess * np.sqrt(len(variances) / (2 + 12 / groups.size))


def dependence(views: Views, unmixing: np.ndarray) -> float:
    """The evidence, in standard errors, that the components of `unmixing` (Q, R) are dependent."""
    if len(unmixing) == 1:
        return 0.0
    y = unmixing.astype(np.float32) @ views.samples[:, : 4 * _VALUES // len(unmixing)]
    squares = y * y
    # A constant magnitude is no sum of sources, and what little it varies comes from leaks.
    squares = squares[np.vecdot(squares, squares) > _CONSTANT * y.shape[1]]
    found = [_coherence(groups.seen_by(unmixing)) for groups in views.varied]
    if len(squares) > 1:  # squares suit bounded sources, and their inverse those with heavy tails
        found += [_concurrence(squares), _concurrence(1 / (1 + squares))]
    if views.varied:  # a further tone shows in too few bands for a test that counts them
        found.append(SIGNIFICANT * views.bands.overlaps(unmixing).max() / _OVERLAP)
    return float(max(found, default=0))


@kernel
def _concurrence(sizes: np.ndarray) -> float:
    """The evidence that the components' `sizes` (Q, N) correlate, by the mean over all pairs."""
    count, length = len(sizes), sizes.shape[1] // _STRETCHES
    totals, products = np.zeros(sizes.shape[1], np.float32), np.zeros(sizes.shape[1], np.float32)
    for row in sizes:
        first = second = 0.0
        for n in range(len(row)):
            first, second = first + row[n], second + row[n] * row[n]
        mean = np.float32(first / len(row))
        scale = np.float32((abs(second / len(row) - mean**2) + 1e-20) ** -0.5)
        for n in range(len(row)):
            size = (row[n] - mean) * scale
            products[n] += size * totals[n]
            totals[n] += size
    terms = np.empty(_STRETCHES)
    for k in range(_STRETCHES):
        terms[k] = products[k * length : (k + 1) * length].mean() * 2 / (count**2 - count)
    return _evidence(np.sign(terms.mean()) * terms - _SLIGHT / count)


def _coherence(covariances: np.ndarray) -> float:
    """Whether nearby groups agree on what leaks and noise leave of `covariances` (K, Q, Q)."""
    covariances = covariances[: _VALUES // covariances[0].size]
    i, j = np.triu_indices(covariances.shape[1], 1)
    sizes = np.sqrt(np.abs(covariances.diagonal(axis1=1, axis2=2).T) + _FLOOR, dtype=float)
    ratio, product = sizes[i] / sizes[j], sizes[i] * sizes[j]
    coherence = covariances[:, i, j].T / product
    causes = np.stack([ratio, 1 / ratio, 1 / product], axis=1)
    gram = causes @ causes.mT * (1 + 1e-9 * np.eye(3))
    coherence -= (np.linalg.solve(gram, causes @ coherence[..., None]).mT @ causes)[:, 0]
    coherence *= np.sqrt(np.minimum(product, 1))  # what is faint may coincide, as edges do
    return _evidence((coherence[:, 2:] * coherence[:, :-2]).mean(axis=0) - _SLIGHT / 4)


@helper
def _evidence(terms: np.ndarray) -> float:
    return float(terms.sum() / (terms.std() * np.sqrt(len(terms)) + 1e-30))
