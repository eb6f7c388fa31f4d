"""Each default test rejects a true null hypothesis 5% of the time. docs/methods/statistics.md quotes these."""

import numpy as np
import pytest
from pytest import approx

import invasion_core as ic

UNEQUAL = np.random.default_rng(0).lognormal(2.5, 0.7, 50).astype(int) + 2
DESIGNS = {"30 x 2": [2] * 30, "30 x 3": [3] * 30, "8 x 3": [3] * 8, "50 unequal": UNEQUAL}
ROUNDS, FEATURES = 40, 500
# Four standard errors of a rate in 20,000 tests.
MARGIN = 0.0062


def rejections(sizes, confounding=0.0, slope_spread=0.0, rounds=ROUNDS, **options):
    """The share of p < 0.05 by test, over features that differ between tumors and have no mean slope."""
    rng, codes = np.random.default_rng(1), np.repeat(np.arange(len(sizes)), sizes)
    found = []
    for _ in range(rounds):
        area = rng.normal(size=len(codes))
        own = rng.normal(size=len(codes)) + confounding * area
        x = rng.normal(size=(len(codes), FEATURES)) + 0.6 * rng.normal(size=(len(sizes), FEATURES))[codes]
        x += confounding * area[:, None] + slope_spread * rng.normal(size=(len(sizes), FEATURES))[codes] * own[:, None]
        table = {"tumor": codes, "spectral_power": 10 ** (own + 0.6 * rng.normal(size=len(sizes))[codes]), "area": area}
        study = ic.stats.Association(table, feature_table=x, min_size=2, **options)
        tests, tails = study.tests(), study.tail_tests([0.27])
        columns = [tests["between_p"], tests["within_p"], tests["within_robust_p"], tails["tail_p"], tails["pooled_p"]]
        found.append([np.mean(column.to_numpy() < 0.05) for column in columns])
    return dict(zip(["between", "within", "robust", "tail", "pooled"], np.mean(found, axis=0), strict=True))


@pytest.mark.parametrize(
    ("design", "options"),
    [
        *((design, options) for design in DESIGNS for options in ({}, {"confounding": 0.5, "adjust": "area"})),
        ("50 unequal", {"confounding": 0.5, "adjust": "area", "rank": False}),
    ],
)
def test_association(design, options):
    rates = rejections(DESIGNS[design], **options)
    print(design, options, rates)
    assert all(0.035 < rate < 0.05 + MARGIN for rate in rates.values()), rates


def test_a_strong_confounder_in_a_large_study():
    """Ranks bend the relation. A straight line in them leaves enough of it to reject 42% of features."""
    rates = rejections([40] * 50, confounding=1.5, rounds=8, adjust="area")
    print(rates)
    assert max(rates.values()) < 0.05 + 3 * (0.05 * 0.95 / 4000) ** 0.5


def test_the_papers_degrees_of_freedom_do_not_hold_the_level():
    rates = rejections(DESIGNS["30 x 2"], paper=True)
    print(rates)
    assert min(rates["within"], rates["tail"]) > 0.15


@pytest.mark.parametrize("design", DESIGNS)
def test_slopes_that_differ_fool_only_the_plain_within_test(design):
    rates = rejections(DESIGNS[design], slope_spread=0.7)
    print(design, rates)
    assert rates["robust"] < 0.05 + MARGIN and rates["within"] > 0.07


@pytest.mark.parametrize("design", ["30 x 2", "8 x 3"])
def test_the_f_test(design):
    rng, codes = np.random.default_rng(2), np.repeat(np.arange(len(DESIGNS[design])), DESIGNS[design])
    tables = (ic.stats.variance_components(rng.lognormal(size=len(codes)), codes, 0) for _ in range(1500))
    rate = np.mean([table["p_value"][0].as_py() < 0.05 for table in tables])
    print(design, rate)
    assert rate == approx(0.05, abs=0.017)


@pytest.mark.parametrize("design", ["5 x 8", "30 x 3", "50 unequal"])
def test_intervals_cover(design):
    rng, sizes = np.random.default_rng(3), (DESIGNS | {"5 x 8": np.full(5, 8)})[design]
    codes, truth = np.repeat(np.arange(len(sizes)), sizes), {"var_within": 0.72, "fraction_between": 0.28}
    covered = []
    for seed in range(400):
        values = rng.normal(0, 0.72**0.5, len(codes)) + rng.normal(0, 0.28**0.5, len(sizes))[codes]
        (row,) = ic.stats.variance_components(values, codes, 2000, seed, scale="linear").to_pylist()
        covered.append([row[f"{name}_low"] <= true <= row[f"{name}_high"] for name, true in truth.items()])
    print(design, np.mean(covered, axis=0))
    assert np.mean(covered, axis=0) == approx(0.95, abs=0.035)
