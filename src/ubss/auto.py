"""`method="auto"`: fit the model that predicts the recording best.

docs/methods.md follows these steps. `survey` ranks the families of sources by their held-out fit,
and `candidates` finds and checks a matrix. The inverse then separates wherever there are sensors
enough and little noise, and the best family's filter everywhere else.
"""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ubss import candidates, review
from ubss.errors import Declined, option
from ubss.job import BLIND_SAMPLES, Job, noted
from ubss.models.independent.noise import evident_noise
from ubss.recovery.ica import ica
from ubss.registry import IDENTIFICATION, RECOVERY
from ubss.results import Identification
from ubss.separator import Separator
from ubss.survey import METHODS, Survey

_REASONS = {
    "coloured": "sources with steady spectra predict the recording best",
    "varying": "the sources vary in time and frequency, like speech and music",
    "sparse": "sources that are sparse in time predict the recording best",
    "bursts": "the sources are coloured and come in bursts",
    "lines": "the sources hold steady tones",
    "linear": "there are sensors enough, and little noise that a filter could remove",
    "unsharp": "no model with a sharp count fits, and independent components need none",
    "room": "the recording has delays or reverberation, which one matrix does not explain",
    "taps": "the mixture is convolutive",
}
_TRAVELLING = (
    "The count is not sharp: the sources reach the sensors at different times, so each may fill "
    "several components."
)
_SPARSE = 0.45  # nats of held-out fit
_AGREEMENT = 15.0  # dB
_UNEQUAL = 2.0  # how far unequal noise in the sensors can overstate the harm of a filter


def fit(job: Job) -> tuple[str, Separator]:
    """The name of the method that suits a prepared job, and its fit."""
    survey = Survey(job.x, job.rate)
    if job.convolutive:
        found = identify(job, survey) if job.mixing is None else None
        return _recover(job, survey, _for_taps(survey), "taps", found)
    if not job.allow_delays:
        if job.mixing is None and not job.refine and survey.in_a_room:
            return _recover(job, survey, "full_rank", "room")
        survey.refuse_delays(but_for_fields=True)
    if job.mixing is not None:
        return _with_matrix(job, survey, job.mixing)

    found, linear = candidates.find(job, survey)
    job.report(0.7)
    if found.n_sources > len(survey.views):
        name, separator = _filter(job, survey, found)
        return name, review.sized(separator, survey.excerpt, _may_coincide(job, survey))
    sharp = linear is None or candidates.is_sharp(linear, job, survey)
    # AR models weigh the noise exactly, and give the inverse where there is none.
    if found.method == "second_order" or (sharp and survey.is_noisy(found.mixing, job.noise_var)):
        with suppress(Declined):
            return _denoise(job, survey, found)
    _with_prior(job, "ica").check(RECOVERY["ica"])
    if not linear:
        linear = ica(job.x, found.mixing, refine=True)
        # A stray event among spikes pulls at the components, but not at that method's columns.
        if found.method == "bernoulli_gaussian" and candidates.is_dependent(linear):
            return _invert(replace(job, refine=False), survey, found)
    checked = {key: found.diagnostics[key] for key in ("stability", "notes")}
    if not (sharp or candidates.is_dependent(linear)):
        checked["notes"] = [*checked["notes"], _TRAVELLING]
    why = _why(survey, "linear" if sharp else "unsharp")
    return "ica", replace(linear, diagnostics=linear.diagnostics | checked | why)


def identify(job: Job, survey: Survey | None = None) -> Identification:
    """The matrix of a prepared job, by the identification method that suits it."""
    survey = survey or Survey(job.x, job.rate)
    if job.convolutive:
        found, reason = job.identify(IDENTIFICATION[_for_taps(survey)]), "taps"
    else:
        if not job.allow_delays:
            survey.refuse_delays(but_for_fields=True)
        found, linear = candidates.find(job, survey)
        reason = survey.family
        if linear:
            reason = "linear" if candidates.is_sharp(linear, job, survey) else "unsharp"
        elif found.n_sources > len(survey.views) and _may_coincide(job, survey):
            # Only a separation shows whether a source is faint.
            trial = replace(job, x=survey.excerpt, options={"prior": "local"})
            sized = review.sized(_filter(trial, survey, found)[1], survey.excerpt, True)
            notes = {"notes": sized.diagnostics["notes"]}
            found = replace(found, diagnostics=found.diagnostics | notes)
    return replace(found, diagnostics=found.diagnostics | _why(survey, reason))


def _may_coincide(job: Job, survey: Survey) -> bool:
    """Whether the count may include the sums of harmonics or of the tails of pulses."""
    return not (job.n_sources or survey.is_sound) and (survey.lines or survey.bursts)


def _with_matrix(job: Job, survey: Survey, mixing: Any) -> tuple[str, Separator]:
    if np.linalg.matrix_rank(mixing / np.linalg.norm(mixing, axis=0)) < mixing.shape[1]:
        return _filter(job, survey)
    if job.refine:
        try:
            mixing = ica(survey.excerpt, mixing, refine=True).mixing.matrix
        except Declined:
            return _filter(job, survey)
    if job.x.shape[1] >= BLIND_SAMPLES and survey.is_noisy(mixing, job.noise_var):
        return _denoise(job, survey)
    return _invert(job, survey)


def _invert(job: Job, survey: Survey, found: Identification | None = None) -> tuple[str, Separator]:
    return _recover(job, survey, "ica" if job.refine else "pseudo_inverse", "linear", found)


def _denoise(
    job: Job, survey: Survey, found: Identification | None = None
) -> tuple[str, Separator]:
    """The filter for a matrix that has an inverse, or that inverse if the filter removes signal.

    A method takes for noise what its model cannot describe, such as the edges of a square wave.
    It is then told the noise that the inverse shows.
    """
    name, separator = _filter(job, survey, found)
    if job.noise_var is not None:
        return name, separator
    noise = evident_noise(survey.views, np.asarray(separator.mixing.matrix))
    if not noise or review.harm(separator, job.x, noise) < 1:
        return name, separator
    name, separator = _filter(replace(job, noise_var=noise), survey, found)
    if review.harm(separator, job.x, noise) > _UNEQUAL:
        return _invert(job, survey, found)
    return name, separator


def _filter(job: Job, survey: Survey, found: Identification | None = None) -> tuple[str, Separator]:
    """Fit the best family's recovery method, with the matrix that was given or `found`."""
    matrix: Any = found.mixing if found else job.mixing
    family, enough = survey.family, matrix.shape[1] <= len(matrix)
    recover = partial(_recover, job, survey, found=found)
    # Against noise, neighbouring samples help more than the sparsity of single ones.
    if survey.bursts and family != "varying" and (enough or survey.fits["sparse"] < _SPARSE):
        return recover(METHODS["varying"], "bursts")
    if family == "coloured" and survey.lines:
        # AR models are the more exact, but can give a whole line to the wrong sources.
        safe = recover(METHODS["varying"], "lines")
        with suppress(Declined):
            exact = recover(METHODS["coloured"], "lines")
            return exact if _agree(safe[1], exact[1], job.x[:, : review.PROBE]) else safe
        return safe
    try:
        return recover(METHODS[family], family)
    except Declined:  # too many sources for the family's own method
        if family != "sparse" or job.refine:
            return recover(METHODS["varying"], family)
        return recover("pseudo_inverse" if enough else "mln", family)


def _agree(first: Separator, second: Separator, x: np.ndarray) -> bool:
    """Whether both find much the same sources in x (M, N)."""
    a, b = first.run(x).sources, second.run(x).sources
    shares = (np.vecdot(a - b, a - b) + 1e-300) / (np.vecdot(a, a) + 1e-300)
    return bool(np.mean(10 * np.log10(shares)) < -_AGREEMENT)


def _for_taps(survey: Survey) -> str:
    if survey.family == "varying":
        raise Declined(
            "Convolutive separation needs sources that are sparse in time, but these look like "
            f"speech or music; drop {option('convolutive=True')}, or name the method "
            "bernoulli_gaussian to try it regardless."
        )
    return METHODS["sparse"]


def _recover(
    job: Job, survey: Survey, name: str, reason: str, found: Identification | None = None
) -> tuple[str, Separator]:
    return name, noted(_with_prior(job, name).recover(RECOVERY[name], found), _why(survey, reason))


def _with_prior(job: Job, name: str) -> Job:
    """A method with a learned prior judges that itself, and one without needs no ``"local"``."""
    if "prior" in RECOVERY[name].options:
        return replace(job, options={"prior": "auto"} | job.options)
    return replace(job, options=dict(o for o in job.options.items() if o != ("prior", "local")))


def _why(survey: Survey, reason: str) -> dict[str, Any]:
    return {"auto": {"reason": _REASONS[reason], "held_out_fit": survey.fits}}
