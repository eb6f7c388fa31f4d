import itertools
import shutil
import time

import psutil
import pyarrow.parquet as pq
import pytest
from distributed import Client

import invasion_core as ic
from benchmarks.page import duration, megabytes
from benchmarks.processes import run_command
from benchmarks.race import Peer
from invasion_core.pipeline.execution import local_cluster
from invasion_core.runtime.threads import thread_count

PER_PLATE = 20_000


@pytest.fixture(scope="module")
def campaign(tmp_path_factory, size):
    """Hard links to one plate, so that the run is bound by the processor and not by this machine's disk."""
    folder = tmp_path_factory.mktemp("campaign")
    run_command("simulate", "-n", size(PER_PLATE, 50), "-o", folder / "0.parquet")
    for plate in range(1, size(1000, 4)):
        (folder / f"{plate}.parquet").hardlink_to(folder / "0.parquet")
    return folder


def test_dask_against_threads(race, size, campaign, tmp_path):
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
        case = "`ic.batch`, 20M outlines in 1,000 files, on Dask"
        ours, theirs = race(lambda: run(campaign, scheduler=client), threads, case=case)
        late = worker_bytes()
    assert ours.n_scored == theirs.n_scored == size(20_000_000, 200)
    memory = f"{megabytes(early)} after 2M outlines, {megabytes(late)} after 40M"
    race.target("Memory of a Dask worker", memory, "within 1.25x", late < 1.25 * early)


def test_a_rerun_with_nothing_to_do(race, size, campaign, tmp_path):
    seconds = []
    for _ in range(2):
        started = time.perf_counter()
        run_command("batch", campaign, "-o", f"{tmp_path}/out/")
        seconds.append(time.perf_counter() - started)
    assert sum(pq.read_metadata(part).num_rows for part in tmp_path.glob("out/*.parquet")) == size(20_000_000, 200)
    first, second = seconds
    measured = f"{duration(second)}, {second / first:.3f}x the first run"
    race.target("`batch`, a rerun over 1,000 parts", measured, "under 0.1x", second < first / 10)

    started = time.perf_counter()
    peak = run_command("variance", tmp_path / "out").peak_bytes
    measured = f"{duration(time.perf_counter() - started)}, {megabytes(peak)}"
    race.target("`variance` on that data set of 20M rows", measured, "under 600 MB", peak < 600e6)
    shutil.rmtree(tmp_path / "out")
