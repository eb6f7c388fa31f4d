import itertools
import subprocess
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from scipy import stats
from scipy.spatial.distance import pdist, squareform

from benchmarks.peers.cellgraph import igraph_metrics, spheroid
from invasion_core import InputError, ParameterError, cellgraph


def assert_same(ours, expected):
    for name in cellgraph.METRICS:
        if np.isnan(expected[name]):
            assert ours[name] is None, name
        else:
            assert ours[name] == pytest.approx(expected[name], rel=1e-10, abs=1e-10), name


def assert_equals_igraph(points, distance, **options):
    assert_same(cellgraph.metrics(points, distance, **options), igraph_metrics(np.asarray(points, float), distance))


def uniform(n, dimensions, side, seed=0):
    return np.random.default_rng(seed).uniform(0, side, (n, dimensions))


def spiral(n):
    angle = np.sqrt(np.arange(n) * 2.0)
    return 60 * angle[:, None] * np.stack([np.cos(angle), np.sin(angle)], axis=1)


SHAPES = {
    "empty": np.empty((0, 3)),
    "single": np.zeros((1, 2)),
    "pair": [(0, 0), (3, 4)],
    "exactly the distance apart": [(0, 0), (45, 60)],
    "isolated": np.arange(30.0).reshape(10, 3) * 100,
    "coincident": np.ones((70, 3)),
    "complete": uniform(600, 3, 40),
    "lattice": 50.1 * np.array(list(itertools.product(range(9), repeat=3))),
    "equal lengths": 60.1 * np.array(list(itertools.product(range(9), repeat=2))),
    "near percolation": uniform(3000, 2, 3300),
    "spiral": spiral(1500),
    "spheroid": spheroid(2500),
    "far outlier": np.vstack([uniform(300, 3, 400), [[1e15, -1e15, 0]]]),
    "far from the origin": uniform(300, 2, 900) - 1e9,
    **{f"chain of {n}": np.arange(n)[:, None] * [[70.0, 0]] for n in (511, 512, 513, 1025)},
}


@pytest.mark.parametrize("shape", SHAPES)
def test_shapes_equal_igraph(shape):
    assert_equals_igraph(SHAPES[shape], 75.0, threads=2)


@given(
    st.sampled_from([2, 3]).flatmap(lambda axes: st.lists(st.tuples(*[st.integers(-6, 6)] * axes), min_size=1)),
    st.sampled_from([0.5, 1, 2**0.5, 2, 3, 5, 30]),
)
def test_grids_with_ties_equal_igraph(points, distance):
    assert_equals_igraph(points, distance)


def test_definitions_against_networkx():
    points = uniform(160, 2, 850)
    lengths = pdist(points)
    graph = nx.from_numpy_array(squareform(lengths < 75))
    lengths = lengths[lengths < 75]
    joined = graph.subgraph([node for node, degree in graph.degree if degree])
    parts = [joined.subgraph(nodes) for nodes in nx.connected_components(joined)]
    eccentricity = np.array([value for part in parts for value in nx.eccentricity(part).values()])
    paths = np.array([h for _, row in nx.all_pairs_shortest_path_length(graph) for h in row.values() if h])
    hops = np.arange(1, paths.max() + 1)
    central = (eccentricity == eccentricity.min()).sum()
    expected = [
        2 * graph.number_of_edges() / 160,
        nx.average_clustering(graph),
        np.mean([nx.density(nx.ego_graph(graph, node)) for node in graph]),
        nx.average_clustering(joined),
        eccentricity.mean(),
        eccentricity.max(),
        eccentricity.min(),
        paths.mean(),
        np.polyfit(np.log(hops), np.log([(paths <= h).sum() for h in hops]), 1)[0],
        max(map(len, parts)) / 160,
        len(parts),
        np.mean([len(part) for part in parts]),
        100 * nx.number_of_isolates(graph) / 160,
        100 * nx.degree_histogram(graph)[1] / 160,
        central,
        100 * central / 160,
        lengths.mean(),
        lengths.std(),
        stats.skew(lengths),
        stats.kurtosis(lengths, fisher=False),
    ]
    assert len(parts) > 3 and nx.number_of_isolates(graph) > 0
    assert_same(cellgraph.metrics(points), dict(zip(cellgraph.METRICS, expected, strict=True)))


def test_many_samples_do_not_touch_and_threads_change_nothing():
    sizes = [0, 1, 700, 0, 2, *range(100, 200), 2100, 0]
    samples = [uniform(n, 2 + seed % 2, 700, seed) for seed, n in enumerate(sizes)]
    table = cellgraph.metrics_many(samples, threads=3)
    assert table.equals(cellgraph.metrics_many(samples, threads=1))
    assert table["n_nodes"].to_pylist() == sizes
    for row, points in zip(table.to_pylist(), samples, strict=True):
        assert_same(row, igraph_metrics(points))


def test_more_samples_than_a_key_holds():
    assert set(cellgraph.metrics_many([[(0, 0)]] * 9000)["n_edges"].to_pylist()) == {0}
    assert len(cellgraph.metrics_many([])) == 0


@pytest.mark.parametrize("side", [400, 100])
def test_edges_are_the_close_pairs_in_order(side):
    points = uniform(300, 3, side)
    pairs, lengths = cellgraph.edges(points)
    distances = pdist(points)
    np.testing.assert_array_equal(pairs, np.transpose(np.triu_indices(300, 1))[distances < 75])
    np.testing.assert_allclose(lengths, distances[distances < 75])
    assert cellgraph.edges([])[0].shape == (0, 2)


def test_too_many_edges_are_refused_with_the_estimate():
    with pytest.raises(InputError, match=r"about 1,999,000 edges.* limit is 0.01 GB"):
        cellgraph.metrics(np.zeros((2000, 2)), max_memory=0.01)
    with pytest.raises(InputError, match=r"about 19,999,900,000 edges, which need 240 GB. The limit is 4 GB"):
        cellgraph.metrics(uniform(200_000, 3, 10))
    with pytest.raises(InputError, match="about 4,950 edges"):
        cellgraph.metrics(np.zeros((100, 2)), max_memory=1e-5)


@pytest.mark.parametrize("points", [[1, 2, 3], np.zeros((4, 4)), [(0, np.nan)], [(np.inf, 0)], [("a", "b")]])
def test_bad_points(points):
    with pytest.raises(InputError):
        cellgraph.metrics(points)


@pytest.mark.parametrize("distance", [0, -1, np.nan, np.inf, "75"])
def test_bad_distances(distance):
    with pytest.raises(ParameterError):
        cellgraph.metrics([(0, 0)], distance)


def test_metrics_need_no_extra():
    code = (
        "import sys; sys.modules.update(dict.fromkeys(['tensorly', 'matplotlib', 'tifffile', 'pandas']))\n"
        "import invasion_core as ic; print(ic.cellgraph.metrics([(0, 0), (1, 1)])['diameter'])"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "1\n"


@pytest.mark.realdata
def test_real_graphs_equal_igraph(real_data):
    embryos = pd.read_csv(real_data / "cellgraph/embryos.csv.gz").groupby("Embryo_ID")
    tumors = pd.read_csv(real_data / "cellgraph/tnbc_cells.csv.gz").groupby("Person")
    samples = [rows[["X", "Y", "Z"]].to_numpy() for _, rows in embryos]
    samples += sorted((rows[["cellx", "celly"]].to_numpy() for _, rows in tumors), key=len)[:3]
    for row, points in zip(cellgraph.metrics_many(samples, 40).to_pylist(), samples, strict=True):
        assert_same(row, igraph_metrics(points, 40))
