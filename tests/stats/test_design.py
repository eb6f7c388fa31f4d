"""Power and pools."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, strategies as st
from pytest import approx

import invasion_core as ic
from tests.stats import oracles

Z = 30.7997


def test_the_published_constants():
    a, pooled = Z / (50 * 20 - 50 - 1), Z / (ic.stats.pooling_efficiency(0.27) * 949)
    expected = [(1 + 2.6 / 20) * Z / (49 + Z), a / (1 + a), pooled / (1 + pooled)]
    assert ic.stats.solve_power(tumors=50, organoids=20, paper=True)["r2"].to_pylist() == approx(expected, rel=2e-6)
    fractions = np.arange(1, 51) / 100
    efficiency = ic.stats.pooling_efficiency(fractions)
    assert (fractions[efficiency.argmax()], efficiency.max()) == approx((0.27, 0.81), abs=5e-4)
    # Either quantile alone, with the other at zero.
    for power, alpha, quantile in (0.5, 2.5e-6, 4.70813), (0.8, 1, 0.84162):
        r2 = ic.stats.critical_r2(2, 1, "between", power=power, alpha=alpha, ratio=0)
        assert np.sqrt(r2 / (1 - r2)) == approx(quantile, abs=5e-6)


@given(st.integers(60, 500), st.integers(2, 500), st.floats(0.1, 0.99), st.integers(0, 2), st.booleans())
def test_the_four_unknowns_agree(tumors, organoids, power, row, paper):
    design = {"tumors": tumors, "organoids": organoids, "power": power, "ratio": 0.2, "paper": paper}
    design["r2"] = ic.stats.solve_power(**design)["r2"][row].as_py()
    for unknown in ("tumors", "organoids", "power"):
        assert ic.stats.solve_power(**design | {unknown: None})[unknown][row].as_py() == approx(design[unknown])


def test_a_grid_for_contours():
    grid = ic.stats.critical_r2(np.array([[1], [10], [100]]), [1, 2, 50], "pooled")
    assert np.isnan(grid).tolist() == [[True, True, False], [True, False, False], [True, False, False]]
    assert ic.stats.study_power(grid[1:, 1:], [[10], [100]], [2, 50], "pooled") == approx(0.8)


def test_designs_that_cannot_work():
    assert ic.stats.solve_power(tumors=5, organoids=2)["status"][0].as_py() == "no effect is detectable"
    assert ic.stats.solve_power(tumors=5, r2=0.1)["status"][0].as_py() == "no number of organoids is enough"
    assert ic.stats.solve_power(tumors=50, organoids=1)["r2"].null_count == 2
    assert ic.stats.solve_power(tumors=10**6, organoids=10**6, r2=0.9)["t_test_power"].to_pylist() == [1, 1, 1]


def test_t_test_power_matches_simulation():
    rng, codes, r2 = np.random.default_rng(0), np.repeat(np.arange(10), 100), 0.02
    hits = []
    for _ in range(20):
        y = rng.normal(size=len(codes))
        x = r2**0.5 * y[:, None] + (1 - r2) ** 0.5 * rng.normal(size=(len(codes), 200))
        study = ic.stats.Association({"tumor": codes, "spectral_power": 10**y}, feature_table=x, rank=False)
        hits.append([study.tests()["within_p"].to_numpy(), study.tail_tests([0.27])["pooled_p"].to_numpy()])
    rates = np.mean(np.array(hits) < 0.001, axis=(0, 2))
    table = ic.stats.solve_power(tumors=10, organoids=100, r2=r2, alpha=0.001)
    print(rates, table.to_pydict())
    assert rates == approx(table["power"].to_numpy()[1:], abs=0.03)


@pytest.mark.parametrize(
    ("size", "fraction", "lower", "upper"),
    [(100, 0.07, 7, 7), (5, 0.5, 3, 2), (2, 0.01, 1, 1), (11, 0.1, 2, 2), (9, 1 / 3, 3, 3)],
)
def test_pool_sizes(size, fraction, lower, upper):
    frame = oracles.cohort([size, 1])
    found = ic.stats.assign_pools(pl.DataFrame(frame.to_dict("list")), fraction)
    ids = frame[frame["tumor"] == "T0"].sort_values("spectral_power")["organoid_id"].tolist()
    assert found["organoid_id"].to_pylist() == ids[:lower] + ids[-upper:]
    assert found["pool"].to_pylist() == ["lower"] * lower + ["upper"] * upper
    assert found["pool_size"].to_pylist() == [lower] * lower + [upper] * upper
    assert found["rank_in_group"].to_pylist() == [ids.index(id) + 1 for id in found["organoid_id"].to_pylist()]
    assert ic.stats.left_out(found) == {"in a group of one": 1}


@pytest.mark.parametrize("unknown", ["tumors", "organoids", "r2"])
def test_the_t_test_design_is_the_least_that_reaches_the_power(unknown):
    given = {"tumors": 40, "organoids": 30, "r2": 0.6}
    for row in ic.stats.solve_power(**given | {unknown: None}).to_pylist():
        found = row[unknown]
        assert found == row[f"t_test_{unknown}"]
        less, enough = (
            ic.stats.study_power(**given | {unknown: value}, test=row["test"], t_test=True)
            for value in (found * 0.999 if unknown == "r2" else found - 1, found)
        )
        assert enough >= 0.8 and not less >= 0.8
