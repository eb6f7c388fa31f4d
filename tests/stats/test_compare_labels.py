"""Labels as laboratories write them: ids that start again, other words for a donor, and doses with units."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import invasion_core as ic
from invasion_core.errors import InputError

ARMS = ["control", "drug"]


def crossed(**levels):
    frame = pd.MultiIndex.from_product([*levels.values(), range(6)], names=[*levels, "n"]).to_frame(index=False)
    return frame.assign(spectral_power=np.random.default_rng(0).lognormal(0, 0.5, len(frame)))


def only_row(frame, **options):
    (row,) = ic.stats.compare(frame, **options).to_pylist()
    return row


def paired_p(frame, unit):
    means = np.log10(frame["spectral_power"]).groupby([frame[unit], frame["treatment"]]).mean().unstack()
    return stats.ttest_rel(means["drug"], means["control"]).pvalue


@pytest.mark.parametrize("heading", ["PDO", "PDX ID", "biopsy", "Specimen", "rat", "cell_line", "Experiment date"])
def test_wells_are_not_the_replicates_where_a_column_holds_them(heading):
    frame = crossed(treatment=ARMS, **{heading: list("abcd")}, well=["A1", "A2"])
    assert only_row(frame)["p_value"] == pytest.approx(paired_p(frame, heading))


def test_a_line_for_each_arm_is_the_treatment():
    frame = crossed(treatment=ARMS, well=["A1", "A2", "A3"])
    assert only_row(frame.assign(cell_line=frame["treatment"] + " clone"))["p_value"] == only_row(frame)["p_value"]


@pytest.mark.parametrize(
    ("outer", "inner", "per_arm"), [("donor", "replicate", 2), ("donor", "gel", 2), ("experiment", "plate", 1)]
)
def test_parts_that_are_numbered_alike_in_each_unit_do_not_overrule_it(outer, inner, per_arm):
    frame = crossed(treatment=ARMS, **{outer: [1, 2, 3], inner: range(per_arm)})
    frame[inner] += per_arm * (frame["treatment"] == "drug")
    assert only_row(frame)["p_value"] == pytest.approx(paired_p(frame, outer))


def test_ear_marks_start_again_in_each_cage():
    frame = crossed(treatment=ARMS, cage=[1, 2, 3], mouse=[1, 2])
    frame["mouse"] += 2 * (frame["treatment"] == "drug")
    found = only_row(frame)
    assert found["replicates"] == "6 + 6 mice, 72 organoids"
    assert found["p_value"] == pytest.approx(only_row(frame.assign(mouse=frame.eval("10 * cage + mouse")))["p_value"])


def test_a_track_counts_once():
    assert only_row(crossed(treatment=ARMS, well=["A1", "A2"], track=range(4), time=[0, 1]))["n_obs"] == 16


@pytest.mark.parametrize("untreated", ["0", "DMSO", "0 uM"])
def test_doses_with_units_give_the_curve_of_the_same_numbers(untreated):
    typed = {0: untreated, 10: "10 nM", 100: "0.1\u00b5M", 300: "300nM", 1000: "1 uM", 10_000: "10 \u03bcM"}
    frame = crossed(dose=list(typed), donor=list("abcd"))
    frame["spectral_power"] *= 1 - 0.9 * frame["dose"] / (frame["dose"] + 200)
    plain = ic.stats.compare(frame, dose="dose")
    found = ic.stats.compare_arms(frame.assign(dose=frame["dose"].map(typed)), dose="dose")
    assert found.table["arm"].to_pylist()[:2] == ["10 nM", "100 nM"]
    assert found.table["ec50"].to_pylist() == pytest.approx(plain["ec50"].to_pylist())
    assert "Doses and EC50s are in nM." in found.notes


@pytest.mark.parametrize("odd", ["5", "5 mg/ml", "high"])
def test_a_dose_in_no_such_unit_is_refused(odd):
    with pytest.raises(InputError, match=f"data row 25: '{odd}' cannot be put in the unit of '10 nM'"):
        ic.stats.compare(crossed(dose=["0", "10 nM", odd], donor=list("ab")), dose="dose")


def test_two_drugs_at_one_dose_are_not_pooled():
    found = ic.stats.compare(crossed(drug=["A", "B"], dose=[0, 1], donor=list("abc")), dose="dose")
    assert found["arm"].to_pylist() == ["A 1", "B 1"]


def test_a_count_that_a_drug_brings_to_zero_is_not_compared_on_its_remainder():
    frame = crossed(treatment=ARMS, donor=list("abc"))
    frame["tips"] = np.where((frame["treatment"] == "drug") & (frame["n"] < 4), 0, 3)
    with pytest.raises(InputError, match=r"12 rows have a tips of zero.*scale='linear'"):
        ic.stats.compare(frame, value="tips")
    assert only_row(frame, value="tips", scale="linear")["difference"] == pytest.approx(-2)
