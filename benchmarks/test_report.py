import numpy as np
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import adjusted_rand_score

import invasion_core as ic
from benchmarks.page import Row, megabytes, verdict
from benchmarks.peers import fingerprints as peer
from benchmarks.processes import run_command
from benchmarks.race import Peer


@pytest.fixture(scope="module")
def million(size, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "contours.parquet"
    run_command("simulate", "-n", size(1_000_000, 200), "--tumors", size(1000, 10), "--seed", 5, "-o", path)
    yield path
    for file in path.parent.glob("*.parquet"):
        file.unlink()


def test_report_against_batch(race, rows, size, million):
    page = million.with_name("report.html")
    ours, _ = race(
        "`report`, 1M outlines in 1,000 groups",
        lambda: run_command("report", million, "--group", "tumor", "--feature", "k14", "-o", page),
        Peer("`batch`", lambda: run_command("batch", million), overhead=5),
        rounds=2,
    )
    assert f"of {size(1_000_000, 200):,} organoids" in ours.stdout
    written = page.stat().st_size
    rows.append(Row("The size of that page", megabytes(written), target=verdict("under 10 MB", written < 10e6)))


def test_cluster_command(race, size, million):
    labels = million.with_name("labels.parquet")
    race("`cluster`, 1M outlines", lambda: run_command("cluster", million, "-o", labels), rounds=1)
    assert len(pq.read_table(labels, columns=["cluster"]).drop_null()) == size(1_000_000, 200)


@pytest.mark.parametrize("count", [1_000, 100_000])
def test_smaller_reports(race, size, tmp_path, count):
    if size(False, count > 1_000):
        pytest.skip("a quick run's inputs are all alike")
    path, page = tmp_path / "contours.parquet", tmp_path / "report.html"
    run_command("simulate", "-n", size(count, 30), "--tumors", size(52, 3), "-o", path)
    race(f"`report`, {count:,} outlines in 52 groups", lambda: run_command("report", path, "-o", page), rounds=1)
    assert page.read_text(encoding="utf-8").count("<img") >= 9


@pytest.mark.parametrize("count", [1_000, 50_000, 500_000])
def test_clustering_spectra(race, size, count):
    random, turn = np.random.default_rng(0), np.linspace(0, 2 * np.pi, 200, endpoint=False)
    waves = np.cos(np.tile([2, 5, 20], 100)[:, None] * turn) * random.uniform(0.15, 0.25, (300, 1))
    curves = np.exp(1j * turn) * (1 + waves)
    spectra = ic.spectrum(ic.Contours.from_arrays(np.dstack([curves.real, curves.imag])))
    spectra = np.resize(spectra, (size(count, 90), spectra.shape[1]))
    spectra *= random.uniform(0.8, 1.2, spectra.shape)
    ours, theirs = race(
        f"`fingerprints.cluster`, {count:,} spectra",
        lambda: ic.fingerprints.cluster(spectra),
        Peer("scikit-learn's k-means", lambda: peer.cluster(spectra)),
        rounds=2,
    )
    assert adjusted_rand_score(ours["cluster"].to_numpy(), theirs) > 0.99
