"""The level of the tests and the coverage of the intervals."""

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

from invasion_core import growth
from invasion_core.growth.bootstrap import draw_statistics
from invasion_core.growth.reduction import reduce_curves
from tests.growth import calibration
from tests.growth.calibration import TIMES
from tests.growth.dense import Dense


def test_level_with_five_animals_an_arm():
    bootstrap, chi_square = calibration.rejections(calibration.null_studies("2 arms, large SD of rates", 500))
    assert 0.03 <= bootstrap <= 0.07 < chi_square


@pytest.mark.realdata
@pytest.mark.parametrize("name", calibration.REAL)
def test_level_with_shuffled_treatments(real_data, name):
    path = real_data / "growth" / f"{name}.csv"
    assert calibration.rejections(calibration.shuffled_studies(path, 200))[0] <= 0.07
    assert calibration.rejections(calibration.shuffled_studies(path, 30), random="intercept")[0] > 0.15


def test_intervals_cover():
    assert calibration.coverage(200) == pytest.approx(0.95, abs=0.04)


def test_a_balanced_study_gives_students_t_on_the_animals_slopes():
    frame = growth.simulate(animals=5, times=TIMES, rate_sd=0.02, level_sd=1, noise_sd=0.02, seed=4).to_pandas()
    slopes = np.polyfit(TIMES, np.log10(frame["y"].to_numpy()).reshape(10, -1).T, 1)[0]
    exact = stats.ttest_ind(slopes[5:], slopes[:5])
    result = growth.fit(frame, control="Control", replicates=10_000, draws=100, spline_df=1)
    (difference,) = result.differences.to_pylist()
    assert (difference["low"], difference["high"]) == pytest.approx(
        exact.confidence_interval(), abs=difference["se"] / 10
    )
    # Chance in the correlation of level and rate moves the likelihood ratio, but not its law.
    assert result.tests["p_value"][0].as_py() == pytest.approx(exact.pvalue, abs=0.01)


def test_drawn_statistics_are_those_of_simulated_readings():
    frame = growth.simulate(animals=4, glands=3, cage_size=2, times=TIMES[:3], missing=0.15, rate_sd=0.03).to_pandas()
    curves = growth.prepare(frame)
    model, rng = growth.mixed_model(curves, control="Control"), np.random.default_rng(0)
    covariance = Dense(frame, ("id", "animal", "cage")).covariance(
        model.noise_variance, model.random_covariance.values()
    )
    line = model.reduced.tree.basis[:, :, 0]
    reduced = []
    for log in rng.standard_normal((1500, len(frame))) @ np.linalg.cholesky(covariance / model.noise_variance).T:
        study = reduce_curves(growth.Curves(**vars(curves) | {"value": 10**log}), "slope")
        study.response[:, :2] += study.centre * line
        reduced.append([*study.response.ravel(), study.residual])
    responses, residuals = draw_statistics(model, 30_000, rng)
    drawn, reduced = np.column_stack([responses.reshape(len(residuals), -1), residuals]), np.array(reduced)
    varies = drawn.std(axis=0) > 0
    assert np.allclose(reduced[:, ~varies], 0) and model.reduced.tree.members.max() == 3
    drawn, reduced = drawn[:, varies], reduced[:, varies]
    assert stats.ks_2samp(drawn, reduced, method="asymp").pvalue.min() > 1e-4
    assert np.abs(np.corrcoef(drawn.T) - np.corrcoef(reduced.T)).max() < 0.16


def test_pairs_are_corrected_by_holms_method_and_threads_change_nothing():
    study = growth.simulate({"A": 0.03, "B": 0.02, "C": 0.025}, glands=2, animals=4, missing=0.1)
    one, other = (growth.fit(study, control="B", replicates=300, draws=400, threads=threads) for threads in (1, 3))
    assert one.tables() == other.tables()
    tests = one.tests.to_pydict()
    assert tests["comparison"] == ["overall", "A vs B", "C vs B", "C vs A"]
    assert tests["p_value"][0] == tests["p_bootstrap"][0]
    assert tests["p_value"][1:] == pytest.approx(multipletests(tests["p_bootstrap"][1:], method="holm")[1])
    assert tests["p_chi2_holm"][1:] == pytest.approx(multipletests(tests["p_chi2"][1:], method="holm")[1])
    assert growth.rate_test(study, replicates=300, seed=1).chi2 == pytest.approx(tests["chi2"][0])
