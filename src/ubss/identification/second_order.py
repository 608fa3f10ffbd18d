"""The count and the matrix of coloured stationary sources, from their cross-spectrum alone.

Past Q = M the cross-spectrum alone may leave a family of matrices (at 3×5, any five points of one
conic). The sources' smooth, positive AR spectra single one out. The likelihood is that of `ar_ml`,
whose references hold here too.
"""

from contextlib import suppress
from dataclasses import replace
from math import degrees
from typing import Any

import numpy as np

from ubss.errors import CountUnsettled, Declined, option
from ubss.identification.single_source import count_faint, single_source
from ubss.models.ar import columns
from ubss.models.ar.cepstral import fill_masked
from ubss.models.ar.cross_spectrum import Bands, has_lines, is_stationary, periodogram
from ubss.models.ar.fitting import ITERATIONS, MIN_SAMPLES, ROUGH, Fit, Fitter, affordable
from ubss.preprocess import checks
from ubss.results import Identification

_ROUNDING = 1e-13  # share of the power
_WORTH = 3.0  # nats of evidence that admit one more source, or rule it out
_SQUARE = 9.0  # those that rule it out beside M sources, which imitate further ones most easily
_PROBES, _SEEN = 32, 12.0  # imagined further sources, and the nats of misfit that reveal one
_MAY_HIDE = 0.2  # the share of them that may go unseen


def second_order(
    x: np.ndarray,
    *,
    n_sources: int | None = None,
    order: int | None = None,
    iterations: int = ITERATIONS,
    seed: int = 0,
) -> Identification:
    """The matrix (M, Q) of x (M, N), with unit columns, for sources whose spectra differ.

    Parameters
    ----------
    n_sources : Q. Without it, `CountUnsettled` is raised unless the data settle the count.
    order : of the sources' AR models, up to 32. None takes the one with the most evidence.
    iterations : the most steps in one descent.
    seed : of the random starts.

    Returns
    -------
    Identification
        Its diagnostics are order, converged, iterations and trace as in `ar_ml`, and these:

        - column_error_degrees : the standard error of each column's direction.
        - count_evidence : nats by which an estimated count beats one source fewer.
        - unseen_share : how often one more source like these would leave no trace.
        - periodic : in place of all, if there are more sources than channels and their power lies
          in lines. Each line then gives a column directly, and `single_source` collects them.
    """
    fitter = Fitter(order, iterations, seed)
    checks.require_samples(x, MIN_SAMPLES, "second_order")
    if (n_sources or 0) > len(x) and has_lines(x):
        with suppress(Declined):
            count_faint(found := single_source(x, n_sources=n_sources))
            return Identification(found.mixing, diagnostics={"periodic": True})
    bands = periodogram(x)
    gains = np.sqrt(np.einsum("bmm->m", bands.spectra))
    bands = replace(bands, spectra=bands.spectra / np.outer(gains, gains))
    diagnostics: dict[str, Any] = {}
    if n_sources is None and (rank := _rank(bands)) < len(x):
        n_sources = rank  # further sources would need columns that lie exactly in the same span
    columns.require_entries(len(x), n_sources or 1)
    bands = affordable(bands, n_sources or len(x))
    if n_sources is None:
        if (changing := not is_stationary(x)) or has_lines(x):
            raise CountUnsettled(
                "second_order counts stationary sources with broad spectra only, and this spectrum "
                f"{'changes over time' if changing else 'is made of lines'}; "
                f"give {option('n_sources')}, or use single_source."
            )
        best, diagnostics = _count(fitter, bands)
    elif n_sources > 1 and not any(_differs_by_band(bands.merged(n)) for n in (4, 32)):
        raise Declined(
            "The sources' spectra show no difference, so second-order statistics cannot tell them "
            "apart; give the mixing matrix or a longer recording, or use bernoulli_gaussian if "
            "they are sparse."
        )
    else:
        best = columns.search(fitter, bands, n_sources)
    mixing = gains[:, None] * fill_masked(fitter, bands, best).mixing
    mixing /= np.linalg.norm(mixing, axis=0)
    mixing *= np.sign(mixing[np.abs(mixing).argmax(axis=0), np.arange(mixing.shape[1])])
    errors = [min(degrees(v**0.5), 90.0) for v in best.column_variances()]
    diagnostics |= fitter.report(best) | {"column_error_degrees": errors}
    return Identification(mixing, diagnostics=diagnostics)


def _rank(bands: Bands) -> int:
    """The dimensions that the mixture spans, with every band counted alike."""
    covariance = np.tensordot(1 / bands.power, bands.spectra, 1)
    return int(np.linalg.matrix_rank(covariance, hermitian=True, rtol=_ROUNDING))


def _differs_by_band(bands: Bands) -> bool:
    """Whether the spatial covariance changes shape over frequency by more than chance."""
    size = bands.spectra.shape[1]
    spectra = bands.floored
    white = np.linalg.solve(np.tensordot(1 / bands.power, spectra, 1), spectra)
    white *= size / np.einsum("bmm->b", white)[:, None, None]
    statistic = bands.count * (np.einsum("bmn,bnm->b", white, white) - size).sum()  # John's test
    freedom = (len(white) - 1) * (size * (size + 1) / 2 - 1)
    return bool(statistic > freedom + 5 * np.sqrt(2 * freedom))


def _count(fitter: Fitter, bands: Bands) -> tuple[Fit, dict[str, Any]]:
    """Add sources while the evidence grows. Accept the count if no further source could hide."""
    size = bands.spectra.shape[1]
    best, gain = columns.search(fitter, bands, 1), None
    for n_sources in range(1, min(size * (size + 1) // 2, 3 * size) + 1):
        larger = columns.search(fitter, bands, n_sources + 1, best.model.mixing)
        if (step := larger.evidence() - best.evidence()) < _WORTH or fitter.spent:
            break
        best, gain = larger, step
    # The evidence can charge more for a source than it gains, even where the fit shows it.
    shows = best.cost - larger.cost > _SEEN + larger.model.order / 2  # chance gives ½ nat a lag
    margin = _SQUARE if n_sources == size else _WORTH
    loses = step < -margin and not (shows or fitter.spent)
    unseen = _unseen_share(fitter, bands, best) if loses else 1.0
    if unseen > _MAY_HIDE or fitter.spent:  # a fit that is cut short absorbs nothing
        likely = n_sources + (step >= _WORTH and n_sources <= size)  # the search was cut short
        raise CountUnsettled(
            f"The data do not settle the number of sources: it may be {likely}, but their "
            f"spectra do not rule out another count; give {option('n_sources')}.",
            likely,
        )
    return best, {"count_evidence": gain, "unseen_share": unseen}


def _unseen_share(fitter: Fitter, bands: Bands, found: Fit) -> float:
    """The share of imagined further sources that a model of the present count would absorb.

    Each has a random column, and a log spectrum that blends those of the sources found.
    """
    rng, model = fitter.rng, found.model
    size, n_sources = model.mixing.shape
    bands = found.prior.coarse(bands)
    spectra, _ = model.spectra(bands)
    mixed = model.mixing * spectra.T[:, None] @ model.mixing.T + np.diag(np.exp(model.noise))

    def misfit(spectra: np.ndarray) -> float:
        """The nats by which the best model near `model` falls short of reproducing `spectra`."""
        data = replace(bands, spectra=spectra)
        perfect = data.count * (2 * np.log(np.einsum("bmm->bm", data.roots)) + 1).sum()
        return fitter.fit(data, model, found.prior, ROUGH).cost - perfect

    limit = misfit(mixed) + _SEEN
    blends = np.exp(rng.dirichlet(np.full(n_sources, 0.5), _PROBES) @ np.log(spectra))
    unseen = 0
    for spectrum, column in zip(blends, rng.standard_normal((_PROBES, size)), strict=True):
        extra = np.multiply.outer(spectrum, np.outer(column, column) / (column @ column))
        unseen += int(misfit(mixed + extra) < limit)
    return unseen / _PROBES
