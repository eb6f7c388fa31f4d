"""The pages of `growth explore`, `growth fit` and `growth randomize`."""

import numpy as np

from invasion_core.growth import Exploration, GrowthFit, Randomization
from invasion_core.report.growth import figures
from invasion_core.report.page import Page
from invasion_core.values.wording import counted


def _cut(count: int, noun: str, most: int = figures.MOST_PANELS) -> str:
    return f" The first {most} of {count:,} {noun}." if count > most else ""


def explore_page(result: Exploration) -> Page:
    curves = result.curves
    units, arms = counted(len(np.unique(curves.unit)), "unit"), counted(len(curves.arms), "arm")
    found = f"{units} in {arms}, with {counted(len(result.flags), 'flag')}. Flagged readings are still included."
    page = Page("Growth curves", [found, *result.notes])
    page.section("Flags", "Check each against the images. To leave one out, give its last cell to `exclude`.")
    if len(result.flags):
        page.table(result.flags)
    else:
        page.paragraph("Nothing was flagged.")
    page.section("Arms")
    cut = _cut(len(curves.arms), "arms")
    caption = f"Means with standard errors between animals, on both scales, while half of each arm remains.{cut}"
    page.figure("arms", figures.mean_curves(curves, result.arm_curves), caption)
    page.table(result.readings, "Readings per arm.")
    page.section("Units")
    for log, scale in [(True, "log"), (False, "linear")]:
        caption = (
            f"Each unit, up to {figures.MOST_LINES} an arm, on the {scale} scale. "
            f"Squares mark single-point drops, and dashed lines failed grafts.{cut}"
        )
        page.figure(f"units_{scale}", figures.unit_curves(curves, result.flags, log), caption)
    codes = {name: code for code, name in enumerate(curves.unit_names)}
    flagged = [codes[name] for name in result.flags["id"].to_pylist()]
    animals = list(dict.fromkeys(curves.unit_animal[np.r_[flagged, np.unique(curves.unit)].astype(np.intp)]))
    caption = f"Each animal's units, flagged animals first.{_cut(len(animals), 'animals')}"
    page.figure("animals", figures.animal_curves(curves, animals), caption)
    return page


def _outcome_sections(page: Page, result: GrowthFit, level: str) -> None:
    page.section("Responses", "Over all the follow-up of each animal.")
    page.table(
        result.responses,
        "Complete fell below the detection limit, and relapsed counts those that came back. Partial ended at half the "
        f"first size or less, and stable at most 25% larger. The rate counts the first two, with a {level} interval.",
    )
    page.section("Inhibition", "Each arm against the control, for as long as about four fifths of both remain.")
    corrected = f"With {level} intervals; p_value has Holm's correction."
    page.table(result.inhibition, f"Inhibition is 100 x (1 - ratio), of the arms' fold changes. {corrected}")
    page.table(result.auc, f"The area under the curve, as a geometric mean. {corrected}")
    if len(result.survival):
        page.section("Time to endpoint")
        page.figure("kaplan_meier", figures.kaplan_meier(result), "Ticks mark animals that left under the endpoint.")
        page.table(result.survival, f"Median times, and log-rank tests against the control. {corrected}")
    if len(result.bliss):
        page.section("Synergy", "The combination's growth over the control's, against the product of the two agents'.")
        page.table(result.bliss, f"A ratio under 1 is synergy. {corrected}")


def fit_page(result: GrowthFit) -> Page:
    page = Page("Growth and response", result.findings)
    level = f"{result.confidence * 100:g}%"
    pairs = len(result.effects)
    page.section("Growth rates", "A mixed model of log10 y on time and treatment, from time 0 on.")
    caption = (
        f"Each arm's fitted line with 50% and {level} posterior bands, over its units. The numbers are the "
        "animals at risk, and a dotted line is the detection limit. "
        f"The dashed line is the control's.{_cut(len(result.curves.arms), 'arms')}"
    )
    page.figure("fitted_curves", figures.fitted_curves(result), caption)
    page.table(result.rates, f"In log10 per unit of time, with {level} bootstrap intervals.")
    _outcome_sections(page, result, level)

    page.section("Tests", "Likelihood-ratio tests of equal growth rates. Each pair is refitted over its own period.")
    page.table(
        result.tests,
        "p_value is from the parametric bootstrap, with Holm's correction over the pairs. "
        "p_chi2 is the large-sample value, which is too small with few animals.",
    )
    caption = (
        f"Differences with {level} bootstrap intervals, uncorrected.{_cut(pairs, 'pairs', 2 * figures.MOST_PANELS)}"
    )
    page.figure("differences", figures.differences(result), caption)

    page.section("Posterior of each effect", "The effect is the first arm's growth rate minus the second's.")
    page.figure(
        "quantile_dots", figures.quantile_dots(result), f"Each dot is 1% of the posterior.{_cut(pairs, 'pairs')}"
    )
    page.table(result.effects, f"With {level} credible intervals.")

    page.section("Start to end", "Natural splines, over the period in which both arms were measured.")
    if len(result.difference_curves):
        caption = f"The gap between two arms, with pointwise {level} bootstrap bands.{_cut(pairs, 'pairs')}"
        page.figure("difference_curves", figures.difference_curves(result), caption)
        page.table(result.spline_contrasts, "The change in the gap, in log10, and as a ratio of fold changes.")
    else:
        page.absent("no two arms were measured in the same period.")

    page.section("Checks")
    page.figure("predictive_check", figures.predictive(result), "The posterior predictive check.")
    page.table(result.predictive_check, "Each statistic, and its 95% range in new studies from the model.")
    page.table(result.diagnostics, "R-hat should be under 1.01, and effective sample sizes over 400.")
    page.table(result.variances, "REML estimates of the SDs. Levels are at time 0.")
    page.table(result.readings, "Readings per arm. Those outside the period were not fitted.")
    page.section("Notes")
    for note in result.notes:
        page.paragraph(note)
    return page


def randomize_page(result: Randomization) -> Page:
    found = (
        f"{counted(len(result.assignment), 'animal')} in {len(result.balance)} groups, with seed {result.seed}. "
        f"The imbalance fell from {result.trace['total'][0].as_py():.3g} to {result.imbalance:.3g}."
    )
    page = Page("Randomisation", [found, *result.notes])
    page.section("Balance")
    caption = "Group means with standard errors. Time 0 is the last measurement."
    page.figure("groups", figures.mean_curves(result.curves, result.group_curves), caption)
    page.table(result.balance, "Growth rates in log10 per unit of time, and levels in log10.")
    page.section("Annealing")
    caption = "The four differences between groups as the annealing cools. The dot is the assignment that was kept."
    page.figure("annealing", figures.annealing_traces(result.trace), caption)
    page.section("Assignment")
    page.table(result.assignment, most_rows=500)
    return page


def results_page(result: Exploration | GrowthFit | Randomization) -> Page:
    if isinstance(result, Exploration):
        return explore_page(result)
    if isinstance(result, GrowthFit):
        return fit_page(result)
    return randomize_page(result)
