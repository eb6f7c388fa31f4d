import itertools

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, strategies as st
from pytest import approx
from scipy import special, stats

import invasion_core as ic
from tests.stats import oracles

SCORES, MEANS = ([f"{name}_model{model}" for model in range(3)] for name in ("score", "p"))
FRAME = oracles.cohort([1, 2, 3, 5, 8, 8, 13, 20, 4])
VALUES, GROUPS = FRAME["spectral_power"].to_numpy(), FRAME["tumor"].to_numpy()


def cells(table, names):
    return np.array([table[name].to_pylist() for name in names], float).T


def flattened(groups):
    return np.concatenate(groups), np.repeat(np.arange(len(groups)), [len(each) for each in groups])


@given(st.lists(st.lists(st.integers(1, 30), min_size=1, max_size=6), min_size=1, max_size=7))
def test_scores_and_scales_match_the_densities(lists):
    groups = [np.array(each) / 10 for each in [*lists, [1, 2]]]
    values, labels = flattened(groups)
    linear, logs = oracles.scores(groups), oracles.scores([np.log10(each) for each in groups])
    advantage = special.logsumexp(logs) - np.log(values * np.log(10)).sum() - special.logsumexp(linear)
    for scale, expected in ("linear", linear), ("log10", logs):
        table = ic.stats.compare_models(values, labels, 0, [1], scale=scale)
        assert cells(table, SCORES)[0] == approx(expected, abs=1e-9)
        assert table["log10_scale_advantage"][0].as_py() == approx(advantage, abs=1e-9)


def test_the_bootstrap_converges_on_the_mean_over_every_possible_draw():
    groups = [np.array(each, float) for each in ([1], [2, 2], [1, 2, 4], [3, 3.5, 3.7, 3.1], [0, 5])]
    posteriors, chances = [], []
    for draw in itertools.combinations_with_replacement(range(5), 5):
        if max(draw) > 1:
            posteriors.append(special.softmax(oracles.scores([groups[index] for index in draw])))
            chances.append(stats.multinomial.pmf(np.bincount(draw, minlength=5), 5, [0.2] * 5))
    mean = np.average(posteriors, axis=0, weights=chances)
    spread = np.sqrt(np.average((posteriors - mean) ** 2, axis=0, weights=chances))
    table = ic.stats.compare_models(*flattened(groups), 10**6, [1], scale="linear")
    assert table["n_replicates"][0].as_py() == approx(10**6 * sum(chances), abs=400)
    errors = cells(table, [f"se_model{model}" for model in range(3)])[0]
    assert errors == approx(spread / 1000, rel=0.02)
    assert (np.abs(cells(table, MEANS)[0] - mean) < 4 * errors).all()


@pytest.mark.parametrize("analysis", ["compare_models", "variance_components"])
def test_a_seed_gives_one_result(analysis):
    def run(values=VALUES, groups=GROUPS, **options):
        return getattr(ic.stats, analysis)(values, groups, 150_000, **options).to_pandas()

    first = run(threads=1)
    assert first.equals(run(threads=3)) and not first.equals(run(seed=1))
    pd.testing.assert_frame_equal(first, run(VALUES[::-1], GROUPS[::-1]), rtol=1e-9)


@pytest.mark.parametrize("column", [list, pd.Series, pl.Series, pa.array, lambda cells: pa.chunked_array([cells])])
def test_kinds_of_column(column):
    found = ic.stats.compare_models(column(VALUES.tolist()), column(GROUPS.tolist()), 100)
    assert found.equals(ic.stats.compare_models(VALUES, GROUPS, 100))


@pytest.mark.parametrize("threads", [1, 2])
def test_pieces_add_up(threads):
    frame = FRAME.astype({"tumor": "category"})
    sums = ic.stats.sum_tables((frame[start : start + 7] for start in range(0, 80, 7)), threads=threads)
    expected = np.log10(FRAME["spectral_power"]).groupby(FRAME["tumor"]).mean()[sums.labels.to_pylist()]
    assert sums.comparable().means + sums.comparable().origin == approx(expected.to_numpy())
    assert cells(ic.stats.compare_models(sums), SCORES) == approx(
        cells(ic.stats.compare_models(VALUES, GROUPS), SCORES)
    )


def test_unusable_rows_are_counted():
    table = ic.stats.compare_models([*VALUES, 0, -1, np.nan, np.inf, None, 1], [*GROUPS, "new", *["T1"] * 4, None])
    assert table.to_pylist() == ic.stats.compare_models(VALUES, GROUPS).to_pylist()
    assert sorted(ic.stats.left_out(table).values()) == [1, 2, 3]
    linear = ic.stats.compare_models(VALUES - 1, GROUPS, scale="linear")
    assert not ic.stats.left_out(linear) and linear["better_scale"].null_count == 10


@pytest.mark.parametrize("scale", ["linear", "log10"])
def test_a_large_offset_costs_no_accuracy(scale):
    shifted = 1e9 + VALUES / 1000
    found, small = (
        ic.stats.variance_components(values, GROUPS, 0, scale=each)["f_statistic"][0].as_py()
        for values, each in ((shifted, scale), (shifted - 1e9, "linear"))
    )
    assert found == approx(small, rel=1e-10)


@pytest.mark.parametrize("scale", ["linear", "log10"])
def test_rounding_noise_is_no_variance(scale):
    noisy, exact = (
        ic.stats.compare_models([*VALUES, 0.3, twin], [*GROUPS, "x", "x"], 0, [1], scale=scale)
        for twin in (0.1 + 0.2, 0.3)
    )
    assert cells(noisy, SCORES) == approx(cells(exact, SCORES))


@pytest.mark.parametrize("analysis", ["compare_models", "variance_components"])
@pytest.mark.parametrize(
    ("values", "groups", "cause"),
    [
        ([1, 2, 3], "aaa", "only one group"),
        ([1, 2, 3], "abc", "single value"),
        ([0.1] * 6, "aaabbb", "constant"),
        ([1, 1, 2, 2], "aabb", "constant within"),
        ([1e300, -1e300, 1, 2], "aabb", "too large"),
        ([None, np.nan], "ab", "2 with a missing"),
        ([], "", "no rows"),
        ([1, 2], "a", "2 values and 1"),
        (["1", "x"], "ab", "'x' is not a number"),
    ],
)
def test_the_cause_is_named(analysis, values, groups, cause):
    with pytest.raises(ic.InputError, match=cause):
        getattr(ic.stats, analysis)(values, list(groups), scale="linear")


def test_a_minimum_size_that_leaves_too_little_gets_a_null_row():
    table = ic.stats.compare_models(VALUES, GROUPS, min_sizes=[21, 13, 20])
    assert table["status"].to_pylist() == ["no group is this large", "ok", "there is only one group"]
    assert table["p_model1"].is_null().to_pylist() == [True, False, True]
    assert table[1:2].equals(ic.stats.compare_models(VALUES, GROUPS, min_sizes=[13]))


def test_variance_components_match_scipy():
    (row,) = ic.stats.variance_components(VALUES, GROUPS).to_pylist()
    expected = stats.f_oneway(*(np.log10(VALUES[label == GROUPS]) for label in set(GROUPS)))
    assert (row["f_statistic"], row["p_value"]) == approx(tuple(expected))
    assert row["var_total"] == approx(np.log10(VALUES).var(ddof=1))
    assert row["var_within_low"] < row["var_within"] < row["var_within_high"]


def test_a_negative_estimate_is_zero_and_few_groups_get_no_interval():
    (row,) = ic.stats.variance_components([1, 5, 2, 4], list("aabb"), scale="linear").to_pylist()
    assert (row["var_between"], row["fraction_between"], row["var_between_high"]) == (0, 0, None)
    with pytest.raises(ic.InputError, match="no variance between"):
        ic.stats.variance_ratio([1, 5, 2, 4], list("aabb"))
