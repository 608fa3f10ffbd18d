"""The picture of one separation: the directions found, and each source's waveform and spectrogram.

Its cost is one pass over the sources. Axes are placed by hand, since a layout engine would take
longer than separating a short recording.
"""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.lib.stride_tricks import sliding_window_view

from ubss.core.directions import angles
from ubss.core.results import Separation
from ubss.core.stft import hann

_WIDTH, _TOP, _ROW, _BOTTOM = 11.0, 3.3, 1.25, 0.5  # inches
_COLUMNS = 480  # about the pixels across a panel
_RANGE_DB = 70


def draw_overview(path: Path, x: np.ndarray, result: Separation, rate: float | None) -> None:
    """Save the picture of `result`, the separation of x (M, N), as PNG."""
    n_sources, n_samples = result.sources.shape
    height = _TOP + _ROW * n_sources + _BOTTOM
    figure = Figure((_WIDTH, height), dpi=100)

    def panel(left: float, top: float, width: float, tall: float) -> Axes:
        box = left / _WIDTH, 1 - (top + tall) / height, width / _WIDTH, tall / height
        axes = figure.add_axes(box)
        axes.tick_params(labelsize=8)
        return axes

    title = f"{n_sources} source{'s' * (n_sources > 1)} in {len(x)} channels: {result.method}"
    figure.text(0.5, 1 - 0.25 / height, title, ha="center", size=12)
    points = _points(x, result)
    if len(x) == 2:
        _draw_angles(panel(0.85, 0.6, 9.95, 2.1), points, result)
    else:
        _draw_disc(panel(4.2, 0.45, 2.6, 2.6), points, result)
    duration = n_samples / (rate or 1)
    levels = [_spectrogram(source, rate) for source in result.sources]
    loudest = max(level.max() for level in levels)
    for q, (source, level) in enumerate(zip(result.sources, levels, strict=True)):
        wave, image = (panel(left, _TOP + _ROW * q, 4.55, _ROW - 0.15) for left in (0.85, 6.25))
        _draw_waveform(wave, source, duration, f"C{q % 10}")
        wave.set_ylabel(f"source {q + 1}", size=9)
        extent = 0, duration, 0, (rate or 1) / 2
        limits = loudest - _RANGE_DB, loudest
        image.imshow(level, "magma", aspect="auto", origin="lower", extent=extent, clim=limits)
        image.set_ylabel("Hz" if rate else "cycles/sample", size=9)
        for axes in (wave, image):
            axes.set_xlim(0, duration)
            axes.yaxis.set_major_locator(MaxNLocator(2))
            if q < n_sources - 1:
                axes.set_xticks([])
            else:
                axes.set_xlabel("time (s)" if rate else "sample", size=9)
    figure.savefig(path, pil_kwargs={"compress_level": 1})


def _frames(x: np.ndarray, length: int, count: int) -> np.ndarray:
    """Up to `count` frames (..., T, length), evenly spread over (..., N)."""
    last = x.shape[-1] - length
    starts = np.linspace(0, last, min(count, 1 + 4 * last // length)).astype(int)
    return sliding_window_view(x, length, axis=-1)[..., starts, :].astype(float)


def _points(x: np.ndarray, result: Separation) -> np.ndarray:
    """The louder samples (M, K) of the mixture, in the domain where its sources are sparse."""
    length = min(1024, x.shape[1])
    frames = _frames(x, length, 2**18 // (length * len(x)))
    frames -= np.reshape(result.diagnostics.get("offset", 0.0), (-1, 1, 1))
    if result.method != "bernoulli_gaussian":
        frames = np.fft.rfft(frames * hann(length)).view(float)
    points = frames.reshape(len(x), -1)
    size = np.linalg.norm(points, axis=0)
    return points[:, size > np.quantile(size, 0.8)]


def _columns(result: Separation) -> list[tuple[str, str]]:
    """The label and the colour of each column of the matrix."""
    return [
        (f"{q + 1}.{k + 1}" if length > 1 else f"{q + 1}", f"C{q % 10}")
        for q, length in enumerate(result.lengths)
        for k in range(length)
    ]


def _draw_angles(axes: Axes, points: np.ndarray, result: Separation) -> None:
    counts, edges = np.histogram(angles(points), 360, (-45, 135))
    axes.fill_between(edges, np.append(counts, 0), step="post", color="0.7", linewidth=0)
    top = 1.05 * max(counts.max(), 1)
    for angle, (label, colour) in zip(angles(result.mixing), _columns(result), strict=True):
        axes.plot([angle, angle], [0, top], color=colour, linewidth=1, linestyle="--")
        axes.text(angle, 1.02 * top, label, color=colour, ha="center", va="bottom", weight="bold")
    axes.set(xlim=(-45, 135), ylim=(0, top), xticks=range(-45, 136, 15), yticks=[])
    axes.set_xlabel("direction in degrees (0: channel 1 alone, 90: channel 2 alone)", size=9)
    axes.set_ylabel("loud points of the mixture", size=9)


def _draw_disc(axes: Axes, points: np.ndarray, result: Separation) -> None:
    """Directions in the matrix's three strongest axes, as an equal-area map of a hemisphere."""
    basis = np.linalg.svd(result.mixing)[0][:, :3].T

    def flatten(vectors: np.ndarray) -> np.ndarray:
        unit = basis @ vectors
        unit /= np.linalg.norm(unit, axis=0) + 1e-300
        return unit[1:] * np.copysign(1, unit[0]) / np.sqrt(1 + np.abs(unit[0]))

    counts = np.histogram2d(*flatten(points), 100, [(-1, 1), (-1, 1)])[0]
    axes.imshow(np.sqrt(counts.T), "Greys", origin="lower", extent=(-1, 1, -1, 1))
    turn = np.linspace(0, 2 * np.pi, 200)
    axes.plot(np.cos(turn), np.sin(turn), color="0.5", linewidth=0.8)
    for (u, v), (label, colour) in zip(flatten(result.mixing).T, _columns(result), strict=True):
        axes.plot(u, v, "o", color=colour, fillstyle="none", markersize=11)
        axes.text(u + 0.07, v + 0.07, label, color=colour, weight="bold")
    axes.set(xlim=(-1.05, 1.05), ylim=(-1.05, 1.05))
    axes.set_axis_off()
    legend = "Directions on a hemisphere.\nGrey: loud points of the mixture.\nRings: the matrix."
    axes.text(1.3, 0, legend, size=9, va="center")


def _draw_waveform(axes: Axes, source: np.ndarray, duration: float, colour: str) -> None:
    starts = np.linspace(0, len(source), min(_COLUMNS, len(source)), endpoint=False).astype(int)
    low, high = np.minimum.reduceat(source, starts), np.maximum.reduceat(source, starts)
    axes.fill_between(starts * (duration / len(source)), low, high, color=colour, linewidth=0.6)


def _spectrogram(source: np.ndarray, rate: float | None) -> np.ndarray:
    """Levels (F, T) in dB, of at most one frame per column of pixels."""
    length = min(512 if rate else 256, max(2, len(source) // 8))
    magnitude = np.abs(np.fft.rfft(_frames(source, length, _COLUMNS) * hann(length)))
    return 20 * np.log10(magnitude.T + 1e-300)
