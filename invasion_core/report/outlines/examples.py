"""Single outlines: beside their spectra, over their images, and as the typical members of clusters."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox, TransformedBbox
from numpy.typing import NDArray

from invasion_core.report.outlines.axes import Floats
from invasion_core.report.style import PALETTE, new_panels, plain, styled

if TYPE_CHECKING:
    from invasion_core.fingerprints import Fingerprints

TYPICAL_MEMBERS = 6

_MOST_VERTICES = 2_000
_ACROSS = 6
_MODE_LABEL = "Fourier mode (cycles per outline)"
_LINES = ("-", "--", "-.")
_FILL = "#cfe6f5"


class Backdrop(NamedTuple):
    """Part of an image, and its left, right, bottom and top edges in the outline's coordinates."""

    pixels: NDArray[Any]
    extent: tuple[float, float, float, float]


def finite_vertices(outline: Any) -> Floats:
    """Those that can be drawn, and no more than can be seen."""
    points = np.asarray(outline, np.float64).reshape(-1, 2)
    points = points[:: len(points) // _MOST_VERTICES + 1]
    drawable = np.abs(points) < 1e150
    return points if drawable.all() else points[drawable.all(axis=1)]


def middle(points: Floats) -> Floats:
    x, y = points.T if len(points) else np.zeros((2, 1))
    return np.array([x.min() + x.max(), y.min() + y.max()]) / 2


def fitted(outline: Any) -> tuple[Floats, float]:
    """Within a unit square about the origin, with y flipped as in an image; and the length of the square's side."""
    points = finite_vertices(outline)
    shape = points - middle(points)
    cell = 2.3 * shape.max(initial=0) or 1.0
    return shape / (cell, -cell), cell


def _scale_bar(axes: Axes, start: tuple[float, float], cell: float, unit: str) -> None:
    """A round length, where one unit of the axes stands for `cell`."""
    decade = 10 ** np.floor(np.log10(cell / 3))
    length = max(step * decade for step in (0.5, 1, 2, 5) if step * decade <= cell / 3)
    x, y = start
    axes.plot([x, x + length / cell], [y, y], color="black", linewidth=1.5, solid_capstyle="butt")
    axes.text(x + length / cell, y, f" {length:g} {plain(unit)}", size=7, va="center", in_layout=False)


def _draw(
    axes: Axes, polygons: list[Floats], width: float, height: float, facecolors: list[str], edgecolors: list[str]
) -> None:
    axes.add_collection(
        PolyCollection(polygons, linewidths=0.9, facecolors=facecolors, edgecolors=edgecolors), autolim=False
    )
    axes.set(xlim=(0, width), ylim=(0, height), aspect="equal")
    axes.set_axis_off()


def _mode_axis(axes: Axes, last: int) -> None:
    axes.set(xscale="log", xlim=(1.8, last * 1.05), xlabel=_MODE_LABEL)
    ticks = [mode for mode in (2, 3, 5, 10, 20, 50, 100, 1_000, 10_000) if mode <= last]
    axes.minorticks_off()
    axes.set_xticks(ticks, list(map(str, ticks)))
    axes.locator_params(axis="y", nbins=5)


@styled
def example_figure(outlines: Any, spectra: Any, names: Sequence[str], *, unit: str = "px") -> Figure:
    """A few outlines above their weighted spectra, which add up to their scores. `outlines` may be None."""
    spectra = np.asarray(spectra, np.float64)
    rows = 1 if outlines is None else 2
    figure, (*above, below) = new_panels(8.5, 0.4 + 2.6 * rows, rows)
    colors = [PALETTE[index % len(PALETTE)] for index in range(len(spectra))]
    for index, (power, name) in enumerate(zip(spectra, names, strict=True)):
        # A label that starts with an underscore would be left out of the legend.
        label = f" {plain(name)}, score {power.sum():.3g}"
        below.plot(np.arange(2, len(power)), power[2:], _LINES[index % 3], color=colors[index], label=label)
    below.legend(loc="upper right", fontsize=8)
    below.set(ylabel="Weighted power (relative to mode 1)", ylim=(0, None))
    _mode_axis(below, spectra.shape[1] - 1)
    for axes in above:
        polygons = []
        for index, name in enumerate(names):
            shape, cell = fitted(outlines[index])
            polygons.append(shape + np.array([1.3 * index + 0.65, 0.55]))
            axes.text(1.3 * index + 0.65, 1.05, plain(name), ha="center", size=8)
            _scale_bar(axes, (1.3 * index + 0.1, 0.05), cell, unit)
        _draw(axes, polygons, 1.3 * len(names), 1.15, facecolors=[color + "30" for color in colors], edgecolors=colors)
    return figure


@styled
def gallery_figure(
    outlines: Any,
    titles: Sequence[Sequence[str]],
    backdrops: Sequence[Backdrop | None] | None = None,
    *,
    unit: str = "px",
    lines: Sequence[Sequence[Floats]] | None = None,
) -> Figure:
    """Outlines in a grid, each at its own scale, with its title and any backdrop and `lines` of its own."""
    across, down = min(len(titles), _ACROSS), math.ceil(len(titles) / _ACROSS)
    step = 1.2 + 0.085 * max(map(len, titles))
    # All in one axes: an axes for each would take a second to lay out.
    figure, (axes,) = new_panels(1.57 * across + 0.1, 1.57 * down * step / 1.1 + 0.1)
    polygons, over_image = [], []
    for index, title in enumerate(titles):
        x, y = 1.1 * (index % across) + 0.55, step * (down - 1 - index // across) + 0.62
        shape, cell = fitted(outlines[index])
        polygons.append(shape + np.array([x, y]))
        backdrop = backdrops[index] if backdrops else None
        over_image.append(backdrop is not None)
        if backdrop is not None:
            centre = middle(finite_vertices(outlines[index])).repeat(2)
            left, right, bottom, top = (np.array(backdrop.extent) - centre) / cell * [1, 1, -1, -1] + [x, x, y, y]
            image = axes.imshow(backdrop.pixels, cmap="gray", vmin=0, vmax=1, extent=(left, right, bottom, top))
            # Around a speck, whole pixels would reach into the next cell.
            image.set_clip_box(TransformedBbox(Bbox.from_bounds(x - 0.5, y - 0.5, 1, 1), axes.transData))
        for line in lines[index] if lines else ():
            points = (line - middle(finite_vertices(outlines[index]))) / (cell, -cell) + (x, y)
            axes.plot(*points.T, color=PALETTE[3], linewidth=0.9, zorder=3)
        texts = [text if len(text) <= 26 else text[:8] + "\u2026" + text[-17:] for text in title]
        axes.text(x, y + 0.53, "\n".join(map(plain, texts)), ha="center", va="bottom", size=7)
        if len(shape) > 1:
            _scale_bar(axes, (x - 0.5, y - 0.55), cell, unit)
        else:
            axes.text(x, y, "nothing to draw", ha="center", size=7, style="italic")
    faces = ["none" if over else _FILL for over in over_image]
    edges = [PALETTE[3] if over else PALETTE[0] for over in over_image]
    _draw(axes, polygons, 1.1 * across, step * down, facecolors=faces, edgecolors=edges)
    return figure


@styled
def fingerprint_figure(fingerprints: "Fingerprints", outlines: Any = None) -> Figure:
    """Each cluster's mean spectrum and, given the `outlines` that were clustered, its most typical members."""
    count = len(fingerprints.names)
    width, columns = (6.5, 1) if outlines is None else (9.4, 2)
    figure, (left, *right) = new_panels(width, max(0.95 * count + 0.4, 3.4), 1, columns)
    colors = [PALETTE[index % 7] for index in range(count)]
    names = [f"{index}. {name}" for index, name in enumerate(fingerprints.names, 1)]
    for index, shares in enumerate(100 * fingerprints.mean_spectra):
        left.plot(np.arange(2, len(shares)), shares[2:], _LINES[index % 3], color=colors[index], label=names[index])
    left.legend(loc="upper right", fontsize=8)
    left.set(ylabel="Mean share of the score (%)", ylim=(0, None))
    _mode_axis(left, fingerprints.mean_spectra.shape[1] - 1)
    for axes in right:
        polygons, edges = [], []
        for index, rows in enumerate(fingerprints.typical):
            y = 1.3 * (count - 1 - index) + 0.5
            axes.text(0.05, y + 0.55, names[index], size=8)
            for place, row in enumerate(rows[:TYPICAL_MEMBERS]):
                polygons.append(fitted(outlines[row])[0] + (place + 0.5, y))
                edges.append(colors[index])
        _draw(axes, polygons, TYPICAL_MEMBERS, 1.3 * count, facecolors=[c + "30" for c in edges], edgecolors=edges)
    return figure
