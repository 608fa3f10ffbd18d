"""`separate` and `identify`: check the input, find the method and run it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ubss.core import checks
from ubss.core.results import Identification, Separation
from ubss.methods import IDENTIFICATION, IDENTIFIER, RECOVERY, keywords, load


def separate(
    x: ArrayLike,
    mixing: ArrayLike | None = None,
    *,
    method: str = "auto",
    n_sources: int | None = None,
    noise_var: float | None = None,
    refine: bool = False,
    convolutive: bool = False,
    lengths: Sequence[int] | None = None,
    **options: Any,
) -> Separation:
    """Recover the sources of ``x = mixing @ sources + noise``.

    Parameters
    ----------
    x : (M, N) mixture.
    mixing : (M, Q). Source q belongs to column q, at that column's scale and sign. Without it,
        the count and the matrix are estimated first.
    method : a name in `ubss.methods.RECOVERY`, or "auto" to choose from the data.
    n_sources : Q, where it is known and `mixing` is not.
    noise_var : noise variance per channel, in the units of x². None means unknown: the papers'
        methods then assume no noise, and the others estimate it.
    refine : take `mixing` as a first guess only.
    convolutive : each source reaches the sensors through several taps (sparse sources only).
    lengths : taps per source of a given convolutive `mixing`, whose columns go by source, then tap.
    **options : the method's own, such as ``order`` or ``stft``.
    """
    x = checks.check_mixture(x)
    _check_noise(noise_var)
    matrix = None if mixing is None else checks.check_mixing(mixing, len(x))
    checks.check_channels(x, matrix)
    function = load(RECOVERY, method)
    if refine:
        options["refine"] = True
    _check_options(function, options)
    diagnostics: dict[str, Any] = {}
    if matrix is None:
        found = identify(x, method=IDENTIFIER[method], n_sources=n_sources, convolutive=convolutive)
        matrix, lengths = found.mixing, found.lengths
        diagnostics["identification"] = {"method": found.method, **found.diagnostics}
    if lengths is not None and max(lengths) > 1:
        options["lengths"] = tuple(lengths)
    if "noise_var" in keywords(function):
        options["noise_var"] = noise_var
    result = function(x, matrix, **options)
    return replace(result, method=method, diagnostics=result.diagnostics | diagnostics)


def identify(
    x: ArrayLike,
    *,
    method: str = "auto",
    n_sources: int | None = None,
    convolutive: bool = False,
    **options: Any,
) -> Identification:
    """Count the sources of a mixture and estimate its matrix.

    Parameters
    ----------
    x : (M, N) mixture.
    method : a name in `ubss.methods.IDENTIFICATION`, or "auto" to choose from the data.
    n_sources : Q, where it is known.
    convolutive : group the columns into the taps of sources (sparse sources only).
    **options : the method's own, such as ``noise_var`` and ``lengths`` for "mdl".
    """
    x = checks.check_mixture(x)
    checks.check_channels(x, None)
    if n_sources is not None:
        checks.check_count("n_sources", n_sources, 1, checks.MAX_SOURCES)
    function = load(IDENTIFICATION, method)
    if convolutive:
        options["convolutive"] = True
    _check_options(function, options)
    return replace(function(x, n_sources=n_sources, **options), method=method)


def _check_noise(noise_var: object) -> None:
    if noise_var is not None and not (
        isinstance(noise_var, Real) and 0 <= float(noise_var) < np.inf
    ):
        raise ValueError(f"noise_var must be a number of at least 0, or None; got {noise_var!r}.")


def _check_options(function: Callable[..., Any], options: dict[str, Any]) -> None:
    if unknown := options.keys() - keywords(function):
        known = ", ".join(sorted(keywords(function))) or "none"
        raise ValueError(
            f"{function.__name__} has no option {min(unknown)!r}; its options are: {known}."
        )
