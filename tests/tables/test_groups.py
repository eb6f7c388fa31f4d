import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, strategies as st

from invasion_core.tables.groups import distinct_rows, is_steady

ROWS = st.tuples(st.sampled_from(["a", "b", None]), st.sampled_from([1, 2, None]), st.sampled_from([0.5, None]))


@given(st.lists(st.tuples(ROWS, st.integers(1, 3))), st.sets(st.integers(0, 2)))
def test_groups_and_steady_columns_equal_plain_python(runs, chosen):
    rows = [row for row, length in runs for _ in range(length)]
    schema = pa.schema({"0": pa.string(), "1": pa.int64(), "2": pa.float64()})
    table = pa.table([[row[place] for row in rows] for place in range(3)], schema=schema)
    keys = [[row[place] for place in chosen] for row in rows]
    leaders = list(map(keys.index, keys))
    codes, firsts = distinct_rows(table, list(map(str, chosen)))
    assert firsts.tolist() == sorted(set(leaders)) and firsts[codes].tolist() == leaders
    for place in range(3):
        steady = all(row[place] == rows[leader][place] for row, leader in zip(rows, leaders, strict=True))
        assert is_steady(table, str(place), np.array(leaders, np.intp)) == steady


@pytest.mark.parametrize("kind", [pa.float32(), pa.int64(), pa.string(), pa.dictionary(pa.int32(), pa.string())])
def test_one_changed_row_far_down_is_seen(kind):
    rows = np.arange(20_000)
    for changed in (0, 1):
        values = pa.array(np.append(rows[:-1] // 100, 199 + changed)).cast(pa.string())
        column = pa.chunked_array([values[:150].cast(kind), values[150:].cast(kind)])
        assert is_steady(pa.table({"value": column}), "value", rows // 100 * 100) == (not changed)


def test_nan_is_steady():
    assert is_steady(pa.table({"value": [np.nan, np.nan, 1.0]}), "value", np.array([0, 0, 2]))
