import datetime
import gzip
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from hypothesis import given, strategies as st

import invasion_core as ic
from invasion_core.io.results import ResultsFolder
from invasion_core.io.tables import iter_table, read_table, sheets
from invasion_core.io.writer import write_table
from invasion_core.values.labels import label_codes, refuse_near_twins
from invasion_core.values.numeric import numbers

CLEAN = "id,tumor,area\n007,Zoë,1234.5\n008,b,\n009,b,0.25\n010,c,7\n"
EXPECTED = {"id": ["007", "008", "009", "010"], "tumor": ["Zoë", "b", "b", "c"], "area": [1234.5, None, 0.25, 7]}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SPELLINGS = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "decimal comma": EUROPEAN,
    "thousands points": EUROPEAN.replace("1234", "1.234"),
    "thousands spaces": EUROPEAN.replace("1234", "1\u00a0234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "separator line": "sep=;\n" + EUROPEAN,
    "title": "Results, final\n\n" + CLEAN,
    "padded title": "Results,,\n,,\n" + CLEAN + ",,\n",
    "group names": "Sample,,Measured\n" + CLEAN,
    "units": CLEAN.replace("area\n", "area\n,,um2\n"),
    "units with dashes": CLEAN.replace("area\n", "area\n-,-,um2\n"),
    "no units": CLEAN.replace("area\n", "area\n,,-\n"),
    "totals": CLEAN + "Total,,1241.75\n",
    "blank rows": CLEAN.replace("008", "  \n\n008"),
    "spaces": CLEAN.replace(",", ", "),
    "short row": CLEAN.replace("b,\n", "b\n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "missing as a word": CLEAN.replace("b,\n", "b,n.d.\n"),
}


def read(tmp_path, content, name="t.csv", **options):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(tmp_path / name, **options)


@pytest.mark.parametrize("expect", [(), ("Tumor", "area")])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_of_one_table(tmp_path, spelling, expect):
    assert read(tmp_path, SPELLINGS[spelling], expect=expect).to_pydict() == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", [CLEAN, EUROPEAN])
@pytest.mark.parametrize("ending", ["", "   \n"])
def test_files_longer_than_the_sample(tmp_path, monkeypatch, text, encoding, ending):
    monkeypatch.setattr(sheets, "_SAMPLE_BYTES", 300)
    monkeypatch.setattr(sheets, "_LARGE_BYTES", 300)
    header, body = text.split("\n", 1)
    content = gzip.compress(f"A title\n\n{header}\n{body * 30}{ending}".encode(encoding))
    assert read(tmp_path, content, "t.csv.gz").to_pydict() == {name: cells * 30 for name, cells in EXPECTED.items()}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_in_a_large_file(tmp_path, monkeypatch, spelling):
    monkeypatch.setattr(sheets, "_LARGE_BYTES", 0)
    assert read(tmp_path, SPELLINGS[spelling]).to_pydict() == EXPECTED


def test_an_input_that_a_glob_names_is_not_overwritten(cli, tmp_path):
    write_table(table := pa.table({"tumor": [1, 1, 2, 2], "spectral_power": [1.0, 2, 3, 5]}), tmp_path / "a.parquet")
    status, _, message = cli("variance", tmp_path / "*.parquet", "-o", tmp_path / "a.parquet")
    assert status == 2 and "is an input" in message and read_table(tmp_path / "a.parquet") == table


def test_workbooks(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for row in [["A title"], [], ["id", "Area", "day", 3.5], ["007", 1.234, datetime.date(2020, 2, 1), 12]]:
        sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    table = read_table(tmp_path / "t.xlsx", expect=["area"])
    assert table.to_pylist() == [{"id": "007", "Area": 1.234, "day": "2020-02-01", "3.5": 12}]


def test_ids_survive(tmp_path):
    table = read(tmp_path, "a,b,c\n1234567890123456789,12345678901234567890,1.10\n2,3,1.1\n", text=["C"])
    assert table.to_pydict() == {
        "a": [1234567890123456789, 2],
        "b": ["12345678901234567890", "3"],
        "c": ["1.10", "1.1"],
    }


def test_bare_numbers_have_no_header(tmp_path):
    assert read(tmp_path, " 1  2.5\n3 4\n").to_pydict() == {"column_1": [1, 3], "column_2": [2.5, 4]}


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ("v;w\n1,234;0,5\n2,000;1\n", [1.234, 2]),
        ('v,w\n"1,234",0.5\n"2,000",1\n', [1234, 2000]),
        ("v\n1.234\n2\n", [1.234, 2]),
    ],
)
def test_other_columns_settle_the_decimal_mark(tmp_path, content, values):
    assert numbers(read(tmp_path, content), "v").tolist() == values


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("v\tw\n1,234\ta\n2,000\tb\n", "row 1: it is unclear"),
        ("v;w\n1.234;a\n2;b\n", "row 1: it is unclear"),
        ("w,v\na,1\nb,about 2\n", "row 2: 'about 2' is not a number"),
        ("w,v\na,1\nb,2,5\nc,3\n", "row 3 has 3 cells"),
        ("w,v,u\na,1,2\nb,2,5\nc,3", "truncated"),
        ("", "empty"),
        (bytes(range(256)) * 9, "not a text file"),
    ],
)
def test_doubt_is_named(tmp_path, content, message):
    with pytest.raises(ic.InputError, match=message):
        numbers(read(tmp_path, content), "v")


@given(
    st.lists(st.tuples(st.text("ab=+-@',;\"é", min_size=1), st.floats(allow_nan=False)), min_size=1),
    st.sampled_from(["t.csv", "t.tsv", "t.parquet"]),
)
def test_what_we_write_reads_back(tmp_path, rows, name):
    table = pa.table(dict(zip(["name", "value"], zip(*rows, strict=True), strict=True)))
    write_table(table, tmp_path / name)
    back = read_table(tmp_path / name, text=["name"])
    assert back["name"].to_pylist() == table["name"].to_pylist()
    np.testing.assert_array_equal(numbers(back, "value"), table["value"])


def test_a_folder_of_results_is_written_whole_or_not_at_all(tmp_path):
    folder = ResultsFolder(tmp_path, ["a.csv", "a.unknown", "b.html", "c.txt"], command="test")
    folder.write({"a.csv": pa.table({"v": [1]}), "b.html": "old", "c.txt": "stale"}, {})
    with pytest.raises(ic.ParameterError):
        folder.write({"b.html": "new", "a.unknown": pa.table({"v": [2]})}, {})
    assert (tmp_path / "b.html").read_text() == "old"
    folder.write({"b.html": "new"}, {})
    assert sorted(path.name for path in tmp_path.iterdir()) == [".invasion-core.json", "b.html", "parameters.json"]


def test_a_partitioned_folder_reads_whole_or_in_pieces(tmp_path):
    write_table(pa.table({"v": [1.0, 2.0], "other": [0, 0]}), tmp_path / "plate=007/a.parquet")
    write_table(pa.table({"v": [3.0]}), tmp_path / "plate=8/a.parquet")
    expected = {"v": [1, 2, 3], "plate": ["007", "007", "8"]}
    assert pa.concat_tables(iter_table(tmp_path, expect=["V", "plate"])).to_pydict() == expected
    assert read_table(tmp_path).to_pydict() == expected | {"other": [0, 0, None]}


@pytest.fixture(params=["small", "large"])
def any_size(request, monkeypatch):
    """Send a file down the path for large ones too."""
    if request.param == "large":
        monkeypatch.setattr(sheets, "_SAMPLE_BYTES", 200)
        monkeypatch.setattr(sheets, "_LARGE_BYTES", 0)


@pytest.mark.parametrize("sign", ["\u2212", "-"])
def test_utf8_is_never_taken_for_windows_text(tmp_path, sign):
    rows = "".join(f"{row:03},Zoë A,{sign}2.29,µm\n" for row in range(14))
    table = read(tmp_path, "id,tumor,shift,unit\n" + rows)
    assert table.to_pylist()[0] == {"id": "000", "tumor": "Zoë A", "shift": -2.29, "unit": "µm"}


def test_accents_have_one_spelling(tmp_path, any_size):
    table = read(tmp_path, "Pie\u0300ce,v\n" + "Zoë,1\nZoe\u0308,2\n" * 30, expect=["pièce"], only=True)
    assert table.to_pydict() == {"Pièce": ["Zoë"] * 60}


@pytest.mark.parametrize("late", ["n.d.", "None", "1,234.5", "3"])
def test_a_cell_beyond_the_sample(tmp_path, any_size, late):
    table = read(tmp_path, "t\tv\n" + "a\t0.25\n" * 50 + f"  \n# a remark\nb\t{late}\n")
    assert table["v"].to_pylist() == [0.25] * 50 + [{"1,234.5": 1234.5, "3": 3}.get(late)]


def test_a_column_of_fractions_settles_the_mark_of_the_others(tmp_path, any_size):
    assert read(tmp_path, "a;b\n" + "0,25;1.234\n" * 50).to_pylist()[-1] == {"a": 0.25, "b": 1234}


def test_a_wide_matrix(tmp_path, any_size):
    counts = np.random.default_rng(0).poisson(1, (12, 600)).astype(object)
    counts[-1, :2] = 0.5, "NA"
    lines = [["id", *(f"g{gene}" for gene in range(600))], *([f"{row:03}", *each] for row, each in enumerate(counts))]
    table = read(tmp_path, "".join(",".join(map(str, line)) + "\n" for line in lines))
    assert table.schema.types == [pa.string(), pa.float64(), *[pa.int64()] * 599]
    assert list(table.to_pylist()[-1].values()) == ["011", 0.5, None, *counts[-1, 2:]]


@pytest.mark.parametrize("corner", ["gene\t", "\t", ""])
def test_an_expected_name_in_the_data_is_not_a_header(tmp_path, corner):
    table = read(tmp_path, f"{corner}o1\to2\nKRT14\t5\t0\nKRT8\t1\t2\nVIM\t3\t4\n", expect=["KRT14"])
    assert table.column_names[1:] == ["o1", "o2"] and table.column(0).to_pylist() == ["KRT14", "KRT8", "VIM"]


@pytest.mark.parametrize("content", [",a\nx,1\ny,2\n", ",a\n0,1\n1,2\n", ",a,b\n0,1,5\n1,2,6\n"])
def test_a_narrow_table_with_an_unnamed_index_keeps_its_header(tmp_path, content):
    assert read(tmp_path, content)["a"].to_pylist() == [1, 2]


def test_quotes(tmp_path, any_size):
    start = "v,note\n" + "0,a\n" * 100
    assert read(tmp_path, start + '1,"two\nlines"\n\n2,' + "x" * 200_000)["v"].to_pylist()[100:] == [1, 2]
    for rest in ('2,"5 inch\n3,b\n4,c\n', '2,"5 inch\n3,b', '2,"5 inch\r\n3,b\r\n4,"6 inch\r\n5,c\r\n'):
        with pytest.raises(ic.InputError, match="quotes do not pair up"):
            read(tmp_path, start + rest, expect=["v"], only=True)


def test_a_first_row_with_gaps_is_not_a_row_of_units(tmp_path):
    assert len(read(tmp_path, "tumor,v,note\n,n.d.,lost\na,1,\nb,2,\n")) == 3


@pytest.mark.filterwarnings("error")
def test_merged_cells_and_hidden_sheets(tmp_path):
    book = openpyxl.Workbook()
    for sheet, first in (book.active, 9.5), (book.create_sheet(), 1.5):
        for row in [[], [None, "tumor", "v"], [None, "a", first], [None, None, 2], [None, "b", 3]]:
            sheet.append(row)
        sheet.merge_cells("B3:B4")
    book.active = 1
    book.worksheets[0].sheet_state = "hidden"
    book.save(tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx").to_pydict() == {"tumor": ["a", "a", "b"], "v": [1.5, 2, 3]}


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.string_view()])
def test_numbers_from_text(kind):
    table = pa.table({"v": pa.array([" 1.5", "n.d.", "", None, "007"], kind), "day": [datetime.date.today()] * 5})
    np.testing.assert_array_equal(numbers(table, "v"), [1.5, np.nan, np.nan, np.nan, 7])
    with pytest.raises(ic.InputError, match="not numbers"):
        numbers(table, "day")


@pytest.mark.parametrize(
    "column",
    [
        pa.chunked_array([["b", None], ["a", "b"]]),
        pa.array(["b", None, "a", "b"], pa.string_view()),
        pa.DictionaryArray.from_arrays([2, 3, 1, 4], ["unused", "a", "b", None, "b"]),
        pa.DictionaryArray.from_arrays([1, None, 0, 1], pa.array(["a", "b"], pa.string_view())),
    ],
)
def test_label_codes(column):
    codes, labels = label_codes(column)
    assert (codes.tolist(), labels.to_pylist()) == ([0, -1, 1, 0], ["b", "a"])


@pytest.mark.parametrize("twin", ["t1", "T1.", "\uff341", "T1 "])
def test_labels_that_are_nearly_equal(twin):
    refuse_near_twins(pa.array(["T1", "T-1", "T1.1", "T11"]), "tumor")
    with pytest.raises(ic.InputError, match="has both 'T1' and"):
        refuse_near_twins(pa.array(["T1", "T2", twin]), "tumor")


def test_a_wide_parquet_file_keeps_its_columns_and_their_order(tmp_path):
    table = pa.table({f"gene.{2500 - number}": [number, None] for number in range(2500)})
    write_table(table, tmp_path / "wide.parquet")
    assert read_table(tmp_path / "wide.parquet") == table


@pytest.mark.parametrize(
    ("first", "rows"), [("1/um2", 2), ("1 / s", 2), ("x 10^3", 2), ("um", 2), ("1/2", 3), ("about 2", 3), ("<5", 3)]
)
def test_units_may_hold_digits_and_quantities_are_no_units(tmp_path, first, rows):
    path = tmp_path / "wells.csv"
    path.write_text(f"well,density,area\n,{first},um2\nA01,1.5,3\nA02,2.5,4\n")
    assert len(read_table(path)) == rows


@pytest.mark.parametrize(("first", "rows"), [("name,um,%", 2), ("control,failed,failed", 3), ("A00,low,high", 3)])
def test_units_may_have_a_caption(tmp_path, first, rows):
    path = tmp_path / "wells.csv"
    path.write_text(f"well,density,area\n{first}\nA01,1.5,3\nA02,2.5,4\n")
    assert len(read_table(path)) == rows


@pytest.mark.parametrize("row", ["1,2.5,3.5\n", "1,2.5\n"], ids=["regular", "ragged"])
def test_text_that_would_not_fit_in_memory_is_refused(cli, tmp_path, monkeypatch, row):
    monkeypatch.setattr(sheets, "_memory_bytes", lambda: 2e7)
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(("id,x,y\n" + row * 400_000).encode()))
    status, _, message = cli("batch", tmp_path / "a.csv.gz")
    assert status == 1 and "in this much memory" in message
    assert [path.name for path in tmp_path.iterdir()] == ["a.csv.gz"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the cap")
def test_a_small_archive_of_huge_text_under_a_cap_on_memory(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"id,x,y\n") + gzip.compress(b"1,1.5,2.5\n" * 10**6) * 500)
    line = ["sh", "-c", 'ulimit -v 3500000; exec "$0" batch a.csv.gz', Path(sys.executable).with_name("invasion-core")]
    done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 1 and "in this much memory" in done.stderr and len(list(tmp_path.iterdir())) == 1


def test_line_ends_in_cells_survive_the_cuts_between_blocks(tmp_path):
    note = "1.5,a\n" * 20
    (tmp_path / "a.csv").write_text("area,note\n" + "2.5,plain\n" * 300 + f'2.5,"{note}b"\n' * 50_000)
    table = read_table(tmp_path / "a.csv")
    assert len(table) == 50_300 and table["area"].unique().to_pylist() == [2.5]


def test_a_duration_is_written_with_its_unit(tmp_path):
    write_table(pa.table({"age": [datetime.timedelta(days=1, hours=2)], "v": [1]}), tmp_path / "t.csv")
    assert read_table(tmp_path / "t.csv")["age"].to_pylist() == ["1 day, 2:00:00"]


def test_spaces_after_the_separator_do_not_split_headings(tmp_path):
    table = read(tmp_path, "label, x (um), y (um)\n1, 2, 3\n1, 4, 5\n", expect=["x", "y"])
    assert table.to_pydict() == {"label": [1, 1], "x (um)": [2, 4], "y (um)": [3, 5]}


@pytest.mark.parametrize(
    ("heading", "cells", "expected"),
    [
        ("explant", ["1.9", "1.10", "2.3"], ["1.9", "1.10", "2.3"]),
        ("explant", ["1.10", "1.10"], ["1.10", "1.10"]),
        ("weight", ["1.90", "1.10", "2.35"], [1.9, 1.1, 2.35]),
        ("weight", ["1.9", "1.25", "2.3"], [1.9, 1.25, 2.3]),
        ("weight", ["1.9", "1.10", "0.05"], [1.9, 1.1, 0.05]),
        ("dose", ["2.5", "1.10"], [2.5, 1.1]),
    ],
)
def test_numbering_keeps_its_closing_zero_under_any_heading(tmp_path, heading, cells, expected):
    table = read(tmp_path, f"n,{heading}\n" + "".join(f"{row},{cell}\n" for row, cell in enumerate(cells)))
    assert table[heading].to_pylist() == expected
