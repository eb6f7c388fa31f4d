"""Histograms, and box plots of the score by group."""

from collections.abc import Mapping
from itertools import chain
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cbook import boxplot_stats
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from invasion_core.report.outlines.axes import MOST_NAMED, SCORE_LABEL, Floats, evenly, log_ticks, name_groups
from invasion_core.report.style import GREY, PALETTE, new_panels, plain, styled
from invasion_core.stats.medians import RankedGroups, rank_groups
from invasion_core.tables.groups import members
from invasion_core.values.arrays import from_numpy

MOST_BOXES, MOST_OUTLIERS = 100, 3_000

_BINS = 40


@styled
def histogram_figure(columns: Mapping[str, ArrayLike]) -> Figure:
    """A histogram of each column, under its label. Sizes that span a hundredfold get a logarithmic axis."""
    figure, panels = new_panels(min(4.5 * len(columns), 9), 2.8, 1, len(columns))
    for axes, (label, given) in zip(panels, columns.items(), strict=True):
        values = np.asarray(given, np.float64)
        if not (finite := np.isfinite(values)).all():
            values = values[finite]
        low, high = (values.min(), values.max()) if len(values) else (0, 1)
        bins = int(np.clip(2 * len(values) ** 0.5, 5, _BINS))
        if 0 < 100 * low < high:
            edges = np.geomspace(low, high, bins + 1)
            axes.set_xscale("log")
            log_ticks(axes.xaxis, low, high)
        elif (values == np.rint(values)).all():
            # Bins of whole widths, or some would hold one more possible count than their neighbours.
            width = (high - low) // bins + 1
            edges = low - 0.5 + width * np.arange((high - low) // width + 2)
            # A count has no negative side.
            left = edges[0] - 2 * width
            axes.set_xlim(max(left, -0.5) if low >= 0 else left, edges[-1] + 2 * width)
            axes.locator_params(axis="x", integer=True)
        else:
            margin = 1e-6 * max(abs(low), abs(high))
            edges = np.linspace(low - margin, high + margin, bins + 1)
        axes.stairs(np.histogram(values, edges)[0], edges, fill=True)
        axes.set(xlabel=plain(label), ylabel="Organoids")
        axes.locator_params(axis="y", nbins=5, integer=True)
    return figure


@styled
def box_figure(values: Any, groups: Any, *, label: str = SCORE_LABEL, group: str = "Tumor") -> Figure:
    """Tukey's box plots on the linear and the logarithmic scale, with groups in order of median.

    `values` and `groups` have an item per organoid. At most `MOST_BOXES` groups are drawn, evenly spaced in rank.
    """
    values = np.asarray(values, np.float64)
    ranked = groups if isinstance(groups, RankedGroups) else rank_groups(values, groups)
    count = len(ranked.sizes)
    shown = evenly(count, MOST_BOXES)
    _, *rows = members(ranked.places + 1, count + 1)
    samples = [values[rows[place]] for place in shown]
    figure, (linear, logarithmic) = new_panels(9.4 if len(shown) > 8 else 6.5, 6.2, rows=2)
    _draw_boxes(linear, samples, log=False)
    positive = [sample[sample > 0] for sample in samples]
    if any(map(len, positive)):
        logarithmic.set_yscale("log")
        _draw_boxes(logarithmic, positive, log=True)
        log_ticks(logarithmic.yaxis, *logarithmic.get_ylim())
    for axes, title in ((linear, "Linear scale"), (logarithmic, "Logarithmic scale")):
        axes.set(xlim=(-0.7, len(shown) - 0.3), xticks=[], ylabel=plain(label), title=title)
    named = evenly(len(shown), MOST_NAMED if len(shown) <= MOST_NAMED else 21)
    name_groups(logarithmic, named, ranked.labels.take(from_numpy(shown[named])))
    some = f" ({len(named)} of {count:,} are named)" if len(named) < count else ""
    figure.supxlabel(f"{plain(group)}, in order of median{some}", size="medium")
    return figure


def _draw_boxes(axes: Axes, samples: list[Floats], log: bool) -> None:
    """With `log`, whiskers and outliers are those of the logarithms."""
    places = [place for place, sample in enumerate(samples) if len(sample)]
    if log:
        logs = boxplot_stats([np.log10(samples[place]) for place in places])
        boxes = [{name: 10 ** box[name] for name in ("whislo", "q1", "med", "q3", "whishi", "fliers")} for box in logs]
    else:
        boxes = boxplot_stats([samples[place] for place in places])
    drawn = axes.bxp(
        boxes,
        places,
        widths=0.7,
        patch_artist=True,
        showcaps=False,
        showfliers=False,
        manage_ticks=False,
        boxprops={"facecolor": PALETTE[5], "linewidth": 0},
        whiskerprops={"color": GREY, "linewidth": 0.8},
        medianprops={"color": PALETTE[1], "linewidth": 1.6},
    )
    for artist in chain(*drawn.values()):
        # They lie inside the axes, so the layout need not measure them.
        artist.set_in_layout(False)
    far_y = np.concatenate([box["fliers"] for box in boxes])
    far_x = np.repeat(places, [len(box["fliers"]) for box in boxes])
    kept = np.argsort(far_y)[evenly(len(far_y), MOST_OUTLIERS)]
    axes.plot(far_x[kept], far_y[kept], ".", color="#444444", markersize=4, markeredgewidth=0)
