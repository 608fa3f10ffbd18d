"""MP3, M4A, a video's sound, and audio that was written through a pipe: FFmpeg, through PyAV."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import av
import numpy as np

from ubss.files.audio import TRUNCATED
from ubss.files.content import CHUNK, Stream, numbered

# Playlists are not among these formats, so a file cannot make FFmpeg open anything else.
_FORMATS = "mp3,aac,mov,matroska,avi,asf,flv,mpeg,mpegts,ogg,flac,wav,w64,aiff,au,nistsphere"
_OPTIONS = {"format_whitelist": f"{_FORMATS},ac3,eac3,wv,ape,amr", "ignore_length": "1"}
# Before version 19, which needs Python 3.12, PyAV must be told to accept tags that are not UTF-8.
_ANY_TAGS: Any = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
_TIMED = ("mov", "matroska", "avi", "asf", "flv")  # their headers give the duration
_TAGS = (b"ID3", b"TAG", b"APETAGEX")  # they stand between two MP3 files that were joined
_NEED_DOUBLE = ("s32", "s64", "dbl")  # single precision holds the other formats exactly
_CHANGES = "The rate or the channels change within the file; split it."
_SLACK = 4608  # samples by which a codec's padding may shorten a declared length


def open_media(path: Path, declared: int) -> Stream:
    """The first sound track. `declared` is an MP3 file's length by its header, if it has one."""
    try:
        with _track(path) as (_, track):
            codec = track.codec_context  # None if FFmpeg cannot decode it
            rate, n_channels = (codec.sample_rate, codec.channels) if codec else (0, 0)
            # Only an MP3 file with a header starts late. Of the others, the length is a guess.
            least = declared - _SLACK if track.start_time else 0
            n_tracks = len(track.container.streams.audio)
    except av.FFmpegError:
        rate = n_channels = 0
    if not (rate and n_channels):
        raise ValueError(
            "The file is damaged, or in a format that cannot be read; give audio, video, "
            "CSV, XLSX, NPY, NPZ, MAT, EDF, BDF or WFDB."
        )
    notes = (f"only the first of {n_tracks} sound tracks is read",) * (n_tracks > 1)
    return Stream(partial(_chunks, path, least), numbered("channel", n_channels), rate, notes)


@contextmanager
def _track(path: Path) -> Iterator[tuple[Any, Any]]:
    with (
        path.open("rb") as file,
        av.open(file, "r", options=_OPTIONS, **_ANY_TAGS) as media,
    ):
        if not media.streams.audio:
            raise ValueError("The file has no sound track.")
        yield media, media.streams.audio[0]


def _chunks(path: Path, least: int) -> Iterator[np.ndarray]:
    done, resampler = 0, None
    try:
        for frame in _frames(path):
            form = "dbl" if frame.format.packed.name in _NEED_DOUBLE else "flt"
            resampler = resampler or av.AudioResampler(form)  # it changes the sample format alone
            for each in resampler.resample(frame):
                done += each.samples
                yield np.ascontiguousarray(each.to_ndarray().reshape(each.samples, -1).T)
    except av.FFmpegError:
        raise ValueError(TRUNCATED) from None
    if done < max(least, 1):
        raise ValueError(TRUNCATED if done else "The file holds no samples.")


def _frames(path: Path) -> Iterator[Any]:
    """The decoded sound, as frames of `CHUNK` samples and a shorter last one."""
    queue, ends = av.AudioFifo(), Counter[Any]()
    with _track(path) as (media, track):
        joinable = media.format.name == "mp3"
        for packet in media.demux():
            stream = packet.stream
            ends[stream] = max(ends[stream], (packet.pts or 0) + (packet.duration or 0))
            if stream is not track or (joinable and bytes(packet).startswith(_TAGS)):
                continue
            for frame in packet.decode():
                frame.pts = None
                try:
                    queue.write(frame)
                except ValueError:
                    raise ValueError(_CHANGES) from None
            while queue.samples >= CHUNK:
                yield queue.read(CHUNK)
        seconds = max((end * stream.time_base for stream, end in ends.items() if end), default=0)
        declared = (media.duration or 0) / av.time_base
        if media.format.name.startswith(_TIMED) and seconds < declared - 0.5:
            raise ValueError(TRUNCATED)
    if queue.samples:
        yield queue.read()
