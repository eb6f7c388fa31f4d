"""The sentences that a report opens with."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from invasion_core.fingerprints import separation
from invasion_core.pipeline.outlines.statistics import LEVEL, model_verdict
from invasion_core.pipeline.report.objects import object_findings
from invasion_core.pipeline.report.protrusions import protrusion_findings
from invasion_core.pipeline.report.study import MIXED_UNITS, PLOTTED_FEATURES, Associations, Study
from invasion_core.pipeline.report.treatment import amount, effect_findings
from invasion_core.report.outlines.inference import p_text
from invasion_core.tables.left_out import left_out
from invasion_core.values.arrays import from_numpy
from invasion_core.values.wording import counted, format_cell

_CAUSES = {
    "null": "missing outline",
    "empty": "no vertices",
    "length_mismatch": "x and y differ in length",
    "non_finite": "a missing or infinite coordinate",
    "collinear": "all vertices on one line",
}
_NO_VALUE = "with a missing or infinite value"


def findings(study: Study) -> list[str]:
    opening = effect_findings, _overview, object_findings, protrusion_findings
    parts = (*opening, _heterogeneity, _features, _fingerprints, _flagged, _left_out)
    return [sentence for part in parts for sentence in part(study)]


def cause(status: object) -> str:
    """Why a row with this `status` has no score."""
    text = format_cell(status)
    return "no value" if text in ("", "ok") else _CAUSES.get(text, text.replace("_", " "))


def _overview(study: Study) -> Iterator[str]:
    scored, groups = np.isfinite(study.values), ""
    low, median, high = np.quantile(study.values[scored], [0.25, 0.5, 0.75])
    if study.group:
        labels = study.groups.filter(from_numpy(scored))
        groups = f" in {counted(len(labels.drop_null().unique()), study.noun)}"
        if labels.null_count:
            groups += f" ({labels.null_count:,} in none)"
    rows = counted(study.n_scored, "row" if study.repeated else study.object_noun)
    if study.n_tracks:
        rows += f" from {counted(study.n_tracks, study.object_noun)}"
    text = (
        f"The median {study.score_name} of {rows}{groups} is {amount(median)}, and the "
        f"middle half lie between {amount(low)} and {amount(high)}."
    )
    if study.score_name == "score":
        text += " A circle scores 0, and a more invasive outline scores higher."
    yield text


def _heterogeneity(study: Study) -> Iterator[str]:
    found, nouns = study.heterogeneity, f"{study.noun}s"
    if isinstance(found, str):
        if study.group or not study.treatment:
            yield f"Variance between {nouns} was not estimated: {found}."
        return
    share, low, high = (found.variance[f"fraction_between{end}"] for end in ("", "_low", "_high"))
    interval = "" if low is None else f"95% interval {low:.0%} to {high:.0%}; "
    differ = found.variance["p_value"] < LEVEL
    verdict = "differ" if differ else "cannot be shown to differ"
    yield (
        f"{nouns.capitalize()} {verdict}: {share:.0%} of the variance in {scaled_name(study)} lies between {nouns} "
        f"({interval}{p_text(found.variance['p_value'])}), and {1 - share:.0%} "
        f"between {study.object_noun}s of one {study.noun}."
    )
    yield model_verdict(found.models, study.noun, differ) + _scale(found.models.to_pylist()[0], study.settings.scale)


def scaled_name(study: Study) -> str:
    return f"log10 {study.score_name}" if study.settings.scale == "log10" else study.score_name


def _scale(row: dict[str, Any], used: str) -> str:
    if not (better := row["better_scale"]):
        return ""
    if abs(row["log10_scale_advantage"]) < np.log(3):
        return " The logarithmic and the linear scale fit about equally well."
    winner, loser = ("logarithmic", "linear") if better == "log10" else ("linear", "logarithmic")
    advice = "" if better == used else f"; to analyse on it, give `scale='{better}'`"
    return f" The {winner} scale fits better than the {loser} one{advice}."


def _features(study: Study) -> Iterator[str]:
    if isinstance(study.associations, str):
        if study.settings.features or not study.treatment:
            yield f"No feature was tested: {study.associations}."
        return
    tests = study.associations.tests.to_pylist()
    for test in tests[:PLOTTED_FEATURES]:
        name = format_cell(test["feature"])
        if test["within_p"] is None and test["between_p"] is None:
            yield f"{name} could not be tested: {test['status']}."
        else:
            sentences = [_association(test, level, study, study.associations) for level in ("within", "between")]
            if gaps := test["n_left_out"]:
                sentences.append(f"Missing values of {name} leave out {counted(gaps, 'row')}.")
            yield " ".join(sentences)
    if len(tests) > PLOTTED_FEATURES:
        yield f"The table of features has {len(tests) - PLOTTED_FEATURES:,} more."


def _association(test: dict[str, Any], level: str, study: Study, found: Associations) -> str:
    place, name = f"{level.capitalize()} {study.noun}s", format_cell(test["feature"])
    if test[f"{level}_p"] is None:
        return f"{place}, {name} could not be tested."
    robust = level == "within" and test["within_robust_p"] is not None
    p_column = "within_robust_p_holm" if robust else f"{level}_p_holm"
    direction = "within_robust_sign" if robust else f"{level}_slope"
    corrected = "corrected " if len(found.tests) > 1 else ""
    evidence = f"(R\u00b2 = {test[f'{level}_r2']:.2g}, {corrected}{p_text(test[p_column])})"
    if test[p_column] >= LEVEL:
        return f"{place}, {name} shows no clear link {evidence}."
    rises = test[direction] > 0
    outcome = f"{'higher' if rises else 'lower'} {study.score_name}"
    if study.score_name == "score":
        outcome = "more invasion" if rises else "less invasion"
    if level == "within" and not robust:
        evidence += f", though it varies in too few {study.noun}s to show that this holds in others"
    text = f"{place}, higher {name} goes with {outcome} {evidence}."
    if test["feature"] == study.size:
        return text
    if not (sized := found.given_size.get(test["feature"])):
        return f"{text} The link was not adjusted for size, which needs a column 'area' in one unit."
    if sized[p_column] is None:
        return f"{text} These data cannot tell that link from one with size."
    if sized[p_column] >= LEVEL:
        verdict = "does not survive"
    else:
        verdict = "survives" if (sized[direction] > 0) == rises else "is reversed by"
    return f"{text} The link {verdict} adjusting for size ({corrected}{p_text(sized[p_column])})."


def _fingerprints(study: Study) -> Iterator[str]:
    found = study.clusters
    if isinstance(found, str):
        return
    if len(found.names) == 1:
        yield f"The shapes form one cluster: {found.names[0]}."
        return
    shares = found.summary()["share"].to_pylist()
    listed = "; ".join(f"{name}, {share:.0%}" for name, share in zip(found.names, shares, strict=True))
    fitted = sum(map(len, found.typical))
    whose = f" of a sample of {fitted:,}" if fitted < study.n_scored else ""
    apart = separation(found.silhouette, fitted)
    yield f"The shapes{whose} fall into {len(shares)} fingerprints: {listed}. They {apart}."


def _flagged(study: Study) -> Iterator[str]:
    if listed := "; ".join(f"{text}, {rows.sum():,}" for text, rows in study.flags.items() if rows.any()):
        text = f"Some outlines are flagged under Quality control, and stay in the statistics ({listed})."
        if study.outlines is not None and len(study.sampled_rows) < study.n_scored:
            text += " Crossings were sought only in a sample."
        yield text


def _left_out(study: Study) -> Iterator[str]:
    unscored = np.flatnonzero(~np.isfinite(study.values))
    if len(unscored):
        causes, column = Counter[str](), study.column("status")
        statuses = study.scores[column].take(from_numpy(unscored)) if column else pa.nulls(len(unscored))
        for entry in statuses.value_counts().to_pylist():
            causes[cause(entry["values"])] += entry["counts"]
        listed = "; ".join(f"{text}, {count:,}" for text, count in causes.most_common(12))
        first = ", ".join(study.ids(unscored[:5]))
        if len(unscored) > 5:
            first += ", ..."
        yield f"{len(unscored):,} of {counted(len(study.values), 'row')} had no score ({listed}): {first}."
    elif not study.gathered.aside.left_out:
        yield "Every row has a score."
    told = {_NO_VALUE}
    analyses = [("The statistics", study.heterogeneity), ("The feature tests", study.associations)]
    reasons = {analysis: result.left_out for analysis, result in analyses if not isinstance(result, str)}
    if study.effects:
        reasons = {"The comparisons": left_out(study.effects.table)} | reasons
    for analysis, counts in reasons.items():
        for reason, count in counts.items():
            if reason not in told:
                told.add(reason)
                yield f"{analysis} leave out {counted(count, 'row')} {format_cell(reason)}."
    if study.unit == MIXED_UNITS:
        yield "Some rows are in micrometres and some are not, so their sizes cannot be compared. Scores are unaffected."
    if skipped := study.source.skipped:
        yield f"{counted(len(skipped), 'file')} could not be read, and so could not be included."
    yield from (f"Note: {format_cell(note)}" for note in study.source.notes)
