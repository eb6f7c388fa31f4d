"""The Bayesian fit, against emcee, ArviZ and simulation-based calibration."""

import arviz
import emcee
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from invasion_core import ParameterError, growth
from invasion_core.growth.diagnostics import convergence
from tests.growth import calibration
from tests.growth.calibration import PRIORS, TIMES


@pytest.mark.parametrize(("glands", "arms", "count"), [(1, 2, 100), (1, 3, 50), (2, 2, 40)])
def test_simulation_based_calibration(glands, arms, count):
    assert calibration.uniformity(calibration.posterior_ranks(count, glands, arms)).min() > 0.002


def test_agrees_with_emcee_on_the_uncollapsed_posterior():
    frame = growth.simulate(animals=4, times=TIMES[:4], rate_sd=0.01, seed=6).to_pandas()
    log, time = np.log10(frame["y"].to_numpy()).reshape(2, 4, 4), np.array(TIMES[:4])

    def log_density(points):
        level, rate, (noise, a, b, r) = points[:, :2], points[:, 2:4], points[:, 4:, None, None].swapaxes(0, 1)
        inside = (points[:, 4:7] > 0).all(axis=1) & (np.abs(points[:, 7]) < 1)
        r = np.clip(r, -1 + 1e-9, 1 - 1e-9)
        covariance = noise**2 * np.eye(4) + a**2 + a * b * r * np.add.outer(time, time) + b**2 * np.outer(time, time)
        residual = (log - (level[..., None] + rate[..., None] * time)[:, :, None]).reshape(-1, 8, 4)
        squares = np.einsum("wui,wij,wuj->w", residual, np.linalg.inv(covariance), residual)
        means = [PRIORS.level[0]] * 2 + [PRIORS.rate[0]] * 2 + [0] * 3
        scales = [PRIORS.level[1]] * 2 + [PRIORS.rate[1]] * 2 + [PRIORS.noise_sd, PRIORS.level_sd, PRIORS.rate_sd]
        prior = -(((points[:, :7] - means) / scales) ** 2).sum(axis=1) / 2 + np.log1p(-(r[:, 0, 0] ** 2))
        return np.where(inside, prior - squares / 2 - 4 * np.linalg.slogdet(covariance)[1], -np.inf)

    start = [7, 7, 0.03, 0.01, 0.1, 0.2, 0.01, 0.1] * np.random.default_rng(0).normal(1, 0.03, (300, 8))
    sampler = emcee.EnsembleSampler(300, 8, log_density, vectorize=True, moves=emcee.moves.DEMove())
    sampler.run_mcmc(emcee.State(start, random_state=np.random.RandomState(0).get_state()), 1500)
    theirs = sampler.get_chain(discard=400, flat=True)
    posterior = growth.sample_posterior(frame, control="Control", priors=PRIORS, draws=20_000)
    names = ("level", "rate", "noise_sd", "unit_level_sd", "unit_rate_sd", "unit_correlation", "effect")
    ours = np.column_stack([posterior.flat(name) for name in names])
    theirs = np.column_stack([theirs, theirs[:, 3] - theirs[:, 2]])
    shares = [0.025, 0.25, 0.5, 0.75, 0.975]
    gaps = (np.quantile(ours, shares, axis=0) - np.quantile(theirs, shares, axis=0)) / ours.std(axis=0)
    assert np.abs(gaps).max() < 0.15
    assert posterior.effects()["p_positive"][0].as_py() == pytest.approx((theirs[:, -1] > 0).mean(), abs=0.01)


@pytest.mark.parametrize(("memory", "offset", "length"), [(0, 0, 500), (0.9, 0, 1001), (0.5, 0.4, 400), (-0.4, 0, 400)])
def test_diagnostics_are_those_of_arviz(memory, offset, length):
    draws = np.random.default_rng(0).standard_normal((4, length))
    for step in range(1, length):
        draws[:, step] += memory * draws[:, step - 1]
    draws = np.exp(draws + offset * np.arange(4)[:, None]).round(2)
    expected = arviz.rhat(draws), arviz.ess(draws, method="bulk"), arviz.ess(draws, method="tail")
    assert convergence(draws) == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize(
    "study", [{}, {"glands": 3, "cage_size": 4, "missing": 0.1}, {"times": (0, 28)}, {"animals": 2}, {"rate_sd": 0}]
)
def test_default_chains_converge(study):
    three = growth.simulate({"Control": 0.03, "Drug": 0.01, "Other": 0.02}, **study)
    summary = growth.sample_posterior(three, control="Control").summary().to_pydict()
    assert max(summary["r_hat"]) < 1.01 and min(summary["ess_bulk"]) > 1000


def test_an_effect_rests_on_its_own_two_arms_as_its_test_does():
    steady = growth.simulate({"Control": 0.03, "Drug": 0.025}, rate_sd=0.001, noise_sd=0.03).to_pandas()
    wild = growth.simulate({"Wild": 0.03}, rate_sd=0.05, noise_sd=0.5, seed=1).to_pandas()
    result = growth.fit(pd.concat([steady, wild.assign(id="w" + wild["id"])]), control="Control", replicates=199)
    alone = growth.sample_posterior(steady, control="Control").effects().to_pylist()[0]
    effect = result.effects.to_pylist()[0]
    assert [effect["low"], effect["high"]] == pytest.approx([alone["low"], alone["high"]], abs=0.2 * alone["sd"])
    assert effect["p_positive"] < 0.01 and result.tests["p_value"][1].as_py() < 0.05
    np.testing.assert_allclose(result.effects["sd"], result.differences["se"], rtol=0.3)


def test_priors_act_in_the_datas_units():
    priors = growth.Priors(level=(3, 1e-4), rate=(0.5, 1e-5))
    posterior = growth.sample_posterior(growth.simulate(), control="Control", priors=priors, random="intercept")
    assert posterior.flat("level").mean(axis=0) == pytest.approx(3, abs=1e-4)
    assert posterior.flat("rate").mean(axis=0) == pytest.approx(0.5, abs=1e-5)
    assert posterior.dots()[0, 10:90] == pytest.approx(
        stats.norm.ppf(np.arange(10.5, 90) / 100, 0, 2**0.5 * 1e-5), abs=1e-6
    )
    with pytest.raises(ParameterError, match="prior level"):
        growth.Priors(level=(7, 0))


def test_the_predictive_check_notices_a_plateau_and_a_drop():
    def misfits(frame):
        check = growth.fit(frame, control="Control", replicates=99, draws=400).predictive_check.to_pylist()
        return {row["statistic"] for row in check if row["p_value"] < 0.02}

    frame = growth.simulate(seed=1).to_pandas()
    assert misfits(frame) == set()
    assert "curvature" in misfits(frame.assign(y=frame["y"] / 10 ** (frame["time"] ** 2 / 1000)))
    assert "largest residual" in misfits(frame.assign(y=frame["y"].mask(frame.index == 5, 1e5)))


def test_chains_that_have_not_converged_are_drawn_longer():
    nested = growth.prepare(growth.simulate(animals=6, glands=2, cage_size=3))
    fixed, by_default = (growth.sample_posterior(nested, control="Control", draws=draws) for draws in (8000, None))
    assert min(fixed.summary()["ess_bulk"].to_pylist()) < 400 < min(by_default.summary()["ess_bulk"].to_pylist())
