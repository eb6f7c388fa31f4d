"""Every group's outlines, stacked by score and coloured by it."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure

from invasion_core.report.outlines.axes import MOST_NAMED, SCORE_LABEL, Floats, evenly, log_ticks, name_groups
from invasion_core.report.outlines.examples import fitted
from invasion_core.report.style import new_figure, plain, styled
from invasion_core.stats.medians import RankedGroups, rank_groups
from invasion_core.values.arrays import from_numpy

_MOST_ROWS, _MOST_DRAWN = 50, 1_200


@styled
def stack_figure(
    outlines: Any,
    values: Any,
    groups: Any,
    *,
    label: str = SCORE_LABEL,
    group: str = "Tumor",
) -> Figure:
    """A column of outlines per group, all drawn at one size, with the groups in order of median.

    Past 60 groups or about 1,200 outlines, those drawn are evenly spaced in rank, and the figure says so.

    Parameters
    ----------
    outlines, values : `Contours` or (V, 2) arrays, and a score for each
    groups : a label for each. For a sample, the `RankedGroups` of all rows with the sample's `places`
    """
    values = np.asarray(values, np.float64)
    ranked = groups if isinstance(groups, RankedGroups) else rank_groups(values, groups)
    present = np.flatnonzero(np.bincount(ranked.places + 1)[1:])
    shown = present[evenly(len(present), MOST_NAMED)]
    members = [np.flatnonzero(ranked.places == place) for place in shown]
    members = [own[np.argsort(values[own], kind="stable")] for own in members]
    sizes = np.array(list(map(len, members)))
    drawn_at_most = np.minimum(sizes, np.arange(1, min(sizes.max(), _MOST_DRAWN) + 1)[:, None]).sum(axis=1)
    most = int(np.count_nonzero(drawn_at_most <= _MOST_DRAWN))
    # With few groups, each gets several lanes, so that the picture stays wider than it is tall.
    lanes = int(np.clip(np.ceil((1.2 * most / len(shown)) ** 0.5), 1, max(48 // len(shown), 1)))
    members = [own[evenly(len(own), min(most, _MOST_ROWS * lanes))] for own in members]
    rows = np.concatenate(members)
    pitch = lanes + 0.6 if lanes > 1 else 1
    height, across = math.ceil(max(map(len, members)) / lanes), pitch * len(shown)
    places = [
        (column * pitch + rank % lanes + 0.5, rank // lanes + 0.5)
        for column, own in enumerate(members)
        for rank in range(len(own))
    ]
    polygons = [1.12 * fitted(outlines[row])[0] + place for row, place in zip(rows, places, strict=True)]

    inches = min(9 / across, 0.6)
    tall = max(inches * height, 2.2)
    figure = new_figure(max(inches * across, 4) + 1.3, tall + 0.5, "compressed")
    axes = figure.subplots()
    axes.set(xlim=(-0.3, across + 0.3), ylim=(-0.1, tall / inches + 0.1), yticks=[], aspect="equal", frame_on=False)
    _draw_coloured(figure, axes, polygons, values[rows], label)
    longest = name_groups(axes, np.arange(len(shown)) * pitch + lanes / 2, ranked.labels.take(from_numpy(shown)))
    caption = f"{plain(group)}, in order of median"
    if len(rows) < ranked.sizes.sum():
        caption += f": {len(rows):,} of {ranked.sizes.sum():,} outlines"
    if len(shown) < len(ranked.sizes):
        caption += f", from {len(shown)} of {len(ranked.sizes):,}"
    figure.supxlabel(caption, size="medium")
    # Long names make the figure taller, and not the outlines smaller.
    figure.set_figheight(figure.get_figheight() + longest.get_window_extent().height / figure.dpi)
    return figure


def _draw_coloured(figure: Figure, axes: Axes, polygons: list[Floats], values: Floats, label: str) -> None:
    """The colour scale is logarithmic where the values allow it."""
    log = values.min() >= 0 and values.max() > 0
    if log:
        low, high = np.quantile(values[values > 0], [0.02, 0.98])
        collection = PolyCollection(polygons, array=np.maximum(values, low / 2), norm=LogNorm(low / 1.01, high * 1.01))
    else:
        collection = PolyCollection(polygons, array=values, norm=Normalize(*np.quantile(values, [0.02, 0.98])))
    collection.set(edgecolor="#33333380", linewidth=0.25, in_layout=False)
    axes.add_collection(collection, autolim=False)
    shrink = min(4 / figure.get_figheight(), 1)
    bar = figure.colorbar(collection, label=plain(label), extend="both", shrink=shrink, anchor=(0, 0), pad=0.02)
    if log:
        log_ticks(bar.ax.yaxis, low, high)
