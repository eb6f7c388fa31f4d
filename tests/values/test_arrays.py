import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import invasion_core as ic
from invasion_core.errors import InputError
from invasion_core.io.tables import read_table
from invasion_core.tables.frames import as_table


@pytest.mark.parametrize("labelled", [False, True])
def test_a_wide_pandas_table_converts_as_arrow_would(labelled):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(4, 50)))
    frame.iloc[1, 2] = np.nan
    if labelled:
        frame.insert(3, "well", ["A01", "A02", None, "A04"])
        frame["count"] = range(4)
    assert as_table(frame[1:]).equals(pa.Table.from_pandas(frame[1:].rename(columns=str), preserve_index=False))


def test_a_single_pandas_column_is_no_table():
    with pytest.raises(InputError):
        as_table(pd.Series([1.0, 2.0]))


@pytest.mark.parametrize("index", ["name", "size", ["name", "kind"]])
def test_every_kind_of_pandas_column_and_a_named_index_convert_as_arrow_would(index):
    columns = {"name": ["a", "b", None], "size": [1.0, np.nan, np.inf], "kind": pd.Categorical(["x", None, "y"])}
    columns |= {"count": pd.array([1, None, 3]), "share": pd.array([0.5, None, 1]), "x": [[1.0], [2.0, 3.0], None]}
    frame = pd.DataFrame(columns | {"day": pd.date_range("2020", periods=3, tz="UTC")}).set_index(index)[::-1]
    assert as_table(frame).equals(pa.Table.from_pandas(frame))


@pytest.mark.parametrize("frame", [pd.DataFrame({"a": [1, "x"]}), pd.DataFrame([[1.0, 2.0]], columns=["a", "a"])])
def test_a_pandas_column_that_cannot_be_converted_is_named(frame):
    with pytest.raises(InputError, match=r"'a'|column a\b"):
        as_table(frame)


def with_views(table):
    texts = pa.string(), pa.large_string()
    return table.cast(pa.schema([f.with_type(pa.string_view()) if f.type in texts else f for f in table.schema]))


def test_views_become_columns_that_arrow_can_take_from(tmp_path):
    table = pa.table(
        {"text": pa.array(["a", None], pa.string_view()), "bytes": pa.array([b"b", b"c"], pa.binary_view())}
    )
    pq.write_table(table, tmp_path / "views.parquet")
    for plain in as_table(table), as_table(dict(zip(table.column_names, table, strict=True))), read_table(tmp_path):
        assert plain.take([1, 0]).to_pylist() == table.to_pylist()[::-1]


def test_an_analysis_of_views_equals_that_of_strings():
    nuclei = ic.cellgraph.simulate(lines=1)
    nuclei = nuclei.append_column("note", pa.array(["n"] * len(nuclei)))
    assert ic.cellgraph.metrics_table(with_views(nuclei)).to_pylist() == ic.cellgraph.metrics_table(nuclei).to_pylist()
