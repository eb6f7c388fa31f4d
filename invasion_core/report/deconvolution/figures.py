"""Figures of fractions, cross-validation, profiles and trees."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.report.style import DIVERGING, GREY, PALETTE, matplotlib, new_figure, plain, styled
from invasion_core.values.numeric import is_marked, numbers

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_NAMED_SAMPLES, _HEAT_MAP_ROWS, _LARGEST_RATIO = 100, 48, 4


def _colour(index: int) -> Any:
    return PALETTE[index] if index < len(PALETTE) else matplotlib.colormaps["tab20b"](index * 3 % 20)


def _split(table: pa.Table) -> tuple[list[Any], list[str], NDArray[np.float64]]:
    columns = table.column_names[1:]
    return table[0].to_pylist(), columns, np.column_stack([numbers(table, name) for name in columns])


@styled
def fraction_bars(fractions: pa.Table) -> "Figure":
    samples, populations, values = _split(fractions)
    named = len(samples) <= _MOST_NAMED_SAMPLES
    figure = new_figure(9.4, 4)
    axes = figure.subplots()
    if not named:
        values = values[np.lexsort((-values.max(axis=1), values.argmax(axis=1)))]
    borders, tops = np.arange(len(samples) + 1) - 0.5, values.cumsum(axis=1)
    for index, name in enumerate(populations):
        bottom = tops[:, index] - values[:, index]
        axes.stairs(tops[:, index], borders, baseline=bottom, fill=True, color=_colour(index), label=plain(name))
    if named:
        axes.vlines(borders, 0, 1, color="white", linewidth=0.6)
        axes.set_xticks(range(len(samples)), map(plain, samples), rotation=90, size=min(8, 520 / len(samples)))
    else:
        axes.set(xticks=[], xlabel="Samples, by their largest population")
    axes.set(xlim=borders[[0, -1]], ylim=(0, 1), ylabel="Fraction")
    figure.legend(loc="outside upper center", ncols=min(len(populations), 10))
    return figure


@styled
def interval_bands(intervals: pa.Table) -> "Figure":
    owners = np.array(intervals["population"].to_pylist())
    fraction, lower, upper = (numbers(intervals, name) for name in ("fraction", "lower", "upper"))
    populations = list(dict.fromkeys(owners))
    columns = min(len(populations), 5)
    rows = -(-len(populations) // columns)
    figure = new_figure(9.4, 0.4 + 2.2 * rows)
    for index, name in enumerate(populations):
        own = np.flatnonzero(owners == name)
        own = own[np.argsort(fraction[own])]
        axes = figure.add_subplot(rows, columns, index + 1)
        axes.bar(range(len(own)), (upper - lower)[own], 1, lower[own], color=_colour(index), alpha=0.3, linewidth=0)
        axes.plot(fraction[own], ".", color=_colour(index), markersize=4)
        axes.set(title=plain(name), xticks=[], xlabel="Samples", ylim=(-0.02, 1.02))
        if index % columns == 0:
            axes.set_ylabel("Fraction")
    return figure


@styled
def anchor_scatter(stability: pa.Table) -> "Figure":
    figure = new_figure(4.6, 4)
    axes = figure.subplots()
    axes.axline((0, 0), slope=1, color=GREY, linewidth=0.8)
    for name, label in (("by_samples", "Anchored on samples"), ("by_markers", "Anchored on markers")):
        axes.plot(numbers(stability, "fraction"), numbers(stability, name), ".", markersize=4, alpha=0.7, label=label)
    axes.set(xlabel="Reported fraction", ylabel="Fraction under one anchor", xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    axes.legend(loc="upper left")
    return figure


@styled
def error_curve(curve: pa.Table) -> "Figure":
    k, error, spread = (numbers(curve, name) for name in ("k", "error", "standard_error"))
    chosen = is_marked(curve, "chosen")
    figure = new_figure(5.5, 3.2)
    axes = figure.subplots()
    axes.errorbar(k, error, spread, marker="o", markersize=4, capsize=2)
    axes.plot(k[chosen], error[chosen], "o", markersize=13, fillstyle="none", color=PALETTE[1])
    axes.set(xticks=k, xlabel="Populations, k", ylabel="Held-out error", yscale="log" if error.min() > 0 else "linear")
    return figure


@styled
def profile_heat_map(profiles: pa.Table, logged: bool = False) -> "Figure":
    features, populations, values = _split(profiles)
    usable = np.flatnonzero(logged | (values.sum(axis=1) > 0))
    values, means = values[usable], values[usable].mean(axis=1, keepdims=True)
    if logged:
        lead = shown = values - means
    else:
        # Damping by a typical level keeps faint, noisy rows from passing for the most specific.
        lead = (values - means) / (means + (np.median(means) if len(means) else 1))
        shown = np.log2(np.maximum(values / means, 2.0**-_LARGEST_RATIO))
    own = (np.flatnonzero(lead.argmax(axis=1) == column) for column in range(len(populations)))
    each = max(_HEAT_MAP_ROWS // len(populations), 1)
    rows = np.concatenate([part[np.argsort(-lead[part, column])[:each]] for column, part in enumerate(own)])
    names = [plain(features[row]) for row in usable[rows]]
    figure = new_figure(9.4, 1.4 + 0.28 * len(populations) + 0.07 * max(map(len, names), default=0))
    axes = figure.subplots()
    image = axes.imshow(shown[rows].T, aspect="auto", cmap=DIVERGING, vmin=-_LARGEST_RATIO, vmax=_LARGEST_RATIO)
    axes.set_xticks(range(len(names)), names, rotation=90, size=7)
    axes.set_yticks(range(len(populations)), map(plain, populations))
    figure.colorbar(image, pad=0.015, label="Difference" if logged else "log2 ratio", extend="both")
    return figure


@styled
def tree_drawing(
    root: str, edges: list[dict[str, Any]], changes: list[dict[str, Any]], populations: list[str]
) -> "Figure":
    """`edges` run from the root, depth first. Every edge has a line of its own, so that no labels collide."""
    x, y = {root: 0.0}, {root: 0}
    for line, edge in enumerate(edges, 1):
        x[edge["child"]], y[edge["child"]] = x[edge["parent"]] + edge["length"], line
    ancestors = {edge["parent"] for edge in edges} - {root}
    leaves = populations + sorted(set(x) - ancestors - set(populations))
    figure = new_figure(9.4, 0.8 + 0.36 * len(x))
    axes, margin = figure.subplots(1, 2, sharey=True, width_ratios=(2, 3))
    for edge in edges:
        parent, child = edge["parent"], edge["child"]
        axes.plot([x[parent], x[parent], x[child]], [y[parent], y[child], y[child]], color=GREY, linewidth=1.2)
        for kind, left, mark, colour in (("gain", 0, "\u25b2", PALETTE[1]), ("loss", 0.5, "\u25bc", PALETTE[0])):
            row = next((row for row in changes if row["child"] == child and row["kind"] == kind), None)
            if row:
                margin.text(left, y[child], f"{mark} {plain(row['pathway'])}", color=colour, va="center", fontsize=8)
    for node in x:
        axes.plot(x[node], y[node], "o", markersize=9, color=GREY if node in ancestors else _colour(leaves.index(node)))
        axes.annotate(plain(node), (x[node], y[node]), (8, 0), textcoords="offset points", va="center")
    width = max(x.values()) or 1
    axes.set(xlim=(-0.05 * width, 1.15 * width), ylim=(len(x) - 0.4, -0.6), yticks=[], xlabel="Distance from the root")
    axes.spines["left"].set_visible(False)
    margin.axis("off")
    return figure
