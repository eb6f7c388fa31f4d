"""Clicks and boxes in each format reach the segmenter, with their columns."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from roifile import ROI_TYPE, ImagejRoi, roiwrite

import invasion_core as ic
from tests.segmentation.scenes import TWO, lit, save

pytestmark = pytest.mark.usefixtures("folder")

CLICKS = [(40, 50, 40, 50), (115, 70, 115, 70)]
BOXES = [(20, 30, 60, 70), (101, 56, 129, 84)]
MIXED = [CLICKS[0], BOXES[1]]


def points(*places, **more):
    roi = ImagejRoi.frompoints(places, **more)
    roi.roitype = ROI_TYPE.POINT
    return roi


def rectangle(left, top, right, bottom, **more):
    return ImagejRoi(roitype=ROI_TYPE.RECT, left=left, top=top, right=right, bottom=bottom, **more)


def features(*geometries):
    listed = [{"type": "Feature", "geometry": {"type": kind, "coordinates": place}} for kind, place in geometries]
    return {"type": "FeatureCollection", "features": listed}


SQUARE = [[101, 56], [129, 56], [129, 84], [101, 84]]
COCO = {
    "images": [{"id": 7, "file_name": "a.tif"}],
    "annotations": [
        {"id": 1, "image_id": 7, "bbox": [20, 30, 40, 40]},
        {"id": 2, "image_id": 7, "segmentation": [np.ravel(SQUARE).tolist()]},
    ],
}
LABELME = [{"shape_type": "point", "points": [[40, 50]]}, {"shape_type": "rectangle", "points": SQUARE[::2]}]
VIA = [{"name": "point", "cx": 40, "cy": 50}, {"name": "rect", "x": 101, "y": 56, "width": 28, "height": 28}]
VERTICES = "id,x,y\n1,20,30\n1,60,30\n1,60,70\n2,101,56\n2,129,56\n2,129,84\n"
FILES = {
    "a_RoiSet.zip": ([points((40, 50), name="p"), rectangle(*BOXES[1], name="r")], MIXED),
    "a.roi": (points((40, 50), (115, 70)), CLICKS),
    "a.geojson": (features(("Point", [40, 50]), ("Polygon", [SQUARE])), MIXED),
    "a_annotations.geojson": (features(("MultiPoint", [[40, 50], [115, 70]])), CLICKS),
    "coco.json": (COCO, BOXES),
    "labelme.json": ({"imagePath": "a.tif", "shapes": LABELME}, MIXED),
    "via.json": ({"a": {"filename": "a.tif", "regions": [{"shape_attributes": each} for each in VIA]}}, MIXED),
    "a.txt": (f"0 0.25 {50 / 120} 0.25 {40 / 120}\n0 {115 / 160} {70 / 120} 0.175 {28 / 120}\n", BOXES),
    "clicks.csv": ("File,X,Y\na.tif,40,50\na.tif,115,70\n", CLICKS),
    "corners.tsv": ("image\txmin\tymin\txmax\tymax\na\t20\t30\t60\t70\na\t101\t56\t129\t84\n", BOXES),
    "Results.csv": (" ,Label,X,Y,BX,BY,Width,Height\n1,a.tif:r,20,25,10,15,20,20\n2,a.tif,9,9,50.5,28,14,14\n", BOXES),
    "a.csv": ("index,axis-0,axis-1\n0,50,40\n1,70,115\n", CLICKS),
    "a_outlines.csv": (VERTICES, BOXES),
}


@pytest.fixture(autouse=True)
def images(folder):
    save("images/a.tif", lit(), size=0.5)
    save("images/b.tif", lit(), size=0.5)


def write(name, content):
    if name.endswith((".zip", ".roi")):
        roiwrite(name, content)
    else:
        Path(name).write_text(content if isinstance(content, str) else json.dumps(content))


@pytest.mark.parametrize("name", FILES)
def test_every_format(loaded, name):
    content, expected = FILES[name]
    write(name, content)
    result = ic.segment_images("images", prompts=name)
    ((_, network),) = loaded
    np.testing.assert_allclose(network.calls, [expected])
    assert (result.n_images, result.n_organoids) == (1, 2)
    assert f"passed over 1 image without a prompt: {Path('images/b.tif')}" in result.run.notes
    scores = ic.score(ic.read_contours("contours.parquet"))
    np.testing.assert_allclose(scores["area"], np.pi * np.array([10, 7]) ** 2, rtol=0.03)


def test_columns_pass_through_and_every_prompt_is_accounted_for(cli, loaded):
    rows = ["b.tif,007,40,50", "a.tif,008,115,70", "a.tif,009,5,5", "a.tif,010,40,50", "c.tif,011,40,50"]
    write("clicks.csv", "\n".join(["image,organoid,x,y", *rows]))
    printed = cli("segment", "images", "images/a.tif", "images/b.tif", "--prompts", "clicks.csv").stdout
    assert "No outline for 1 prompt" in printed and "4 clicks and 0 boxes" in printed
    assert "left out 1 prompt" in printed and "c.tif" in printed
    ic.batch("contours.parquet", "scores.parquet")
    scores = pd.read_parquet("scores.parquet")
    assert scores.organoid.tolist() == ["008", "009", "010", "007"]
    assert scores.status.tolist() == ["ok", "empty", "ok", "ok"]


def test_prompts_beside_their_images_and_earlier_outlines_as_prompts(loaded):
    write("images/a.zip", [rectangle(*BOXES[0], name="first")])
    write("images/b.zip", [rectangle(*BOXES[1], name="second")])
    for _ in range(2):
        ic.segment_images("images", "images/found.parquet", prompts="images")
    ic.segment_images("images", prompts="images/found.parquet")
    scores = ic.score(ic.read_contours("contours.parquet")).to_pandas()
    assert scores.name.tolist() == ["first", "second"]
    np.testing.assert_allclose(scores.centroid_x, [20, 57.5], atol=0.1)


def test_an_overlay_inside_the_image(loaded):
    tifffile.imwrite("c.tif", lit(), imagej=True, metadata={"Overlays": [rectangle(*BOXES[1]).tobytes()]})
    ic.segment_images("c.tif", prompts="c.tif")
    assert loaded[0][1].calls == [BOXES[1:]]


def test_a_prompt_is_of_its_own_time_or_of_all(loaded):
    save("movie.tif", np.stack([lit(TWO, seed=seed) for seed in range(2)]), "TYX")
    write("RoiSet.zip", [rectangle(*BOXES[0], name="always"), rectangle(*BOXES[1], name="later", position=2)])
    ic.segment_images("movie.tif", prompts="RoiSet.zip")
    table = pd.read_parquet("contours.parquet")
    assert table[["t", "name"]].to_numpy().tolist() == [[0, "always"], [1, "always"], [1, "later"]]
    assert "z" not in table


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.csv", "x,y\n400,50\n", "outside the image"),
        ("a.csv", "x,y\n40,\n", "no coordinates"),
        ("other.csv", "x,y\n40,50\n", "none of the prompts goes with an image"),
        ("a.geojson", features(("LineString", [[1, 2], [3, 4]])), "without a point or an area"),
        ("a.geojson", features(("Point", ["left"])), "not a valid point"),
    ],
)
def test_bad_prompts(loaded, name, content, words):
    write(name, content)
    with pytest.raises(ic.InputError, match=words):
        ic.segment_images("images", prompts=name)
    assert not Path("contours.parquet").exists()
