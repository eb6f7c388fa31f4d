"""Folders of many small files: how busy the cores are, and whether memory stays flat."""

import resource
import time

import numpy as np
import pyarrow.parquet as pq
import pytest
import tifffile
from roifile import ImagejRoi
from skimage.segmentation import expand_labels

import invasion_core as ic
from benchmarks.page import Row, duration, megabytes
from benchmarks.processes import run_command, run_peer
from benchmarks.race import Peer
from invasion_core.threads import thread_count


def write_rois(folder, count):
    contents = [ImagejRoi.frompoints(outline).tobytes() for outline in ic.simulate_cohort(200)]
    for number in range(count):
        (folder / f"{number}.roi").write_bytes(contents[number % 200])
    return count


def write_masks(folder, count):
    seeds = np.zeros((1024, 1024), "u2")
    seeds[tuple(np.random.default_rng(0).choice(1024, (2, 300)))] = np.arange(1, 301)
    tifffile.imwrite(folder / "0.tif", expand_labels(seeds, 20), compression="zlib")
    for number in range(1, count):
        (folder / f"{number}.tif").hardlink_to(folder / "0.tif")
    return count * (len(np.unique(seeds)) - 1)


def cpu_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


KINDS = {"ImageJ ROIs": (write_rois, 10_000), "masks of 1024 x 1024 with 300 labels": (write_masks, 1000)}


@pytest.mark.parametrize("factor", [1, 5])
@pytest.mark.parametrize("kind", KINDS)
def test_cores_and_memory(rows, size, tmp_path, kind, factor):
    write, count = KINDS[kind]
    expected, output = write(tmp_path, size(count * factor, 3)), tmp_path.with_suffix(".parquet")
    run_command("batch", next(tmp_path.iterdir()), "-o", output)
    started, used = time.perf_counter(), cpu_seconds()
    peak = run_command("batch", tmp_path, "-o", output).peak_bytes
    seconds = time.perf_counter() - started
    assert pq.read_metadata(output).num_rows == expected
    busy = f"{(cpu_seconds() - used) / seconds:.1f} of {thread_count()} cores busy"
    rows.append(Row(f"{count * factor:,} {kind}", duration(seconds), result=busy, memory=megabytes(peak)))


def test_against_a_script(race, size, tmp_path):
    count, output = write_rois(tmp_path, size(10_000, 3)), tmp_path.with_suffix(".parquet")
    _, theirs = race(
        "10,000 ImageJ ROIs",
        lambda: run_command("batch", tmp_path, "-o", output),
        Peer("roifile and NumPy, on all cores", lambda: run_peer("roi_script.py", tmp_path)),
        rounds=3,
    )
    total = np.sum(pq.read_table(output)["spectral_power"])
    assert count and float(theirs.stdout) == pytest.approx(total, rel=1e-6)
