"""Speech and music in a panned mix: the local Gaussian model, and its Wiener filter.

In each time-frequency bin, source q is Gaussian with a variance v_q of its own (Duong, Vincent
and Gribonval, 2010). Given the variances, the best estimate is ŝ = V Aᵀ (A V Aᵀ + N)⁻¹ x.

1. Start from equal variances, and update the filter and the variances in turn.
2. With the learned prior, let its passes improve that estimate.
"""

from dataclasses import dataclass, replace
from threading import Lock
from typing import Any

import numpy as np
from scipy.fft import next_fast_len

from ubss.dsp.blocks import Blocks
from ubss.dsp.jit import kernel
from ubss.dsp.stft import istft, stft
from ubss.identification.single_source import refine_columns
from ubss.mixing import Matrix
from ubss.models.linear import Linear
from ubss.models.spectral import learned, priors
from ubss.models.spectral.calibration import MAX_WINDOW, calibrate, root_hann
from ubss.models.spectral.pooling import BAND, NOISE_MARGIN, UPDATES, settle, usual_hop
from ubss.models.spectral.wiener import Sensors
from ubss.preprocess.checks import check_count
from ubss.separator import Separator, State
from ubss.stored import stored

_BLOCK, _STEP, _MARGIN = 200, 4, 8  # hops: a block, the least one, and the context on each side
_TILE = 384  # bins that are fitted together; more would spill the cache that the cores share
_SETTLED = 0.02  # relative change of the standard deviations in an update
_SAMPLED = 8  # one frame in so many shows that change
_HOP_SECONDS, _HOP_WINDOWS = 0.016, 0.32  # the learned prior's hop, and that in sparsest windows
_START = 4  # updates before the learned prior, which gains nothing from more
_LOCK = Lock()  # blocks run side by side, and all report on their convergence


def local_gaussian(
    x: np.ndarray,
    mixing: np.ndarray,
    *,
    noise_var: float | None = None,
    refine: bool = False,
    rate: float | None = None,
    prior: str = "local",
    window: int | None = None,
    iterations: int = UPDATES,
    passes: int | None = None,
) -> Separator:
    """Fit to x (M, N), whose sources are sparse in time-frequency.

    Parameters
    ----------
    mixing : (M, Q).
    noise_var : variance of each channel's white noise. None estimates one for each channel.
    refine : first move each column to the direction of its source in x, keeping its norm and sign.
    rate : samples per second, for the learned prior. Without it, x shows the time scale.
    prior : "local", "learned" (trained on speech), or "auto" for whichever serves x better.
    window : of step 1, in samples. None takes 1.4 times the one that makes x sparsest.
    iterations : updates of the variances in step 1. The learned prior takes four at most.
    passes : of the learned prior. None makes all five, and fewer are quicker.

    References
    ----------
    Duong, Vincent and Gribonval, "Under-determined reverberant audio source separation using a
    full-rank spatial covariance model", 2010. A panned source's covariance has rank one.
    """
    check_count("iterations", iterations, 1, 1000)
    passes = priors.count_passes(prior, passes)
    facts = calibrate(x)
    if window is None:
        hop = usual_hop(facts)
    else:
        hop = round(check_count("window", window, 16, MAX_WINDOW) / 4)
    diagnostics: dict[str, Any] = {}
    if refine:
        mixing, diagnostics["columns_moved_degrees"] = refine_columns(x, mixing, facts)
    noise = facts.noise if noise_var is None else np.full(len(x), noise_var / facts.level**2)
    diagnostics["noise_var"] = (noise * facts.level**2).tolist()
    if not noise.any() and np.linalg.matrix_rank(mixing) == mixing.shape[1]:
        # The filter is then this inverse, whatever the variances.
        return Linear(
            mixing=Matrix(mixing), diagnostics=diagnostics, unmixing=np.linalg.pinv(mixing)
        )
    diagnostics["windows"] = [4 * hop]
    local = LocalGaussian(
        mixing=Matrix(mixing),
        diagnostics=diagnostics,
        sensors=Sensors.of(mixing, facts.level, NOISE_MARGIN * noise),
        hop=hop,
        iterations=iterations,
    )
    wanted = _HOP_SECONDS * rate if rate else _HOP_WINDOWS * facts.window
    frame = 4 * next_fast_len(round(np.clip(wanted, 8, MAX_WINDOW / 4)), real=True)
    trained = replace(local, iterations=min(iterations, _START), passes=passes, frame=frame)
    return priors.choose(prior, local, trained, x, frame)


@stored
@dataclass(frozen=True, kw_only=True)
class LocalGaussian(Separator):
    """The filter of `sensors`, with a window of four times `hop` samples.

    The learned prior makes `passes`, with frames of `frame` samples.
    """

    sensors: Sensors
    hop: int
    iterations: int
    passes: int = 0
    frame: int = 0

    @property
    def blocks(self) -> Blocks:
        if self.passes:
            return learned.blocks(self.frame)
        return Blocks(_BLOCK * self.hop, _STEP * self.hop, _MARGIN * self.hop, _MARGIN * self.hop)

    def separate(self, x: np.ndarray, state: State) -> np.ndarray:
        x, hop = self.sensors.observe(x), self.hop
        window = root_hann(4 * hop)
        spectra = stft(x, window, hop)
        tiles = np.array_split(spectra, max(spectra.shape[2] // _TILE, 1), axis=2)
        means, squares = zip(*map(self._settled, tiles), strict=True)
        moved, sizes = np.sqrt(np.sum(squares, axis=0))
        changes = moved / (sizes + 1e-6)
        with _LOCK:
            trace = state["trace"] = np.maximum(changes, state.get("trace", 0)).tolist()
            state["diagnostics"] = {"iterations": self.iterations, "trace": trace}
            if not self.passes:
                state["diagnostics"]["converged"] = trace[-1] < _SETTLED
        sources = istft(np.dstack(means), window, hop, x.shape[1])
        sources = learned.improve("panned", self.passes, self.frame, self.sensors, x, sources)
        return self.sensors.gains * sources

    def _settled(self, spectra: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The means (Q, T, F) in spectra (R, T, F), and squared norms (2, iterations).

        Those are of each update's change to the standard deviations, and of its result.
        """
        spectra = np.ascontiguousarray(spectra)
        variances = np.ones((len(self.sensors.gains), *spectra.shape[1:]), np.float32)
        deviations = variances[:, ::_SAMPLED].copy()
        squares = [
            _follow(settle(self.sensors, spectra, variances, 1, BAND), deviations)
            for _ in range(self.iterations)
        ]
        return self.sensors.filter(spectra, variances)[0], np.transpose(squares)


@kernel
def _follow(variances: np.ndarray, deviations: np.ndarray) -> tuple[float, float]:
    """Renew the `deviations` of the sampled frames. Returns Σ change² and Σ deviation²."""
    moved = total = 0.0
    for q in range(len(deviations)):
        for t in range(deviations.shape[1]):
            new, old = variances[q, _SAMPLED * t], deviations[q, t]
            change = size = np.float32(0)
            for f in range(len(old)):
                deviation = np.sqrt(new[f])
                change, size, old[f] = change + (deviation - old[f]) ** 2, size + new[f], deviation
            moved, total = moved + float(change), total + float(size)
    return moved, total
