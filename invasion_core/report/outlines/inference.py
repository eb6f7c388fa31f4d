"""Figures of what `invasion_core.stats` found: models, associations and power."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm
from matplotlib.figure import Figure

from invasion_core.report.outlines.axes import Floats, log_ticks
from invasion_core.report.style import GREY, PALETTE, new_panels, plain, styled
from invasion_core.values.arrays import from_numpy
from invasion_core.values.numeric import numbers

if TYPE_CHECKING:
    from invasion_core.stats.association import Points

MOST_POINTS = 4_000
MODELS = ("one mean and variance", "own means, shared variance", "own means and variances")

_LEVELS = (0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.3, 0.5, 0.7, 1)


@styled
def model_figure(models: pa.Table, *, groups: str = "Tumors") -> Figure:
    """The result of `stats.compare_models`: what each minimum size keeps, and the bootstrap posteriors."""
    figure, (kept, posteriors) = new_panels(9.4, 3.3, 1, 2)
    sizes, n_groups, n_obs = (numbers(models, name) for name in ("min_size", "n_groups", "n_obs"))
    kept.plot(sizes, n_groups, "o-", markersize=4, label=f"{plain(groups)} kept")
    kept.plot(sizes, n_obs / np.where(n_groups, n_groups, np.nan), "s--", markersize=4, label="Mean organoids in each")
    kept.set(ylabel="Count", ylim=(0, 1.1 * kept.get_ylim()[1]))
    kept.legend(loc="lower left", bbox_to_anchor=(0, 1), fontsize=8)
    bottom = np.zeros(len(sizes))
    for model, color in enumerate((PALETTE[1], PALETTE[0], PALETTE[3])):
        mean = numbers(models, f"p_model{model}")
        share = np.nan_to_num(numbers(models, f"posterior_model{model}") if np.isnan(mean).all() else mean)
        posteriors.bar(sizes, share, bottom=bottom, color=color, label=f"Model {model}: {MODELS[model]}")
        bottom = bottom + share
    if "biased" in models.column_names:
        biased = np.array(models["biased"].to_pylist())
        posteriors.bar(sizes[biased], 1, color="white", alpha=0.6)
    posteriors.set(ylabel="Posterior probability", ylim=(0, 1))
    posteriors.legend(loc="lower left", bbox_to_anchor=(0, 1), fontsize=8)
    for axes in (kept, posteriors):
        axes.set_xlabel("Minimum size (organoids)")
        axes.locator_params(nbins=5)
        axes.locator_params(axis="x", integer=True)
    return figure


class Scatter(NamedTuple):
    """At most `MOST_POINTS` random points, and what a line through all of them needs."""

    x: Floats
    y: Floats
    sides: Floats | None
    """-1 in a lower tail, 1 in an upper tail and 0 between."""
    n_points: int
    ends: Floats
    mean_x: float
    mean_y: float


class Plot(NamedTuple):
    between: Scatter
    within: Scatter


def plot_of(points: "Points") -> Plot:
    """What `association_figure` draws, which is small enough to keep."""
    return Plot(_scatter(points.between), _scatter(points.within))


def _scatter(table: pa.Table) -> Scatter:
    x, y = numbers(table, "x"), numbers(table, "y")
    rows = np.random.default_rng(0).choice(len(x), min(len(x), MOST_POINTS), replace=False)
    sides = numbers(table.take(from_numpy(rows)), "tail") if "tail" in table.column_names else None
    return Scatter(x[rows], y[rows], sides, len(x), np.array([x.min(), x.max()]), x.mean(), y.mean())


@styled
def association_figure(
    points: "Points | Plot",
    test: dict[str, Any],
    tails: pa.Table,
    *,
    score: str = "log10 score",
    noun: str = "tumor",
    ranked: bool = True,
    genome_wide: float = 2.5e-6,
) -> Figure:
    """One feature between groups, within them, and in the tails.

    Takes `points(feature)` of a `stats.Association`, and the feature's row of `tests()` and rows of `tail_tests()`.
    At most `MOST_POINTS` random points are drawn in a panel; the lines and tests are from all.
    """
    figure, (between, within, tail) = new_panels(9.6, 3.4, 1, 3)
    feature = plain(test["feature"]) + (" rank" if ranked else "")
    plot = points if isinstance(points, Plot) else plot_of(points)
    for axes, name, scatter in ((between, "between", plot.between), (within, "within", plot.within)):
        _draw_points(axes, scatter)
        result = "no test"
        if test[f"{name}_p"] is not None:
            result = f"R\u00b2 = {test[f'{name}_r2']:.2g}, {p_text(test[f'{name}_p'])}"
            if name == "within" and test["within_robust_p"] is not None:
                result = f"R\u00b2 = {test['within_r2']:.2g}, robust {p_text(test['within_robust_p'])}"
            line = scatter.mean_y + test[f"{name}_slope"] * (scatter.ends - scatter.mean_x)
            axes.plot(scatter.ends, line, "--", color="black", linewidth=1.2)
        axes.set_title(f"{name.capitalize()} {plain(noun)}s\n{result}", y=1)
    between.set(xlabel=f"Mean {feature}", ylabel=f"Mean {plain(score)}")
    within.set(xlabel=f"{feature}, less {plain(noun)} mean", ylabel=f"{plain(score)}, less {plain(noun)} mean")
    percent = 100 * numbers(tails, "fraction")
    tail.plot(percent, numbers(tails, "tail_neg_log10_p"), "o-", markersize=3, label="Single organoids")
    tail.plot(percent, numbers(tails, "pooled_neg_log10_p"), "s--", markersize=3, label="Two pools")
    tail.axhline(-np.log10(genome_wide), color=GREY, linestyle=":", label="Genome-wide level")
    tail.set_title("Extreme tails\n", y=1)
    tail.set(xlabel="Organoids in each tail (%)", ylabel="\u2212log10 p", xlim=(0, 53))
    tail.set_ylim(0, 1.45 * max(tail.get_ylim()[1], -np.log10(genome_wide)))
    tail.legend(loc="upper left", fontsize=7.5)
    for axes in (between, within, tail):
        axes.locator_params(nbins=4)
    return figure


def _draw_points(axes: Axes, scatter: Scatter) -> None:
    x, y, sides, rows = scatter.x, scatter.y, scatter.sides, np.arange(len(scatter.x))
    if sides is None:
        marks = [(rows, "o", PALETTE[0])]
    else:
        looks = (0, "o", GREY), (-1, "v", PALETTE[0]), (1, "^", PALETTE[1])
        marks = [(rows[sides == side], marker, color) for side, marker, color in looks]
    size = float(np.clip(50 / len(rows) ** 0.4, 2, 6))
    for own, marker, color in marks:
        axes.plot(x[own], y[own], marker, color=color, markersize=size, markeredgewidth=0, alpha=0.75)


def p_text(p: float) -> str:
    return "p < 1e-300" if p < 1e-300 else f"p = {p:.2g}"


@styled
def power_figure(
    tumors: Any,
    organoids: Any,
    between: Any,
    pooled: Any,
    *,
    study: tuple[float, float] | None = None,
    noun: str = "tumor",
) -> Figure:
    """Contours of the smallest detectable effect.

    `between` and `pooled` are `stats.critical_r2` with a row per count of `organoids` and a column per count of
    `tumors`. `study` marks one design, as its tumors and its organoids in each.
    """
    figure, panels = new_panels(9.4, 3.7, 1, 2)
    titles = f"Between {plain(noun)}s", f"Within {plain(noun)}s, from two pools each"
    norm = BoundaryNorm(_LEVELS, 256, extend="both")
    for axes, effects, title in zip(panels, (between, pooled), titles, strict=True):
        filled = axes.contourf(tumors, organoids, effects, _LEVELS, norm=norm, extend="both")
        filled.set(edgecolor="white", linewidth=0.4)
        axes.set(xscale="log", yscale="log", xlabel=f"{plain(noun).capitalize()}s")
        axes.set_title(title, y=1)
        log_ticks(axes.xaxis, min(tumors), max(tumors))
        log_ticks(axes.yaxis, min(organoids), max(organoids))
        if study:
            axes.plot(*study, "*", color="white", markeredgecolor="black", markersize=13, clip_on=False)
    panels[0].set_ylabel(f"Organoids per {plain(noun)}")
    panels[1].tick_params(labelleft=False)
    figure.colorbar(filled, ax=panels, pad=0.02, label="Smallest detectable R\u00b2", ticks=_LEVELS, format="{x:g}")
    return figure
