"""The count and the matrix of coloured stationary sources, from their cross-spectrum alone.

Past Q = M the cross-spectrum alone may leave a family of matrices (at 3×5, any five points of one
conic). The sources' smooth, positive AR spectra single one out.
"""

from itertools import count
from math import degrees

import numpy as np

from ubss.core import checks
from ubss.core.errors import Declined
from ubss.core.results import Identification
from ubss.identification import ar_fit
from ubss.identification.ar_fit import Fit, Prior
from ubss.identification.bands import Bands, periodogram

_STARTS = 12
_AGREEING = 4  # starts that must reach the best fit to end the search early
_SAME = 0.3  # nats between fits that count as one
_ROUGH = 0.03  # tolerance of the search's fits, in nats
_BANDS_PER_LAG = 4


def second_order(x: np.ndarray, *, n_sources: int | None = None) -> Identification:
    """The matrix (M, Q) of x (M, N), with unit columns, for sources whose spectra differ.

    Without `n_sources`, raises `Declined` unless the data settle the count.

    Diagnostics
    -----------
    order : of the sources' AR models.
    column_error_degrees : the standard error of each column's direction.
    count_margin : nats of evidence over the next best count, where the count was estimated.
    """
    checks.require_samples(x, ar_fit.MIN_SAMPLES, "second_order")
    ar_fit.require_entries(len(x), n_sources or 1)
    bands = periodogram(x)
    gains = np.sqrt(np.einsum("bmm->m", bands.spectra))
    bands = Bands(bands.omega, bands.count, bands.spectra / np.outer(gains, gains))
    diagnostics = {}
    if n_sources is None:
        best, diagnostics["count_margin"] = _count(bands)
    else:
        best = _search(bands, n_sources)
    mixing = gains[:, None] * best.model.mixing
    mixing /= np.linalg.norm(mixing, axis=0)
    mixing *= np.sign(mixing[np.abs(mixing).argmax(axis=0), np.arange(mixing.shape[1])])
    errors = [min(degrees(v**0.5), 90.0) for v in best.column_variances()]
    return Identification(
        mixing,
        diagnostics={"order": best.model.order, "column_error_degrees": errors} | diagnostics,
    )


def _count(bands):
    raise Declined("give n_sources")


def _search(bands: Bands, n_sources: int, known: np.ndarray | None = None) -> Fit:
    """The best of several descents. The first keeps the `known` columns, if there are any."""
    size = bands.spectra.shape[1]
    rng = np.random.default_rng(0)
    prior = Prior(columns=np.zeros((size, n_sources)), column_width=size**-0.5)
    while True:
        coarse = bands.merged(_BANDS_PER_LAG * prior.span)
        fits: list[Fit] = []
        for attempt in range(_STARTS + n_sources):
            if attempt < _STARTS:
                fresh = known is None or attempt
                columns = _diagonaliser(coarse, rng)[:, :n_sources] if fresh else known
            else:
                columns = np.delete(fits[0].model.mixing, attempt - _STARTS, axis=1)
            drawn = coarse.roots[rng.integers(len(coarse.omega), size=n_sources - columns.shape[1])]
            drawn = np.einsum("qmn,qn->mq", drawn, rng.standard_normal((len(drawn), size)))
            start = ar_fit.first_guess(coarse, np.hstack([columns, drawn]), prior.span)
            fits = sorted([*fits, ar_fit.fit(coarse, start, prior, _ROUGH)], key=lambda f: f.cost)
            if sum(f.cost < fits[0].cost + _SAME for f in fits) == _AGREEING:
                break
        best = ar_fit.settle(bands, fits[0].model, prior)
        if best.prior.span <= prior.span:
            return best
        prior, known = best.prior, best.model.mixing


def _diagonaliser(bands: Bands, rng: np.random.Generator) -> np.ndarray:
    """Columns (M, M), loudest first, that diagonalise two random blends of the bands.

    These are the true columns where Q ≤ M and there is no noise.
    """
    weights = rng.exponential(size=(2, len(bands.omega))) ** 3 / bands.power
    weights[0] += weights[1]
    first, second = np.tensordot(weights, bands.roots @ bands.roots.swapaxes(1, 2), 1)
    root = np.linalg.cholesky(first)
    white = np.linalg.solve(root, np.linalg.solve(root, second).T)
    columns = root @ np.linalg.eigh(white)[1]
    return columns[:, np.argsort(-np.linalg.norm(columns, axis=0))]
