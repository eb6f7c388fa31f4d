import numpy as np
import pandas as pd
import pytest
from scipy import stats

from invasion_core import InputError, cellgraph
from invasion_core.report.cellgraph.figures import influence_figure
from tests.cellgraph.shuffling import LEVEL, shuffled_rate, simulated_rate


@pytest.fixture
def images():
    """Five images of each of 12 donors, in three groups that differ only in `diameter`."""
    rng = np.random.default_rng(0)
    donor = np.arange(12).repeat(5)
    table = pd.DataFrame({"stage": donor % 3, "donor": donor + 100, "image": np.arange(60), "graph_id": np.arange(60)})
    for name in cellgraph.METRICS[:8]:
        table[name] = rng.normal(size=12)[donor] + rng.normal(0, 0.3, 60)
    return table.assign(diameter=table["diameter"] + 5 * table["stage"])


def test_tests_and_ranking_are_on_the_donors_means(images):
    found = cellgraph.analyze(images[3:], by="stage")
    means = images[3:].groupby(["stage", "donor"]).mean()
    assert "'donor': 4 + 4 + 4 donors, 57 samples." in found.findings()[1] and found.top[0] == "diameter"
    for row in found.ks_tests.to_pylist():
        second, first = (means[row["metric"]][int(row[side])] for side in ("second", "first"))
        welch = stats.ttest_ind(second, first, equal_var=False)
        expected = welch.pvalue, *welch.confidence_interval()
        assert (row["p_value"], row["difference_low"], row["difference_high"]) == pytest.approx(expected)
    for row in found.ranking.to_pylist():
        kruskal = stats.kruskal(*(means[row["metric"]][stage] for stage in range(3)))
        assert row["evidence"] == pytest.approx(-np.log10(kruskal.pvalue))


def test_one_donor_a_group_gives_no_p_value(images):
    found = cellgraph.analyze(images[:15], by="stage")
    assert found.ks_tests["p_value"].null_count == len(found.ks_tests) and "one donor" in " ".join(found.notes)


def test_donors_under_an_unknown_name_are_a_question(images):
    table = images.rename(columns={"donor": "pid"})
    with pytest.raises(InputError, match="`unit='pid'`"):
        cellgraph.analyze(table, by="stage")
    assert set(cellgraph.analyze(table, by="stage", unit="pid").ks_tests["n_first"].to_pylist()) == {4}
    assert set(cellgraph.analyze(table, by="stage", unit="row").ks_tests["n_first"].to_pylist()) == {20}


def test_samples_are_replicates_only_when_that_is_said(images):
    table = images.drop(columns="donor")
    with pytest.raises(InputError, match=r"no column says.*`unit='row'`"):
        cellgraph.analyze(table, by="stage")
    assert set(cellgraph.analyze(table, by="stage", unit="row").ks_tests["n_first"].to_pylist()) == {20}


def test_shuffled_donors_differ_no_more_than_the_level_allows(images):
    assert shuffled_rate(images, "stage", "donor", 50) <= stats.binom.ppf(0.99, 50, LEVEL) / 50
    assert shuffled_rate(images, "stage", "donor", 10, unit="row") > 0.5


@pytest.mark.parametrize("design", ["followed", "paired", "fixed", "one sample a time"])
def test_false_positives_over_time(design):
    assert simulated_rate(design, 40) <= stats.binom.ppf(0.99, 40, LEVEL) / 40


@pytest.fixture(scope="module")
def courses():
    """All metrics rise alike in all lines, but `radius` is noise, and three others tell the lines apart."""
    rng = np.random.default_rng(0)
    line, time, _ = np.indices((3, 4, 4)).reshape(3, -1)
    table = {name: 3 * time + rng.normal(size=48) for name in cellgraph.METRICS}
    for name in cellgraph.METRICS[:2]:
        table[name] += 3 * line
    table |= {"radius": rng.normal(size=48), "diameter": 2 * (time - 1.5) * (line - 1) + rng.normal(size=48)}
    return cellgraph.analyze(table | {"line": line, "time": time}, by="line", time="time", unit="row")


def test_with_time_the_metrics_that_separate_lines_come_first(courses):
    assert set(courses.top[:3]) == {"diameter", *cellgraph.METRICS[:2]}


def test_ranks_in_the_influence_plot_do_not_overlap(courses):
    from matplotlib.text import Text

    figure = influence_figure(courses)
    figure.draw_without_rendering()
    boxes = [Text.get_window_extent(text) for axes in figure.axes for text in axes.texts]
    assert len(boxes) == 40 and all(box.count_overlaps(boxes) == 1 for box in boxes)


@pytest.mark.realdata
def test_the_best_separator_of_real_spheroids_ranks_first_until_it_is_shuffled(real_data):
    table = pd.read_csv(real_data / "cellgraph/spheroid_metrics.csv")
    best = cellgraph.analyze(table, by="Condition", unit="row").ranking.to_pylist()[0]
    assert (best["metric"], best["paper_rank"]) == ("average_path_length", 15)
    table["average_path_length"] = np.random.default_rng(0).permutation(table["average_path_length"])
    assert "average_path_length" not in cellgraph.analyze(table, by="Condition", unit="row", top=12).top
