import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, strategies as st

from invasion_core import InputError
from invasion_core.tables.groups import distinct_rows, group_rows, is_steady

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


SPELLINGS = {"m2": "m2", " m2 ": "m2", "m10": "m10", "\u00e9": "\u00e9", "e\u0301": "\u00e9", "": None, None: None}


@given(st.lists(st.tuples(st.sampled_from(list(SPELLINGS)), st.sampled_from([10, 9, None]))), st.booleans())
def test_groups_of_labels_equal_plain_python(rows, natural):
    columns = [pa.array([row[0] for row in rows], pa.string()), pa.array([row[1] for row in rows], pa.int64())]
    keys = [(SPELLINGS[text], number) for text, number in rows]
    expected = list(dict.fromkeys(key for key in keys if None not in key))
    if natural:
        expected.sort(key=lambda key: (["m2", "m10", "\u00e9"].index(key[0]), key[1]))
    groups = group_rows(pa.table(columns, ["mouse", "day"]), ["mouse", "day"], natural=natural)
    assert groups.names() == [f"{text}/{number}" for text, number in expected]
    assert groups.codes.tolist() == [expected.index(key) if key in expected else -1 for key in keys]
    assert groups.firsts.tolist() == [keys.index(key) for key in expected]


def test_twins_are_refused_even_in_different_groups_of_another_column():
    table = pa.table({"day": [1, 2], "tumor": ["T1", "t1"]})
    with pytest.raises(InputError, match="'T1' and 't1'"):
        group_rows(table, ["day", "tumor"])


def test_no_columns_make_one_group():
    assert group_rows(pa.table({"a": [1, 2]}), []).codes.tolist() == [0, 0]
