import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, strategies as st

import invasion_core as ic
from invasion_core.io.outlines import parquet
from invasion_core.tables.changes import changes
from tests import oracle
from tests.strategies import star

OUTLINES = [star(n, n) for n in (5, 12, 7, 9)]


def vertex_rows(outlines=OUTLINES, **per_outline):
    lengths, (x, y) = [len(outline) for outline in outlines], np.vstack(outlines).T
    rows = np.repeat(np.arange(len(outlines)), lengths)
    return pa.table({**{name: pa.array(values).take(rows) for name, values in per_outline.items()}, "x": x, "y": y})


@given(st.lists(st.integers(3, 25), min_size=1, max_size=12), *[st.integers(1, 30)] * 4)
def test_outlines_straddle_any_batches_and_row_groups(tmp_path, monkeypatch, lengths, group, unit, batch, peek):
    outlines, ids = [star(i, n) for i, n in enumerate(lengths)], [f"{i:03}" for i in range(len(lengths))]
    pq.write_table(vertex_rows(outlines, id=ids, note=ids[::-1]), tmp_path / "v.parquet", row_group_size=group)
    for name, value in {"_UNIT_VALUES": unit, "_BATCH_VALUES": batch, "_PEEK_ROWS": peek}.items():
        monkeypatch.setattr(parquet, name, value)
    scores = ic.score(ic.read_contours(tmp_path / "v.parquet"))
    assert (scores["id"].to_pylist(), scores["note"].to_pylist()) == (ids, ids[::-1])
    oracle.assert_scores(scores, outlines)


@pytest.mark.parametrize(
    "ids",
    [
        pa.array([2**62 + n for n in range(4)]),
        pa.array([b"a", b"ab", b"aa", b""]),
        pa.array(list("dcba")).dictionary_encode(),
        pa.array(list("dcba"), pa.large_string()),
        pa.array(pd.date_range("2020-01-01", periods=4)),
    ],
)
def test_ids_keep_their_type(ids):
    scores = ic.score(vertex_rows(cell_id=ids, treated=[True, None, False, True], dose=[np.nan, 1, None, 2]))
    assert scores["cell_id"].combine_chunks() == ids
    assert scores["treated"].to_pylist() == [True, None, False, True]
    oracle.assert_scores(scores, OUTLINES)


def test_polars():
    oracle.assert_scores(ic.score(pl.from_arrow(vertex_rows(id=list("abcd")))), OUTLINES)


def test_ids_may_start_again_in_each_image_or_plane():
    oracle.assert_scores(ic.score(vertex_rows(id=[1, 1, 1, 1], Z=[0, 1, 1, 2], image=list("aabb"))), OUTLINES)
    oracle.assert_scores(ic.score(vertex_rows(id=[1, 2, 1, 2], batch=list("aabb"))), OUTLINES)


def test_vertex_numbers_give_the_order():
    table = vertex_rows(id=[1, 2, 3, 4]).to_pandas()
    table["vertex"] = table.groupby("id").cumcount()
    scores = ic.score(table.sample(frac=1, random_state=0).sort_values("id"))
    assert "vertex" not in scores.column_names
    oracle.assert_scores(scores, OUTLINES)
    with pytest.raises(ic.InputError, match="'vertex' repeats"):
        ic.score(table.assign(id=1))


def test_a_column_that_may_separate_outlines_is_not_guessed_at(cli, tmp_path):
    path = tmp_path / "v.parquet"
    pq.write_table(vertex_rows(id=[1, 1, 2, 3], batch=list("abbb")), path)
    assert "name each of 'id', 'batch' with --id" in cli("batch", path).stderr
    oracle.assert_scores(ic.score(ic.read_contours(path, id=["id", "batch"])), OUTLINES)
    assert ic.read_contours(path, id="id").attributes["batch"].to_pylist() == [None, "b", "b"]


def test_scattered_rows_are_refused(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_UNIT_VALUES", 1)
    table = vertex_rows(id=["a", "b", "c", "a"])
    with pytest.raises(ic.InputError, match="id 'a' are not together"):
        ic.score(table)
    with pytest.raises(ic.InputError, match="not together"):
        ic.score(table.append_column("row", [range(33)]).sort_by("x"))
    pq.write_table(table, tmp_path / "v.parquet", row_group_size=6)
    status, _, message = cli("batch", tmp_path / "v.parquet")
    assert status == 1 and "v.parquet: the rows of id 'a' are not together" in message
    assert [path.name for path in tmp_path.iterdir()] == ["v.parquet"]


@pytest.mark.parametrize(("columns", "message"), [({}, "`id`"), ({"id": [1, None, 2, 3]}, "have no 'id'")])
def test_missing_ids(columns, message):
    with pytest.raises(ic.InputError, match=message):
        ic.score(vertex_rows(**columns))


@pytest.mark.realdata
def test_xenium_nuclei_are_grouped_by_label(real_data):
    assert len(ic.read_contours(real_data / "formats/xenium/segtraq_nucleus_boundaries.parquet")) == 2231


def test_labels_stay_text_across_row_groups_with_other_dictionaries(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_BATCH_VALUES", 13)
    labels = {"id": [f"c{n}" for n in range(30)], "note": [None if 8 < n < 20 else f"n{n % 3}" for n in range(30)]}
    rows = pa.table(labels).take(np.repeat(np.arange(30), 5))
    rows = rows.append_column("x", pa.array(np.arange(150.0))).append_column("y", pa.array(np.ones(150)))
    pq.write_table(rows, tmp_path / "a.parquet", row_group_size=22)
    contours = ic.read_contours(tmp_path / "a.parquet")
    assert contours.attributes == pa.table(labels) and set(contours.n_vertices) == {5}


@pytest.mark.parametrize(
    "kind", ["f4", "halffloat", "bool", "date32", "string_view", pa.decimal128(12, 2), pa.large_binary()], ids=str
)
def test_changes_in_any_type(kind):
    column = pa.array([1, 1, None, None, 0, 1], "i4")
    column = (column.cast("str") if kind in ("string_view", pa.large_binary()) else column).cast(kind)
    table = pa.table({"v": column, "nan": [np.nan] * 6, "null": pa.nulls(6)})
    assert changes(table, table.column_names).tolist() == [False, True, False, True, True]
