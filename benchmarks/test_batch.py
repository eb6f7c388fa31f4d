"""`batch`, through each door."""

import itertools
from functools import partial

import numpy as np
import pyarrow.parquet as pq
import pytest
import shapely

import invasion_core as ic
from benchmarks import inputs
from benchmarks.processes import run_command, run_peer
from benchmarks.race import Peer, row

PER_PLATE = 20_000


def column(path, name="spectral_power"):
    return pq.read_table(path, columns=[name])[name].to_numpy()


def batch(source, output, *options):
    return partial(run_command, "batch", source, "-o", output, *options)


def decoding(*paths):
    return Peer("decoding only", partial(run_peer, "decode_only", *paths), floor=True)


def reading(name, kind, source):
    return Peer(name, partial(run_peer, "read_only", kind, source), floor=True)


def race_script(race, source, name, function, *floors):
    """Race a function of peers/outlines.py, and return the paths of our scores and of its."""
    ours, theirs = source.with_name("ours.parquet"), source.with_name("theirs.parquet")
    race(batch(source, ours), Peer(name, partial(run_peer, "outlines", function, source, theirs)), *floors)
    return ours, theirs


def assert_same_scores(ours, theirs):
    np.testing.assert_allclose(column(ours), column(theirs), rtol=1e-6)


@row("batch", "outlines in Parquet", 1000, 100_000, 1_000_000, headline=100_000)
def test_parquet(race, n, folder):
    source = inputs.write_simulated(folder / "in.parquet", n)
    checking = Peer("decoding and checksums", partial(run_peer, "decode_only", "--checksums", source), floor=True)
    assert_same_scores(
        *race_script(race, source, "Arrow + NumPy or Numba", "score_parquet", decoding(source), checking)
    )


@row("batch --measures", "outlines in Parquet", 1000, 30_000, 300_000, quick=100, headline=30_000)
def test_measures(race, n, folder):
    source, ours, plain = inputs.write_simulated(folder / "in.parquet", n), folder / "a.parquet", folder / "b.parquet"
    race(batch(source, ours, "--measures"), Peer("`batch`", batch(source, plain), floor=True))
    assert_same_scores(ours, plain)
    first = next(pq.ParquetFile(source).iter_batches(1000)).to_pylist()
    polygons = [shapely.Polygon(zip(each["x"], each["y"], strict=True)) for each in first]
    solidity = shapely.area(polygons) / shapely.area(shapely.convex_hull(polygons))
    np.testing.assert_allclose(column(ours, "solidity")[: len(first)], solidity)


@row("batch", "outlines in Parquet, as WKB", 1000, 30_000, 300_000, quick=100, headline=30_000)
def test_wkb(race, n, folder):
    wkb, lists = folder / "wkb.parquet", folder / "lists.parquet"
    inputs.write_wkb_and_lists(wkb, lists, n)
    as_lists = Peer("`batch` on list columns", batch(lists, folder / "plain.parquet"), floor=True)
    ours, theirs = race_script(race, wkb, "shapely + NumPy or Numba", "score_wkb", as_lists)
    assert_same_scores(ours, theirs)


@row("batch", "outlines in Arrow IPC", 1000, 30_000, 300_000, quick=100)
def test_arrow(race, n, folder):
    mapped, stored = (inputs.write_simulated(folder / name, n) for name in ("in.arrow", "in.parquet"))
    ours, theirs = folder / "ours.parquet", folder / "theirs.parquet"
    race(batch(mapped, ours), Peer("`batch` on Parquet", batch(stored, theirs)))
    assert_same_scores(ours, theirs)


@row("batch", "outlines in CSV, a row per vertex", 100, 20_000, 200_000, headline=20_000)
def test_csv(race, n, folder):
    source = inputs.write_vertex_rows(folder / "in.csv", n)
    parsing = reading("Arrow's parse only", "csv", source)
    assert_same_scores(*race_script(race, source, "Arrow + NumPy or Numba", "score_csv", parsing))


@row("batch", "cells in QuPath's GeoJSON", 100, 5000, 50_000, quick=400, headline=5000)
def test_geojson(race, n, folder):
    source = inputs.write_geojson(folder / "in.geojson", n)
    floors = reading("`json.load` only", "geojson", source), reading("pyogrio's read only", "ogr", source)
    assert_same_scores(*race_script(race, source, "`json` + NumPy or Numba", "score_geojson", *floors))


@row("batch", "ImageJ ROI files", 100, 2000, 20_000)
def test_rois(race, n, folder):
    assert_same_scores(*race_script(race, inputs.write_rois(folder / "in", n), "roifile + NumPy", "score_rois"))


@row("batch", "masks of 300 labels", 2, 40, 400, headline=40)
def test_masks(race, n, folder):
    source = inputs.write_masks(folder / "in", n)
    ours, theirs = race_script(race, source, "OpenCV + NumPy", "score_masks", reading("decoding only", "masks", source))
    # OpenCV's outlines run through the pixels' centres, and so are half a pixel further in.
    assert np.median(column(ours, "area") / column(theirs, "area")) == pytest.approx(1.05, abs=0.03)


@row("batch", "pixels a side, in one tiled label image", 2048, 16_384, 50_176, quick=1024)
def test_slide(race, n, folder):
    source = inputs.write_slide(folder / "in.tif", n)
    race(batch(source, folder / "ours.parquet"), reading("decoding only", "slide", source))
    assert column(folder / "ours.parquet", "label").tolist() == list(range(1, 25 * (n // 1024) ** 2 + 1))


@row("batch", "pixels a side, with 1,000 cells in each tile", 2048, 8192, 26_624, quick=1024)
def test_dense_slide(race, n, folder):
    source = inputs.write_slide(folder / "in.tif", n, per_tile=1000, radius=12)
    race(batch(source, folder / "ours.parquet"), reading("decoding only", "slide", source))
    assert column(folder / "ours.parquet", "label").tolist() == list(range(1, 1000 * (n // 1024) ** 2 + 1))


def fresh_data_sets(plates, name, *options):
    """A call that scores the plates into a new folder each time, as a second run into one would have nothing to do."""
    outputs = (f"{plates.with_name(name)}{number}/" for number in itertools.count())
    return lambda: run_command("batch", plates, "-o", next(outputs), *options)


def assert_every_plate_scored(data_set, plates, n):
    one_plate = ic.score(ic.read_contours(plates / "000000.parquet"))["spectral_power"].to_numpy()
    scores = column(data_set)
    assert len(scores) == n
    assert scores.mean() == pytest.approx(one_plate.mean(), rel=1e-9)


@row("batch -o scores/", "outlines in files of 20,000", 40_000, 1_000_000, 10_000_000, quick=200)
def test_data_set(race, n, folder):
    plates = inputs.write_plates(folder / "in", n, min(PER_PLATE, n // 2))
    _, decoded = race(fresh_data_sets(plates, "ours"), decoding(*plates.iterdir()))
    assert int(decoded.stdout) == n
    assert_every_plate_scored(folder / "ours0", plates, n)


@row("batch --scheduler local", "outlines in files of 20,000", 40_000, 400_000, 4_000_000, quick=200)
def test_dask(race, n, folder):
    plates = inputs.write_plates(folder / "in", n, min(PER_PLATE, n // 2))
    on_threads = Peer("`batch` on threads", fresh_data_sets(plates, "threads"))
    race(fresh_data_sets(plates, "dask", "--scheduler", "local"), on_threads)
    assert_every_plate_scored(folder / "dask0", plates, n)


@row("batch", "outlines, on the first run after installing", 1000)
def test_first_run(race, n, folder):
    source, ours, later = inputs.write_simulated(folder / "in.parquet", n), folder / "a.parquet", folder / "b.parquet"
    caches = (str(folder / f"cache{number}") for number in itertools.count())
    batch(source, later)()
    first, _ = race(
        lambda: run_command("batch", source, "-o", ours, NUMBA_CACHE_DIR=next(caches)),
        Peer("a later run", batch(source, later), floor=True),
    )
    assert "Compiling" in first.stderr
    assert_same_scores(ours, later)
