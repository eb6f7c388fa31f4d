"""The sentences that a report opens with."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from invasion_core.fingerprints import DISTINCT
from invasion_core.pipeline.report.study import MIXED_UNITS, PLOTTED_FEATURES, Study
from invasion_core.report.outlines.inference import p_text
from invasion_core.stats.models import RELIABLE_SIZE
from invasion_core.values.arrays import from_numpy
from invasion_core.values.wording import counted, format_cell

_LEVEL = 0.05
_CAUSES = {
    "null": "missing outline",
    "empty": "no vertices",
    "length_mismatch": "x and y differ in length",
    "non_finite": "a missing or infinite coordinate",
    "collinear": "all vertices on one line",
}
_NO_VALUE = "with a missing or infinite value"


def findings(study: Study) -> list[str]:
    parts = (_overview, _heterogeneity, _features, _fingerprints, _flagged, _left_out)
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
    text = (
        f"The median {study.score_name} of {counted(study.n_scored, 'organoid')}{groups} is {median:.3g}, and the "
        f"middle half lie between {low:.3g} and {high:.3g}."
    )
    if study.score_name == "score":
        text += " A circle scores 0, and a more invasive outline scores higher."
    yield text


def _heterogeneity(study: Study) -> Iterator[str]:
    found, nouns = study.heterogeneity, f"{study.noun}s"
    if isinstance(found, str):
        yield f"Variance between {nouns} was not estimated: {found}."
        return
    share, low, high = (found.variance[f"fraction_between{end}"] for end in ("", "_low", "_high"))
    interval = "" if low is None else f"95% interval {low:.0%} to {high:.0%}; "
    verdict = "differ" if found.variance["p_value"] < _LEVEL else "cannot be shown to differ"
    yield (
        f"{nouns.capitalize()} {verdict}: {share:.0%} of the variance in {scaled_name(study)} lies between {nouns} "
        f"({interval}{p_text(found.variance['p_value'])}), and {1 - share:.0%} between organoids of one {study.noun}."
    )
    models = {row["min_size"]: row for row in found.models.to_pylist()}
    yield _model(models[RELIABLE_SIZE], study.noun) + _scale(models[1], study.settings.scale)


def scaled_name(study: Study) -> str:
    return f"log10 {study.score_name}" if study.settings.scale == "log10" else study.score_name


def _model(row: dict[str, Any], noun: str) -> str:
    groups = f"{noun}s of at least {RELIABLE_SIZE} organoids"
    if row["posterior_model0"] is None:
        return f"No model was chosen: that needs two or more {groups} whose scores vary."
    kind = "posterior" if row["p_model0"] is None else "p"
    shares = [row[f"{kind}_model{model}"] for model in range(3)]
    wording = (
        f"all {noun}s share one mean and one variance",
        f"each {noun} has its own mean, and all share one variance",
        f"each {noun} has its own mean and its own variance",
    )
    _, second, best = np.argsort(shares).tolist()
    share = "over 99%" if shares[best] > 0.99 else f"{shares[best]:.0%}"
    text = (
        f"In the best model for the {row['n_groups']:,} {groups}, {wording[best]} (model {best}, probability {share})."
    )
    if shares[second] >= _LEVEL:
        text += f" It is also possible that {wording[second]} (model {second}, {shares[second]:.0%})."
    return text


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
        yield f"No feature was tested: {study.associations}."
        return
    tests = study.associations.tests.to_pylist()
    for test in tests[:PLOTTED_FEATURES]:
        name = format_cell(test["feature"])
        if test["within_p"] is None and test["between_p"] is None:
            yield f"{name} could not be tested: {test['status']}."
        else:
            sentences = [_association(test, level, name, study, len(tests) > 1) for level in ("within", "between")]
            if gaps := test["n_left_out"]:
                sentences.append(f"Missing values of {name} leave out {counted(gaps, 'row')}.")
            yield " ".join(sentences)
    if len(tests) > PLOTTED_FEATURES:
        yield f"The table of features has {len(tests) - PLOTTED_FEATURES:,} more."


def _association(test: dict[str, Any], level: str, name: str, study: Study, several: bool) -> str:
    place, p = f"{level.capitalize()} {study.noun}s", test[f"{level}_p_holm"]
    if p is None:
        return f"{place}, {name} could not be tested."
    adjusted = "adjusted " if several else ""
    evidence = f"(R\u00b2 = {test[f'{level}_r2']:.2g}, {adjusted}{p_text(p)})"
    if p >= _LEVEL:
        return f"{place}, {name} shows no clear link {evidence}."
    rises = test[f"{level}_slope"] > 0
    outcome = f"{'higher' if rises else 'lower'} {study.score_name}"
    if study.score_name == "score":
        outcome = "more invasion" if rises else "less invasion"
    if level == "within" and (test["within_robust_p_holm"] or 0) >= _LEVEL:
        evidence += f", though these {study.noun}s are too few or too unlike to show that it holds in others"
    return f"{place}, higher {name} goes with {outcome} {evidence}."


def _fingerprints(study: Study) -> Iterator[str]:
    found = study.clusters
    if isinstance(found, str):
        return
    if len(found.names) == 1:
        yield f"The shapes form one cluster: {found.names[0]}."
        return
    shares = found.summary()["share"].to_pylist()
    listed = "; ".join(f"{name}, {share:.0%}" for name, share in zip(found.names, shares, strict=True))
    apart = "They are distinct." if found.silhouette >= DISTINCT else "They shade into each other."
    fitted = sum(map(len, found.typical))
    whose = f" of a sample of {fitted:,}" if fitted < study.n_scored else ""
    yield f"The shapes{whose} fall into {len(shares)} fingerprints: {listed}. {apart}"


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
    else:
        yield "Every row has a score."
    told = {_NO_VALUE}
    for analysis, result in (("The statistics", study.heterogeneity), ("The feature tests", study.associations)):
        if isinstance(result, str):
            continue
        for reason, count in result.left_out.items():
            if reason not in told:
                told.add(reason)
                yield f"{analysis} leave out {counted(count, 'row')} {format_cell(reason)}."
    if study.unit == MIXED_UNITS:
        yield "Some rows are in micrometres and some are not, so their sizes cannot be compared. Scores are unaffected."
    if skipped := study.source.skipped:
        yield f"{counted(len(skipped), 'file')} could not be read, and so could not be included."
    yield from (f"Note: {format_cell(note)}" for note in study.source.notes)
