"""Large masks are read a band of rows at a time. Here every mask counts as large."""

import h5py
import numpy as np
import pytest
import tifffile
from skimage.segmentation import expand_labels

import invasion_core as ic
from invasion_core.imaging import runs
from invasion_core.io.images import masks, model, tiff

LAYOUTS = [
    {},
    {"byteorder": ">"},
    {"imagej": True},
    {"rowsperstrip": 7, "compression": "zlib", "predictor": True},
    {"tile": (32, 48), "compression": "zstd"},
    {"tile": (16, 16), "ome": True},
]


def labels(shape):
    rng = np.random.default_rng(1)
    seeds = np.zeros(shape, np.uint16)
    seeds.flat[rng.choice(seeds.size, 40, replace=False)] = np.arange(1, 41)
    return expand_labels(seeds, 9)


@pytest.fixture
def in_bands(monkeypatch):
    def switch():
        monkeypatch.setattr(tiff, "_MOST_PIXELS_AT_ONCE", 0)
        monkeypatch.setattr(masks, "BAND_PIXELS", 300)
        monkeypatch.setattr(runs, "BAND_PIXELS", 300)

    return switch


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
@pytest.mark.parametrize("shape", [(101, 130), (2, 101, 130), (2, 2, 70, 90)])
def test_bands_give_the_rows_of_the_whole_image(tmp_path, in_bands, monkeypatch, layout, shape):
    tifffile.imwrite(tmp_path / "m.tif", labels(shape), photometric="minisblack", **layout)
    whole, pixels = ic.read_mask(tmp_path / "m.tif"), ic.read_image(tmp_path / "m.tif").data
    in_bands()
    np.testing.assert_array_equal(ic.read_image(tmp_path / "m.tif").data, pixels)
    # No plane may now be held whole.
    monkeypatch.setattr(model, "MAX_PIXELS", 70 * 90 - 1)
    assert ic.read_mask(tmp_path / "m.tif").to_table() == whole.to_table()
    assert sum(whole.attributes["n_pixels"].to_pylist()) == np.count_nonzero(pixels)


def test_one_bit_masks_and_hdf5(tmp_path, in_bands):
    image = labels((101, 130))
    tifffile.imwrite(tmp_path / "m.tif", image % 2 > 0, tile=(32, 32))
    with h5py.File(tmp_path / "m.h5", "w") as file:
        file.create_dataset("mask", data=image, chunks=(16, 16))
    whole = [ic.read_mask(tmp_path / name).to_table() for name in ("m.tif", "m.h5")]
    in_bands()
    assert [ic.read_mask(tmp_path / name).to_table() for name in ("m.tif", "m.h5")] == whole


@pytest.mark.parametrize("layout", [{}, {"tile": (32, 32)}, {"tile": (32, 32), "compression": "zlib"}], ids=str)
def test_a_file_that_is_cut_short_is_refused(tmp_path, in_bands, layout):
    tifffile.imwrite(tmp_path / "m.tif", labels((101, 130)), **layout)
    content = (tmp_path / "m.tif").read_bytes()
    (tmp_path / "m.tif").write_bytes(content[: len(content) * 3 // 4])
    in_bands()
    with pytest.raises(ic.InputError, match=r"damaged|cut short"):
        ic.read_mask(tmp_path / "m.tif")
