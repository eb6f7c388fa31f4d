import itertools
import shutil
import time

import psutil
import pyarrow.parquet as pq
import pytest
from distributed import Client

import invasion_core as ic
from benchmarks.page import Row, duration, megabytes, verdict
from benchmarks.processes import run_command
from benchmarks.race import Peer
from invasion_core.pipeline.execution import local_cluster
from invasion_core.threads import thread_count

PER_PLATE = 20_000


@pytest.fixture(scope="module")
def campaign(tmp_path_factory, size):
    """Hard links to one plate, so that the run is bound by the processor and not by this machine's disk."""
    folder = tmp_path_factory.mktemp("campaign")
    run_command("simulate", "-n", size(PER_PLATE, 50), "-o", folder / "0.parquet")
    for plate in range(1, size(1000, 4)):
        (folder / f"{plate}.parquet").hardlink_to(folder / "0.parquet")
    return folder


def test_dask_against_threads(race, rows, size, campaign, tmp_path):
    names = (tmp_path / str(number) for number in itertools.count())

    def run(inputs, **options):
        summary = ic.batch(inputs, next(names), **options)
        shutil.rmtree(summary.output)
        return summary

    def worker_bytes():
        return max(client.run(lambda: psutil.Process().memory_info().rss).values())

    with local_cluster(thread_count()) as cluster, Client(cluster) as client:
        run(campaign / "1*.parquet", scheduler=client)
        early = worker_bytes()
        threads = Peer("threads", lambda: run(campaign), overhead=1.25)
        ours, theirs = race(
            "20M outlines in 1,000 files, on Dask", lambda: run(campaign, scheduler=client), threads, rounds=1
        )
        memory = f"{megabytes(early)} after 2M outlines, {megabytes(worker_bytes())} after 40M"
    assert ours.n_scored == theirs.n_scored == size(20_000_000, 200)
    rows.append(Row("Memory of a Dask worker", "", result=memory))
    per_task = ours.seconds * thread_count() / ours.n_parts
    estimate = f"an estimate, at {duration(per_task)} a task of {PER_PLATE:,} outlines"
    rows.append(Row("1 billion outlines on 100 workers", duration(1e9 / PER_PLATE * per_task / 100), result=estimate))


def test_a_rerun_with_nothing_to_do(rows, size, campaign, tmp_path):
    seconds, peaks = [], []
    for _ in range(2):
        started = time.perf_counter()
        peaks.append(run_command("batch", campaign, "-o", f"{tmp_path}/out/").peak_bytes)
        seconds.append(time.perf_counter() - started)
    assert sum(pq.read_metadata(part).num_rows for part in tmp_path.glob("out/*.parquet")) == size(20_000_000, 200)
    first, second = seconds
    result, target = f"{second / first:.3f}x its time", verdict("under 0.1x", second < first / 10)
    rows.append(Row("A rerun over 1,000 parts", duration(second), f"the first run, {duration(first)}", result, target))

    started = time.perf_counter()
    peak = run_command("variance", tmp_path / "out").peak_bytes
    rows.append(Row("`variance` on that data set", duration(time.perf_counter() - started), memory=megabytes(peak)))
    shutil.rmtree(tmp_path / "out")
