"""Plates drawn as they lie on the bench, with a colour for each well's value."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from invasion_core.report.style import DIVERGING, SEQUENTIAL, matplotlib, new_figure, plain, styled
from invasion_core.wells import ROW_NAMES, plate_shape, well_position

if TYPE_CHECKING:
    from matplotlib.figure import Figure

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
) -> "Figure | None":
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

    # All plates are one image: an axes for each would take seconds to lay out.
    height, width = plate_shape(row[placed].max(), column[placed].max())
    across = min(len(names), 2 if len(names) <= _LABELLED_PLATES else 4 if len(names) <= 24 else 6)
    down = -(-len(names) // across)
    gap = round(height * (0.1 + 0.035 * across)) + 1
    top, left = np.array(np.divmod(np.arange(len(names)), across)) * [[height + gap], [width + gap // 2 + 1]]
    y, x = top[plate] + row, left[plate] + column
    image, ground = np.full((2, top[-1] + height, left.max() + width), np.nan)
    image[y[usable], x[usable]] = shown[usable]
    for first_row, first_column in zip(top, left, strict=True):
        ground[first_row : first_row + height, first_column : first_column + width] = 0

    inches = _WIDTH - 1.5 if across > 1 else 5.5
    figure = new_figure(inches + 1.5, inches * image.shape[0] / image.shape[1] + 0.7)
    axes = figure.subplots()
    low, high = np.quantile(shown[usable], [0.01, 0.99])
    if center is not None:
        reach = max(center - low, high - center)
        low, high = center - reach, center + reach
    axes.imshow(ground, cmap=matplotlib.colors.ListedColormap([_EMPTY]), interpolation="nearest")
    colors = SEQUENTIAL if center is None else DIVERGING
    drawn = axes.imshow(image, cmap=colors, vmin=low, vmax=high, interpolation="nearest")
    figure.colorbar(drawn, label=plain(label), extend="both", shrink=min(0.9, 3.5 / down), aspect=25)
    if marked is not None:
        dotted, size = placed & np.asarray(marked, dtype=bool), (0.35 * 72 * inches / image.shape[1]) ** 2
        axes.scatter(x[dotted], y[dotted], s=size, c="black", edgecolors="white", linewidths=0.1 * size**0.5)
    for name, first_row, first_column in zip(names, top, left, strict=True):
        if name is not None:
            axes.text(first_column - 0.5, first_row - 0.6, plain(name), va="bottom", size=9 if across < 3 else 7)

    labelled = len(names) <= _LABELLED_PLATES
    rows = range(0, height if labelled else 0, -(-height * across // 16))
    columns = range(0, width if labelled else 0, -(-width * across // 24))
    axes.set_yticks([start + own for start in np.unique(top) for own in rows], [ROW_NAMES[own] for own in rows] * down)
    axes.set_xticks(
        [start + own for start in np.unique(left) for own in columns], [str(own + 1) for own in columns] * across
    )
    axes.tick_params(length=0, labelsize=8)
    axes.spines[:].set_visible(False)
    return figure
