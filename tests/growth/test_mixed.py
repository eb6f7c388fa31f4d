"""The likelihood, against lme4's fits and a dense covariance matrix."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from scipy.interpolate import CubicSpline

from invasion_core import growth
from invasion_core.growth.mixed import fit_model
from invasion_core.growth.reduction import reduce_curves
from invasion_core.growth.splines import natural_bends, spline_contrast
from tests.growth.calibration import REAL, TIMES
from tests.growth.dense import Dense

RATES = {"A": 0.03, "B": 0.01, "C": 0.02}
COLUMN_OF = {"unit": "id", "animal": "animal", "cage": "cage"}


@pytest.mark.realdata
@pytest.mark.parametrize("random", ["intercept", "slope"])
@pytest.mark.parametrize("name", REAL)
def test_every_lme4_fit(real_data, name, random):
    frame = pd.read_csv(real_data / "growth" / f"{name}.csv")
    lme4 = json.loads((real_data / "growth" / f"lme4_{name}.json").read_text())
    control, fits = lme4["levels"][0], lme4[f"random_{random}"]
    result = growth.fit(frame, control=control, end="all", random=random, pairs="control", replicates=99, draws=100)
    assert sum(result.readings["used"].to_pylist()) == lme4["n_obs"]
    terms = result.coefficients["term"].unique().to_pylist()
    for method in ("REML", "ML", "null_ML"):
        model = growth.mixed_model(
            frame, control=control, end="all", random=random, reml=method == "REML", common_rate=method == "null_ML"
        )
        theirs, own = fits[method], terms[: len(model.coefficients)]
        assert model.log_likelihood == pytest.approx(theirs["loglik"], abs=1e-7)
        np.testing.assert_allclose(model.coefficients, [theirs["coef"][term] for term in own], atol=1e-5)
        errors = np.sqrt(np.diag(model.coefficient_covariance))
        np.testing.assert_allclose(errors, [theirs["se"][term] for term in own], rtol=1e-4)
        assert model.noise_variance == pytest.approx(theirs["sigma2"], rel=1e-4)
        width = len(theirs["random_cov"])
        np.testing.assert_allclose(model.random_covariance["unit"][:width, :width], theirs["random_cov"], atol=1e-6)

    tests, overall = result.tests.to_pandas().set_index("comparison"), fits["lrt_ML"]
    assert tests.loc["overall", ["chi2", "df", "p_chi2"]].tolist() == pytest.approx(
        [overall["chisq"], overall["df"], overall["p"]], rel=1e-6
    )
    for arm, theirs in fits["pairwise_vs_reference_ML"].items():
        assert tests.loc[f"{arm} vs {control}", "chi2"] == pytest.approx(theirs["chisq"], abs=1e-6)
        pair = frame[frame["treatment"].isin([control, arm])]
        model = growth.mixed_model(pair, control=control, end="all", random=random, reml=False)
        assert model.log_likelihood == pytest.approx(theirs["loglik_full"], abs=1e-6)
        assert model.coefficients[-1] == pytest.approx(theirs["interaction"], abs=1e-6)
    effects = result.units.to_pandas().set_index("id").loc[fits["blup_REML"]["id"], ["level_effect", "rate_effect"]]
    np.testing.assert_allclose(effects.iloc[:, :width], fits["blup_REML"]["values"], atol=1e-5)


def nested(seed, mixed_cages, **options):
    settings = {"animals": 4, "glands": 2, "cage_size": 2, "times": (2, 5, 11, 20), "missing": 0.15, "rate_sd": 0.02}
    frame = growth.simulate(RATES, seed=seed, **settings | options).to_pandas()
    return frame.assign(cage=frame["animal"].str[1:].astype(int) % 3) if mixed_cages else frame


@pytest.mark.parametrize(
    ("mixed_cages", "random", "reml"), [(False, "slope", False), (True, "slope", True), (True, "intercept", False)]
)
def test_nested_optimum_is_that_of_a_dense_likelihood(mixed_cages, random, reml):
    frame = nested(3, mixed_cages)
    model = growth.mixed_model(frame, control="A", end="all", random=random, reml=reml)
    dense = Dense(frame, ("id", "animal", "cage"), random == "slope")
    log_likelihood, coefficients, _ = dense.fit(dense.contrasts, reml)
    assert list(model.random_covariance) == ["unit", "animal", "cage"]
    assert model.log_likelihood == pytest.approx(log_likelihood, abs=1e-6)
    np.testing.assert_allclose(model.coefficients, coefficients, atol=1e-5)


@settings(max_examples=25)
@given(st.integers(0, 1000), st.booleans(), st.booleans(), st.booleans(), st.sampled_from([0, 0.15]), st.booleans())
def test_likelihood_at_the_fit_is_the_dense_one(seed, mixed_cages, reml, common_rate, missing, animals):
    frame = nested(seed, mixed_cages, missing=missing, glands=3)
    frame = frame if animals else frame.drop(columns="animal")
    # One unit with a single reading.
    frame = frame.drop(frame.index[frame["id"] == "m1g1"][1:])
    model = growth.mixed_model(frame, control="A", end="all", reml=reml, common_rate=common_rate, cage="cage")
    dense = Dense(frame, [COLUMN_OF[level] for level in model.random_covariance])
    covariance = dense.covariance(model.noise_variance, model.random_covariance.values())
    x = dense.contrasts[:, : len(model.coefficients)]
    log_likelihood, coefficients, errors = dense.gls(x, covariance, reml)
    assert model.log_likelihood == pytest.approx(log_likelihood, abs=1e-7)
    np.testing.assert_allclose(model.coefficients, coefficients, atol=1e-8)
    np.testing.assert_allclose(model.coefficient_covariance, errors, atol=1e-9)

    _, effects = model.unit_effects(curves := growth.prepare(frame, cage="cage"))
    predicted = pd.DataFrame(effects, curves.unit_names).loc[frame["id"]].to_numpy()
    residual = dense.y - x @ coefficients
    expected = residual - model.noise_variance * np.linalg.solve(covariance, residual)
    np.testing.assert_allclose((predicted * dense.z).sum(axis=1), expected, atol=1e-7)


def test_spline_contrast_is_that_of_a_dense_fit_on_scipys_natural_splines():
    frame = growth.simulate({"A": 0.03, "B": 0.01}, animals=6, times=range(0, 29, 4), missing=0.1).to_pandas()
    frame["y"] *= 10 ** (np.sin(frame["time"] / 6) * (frame["treatment"] == "B"))
    contrast = spline_contrast(growth.prepare(frame), "slope", 3, 0.95, 99, [0], 1)
    cardinal = CubicSpline(np.linspace(0, 28, 4), np.eye(4), bc_type="natural")
    dense = Dense(frame, basis=cardinal(frame["time"]))
    _, coefficients, covariance = dense.fit(dense.by_arm, True)
    weights = np.kron(np.vstack([cardinal(contrast.times), cardinal(28) - cardinal(0)]), [-1, 1])
    np.testing.assert_allclose(contrast.bounds.estimate, weights @ coefficients, atol=1e-5)
    np.testing.assert_allclose(contrast.bounds.se, np.sqrt(np.diag(weights @ covariance @ weights.T)), rtol=1e-3)


def test_nested_spline_likelihood_is_the_dense_one():
    frame, knots = nested(5, True), np.array([2.0, 8, 20])
    model = fit_model(reduce_curves(growth.prepare(frame), "slope", lambda time: natural_bends(time, knots)))
    basis = CubicSpline(knots, np.eye(3), bc_type="natural")(frame["time"])
    dense = Dense(frame, ("id", "animal", "cage"), basis=basis)
    covariance = dense.covariance(model.noise_variance, model.random_covariance.values())
    assert model.log_likelihood == pytest.approx(dense.gls(dense.by_arm, covariance, False)[0], abs=1e-7)


def test_contrasts_end_where_the_shorter_arm_does():
    frame = growth.simulate(RATES, times=range(0, 50, 7)).to_pandas()
    early, late = frame["time"] <= 14, frame["time"] >= 21
    frame = frame[np.select([frame["treatment"] == "A", frame["treatment"] == "C"], [early, late], True)]
    contrasts = growth.fit(frame, control="A", end="all", replicates=99, draws=100).spline_contrasts.to_pydict()
    assert (contrasts["start"], contrasts["end"], contrasts["spline_df"]) == (
        [0, None, 21],
        [14, None, 49],
        [2, None, 3],
    )


@pytest.mark.parametrize(("stretch", "shift", "factor"), [(86400, 0, 1), (1, 30000, 1), (1e-3, 0, 1e-30)])
def test_units_of_time_and_value_do_not_matter(stretch, shift, factor):
    frame = growth.simulate(times=TIMES, missing=0.1).to_pandas()
    moved = frame.assign(time=frame["time"] * stretch + shift, y=frame["y"] * factor)
    one, other = (growth.fit(own, control="Control", replicates=99, draws=100) for own in (frame, moved))
    assert other.tests["chi2"][0].as_py() == pytest.approx(one.tests["chi2"][0].as_py(), abs=1e-6)
    np.testing.assert_allclose(other.rates["doubling_time"], one.rates["doubling_time"].to_numpy() * stretch, rtol=1e-5)


def test_nearly_noiseless_curves_give_their_rates():
    study = growth.simulate({"A": 0.1, "B": -0.05}, noise_sd=1e-4, rate_sd=1e-4, times=TIMES)
    rates = growth.fit(study, control="A", replicates=99, draws=100).rates.to_pydict()
    assert rates["doubling_time"] == [pytest.approx(3.0103, rel=2e-3), None]
    assert rates["halving_time"] == [None, pytest.approx(6.0206, rel=4e-3)]


def test_memory_is_linear_in_the_units_of_one_tumor():
    curves = growth.prepare(growth.simulate(animals=3, glands=3000, times=TIMES[:3]))
    tracemalloc.start()
    model = growth.mixed_model(curves, control="Control")
    units, _ = model.unit_effects(curves)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (len(units), len(model.reduced.response)) == (18_000, 6) and peak < 1000 * len(curves.time)
