"""Histograms, and box plots of the score by group."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from invasion_core.report.outlines import ranking
from invasion_core.report.outlines.ranking import MOST_NAMED, SCORE_LABEL, Floats, Ranked, evenly
from invasion_core.report.style import GREY, PALETTE, new_panels, plain, styled
from invasion_core.values.arrays import from_numpy

MOST_BOXES, MOST_OUTLIERS = 1_000, 3_000

_BINS = 40


@styled
def histogram_figure(columns: Mapping[str, ArrayLike]) -> Figure:
    """A histogram of each column, under its label. Sizes that span a hundredfold get a logarithmic axis."""
    figure, panels = new_panels(min(4.5 * len(columns), 9), 2.8, 1, len(columns), top=0.2)
    for axes, (label, given) in zip(panels, columns.items(), strict=True):
        values = np.asarray(given, np.float64)
        values = values if (finite := np.isfinite(values)).all() else values[finite]
        low, high = (values.min(), values.max()) if len(values) else (0, 1)
        bins = int(np.clip(2 * len(values) ** 0.5, 5, _BINS))
        if 0 < 100 * low < high:
            edges = np.geomspace(low, high, bins + 1)
            axes.set_xscale("log")
            ranking.log_ticks(axes.xaxis, low, high)
        elif all((some == np.rint(some)).all() for some in (values[:100], values)):
            # Bins of whole widths, or some would hold one more possible count than their neighbours.
            width = (high - low) // bins + 1
            edges = low - 0.5 + width * np.arange((high - low) // width + 2)
            axes.set_xlim(edges[0] - 2 * width, edges[-1] + 2 * width)
            axes.locator_params(axis="x", integer=True)
        else:
            margin = 1e-6 * max(abs(low), abs(high))
            edges = np.linspace(low - margin, high + margin, bins + 1)
        axes.fill_between(edges, np.append(np.histogram(values, edges)[0], 0), step="post", linewidth=0)
        axes.set_ylim(0, None)
        axes.set(xlabel=plain(label), ylabel="Organoids")
        axes.locator_params(axis="y", nbins=5, integer=True)
    return figure


@styled
def box_figure(values: Any, groups: Any = None, *, label: str = SCORE_LABEL, group: str = "Tumor") -> Figure:
    """Tukey's box plots on the linear and the logarithmic scale, with groups in order of median.

    `values` and `groups` have an item per organoid. At most `MOST_BOXES` groups are drawn, evenly spaced in rank.
    """
    ranked = values if isinstance(values, Ranked) else ranking.rank_groups(values, groups)
    shown = evenly(len(ranked.sizes), MOST_BOXES)
    samples = [ranked.values[ranked.starts[index] :][: ranked.sizes[index]] for index in shown]
    figure, (linear, logarithmic) = new_panels(9.4 if len(shown) > 8 else 6.5, 6.2, rows=2)
    _draw_boxes(linear, samples, log=False)
    positive = [sample[sample.searchsorted(0, "right") :] for sample in samples]
    if any(map(len, positive)):
        logarithmic.set_yscale("log")
        _draw_boxes(logarithmic, positive, log=True)
        ranking.log_ticks(logarithmic.yaxis, *logarithmic.get_ylim())
    for axes, title in ((linear, "Linear scale"), (logarithmic, "Logarithmic scale")):
        axes.set(xlim=(-0.7, len(shown) - 0.3), xticks=[], ylabel=plain(label))
        axes.set_title(title, y=1)
    named = evenly(len(shown), MOST_NAMED if len(shown) <= MOST_NAMED else 21)
    ranking.name_groups(logarithmic, named, ranked.labels.take(from_numpy(shown[named])))
    some = f" ({len(named)} of {len(ranked.sizes):,} are named)" if len(named) < len(ranked.sizes) else ""
    logarithmic.set_xlabel(f"{plain(group)}, in order of median{some}")
    figure.subplots_adjust(bottom=ranking.room_below(logarithmic) / figure.get_figheight(), hspace=0.2)
    return figure


def _draw_boxes(axes: Axes, samples: list[Floats], log: bool) -> None:
    rows, outliers = [], []
    for place, sample in enumerate(samples):
        if len(scaled := np.log10(sample) if log else sample):
            low, median, high = np.interp(
                np.array([0.25, 0.5, 0.75]) * (len(scaled) - 1), np.arange(len(scaled)), scaled
            )
            first = scaled.searchsorted(low - 1.5 * (high - low))
            stop = scaled.searchsorted(high + 1.5 * (high - low), "right")
            rows.append((place, min(scaled[first], low), low, median, high, max(scaled[stop - 1], high)))
            outliers.append(np.concatenate([sample[:first], sample[stop:]]))
    x, levels = np.array(rows)[:, 0], np.array(rows)[:, 1:]
    bottom, low, median, high, top = (10**levels if log else levels).T
    crowded = len(samples) > 150
    left, right, line = x - (0.5 if crowded else 0.35), x + (0.5 if crowded else 0.35), 0.3 if crowded else 0.8
    axes.add_collection(LineCollection(_shapes([x, x], [bottom, top]), colors=GREY, linewidths=line, zorder=1))
    boxes = ranking.rectangles(left, right, low, high)
    axes.add_collection(PolyCollection(boxes, facecolors=PALETTE[5], linewidths=0, antialiased=not crowded, zorder=2))
    medians = _shapes([left, right], [median, median])
    axes.add_collection(LineCollection(medians, colors=PALETTE[1], linewidths=1.6, snap=False, zorder=3))
    far_x, far_y = np.repeat(x, list(map(len, outliers))), np.concatenate(outliers)
    if len(far_y) > MOST_OUTLIERS:
        kept = np.r_[evenly(len(far_y), MOST_OUTLIERS), far_y.argmin(), far_y.argmax()]
        far_x, far_y = far_x[kept], far_y[kept]
    axes.plot(far_x, far_y, ".", color="#444444", markersize=2 if crowded else 4, markeredgewidth=0)
    axes.autoscale_view()


def _shapes(x: list[Floats], y: list[Floats]) -> Any:
    return np.transpose([x, y], (2, 1, 0))
