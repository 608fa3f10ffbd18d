"""`separate` and `identify`: check the input, find the method and run it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ubss.auto import choose
from ubss.core import checks
from ubss.core.errors import Declined
from ubss.core.results import Identification, Separation
from ubss.core.screening import screen
from ubss.methods import IDENTIFICATION, IDENTIFIER, RECOVERY, keywords, load

# The papers' methods are not among these: they get the mixture exactly as it is given.
_SCREENED = {"auto", *IDENTIFIER, *IDENTIFIER.values()}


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
    allow_delays: bool = False,
    progress: Callable[[float], None] | None = None,
    **options: Any,
) -> Separation:
    """Recover the sources of ``x = mixing @ sources + noise``.

    "auto" and the methods it chooses among first remove the sensors' DC offsets, and refuse a
    recording with delays or reverberation.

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
    allow_delays : go on with the instantaneous model although the recording has delays.
    progress : called with the share of the work done, by the methods that work block by block.
    **options : the method's own, such as ``order`` or ``stft``.
    """
    x = checks.check_mixture(x)
    checks.check_noise(noise_var)
    matrix, lengths = _given_matrix(mixing, len(x), lengths, n_sources, refine, convolutive)
    convolutive = convolutive or max(lengths, default=1) > 1
    checks.check_channels(x, matrix)
    notes: dict[str, Any] = {}
    if method in _SCREENED:
        x, notes = screen(x, allow_delays=allow_delays or convolutive)
    if method == "auto":
        method, notes["auto"] = _choose(x, convolutive)
    function = load(RECOVERY, method)
    accepted = keywords(function)
    _check_options(function, options)
    if refine and "refine" not in accepted:
        raise ValueError(f"{method} cannot refine a matrix; use ar_ml or local_gaussian.")
    if convolutive and "lengths" not in accepted:
        raise Declined(f"{method} cannot separate convolutive mixtures; use bernoulli_gaussian.")
    if matrix is None:
        found = identify(
            x,
            method=IDENTIFIER.get(method, "auto"),
            n_sources=n_sources,
            convolutive=convolutive,
            allow_delays=allow_delays or method in _SCREENED,  # checked above
        )
        matrix, lengths = found.mixing, found.lengths
        notes["identification"] = {"method": found.method, **found.diagnostics}
    if max(lengths, default=1) > 1:
        options["lengths"] = lengths
    shared = {"noise_var": noise_var, "refine": refine, "progress": progress}
    result = function(x, matrix, **options, **{k: v for k, v in shared.items() if k in accepted})
    return replace(result, method=method, diagnostics=result.diagnostics | notes)


def identify(
    x: ArrayLike,
    *,
    method: str = "auto",
    n_sources: int | None = None,
    convolutive: bool = False,
    allow_delays: bool = False,
    **options: Any,
) -> Identification:
    """Count the sources of a mixture and estimate its matrix.

    Every method but "mdl" treats offsets and delays as `separate` does.

    Parameters
    ----------
    x : (M, N) mixture.
    method : a name in `ubss.methods.IDENTIFICATION`, or "auto" to choose from the data.
    n_sources : Q, where it is known.
    convolutive : group the columns into the taps of sources (sparse sources only).
    allow_delays : go on with the instantaneous model although the recording has delays.
    **options : the method's own, such as ``noise_var`` and ``lengths`` for "mdl".
    """
    x = checks.check_mixture(x)
    checks.check_channels(x, None)
    if n_sources is not None:
        checks.check_count("n_sources", n_sources, 1, checks.MAX_SOURCES)
    notes: dict[str, Any] = {}
    if method in _SCREENED:
        x, notes = screen(x, allow_delays=allow_delays or convolutive)
    if method == "auto":
        recovery, notes["auto"] = _choose(x, convolutive)
        method = IDENTIFIER[recovery]
    function = load(IDENTIFICATION, method)
    _check_options(function, options)
    if convolutive:
        if "convolutive" not in keywords(function):
            raise Declined(f"{method} cannot group taps into sources; use bernoulli_gaussian.")
        options["convolutive"] = True
    result = function(x, n_sources=n_sources, **options)
    return replace(result, method=method, diagnostics=result.diagnostics | notes)


def _choose(x: np.ndarray, convolutive: bool) -> tuple[str, dict[str, Any]]:
    method, why = choose(x)
    if not convolutive:
        return method, why
    if method == "local_gaussian":
        raise Declined(
            "Convolutive separation needs sources that are sparse in time, but these look like "
            "speech or music; name the method bernoulli_gaussian to try it regardless."
        )
    return "bernoulli_gaussian", why | {"reason": "the mixture is convolutive"}


def _given_matrix(
    mixing: ArrayLike | None,
    n_channels: int,
    lengths: Sequence[int] | None,
    n_sources: int | None,
    refine: bool,
    convolutive: bool,
) -> tuple[np.ndarray | None, tuple[int, ...]]:
    """The checked matrix and its taps per source, if the other arguments agree with them."""
    if mixing is None:
        if refine:
            raise ValueError("refine improves a given mixing matrix; give one, or drop refine.")
        if lengths is not None:
            raise ValueError("lengths describes a given mixing matrix; give one, or drop lengths.")
        return None, ()
    if convolutive and lengths is None:
        raise ValueError(
            "A convolutive mixing matrix needs the taps per source; give lengths, or in a matrix "
            "file the header source_1_tap_1, source_1_tap_2 and so on."
        )
    matrix, taps = checks.check_mixing(mixing, n_channels, lengths)
    if n_sources is not None and n_sources != len(taps):
        raise ValueError(
            f"{n_sources!r} sources were asked for, but the mixing matrix has {len(taps)}; "
            "give only one of the two."
        )
    return matrix, taps


def _check_options(function: Callable[..., Any], options: dict[str, Any]) -> None:
    if unknown := options.keys() - keywords(function):
        known = ", ".join(sorted(keywords(function))) or "none"
        raise ValueError(
            f"{function.__name__} has no option {min(unknown)!r}; its options are: {known}."
        )
