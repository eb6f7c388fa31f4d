"""`compare`, against t tests, lmerTest, least squares and experiments whose truth is known."""

import itertools

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import stats

import invasion_core as ic
from invasion_core.errors import InputError, ParameterError
from invasion_core.stats.comparison import Question, compare_pieces
from invasion_core.stats.unit_means import compare_units
from tests.stats import calibration


def experiment(paired, n_units=5, n_wells=1, n_rows=6, arms=("control", "drug"), seed=0):
    """Balanced. Each arm after the first adds 0.2 to log10 of the score."""
    rng = np.random.RandomState(seed)
    offsets, rows = rng.normal(0, 0.4, n_units * len(arms)), []
    for (step, arm), unit in itertools.product(enumerate(arms), range(n_units)):
        unit = unit if paired else unit + step * n_units
        level = offsets[unit] + 0.2 * step + rng.normal(0, 0.2)
        for well in range(n_wells):
            scores = 10 ** (level + rng.normal(0, 0.1) + rng.normal(0, 0.15, n_rows))
            rows += [(f"D{unit}", arm, f"A{well + 1}", score) for score in scores]
    return pd.DataFrame(rows, columns=["donor", "treatment", "well", "spectral_power"])


def compared(frame, **options):
    return ic.stats.compare(frame, **{"control": "control"} | options).to_pandas()


def one(frame, **options):
    (row,) = compared(frame, **options).itertuples()
    return row


def unit_means(frame):
    return np.log10(frame["spectral_power"]).groupby([frame["donor"], frame["treatment"]]).mean().unstack()


# From lmerTest 3.1, with a random intercept for each donor, each of its arms and each of their wells.
@pytest.mark.parametrize(
    ("paired", "n_wells", "effect", "error", "df", "p_value"),
    [
        (False, 1, -0.4899786, 0.207491, 8, 0.0458547),
        (True, 1, 0.07982667, 0.123031, 4, 0.551816),
        (True, 3, 0.1838196, 0.09492409, 4, 0.12488),
        (False, 3, -0.3859857, 0.2511099, 8, 0.16282),
    ],
)
def test_balanced_designs_agree_with_lmertest(paired, n_wells, effect, error, df, p_value):
    row = one(experiment(paired, n_wells=n_wells))
    bounds = effect + stats.t.ppf([0.025, 0.975], df) * error
    np.testing.assert_allclose(np.log10([row.ratio, row.ratio_low, row.ratio_high]), [effect, *bounds], atol=1e-5)
    assert (row.df, row.p_value) == pytest.approx((df, p_value), rel=1e-4)


@pytest.mark.realdata
def test_the_mice_give_the_reference(real_data):
    row = one(pd.read_csv(real_data / "invasion/mice.csv"), treatment="model", control="PyMT")
    assert np.round([row.ratio, row.ratio_low, row.ratio_high, row.p_value], 2).tolist() == [0.95, 0.56, 1.61, 0.8]
    assert (row.replicates, row.n_units, row.n_obs) == ("4 + 4 mice, 1,577 organoids", 8, 1577)


def test_arrays_of_unit_means_give_the_t_tests():
    control, treated = np.random.default_rng(0).normal(size=(2, 5, 30))
    absent = np.full((5, 30), np.nan)
    np.testing.assert_allclose(compare_units(control, treated).p_value, stats.ttest_rel(treated, control).pvalue)
    apart = compare_units(np.vstack([control, absent]), np.vstack([absent, treated]))
    np.testing.assert_allclose(apart.p_value, stats.ttest_ind(treated, control, equal_var=False).pvalue)


@pytest.mark.realdata
@pytest.mark.parametrize(
    "name", ["unbalanced, 3 + 12", "paired, 3", "partly paired, 3 and 2 + 2", "very unequal, 8 + 8"]
)
def test_error_rates_on_real_scores(real_data, name):
    rates = calibration.measure(
        calibration.DESIGNS[name], calibration.log_scores(real_data / "invasion/published.csv"), 300
    )
    assert rates.false_positives < 0.085 and rates.coverage > 0.915
    assert rates.power > rates.t_power + (0.1 if "unequal" in name else -0.04)


def test_every_pair_of_arms_in_natural_order_with_holm():
    frame = experiment(True, arms=("drug 10", "vehicle", "drug 2"))
    result = compared(frame, control="Vehicle", pairs="all")
    assert list(result["comparison"]) == ["drug 2 vs vehicle", "drug 10 vs vehicle", "drug 10 vs drug 2"]
    means = unit_means(frame)
    expected = [stats.ttest_rel(means[row.arm], means[row.control]).pvalue for row in result.itertuples()]
    np.testing.assert_allclose(result["p_value"], expected)
    assert result["p_adjusted"].min() == pytest.approx(3 * min(expected))


def test_a_usual_control_is_found_and_amounts_stand_by_their_value():
    result = compared(experiment(True, arms=("1 uM", "DMSO", "500 nM")), control=None)
    assert list(result["comparison"]) == ["500 nM vs DMSO", "1 uM vs DMSO"]


def test_a_linear_difference_keeps_its_digits_far_from_zero():
    frame = experiment(True)
    means = unit_means(frame)
    row = one(frame.assign(spectral_power=np.log10(frame["spectral_power"]) + 1e9), scale="linear")
    interval = stats.ttest_rel(means["drug"], means["control"]).confidence_interval()
    assert (row.difference_low, row.difference_high) == pytest.approx(tuple(interval), abs=1e-5)


def test_strata_and_values_are_analysed_apart_and_gaps_are_counted():
    days = [experiment(True, seed=day).assign(day=day, area=lambda own: own["spectral_power"] ** 2) for day in (10, 2)]
    days[0].loc[:2, "area"] = np.nan
    days[1].loc[0, "donor"] = None
    days[1].loc[1, "treatment"] = None
    table = ic.stats.compare(pd.concat(days), control="control", by="DAY", value=["spectral_power", "area"])
    assert table["day"].to_pylist() == [2, 2, 10, 10]
    assert table["n_obs"].to_pylist() == [58, 58, 60, 57]
    assert table["ratio"][1].as_py() == pytest.approx(one(days[1][2:]).ratio ** 2)
    assert sorted(ic.stats.left_out(table).values()) == [1, 1, 3]


def test_pieces_in_any_order_give_the_result_of_the_whole():
    frame = experiment(False, n_wells=2).sample(frac=0.8, random_state=0)
    frame["area"] = np.random.default_rng(0).lognormal(8, 1, len(frame))
    pieces = [pa.Table.from_pandas(frame[start : start + 7]) for start in range(0, len(frame), 7)]
    result = compare_pieces(pieces, Question(control="control", adjust="area")).table.to_pandas()
    pd.testing.assert_frame_equal(result, compared(frame.sort_index(), adjust="area"))


def test_adjusting_removes_an_effect_that_is_only_one_of_size():
    frame = experiment(True, n_rows=30)
    rng = np.random.default_rng(0)
    frame["area"] = rng.lognormal(8, 1, len(frame)) * np.where(frame["treatment"] == "drug", 4, 1)
    sized = frame.assign(spectral_power=frame["spectral_power"] * frame["area"] ** 0.8)
    assert one(sized).ratio > 2 * one(frame).ratio
    assert one(sized, adjust="area").ratio == pytest.approx(one(frame).ratio, rel=0.05)


@pytest.mark.parametrize("column", ["age", "batch"])
def test_blocks_and_covariates_of_whole_units_are_held_fixed(column):
    frame = experiment(False)
    frame[column] = frame["donor"].isin(["D0", "D5", "D6", "D7"]).astype(int)
    row = one(frame, adjust=["age"] if column == "age" else None)
    means = frame.assign(y=np.log10(frame["spectral_power"]), x=frame["treatment"] == "drug", one=1)
    means = means.groupby("donor")[["y", "x", column, "one"]].mean().to_numpy()
    slopes, squares, *_ = np.linalg.lstsq(means[:, 1:], means[:, 0])
    error = np.sqrt(squares[0] / 7 * np.linalg.inv(means[:, 1:].T @ means[:, 1:])[0, 0])
    assert (np.log10(row.ratio), row.p_value) == pytest.approx((slopes[0], 2 * stats.t.sf(abs(slopes[0]) / error, 7)))


def test_an_organoid_in_several_frames_counts_once():
    frame = experiment(False).assign(organoid_id=list(range(6)) * 10)
    frames = pd.concat([frame.assign(frame=0), *(frame[::4].assign(frame=time) for time in (1, 2))])
    pd.testing.assert_frame_equal(compared(frames), compared(frame))


def test_one_plate_an_arm_has_an_effect_and_no_p_value():
    frame = experiment(True)
    result = ic.stats.compare_arms(frame.assign(plate=frame["treatment"].str[0]), control="control")
    (row,) = result.table.to_pylist()
    assert (row["status"], row["p_value"], row["ratio_low"]) == ("confounded", None, None)
    assert row["ratio"] == pytest.approx(one(frame).ratio)
    assert "Each arm is one plate" in result.notes[0]
    overruled = ic.stats.compare_arms(frame.assign(plate=frame["treatment"].str[0]), unit="donor")
    assert "not the 2 plates" in overruled.notes[0]


def test_an_arm_that_one_donor_has_is_tested_on_its_wells():
    frame = experiment(True, n_wells=4, arms=("control", "a", "b"))
    result = ic.stats.compare_arms(frame[(frame["treatment"] != "b") | (frame["donor"] == "D1")], control="control")
    sentences = ["5 donors in both arms, 40 wells, 240 organoids", "4 + 4 wells, 48 organoids"]
    assert result.table["replicates"].to_pylist() == sentences
    assert "holds for this donor only" in result.notes[0]


def test_rows_are_replicates_only_on_request():
    frame = experiment(False)[["treatment", "spectral_power"]]
    frame = frame.assign(source=[f"{row}.roi" for row in range(60)], organoid_id=range(60))
    with pytest.raises(InputError, match="no column tells the replicates apart"):
        compared(frame)
    logs = np.log10(frame["spectral_power"])
    for unit in ("organoid_id", "row"):
        assert one(frame, unit=unit).p_value == pytest.approx(stats.ttest_ind(logs[:30], logs[30:], equal_var=False)[1])


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"control": "DMSO"}, InputError, "its arms are 'control', 'drug'"),
        ({"control": None, "treatment": "donor"}, ParameterError, "`control`: 'D0', 'D1'"),
        ({"by": "treatment"}, ParameterError, "only one of"),
        ({"unit": "cage"}, InputError, "no column 'cage'"),
    ],
)
def test_a_question_that_does_not_fit_the_table(options, error, message):
    with pytest.raises(error, match=message):
        compared(experiment(True), **options)


def dosed(rng, paired, span=0.7, n_units=5):
    """An EC50 of 10, about which donors differ."""
    doses, rows = [0, 0.3, 1, 3, 10, 30, 100, 300], []
    offsets, ec50s = rng.normal(0, 0.3, n_units), 10 * rng.lognormal(0, 0.5, n_units)
    for dose, unit in itertools.product(doses, range(n_units)):
        share = dose / (dose + (ec50s[unit] if paired else 10))
        scores = (1 - span * share) * 10 ** (paired * offsets[unit] + rng.normal(0, 0.03) + rng.normal(0, 0.05, 4))
        rows += [(f"D{unit}" if paired else f"D{unit} {dose}", dose, score) for score in scores]
    return pd.DataFrame(rows, columns=["donor", "dose", "spectral_power"])


@pytest.mark.parametrize("paired", [False, True])
def test_the_interval_covers_the_ec50_and_a_flat_series_has_no_trend(paired):
    rng = np.random.default_rng(0)
    draws = [dosed(rng, paired, 0.7 * (draw < 50)).assign(draw=draw) for draw in range(100)]
    curves = ic.stats.compare_arms(pd.concat(draws), dose="dose", by="draw").doses.to_pandas()
    active, flat = curves[:50], curves[50:]
    assert np.mean((active["ec50_low"] < 10) & (active["ec50_high"] > 10)) >= 0.88
    assert np.median(active["ec50_high"] / active["ec50_low"]) < 5
    assert active["trend_p_value"].max() < 0.01 and np.mean(flat["trend_p_value"] < 0.05) <= 0.12


def test_drugs_share_a_control_and_doses_stand_in_order():
    frame = dosed(np.random.default_rng(0), True)
    treated = frame[frame["dose"] > 0]
    vehicle = frame[frame["dose"] == 0].assign(treatment="control", dose=np.nan)
    weaker = treated.assign(treatment="b", dose=treated["dose"] * 10)
    result = compared(pd.concat([weaker, treated.assign(treatment="a"), vehicle]), dose="dose")
    assert list(result["arm"][[0, 1, 6, 7]]) == ["a 0.3", "a 1", "a 300", "b 3"]
    assert result["ec50"][7] == pytest.approx(10 * result["ec50"][0], rel=1e-4)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_the_command_writes_what_the_library_returns(cli, tmp_path, suffix):
    frame = experiment(True, n_wells=2).rename(columns={"donor": "Explant"})
    scores, output = tmp_path / f"scores.{suffix}", tmp_path / "effects.parquet"
    getattr(frame, f"to_{suffix}")(scores, index=False)
    done = cli("compare", scores, "--control", "control", "--unit", "explant", "--unit", "well", "-o", output)
    assert "5 Explant units in both arms, 20 wells, 120 organoids" in done.stdout
    pd.testing.assert_frame_equal(
        pd.read_parquet(output),
        compared(experiment(True, n_wells=2)).assign(
            unit="Explant", replicates=lambda own: own["replicates"].str.replace("donors", "Explant units")
        ),
    )
