"""Sources drawn from a corpus: a folder of audio, or NPY, CSV and MAT files of any signals."""

import hashlib
from math import ceil
from pathlib import Path

import numpy as np

from ubss.dsp.resampling import resample
from ubss.experiment.builtin.drawn import Contents, Declaration
from ubss.experiment.memory import forget_with_the_rest, remembered
from ubss.experiment.schema import Signals
from ubss.files.recording import read_signals
from ubss.signals.listing import ARRAYS, AUDIO, list_files
from ubss.signals.speech import Corpus, load_corpus, speech_sources
from ubss.signals.stems import named_mixture, sums

_MAX_VALUES = 50_000_000  # of a larger corpus of arrays, a fixed sample of its files is used

forget_with_the_rest(load_corpus)


def _survey_corpus(signals: Signals) -> Contents:
    path, variable = signals.options["path"], signals.options.get("variable")
    n_sources, n_samples, rate = signals.n_sources, signals.n_samples, signals.rate
    assert n_sources and n_samples and rate
    if path is None or _holds_audio(path):
        found = _audio_clips(path, rate, n_samples)
        count, contents = len(found), Contents(found.digest, found.name)
    else:
        clips = _array_clips(path, variable, rate, n_samples)
        count, digest = len(clips), hashlib.sha256(clips.astype("<f4").data).hexdigest()[:16]
        contents = Contents(digest, f"{Path(path).name}, {count} clips")
    if n_sources > count:
        raise ValueError(
            f"The corpus has {count} usable clips of {n_samples} samples at {rate} Hz, too few for "
            f"{n_sources} sources; lower signals.n_sources or signals.n_samples."
        )
    return contents


@Declaration(_survey_corpus)
def speech(
    rng: np.random.Generator,
    n_sources: int,
    n_samples: int,
    path: str | None = None,
    *,
    rate: float = 16000,
) -> np.ndarray:
    """A `corpus` that is by default the shipped speech, at 16 kHz."""
    return corpus(rng, n_sources, n_samples, path, rate=rate)


@Declaration(_survey_corpus)
def corpus(
    rng: np.random.Generator,
    n_sources: int,
    n_samples: int,
    path: str | None,
    variable: str | None = None,
    *,
    rate: float,
) -> np.ndarray:
    """Different clips (Q, N) at `rate`, each with zero mean and unit power.

    `path` is a folder of audio, a folder of arrays or one file of arrays. `variable` names the
    array in NPZ and MAT files.
    """
    if path is None or _holds_audio(path):
        return speech_sources(rng, _audio_clips(path, rate, n_samples), n_sources)
    clips = _array_clips(path, variable, rate, n_samples)
    return clips[rng.permutation(len(clips))[:n_sources]]


@remembered
def _holds_audio(path: str) -> bool:
    """Corpora of speech keep transcripts and tables beside their audio, so audio comes first."""
    if not Path(path).exists():
        raise ValueError(f"The corpus '{path}' is not a folder or a file.")
    return Path(path).is_dir() and bool(list_files(Path(path), AUDIO))


def _audio_clips(path: str | None, rate: float, n_samples: int) -> Corpus:
    return load_corpus(path, round(rate), n_samples / (round(rate) or 1))  # it refuses a rate of 0


@remembered
def _array_clips(path: str, variable: str | None, rate: float, n_samples: int) -> np.ndarray:
    """The start (K, N) of each channel, unless it is short, flat, a sum of others or has gaps."""
    files = list_files(Path(path), ARRAYS) if Path(path).is_dir() else [("", path)]
    if not files:
        raise ValueError(f"The corpus {path} holds no audio, NPY, MAT, CSV, EDF or WFDB files.")
    clips: dict[bytes, np.ndarray] = {}
    for name, file in sorted(
        files, key=lambda entry: hashlib.sha256(ascii(entry[0]).encode()).digest()
    ):
        if named_mixture(name) or len(clips) * n_samples > _MAX_VALUES:
            continue
        content = read_signals(
            [Path(file)], variable=variable, option="signals.variable", gaps=True, mixed=False
        )
        channels = content.samples[:, : ceil(n_samples * (content.rate or rate) / rate)].astype(
            float
        )
        channels = channels[np.ptp(channels, axis=1) > 0]  # false for NaN too
        for clip in resample(channels[~sums(channels)], content.rate, rate)[:, :n_samples]:
            if len(clip) == n_samples:
                clip = (clip - clip.mean()) / clip.std()
                clips[hashlib.sha256(clip.astype("<f4")).digest()] = clip
    return np.array([clips[key] for key in sorted(clips)]).reshape(-1, n_samples)
