"""The order in which figures show groups, and what they share in showing it."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from matplotlib import ticker, transforms
from matplotlib.axes import Axes
from numpy.typing import NDArray

from invasion_core.errors import InputError
from invasion_core.report.style import plain
from invasion_core.values.arrays import from_numpy
from invasion_core.values.labels import label_codes
from invasion_core.values.wording import format_cell

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]

SCORE_LABEL = "Invasion score (spectral power)"
MOST_NAMED = 60


class Ranked(NamedTuple):
    """Groups in order of median. Group g is `values[starts[g]:][:sizes[g]]`, ascending."""

    labels: pa.Array
    values: Floats
    starts: Indices
    sizes: Indices
    medians: Floats
    places: Indices
    """For each given row, its group's position, or -1 if it has no group or no value."""


def rank_groups(values: Any, groups: Any) -> Ranked:
    values = np.asarray(values, np.float64)
    column = groups if isinstance(groups, pa.Array | pa.ChunkedArray) else pa.array(groups, from_pandas=True)
    codes, labels = label_codes(column)
    if len(codes) != len(values):
        raise InputError(f"there are {len(values):,} values and {len(codes):,} group labels")
    usable = (codes >= 0) & np.isfinite(values)
    if not usable.any():
        raise InputError("no row has both a group and a score")
    kept, kept_codes = values[usable], codes[usable].astype(np.min_scalar_type(len(labels)))
    ordered, sizes = kept[np.argsort(kept_codes, kind="stable")], np.bincount(kept_codes)
    starts, present = np.cumsum(sizes) - sizes, np.flatnonzero(sizes)
    for start, size in zip(starts[sizes > 1].tolist(), sizes[sizes > 1].tolist(), strict=True):
        ordered[start : start + size].sort()
    medians = ordered[(starts + (sizes - 1) // 2)[present]] / 2 + ordered[(starts + sizes // 2)[present]] / 2
    order, position = present[np.argsort(medians, kind="stable")], np.zeros(len(labels), np.int64)
    position[order] = np.arange(len(order))
    places = np.where(usable, position[codes], -1)
    return Ranked(labels.take(from_numpy(order)), ordered, starts[order], sizes[order], np.sort(medians), places)


def evenly(count: int, most: int) -> Indices:
    """At most `most` of `count` positions, evenly spaced from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)


def rectangles(left: Any, right: Any, bottom: Any, top: Any) -> Any:
    """Corners for a collection, which draws many rectangles in the time of one patch."""
    return np.transpose([[left, right, right, left], [bottom, bottom, top, top]], (2, 1, 0))


def name_groups(axes: Axes, positions: Any, labels: pa.Array) -> None:
    """Names under an axes. They are free text, because a tick costs five times as much to lay out and draw."""
    names = [plain(format_cell(label) if isinstance(label, bytes) else label) for label in labels.to_pylist()]
    flat = len(names) * (max(map(len, names)) + 2) < 90
    look: dict[str, Any] = {"ha": "center", "va": "top", "rotation": 0 if flat else 90, "size": 9 if flat else 7}
    below = axes.get_xaxis_transform() + transforms.ScaledTranslation(0, -0.05, axes.figure.dpi_scale_trans)
    for position, name in zip(positions, names, strict=True):
        axes.text(position, 0, name, transform=below, in_layout=False, **look)
    axes.set_xticks([])
    axes.xaxis.labelpad = 18 if flat else 10 + 4.9 * max(map(len, names))


def room_below(axes: Axes) -> float:
    """The inches that the names and the label under them take."""
    return axes.xaxis.labelpad / 72 + 0.3


def log_ticks(axis: Any, low: float, high: float) -> None:
    """Plain numbers on a logarithmic axis. Matplotlib's own are typeset as mathematics, which is slow."""
    steps = (1, 2, 5) if high < low * 500 else (1,)
    axis.set_major_locator(ticker.LogLocator(subs=steps, numticks=9) if high > low * 6 else ticker.MaxNLocator(5))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_locator(ticker.NullLocator())
