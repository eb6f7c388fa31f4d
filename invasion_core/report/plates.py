"""Plates drawn as they lie on the bench, with a colour for each well's value."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from numpy.typing import ArrayLike, NDArray

from invasion_core.report.style import DIVERGING, SEQUENTIAL, new_figure, plain, styled
from invasion_core.values.wells import ROW_NAMES, plate_shape, well_position

MOST_PLATES = 120

_EMPTY = "#e9ebee"
_WIDTH = 9.0
_LABELLED_PLATES = 4


@styled
def plate_figure(
    wells: Sequence[object],
    values: ArrayLike,
    label: str,
    *,
    plates: Sequence[object] | None = None,
    marked: ArrayLike | None = None,
    center: float | None = None,
) -> Figure | None:
    """A heat map of each of the first `MOST_PLATES` plates, on one scale. None if no well has a place and a value.

    Parameters
    ----------
    wells, values, plates : an item per well. Wells that are absent or NaN are grey
    marked : wells to be dotted, such as controls
    center : the value at the middle of a diverging scale; without it the scale is sequential
    """
    shown = np.asarray(values, dtype=np.float64)
    on_plate = [None] * len(wells) if plates is None else plates
    names = list(dict.fromkeys(on_plate))[:MOST_PLATES]
    numbers = {name: number for number, name in enumerate(names)}
    plate = np.array([numbers.get(name, -1) for name in on_plate], np.intp)
    positions = {well: well_position(str(well)) or (-1, -1) for well in set(wells)}
    row, column = np.array([positions[well] for well in wells]).reshape(-1, 2).T
    placed = (row >= 0) & (plate >= 0)
    usable = placed & np.isfinite(shown)
    if not usable.any():
        return None

    # All plates are one mesh: an axes for each would take seconds to lay out.
    height, width = plate_shape(row[placed].max(), column[placed].max())
    across = _plates_across(len(names))
    gap = round(height * (0.1 + 0.035 * across)) + 1
    top = np.arange(len(names)) // across * (height + gap)
    left = np.arange(len(names)) % across * (width + gap // 2 + 1)
    y, x = top[plate] + row, left[plate] + column
    image = np.full((top[-1] + height, left.max() + width), np.nan)
    image[y[usable], x[usable]] = shown[usable]

    inches = _WIDTH - 1.65 if across > 1 else 5.5
    tall = inches * image.shape[0] / image.shape[1]
    figure = new_figure(inches + 1.3, tall + 0.6)
    axes = figure.subplots()
    _draw_wells(figure, axes, image, label, center)
    for name, first_row, first_column in zip(names, top, left, strict=True):
        corner = (first_column - 0.5, first_row - 0.5)
        axes.add_artist(Rectangle(corner, width, height, facecolor=_EMPTY, zorder=0, in_layout=False))
        if name is not None:
            size = 9 if across < 3 else 7
            axes.annotate(plain(name), corner, (0, 3), textcoords="offset points", va="bottom", size=size)
    if marked is not None:
        dotted = placed & np.asarray(marked, dtype=bool)
        diameter = 0.35 * 72 * inches / image.shape[1]
        axes.scatter(x[dotted], y[dotted], s=diameter**2, c="black", edgecolors="white", linewidths=0.1 * diameter)
    if len(names) <= _LABELLED_PLATES:
        rows = range(0, height, math.ceil(height * across / 16))
        columns = range(0, width, math.ceil(width * across / 24))
        row_ticks = {start + own: ROW_NAMES[own] for start in top for own in rows}
        column_ticks = {start + own: str(own + 1) for start in left for own in columns}
        axes.set_yticks(list(row_ticks), list(row_ticks.values()))
        axes.set_xticks(list(column_ticks), list(column_ticks.values()))
    return figure


def _plates_across(count: int) -> int:
    if count <= _LABELLED_PLATES:
        return min(count, 2)
    return 4 if count <= 24 else 6


def _draw_wells(figure: Figure, axes: Axes, image: NDArray[np.float64], label: str, center: float | None) -> None:
    """A square for each cell of `image`, with the first row on top, and the colour scale."""
    low, high = np.nanquantile(image, [0.01, 0.99])
    colors = SEQUENTIAL
    if center is not None:
        reach = max(center - low, high - center)
        low, high, colors = center - reach, center + reach, DIVERGING
    y_edges, x_edges = (np.arange(count + 1) - 0.5 for count in image.shape)
    mesh = axes.pcolormesh(x_edges, y_edges, image, cmap=colors, vmin=low, vmax=high, rasterized=True)
    axes.set(xlim=(-0.5, x_edges[-1]), ylim=(y_edges[-1], -0.5), xticks=[], yticks=[], frame_on=False)
    axes.tick_params(length=0, labelsize=8)
    shrink = min(3.5 / figure.get_figheight(), 1)
    figure.colorbar(mesh, label=plain(label), extend="both", shrink=shrink, anchor=(0, 1), pad=0.02)
