import sys
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import adjusted_rand_score

import invasion_core as ic
from benchmarks.page import megabytes
from benchmarks.peers import fingerprints as peers
from benchmarks.processes import run_command, run_process
from benchmarks.race import Peer, ladder


@pytest.fixture(scope="module")
def outline_file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")

    @cache
    def simulate(count):
        path, tumors = folder / f"{count}.parquet", 1000 if count == 10**6 else min(52, count // 15)
        run_command("simulate", "-n", count, "--tumors", tumors, "--seed", 5, "-o", path)
        return path

    yield simulate
    for file in folder.iterdir():
        file.unlink()


def run_script(*arguments):
    root = str(Path(__file__).parents[1])
    return run_process(sys.executable, "-m", "benchmarks.peers.report", *arguments, PYTHONPATH=root)


@ladder("report", "outlines", 1000, 100_000, quick=100)
def test_report(race, outline_file, tmp_path, n):
    path, page, theirs = outline_file(n), tmp_path / "report.html", tmp_path / "theirs.html"
    ours, *_ = race(
        lambda: run_command("report", path, "--group", "tumor", "--feature", "k14", "-o", page),
        Peer("a matplotlib script", lambda: run_script("report", path, theirs)),
        *[Peer("`batch`", lambda: run_command("batch", path), overhead=5, floor=True)] * (n == 10**6),
    )
    assert f"of {n:,} organoids" in ours.stdout
    assert page.read_bytes().count(b"<img") >= theirs.read_bytes().count(b"<img") == 9
    if n == 10**6:
        written = page.stat().st_size
        race.target("`report`, 1,000,000 outlines, size of the page", megabytes(written), "under 10 MB", written < 10e6)


@ladder("cluster", "outlines", 1000, 100_000, quick=100)
def test_cluster_command(race, outline_file, tmp_path, n):
    path, ours, theirs = outline_file(n), tmp_path / "ours.parquet", tmp_path / "theirs.parquet"
    race(
        lambda: run_command("cluster", path, "-o", ours),
        Peer("a scikit-learn script", lambda: run_script("cluster", path, theirs)),
    )
    ours, theirs = pq.read_table(ours), pq.read_table(theirs)
    assert not ours["cluster"].null_count
    np.testing.assert_allclose(ours["spectral_power"], theirs["spectral_power"], 1e-6)


def three_families(count):
    """Their spectra. Row r is of family r % 3."""
    random, turn = np.random.default_rng(0), np.linspace(0, 2 * np.pi, 200, endpoint=False)
    waves = np.cos(np.tile([2, 5, 20], 100)[:, None] * turn) * random.uniform(0.15, 0.25, (300, 1))
    curves = np.exp(1j * turn) * (1 + waves)
    spectra = ic.spectrum(ic.Contours.from_arrays(np.dstack([curves.real, curves.imag])))
    spectra = np.resize(spectra, (count, spectra.shape[1]))
    spectra *= random.uniform(0.8, 1.2, spectra.shape)
    return spectra


@ladder("ic.fingerprints.cluster", "spectra", 1000, 50_000, quick=90)
def test_cluster(race, n):
    spectra = three_families(n)
    ours, theirs = race(lambda: ic.fingerprints.cluster(spectra), Peer("scikit-learn", lambda: peers.cluster(spectra)))
    assert adjusted_rand_score(ours["cluster"].to_numpy(), theirs) > 0.99


@ladder("ic.fingerprints.fit", "spectra", 1000, 50_000, quick=90)
def test_fit(race, n):
    spectra = three_families(n)
    ours, theirs = race(lambda: ic.fingerprints.fit(spectra), Peer("scikit-learn", lambda: peers.fit(spectra)))
    assert len(ours.names) == theirs.n_clusters == 3


@ladder("ic.fingerprints.from_labels", "spectra", 1000, 50_000, quick=90)
def test_from_labels(race, n):
    spectra, labels = three_families(n), np.arange(n) % 3
    ours, (means, _, _) = race(
        lambda: ic.fingerprints.from_labels(spectra, labels, list("012")),
        # Ours draws by score, so that the order of the rows does not matter, and must read them all for that.
        Peer("scikit-learn, reading only 4,000 rows", lambda: peers.describe(spectra, labels), floor=n > 4000),
    )
    np.testing.assert_allclose(ours.mean_spectra, means[list(map(int, ours.names))], atol=0.01)
