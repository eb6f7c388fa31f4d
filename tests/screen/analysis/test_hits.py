import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import stats
from sklearn.decomposition import PCA
from statsmodels.multivariate.manova import MANOVA

import invasion_core as ic
from invasion_core.screen.analysis.components import principal_components
from invasion_core.screen.analysis.contrasts import contrast
from invasion_core.screen.analysis.hits import TESTS, treatment_tests
from tests.screen.analysis.plates import synthetic_screen


def run_tests(values, plate, treatment, position=None):
    fitted = contrast(values, plate, treatment, treatment.max() + 1)
    return treatment_tests(fitted, treatment, np.arange(len(plate)) if position is None else position)


def test_wilks_is_a_manova_with_a_level_for_each_plate(monkeypatch):
    monkeypatch.setattr("invasion_core.screen.analysis.hits.least_p", lambda *_: 0)
    rng = np.random.default_rng(0)
    plate, treatment = rng.integers(0, 3, 60), np.r_[np.full(45, -1), np.repeat([0, 1, 2], [1, 4, 10])]
    values = rng.uniform(size=(60, 4)) + plate[:, None] + 0.2 * (treatment[:, None] >= 0)
    statistic, p = run_tests(values, plate, treatment)["wilks"]
    table = pd.DataFrame(values, columns=list("abcd")).assign(plate=plate, treated=(treatment >= 0) * 1.0)
    for code in range(3):
        model = MANOVA.from_formula("a + b + c + d ~ C(plate) + treated", table[np.isin(treatment, [-1, code])])
        expected = model.mv_test()["treated"]["stat"].loc["Wilks' lambda"]
        assert (statistic[code], p[code]) == pytest.approx((expected["Value"], expected["Pr > F"]))


def test_one_well_against_one_plate_matches_the_textbook():
    values = np.random.default_rng(1).uniform(size=(21, 3))
    plate, treatment = np.zeros(21, int), np.r_[np.full(20, -1), 0]
    offset = values[20] - values[:20].mean(axis=0)
    results = run_tests(values, plate, treatment)
    assert results["mahalanobis"][0][0] ** 2 == pytest.approx(offset @ np.linalg.solve(np.cov(values[:20].T), offset))
    t = stats.ttest_ind(values[20:], values[:20])
    assert results["chi_square"][0][0] == pytest.approx((t.statistic**2).sum())
    for _, p in run_tests(values[:, :1], plate, treatment).values():
        assert p[0] == pytest.approx(t.pvalue[0])


@pytest.mark.parametrize("shape", [(50, 6), (12, 40)])
def test_components_match_scikit_learn(shape):
    values = np.random.default_rng(2).normal(size=shape)
    ours = principal_components(values, np.zeros(len(values), int), np.ones(len(values), bool), 3)
    theirs = PCA(3).fit(stats.zscore(values))
    np.testing.assert_allclose(ours.explained, theirs.explained_variance_ratio_)
    np.testing.assert_allclose(ours.loadings.T, theirs.components_, atol=1e-9)


@pytest.mark.parametrize(
    "layout",
    [
        {"plates": 1, "controls": 8, "features": 150},
        {"plates": 3, "controls": 3, "features": 150},
        {"plates": 3, "controls": 16, "features": 5},
    ],
)
def test_false_positive_rate_with_few_controls_and_many_features(layout):
    screens = (synthetic_screen(mechanisms=0, inert=5, seed=seed, **layout) for seed in range(40))
    each = [ic.screen.analyze(table).hits for table in screens]
    hits = pa.concat_tables(each)
    for test in TESTS:
        assert 0.01 < np.mean(hits[f"{test}_p"].to_numpy() < 0.05) <= 0.07
    # With nothing active, the false discovery rate is the share of screens that have any hit.
    assert sum(own["active"].to_numpy().any() for own in each) <= stats.binom.ppf(0.95, 40, 0.05)


@pytest.mark.parametrize("flaw", ["wild wells", "position"])
def test_flawed_plates_do_not_make_hits(flaw):
    rng = np.random.default_rng(3)
    plate, position = np.divmod(np.arange(4 * 1500), 1500)
    values = rng.normal(size=(len(plate), 6))
    if flaw == "position":
        values += rng.normal(size=(1500, 6))[position]
    else:
        values /= np.sqrt(rng.chisquare(4, (len(plate), 1)) / 4)
    for _, p in run_tests(values, plate, np.maximum(position - 100, -1), position).values():
        assert np.mean(p < 0.05) <= 0.07
        assert np.mean(p < 0.001) <= 0.005


@pytest.mark.parametrize("replicates", [2, 3, 8])
def test_one_failed_well_makes_no_hit_and_replicates_that_agree_do(replicates):
    treatment = np.r_[np.full(100, -1), np.arange(30).repeat(replicates)]
    values = np.random.default_rng(6).normal(size=(len(treatment), 1))
    values[100] += 50
    values[treatment == 1] += 6
    for _, p in run_tests(values, np.zeros(len(treatment), int), treatment).values():
        assert np.flatnonzero(stats.false_discovery_control(p) <= 0.05).tolist() == [1]


def test_a_lone_well_is_no_rarer_than_the_controls_beyond_it():
    y = np.random.default_rng(7).normal(size=120)
    y[:3], y[100:] = [20, -22, 24], np.linspace(0, 19, 20)
    names = ["DMSO"] * 100 + [f"drug {number}" for number in range(20)]
    table = pd.DataFrame({"well": range(120), "compound": names, "signal": y})
    result = ic.screen.analyze(table, repeats=0, keep_positions=True)
    effects = result.readout.effects.to_pandas()
    assert min(*result.hits["mahalanobis_p"].to_pylist(), *effects.p) == pytest.approx(4 / 101)
    assert ((effects.effect_low > 0) == (effects.p < 0.05)).all()


@pytest.mark.parametrize("directions", [2, 20])
def test_controls_at_a_few_places_do_not_make_hits_of_other_places(directions):
    rng, found = np.random.default_rng(4), []
    plate, position = np.divmod(np.arange(30 * 35), 35)
    treatment = np.where(position < 5, -1, position - 5 + 30 * (plate // 3))
    for _ in range(60):
        values = rng.normal(size=(len(plate), 20))
        values[:, :directions] += rng.normal(0, 2 / directions**0.5, (35, directions))[position]
        found.append([p for _, p in run_tests(values, plate, treatment, position).values()])
    assert (np.mean(np.array(found) < 0.05, axis=(0, 2)) <= 0.07).all()


def test_one_faulty_place_of_the_controls_hides_no_hit():
    plate, position = np.divmod(np.arange(12 * 46), 46)
    treatment = np.where(position < 16, -1, position - 16 + 30 * (plate // 3))
    values = np.random.default_rng(5).normal(size=(len(plate), 20))
    values[position == 0, 0] += 20
    values[(treatment >= 0) & (treatment < 10), 1] += 6
    for _, p in run_tests(values, plate, treatment, position).values():
        assert np.flatnonzero(stats.false_discovery_control(p) <= 0.05).tolist() == list(range(10))


def test_blocks_and_threads_change_nothing(monkeypatch, screen):
    whole = ic.screen.analyze(screen, repeats=0, threads=1).tables()
    for constant in ("neighbors._BLOCK", "robust_z._CACHED_VALUES"):
        monkeypatch.setattr(f"invasion_core.screen.analysis.{constant}", 7)
    parted = ic.screen.analyze(screen, repeats=0, threads=2).tables()
    for name in ("normalized.parquet", "pca.csv", "hits.csv", "neighbors.csv"):
        pd.testing.assert_frame_equal(parted[name].to_pandas(), whole[name].to_pandas())


def test_planted_compounds_are_found(screen):
    hits = ic.screen.analyze(screen, repeats=0).hits.to_pandas()
    assert hits[hits.moa.notna() & (hits.concentration >= 1)].active.all()
    assert hits[hits.moa.isna()].active.sum() <= 1
    np.testing.assert_allclose(hits.mahalanobis_q, stats.false_discovery_control(hits.mahalanobis_p))


def test_a_rare_phenotype_outside_the_leading_components_is_found():
    table = synthetic_screen(mechanisms=8, compounds=1, inert=20, controls=8, features=300)
    rare, changed = (table.compound == "inert0") & (table.concentration == 10), [f"f{n}" for n in range(10)]
    table.loc[rare, changed] += 10 * table[table.compound == "DMSO"].groupby("plate")[changed].std().mean()
    hits = ic.screen.analyze(table, repeats=0).hits.to_pandas()
    assert hits.query("compound == 'inert0' and concentration == 10").active.item()


def test_more_objects_in_a_well_are_not_more_evidence(screen):
    once = ic.screen.analyze(screen, repeats=0).hits
    assert ic.screen.analyze(pd.concat([screen.assign(site=site) for site in range(5)]), repeats=0).hits.equals(once)


def test_a_dose_that_leaves_no_colony_is_the_first_hit(screen):
    own = screen.compound == "m0_0"
    dead, lost = own & (screen.concentration == 10), own & (screen.concentration == 3)
    status = np.select([dead, lost, own & (screen.plate == "P1")], ["empty", "unreadable", "empty"], "ok")
    table = screen.assign(invasion=screen.invasion.mask(status == "empty", 0), status=status)
    result = ic.screen.analyze(table, readout="invasion", repeats=0)
    rows = result.hits.select(["n_wells", "n_empty", "n_left_out", "active", "status"]).to_pylist()[15:18]
    assert [tuple(row.values()) for row in rows] == [
        (2, 1, 0, True, "ok"),
        (0, 0, 3, None, "no_usable_wells"),
        (0, 3, 0, True, "no_colonies"),
    ]
    assert result.strongest_hits().to_pylist()[0]["n_empty"] == 3
    assert any("toxic dose: 'm0_0 at 10'" in line for line in result.findings())
    effects = result.readout.effects.to_pandas().set_index(["compound", "concentration"])
    assert effects.percent_of_control["m0_0", 10] == pytest.approx(0, abs=1e-9)

    sparse = (screen.compound == "DMSO") & (screen.index % 3 == 0)
    hits = ic.screen.analyze(screen.assign(status=np.where(dead | sparse, "empty", "ok")), repeats=0).hits.to_pylist()
    assert [row["active"] for row in hits if row["status"] == "no_colonies"] == [None]


@pytest.mark.realdata
def test_held_out_controls_of_bbbc021(bbbc021):
    table = bbbc021.drop_columns("moa").to_pandas()
    controls = table[table.compound == "DMSO"]
    turn, held = controls.groupby("plate").cumcount(), []
    for number in range(6):
        rows = controls.index[turn == number]
        trial = table.copy()
        trial.loc[rows, "compound"] = [f"held {row}" for row in rows]
        hits = ic.screen.analyze(trial).hits.to_pandas()
        held.append(hits[hits.compound.str.startswith("held")])
    held = pd.concat(held)
    assert len(held) == 330
    assert all((held[f"{test}_p"] < 0.05).mean() <= 0.07 for test in TESTS)
