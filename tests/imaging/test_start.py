import numpy as np
import pytest
import shapely
import tifffile

import invasion_core as ic
from invasion_core.imaging import spheroid_summary
from invasion_core.io.tables import read_table

ANGLES = np.linspace(0, 2 * np.pi, 400, endpoint=False)
CIRCLE = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])


def summarise(outlines, pixel_size=None, **labels):
    contours = ic.Contours.from_arrays(outlines, labels)
    scores = ic.score(contours, pixel_size=pixel_size)
    return spheroid_summary(scores, outlines=contours, pixel_size=pixel_size)


@pytest.mark.parametrize("unit", [1, 0.001])
def test_a_disc_that_widens_and_moves(unit):
    later, first = summarise(
        [(100 * CIRCLE + 700) * unit, 40 * CIRCLE * unit], source=["b", "a"], day=[2, 0]
    ).to_pylist()
    assert (first["area_gained"], first["invaded_area"], first["invasion_distance_max"]) == (0, 0, 0)
    assert later["start_day"] == 0
    expected = {
        "core_area": np.pi * 40**2 * unit**2,
        "spheroid_area": np.pi * 100**2 * unit**2,
        "area_gained": np.pi * 8400 * unit**2,
        "invaded_area": np.pi * 8400 * unit**2,
        "invasion_distance_mean": (2 / 3 * (100**3 - 40**3) / 8400 - 40) * unit,
        "invasion_distance_p95": (np.sqrt(40**2 + 0.95 * 8400) - 40) * unit,
        "invasion_distance_max": 60 * unit,
    }
    assert {name: later[name] for name in expected} == pytest.approx(expected, rel=0.005)


def test_detached_cells_and_pixels_that_are_not_square_agree_with_shapely():
    first, core, cell = CIRCLE * (50, 30), CIRCLE * (40, 70) + 10, 6 * CIRCLE + (150, 20)
    row = summarise([first, core, cell], (2, 0.5), source=list("abb"), hour=[0, 24, 24]).to_pylist()[1]
    start, *pieces = (shapely.Polygon(each * (2, 0.5)) for each in (first + 10, core, cell))
    beyond = shapely.union_all(pieces) - start
    x, y = np.mgrid[-100:320:0.5, -40:50:0.25]
    inside = shapely.contains_xy(beyond, x, y)
    distances = shapely.distance(start, shapely.points(x[inside], y[inside]))
    assert row["invaded_area"] == pytest.approx(beyond.area, rel=0.01)
    assert row["invasion_distance_mean"] == pytest.approx(distances.mean(), rel=0.02)
    assert row["invasion_distance_max"] == pytest.approx(distances.max(), rel=0.01)


def test_each_spheroid_has_its_own_start():
    radii = {("A1", 0): 10, ("A1", 1): 8, ("B1", 1): 20, ("B1", 10): 30, ("C1", 10): 15}
    wells, days = zip(*radii, strict=True)
    summary = summarise([r * CIRCLE for r in radii.values()], source=list("abcde"), well=wells, day=days).to_pandas()
    np.testing.assert_array_equal(summary["start_day"], [0, 0, 1, 1, np.nan])
    np.testing.assert_allclose(summary["area_gained"] / np.pi, [0, -36, 0, 500, np.nan], rtol=1e-3)
    np.testing.assert_allclose(summary["core_area"] / np.pi, [100, 64, 400, 400, 225], rtol=1e-3)
    assert summary["invaded_area"][1] == 0


def test_a_table_without_files_is_divided_by_its_labels():
    summary = summarise([r * CIRCLE for r in (10, 20, 11, 23)], spheroid=list("abab"), day=[0, 0, 1, 1])
    np.testing.assert_allclose(summary["invasion_distance_max"], [0, 0, 1, 3], atol=0.05)


def test_outlines_on_another_scale_are_refused():
    contours = ic.Contours.from_arrays([CIRCLE + 9, 2 * CIRCLE + 9], {"source": ["a", "b"], "day": [0, 1]})
    with pytest.raises(ic.InputError, match="pixel_size"):
        spheroid_summary(ic.score(contours, pixel_size=3), outlines=contours)


@pytest.mark.parametrize("output", ["scores.csv", "scores/"])
def test_batch_measures_the_frames_of_a_file(tmp_path, output):
    frames = np.zeros((4, 80, 90), np.uint8)
    frames[1, 10:20, 10:20] = frames[3, 40:60, 50:70] = 255
    frames[3, 48:52, 58:62] = 0
    tifffile.imwrite(tmp_path / "m.tif", frames, imagej=True, metadata={"axes": "TYX"})
    ic.batch(tmp_path / "m.tif", f"{tmp_path}/{output}", summary=tmp_path / "images.parquet", pixel_size=2)
    summary = read_table(tmp_path / "images.parquet").sort_by("t")
    assert summary["invaded_area"].to_pylist() == [None, 0, None, 4 * 300]
    assert summary["area_gained"].to_pylist() == [None, 0, None, 4 * 284]
    assert summary["invasion_distance_max"][3].as_py() == pytest.approx(2 * np.hypot(5, 5))


@pytest.mark.realdata
def test_the_values_of_mungai_and_others(real_data, tmp_path):
    masks = real_data / "images/spheroid_masks"
    ic.batch(masks / "s2_*", tmp_path / "s.parquet", pattern="{spheroid}_day{day}_mask", summary=tmp_path / "i.parquet")
    later = read_table(tmp_path / "i.parquet").to_pylist()[1]
    assert later["core_area"] == later["start_area"] == 19_238
    assert later["invaded_area"] == pytest.approx(86_073, rel=0.001)
    assert later["area_gained"] == pytest.approx(86_073, rel=0.001)
    assert later["invasion_distance_mean"] == pytest.approx(109.2, rel=0.03)


@pytest.mark.parametrize(
    "labels",
    [
        {"well": ["A1", "a01", "A2", "A2"]},
        {"source": ["via.json"] * 4, "image_name": ["p_0.tif", "p_2.tif", "q_0.tif", "q_2.tif"]},
        {"source": ["all.csv"] * 4, "plate": [1, 1, 2, 2], "well": ["A1"] * 4},
        {"source": ["all.csv"] * 4, "image": [1, 1, 2, 2]},
    ],
)
def test_the_images_of_one_table_are_told_apart_and_find_their_own_start(labels):
    found = summarise([radius * CIRCLE for radius in (20, 30, 25, 40)], day=[0, 2, 0, 2], **labels)
    gained = np.pi * np.array([0, 30**2 - 20**2, 0, 40**2 - 25**2])
    assert found["area_gained"].to_pylist() == pytest.approx(gained, rel=0.01)
    assert found["invaded_area"].to_pylist() == pytest.approx(gained, rel=0.01)
