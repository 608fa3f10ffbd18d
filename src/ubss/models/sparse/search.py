"""Choose the number of columns, and the kind of model, by the description length (6)."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from ubss.errors import CountUnsettled, option
from ubss.models.sparse import moves
from ubss.models.sparse.fit import Fit, fit, free_directions
from ubss.models.sparse.likelihood import SparseModel, products
from ubss.models.sparse.posterior import expect

_MAX_MOVES = 30
_MAX_WORK = 3e10  # products in all likelihoods; under ten seconds
_HEAVY_COLUMN = 10.0  # nats more for a column, as two levels only approximate heavy tails
_TAILS_FIRST = 50.0  # nats, on top of twice a new column's gain, for tails to go before it
_DISTINCT = 8.0  # nats by which the samples must prefer one angle of two columns to another
_RESOLVED = 5.0  # degrees


class Search:
    """A greedy search, up to `most` columns, on samples x (M, N) of about unit power.

    Each model is fitted in at most `steps` steps.
    """

    def __init__(self, x: np.ndarray, most: int, steps: int) -> None:
        self.x, self.features, self.most = x, products(x), most
        self.steps, self.work = steps, 0

    def fit(self, model: SparseModel, goal: float = -np.inf) -> Fit:
        """Fit one candidate, unless the search has taken too long."""
        if self.work > _MAX_WORK:
            raise CountUnsettled(
                f"The search for sparse sources had not settled at {len(model)} columns, and would "
                f"take minutes; give a shorter recording or a smaller {option('n_sources')}."
            )
        found = fit(model, self.x, goal=goal, steps=self.steps)
        self.work += len(found.trace) * model.work * self.x.shape[1]
        return found

    def explore(self, model: SparseModel) -> Fit:
        """Add and remove columns while that shortens the description."""
        return self._descend(model, self._grow, self._shrink)

    def settle(self, model: SparseModel) -> Fit:
        """As `explore`, and also choose between the paper's model and the wider ones."""
        return self._descend(model, self._widen, self._shrink, self._tie)

    def resize(self, best: Fit, least: int, most: int) -> Fit:
        """The likeliest model near `best` with `least` to `most` columns, whatever it costs."""
        while len(best.model) > most:
            best = self.fit(self._smaller(best.model))
        while len(best.model) < least:
            best = max(map(self.fit, self._larger(best)), key=self.merit)
        return best

    def merit(self, found: Fit) -> float:
        """Minus the description length, in nats."""
        return found.likelihood - self._penalty(found.model)

    def gaussian_merit(self) -> float:
        """The same for one Gaussian, which is all that sources without sparsity add up to."""
        m, n = self.x.shape
        likelihood = -n / 2 * (np.linalg.slogdet(self.x @ self.x.T / n)[1] + m)
        return likelihood - m * (m + 1) / 4 * np.log(n)

    def _penalty(self, model: SparseModel) -> float:
        return free_directions(model).shape[1] / 2 * np.log(self.x.shape[1])

    def _descend(self, model: SparseModel, *kinds: Callable[[Fit], Fit | None]) -> Fit:
        """Make the first of these kinds of move that helps, until none does."""
        best = self.fit(model)
        for _ in range(_MAX_MOVES):
            if not (found := next(filter(None, (move(best) for move in kinds)), None)):
                break
            best = found
        return best

    def _better(self, best: Fit, start: SparseModel, margin: float = 0) -> Fit | None:
        """The fit from `start`, if it describes the samples more briefly than `best`."""
        goal = self.merit(best) + self._penalty(start) + margin + 1
        goal += _HEAVY_COLUMN * start.heavy * (len(start) - len(best.model))
        found = self.fit(start, goal=goal)
        return found if found.likelihood > goal else None

    def _first_sound(self, best: Fit, starts: Iterable[SparseModel]) -> Fit | None:
        """The first fit from `starts` that is better without the columns that are no sources.

        A new column can show that an old one was a part of another.
        """
        for start in starts:
            found = self._better(best, start)
            while found and (stray := self._stray(found)) is not None:
                found = self._better(best, moves.without(found.model, stray))
            if found:
                return found
        return None

    def _grow(self, best: Fit) -> Fit | None:
        return self._first_sound(best, self._larger(best)) if len(best.model) < self.most else None

    def _shrink(self, best: Fit) -> Fit | None:
        if (stray := self._stray(best)) is not None:
            return self.fit(moves.without(best.model, stray))
        return self._better(best, self._smaller(best.model)) if len(best.model) > 1 else None

    def _widen(self, best: Fit) -> Fit | None:
        """Add a column or heavy tails. Each can mimic the other; tails cost more time."""
        grown = self._grow(best)
        ratio, error = moves.kurtosis(best, self.x)
        if best.model.heavy or ratio < 1 + error:
            return grown
        margin = 2 * (self.merit(grown) - self.merit(best)) + _TAILS_FIRST if grown else 0
        return self._better(best, replace(best.model, heavy=True, tied=False), margin) or grown

    def _tie(self, best: Fit) -> Fit | None:
        """In strong noise, two close columns show only as one that is active too often."""
        if best.model.tied:
            return None
        starts = [best.model, moves.split(best)] if len(best.model) < self.most else [best.model]
        return self._first_sound(best, map(moves.tied, starts))

    def _larger(self, best: Fit) -> Iterator[SparseModel]:
        if born := moves.birth(best.model, self.x, self.features):
            yield born
        yield moves.split(best)

    def _smaller(self, model: SparseModel) -> SparseModel:
        return max((moves.without(model, j) for j in range(len(model))), key=self._likelihood)

    def _stray(self, found: Fit) -> int | None:
        """A column that is no source: it serves a click or two, or may be parallel to another.

        The paper's model counts by activity too, so under it two columns are one only if they
        are clearly closer than `_RESOLVED`.
        """
        model = found.model
        if len(model) == 1:
            return None
        if model.activity.min() * self.x.shape[1] < 3:
            return int(model.activity.argmin())
        parallel = self._likelihood(moves.at_angle(model, 0))
        rival = found.likelihood - _DISTINCT
        if model.tied:
            rival = max(rival, self._likelihood(moves.at_angle(model, _RESOLVED)) + _DISTINCT)
        return moves.closest_pair(model)[0] if parallel > rival else None

    def _likelihood(self, model: SparseModel) -> float:
        return expect(model.table, self.features)[0]
