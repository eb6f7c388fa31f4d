import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.optimize import curve_fit

import invasion_core as ic
from tests.screen.analysis.plates import DOSES, synthetic_screen


def one_plate(controls, treated):
    rows = [("DMSO", 0.0, value) for value in controls]
    rows += [("drug", dose, value) for dose, values in treated.items() for value in values]
    return pd.DataFrame(rows, columns=["compound", "concentration", "y"]).reset_index(names="well")


def readout(table, name="y", **options):
    return ic.screen.analyze(table, readout=name, repeats=0, **options).readout


def logistic(dose, start, end, ec50, hill):
    return start + (end - start) * dose**hill / (dose**hill + ec50**hill)


def test_a_very_noisy_treatment_gets_welchs_interval():
    rng = np.random.default_rng(0)
    controls, treated = rng.normal(50, 0.01, 12), rng.normal(30, 5, 5)
    (row,) = readout(one_plate(controls, {1.0: treated})).effects.to_pylist()
    welch = stats.ttest_ind(treated, controls, equal_var=False)
    assert (row["effect_low"], row["effect_high"]) == pytest.approx(tuple(welch.confidence_interval()), rel=1e-4)
    assert row["p"] == pytest.approx(welch.pvalue, rel=1e-3)
    assert row["percent_of_control"] == pytest.approx(100 * treated.mean() / controls.mean())


def test_a_single_well_gets_students_interval_where_controls_are_too_few_to_show_a_tail():
    controls = np.random.default_rng(0).normal(50, 1, 9)
    (row,) = readout(one_plate(controls, {1.0: [45.0]})).effects.to_pylist()
    expected = stats.ttest_ind([45.0], controls).confidence_interval()
    assert (row["effect_low"], row["effect_high"]) == pytest.approx(tuple(expected))


@pytest.mark.parametrize("rising", [False, True])
@pytest.mark.parametrize("scale", [1e-9, 1.0, 1e9])
def test_the_curve_is_scipys_least_squares(rising, scale):
    rng, ends = np.random.default_rng(1), (4, 10) if rising else (10, 4)
    table = one_plate(
        rng.normal(ends[0], 0.3, 12), {d: rng.normal(logistic(d, *ends, 0.5, 1.3), 0.3, 3) for d in DOSES}
    )
    expected, _ = curve_fit(logistic, table.concentration, table.y, [*ends, 0.5, 1.3])
    (row,) = readout(table.assign(y=table.y * scale)).dose_response.to_pylist()
    ours = row["at_no_dose"] / scale, row["at_full_dose"] / scale, row["ec50"], row["hill"]
    np.testing.assert_allclose(ours, expected, rtol=1e-4)


def test_intervals_cover_and_inert_compounds_get_no_curve():
    effects, curves = [], []
    for seed in range(40):
        result = readout(synthetic_screen(seed=seed, features=1, mechanisms=2, inert=6), "invasion")
        effects.append(result.effects.to_pandas())
        curves.append(result.dose_response.to_pandas())
    effects, curves = pd.concat(effects), pd.concat(curves)
    assert 0.005 < (effects[effects.moa.isna()].p < 0.05).mean() <= 0.06
    assert (curves[curves.moa.isna()].status != "no_response").mean() <= 0.06
    active = curves[curves.moa.notna()]
    true = 0.2 * 2 ** active.compound.str[-1].astype(int)
    assert 0.92 <= ((active.ec50_low < true) & (true < active.ec50_high)).mean() < 1


@pytest.mark.parametrize(("ec50", "status"), [(60.0, "ec50_above_doses"), (0.005, "ec50_below_doses")])
def test_an_ec50_outside_the_doses_is_not_given(ec50, status):
    rng = np.random.default_rng(2)
    table = one_plate(rng.normal(10, 0.01, 8), {d: rng.normal(logistic(d, 10, 0, ec50, 1), 0.01, 3) for d in DOSES})
    (row,) = readout(table).dose_response.to_pylist()
    assert (row["status"], row["ec50"]) == (status, None)


def test_z_prime_takes_the_highest_dose():
    table = one_plate([9, 10, 11], {1.0: [7, 8], 10.0: [1.5, 2, 2.5]})
    (row,) = readout(table, positive_control="Drug").z_prime.to_pylist()
    assert row["z_prime"] == pytest.approx(1 - 3 * (1 + 0.5) / 8)
    with pytest.raises(ic.InputError, match="positive control 'other'"):
        readout(table, positive_control="other")


def test_a_curve_stops_at_zero_as_scipys_bounded_fit_does():
    controls = np.random.default_rng(3).normal(100, 4, 12)
    table = one_plate(controls, {1.0: [101], 10.0: [95], 100.0: [93], 1e3: [62], 1e4: [4]})
    bounds = ([0, 0, 1, 0.2], [200, 200, 1e6, 10])
    expected, _ = curve_fit(logistic, table.concentration, table.y, [100, 1, 1500, 1], bounds=bounds)
    (row,) = readout(table).dose_response.to_pylist()
    assert (row["status"], row["at_full_dose"]) == ("ok", 0)
    assert (row["ec50"], row["hill"]) == pytest.approx(expected[2:], rel=1e-3)
    assert logistic(row["ic50"], *expected) == pytest.approx(controls.mean() / 2, rel=1e-3)
    assert row["auc"] == pytest.approx((101 / 2 + 95 + 93 + 62 + 4 / 2) / 4 / controls.mean())


@pytest.mark.parametrize(
    ("values", "status"),
    [
        ([3, 2, 4, 2, 3], "below_doses"),
        ([100, 90, 75, 70, 70], "above_doses"),
        ([100, 99, 101, 100, 98], "above_doses"),
        ([100, 110, 150, 190, 200], "above_doses"),
        ([100, 20, 105, 100, 5], "uncertain"),
        ([100, 98, 60, 3, -2], "ok"),
    ],
)
def test_the_ic50_is_a_dose_or_a_bound_on_the_right_side(values, status):
    controls = np.random.default_rng(3).normal(100, 4, 12)
    (row,) = readout(one_plate(controls, {10.0**n: [y] for n, y in enumerate(values)})).dose_response.to_pylist()
    if status == "uncertain":
        assert row["status"] != "no_response" and row["ic50_status"] in ("ok", "uncertain")
    else:
        assert (row["ic50_status"], row["ic50"] is not None) == (status, status == "ok")


def test_a_curve_needs_a_q_value_under_alpha():
    rng = np.random.default_rng(0)
    rows = [("DMSO", 0.0, 100.0)] * 200
    rows += [(f"inert{n}", 10.0**step, 100.0) for n in range(300) for step in range(3 + n % 4)] * 3
    rows += [("toxic", 10.0**step, logistic(10.0**step, 100, 0, 100, 1)) for step in range(5)]
    table = pd.DataFrame(rows, columns=["compound", "concentration", "y"]).reset_index(names="well")
    curves = readout(table.assign(y=table.y + rng.normal(0, 5, len(table)))).dose_response.to_pandas()
    assert (curves.status == "too_few_doses").sum() == 75
    by_chance = curves[(curves.p <= 0.05) & (curves.q > 0.05)]
    assert len(by_chance) and (by_chance.status == "no_response").all()
    assert by_chance[["ec50", "hill", "r_squared", "ic50"]].isna().all(axis=None)
    assert curves.compound[~curves.status.isin(["no_response", "too_few_doses"])].tolist() == ["toxic"]
