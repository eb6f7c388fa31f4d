import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, strategies as st
from pytest import approx
from scipy import integrate, stats
from statsmodels.stats.multitest import multipletests

import invasion_core as ic
from invasion_core.stats import association
from invasion_core.stats.blocks import Scratch, by_feature, to_blocks
from invasion_core.stats.observations import observe
from invasion_core.stats.significance import neg_log10_p
from invasion_core.stats.terms import CHUNK
from tests.stats import oracles

FRAME = oracles.cohort([1, 2, 3, 5, 8, 8, 13, 20, 6, 9])
FEATURES = ["k14", "count", "area"]
EXPECTED = ic.stats.associate(FRAME, FEATURES).to_pandas()


def assert_ranks(values):
    with np.errstate(all="ignore"):
        found = by_feature(to_blocks(values, True, Scratch()))[: len(values)]
    np.testing.assert_allclose(found, (stats.rankdata(values, axis=1) - 0.5) / values.shape[1], rtol=1e-15)


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False) | st.sampled_from([0.0, -0.0, 1.0]), min_size=1))
def test_ranks_of_any_floats(values):
    assert_ranks(np.array([values, values[::-1]]))


def test_ranks_of_awkward_distributions():
    rng, count = np.random.default_rng(0), 4096
    normal, sparse = rng.normal(size=count), rng.random(count) < 0.1
    outlier = np.append(normal[1:], 1e30)
    shapes = [
        normal,
        np.exp(5 * normal),
        1e9 + normal / 1e5,
        normal.round(),
        sparse * normal,
        rng.standard_cauchy(count),
    ]
    assert_ranks(np.array([*shapes, outlier, -outlier, np.zeros(count), sparse * 1e9 + normal]))


@pytest.mark.parametrize("rank", [True, False])
@pytest.mark.parametrize(("adjust", "min_size"), [((), 5), ((), 1), (("area", "other"), 2)])
def test_against_statsmodels(rank, adjust, min_size):
    frame = FRAME.assign(gaps=FRAME["k14"].where(FRAME.index % 5 > 0), other=np.sin(FRAME.index))
    features = ["k14", "gaps", "count"]
    study = ic.stats.Association(frame, features, adjust=adjust, rank=rank, min_size=min_size)
    for feature, row, tails in zip(
        features, study.tests().to_pylist(), study.tail_tests([0.27]).to_pylist(), strict=True
    ):
        expected = oracles.association(frame, feature, adjust, rank, min_size)
        assert {name: (tails | row)[name] for name in expected} == approx(expected, rel=1e-8, abs=0)


@pytest.mark.parametrize("options", [{}, {"degree": 1}, {"degree": 4}, {"degree": 2, "rank": False}])
def test_curved_adjustment_in_every_test(options):
    frame = oracles.cohort([12] * 20)
    study = ic.stats.Association(frame, "k14", adjust="area", **options)
    expected = oracles.association(frame, "k14", ["area"], **options)
    row = study.tail_tests([0.27]).to_pylist()[0] | study.tests().to_pylist()[0]
    assert {name: row[name] for name in expected} == approx(expected, rel=1e-8, abs=0)


@given(st.lists(st.floats(0, 1) | st.floats(0, 0.01), min_size=1, max_size=30))
def test_corrections_against_their_definitions(p):
    ascending = sorted(p)
    holm = [min(max((len(p) - i) * q for i, q in enumerate(ascending) if q <= own), 1) for own in p]
    rate = [min(len(p) * q / i for i, q in enumerate(ascending, 1) if q >= own) for own in p]
    assert ic.stats.holm(p) == approx(holm) and ic.stats.benjamini_hochberg(p) == approx(rate)


@pytest.mark.parametrize("adjust", [(), ("area",)])
def test_the_points_are_those_that_were_tested(adjust):
    study = ic.stats.Association(FRAME, "k14", adjust=adjust, rank=False)
    row, points = study.tests().to_pylist()[0], study.points("K14")
    for name, table in points._asdict().items():
        line = stats.linregress(table["x"], table["y"])
        assert (line.slope, line.rvalue**2) == approx((row[f"{name}_slope"], row[f"{name}_r2"]))
    assert FRAME["tumor"][points.within["input_row"].to_numpy() - 1].tolist() == points.within["group"].to_pylist()
    means = FRAME.assign(y=np.log10(FRAME["spectral_power"])).groupby("tumor")[["k14", "y"]].mean()
    expected = means.loc[points.between["group"].to_pylist()].mean()
    assert [np.mean(points.between[axis].to_numpy()) for axis in "xy"] == approx(expected.tolist())


@pytest.mark.parametrize(
    "source",
    [
        FRAME[["organoid_id", *FEATURES]][::-1],
        pl.DataFrame(FRAME[["organoid_id", "tumor", *FEATURES]].to_dict("list")),
        FRAME.set_index("organoid_id")[FEATURES][::-1].T.rename_axis("gene"),
        FRAME[FEATURES].to_numpy(),
        np.ascontiguousarray(FRAME[FEATURES].to_numpy()),
    ],
    ids=["shuffled", "polars", "a column per id", "matrix", "row-major matrix"],
)
def test_a_second_table(source):
    found = ic.stats.associate(FRAME.drop(columns=FEATURES), feature_table=source)
    assert found["within_p"].to_pylist() == approx(EXPECTED["within_p"].tolist(), rel=1e-10)


def test_joins():
    source = FRAME[["organoid_id", "k14"]]
    partial = ic.stats.associate(FRAME, feature_table=source[3:].assign(note="x"))
    assert partial["within_p"].to_pylist() == approx([oracles.association(FRAME[3:], "k14")["within_p"], None])
    assert "'x' is not a number" in partial["status"][1].as_py()
    assert ic.stats.left_out(partial)["with no match in the feature table"] == 3
    unpadded = ic.stats.associate(FRAME, feature_table=source.astype({"organoid_id": int})[::-1])
    assert unpadded["within_p"][0].as_py() == approx(EXPECTED["within_p"][0])
    by_tumor = ic.stats.associate(FRAME, feature_table=FRAME.groupby("tumor")[["k14"]].mean(), id="tumor", rank=False)
    assert by_tumor["between_p"][0].as_py() == approx(oracles.association(FRAME, "k14", rank=False)["between_p"])
    for scores, features, cause in [
        (FRAME, source.assign(organoid_id="0001"), "more than once"),
        (FRAME, source.assign(organoid_id=range(5000, 5000 + len(source))), "no id is in both"),
        (FRAME.assign(organoid_id="0001"), source, "more than one group"),
        (FRAME, source[["k14"]], "no column 'organoid_id'"),
    ]:
        with pytest.raises(ic.InputError, match=cause):
            ic.stats.associate(scores, feature_table=features)


@pytest.mark.parametrize("options", [{"degree": 1}, {"degree": 0, "adjust": "area"}, {"degree": 11, "adjust": "area"}])
def test_a_degree_that_cannot_apply(options):
    with pytest.raises(ic.ParameterError, match="degree"):
        ic.stats.associate(FRAME, "k14", **options)


@pytest.mark.parametrize("spell", [float, "{}.0".format, "{}.00".format])
@pytest.mark.parametrize("first", [1, 10**12])
def test_whole_numbers_match_however_they_are_spelled(spell, first):
    plain = FRAME.assign(organoid_id=first + FRAME.index)
    spelled = plain.assign(organoid_id=list(map(spell, plain["organoid_id"])))
    by_row = spelled.set_index("organoid_id")[FEATURES].T.rename_axis("gene").rename(columns=str)
    for scores, source in (plain, spelled), (spelled, plain), (plain, by_row):
        found = ic.stats.associate(scores, FEATURES, feature_table=source)
        assert found["within_p"].to_pylist() == approx(EXPECTED["within_p"].tolist(), rel=1e-10)


def test_many_features_at_any_thread_count():
    matrix = np.random.default_rng(0).normal(size=(len(FRAME), 8000)).astype(np.float32)
    matrix[0, ::100] = np.nan
    one, many = (ic.stats.associate(FRAME, feature_table=matrix, threads=threads) for threads in (1, 3))
    assert one.equals(many) and one["feature"].to_pylist()[-1] == "feature_8000"
    for index in (2047, 2048, 7000, 7999):
        expected = oracles.association(FRAME.assign(x=matrix[:, index].astype(float)), "x")
        assert one["within_p"][index].as_py() == approx(expected["within_p"])
    for column, method in ("within_q", "fdr_bh"), ("within_p_holm", "holm"):
        np.testing.assert_allclose(one[column], multipletests(one["within_p"], method=method)[1])


@pytest.mark.parametrize(("correct", "method"), [(ic.stats.holm, "holm"), (ic.stats.benjamini_hochberg, "fdr_bh")])
def test_corrections_skip_missing_tests(correct, method):
    a, b, c = multipletests([0.01, 0.04, 0.03], method=method)[1]
    np.testing.assert_allclose(correct([[0.01, np.nan], [0.04, 0.03]]), [[a, np.nan], [b, c]])


@pytest.mark.parametrize("rank", [True, False])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"k14": 0.1}, "the feature does not vary between groups; the feature does not vary within groups"),
        ({"k14": FRAME.groupby("tumor")["k14"].transform("mean")}, "the feature does not vary within groups"),
        ({"k14": FRAME["area"] * 2}, "the covariates explain the feature"),
        ({"k14": np.nan}, "too few values"),
        ({"spectral_power": 0.3}, "the value does not vary"),
        ({"tumor": "one"}, "too few values between groups"),
        ({"tumor": FRAME.index}, "too few values within groups"),
    ],
)
@pytest.mark.parametrize("paper", [False, True])
def test_null_rows_name_the_cause(change, cause, rank, paper):
    study = ic.stats.Association(FRAME.assign(**change), "k14", adjust="area", rank=rank, min_size=1, paper=paper)
    (row,), (tails,) = study.tests().to_pylist(), study.tail_tests([0.27]).to_pylist()
    assert cause in row["status"] and None in (row["within_p"], row["between_p"])
    assert row["within_robust_p"] is None and tails["pooled_p"] is None and tails["status"] != "ok"


def test_a_large_offset_costs_no_accuracy():
    names = ["spectral_power", "k14", "area"]
    shifted = FRAME.assign(**{name: 1e9 + FRAME[name] / 1000 for name in names})
    found, small = (
        ic.stats.associate(frame, "k14", adjust="area", rank=False, scale="linear").to_pandas()
        for frame in (shifted, shifted.assign(**{name: shifted[name] - 1e9 for name in names}))
    )
    pd.testing.assert_frame_equal(found, small, rtol=1e-9, atol=0)


@pytest.mark.parametrize(
    ("r2", "df", "model_df"), [(0.5, 5000, 1), (0.999, 300, 1), (0.001, 10**7, 1), (0.3, 10**5, 999)]
)
def test_far_tails_against_integration(r2, df, model_df):
    density = stats.beta(model_df / 2, df / 2).logpdf
    width = 100 * (density(r2) - density(r2 + 1e-9)) ** -1 * 1e-9
    area = integrate.quad(lambda x: np.exp(density(x) - density(r2)), r2, min(r2 + width, 1))[0]
    assert neg_log10_p(r2, df, model_df)[0] == approx(-(density(r2) + np.log(area)) / np.log(10), rel=1e-9)


def test_nothing_underflows():
    table = pa.table(oracles.cohort([500] * 4))
    (row,) = ic.stats.associate(table, "spectral_power").to_pylist()
    assert 400 < row["within_neg_log10_p"] < np.inf and 0 < row["within_p"] <= row["within_q"] < 1e-300


@pytest.mark.parametrize("cached_rows", [0, 2**16])
def test_groups_that_straddle_chunks_of_terms_in_either_order_of_rows(monkeypatch, cached_rows):
    monkeypatch.setattr("invasion_core.stats.association_regressions._CACHED_ROWS", cached_rows)
    monkeypatch.setattr("invasion_core.stats.regression._FEW_ROWS", max(cached_rows, CHUNK))
    frame = oracles.cohort([3, 256, 1, 530, 7, 7, 7, 7, 19, 190, 40]).sample(frac=1, random_state=0, ignore_index=True)
    frame["other"] = np.sin(frame.index)
    study = ic.stats.Association(frame, ["k14", "count"], adjust=["area", "other"])
    for feature, tails, row in zip(
        study.features, study.tail_tests([0.27]).to_pylist(), study.tests().to_pylist(), strict=True
    ):
        expected = oracles.association(frame, feature, ["area", "other"])
        assert {name: (tails | row)[name] for name in expected} == approx(expected, rel=1e-8, abs=0)


@given(st.lists(st.tuples(st.integers(0, 3), st.sampled_from([-0.0, 0.0, 1.0]) | st.floats(-9, 9)), min_size=1))
def test_rows_are_ordered_by_group_value_and_falling_position(rows):
    seen = observe(pa.table(list(zip(*rows, strict=True)), ["tumor", "y"]), "tumor", "y", "linear")
    assert seen.order().tolist() == sorted(range(len(rows)), key=lambda row: (seen.codes[row], rows[row][1], -row))


@pytest.mark.parametrize("rank", [True, False])
def test_many_rows_give_the_same_tests_a_feature_at_a_time(monkeypatch, rank):
    rng = np.random.default_rng(5)
    table = dict(zip(("spectral_power", "area", "a", "b"), rng.lognormal(size=(4, 600)).round(1) + 1, strict=True))
    table["tumor"], table["b"][::7] = rng.integers(12, size=600), np.nan

    def results():
        study = association.Association(table, ["a", "b"], adjust="area", rank=rank, threads=2)
        return study.tail_tests().to_pylist() + study.tests().to_pylist()

    together = results()
    monkeypatch.setattr(association, "_MANY_ROWS", 100)
    assert results() == [pytest.approx(row) for row in together]
