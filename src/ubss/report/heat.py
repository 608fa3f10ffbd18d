"""A measure over two parameters, as a heat map for each method."""

from collections.abc import Sequence

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import QuadMesh
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from ubss.report.grid import Grid, fullest, group
from ubss.report.look import Look
from ubss.report.panels import make_panels
from ubss.report.statistics import decimals, estimate
from ubss.report.style import LETTER, shown
from ubss.report.tables import signed, to_records

_MOST_TICKS = 15


def draw_heat(
    grid: Grid, x: str, y: str, panel: Sequence[str], measures: Sequence[str], look: Look
) -> tuple[Figure, pd.DataFrame]:
    """The means in a cell for each pair of values, on one scale for each measure."""
    xs, ys = grid.levels(x), grid.levels(y)
    figure, panels = make_panels(grid, panel, measures, look, crowded=True)
    rows, columns = panels[0].ax.get_gridspec().get_geometry()  # type: ignore
    height = rows * (0.55 + 0.16 * min(len(ys), _MOST_TICKS))
    figure.set_figheight(max(figure.get_figheight(), height))
    inches = ((figure.get_figwidth() - 1.2) / columns - 0.1) / len(xs)  # of a cell
    records, means = [], np.full((len(panels), len(ys), len(xs)), np.nan)
    for each, values in zip(panels, means, strict=True):
        for (u, v), same in group(each.entries, lambda entry: entry.place([x, y])).items():
            found = estimate((entry := fullest(same)).values(each.measure), each.measure)
            values[ys.index(v), xs.index(u)] = found.mean
            at = {name: entry.at[name] for name in (x, y, *panel)}
            records.append((at, entry.counts | {"measure": each.measure} | found._asdict()))
    numbers = to_records(records)
    for measure in measures:
        own = [i for i, each in enumerate(panels) if each.measure == measure]
        low, high = look.limit(measure) or (None, None)
        scale = Normalize(low, high)
        scale.autoscale_None(np.ma.masked_invalid(means[own]))
        of_measure = numbers[numbers["measure"] == measure]
        digits = decimals(measure, of_measure["mean"], of_measure["high"])
        for i in own:
            ax = panels[i].ax
            mesh = ax.pcolormesh(range(len(xs)), range(len(ys)), means[i], norm=scale)
            _write_values(ax, mesh, means[i], digits, inches)
            _label(ax.xaxis, grid, x, look, panels[i].lowest, inches)
            _label(ax.yaxis, grid, y, look, panels[i].leftmost, np.inf)
            ax.tick_params(labelleft=panels[i].leftmost, grid_alpha=0)
        side = "top" if len(measures) > 1 and len(own) > 1 else "right"
        axes = [panels[i].ax for i in own]
        figure.colorbar(mesh, ax=axes, location=side, pad=0.02, label=shown(look.name(measure)))
    return figure, numbers


def _write_values(ax: Axes, mesh: QuadMesh, means: np.ndarray, digits: int, inches: float) -> None:
    """Each mean in its cell, in black or white, if cells of this width have room."""
    texts = {at: signed(mean, digits) for at, mean in np.ndenumerate(means) if np.isfinite(mean)}
    if len(means) > _MOST_TICKS or LETTER * max(map(len, texts.values()), default=0) > inches:
        return
    dark = mesh.to_rgba(means)[..., :3] @ (0.3, 0.59, 0.11) < 0.5
    style = {"size": matplotlib.rcParams["xtick.labelsize"], "in_layout": False}
    for (row, column), text in texts.items():
        colour = "white" if dark[row, column] else "black"
        ax.text(column, row, text, color=colour, ha="center", va="center_baseline", **style)


def _label(axis: Axis, grid: Grid, name: str, look: Look, titled: bool, inches: float) -> None:
    values, entries = grid.levels(name), group(grid.entries, lambda entry: entry.at[name])
    ticks = range(0, len(values), -(-len(values) // _MOST_TICKS))
    labels = [look.value(name, values[k], entries[values[k]]) for k in ticks]
    crowded = LETTER * max(map(len, labels)) > inches * ticks.step
    axis.set_ticks(ticks, [shown(label) for label in labels], rotation=90 * crowded)
    axis.set_label_text(shown(look.name(name)) if titled else "")
