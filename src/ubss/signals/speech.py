"""Clips of real speech, from the shipped stand-in for TIMIT or from a folder of audio."""

import glob
import hashlib
import math
import re
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import soundfile

from ubss.core.checks import check_count

_STAND_IN = Path(__file__).with_name("clips")
_MAX_CLIPS = 250  # of a larger folder, a fixed sample is used
_SEARCH_SECONDS = 30  # a clip starts within this much of its file
_AUDIO = re.compile(r"\.(wav|sph|nist|flac|ogg|opus|mp3|aif|aiff|au|caf|w64)$")
_READ_BY_ALL = re.compile(r"(^|/)sa[12]\.[^/]*$")  # TIMIT's two dialect sentences


@dataclass(frozen=True)
class Corpus:
    """Where the clips of a corpus lie. It holds no samples, so it is cheap to send to a worker.

    Attributes
    ----------
    name : for figure captions.
    digest : a hash of the files in use, the rate and the length; the same wherever they lie.
    rate : samples per second of the clips.
    seconds : length of the clips.
    clips : the file of each clip, and its first sample there.
    """

    name: str
    digest: str
    rate: int
    seconds: float
    clips: tuple[tuple[str, int], ...] = field(repr=False)

    def __len__(self) -> int:
        return len(self.clips)


@cache
def load_corpus(path: str | None, rate: int = 16000, seconds: float = 2.0) -> Corpus:
    """Find one clip of `seconds` in each audio file under the folder `path`, at any depth.

    None is the shipped stand-in. Files that are short, silent or repeated are skipped, as are
    TIMIT's SA1 and SA2. A folder with more than 250 clips gives a fixed sample of 250.
    """
    check_count("rate", rate, 1000, 384_000)
    if not 0.01 <= seconds <= 3600:
        raise ValueError(f"seconds must be from 0.01 to 3600, got {seconds!r}.")
    folder = _STAND_IN if path is None else Path(path).expanduser().resolve()
    if not folder.is_dir():
        raise ValueError(f"The speech corpus {path} is not a folder; give a folder of audio files.")
    files = _audio_files(folder)
    starts = _choose_clips(files, seconds)
    title = "Debian speech stand-in" if path is None else folder.name
    if not starts:
        raise ValueError(
            f"The speech corpus {path or title} has {len(files)} audio files, and none holds "
            f"{seconds:g} s of sound; give another folder or ask for shorter clips."
        )
    clips = tuple((str(files[key]), starts[key]) for key in sorted(starts))
    digest = hashlib.sha256(f"{rate} {float(seconds)}".encode())
    for file, _ in clips:
        with Path(file).open("rb") as stream:
            digest.update(hashlib.file_digest(stream, "sha256").digest())
    return Corpus(f"{title}, {len(clips)} clips", digest.hexdigest()[:16], rate, seconds, clips)


def speech_sources(rng: np.random.Generator, corpus: Corpus, n_sources: int) -> np.ndarray:
    """Different clips (Q, N), each with zero mean and unit power."""
    if n_sources > len(corpus):
        raise ValueError(
            f"{n_sources} sources need as many clips, but the corpus is only {corpus.name}; "
            "use fewer sources or a folder with more files."
        )
    drawn = rng.permutation(len(corpus))[:n_sources]
    return np.array([_clip(*corpus.clips[i], corpus.rate, corpus.seconds) for i in drawn])


def find_clip(samples: np.ndarray, rate: int, seconds: float) -> tuple[int, float]:
    """Where to cut `seconds` from samples (N,), and the share of that clip that is active.

    A 10 ms frame is active within 30 dB of the loudest, and above −80 dB of full scale. The clip
    is the first that is 70% active, or else the most active, and opens on an active stretch if
    it can.
    """
    hop, length = max(rate // 100, 1), math.ceil(rate * seconds)
    if len(samples) < length:
        return 0, 0.0
    power = samples[: len(samples) // hop * hop].reshape(-1, hop).var(axis=1)
    active = power > max(1e-3 * power.max(), 1e-8)
    count, n_starts = length // hop, (len(samples) - length) // hop + 1
    total = np.concatenate([[0], np.cumsum(active)])
    share, opening = ((total[n:] - total[:-n])[:n_starts] / n for n in (count, min(count, 10)))
    first = int(np.argmax(np.minimum(share, 0.7) + opening / (2 * count)))
    return first * hop, float(share[first])


def _audio_files(folder: Path) -> dict[str, Path]:
    """Audio files by their relative path in lower case."""
    # Unlike Path.rglob, glob follows linked folders and leaves out hidden files.
    names = sorted(glob.glob("**", root_dir=folder, recursive=True))  # noqa: PTH207
    keyed = {name.lower().replace("\\", "/"): name for name in names}
    return {
        key: folder / name
        for key, name in keyed.items()
        # Some copies of TIMIT keep a converted SX1.WAV.wav beside SX1.WAV.
        if _AUDIO.search(key) and not _READ_BY_ALL.search(key) and f"{key}.wav" not in keyed
    }


def _choose_clips(files: dict[str, Path], seconds: float) -> dict[str, int]:
    """The first sample of each clip. Files go by a hash of their key, to spread over speakers."""
    starts: dict[str, int] = {}
    seen = set()
    for key in sorted(files, key=lambda key: hashlib.sha256(ascii(key).encode()).digest()):
        samples, rate = _read(str(files[key]), 0, _SEARCH_SECONDS + seconds)
        start, share = find_clip(samples, rate, seconds)
        content = hashlib.sha256(samples[start : start + math.ceil(rate * seconds)].data).digest()
        if share >= 0.25 and content not in seen:
            seen.add(content)
            starts[key] = start
        if len(starts) == _MAX_CLIPS:
            break
    return starts


def _read(file: str, start: int, seconds: float) -> tuple[np.ndarray, int]:
    """Up to `seconds` (N,) of the mean of a file's channels, and its rate."""
    try:
        with soundfile.SoundFile(file) as sound:
            sound.seek(start)
            samples = sound.read(math.ceil(sound.samplerate * seconds), always_2d=True)
    except soundfile.LibsndfileError as error:
        raise ValueError(
            f"Cannot read {file} ({error.error_string.rstrip('.')}); remove it or convert it to "
            "WAV, with sph2pipe if it is shorten-compressed SPHERE."
        ) from error
    if not np.isfinite(samples).all():
        raise ValueError(f"{file} holds samples that are not finite; remove it.")
    return samples.mean(axis=1), sound.samplerate


@lru_cache(_MAX_CLIPS)
def _clip(file: str, start: int, rate: int, seconds: float) -> np.ndarray:
    samples, file_rate = _read(file, start, seconds)
    if file_rate != rate:
        from scipy.signal import resample_poly  # slow to import, and most corpora do without

        samples = resample_poly(samples, rate, file_rate, padtype="mean")
    samples = samples[: round(rate * seconds)]
    return (samples - samples.mean()) / samples.std()
