"""The sentences that a report opens with."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from invasion_core.arrays import from_numpy
from invasion_core.fingerprints import DISTINCT
from invasion_core.pipeline.report_study import MIXED_UNITS, PLOTTED_FEATURES, Heterogeneity, Study
from invasion_core.report.inference import p_text
from invasion_core.wording import counted, format_cell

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
    parts = (_overview, _heterogeneity, _features, _fingerprints, _left_out)
    return [sentence for part in parts for sentence in part(study)]


def cause(status: object) -> str:
    """Why a row with this `status` has no score."""
    text = format_cell(status)
    return "no value" if text in ("", "ok") else _CAUSES.get(text, text.replace("_", " "))


def _overview(study: Study) -> Iterator[str]:
    if study.n_scored:
        low, median, high = np.quantile(study.values[np.isfinite(study.values)], [0.25, 0.5, 0.75])
        groups = f" in {counted(len(study.groups.dictionary), study.noun)}" if study.group else ""
        yield (
            f"The median {study.score_name} of {counted(study.n_scored, 'organoid')}{groups} is {median:.3g}, and the "
            f"middle half lie between {low:.3g} and {high:.3g}."
            + " A circle scores 0, and a more invasive outline scores higher."
            * (study.score_name == "score")
        )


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
    yield from _model(found, study)


def scaled_name(study: Study) -> str:
    return f"log10 {study.score_name}" if study.settings.scale == "log10" else study.score_name


def _model(found: Heterogeneity, study: Study) -> Iterator[str]:
    row, noun = found.models.slice(0, 1).to_pylist()[0], study.noun
    kind = "posterior" if row["p_model0"] is None else "p"
    shares = [row[f"{kind}_model{model}"] for model in range(3)]
    wording = (
        f"all {noun}s share one mean and one variance",
        f"each {noun} has its own mean, and all share one variance",
        f"each {noun} has its own mean and its own variance",
    )
    best = int(np.argmax(shares))
    share = "over 99%" if shares[best] > 0.99 else f"{shares[best]:.0%}"
    sentence = f"In the best model, {wording[best]} (model {best}, probability {share})."
    if better := row["better_scale"]:
        names = {"log10": "logarithmic", "linear": "linear"}
        other = next(name for scale, name in names.items() if scale != better)
        if abs(row["log10_scale_advantage"]) < np.log(3):
            sentence += " The logarithmic and the linear scale fit about equally well."
        else:
            sentence += f" The {names[better]} scale fits better than the {other} one"
            sentence += "." if better == study.settings.scale else f"; to analyse on it, give --scale {better}."
    yield sentence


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
            yield " ".join(_association(test, level, name, study, len(tests) > 1) for level in ("within", "between"))
    if len(tests) > PLOTTED_FEATURES:
        yield f"The table of features has {len(tests) - PLOTTED_FEATURES:,} more."


def _association(test: dict[str, Any], level: str, name: str, study: Study, several: bool) -> str:
    place, p = f"{level.capitalize()} {study.noun}s", test[f"{level}_p_holm"]
    if p is None:
        return f"{place}, {name} could not be tested."
    evidence = f"(R\u00b2 = {test[f'{level}_r2']:.2g}, {'adjusted ' * several}{p_text(p)})"
    if p >= _LEVEL:
        return f"{place}, {name} shows no clear link {evidence}."
    rises = test[f"{level}_slope"] > 0
    outcome = f"{'higher' if rises else 'lower'} {study.score_name}"
    if study.score_name == "score":
        outcome = "more invasion" if rises else "less invasion"
    doubtful = level == "within" and (test["within_robust_p_holm"] or 0) >= _LEVEL
    caveat = f", though these {study.noun}s are too few or too unlike to show that it holds in others" * doubtful
    return f"{place}, higher {name} goes with {outcome} {evidence}{caveat}."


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
    yield f"The shapes fall into {len(shares)} fingerprints: {listed}. {apart}"


def _left_out(study: Study) -> Iterator[str]:
    unscored = np.flatnonzero(~np.isfinite(study.values))
    if len(unscored):
        causes = Counter({cause(None): len(unscored)})
        if column := study.column("status"):
            causes = Counter()
            for entry in study.scores[column].take(from_numpy(unscored)).value_counts().to_pylist():
                causes[cause(entry["values"])] += entry["counts"]
        listed = "; ".join(f"{text}, {count:,}" for text, count in causes.most_common(12))
        first = ", ".join(study.ids(unscored[:5])) + ", ..." * (len(unscored) > 5)
        yield f"{len(unscored):,} of {counted(len(study.values), 'row')} had no score ({listed}): {first}."
    else:
        yield "Every row has a score."
    told = {_NO_VALUE}
    for analysis, result in (("The statistics", study.heterogeneity), ("The feature tests", study.associations)):
        for reason, count in () if isinstance(result, str) else result.left_out.items():
            if reason not in told:
                told.add(reason)
                yield f"{analysis} leave out {counted(count, 'row')} {format_cell(reason)}."
    if study.unit == MIXED_UNITS:
        yield "Some rows are in micrometres and some are not, so their sizes cannot be compared. Scores are unaffected."
    if skipped := study.source.skipped:
        yield f"{counted(len(skipped), 'file')} could not be read, and so could not be included."
    yield from (f"Note: {format_cell(note)}" for note in study.source.notes)
