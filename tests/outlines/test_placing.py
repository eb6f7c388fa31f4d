"""Outlines are measured in the right image, plane and unit."""

import json

import numpy as np
import pytest
import roifile
import tifffile

import invasion_core as ic

BOX = [(4, 2), (10, 2), (10, 8), (4, 8)]
LEVELS = np.array([1, 2, 3], "f4")[:, None, None] * np.ones((20, 30), "f4")


def measure(path, image):
    return ic.read_contours(path, image=image).attributes.to_pydict()


def vertex_table(path, header, *outlines):
    rows = [f"c{number},{x},{y}" for number, outline in enumerate(outlines) for x, y in outline]
    path.write_text("\n".join([header, *rows]))
    return path


def test_micrometres_are_converted_or_refused(tmp_path):
    path = vertex_table(tmp_path / "cells.csv", "cell_id,vertex_x,vertex_y", BOX)
    pixels = np.zeros((50, 50), "f4")
    pixels[8:32, 8:20] = 1
    tifffile.imwrite(tmp_path / "a.ome.tif", pixels, metadata={"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.25})
    tifffile.imwrite(tmp_path / "bare.tif", pixels)
    for outlines in (path, ic.convert(path, tmp_path / "cells.parquet").output):
        found = measure(outlines, tmp_path / "a.ome.tif")
        assert (found["c1_mean"], found["pixels_measured"]) == ([1], [288])
    with pytest.raises(ic.InputError, match="micrometres"):
        measure(path, tmp_path / "bare.tif")


@pytest.mark.parametrize("converted", [False, True])
def test_outlines_outside_their_image(tmp_path, converted):
    tifffile.imwrite(tmp_path / "a.tif", LEVELS[0])

    def run(*outlines):
        path = vertex_table(tmp_path / "a.csv", "id,x,y", *outlines)
        path = ic.convert(path, tmp_path / "a.parquet").output if converted else path
        return ic.batch(path, image=tmp_path / "a.tif")

    assert "1 outline covers no pixel" in run(BOX, np.add(BOX, 100)).notes[0]
    with pytest.raises(ic.InputError, match="none of its outlines covers"):
        run(np.add(BOX, 100))


def test_naparis_pixel_centres_and_planes(tmp_path):
    stack = np.zeros((3, 20, 30), "f4")
    stack[2, 2:8, 4:10] = 1
    tifffile.imwrite(tmp_path / "a.tif", stack, imagej=True, metadata={"axes": "TYX"})
    rows = [f"0,polygon,2.0,{y - 0.6},{x - 0.6}" for x, y in BOX]
    (tmp_path / "a.csv").write_text("\n".join(["index,shape-type,axis-0,axis-1,axis-2", *rows]))
    found = measure(tmp_path / "a.csv", tmp_path / "a.tif")
    assert (found["t"], found["c1_mean"], found["pixels_measured"]) == ([2], [1], [36])


@pytest.mark.parametrize(
    ("axes", "column", "means"), [("ZYX", "z", [3, 1]), ("TYX", "t", [3, 1]), ("CYX", "roi_channel", [1, 1])]
)
def test_the_image_says_what_a_position_counts(tmp_path, axes, column, means):
    roifile.roiwrite(tmp_path / "a.zip", [roifile.ImagejRoi.frompoints(BOX, position=n, name=str(n)) for n in (2, 0)])
    tifffile.imwrite(tmp_path / "a.tif", LEVELS, imagej=True, metadata={"axes": axes})
    found = measure(tmp_path / "a.zip", tmp_path / "a.tif")
    assert (found[column], found["c1_mean"]) == ([2, 0], means)
    assert found.keys() & {"z", "t", "roi_channel"} == {column}


def test_qupaths_first_plane_and_children(tmp_path):
    def feature(name, children=(), **plane):
        geometry = {"type": "Polygon", "coordinates": [BOX]} | ({"plane": plane} if plane else {})
        return {"id": name, "geometry": geometry, "properties": {"objectType": "cell", "childObjects": children}}

    tifffile.imwrite(tmp_path / "a.tif", LEVELS, imagej=True, metadata={"axes": "ZYX"})
    (tmp_path / "a.geojson").write_text(json.dumps([feature("a", [feature("b", [feature("c")])]), feature("d", z=2)]))
    found = measure(tmp_path / "a.geojson", tmp_path / "a.tif")
    assert (found["parent_id"], found["z"], found["c1_mean"]) == ([None, "a", "b", None], [0, 0, 0, 2], [1, 1, 1, 3])
    (tmp_path / "a.geojson").write_text(json.dumps(feature("a")))
    assert measure(tmp_path / "a.geojson", tmp_path / "a.tif")["c1_mean"] == [1]


def test_coco_rows_find_their_own_images(tmp_path):
    folder, names = tmp_path / "in", ["p1/a.jpg", "p2\\a.jpg", "seg_b.jpg"]
    for name, level in zip(["p1/a.tif", "p2/a.tif", "seg_b.tif"], LEVELS, strict=True):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(folder / name, level)
    document = {
        "images": [{"id": number, "file_name": name} for number, name in enumerate(names)],
        "annotations": [{"image_id": number, "segmentation": [np.ravel(BOX).tolist()]} for number in (2, 0, 1, 0)],
    }
    path = folder / "_annotations.coco.json"
    path.write_text(json.dumps(document))
    (folder / "plate.csv").write_text("well,drug\nA1,x\n")
    for outlines in (folder, ic.convert(path, tmp_path / "a.parquet").output):
        assert measure(outlines, folder)["c1_mean"] == [3, 1, 2, 1]
    (folder / "p2/a.tif").unlink()
    with pytest.raises(ic.InputError, match="would be one file"):
        measure(path, folder)
    (folder / "seg_b.tif").unlink()
    with pytest.raises(ic.InputError, match=r"seg_b\.jpg"):
        measure(path, folder)
