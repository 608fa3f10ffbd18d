"""Delays and reverberation: a spatial covariance per source and frequency, and a Wiener filter.

The model is that of Duong, Vincent and Gribonval (2010). Its likelihood has a maximum for every
order of the sources at every frequency, so the fit approaches it in steps: the sources' direct
paths, then clusters of directions for voices or a factorisation into notes for instruments, and
then the model itself.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ubss.dsp.blocks import Blocks
from ubss.errors import Declined
from ubss.models.spectral import learned, priors, room_count, room_fit
from ubss.models.spectral.arrivals import path_spectra
from ubss.models.spectral.calibration import loud_part, sparsest_window
from ubss.models.spectral.counting import thin
from ubss.models.spectral.hermitian import planes
from ubss.models.spectral.notes import is_music, measure_holding
from ubss.models.spectral.room import Paths, Room
from ubss.models.spectral.room_excerpt import excerpt
from ubss.models.spectral.room_fit import LEAST_WINDOWS, Analysis, Start
from ubss.models.spectral.room_start import direct_paths, from_notes, from_voices
from ubss.preprocess.checks import check_count
from ubss.separator import Separator, State
from ubss.stored import stored

_MOST_CHANNELS = 16
_FEW = 4  # channels that find the sources; clusters in more would fit chance and not move
_SECONDS = 0.128  # of the first window, whose bins are 7.8 Hz apart
_WINDOWS = (1024, 12_288)  # its range in samples, which is 8 to 96 kHz
_MUSIC_WINDOWS = (2048, 4096)  # its range for music of an unknown rate
_LEAST_MUSIC, _USUAL_RATE = 5, 16_000  # seconds, and the rate that is assumed for them
_ENOUGH = 32  # of its lengths in a recording
_BAND = 96  # its bins that share an activity
_SEGMENT, _SEGMENTS = 12, (6, 20)  # a long recording is fitted on segments of so many windows
_VALUES = 2**24  # of images that are held at once, as far as the least lengths allow
_SETTLED = 0.05  # the last relative change of covariances that have converged
_POOR = 10  # expected dB, under which few results gain 5 dB on the mixture
_MARGIN = 12  # frames of context on each side of a block


def full_rank(
    x: np.ndarray,
    mixing: np.ndarray | None = None,
    *,
    n_sources: int | None = None,
    noise_var: float | None = None,
    rate: float | None = None,
    window: int | None = None,
    iterations: int = 10,
    prior: str = "local",
    passes: int | None = None,
) -> Separator:
    """Fit to x (M, N), a recording of speech or music with delays or reverberation.

    Parameters
    ----------
    mixing : must be None, since the method finds the mixing itself.
    n_sources : Q. None counts the sources.
    noise_var : variance of each channel's white noise. None measures steady noise of any colour.
    rate : samples per second. Without it, the time scale is read off the recording.
    window : the frame in samples, a multiple of 4. None chooses it, up to 512 ms.
    iterations : updates of the covariances at that window.
    prior : "local", "learned" (trained on speech), or "auto" for whichever serves x better.
    passes : of the learned prior. None makes all five, and fewer are quicker.

    Raises
    ------
    Declined
        If the recording is too short, its channels do not differ, it has no direct sound, a source
        moves, or it does not show whose notes are whose.
    CountUnsettled
        If `n_sources` is None and the recording does not settle it, as music never does.
    """
    _check(x, mixing, window, iterations)
    passes = priors.count_passes(prior, passes)
    first, holding = first_analysis(x, rate, n_sources)
    few = np.linspace(0, len(x) - 1, min(len(x), _FEW)).round().astype(int)
    length = _SEGMENT * first.window
    segments = np.clip(_VALUES // (length * len(x) * (n_sources or 4)), *_SEGMENTS)
    x, level = _at_unit_power(excerpt(x, length, segments, few))
    _require_difference(x)
    if noise_var is None:
        noise = room_fit.noise_floor(x, first.window // 4)
    else:
        noise = noise_var / level**2 * np.eye(len(x))[None]

    fitted, first, facts = _start(x[few], n_sources, noise[:, few[:, None], few], first, holding)
    owned = room_fit.dominance(fitted.variances, 2)
    paths = Paths(direct_paths(planes(first.forward(x)), owned, first.window).delays)
    if window is None:  # more channels need more frames for their covariances
        music = is_music(holding, len(owned))
        best = 2 * first.window if music else room_fit.best_window(fitted, first, x.shape[1])
        window = room_fit.smooth_length(best * np.sqrt(len(few) / len(x)))
    analysis = first.resized(window)
    fitted = room_fit.from_images(x, first.images(fitted, x.shape[1]), analysis)
    fitted = fitted._replace(room=fitted.room.with_noise(noise))
    trace = []
    for _ in range(iterations):
        before, fitted = fitted.room.covariances, room_fit.improve(fitted, analysis, 1)
        trace.append(float(np.abs(fitted.room.covariances - before).sum() / np.abs(before).sum()))
    room = fitted.room
    diagnostics: dict[str, Any] = {
        "window": analysis.window,
        "iterations": iterations,
        "converged": bool(trace) and trace[-1] < _SETTLED,
        "trace": trace,
        "noise_var": (np.einsum("fmm->m", noise).real / len(noise) * level**2).tolist(),
        "expected_sdr": fitted.expected_sdr().tolist(),
        **facts,
    }
    diagnostics["notes"] = [*facts.get("notes", ()), *_poor(diagnostics)]
    local = FullRank(
        mixing=paths, diagnostics=diagnostics, room=room, level=level, analysis=analysis
    )
    return priors.choose(prior, local, replace(local, passes=passes), level * x, analysis.window)


@stored
@dataclass(frozen=True, kw_only=True)
class FullRank(Separator):
    """The filter of `room`, for the spectra that `analysis` gives of x over `level`."""

    room: Room
    level: float
    analysis: Analysis
    passes: int = 0  # of the learned prior

    @property
    def blocks(self) -> Blocks:
        hop = self.analysis.window // 4
        frames = max(_VALUES // (4 * hop * self.room.covariances[:, 0, :, 0].size), 4 * _MARGIN)
        frames = min(frames, learned.BLOCK) if self.passes else frames
        return Blocks(frames // 4 * 4 * hop, 4 * hop, _MARGIN * hop, _MARGIN * hop)

    def separate(self, x: np.ndarray, state: State) -> np.ndarray:
        single = (x / self.level).astype(np.float32)
        images = room_fit.separate(self.room, single, self.analysis)
        window = self.analysis.window
        low = self.room.below(learned.count_bins(window))
        images = learned.improve("room", self.passes, window, low, single, images, low.observe)
        return np.float64(self.level) * images


def first_analysis(
    x: np.ndarray, rate: float | None, n_sources: int | None
) -> tuple[Analysis, float]:
    """Frames of about 128 ms, and how far x (M, N) holds its notes.

    Without a rate, that is 1.8 times the window that makes speech sparsest, and 0.3 times music's.
    """
    n = x.shape[1]
    least = round(LEAST_WINDOWS * np.clip((rate or 0) / LEAST_WINDOWS, *_WINDOWS))
    if n < least:
        raise Declined(
            f"The recording is too short to separate in a room: it has {n:,} samples, and "
            f"at least {least:,} are needed. Several seconds are better."
        )
    part = _at_unit_power(loud_part(x))[0]
    channel = part[part.std(axis=1).argmax()]
    sparsest = sparsest_window(channel[None])
    holding = measure_holding(channel, sparsest)
    music = is_music(holding, n_sources or 1)
    if music and n_sources != 1 and n < _LEAST_MUSIC * (rate or _USUAL_RATE):
        raise Declined(
            "The sources hold their notes, and the recording is too short for those to recur: "
            f"music in a room needs at least {_LEAST_MUSIC} seconds."
        )
    guess = np.clip(0.3 * sparsest, *_MUSIC_WINDOWS) if music else 1.8 * sparsest
    usual = round(min(np.clip(_SECONDS * rate if rate else guess, *_WINDOWS), n / LEAST_WINDOWS))
    # Clusters of a few frames would fit chance, so a short recording gets shorter ones.
    shorter = np.clip(n / _ENOUGH, max(usual / 2, _WINDOWS[0]), usual)
    return Analysis(usual, _BAND).resized(room_fit.smooth_length(shorter)), holding


def _start(
    x: np.ndarray, n_sources: int | None, noise: np.ndarray, analysis: Analysis, holding: float
) -> Start:
    """Find the sources in x (M, N), and fit a first room to them."""
    half = analysis.window // 2  # more of the shorter frames hold one source alone
    thinned = partial(thin, path_spectra(x, half), half)
    voices = partial(from_voices, x, noise=noise, analysis=analysis)
    if n_sources is None:
        return room_count.count_sources(thinned, voices, holding)
    if n_sources > 1 and is_music(holding, n_sources):
        return from_notes(x, n_sources, noise, analysis)
    sources, notes = room_count.given_sources(thinned, n_sources)
    start = voices(sources)
    return start._replace(diagnostics=start.diagnostics | {"notes": notes})


def _poor(diagnostics: dict[str, Any]) -> list[str]:
    """A note if the model's own estimates of its SDR, which are too high, are low even so."""
    hoped = min(np.mean(diagnostics["expected_sdr"]), diagnostics.get("agreement", np.inf))
    note = (
        f"The model expects an SDR of at most {hoped:z.0f} dB, so the sources may still be mixed. "
        "A longer recording helps, and so do microphones that are closer to the sources."
    )
    return [note] * bool(hoped < _POOR)


def _at_unit_power(x: np.ndarray) -> tuple[np.ndarray, float]:
    """x over its root mean square, in single precision, and that level."""
    level = float(np.sqrt(np.mean(x**2)))
    return (x / level).astype(np.float32), level


def _check(x: np.ndarray, mixing: object, window: int | None, iterations: int) -> None:
    if mixing is not None:
        raise Declined("full_rank finds the mixing itself; leave out the matrix.")
    if not 2 <= len(x) <= _MOST_CHANNELS:
        raise Declined(
            f"full_rank takes 2 to {_MOST_CHANNELS} channels, and this recording has {len(x)}."
        )
    check_count("iterations", iterations, 0, 1000)
    if window is not None and check_count("window", window, 128, max(128, x.shape[1])) % 4:
        raise ValueError(f"window must be a multiple of 4, got {window}.")


def _require_difference(x: np.ndarray) -> None:
    powers = np.linalg.svd(x.astype(float) @ x.T, compute_uv=False)
    if powers[1] < 1e-9 * powers[0]:
        raise Declined("The channels do not differ but in gain, so nothing tells sources apart.")
