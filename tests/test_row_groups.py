import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from invasion_core.row_groups import is_steady, row_groups

ROWS = st.tuples(st.sampled_from(["a", "b", None]), st.sampled_from([1, 2, None]), st.sampled_from([0.5, None]))


@given(st.lists(st.tuples(ROWS, st.integers(1, 3))), st.sets(st.integers(0, 2)))
def test_groups_and_steady_columns_equal_plain_python(runs, chosen):
    rows = [row for row, length in runs for _ in range(length)]
    schema = pa.schema({"0": pa.string(), "1": pa.int64(), "2": pa.float64()})
    table = pa.table([[row[place] for row in rows] for place in range(3)], schema=schema)
    keys = [[row[place] for place in chosen] for row in rows]
    leaders = list(map(keys.index, keys))
    codes, firsts = row_groups(table, list(map(str, chosen)))
    assert firsts.tolist() == sorted(set(leaders)) and firsts[codes].tolist() == leaders
    for place in range(3):
        steady = all(row[place] == rows[leader][place] for row, leader in zip(rows, leaders, strict=True))
        assert is_steady(table, str(place), np.array(leaders, np.intp)) == steady
