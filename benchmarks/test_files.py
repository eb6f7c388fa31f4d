"""Outlines in other formats: folders of small files, and text."""

import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest
from pyarrow import csv

import invasion_core as ic
from benchmarks.outline_files import column, run_script, vertex_rows, write_masks, write_rois
from benchmarks.peers import outlines as peers
from benchmarks.processes import run_command
from benchmarks.race import Peer, ladder


@pytest.fixture
def outputs(tmp_path):
    yield tmp_path / "ours.parquet", tmp_path / "theirs.parquet"
    shutil.rmtree(tmp_path)


def race_command(race, command, source, outputs, name, function):
    race(
        lambda: run_command(command, source, "-o", outputs[0]),
        Peer(name, lambda: run_script(function, source, outputs[1])),
    )


def assert_same_outlines(outputs):
    ours, theirs = (pq.read_table(path)["x"].combine_chunks().flatten() for path in outputs)
    np.testing.assert_array_equal(ours, theirs)


@ladder("batch", "ImageJ ROI files", 100, 5000)
def test_batch_of_rois(race, n, tmp_path, outputs):
    race_command(race, "batch", write_rois(tmp_path / "in", n), outputs, "roifile + NumPy", "score_rois")
    np.testing.assert_allclose(*map(column, outputs), rtol=1e-6)


@ladder("batch", "masks of 300 labels", 2, 40)
def test_batch_of_masks(race, n, tmp_path, outputs):
    race_command(race, "batch", write_masks(tmp_path / "in", n), outputs, "OpenCV + NumPy", "score_masks")
    # OpenCV's outlines run through the pixels' centres, and so are half a pixel further in.
    assert np.median(np.divide(*(column(path, "area") for path in outputs))) == pytest.approx(1.05, abs=0.03)


@ladder("batch", "outlines in CSV, a row per vertex", 100, 5000)
def test_batch_of_text(race, n, tmp_path, outputs):
    csv.write_csv(vertex_rows(n), tmp_path / "in.csv", csv.WriteOptions(quoting_style="none"))
    race_command(race, "batch", tmp_path / "in.csv", outputs, "Arrow + NumPy or Numba", "score_csv")
    np.testing.assert_allclose(*map(column, outputs), rtol=1e-6)


@ladder("convert", "ImageJ ROI files", 100, 5000)
def test_convert_command(race, n, tmp_path, outputs):
    race_command(race, "convert", write_rois(tmp_path / "in", n), outputs, "roifile + Arrow", "convert_rois")
    assert_same_outlines(outputs)


@ladder("ic.convert", "ImageJ ROI files", 100, 5000)
def test_convert(race, n, tmp_path, outputs):
    folder = write_rois(tmp_path / "in", n)
    race(
        lambda: ic.convert(folder, outputs[0]),
        Peer("roifile + Arrow", lambda: peers.convert_rois(folder, outputs[1])),
    )
    assert_same_outlines(outputs)


@ladder("ic.read_contours", "ImageJ ROI files", 100, 5000)
def test_read_contours(race, n, tmp_path):
    folder = write_rois(tmp_path / "in", n)
    ours, (_, points, _) = race(lambda: ic.read_contours(folder), Peer("roifile", lambda: peers.read_rois(folder)))
    np.testing.assert_array_equal(ours.x, points[:, 0])
