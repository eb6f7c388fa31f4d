import json
import multiprocessing

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
import tifffile
from roifile import ImagejRoi

import invasion_core as ic
from invasion_core.io.outlines import parquet, plan, workers
from invasion_core.pipeline.outlines import single_file
from tests import oracle
from tests.strategies import SQUARE, star

PATTERN = "{tumor}_Day{day}_{well}_xy"
NAMES = ["T1_Day2_A01_xy", "T1_Day10_A02_xy", "T2_Day2_B01_xy"]
OUTLINES = [star(seed, 20) for seed in range(3)]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    for name, outline in zip(NAMES, OUTLINES, strict=True):
        np.savetxt(tmp_path / "in" / f"{name}.txt", outline, delimiter="\t")
    return tmp_path / "in"


def disc(radius, size=80):
    return np.hypot(*(np.indices((size, size)) - size / 2 + 0.3)) <= radius


@pytest.mark.parametrize("processes", [False, True])
def test_names_become_columns(cli, folder, monkeypatch, processes):
    monkeypatch.setattr(workers, "_FILES_FOR_PROCESSES", 0 if processes else 100)
    monkeypatch.setattr(workers, "_FILES_WITHOUT_FORK", 0 if processes else 100)
    monkeypatch.setattr(plan, "_GROUP_FILES", 8 if processes else 100)
    (folder / "notes.csv").write_text("not,outlines\n")
    status, printed, _ = cli("batch", folder, "--pattern", PATTERN, "--threads", 2)
    scores = pq.read_table(folder.with_suffix(".scores.parquet"))
    assert status == 0 and "passed over 1 file" in printed
    assert scores.select(["tumor", "day"]).to_pydict() == {"tumor": ["T1", "T1", "T2"], "day": [2, 10, 2]}
    oracle.assert_scores(scores, OUTLINES)
    contours = ic.read_contours(folder, pattern=PATTERN, threads=2)
    assert contours.attributes["day"].to_pylist() == [2, 10, 2]
    np.testing.assert_equal(list(contours), OUTLINES)


def test_a_daemon_such_as_a_pools_worker_starts_no_processes(folder, monkeypatch):
    monkeypatch.setattr(workers, "_FILES_FOR_PROCESSES", 0)
    monkeypatch.setattr(workers, "may_fork", lambda: True)
    monkeypatch.setattr(plan, "_GROUP_FILES", 1)
    monkeypatch.setitem(multiprocessing.current_process()._config, "daemon", True)
    assert ic.batch(folder, threads=2).n_scored == 3


def test_a_file_that_fails_halfway_leaves_no_outline_in_memory(folder, monkeypatch):
    monkeypatch.setattr(plan, "_STREAMED_BYTES", 2000)
    ids = np.repeat([*range(300), 0], 4)
    pd.DataFrame({"id": ids, "x": np.arange(len(ids)), "y": 1.0}).to_parquet(folder / "scattered.parquet")
    contours = ic.read_contours(folder, skip_unreadable=True)
    assert len(contours) == 3 and contours.attributes.column_names == ["source"]
    with pytest.raises(ic.InputError, match="not together"):
        ic.read_contours(folder / "scattered.parquet", skip_unreadable=True)


@pytest.mark.parametrize(
    ("sheet", "unused"),
    [
        ("Well;Drug\na1;x\nA2;=y\nH12;z\n", "'H12'"),
        ("File,Drug\nT1_Day2_A01_xy.txt,x\nt1_day10_a02_xy,=y\nother,z\n", "'other'"),
        ("tumor,day,Drug\nT1,02,x\nT1,10,=y\nT9,2,z\n", "'T9 2'"),
        ("Drug,1,2,3\nA,x,=y,\nH,day,,tumor\n", "'H01'"),
        ("Drug,1,2,3\nA,x,=y,\nC,,,z\n", "'C03'"),
    ],
)
def test_a_sample_sheet_is_joined_and_its_misses_reported(cli, folder, sheet, unused):
    (folder / "sheet.csv").write_text(sheet)
    status, printed, _ = cli("batch", folder, "--pattern", PATTERN, "--metadata", folder / "sheet.csv")
    assert status == 0 and "1 outline matched no row" in printed and f"matched no outline: {unused}" in printed
    assert pq.read_table(folder.with_suffix(".scores.parquet"))["Drug"].to_pylist() == ["x", "=y", None]


@pytest.mark.parametrize(
    ("sheet", "status", "words"), [("well,v\nA1,1\nA01,2\n", 1, "differ"), ("a,b\nc,d\n", 2, "joined")]
)
def test_a_sheet_that_cannot_be_joined_stops_the_run(cli, folder, tmp_path, sheet, status, words):
    (tmp_path / "sheet.csv").write_text(sheet)
    outcome = cli("batch", folder, "--pattern", PATTERN, "--metadata", tmp_path / "sheet.csv")
    assert outcome.status == status and words in outcome.stderr
    assert not folder.with_suffix(".scores.parquet").exists()


def test_unreadable_files_are_named_and_the_rest_scored(cli, folder, monkeypatch):
    for module, name in ((plan, "_STREAMED_BYTES"), (parquet, "_UNIT_VALUES")):
        monkeypatch.setattr(module, name, 10_000)
    (folder / "T1_broken.roi").write_text("broken")
    # Damaged only in its last row group, so that some of its rows are scored before that shows.
    pq.write_table(ic.simulate_cohort(600).to_table(), folder / "late.parquet", row_group_size=200)
    data = (folder / "late.parquet").read_bytes()
    start = pq.read_metadata(folder / "late.parquet").row_group(2).column(4).data_page_offset
    (folder / "late.parquet").write_bytes(data[:start] + bytes(500) + data[start + 500 :])
    status, _, messages = cli("batch", folder)
    assert status == 1 and "T1_broken.roi" in messages and "late.parquet" in messages
    oracle.assert_scores(pq.read_table(folder.with_suffix(".scores.parquet")), OUTLINES)
    with pytest.raises(ic.InputError):
        ic.read_contours(folder)
    assert len(ic.read_contours(folder, skip_unreadable=True)) == 3
    assert cli("batch", folder, "--strict", "-o", folder / "strict.csv").status == 1
    assert not (folder / "strict.csv").exists()


@pytest.fixture
def large_plates(tmp_path, monkeypatch):
    """Three files with the same columns, which count as large and are read in several units."""
    for module, name in ((plan, "_STREAMED_BYTES"), (parquet, "_UNIT_VALUES")):
        monkeypatch.setattr(module, name, 10_000)
    paths = [tmp_path / f"{seed}.parquet" for seed in range(3)]
    for seed, path in enumerate(paths):
        pq.write_table(ic.simulate_cohort(600, seed=seed).to_table(), path, row_group_size=200)
    return paths


def test_large_files_with_the_same_columns_are_written_as_they_come(large_plates, tmp_path, monkeypatch):
    monkeypatch.delattr(single_file, "_spooled")
    assert ic.batch(large_plates, tmp_path / "out.parquet").n_outlines == 1800
    assert pq.read_table(tmp_path / "out.parquet") == ic.score(ic.read_contours(large_plates))


@pytest.mark.parametrize("output", ["out.parquet", "out.csv"])
@pytest.mark.parametrize("damaged", [0, 2])
def test_a_large_file_that_fails_halfway_leaves_no_rows_among_its_like(large_plates, tmp_path, output, damaged):
    path = large_plates[damaged]
    data, start = path.read_bytes(), pq.read_metadata(path).row_group(2).column(4).data_page_offset
    path.write_bytes(data[:start] + bytes(500) + data[start + 500 :])
    run = ic.batch(large_plates, tmp_path / output)
    assert (run.n_outlines, list(run.skipped)) == (1200, [str(path)])
    large_plates.remove(path)
    assert ic.batch(large_plates, tmp_path / f"sound-{output}").quantiles == run.quantiles
    assert (tmp_path / output).read_bytes() == (tmp_path / f"sound-{output}").read_bytes()


def test_large_files_whose_outlines_differ_in_type_are_converted_to_the_wider(large_plates, tmp_path):
    table = pq.read_table(large_plates[0])
    narrow = [field.with_type(pa.list_(pa.float32())) if field.name in ("x", "y") else field for field in table.schema]
    pq.write_table(table.cast(pa.schema(narrow)), large_plates[0])
    assert ic.convert(large_plates, tmp_path / "out.parquet").n_outlines == 1800
    assert pq.read_table(tmp_path / "out.parquet")["x"][1200:] == pq.read_table(large_plates[2])["x"]


def test_converting_first_changes_no_score(cli, folder, tmp_path):
    mask = (disc(20) & ~disc(4)).astype("u1")
    mask[0, :2] = 1
    tifffile.imwrite(folder / "m.tif", mask, imagej=True, resolution=(2, 2), metadata={"unit": "um"})
    ImagejRoi.frompoints(star(9, 30)).tofile(folder / "r.roi")
    assert cli("convert", folder, "-o", tmp_path / "c.parquet").status == 0
    direct, converted = (pq.read_table(ic.batch(path).output) for path in (folder, tmp_path / "c.parquet"))
    # Bare outlines have no widths of their own, and a width of 0 in a file with masks.
    widths = ["smooth_px", "smooth_um"]
    assert direct.select(converted.column_names).drop_columns(widths) == converted.drop_columns(widths)
    assert direct["smooth_px"].fill_null(0) == converted["smooth_px"]
    row = next(row for row in direct.to_pylist() if row["n_holes"])
    assert (row["unit"], row["net_area"], row["smoothed"]) == ("um", (mask.sum() - 2) / 4, True)


@pytest.mark.parametrize("radius", [10, 17, 35])
def test_a_disc_is_round_from_a_mask_a_wand_roi_or_geojson(cli, tmp_path, radius):
    rows, columns = np.nonzero(disc(radius))
    polygon = shapely.union_all(shapely.box(columns, rows, columns + 1, rows + 1)).simplify(0)
    tifffile.imwrite(tmp_path / "a.tif", disc(radius).astype("u1") * 255)
    ImagejRoi.frompoints(np.array(polygon.exterior.coords, "i4")[:-1]).tofile(tmp_path / "a.roi")
    (tmp_path / "a.geojson").write_text(shapely.to_geojson(polygon))
    assert cli("batch", tmp_path / "a.*", "-o", tmp_path / "out.csv").status == 0
    scores = pd.read_csv(tmp_path / "out.csv")
    assert len(scores) == 3 and scores.smoothed.all()
    assert (scores.spectral_power < 0.005).all() and (scores.form_factor < 1.03).all()
    np.testing.assert_allclose(scores.area, len(rows), rtol=0.01)
    cli("batch", tmp_path / "a.*", "--smooth", "off", "-o", tmp_path / "out.csv")
    assert (pd.read_csv(tmp_path / "out.csv").form_factor > 1.5).all()


@pytest.mark.parametrize("image", ["", "{stem}.tif"])
def test_images_are_paired_and_holes_left_out(cli, tmp_path, image):
    for name, level in (("a", 51), ("b", 102)):
        picture = np.full((20, 20), level, "u1")
        picture[3:7, 3:7] = 255
        tifffile.imwrite(tmp_path / f"{name}.tif", picture)
        donut = shapely.Polygon(SQUARE, [SQUARE * 0.4 + 3])
        (tmp_path / f"{name}.geojson").write_text(json.dumps(shapely.geometry.mapping(donut)))
    assert cli("batch", tmp_path, "--image", tmp_path / image, "-o", tmp_path / "out.csv").status == 0
    scores = pd.read_csv(tmp_path / "out.csv")
    np.testing.assert_allclose(scores.c1_mean, [0.2, 0.4])
    np.testing.assert_allclose(scores.c1_total, [0.2 * 84 / 400, 0.4 * 84 / 400])


@pytest.mark.realdata
def test_the_study_from_its_raw_files(cli, real_data, tmp_path):
    pattern = "{tumor}_Tumor_Day{day}_{organoid}_xy"
    assert cli("batch", real_data / "invasion/raw", "--pattern", pattern, "-o", tmp_path / "s.parquet").status == 0
    scores = pd.read_parquet(tmp_path / "s.parquet")
    ids = scores.tumor + "_Tumor_Day" + scores.day.astype(str) + "_" + scores.organoid
    published = pd.read_csv(real_data / "invasion/published.csv", index_col=0).loc[ids]
    np.testing.assert_allclose(scores.spectral_power, published.spectral_power, rtol=1e-9)


@pytest.mark.realdata
def test_an_invading_spheroid(cli, real_data, tmp_path):
    folder, summary = real_data / "formats/spheroid", tmp_path / "summary.csv"
    arguments = "--image", folder, "--measures", "--summary", summary, "-o", tmp_path / "s.parquet"
    assert cli("batch", folder / "mungai*", *arguments).status == 0
    assert len(pq.read_table(tmp_path / "s.parquet")) == 91
    assert pd.read_csv(summary).detached_count.tolist() == [0, 89]


def write_discs(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(folder / name, disc(20) * np.uint8(255))
    return folder


def test_results_among_the_inputs_are_neither_read_nor_written_over_them(cli, folder):
    for output in ("a.csv", "a.csv", "b.parquet"):
        status, printed, _ = cli("batch", folder, "-o", folder / output, "--summary", folder / "summary.csv")
        assert status == 0 and "3 of 3" in printed
    ic.convert(folder, folder / "contours.parquet")
    assert ic.batch(folder).n_outlines == 3
    victim = (folder / f"{NAMES[0]}.txt").rename(folder / "outline.tsv")
    before = victim.read_bytes()
    for summary in (victim, folder / "new.csv"):
        assert cli("batch", folder, "-o", folder / "new.csv", "--summary", summary).status == 2
    assert victim.read_bytes() == before and not (folder / "new.csv").exists()


def test_no_mask_goes_missing_in_silence(tmp_path):
    folder = write_discs(tmp_path / "in", "A1_mask.tif", "A1.tif", "B1.tif", "more/C1mask.tif")
    tifffile.imwrite(folder / "D1_mask.tif", np.zeros((80, 80), np.uint8))
    write_discs(folder, "D1.tif")
    run = ic.batch(folder, pattern="{well}_mask", image=folder / "*.tif")
    assert run.n_outlines == 1 and list(run.skipped) == [str(folder / "more/C1mask.tif")]
    assert "B1.tif" in run.notes[0] and "D1_mask.tif" in run.notes[1]


def test_cellposes_objects_are_read_once(tmp_path):
    folder = write_discs(tmp_path / "in", "a_cp_masks.tif")
    for name in "ab":
        (folder / f"{name}_cp_outlines.txt").write_text("0,0,4,0,4,4\n")
    run = ic.batch(folder)
    assert run.n_outlines == 2 and run.notes == [run.notes[0]] and "a_cp_outlines.txt" in run.notes[0]


def test_other_twin_files_are_pointed_out(tmp_path):
    folder = write_discs(tmp_path / "in", "a_mask.tif")
    (folder / "a_outlines.txt").write_text("0,0,4,0,4,4\n")
    assert "may hold the same objects" in ic.batch(folder).notes[0]


@pytest.mark.parametrize("converted", [False, True])
@pytest.mark.parametrize("names", [("p1/A01", "p2/A01"), ("T1.day2", "T1.day4")])
def test_a_sheet_finds_its_files(tmp_path, names, converted):
    inputs = write_discs(tmp_path / "in", *(f"{name}.tif" for name in names))
    inputs = ic.convert(inputs, tmp_path / "contours.parquet").output if converted else inputs
    (tmp_path / "sheet.csv").write_text(f"file,label,unit\n{names[1]},drug,uM\n{names[0]},control,nM\n")
    ic.batch(inputs, f"{tmp_path}/out/", metadata=tmp_path / "sheet.csv", summary=tmp_path / "summary.csv")
    found = pd.read_csv(tmp_path / "summary.csv")[["metadata_label", "metadata_unit", "unit", "detached_count"]]
    assert found.to_numpy().tolist() == [["control", "nM", "px", 0], ["drug", "uM", "px", 0]]


def test_an_roi_drawn_on_a_stack_is_measured_in_a_projection(tmp_path):
    ImagejRoi.frompoints([[1, 1], [5, 1], [5, 5], [1, 5]], position=4).tofile(tmp_path / "a.roi")
    tifffile.imwrite(tmp_path / "a.tif", np.full((9, 9), 0.25, np.float32))
    found = ic.read_contours(tmp_path / "a.roi", image=tmp_path / "a.tif").attributes
    assert found["z"][0].as_py() > 0 and found["c1_mean"].to_pylist() == [0.25]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0 0\n9 0\n0 9\n\n20 20\n25 20\n20 25\n", "2 blocks"),
        ("index,x,y\n0,0,0\n0,9,0\n0,0,9\n1,20,20\n1,25,20\n1,20,25\n", "--id"),
    ],
)
def test_two_outlines_in_a_text_file_are_never_joined(cli, tmp_path, text, cause):
    (tmp_path / "two.txt").write_text(text)
    status, _, message = cli("batch", tmp_path / "two.txt")
    assert status == 1 and cause in message


def test_a_missing_image_is_not_replaced_by_another_plates(tmp_path):
    masks = write_discs(tmp_path / "masks", "p1/A1.tif", "p2/A1.tif")
    run = ic.batch(masks, image=write_discs(tmp_path / "k14", "p1/A1.tif"))
    assert run.n_outlines == 1 and list(run.skipped) == [str(masks / "p2/A1.tif")]
