"""Figures of cell-graphs and their analysis."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from textwrap import fill
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from invasion_core.report.style import GREY, PALETTE, new_figure, plain, styled
from invasion_core.tables.results import take
from invasion_core.values.arrays import to_numpy

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from invasion_core.cellgraph import Analysis

MOST_COURSES = 21
_MOST_TICKS = 40
_MOST_RANKED = 30
_OTHER_CELLS = "#c4c8ce"
# A cell of this grid over a panel holds a label of three digits.
_LABEL_GRID = (18, 18)


class GraphPicture(NamedTuple):
    group: int
    group_label: str
    time_label: str
    points: NDArray[np.float64]
    pairs: NDArray[np.int64] | None
    """None where there are too many edges to draw."""
    types: Sequence[str | None] | None = None


def _panels(count: int, width: float, height: float) -> tuple["Figure", list[Any]]:
    columns = min(3, count)
    rows = math.ceil(count / columns)
    figure = new_figure(width * columns, height * rows)
    panels = [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
    for axes in panels:
        # Ticks take most of the time.
        axes.locator_params(nbins=4)
    return figure, panels


@styled
def graph_figure(pictures: Sequence[GraphPicture], time_name: str | None) -> "Figure":
    """A row per group, or three groups to a row where each has one picture."""
    rows = [list(row) for _, row in groupby(pictures, lambda picture: picture.group)]
    if len(rows) == len(pictures):
        rows = [list(pictures[first : first + 3]) for first in range(0, len(pictures), 3)]
    n_columns = max(map(len, rows))
    figure = new_figure(2.9 * n_columns, 2.9 * len(rows))
    grid = figure.add_gridspec(len(rows), n_columns)
    extent = max((np.ptp(each.points[:, :2], axis=0).max() for each in pictures if len(each.points)), default=0) or 1
    limits = -0.58 * extent, 0.58 * extent
    counts = Counter(name for picture in pictures for name in picture.types or ())
    commonest = [name for name, _ in counts.most_common() if name is not None]
    colours = dict(zip(commonest, PALETTE, strict=False))
    for line, row in enumerate(rows):
        for column, picture in enumerate(row):
            axes = figure.add_subplot(grid[line, column], xlim=limits, ylim=limits, aspect="equal")
            axes.set_axis_off()
            axes.set_title(_picture_title(picture, time_name), y=0.97)
            if len(flat := picture.points[:, :2]):
                _draw_graph(axes, flat - (flat.min(axis=0) + flat.max(axis=0)) / 2, picture, colours)
    left, low, bar = -0.5 * extent, -0.55 * extent, float(f"{extent / 4:.1g}")
    axes.plot([left, left + bar], [low, low], color="black", solid_capstyle="butt")
    axes.annotate(f"{bar:g}", (left + bar, low), (4, 0), textcoords="offset points", va="center")
    if colours:
        _add_type_legend(figure, colours, has_others=len(counts) > len(colours))
    return figure


def _add_type_legend(figure: "Figure", colours: dict[str, str], has_others: bool) -> None:
    from matplotlib.lines import Line2D

    entries = list(colours.items())
    if has_others:
        entries.append(("All other cells", _OTHER_CELLS))
    dots = [Line2D([], [], marker="o", linestyle="", color=colour) for _, colour in entries]
    figure.set_figwidth(figure.get_figwidth() + 1.5)
    figure.legend(dots, [plain(name) for name, _ in entries], loc="outside right center")


def _picture_title(picture: GraphPicture, time_name: str | None) -> str:
    title = plain(picture.group_label)
    if time_name:
        title += f", {plain(time_name)} {plain(picture.time_label)}"
    title = fill(title, 36)
    return title if picture.pairs is not None else f"{title}\n(too many edges to draw)"


def _draw_graph(axes: Any, flat: NDArray[np.float64], picture: GraphPicture, colours: dict[str, str]) -> None:
    weight = min(12 / len(flat) ** 0.5, 1)
    if (pairs := picture.pairs) is not None:
        # One line broken by NaNs draws much faster than a line per edge.
        ends = np.concatenate([flat[pairs], np.full((len(pairs), 1, 2), np.nan)], axis=1)
        for piece in np.array_split(ends, len(ends) // 20_000 + 1):
            axes.plot(*piece.reshape(-1, 2).T, color=GREY, linewidth=0.5 * weight)
    dots = {"marker": "o", "linestyle": "", "markersize": 3 * weight**0.5, "markeredgewidth": 0}
    axes.plot(*flat.T, **dots, color=_OTHER_CELLS if colours else PALETTE[0])
    for name, colour in colours.items():
        axes.plot(*flat[np.array(picture.types, object) == name].T, **dots, color=colour)


@styled
def ranking_figure(analysis: "Analysis") -> "Figure":
    ranking = analysis.ranking[:_MOST_RANKED]
    names, evidence = ranking["metric"].to_pylist(), to_numpy(ranking["evidence"])
    by_paper = np.isnan(evidence).all()
    figure = new_figure(7, 1 + 0.2 * len(names))
    axes = figure.subplots()
    labels = [f"{rank}. {plain(name)}" for rank, name in enumerate(names, 1)]
    lengths = to_numpy(ranking["influence"]) if by_paper else evidence
    axes.barh(labels, lengths, color=[PALETTE[1] if name in analysis.top else GREY for name in names])
    axes.set(xlabel="Influence" if by_paper else "Evidence (\u2212log10 p)", ylim=(len(names), -1))
    return figure


@styled
def influence_figure(analysis: "Analysis") -> "Figure":
    figure, panels = _panels(2, 4.3, 3.6)
    ranking = take(analysis.ranking, np.flatnonzero(~np.isnan(to_numpy(analysis.ranking["influence"]))))
    colours = [PALETTE[1] if name in analysis.top else GREY for name in ranking["metric"].to_pylist()]
    for axes, (name, title) in zip(panels, (("tucker", "Tucker3"), ("parafac", "PARAFAC")), strict=True):
        x, y = to_numpy(ranking[f"{name}_t_squared"]), to_numpy(ranking[f"{name}_residual"])
        axes.scatter(x, y, c=colours, s=22, zorder=3)
        axes.margins(0.12)
        axes.set(title=title, xlabel="Hotelling's T\u00b2", ylabel="Sum of squared residuals")
        _label_points(axes, np.column_stack([x, y]), ranking["rank"].to_pylist())
    return figure


def _label_points(axes: Any, points: NDArray[np.float64], labels: Sequence[int]) -> None:
    """Put each label at the nearest free place on a grid, with a line to its point."""
    low, high = np.array([axes.get_xlim(), axes.get_ylim()]).T
    cells = (points - low) / (high - low) * _LABEL_GRID
    places = np.indices(_LABEL_GRID).reshape(2, -1).T + 0.5
    free = (np.abs(places[:, None] - cells).max(axis=2) > 0.7).all(axis=1)
    for point, cell, label in zip(points, cells, labels, strict=True):
        place = np.where(free, ((places - cell) ** 2).sum(axis=1), np.inf).argmin()
        free[place] = False
        axes.annotate(
            str(label),
            point,
            places[place] / _LABEL_GRID,
            textcoords="axes fraction",
            ha="center",
            va="center",
            fontsize=7,
            arrowprops={"arrowstyle": "-", "color": GREY, "linewidth": 0.4, "shrinkA": 0, "shrinkB": 2},
        )


@styled
def course_figure(analysis: "Analysis", metrics: Sequence[str]) -> "Figure":
    study = analysis.study
    figure, panels = _panels(len(metrics), 3.1, 2.5)
    labels = study.group_labels[:MOST_COURSES]
    # Only times that are numbers have a spacing to show.
    spaced = study.time_labels == [f"{position:g}" for position in study.time_positions]
    x = study.time_positions if spaced else np.arange(len(study.time_labels))
    for axes, name in zip(panels, metrics, strict=True):
        metric, handles = study.metrics.index(name), []
        for group in range(len(labels)):
            known, colour = study.counts[metric, :, group] > 0, PALETTE[group % 7]
            means, deviations = study.means[metric, known, group], study.deviations[metric, known, group]
            line = ("o-", "s--", "^:")[group // 7]
            handles.append(axes.errorbar(x[known], means, deviations, fmt=line, color=colour, ms=3, elinewidth=0.6))
        axes.set(title=plain(name), xlabel=plain(study.time_name))
        if not spaced:
            step = len(x) // 8 + 1
            axes.set_xticks(x[::step], [plain(label) for label in study.time_labels[::step]], rotation=30, ha="right")
    figure.set_figheight(figure.get_figheight() + 0.2 * (len(labels) // 3 + 1))
    figure.legend(handles, [plain(label) for label in labels], loc="outside lower center", ncols=3)
    return figure


@styled
def group_figure(analysis: "Analysis", metrics: Sequence[str]) -> "Figure":
    study = analysis.study
    labels = study.group_labels[:_MOST_TICKS]
    figure, panels = _panels(len(metrics), 3.1, 1.4 + 0.2 * len(labels))
    shown = study.group < len(labels)
    jitter = np.random.default_rng(0).uniform(-0.2, 0.2, shown.sum())
    for place, (axes, name) in enumerate(zip(panels, metrics, strict=True)):
        metric = study.metrics.index(name)
        axes.scatter(study.values[metric, shown], study.group[shown] + jitter, s=8, color=GREY, linewidths=0)
        axes.scatter(study.means[metric, 0, : len(labels)], range(len(labels)), s=150, marker="|", color=PALETTE[1])
        axes.set_yticks(range(len(labels)), [plain(label) if place % 3 == 0 else "" for label in labels])
        axes.set(title=plain(name), ylim=(len(labels) - 0.5, -0.5))
    return figure


@styled
def ks_figure(least: NDArray[np.float64], labels: Sequence[str], alpha: float) -> "Figure":
    from matplotlib.colors import ListedColormap
    from matplotlib.patches import Patch

    states = {"No difference shown": "#d9dde3", "Different": PALETTE[0], "Not tested": "white"}
    side = min(3 + 0.18 * len(labels), 9)
    figure = new_figure(side + 2.2, side)
    axes = figure.add_subplot()
    state = np.where(np.isnan(least) | np.eye(len(least), dtype=bool), 2, least <= alpha)
    axes.imshow(
        state, cmap=ListedColormap(list(states.values())), vmin=0, vmax=2, interpolation="nearest", aspect="auto"
    )
    ticks = [plain(label) for label in labels] if len(labels) <= _MOST_TICKS else []
    axes.set_xticks(range(len(ticks)), ticks, rotation=45, ha="right")
    axes.set_yticks(range(len(ticks)), ticks)
    patches = [Patch(facecolor=colour, edgecolor=GREY, label=name) for name, colour in states.items()]
    figure.legend(handles=patches, loc="outside right upper")
    return figure
