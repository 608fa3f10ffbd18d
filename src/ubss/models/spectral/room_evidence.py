"""How likely it is that so many clusters are just the sources of a room.

Each cluster is separated and described by a few numbers. From those, a small network rates whether
it is *spare*, as a part of another source or its reverberation is, and whether it *hides* a second
source. The network is trained by ``training/count.py`` on simulated rooms with known counts.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy  # which loads scipy.optimize when it is first used

from ubss.models.spectral import hermitian as h
from ubss.models.spectral.counting import Sources
from ubss.models.spectral.room_fit import Start

_BANDS, _LOW = 15, 8  # of about 250 Hz that are looked at, and those in which echoes show best
_USUAL = 0.05  # a margin near which the count is decided
_NEVER = 0.002  # a probability that is as good as 0

Weights = dict[str, np.ndarray]


class Chances(NamedTuple):
    """The probabilities that there are fewer sources than clusters, as many, and more."""

    fewer: float
    same: float
    more: float


def chances(evidence: np.ndarray, above: Chances | None, weights: Weights) -> Chances:
    """Those of clusters with this `evidence` (Q, D), if each is spare or hides one on its own.

    `above` are the chances of one cluster more, if those were worth a fit.
    """
    hidden = np.tanh(inputs(evidence, above) @ weights["first"] + weights["first_bias"])
    rates = np.logaddexp(0, hidden @ weights["second"] + weights["second_bias"])
    none_spare, none_hidden = np.exp(-rates.sum(axis=0)).tolist()
    return Chances(1 - none_spare, none_spare * none_hidden, none_spare * (1 - none_hidden))


def inputs(evidence: np.ndarray, above: Chances | None) -> np.ndarray:
    """What the network sees of each cluster, (Q, D + 1)."""
    enough = above.same + above.more if above else 0
    return np.pad(evidence, ((0, 0), (0, 1)), constant_values=np.log(enough + _NEVER))


def describe(sources: Sources, start: Start) -> np.ndarray:
    """The evidence (Q, D) on each of the `sources`, which `start` has separated."""
    width = start.analysis.band // 3
    bins = np.s_[..., : _BANDS * width]
    sizes = np.sqrt(start.fitted.variances[bins])
    covariances = h.regular(start.fitted.room.covariances[bins], 0)
    (count, n_frames, _), m = sizes.shape, covariances.shape[1]
    loudness = sizes.reshape(count, n_frames, _BANDS, width).sum(axis=3)
    spectrum = sizes.sum(axis=1)
    power, size = np.einsum("qtf,qtf->q", sizes, sizes), spectrum.sum(axis=1)
    rank_one = np.einsum("qijf,qijf->qf", h.doubled(covariances), covariances) / m**2
    direction = [
        np.arcsinh(sources.margins / _USUAL),
        np.arcsinh(sources.dropped / _USUAL),
        sources.directness,
        sources.fits,
        np.average(rank_one, axis=1, weights=spectrum),
    ]
    positive = [
        count * power / power.sum(),
        count * (loudness.sum(axis=1) / loudness.sum(axis=(0, 1))).min(axis=1),
        # One voice is sparser than two, or than an echo: in all, within bands, and in its spectrum.
        power * sizes[0].size / size**2,
        np.einsum("qtb,qtb->q", loudness, loudness) / (power * width),
        np.mean(spectrum**2, axis=1) / spectrum.mean(axis=1) ** 2,
        np.diff(loudness, axis=1).clip(0).sum(axis=(1, 2)) / size,  # and it rises more
        count,
        n_frames,
        m,
    ]
    columns = [*direction, followed(loudness[..., :_LOW]), *map(np.log, positive)]
    return np.transpose(np.broadcast_arrays(*columns))


def followed(loudness: np.ndarray) -> np.ndarray:
    """How far each `loudness` (Q, T, bands) follows the best positive sum of the others, (Q,).

    That is their correlation. Taking turns is not following.
    """
    courses = (loudness - loudness.mean(axis=1, keepdims=True)).reshape(len(loudness), -1)
    units = (courses / np.linalg.norm(courses, axis=1, keepdims=True)).T
    left = [
        scipy.optimize.nnls(units * (np.arange(len(courses)) != q), unit)[1]
        for q, unit in enumerate(units.T)
    ]
    return np.sqrt(1 - np.square(left).clip(0, 1))


@cache
def shipped_weights() -> Weights:
    """The network that comes with ubss."""
    with np.load(Path(__file__).parent / "weights/count.npz") as file:
        return dict(file)
