"""The report of a cell-graph analysis."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pyarrow as pa

from invasion_core.report.cellgraph import figures
from invasion_core.report.page import Page
from invasion_core.values.arrays import from_strings

if TYPE_CHECKING:
    from invasion_core.cellgraph import Analysis

_ARROWS = {"up": "\u2191", "down": "\u2193", "flat": "\u2192"}
# The paper's examples of compactness, clustering and uniformity, shown whatever their rank.
_LANDMARKS = ("percent_isolated_points", "clustering_coefficient_d", "connected_components", "edge_length_sd")


def cellgraph_page(analysis: "Analysis", pictures: Sequence[figures.GraphPicture] | str) -> Page:
    """`pictures` may be the reason why there are none."""
    study = analysis.study
    page = Page("Cell-graph analysis", [*analysis.findings(), *(f"Note: {note}" for note in analysis.notes)])
    shown = list(dict.fromkeys([*analysis.top, *(name for name in _LANDMARKS if name in analysis.modelled)]))
    which = "The most influential metrics"
    if len(shown) > len(analysis.top):
        which += ", then standard ones for compactness, clustering and uniformity"

    page.section("Graphs")
    if isinstance(pictures, str):
        page.absent(pictures)
    else:
        n_shown = len({picture.group for picture in pictures})
        caption = (
            f"The first sample of {n_shown} of {len(study.group_labels):,} groups, seen along z, all to one scale."
        )
        page.figure("graphs", figures.graph_figure(pictures, study.time_name), caption)

    page.section("Influence of the metrics")
    page.figure(
        "ranking", figures.ranking_figure(analysis), "The metrics by the evidence that groups, or else times, differ."
    )
    if "tucker" in analysis.models:
        caption = (
            "The paper's view: metrics with a pattern of their own, or with noise, lie to the upper right. "
            "The numbers are ranks by evidence."
        )
        page.figure("influence", figures.influence_figure(analysis), caption)
    page.table(analysis.ranking)

    if analysis.trends is None:
        page.section("Groups")
        page.figure("groups", figures.group_figure(analysis, shown), f"{which}: replicates and group means.")
    else:
        page.section("Time courses")
        caption = f"{which}: means and standard deviations of the replicates."
        if len(study.group_labels) > figures.MOST_COURSES:
            caption += f" The first {figures.MOST_COURSES} groups."
        page.figure("time_courses", figures.course_figure(analysis, shown), caption)
        caption = "Change from the first time points to the last. Within 10% or two standard errors counts as flat."
        page.table(_arrow_table(analysis.trends, study.group_labels, shown), caption)

    page.section("Differences between groups")
    if (least := analysis.least_p) is None:
        page.absent("there is one group." if len(study.group_labels) == 1 else "there are too many groups.")
    else:
        caption = f"Two groups differ if a test shows it for any metric. {study.replicates.sentence}"
        page.figure("ks_matrix", figures.ks_figure(least, study.group_labels, analysis.alpha), caption)
        page.table(analysis.ks_matrix, "Each pair's least adjusted p-value.")
    return page


def _arrow_table(trends: pa.Table, labels: Sequence[str], metrics: Sequence[str]) -> pa.Table:
    columns: dict[str, list[str]] = {name: [] for name in metrics}
    for row in trends.select(["metric", "direction", "percent_change"]).to_pylist():
        if row["metric"] in columns:
            percent = "" if row["percent_change"] is None else f" {row['percent_change']:+,.0f}%"
            columns[row["metric"]].append(_ARROWS.get(row["direction"], "") + percent)
    return pa.Table.from_arrays([*map(from_strings, [labels, *columns.values()])], names=["group", *columns])
