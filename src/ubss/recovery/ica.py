"""Independent component analysis, for at least as many sensors as sources.

The sources may be peaked, flat or skewed (Pham and Garat, 1997), or Gaussian with
different spectra or spectrograms (Pham and Cardoso, 2001). Each pair of them is separated by
whichever of these tells the two apart. docs/sensors.md describes the method.
"""

import numpy as np

from ubss.dsp.excerpt import pieces
from ubss.errors import Declined
from ubss.mixing import Matrix
from ubss.models.independent import count
from ubss.models.independent.newton import solve
from ubss.models.independent.views import Views
from ubss.models.linear import Linear
from ubss.preprocess import checks
from ubss.recovery.pseudo_inverse import pseudo_inverse

_VALUES = 2**21  # of the excerpt that is fitted
_LEAST_SAMPLES = 128
_ITERATIONS = 100


def ica(
    x: np.ndarray,
    mixing: np.ndarray | None = None,
    *,
    n_sources: int | None = None,
    refine: bool = False,
    iterations: int = _ITERATIONS,
    seed: int = 0,
) -> Linear:
    """Fit an unmixing matrix to x (M, N).

    Parameters
    ----------
    mixing : (M, Q), which is just inverted unless `refine` is set. Without it, the columns found
        have unit norm and a positive largest entry, and the strongest source comes first.
    n_sources : Q. None keeps every component that is not weak white Gaussian noise.
    refine : start from `mixing`. Its columns keep their order, signs and norms.
    iterations : the most Newton steps.
    seed : of the random start.

    Diagnostics
    -----------
    dependence : the evidence, in standard errors, that the components are not independent.
    gaussian : how many components are white and Gaussian. Two or more cannot be separated.
    converged, iterations, trace : the last lists the nats that each step gained.
    """
    checks.check_count("iterations", iterations, 4, 100_000)
    checks.check_count("seed", seed, 0, 2**32)
    if mixing is not None and not refine and mixing.shape[1] <= len(x):
        return pseudo_inverse(x, mixing)
    checks.require_samples(x, _LEAST_SAMPLES, "ica")
    return fit_views(Views.of(pieces(x, _VALUES // len(x))), mixing, n_sources, iterations, seed)


def fit_views(
    views: Views,
    mixing: np.ndarray | None,
    n_sources: int | None,
    iterations: int = _ITERATIONS,
    seed: int = 0,
) -> Linear:
    """`ica` of an excerpt whose `views` are at hand, starting from `mixing` if there is one."""
    wanted = n_sources if mixing is None else mixing.shape[1]
    if (wanted or 0) > len(views):
        raise Declined(
            "ica separates at most as many sources as the recording has independent channels, "
            f"which is {len(views)} and not {wanted}; use the method auto."
        )
    # A blend of many sources looks like noise too, so a few weak components stay for now.
    views = views.strongest(wanted or count.signal_rank(views, least=3))
    start = np.random.default_rng(seed).standard_normal((len(views), len(views)))
    if mixing is not None:
        start = np.linalg.pinv(mixing) @ views.columns
    found = solve(views, start, iterations)
    rows, blank, noise = count.find_noise(views, found.unmixing)
    kept = ~noise | bool(wanted)
    if not kept.all():
        rows = _without_chance(rows[kept], found.curvature[kept][:, ~kept], views.samples.shape[1])
    columns, unmixing = views.columns @ np.linalg.pinv(rows), rows @ np.linalg.pinv(views.columns)
    order, gains = _arrangement(columns, mixing)
    diagnostics = {
        "dependence": count.dependence(views, rows),
        "gaussian": int(blank[kept].sum()),
        "converged": found.converged,
        "iterations": len(found.trace),
        "trace": found.trace,
    }
    return Linear(
        mixing=Matrix(columns[:, order] / gains),
        diagnostics=diagnostics | {"notes": _caveats(diagnostics, len(rows))},
        unmixing=gains[:, None] * unmixing[order],
    )


def _without_chance(rows: np.ndarray, curvature: np.ndarray, n_samples: int) -> np.ndarray:
    """The `rows` (Q, R) of the sources, with what chance drew from the weak components shrunk.

    `curvature` (Q, R − Q) is that of the sources against those components.
    """
    n_sources, chance = len(rows), np.sum(1 / (curvature - 1).clip(1e-3), axis=1) / n_samples
    drawn = np.sum(rows[:, n_sources:] ** 2, axis=1) + 1e-300
    rows[:, n_sources:] *= (1 - 4 * chance / drawn).clip(0)[:, None]
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def _arrangement(columns: np.ndarray, given: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The order (Q,) of `columns` (M, Q), and in that order the gains (Q,) of their sources."""
    norms = np.linalg.norm(columns, axis=0)
    if given is None:
        order = np.argsort(-norms)
        return order, np.copysign(
            norms[order], columns[np.abs(columns).argmax(axis=0)[order], order]
        )
    from scipy.optimize import linear_sum_assignment  # slow to import

    overlap = np.linalg.pinv(columns) @ given
    order = linear_sum_assignment(np.abs(overlap / np.linalg.norm(overlap, axis=0)).T, True)[1]
    signs = np.sum(columns[:, order] * given, axis=0)
    return order, np.copysign(norms[order] / np.linalg.norm(given, axis=0), signs)


def _caveats(diagnostics: dict, n_sources: int) -> list[str]:
    notes = []
    if diagnostics["dependence"] > count.SIGNIFICANT:
        notes.append(
            f"The count is not sharp: these {n_sources} components are as independent as one "
            "matrix can make them, but not wholly. A source may fill several of them, as a heart "
            "does, or there may be more sources than components."
        )
    if diagnostics["gaussian"] > 1:
        notes.append(
            f"{diagnostics['gaussian']} of the components are white and Gaussian, so nothing tells "
            "them apart and they may still be mixed."
        )
    if not diagnostics["converged"]:
        notes.append(f"The components had not settled after {diagnostics['iterations']} steps.")
    return notes
