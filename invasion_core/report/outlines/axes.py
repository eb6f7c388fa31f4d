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
# Each measure in words, and the power of length that is its unit.
_MEASURES = {
    "area": ("area", 2),
    "spheroid_area": ("spheroid area", 2),
    "area_gained": ("area gained", 2),
    "invaded_area": ("invaded area", 2),
    "invasion_distance_mean": ("mean invasion distance", 1),
    "invasion_distance_p95": ("95% invasion distance", 1),
    "invasion_distance_max": ("largest invasion distance", 1),
    "detached_count": ("number of detached pieces", 0),
    "detached_area": ("detached area", 2),
    "n_protrusions": ("number of protrusions", 0),
    "protrusion_length": ("total protrusion length", 1),
    "protrusion_length_max": ("longest protrusion", 1),
    "protrusion_area": ("protrusion area", 2),
}


def measure_name(column: str) -> str:
    """One of our columns in words. The user's own keep their names."""
    return _MEASURES[column][0] if column in _MEASURES else column


def measure_label(column: str, unit: str) -> str:
    """For an axis: `Invaded area (px\u00b2)`. `unit` is that of lengths, and is shown only if it is known."""
    if column not in _MEASURES:
        return column
    words, power = _MEASURES[column]
    if power == 0 or unit not in ("\u00b5m", "px"):
        return words.capitalize()
    squared = "\u00b2" if power == 2 else ""
    return f"{words.capitalize()} ({unit}{squared})"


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
    decades = ticker.LogLocator(subs=(1, 2, 5), numticks=9) if high < low * 500 else ticker.LogLocator(numticks=6)
    axis.set_major_locator(decades if high > low * 6 else ticker.MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    axis.set_major_formatter(lambda value, _: f"{value:,.0f}" if 1e4 <= value < 1e9 else f"{value:g}")
    axis.set_minor_locator(ticker.NullLocator())
