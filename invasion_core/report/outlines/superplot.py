"""The SuperPlot (Lord et al., J Cell Biol 2020): every organoid, the replicates' means, and the effect."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from invasion_core.errors import InputError
from invasion_core.report.outlines.axes import SCORE_LABEL, Floats, log_ticks
from invasion_core.report.outlines.inference import MOST_POINTS, p_text
from invasion_core.report.style import GREY, PALETTE, new_figure, plain, styled
from invasion_core.stats.observations import check_scale, one_column
from invasion_core.stats.ordering import Indices
from invasion_core.tables.groups import group_rows, sorted_groups
from invasion_core.values.arm_names import in_dose_order, usual_control
from invasion_core.values.labels import read_labels

MOST_EFFECTS = 30

_COLORS = PALETTE[:6]
_MARKERS = "osD^vP"
_HALF_WIDTH = 0.36


@styled
def superplot_figure(
    values: Any,
    arms: Any,
    units: Any = None,
    effects: pa.Table | None = None,
    *,
    scale: str = "log10",
    label: str = SCORE_LABEL,
    treatment: str = "",
) -> Figure:
    """Each organoid as a faint point in its replicate's colour, with the replicates' means on top, joined where paired.

    `values`, `arms` and `units` have an item per organoid. `effects` is the result of `stats.compare` for these
    values. It adds a panel of effects with their intervals, and names the control, which stands first. Other arms
    follow in dose or natural order. On the `log10` scale, means are geometric. At most `MOST_POINTS` random organoids
    are drawn; the means are from all.
    """
    check_scale(scale)
    values, logarithmic = np.asarray(values, np.float64), scale == "log10"
    if len(arms) != len(values) or (units is not None and len(units) != len(values)):
        raise InputError("`values`, `arms` and `units` must each have an item per organoid")
    rows = [] if effects is None else effects.to_pylist()
    controls = {row["control"] for row in rows}
    places, names = _arm_places(arms, controls.pop() if len(controls) == 1 else None)
    rows.sort(key=lambda row: names.index(row["arm"]) if row["arm"] in names else len(names))
    codes = np.zeros(len(values), np.int64) if units is None else read_labels(one_column(units), "unit").codes
    usable = (places >= 0) & (codes >= 0) & np.isfinite(values) & (values > 0 if logarithmic else True)
    if not usable.any():
        raise InputError("no row has an arm, a replicate and a value")

    width, rows = float(np.clip(1.2 + 1.1 * len(names), 4.2, 9.4)), rows[:MOST_EFFECTS]
    if rows:
        # Room for the longest name beside the effects.
        width = max(width, 2.6 + 0.075 * max(len(plain(row["comparison"])) for row in rows))
    heights = [3.2, 0.7 + 0.22 * len(rows)] if rows else [3.2]
    figure = new_figure(width, sum(heights))
    # Apart, so that the names beside the effects do not narrow the organoids' panel.
    parts = figure.subfigures(len(heights), squeeze=False, height_ratios=heights).ravel()
    axes = parts[0].subplots()
    _draw_organoids(axes, values[usable], places[usable], codes[usable], logarithmic, units is not None)
    axes.set(xlabel=plain(treatment), ylabel=plain(label))
    _name_ticks(axes, names, width)
    if rows:
        _draw_effects(parts[1].subplots(), rows)
    return figure


def _arm_places(arms: Any, control: str | None) -> tuple[Indices, list[str]]:
    """Each row's place from the left, and the places' names."""
    grouped = group_rows(pa.table({"arm": one_column(arms)}), ["arm"])
    found = grouped.names()
    names = in_dose_order(found, control or usual_control(found))
    return np.array([*map(names.index, found), -1])[grouped.codes], names


def _draw_organoids(
    axes: Axes, values: Floats, places: Indices, units: Indices, logarithmic: bool, has_units: bool
) -> None:
    scaled, unscaled = (np.log10, lambda logs: 10**logs) if logarithmic else (np.asarray, np.asarray)
    units = sorted_groups(units)[0]
    cells, firsts = sorted_groups(places, units)
    means = np.bincount(cells, scaled(values)) / np.bincount(cells)
    cell_places, cell_units = places[firsts], units[firsts]
    # Each replicate has a strip of its arm's column, so that its mean stands over its own organoids.
    in_arm = np.bincount(cell_places)[cell_places]
    strip = 2 * _HALF_WIDTH / in_arm
    ranks = np.arange(len(firsts)) - cell_places.searchsorted(cell_places)
    centres = cell_places - _HALF_WIDTH + strip * (ranks + 0.5)
    is_paired = has_units and len(firsts) > units.max() + 1
    looks = cell_units if is_paired else sorted_groups(cell_places, cell_units)[0]
    colors = np.array(_COLORS)[looks % len(_COLORS)]

    random = np.random.default_rng(0)
    drawn = random.permutation(len(values))[:MOST_POINTS]
    own = cells[drawn]
    x = centres[own] + strip[own] * random.uniform(-0.4, 0.4, len(drawn))
    size = float(np.clip(300 / len(drawn) ** 0.5, 4, 16 if has_units else 36))
    # Points are faint only where they crowd.
    opacity = float(np.clip(4 / len(drawn) ** 0.5, 0.3, 0.5 if has_units else 0.9))
    axes.scatter(x, values[drawn], size, colors[own], alpha=opacity, linewidths=0)
    for place in np.unique(cell_places):
        level = unscaled(means[cell_places == place].mean())
        axes.hlines(level, place - _HALF_WIDTH - 0.04, place + _HALF_WIDTH + 0.04, "black", linewidth=1.2, zorder=2)
    if is_paired:
        for unit in np.flatnonzero(np.bincount(cell_units) > 1):
            joined = np.flatnonzero(cell_units == unit)
            axes.plot(centres[joined], unscaled(means[joined]), color=colors[joined[0]], linewidth=0.9, zorder=3)
    if has_units:
        shapes = looks // len(_COLORS) % len(_MARKERS)
        size = float(np.clip(400 / in_arm.max(), 12, 50))
        for shape in np.unique(shapes):
            alike = shapes == shape
            points = centres[alike], unscaled(means[alike])
            axes.scatter(*points, size, colors[alike], marker=_MARKERS[shape], edgecolors="black", lw=0.7, zorder=4)
    if logarithmic:
        axes.set_yscale("log")
        log_ticks(axes.yaxis, *axes.get_ylim())


def _draw_effects(axes: Axes, rows: Sequence[dict[str, Any]]) -> None:
    kind = "ratio" if "ratio" in rows[0] else "difference"
    controls = {row["control"] for row in rows}
    axes.axvline(1 if kind == "ratio" else 0, color=GREY, linestyle="--", linewidth=0.8)
    for place, row in enumerate(rows):
        effect, low, high = (np.nan if row[kind + end] is None else row[kind + end] for end in ("", "_low", "_high"))
        axes.plot([low, high], [place, place], color="black", linewidth=1.4)
        axes.plot(effect, place, "o", color="black", markersize=5)
    p_values = ["no test" if row["p_adjusted"] is None else p_text(row["p_adjusted"]) for row in rows]
    beside = axes.secondary_yaxis("right")
    beside.set_ticks(range(len(rows)), p_values)
    beside.tick_params(length=0, labelsize=8)
    beside.spines["right"].set_visible(False)
    if kind == "ratio":
        axes.set_xscale("log")
        log_ticks(axes.xaxis, *axes.get_xlim())
    title = kind.capitalize()
    if len(controls) == 1:
        title += f" {'to' if kind == 'ratio' else 'from'} {plain(*controls)}"
    axes.set_yticks(range(len(rows)), [plain(row["arm" if len(controls) == 1 else "comparison"]) for row in rows])
    axes.set(xlabel=f"{title}, with its interval", ylim=(len(rows) - 0.4, -0.6))


def _name_ticks(axes: Axes, names: Sequence[str], width: float) -> None:
    room = max(int(11 * (width - 0.8) / len(names)), 1)
    labels = [textwrap.fill(plain(name), room, break_long_words=False) for name in names]
    if max(len(line) for label in labels for line in label.split("\n")) <= room:
        axes.set_xticks(range(len(labels)), labels)
    else:
        axes.set_xticks(range(len(labels)), list(map(plain, names)), rotation=90, size=7)
    axes.set_xlim(-0.6, len(labels) - 0.4)
