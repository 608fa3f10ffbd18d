"""The data of one trial.

Each random stream derives from the seed, the trial number and its purpose alone. A trial draws
its sources, matrix, noise and matrix error once, and the sweep points only scale the last two.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ubss.experiment.schema import Signals
from ubss.signals import mixing as mixtures
from ubss.signals.ar import ARModel, ar_sources
from ubss.signals.sparse import sparse_sources
from ubss.signals.speech import Corpus, load_corpus, speech_sources

# name -> (matrix, taps per source)
MATRICES = {
    "liu_fig6": (mixtures.LIU_FIG6, (1,) * 5),
    "luengo_11": (mixtures.LUENGO_11, (1,) * 3),
    "luengo_12": (mixtures.LUENGO_12, mixtures.LUENGO_12_LENGTHS),
}
_SOURCES, _MATRIX, _NOISE, _MATRIX_ERROR, METHOD_STREAM = range(5)


@dataclass(frozen=True)
class Observation:
    """What a method may see at one sweep point: x (M, N), Â (M, D) and the noise variance."""

    x: np.ndarray
    mixing: np.ndarray
    noise_var: float


def corpus_of(signals: Signals) -> Corpus:
    """The speech that `signals` draws from."""
    return load_corpus(signals.path, signals.rate, signals.n_samples / signals.rate)


class Scene:
    """One trial's truth: `sources` (Q, N), `mixing` (M, D), `lengths` and, for AR sources, `ar`.

    All arrays are read-only, so that no method changes what the next one gets.
    """

    def __init__(self, signals: Signals, seed: int, trial: int) -> None:
        self.signals, self.seed, self.trial = signals, seed, trial
        self.mixing, self.lengths = self._draw_matrix()
        self.sources, self.ar = self._draw_sources()
        self.clean = mixtures.mix(self.mixing, self.sources, self.lengths)
        _freeze(self.mixing, self.sources, self.clean, *(self.ar or ()))

    def stream(self, purpose: int) -> np.random.Generator:
        """A fresh generator for one purpose of this trial."""
        return np.random.default_rng([self.seed, self.trial, purpose])

    def observe(self, snr: float | None, mixing_error: float | None) -> Observation:
        """The mixture at `snr` dB, with a matrix that is wrong by `mixing_error` dB."""
        x, mixing, noise_var = self.clean, self.mixing, 0.0
        if snr is not None:
            per_channel = self.signals.kind != "sparse"
            x, noise_var = mixtures.add_noise(x, self._noise, snr, per_channel=per_channel)
        if mixing_error is not None:
            white = self.stream(_MATRIX_ERROR).standard_normal(mixing.shape)
            mixing = mixtures.perturb(mixing, white, mixing_error)
        _freeze(x, mixing)
        return Observation(x, mixing, noise_var)

    @cached_property
    def _noise(self) -> np.ndarray:
        return self.stream(_NOISE).standard_normal(self.clean.shape)

    def _draw_matrix(self) -> tuple[np.ndarray, tuple[int, ...]]:
        signals = self.signals
        if signals.matrix in MATRICES:
            matrix, lengths = MATRICES[signals.matrix]
            return matrix.copy(), lengths
        assert signals.n_sensors and signals.n_sources
        rng = self.stream(_MATRIX)
        unit = mixtures.random_mixing(rng, signals.n_sensors, signals.n_sources, signals.min_angle)
        return unit * rng.uniform(signals.min_norm, 1, signals.n_sources), (1,) * signals.n_sources

    def _draw_sources(self) -> tuple[np.ndarray, ARModel | None]:
        signals, rng, count = self.signals, self.stream(_SOURCES), len(self.lengths)
        if signals.kind == "ar":
            return ar_sources(rng, count, signals.n_samples, signals.source_order)
        if signals.kind == "speech":
            return speech_sources(rng, corpus_of(signals), count), None
        sparse = sparse_sources(rng, count, signals.n_samples, signals.sparsity, signals.amplitudes)
        return sparse, None


def _freeze(*arrays: np.ndarray) -> None:
    for array in arrays:
        array.flags.writeable = False
