"""Streamed GeoJSON and tables of vertices give what the readers of whole files give."""

import gzip
import json
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, strategies as st

import invasion_core as ic
from invasion_core.io.discovery import find_files
from invasion_core.io.outlines import geojson_stream, plan, records, vertex_stream
from invasion_core.io.outlines.json_outlines import read_json
from invasion_core.io.outlines.text_outlines import read_tabular
from invasion_core.io.suffixes import SUFFIXES
from invasion_core.layouts import ColumnNames
from tests.io.test_outline_formats import json_values, saved


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """With every file taken for a large one, and cut into many blocks."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(geojson_stream, "LEAST_BYTES", 0)
        patch.setattr(geojson_stream, "block_bytes", lambda _: 700)
        patch.setattr(vertex_stream, "block_bytes", lambda _: 150)
        patch.setattr(vertex_stream, "_FIRST_BLOCK_BYTES", 1000)
        patch.setattr(plan, "_STREAMED_BYTES", 0)
        yield tmp_path_factory.mktemp("large")


def assert_same(found, expected):
    found = ic.Contours.concatenate(found)
    for name in "x", "y", "offsets":
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name))
    np.testing.assert_array_equal(found.known_faults(), expected.known_faults())
    assert found.attributes.schema == expected.attributes.schema
    for name in expected.attributes.column_names:
        ours, theirs = found.attributes[name].to_pylist(), expected.attributes[name].to_pylist()
        if name in ("net_area", "other_area"):
            assert ours == pytest.approx(theirs, abs=1e-6, nan_ok=True)
        else:
            assert repr(ours) == repr(theirs), name


def streamed(path, key=None):
    (file,) = find_files(path, SUFFIXES)
    return list(geojson_stream.stream_geojson(file, key, 2))


numbers = st.floats(-1e3, 1e3) | st.integers(-99, 99) | st.floats(-1e3, 1e3).map(lambda value: round(value, 2))
rings = st.lists(st.lists(numbers, min_size=2, max_size=3), max_size=5).map(lambda ring: ring + ring[:1])
polygons = st.lists(rings, max_size=2)
planes = {"plane": st.fixed_dictionaries({}, optional={"z": st.integers(0, 2), "t": st.just(1)}), "bbox": st.just([0])}
shapes = st.one_of(
    st.fixed_dictionaries({"coordinates": coordinates, "type": st.just(kind)}, optional=planes)
    for kind, coordinates in [
        ("Polygon", polygons),
        ("MultiPolygon", st.lists(polygons, max_size=2)),
        ("LineString", rings),
    ]
)
geometries = (
    shapes
    | st.none()
    | st.fixed_dictionaries({"type": st.just("GeometryCollection"), "geometries": st.lists(shapes, max_size=2)})
)
words = st.text('a{}[]"\\,:µ\n', max_size=4)
cells = st.none() | st.booleans() | st.integers() | st.floats() | words | st.sampled_from([2**60, [1, {"b": 2.5}]])
measures = st.floats() | st.integers(0, 2**60) | st.sampled_from(["NaN", "-Infinity", None, "high"])
names = st.sampled_from(["a", "b", "id", "z", "name", "Area µm"])


def features(children):
    listed = st.lists(st.fixed_dictionaries({"name": names, "value": measures}), max_size=2)
    properties = {
        "objectType": st.just("cell"),
        "classification": st.sampled_from([{"name": "Tumor"}, {"names": ["A", "B"]}, "Stroma", None]),
        "measurements": st.dictionaries(names, measures, max_size=3) | listed,
        "childObjects": children,
        "unit": st.sampled_from(["px", "um"]),
        "a": cells,
        "name": words,
        "count": st.integers(0, 9) | st.none(),
    }
    return st.fixed_dictionaries(
        {
            "type": st.just("Feature"),
            "properties": st.fixed_dictionaries({}, optional=properties),
            "geometry": geometries,
        },
        optional={"id": cells, "nucleusGeometry": geometries},
    )


@given(
    st.lists(features(st.lists(features(st.just([])), max_size=2)), min_size=1, max_size=5),
    st.sampled_from([None, "nucleusGeometry"]),
    st.sampled_from([{}, {"indent": 1, "ensure_ascii": False}, {"separators": (",", ":"), "sort_keys": True}]),
    st.booleans(),
)
def test_geojson_is_read_as_it_is_whole(folder, items, key, style, bare):
    items.append({"type": "Feature", "geometry": None, "nucleusGeometry": {"type": "Point", "coordinates": [1, 2]}})
    text = json.dumps(items if bare else {"type": "FeatureCollection", "features": items, "z": [{}]}, **style).encode()
    assert_same(streamed(saved(folder, "a.geojson", text), key), records.assemble(read_json(text, key)))


CELL = {
    "type": "Feature",
    "id": "a",
    "geometry": {"type": "Polygon", "coordinates": [[[0, 0], [4.5, 0], [4, 3], [0, 0]]]},
}
CELLS = json.dumps({"features": [CELL | {"properties": {"n": n, "measurements": {"a": n / 7}}} for n in range(12)]})


@given(st.lists(st.tuples(st.integers(14, len(CELLS) - 1), st.sampled_from(b'{}[]",:\\ -.e1n\0\1\xff')), max_size=3))
def test_damaged_geojson_is_refused_or_read_as_it_is_whole(folder, changes):
    text = bytearray(CELLS.encode())
    for place, byte in changes:
        text[place] = byte
    try:
        expected = records.assemble(read_json(bytes(text), None))
    except ic.InputError:
        expected = None
    try:
        found = streamed(saved(folder, "a.geojson", text))
    except ic.InputError as error:
        assert expected is None or isinstance(error, records.NotStreamable)
    else:
        # Streaming lets a zero before a number pass, and a control character in a string.
        assert sum(map(len, found)) == 12 if expected is None else assert_same(found, expected) is None


@given(json_values)
def test_any_coordinates_are_refused_or_scored(folder, value):
    path = saved(folder, "a.geojson", json.dumps([CELL, {"type": "Polygon", "coordinates": value}]))
    try:
        assert len(ic.score(ic.read_contours(path))) == 2
    except ic.InputError as error:
        assert "not valid GeoJSON" in str(error) or "cannot read" in str(error)


@pytest.mark.parametrize("size", [20, len(CELLS) // 2, len(CELLS) - 2, len(CELLS) - 1])
def test_truncated_geojson_leaves_no_output(folder, size):
    with pytest.raises(ic.InputError, match=r"cut\.geojson: the file is truncated"):
        ic.batch(saved(folder, "cut.geojson", CELLS[:size]), folder / "cut.csv")
    assert not (folder / "cut.csv").exists()


@pytest.mark.parametrize("name", ["b.geojson", "b.geojson.gz", "b.zip"])
def test_geojson_has_no_limit_and_keeps_a_late_column(folder, monkeypatch, name):
    monkeypatch.setattr(records, "MOST_FILE_BYTES", 1000)
    text = CELLS.replace('"n": 11', '"n": 0.5, "late": true').encode()
    path = saved(folder, name, gzip.compress(text) if name.endswith(".gz") else text)
    if name.endswith(".zip"):
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("b.geojson", text)
    ic.batch(path, folder / "b.parquet")
    scores = pq.read_table(folder / "b.parquet")
    assert scores["n"].to_pylist() == [*range(11), 0.5]
    assert scores["late"].to_pylist() == [None] * 11 + [True]
    assert scores["polygon_area"].to_pylist() == [6.75] * 12


def test_a_vertex_that_is_no_number_spoils_only_its_own_area(folder):
    text = CELLS.replace("[[[0, 0]", "[[[NaN, 0]", 1).encode()
    whole = records.assemble(read_json(text, None))
    assert whole.attributes["net_area"].to_pylist() == [None] + [6.75] * 11
    assert_same(streamed(saved(folder, "a.geojson", text)), whole)


@pytest.mark.realdata
def test_real_geojson(folder, real_data):
    for path in sorted((real_data / "formats/geojson").glob("*.geojson")):
        expected, found = records.assemble(read_json(path.read_bytes(), None)), ic.read_contours(path)
        assert_same([found.with_attributes(found.attributes.drop_columns("source"))], expected)


def vertex_text(line="{id},T{group},{x},{y}", header="cell_id,tumor,x,y", last_id="39"):
    rng = np.random.default_rng(0)
    ids = [*map(str, range(39)), last_id]
    rows = [
        line.format(id=name, group=number // 7, vertex=-vertex, x=round(rng.random(), 4), y=rng.random() * 100)
        for number, name in enumerate(ids)
        for vertex in range(30 if number == 20 else 4 + number % 5)
    ]
    return "\n".join([header, *rows]) + "\n"


REGULAR = {
    "plain.csv": vertex_text(),
    "late_zeros.csv": vertex_text(last_id="007"),
    "late_fraction.csv": vertex_text(last_id="39.5"),
    "late_spelling.csv": vertex_text(last_id="1.0"),
    "absent.csv": vertex_text("{id},{group},{x},{y}", "id,dose,x,y").replace(",3,", ",nd,").replace(",4,", ",,"),
    "european.csv": vertex_text().replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
    "title.tsv": "Outlines\n\n" + vertex_text().replace(",", "\t").rstrip(),
    "quoted.csv": vertex_text('"{id}","T{group}",{x},{y}').replace('"T4"', '"NA"').replace('"T5"', "NA"),
    "windows.csv": vertex_text("{id},é{group},{x},{y}", "id,tumor,x,y").encode("cp1252"),
    "marked.csv": vertex_text("{id}, é{group} ,{x},{y}").encode("utf-8-sig"),
    "ordered.csv": vertex_text("{id},{vertex},{x},{x},{y}", "id,vertex,brightness,x,y"),
    "gaps.csv": vertex_text().replace("\n30,", "\n,,,\n\n30,"),
    "packed.csv.gz": gzip.compress(vertex_text().encode()),
}


@pytest.mark.parametrize("name", REGULAR)
def test_vertex_rows_are_read_as_they_are_whole(folder, name):
    (file,) = find_files(saved(folder, name, REGULAR[name]), SUFFIXES)
    pieces = list(vertex_stream.stream_vertex_rows(file, ColumnNames(), 2))
    assert len(pieces) > 10 and sum(map(len, pieces)) == 40
    assert_same(pieces, read_tabular(file.path, ColumnNames()))


@pytest.mark.parametrize(
    "content",
    [
        vertex_text().encode("utf-16"),
        vertex_text().replace("\n", "\r"),
        vertex_text().replace("x,y\n", "x,y\n-,-,(um),(um)\n"),
        vertex_text() + "Mean,,0.5,50\n",
        vertex_text().replace("\n30,", "\n# a remark\n30,"),
    ],
    ids=["utf-16", "returns", "units", "totals", "remark"],
)
def test_irregular_tables_are_still_read(folder, content):
    found = ic.read_contours(saved(folder, "odd.csv", content))
    assert found.attributes["cell_id"].equals(pa.chunked_array([range(40)]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (vertex_text("{id},{x},{y}", "id,x,y", last_id="3"), "rows of id 3 are not together"),
        (vertex_text()[:-30], "looks truncated"),
        (vertex_text() + "39,T5,oops,1\n", "data row 267: 'oops' is not a number"),
        (vertex_text() + "39,T9,1,1\n", "'kind' changes"),
        (vertex_text() + ",T5,1,1\n", "have no 'cell_id'"),
    ],
    ids=["scattered", "truncated", "word", "changing", "no id"],
)
def test_faults_late_in_a_table_are_named(folder, content, message):
    content = content.replace("tumor", "kind")
    with pytest.raises(ic.InputError, match=message):
        ic.batch(saved(folder, "bad.csv", content), folder / "bad.parquet")
    assert not (folder / "bad.parquet").exists()


def test_a_block_of_empty_collections_has_no_rows(folder):
    square = {"type": "Polygon", "coordinates": [[[0, 0], [2, 0], [2, 2], [0, 2], [0, 0]]]}
    collections = [{"features": [{"geometry": square}]}, *[{"type": "FeatureCollection", "features": []}] * 50]
    (folder / "tiles.geojson").write_text(json.dumps(collections))
    assert ic.score(ic.read_contours(folder / "tiles.geojson"))["polygon_area"].to_pylist() == [4]


def test_a_label_in_only_the_first_row_of_an_outline_is_refused(folder):
    def read(tumor_of):
        corners = list(enumerate([(0, 0), (4, 0), (5, 2), (4, 4), (0, 4), (-1, 2)]))
        rows = [f"{id},{tumor_of(id, vertex)},{x},{y}" for id in range(40) for vertex, (x, y) in corners]
        (folder / "merged.csv").write_text("\n".join(["id,tumor,x,y", *rows]))
        return ic.read_contours(folder / "merged.csv")

    with pytest.raises(ic.InputError, match="'tumor' is blank in only some rows of id 0"):
        read(lambda id, vertex: "" if vertex else f"T{id}")
    assert read(lambda id, vertex: "" if id % 2 else f"T{id}").n_vertices.tolist() == [6] * 40


@pytest.mark.parametrize("padding", ["", ",,,,\n", "{id},,,,\n" * 3, "{id},T1,,,\n" * 20])
def test_an_outline_with_only_blank_points_keeps_its_row(folder, padding):
    empty, text = [0, 7, 8, 30, 39], "id,tumor,vertex,x,y\n"
    for id in range(40):
        corners = [","] * 5 if id in empty else ["0,0", "4,0", "5,2", "4,4", "0,4"]
        text += "".join(f"{id},T1,{vertex},{xy}\n" for vertex, xy in enumerate(corners)) + padding.format(id=id)
    path = folder / "blank.csv"
    path.write_text(text)
    whole = read_tabular(path, ColumnNames())
    assert_same(list(vertex_stream.stream_vertex_rows(find_files(path, SUFFIXES)[0], ColumnNames(), 2)), whole)
    scores = ic.score(whole).to_pydict()
    assert scores["id"] == list(range(40)) and scores["tumor"] == ["T1"] * 40
    assert scores["status"] == ["empty" if id in empty else "ok" for id in range(40)]
