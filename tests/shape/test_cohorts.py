import numpy as np
import pytest

import invasion_core as ic


def test_the_cohort_is_realistic():
    scores = ic.score(ic.simulate_cohort(4000, n_tumors=100, vertices=80)).to_pandas()
    log_power = np.log10(scores.spectral_power)
    assert set(scores.status) == {"ok"}
    assert scores.n_vertices.median() == pytest.approx(80, abs=3)
    assert log_power.quantile(0.05) < -1 and log_power.quantile(0.95) > 0
    assert 0.15 < log_power.groupby(scores.tumor).mean().var() / log_power.var() < 0.4
    assert log_power.corr(scores.k14) > 0.3


def test_the_seed_decides_and_threads_do_not(cli, tmp_path):
    arguments = "simulate", "-n", 300, "--vertices", 10_000, "--seed", 3, "--threads", 3
    assert cli(*arguments, "-o", tmp_path / "a.parquet").status == 0
    written = ic.read_contours(tmp_path / "a.parquet").to_table()
    assert written == ic.simulate_cohort(300, vertices=10_000, seed=3, threads=1).to_table()
    assert written != ic.simulate_cohort(300, vertices=10_000, seed=4).to_table()


def test_the_bundled_fixture_is_what_its_recipe_makes(fixtures):
    stored, made = ic.read_contours(fixtures / "organoids.parquet"), ic.simulate_cohort(360, n_tumors=12)
    np.testing.assert_allclose(stored.x, made.x, rtol=1e-9)


def test_a_cohort_past_the_limit_is_refused(cli, tmp_path):
    status, _, message = cli("simulate", "-n", 10**12, "-o", tmp_path / "a.parquet")
    assert status == 2 and "100,000,000" in message and not list(tmp_path.iterdir())
