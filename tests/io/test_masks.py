import subprocess
import sys

import numpy as np
import pytest
import tifffile
from PIL import Image as Pillow
from scipy import ndimage

import invasion_core as ic
from invasion_core.io.outlines.masks import read_mask

LABELS = np.zeros((20, 30), np.uint8)
LABELS[:3, :3], LABELS[5:10, 5:10], LABELS[12:16, 20:24] = 1, 2, 3
OBJECTS, SIZES = LABELS > 0, [9, 25, 16]


@pytest.fixture
def read(tmp_path):
    def write_and_read(data, suffix="tif", kind="auto", **options):
        path = tmp_path / f"mask.{suffix}"
        if suffix == "tif":
            tifffile.imwrite(path, data, **options)
        else:
            Pillow.fromarray(data).save(path, **options)
        return read_mask(path, kind=kind).attributes.to_pydict()

    return write_and_read


@pytest.mark.parametrize(
    ("background", "foreground", "dtype"),
    [
        (0, 1, "u1"),
        (0, 255, "u1"),
        (0, 128, "u1"),
        (0, 255, "f4"),
        (0, 65_535, "u2"),
        (0, -1, "i2"),
        (-1, 1, "i2"),
        (0, 0.5, "f4"),
        (np.nan, 1, "f4"),
        (1, 2, "u1"),
        (2, 1, "u1"),
        (255, 0, "u1"),
        (1, 0, "u2"),
        (False, True, "?"),
        (True, False, "?"),
    ],
)
def test_every_kind_of_binary_mask(read, background, foreground, dtype):
    rows = read(np.where(OBJECTS, foreground, background).astype(dtype))
    assert (rows["label"], rows["n_pixels"], rows["touches_border"]) == ([1, 2, 3], SIZES, [True, False, False])
    assert ("inverted" in rows) == (background > foreground >= 0)
    assert not {"t", "z", "channel", "unit", "calibration_x"} & set(rows)


def test_imagej_inverting_lut(read):
    assert read(OBJECTS * np.uint8(255), photometric="miniswhite")["n_pixels"] == SIZES
    assert read(LABELS, photometric="miniswhite")["n_pixels"] == SIZES


@pytest.mark.parametrize("suffix", ["png", "tiff"])
def test_one_bit(read, suffix):
    rows = read(OBJECTS, suffix)
    assert (rows["n_pixels"], "inverted" in rows) == (SIZES, False)


def test_one_bit_min_is_white_has_white_objects(read):
    assert read(~OBJECTS, kind="binary", photometric="miniswhite", metadata=None)["n_pixels"] == SIZES


def test_crowded_masks_are_not_taken_for_inverted(read):
    monolayer = np.full((30, 30), 255, np.uint8)
    monolayer[[10, 20]] = monolayer[:, [10, 20]] = 0
    assert len(read(monolayer)["label"]) == 9
    overflowing = np.hypot(*(np.indices((60, 60)) - 29.5)) < 38
    assert read(overflowing)["n_pixels"] == [overflowing.sum()]
    assert read(np.repeat([[1, 2]], 5, axis=0).astype(np.uint8))["n_pixels"] == [5, 5]


def test_one_label_in_pieces(read):
    rows = read(OBJECTS * np.uint16(7))
    assert [rows[name] for name in ("label", "n_parts", "net_area", "other_area")] == [[7], [3], [25], [25]]


def test_kind_overrides_every_guess(read):
    assert read(OBJECTS * np.uint16(7), kind="binary")["n_pixels"] == SIZES
    assert read(OBJECTS * np.uint8(255), kind="labels")["label"] == [255]
    assert read(~OBJECTS, kind="binary")["n_pixels"] == [550]
    assert read(np.array([[1, 2, 0, 2]], np.uint8), kind="pieces")["n_pixels"] == [1, 1, 1]


def test_a_stack_is_binary_or_labels_as_a_whole(read):
    rows = read(np.stack([OBJECTS, 0 * LABELS, LABELS]), photometric="minisblack")
    assert (rows["z"], rows["label"], rows["n_parts"]) == ([0, 2, 2, 2], [1, 1, 2, 3], [3, 1, 1, 1])


def test_planes_that_tifffile_stored_as_colours(read):
    rows = read(np.stack([LABELS] * 4), photometric="rgb", planarconfig="separate")
    assert (rows["channel"], rows["n_pixels"]) == (np.repeat(range(4), 3).tolist(), SIZES * 4)


def test_a_calibrated_hyperstack(tmp_path):
    data = np.zeros((2, 1, 2, 20, 30), np.uint8)
    data[1, 0, 0, :10, :10] = 255
    tifffile.imwrite(tmp_path / "m.tif", data, imagej=True, resolution=(2, 1), metadata={"unit": "micron"})
    contours = read_mask(tmp_path / "m.tif")
    (row,) = contours.attributes.to_pylist()
    assert [row.get(name) for name in ("t", "z", "channel")] == [1, None, 0]
    assert [row[name] for name in ("calibration_x", "calibration_y", "unit")] == [0.5, 1, "um"]
    assert contours[0].tolist() == [[0, 0], [10, 0], [10, 10], [0, 10]]


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize(
    "colours",
    [
        [(0, 0, 0), (255, 0, 0), (0, 255, 0), (0, 0, 255)],
        [(0, 0, 0), (255, 0, 0), (0, 255, 0), (255, 0, 0)],
        [(0, 0, 0)] + [(255, 0, 0)] * 3,
        [(0, 0, 0)] + [(255, 255, 255)] * 3,
        [(255, 255, 255), (0, 0, 0), (0, 255, 0), (0, 0, 255)],
        [(68, 1, 84, 255)] + [(253, 231, 36, 255)] * 3,
        [(255, 255, 255, 0)] + [(0, 0, 0, 255)] * 3,
        [(255, 255, 255, 0), (0, 0, 0, 255), (9, 0, 0, 255), (0, 9, 0, 255)],
        [(9, 9, 9, 0), (1, 1, 1, 255), (2, 2, 2, 255), (3, 3, 3, 128)],
    ],
)
def test_colour_coded(read, suffix, colours):
    rows = read(np.array(colours, np.uint8)[LABELS], suffix)
    assert (rows["label"], rows["n_pixels"], "channel" in rows) == ([1, 2, 3], SIZES, False)


def photographs():
    rng = np.random.default_rng(0)
    blob = 200 * np.exp(-(np.hypot(*(np.indices((200, 200)) - 100)) ** 2) / 2000)
    noisy = rng.poisson(blob + 3).clip(0, 255).astype(np.uint8)
    return {
        "smooth": blob.astype(np.uint8),
        "noisy": noisy,
        "enlarged": np.kron(noisy[50:150, 50:150], np.ones((12, 12), np.uint8)),
        "16-bit": rng.integers(0, 65_535, (64, 64), np.uint16),
        "colour": np.dstack([noisy, noisy.T, noisy[::-1]]),
        "float": blob.astype(np.float32) / 200,
        "blurred": ndimage.gaussian_filter(255.0 * (blob > 150), 5).round().astype(np.uint8),
    }


@pytest.mark.parametrize("name", photographs())
def test_photographs_are_refused(read, name):
    with pytest.raises(ic.InputError, match=r"mask\.tif: .*Threshold or segment it first"):
        read(photographs()[name])


def test_a_large_image_is_judged_by_a_band_first(read, monkeypatch):
    monkeypatch.setattr("invasion_core.imaging.mask_values._SAMPLED_RUNS", 2000)
    with pytest.raises(ic.InputError, match=r"lie in [12],\d{3} thin"):
        read(photographs()["noisy"])
    tiles = np.kron(np.arange(1, 10_001).reshape(100, 100), np.ones((4, 4), int)).astype(np.uint16)
    assert read(tiles)["n_pixels"] == [16] * 10_000


def test_dense_and_speckled_labels_are_not(read):
    tiles = np.kron(np.arange(1, 2501).reshape(50, 50), np.ones((2, 2), int)).astype(np.uint16)
    assert len(read(tiles)["label"]) == 2500
    rng = np.random.default_rng(0)
    cells = np.kron(np.arange(1, 101).reshape(10, 10), np.ones((30, 30), int)).astype(np.uint16)
    cells[rng.random(cells.shape) < 0.01] = 0
    assert len(read(cells)["label"]) == 100


def test_jpeg_is_refused(read):
    with pytest.raises(ic.InputError, match="JPEG compression"):
        read(LABELS, "jpg")


def test_pandas_is_not_imported(tmp_path):
    paths = [tmp_path / "plane.tif", tmp_path / "stack.tif"]
    tifffile.imwrite(paths[0], LABELS)
    tifffile.imwrite(paths[1], np.stack([LABELS] * 2))
    code = (
        "import sys; from invasion_core.io import images; from invasion_core.io.outlines import masks;"
        "path = sys.argv[1];"
        "images.measure_image(masks.read_mask(path), path); masks.read_mask(sys.argv[2]);"
        "print('pandas' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code, *paths], text=True).strip() == "False"


@pytest.mark.realdata
@pytest.mark.parametrize(
    ("name", "n_rows", "n_parts"),
    [
        ("masks/molexp_BIDcell_segmask.tif", 88, 92),
        ("masks/molexp_cosmx_CellLabels_F001.tif", 58, 59),
        ("masks/morgana_mask.tif", 1, 1),
        ("masks/pylmd_cp_masks.png", 503, 510),
        ("masks/stardist_mask2d.tif", 125, 125),
        ("spheroid/mungai_2_day0_mask.tif", 1, 1),
        ("spheroid/mungai_2_day2_mask.tif", 90, 90),
    ],
)
def test_real_masks(real_data, name, n_rows, n_parts):
    rows = read_mask(real_data / "formats" / name).attributes.to_pydict()
    labels = np.array(Pillow.open(real_data / "formats" / name)).astype(int)
    labels = ndimage.label(labels, np.ones((3, 3)))[0] if labels.max() == 1 else labels
    ids, counts = np.unique(labels[labels > 0], return_counts=True)
    border = np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])
    assert (len(rows["label"]), sum(rows["n_parts"])) == (n_rows, n_parts)
    assert (rows["label"], rows["n_pixels"]) == (ids.tolist(), counts.tolist())
    assert rows["touches_border"] == np.isin(ids, border).tolist()
    assert not {"unit", "inverted", "z"} & set(rows)


@pytest.mark.realdata
def test_real_min_is_white_masks(real_data):
    folder = real_data / "formats/spheroid"
    assert read_mask(folder / "mungai_2_day0_mask.tif", kind="binary").attributes["n_pixels"].to_pylist() == [18_575]
    assert max(read_mask(folder / "mungai_2_day2_mask.tif").attributes["n_holes"].to_pylist()) == 146


@pytest.mark.realdata
@pytest.mark.parametrize(
    "name", ["masks/stardist_img2d.tif", "spheroid/mungai_2_day0_image.tif", "spheroid/mungai_2_day2_image.tif"]
)
def test_real_photographs(real_data, name):
    with pytest.raises(ic.InputError, match="looks like a photograph"):
        read_mask(real_data / "formats" / name)


def blocks(*values, background=0, dtype="u1"):
    """Separate squares of 100, 121, 144, ... pixels."""
    mask = np.full((30, 20 * len(values) + 10), background, dtype)
    for k, value in enumerate(values):
        mask[5 : 15 + k, 5 + 20 * k : 15 + 21 * k] = value
    return mask


@pytest.mark.parametrize("kind", ["auto", "pieces"])
@pytest.mark.parametrize(
    ("background", "classes"),
    [
        (0, [1, 2, 1, 1]),
        (0, [2, 2, 2, 2]),
        (1, [2, 3, 2, 3]),
        (3, [1, 1, 1, 2]),
        (255, [0, 7, 0, 7]),
        (-1, [0, 1, 2, 3]),
    ],
)
def test_class_maps(read, kind, background, classes):
    rows = read(blocks(*classes, background=background, dtype="i2"), kind=kind)
    assert (rows["class"], rows["n_pixels"]) == (classes, [100, 121, 144, 169])
    assert rows.get("background", [0])[0] == background


def test_two_objects_of_one_class_on_a_background_class(read):
    assert read(blocks(2, 3, 2, background=1))["class"] == [2, 3, 2]


def test_an_id_in_two_large_pieces_stays_one_row_and_is_named(read, caplog):
    assert read(blocks(1, 2, 3, 3))["n_parts"] == [1, 1, 2]
    assert "1 large piece went unscored" in caplog.text


def test_an_offset_background(read):
    mask = blocks(1001, 1005, background=1000, dtype="u2")
    assert read(mask)["label"] == [1001, 1005]
    assert read(mask, kind="binary")["n_pixels"] == [100, 121]
    assert read(mask, kind="labels")["label"] == [1000, 1001, 1005]
    mask[:3, :3], mask[:3, -3:], mask[-3:, :3] = 1007, 1008, 1009
    assert read(mask)["label"] == [1001, 1005, 1007, 1008, 1009]


def test_a_mask_of_one_value_is_empty(read):
    assert read(np.ones((9, 9), np.uint8))["label"] == []


@pytest.mark.parametrize("options", [{}, {"transparency": 1}])
def test_a_palette_whose_background_is_not_first(tmp_path, options):
    picture = Pillow.fromarray(blocks(0, 2, background=1))
    picture.putpalette([200, 0, 0, 255, 255, 255, 0, 0, 0])
    picture.save(tmp_path / "m.png", **options)
    assert read_mask(tmp_path / "m.png").attributes["n_pixels"].to_pylist() == [100, 121]


@pytest.mark.parametrize("kind", ["auto", "binary"])
@pytest.mark.parametrize("scale", [0.3, 0.5, 2.5])
@pytest.mark.parametrize("method", [Pillow.BILINEAR, Pillow.LANCZOS])
def test_grey_edges_are_cut_halfway(read, kind, scale, method):
    disc = np.hypot(*(np.indices((100, 100)) - 47.3)) < 30
    resized = np.array(Pillow.fromarray(disc * np.uint8(255)).resize([int(100 * scale)] * 2, method))
    rows = read(resized, kind=kind)
    assert (rows["n_pixels"], rows["threshold"]) == ([pytest.approx(disc.sum() * scale**2, rel=0.02)], [127.5])


@pytest.mark.parametrize("colour", [(255, 0, 0), (128, 128, 128), (0, 0, 0, 255)])
def test_soft_edges_in_other_colours(read, colour):
    disc = ndimage.gaussian_filter(1.0 * (np.hypot(*(np.indices((40, 40)) - 19.3)) < 12), 0.6)
    assert read((disc[..., None] * colour).round().astype(np.uint8), "png")["n_pixels"] == [(disc > 0.5).sum()]


def test_flat_greys_are_labels(read):
    assert read(blocks(1, 128, 255))["label"] == [1, 128, 255]


def discs(*placed):
    y, x = np.indices((150, 210))
    return sum(value * (np.hypot(x - cx, y - cy) < radius) for value, cx, cy, radius in placed).astype(np.uint8)


def test_two_distant_objects_of_one_class_get_a_row_each(read):
    assert read(discs((1, 40, 40, 22), (1, 120, 45, 12), (2, 170, 105, 13)))["class"] == [1, 1, 2]
    assert read(discs((2, 40, 40, 22), (2, 120, 45, 12)))["class"] == [2, 2]
    assert read(discs((1, 40, 40, 22), (1, 78, 40, 12), (2, 170, 105, 13)))["n_parts"] == [2, 1]


@pytest.mark.parametrize("n_labels", [2, 4])
def test_labels_resized_with_interpolation_are_refused(read, n_labels):
    labels = discs(*[(k + 1, 25 + 50 * k, 60, 20 - 2 * k) for k in range(n_labels)])
    with pytest.raises(ic.InputError, match="nearest neighbour"):
        read(np.array(Pillow.fromarray(labels).resize((420, 300), Pillow.BILINEAR)))


def test_cysts_and_a_class_for_borders_are_no_interpolation(read):
    outer, inner = (discs((1, 40, 40, radius), (1, 120, 45, radius)) for radius in (22, 20))
    assert read(outer + inner)["class"] == [1, 2, 1, 2]
    assert read(outer - inner + discs((1, 60, 110, 15), (2, 170, 105, 13)))["class"] == [1, 1, 2, 1]


@pytest.mark.parametrize(("factor", "method"), [(4, Pillow.BILINEAR), (6, Pillow.BICUBIC), (4, Pillow.LANCZOS)])
def test_a_mask_that_was_enlarged_several_times(read, factor, method):
    mask = discs((255, 60, 60, 30))
    rows = read(np.array(Pillow.fromarray(mask).resize((210 * factor, 150 * factor), method)))
    assert rows["n_pixels"] == pytest.approx([np.count_nonzero(mask) * factor**2], rel=0.005)


def test_an_hdf5_file_with_a_zeroed_tail_is_refused(tmp_path):
    path = tmp_path / "a.h5"
    with pytest.importorskip("h5py").File(path, "w") as file:
        file.create_dataset("exported_data", data=blocks(1, 2)).attrs["axistags"] = '{"axes":[{"key":"y"},{"key":"x"}]}'
    assert len(read_mask(path)) == 2
    content = path.read_bytes()
    path.write_bytes(content[: content.index(b"GCOL") + 40].ljust(len(content), b"\0"))
    with pytest.raises(ic.InputError, match="damaged"):
        read_mask(path)
