"""The plot of a trained segmenter's validation."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, LogLocator, MaxNLocator, NullFormatter
from numpy.typing import NDArray

from invasion_core.imaging.segmentation.found import as_picture
from invasion_core.imaging.segmentation.validation import TracedImage, Validation
from invasion_core.report.segmentation import verdict
from invasion_core.report.style import GREY, PALETTE, new_figure, plain, styled
from invasion_core.values.wording import format_cell

_TRACED, _FOUND = PALETTE[5], PALETTE[3]
_MARGIN = 1.3


@styled
def validation_figure(validation: Validation, images: Sequence[TracedImage]) -> Figure:
    """Scores and overlaps of the held-out tracings, above the worst, the median and the best of them."""
    figure = new_figure(9, 7.6)
    figure.suptitle(textwrap.fill(verdict(validation.agreement), 115), fontsize=10)
    upper, lower = figure.subfigures(2, 1, squeeze=False, height_ratios=(1.05, 1))[:, 0]
    scores, overlaps = upper.subplots(1, 2)
    _draw_scores(scores, validation)
    _draw_overlaps(overlaps, validation)
    rows = validation.table.sort_by("iou").to_pylist()
    examples = {"Worst": rows[0], "Median": rows[len(rows) // 2], "Best": rows[-1]}
    for axes, (rank, row) in zip(lower.subplots(1, len(examples)), examples.items(), strict=True):
        image = images[row["image"]]
        _draw_example(axes, image, row["tracing"], validation.found[row["image"]])
        traced, found = (format_cell(row[name] and round(row[name], 2)) for name in ("traced_score", "found_score"))
        axes.set_title(f"{rank}: IoU {row['iou']:.2f}\nScore {traced} traced, {found or 'none'} found")
        axes.set_xlabel(plain(image.name.replace("\\", "/").rpartition("/")[2]))
    lower.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


def _draw_scores(axes: Any, validation: Validation) -> None:
    pairs = np.column_stack([validation.table[name].to_numpy() for name in ("traced_score", "found_score")])
    pairs = pairs[(pairs > 0).all(axis=1)]
    low, high = (pairs.min() / _MARGIN, pairs.max() * _MARGIN) if len(pairs) else (1, 10)
    axes.plot([low, high], [low, high], color=GREY, linewidth=1)
    axes.scatter(*pairs.T, s=16, alpha=0.7, linewidths=0)
    axes.set(xscale="log", yscale="log", xlim=(low, high), ylim=(low, high), box_aspect=1)
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low < 100 else (1,)))
        axis.set_major_formatter(FormatStrFormatter("%g"))
        axis.set_minor_formatter(NullFormatter())
    spearman = validation.agreement.spearman
    title = "Too few scores to rank" if spearman is None else f"Spearman {spearman:.2f}, n = {len(pairs):,}"
    axes.set(title=title, xlabel="Score of the tracing", ylabel="Score of the found outline")


def _draw_overlaps(axes: Any, validation: Validation) -> None:
    median = validation.agreement.median_iou
    axes.hist(validation.table["iou"].to_numpy().clip(0, 1), np.linspace(0, 1, 21), edgecolor="white")
    axes.axvline(median, color=GREY, linewidth=1)
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(title=f"Median IoU {median:.2f}", xlabel="Overlap with the found outline (IoU)", ylabel="Tracings")


def _draw_example(axes: Any, image: TracedImage, index: int, found: Sequence[NDArray[np.float64]]) -> None:
    """One tracing, with all that was found round it."""
    picture, tracing = as_picture(image.read()), image.tracings[index]
    centre = (tracing.min(axis=0) + tracing.max(axis=0)) / 2
    reach = _MARGIN * np.ptp(tracing, axis=0).max() / 2 + 4
    left, top = np.floor(centre - reach).clip(0).astype(int)
    right, bottom = np.minimum(np.ceil(centre + reach), picture.shape[::-1]).astype(int)
    axes.imshow(picture[top:bottom, left:right], cmap="gray", vmin=0, vmax=1, extent=(left, right, bottom, top))
    for label, colour, outlines in (("Traced", _TRACED, [tracing]), ("Found", _FOUND, found)):
        axes.plot([], [], color=colour, label=label)
        for outline in outlines:
            axes.fill(*outline.T, fill=False, edgecolor=colour, linewidth=1.3)
    axes.set(xlim=(left, right), ylim=(bottom, top), xticks=[], yticks=[], frame_on=False)
