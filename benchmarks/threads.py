"""How the parallel jobs scale with threads. `python -m benchmarks.threads` rewrites the table; use many cores."""

import os
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np

import invasion_core as ic
from benchmarks.page import duration, table, write_table
from benchmarks.processes import run_command


def jobs(folder, scale):
    """Each case's name, and a call that takes `threads`."""
    rng, outlines = np.random.default_rng(0), int(1_000_000 * scale)
    contours = ic.simulate_cohort(outlines, seed=11)
    yield f"`ic.score`, {outlines:,} outlines", partial(ic.score, contours)
    fewer = contours.take(np.arange(outlines // 4))
    yield f"`ic.spectrum`, {len(fewer):,} outlines", partial(ic.spectrum, fewer)
    yield f"`ic.resample`, {len(fewer):,} outlines", partial(ic.resample, fewer)

    source = folder / "contours.parquet"
    run_command("simulate", "-n", 2 * outlines, "-o", source)
    yield f"`batch`, {2 * outlines:,} outlines", lambda threads: run_command("batch", source, "--threads", threads)

    tumors = np.arange(int(50_000 * scale) + 100) // 20
    values = rng.lognormal(size=len(tumors))
    yield f"`ic.stats.compare_models`, {tumors[-1]:,} tumors", partial(ic.stats.compare_models, values, tumors)

    nuclei = int(20_000 * scale) + 100
    points = rng.random((nuclei, 3)) * 49 * nuclei ** (1 / 3)
    yield f"`ic.cellgraph.metrics`, {nuclei:,} nuclei", partial(ic.cellgraph.metrics, points)

    study, replicates = ic.growth.simulate(missing=0.2), int(25_000 * scale) + 99
    yield (
        f"`ic.growth.rate_test`, {replicates:,} replicates",
        partial(ic.growth.rate_test, study, replicates=replicates),
    )


def measure(scale=1.0, rounds=2):
    counts = [1 << power for power in range(len(os.sched_getaffinity(0)).bit_length())]
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for case, call in jobs(Path(folder), scale):
            call(threads=counts[-1])
            one, *more = (min(timeit.repeat(partial(call, threads=n), number=1, repeat=rounds)) for n in counts)
            rows.append((case, duration(one), *(f"{one / seconds:.1f}x" for seconds in more)))
    return ("Case", "1 thread", *map(str, counts[1:])), rows


if __name__ == "__main__":
    headings, rows = measure()
    print(table(headings, rows))
    write_table("threads", headings, rows)
