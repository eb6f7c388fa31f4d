import openpyxl
import pyarrow as pa
import pytest
from hypothesis import given, strategies as st

import invasion_core as ic
from invasion_core.io.outlines.sample_sheet import Matches, SampleSheet
from invasion_core.io.tables.plate_maps import read_sheet
from invasion_core.tables.joins import Lookup, with_wells

KEYS = st.tuples(st.sampled_from(["1.1", "1.10", "x", None]), st.integers(0, 3))


def table_of(keys):
    return pa.table({"a": pa.array([a for a, _ in keys], pa.string()), "b": pa.array([b for _, b in keys], pa.int64())})


@given(st.lists(KEYS, unique=True), st.lists(KEYS))
def test_rows_are_those_of_a_search(known, wanted):
    expected = [known.index(key) if key in known and key[0] else -1 for key in wanted]
    assert Lookup(table_of(known), ["a", "b"]).rows_for(table_of(wanted), ["a", "b"]).tolist() == expected


@pytest.mark.parametrize(
    ("key", "known", "wanted", "rows"),
    [
        ("tumor", ["7", "007", "T1"], ["007", "7", "07", "t1", "T1"], [1, 0, -1, 2, 2]),
        ("well", ["a1", "B02"], ["B2", "A01", "C1"], [1, 0, -1]),
        ("plate", ["Plate 1", "Plate 2"], [2, 1, 3], [1, 0, -1]),
        ("dose", ["0.50", "1"], [1.0, 0.5], [1, 0]),
    ],
)
def test_the_same_spelling_wins_and_a_near_one_serves(key, known, wanted, rows):
    assert Lookup(pa.table({key: known}), [key]).rows_for(pa.table({"own": wanted}), ["own"]).tolist() == rows


def test_a_number_finds_any_spelling_that_leaves_no_doubt():
    lookup = Lookup(pa.table({"tumor": ["a", "b"], "day": ["03", "3"]}), ["tumor", "day"])
    assert lookup.rows_for(pa.table({"t": ["b", "a"], "d": [3, 3]}), ["t", "d"]).tolist() == [1, 0]


def test_only_different_rows_conflict():
    assert Lookup(pa.table({"well": ["A1", "A01"], "v": [1, 1]}), ["well"]).groups.firsts.tolist() == [0]
    with pytest.raises(ic.InputError, match="rows 1 and 2 differ"):
        Lookup(pa.table({"well": ["A1", "A01"], "v": [1, 2]}), ["well"])


def test_wells_from_rows_and_columns():
    assert with_wells(pa.table({"Row": [2, 3, None], "Column": [3, 12, 1]}))["well"].to_pylist() == ["B03", "C12", None]
    with pytest.raises(ic.InputError, match="count from 1"):
        with_wells(pa.table({"Row": [0, 1], "Column": [1, 1]}))


@pytest.mark.parametrize(
    ("sheet", "outlines", "on"),
    [
        ("Row,Column,drug\nA,1,x\nB,2,y\n", {"well": ["B02", "a1"]}, []),
        ("Row,Column,drug\n1,1,x\n2,2,y\n", {"well": ["B02", "a1"]}, ["well"]),
        ("well,drug\nA1,x\nB2,y\n", {"row": ["B", "A"], "column": [2, 1]}, []),
        ("Row,Column,drug\nA,1,x\nB,2,y\n", {"row": ["B", "A"], "column": [2, 1]}, []),
        ("clone,drug\n2.5,x\n1.10,y\n", {"clone": ["1.10", "2.5"]}, []),
    ],
)
def test_a_sheet_finds_its_outlines(tmp_path, sheet, outlines, on):
    (tmp_path / "s.csv").write_text(sheet)
    assert SampleSheet(tmp_path / "s.csv", on, []).join(pa.table(outlines), Matches())["drug"].to_pylist() == ["y", "x"]


def grid(corner, *cells, title=None):
    rows = [[corner, 1, 2], ["A", cells[0], None], ["B", None, cells[1]]]
    return [[title, None, None], *rows] if title else rows


DRUG, DOSE, GAP = grid("drug", "DMSO", "taxol"), grid("dose", 0, 2.5), [[None] * 3]
PLATE_1 = {"well": ["A01", "B02"], "plate": ["Plate 1"] * 2}
VARIABLES = {"well": ["A01", "B02"], "drug": ["DMSO", "taxol"], "dose": [0, 2.5]}


def plates(first, second, **columns):
    return {"well": ["A01", "B02"] * 2, "plate": [first] * 2 + [second] * 2, **columns}


@pytest.mark.parametrize(
    ("sheets", "expected"),
    [
        ({"Sheet1": DRUG + GAP + DOSE}, VARIABLES),
        ({"Sheet1": DRUG + DOSE}, VARIABLES),
        ({"Sheet1": DRUG + DOSE[:1] + GAP + DOSE[1:]}, VARIABLES),
        ({"Sheet1": [[*left, None, *right] for left, right in zip(DRUG, DOSE, strict=True)]}, VARIABLES),
        ({"Sheet1": grid(None, "DMSO", "taxol", title="drug") + GAP + grid(None, 0, 2.5, title="dose")}, VARIABLES),
        ({"drug": grid(None, "DMSO", "taxol"), "dose": grid(None, 0, 2.5)}, VARIABLES),
        (
            {"Sheet1": grid(None, "a", "b", title="Plate 1") + GAP + grid(None, "c", "d", title="Plate 2")},
            plates("Plate 1", "Plate 2", treatment=list("abcd")),
        ),
        ({"Sheet1": grid("drug", "a", "b", title="Plate 1")}, {**PLATE_1, "drug": ["a", "b"]}),
        ({"Sheet1": grid("Plate 1", "a", "b")}, {**PLATE_1, "treatment": ["a", "b"]}),
        ({"Sheet1": grid("drug", "a", "b", title="Layout")}, {"well": ["A01", "B02"], "drug": ["a", "b"]}),
        ({"left": grid("drug", "a", "b"), "right": grid("drug", "c", "d")}, plates("left", "right", drug=list("abcd"))),
        (
            {"P1": grid("drug", "a", "b"), "P2": grid("drug", "c", "d"), "all": DOSE},
            plates("P1", "P2", drug=list("abcd"), dose=[0, 2.5] * 2),
        ),
    ],
)
def test_several_grids(tmp_path, sheets, expected):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(tmp_path / "m.xlsx")
    assert read_sheet(tmp_path / "m.xlsx").to_pydict() == expected
    if len(sheets) == 1:
        lines = [",".join("" if cell is None else str(cell) for cell in row) for row in sheets["Sheet1"]]
        (tmp_path / "m.csv").write_text("\n".join(lines))
        assert read_sheet(tmp_path / "m.csv").to_pydict() == expected


def test_grids_that_nothing_tells_apart_are_refused(tmp_path):
    (tmp_path / "m.csv").write_text(",1,2\nA,x,y\n\n,1,2\nA,z,y\n")
    with pytest.raises(ic.InputError, match="several grids"):
        read_sheet(tmp_path / "m.csv")


def test_rows_of_a_table_are_no_grid(tmp_path):
    (tmp_path / "m.csv").write_text("tumor,day,dose\nT0,1,2\nA,3,4\nB,5,6\n")
    assert read_sheet(tmp_path / "m.csv")["tumor"].to_pylist() == ["T0", "A", "B"]
