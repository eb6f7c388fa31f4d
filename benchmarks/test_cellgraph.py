from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
import pytest
from skimage import filters, measure

from benchmarks.page import Row, megabytes, verdict
from benchmarks.peers.cellgraph import igraph_metrics, spheroid
from benchmarks.processes import run_command, run_peer
from benchmarks.race import Peer
from invasion_core import cellgraph
from invasion_core.threads import thread_count


def assert_agree(ours, theirs):
    ours, theirs = (pd.DataFrame(rows)[list(cellgraph.METRICS)].astype(float) for rows in (ours, theirs))
    np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize(("nuclei", "target"), [(100, None), (6000, 30)])
def test_spheroid(race, size, nuclei, target):
    points = spheroid(size(nuclei, 100))
    ours, theirs = race(
        f"`metrics`, a spheroid of {nuclei:,} nuclei of mean degree 15",
        lambda: cellgraph.metrics(points),
        Peer("igraph", lambda: igraph_metrics(points), speedup=target),
        rounds=3,
    )
    assert_agree([ours], [theirs])
    assert ours["average_degree"] == pytest.approx(15, rel=0.15)


def test_ten_times_the_spheroid(race, size):
    points = spheroid(size(60_000, 600))
    (ours,) = race("`metrics`, a spheroid of 60,000 nuclei", lambda: cellgraph.metrics(points), rounds=2)
    assert ours["average_degree"] == pytest.approx(15, rel=0.1)


def test_100_000_nuclei_in_under_a_gigabyte(race, rows, size, tmp_path):
    """A block of a lattice, since its path metrics have a closed form and igraph is too slow at this size."""
    sides = np.array(size((50, 50, 40), (10, 10, 4)))
    steps = np.indices(sides).reshape(3, -1).T
    pd.DataFrame(steps * 40.0, columns=list("xyz")).to_parquet(tmp_path / "lattice.parquet")
    pd.DataFrame(spheroid(len(steps)), columns=list("xyz")).to_parquet(tmp_path / "spheroid.parquet")
    for name in ("spheroid", "lattice"):
        line = "cellgraph", "metrics", tmp_path / f"{name}.parquet", "-o", tmp_path / "metrics.csv"
        case = f"`cellgraph metrics`, a {name} of 100,000 nuclei"
        if name == "spheroid":
            race(case, lambda line=line: run_command(*line), rounds=1)
        peak = run_command(*line).peak_bytes
        rows.append(Row(f"{case}, memory", "", target=verdict("under 1 GB", peak < 1e9), memory=megabytes(peak)))

    # Each node touches the 26 around it, so a path's length is its largest step along an axis.
    offsets = np.indices(2 * sides - 1).reshape(3, -1).T - (sides - 1)
    pairs, hops = (sides - np.abs(offsets)).prod(axis=1), np.abs(offsets).max(axis=1)
    found = pd.read_csv(tmp_path / "metrics.csv").iloc[0]
    assert found["average_path_length"] == pytest.approx(pairs @ hops / pairs[hops > 0].sum(), rel=1e-12)
    eccentricities = np.maximum(steps, sides - 1 - steps).max(axis=1)
    assert found["average_eccentricity"] == pytest.approx(eccentricities.mean(), rel=1e-12)


def test_small_graphs(race, size):
    nuclei = cellgraph.simulate(lines=size(10, 1), times=range(5), replicates=size(20, 2))
    samples = cellgraph.split_samples(nuclei).points
    # igraph holds the GIL, so it gets a process per core, started before the clock does.
    with ProcessPoolExecutor(thread_count(), get_context("fork")) as pool:
        ours, theirs = race(
            "`metrics_many`, 1,000 graphs of 150 nuclei",
            lambda: cellgraph.metrics_many(samples),
            Peer("igraph on all cores", lambda: list(pool.map(igraph_metrics, samples, chunksize=25)), speedup=3),
            rounds=5,
        )
    assert_agree(ours.to_pydict(), theirs)


@pytest.mark.parametrize("planes", [4, 20, 200])
def test_centroids(race, size, planes):
    rng, shape = np.random.default_rng(0), (size(planes, 4), *size((512, 512), (64, 64)))
    nuclei = rng.random((shape[0] // 4, shape[1] // 8, shape[2] // 8)) < 0.02
    stack = nuclei.repeat(4, 0).repeat(8, 1).repeat(8, 2) * np.uint8(150) + rng.integers(1, 60, shape, np.uint8)

    def with_scikit_image():
        labels = measure.label(stack > filters.threshold_otsu(stack))
        return np.stack(list(measure.regionprops_table(labels, properties=["centroid"]).values())[::-1], axis=1)

    ours, theirs = race(
        f"`centroids`, {planes} planes of 512 x 512",
        lambda: cellgraph.centroids(stack, (1, 1, 1)),
        Peer("scikit-image", with_scikit_image),
        rounds=2,
    )
    np.testing.assert_allclose(ours, theirs)


@pytest.mark.parametrize("lines", [3, 8, 80])
def test_analyze(race, size, lines):
    table = cellgraph.metrics_table(cellgraph.simulate(lines=size(lines, 2), replicates=size(5, 2)))
    (found,) = race(
        f"`analyze`, {lines} lines x 6 times x 5 replicates",
        lambda: cellgraph.analyze(table, by="line", time="time"),
        rounds=1,
    )
    assert found.models["tucker"].explained > 0.85


@pytest.mark.parametrize("command", ["simulate", "metrics", "analyze"])
def test_commands(race, size, tmp_path, command):
    nuclei, metrics = tmp_path / "nuclei.csv", tmp_path / "metrics.csv"
    lines = {
        "simulate": ("--lines", size(11, 1), "--cultures", size(5, 1), "-o", nuclei),
        "metrics": (nuclei, "-o", metrics),
        "analyze": (metrics, "--time", "time", "--by", "line", "-o", tmp_path / "analysis"),
    }
    for earlier in list(lines)[: list(lines).index(command)]:
        run_command("cellgraph", earlier, *lines[earlier])
    peers = [Peer("pandas and igraph", lambda: run_peer("cellgraph.py", nuclei, tmp_path / "peer.csv"))]
    ours, *_ = race(
        f"`cellgraph {command}`, 330 samples of 150 nuclei",
        lambda: run_command("cellgraph", command, *lines[command]),
        *peers[: command == "metrics"],
        rounds=2,
    )
    assert "Wrote" in ours.stdout
    if command == "metrics":
        assert_agree(pd.read_csv(metrics), pd.read_csv(tmp_path / "peer.csv"))
