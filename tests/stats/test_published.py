"""The study of Padmanaban et al. (doi:10.1371/journal.pcbi.1007464), recomputed from its own data."""

import numpy as np
import pytest
from pytest import approx

import invasion_core as ic
from invasion_core.io.tables import read_table

pytestmark = pytest.mark.realdata


@pytest.fixture(scope="module")
def table(real_data):
    return read_table(real_data / "invasion/published.csv")


@pytest.mark.parametrize(
    ("scale", "expected"),
    [
        ("log10", [-577.11604779, -477.78491864, -476.77566070]),
        ("linear", [-1224.19345116, -1184.81596670, -979.60344716]),
    ],
)
def test_scores(table, scale, expected):
    (row,) = ic.stats.compare_models(table["spectral_power"], table["tumor"], 0, [1], scale=scale).to_pylist()
    assert [row[f"score_model{model}"] for model in range(3)] == approx(expected, abs=1e-8)
    assert row["better_scale"] == "log10"


def test_bootstrap(table):
    found = ic.stats.compare_models(table["spectral_power"], table["tumor"], replicates=400_000).to_pydict()
    assert found["n_groups"] == [52, 51, 50, 47, 47, 46, 43, 38, 32, 30]
    expected = [0.535, 0.518, 0.614, 0.678, 0.678, 0.657, 0.601, 0.516, 0.659, 0.610]
    assert found["p_model1"] == approx(expected, abs=0.003)


def test_variance(table):
    (row,) = ic.stats.variance_components(table["spectral_power"], table["tumor"]).to_pylist()
    assert row["f_statistic"] == approx(7.211930855, abs=1e-9)
    assert row["p_value"] == approx(8.84166e-39, rel=1e-6, abs=0)
    assert [row["var_total"], row["var_within"], row["var_between"]] == approx(
        [0.2344517, 0.1692289, 0.0652228], abs=1e-7
    )
    assert row["fraction_between"] == approx(0.2782, abs=5e-5)
    assert ic.stats.variance_ratio(table["spectral_power"], table["tumor"]) == approx(2.59, abs=0.005)


@pytest.mark.parametrize(
    ("feature", "fits", "within_p", "paper_p", "given_area"),
    [
        ("k14_total", [0.047388, 0.141588, 1.018604, 0.218737], 7.7772e-43, 2.2841e-45, 0.010257),
        ("k14_mean", [0.010163, 0.500160, 0.764661, 0.066045], 5.2768e-13, 1.0292e-13, 0.051905),
        ("area", [0.146322, 0.007964, 0.825406, 0.246411], 7.7573e-49, 9.7609e-52, None),
    ],
)
def test_association(table, feature, fits, within_p, paper_p, given_area):
    row, paper = (ic.stats.associate(table, feature, paper=paper).to_pylist()[0] for paper in (False, True))
    # The reference removes a straight line in the ranks of area.
    (adjusted,) = ic.stats.associate(table, feature, adjust="area", degree=1).to_pylist()
    assert (row["n_groups"], row["n_obs"]) == (47, 811)
    assert [row["between_r2"], paper["between_p"], row["within_slope"], row["within_r2"]] == approx(fits, abs=1e-6)
    np.testing.assert_allclose([row["within_p"], paper["within_p"]], [within_p, paper_p], rtol=5e-5)
    assert adjusted["within_p"] == approx(given_area, abs=1e-6)


@pytest.mark.parametrize(("feature", "p"), [("k14_total", 0.102), ("k14_mean", 0.103)])
def test_area_explains_k14(table, feature, p):
    (row,) = ic.stats.associate(table, feature, adjust="area").to_pylist()
    assert row["within_p"] == approx(p, abs=5e-4)


def test_the_command_gives_the_straight_line_adjustment(cli, real_data, tmp_path):
    options = ["--feature", "k14_total", "k14_mean", "--adjust", "area", "--degree", 1, "-o", tmp_path / "tests.csv"]
    assert cli("associate", real_data / "invasion/published.csv", *options).status == 0
    assert read_table(tmp_path / "tests.csv")["within_p"].to_pylist() == approx([0.010257, 0.051905], abs=1e-6)


def test_tails(table):
    found = ic.stats.Association(table, "k14_total", paper=True).tail_tests([0.05, 0.1, 0.27, 0.5])
    assert found["n_obs"].to_pylist() == [130, 196, 486, 811]
    np.testing.assert_allclose(found["tail_p"], [3.244e-12, 1.504e-19, 1.428e-35, 2.586e-45], rtol=4e-4)
    np.testing.assert_allclose(found["pooled_p"], [6.273e-05, 8.665e-07, 4.405e-07, 8.281e-08], rtol=2e-4)
