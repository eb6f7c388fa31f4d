"""What the figures of scores share in labelling their axes."""

from typing import Any

import numpy as np
import pyarrow as pa
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.text import Text
from matplotlib.transforms import ScaledTranslation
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


def name_groups(axes: Axes, positions: Any, labels: pa.Array) -> Text:
    """Write names under an axes, upright if they do not fit side by side, and give the longest.

    They are free text, because sixty ticks would take longer than the rest of the figure.
    """
    names = [plain(label_text(label)) for label in labels.to_pylist()]
    fit = len(names) * (max(map(len, names)) + 2) < _LETTERS_ACROSS
    rotation, size = (0, 9) if fit else (90, 7)
    below = axes.get_xaxis_transform() + ScaledTranslation(0, -0.05, axes.figure.dpi_scale_trans)
    texts = [
        axes.text(position, 0, name, transform=below, ha="center", va="top", rotation=rotation, size=size)
        for position, name in zip(positions, names, strict=True)
    ]
    axes.set_xticks([])
    return max(texts, key=lambda text: len(text.get_text()))


def log_ticks(axis: Any, low: float, high: float) -> None:
    """Plain numbers on a logarithmic axis, in place of powers of ten."""
    steps = (1, 2, 5) if high < low * 500 else (1,)
    axis.set_major_locator(ticker.LogLocator(subs=steps, numticks=9) if high > low * 6 else ticker.MaxNLocator(5))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_locator(ticker.NullLocator())
