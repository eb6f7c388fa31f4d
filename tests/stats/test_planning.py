import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import invasion_core as ic
from tests.stats.experiments import experiment

ARMS = {"control": 1, "drug": 0.5}


@pytest.mark.parametrize(("paired", "n_units"), [(False, 3), (True, 5)])
def test_planned_power_is_what_compare_achieves(paired, n_units):
    rng = np.random.default_rng(0)
    plan = ic.stats.plan_experiment(
        experiment(rng, 3000, 8, ARMS, paired=paired), effect=0.5, n_units=n_units, organoids=20
    ).to_pylist()[0]
    assert (plan["paired"], plan["var_between"], plan["var_within"]) == approx((paired, 0.15**2, 0.4**2), rel=0.1)
    # Each of the columns is an experiment of its own. Real counts are never quite equal, so one organoid goes.
    runs = [experiment(rng, n_units, 20, ARMS, paired=paired)[1:] for _ in range(400)]
    scores = pd.DataFrame({f"run {number}": run["spectral_power"] for number, run in enumerate(runs)})
    found = ic.stats.compare(runs[0].join(scores), control="control", value=list(scores))
    assert np.mean(found["p_value"].to_numpy() < 0.05) == approx(plan["power"], abs=0.06)


def test_a_balanced_pilot_gives_the_variances_of_anova_and_the_paired_power_of_scipy():
    pilot = experiment(np.random.default_rng(1), 6, 30, ARMS, paired=True)
    cells = np.log10(pilot["spectral_power"]).groupby([pilot["donor"], pilot["treatment"]])
    differences = cells.mean().unstack().diff(axis=1)["drug"]
    plan = ic.stats.plan_experiment(pilot, effect=2, n_units=5, organoids=30).to_pylist()[0]
    assert plan["var_within"] == approx(cells.var().mean())
    shifted, limit = stats.nct(4, np.log10(2) / differences.std() * 5**0.5), stats.t.isf(0.025, 4)
    assert plan["power"] == approx(shifted.sf(limit) + shifted.cdf(-limit)) and plan["cautious"] < plan["power"]


@pytest.mark.parametrize("scale", ["log10", "linear"])
def test_the_four_unknowns_agree(scale):
    pilot = experiment(np.random.default_rng(2), 6, 30, {"untreated": 1}).drop(columns="treatment")
    design = {"n_units": 7, "organoids": 15, "power": 0.9, "scale": scale}
    design["effect"] = ic.stats.plan_experiment(pilot, **design)["effect"][0].as_py()
    for unknown in ("n_units", "organoids", "power"):
        assert ic.stats.plan_experiment(pilot, **design | {unknown: None})[unknown][0].as_py() == approx(
            design[unknown]
        )
    hopeless = ic.stats.plan_experiment(pilot, effect=0.99, n_units=3)
    assert hopeless["status"].to_pylist() == ["no number of organoids is enough"]


def test_the_command(cli, tmp_path):
    pilot, path = experiment(np.random.default_rng(3), 4, 30, ARMS), tmp_path / "pilot.csv"
    pilot.rename(columns={"treatment": "genotype"}).to_csv(path)
    outcome = cli("power", path, "--treatment", "genotype", "--effect", 0.5, "-o", tmp_path / "plan.csv")
    assert "4 + 4 mice, 240 organoids" in outcome.stdout
    expected = ic.stats.plan_experiment(pilot, effect=0.5)["n_units"].to_pylist()
    assert pd.read_csv(tmp_path / "plan.csv")["n_units"].tolist() == expected == sorted(expected, reverse=True)
    for wrong in (["--effect", 1], ["--effect", 0.5, "--mice", 1], ["--effect", 0.5, "--r2", 0.1]):
        assert cli("power", path, *wrong).status == 2
    pilot[pilot["mouse"].isin([0, 4])].to_csv(path)
    assert "more than one mouse in an arm" in cli("power", path, "--effect", 0.5).stderr
