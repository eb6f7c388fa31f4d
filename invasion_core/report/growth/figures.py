"""Figures of growth curves, their comparison and their randomisation."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from invasion_core.growth.follow_up import animal_spans, at_risk
from invasion_core.report.style import GREY, PALETTE, new_figure, plain, styled
from invasion_core.values.arrays import to_numpy

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from invasion_core.growth import Curves, GrowthFit

MOST_PANELS, MOST_LINES = 28, 300
_TRACES = {
    "growth_rate": "Growth rate",
    "level": "Level at the last measurement",
    "growth_rate_sd": "SD of growth rate",
    "level_sd": "SD of level",
}


def _colour(arm: int) -> str:
    # The palette's last colour, yellow, is too faint for a line.
    return PALETTE[arm % (len(PALETTE) - 1)]


def _panels(
    titles: Sequence[str], x: str, y: str, across: int = 3, height: float = 2.0, shared: str = "xy"
) -> tuple["Figure", list[Any]]:
    """A panel for each title, `height` inches high, with one label for all on each axis."""
    titles = titles[:MOST_PANELS]
    across = 2 if len(titles) == 4 else min(across, len(titles))
    down = math.ceil(len(titles) / across)
    title_height = 0.2 + 0.15 * max(title.count("\n") + 1 for title in titles)
    figure = new_figure(9 if across > 1 else 6, down * (height + title_height) + 0.5)
    grid = figure.subplots(down, across, squeeze=False, sharex="x" in shared, sharey="y" in shared).ravel()
    for axes, title in zip(grid, titles, strict=False):
        # Measuring ticks is most of the drawing time. A title with a set height needs none measured.
        axes.set_title(title, fontsize=8.5 if across < 4 else 7, y=1.0)
        axes.locator_params(nbins=5 if across < 4 else 3, steps=[1, 2, 5, 10])
    for index in range(len(titles), len(grid)):
        grid[index].remove()
        grid[index - across].tick_params(labelbottom=True)
    figure.supxlabel(x, fontsize=9)
    figure.supylabel(y, fontsize=9)
    return figure, list(grid[: len(titles)])


def _rows(table: pa.Table, label: str) -> dict[str, Any]:
    """The numbers in the rows whose first cell is `label`."""
    own = np.array(table[0].to_pylist(), object) == label
    return {name: to_numpy(table[name])[own] for name in table.column_names[1:]}


def _pair_title(name: str) -> str:
    separator = "\nvs " if len(name) > 28 else " vs "
    return separator.join(map(plain, name.split(" vs ", 1)))


def _spaghetti(axes: Any, curves: "Curves", log: bool, color: str, alpha: float = 1, ls: str = "-") -> None:
    """One path with a gap between units, which draws far faster than a path for each."""
    units = np.unique(curves.unit)
    curves = curves.select(np.isin(curves.unit, units[:: len(units) // MOST_LINES + 1]))
    gaps = np.flatnonzero(np.diff(curves.unit)) + 1
    values = np.log10(curves.filled) if log else curves.value
    x, y = np.insert(curves.time, gaps, np.nan), np.insert(values, gaps, np.nan)
    axes.plot(x, y, marker=".", ms=2, lw=0.7, color=color, alpha=alpha, ls=ls, zorder=1)


def _detection_limit(axes: Any, curves: "Curves") -> None:
    if not curves.detected.all():
        axes.axhline(np.log10(curves.limit), color="black", ls=":", lw=0.8)


def _risk_times(curves: "Curves") -> np.ndarray:
    """Up to six of the times measured, evenly spread."""
    times = np.unique(curves.time)
    wanted = np.linspace(times[0], times[-1], 6)
    return np.unique(times[np.abs(times[:, None] - wanted).argmin(axis=0)])


def _risk_table(axes: Any, names: Sequence[str], times: np.ndarray, counts: np.ndarray) -> None:
    """A strip of numbers under a plot that shares its time axis."""
    for arm, row in enumerate(counts):
        for time, count in zip(times, row, strict=True):
            axes.text(time, arm, str(count), color=_colour(arm), ha="center", va="center", fontsize=8)
    axes.set_yticks(range(len(names)), map(plain, names), fontsize=8)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.set_title("Number at risk", loc="left", fontsize=8, y=1.0)
    axes.tick_params(length=0, labelbottom=False)
    axes.tick_params(axis="y", pad=8)
    axes.spines[:].set_visible(False)
    axes.grid(False)


def _panels_over_risk(n_arms: int, columns: int) -> tuple["Figure", Any, Any]:
    strip = 0.17 * n_arms
    figure = new_figure(3 + 3 * columns + 1, 3.9 + strip)
    panels, strips = figure.subplots(2, columns, squeeze=False, sharex="col", height_ratios=[3, strip])
    for axes in panels:
        axes.tick_params(labelbottom=True)
    return figure, panels, strips


def _arm_panels(curves: "Curves", log: bool) -> tuple["Figure", list[Any]]:
    return _panels([plain(arm) for arm in curves.arms], plain(curves.time_name), _value_label(curves, log))


def _value_label(curves: "Curves", log: bool) -> str:
    name = plain(curves.value_name)
    return f"log10 {name}" if log else name


@styled
def unit_curves(curves: "Curves", flags: pa.Table, log: bool) -> "Figure":
    figure, panels = _arm_panels(curves, log)
    codes = {name: code for code, name in enumerate(curves.unit_names)}
    failed = [codes[row["id"]] for row in flags.to_pylist() if row["time"] is None]
    dropped = {(codes[row["id"]], row["time"]) for row in flags.to_pylist()}
    for arm, axes in enumerate(panels):
        own = curves.of_arms(arm)
        _spaghetti(axes, own, log, color=_colour(arm), alpha=0.6)
        _spaghetti(axes, own.select(np.isin(own.unit, failed)), log, color="black", ls="--")
        drops = own.select(np.array([reading in dropped for reading in zip(own.unit, own.time, strict=True)], np.bool_))
        heights = np.log10(drops.filled) if log else drops.value
        axes.plot(drops.time, heights, "s", mfc="none", mec="black", ms=8)
        if log:
            _detection_limit(axes, own)
    return figure


@styled
def animal_curves(curves: "Curves", animals: Sequence[int]) -> "Figure":
    titles = [plain(curves.animal_names[animal]).replace("/", "/\n") for animal in animals[:MOST_PANELS]]
    figure, panels = _panels(titles, plain(curves.time_name), _value_label(curves, True), 7, 1.0)
    for animal, axes in zip(animals, panels, strict=False):
        arm = curves.unit_arm[curves.unit_animal == animal][0]
        _spaghetti(axes, curves.select(curves.unit_animal[curves.unit] == animal), True, color=_colour(arm))
    return figure


@styled
def mean_curves(curves: "Curves", means: pa.Table) -> "Figure":
    names, times = [curves.arms[arm] for arm in np.unique(curves.arm)][:MOST_PANELS], _risk_times(curves)
    figure, panels, strips = _panels_over_risk(len(names), 2)
    for strip in strips:
        _risk_table(strip, names, times, at_risk(curves, times)[:MOST_PANELS])
    strips[1].set_yticks([])
    last_times = {name: last[len(last) // 2] for name, (_, last) in zip(names, animal_spans(curves), strict=False)}
    for axes, suffix in zip(panels, ("_log10", ""), strict=True):
        lines = []
        for arm, name in enumerate(curves.arms[:MOST_PANELS]):
            own = _rows(means, name)
            if name in last_times:
                # The mean of a few survivors would look like a regression.
                own = {column: values[own["time"] <= last_times[name]] for column, values in own.items()}
            style = {"color": _colour(arm), "marker": "os^D"[arm // 7], "ms": 3, "capsize": 2, "lw": 1.2}
            lines.append(axes.errorbar(own["time"], own[f"mean{suffix}"], own[f"se{suffix}"], **style))
        axes.set(xlabel=plain(curves.time_name), ylabel=_value_label(curves, bool(suffix)))
    figure.legend(lines, map(plain, curves.arms[:MOST_PANELS]), loc="outside right upper", ncols=1 + len(lines) // 15)
    return figure


@styled
def fitted_curves(result: "GrowthFit") -> "Figure":
    curves, times = result.followed, _risk_times(result.followed)
    figure, panels = _arm_panels(curves, True)
    control, counts = _rows(result.fitted_curves, curves.arms[0]), at_risk(curves, times)
    low, high = np.log10([curves.filled.min(), curves.filled.max()])
    for arm, axes in enumerate(panels):
        own, readings = _rows(result.fitted_curves, curves.arms[arm]), curves.of_arms(arm)
        _spaghetti(axes, readings, True, color=GREY, alpha=0.45)
        _detection_limit(axes, readings)
        # Below the lowest reading a line has no data under it.
        drawn = np.where(own["fitted"] >= low, own["time"], np.nan)
        for suffix in ("", "_50"):
            axes.fill_between(drawn, own[f"low{suffix}"], own[f"high{suffix}"], fc=_colour(arm), alpha=0.28)
        axes.plot(control["time"], control["fitted"], color=_colour(0), ls="--", lw=1)
        axes.plot(drawn, own["fitted"], color=_colour(arm), lw=1.8)
        for time, count in zip(times, counts[arm], strict=True):
            axes.text(time, 0.02, str(count), transform=axes.get_xaxis_transform(), ha="center", fontsize=7)
        axes.set_ylim(low - 0.15 * (high - low), high + 0.05 * (high - low))
    return figure


@styled
def kaplan_meier(result: "GrowthFit") -> "Figure":
    names = result.followed.arms[:MOST_PANELS]
    figure, (axes,), (strip,) = _panels_over_risk(len(names), 1)
    steps, times = [_rows(result.survival_curves, name) for name in names], _risk_times(result.followed)
    lines = []
    for arm, own in enumerate(steps):
        lines += axes.step(np.r_[0, own["time"]], np.r_[1, own["survival"]], where="post", color=_colour(arm))
        censored = -np.diff(own["at_risk"], append=0) > own["events"]
        axes.plot(own["time"][censored], own["survival"][censored], "|", color=_colour(arm), ms=8)
    counts = [np.append(own["at_risk"], 0)[np.searchsorted(own["time"], times)] for own in steps]
    _risk_table(strip, names, times, np.array(counts))
    axes.set(xlabel=plain(result.followed.time_name), ylabel="Share under the endpoint", ylim=(-0.03, 1.03))
    figure.legend(lines, map(plain, names), loc="outside right upper")
    return figure


@styled
def quantile_dots(result: "GrowthFit") -> "Figure":
    effects = result.effects.to_pylist()
    titles = [f"{_pair_title(row['comparison'])}\nP(effect > 0) = {row['p_positive']:.3f}" for row in effects]
    figure, panels = _panels(titles, f"Difference in growth rate ({result.curves.rate_unit})", "", 3, 1.3, shared="")
    for axes, dots in zip(panels, result.posterior.dots(), strict=False):
        # Columns start at zero, so that no dot is drawn on the wrong side of it.
        left, right = min(dots[0], 0), max(dots[-1], 0)
        width = np.ptp(dots) / 20
        column = np.floor(dots / width)
        height = np.arange(len(dots)) - np.searchsorted(column, column) + 0.5
        size = (24 if len(panels) < 3 else 15) * min(1, 1.6 * np.ptp(dots) / (right - left))
        axes.scatter((column + 0.5) * width, height, max(size, 3), np.where(dots > 0, PALETTE[1], PALETTE[0]), lw=0)
        axes.axvline(0, color="black", lw=0.8)
        axes.set(ylim=(0, height.max() + 1.5), yticks=[])
        axes.spines["left"].set_visible(False)
        axes.locator_params("x", nbins=4)
    return figure


@styled
def differences(result: "GrowthFit") -> "Figure":
    rows = result.differences[: 2 * MOST_PANELS].to_pydict()
    places = np.arange(len(rows["low"]))
    names = [_pair_title(name).replace("\n", " ") for name in rows["comparison"]]
    figure = new_figure(6 + max(map(len, names)) / 15, 1.0 + 0.25 * len(places))
    axes = figure.subplots()
    axes.hlines(places, rows["low"], rows["high"])
    axes.plot(rows["difference"], places, "o", ms=4)
    axes.axvline(0, color="black", lw=0.8)
    axes.set_yticks(places, names)
    axes.set_ylim(len(places) - 0.5, -0.5)
    axes.set_xlabel(f"Difference in growth rate ({result.curves.rate_unit})")
    return figure


@styled
def difference_curves(result: "GrowthFit") -> "Figure":
    names = result.difference_curves["comparison"].unique().to_pylist()
    labels = plain(result.curves.time_name), f"Difference in {_value_label(result.curves, True)}"
    figure, panels = _panels([_pair_title(name) for name in names], *labels, height=1.5)
    for name, axes in zip(names, panels, strict=False):
        own = _rows(result.difference_curves, name)
        axes.fill_between(own["time"], own["low"], own["high"], alpha=0.25, lw=0)
        axes.plot(own["time"], own["difference"])
        axes.axhline(0, color="black", lw=0.8)
    return figure


@styled
def predictive(result: "GrowthFit") -> "Figure":
    shares, observed, studies = result.predictive.quantiles()
    figure = new_figure(6, 3.2)
    axes = figure.subplots()
    drawn = axes.plot(studies[:: len(studies) // 60 + 1].T, shares, color=PALETTE[5], lw=0.5, alpha=0.4)
    (own,) = axes.plot(observed, shares, color="black", lw=1.6)
    axes.legend([own, drawn[0]], ["This study", "New studies from the model"])
    axes.set(xlabel=_value_label(result.curves, True), ylabel="Share of readings below")
    return figure


@styled
def annealing_traces(trace: pa.Table) -> "Figure":
    figure, panels = _panels(list(_TRACES.values()), "Step", "Summed pairwise difference (SDs)", height=1.7, shared="x")
    steps = to_numpy(trace["step"])
    for axes, name in zip(panels, _TRACES, strict=True):
        values = to_numpy(trace[name])
        axes.plot(steps[:-1], values[:-1], lw=0.8)
        axes.plot(steps[-1], values[-1], "o", color=PALETTE[1], ms=5, clip_on=False)
        axes.set_ylim(0, None)
    return figure
