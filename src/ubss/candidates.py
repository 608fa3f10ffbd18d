"""The count and the matrix for `auto`: independent components, unless a family's method sees more.

The components are quick, and settle most recordings with sensors enough. A family's own
identification can find more sources than sensors, and noise does not bias its columns.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from ubss import review
from ubss.errors import CountUnsettled, Declined, option
from ubss.identification.single_source import count_faint
from ubss.job import BLIND_SAMPLES, Job
from ubss.models.independent.count import SIGNIFICANT
from ubss.models.linear import Linear
from ubss.models.sparse.tails import sharpened
from ubss.models.spectral.peaks import NEGLIGIBLE
from ubss.models.stability import angles
from ubss.preprocess.checks import require_samples
from ubss.recovery.ica import fit_views, ica
from ubss.results import Identification
from ubss.survey import ENOUGH, Survey

_REACH = {"coloured": 8, "varying": 16, "sparse": 6}  # dimensions in which identification is quick
_SILENT = 0.25  # nats of held-out fit, below which sources have heavy tails but no silences
_GAUSSIAN = 0.3  # excess kurtosis of a component
_LEFT_OUT = 0.01  # of the components' power
_ASTRAY = 30.0  # degrees among the components, which noise does not turn a column by

Ask = Callable[[str, int | None], Identification]  # a family, and the count or None


def find(job: Job, survey: Survey) -> tuple[Identification, Linear | None]:
    """The matrix of a prepared job, and its inverse if independent components gave it."""
    require_samples(job.x, BLIND_SAMPLES, "finding the mixing matrix")
    if (job.n_sources or 0) > len(survey.views):
        return _beyond_the_sensors(job, survey), None
    linear = fit_views(survey.views, None, job.n_sources)
    job.report(0.2)
    if found := _by_a_family(job, survey, linear):
        return found, None
    if linear.diagnostics["gaussian"] == len(linear.unmixing) > 1:
        raise CountUnsettled(
            "The recording is white Gaussian noise as far as it shows, and nothing tells such "
            f"sources apart, even with {option('n_sources')}; give the mixing matrix."
        )
    if survey.excerpt.shape[1] < job.x.shape[1]:
        linear = ica(job.x, n_sources=job.n_sources)
    return review.components(linear, job.x, not job.n_sources), linear


def is_sharp(linear: Linear, job: Job, survey: Survey) -> bool:
    """Whether the components of `linear` can be taken for the sources."""
    if (survey.delayed and not job.allow_delays) or _is_one_field(linear, survey):
        return False
    # Noise alone makes the components of speech and of spikes dependent.
    return not is_dependent(linear) or survey.is_sound or _has_silences(survey)


def _beyond_the_sensors(job: Job, survey: Survey) -> Identification:
    """The matrix when the count rules components out: the first sure one, or else the first.

    The families that the recording does not suggest are a last resort, if they fit at all.
    """
    refusals, unsure = [], list[Identification]()
    suggested = [*_families(survey, thorough=True), survey.family]
    for family in dict.fromkeys([*suggested, *survey.fits]):
        if family not in suggested and (unsure or survey.fits[family] <= 0):
            break
        try:
            found = _identify(job, survey, None, family, job.n_sources)
            if family == survey.family == "varying":  # in speech, a faint peak is a source too
                return found
            faint = family == "varying" and count_faint(found)
        except Declined as refusal:
            refusals.append(refusal)
            continue
        if not (faint or found.diagnostics["stability"]["unstable"]):
            return found
        if family in suggested:
            unsure.append(found)
    if unsure:
        return unsure[0]
    raise refusals[0]


def _by_a_family(job: Job, survey: Survey, linear: Linear) -> Identification | None:
    """What a family's identification finds, wherever that is better than `linear`."""
    if (survey.delayed and not job.allow_delays) or len(survey.signal) > _REACH[survey.family]:
        return None
    families = _families(survey)
    if _is_one_field(linear, survey) and survey.bursts:
        return None
    ask = partial(_identify, job, survey, _axes(survey, linear))
    suits, dependent = _suits(survey, linear), is_dependent(linear)
    # A faint speaker or train of spikes leaves no dependence to speak of, nor does a Gaussian.
    may_hide = survey.is_sound or (suits and "varying" not in families)
    if not job.n_sources and (dependent or may_hide):
        if found := _count(ask, survey, linear, job.distorted):
            return found if _holds(found, linear, survey) else None
        if dependent:
            return None
    # Noise biases the components' columns, and AR models tell like spectra apart better.
    better = dependent or survey.family == "coloured"
    if suits and (better or survey.is_noisy(linear.mixing.matrix, job.noise_var)):
        for family in families:
            with suppress(Declined):
                if _holds(found := ask(family, len(linear.unmixing)), linear, survey):
                    return found
    return None


def _count(ask: Ask, survey: Survey, linear: Linear, distorted: bool) -> Identification | None:
    """The first count that a family settles, unless it refuses and the components are no answer.

    A model that does not suit is believed only about what the components cannot hold.
    """
    size, rank, refusals = len(linear.unmixing), len(survey.views), []
    suits, dependent = _suits(survey, linear), is_dependent(linear)
    suited = _families(survey) if suits else []
    for family in _families(survey, thorough=dependent or survey.is_sound):
        try:
            found = ask(family, None)
        except review.Moving:
            raise
        except Declined as refusal:
            refusals.append((family, refusal, getattr(refusal, "likely", None) or 0))
            continue
        # Clipping cuts off the heavy tails that would show the sparse model's misfit.
        dense = family == "sparse" and (distorted or found.diagnostics["amplitudes"] != "Gaussian")
        if family in suited or (found.n_sources > rank and not dense):
            hinted = max(found.diagnostics.get("evidence_passed_over") or [0]) > NEGLIGIBLE
            unsure = distorted or (dependent and hinted and found.n_sources <= rank)
            return review.doubted(found) if unsure else found
    for family, error, likely in refusals:
        believed = suits or (family == "varying" and not survey.is_field)
        # One more Gaussian leaves little dependence. Several more mean that AR models misfit.
        hidden = family == "coloured" and likely == size + 1
        if believed and likely > rank and (dependent or hidden):
            raise error
    for family, _, likely in refusals:
        if family in suited and likely >= size:
            with suppress(Declined):
                return review.doubted(ask(family, size))
    spikes = _has_silences(survey) and not survey.bursts
    if suits and dependent and refusals and size == rank and (rank < ENOUGH or spikes):
        raise refusals[0][1]
    return None


def _identify(
    job: Job, survey: Survey, axes: np.ndarray | None, family: str, count: int | None
) -> Identification:
    x = job.x if axes is None else np.linalg.pinv(axes) @ job.x
    if family == "sparse" and survey.bursts:
        x = sharpened(x)
    found = review.identify(replace(job, x=x, n_sources=count), family, counted=not job.n_sources)
    return found if axes is None else replace(found, mixing=axes @ found.mixing)


def _axes(survey: Survey, linear: Linear) -> np.ndarray | None:
    """The principal axes (M, R) of the sources and two of noise, if those are fewer than all.

    Two axes of noise tell a method as much as sixty do, and cost far less.
    """
    columns = survey.views.columns
    size = max(len(survey.signal), len(linear.unmixing)) + 2
    return (columns / np.linalg.norm(columns, axis=0))[:, :size] if size < len(columns.T) else None


def _families(survey: Survey, thorough: bool = False) -> list[str]:
    """Those whose identification to try. Tones and bursts sound alone in time and frequency.

    So do many other coloured sources, such as carriers, which a `thorough` search allows for.
    """
    if survey.family == "sparse" and survey.bursts:
        return ["varying", "sparse"]
    if survey.family != "coloured":
        return [survey.family]
    if survey.lines or survey.bursts:
        return ["varying"]
    if not thorough:
        return ["coloured"]
    return ["varying", "coloured"] if survey.is_sound else ["coloured", "varying"]


def _suits(survey: Survey, linear: Linear) -> bool:
    """Whether the best family is a true model of the sources, and not just the least wrong."""
    if survey.family == "coloured":
        return survey.views.bands.varies and _is_gaussian(linear.unmixing @ survey.excerpt)
    return survey.views.cells.varies if survey.family == "varying" else _has_silences(survey)


def _holds(found: Identification, linear: Linear, survey: Survey) -> bool:
    """Whether the columns `found` span just the components, and include any independent ones."""
    columns = np.asarray(linear.mixing.matrix)
    images = columns @ linear.unmixing @ survey.views.columns
    if _outside(images, found.mixing).sum() > _LEFT_OUT * np.vdot(images, images):
        return False
    if (_outside(found.mixing, columns) > np.sum(found.mixing**2, axis=0) / 2).any():
        return False  # a column points into the noise
    if (
        found.n_sources < len(linear.unmixing)
        or is_dependent(linear)
        or found.method == "second_order"
    ):
        return True
    rows = linear.unmixing / np.linalg.norm(linear.unmixing @ survey.views.columns, axis=1)[:, None]
    return bool(angles(np.eye(len(rows)), rows @ found.mixing).min(axis=1).max() < _ASTRAY)


def _outside(vectors: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The power (K,) of each of `vectors` (M, K) outside the span of `columns` (M, Q)."""
    return np.sum((vectors - columns @ np.linalg.lstsq(columns, vectors)[0]) ** 2, axis=0)


def _is_one_field(linear: Linear, survey: Survey) -> bool:
    """Whether the direction turns with frequency, as a heart's does, and the components are linked.

    The parts of one heartbeat sound alone in turn, and each would be counted as a source.
    """
    turns = survey.is_field and survey.family == "coloured"
    return turns and len(linear.unmixing) >= ENOUGH and is_dependent(linear)


def _has_silences(survey: Survey) -> bool:
    return survey.family == "sparse" and survey.fits["sparse"] > _SILENT


def is_dependent(linear: Linear) -> bool:
    """Whether the components of `linear` are plainly not independent."""
    return linear.diagnostics["dependence"] > SIGNIFICANT


def _is_gaussian(y: np.ndarray) -> bool:
    """Whether most of the components (Q, N) are, by their kurtosis."""
    squares = (y - y.mean(axis=1, keepdims=True)) ** 2
    excess = np.mean(squares**2, axis=1) / squares.mean(axis=1) ** 2 - 3
    return bool(np.median(np.abs(excess)) < _GAUSSIAN)
