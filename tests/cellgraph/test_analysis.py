from datetime import date

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

from invasion_core import InputError, ParameterError, cellgraph
from invasion_core.cellgraph.comparison import pair_tables
from invasion_core.cellgraph.decomposition import fit_parafac, fit_tucker
from invasion_core.cellgraph.study_table import read_study
from invasion_core.cellgraph.trends import trend_table
from invasion_core.tables.frames import as_table
from invasion_core.tables.left_out import left_out


@pytest.fixture(scope="module")
def cultures():
    return cellgraph.metrics_table(cellgraph.simulate(lines=6, seed=1)).to_pandas()


@pytest.fixture(scope="module")
def analysis(cultures):
    return cellgraph.analyze(cultures, by="line", time="time")


def test_planted_trends_are_recovered():
    """By chance, an occasional static line moves by over two standard errors."""
    table = cellgraph.metrics_table(cellgraph.simulate(lines=90))
    study, _ = read_study(table, ["behaviour", "line"], "time", (), None)
    trends = trend_table(study, range(20)).to_pandas().groupby(["metric", "behaviour"])["direction"].agg(list)
    for metric, moves in (
        ("average_degree", ("up", "down")),
        ("clustering_coefficient_d", ("up", "down")),
        ("edge_length_mean", ("down", "up")),
    ):
        assert (trends[metric, "clustering"], trends[metric, "dispersing"]) == tuple([move] * 30 for move in moves)
        assert trends[metric, "static"].count("flat") >= 24


def test_planted_lines_are_told_apart(analysis):
    different = analysis.ks_tests.to_pandas().groupby(["first", "second"])["different"].any()
    for (first, second), found in different.items():
        assert found == (first[:-2] != second[:-2])
    # Lines of one behaviour lie closest together in the model.
    profiles = analysis.models["tucker"].fitted.reshape(-1, 6).T
    gaps = np.linalg.norm(profiles[:, None] - profiles, axis=2) + 1e9 * np.eye(6)
    assert gaps.argmin(axis=1).tolist() == [3, 4, 5, 0, 1, 2]


def test_tensor_and_trends_equal_pandas(cultures, analysis):
    means = cultures.pivot_table("diameter", "time", "line", sort=False)
    np.testing.assert_allclose(analysis.study.means[cellgraph.METRICS.index("diameter")], means)
    early, late = means[:2].mean(), means[-2:].mean()
    trends = analysis.trends.to_pandas().query("metric == 'diameter'")
    np.testing.assert_allclose(trends["percent_change"], 100 * (late - early) / early)


def test_tests_equal_scipy_and_statsmodels(cultures, analysis):
    tests, lines = analysis.ks_tests.to_pandas().dropna(), dict(list(cultures.groupby("line")))
    for row in tests.query("metric != 'radius'")[::17].itertuples():
        when = {"all": "time > 0", "early": "time <= 24", "late": "time > 24"}[row.period]
        means = (lines[line].query(when).groupby("replicate")[row.metric].mean() for line in (row.second, row.first))
        expected = stats.ttest_rel(*means)
        assert (row.statistic, row.p_value) == pytest.approx((expected.statistic, expected.pvalue), abs=1e-9)
    np.testing.assert_allclose(tests["p_adjusted"], multipletests(tests["p_value"], method="holm")[1])
    least = tests.query("first == 'clustering_1' and second == 'static_1'")["p_adjusted"].min()
    assert analysis.ks_matrix["static_1"][0].as_py() == analysis.ks_matrix["clustering_1"][2].as_py() == least


def test_groups_sampled_at_different_times_are_compared_on_the_same_mix():
    times = [1, 1, 1, 2, 2, 3, 3, 1, 1, 2, 2, 2]
    values = np.array([1.0, 1, 1, 2, 2, 9, 9, 1.0, 1, 3, 3, 3])
    table = as_table({"line": list("aaaaaaabbbbb"), "time": times, "radius": values, "diameter": values})
    tests, _, thinned = pair_tables(read_study(table, "line", "time", unit="row")[0], [0], 0.1, "none", 0)
    (row,), expected = tests.to_pylist(), stats.ks_2samp([1, 1, 2, 2], [1, 1, 3, 3])
    assert (row["n_first"], row["n_second"], thinned) == (4, 4, 1)
    assert (row["statistic"], row["p_value"]) == pytest.approx((0.5, expected.pvalue))


def test_t_squared_is_the_mahalanobis_distance_of_the_scores(analysis):
    for model in analysis.models.values():
        scores = model.factors[0]
        inverse = np.linalg.inv(scores.T @ scores / (len(scores) - 1))
        np.testing.assert_allclose(model.t_squared, [row @ inverse @ row for row in scores], rtol=1e-6)
        np.testing.assert_allclose(model.squared_residuals, (model.residuals**2).sum(axis=(1, 2)))


def low_rank_tensor(rng):
    factors = [np.linalg.qr(rng.normal(size=(size, 3)))[0] for size in (20, 6, 11)]
    return 20 * np.einsum("ir,jr,kr->ijk", *factors)


def test_missing_cells_are_masked_and_not_zero():
    rng = np.random.default_rng(0)
    truth = low_rank_tensor(rng)
    missing = np.broadcast_to(rng.random(truth.shape[1:]) < 0.15, truth.shape)
    data = np.where(missing, np.nan, truth)
    tucker = fit_tucker(data)
    assert tucker.ranks == (3, 3, 3)
    for model in (tucker, fit_parafac(data, tucker)):
        assert np.linalg.norm((model.fitted - truth)[missing]) < 0.02 * np.linalg.norm(truth[missing])


def test_the_one_metric_with_its_own_pattern_ranks_first():
    rng = np.random.default_rng(0)
    line, time = np.indices((8, 6)).reshape(2, -1)
    table = {name: time + rng.normal(0, 0.1, 48) for name in cellgraph.METRICS}
    table |= {"radius": time * (line - 3.5), "line": line, "time": time}
    assert cellgraph.analyze(table, by="line", time="time", unit="row").top[0] == "radius"


def test_a_metric_of_pure_noise_is_not_among_the_top(cultures):
    noisy = cultures.assign(radius=np.random.default_rng(0).normal(size=len(cultures)))
    found = cellgraph.analyze(noisy, by="line", time="time")
    ranking = found.ranking.to_pandas().set_index("metric")
    assert ranking["tucker_t_squared"].idxmax() == "radius" and "radius" not in found.top
    f_ratio = stats.f_oneway(*(rows for _, rows in noisy.groupby(["line", "time"])["diameter"])).statistic
    assert ranking["signal_share"]["diameter"] == pytest.approx(1 - stats.f.ppf(0.95, 35, 144) / f_ratio)


def test_svd_ranking_equals_the_formula(cultures):
    last = cultures.query("time == 168")
    found = cellgraph.analyze(last, by="line").ranking.to_pandas().set_index("metric").dropna()
    ranking, ranks = found["influence"], found["paper_rank"]
    means = last.groupby("line")[list(ranking.index)].mean()
    _, singular, right = np.linalg.svd((means - means.mean()) / means.std(), full_matrices=False)
    kept = np.argmax(np.cumsum(singular**2) >= 0.95 * np.sum(singular**2)) + 1
    np.testing.assert_allclose(ranking, singular[:kept] @ np.abs(right[:kept]))
    assert (np.diff(ranking[ranks.sort_values().index]) <= 1e-9).all()


def test_two_groups_do_not_tie_every_metric(cultures):
    found = cellgraph.analyze(cultures[cultures["line"].str.startswith("static")], by="line")
    assert len(set(found.ranking["influence"].to_numpy().round(6))) > 10


def false_positive_rate(correction, runs, uneven):
    """Four lines that all drift alike; if `uneven`, one lacks the late time points."""
    rng, hits = np.random.default_rng(0), 0
    line, time, _ = np.indices((4, 6, 5)).reshape(3, -1)
    kept = ~(uneven & (line == 0) & (time > 2))
    for _ in range(runs):
        table = {name: (rng.normal(size=120) + uneven * time)[kept] for name in cellgraph.METRICS[:5]}
        study, _ = read_study(as_table(table | {"line": line[kept], "time": time[kept]}), "line", "time", unit="row")
        hits += any(pair_tables(study, range(5), 0.1, correction, 0)[0]["different"].to_pylist())
    return hits / runs


def test_false_positive_rates():
    assert false_positive_rate("holm", 150, False) <= 0.1
    assert false_positive_rate("holm", 50, True) <= 0.1
    assert false_positive_rate("none", 30, False) > 0.5


@pytest.mark.parametrize("spell", ["t{}", "{} h", "Day {}", "{} min", "E{}"])
def test_time_points_are_ordered_by_their_numbers(cultures, spell):
    table = as_table(cultures[::-1].assign(time=lambda rows: rows["time"].map(spell.format)))
    assert read_study(table, "line", "time", (), None)[0].time_positions.tolist() == [10, 16, 24, 72, 120, 168]


def with_times(labels):
    values = np.arange(len(labels), dtype=float)
    return as_table({"time": labels, "radius": values, "diameter": values})


@pytest.mark.parametrize(
    "labels",
    [
        ["day-7", "day0", "day7"],
        ["day-0", "day-7", "day-14"],
        ["30/01/2024", "02/02/2024", "01/03/2024"],
        [date(2023, 12, 31), date(2024, 1, 2)],
        [-1.5, 2, 10],
    ],
)
def test_time_points_stay_apart_and_in_order(labels):
    study, _ = read_study(with_times(labels[::-1]), (), "time")
    assert study.time_labels == [str(label) for label in labels]
    assert study.means[0, :, 0].tolist() == list(range(len(labels)))[::-1]


@pytest.mark.parametrize("labels", [["day7", "day 7"], ["t7", "t07"], ["1.1", "1.10"], ["day-14", "day-7"]])
def test_doubtful_time_points_are_a_question_that_an_order_settles(labels):
    with pytest.raises(InputError, match="`time_order`"):
        read_study(with_times(labels), (), "time")
    assert read_study(with_times(labels), (), "time", labels[::-1])[0].time.tolist() == [1, 0]


def test_ambiguous_dates_follow_the_date_order():
    table = with_times(["01/02/2024", "02/01/2024"])
    with pytest.raises(InputError, match="ambiguous"):
        read_study(table, (), "time")
    assert read_study(table, (), "time", date_order="dmy")[0].time.tolist() == [1, 0]
    assert read_study(table, (), "time", date_order="mdy")[0].time.tolist() == [0, 1]


def test_groups_follow_the_rule_for_labels_and_lost_rows_are_counted(cultures):
    names = {"static_1": "caf\u00e9", "static_2": "cafe\u0301 ", "clustering_1": "1.1", "clustering_2": "1.10"}
    found = cellgraph.analyze(cultures.assign(line=cultures["line"].map(names)), by="line")
    assert found.study.group_labels == ["1.1", "caf\u00e9", "1.10"]
    assert left_out(found.ranking) == {"without a value of line": 60}


def test_named_time_points_need_an_order(cultures):
    table = cultures.assign(time=np.where(cultures["time"] < 50, "start", "end"))
    with pytest.raises(InputError, match="`time_order`"):
        cellgraph.analyze(table, time="time")
    trends = cellgraph.analyze(table, time="time", time_order=["start", "end"]).trends
    assert set(trends["late_times"].to_pylist()) == {"end"}


def test_a_sweep_needs_a_choice(cultures):
    sweep = pd.concat([cultures, cultures.assign(distance=60.0)], ignore_index=True)
    with pytest.raises(ParameterError, match="60, 75"):
        cellgraph.analyze(sweep, by="line")
    assert len(cellgraph.analyze(sweep, distance=60).study.table) == len(cultures)


@pytest.mark.parametrize(("times", "lines"), [(2, 1), (2, 2), (3, 2), (1, 3)])
def test_small_designs_with_holes(cultures, times, lines):
    rows = cultures[cultures["time"].isin([10, 72, 168][:times]) & (cultures["graph_id"] < 30 * lines)]
    rows = rows.query("replicate == 1").assign(diameter=lambda rows: rows["diameter"].where(rows["graph_id"] > 0))
    found = cellgraph.analyze(rows, by="line", time="time", unit="row")
    assert np.isfinite(found.ranking["influence"].to_numpy()).all()
    assert all(model.explained > 0.9 for model in found.models.values())
