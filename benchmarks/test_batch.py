import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import invasion_core as ic
from benchmarks.page import Row, duration, megabytes, verdict
from benchmarks.processes import run_command, run_peer
from benchmarks.race import Peer


@pytest.fixture
def path(tmp_path):
    """A place for an input, cleared at once because these take gigabytes."""
    yield tmp_path / "contours.parquet"
    for file in tmp_path.glob("*.parquet"):
        file.unlink()


def write_simulated(path, outlines, vertices=100):
    run_command("simulate", "-n", outlines, "--tumors", 1000, "--vertices", vertices, "--seed", 5, "-o", path)


def write_one_row_group(path, outlines, vertices=100):
    """Arrow's default codec, and one piece repeated so that the writer need not hold the file."""
    piece = ic.simulate_cohort(min(outlines, 100_000), vertices=vertices, seed=5).to_table()
    pq.write_table(pa.concat_tables([piece] * (outlines // len(piece))), path, row_group_size=outlines)


def write_vertex_rows(path, outlines, vertices=100):
    piece = ic.simulate_cohort(min(outlines, 100_000), vertices=vertices, seed=5)
    rows = piece.attributes.select(["organoid_id", "tumor"]).take(np.repeat(np.arange(len(piece)), piece.n_vertices))
    rows = rows.append_column("x", pa.array(piece.x)).append_column("y", pa.array(piece.y))
    with pq.ParquetWriter(path, rows.schema) as writer:
        for first in range(0, outlines, len(piece)):
            writer.write_table(rows.set_column(0, "organoid_id", pa.array(rows["organoid_id"].to_numpy() + first)))


LAYOUTS = {
    "as `simulate` writes them": (write_simulated, 1.6),
    "in one Snappy row group": (write_one_row_group, 1.6),
    "a row per vertex": (write_vertex_rows, 2),
}


def count_scores(path):
    return pq.read_metadata(path.with_suffix(".scores.parquet")).num_rows


@pytest.mark.parametrize("layout", LAYOUTS)
def test_against_decoding(race, size, path, layout):
    write, target = LAYOUTS[layout]
    write(path, size(1_000_000, 500))
    _, decoded = race(
        f"1M outlines, {layout}",
        lambda: run_command("batch", path),
        Peer("decoding only", lambda: run_peer("decode_only.py", path), overhead=target),
        rounds=5,
    )
    assert count_scores(path) == size(1_000_000, 500)
    assert int(decoded.stdout) == pq.read_metadata(path).num_rows


def test_against_importing(race, path):
    write_simulated(path, 1000)
    peer = Peer("importing only", lambda: run_peer("decode_only.py"), overhead=1.5)
    race("1,000 outlines, warm", lambda: run_command("batch", path), peer, rounds=11)
    assert count_scores(path) == 1000


def test_first_run(rows, path, tmp_path):
    write_simulated(path, 1000)
    started = time.perf_counter()
    finished = run_command("batch", path, NUMBA_CACHE_DIR=str(tmp_path / "empty"))
    seconds = time.perf_counter() - started
    assert "Compiling" in finished.stderr
    target = verdict("under 10 s", seconds < 10)
    rows.append(
        Row(
            "1,000 outlines, first run",
            duration(seconds),
            target=target,
            memory=megabytes(finished.peak_bytes),
        )
    )


@pytest.mark.parametrize("layout", LAYOUTS)
def test_ten_times_the_size(rows, size, path, layout):
    # Fewer vertices, so that the file still fits in the page cache.
    LAYOUTS[layout][0](path, size(10_000_000, 1000), vertices=25)
    times = [time.perf_counter()]
    run_peer("decode_only.py", path)
    times.append(time.perf_counter())
    peak = run_command("batch", path).peak_bytes
    theirs, ours = np.diff([*times, time.perf_counter()])
    assert count_scores(path) == size(10_000_000, 1000)
    compared = f"decoding only, {duration(theirs)}", f"{ours / theirs:.2f}x its time"
    case, target = f"10M outlines of median 25 vertices, {layout}", verdict("under 600 MB", peak < 600e6)
    rows.append(Row(case, duration(ours), *compared, target, megabytes(peak)))
