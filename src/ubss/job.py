"""One call of `ubss.fit` or `ubss.identify`, and how a method is run on it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from ubss.errors import Declined, option
from ubss.mixing import Matrix, Taps
from ubss.models.independent.slow import are_sources, share_out
from ubss.preprocess import checks, validation
from ubss.preprocess.gaps import bridged
from ubss.preprocess.prepare import Ready, prepare
from ubss.preprocess.prepared import Prepared
from ubss.recovery.own import Own
from ubss.registry import RECOVERY, Method
from ubss.results import Identification
from ubss.separator import Progress, Separator

BLIND_SAMPLES = 256
_CLIPPED = 0.02  # of the samples


@dataclass(frozen=True)
class Job:
    """A recording x (M, N), the matrix if one is given, and the other keywords of `ubss.fit`.

    `distorted` says that so much of x is clipped that the distortion can pass for a source.
    """

    x: np.ndarray
    mixing: np.ndarray | None = None
    lengths: tuple[int, ...] = ()
    n_sources: int | None = None
    noise_var: float | None = None
    refine: bool = False
    convolutive: bool = False
    allow_delays: bool = False
    rate: float | None = None
    distorted: bool = False
    options: dict[str, Any] = field(default_factory=dict)
    report: Progress = lambda share: None

    def prepared(self) -> tuple["Job", Ready]:
        """The same job on the prepared channels, and the preparation."""
        # One variance for all channels says that they share their units.
        attempt = partial(prepare, self.x, self.mixing, equalise=not self.noise_var)
        ready, blind = attempt(), self.mixing is None  # a given matrix hands all drift back
        if blind and ready.drift.size and are_sources(ready.drift, ready.x, self.n_sources):
            ready = attempt(keep_slow=True)
        mixing = None if self.mixing is None else ready.preparation.forward @ self.mixing
        self.report(0.05)
        distorted = ready.facts.get("clipped", 0) > _CLIPPED * self.x.shape[1]
        return replace(self, x=ready.x, mixing=mixing, distorted=distorted), ready

    def identify(self, record: Method, options: dict[str, Any] | None = None) -> Identification:
        """Run an identification method."""
        if record.prepared:
            checks.require_samples(self.x, BLIND_SAMPLES, "finding the mixing matrix")
        if self.convolutive and "convolutive" not in record.takes:
            raise Declined(f"{record.name} cannot group taps into sources; use bernoulli_gaussian.")
        found = record.function(self.x, **self._arguments(record, options or {}))
        if not isinstance(found, Identification):
            found = Identification(validation.check_mixing(found, len(self.x))[0])
        return replace(found, method=record.name)

    def check(self, record: Method) -> None:
        """Refuse a recovery method that cannot do what is asked, before any work."""
        record.arguments(self.options)
        if self.refine and "refine" not in record.takes:
            able = [name for name, each in RECOVERY.items() if "refine" in each.takes]
            raise ValueError(
                f"{record.name} cannot refine a matrix; use auto or {', '.join(able)}, or drop "
                f"{option('refine=True')}."
            )
        if self.convolutive and "lengths" not in record.takes:
            raise Declined(
                f"{record.name} cannot separate convolutive mixtures; use bernoulli_gaussian."
            )

    def recover(self, record: Method, found: Identification | None = None) -> Separator:
        """Fit a recovery method, with the matrix that was given or `found`."""
        self.check(record)
        job = replace(self, mixing=found.mixing, lengths=found.lengths) if found else self
        arguments = job._arguments(record, self.options, estimated=self.mixing is None)
        matrix: Any = job.mixing
        if record.own:
            mixing = Taps(matrix, job.lengths) if max(job.lengths) > 1 else Matrix(matrix)
            function: Callable[..., Any] = partial(record.own, **arguments)
            separator: Separator = Own(mixing=mixing, name=record.name, function=function)
        else:
            separator = record.function(self.x, matrix, **arguments)
        if not found:
            return separator
        facts = {"method": found.method, **found.diagnostics}
        shared = {key: facts.pop(key) for key in ("auto", "stability", "notes") if key in facts}
        return noted(separator, shared | {"identification": facts})

    def recover_as_it_is(
        self, record: Method, ready: Ready, found: Identification | None
    ) -> Separator:
        """Fit one of the papers' methods. Only gaps are bridged, and offsets removed."""
        preparation = ready.preparation.offset_only()
        if np.isnan(np.vdot(x := self.x, x)):
            x = np.hstack([*bridged([x], preparation.habits, [])])
        if found:
            found = replace(found, mixing=ready.preparation.back @ found.mixing)
        inner = replace(self, x=preparation.apply(x)).recover(record, found)
        return self.wrap(inner, ready._replace(preparation=preparation))

    def wrap(self, inner: Separator, ready: Ready) -> Prepared:
        """A separator of the prepared channels, as one of this job's own."""
        preparation, matrix = ready.preparation, inner.mixing.matrix
        mixing: Any = preparation.restore(inner.mixing)
        if matrix is not None and self.mixing is not None and not self.refine:
            mixing = replace(mixing, matrix=self.mixing)
        slow = self._share_of_drift(matrix, ready) if preparation.window else None
        keeps_drift = slow is not None or not preparation.window
        diagnostics = merged(ready.described(keeps_drift), inner.diagnostics)
        if "noise_var" in diagnostics and not preparation.keeps_channels:
            noise = np.broadcast_to(diagnostics["noise_var"], len(preparation.forward))
            diagnostics["noise_var"] = (preparation.back**2 @ noise).tolist()
        return Prepared(
            mixing=mixing, diagnostics=diagnostics, inner=inner, preparation=preparation, slow=slow
        )

    def _share_of_drift(self, matrix: np.ndarray | None, ready: Ready) -> np.ndarray | None:
        """What (Q, R) gives the sources their drift: all under a given matrix, else their own."""
        if matrix is None or self.convolutive:
            return None
        if self.mixing is not None:
            return np.linalg.pinv(matrix)
        return share_out(ready.drift, ready.x, matrix) if ready.drift.size else None

    def _arguments(self, record: Method, options: dict[str, Any], **more: Any) -> dict[str, Any]:
        offered = {name: value for name, value in vars(self).items() if name != "options"}
        return record.arguments(options, **offered, **more)


def noted(separator: Separator, facts: dict[str, Any]) -> Separator:
    """`separator` with more diagnostics."""
    return replace(separator, diagnostics=merged(facts, separator.diagnostics))


def merged(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    """Both sets of diagnostics, with the "notes" of one after those of the other."""
    return first | second | {"notes": [*first.get("notes", ()), *second.get("notes", ())]}
