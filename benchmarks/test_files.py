"""Outlines in other formats: folders of small files, and text."""

import shutil

import numpy as np
import pytest
from pyarrow import csv

from benchmarks.outline_files import assert_same_outlines, column, run_script, vertex_rows, write_masks, write_rois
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
    assert_same_outlines(*outputs)
