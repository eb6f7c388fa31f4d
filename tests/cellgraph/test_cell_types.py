from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import Delaunay, distance_matrix

from invasion_core import InputError, ParameterError, cellgraph
from invasion_core.report.cellgraph.figures import GraphPicture, graph_figure


def adjacency(points, graph):
    """Row i marks the neighbours of i: those within 40, its three nearest, or its triangles' corners."""
    gaps = distance_matrix(points, points) + np.diag(np.full(len(points), np.inf))
    if graph != "delaunay":
        return gaps < 40 if graph == "distance" else gaps <= np.sort(gaps)[:, [2]]
    joined = np.zeros(gaps.shape, bool)
    for corners in Delaunay(points).simplices:
        for first, second in combinations(corners, 2):
            joined[first, second] = joined[second, first] = True
    return joined


RULES = {"distance": {"distance": 40}, "delaunay": {"graph": "delaunay"}, "knn": {"graph": "knn", "neighbours": 3}}


@pytest.mark.parametrize("graph", RULES)
def test_enrichment_is_that_of_every_possible_shuffle(graph):
    points, types = np.random.default_rng(1).uniform(0, 90, (8, 2)), [*"aaaabb", "c", None]
    joined = adjacency(points, graph) * 1
    shuffles = np.array([[0, 0, 0, 0, 1, 1, 2, 3], *set(permutations([0, 0, 0, 0, 1, 1, 2, 3]))])
    members = np.eye(4)[shuffles][:, :, :3]
    observed, *others = (members.transpose(0, 2, 1) @ joined @ members).reshape(-1, 9)
    found = cellgraph.neighbourhoods(points, types, **RULES[graph]).to_pandas()
    assert found["contacts"].tolist() == observed.tolist()
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(found["enrichment"], (observed - np.mean(others, 0)) / np.std(others, 0), atol=1e-9)
        np.testing.assert_allclose(found["mixing"], observed / np.mean(others, 0))


@pytest.mark.parametrize("graph", ["delaunay", "knn"])
@pytest.mark.parametrize("axes", [2, 3])
def test_other_graphs_have_their_edges_and_igraphs_paths(graph, axes):
    igraph = pytest.importorskip("igraph")
    samples = np.random.default_rng(0).uniform(0, 200, (2, 700, axes))
    rows = cellgraph.metrics_many([[], samples[0][:1], *samples], **RULES[graph]).to_pylist()
    for points, row in zip(samples, rows[2:], strict=True):
        joined = adjacency(points, graph)
        pairs, lengths = cellgraph.edges(points, **RULES[graph])
        assert pairs.tolist() == np.argwhere(np.triu(joined | joined.T)).tolist()
        assert cellgraph.edges(points, 9, **RULES[graph])[0].tolist() == pairs[lengths < 9].tolist()
        oracle = igraph.Graph(700, pairs.tolist())
        assert row["average_path_length"] == pytest.approx(oracle.average_path_length())
        assert row["clustering_coefficient_c"] == pytest.approx(oracle.transitivity_avglocal_undirected("zero"))
        assert row["edge_length_mean"] == pytest.approx(lengths.mean())


def test_flat_far_and_repeated_points_are_triangulated():
    def pairs(points):
        return cellgraph.edges(points, graph="delaunay")[0].tolist()

    flat = np.random.default_rng(0).uniform(0, 100, (40, 2))
    tilted = flat @ np.linalg.qr(np.random.default_rng(1).normal(size=(3, 2)))[0].T
    assert pairs(tilted) == pairs(flat + 1e9) == pairs(flat)
    assert pairs([(0, 0), (2, 2), (1, 1)]) == [[0, 2], [1, 2]]
    assert len(pairs([(0, 0), (1, 0), (0, 1)])) == 3 and len(pairs([(1, 1)] * 3)) == 2
    for graph in ("delaunay", "knn"):
        assert cellgraph.metrics([*flat, *[flat[0]] * 9], graph=graph)["percent_isolated_points"] == 0


def test_bad_arguments_are_named():
    with pytest.raises(ParameterError, match="`graph='knn'`"):
        cellgraph.metrics([(0, 0)], neighbours=3)
    with pytest.raises(InputError, match="101 cell types"):
        cellgraph.neighbourhoods(np.zeros((101, 2)), np.arange(101))


def test_sorted_tissue_is_told_from_mixed_between_donors(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    for donor in range(8):
        x, y = rng.uniform(0, 300, (2, 900))
        is_tumor = (x < 150) ^ (rng.random(900) < (0.1 if donor < 4 else 0.5))
        cells = {"donor": f"d{donor}", "class": "sorted" if donor < 4 else "mixed", "image": np.arange(900) // 300}
        cells |= {"x": x, "y": y, "kind": np.where(is_tumor, "tumor", "B" if donor == 7 else "T")}
        pd.DataFrame(cells).to_csv(f"d{donor}.csv", index=False)
    line = ("cellgraph", "metrics", "--cell-type", "KIND", "--graph", "delaunay")
    outputs = ("-o", "m.csv", "--contacts", "c.csv")
    assert "mean degree is 5.9" in cli(*line, ".", *outputs).stdout
    assert "passed over 3 files" in cli(*line, ".", *outputs).stdout
    table, pairs = pd.read_csv("m.csv"), pd.read_csv("c.csv").query("cell_type == 'T' and neighbour_type == 'tumor'")
    np.testing.assert_allclose(table["enrichment:T:tumor"], [*pairs["enrichment"], *[np.nan] * 3])
    # Of two neighbours on one side, 2 x 0.1 x 0.9 are unlike, against half by chance; a few more cross the middle.
    assert table.groupby("class")["mixing_score"].mean().tolist() == pytest.approx([1, 0.41], abs=0.05)

    done = cli("cellgraph", "analyze", "m.csv", "--by", "class", "-o", "out")
    assert "4 + 4 donors, 24 samples" in done.stdout and "differ: 1 of 1" in done.stdout
    ranked = pd.read_csv("out/ranking.csv")["metric"]
    assert ranked[:3].str.match("mixing").all() and not ranked.str.match("enrichment").any()
    assert pd.read_parquet("m.csv.nodes.parquet")["cell_type"][-900:].tolist() == cells["kind"].tolist()
    assert "does not hold" not in (tmp_path / "out/report.html").read_text()
    assert cli(*line, "d0.csv", "--types-only", "-o", "t.csv").status == 0
    assert pd.read_csv("t.csv")["mixing_score"].tolist() == table["mixing_score"][:3].tolist()


def test_a_type_has_one_colour_in_every_picture():
    points = np.array([(0.0, 0, 0), (1, 0, 0), (2, 0, 0)])
    kinds = [["T", "T", "B"], [None, "B", "T"]]
    figure = graph_figure([GraphPicture(group, "a", "", points, None, own) for group, own in enumerate(kinds)], None)
    legend = figure.legends[0]
    assert [text.get_text() for text in legend.texts] == ["T", "B", "All other cells"]
    of_b = legend.legend_handles[1].get_color()
    places = [line.get_xdata().tolist() for axes in figure.axes for line in axes.lines if line.get_color() == of_b]
    assert places == [[1], [0]]
