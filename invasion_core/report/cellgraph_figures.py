"""Figures of cell-graphs and their analysis."""

from collections.abc import Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from invasion_core.report.style import GREY, PALETTE, new_figure, plain, styled

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from invasion_core.cellgraph import Analysis

MOST_COURSES = 21
_MOST_TICKS = 40


class Picture(NamedTuple):
    group: int
    group_label: str
    time_label: str
    points: NDArray[np.float64]
    pairs: NDArray[np.int64] | None
    """None where there are too many edges to draw."""


def _panels(count: int, columns: int, width: float, height: float) -> tuple["Figure", list[Any]]:
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = new_figure(width * columns, height * rows)
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


@styled
def graph_figure(pictures: Sequence[Picture], time_name: str | None) -> "Figure":
    rows = [list(row) for _, row in groupby(pictures, lambda picture: picture.group)]
    columns = max(map(len, rows))
    cells = [row[place] if place < len(row) else None for row in rows for place in range(columns)]
    figure, panels = _panels(len(cells), 3 if columns == 1 else columns, 2.9, 2.9)
    for axes, picture in zip(panels, cells, strict=True):
        if picture is None:
            axes.remove()
            continue
        flat, weight = picture.points[:, :2], min(12 / (len(picture.points) + 1) ** 0.5, 1)
        if picture.pairs is not None:
            # One line broken by NaNs draws much faster than a line per edge.
            ends = np.concatenate([flat[picture.pairs], np.full((len(picture.pairs), 1, 2), np.nan)], axis=1)
            for piece in np.array_split(ends, len(ends) // 20_000 + 1):
                axes.plot(*piece.reshape(-1, 2).T, color=GREY, linewidth=0.5 * weight, zorder=1)
        axes.scatter(*flat.T, s=9 * weight, color=PALETTE[0], linewidths=0)
        when = f", {plain(time_name)} {plain(picture.time_label)}" if time_name else ""
        axes.set_title(plain(picture.group_label) + when + ("\n(too many edges to draw)" * (picture.pairs is None)))
        axes.set_aspect("equal", "datalim")
    return figure


@styled
def ranking_figure(analysis: "Analysis") -> "Figure":
    names, influence = analysis.ranking["metric"].to_pylist(), analysis.ranking["influence"].to_numpy()
    figure = new_figure(7, 1 + 0.2 * len(names))
    axes = figure.add_subplot()
    labels = [f"{rank}. {name}" for rank, name in enumerate(names, 1)]
    axes.barh(labels, influence, color=[PALETTE[1] if name in analysis.top else GREY for name in names])
    axes.set(xlabel="Sum of absolute scores" if "svd" in analysis.models else "Influence", ylim=(len(names), -1))
    return figure


@styled
def influence_figure(analysis: "Analysis") -> "Figure":
    figure, panels = _panels(2, 2, 4.3, 3.6)
    ranking = analysis.ranking
    colours = [PALETTE[1] if name in analysis.top else GREY for name in ranking["metric"].to_pylist()]
    for axes, (name, title) in zip(panels, (("tucker", "Tucker3"), ("parafac", "PARAFAC")), strict=True):
        x, y = ranking[f"{name}_t_squared"].to_numpy(), ranking[f"{name}_residual"].to_numpy()
        axes.scatter(x, y, c=colours, s=22)
        # Points too close for a label each share one.
        scaled, labels = np.stack([x / (np.ptp(x) or 1), y / (np.ptp(y) or 1)], axis=1), dict[int, list[str]]()
        for point in range(len(x)):
            near = next((other for other in labels if np.abs(scaled[other] - scaled[point]).max() < 0.05), point)
            labels.setdefault(near, []).append(str(point + 1))
        for point, ranks in labels.items():
            axes.annotate(", ".join(ranks), (x[point], y[point]), (6, -2), textcoords="offset points", fontsize=7)
        axes.set(title=title, xlabel="Hotelling's T\u00b2", ylabel="Sum of squared residuals")
    return figure


@styled
def course_figure(analysis: "Analysis", metrics: Sequence[str]) -> "Figure":
    study = analysis.study
    figure, panels = _panels(len(metrics), 3, 3.1, 2.5)
    labels = study.group_labels[:MOST_COURSES]
    # Only times that are numbers have a spacing to show.
    spaced = study.time_labels == [f"{position:g}" for position in study.time_positions]
    x = study.time_positions if spaced else np.arange(len(study.time_labels))
    for axes, name in zip(panels, metrics, strict=True):
        metric, handles = study.metrics.index(name), []
        for group in range(len(labels)):
            known = study.counts[metric, :, group] > 0
            means, deviations = study.means[metric, known, group], study.deviations[metric, known, group]
            look = {"color": PALETTE[group % 7], "fmt": ("o-", "s--", "^:")[group // 7], "markersize": 3}
            handles.append(axes.errorbar(x[known], means, np.nan_to_num(deviations), elinewidth=0.6, **look))
        axes.set(title=name, xlabel=plain(study.time_name))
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
    figure, panels = _panels(len(metrics), 3, 3.1, 1.4 + 0.2 * len(labels))
    shown = study.group < len(labels)
    jitter = np.random.default_rng(0).uniform(-0.2, 0.2, shown.sum())
    for place, (axes, name) in enumerate(zip(panels, metrics, strict=True)):
        metric = study.metrics.index(name)
        axes.scatter(study.values[metric, shown], study.group[shown] + jitter, s=8, color=GREY, linewidths=0)
        axes.scatter(study.means[metric, 0, : len(labels)], range(len(labels)), s=150, marker="|", color=PALETTE[1])
        axes.set_yticks(range(len(labels)), [plain(label) if place % 3 == 0 else "" for label in labels])
        axes.set(title=name, ylim=(len(labels) - 0.5, -0.5))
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
