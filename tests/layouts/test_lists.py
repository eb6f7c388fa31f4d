import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, strategies as st

import invasion_core as ic
from tests import oracle
from tests.strategies import SQUARE, polygon_lists, star

DOUBLE = pa.float64()


def coordinate_lists(outlines, kind):
    return {name: pa.array([each[:, axis] for each in outlines], kind(DOUBLE)) for axis, name in enumerate("XY")}


def point_lists(outlines, point):
    return {"points": pa.array([list(map(tuple, each)) for each in outlines], pa.list_(point))}


LAYOUTS = [
    lambda outlines: coordinate_lists(outlines, pa.list_),
    lambda outlines: coordinate_lists(outlines, pa.large_list),
    lambda outlines: point_lists(outlines, pa.struct({"x": DOUBLE, "y": DOUBLE})),
    lambda outlines: point_lists([each[:, ::-1] for each in outlines], pa.struct({"Y": DOUBLE, "X": DOUBLE})),
    lambda outlines: point_lists(outlines, pa.list_(DOUBLE)),
    lambda outlines: point_lists(outlines, pa.list_(DOUBLE, 2)),
]


@given(polygon_lists, st.sampled_from(LAYOUTS), st.integers(0, 6))
def test_sliced_and_chunked_tables(outlines, layout, cut):
    table = pa.table(layout([SQUARE, *outlines, SQUARE])).slice(1, len(outlines))
    oracle.assert_scores(ic.score(table), outlines)
    oracle.assert_scores(ic.score(pa.concat_tables([table[:cut], table[cut:]])), outlines)


def test_large_chunks_keep_their_order():
    table = ic.simulate_cohort(9000, vertices=10).to_table()
    chunked = pa.concat_tables([table[:4000], table[4000:]])
    assert ic.score(chunked) == ic.score(table)
    assert (ic.resample(chunked, n_points=8) == ic.resample(table, n_points=8)).all()


def test_fixed_size_lists():
    outlines = [star(seed, 12) for seed in range(4)]
    table = pa.table(coordinate_lists(outlines, lambda item: pa.list_(item, 12)))
    oracle.assert_scores(ic.score(table[2:]), outlines[2:])


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("convert", [pa.Table.to_pandas, pl.from_arrow])
def test_pandas_and_polars(layout, convert):
    outlines = [star(0, 9), star(1, 40)]
    scores = ic.score(convert(pa.table({"id": ["007", "008"], **layout(outlines)})))
    assert scores["id"].to_pylist() == ["007", "008"]
    oracle.assert_scores(scores, outlines)


def test_faults_in_coordinate_lists():
    x, y = SQUARE.T.tolist()
    table = pa.table({"x": [None, x, x[:3], [0, None, 1, 1], [], x], "y": [y, None, y, y, [], y]})
    scores = ic.score(table)
    assert scores["status"].to_pylist() == ["null", "null", "length_mismatch", "non_finite", "empty", "ok"]
    oracle.assert_scores(scores[5:], [SQUARE])


def test_faults_in_point_lists():
    square = SQUARE.tolist()
    scores = ic.score(pa.table({"points": [None, [*square, None], [], [*square, [1.0]], square]}))
    assert scores["status"].to_pylist() == ["null", "non_finite", "empty", "length_mismatch", "ok"]
    oracle.assert_scores(scores[4:], [SQUARE])


def test_a_null_row_that_still_spans_values():
    lists = [pa.ListArray.from_arrays([0, 4, 8], [*v, *v], mask=pa.array([True, False])) for v in SQUARE.T]
    assert ic.score(pa.table(lists, ["x", "y"]))["polygon_area"].to_pylist() == [None, 100]


def test_clashing_columns_are_kept_under_another_name():
    table = pa.table({"Area": [1], "status": ["treated"], "input_status": [2], **LAYOUTS[0]([SQUARE])})
    (row,) = ic.score(table).to_pylist()
    assert (row["input_Area"], row["input_input_status"], row["input_status"], row["area"]) == (
        1,
        "treated",
        2,
        100,
    )


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"x": [[1.0]]}, "no column 'y'"),
        ({"x": [["a"]], "y": [[1.0]]}, "'x' holds list"),
        ({"x": [[1.0]], "y": [1.0]}, "'y' holds double"),
        ({"a": [[[1, 2]]], "b": [[[1, 2]]]}, "`outline`"),
    ],
)
def test_unusable_tables(columns, message):
    with pytest.raises(ic.InputError, match=message):
        ic.score(pa.table(columns))
