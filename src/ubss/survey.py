"""What a bounded excerpt shows of a prepared recording, before any method is fitted."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ubss.dsp.excerpt import pieces
from ubss.dsp.resampling import decimate, oversampling
from ubss.errors import Declined, option
from ubss.models.ar.cross_spectrum import has_lines, is_stationary
from ubss.models.families import held_out_fit
from ubss.models.independent.count import lively_rank, signal_rank
from ubss.models.independent.noise import removable_noise
from ubss.models.independent.views import LIVELY, Views
from ubss.models.spectral.choice import in_room
from ubss.preprocess.delays import measure_delays
from ubss.preprocess.lags import find_lags

METHODS = {"coloured": "ar_ml", "varying": "local_gaussian", "sparse": "bernoulli_gaussian"}
ENOUGH = 4  # dimensions, from which components that are not quite sources are still of use
_SAMPLES, _VALUES, _STRETCH = 2**16, 2**19, 2**15
_LEAST_SAMPLES = 64
_KEPT, _COARSEST = 2**14, 12  # the least samples that a lower rate leaves, and its largest step
_SPIKY = 1.7  # times a Gaussian's kurtosis
_COLOURED = 0.7  # the median power of the bands, over their mean
_WORTH = 1.5  # dB
_UNDIRECTED = 0.08  # nats of held-out fit of the single samples
_SLIGHT, _DIFFUSE = 0.05, 0.12  # the most that a studio mix's delays measure, and a live room's
_FAR = 512  # samples
_AUDIO = 4000  # Hz


@dataclass(frozen=True)
class Survey:
    """The survey of x (M, N). Each part is worked out when it is first asked for.

    x has one sample for every `step` of a recording at `rate`.
    """

    x: np.ndarray
    rate: float | None = None
    step: int = 1

    @cached_property
    def excerpt(self) -> np.ndarray:
        """Pieces (M, n) from all over x."""
        return pieces(self.x, min(_SAMPLES, _VALUES // len(self.x)))

    @cached_property
    def views(self) -> Views:
        """All principal components of the excerpt."""
        return Views.of(self.excerpt)

    @cached_property
    def signal(self) -> Views:
        """Those that are not plainly noise, or the steady background of a sound."""
        views = self.views.strongest(signal_rank(self.views))
        return views if self.x.shape[1] < _LEAST_SAMPLES else views.strongest(lively_rank(views))

    @property
    def _narrow(self) -> "Survey":
        return self._slower or self

    @cached_property
    def _slower(self) -> "Survey | None":
        """The survey of a sound at the lowest rate that holds it, if that is lower.

        At a high rate, most bands of a sound are empty, and a frame is too short to show a note.
        """
        most = min(self.x.shape[1] // _KEPT, _COARSEST)
        if self.step > 1 or most < 2 or (step := min(most, oversampling(self.excerpt))) < 2:
            return None
        slower = Survey(decimate(self.x, step), self.rate, step)
        return slower if slower.is_sound else None

    @cached_property
    def fits(self) -> dict[str, float]:
        """Each family's held-out fit, the best first."""
        if self.x.shape[1] < _LEAST_SAMPLES:
            return {"coloured": 0.0}
        # One source has no direction to predict, unless it is against the noise.
        seen = self._narrow
        found = held_out_fit(seen.signal if len(seen.signal) > 1 else seen.views)
        return dict(sorted(found.items(), key=lambda each: -each[1]))

    @cached_property
    def family(self) -> str:
        """The family that fits best. Notes that recur give each band a direction, but they vary."""
        best = next(iter(self.fits))
        varies = best == "coloured" and self.is_sound and not is_stationary(self._narrow.excerpt)
        return "varying" if varies else best

    @cached_property
    def bursts(self) -> bool:
        """Whether x is coloured, and far spikier than a Gaussian by Mardia's kurtosis."""
        rank, energy = len(self.signal), np.sum(self.signal.samples**2, axis=0)
        spiky = np.mean(energy**2) > _SPIKY * rank * (rank + 2)
        if not spiky or self.x.shape[1] < _LEAST_SAMPLES:
            return False
        powers = self.signal.bands.covariances.trace(axis1=1, axis2=2)
        return bool(np.median(powers) < _COLOURED * powers.mean())

    @cached_property
    def lines(self) -> bool:
        """Whether most of the power lies in spectral lines."""
        return has_lines(self._narrow.excerpt) and not self.bursts

    def is_noisy(self, mixing: Any, noise_var: float | None) -> bool:
        """Whether a filter would gain much on the inverse of `mixing` (M, Q), with Q ≤ M."""
        return removable_noise(self.views, mixing, noise_var) > _WORTH

    @cached_property
    def delayed(self) -> bool:
        """Whether there are delays or reverberation between the channels.

        The held-out fit of a room misses long lags, and is weak on white or short recordings.
        """
        least = _SLIGHT if self.is_sound else 0
        return self._room_fits or self._delays > least or bool(self._lags.any())

    @cached_property
    def is_sound(self) -> bool:
        """Whether x is like speech or music, in which whole bands come and go."""
        if (self.rate or _AUDIO) < _AUDIO or self.x.shape[1] < _LEAST_SAMPLES:
            return False
        views = self._narrow.views.strongest(ENOUGH)
        weights = np.sum(views.columns**2, axis=0)
        powers = views.cells.covariances.diagonal(axis1=1, axis2=2) @ (weights / weights[0])
        if views.swings(powers) <= LIVELY:
            return False
        # Heartbeats swing too, but their samples show directions, and their rate is low.
        best, directed = next(iter(self.fits)), self.fits["sparse"] >= _UNDIRECTED
        return best == "varying" or not directed or (best == "coloured" and bool(self.rate))

    @property
    def is_field(self) -> bool:
        """Whether x is like an ECG or EEG, whose sources turn and travel as if delayed."""
        audio = (self.rate or 0) >= _AUDIO or self.is_sound
        if audio or self.x.shape[1] < _LEAST_SAMPLES:
            return False
        if len(self.views) >= ENOUGH:
            return self.family != "sparse" or self.bursts
        return self.family == "coloured" and (self.bursts or self.rate is not None)

    @property
    def in_a_room(self) -> bool:
        """Whether x is sound with delays that are short enough for `full_rank`."""
        if not (self.is_sound and self.delayed) or np.abs(self._lags).max() >= _FAR:
            return False
        # A room's model misses both long reverberation and long delays, which measure more.
        return self._room_fits or self._delays <= _DIFFUSE

    def refuse_delays(self, but_for_fields: bool = False) -> None:
        """Refuse to describe a recording that has delays by one matrix."""
        if not self.delayed or (but_for_fields and self.is_field):
            return
        lags, m = self._narrow.step * self._lags, np.abs(self._lags).argmax()
        lag = f"about {lags[m]}" if self._slower else lags[m]
        seen = f" (channel {m + 1} lags channel 1 by {lag} samples)" if abs(lags[m]) > 1 else ""
        raise Declined(
            f"The recording has delays or reverberation between its channels{seen}, so one matrix "
            f"would give wrong sources; use {option('convolutive=True')} if they are sparse in "
            "time, the method full_rank without a matrix for speech and music, or "
            f"{option('allow_delays=True')} to go on regardless."
        )

    @cached_property
    def _room_fits(self) -> bool:
        """A recording that is white and steady has no clusters of directions to fit."""
        varied = self.x.shape[1] >= _LEAST_SAMPLES and bool(self.views.varied)
        return varied and in_room(self._heard)

    @cached_property
    def _delays(self) -> float:
        return measure_delays(self._heard)

    @cached_property
    def _lags(self) -> np.ndarray:
        return find_lags(self._heard)

    @cached_property
    def _heard(self) -> np.ndarray:
        """Where delays are sought: all of a sound, whose sources take turns, or else a stretch."""
        x = self._narrow.x
        start = max(0, (x.shape[1] - _STRETCH) // 2)
        stretch = x[:, start : start + _STRETCH]
        return x if self.is_sound or not stretch[:, ::64].any(axis=0).all() else stretch
