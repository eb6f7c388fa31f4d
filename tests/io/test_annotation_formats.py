"""COCO's masks, labelme, VIA, YOLO, ImageJ's overlays and Cellpose's ROIs."""

import base64
import contextlib
import csv
import io
import itertools
import json

import cv2
import numpy as np
import pyarrow as pa
import pytest
import roifile
import shapely
import tifffile
from hypothesis import given, strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image

import invasion_core as ic
from invasion_core.io.outlines import coco, records, yolo
from invasion_core.io.outlines.json_outlines import read_json

TRIANGLE = [[5, 5], [35, 5], [5, 25]]


def scores(path, content=None, **options):
    if content is not None:
        path.write_text(content if isinstance(content, str) else json.dumps(content))
    return ic.score(ic.read_contours(path, **options)).to_pydict()


def run_lengths(mask):
    return [0] * int(mask[0, 0]) + [len(list(run)) for _, run in itertools.groupby(mask.ravel("F"))]


def packed(counts):
    text = ""
    for index, count in enumerate(counts):
        rest, more = count - counts[index - 2] if index > 2 else count, True
        while more:
            rest, low = divmod(rest, 32)
            more = rest != (-1 if low >= 16 else 0)
            text += chr(48 + low + 32 * more)
    return text


@given(arrays(np.bool_, array_shapes(min_dims=2, max_dims=2, max_side=9), fill=st.nothing()), st.booleans())
def test_a_run_length_mask_is_its_pixels(small, margin):
    mask = np.pad(small, ((70, 3), (2, 40))) if margin else small
    expected = ic.imaging.trace(mask, kind="binary")
    for counts in (run_lengths(mask), packed(run_lengths(mask))):
        document = [{"segmentation": {"size": mask.shape, "counts": counts}}]
        (record,) = read_json(json.dumps(document).encode(), None)
        assert [part[0].tolist() for part in record.parts] == [outline.tolist() for outline in expected]
        assert sum(shapely.Polygon(part[0], part[1:]).area for part in record.parts) == mask.sum()


def test_what_sam_writes_for_one_image(tmp_path):
    mask = {"size": [6, 5], "counts": packed([7, 3, 3, 3, 14])}
    document = {"image": {"file_name": "a.jpg"}, "annotations": [{"segmentation": mask, "predicted_iou": 0.9}]}
    found = scores(tmp_path / "a.json", document)
    assert [found[name] for name in ("image_name", "polygon_area", "predicted_iou")] == [["a.jpg"], [6], [0.9]]
    assert found["smoothed"] == [True]


@pytest.mark.parametrize(
    ("mask", "cause"),
    [
        ({"size": [4, 4], "counts": [3, 4]}, "do not add up"),
        ({"size": [4, 4], "counts": "~"}, "not valid COCO"),
        ({"size": [10**5, 10**5], "counts": [0, 10**10]}, f"limit of {coco.MOST_BOX_PIXELS:,}"),
    ],
)
def test_a_faulty_or_huge_mask_is_refused(tmp_path, mask, cause):
    with pytest.raises(ic.InputError, match=cause):
        scores(tmp_path / "a.json", {"annotations": [{"segmentation": mask}]})


def test_labelmes_coco_export(tmp_path):
    document = {"type": "instances", "annotations": [{"segmentation": [np.ravel(TRIANGLE).tolist()]}]}
    assert scores(tmp_path / "a.json", document)["polygon_area"] == [300]


def labelme():
    png = io.BytesIO()
    Image.fromarray(np.tri(4, dtype="u1")).save(png, "png")
    shapes = [
        {"points": TRIANGLE, "group_id": 0},
        {"points": [[50, 60], [40, 40]], "shape_type": "rectangle"},
        {"points": [[50, 50], [53, 54]], "shape_type": "circle"},
        {"points": [[70, 70], [72, 73]], "shape_type": "rectangle", "group_id": 0},
        {"points": [[10, 20], [13, 23]], "shape_type": "mask", "mask": base64.b64encode(png.getvalue()).decode()},
        {"points": TRIANGLE, "shape_type": "linestrip"},
    ]
    return {"imagePath": "..\\a.png", "shapes": [shape | {"label": "cyst"} for shape in shapes]}


def test_labelme(tmp_path):
    found = scores(tmp_path / "a.json", labelme())
    assert found["polygon_area"][:4] == pytest.approx([300, 200, 25 * np.pi, 10], rel=1e-4)
    assert (found["other_area"][0], found["centroid_x"][3]) == pytest.approx((6, 11.5))
    assert (found["status"][4], found["class"]) == ("not_a_polygon", ["cyst"] * 5)


VIA_SHAPES = [
    {"name": "polygon", "all_points_x": [5, 35, 5], "all_points_y": [5, 5, 25]},
    {"name": "rect", "x": 1, "y": 2, "width": 3, "height": 4},
    {"name": "ellipse", "cx": 50, "cy": 50, "rx": 20, "ry": 5, "theta": np.pi / 6},
    {"name": "point", "cx": 1, "cy": 1},
]
VIA_REGIONS = [{"shape_attributes": shape, "region_attributes": {"kind": "cyst"}} for shape in VIA_SHAPES]


@pytest.mark.parametrize("form", ["export", "version 1", "project", "csv"])
def test_via(tmp_path, form):
    regions = dict(enumerate(VIA_REGIONS)) if form == "version 1" else VIA_REGIONS
    document = {"a.png7": {"filename": "a.png", "regions": regions}}
    path = tmp_path / ("via.csv" if form == "csv" else "via.json")
    with path.open("w", newline="") as file:
        if form == "csv":
            rows = [["a.png", json.dumps(shape), '{"kind": "cyst"}'] for shape in [*VIA_SHAPES, {}]]
            csv.writer(file).writerows([["filename", "region_shape_attributes", "region_attributes"], *rows])
        else:
            json.dump({"_via_settings": {}, "_via_img_metadata": document} if form == "project" else document, file)
    found = ic.score(ic.read_contours(path), measures=True).to_pydict()
    assert found["polygon_area"][:3] == pytest.approx([300, 12, 100 * np.pi], rel=1e-4)
    assert found["feret_angle"][2] == pytest.approx(150)
    assert (found["status"][3:], found["kind"], found["image_name"][0]) == (["not_a_polygon"], ["cyst"] * 4, "a.png")


YOLO = "2 0.1 0.1 0.7 0.1 0.1 0.5\n0 0.5 0.5 0.2 0.2\n1 0 0 1 0 1 1 0.93\n"


def test_yolo_takes_its_size_from_its_image(tmp_path):
    for kind in ("labels", "images"):
        (tmp_path / kind / "train").mkdir(parents=True)
    Image.new("L", (200, 50)).save(tmp_path / "images/train/a.jpg")
    (tmp_path / "labels/train/nothing.txt").touch()
    (tmp_path / "labels/train/classes.txt").write_text("cyst\nsolid organoid\ndebris\n")
    (tmp_path / "labels/train/a.txt").write_text(YOLO)
    found = scores(tmp_path)
    assert found["polygon_area"] == [pytest.approx(1200), None, 5000]
    assert (found["class"], found["score"], found["unit"][0]) == ([2, 0, 1], [None, None, 0.93], "px")


def test_yolo_without_a_size_is_refused(tmp_path):
    with pytest.raises(ic.InputError, match="fractions of an image"):
        scores(tmp_path / "a.txt", YOLO)
    assert ic.score(ic.read_contours(tmp_path / "a.txt"), pixel_size=(200, 50))["polygon_area"][2].as_py() == 5000
    tifffile.imwrite(tmp_path / "k14.tif", np.ones((50, 200), "f4"))
    assert scores(tmp_path / "a.txt", image=tmp_path / "k14.tif")["pixels_measured"][0] == 1200


def test_an_overlay_is_read_unless_the_picture_is_a_mask(tmp_path):
    rois = [roifile.ImagejRoi.frompoints(TRIANGLE, name=name).tobytes() for name in ("a", "|SB|")]
    settings = {"imagej": True, "resolution": (2, 2), "metadata": {"Overlays": rois, "unit": "um"}}
    tifffile.imwrite(tmp_path / "a.tif", np.arange(1600, dtype="u2").reshape(40, 40), **settings)
    found = scores(tmp_path / "a.tif", image=tmp_path / "a.tif")
    assert [found[name] for name in ("name", "polygon_area", "pixels_measured")] == [["a"], [75], [300]]
    tifffile.imwrite(tmp_path / "a.tif", np.pad(np.ones((4, 4), "u1"), 9), **settings)
    assert scores(tmp_path / "a.tif")["n_pixels"] == [16]


def test_cellposes_rois_enclose_their_pixels_and_imagejs_stay(tmp_path):
    mask = np.hypot(*(np.indices((40, 40)) - 19.3)) < 11
    (chain,), _ = cv2.findContours(mask.astype("u1"), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    for name, outline in (("renamed.zip", chain[:, 0]), ("a_rois.zip", ic.imaging.trace(mask)[0].astype("i4"))):
        roifile.roiwrite(tmp_path / name, [roifile.ImagejRoi.frompoints(outline)])
        found = scores(tmp_path / name)
        assert found["polygon_area"] == found["net_area"] == [mask.sum()]


@pytest.mark.parametrize(("name", "content"), [("a.json", '{"objects": []}'), ("a.xml", "<Annotations/>")])
def test_other_json_and_xml_are_told_what_is_read(tmp_path, name, content):
    with pytest.raises(ic.InputError, match=r"GeoJSON.*COCO.*labelme and VIA"):
        scores(tmp_path / name, content)


def test_a_geodataframe():
    geopandas = pytest.importorskip("geopandas")
    frame = geopandas.GeoDataFrame({"id": ["007"], "cell": [shapely.Polygon(TRIANGLE)]}, geometry="cell")
    frame["geometry"] = frame.envelope
    assert ic.score(frame).select(["id", "polygon_area"]).to_pylist() == [{"id": "007", "polygon_area": 300}]
    assert ic.score(frame.envelope)["polygon_area"].to_pylist() == [600]


def test_list_views():
    x, y = (pa.ListViewArray.from_arrays([3, 0], [3, 3], [0, 0, 0, *axis]) for axis in np.transpose(TRIANGLE).tolist())
    assert ic.score(pa.table({"x": x, "y": y}))["polygon_area"].to_pylist() == [300, None]


def places(value):
    """Each container in a document, with each of its keys."""
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from places(item)


def assert_scores_or_refuses(read):
    with contextlib.suppress(ic.InputError):
        table = ic.score(records.assemble(read()), pixel_size=1)
        assert table["spectral_power"].null_count == sum(cause != "ok" for cause in table["status"].to_pylist())


DOCUMENTS = [
    labelme(),
    {"a": {"filename": "a.png", "regions": VIA_REGIONS}},
    [{"segmentation": {"size": [6, 5], "counts": counts}} for counts in ([7, 3, 3, 3, 14], packed([7, 3, 20]))],
]
odd_values = st.none() | st.integers() | st.floats() | st.text("07PQo`", max_size=14) | st.sampled_from([[], {}, [[]]])


@given(st.sampled_from(DOCUMENTS), st.integers(0, 999), odd_values)
def test_fuzzed_annotations(document, place, value):
    document = json.loads(json.dumps(document))
    found = list(places(document))
    container, key = found[place % len(found)]
    container[key] = value
    assert_scores_or_refuses(lambda: read_json(json.dumps(document).encode(), None))


@given(st.text("01. \n-enaif"))
def test_fuzzed_yolo(tmp_path_factory, text):
    assert_scores_or_refuses(lambda: yolo.read_yolo((YOLO + text).encode(), tmp_path_factory.getbasetemp() / "a", None))


def test_via_3(tmp_path):
    shapes = [[7, 5, 5, 35, 5, 5, 25], [2, 1, 1, 3, 4], [3, 9, 9, 5], [4, 9, 9, 2, 3], [8, 0, 1, 2, 0, 5, 1, 2, 4]]
    shapes += [[9, 3, 0, 0, 3, -3, 0], [6, 0, 0, 9, 0, 9, 9]]
    entries = [{"vid": "4", "z": [], "xy": xy, "av": {"1": "0"}} for xy in shapes]
    document = {
        "attribute": {"1": {"aname": "kind", "options": {"0": "cyst"}}, "2": {"aname": "day", "options": {}}},
        "file": {"2": {"fid": 2, "fname": "a.png"}},
        "view": {"4": {"fid_list": [2]}},
        "metadata": dict(enumerate([*entries, {"vid": "4", "z": [], "xy": [], "av": {"2": "3"}}])),
    }
    found = scores(tmp_path / "project.json", document)
    assert found["polygon_area"][:6] == pytest.approx([300, 12, 25 * np.pi, 6 * np.pi, 20, 9 * np.pi], rel=1e-4)
    assert found["status"][6:] == ["not_a_polygon"]
    assert {*zip(found["image_name"], found["kind"], found["day"], strict=True)} == {("a.png", "cyst", "3")}


@pytest.mark.parametrize("line", ["2 0.1 0.1 0.7 0.1 0.1 0.5 {}", "2.0 0.1 0.1 0.7 0.1 0.1 0.5 0.93 {}"])
@pytest.mark.parametrize("ids", [[1, 2], [12, 1]])
def test_yolo_with_track_ids(tmp_path, line, ids):
    Image.new("L", (200, 50)).save(tmp_path / "a.png")
    found = scores(tmp_path / "a.txt", "\n".join(map(line.format, ids)))
    assert (found["track_id"], found["class"]) == (ids, [2, 2])
    assert found["polygon_area"] == pytest.approx([1200, 1200])


BLOCK = np.pad(np.ones((5, 8), bool), 3)
BLOCK_RUNS = {"size": BLOCK.shape, "counts": run_lengths(BLOCK)}


@pytest.mark.parametrize(
    "document",
    [
        [{"segmentation": BLOCK.tolist()}],
        [{"segmentation": BLOCK[:, 1:].astype(int).tolist()}],
        [{"segmentation": [[0, 0], [8, 0], [8, 5], [0, 5]]}],
        {"segmentation": BLOCK_RUNS, "area": 40},
        [BLOCK_RUNS],
        BLOCK_RUNS,
    ],
)
def test_masks_as_scripts_save_them(tmp_path, document):
    found = scores(tmp_path / "masks.json", document)
    assert (found["polygon_area"], found["n_parts"]) == ([40], [1])


@pytest.mark.parametrize("headings", ["x (\u00b5m),y (\u00b5m)", "X_um,Y_um"])
def test_a_lone_outline_in_micrometres_is_laid_on_its_pixels(tmp_path, headings):
    columns = np.indices((60, 60), np.float32)[1]
    tifffile.imwrite(tmp_path / "a.tif", columns, imagej=True, resolution=(2, 2), metadata={"unit": "um"})
    (tmp_path / "a.csv").write_text(f"{headings}\n5,5\n25,5\n25,25\n5,25\n", "utf-8")
    found = scores(tmp_path / "a.csv", image=tmp_path / "a.tif")
    assert (found["c1_mean"], found["polygon_area"], found["unit"]) == ([29.5], [400], ["um"])


def test_cellposes_picture_of_outlines_is_passed_over(tmp_path):
    for name in ("a_cp_masks.png", "a_outlines_cp.png"):
        Image.fromarray(BLOCK).save(tmp_path / name)
    assert scores(tmp_path)["polygon_area"] == [40]
