"""The typed config of a sweep. Hydra rejects unknown keys and wrong types against it."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Signals:
    """What a trial draws."""

    kind: str = "ar"  # ar, speech or sparse
    n_sensors: int | None = None
    n_sources: int | None = None
    n_samples: int = 5000
    snr: float | None = None  # dB; null is no noise
    mixing_error: float | None = None  # dB, (45) of Liu et al.; null gives methods the true matrix
    matrix: str = "random"  # or liu_fig6, luengo_11, luengo_12
    min_angle: float = 5.0  # degrees between the columns of a random matrix
    min_norm: float = 1.0  # their norms are uniform from this to 1
    source_order: int = 10  # ar
    path: str | None = None  # speech: a folder of audio; null is the shipped clips
    rate: int = 16000  # speech, Hz
    sparsity: Any = 0.75  # sparse: the share of zeros, or a list with one per source
    amplitudes: str = "gaussian"  # sparse: or laplace


@dataclass
class Sweep:
    """What varies, and how it is drawn."""

    name: str = "sweep"
    task: str = "separate"  # or identify: for the methods that can do both
    axis: str = "signals.snr"  # any key, such as order or method.NAME.OPTION; or size
    points: list[Any] = field(default_factory=list)
    by: dict[str, Any] = field(default_factory=dict)  # key of signals -> values, a panel each
    measures: list[str] = field(default_factory=lambda: ["sir", "sdr", "sar", "nmse"])
    figure: str = "curves"  # or waveforms, scatter
    excerpt: int = 0  # samples of each trial's signals to store, for those two figures


@dataclass
class Config:
    """A whole run."""

    sweep: Sweep = field(default_factory=Sweep)
    signals: Signals = field(default_factory=Signals)
    methods: list[str] = field(default_factory=list)  # names of files in method/
    method: dict[str, Any] = field(default_factory=dict)  # NAME -> changes to its file
    order: int = 3  # K of AR-Kalman
    frame: int | None = None  # its frame length, and the STFT length of nondisjoint
    filter_length: int = 1  # taps of distortion that the scores allow
    scorer: str = "ubss"  # or mir_eval, at filter_length=512
    trials: int = 100
    seed: int = 0
    n_jobs: int = -1
    out: str | None = None
    shards: int = 1
    shard: int | None = None
    retry_failed: bool = False
