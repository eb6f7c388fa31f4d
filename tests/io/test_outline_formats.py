"""The same shapes in every vector format, and what real files of each format do."""

import contextlib
import gzip
import json
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
from hypothesis import given, strategies as st
from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi

import invasion_core as ic
from invasion_core.io.outlines import imagej, records
from invasion_core.io.outlines.json_outlines import read_json
from invasion_core.io.outlines.text_outlines import read_cellpose
from tests import oracle
from tests.strategies import SQUARE, star

OUTLINE = star(4, 37).astype("f4").astype(float)
HOLE, ISLAND = SQUARE * 0.4 + 3, SQUARE * 0.2 + 20
DONUT_AND_ISLAND = shapely.MultiPolygon([shapely.Polygon(ISLAND), shapely.Polygon(SQUARE, [HOLE])])


def scores(path, **options):
    return ic.score(ic.read_contours(path, **options))


def saved(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return tmp_path / name


def lines(separator, points=OUTLINE, prefix=""):
    return "".join(f"{prefix}{x!r}{separator}{y!r}\n" for x, y in points.tolist())


def feature(geometry, **properties):
    return {
        "type": "Feature",
        "geometry": None if geometry is None else shapely.geometry.mapping(geometry),
        "properties": properties,
    }


def coco(*segmentations):
    annotations = [{"id": n, "image_id": 1, "category_id": 2, "segmentation": s} for n, s in enumerate(segmentations)]
    images, categories = [{"id": 1, "file_name": "a.png"}], [{"id": 2, "name": "organoid"}]
    return json.dumps({"images": images, "categories": categories, "annotations": annotations})


def composite(*path):
    values = np.array(path, "f4")
    return ImagejRoi(roitype=ROI_TYPE.RECT, multi_coordinates=values, shape_roi_size=len(values)).tobytes()


def java_path(*rings):
    return [v for ring in rings for v in [*(v for i, p in enumerate(ring) for v in (min(i, 1), *p)), 4]]


POLYGON = shapely.Polygon(OUTLINE)
SPELLINGS = {
    "a.roi": ImagejRoi.frompoints(OUTLINE).tobytes(),
    "tabs.txt": lines("\t"),
    "windows.TXT": lines("\t").replace("\n", "\r\n").encode("utf-16"),
    "decimal comma.txt": lines("\t").replace(".", ","),
    "bare.csv": lines(","),
    "imagej.csv": "X,Y\n" + lines(","),
    "units.csv": "X,Y,Remarks\n-,-,\n" + lines(",").replace("\n", ",\n"),
    "title.csv": "Outlines\n\nCell ID;Vertex X;Vertex Y\n" + lines(";", prefix="c1;").replace(".", ","),
    "wkt.csv": f'id,geometry\n1,"{shapely.to_wkt(POLYGON, -1)}"\n',
    "collection.geojson": json.dumps({"type": "FeatureCollection", "features": [feature(POLYGON)]}),
    "list.json": json.dumps([feature(POLYGON)]).encode("utf-8-sig"),
    "bare.geojson": shapely.to_geojson(shapely.force_3d(POLYGON)),
    "packed.geojson.gz": gzip.compress(json.dumps(feature(POLYGON)).encode()),
    "coco.json": coco([OUTLINE.ravel().tolist()]),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_one_outline_scores_alike_in_every_format(tmp_path, name):
    table = scores(saved(tmp_path, name, SPELLINGS[name]))
    oracle.assert_scores(table, [OUTLINE])
    assert table["source"].to_pylist() == [str(tmp_path / name)]


def geoarrow(point):
    coordinates = json.loads(shapely.to_geojson(DONUT_AND_ISLAND))["coordinates"]
    nested = [[list(map(tuple, ring)) for ring in part] for part in coordinates]
    return pa.array([None, nested, nested], pa.list_(pa.list_(pa.list_(point))))[2:]


@pytest.mark.parametrize(
    "content",
    [
        ("a.roi", composite(*java_path(HOLE, ISLAND, SQUARE))),
        ("a.geojson", json.dumps(feature(DONUT_AND_ISLAND))),
        pa.array([DONUT_AND_ISLAND.wkb]),
        pa.array([shapely.GeometryCollection([shapely.Point(0, 0), DONUT_AND_ISLAND]).wkb]),
        geoarrow(pa.list_(pa.float64(), 2)),
        geoarrow(pa.struct({"x": pa.float32(), "y": pa.float32()})),
    ],
    ids=["roi", "geojson", "wkb", "collection", "interleaved", "separated"],
)
def test_holes_and_parts(tmp_path, content):
    in_memory = isinstance(content, pa.Array)
    (row,) = (ic.score(pa.table({"Geometry": content})) if in_memory else scores(saved(tmp_path, *content))).to_pylist()
    found = [row[name] for name in ("polygon_area", "n_parts", "n_holes", "net_area", "other_area", "n_vertices")]
    assert found == [100, 2, 1, 84, 4, 4]


def test_what_is_no_polygon_gets_a_status(tmp_path):
    shapes = [shapely.Point(1, 2), shapely.LineString(SQUARE), shapely.MultiPoint(SQUARE), None, shapely.Polygon()]
    expected = ["not_a_polygon"] * 3 + ["null", "empty"]
    assert (
        scores(saved(tmp_path, "a.geojson", json.dumps(list(map(feature, shapes)))))["status"].to_pylist() == expected
    )
    wkb = pa.table({"geometry": [*shapely.to_wkb(shapes), b"damaged"]})
    assert ic.score(wkb)["status"].to_pylist() == [*expected, "not_a_polygon"]
    path = saved(tmp_path, "c.json", coco([], {"counts": [6], "size": [2, 3]}, [[0, 0, 1]]))
    assert scores(path)["status"].to_pylist() == ["not_a_polygon", "empty", "length_mismatch"]


def test_geoparquet_lines_are_not_taken_for_rings(tmp_path):
    geo = {"primary_column": "shape", "columns": {"shape": {"encoding": "linestring"}}}
    table = pa.table({"shape": [[{"x": x, "y": y} for x, y in SQUARE]]}, metadata={"geo": json.dumps(geo)})
    pq.write_table(table, tmp_path / "a.parquet")
    assert scores(tmp_path / "a.parquet")["status"].to_pylist() == ["not_a_polygon"]


def test_qupath_properties_and_nuclei(tmp_path):
    new = feature(POLYGON, objectType="cell", name="a", classification={"name": "Tumor"}, measurements={"Area µm": 2})
    old = feature(POLYGON, measurements=[{"name": "Area µm", "value": float("nan")}])
    new |= {"id": 2**70, "nucleusGeometry": feature(shapely.Polygon(SQUARE))["geometry"]}
    path = saved(tmp_path, "a.geojson", json.dumps([new, old]))
    row = scores(path).to_pylist()[0]
    assert [row[name] for name in ("id", "class", "name", "Area µm", "unit")] == [str(2**70), "Tumor", "a", 2, "px"]
    assert scores(path, outline="nucleusGeometry")["polygon_area"].to_pylist() == [100, None]


def test_cellpose_lines_keep_their_numbers(tmp_path):
    table = scores(saved(tmp_path, "a.txt", "0,0,4,0,4,4\n\n1,1,2,2\n\n"))
    assert table["label"].to_pylist() == [1, 2, 3]
    assert table["status"].to_pylist() == ["ok", "empty", "too_few_vertices"]


def test_a_cellpose_outline_encloses_its_pixels(tmp_path):
    border = [(x, 0) for x in range(4)] + [(4, y) for y in range(4)]
    chain = ",".join(f"{x},{y}" for x, y in border + [(4 - x, 4 - y) for x, y in border])
    (row,) = scores(saved(tmp_path, "a_cp_outlines.txt", chain)).to_pylist()
    assert (row["polygon_area"], row["smoothed"]) == (25, True)


def box(kind, **fields):
    return ImagejRoi(roitype=kind, left=-30, top=10, right=10, bottom=30, **fields).tobytes()


@pytest.mark.parametrize(
    ("content", "area"),
    [
        (box(ROI_TYPE.RECT), 800),
        (box(ROI_TYPE.OVAL), 200 * np.pi),
        (box(ROI_TYPE.RECT, rounded_rect_arc_size=10), 800 - 100 + 25 * np.pi),
        (composite(0, 0, 0, 2, 10, 60, 20, 0, 4), 400 * (1 - 1 / 16**2)),
    ],
    ids=["rectangle", "oval", "rounded", "parabola"],
)
def test_imagej_shapes_are_the_drawn_ones(tmp_path, content, area):
    assert scores(saved(tmp_path, "a.roi", content))["polygon_area"][0].as_py() == pytest.approx(area, rel=1e-4)


def test_a_spline_through_points_of_a_circle_is_that_circle(tmp_path):
    angles = np.arange(9) * 2 * np.pi / 9
    roi = ImagejRoi.frompoints(np.column_stack([np.cos(angles), np.sin(angles)]) * 50 + 99)
    roi.options |= ROI_OPTIONS.SPLINE_FIT
    assert scores(saved(tmp_path, "a.roi", roi.tobytes()))["area"][0].as_py() == pytest.approx(2500 * np.pi, rel=3e-3)


@pytest.mark.parametrize("shift", [-20, 32_760, 50_000])
def test_imagej_coordinates_outside_16_bits_are_kept(tmp_path, shift):
    table = scores(saved(tmp_path, "a.roi", ImagejRoi.frompoints((SQUARE + shift).astype("i4")).tobytes()))
    assert (table["centroid_x"][0].as_py(), table["polygon_area"][0].as_py()) == (shift + 5, 100)


def test_limits(tmp_path, monkeypatch):
    with pytest.raises(ic.InputError, match="nested"):
        scores(saved(tmp_path, "deep.json", "[" * 200_000))
    monkeypatch.setattr(records, "MOST_FILE_BYTES", 10_000)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.roi", bytes(20_000))
    for path in (tmp_path / "a.zip", saved(tmp_path, "a.json.gz", gzip.compress(bytes(20_000)))):
        with pytest.raises(ic.InputError, match="limit"):
            scores(path)


@pytest.mark.parametrize("name", ["a.roi", "a.zip", "a.geojson", "a.txt", "a.csv", "a.tif", "a.png", "a.doc"])
@pytest.mark.parametrize("content", [b"", b"Iout\0\xe3\0", b'{"a": 1}', b"words, only\nwords"])
def test_unreadable_files_get_one_message(cli, tmp_path, name, content):
    status, _, message = cli("batch", saved(tmp_path, name, content))
    assert (status, len(message.splitlines())) == (1, 1) and name in message


JSON_KEYS = ["type", "coordinates", "geometry", "geometries", "features", "properties", "measurements", "id", "plane"]
JSON_KEYS += ["classification", "annotations", "segmentation", "images"]
edits = st.lists(st.tuples(st.integers(0, 400), st.integers(0, 255)), max_size=6)
json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.sampled_from(["Polygon", "MultiPolygon", "Feature", ""]),
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.dictionaries(
            st.sampled_from(JSON_KEYS),
            inner,
        )
    ),
)


def assert_scores_or_refuses(read):
    with contextlib.suppress(ic.InputError):
        found = read()
        table = ic.score(found if isinstance(found, ic.Contours) else records.assemble(found))
        assert table["spectral_power"].null_count == sum(cause != "ok" for cause in table["status"].to_pylist())


@given(st.sampled_from([SPELLINGS["a.roi"], box(ROI_TYPE.OVAL), composite(*java_path(HOLE, SQUARE))]), edits)
def test_fuzzed_rois(content, changes):
    data = bytearray(content)
    for place, value in changes:
        data[place % len(data)] = value
    assert_scores_or_refuses(lambda: imagej.read_roi(bytes(data), "a"))


@given(
    st.sampled_from([ROI_TYPE.POLYGON, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED]),
    st.sampled_from(["i4", "f4"]),
    st.sampled_from([1, 4000]),
    st.text("a-\u00b5\u7d30", max_size=5),
    st.tuples(*[st.none() | st.integers(0, 9)] * 3),
)
def test_a_polygon_keeps_its_vertices_name_and_plane(kind, dtype, scale, name, places):
    points = (SQUARE * scale + 7.25).astype(dtype)
    roi = ImagejRoi.frompoints(points, name=name, **dict(zip(("position", "z", "t"), places, strict=True)))
    roi.roitype = kind
    ((((ring,),), properties, *_),) = imagej.read_roi(roi.tobytes(), "file")
    np.testing.assert_array_equal(ring, points)
    position, z, t = places
    assert (properties["name"], properties["pixel_trace"]) == (roi.name or "file", kind == ROI_TYPE.TRACED)
    assert (properties.get("z"), properties.get("t")) == (position if z is None else z, t)


@given(json_values, st.sampled_from(["{}", '{{"type": "Polygon", "coordinates": {}}}', '{{"annotations": [{}]}}']))
def test_fuzzed_json(value, frame):
    assert_scores_or_refuses(lambda: read_json(frame.format(json.dumps(value)).encode(), None))


@given(st.text("0123,,,-\n x"))
def test_fuzzed_cellpose(text):
    assert_scores_or_refuses(lambda: read_cellpose(text.encode()))


@pytest.mark.realdata
@pytest.mark.parametrize(
    ("name", "rows", "scored"),
    [
        ("coco", 256, 7),
        ("geojson", 19, 16),
        ("geoparquet", 6746, 6746),
        ("imagej", 1762, 1760),
        ("xenium", 5576, 5576),
        ("xenium/segtraq_nucleus_boundaries.parquet", 2231, 2231),
    ],
)
def test_real_files(real_data, name, rows, scored):
    table = scores(real_data / "formats" / name)
    assert (len(table), table["status"].to_pylist().count("ok")) == (rows, scored)


@pytest.mark.realdata
def test_vizgen_ids_and_areas_are_exact(real_data):
    path = real_data / "formats/geoparquet/vpt_cell_micron_space.parquet"
    table, stored = scores(path), pq.read_table(path)
    assert table["EntityID"] == stored["EntityID"]
    areas = shapely.area(shapely.from_wkb(stored["Geometry"].to_pylist()))
    np.testing.assert_allclose(np.add(table["net_area"], table["other_area"]), areas, rtol=1e-9)
    assert (np.asarray(table["n_parts"]) > 1).sum() == 202


@pytest.mark.realdata
def test_a_real_donut_whose_hole_comes_first(real_data):
    (row,) = scores(real_data / "formats/imagej/readroi_composite-brush-donut.roi").to_pylist()
    assert (row["polygon_area"], row["n_holes"], row["net_area"]) == (22, 1, 18)
