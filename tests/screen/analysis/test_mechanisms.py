import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster
from sklearn.covariance import ledoit_wolf
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid

import invasion_core as ic
from invasion_core.io.tables import read_table
from invasion_core.screen.analysis import Columns
from invasion_core.screen.analysis.classification import deal_folds
from invasion_core.screen.analysis.classifiers import CLASSIFIERS, TrainingWells, select_forward
from invasion_core.screen.analysis.neighbors import MechanismAgreement, shrunk_precision
from tests.screen.analysis.plates import synthetic_screen


@pytest.fixture(scope="module")
def analysis(screen):
    return ic.screen.analyze(screen, max_features=3, repeats=1, threads=1)


@pytest.mark.parametrize("shape", [(80, 5), (10, 30)])
def test_shrinkage_matches_scikit_learn(shape):
    rows = np.random.default_rng(0).normal(size=shape).cumsum(axis=1)
    np.testing.assert_allclose(np.linalg.inv(shrunk_precision(rows)), ledoit_wolf(rows)[0])


def test_neighbors_are_other_compounds_and_name_an_unknown_ones_mechanism(screen):
    table = screen.assign(moa=screen.moa.mask(screen.compound == "m1_1"))
    neighbors = ic.screen.analyze(table, repeats=0).neighbors.table.to_pandas()
    assert (neighbors.compound != neighbors.neighbor_compound).all()
    assert set(neighbors.query("compound == 'm1_1' and concentration >= 1").predicted_moa) == {"moa1"}
    # Every compound is on every plate.
    assert neighbors.other_batch_moa.isna().all()


def test_the_tree_groups_compounds_by_mechanism_whatever_their_potency(analysis):
    paths = analysis.trajectories
    assert adjusted_rand_score(paths.compounds["moa"].to_pylist(), fcluster(paths.linkage, 3, "maxclust")) == 1
    tree = paths.tree_table().to_pandas()
    assert tree.parent.isna().sum() == 1
    assert tree.height.iloc[-1] == paths.distances.max()


def test_curves_and_distances_match_a_plain_computation(analysis):
    paths, fine = analysis.trajectories, np.linspace(0, 1, 2000)[:, None]
    points = [paths.points[paths.owner == row] for row in range(len(paths.compounds))]
    misses = np.empty_like(paths.distances)
    for row, own in enumerate(points):
        t = np.arange(1, len(own) + 1) / len(own)
        linear, quadratic = np.linalg.lstsq(np.c_[t, t**2], own)[0]
        np.testing.assert_allclose([paths.linear[row], paths.quadratic[row]], [linear, quadratic], atol=1e-9)
        curve = linear * fine + quadratic * fine**2
        for column, other in enumerate(points):
            misses[row, column] = ((other[:, None] - curve) ** 2).sum(axis=2).min(axis=1).sum() / (other**2).sum()
    apart = ~np.eye(len(points), dtype=bool)
    np.testing.assert_allclose(paths.distances[apart], ((misses + misses.T) / 2)[apart], atol=2e-3)


def three_classes(seed, count, features):
    rng, classes = np.random.default_rng(seed), np.arange(count) % 3
    noise = rng.normal(size=(count, features)) @ (np.eye(features) + rng.normal(0, 0.2, (features, features)))
    return noise * (1 + classes[:, None] / 2) + rng.normal(size=(3, features))[classes], classes


def test_forward_selection_matches_an_exhaustive_step():
    training, expected = TrainingWells(*three_classes(1, 90, 12)), []

    def criterion(columns):
        residuals, means = training.residuals[:, columns], training.means[:, columns]
        gaps = (means[:, None] - means).reshape(-1, len(columns))
        return (gaps.T * np.linalg.solve(residuals.T @ residuals, gaps.T)).sum()

    for _ in range(6):
        expected.append(max(set(range(12)) - set(expected), key=lambda column: criterion([*expected, column])))
    assert select_forward(training, 6)[0].tolist() == expected


@pytest.mark.parametrize(
    ("name", "oracle"),
    [
        ("nearest_neighbor", KNeighborsClassifier(1)),
        ("nearest_mean", NearestCentroid()),
        ("linear_bayes", LinearDiscriminantAnalysis()),
        ("quadratic_bayes", QuadraticDiscriminantAnalysis()),
        ("fisher", RidgeClassifier(1e-6)),
    ],
)
def test_classifiers_match_scikit_learn(name, oracle):
    values, classes = three_classes(2, 1800, 4)
    ours = CLASSIFIERS[name](TrainingWells(values[:1200], classes[:1200]), values[1200:])
    assert np.mean(ours == oracle.fit(values[:1200], classes[:1200]).predict(values[1200:])) >= 0.99


def test_folds_keep_groups_whole_and_train_on_every_class():
    groups = np.repeat(np.arange(40), 3)
    classes = groups // 2
    folds = deal_folds(classes, groups, np.random.default_rng(0))
    assert len(set(zip(groups, folds, strict=True))) == 40
    assert all(len(set(classes[folds != fold])) == 20 for fold in range(10))


def test_mechanisms_are_classified_alike_at_any_thread_count(screen, analysis):
    found = analysis.classification
    assert found.error < 0.15
    assert 1 - np.mean(np.diag(found.confusion) / found.confusion.sum(axis=1)) == pytest.approx(found.error)
    assert ic.screen.analyze(screen, max_features=3, repeats=1, threads=3).classification.errors.equals(found.errors)


def test_arbitrary_labels_classify_at_chance():
    """Each compound has a phenotype of its own, so wells of one compound in two folds would give it away."""
    errors = []
    for seed in range(5):
        table = synthetic_screen(mechanisms=24, compounds=1, inert=0, doses=[10.0], features=200, seed=seed)
        table["moa"] = table.moa.map({f"moa{n}": "abc"[n % 3] for n in range(24)})
        found = ic.screen.analyze(table, max_features=3, repeats=1, threads=1).classification
        errors.append(found.errors["error"].to_numpy().mean())
    assert np.mean(errors) == pytest.approx(2 / 3, abs=0.08)


def test_cell_lines_on_plates_of_their_own_are_told_apart_by_held_out_plates():
    table = synthetic_screen(plates=6, controls=6, mechanisms=0, features=10)
    table["cell_line"] = np.where(table.plate.isin(["P1", "P2", "P3"]), "MCF7", "4T1")
    table.loc[table.cell_line == "4T1", "f2"] += 20 * table.f2.std()
    found = ic.screen.analyze(table, label="cell_line", max_features=1).classification
    assert (found.grouped_by, found.error, found.selected["feature"][0].as_py()) == ("plate", 0, "f2")


def test_cell_lines_without_a_control():
    table = synthetic_screen(inert=0, doses=[10.0]).dropna(subset="moa")
    table = table.rename(columns={"compound": "line", "moa": "subtype"})
    result = ic.screen.analyze(table, None, columns=Columns(compound="line"), label="subtype", max_features=3)
    assert result.hits is None
    assert result.classification.error < 0.1


@pytest.mark.realdata
def test_bbbc021_mechanisms(bbbc021):
    neighbors = ic.screen.analyze(bbbc021, repeats=0).neighbors
    table = neighbors.table.to_pandas()
    assert neighbors.other_compound == MechanismAgreement((table.moa == table.predicted_moa).sum(), 103)
    assert neighbors.other_compound.right >= 97
    assert neighbors.other_batch.total == 92
    assert neighbors.other_batch.right >= 78
    blind = ic.screen.analyze(bbbc021.drop_columns("moa")).neighbors.table
    assert blind["neighbor_compound"].equals(neighbors.table["neighbor_compound"])


@pytest.mark.realdata
def test_a_pycytominer_table_needs_no_options(real_data):
    result = ic.screen.analyze(read_table(real_data / "screen" / "lincs_plate.csv.gz"), repeats=0)
    assert (len(result.normalized.table), result.is_control.sum(), len(result.hits)) == (384, 24, 338)
    assert not any(name.startswith("Metadata") for name in result.normalized.features)
