"""The commands that take organoids' scores."""

from functools import partial
from unittest import mock

import numpy as np
import pandas as pd

import invasion_core as ic
from invasion_core import fingerprints
from invasion_core.pipeline.outlines.statistics import model_verdict
from invasion_core.pipeline.report import making
from tests.null_check.checks import LEVEL, Check, outcomes, shuffled_within
from tests.stats import calibration

TUMORS, MICE, WELLS = "Breast tumors", "Mice", "Gemcitabine"


def published(folder):
    return pd.read_csv(folder / "invasion/published.csv")


def mice(folder):
    return pd.read_csv(folder / "invasion/mice.csv").drop(columns=["model", "ID"])


def dosed(folder, times):
    table = pd.read_csv(folder / "invasion/organoid_doses.csv.gz")
    table = table[table.Time.isin(times)].rename(columns={"Dosage": "dose"})
    table["well"] = table.groupby(["Replicate", "dose"]).ngroup()
    return table[["Replicate", "well", "dose", "Time", "Organoid ID", "Area"]]


def in_two_arms(table, unit, per_arm, rng):
    chosen = rng.choice(table[unit].unique(), 2 * per_arm, replace=False)
    arms = table[unit].map(dict(zip(chosen, ["control", "drug"] * per_arm, strict=True)))
    return table.assign(treatment=arms)[arms.notna()]


def designed(name, folder, count, rng):
    scores = calibration.log_scores(folder / "invasion/published.csv")
    rates = calibration.measure(calibration.DESIGNS[name], scores, count, rng)
    return outcomes("An arm differs", rates.false_positives, count)


def arms_of_mice(folder, count, rng):
    table = mice(folder)
    for _ in range(count):
        effects = ic.stats.compare(in_two_arms(table, "mouse", 4, rng), adjust="area")
        yield {"An arm differs, with `--adjust area`": effects["p_value"][0].as_py() < LEVEL}


def doses(times, by, folder, count, rng):
    table = dosed(folder, times)
    wells = table.groupby("well")[["Replicate", "dose"]].first()
    for _ in range(count):
        trial = table.assign(dose=shuffled_within(wells.dose, wells.Replicate, rng)[table.well])
        if by:
            found = ic.stats.compare(trial, treatment="dose", control=0, value="Area", by=by).to_pandas()
            yield {"Any dose differs at any time, with `--by`": (found.p_adjusted < LEVEL).any()}
            continue
        found = ic.stats.compare(trial, dose="dose", value="Area").to_pandas()
        yield {
            "Any dose differs": (found.p_adjusted < LEVEL).any(),
            "Trend over doses": found.trend_p_value[0] < LEVEL,
            "The curve shows a response": found.curve_status[0] != "no_response",
        }


def two_times(folder, count, rng):
    table = dosed(folder, [24, 48]).query("dose <= 3").drop(columns=["dose", "Replicate"])
    for _ in range(count):
        swapped = rng.integers(2, size=table.well.max() + 1)[table.well]
        trial = table.assign(Time=np.where(swapped, 72 - table.Time, table.Time))
        effects = ic.stats.compare(trial, treatment="Time", control=24, value="Area")
        yield {"Two times differ": effects["p_value"][0].as_py() < LEVEL}


def groups(command, read, column, folder, count, rng):
    table = read(folder)
    values, labels = table.spectral_power.to_numpy(), pd.factorize(table[column])[0]
    for _ in range(count):
        sums = ic.stats.sum_groups(values, rng.permutation(labels))
        if command == "variance":
            yield {"F test": ic.stats.variance_components(sums, replicates=0)["p_value"][0].as_py() < LEVEL}
        else:
            verdict = model_verdict(ic.stats.compare_models(sums, replicates=200, threads=1), "tumor")
            yield {"Model 1 or 2 is chosen": "(model 0, probability" not in verdict}


def _associations(table, features, tests, **options):
    study = ic.stats.Association(table, feature_table=np.column_stack(features), threads=1, **options)
    found = study.tail_tests([0.27]).to_pandas().combine_first(study.tests().to_pandas())
    return {f"`{test}`": found[f"{test}_p"] < LEVEL for test in tests}


def within_tumors(folder, count, rng):
    table = published(folder)
    features = [shuffled_within(table.k14_total, table.tumor, rng) for _ in range(count)]
    return _associations(table, features, ["within", "within_robust", "tail", "pooled"])


def between_tumors(folder, count, rng):
    table = published(folder)
    means, tumor = table.groupby("tumor").k14_total.mean().to_numpy(), table.groupby("tumor").ngroup()
    return _associations(table, [rng.permutation(means)[tumor] for _ in range(count)], ["between"])


def slopes_turned(folder, count, rng):
    table = published(folder)
    ranks, tumor = table.k14_total.rank(), table.groupby("tumor").ngroup()
    offsets = ranks - ranks.groupby(tumor).transform("mean")
    features = [offsets * rng.choice([-1, 1], tumor.max() + 1)[tumor] for _ in range(count)]
    return _associations(table, features, ["within_robust", "pooled"])


def adjusted(covariate, folder, count, rng):
    table = published(folder)
    table["grade"] = "grade " + table.visual_invasion_grade.astype(str)
    alike = pd.qcut(table.area, 80, labels=False) if covariate == "area" else table.grade
    features = [shuffled_within(table.k14_total, alike, rng) for _ in range(count)]
    found = _associations(table, features, ["between", "within", "within_robust", "tail", "pooled"], adjust=covariate)
    return {f"{test}, with `--adjust {covariate}`": each for test, each in found.items()}


class _FoundError(Exception):
    """Carries a report's findings out before its figures are drawn, which would take most of the time."""


def _findings(table, **options):
    def stop(study, real=making.findings):
        raise _FoundError(" ".join(real(study)))

    with mock.patch.object(making, "_describe"), mock.patch.object(making, "findings", stop):
        try:
            ic.make_report(table, replicates=0, threads=1, **options)
        except _FoundError as found:
            return str(found)


def _says(text, found, not_found):
    assert (found in text) != (not_found in text), text
    return found in text


def report_on_tumors(folder, count, rng):
    table = published(folder)[["tumor", "spectral_power", "k14_total"]]
    for _ in range(count):
        text = _findings(table.apply(rng.permutation), features="k14_total")
        yield {
            "Tumors differ": _says(text, "Tumors differ", "Tumors cannot be shown to differ"),
            "A link within tumors": _says(text, "Within tumors, higher", "Within tumors, k14_total shows no"),
            "A link between tumors": _says(text, "Between tumors, higher", "Between tumors, k14_total shows no"),
        }


def report_on_arms(folder, count, rng):
    table = published(folder)[["tumor", "spectral_power"]]
    for _ in range(count):
        text = _findings(in_two_arms(table, "tumor", 4, rng), group="treatment")
        yield {"A clear difference": _says(text, "a clear difference", "no clear difference")}


def families(folder, count, rng):
    spectra = ic.spectrum(ic.read_contours(folder / "invasion/organoids_resampled.parquet"), resample=False)
    for _ in range(count):
        found = fingerprints.fit(rng.permuted(spectra, axis=0)[:200], threads=1)
        yield {"The clusters are distinct": found.silhouette >= fingerprints.DISTINCT}


_DESIGNS = {
    "nested, 3 + 3": "Tumors, into arms of 3 and 3",
    "nested, 6 + 6": "Tumors, into arms of 6 and 6",
    "unbalanced, 3 + 12": "Tumors, into arms of 3 and 12",
    "paired, 3": "Organoids of 3 tumors into both arms, each tumor with a random response",
    "partly paired, 3 and 2 + 2": "The same, with 2 more tumors in each arm alone",
}
CHECKS = [
    *(Check("compare", TUMORS, words, 1000, partial(designed, name)) for name, words in _DESIGNS.items()),
    Check("compare", MICE, "Mice, into arms of 4 and 4", 300, arms_of_mice),
    Check(
        "compare", f"{WELLS}, 3 times", "Doses among the wells of a replicate", 400, partial(doses, [24, 48, 72], None)
    ),
    Check(
        "compare", f"{WELLS}, 2 times", "Doses among the wells of a replicate", 200, partial(doses, [24, 72], "Time")
    ),
    Check("compare", f"{WELLS}, 12 wells", "The two times of each well", 2000, two_times),
    *(
        Check(command, data, words, count, partial(groups, command, read, column))
        for command, count in [("variance", 2000), ("models", 500)]
        for data, words, read, column in [
            (TUMORS, "Tumors among organoids", published, "tumor"),
            (MICE, "Mice among organoids", mice, "mouse"),
        ]
    ),
    Check("associate", TUMORS, "Mean K14 among tumors", 4000, between_tumors),
    Check("associate", TUMORS, "K14 within each tumor", 4000, within_tumors),
    Check("associate", TUMORS, "The sign of each tumor's own link with K14", 4000, slopes_turned),
    Check("associate", TUMORS, "K14 among organoids of like area", 4000, partial(adjusted, "area")),
    Check("associate", TUMORS, "K14 among organoids of one visual grade", 4000, partial(adjusted, "grade")),
    Check("report", TUMORS, "Tumors and K14 among organoids", 1000, report_on_tumors),
    Check("report", TUMORS, "Tumors, into arms of 4 and 4", 400, report_on_arms),
    Check("cluster", f"{TUMORS}, 200 outlines", "Each mode of the spectrum among organoids", 100, families),
]
