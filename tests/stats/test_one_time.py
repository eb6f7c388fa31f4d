"""Tracings of several days, which have no tracks, and covariates that are categories."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import invasion_core as ic
from invasion_core.errors import InputError


@pytest.fixture
def scores():
    rng = np.random.default_rng(0)
    tumor, day, _ = np.indices((6, 2, 12)).reshape(3, -1)
    stain = rng.integers(3, size=len(day))
    table = pd.DataFrame({"tumor": tumor, "day": 6 * day, "stain": np.array(["red", "2D", "blue"])[stain]})
    table["k14"] = rng.normal(stain == 1)
    table["spectral_power"] = 10 ** rng.normal(2.0 * (stain == 1) + tumor)
    return table


def test_one_time_gives_what_its_rows_alone_do(scores):
    late = scores[scores.day == 6]
    pieces = [scores[scores.day == 0], late]
    with pytest.raises(InputError, match="several times"):
        ic.stats.sum_tables(pieces)
    found = ic.stats.variance_components(ic.stats.sum_tables(pieces, at="6"), replicates=0)
    assert found.equals(ic.stats.variance_components(late.spectral_power, late.tumor, replicates=0))
    assert ic.stats.associate(scores, "k14", at=6).equals(ic.stats.associate(late, "k14"))
    pooled = ic.stats.assign_pools(scores, at=6).to_pandas()
    assert scores.k14[pooled.input_row - 1].tolist() == ic.stats.assign_pools(late)["k14"].to_pylist()
    with pytest.raises(InputError, match="144 with another day than 7"):
        ic.stats.assign_pools(scores, at=7)


@pytest.mark.parametrize("at", [None, 6])
def test_a_time_of_day_beside_the_day_costs_a_comparison_no_rows(scores, at):
    scores = scores.assign(treatment=np.where(scores.tumor % 2, "DMSO", "drug"))
    stamped = scores.assign(time=[f"9:{minute:02}" for minute in range(12)] * 12)
    result = ic.stats.compare(stamped, at=at)
    assert list(ic.stats.left_out(result).values()) == [72]
    assert result["p_value"].to_pylist() == pytest.approx(ic.stats.compare(scores, at=at)["p_value"].to_pylist())


def test_tumors_may_each_have_their_own_time(scores):
    assert ic.stats.associate(scores.assign(day=scores.tumor), "k14")["n_obs"].to_pylist() == [144]


@pytest.mark.parametrize("kind", ["str", "category"])
@pytest.mark.parametrize("degree", [None, 4])
def test_a_text_covariate_has_a_level_for_each_category(scores, kind, degree):
    scores = scores.drop(columns="day").astype({"stain": kind})
    scores.loc[0, "stain"] = None
    found = ic.stats.associate(scores, "k14", adjust="stain", rank=False, degree=degree)
    expected = smf.ols("np.log10(spectral_power) ~ k14 + C(stain) + C(tumor)", scores).fit()
    assert found["within_p"][0].as_py() == pytest.approx(expected.pvalues["k14"])
    assert ic.stats.left_out(found) == {"with no stain": 1}


def test_a_slip_among_numbers_makes_no_categories(scores):
    scores = scores.assign(area=["12o", *map(str, range(143))])
    with pytest.raises(InputError, match="12o"):
        ic.stats.associate(scores, "k14", adjust="area", at=0)
