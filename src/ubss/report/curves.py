"""A sweep's measures against its axis, with 95% intervals over trials."""

import textwrap
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ubss.report.run import SHARES, SOURCE_MEASURES, TITLES, Run
from ubss.report.statistics import summarise
from ubss.report.style import COLUMN, PAGE, styles

_NAMES = {
    "snr": "SNR (dB)",
    "order": "AR order K",
    "size": "Sensors × sources",
    "mixing_error": "Error of the given matrix (dB)",
    "sparsity": "Share of zeros p",
    "n_samples": "Samples N",
    "luengo_11": "(11)",
    "luengo_12": "(12)",
}
_MOST_TICKS = 10
_LABEL_WIDTH = 27  # characters
_OFF_SCALE = 100  # dB; a linear method has no artifacts without noise, and would flatten the rest


def draw_curves(run: Run) -> tuple[Figure, pd.DataFrame]:
    """A panel per measure and per value of `sweep.by`, and the numbers in them."""
    summary = summarise(run, run.sweep["measures"])
    axis, *by = run.parameters
    levels = [list(summary[name].unique()) for name in by]
    panels = list(product(*levels, run.sweep["measures"]))
    columns = 1 if len(panels) == 1 else 2 if len(panels) in (2, 4) else 3
    rows = -(-len(panels) // columns)
    wide = columns > 2 or len(run.labels) > 5
    legend_columns = 4 if wide else 2
    height = rows * (2.0 if wide or rows == 1 else 1.55)
    labels = [textwrap.fill(label, _LABEL_WIDTH) for label in run.labels.values()]
    legend_height = 0.14 * -(-sum(label.count("\n") + 1 for label in labels) // legend_columns)
    figure = Figure((PAGE if wide else COLUMN, height + legend_height + 0.15), layout="constrained")
    grid = figure.subplots(rows, columns, squeeze=False, sharey=len(run.sweep["measures"]) == 1)
    looks = styles(run.labels)
    for index, (ax, (*values, measure)) in enumerate(zip(grid.flat, panels, strict=False)):
        where = dict(zip(by, values, strict=True))
        shown = summary[(summary[[*by, "measure"]] == [*values, measure]).all(axis=1)]
        shown = _on_scale(ax, shown, run.labels) if measure in SOURCE_MEASURES else shown
        _draw_panel(ax, shown, axis, looks, crowded=not wide and columns > 1)
        if len(run.sweep["measures"]) > 1 or index % columns == 0:
            ax.set_ylabel(TITLES[measure])
        if index + columns >= len(panels):
            ax.set_xlabel(_NAMES.get(axis, axis))
        if by:
            ax.set_title(", ".join(f"{_name(key)} {_name(value)}" for key, value in where.items()))
        if measure in SHARES:
            ax.set_ylim(-0.04, 1.04)
    for ax in grid.flat[len(panels) :]:
        ax.remove()
    handles = [Line2D([], [], **look) for look in looks.values()]
    figure.legend(
        handles,
        labels,
        loc="outside upper center",
        ncols=legend_columns,
        handlelength=3,
        labelspacing=0.25,
        borderpad=0.2,
    )
    return figure, summary


def _on_scale(ax: Axes, summary: pd.DataFrame, labels: dict[str, str]) -> pd.DataFrame:
    """`summary` without its all but perfect scores, which a line of text then names."""
    off = summary["mean"].abs() > _OFF_SCALE
    if not off.any() or off.sum() == summary["mean"].count():
        return summary
    names = ", ".join(labels[method] for method in summary["method"][off].unique())
    text = f"Past {_OFF_SCALE} dB: {names}"
    ax.text(0.02, 0.98, text, va="top", fontsize=6.5, transform=ax.transAxes, in_layout=False)
    ax.set_ymargin(0.12)
    return summary.assign(**{name: summary[name].mask(off) for name in ("mean", "low", "high")})


def _draw_panel(
    ax: Axes, summary: pd.DataFrame, axis: str, looks: dict[str, Any], crowded: bool
) -> None:
    points = list(summary[axis].unique())
    numeric = all(type(point) in (int, float) for point in points)
    x = np.array(points, float) if numeric else np.arange(len(points))
    order = np.argsort(x)
    for method, look in looks.items():
        curve = summary[summary["method"] == method].iloc[order]
        mean = curve["mean"].to_numpy()
        if axis == "size":  # a line joins the sizes with one number of sensors
            sensors = [point.replace("×", "x").partition("x")[0] for point in points]
            gaps = [i for i in range(1, len(points)) if sensors[i] != sensors[i - 1]]
            ax.plot(np.insert(x * 1.0, gaps, np.nan), np.insert(mean, gaps, np.nan), **look)
        else:
            ax.plot(x[order], mean, **look)
        if look["marker"]:
            bars = np.column_stack([curve["low"], curve["high"], np.full(len(x), np.nan)])
            ax.plot(x[order].repeat(3), bars.ravel(), color=look["color"], lw=0.5, zorder=1.9)
    if not numeric:
        texts = [
            str(point).replace("x", "×") if axis == "size" else _name(point) for point in points
        ]
        ax.set_xticks(x, texts, rotation=90 if crowded and len(points) > 4 else 0)
    elif x.min() > 0 and x.max() >= 50 * x.min():
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:g}")
    elif len(x) <= _MOST_TICKS and len(np.unique(np.diff(x[order]).round(9))) <= 1:
        ax.set_xticks(x[order][:: 2 if crowded and len(x) > 6 and axis != "order" else 1])
    else:
        ax.locator_params(axis="x", integer=all(type(point) is int for point in points))
    ax.grid(True)
    ax.set_axisbelow(True)


def _name(value: object) -> str:
    return {"n_samples": "N =", "matrix": "Matrix"}.get(
        str(value), _NAMES.get(str(value), str(value))
    )
