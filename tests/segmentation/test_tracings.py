"""Tracings meet their images and tumors, and bad ones are refused, all before any network is needed."""

import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tifffile
from PIL import Image
from roifile import ImagejRoi

import invasion_core as ic
from invasion_core.imaging.segmentation.found import as_picture
from invasion_core.io.outlines.options import ReadOptions
from invasion_core.pipeline.segmentation import training
from invasion_core.pipeline.segmentation.tracings import read_tracings
from invasion_core.tables.object_rules import ObjectRules
from tests.refusals import refusal

SQUARE = np.array([(10.0, 20), (30, 20), (30, 40), (10, 40)])
NAMES = ["A_1", "A_2", "B_1", "C_1"]
TRAIN = "segment train t.parquet --image images -o model.safetensors"


def noise(seed, *planes):
    return np.random.default_rng(seed).integers(0, 255, (*planes, 50, 60), np.uint8)


def write_table(outlines=(SQUARE,) * 4, names=NAMES, **columns):
    labels = pa.table({"image_name": [f"{name}.tif" for name in names], **columns})
    pq.write_table(ic.Contours.from_arrays(outlines, labels).to_table(), "t.parquet")


def read(source="t.parquet", by=None, channel=None, each_plane=False, image="images", **reading):
    return read_tracings(
        [source], ReadOptions(image=image, **reading), ObjectRules(each_plane=each_plane), by=by, channel=channel
    )


def units(tracings):
    return [tracings.unit_names[unit] for unit in tracings.units]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("images").mkdir()
    for seed, name in enumerate(NAMES):
        tifffile.imwrite(f"images/{name}.tif", noise(seed))
    write_table()


def test_rows_in_any_order_meet_their_images():
    write_table([SQUARE + shift for shift in range(3)], ["B_1", "A_1", "B_1"])
    tracings = read()
    assert (tracings.column, units(tracings)) == (None, ["B_1.tif", "A_1.tif"])
    np.testing.assert_array_equal([image.read() for image in tracings.images], [noise(2), noise(0)])
    np.testing.assert_array_equal(tracings.images[0].tracings, [SQUARE, SQUARE + 2])


@pytest.mark.parametrize("column", ["Tumor ID", "patient", "mouse"])
def test_a_column_names_the_tumors(column):
    write_table(**{column: list("AABC")})
    assert (read().column, units(read())) == (column, list("AABC"))
    assert len(set(units(read(by="image_file")))) == 4


def test_the_pattern_fits_files_of_tracings_or_else_their_images():
    Path("rois").mkdir()
    for name in NAMES:
        ImagejRoi.frompoints(SQUARE).tofile(f"rois/{name}.roi")
    Path("sheet.csv").write_text("dish,donor\nA,x\nB,y\nC,x\n")
    shutil.copy("t.parquet", "all_tracings.parquet")
    for source in "rois", "all_tracings.parquet":
        assert units(read(source, pattern="{tumor}_{n}")) == list("AABC")
        assert units(read(source, pattern="{dish}_{n}", metadata="sheet.csv")) == list("xxyx")


def test_with_one_tumor_images_are_held_out_and_the_summary_says_so():
    write_table(tumor=list("AAAA"))
    tracings = read()
    assert tracings.column is None and len(set(tracings.units)) == 4
    assert "no second group" in tracings.notes[0]


@pytest.mark.parametrize(
    ("outline", "columns"),
    [(SQUARE * (0.5, 0.25), {}), (SQUARE, {"calibration_x": [0.5], "calibration_y": [0.25]})],
)
def test_calibrated_tracings_are_in_pixels(outline, columns):
    tifffile.imwrite("images/A_1.tif", noise(0), imagej=True, resolution=(2, 4), metadata={"unit": "um"})
    write_table([outline], ["A_1"], unit=["um"], **columns)
    np.testing.assert_allclose(read().images[0].tracings[0], SQUARE)


def test_times_are_pictures_of_their_own_but_held_out_together():
    tifffile.imwrite("images/A_1.tif", noise(0, 3), imagej=True, metadata={"axes": "TYX"})
    write_table([SQUARE, SQUARE + 1], ["A_1"] * 2, t=[2, 0])
    tracings = read()
    assert units(tracings) == ["A_1.tif"] * 2
    np.testing.assert_array_equal([image.read() for image in tracings.images], noise(0, 3)[[0, 2]])
    np.testing.assert_array_equal([image.tracings[0] for image in tracings.images], [SQUARE + 1, SQUARE])


@pytest.mark.parametrize(
    ("pixels", "axes", "channel"),
    [
        (np.moveaxis(noise(0, 3), 0, -1), "YXS", None),
        (noise(0, 2), "CYX", "2"),
        (noise(0, 4), "ZYX", None),
        (noise(0, 4, 2), "ZCYX", "1"),
    ],
)
def test_the_picture_is_the_one_that_is_segmented(pixels, axes, channel, monkeypatch):
    # Noise would be taken for an empty image, and never reach the model.
    monkeypatch.setattr("invasion_core.imaging.segmentation.outlining.is_blank", lambda plane: False)
    tifffile.imwrite("images/A_1.tif", pixels, imagej=True, metadata={"axes": axes})
    write_table([SQUARE], ["A_1"])
    seen = []
    model = SimpleNamespace(find=lambda picture, _: seen.append(picture) or [])
    ic.segment(pixels.take(int(channel) - 1, axes.index("C")) if channel else pixels, model=model)
    np.testing.assert_array_equal([as_picture(image.read()) for image in read(channel=channel).images], seen)


def test_slices_are_projected_unless_they_might_be_times():
    write_table([SQUARE, SQUARE + 15], ["A_1"] * 2, z=[0, 4])
    tifffile.imwrite("images/A_1.tif", noise(0, 5), imagej=True, metadata={"axes": "ZYX"})
    assert [len(image.tracings) for image in read().images] == [2]
    tifffile.imwrite("images/A_1.tif", noise(0, 5))
    with pytest.raises(ic.InputError, match="slices or times"):
        read()
    np.testing.assert_array_equal([image.read() for image in read(each_plane=True).images], noise(0, 5)[[0, 4]])


def test_tiffs_may_hold_their_own_tracings(caplog):
    for seed, name in enumerate(NAMES[:3]):
        overlay = {"Overlays": [ImagejRoi.frompoints(SQUARE + seed).tobytes()], "unit": "um"}
        tifffile.imwrite(f"images/{name}.tif", noise(seed), imagej=True, resolution=(2, 2), metadata=overlay)
    tracings = read("images", pattern="{tumor}_{n}")
    assert units(tracings) == list("AAB") and "1 image without an overlay" in caplog.text
    np.testing.assert_array_equal(tracings.images[2].tracings, [SQUARE + 2])
    np.testing.assert_array_equal(tracings.images[2].read(), noise(2))


def test_found_outlines_can_be_trained_on():
    y, x = np.ogrid[:100, :100]
    for name, radius in zip(NAMES, (20, 25, 30, 0), strict=True):
        tifffile.imwrite(f"images/{name}.tif", np.uint8(200) * (np.hypot(x - 50, y - 50) < radius))
    ic.segment_images("images", "found.parquet", light="fluorescence", pattern="{tumor}_{n}")
    tracings = read("found.parquet")
    assert units(tracings) == list("AAB") and "Left out 1 tracing" in tracings.notes[0]


def test_a_mask_of_another_size_is_refused():
    Image.fromarray(np.pad(np.full((20, 20), 255, np.uint8), 5)).save("A_1_mask.png")
    with pytest.raises(ic.InputError, match="the mask was 30 x 30"):
        read("A_1_mask.png")


def test_specks_of_a_mask_and_points_are_left_out_and_counted():
    mask = np.zeros((50, 60), np.uint8)
    mask[10:40, 10:40] = mask[2, 50] = 255
    Image.fromarray(mask).save("A_1_mask.png")
    tracings = read("A_1_mask.png")
    assert len(tracings.images[0].tracings) == 1 and "1 tracing of debris" in tracings.notes[0]
    write_table([SQUARE, SQUARE[:1]], ["A_1", "A_2"])
    assert len(read().images) == 1 and read().notes == ["Left out 1 tracing without a closed outline."]


@pytest.mark.parametrize(
    ("table", "more", "words"),
    [
        (
            {"names": ["A_1"] * 4},
            "",
            "too few to hold any out. Trace another, or train with no validation by --holdout 0",
        ),
        ({"tumor": list("AAAA")}, "--by tumor", "too few to hold any out"),
        ({"tumor": ["A", "A", "B", None]}, "", "1 tracing has no 'tumor', as in images"),
        ({"names": ["A_1", "A_1", "B_1", "C_1"], "tumor": list("ABCD")}, "", "A_1.tif: its tracings differ in 'tumor'"),
        ({"outlines": [SQUARE] * 3 + [SQUARE * 4]}, "", "C_1.tif: a tracing round x = 80, y = 120 lies outside"),
        ({"outlines": [SQUARE] * 2, "names": NAMES[:2]}, "", "1 tracing would be left to train on"),
        ({"outlines": [SQUARE[:2]] * 4}, "", "4 without a closed outline"),
        ({"outlines": [], "names": []}, "", "t.parquet"),
        ({"names": [*NAMES[:3], "D_1"]}, "", "'D_1.tif', which is not under --image"),
        ({}, "--pattern {tumor}-{n}", "A_1.tif: its name does not match"),
        ({}, "--by dish", "no column 'dish'"),
        ({}, "--holdout 0.9", "--holdout is a share"),
        ({}, "--holdout nan", "--holdout is a share"),
        ({}, "--holdout 0 --plot p.png", "there are none"),
        ({}, "--plot p.doc", ".pdf, .png or .svg"),
        ({}, "--plot t.parquet/p.png", "cannot write"),
        ({}, "-o model.pt", "must end in .safetensors"),
    ],
)
def test_refusals(cli, table, more, words):
    write_table(**table)
    assert words in refusal(cli, f"{TRAIN} {more}")


def test_the_plot_never_replaces_an_image(cli, monkeypatch):
    monkeypatch.delattr(training, "train")
    Path("images/A_1.tif").unlink()
    Image.fromarray(noise(0)).save("images/A_1.png")
    assert "is an input" in refusal(cli, f"{TRAIN} --plot images/A_1.png")


def test_without_the_extra(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert 'pip install ".[segment]"' in refusal(cli, TRAIN)


@pytest.mark.realdata
def test_the_studys_tracings(real_data):
    folder = real_data / "images"
    tracings = read(folder / "dic.json", image=folder / "dic", pattern="{tumor}_Tumor_*")
    files = sorted((folder / "dic").iterdir())
    assert [image.name for image in tracings.images] == list(map(str, files))
    assert units(tracings) == [file.name[:6] for file in files]
