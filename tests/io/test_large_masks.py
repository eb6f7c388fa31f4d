"""Large masks are read a band of rows at a time. Here every mask counts as large."""

import h5py
import numpy as np
import pyarrow.parquet as pq
import pytest
import tifffile
from PIL import Image
from scipy.ndimage import gaussian_filter
from skimage.segmentation import expand_labels

import invasion_core as ic
from invasion_core.imaging import runs, slides
from invasion_core.io.images import masks, model, tiff
from invasion_core.io.outlines import masks as outline_masks, plan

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


def test_one_bit_masks_in_fax_compression(tmp_path, in_bands):
    picture = Image.fromarray(labels((101, 130)) % 4 == 1)
    picture.save(tmp_path / "m.tif", compression="tiff_ccitt", tiffinfo={262: 0, 278: 4})
    whole = ic.read_mask(tmp_path / "m.tif").to_table()
    in_bands()
    assert ic.read_mask(tmp_path / "m.tif").to_table() == whole


@pytest.mark.parametrize("layout", [{}, {"tile": (32, 32)}, {"tile": (32, 32), "compression": "zlib"}], ids=str)
def test_a_file_that_is_cut_short_is_refused(tmp_path, in_bands, layout):
    tifffile.imwrite(tmp_path / "m.tif", labels((101, 130)), **layout)
    content = (tmp_path / "m.tif").read_bytes()
    (tmp_path / "m.tif").write_bytes(content[: len(content) * 3 // 4])
    in_bands()
    with pytest.raises(ic.InputError, match=r"damaged|cut short"):
        ic.read_mask(tmp_path / "m.tif")


def scenes():
    """Masks by name, and whether their windows tell all that is needed."""
    rng, cells = np.random.default_rng(2), labels((101, 130))
    tangled = (gaussian_filter(rng.normal(size=cells.shape), 1.5) > 0.05).astype(np.uint8)
    tangled[[0, -1]] = tangled[:, [0, -1]] = 0
    long_edges = np.zeros((300, 40_000), np.uint8)
    long_edges[3:290, 5:39_000], long_edges[20:200, 300:20_000], long_edges[30:40, 400:500] = 1, 0, 2
    return {
        "labels": (cells, True),
        "floats": (np.where(cells, cells, np.nan).astype(np.float32), True),
        "confluent": (expand_labels(cells, 200), True),
        "classes": (np.where(cells, cells % 3 + 1, 0).astype(np.uint8), True),
        "binary, with holes": (255 * tangled, True),
        "labels in pieces": (tangled * expand_labels(cells, 200), True),
        "long edges": (long_edges, True),
        "inverted": (255 - 255 * tangled, False),
        "another background": (np.where(tangled, 1 + cells % 2, 7).astype(np.uint8), False),
        "negative background": (np.where(tangled, cells.astype(np.int16) + 1, -1), False),
        "grey edges": (gaussian_filter(255 * (cells > 0).astype(np.uint8), 0.7), False),
        "photograph": (rng.integers(0, 200, cells.shape, np.uint8), False),
        "empty": (0 * cells, False),
    }


def outcome(read):
    try:
        return read().to_table()
    except ic.InputError as error:
        return str(error)


@pytest.fixture
def in_windows(in_bands, monkeypatch):
    def switch():
        in_bands()
        monkeypatch.setattr(masks, "_MOST_RUNS_AT_ONCE", 50)
        monkeypatch.setattr(slides, "WINDOW_RUNS", 40)
        monkeypatch.setattr(outline_masks, "_BATCH_RINGS", 4)
        monkeypatch.setattr(plan, "_STREAMED_BYTES", 0)

    return switch


@pytest.mark.parametrize("kind", ["auto", "labels", "pieces", "binary"])
@pytest.mark.parametrize("name", scenes())
def test_windows_give_the_rows_or_the_refusal_of_the_whole_image(tmp_path, in_windows, monkeypatch, name, kind):
    (image, is_plain), path = scenes()[name], tmp_path / "m.tif"
    tifffile.imwrite(path, image, rowsperstrip=3, compression="zstd")
    readers = [lambda: ic.read_mask(path, kind=kind), lambda: ic.read_contours(path, mask_kind=kind)]
    whole = list(map(outcome, readers))
    in_windows()
    if is_plain and kind != "binary":
        monkeypatch.delattr(masks, "trace_planes")
    assert list(map(outcome, readers)) == whole


@pytest.mark.parametrize("output", ["scores.parquet", "scores/"])
def test_a_slide_is_scored_in_batches_and_judged_whole(tmp_path, in_windows, output):
    image = np.zeros((200, 130), np.uint8)
    image[2:40:4, 2:100:4] = image[100:190, 10:100] = 255
    tifffile.imwrite(tmp_path / "m.tif", image, tile=(16, 16))
    ic.batch(tmp_path / "m.tif", tmp_path / "whole.parquet")
    in_windows()
    assert len(list(outline_masks.stream_mask(tmp_path / "m.tif", "auto"))) == 63
    ic.batch(tmp_path / "m.tif", f"{tmp_path}/{output}")
    scores = pq.read_table(tmp_path / output)
    assert scores["left_out"].to_pylist() == ["debris"] * 250 + [None]
    assert scores.to_pandas().equals(pq.read_table(tmp_path / "whole.parquet").to_pandas())
