"""Arrow IPC files are taken and written wherever Parquet is."""

import json

import numpy as np
import polars as pl
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
from pyarrow import feather

import invasion_core as ic
from invasion_core.io.tables import read_table
from invasion_core.io.writer import table_writer


@pytest.fixture(scope="module")
def cohort():
    return ic.simulate_cohort(120, seed=3)


def layouts(cohort):
    rows = cohort.attributes.take(np.repeat(np.arange(len(cohort)), cohort.n_vertices))
    polygons = pa.array(shapely.to_wkb([shapely.Polygon(outline) for outline in cohort]))
    return {
        "lists": cohort.to_table(),
        "wkb": cohort.attributes.append_column("geometry", polygons),
        "vertices": rows.append_column("x", pa.array(cohort.x)).append_column("y", pa.array(cohort.y)),
    }


WRITERS = {
    "plain": lambda table, path: feather.write_feather(table, path, "uncompressed"),
    "small compressed batches": lambda table, path: feather.write_feather(table, path, "lz4", chunksize=50),
    "polars": lambda table, path: pl.from_arrow(table).write_ipc(path),
    "categories": lambda table, path: pl.from_arrow(table).cast({"tumor": pl.Categorical}).write_ipc(path),
}


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("layout", ["lists", "wkb", "vertices"])
def test_outlines_score_as_in_memory(tmp_path, cohort, layout, writer):
    WRITERS[writer](layouts(cohort)[layout], tmp_path / "a.feather")
    ic.batch(tmp_path / "a.feather", tmp_path / "scores.arrow")
    ic.batch(tmp_path / "a.feather", tmp_path / "set")
    expected = ic.score(cohort)
    for scores in feather.read_table(tmp_path / "scores.arrow"), read_table(tmp_path / "set"):
        assert scores["tumor"].to_pylist() == expected["tumor"].to_pylist()
        np.testing.assert_allclose(scores["spectral_power"], expected["spectral_power"], rtol=1e-12)


def test_coordinates_stay_in_the_mapped_file(tmp_path, cohort):
    feather.write_feather(cohort.to_table(), tmp_path / "a.arrow", "uncompressed")
    contours = ic.read_contours(tmp_path / "a.arrow")
    np.testing.assert_array_equal(contours.x, cohort.x)
    assert not contours.x.flags.owndata
    if psutil.LINUX:
        assert str(tmp_path / "a.arrow") in [each.path for each in psutil.Process().memory_maps()]


def test_a_pipeline_gives_what_it_gives_in_parquet(cli, tmp_path):
    printed = []
    for suffix in "parquet", "arrow":
        outlines, copy, scores = (tmp_path / f"{name}.{suffix}" for name in ("outlines", "copy", "scores"))
        assert cli("simulate", "-n", 200, "--tumors", 8, "-o", outlines).status == 0
        assert cli("convert", outlines, "-o", copy).status == 0
        assert cli("batch", copy, "-o", scores).status == 0
        printed.append(cli("variance", scores))
    assert printed[0].status == 0 and printed[0].stdout == printed[1].stdout
    ours, theirs = feather.read_table(scores), pq.read_table(scores.with_suffix(".parquet"))
    assert ours.equals(theirs) and ours.schema.metadata == theirs.schema.metadata
    assert json.loads(ours.schema.metadata[b"invasion_core"])["version"] == ic.__version__


def test_earlier_results_in_a_folder_are_passed_over(tmp_path):
    (tmp_path / "a.txt").write_text("0 0\n4 0\n4 3\n")
    ic.convert(tmp_path, tmp_path / "outlines.arrow")
    for name in "first.arrow", "second.arrow":
        run = ic.batch(tmp_path, tmp_path / name)
        assert (run.n_outlines, run.skipped) == (1, {})


def test_pieces_may_have_their_own_dictionaries(tmp_path):
    pieces = [pa.table({"tumor": pa.array([name]).dictionary_encode()}) for name in "ab"]
    with table_writer(tmp_path / "a.arrow", pieces[0].schema) as write:
        for piece in pieces:
            write(piece)
    assert read_table(tmp_path / "a.arrow")["tumor"].to_pylist() == ["a", "b"]


def test_damage_is_named(tmp_path):
    path, square = tmp_path / "a.arrow", [[0.0, 1, 1, 0]] * 3
    feather.write_feather(pa.table({"x": square, "y": square}), path, "uncompressed")
    sound = path.read_bytes()
    stray = sound.replace(np.int32([0, 4, 8, 12]).tobytes(), np.int32([0, 2**30, 8, 12]).tobytes())
    for content in b"", b"words", sound[:-20], stray:
        path.write_bytes(content)
        for read in ic.read_contours, read_table:
            with pytest.raises(ic.InputError, match=r"a\.arrow: the file is truncated, damaged or not an Arrow"):
                read(path)


@pytest.mark.parametrize("output", ["scores.parquet", "scores.arrow"])
def test_text_in_the_lists_and_structs_of_polars_passes_through(tmp_path, cohort, output):
    tumor = pl.col("tumor")
    nested = {"tags": pl.concat_list(tumor), "kinds": pl.concat_list(tumor.cast(pl.Categorical))}
    frame = pl.from_arrow(cohort.to_table()).with_columns(**nested, origin=pl.struct(tumor))
    frame.write_ipc(tmp_path / "a.arrow")
    ic.batch(tmp_path / "a.arrow", tmp_path / output)
    for path in tmp_path / "a.arrow", tmp_path / output:
        rows = read_table(path).take([5, 0])
        assert all(rows[name].to_pylist() == frame[name][[5, 0]].to_list() for name in (*nested, "origin"))


def test_pieces_may_have_their_own_dictionaries_in_lists(tmp_path):
    kind = pa.list_(pa.dictionary(pa.int32(), pa.string()))
    with table_writer(tmp_path / "a.arrow", pa.schema({"tags": kind})) as write:
        for tag in "ab":
            write(pa.table({"tags": pa.array([[tag]], kind)}))
    assert read_table(tmp_path / "a.arrow")["tags"].to_pylist() == [["a"], ["b"]]


def test_other_arrow_formats_are_not_called_damaged(tmp_path, cohort):
    pl.from_arrow(cohort.to_table()).write_ipc_stream(tmp_path / "a.arrow")
    (tmp_path / "a.feather").write_bytes(b"FEA1" + bytes(64) + b"FEA1")
    for name, message in ("a.arrow", "it is in Arrow's stream format"), ("a.feather", "it is in Feather version 1"):
        with pytest.raises(ic.InputError, match=message):
            ic.read_contours(tmp_path / name)
