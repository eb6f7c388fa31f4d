"""What the figures of scores share in labelling their axes."""

from typing import Any

import numpy as np
import pyarrow as pa
from matplotlib import ticker
from matplotlib.axes import Axes
from numpy.typing import NDArray

from invasion_core.report.style import plain
from invasion_core.values.labels import label_text

Floats = NDArray[np.float64]

SCORE_LABEL = "Invasion score (spectral power)"
MOST_NAMED = 60

_LETTERS_ACROSS = 90


def evenly(count: int, most: int) -> NDArray[np.int64]:
    """At most `most` of `count` positions, evenly spaced from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)


def name_groups(axes: Axes, positions: Any, labels: pa.Array) -> None:
    """Names under an axes, turned upright if they do not fit side by side."""
    names = [plain(label_text(label)) for label in labels.to_pylist()]
    axes.set_xticks(positions, names)
    axes.tick_params("x", length=0)
    if len(names) * (max(map(len, names)) + 2) >= _LETTERS_ACROSS:
        axes.tick_params("x", labelrotation=90, labelsize=7)


def log_ticks(axis: Any, low: float, high: float) -> None:
    """Plain numbers on a logarithmic axis, in place of powers of ten."""
    steps = (1, 2, 5) if high < low * 500 else (1,)
    axis.set_major_locator(ticker.LogLocator(subs=steps, numticks=9) if high > low * 6 else ticker.MaxNLocator(5))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_locator(ticker.NullLocator())
