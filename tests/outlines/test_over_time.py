"""Tracks and 3D objects, from files to the analyses."""

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageColor

import invasion_core as ic
from invasion_core.io.tables import read_table
from invasion_core.report.outlines.overlays import FIRST_BOUNDARY

Y, X = np.indices((160, 160))


def field(day, rate=1.0):
    """Four organoids on a drifting stage. The second overtakes the first in raster order. One is missed on day 2."""
    places = [(30, 30, 8), (110, 36 - 5 * day, 10), (40, 100, 12), (110, 110, 7)]
    shown = [place for index, place in enumerate(places) if (index, day) != (2, 2)]
    discs = [np.hypot(X - x - 6 * day, Y - y - 3 * day) < r + rate * day for x, y, r in shown]
    return np.any(discs, axis=0) * np.uint8(255)


@pytest.fixture
def masks(tmp_path):
    folder = tmp_path / "masks"
    folder.mkdir()
    for well, arm in enumerate(["DMSO"] * 3 + ["drug"] * 3, 1):
        for day in range(4):
            tifffile.imwrite(folder / f"{arm}_B{well}_day{day}.tif", field(day, 0.1 * well + (arm == "DMSO")))
    return folder


PATTERN = "{treatment}_{well}_day{day}"


@pytest.mark.parametrize("output", ["scores.csv", "scores/"])
def test_growth_follows_each_organoid(masks, tmp_path, output):
    ic.batch(masks, f"{tmp_path}/{output}", pattern=PATTERN)
    curves = ic.growth.prepare(read_table(tmp_path / output), value="area")
    assert (len(curves.unit_names), len(curves.animal_names)) == (24, 6)
    assert (np.diff(curves.value)[np.diff(curves.unit) == 0] > 0).all()
    with pytest.raises(ic.InputError, match="'label' passes from one object to another"):
        ic.growth.prepare(read_table(tmp_path / output), value="area", id=["well", "label"])


def test_compare_counts_a_track_once(masks, tmp_path):
    run = ic.batch(masks, tmp_path / "s.parquet", pattern=PATTERN)
    assert any("24 tracks over 'day'" in note for note in run.notes)
    (row,) = ic.stats.compare(read_table(tmp_path / "s.parquet"), control="DMSO", value="area").to_pylist()
    assert row["replicates"].startswith("3 + 3 wells")
    assert row["replicates"].endswith("24 organoids")


def test_a_report_on_masks_counts_a_track_once(masks):
    report = ic.make_report(masks, pattern=PATTERN, treatment="treatment", replicates=0, clusters=1)
    assert "3 + 3 wells, 24 organoids" in " ".join(report.page.findings)


def test_the_summary_reaches_compare_and_the_overlays(tmp_path):
    for number, (arm, reach) in enumerate([("DMSO", 20), ("DMSO", 22), ("drug", 10), ("drug", 11)]):
        for day in range(3):
            disc = np.hypot(X - 70 - 5 * day, Y - 80) < 20 + reach * day
            tifffile.imwrite(tmp_path / f"{arm}_{number}_day{day}.tif", disc * np.uint8(255))
    outputs = {"output": tmp_path / "s.csv", "summary": tmp_path / "i.csv", "overlays": tmp_path / "drawn"}
    ic.batch(tmp_path / "*.tif", pattern="{treatment}_*_day{day}", **outputs)
    summary = read_table(tmp_path / "i.csv")
    for by, n_rows in (None, 1), ("day", 2):
        result = ic.stats.compare(summary, control="DMSO", value="invasion_distance_max", by=by)
        assert result["ratio"].to_pylist() == pytest.approx([0.5] * n_rows, rel=0.05)
        assert result["replicates"].to_pylist() == ["2 + 2 spheroids"] * n_rows
    picture = np.array(Image.open(tmp_path / "drawn/DMSO_0_day2_overlay.png"))[:900]
    rows, columns = np.nonzero((picture == ImageColor.getrgb(FIRST_BOUNDARY)).all(axis=2))
    assert np.hypot(columns / 900 * 160 - 80.5, rows / 900 * 160 - 80.5).mean() == pytest.approx(20, abs=0.5)


def test_frames_of_one_file(tmp_path):
    frames = np.array([field(day) for day in range(4)])
    tifffile.imwrite(tmp_path / "named.tif", frames, imagej=True, metadata={"axes": "TYX"})
    tifffile.imwrite(tmp_path / "plain.tif", frames, photometric="minisblack")
    output = tmp_path / "s.parquet"
    for name, options in ("named.tif", {}), ("plain.tif", {"time": "z"}):
        ic.batch(tmp_path / name, output, **options)
        scores = read_table(output)
        assert sorted(np.bincount(scores["track"])[1:]) == [3, 4, 4, 4]
        assert scores["track"].to_pylist()[-4:] == [2, 1, 3, 4]
        assert scores["left_out"].null_count == 15
    for name, options in ("named.tif", {"track": False}), ("plain.tif", {}):
        ic.batch(tmp_path / name, output, **options)
        assert "track" not in read_table(output).column_names
    with pytest.raises(ic.InputError, match="`time`"):
        ic.batch(tmp_path / "plain.tif", output, track=True)


def test_merged_readings_are_missing_from_growth():
    discs = [[(40, 10), (66, 10), (130, 9)], [(40, 12), (66, 12), (130, 9)], [(40, 14), (66, 14), (130, 9)]]
    frames = [ic.imaging.trace(np.any([np.hypot(X - x, Y - 50) < r for x, r in each], axis=0)) for each in discs]
    scores = ic.score(ic.Contours.concatenate(frames)).append_column("day", [[0, 0, 0, 1, 1, 1, 2, 2]])
    assert np.bincount(ic.growth.prepare(scores, value="area").unit).tolist() == [2, 2, 3]
    assert np.bincount(ic.growth.prepare(scores[:6], value="area", id="label").unit).tolist() == [2, 2, 2]


def test_objects_in_three_dimensions_are_tracked(tmp_path):
    movie = np.zeros((2, 12, 2, 30, 30), np.uint8)
    movie[:, 1:4, 0, 5:15, 5:15] = movie[0, 7:9, 0, 8:18, 8:18] = movie[1, 7:10, 0, 8:18, 8:18] = 255
    metadata = {"axes": "TZCYX", "spacing": 3, "unit": "um"}
    tifffile.imwrite(tmp_path / "m.tif", movie, imagej=True, resolution=(2, 2), metadata=metadata)
    ic.batch(tmp_path / "m.tif", tmp_path / "s.parquet", volumes=True)
    scores = read_table(tmp_path / "s.parquet").to_pydict()
    assert "z" not in scores
    assert (scores["t"], scores["channel"], scores["track"]) == ([0, 0, 1, 1], [0] * 4, [1, 2, 1, 2])
    assert (scores["volume"], scores["polygon_area"]) == ([225, 150, 225, 225], [25] * 4)
    for _ in range(2):
        run = ic.batch(tmp_path / "m.tif", f"{tmp_path}/set/", voxel_size=(1, 1, 2))
    assert run.n_earlier == 4
    assert read_table(tmp_path / "set")["volume"].to_pylist() == [600, 400, 600, 600]


def test_three_dimensions_are_never_guessed(tmp_path):
    output = tmp_path / "s.parquet"
    tifffile.imwrite(tmp_path / "stack.tif", np.array([field(0)] * 5))
    tifffile.imwrite(tmp_path / "plane.tif", field(0))
    ic.convert(tmp_path / "stack.tif", tmp_path / "outlines.parquet")
    with pytest.raises(ic.InputError, match="voxel_size"):
        ic.batch(tmp_path / "stack.tif", output, volumes=True)
    with pytest.raises(ic.ParameterError, match="voxel_size"):
        ic.batch(tmp_path / "stack.tif", output, volumes=True, pixel_size=2)
    with pytest.raises(ic.InputError, match="one plane"):
        ic.batch(tmp_path / "plane.tif", output, voxel_size=1)
    with pytest.raises(ic.InputError, match="stack of masks"):
        ic.batch(tmp_path / "outlines.parquet", output, voxel_size=1)
