"""The paper's figures, from the user's data. A section that the data cannot support says why."""

import numpy as np

from invasion_core import stats
from invasion_core.fingerprints import DISTINCT
from invasion_core.pipeline.report.findings import scaled_name
from invasion_core.pipeline.report.study import Study, attempt
from invasion_core.report.outlines.distributions import MOST_BOXES, MOST_OUTLIERS, box_figure, histogram_figure
from invasion_core.report.outlines.examples import example_figure, fingerprint_figure
from invasion_core.report.outlines.inference import MOST_POINTS, association_figure, model_figure, power_figure
from invasion_core.report.outlines.stacks import stack_figure
from invasion_core.report.page import Page
from invasion_core.stats.medians import RankedGroups
from invasion_core.stats.pools import BEST_FRACTION
from invasion_core.stats.power import GENES, PUBLISHED_RATIO
from invasion_core.tables.results import as_column
from invasion_core.values.arrays import from_strings
from invasion_core.values.numeric import numbers
from invasion_core.values.wording import counted, format_cell

_EXAMPLE_QUANTILES = np.array([0.05, 0.5, 0.95])


def _labels(study: Study) -> dict[str, str]:
    return {"label": study.score_label, "group": "Tumor" if study.noun == "tumor" else study.group or "Group"}


def _sampled(study: Study) -> str:
    count = len(study.sampled_rows)
    if count == study.n_scored:
        return ""
    return f" Drawn from a random sample of {count:,} of the {study.n_scored:,} outlines."


def _which_arm(study: Study) -> str:
    return "" if study.control is None else f" Only the control arm, {format_cell(study.control)}, is used."


def add_stacks(page: Page, study: Study, ranked: RankedGroups | str) -> None:
    page.section("Outlines")
    rows = study.sampled_rows
    if study.outlines is None:
        page.absent("the input is a table of scores. Give the outlines to see them.")
    elif isinstance(ranked, str) or ranked.places[rows].max() < 0:
        page.absent(f"no sampled outline has both a {study.noun} and a score.")
    else:
        outlines, groups = study.outlines.take(study.gathered.random), ranked._replace(places=ranked.places[rows])
        page.figure(
            "outlines",
            stack_figure(outlines, study.values[rows], groups, **_labels(study)),
            f"Each {study.noun}'s organoids, from the lowest {study.score_name} at the bottom to the highest on top. "
            "All are drawn at one size, since size plays no part in the score. Where not all fit, those shown "
            "are evenly spaced in rank." + _sampled(study),
        )


def add_examples(page: Page, study: Study) -> None:
    page.section(
        "From outline to score",
        "An outline is a sum of waves that run around it. Low modes are elongation and lobes, and high modes are fine "
        "spikes. The score adds up their weighted power, and does not depend on size, position or rotation.",
    )
    spectra = attempt(lambda: study.gathered.spectra)
    if isinstance(spectra, str):
        page.absent(f"{spectra}.")
        return
    totals = spectra.sum(axis=1)
    if not np.isfinite(totals).any():
        page.absent("no outline has a spectrum.")
        return
    ranks = np.unique(np.rint(_EXAMPLE_QUANTILES * (np.isfinite(totals).sum() - 1)).astype(int))
    chosen = np.argsort(totals, kind="stable")[ranks]
    outlines = None if study.outlines is None else study.outlines.take(study.gathered.random[chosen])
    figure = example_figure(outlines, spectra[chosen], study.ids(study.sampled_rows[chosen]), unit=study.unit)
    caption = "The organoids at the 5th, 50th and 95th percentile of the score, and their spectra."
    if outlines is not None and study.source.request.shape.weights != "published":
        caption += " These use the published weights."
    page.figure("examples", figure, caption + _sampled(study))


def add_sizes(page: Page, study: Study) -> None:
    page.section("Sizes")
    columns, scored = {}, np.isfinite(study.values)
    if (diameters := study.diameters()) is not None:
        columns[f"Effective diameter ({study.unit})"] = diameters[scored]
    if vertices := study.column("n_vertices"):
        columns["Vertices in the outline"] = numbers(study.scores, vertices)[scored]
    if not columns:
        page.absent("this needs a column 'n_vertices', or 'effective_diameter' or 'area' in one unit.")
        return
    caption = ""
    if diameters is not None:
        caption = "The effective diameter is that of a circle with the organoid's area."
        if study.unit != "\u00b5m":
            caption += " Lengths are in the input's own units. For micrometres, score the outlines with `pixel_size`."
    page.figure("sizes", histogram_figure(columns), caption)


def add_boxes(page: Page, study: Study, ranked: RankedGroups | str) -> None:
    page.section(f"Scores by {study.noun}")
    if isinstance(ranked, str):
        page.absent(f"{ranked}.")
        return
    caption = (
        "Boxes span the middle half, with the median in orange. Whiskers reach at most 1.5 boxes further, and dots lie "
        "beyond. A scale suits the statistics if its boxes are symmetric and of like height."
    )
    if study.n_scored > MOST_OUTLIERS:
        caption += f" At most {MOST_OUTLIERS:,} dots are drawn."
    if len(ranked.sizes) > MOST_BOXES:
        caption += f" {MOST_BOXES:,} {study.noun}s are drawn, evenly spaced in rank."
    if count := int((study.values[ranked.places >= 0] <= 0).sum()):
        caption += f" The logarithmic scale cannot show {counted(count, 'value')} of zero or less."
    page.figure("boxes", box_figure(study.values, ranked, **_labels(study)), caption)


def add_models(page: Page, study: Study) -> None:
    page.section("Which model fits")
    if isinstance(study.heterogeneity, str):
        page.absent(f"{study.heterogeneity}.")
        return
    caption = f"The probability of three models of {scaled_name(study)}"
    if count := study.settings.replicates:
        caption += f", averaged over {count:,} bootstrap samples of whole {study.noun}s"
    caption += (
        f". Small {study.noun}s are left out from left to right, and there is no bar where too few remain. "
        f"A pale bar includes {study.noun}s of two to four, which unduly favour model 2."
    )
    caption += _which_arm(study)
    page.figure("models", model_figure(study.heterogeneity.models, groups=f"{study.noun.capitalize()}s"), caption)


def add_features(page: Page, study: Study) -> None:
    page.section("Features")
    found = study.associations
    if isinstance(found, str):
        page.absent(f"{found}.")
        return
    introduction = (
        f"Features are tested by rank, from 0 to 1, in {study.noun}s of at least {study.settings.min_size} organoids. "
        "R\u00b2 is the share of variance explained. A link does not show a cause. Where there are several features, "
        "the findings above give p-values adjusted by Holm's method, and the figures give plain ones."
    )
    if not study.settings.features:
        introduction += " Only area was tested: name other columns with `features`."
    page.paragraph(introduction + _which_arm(study))
    per_feature = len(found.tails) // len(found.tests)
    for index, (plot, test) in enumerate(zip(found.plots, found.tests.to_pylist(), strict=False)):
        name = test["feature"]
        if isinstance(plot, str) or (test["within_p"] is None and test["between_p"] is None):
            page.absent(f"{name}: {plot if isinstance(plot, str) else test['status']}.")
            continue
        tails = found.tails.slice(index * per_feature, per_feature)
        caption = (
            f"{name}. Left: a point per {study.noun}. Middle: a point per organoid, with each {study.noun}'s highest "
            f"{BEST_FRACTION:.0%} in orange and its lowest in blue. Right: the evidence that remains if only the two "
            f"tails are measured, singly or as two pools per {study.noun}."
        )
        if plot.within.n_points > MOST_POINTS:
            caption += f" A random {MOST_POINTS:,} points are drawn; the tests use all."
        figure = association_figure(plot, test, tails, score=scaled_name(study), noun=study.noun)
        page.figure(f"feature-{index + 1}", figure, caption)
    shown = ["feature", "n_groups", "n_obs", "between_r2", "between_p", "within_r2", "within_p", "within_robust_p"]
    table = found.tests.select(shown)
    caption = f"The findings rest on within_robust_p, which allows the link to differ among {study.noun}s."
    if found.given_size:
        adjusted = [found.given_size.get(name, {}).get("within_robust_p") for name in table["feature"].to_pylist()]
        table = table.append_column("robust_p_given_size", as_column(np.array(adjusted, np.float64)))
    page.table(table.append_column("status", found.tests["status"]), caption, most_rows=len(table))


def add_power(page: Page, study: Study) -> None:
    page.section("Planning a study")
    if isinstance(study.heterogeneity, str):
        page.absent(f"{study.heterogeneity}.")
        return
    variance, noun = study.heterogeneity.variance, study.noun
    ratio = variance["var_within"] / variance["var_between"] if variance["var_between"] else PUBLISHED_RATIO
    origin = "as in these data" if variance["var_between"] else f"as published, since these {noun}s show none between"
    count, size = variance["n_groups"], variance["n_obs"] / variance["n_groups"]
    # Fewer tumors leave the t test no degrees of freedom to speak of.
    tumors = np.geomspace(np.clip(0.8 * count, 3.5, 5), max(200, 2 * count), 60)
    organoids = np.geomspace(min(5, max(0.8 * size, 1.8)), max(1000, 2 * size), 60)
    between, pooled = (
        stats.critical_r2(tumors, organoids[:, None], test, ratio=ratio, t_test=True) for test in ("between", "pooled")
    )
    caption = (
        f"The weakest link that a study would find with 80% power among {GENES:,} genes: darker is better, and above 1 "
        f"nothing can be found. The variance within {noun}s is taken as {ratio:.3g} times that between, {origin}."
    )
    caption += _which_arm(study)
    star = (count, size) if size >= 2 and count >= tumors[0] else None
    if star:
        caption += " The star is this study."
    page.figure("power", power_figure(tumors, organoids, between, pooled, study=star, noun=noun), caption)


def add_fingerprints(page: Page, study: Study) -> None:
    page.section(
        "Fingerprints",
        "The score says how invasive an outline is, and the shape of its spectrum says in what way.",
    )
    found = study.clusters
    if isinstance(found, str):
        page.absent(f"{found}.")
        return
    outlines = None if study.outlines is None else study.outlines.take(study.gathered.random)
    caption = "Each cluster's mean spectrum" + (
        "." if outlines is None else ", and the members nearest to its centre, each at its own scale."
    )
    if (fitted := sum(map(len, found.typical))) < study.n_scored:
        caption += f" From a random sample of {fitted:,} outlines."
    page.figure("fingerprints", fingerprint_figure(found, outlines), caption)
    summary = found.summary()
    typical = [", ".join(study.ids(study.sampled_rows[rows[:2]])) for rows in found.typical]
    caption = "The four traits are shares of the spectrum. `invasion-core cluster` labels every organoid."
    if len(found.names) > 1:
        caption += f" The silhouette is {found.silhouette:.2f}; under {DISTINCT}, clusters only divide a continuum."
    page.table(summary.append_column("typical members", from_strings(typical)), caption)
