"""The count and the matrix of coloured stationary sources, from their cross-spectrum alone.

Past Q = M the cross-spectrum alone may leave a family of matrices (at 3×5, any five points of one
conic). The sources' smooth, positive AR spectra single one out.
"""

from math import degrees
from typing import Any

import numpy as np

from ubss.core import checks
from ubss.core.errors import CountUnsettled, Declined
from ubss.core.results import Identification
from ubss.identification import ar_fit
from ubss.identification.ar_fit import Fit, Prior
from ubss.identification.bands import Bands, is_stationary, periodogram

_STARTS = 12
_AGREEING = 4  # starts that must reach the best fit to end the search early
_SAME = 0.3  # nats between fits that count as one
_ROUGH = 0.03  # tolerance of the search's fits, in nats
_WORTH, _CLEAR = 3.0, 20.0  # nats of evidence that admit one more source, and that prove it
_PROBES, _SEEN = 32, 12.0  # imagined further sources, and the nats of misfit that reveal one
_MAY_HIDE = 0.35, 0.15  # the share of them that may go unseen: up to Q = M, and past it


def second_order(x: np.ndarray, *, n_sources: int | None = None) -> Identification:
    """The matrix (M, Q) of x (M, N), with unit columns, for sources whose spectra differ.

    Without `n_sources`, raises `CountUnsettled` unless the data settle the count.

    Diagnostics
    -----------
    order : of the sources' AR models.
    column_error_degrees : the standard error of each column's direction.
    count_evidence : nats by which an estimated count beats one source fewer.
    unseen_share : how often one more source like these would leave no trace.
    """
    checks.require_samples(x, ar_fit.MIN_SAMPLES, "second_order")
    ar_fit.require_entries(len(x), n_sources or 1)
    bands = periodogram(x)
    gains = np.sqrt(np.einsum("bmm->m", bands.spectra))
    bands = Bands(bands.omega, bands.count, bands.spectra / np.outer(gains, gains))
    diagnostics: dict[str, Any] = {}
    if n_sources is None:
        if not is_stationary(x):
            raise CountUnsettled(
                "second_order counts stationary sources only, and this spectrum changes over "
                "time; give n_sources, or use single_source."
            )
        best, diagnostics = _count(bands)
    elif n_sources > 1 and not any(_differs_by_band(bands.merged(n)) for n in (4, 32)):
        raise Declined(
            "The sources all have the same spectrum, so second-order statistics cannot tell them "
            "apart; give the mixing matrix, or use bernoulli_gaussian if they are sparse."
        )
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


def _differs_by_band(bands: Bands) -> bool:
    """Whether the spatial covariance changes shape over frequency by more than chance."""
    size = bands.spectra.shape[1]
    spectra = bands.roots @ bands.roots.swapaxes(1, 2)
    white = np.linalg.solve(np.tensordot(1 / bands.power, spectra, 1), spectra)
    white *= size / np.einsum("bmm->b", white)[:, None, None]
    statistic = bands.count * (np.einsum("bmn,bnm->b", white, white) - size).sum()  # John's test
    freedom = (len(white) - 1) * (size * (size + 1) / 2 - 1)
    return bool(statistic > freedom + 5 * np.sqrt(2 * freedom))


def _count(bands: Bands) -> tuple[Fit, dict[str, Any]]:
    """Add sources while the evidence grows. Accept the count if no further source could hide."""
    size = bands.spectra.shape[1]
    best, gain = _search(bands, 1), None
    for n_sources in range(1, checks.MAX_SOURCES):
        ar_fit.require_entries(size, n_sources + 1)
        larger = _search(bands, n_sources + 1, best.model.mixing)
        if (step := larger.evidence() - best.evidence()) < _WORTH:
            break
        best, gain = larger, step
    unseen = _unseen_share(bands, best)
    if step >= _WORTH or (gain or _CLEAR) < _CLEAR or unseen > _MAY_HIDE[n_sources > size]:
        raise CountUnsettled(
            f"The data do not settle the number of sources: {n_sources} would explain them, but "
            "the spectra are too alike to rule out another count; give n_sources."
        )
    return best, {"count_evidence": gain, "unseen_share": unseen}


def _unseen_share(bands: Bands, found: Fit) -> float:
    """The share of imagined further sources that a model of the present count would absorb.

    Each has a random column, and a log spectrum that blends those of the sources found.
    """
    rng = np.random.default_rng(0)
    model = found.model
    size, n_sources = model.mixing.shape
    bands = bands.merged(ar_fit.BANDS_PER_LAG * max(found.prior.span, 8))
    spectra = model.spectra(bands)
    mixed = model.mixing * spectra.T[:, None] @ model.mixing.T + np.diag(np.exp(model.noise))

    def misfit(exact: np.ndarray) -> float:
        data = Bands(bands.omega, bands.count, exact)
        perfect = 2 * bands.count * np.log(np.einsum("bmm->bm", data.roots)).sum()
        return ar_fit.fit(data, model, found.prior, 0.1).cost - perfect

    limit = misfit(mixed) + _SEEN
    blends = np.exp(rng.dirichlet(np.full(n_sources, 0.5), _PROBES) @ np.log(spectra))
    columns = rng.standard_normal((_PROBES, size))
    extras = (np.multiply.outer(p, np.outer(a, a) / (a @ a)) for p, a in zip(blends, columns, strict=True))
    return sum(bool(misfit(mixed + extra) < limit) for extra in extras) / _PROBES


def _search(bands: Bands, n_sources: int, known: np.ndarray | None = None) -> Fit:
    """The best of several descents. The first keeps the `known` columns, if there are any."""
    size = bands.spectra.shape[1]
    rng = np.random.default_rng(0)
    prior = Prior(columns=np.zeros((size, n_sources)), column_width=size**-0.5)
    while True:
        coarse = bands.merged(ar_fit.BANDS_PER_LAG * prior.span)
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
