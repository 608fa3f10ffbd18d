"""Turn a method's output into rows of the store."""

from math import log10, nan
from typing import Any

import numpy as np

from ubss.experiment.call import Output
from ubss.experiment.data import Scene
from ubss.metrics.matrix import matrix_error, same_structure

# A row is (key, trial, seconds) and then these.
Scored = tuple[Any, ...]  # status, source, four source scores, five matrix scores
_NO_SOURCE = (nan,) * 4


def unscored(task: str, scene: Scene, status: str) -> list[Scored]:
    """The rows of a method that failed or declined."""
    sources = range(len(scene.sources)) if task == "separate" else [None]
    return [(status, q, *_NO_SOURCE, *_matrix_scores(Output(), scene)) for q in sources]


def score(output: Output, scene: Scene, scorer: Any, x: np.ndarray, blind: bool) -> list[Scored]:
    """One row per true source, or one row if the method recovers none."""
    matrix = _matrix_scores(output, scene)
    if output.sources is None:
        return [("ok", None, *_NO_SOURCE, *matrix)]
    estimate = match(output.sources, scene.sources, x) if blind else output.sources
    s = scorer().score(estimate)
    sar = s.sar
    if len(output.sources) < len(sar):  # a channel has no artifacts, but a miss must not raise SAR
        _, found, _ = _assign(output.sources, scene.sources)
        sar = np.where(np.isin(np.arange(len(sar)), found), sar, s.sdr)
    columns = s.sir.tolist(), s.sdr.tolist(), sar.tolist(), s.nmse.tolist()
    return [(*row, *matrix) for row in zip(s.status, range(len(s.status)), *columns, strict=True)]


def match(estimate: np.ndarray, reference: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Put blind estimates (any count, N) in the order and scale of `reference` (Q, N).

    A wrong count costs score. A source left without an estimate gets the first channel of x. A
    surplus estimate is added, reversed in time, to the source it is most like, so that its energy
    counts as distortion.
    """
    likeness, rows, columns = _assign(estimate, reference)
    matched = np.tile(x[0], (len(reference), 1))
    matched[rows] = estimate[columns]
    for surplus in np.setdiff1d(np.arange(len(estimate)), columns):
        matched[likeness[:, surplus].argmax()] += estimate[surplus, ::-1]
    energy = np.einsum("qn,qn->q", matched, matched)
    gain = np.einsum("qn,qn->q", matched, reference) / np.where(energy > 0, energy, 1)
    return gain[:, None] * matched


def _assign(estimate: np.ndarray, reference: np.ndarray) -> tuple[np.ndarray, ...]:
    """Squared correlations (Q, count), and the references and estimates that are paired by them."""
    from scipy.optimize import linear_sum_assignment

    energy = np.einsum("qn,qn->q", estimate, estimate)
    likeness = (reference @ estimate.T) ** 2 / np.maximum(
        np.einsum("qn,qn->q", reference, reference)[:, None] * energy, np.finfo(float).tiny
    )
    return likeness, *linear_sum_assignment(likeness, maximize=True)


def _matrix_scores(output: Output, scene: Scene) -> tuple[Any, ...]:
    """True and found column counts, whether the structure is right, and both errors in dB."""
    true_count = scene.mixing.shape[1]
    if output.mixing is None:
        bound = nan if output.bound is None else _decibels(output.bound)
        return true_count, None, None, bound, nan
    true, found = scene.mixing, output.mixing
    if scene.signals.kind != "sparse":  # only sources of unit variance fix the columns' norms
        true, found = _unit_columns(true), _unit_columns(found)
    error = matrix_error(true, found)
    right = same_structure(true, scene.lengths, found, output.lengths)
    return true_count, found.shape[1], right, _decibels(error.squared), _decibels(error.unsquared)


def _unit_columns(matrix: np.ndarray) -> np.ndarray:
    norms = np.linalg.norm(matrix, axis=0)
    return matrix / np.where(norms > 0, norms, 1)


def _decibels(ratio: float) -> float:
    return 10 * log10(max(ratio, 1e-30))
