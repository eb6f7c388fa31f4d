"""Shared follow-up, cures, donors, and what preclinical studies report."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from invasion_core import InputError, growth
from invasion_core.growth import survival
from tests.growth import levels

QUICK = {"replicates": 99, "draws": 100}
TIMES = (0, 7, 14, 21, 28)


def study(rates, **options):
    return growth.simulate(rates, **{"times": TIMES, "level": 2} | options).to_pandas()


def changes(frame):
    logs = np.log10(frame.pivot(index=["treatment", "id"], columns="time", values="y"))
    return logs[28] - logs[0]


def test_an_arm_that_ends_early_is_compared_over_the_shared_time():
    frame = study(dict.fromkeys("ABC", 0.06), noise_sd=0.03)
    frame["y"] *= 10 ** (-0.001 * frame["time"] ** 2)
    # One straggler does not make its arm's follow-up long.
    cut = frame.query("treatment != 'B' or time <= 14 or id == 'm9'")
    result = growth.fit(cut, control="A", **QUICK)
    assert result.tests["end"].to_pylist() == [14, 14, 28, 14]
    short = growth.rate_test(frame.query("time <= 14"), replicates=99)
    assert growth.rate_test(cut, replicates=99) == growth.rate_test(frame, end=14, replicates=99) == short
    assert result.tests["chi2"][0].as_py() == short.chi2
    assert short.p_chi2 > 0.05 > growth.rate_test(cut, end="all", replicates=99).p_chi2
    assert max(result.fitted_curves["time"].to_pylist()) == 14
    assert result.readings["outside_period"].to_pylist() == [16, 2, 16]


def test_arms_measured_a_day_apart_lose_nothing_and_arms_that_never_overlap_are_refused():
    frame = study({"A": 0.03, "B": 0.01})
    is_b = frame["treatment"] == "B"
    assert len(growth.fit(frame.assign(time=frame["time"] + is_b), control="A", **QUICK).curves.time) == len(frame)
    with pytest.raises(InputError, match="no period"):
        growth.rate_test(frame.assign(time=frame["time"] + 30 * is_b))


@pytest.mark.parametrize("floor", [None, 5])
def test_cures_lead_and_make_the_rate_negative(floor):
    frame = study({"A": 0.03, "B": 0.03}, animals=5)
    frame.loc[frame.eval("id in ['m6', 'm7', 'm8'] and time >= 14"), "y"] = 0
    frame.loc[frame.eval("id == 'm9' and 7 <= time <= 14"), "y"] = 0
    frame.loc[frame.eval("id == 'm1' and time == 14"), "y"] = 0
    result = growth.fit(frame, control="A", floor=floor, **QUICK)
    assert result.findings[0] == "In 'B', 4 of 5 shrank below the detection limit (1 came back)."
    control, cured = result.responses.to_pylist()
    assert control["progressive"] == 5
    assert [cured["low"], cured["high"]] == pytest.approx(stats.binomtest(4, 5).proportion_ci())
    assert result.rates["growth_rate"][1].as_py() < 0
    assert growth.fit(frame, control="A", end="all", floor=floor, **QUICK).rates["doubling_time"][1].as_py() is None


def test_responders_are_not_flagged():
    frame = study({"A": 0.03, "B": 0.03}, animals=10)
    frame.loc[frame["id"] == "m11", "y"] = [100, 30, 8, 0, 0]
    frame.loc[frame["id"] == "m12", "y"] = [100, 40, 0, 40, 90]
    assert not len(growth.explore(frame).flags)
    responses = growth.fit(frame, control="A", **QUICK).responses.to_pydict()
    assert (responses["complete"], responses["relapsed"]) == ([0, 2], [0, 1])


def test_inhibition_area_and_bliss_match_t_tests():
    frame = study({"Veh": 0.04, "Cisplatin": 0.03, "anti-PD1": 0.03, "Cis+Anti-PD1": 0.0})
    result, change = growth.fit(frame, control="Veh", pairs="control", **QUICK), changes(frame)
    row, welch = result.inhibition.to_pylist()[0], stats.ttest_ind(change["anti-PD1"], change["Veh"], equal_var=False)
    assert row["p_uncorrected"] == pytest.approx(welch.pvalue)
    assert [row["high"], row["low"]] == pytest.approx(100 * (1 - 10 ** np.array(welch.confidence_interval())))
    areas = np.log(frame.groupby(["treatment", "id"])["y"].apply(np.trapezoid, x=TIMES))
    row, welch = result.auc.to_pylist()[0], stats.ttest_ind(areas["anti-PD1"], areas["Veh"], equal_var=False)
    assert [row["auc"], row["p_uncorrected"]] == pytest.approx([np.exp(areas["anti-PD1"].mean()), welch.pvalue])
    (row,), means = result.bliss.to_pylist(), change.groupby("treatment").mean()
    assert np.log10(row["ratio"]) == pytest.approx(
        means @ pd.Series([1, 1, -1, -1], ["Veh", row["combination"], row["first"], row["second"]])
    )
    assert row["ratio_low"] < 10 ** (-0.02 * 28) < row["ratio_high"] < 1
    lettered = frame.replace({"Cisplatin": "X", "anti-PD1": "Y", "Cis+Anti-PD1": "Z"})
    named = growth.fit(lettered, control="Veh", pairs="control", combination=["X", "Y", "Z"], **QUICK)
    assert named.bliss["p_value"][0].as_py() == pytest.approx(row["p_value"])


def test_time_to_endpoint(cli, tmp_path):
    reached = {"A": [7, 7, 14, 21], "B": [21, 28, 99, 99]}
    frame = study({"A": 0, "B": 0}, animals=4, level_sd=0.01, noise_sd=0.01, rate_sd=0)
    frame.loc[frame["time"] >= np.repeat(reached["A"] + reached["B"], 5), "y"] *= 10
    frame.to_csv(tmp_path / "in.csv", index=False)
    arguments = "--control", "A", "--endpoint", 500, "--end", "all", "--replicates", 99, "--draws", 100
    assert cli("growth", "fit", tmp_path / "in.csv", *arguments, "-o", tmp_path / "out").status == 0
    survival, steps = (pd.read_csv(tmp_path / "out" / f"{name}.csv") for name in ("survival", "survival_curves"))
    assert survival[["events", "median"]].to_numpy().tolist() == [[4, 7], [2, 28]]
    assert steps["survival"].tolist() == [0.5, 0.25, 0, 0.75, 0.5] and steps["at_risk"].tolist() == [4, 2, 1, 4, 3]
    expected = stats.logrank(reached["A"], stats.CensoredData([21, 28], right=[28, 28])).pvalue
    assert survival["p_value"][1] == pytest.approx(expected)
    assert growth.fit(frame, control="A", endpoint="4x", **QUICK).survival["p_value"][1].as_py() == expected


@pytest.mark.parametrize("column", ["donor", "experiment"])
def test_donors_are_the_replicates_of_their_own_responses(column):
    frame = pd.DataFrame(levels.shared_donors(3)).rename(columns={"donor": column})
    result = growth.fit(frame, control=0, replicates=999, draws=100)
    slopes = frame.groupby(["treatment", column])[["day", "y"]].apply(
        lambda own: np.polyfit(own["day"], np.log(own["y"]), 1)[0]
    )
    assert result.tests["p_value"][0].as_py() == pytest.approx(stats.ttest_rel(slopes[0], slopes[1]).pvalue, abs=0.08)
    assert result.variances["source"].to_pylist() == ["unit", "response", "cage", "noise"]
    assert f"4 levels of {column!r}" in result.findings[-1]
    confounded = growth.fit(frame[frame[column] == frame["treatment"]], control=0, **QUICK)
    assert confounded.tests["p_value"].null_count == 2 and confounded.inhibition["p_value"].null_count == 1


def test_one_cage_an_arm_has_no_p_value_unless_cages_are_ignored():
    study = growth.simulate(animals=4, cage_size=4)
    caged, ignored = (growth.fit(study, control="Control", cage=cage, **QUICK) for cage in (None, False))
    assert caged.tests["p_value"].null_count == len(caged.tests) and not ignored.tests["p_value"].null_count
    assert caged.variances.equals(ignored.variances)


@pytest.mark.realdata
def test_shuffled_labels_with_one_arm_cut_short(real_data):
    curves, rng = levels.read(real_data / "growth", "synergy_4t1"), np.random.default_rng(0)
    shares = levels.rejections((levels.shuffled(curves, rng) for _ in range(80)), 300)
    assert max(shares.values()) < 0.13


@pytest.mark.realdata
@pytest.mark.parametrize(
    ("name", "arms", "units"),
    [
        ("incucyte_export.txt", 1, 60),
        ("synergy_4t1.csv", 4, 41),
        ("synergy_bv173.csv", 4, 24),
        ("synergy_cr1197.csv", 4, 37),
        ("tumgrowth_calipers.tsv", 6, 52),
        ("tumgrowth_tfs.tsv", 5, 50),
    ],
)
def test_published_files_need_no_options(real_data, name, arms, units):
    from invasion_core.pipeline.growth import explore_file

    readings = explore_file(real_data / "growth" / name, None).readings
    assert (len(readings), sum(readings["units"].to_pylist())) == (arms, units)


def test_four_events_in_one_of_two_large_arms_are_no_finding():
    animal, time = np.divmod(np.arange(80), 2)
    table = {"id": animal, "treatment": animal // 20, "time": time, "y": np.where(animal < 4, 1 + 9 * time, 1)}
    curves = growth.prepare(table)
    p = survival.log_rank(curves, survival.find_events(curves, 5), 1)
    assert p == pytest.approx(2 * math.comb(20, 4) / math.comb(40, 4))
