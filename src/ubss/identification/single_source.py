"""Count speech and music sources, and find their columns, from where each sounds alone.

Like DEMIX (Arberet, Gribonval and Bimbot, 2010), it trusts a patch of the spectrogram as far as its
covariance has rank one.

1. Find the purest patches, each with a direction and a spread.
2. Climb to the peaks of their density, and rank the peaks by the valleys between them.
3. Count the peaks before the last clear gap in that evidence.
4. Add the next peaks that own some bins once the mixture is separated with them, and any hum.
"""

from itertools import combinations

import numpy as np

from ubss.errors import CountUnsettled, Declined, option
from ubss.models.ar.cross_spectrum import has_lines, is_stationary
from ubss.models.spectral.calibration import Calibration, calibrate
from ubss.models.spectral.hum import with_hum
from ubss.models.spectral.patches import find_patches
from ubss.models.spectral.peaks import Peaks, find_peaks
from ubss.models.spectral.quiet import with_quiet
from ubss.results import Identification

# Levels of evidence. Chance peaks in speech seldom pass the first. Those of instruments that share
# partials, which are slight, seldom pass the second, and hardly ever the third.
_SOURCE, _NOTABLE, _CERTAIN = 3.2, 8.0, 15.0
_FAINT = 0.08  # of the typical evidence, which false peaks in clean music grow with
_GAP = 2.0  # the weakest source's evidence over that of the peaks after it
_SLIGHT = 0.05  # a slight peak has less than this part of an equal share of the patches
_STEREO = 1.55  # stereo asks this much more, as mixed patches lie on one circle with the peaks
_IN_PLANE = np.radians(0.3)
_LEFT_OVER, _LOAD = 0.15, 0.1  # of the whitened covariance, and of a channel's power in whitening
_HINT = 2.5  # evidence that suffices where a given column says that there is a source
_FARTHEST = np.radians(45)  # that a given column moves


def single_source(
    x: np.ndarray, *, n_sources: int | None = None, distorted: bool = False
) -> Identification:
    """Find the columns (M, Q) of x (M, N), and Q unless `n_sources` gives it.

    Columns have unit norm and a positive largest entry, and the surest comes first. The diagnostics
    hold the evidence for each, and for the peaks that were passed over. No quiet source is sought
    if x is `distorted` by clipping, which looks like one.

    References
    ----------
    Arberet, Gribonval and Bimbot, "A robust method to count and locate audio sources in a
    multichannel underdetermined mixture", IEEE Trans. Signal Processing 58, 2010.
    """
    facts = calibrate(x)
    patches = find_patches(x, facts)
    peaks = find_peaks(patches, n_sources or 0)
    given, notes = n_sources is not None, []
    if n_sources is None:
        n_sources = plain = _count(peaks)
        _require_change(facts, n_sources)
        if not distorted:
            peaks, n_sources = with_quiet(peaks, n_sources, patches, facts)
        if n_sources > plain:
            notes.append(
                f"The count is not sharp: {plain} sources stand out, and the rest is so quiet that "
                f"it may be chance. Give {option('n_sources')} if you know it."
            )
        peaks, n_sources = with_hum(peaks, n_sources, facts.excerpt)
        _require_span(peaks.columns[:, :n_sources], facts)
    columns, evidence, _ = peaks
    if n_sources > len(evidence):
        raise Declined(
            f"{option('n_sources')} is {n_sources}, but sources sound alone in only "
            f"{len(evidence)} directions; ask for fewer, or use another method if they are not "
            "speech or music."
        )
    if given and (faint := np.count_nonzero(evidence[:n_sources] < _HINT)):
        notes.append(
            f"Of the {n_sources} sources, {faint} never stand out alone in time and frequency, so "
            "their directions are guesses and the sources may still be mixed."
        )
    diagnostics = {
        "evidence": evidence[:n_sources].tolist(),
        "evidence_passed_over": evidence[n_sources:].tolist(),
        "notes": notes,
    }
    return Identification(columns[:, :n_sources].copy(), diagnostics=diagnostics)


def count_faint(found: Identification) -> int:
    """How many columns that `single_source` `found` could be chance. Half of them are refused."""
    faint = sum(each < _SOURCE for each in found.diagnostics["evidence"])
    if 2 * faint >= found.n_sources:
        raise Declined(
            f"Of the {found.n_sources} sources, {faint} never stand out alone in time and "
            "frequency, so their directions do not show; give the mixing matrix."
        )
    return faint


def refine_columns(
    x: np.ndarray, mixing: np.ndarray, facts: Calibration
) -> tuple[np.ndarray, list[float]]:
    """`mixing` (M, Q) turned to the directions found in x (M, N), and the angles in degrees.

    Each column keeps its norm and sign. One that no direction matches stays as it is.
    """
    from scipy.optimize import linear_sum_assignment  # slow to import

    columns, evidence, _ = find_peaks(find_patches(x, facts), 0)
    wanted = np.arange(len(evidence)) < mixing.shape[1]
    columns = columns[:, evidence >= np.where(wanted, _HINT, _CERTAIN)]
    norms = np.linalg.norm(mixing, axis=0)
    cosines = (mixing / norms).T @ columns
    angles = np.arccos(np.minimum(np.abs(cosines), 1))
    refined, moved = mixing.copy(), np.zeros(len(norms))
    for q, k in zip(*linear_sum_assignment(np.minimum(angles, _FARTHEST) ** 2), strict=True):
        if angles[q, k] < _FARTHEST:
            refined[:, q] = np.copysign(norms[q], cosines[q, k]) * columns[:, k]
            moved[q] = angles[q, k]
    return refined, np.degrees(moved).tolist()


def _count(peaks: Peaks) -> int:
    """The number of peaks before the last gap in the evidence that follows a credible peak.

    Instruments that share a partial in phase make false peaks, which are slight and come in crowds.
    So a peak that is not certain must stand clear of all later ones together, and be no sum of two.
    """
    columns, evidence, shares = peaks
    evidence = evidence * ((evidence >= _CERTAIN) | ~_are_sums(columns, evidence))
    caution = _STEREO if len(columns) == 2 else 1
    slight = shares * np.arange(1, len(shares) + 1) < caution * _SLIGHT
    # What is this much fainter than the surest peaks is left to the search for quiet sources.
    typical = np.vdot(evidence, evidence) / (evidence.sum() + 1e-30)
    least = min(_FAINT * typical, _CERTAIN)
    credible = evidence >= np.maximum(np.where(slight, _NOTABLE, caution * _SOURCE), least)
    following = np.append(evidence, 0)[1:]
    rest = evidence.sum() - evidence.cumsum()
    rivals = np.where(evidence >= _CERTAIN, following * (following >= least), rest)
    gaps = np.flatnonzero(credible & (evidence >= _GAP * rivals))
    if not len(gaps):
        raise CountUnsettled(
            "No source stands out alone in time and frequency, as speech and music do, so the "
            f"sources cannot be counted; give {option('n_sources')}, or use another method."
        )
    count = int(gaps[-1]) + 1
    if following[count - 1] >= max(_NOTABLE, least):
        raise CountUnsettled(
            f"The recording does not settle whether it has {count} or {count + 1} sources; "
            f"give {option('n_sources')}.",
            likely=count + 1,
        )
    return count


def _are_sums(columns: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    """Which `columns` (M, K) lie in the plane of two certain ones, unless those all share one."""
    certain, sums = columns[:, evidence >= _CERTAIN], np.zeros(len(evidence), bool)
    if certain.shape[1] > 2 and np.linalg.matrix_rank(certain, 10 * _IN_PLANE) > 2:
        for pair in combinations(certain.T, 2):
            along = np.linalg.qr(np.transpose(pair))[0].T @ columns
            sums |= 1 - np.sum(along**2, axis=0) < _IN_PLANE**2
    return sums


def _require_change(facts: Calibration, count: int) -> None:
    """Refuse to count steady coloured noises: some lead a band, and others never sound alone."""
    if is_stationary(facts.excerpt) and not has_lines(facts.excerpt):
        raise CountUnsettled(
            "The recording is as steady as coloured noise, so its sources cannot be counted as "
            f"speech or music are. It has at least {count}; give {option('n_sources')}, or use "
            "second_order.",
            likely=count,
        )


def _require_span(columns: np.ndarray, facts: Calibration) -> None:
    """Refuse a count if `columns` (M, Q) leave out a source that never sounds alone.

    The covariance of uncorrelated sources is a weighted sum of their columns' outer products.
    """
    x, noise = facts.excerpt, np.diag(facts.noise)
    covariance = x @ x.T / x.shape[1]
    whitening = np.linalg.inv(np.linalg.cholesky(covariance + 4 * noise + _LOAD * np.eye(len(x))))
    products = np.array([np.outer(each, each).ravel() for each in (whitening @ columns).T]).T
    both = (whitening @ [covariance - noise, np.eye(len(x))] @ whitening.T).reshape(2, -1).T
    left, rumble = (both - products @ np.linalg.lstsq(products, both)[0]).T
    if columns.shape[1] >= len(x):  # no spare sensor measures the noise, whatever its colour
        left -= rumble * max(left @ rumble, 0) / (rumble @ rumble + 1e-12)
    if np.linalg.norm(left) > _LEFT_OVER:
        count = columns.shape[1]
        raise CountUnsettled(
            f"The {count} directions found leave some of the recording's power unexplained, so "
            f"there may be more sources; give {option('n_sources')}.",
            likely=count + 1,
        )
