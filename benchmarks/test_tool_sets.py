"""Screens, cell-graphs, growth curves and deconvolution."""

import numpy as np
import pandas as pd
import pytest
from pyarrow import csv
from scipy.spatial import KDTree

import invasion_core as ic
from benchmarks import inputs
from benchmarks.peers import cellgraph, deconvolution, growth
from benchmarks.processes import run_command, run_peer
from benchmarks.race import Peer, row, sample_size


@row("screen profile", "wells of 512 x 512 pixels", 1, 6, 60)
def test_screen_profile(race, n, folder):
    images, ours, theirs = inputs.write_wells(folder / "in", n, 512), folder / "a.parquet", folder / "b.parquet"
    peers = [Peer("scikit-image", lambda: run_peer("screen_profile", images, theirs))] if n <= 6 else []
    race(lambda: run_command("screen", "profile", images, "--nuclei-channel", 1, "-o", ours), *peers)
    if not peers:
        run_peer("screen_profile", inputs.write_wells(folder / "distinct", 6, 512), theirs)
    ours, theirs = pd.read_parquet(ours), pd.read_parquet(theirs)
    for name in "all_count", "nuclei_count", "all_area_mean":
        np.testing.assert_allclose(ours[name], np.resize(theirs[name], n), rtol=0.05)


@row("screen analyze", "wells of 600 features", 384, 1152, 11_520)
def test_screen_analyze(race, n, folder):
    profiles = folder / "profiles.parquet"
    inputs.screen(n, 30 if race.quick else 600).to_parquet(profiles)
    race(
        lambda: run_command("screen", "analyze", profiles, "-o", folder / "ours"),
        Peer("scikit-learn, for hits only", lambda: run_peer("screen_analysis", profiles, folder), floor=True),
    )
    ours, theirs = pd.read_csv(folder / "ours" / "hits.csv"), pd.read_csv(folder / "hits.csv")
    strong = ours.moa.notna() & (ours.concentration > 1)
    assert strong.any() and ours.active[strong].all() and theirs.active[strong].all()
    # Against the truth, since the peer's plain test calls a fifth of inactive treatments once there are many plates.
    assert ours.moa[ours.active].isna().mean() < 0.15


@row("cellgraph metrics", "cell lines of 30 samples", 1, 11, 110)
def test_cellgraph_samples(race, n, folder):
    nuclei, ours, theirs = folder / "nuclei.csv", folder / "ours.csv", folder / "theirs.csv"
    csv.write_csv(ic.cellgraph.simulate(lines=n), nuclei)
    race(
        lambda: run_command("cellgraph", "metrics", nuclei, "-o", ours, "--no-nodes"),
        Peer("pandas + igraph", lambda: run_peer("cellgraph", nuclei, theirs)),
    )
    ours, theirs = pd.read_csv(ours), pd.read_csv(theirs, index_col=[0, 1, 2])
    np.testing.assert_allclose(ours[theirs.columns], theirs, rtol=1e-9, atol=1e-9)


@row("ic.cellgraph.neighbourhoods", "cells of 10 types", 2000, 100_000, 1_000_000)
def test_cell_types(race, n):
    pytest.importorskip("squidpy", reason="squidpy is the peer, and is not installed")
    points, types = cellgraph.typed_section(n)
    # A tenth of squidpy's usual shuffles, and its time is not scaled up.
    peer = Peer("squidpy, 100 shuffles", lambda: cellgraph.squidpy_enrichment(points, types, 15.0, 100))
    ours, (scores, counts) = race(lambda: ic.cellgraph.neighbourhoods(points, types, 15.0), peer)
    np.testing.assert_array_equal(ours["contacts"], counts.ravel())
    np.testing.assert_allclose(ours["enrichment"], scores.ravel(), rtol=0.35, atol=0.5)


@row("ic.cellgraph.metrics", "nuclei in one spheroid", 150, 6000, 60_000)
def test_cellgraph_spheroid(race, n):
    points = cellgraph.spheroid(n)
    peers = [Peer("igraph", lambda: cellgraph.igraph_metrics(points))] if n <= 6000 else []
    ours, *theirs = race(lambda: ic.cellgraph.metrics(points), *peers)
    assert ours["average_degree"] == pytest.approx(2 * len(KDTree(points).query_pairs(75, output_type="ndarray")) / n)
    for metrics in theirs:
        assert {name: ours[name] for name in metrics} == pytest.approx(metrics, rel=1e-9, abs=1e-9)


@row("growth fit", "animals", 24, 84, 840)
def test_growth_fit(race, n, folder):
    study = folder / "study.csv"
    csv.write_csv(inputs.xenografts(n), study)
    brief = ["--replicates", 99, "--draws", 400, "--pairs", "control"] if race.quick else []
    race(
        lambda: run_command("growth", "fit", study, "--control", "A", *brief, "-o", folder / "ours"),
        Peer("statsmodels, for two fits and one figure", lambda: run_peer("growth", study, folder), floor=True),
    )
    ours, theirs = pd.read_csv(folder / "ours" / "tests.csv"), pd.read_csv(folder / "tests.csv")
    assert ours["chi2"][0] == pytest.approx(theirs["chi2"][0], rel=0.05)


@row("ic.growth.rate_test", "bootstrap replicates of 84 animals, on one thread", 200, 2000, 20_000, quick=99)
def test_growth_bootstrap(race, n):
    study, fits = inputs.xenografts(84), sample_size(n, 1)
    full, null = (growth.mixed_lm_arrays(study.to_pandas(), common_rate) for common_rate in (False, True))
    fitting = Peer("a statsmodels fit each", lambda: [growth.statsmodels_fit(full) for _ in range(fits)], fits / n)
    peers = [fitting] if n <= 2000 else []
    ours, *_ = race(lambda: ic.growth.rate_test(study, replicates=n, threads=1), *peers)
    chi2 = 2 * (growth.statsmodels_fit(full).llf - growth.statsmodels_fit(null).llf)
    assert ours.chi2 == pytest.approx(chi2, rel=0.01)


def matrix(table):
    return np.column_stack(table.columns[1:])


@row("deconvolve unmix -k 4 --no-report", "genes of 100 samples", 200, 2000, 20_000)
def test_deconvolve(race, n, folder):
    made, bulk = ic.deconvolution.simulate(4, modules=n // 10, module_size=10, seed=11), folder / "bulk.csv"
    csv.write_csv(made.bulk, bulk)
    race(
        lambda: run_command("deconvolve", "unmix", bulk, "-k", 4, "--no-report", "-o", folder / "ours"),
        Peer("scikit-learn's NMF", lambda: run_peer("deconvolution", bulk, 4, folder)),
    )
    # Sorted within each sample, as the populations come in any order.
    ours, theirs = (np.sort(pd.read_csv(each / "fractions.csv", index_col=0)) for each in (folder / "ours", folder))
    truth = np.sort(matrix(made.fractions))
    assert np.std(ours - truth) < min(np.std(theirs - truth), 0.03)


@row("ic.deconvolution.unmix", "modules of 100 samples, by the published method", 16, 64, 640)
def test_deconvolve_as_published(race, n):
    genes = matrix(ic.deconvolution.simulate(3, modules=n, module_size=32, seed=11).bulk)
    modules = genes.reshape(n, 32, -1).mean(axis=1)
    ours, theirs = race(
        lambda: ic.deconvolution.unmix(modules, 3, method="published"),
        Peer("NumPy + `nnls`", lambda: deconvolution.unmix(modules, 3)),
    )
    np.testing.assert_allclose(matrix(ours.fractions).T, theirs, atol=1e-5)
