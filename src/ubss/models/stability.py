"""How far each source's direction moves between the earlier and the later part of a recording."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ubss.models.independent.views import Views, grouped

_PURE = 2e-3  # a cell with this share of its power off its main direction counts a quarter
_CLEARLY = 0.75  # the misfit of a path over that of two places
_STRAY = 0.02  # of the weight of a source, which may lie before it begins or after it ends
_REWEIGHTINGS = 5


class Sightings(NamedTuple):
    """The directions of a recording's cells or samples in order of time, each given to a source.

    Attributes
    ----------
    directions : (K, R) unit vectors among the principal components.
    weights : (K,) large where one source sounds alone.
    owners : (K,) the nearest source.
    units : (R, Q) the sources' own directions.
    columns : (M, R) take a direction back to the channels.
    """

    directions: np.ndarray
    weights: np.ndarray
    owners: np.ndarray
    units: np.ndarray
    columns: np.ndarray

    @classmethod
    def of(cls, views: Views, mixing: np.ndarray, in_time: bool) -> "Sightings":
        """Those of the sources of `mixing` (M, Q): in samples if `in_time`, and else in cells."""
        covariances = (grouped(views.samples[..., None]) if in_time else views.cells).covariances
        units = _units(np.linalg.lstsq(views.columns, mixing)[0]).astype(np.float32)
        pulls = (covariances.reshape(-1, len(units)) @ units).reshape(-1, *units.shape)
        owners = np.einsum("krq,rq->kq", pulls, units).argmax(axis=1)
        directions = _units(pulls[np.arange(len(pulls)), :, owners].T).T
        power = covariances.trace(axis1=1, axis2=2) + 1e-20
        impurity = 1 - np.sqrt(np.einsum("krs,krs->k", covariances, covariances)) / power
        weights = np.minimum(power / power.mean(), 1) / (impurity + _PURE) ** 2
        return cls(directions, weights.astype(float), owners, units, views.columns)

    def shifts(self) -> np.ndarray:
        """The degrees (Q,) between the halves of each source's own activity."""
        halves = np.empty((2, *self.units.shape))
        for q, unit in enumerate(self.units.T):
            directions, weights = self.directions[self.owners == q], self.weights[self.owners == q]
            late = np.cumsum(weights) - weights / 2 > weights.sum() / 2
            halves[..., q] = np.array([~late, late]) * weights @ directions + 1e-9 * unit
        return angles(*self.columns @ halves).diagonal()

    def moving(self) -> list[tuple[int, int]]:
        """The neighbours that one source on its way from one to the other would explain better."""
        cosines = np.abs(self.units.T @ self.units) - 2 * np.eye(self.units.shape[1])
        pairs = {(min(p, q), max(p, q)) for p, q in enumerate(cosines.argmax(axis=1).tolist())}
        return sorted(pair for pair in pairs if self._misfit_of_a_path(*pair) < _CLEARLY)

    def successions(self) -> list[tuple[int, int]]:
        """The pairs of which the first ends before the second begins, as if one source jumped."""
        spans = np.full((self.units.shape[1], 2), np.nan)
        for q in np.unique(self.owners):
            weights = np.cumsum(self.weights * (self.owners == q))
            spans[q] = np.searchsorted(weights, np.multiply([_STRAY, 1 - _STRAY], weights[-1]))
        return [(p, q) for p, q in np.argwhere(spans[:, 1:] < spans[:, 0]).tolist()]

    def _misfit_of_a_path(self, p: int, q: int) -> float:
        """That of a steady movement through the sightings of p and q, over that of two places."""
        times = np.flatnonzero((self.owners == p) | (self.owners == q))
        second, weights = self.owners[times] == q, self.weights[times]
        if second.all() or not second.any():
            return np.inf
        sign = np.copysign(1, self.units[:, p] @ self.units[:, q])
        way = sign * self.units[:, q] - self.units[:, p]
        directions = self.directions[times] * np.where(second, sign, 1)[:, None]
        places = (directions - self.units[:, p]) @ way / (way @ way)  # 0 at p, and 1 at q
        path = _misfit(places, times / len(self.owners), weights)
        return path / _misfit(places, 1.0 * second, weights)


def _misfit(values: np.ndarray, cause: np.ndarray, weights: np.ndarray) -> float:
    """The weighted absolute error of a robust straight line in `cause`, up to 1/2 for a value."""
    design, errors = np.array([np.ones(len(cause)), cause]), np.zeros(len(cause))
    for _ in range(_REWEIGHTINGS):
        weighted = design * weights / (errors**2 + 0.02)
        line = np.linalg.lstsq(weighted @ design.T, weighted @ values)[0]
        errors = np.abs(values - line @ design)
    return float(weights @ errors.clip(0, 0.5)) + 1e-30


def shifts_by_refitting(
    x: np.ndarray, mixing: np.ndarray, refit: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """The degrees (Q,) between the matrices that `refit` finds in the halves of x (M, N)."""
    from scipy.optimize import linear_sum_assignment  # slow to import

    first, second = (
        found[:, linear_sum_assignment(angles(mixing, found))[1]]
        for found in map(refit, np.array_split(x, 2, axis=1))
    )
    return angles(first, second).diagonal()


def angles(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The degrees (P, Q) between the lines along the columns of (M, P) and (M, Q)."""
    return np.degrees(np.arccos(np.abs(_units(first).T @ _units(second)).clip(0, 1)))


def _units(columns: np.ndarray) -> np.ndarray:
    return columns / (np.linalg.norm(columns, axis=0) + 1e-30)
