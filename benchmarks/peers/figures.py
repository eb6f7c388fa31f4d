"""The report's figures in plain matplotlib, at the same size, and from samples as large as ours."""

import io

import numpy as np
import pandas as pd
from matplotlib.collections import PolyCollection
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure


def png(figure):
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=130)
    return file.getvalue()


def _figure(width, height):
    return Figure((width, height), layout="constrained")


def _unit(outline):
    shape = outline - (outline.min(axis=0) + outline.max(axis=0)) / 2
    return shape / (2.2 * np.abs(shape).max())


def _draw_outline(axes, outline, title):
    axes.fill(*outline.T, facecolor="lightblue", edgecolor="C0")
    axes.set(aspect="equal", title=title)
    axes.set_axis_off()


def histograms(columns):
    figure = _figure(4.5 * len(columns), 2.8)
    for axes, (label, values) in zip(figure.subplots(1, len(columns), squeeze=False)[0], columns.items(), strict=True):
        axes.stairs(*np.histogram(values, 40), fill=True)
        axes.set(xlabel=label, ylabel="Organoids")
    return figure


def boxes(values, groups):
    samples = {name: own.to_numpy() for name, own in pd.Series(values).groupby(groups)}
    names, figure = sorted(samples, key=lambda name: np.median(samples[name])), _figure(9.4, 6.2)
    for axes, scale in zip(figure.subplots(2), ("linear", "log"), strict=True):
        axes.boxplot([samples[name] for name in names], showcaps=False, manage_ticks=False, sym=".")
        axes.set(yscale=scale, ylabel="Score", title=scale, xticks=[])
    step = len(names) // 60 + 1
    axes.set_xticks(range(1, len(names) + 1, step), names[::step], rotation=90)
    return figure


def stacks(outlines, values, groups):
    frame = pd.DataFrame({"value": values, "group": groups})
    names = frame.groupby("group")["value"].median().sort_values().index
    names = names[:: len(names) // 60 + 1]
    shown = frame[frame["group"].isin(names)]
    shown = shown.sample(min(len(shown), 1200), random_state=0).sort_values("value")
    places = np.column_stack([names.get_indexer(shown["group"]), shown.groupby("group").cumcount()])
    polygons = [_unit(outlines[row]) + place for row, place in zip(shown.index, places, strict=True)]
    figure = _figure(10.3, 4.6)
    axes = figure.subplots()
    drawn = axes.add_collection(PolyCollection(polygons, array=shown["value"], norm=LogNorm(), ec="grey", lw=0.25))
    axes.set_xticks(range(len(names)), names, rotation=90)
    axes.set(aspect="equal", yticks=[], xlabel="Tumor")
    figure.colorbar(drawn, label="Score")
    return figure


def examples(outlines, spectra, names):
    figure = _figure(8.5, 5.6)
    panels = figure.subplot_mosaic([names, ["spectra"] * len(names)])
    for index, (name, power) in enumerate(zip(names, spectra, strict=True)):
        _draw_outline(panels[name], outlines[index], name)
        panels["spectra"].semilogx(np.arange(2, len(power)), power[2:], label=name)
    panels["spectra"].set(xlabel="Fourier mode", ylabel="Weighted power")
    panels["spectra"].legend(loc="upper right")
    return figure


def gallery(outlines, titles):
    down = -(-len(titles) // 6)
    figure = Figure((9.5, 2 * down))
    for index, title in enumerate(titles):
        _draw_outline(figure.add_subplot(down, 6, index + 1), outlines[index], "\n".join(title))
    return figure


def fingerprints(mean_spectra, typical, outlines):
    figure = _figure(9.4, max(0.95 * len(typical) + 0.4, 3.4))
    left, right = figure.subplots(1, 2)
    for index, (shares, rows) in enumerate(zip(mean_spectra, typical, strict=True)):
        left.semilogx(np.arange(2, len(shares)), shares[2:], label=f"Cluster {index + 1}")
        polygons = [_unit(outlines[row]) + np.array([place, -1.3 * index]) for place, row in enumerate(rows[:6])]
        right.add_collection(PolyCollection(polygons, facecolor="none", edgecolor=f"C{index}"))
        right.text(-0.5, 0.55 - 1.3 * index, f"Cluster {index + 1}")
    left.set(xlabel="Fourier mode", ylabel="Mean share of the score")
    left.legend(loc="upper right")
    right.set(aspect="equal")
    right.set_axis_off()
    return figure


def models(frame):
    figure = _figure(9.4, 3.3)
    kept, posteriors = figure.subplots(1, 2)
    kept.plot(frame["min_size"], frame["n_groups"], "o-", label="Tumors kept")
    kept.plot(frame["min_size"], frame["n_obs"] / frame["n_groups"], "s--", label="Mean organoids in each")
    shares = frame[["p_model0", "p_model1", "p_model2"]].fillna(0).to_numpy().T
    for model, bottom in enumerate(shares.cumsum(axis=0) - shares):
        posteriors.bar(frame["min_size"], shares[model], bottom=bottom, label=f"Model {model}")
    for axes, label in ((kept, "Count"), (posteriors, "Posterior probability")):
        axes.set(xlabel="Minimum size (organoids)", ylabel=label)
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1))
    return figure


def association(between, within, tails):
    figure = _figure(9.6, 3.4)
    *panels, last = figure.subplots(1, 3)
    for axes, frame, title in zip(panels, (between, within), ("Between tumors", "Within tumors"), strict=True):
        x, y, some = frame["x"], frame["y"], frame.sample(min(len(frame), 4000), random_state=0)
        axes.plot(some["x"], some["y"], ".", alpha=0.75)
        axes.axline((x.mean(), y.mean()), slope=x.cov(y) / x.var(), color="black", linestyle="--")
        axes.set(title=title, xlabel="Feature rank", ylabel="log10 score")
    for name in ("tail", "pooled"):
        last.plot(100 * tails["fraction"], tails[f"{name}_neg_log10_p"], "o-", label=name)
    last.axhline(5.6, linestyle=":", label="Genome-wide level")
    last.set(title="Extreme tails", xlabel="Organoids in each tail (%)", ylabel="-log10 p")
    last.legend(loc="upper left")
    return figure


def power(tumors, organoids, between, pooled):
    figure = _figure(9.4, 3.7)
    panels, levels = figure.subplots(1, 2, sharey=True), np.geomspace(1e-4, 1, 13)
    for axes, effects, title in zip(panels, (between, pooled), ("Between tumors", "Within tumors"), strict=True):
        filled = axes.contourf(tumors, organoids, effects, levels, norm=LogNorm(), extend="both")
        axes.set(xscale="log", yscale="log", title=title, xlabel="Tumors")
    panels[0].set_ylabel("Organoids per tumor")
    figure.colorbar(filled, ax=panels, label="Smallest detectable R2")
    return figure
