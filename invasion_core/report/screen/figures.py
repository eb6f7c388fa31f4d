"""The figures of a screen's report."""

import math
from collections import Counter
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from invasion_core.report.style import GREY, PALETTE, new_figure, new_panels, plain, styled
from invasion_core.stats.dose_response import occupancy
from invasion_core.values.arrays import to_numpy

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from invasion_core.screen.analysis.classification import Classification
    from invasion_core.screen.analysis.readout import Readout
    from invasion_core.screen.analysis.results import ScreenAnalysis
    from invasion_core.screen.analysis.trajectories import Trajectories

MOST_CURVES = 40
MOST_LEAVES = 80
MOST_PANELS = 12
MOST_EFFECTS = 40

_MOST_NUMBERED_CLASSES = 25
_MARKERS = "os^D"
_HUES = PALETTE[:-1]


def _styles(labels: list[Any]) -> dict[Any, tuple[str, str]]:
    """A colour and a marker for each of the commonest labels."""
    common = Counter(label for label in labels if label is not None).most_common(2 * len(_HUES))
    return {label: (_HUES[n % len(_HUES)], _MARKERS[n // len(_HUES)]) for n, (label, _) in enumerate(common)}


def _legend(figure: "Figure", styles: dict[Any, tuple[str, str]]) -> None:
    from matplotlib.lines import Line2D

    if styles:
        handles = [Line2D([], [], color=color, marker=marker, linestyle="") for color, marker in styles.values()]
        figure.legend(handles, [plain(label) for label in styles], loc="outside right upper")


def _first_two(points: np.ndarray) -> np.ndarray:
    return np.c_[points, np.zeros(len(points))][:, :2].T


@styled
def trajectory_figure(analysis: "ScreenAnalysis") -> "Figure":
    """The wells in the first two components, under the curves of the strongest compounds."""
    figure = new_figure(9, 5.5)
    axes = figure.subplots()
    pca, paths = analysis.components, analysis.trajectories
    x, y = _first_two(pca.scores)
    axes.plot(x[~analysis.is_control], y[~analysis.is_control], ".", color="#d5d8dd", markersize=4)
    axes.plot(x[analysis.is_control], y[analysis.is_control], "x", color=GREY, markersize=4)
    for name, share, axis in zip(pca.names, pca.explained, (axes.xaxis, axes.yaxis), strict=False):
        axis.set_label_text(f"{name.upper()} ({share:.0%} of the variance)")
    if paths is None:
        return figure
    names, mechanisms = (paths.compounds[column].to_pylist() for column in ("compound", "moa"))
    keys = [name if moa is None else moa for name, moa in zip(names, mechanisms, strict=True)]
    styles = _styles(keys)
    t = np.linspace(0, 1, 40)[:, None]
    ends = paths.linear + paths.quadratic
    for row in np.argsort(-np.linalg.norm(ends, axis=1))[:MOST_CURVES]:
        color, marker = styles.get(keys[row], (GREY, "o"))
        points = paths.points[paths.owner == row]
        axes.plot(*_first_two(paths.linear[row] * t + paths.quadratic[row] * t**2), color=color, linewidth=1)
        sizes = np.linspace(45, 8, len(points))[::-1]
        x, y = _first_two(points)
        axes.scatter(x, y, s=sizes, color=color, marker=marker, zorder=3)
    _legend(figure, styles)
    return figure


@styled
def tree_figure(paths: "Trajectories") -> "Figure":
    from scipy.cluster.hierarchy import dendrogram

    names, mechanisms = (paths.compounds[column].to_pylist() for column in ("compound", "moa"))
    tree = dendrogram(paths.linkage, MOST_LEAVES, "lastp", no_plot=True)
    figure = new_figure(8, 1 + 0.18 * len(tree["leaves"]))
    axes = figure.subplots()
    styles = _styles(mechanisms)
    axes.plot(np.transpose(tree["dcoord"]), np.transpose(tree["icoord"]), color="#3b4048", linewidth=1)
    labels = []
    for place, leaf in enumerate(tree["leaves"]):
        if leaf >= len(names):
            labels.append(f"{paths.linkage[leaf - len(names), 3]:,.0f} compounds")
            continue
        label = plain(names[leaf])
        labels.append(label if mechanisms[leaf] is None else f"{label} ({plain(mechanisms[leaf])})")
        color, marker = styles.get(mechanisms[leaf], (GREY, "o"))
        axes.plot(0, 10 * place + 5, marker, color=color, clip_on=False, markersize=5)
    axes.set_yticks(10 * np.arange(len(labels)) + 5, labels, size=8)
    axes.set(xlim=(0, 1.02), ylim=(10 * len(labels), 0), xlabel="Distance between trajectories (1 - R\u00b2)")
    axes.tick_params(axis="y", length=0, pad=7)
    axes.spines["left"].set_visible(False)
    return figure


@styled
def error_figure(found: "Classification") -> "Figure":
    figure = new_figure(8, 3.6)
    axes = figure.subplots()
    names = found.errors["classifier"].to_pylist()
    sizes, errors, spreads = (to_numpy(found.errors[column]) for column in ("n_features", "error", "error_sd"))
    for name in dict.fromkeys(names):
        own = np.array(names) == name
        axes.errorbar(sizes[own], 100 * errors[own], 100 * np.nan_to_num(spreads[own]), fmt=".-", label=name)
    axes.axhline(100 * found.chance_error, color=GREY, linestyle="--", label="chance")
    axes.set(xlabel="Features selected", ylabel="Error (%)", ylim=(-2, 102), xticks=np.unique(sizes))
    figure.legend(loc="outside right upper")
    return figure


@styled
def confusion_figure(found: "Classification") -> "Figure":
    count = len(found.classes)
    shares = found.confusion / found.confusion.sum(axis=1, keepdims=True)
    side = min(2.8 + 0.32 * count, 11)
    figure = new_figure(side + 1, side)
    axes = figure.subplots()
    labels = [plain(name) for name in found.classes]
    size = min(8, 480 / count)
    figure.colorbar(axes.imshow(100 * shares, cmap="Blues", vmin=0, vmax=100), label="% of the row's wells", shrink=0.6)
    axes.set_xticks(range(count), labels, rotation=45, ha="right", rotation_mode="anchor", size=size)
    axes.set_yticks(range(count), labels, size=size)
    axes.set(xlabel="Predicted", ylabel="True")
    if count > _MOST_NUMBERED_CLASSES:
        return figure
    for row, column in np.argwhere(shares >= 0.005):
        color = "white" if shares[row, column] > 0.6 else "black"
        axes.text(column, row, f"{100 * shares[row, column]:.0f}", ha="center", va="center", size=7, color=color)
    return figure


def _estimates(effects: pa.Table) -> tuple[np.ndarray, np.ndarray]:
    effect = to_numpy(effects["effect"])
    return effect, np.nan_to_num(to_numpy(effects["effect_high"]) - effect)


@styled
def effect_figure(readout: "Readout") -> "Figure":
    """The treatments with the least p-values, in order of effect."""
    estimated = readout.effects.filter(readout.effects["effect"].is_valid())
    effects = estimated.sort_by("p")[:MOST_EFFECTS].sort_by("effect")
    figure = new_figure(7, 1 + 0.18 * len(effects))
    axes = figure.subplots()
    effect, margin = _estimates(effects)
    axes.axvline(0, color=GREY, linewidth=1)
    axes.errorbar(effect, range(len(effects)), xerr=margin, fmt="o", markersize=4)
    pairs = zip(effects["compound"].to_pylist(), effects["concentration"].to_pylist(), strict=True)
    labels = [plain(name) if dose is None else f"{plain(name)}, {_dose_text(dose)}" for name, dose in pairs]
    axes.set_yticks(range(len(effects)), labels, size=8)
    axes.set(xlabel=f"{plain(readout.name)}, less the control", ylim=(len(effects), -1))
    return figure


@styled
def dose_response_figure(readouts: dict[str, "Readout"], compounds: list[Any]) -> "Figure":
    """A panel for each compound, with a colour for each of `readouts`. Several are shown against their own controls."""
    across = min(len(compounds), 4)
    down = math.ceil(len(compounds) / across)
    several = len(readouts) > 1
    figure, panels = new_panels(1 + 2 * across + 1.5 * several, 0.6 + 1.8 * down, down, across)
    styles = _styles(list(readouts))
    shown = [readout for name, readout in readouts.items() if name in styles]
    relative = several and all(own.effects["percent_of_control"].null_count < len(own.effects) for own in shown)
    heights: list[float] = []
    for axes, compound in zip(panels, compounds, strict=False):
        axes.set_title(plain(compound), size=8)
        doses: list[float] = []
        for readout, style in zip(shown, styles.values(), strict=True):
            own_doses, own_heights = _draw_series(axes, readout, compound, style, relative=relative, alone=not several)
            doses += own_doses
            heights += own_heights
        ends = [min(doses), max(doses)] if doses else []
        axes.set_xticks(np.log10(ends), [_dose_text(dose) for dose in ends])
    # One wide interval must not flatten every curve.
    room = 0.15 * np.ptp(heights) or 1.0
    for index, axes in enumerate(panels[: len(compounds)]):
        axes.set_ylim(min(heights) - room, max(heights) + room)
        if index % across:
            axes.set_yticks([])
    for axes in panels[len(compounds) :]:
        axes.remove()
    if several:
        _legend(figure, styles)
    figure.supxlabel("Concentration (log scale)", size=9)
    figure.supylabel(plain(shown[0].name) + (", % of the control" if relative else ""), size=9)
    return figure


def _draw_series(
    axes: "Axes", readout: "Readout", compound: Any, style: tuple[str, str], *, relative: bool, alone: bool
) -> tuple[list[float], list[float]]:
    """One compound's means and curve. Returns their doses, and their heights with the control's."""
    doses = to_numpy(readout.effects["concentration"])
    effect, margin = _estimates(readout.effects)
    own = (np.array(readout.effects["compound"].to_pylist()) == compound) & (doses > 0) & np.isfinite(effect)
    if readout.dose_response is None or not own.any():
        return [], []
    curves = readout.dose_response
    (curve,) = curves.slice(curves["compound"].to_pylist().index(compound), 1).to_pylist()
    level = to_numpy(readout.effects["control_mean"])[own].mean()
    percent = to_numpy(readout.effects["percent_of_control"])[own]
    scale = 100 / level if relative else 1.0
    x, y = np.log10(doses[own]), scale * np.where(np.isnan(percent), level + effect[own], level * percent / 100)
    color, marker = style
    if alone:
        axes.axhline(level, color=GREY, linewidth=1, linestyle="--")
        axes.vlines(x, y - margin[own], y + margin[own], color=color, linewidth=1)
        verdict = f"EC50 {curve['ec50']:.3g}" if curve["status"] == "ok" else curve["status"].replace("_", " ")
        axes.set_title(f"{plain(compound)}\n{verdict}", size=8)
    axes.plot(x, y, marker, color=color, markersize=3)
    if curve["ec50"] is not None:
        fine = np.linspace(x.min(), x.max())
        share = occupancy(fine * np.log(10), np.log(curve["ec50"]), np.log(curve["hill"]))
        fitted = curve["at_no_dose"] + (curve["at_full_dose"] - curve["at_no_dose"]) * share
        axes.plot(fine, scale * fitted, color=color, linewidth=1)
    return doses[own].tolist(), [scale * level, *y]


def _dose_text(dose: float) -> str:
    """Three digits, as a dilution series has many more."""
    return f"{float(f'{dose:.3g}'):g}"
