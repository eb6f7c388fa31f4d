"""Every group's outlines, stacked by score and coloured by it."""

from typing import Any

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure

from invasion_core.report.outlines import ranking
from invasion_core.report.outlines.examples import fitted
from invasion_core.report.outlines.ranking import MOST_NAMED, SCORE_LABEL, Ranked, evenly
from invasion_core.report.style import add_box, new_figure, plain, styled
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
    groups : a label for each. For a sample, the `Ranked` of all rows with the sample's `places`
    """
    values = np.asarray(values, np.float64)
    ranked = groups if isinstance(groups, Ranked) else ranking.rank_groups(values, groups)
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
    pitch, rows = lanes + (0.6 if lanes > 1 else 0), np.concatenate(members)
    height, across = -(-max(map(len, members)) // lanes), pitch * len(shown)
    places = [
        (column * pitch + rank % lanes + 0.5, rank // lanes + 0.5)
        for column, own in enumerate(members)
        for rank in range(len(own))
    ]
    polygons = [1.12 * fitted(outlines[row])[0] + place for row, place in zip(rows, places, strict=True)]

    inches = min(9 / across, 0.6)
    # Placed by hand, since the layout engine loses the label below axes of a fixed shape.
    figure = new_figure(max(inches * across, 4) + 1.3, layout="none")
    axes = figure.subplots()
    drawn = values[rows]
    log = drawn.min() >= 0 and drawn.max() > 0
    low, high = np.quantile(drawn[drawn > 0] if log else drawn, [0.02, 0.98])
    norm = LogNorm(low / 1.01, high * 1.01) if log else Normalize(low, high)
    collection = PolyCollection(polygons, array=np.maximum(drawn, low / 2) if log else drawn, norm=norm)
    collection.set(edgecolor="#33333380", linewidth=0.25)
    axes.add_collection(collection, autolim=False)
    axes.set(xlim=(-0.3, across + 0.3), ylim=(-0.1, height + 0.1), yticks=[], aspect="equal", anchor="S")
    axes.spines[:].set_visible(False)
    ranking.name_groups(axes, np.arange(len(shown)) * pitch + lanes / 2, ranked.labels.take(from_numpy(shown)))
    sampled = f": {len(rows):,} of {ranked.sizes.sum():,} outlines" if len(rows) < ranked.sizes.sum() else ""
    sampled += f", from {len(shown)} of {len(ranked.sizes):,}" if len(shown) < len(ranked.sizes) else ""
    axes.set_xlabel(f"{plain(group)}, in order of median{sampled}")
    wide, tall, below = figure.get_figwidth() - 1.3, max(inches * height, 2.2), ranking.room_below(axes)
    figure.set_figheight(below + tall + 0.1)
    axes.set_position(np.array([0.1, below, wide, tall]) / np.tile(figure.get_size_inches(), 2))
    scale = add_box(figure, wide + 0.3, below, 0.15, min(tall, 4))
    bar = figure.colorbar(collection, scale, label=plain(label), extend="both")
    if log:
        ranking.log_ticks(bar.ax.yaxis, low, high)
    return figure
