"""The WKB kernel, against shapely and against damage."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
from hypothesis import given, strategies as st

import invasion_core as ic
from invasion_core import status
from invasion_core.io.outlines.parquet import ParquetSource
from invasion_core.layouts import ColumnNames, contour_parts
from tests.strategies import SQUARE, star

seeds = st.integers(0, 999)
polygons = st.builds(
    lambda seed, n, holes: shapely.Polygon(star(seed, n) * (1 + seed), [SQUARE * 1e-3 + k for k in range(holes)]),
    seeds,
    st.integers(8, 30),
    st.integers(0, 2),
)
others = st.sampled_from([shapely.Point(1, 2), shapely.LineString(SQUARE), shapely.MultiPoint(SQUARE)])
empties = st.sampled_from([shapely.Point(), shapely.LineString(), shapely.Polygon(), shapely.GeometryCollection()])
geometries = st.recursive(
    polygons | others | empties | st.lists(polygons, max_size=3).map(shapely.MultiPolygon),
    lambda inner: st.lists(inner, max_size=3).map(shapely.GeometryCollection),
    max_leaves=4,
)


@st.composite
def encoded(draw):
    geometry, flavor = draw(geometries), draw(st.sampled_from(["iso", "extended"]))
    geometry = shapely.set_srid(shapely.force_3d(geometry, 7) if draw(st.booleans()) else geometry, 4326)
    with_srid = flavor == "extended" and draw(st.booleans())
    return shapely.to_wkb(geometry, byte_order=draw(st.integers(0, 1)), flavor=flavor, include_srid=with_srid)


def read(values, kind=None):
    (contours,) = contour_parts(pa.table({"geometry": pa.array([b"before", *values], kind or pa.binary())[1:]}))
    return contours


def polygons_in(geometry):
    if hasattr(geometry, "geoms"):
        return [polygon for member in geometry.geoms for polygon in polygons_in(member)]
    return [geometry] if geometry.geom_type == "Polygon" else []


@given(st.lists(encoded(), min_size=1, max_size=4), st.sampled_from([pa.binary(), pa.large_binary(), pa.binary_view()]))
def test_rings_are_shapelys(values, kind):
    contours = read(values, kind)
    for row, (geometry, found) in enumerate(
        zip(shapely.from_wkb(values), contours.attributes.to_pylist(), strict=True)
    ):
        parts = polygons_in(geometry)
        assert contours.faults[row] == (status.OK if parts or geometry.is_empty else status.NOT_A_POLYGON)
        parts = [part for part in parts if not part.is_empty]
        if not parts:
            assert not len(contours[row])
            continue
        largest = max(parts, key=lambda part: shapely.Polygon(part.exterior).area)
        np.testing.assert_array_equal(contours[row], shapely.get_coordinates(largest.exterior)[:-1])
        assert (found["n_parts"], found["n_holes"]) == (len(parts), len(largest.interiors))
        assert found["net_area"] + found["other_area"] == pytest.approx(sum(part.area for part in parts))


@pytest.mark.parametrize("axes", ["M", "ZM"])
@pytest.mark.parametrize("form", [{"flavor": "iso"}, {"flavor": "extended"}, {"hex": True}])
def test_further_axes_and_hexadecimal_digits(axes, form):
    points = ", ".join(f"{x} {y}" + " 5" * len(axes) for x, y in [*SQUARE, SQUARE[0]])
    value = shapely.to_wkb(shapely.from_wkt(f"POLYGON {axes} (({points}))"), **form)
    np.testing.assert_array_equal(read([value])[0], SQUARE)


@given(encoded())
def test_every_truncation_is_no_polygon(value):
    assert set(read([value[:size] for size in range(len(value))]).faults) == {status.NOT_A_POLYGON}


@given(encoded(), seeds)
def test_damage_stays_in_its_row(value, seed):
    rng, sound = np.random.default_rng(seed), shapely.Polygon(SQUARE).wkb
    damaged = np.tile(np.frombuffer(value, np.uint8), (100, 1))
    for reach in 24, len(value):
        damaged[np.arange(100), rng.integers(0, min(reach, len(value)), 100)] = rng.choice([0, 1, 3, 7, 128, 255], 100)
    contours = read([each for row in damaged for each in (sound, row.tobytes())])
    assert (contours.n_vertices[1::2] * 16 <= len(value)).all()
    np.testing.assert_array_equal(list(contours.take(np.arange(0, 200, 2))), [SQUARE] * 100)
    assert len(ic.score(contours)) == 200


def test_a_large_row_group_is_read_in_pieces(tmp_path):
    value = shapely.Polygon(star(1, 2000)).wkb
    pq.write_table(pa.table({"geometry": [value] * 1200}), tmp_path / "a.parquet", use_dictionary=False)
    sizes = [len(piece) for piece in ParquetSource(tmp_path / "a.parquet", ColumnNames()).read(0, 1)]
    assert sum(sizes) == 1200 and max(sizes) < 600


def test_geometries_as_postgis_writes_them_in_text(tmp_path):
    box = shapely.set_srid(shapely.box(0, 0, 2, 3), 4326)
    digits = shapely.to_wkb(box, hex=True, include_srid=True)
    cells = [digits, "\\x" + digits.lower(), shapely.to_wkb(box, hex=True, byte_order=0), f"SRID=4326;{box.wkt}"]
    rows = [f'{row},"{cell}"' for row, cell in enumerate([*cells, digits[:-8], ""])]
    (tmp_path / "a.csv").write_text("\n".join(["id,geom", *rows]))
    scores = ic.score(ic.read_contours(tmp_path / "a.csv"))
    assert scores["polygon_area"].to_pylist()[:4] == [6] * 4
    assert scores["status"].to_pylist()[4:] == ["not_a_polygon", "null"]
