import numpy as np
import pyarrow as pa
import pytest
import shapely
from hypothesis import given, strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage
from skimage.measure import points_in_poly

import invasion_core as ic
from invasion_core.imaging import intensity, trace, zones
from invasion_core.layouts import attributes

SQUARE = np.array([(0, 0), (10, 0), (10, 10), (0, 10)])


def noise(shape, dtype=np.uint16):
    return np.random.default_rng(1).integers(0, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def check_row(row, image, whole, filled, rim_width=None):
    """`filled` is what the outline alone bounds."""
    if not whole.any():
        assert set(row.values()) == {None}
        return
    values = image / 65_535
    width = rim_width or max(1, 0.25 * np.sqrt(filled.sum() / np.pi))
    deep = ndimage.distance_transform_edt(np.pad(filled, 1))[1:-1, 1:-1] > width
    assert row["pixels_measured"] == whole.sum()
    assert row["c1_total"] == pytest.approx(values[whole].sum() / image.size, rel=1e-12)
    for name, zone in (("mean", whole), ("rim_mean", whole & filled & ~deep), ("centre_mean", whole & deep)):
        assert row[f"c1_{name}"] == (pytest.approx(values[zone].mean(), rel=1e-12) if zone.any() else None)


def check_mask(mask, rim_width=None):
    image, contours = noise(mask.shape), trace(mask, kind="labels")
    rows = intensity(contours, image, rim_width=rim_width).to_pylist()
    y, x = np.indices(mask.shape) + 0.5
    for index, label in enumerate(contours.attributes["label"].to_pylist()):
        filled = shapely.contains_xy(shapely.Polygon(contours[index]), x, y)
        check_row(rows[index], image, mask == label, filled, rim_width)


@given(arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, min_side=1, max_side=16), elements=st.integers(0, 2)))
def test_a_traced_mask_gives_back_its_pixels(mask):
    check_mask(mask)


@pytest.mark.parametrize("rim_width", [None, 0.5, 2, 3.7, 500])
@pytest.mark.parametrize("first_room", [8, 2**15])
def test_rims_agree_with_the_distance_transform(rim_width, first_room, monkeypatch):
    monkeypatch.setattr(zones, "_FIRST_ROOM", first_room)
    rng = np.random.default_rng(2)
    blobs = (ndimage.gaussian_filter(rng.normal(size=(120, 150)), 5) > 0) & (rng.random((120, 150)) < 0.99)
    check_mask(ndimage.label(blobs)[0], rim_width)
    check_mask(blobs.astype(np.uint8), rim_width)
    check_mask((np.hypot(*(np.indices((70, 70)) - 33.3)) < 30).astype(np.uint8), rim_width)


def test_any_polygon_by_pixel_centres():
    rng, image = np.random.default_rng(3), noise((40, 50))
    polygons = [rng.uniform(-15, 60, (count, 2)) for count in rng.integers(3, 60, 60)]
    centres = np.column_stack([axis.ravel() + 0.5 for axis in np.indices(image.shape)[::-1]])
    for polygon, row in zip(polygons, intensity(ic.Contours.from_arrays(polygons), image).to_pylist(), strict=True):
        inside = points_in_poly(centres, polygon).reshape(image.shape)
        check_row(row, image, inside, inside)


def test_neighbours_share_no_pixel_and_lose_none():
    halves = ic.Contours.from_arrays([SQUARE[[0, 1, 2]], SQUARE[[0, 2, 3]], SQUARE + 0.5])
    counts = intensity(halves, np.ones((12, 12)))["pixels_measured"].to_pylist()
    assert (counts[0] + counts[1], counts[2]) == (100, 100)


def test_hole_pixels_are_left_out():
    hole = [3.0, 3, 7, 3, 7, 7, 3, 7]
    rings = pa.array([[hole], None, [], [hole]], attributes.OTHER_RINGS_TYPE)[1:]
    image = np.full((10, 10), 51, np.uint8)
    image[3:7, 3:7] = 255
    table = intensity(ic.Contours.from_arrays([SQUARE] * 3, {"other_rings": rings}), image)
    assert table["pixels_measured"].to_pylist() == [100, 100, 84]
    assert table["c1_mean"][2].as_py() == pytest.approx(0.2)
    assert table["c1_saturated"].to_pylist() == [0.16, 0.16, 0]


@pytest.mark.parametrize(("dtype", "top"), [("u1", 255), ("u2", 65_535), (">u2", 65_535), ("f4", 1), ("f2", 1)])
def test_types_share_one_scale(dtype, top):
    image = np.zeros((2, 20, 20), dtype)
    image[0, :5], image[1] = top, top
    (row,) = intensity(ic.Contours.from_arrays([SQUARE]), image, channel_names=["k14", "dapi"]).to_pylist()
    assert (row["k14_total"], row["k14_mean"], row["k14_saturated"]) == (0.125, 0.5, 0.5)
    assert (row["dapi_total"], row["dapi_rim_ratio"], row["dapi_saturated"]) == (0.25, 1, 1)


@pytest.mark.parametrize(
    ("dtype", "peak", "level", "expected"),
    [
        ("u2", 4095, None, 0.1),
        ("u2", 4000, None, 0),
        ("u2", 4000, 4000, 0.1),
        ("f4", 255, None, 0.1),
        ("f4", 7, None, None),
    ],
)
def test_saturation(dtype, peak, level, expected):
    image = np.zeros((10, 10), dtype)
    image[0] = peak
    assert intensity(ic.Contours.from_arrays([SQUARE]), image, saturation=level)["c1_saturated"][0].as_py() == expected


def test_nan_pixels_are_left_out():
    image = np.full((10, 10), 0.5, np.float32)
    image[0] = np.nan
    (row,) = intensity(ic.Contours.from_arrays([SQUARE]), image).to_pylist()
    assert (row["pixels_measured"], row["c1_mean"], row["c1_saturated"]) == (90, 0.5, 0)


def test_rows_without_pixels_are_null():
    outlines = [SQUARE + 100, SQUARE * np.nan, SQUARE * 1e300, [], SQUARE[:2], SQUARE, SQUARE - 5]
    plain = ic.Contours.from_arrays(outlines)
    contours = ic.Contours(plain.x, plain.y, plain.offsets, faults=np.array([0, 0, 0, 0, 0, 10, 0], np.uint8))
    table = intensity(contours, np.ones((20, 20), np.uint16))
    assert table["pixels_measured"].to_pylist() == [None] * 6 + [25]
    assert {column.null_count for column in table.columns} == {6}
    assert intensity(contours.take([]), np.ones((20, 20), np.uint16)).schema == table.schema


def test_threads_do_not_change_the_result():
    mask = np.kron(np.arange(1, 22_501).reshape(150, 150), np.ones((3, 3), int))
    contours, image = trace(mask), noise(mask.shape)
    table = intensity(contours, image, threads=1)
    assert table.equals(intensity(contours, image, threads=3))
    np.testing.assert_allclose(table["c1_mean"], ndimage.mean(image, mask, np.arange(1, 22_501)) / 65_535)


def test_refusals(monkeypatch):
    square = ic.Contours.from_arrays([SQUARE])
    with pytest.raises(ic.InputError, match="channels last"):
        intensity(square, np.zeros((20, 20, 3)))
    with pytest.raises(ic.InputError, match="array of numbers"):
        intensity(square, np.zeros(20))
    with pytest.raises(ic.ParameterError, match="2 distinct names"):
        intensity(square, np.zeros((2, 20, 20)), channel_names=["a", "a"])
    with pytest.raises(ic.ParameterError, match="rim_width"):
        intensity(square, np.zeros((20, 20)), rim_width=np.nan)
    with pytest.raises(ic.InputError, match="without a y"):
        intensity(ic.Contours.from_arrays([SQUARE], {"other_rings": [[[1.0, 2, 3]]]}), np.zeros((20, 20)))
    monkeypatch.setattr(zones, "_FIRST_ROOM", 4)
    monkeypatch.setattr(zones, "MAX_CROSSINGS", 4)
    with pytest.raises(ic.InputError, match="over 4 times"):
        intensity(square, np.zeros((20, 20)))
