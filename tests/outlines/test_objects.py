"""Which objects count."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
import tifffile
from skimage import draw, measure

import invasion_core as ic
from invasion_core.io.outlines import parquet
from invasion_core.pipeline.report.aside import Aside
from invasion_core.pipeline.report.inputs import Piece


def discs(*placed, size=400):
    """A label image of discs, each as row, column and radius."""
    labels = np.zeros((size, size), np.uint16)
    for label, (row, column, radius) in enumerate(placed, 1):
        labels[draw.disk((row, column), radius, shape=labels.shape)] = label
    return labels


def spheroid(radius=70, cells=30):
    angles = np.linspace(0, 2 * np.pi, cells, endpoint=False)
    return discs((200, 200, radius), *((200 + 150 * np.sin(a), 200 + 150 * np.cos(a), 5) for a in angles))


def binary(labels):
    return (labels > 0).astype(np.uint8) * 255


def reasons(path, **options):
    return pq.read_table(ic.batch(path, path.parent / "out.parquet", **options).output)["left_out"].to_pylist()


def first_finding(data, **options):
    return ic.make_report(data, replicates=0, **options).page.findings[0]


@pytest.fixture
def assay(tmp_path):
    folder = tmp_path / "masks"
    folder.mkdir()
    for arm, grown in (("control", 0), ("drug", 20)):
        for well in range(1, 4):
            tifffile.imwrite(folder / f"{arm}_A{well}.tif", binary(spheroid(60 + grown + well)))
    return folder


@pytest.mark.parametrize("saved", [binary, np.asarray])
def test_cells_round_a_spheroid_are_debris(tmp_path, saved):
    tifffile.imwrite(tmp_path / "m.tif", saved(spheroid()))
    assert pd.Series(reasons(tmp_path / "m.tif")).fillna("").value_counts().to_dict() == {"debris": 30, "": 1}
    assert set(reasons(tmp_path / "m.tif", min_area=0)) == {None}


@pytest.mark.parametrize("spread", [0.5, 1, 1.5, 2])
def test_labels_of_mixed_sizes_count(spread):
    pixels = np.ceil(np.random.default_rng(0).lognormal(7, spread, 20_000))
    scores = ic.choose_objects({"source": np.repeat(np.arange(200), 100), "n_pixels": pixels})
    # One image in 200 may hold a giant by chance, and then looks like a spheroid among its cells.
    assert scores["left_out"].null_count >= len(scores) - (100 if spread > 1 else 0)


def test_a_field_of_organoids_loses_only_its_specks(tmp_path):
    radii = [60, 35, 20, 12, 8, 2]
    tifffile.imwrite(
        tmp_path / "m.tif", binary(discs(*zip([70, 80, 90, 250, 260, 300], [70, 200, 320] * 2, radii, strict=True)))
    )
    assert reasons(tmp_path / "m.tif") == [None] * 5 + ["debris"]


def test_each_option(tmp_path):
    path = tmp_path / "m.tif"
    tifffile.imwrite(path, discs((10, 200, 60), (200, 100, 30), (300, 300, 10)))
    assert reasons(path) == [None] * 3
    assert reasons(path, drop_border=True) == ["border", None, None]
    assert reasons(path, largest=True, drop_border=True) == ["border", "not_largest", "not_largest"]
    assert reasons(path, min_area=1000) == [None, None, "too_small"]
    assert reasons(path, min_area=1000, pixel_size=0.5) == [None, "too_small", "too_small"]
    assert reasons(path, exclude=["m: 2"]) == [None, "excluded", None]
    with pytest.raises(ic.ParameterError, match="min_area"):
        reasons(path, min_area=-1)
    for option in ("largest", "drop_border"):
        with pytest.raises(ic.ParameterError, match=option):
            ic.choose_objects({"area": [1.0]}, **{option: True})


@pytest.mark.parametrize(
    ("name", "text", "count"),
    [
        ("list.txt", "drug_A1.tif\r\ncontrol_a2: 01\r\n\r\nnowhere\r\n", 32),
        ("list.csv", "file,label,reason\ndrug_A1,,bubble\ncontrol_A2.tif,1,\nnowhere,3,\n", 32),
        ("list.csv", "Well\nA01\nnowhere\n", 62),
    ],
)
def test_exclusion_lists(cli, assay, name, text, count):
    (assay / name).write_text(text)
    output = assay.parent / "s.csv"
    status, printed, errors = cli("batch", assay, "--pattern", "{arm}_{well}", "--exclude", assay / name, "-o", output)
    assert (status, errors) == (0, "")
    assert "1 entry of the exclusion list matched nothing" in printed
    assert (pd.read_csv(output)["left_out"] == "excluded").sum() == count


@pytest.mark.parametrize(("suffix", "writer"), [(".csv.gz", "to_csv"), (".arrow", "to_feather"), (".xlsm", "to_excel")])
def test_an_exclusion_list_is_any_table(cli, assay, suffix, writer):
    listed, output = assay.parent / f"list{suffix}", assay.parent / "s.csv"
    options = {} if writer == "to_feather" else {"index": False}
    getattr(pd.DataFrame({"arm": ["drug"], "well": ["A1"]}), writer)(listed, **options)
    assert cli("batch", assay, "--pattern", "{arm}_{well}", "--exclude", listed, "-o", output).status == 0
    assert set(pd.read_csv(output).query("left_out == 'excluded'")["source"]) == {str(assay / "drug_A1.tif")}


def test_a_file_is_excluded_by_its_name_without_any_extension():
    files = ["a.geojson.gz", "day/a.ome.tif", "a.tif.zip", "a.roi", "a.2.tif", "a/b.tif"]
    found = ic.choose_objects({"source": files}, exclude=["a"])
    assert found["left_out"].to_pylist() == ["excluded"] * 4 + [None] * 2


def test_a_misspelt_heading_excludes_nothing():
    with pytest.raises(ic.ParameterError, match="lable"):
        ic.choose_objects({"source": ["a.tif"], "label": [1]}, exclude={"file": ["a"], "lable": [2]})


def test_statistics_count_spheroids_however_the_scores_come(cli, assay, tmp_path):
    tifffile.imwrite(assay / "drug_A4.tif", np.zeros((50, 50), np.uint8))
    marked, summary, bare = (tmp_path / name for name in ("marked.parquet", "summary.csv", "bare.parquet"))
    run = ic.batch(assay, marked, pattern="{arm}_{well}", summary=summary, protrusions=True)
    assert (run.n_outlines, run.left_out) == (186, {"debris": 180})
    assert pd.read_csv(summary).iloc[-1][["arm", "well", "left_out"]].tolist() == ["drug", "A4", "empty_image"]
    pq.write_table(pq.read_table(marked).drop_columns("left_out"), bare)
    in_memory = ic.score(ic.read_contours(assay, pattern="{arm}_{well}"))
    assert ic.stats.compare(in_memory, control="control")["n_obs"].to_pylist() == [6]
    for path in (marked, summary, bare):
        status, printed, _ = cli("compare", path, "--control", "control", "--value", "area", "-o", tmp_path / "c.csv")
        effect = pd.read_csv(tmp_path / "c.csv").iloc[0]
        assert (status, effect["n_obs"]) == (0, 6) and "Left out" in printed
        assert effect["ratio"] == pytest.approx((82 / 62) ** 2, rel=0.01)
        assert cli("variance", path, "--group", "arm", "--unit", "arm", "-o", tmp_path / "v.csv").status == 0
        assert pd.read_csv(tmp_path / "v.csv")["n_obs"][0] == 6
    findings = ic.make_report(summary, replicates=0).page.findings
    assert "of 6 spheroids" in findings[0] and findings[2].startswith("0% of the spheroids have protrusions")
    assert pd.read_csv(summary)["smooth_px"][:6].tolist() == [2.5] * 6
    assert cli("compare", marked, "--control", "control", "--min-area", 0, "-o", tmp_path / "c.csv").status == 0
    assert pd.read_csv(tmp_path / "c.csv")["n_obs"][0] == 186


def test_the_report_states_the_rule_and_shows_what_it_left_out(assay):
    page = ic.make_report(assay, replicates=0, protrusions=True).page
    assert "of 6 organoids" in page.findings[0] and "180 rows of debris" in page.findings[1]
    assert {"left-out", "protrusion-counts"} <= set(page.figures) and "under a tenth" in page.html()


def test_rows_keep_their_numbers_in_the_input():
    aside = Aside()
    for marks in (["debris", None, "debris"], [None, None, "border", None]):
        aside.counted_part(Piece(pa.table({"left_out": marks}), None))
    assert aside.input_rows(np.arange(4)).tolist() == [1, 3, 4, 6]


@pytest.mark.parametrize("options", [{}, {"largest": True, "min_area": 0}])
def test_an_image_may_span_the_pieces_of_a_stream(assay, tmp_path, monkeypatch, options):
    pq.write_table(ic.read_contours(assay).to_table(), tmp_path / "c.parquet", row_group_size=7)
    monkeypatch.setattr(parquet, "_UNIT_VALUES", 600)
    monkeypatch.setattr(parquet, "_BATCH_VALUES", 200)
    assert reasons(tmp_path / "c.parquet", threads=2, **options) == reasons(assay, **options)


def test_a_data_set_resumes_with_its_rules(assay, tmp_path):
    options = {"largest": True, "exclude": pd.DataFrame({"file": ["drug_A1"]})}
    assert ic.batch(assay, f"{tmp_path}/set/", **options).left_out == {"debris": 150, "excluded": 31}
    assert ic.batch(assay, f"{tmp_path}/set/", **options).n_earlier == 186


def test_empty_frames_have_rows(tmp_path):
    frames = np.array([spheroid(), spheroid() * 0, spheroid()])
    tifffile.imwrite(tmp_path / "m.tif", binary(frames), imagej=True, metadata={"axes": "TYX"})
    ic.batch(tmp_path / "m.tif", summary=tmp_path / "s.csv")
    assert pd.read_csv(tmp_path / "s.csv").sort_values("t")["core_area"].isna().tolist() == [False, True, False]


@pytest.mark.parametrize("saved", [binary, np.asarray])
def test_each_object_of_a_stack_counts_once(tmp_path, saved):
    z, y, x = np.ogrid[:30, :80, :80]
    balls = [(8, 20, 20, 6), (22, 22, 20, 5), (15, 55, 55, 12), (14, 15, 60, 7)]
    solid = sum((z - a) ** 2 + (y - b) ** 2 + (x - c) ** 2 < r**2 for a, b, c, r in balls) > 0
    tifffile.imwrite(tmp_path / "m.tif", saved(measure.label(solid).astype("u1")), metadata={"axes": "ZYX"}, ome=True)
    scores = pd.read_parquet(ic.batch(tmp_path / "m.tif").output)
    assert sorted(scores["n_pixels"][scores["left_out"].isna()]) == [69, 109, 145, 437]
    assert set(scores["left_out"].dropna()) == {"other_plane"}
    assert set(reasons(tmp_path / "m.tif", each_plane=True, min_area=0)) == {None}
    assert ic.choose_objects(scores, each_plane=True, min_area=0)["left_out"].null_count == len(scores)


def test_each_vizgen_cell_counts_once(tmp_path):
    cells = [shapely.box(0, 0, 5, side).wkb for side in (5, 9, 12)] * 7
    table = {"EntityID": [10**18 + row % 3 for row in range(21)], "ZIndex": np.arange(21) // 3, "Geometry": cells}
    pq.write_table(pa.table(table), tmp_path / "cell_boundaries.parquet")
    assert reasons(tmp_path / "cell_boundaries.parquet") == [None] * 3 + ["other_plane"] * 18
    assert "of 3 organoids" in first_finding(tmp_path / "cell_boundaries.parquet")


@pytest.mark.realdata
def test_real_masks(real_data):
    spheroids = ic.choose_objects(ic.score(ic.read_contours(real_data / "images/spheroid_masks"))).to_pandas()
    assert spheroids[spheroids["left_out"].isna()]["source"].value_counts().tolist() == [1] * 8
    masks = [path for path in (real_data / "formats/masks").iterdir() if "img" not in path.name]
    cells = ic.choose_objects(ic.score(ic.read_contours(masks)))
    assert cells["left_out"].null_count == len(cells) == 775
    organoids = ic.score(ic.read_contours(real_data / "images/brightfield.json"))
    as_labels = ic.choose_objects(organoids.append_column("n_pixels", organoids["polygon_area"]))
    assert as_labels["left_out"].null_count == 915
