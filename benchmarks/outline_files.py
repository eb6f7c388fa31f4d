"""Inputs for the benchmarks of `batch` and `convert`, and the way to their peers."""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import tifffile
from roifile import ImagejRoi
from skimage.segmentation import expand_labels

import invasion_core as ic
from benchmarks.processes import run_process
from invasion_core.pipeline.outlines.cohort import write_cohort


def run_script(function, *arguments):
    """Run a function of peers/outlines.py as a whole process."""
    root = str(Path(__file__).parents[1])
    return run_process(sys.executable, "-m", "benchmarks.peers.outlines", function, *arguments, PYTHONPATH=root)


def write_simulated(path, outlines, vertices=100):
    write_cohort(path, outlines, n_tumors=1000, vertices=vertices, seed=5)


def write_one_row_group(path, outlines, vertices=100):
    """Arrow's default codec, and one piece repeated so that the writer need not hold the file."""
    piece = ic.simulate_cohort(min(outlines, 100_000), vertices=vertices, seed=5).to_table()
    pq.write_table(pa.concat_tables([piece] * (outlines // len(piece))), path, row_group_size=outlines)


def vertex_rows(outlines, vertices=100):
    cohort = ic.simulate_cohort(outlines, vertices=vertices, seed=5)
    rows = cohort.attributes.select(["organoid_id", "tumor"]).take(np.repeat(np.arange(outlines), cohort.n_vertices))
    return rows.append_column("x", pa.array(cohort.x)).append_column("y", pa.array(cohort.y))


def write_vertex_rows(path, outlines, vertices=100):
    rows = vertex_rows(step := min(outlines, 100_000), vertices)
    with pq.ParquetWriter(path, rows.schema) as writer:
        for first in range(0, outlines, step):
            writer.write_table(rows.set_column(0, "organoid_id", pa.array(rows["organoid_id"].to_numpy() + first)))


def write_rois(folder, count):
    folder.mkdir()
    for number, outline in enumerate(ic.simulate_cohort(min(count, 200))):
        ImagejRoi.frompoints(outline).tofile(folder / f"{number:06}.roi")
    for number in range(200, count):
        (folder / f"{number:06}.roi").hardlink_to(folder / f"{number % 200:06}.roi")
    return folder


def write_masks(folder, count):
    """Of 1024 x 1024 pixels, with 300 labels."""
    folder.mkdir()
    seeds = np.zeros((1024, 1024), "u2")
    seeds[tuple(np.random.default_rng(0).choice(1024, (2, 300)))] = np.arange(1, 301)
    tifffile.imwrite(folder / "000000.tif", expand_labels(seeds, 20), compression="zlib")
    for number in range(1, count):
        (folder / f"{number:06}.tif").hardlink_to(folder / "000000.tif")
    return folder


def column(path, name="spectral_power"):
    return pq.read_table(path, columns=[name])[name].to_numpy()


def assert_same_outlines(*paths):
    np.testing.assert_array_equal(*(pq.read_table(path)["x"].combine_chunks().flatten() for path in paths))
