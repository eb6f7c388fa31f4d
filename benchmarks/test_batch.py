"""Making, reading and scoring outlines: in Parquet, and by the library's calls."""

import shutil
import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import invasion_core as ic
from benchmarks.outline_files import (
    assert_same_outlines,
    column,
    run_script,
    write_one_row_group,
    write_rois,
    write_simulated,
    write_vertex_rows,
)
from benchmarks.page import duration, megabytes
from benchmarks.peers import (
    outlines as peers,
    shape,  # noqa: F401  With Numba loaded, the peers use it at every size.
)
from benchmarks.processes import run_command, run_peer
from benchmarks.race import Peer, ladder

LAYOUTS = {
    "as `simulate` writes them": (write_simulated, 1.6),
    "in one Snappy row group": (write_one_row_group, 1.6),
    "a row per vertex": (write_vertex_rows, 2),
}


@pytest.fixture
def path(tmp_path):
    """A place for an input, cleared at once because these take gigabytes."""
    yield tmp_path / "contours.parquet"
    shutil.rmtree(tmp_path)


def scores_of(path):
    return column(path.with_suffix(".scores.parquet"))


def decoding(path, target):
    return Peer("decoding only", lambda: run_peer("decode_only.py", path), overhead=target, floor=True)


@ladder("batch", "outlines in Parquet", 1000, 100_000)
def test_batch_command(race, n, path):
    write_simulated(path, n)
    theirs = path.with_name("theirs.parquet")
    importing = Peer("importing only", lambda: run_peer("decode_only.py"), overhead=1.5, floor=True)
    race(
        lambda: run_command("batch", path),
        Peer("Arrow + NumPy or Numba", lambda: run_script("score_parquet", path, theirs)),
        *{1000: [importing], 1_000_000: [decoding(path, 1.6)]}.get(n, []),
    )
    np.testing.assert_allclose(scores_of(path), column(theirs), rtol=1e-6)


@ladder("ic.batch", "outlines in Parquet", 1000, 50_000)
def test_batch(race, n, path):
    write_simulated(path, n)
    theirs = path.with_name("theirs.parquet")
    race(lambda: ic.batch(path), Peer("Arrow + Numba", lambda: peers.score_parquet(path, theirs)))
    np.testing.assert_allclose(scores_of(path), column(theirs), rtol=1e-6)


@ladder("ic.read_contours", "outlines in Parquet", 1000, 50_000)
def test_read_contours(race, n, path):
    def with_arrow():
        table = pq.ParquetFile(path).read()
        return [table[axis].combine_chunks().values.to_numpy() for axis in "xy"]

    write_simulated(path, n)
    ours, (x, _) = race(lambda: ic.read_contours(path), Peer("Arrow", with_arrow))
    np.testing.assert_array_equal(ours.x, x)


# These two come before Dask's benchmarks. It leaves threads behind, beside which the peer would fork and we would not.
@ladder("ic.convert", "ImageJ ROI files", 100, 5000)
def test_convert(race, n, path):
    folder, theirs = write_rois(path.with_name("in"), n), path.with_name("theirs.parquet")
    race(lambda: ic.convert(folder, path), Peer("roifile + Arrow", lambda: peers.convert_rois(folder, theirs)))
    assert_same_outlines(path, theirs)


@ladder("ic.read_contours", "ImageJ ROI files", 100, 5000)
def test_read_rois(race, n, path):
    folder = write_rois(path.with_name("in"), n)
    ours, (_, points, _) = race(lambda: ic.read_contours(folder), Peer("roifile", lambda: peers.read_rois(folder)))
    np.testing.assert_array_equal(ours.x, points[:, 0])


@ladder("ic.score_batches", "outlines", 1000, 100_000)
def test_score_batches(race, n):
    batches = ic.simulate_cohort(min(n, 20_000)).to_table().combine_chunks().to_batches() * max(n // 20_000, 1)
    ours, theirs = race(
        lambda: ic.score_batches(batches).read_all(),
        Peer("plain Numba", lambda: pa.Table.from_batches(map(peers.score_batch, batches))),
    )
    np.testing.assert_allclose(ours["spectral_power"], theirs["spectral_power"], rtol=1e-6)


def assert_alike(ours, theirs):
    medians = [np.median(ic.score(table[:1000])["n_vertices"]) for table in (ours, theirs)]
    assert ours.column_names == theirs.column_names
    assert medians[0] == pytest.approx(medians[1], rel=0.2)


@ladder("ic.simulate_cohort", "outlines", 1000, 20_000)
def test_simulate_cohort(race, n):
    ours, theirs = race(
        lambda: ic.simulate_cohort(n), Peer("NumPy", lambda: pa.concat_tables(peers.simulate_pieces(n)))
    )
    assert len(ours) == len(theirs)
    assert_alike(ours.to_table(), theirs)


@ladder("simulate", "outlines", 1000, 30_000)
def test_simulate_command(race, n, path):
    theirs = path.with_name("theirs.parquet")
    race(
        lambda: run_command("simulate", "-n", n, "-o", path),
        Peer("NumPy + Arrow", lambda: run_script("simulate", n, theirs)),
    )
    assert pq.read_metadata(path).num_rows == pq.read_metadata(theirs).num_rows == n
    assert_alike(*(pq.ParquetFile(each).read_row_group(0) for each in (path, theirs)))


@pytest.mark.parametrize("layout", list(LAYOUTS)[1:])
def test_other_layouts(race, size, path, layout):
    (write, target), count = LAYOUTS[layout], size(1_000_000, 500)
    write(path, count)
    case = f"`batch`, 1,000,000 outlines, {layout}"
    _, decoded = race(lambda: run_command("batch", path), decoding(path, target), case=case)
    assert len(scores_of(path)) == count
    assert int(decoded.stdout) == pq.read_metadata(path).num_rows


def test_first_run(race, path):
    write_simulated(path, 1000)
    started = time.perf_counter()
    finished = run_command("batch", path, NUMBA_CACHE_DIR=str(path.with_name("empty")))
    seconds = time.perf_counter() - started
    assert "Compiling" in finished.stderr
    race.target("`batch`, 1,000 outlines, first run", duration(seconds), "under 10 s", seconds < 10)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_flat_memory(race, size, path, layout):
    # Fewer vertices, so that the file still fits in the page cache.
    LAYOUTS[layout][0](path, size(10_000_000, 1000), vertices=25)
    started = time.perf_counter()
    peak = run_command("batch", path).peak_bytes
    measured = f"{duration(time.perf_counter() - started)}, {megabytes(peak)}"
    assert len(scores_of(path)) == size(10_000_000, 1000)
    race.target(f"`batch`, 10M outlines of median 25 vertices, {layout}", measured, "under 600 MB", peak < 600e6)
