"""Plates drawn as they lie on the bench, with a colour for each well's value."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from invasion_core.report.outlines.ranking import rectangles
from invasion_core.report.style import DIVERGING, SEQUENTIAL, add_box, new_figure, plain, styled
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
    found = {well: well_position(str(well)) for well in set(wells)}
    shown = np.asarray(values, dtype=np.float64)
    names = list(dict.fromkeys(plates))[:MOST_PLATES] if plates is not None else [None]
    index = {name: number for number, name in enumerate(names)}
    plate = np.array([index.get(name, -1) for name in plates]) if plates is not None else np.zeros(len(wells), int)
    row, column = np.array([found[well] or (-1, -1) for well in wells]).reshape(-1, 2).T
    placed = (row >= 0) & (plate >= 0)
    if not (usable := placed & np.isfinite(shown)).any():
        return None

    # All plates are one mesh: an axes for each would take seconds to lay out.
    height, width = plate_shape(row[placed].max(), column[placed].max())
    across = min(len(names), 2 if len(names) <= _LABELLED_PLATES else 4 if len(names) <= 24 else 6)
    gap = round(height * (0.1 + 0.035 * across)) + 1
    top, left = np.array(np.divmod(np.arange(len(names)), across)) * [[height + gap], [width + gap // 2 + 1]]
    y, x = top[plate] + row, left[plate] + column
    image = np.full((top[-1] + height, left.max() + width), np.nan)
    image[y[usable], x[usable]] = shown[usable]

    inches = _WIDTH - 1.65 if across > 1 else 5.5
    tall = inches * image.shape[0] / image.shape[1]
    figure = new_figure(inches + 1.65, tall + 0.7, "none")
    axes = add_box(figure, 0.35, 0.35, inches, tall)
    axes.set_axis_off()
    low, high = np.quantile(shown[usable], [0.01, 0.99])
    if center is not None:
        reach = max(center - low, high - center)
        low, high = center - reach, center + reach
    ground = rectangles(left - 0.5, left + width - 0.5, top - 0.5, top + height - 0.5)
    axes.add_collection(PolyCollection(ground, facecolors=_EMPTY), autolim=False)
    edges = [np.arange(count + 1) - 0.5 for count in image.shape[::-1]]
    colors = SEQUENTIAL if center is None else DIVERGING
    drawn = axes.pcolormesh(*edges, image, cmap=colors, vmin=low, vmax=high, rasterized=True)
    axes.set(xlim=edges[0][[0, -1]], ylim=edges[1][[-1, 0]])
    scale = add_box(figure, inches + 0.5, 0.35 + tall - min(tall, 3.5), 0.15, min(tall, 3.5))
    figure.colorbar(drawn, scale, label=plain(label), extend="both")
    if marked is not None:
        dotted, size = placed & np.asarray(marked, dtype=bool), (0.35 * 72 * inches / image.shape[1]) ** 2
        axes.scatter(x[dotted], y[dotted], s=size, c="black", edgecolors="white", linewidths=0.1 * size**0.5)
    nudge = 0.04 * len(image) / tall
    for name, first_row, first_column in zip(names, top, left, strict=True):
        if name is not None:
            axes.text(
                first_column - 0.5, first_row - 0.5 - nudge, plain(name), va="bottom", size=9 if across < 3 else 7
            )

    if len(names) <= _LABELLED_PLATES:
        # Free text, because a tick costs five times as much.
        for start, own in product(np.unique(top), range(0, height, -(-height * across // 16))):
            axes.text(-0.5, start + own, f"{ROW_NAMES[own]} ", ha="right", va="center", size=8)
        for start, own in product(np.unique(left), range(0, width, -(-width * across // 24))):
            axes.text(start + own, len(image) - 0.5 + nudge, str(own + 1), ha="center", va="top", size=8)
    return figure
