"""A report's opening, where there is a treatment: its effect, in words and as a SuperPlot."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from invasion_core.pipeline.outlines.statistics import LEVEL
from invasion_core.pipeline.report.study import Study
from invasion_core.report.outlines.inference import MOST_POINTS, p_text
from invasion_core.report.outlines.superplot import MOST_EFFECTS, superplot_figure
from invasion_core.report.page import Page
from invasion_core.stats.ordering import Indices
from invasion_core.tables.design import StudyDesign
from invasion_core.tables.groups import sorted_groups
from invasion_core.tables.results import OK, take
from invasion_core.values.arrays import Floats, from_numpy, validity_bitmap
from invasion_core.values.wording import format_cell

_WORDED = 12


def effect_findings(study: Study) -> Iterator[str]:
    if study.effects is None:
        return
    rows = study.effects.table.to_pylist()
    score = f"{study.score_name} at {format_cell(study.time)}" if study.time else study.score_name
    yield from (_effect(row, score, len(rows) > 1) for row in rows[:_WORDED])
    if len(rows) > _WORDED:
        yield f"The table of effects has {len(rows) - _WORDED:,} more."
    yield from map(format_cell, study.effects.notes)
    if study.group and study.control is not None:
        yield (
            f"Below, variance, models and features are those of the control arm alone, {format_cell(study.control)}. "
            "The other findings describe all arms together."
        )
    elif study.group:
        yield "The findings below describe all arms together."


def amount(value: float) -> str:
    """Three digits, or a large number in full."""
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.3g}"


def _effect(row: dict[str, Any], score: str, several: bool) -> str:
    arm, control, kind = format_cell(row["arm"]), format_cell(row["control"]), _kind(row)
    effect, low, high = (row[kind + end] for end in ("", "_low", "_high"))
    if effect is None:
        return f"{arm} could not be compared with {control}: {row['status'].replace('_', ' ')}."
    text = f"With {arm}, the {score} is {effect:.3g} times that with {control}"
    if kind == "difference":
        direction = "lower" if effect < 0 else "higher"
        text = f"With {arm}, the {score} is {amount(abs(effect))} {direction} than with {control}"
    if row["p_value"] is None:
        return f"{text}. There is no p-value: {row['status'].replace('_', ' ')} ({row['replicates']})."
    verdict = "a clear difference" if row["p_adjusted"] < LEVEL else "no clear difference"
    p = ("corrected " if several else "") + p_text(row["p_adjusted"])
    interval = f"95% interval {amount(low)} to {amount(high)}"
    return f"{text}: {verdict} ({interval}; {p}). The test counts {row['replicates']}."


def _kind(row: dict[str, Any]) -> str:
    return "ratio" if "ratio" in row else "difference"


def _one_value_each(values: Floats, design: StudyDesign, scale: str) -> tuple[Floats, Indices]:
    """Each organoid's value and first row. One that stands in several rows has their mean, as in the test."""
    logarithmic = scale == "log10"
    rows = np.flatnonzero(np.isfinite(values) & (values > 0 if logarithmic else True))
    if design.repeated is None:
        return values[rows], rows
    own = design.repeated.codes[rows]
    objects, firsts = sorted_groups(np.where(own >= 0, own, -1 - rows))
    means = np.bincount(objects, np.log10(values[rows]) if logarithmic else values[rows]) / np.bincount(objects)
    return 10**means if logarithmic else means, rows[firsts]


def add_effects(page: Page, study: Study) -> None:
    if study.effects is None or study.design is None:
        return
    page.section("Effect of the treatment")
    table, unit, scale = study.effects.table, study.design.replicates(), study.settings.scale
    values, rows = _one_value_each(study.values, study.design, scale)
    codes = unit.codes[rows]
    has_several = unit.n_units < np.count_nonzero(codes >= 0)
    units = from_numpy(codes, validity_bitmap(codes >= 0)) if has_several else None
    arms, heading = take(study.scores[study.treatment], rows), str(study.treatment)
    heading = heading[:1].upper() + heading[1:] if heading.islower() else heading
    if study.time:
        heading += f", at {study.time}"
    noun = study.object_noun
    figure = superplot_figure(values, arms, units, table, scale=scale, label=study.score_label, treatment=heading)
    mean = "geometric mean" if scale == "log10" else "mean"
    caption = f"Above: each {noun}, and a bar at the arm's {mean}."
    if has_several:
        caption = (
            f"Above: small points are {noun}s, coloured by {unit.noun}. Large points are each {unit.noun}'s {mean}, "
            f"and the bar is the {mean} of those."
        )
    if unit.relation == "crossed":
        caption += f" A line joins the arms of one {unit.noun}."
    if len(values) > MOST_POINTS:
        caption += f" A random {MOST_POINTS:,} {noun}s are drawn; the tests use all."
    caption += " Below: the effect with its 95% interval."
    if len(table) > MOST_EFFECTS:
        caption += f" The first {MOST_EFFECTS} are drawn."
    if len(table) > 1:
        caption += " P-values are corrected for the number of comparisons."
    counts = study.design.describe(np.isfinite(study.values), noun=noun)
    page.figure("superplot", figure, f"{caption} In all, {counts}.")
    kind = _kind(table.to_pylist()[0])
    shown = ["comparison", kind, f"{kind}_low", f"{kind}_high", "p_value", "p_adjusted", "replicates"]
    if set(table["status"].to_pylist()) != {OK}:
        shown.append("status")
    page.table(table.select(shown), "`invasion-core compare` writes this table to a file.", most_rows=len(table))
    if doses := study.effects.doses:
        curves = ["treatment", "trend_per_dose", "trend_p_value", "ec50", "ec50_low", "ec50_high", "curve_status"]
        page.table(doses.select(curves), "The trend from dose to dose, and the dose that gives half the full effect.")
