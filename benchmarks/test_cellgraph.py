from multiprocessing import get_context

import numpy as np
import pandas as pd
import pytest
from skimage import filters, measure

from benchmarks.page import megabytes
from benchmarks.peers import cellgraph as peers, cultures
from benchmarks.peers.cellgraph import igraph_metrics, spheroid
from benchmarks.processes import run_command, run_peer
from benchmarks.race import Peer, ladder
from invasion_core import cellgraph
from invasion_core.io.writer import write_table
from invasion_core.runtime.threads import thread_count

LINES = "lines of 30 samples"


@pytest.fixture
def pool():
    """Started before the clock is."""
    with get_context("fork").Pool(thread_count()) as workers:
        yield workers


def assert_agree(ours, theirs):
    ours, theirs = (pd.DataFrame(rows)[list(cellgraph.METRICS)].astype(float) for rows in (ours, theirs))
    np.testing.assert_allclose(ours[: len(theirs)], theirs, rtol=1e-9, atol=1e-9)


def assert_same_tests(ours, theirs):
    for column in ("p_value", "p_adjusted"):
        np.testing.assert_allclose(np.sort(ours[column]), np.sort(theirs[column]), rtol=1e-6, atol=1e-4)


def samples(count):
    return cellgraph.simulate(lines=count // 10, times=range(5), replicates=2)


@ladder("ic.cellgraph.metrics", "nuclei", 100, 6000, growth=100)
def test_spheroid(race, n):
    """igraph would need minutes for the largest, so its time on a smaller one is scaled by the number of pairs."""
    points = spheroid(n)
    some = points if n <= 6000 else spheroid(3000)
    ours, theirs = race(
        lambda: cellgraph.metrics(points),
        Peer("igraph", lambda: igraph_metrics(some), speedup=30 if n == 6000 else None, share=(len(some) / n) ** 2),
    )
    assert_agree([cellgraph.metrics(some)], [theirs])
    assert ours["average_degree"] == pytest.approx(15, rel=0.15)


@pytest.mark.parametrize("name", ["spheroid", "lattice"])
def test_100_000_nuclei_in_under_a_gigabyte(race, size, tmp_path, name):
    """A block of a lattice too, since its path metrics have a closed form and igraph is too slow at this size."""
    sides = np.array(size((50, 50, 40), (10, 10, 4)))
    steps = np.indices(sides).reshape(3, -1).T
    points = steps * 40.0 if name == "lattice" else spheroid(len(steps))
    pd.DataFrame(points, columns=list("xyz")).to_parquet(tmp_path / "nuclei.parquet")
    peak = run_command("cellgraph", "metrics", tmp_path / "nuclei.parquet", "-o", tmp_path / "metrics.csv").peak_bytes
    race.target(f"`cellgraph metrics`, a {name} of 100,000 nuclei", megabytes(peak), "under 1 GB", peak < 1e9)
    found = pd.read_csv(tmp_path / "metrics.csv").iloc[0]
    assert found["n_nodes"] == len(points)
    if name == "lattice":
        # Each node touches the 26 around it, so a path's length is its largest step along an axis.
        offsets = np.indices(2 * sides - 1).reshape(3, -1).T - (sides - 1)
        pairs, hops = (sides - np.abs(offsets)).prod(axis=1), np.abs(offsets).max(axis=1)
        assert found["average_path_length"] == pytest.approx(pairs @ hops / pairs[hops > 0].sum(), rel=1e-12)
        eccentricities = np.maximum(steps, sides - 1 - steps).max(axis=1)
        assert found["average_eccentricity"] == pytest.approx(eccentricities.mean(), rel=1e-12)


@ladder("ic.cellgraph.metrics_many", "graphs of 150", 20, 1000)
def test_small_graphs(race, pool, n):
    points, some = cellgraph.split_samples(samples(n)).points, min(n, 2000)
    target = 3 if n == 1000 else None
    ours, theirs = race(
        lambda: cellgraph.metrics_many(points),
        Peer("igraph", lambda: pool.map(igraph_metrics, points[:some]), speedup=target, share=some / n),
    )
    assert_agree(ours.to_pydict(), theirs)


@ladder("ic.cellgraph.metrics_table", "samples of 150", 20, 1000)
def test_metrics_table(race, pool, n):
    table, some = samples(n), min(n, 2000)
    frame = table[: 150 * some].to_pandas()
    ours, theirs = race(
        lambda: cellgraph.metrics_table(table),
        Peer("pandas, igraph", lambda: peers.igraph_table(frame, pool), share=some / n),
    )
    assert_agree(ours.to_pydict(), theirs)


@ladder("ic.cellgraph.split_samples", "samples of 150", 20, 1000)
def test_split_samples(race, n):
    table = samples(n)
    frame = table.to_pandas()
    ours, theirs = race(lambda: cellgraph.split_samples(table), Peer("pandas", lambda: peers.pandas_samples(frame)))
    np.testing.assert_array_equal(ours.points, list(theirs.values()))


@ladder("ic.cellgraph.edges", "nuclei", 1000, 30_000)
def test_edges(race, n):
    points = spheroid(n)
    ours, theirs = race(lambda: cellgraph.edges(points), Peer("SciPy k-d tree", lambda: peers.kd_tree_edges(points)))
    np.testing.assert_array_equal(ours[0], theirs[0])
    np.testing.assert_allclose(ours[1], theirs[1])


@ladder("ic.cellgraph.centroids", "planes of 512 x 512", 4, 20)
def test_centroids(race, n):
    rng = np.random.default_rng(0)
    nuclei = rng.random((n // 4, 64, 64)) < 0.02
    stack = nuclei.repeat(4, 0).repeat(8, 1).repeat(8, 2) * np.uint8(150) + rng.integers(1, 60, (n, 512, 512), np.uint8)

    def with_scikit_image():
        labels = measure.label(stack > filters.threshold_otsu(stack))
        return np.stack(list(measure.regionprops_table(labels, properties=["centroid"]).values())[::-1], axis=1)

    ours, theirs = race(lambda: cellgraph.centroids(stack, (1, 1, 1)), Peer("scikit-image", with_scikit_image))
    np.testing.assert_allclose(ours, theirs)


@ladder("ic.cellgraph.simulate", LINES, 3, 33)
def test_simulate(race, n):
    ours, theirs = race(lambda: cellgraph.simulate(lines=n), Peer("NumPy, pandas", lambda: cultures.simulate(n)))
    assert ours.shape == theirs.shape and ours.column_names == list(theirs)


@ladder("ic.cellgraph.analyze", LINES, 3, 11)
@pytest.mark.filterwarnings("ignore:ks_2samp")
def test_analyze(race, n):
    table = cellgraph.metrics_table(cellgraph.simulate(lines=n))
    frame = table.to_pandas()
    ours, theirs = race(
        lambda: cellgraph.analyze(table, by="line", time="time"),
        Peer("TensorLy, SciPy", lambda: cultures.analyze(frame)),
    )
    assert_same_tests(ours.ks_tests, theirs["ks_tests"])
    ranking = ours.ranking.to_pandas().set_index("metric")
    for column in ("tucker_t_squared", "tucker_residual"):
        np.testing.assert_allclose(ranking[column], theirs["ranking"][column][ranking.index], rtol=1e-2)


@ladder("cellgraph simulate", LINES, 3, 33)
def test_simulate_command(race, tmp_path, n):
    ours, theirs = tmp_path / "ours.csv", tmp_path / "theirs.csv"
    race(
        lambda: run_command("cellgraph", "simulate", "--lines", n, "-o", ours),
        Peer("NumPy, pandas", lambda: run_peer("cultures.py", "simulate", n, theirs)),
    )
    assert pd.read_csv(ours, engine="pyarrow").shape == pd.read_csv(theirs, engine="pyarrow").shape


@ladder("cellgraph metrics", LINES, 1, 22)
def test_metrics_command(race, tmp_path, n):
    nuclei, ours, theirs = tmp_path / "nuclei.csv", tmp_path / "ours.csv", tmp_path / "theirs.csv"
    write_table(cellgraph.simulate(lines=n), nuclei)
    race(
        lambda: run_command("cellgraph", "metrics", nuclei, "-o", ours, "--no-nodes"),
        Peer("pandas, igraph", lambda: run_peer("cellgraph.py", nuclei, theirs)),
    )
    assert_agree(pd.read_csv(ours), pd.read_csv(theirs))


@ladder("cellgraph analyze", LINES, 3, 11, quick=2)
def test_analyze_command(race, tmp_path, n):
    found, ours = cellgraph.split_samples(cellgraph.simulate(lines=n)), tmp_path / "ours"
    metrics, nodes = tmp_path / "metrics.csv", tmp_path / "nodes.parquet"
    write_table(found.metrics(), metrics)
    write_table(found.nodes(), nodes)
    line = "cellgraph", "analyze", metrics, "--nodes-file", nodes, "--time", "time", "--by", "line", "-o", ours
    race(
        lambda: run_command(*line),
        Peer("TensorLy, SciPy, matplotlib", lambda: run_peer("cultures.py", "analyze", metrics, nodes, tmp_path)),
    )
    assert_same_tests(*(pd.read_csv(folder / "ks_tests.csv", engine="pyarrow") for folder in (ours, tmp_path)))
    assert (ours / "report.html").read_text().count("<img") == len(list(tmp_path.glob("*.png")))
