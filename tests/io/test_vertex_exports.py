"""The vertex tables of napari and CosMx, read without naming a column."""

import math

from pytest import approx

import invasion_core as ic

BOX = [(0, 0), (0, 40), (20, 40), (20, 0)]


def test_napari_shapes(tmp_path):
    kinds = ["polygon", "rectangle", "ellipse", "path"]
    rows = [f"{i},{kind},{n},7.0,{y},{x}" for i, kind in enumerate(kinds) for n, (y, x) in enumerate(BOX)]
    (tmp_path / "s.csv").write_text("\n".join(["index,shape-type,vertex-index,axis-0,axis-1,axis-2", *rows]))
    scores = ic.score(ic.read_contours(tmp_path / "s.csv")).to_pydict()
    assert scores["status"] == ["ok", "ok", "ok", "not_a_polygon"]
    assert scores["polygon_area"][:3] == approx([800, 800, 200 * math.pi], rel=1e-4)
    assert (scores["centroid_x"][2], scores["centroid_y"][2]) == approx((20.5, 10.5))
    assert scores["axis-0"] == [7] * 4


def test_napari_axes_go_by_their_numbers(tmp_path):
    rows = [f"{x},{y},Polygon,0" for y, x in BOX]
    (tmp_path / "s.csv").write_text("\n".join(["Axis 1,Axis 0,Shape Type,Index", *rows]))
    assert ic.score(ic.read_contours(tmp_path / "s.csv"))["centroid_x"].to_pylist() == approx([20.5])


def test_cosmx_polygons(tmp_path):
    rows = [f"{fov},1,c_1_{fov}_1,{x},{y},{x + 1000 * fov},{y}" for fov in (1, 2) for y, x in BOX]
    (tmp_path / "p.csv").write_text("\n".join(["fov,cellID,cell,x_local_px,y_local_px,x_global_px,y_global_px", *rows]))
    scores = ic.score(ic.read_contours(tmp_path / "p.csv")).to_pydict()
    assert (scores["cell"], scores["centroid_x"]) == (["c_1_1_1", "c_1_2_1"], approx([1020, 2020]))
