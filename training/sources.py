"""Random sources: excerpts of speech at other speeds and colours, and some that are not speech."""

from pathlib import Path

import numpy as np
import soundfile
import torch
from scipy.signal import resample_poly
from torch import Tensor

RATE = 16000
_HELD_OUT = 10  # one file in this many is kept for validation
_LOBES = 4  # of the Lanczos kernel that changes the speed


def read_files(folder: Path) -> list[np.ndarray]:
    """The audio files under `folder`, in one channel at `RATE` and at unit power."""
    known = {f".{name.lower()}" for name in soundfile.available_formats()}
    files = sorted(file for file in folder.rglob("*") if file.suffix.lower() in known)
    if len(files) < 2:
        raise SystemExit(f"Training needs two audio files or more, but {folder} has {len(files)}.")
    found = []
    for file in files:
        samples, file_rate = soundfile.read(file, dtype="float32", always_2d=True)
        samples = resample_poly(samples.mean(axis=1), RATE, file_rate)
        found.append((samples - samples.mean()) / (samples.std() + 1e-9))
    return found


def read_speech(folder: Path) -> tuple[Tensor, Tensor]:
    """The files under `folder` end to end: those to train on, and those held out."""
    files = read_files(folder)
    kept = [each for number, each in enumerate(files) if number % _HELD_OUT]
    return torch.tensor(np.concatenate(kept)), torch.tensor(np.concatenate(files[::_HELD_OUT]))


def uniform(low: float, high: float, *shape: int) -> Tensor:
    """Random numbers between `low` and `high`."""
    return low + (high - low) * torch.rand(shape)


def chance(probability: float, *shape: int) -> Tensor:
    """Random truth values."""
    return torch.rand(shape) < probability


def excerpts(speech: Tensor, count: int, length: int) -> Tensor:
    """Plain excerpts (count, length) of `speech`, which is taken as a loop."""
    return speech[(torch.randint(len(speech), (count, 1)) + torch.arange(length)) % len(speech)]


def voices(speech: Tensor, count: int, length: int) -> Tensor:
    """Excerpts (count, length) at other speeds and colours. Some fall silent for a time."""
    speed = (0.16 * torch.randn(count, 1)).clamp(-0.45, 0.45).exp()
    places = speed * torch.arange(length) + _LOBES
    taps = places.long()[..., None] + torch.arange(1 - _LOBES, _LOBES + 1)
    offsets = places[..., None] - taps
    samples = excerpts(speech, count, 2 * length).gather(1, taps.flatten(1)).view_as(taps)
    sources = (samples * offsets.sinc() * (offsets / _LOBES).sinc()).sum(-1)
    sources = _colour(sources, uniform(0, 6, count, 1)) * torch.randn(count, 1).sign()
    edge = (torch.arange(length) - uniform(-0.5, 1.5, count, 1) * length) / 50
    silent = chance(0.08, count, 1) * (edge * torch.randn(count, 1).sign()).clamp(0, 1)
    return sources * (1 - silent)


def others(count: int, length: int) -> Tensor:
    """Sources (count, length) of notes, of noise in bursts or throughout, and of clicks."""
    time, notes = torch.arange(length), (count, 5, 1)
    age = time - uniform(-0.5, 1, *notes) * length
    decay = (-age.clamp(min=0) / uniform(6, 11, *notes).exp()).exp()
    envelope = (age / uniform(2, 7, *notes).exp()).clamp(0, 1) * decay
    vibrato = chance(0.3, *notes) * 5 * torch.sin(age * uniform(0.001, 0.003, *notes))
    pitch, order = uniform(-4, -1, *notes).exp(), torch.arange(1, 13)[:, None, None, None]
    sizes = torch.rand(12, *notes) * order ** -uniform(0.3, 3, count, 1, 1) * (order * pitch < 3)
    partials = torch.sin(order * pitch * (age + vibrato) + uniform(0, 7, 12, *notes))
    tones = ((sizes * partials).sum(0) * envelope).sum(1)
    bursts = torch.where(chance(0.5, count, 1), envelope.sum(1), 1)
    dense = torch.rand(count, length) < uniform(-6, 6, count, 1).exp()
    noise = _colour(torch.randn(count, length) * bursts * dense, torch.full((count, 1), 12))
    tones, noise = (s / (s.std(1, keepdim=True) + 1e-6) for s in (tones, noise))
    share = uniform(-8, 4, count, 1).sigmoid()
    return (1 - share).sqrt() * tones + share.sqrt() * noise


def _colour(sources: Tensor, decibels: Tensor) -> Tensor:
    """Filter (K, n) by smooth random gains of about so many dB, and keep the power."""
    count, length = sources.shape
    octaves = (torch.linspace(0, 1, length // 2 + 1) + 0.01).log2()
    waves = torch.cos(uniform(0, 3, 4, count, 1) * octaves + uniform(0, 7, 4, count, 1)).sum(0)
    found = torch.fft.irfft(torch.fft.rfft(sources) * 10 ** (decibels * waves / 28), length)
    return found * sources.std(1, keepdim=True) / (found.std(1, keepdim=True) + 1e-9)
