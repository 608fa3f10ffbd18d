"""What fitting a recovery method gives: parameters, and a way to separate one block with them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ubss.dsp.blocks import Blocks, map_blocks
from ubss.errors import Declined
from ubss.mixing import Mixing
from ubss.results import Separation

State = dict[str, Any]
Form = Callable[[np.ndarray], np.ndarray]
Progress = Callable[[float], None]


@dataclass(frozen=True, kw_only=True)
class Separator(ABC):
    """A fitted method. A subclass is a `@stored` dataclass of arrays and plain values.

    Attributes
    ----------
    mixing : how the sources reach the sensors, as given, refined or found.
    diagnostics : what the fit measured, as plain values that JSON can hold.
    """

    mixing: Mixing
    diagnostics: dict[str, Any] = field(default_factory=dict)

    @property
    @abstractmethod
    def blocks(self) -> Blocks:
        """How a recording is cut for `separate`."""

    @property
    def bridges_gaps(self) -> bool:
        """Whether `stream` and `whole` take NaN for a missing value."""
        return False

    @abstractmethod
    def separate(self, x: np.ndarray, state: State) -> np.ndarray:
        """The estimate (..., n) from one block with its context, x (M, n), which stays as it is.

        `state` is empty at a recording's start. If `blocks.ordered`, it carries what the next block
        needs, and under "diagnostics" what the blocks so far have measured.
        """

    def stream(
        self, chunks: Iterable[np.ndarray], form: Form, state: State, *, live: bool
    ) -> Iterator[np.ndarray]:
        """`form` of the estimates of a recording that arrives in chunks (M, n)."""

        def work(x: np.ndarray) -> np.ndarray:
            estimate = self.separate(x, state)
            if not np.isfinite(estimate.sum()):
                raise Declined("The method gave NaN or infinity on this recording; use another.")
            return form(estimate)

        return map_blocks(work, chunks, self.blocks, live=live)

    def whole(
        self, x: np.ndarray, form: Form, state: State, progress: Progress | None = None
    ) -> np.ndarray:
        """`form` of the estimate of all of x (M, N)."""
        n_samples, done = x.shape[1], 0
        for block in self.stream([x], form, state, live=False):
            if block.shape[-1] == n_samples:
                found = block.astype(float, copy=False)
            else:
                found = found if done else np.empty((*block.shape[:-1], n_samples))
                found[..., done : done + block.shape[-1]] = block
            done += block.shape[-1]
            if progress:
                progress(done / n_samples)
        return found

    def run(self, x: np.ndarray) -> Separation:
        """Separate all of x (M, N), which is taken as valid."""
        state: State = {}
        sources = self.whole(x, self.mixing.sources, state)
        diagnostics = self.diagnostics | state.get("diagnostics", {})
        return Separation(sources, self.mixing.matrix, self.mixing.lengths, "", diagnostics)
