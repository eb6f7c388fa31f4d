import datetime
import gzip

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import invasion_core as ic
from invasion_core.io import sheets
from invasion_core.io.results import write_results
from invasion_core.io.tables import iter_table, read_table
from invasion_core.io.writer import write_table
from invasion_core.values import numbers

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
    header, body = text.split("\n", 1)
    content = gzip.compress(f"A title\n\n{header}\n{body * 30}{ending}".encode(encoding))
    assert read(tmp_path, content, "t.csv.gz").to_pydict() == {name: cells * 30 for name, cells in EXPECTED.items()}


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
    write_results(tmp_path, {"a.csv": pa.table({"v": [1]}), "b.html": "old", "c.txt": "stale"})
    with pytest.raises(ic.ParameterError):
        write_results(tmp_path, {"b.html": "new", "a.unknown": pa.table({"v": [2]})})
    assert (tmp_path / "b.html").read_text() == "old"
    write_results(tmp_path, {"b.html": "new", "c.txt": None})
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.csv", "b.html"]


def test_a_partitioned_folder_reads_whole_or_in_pieces(tmp_path):
    write_table(pa.table({"v": [1.0, 2.0], "other": [0, 0]}), tmp_path / "plate=007/a.parquet")
    write_table(pa.table({"v": [3.0]}), tmp_path / "plate=8/a.parquet")
    expected = {"v": [1, 2, 3], "plate": ["007", "007", "8"]}
    assert pa.concat_tables(iter_table(tmp_path, expect=["V", "plate"])).to_pydict() == expected
    assert read_table(tmp_path).to_pydict() == expected | {"other": [0, 0, None]}
