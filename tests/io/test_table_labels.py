"""Labels keep their spelling, rows keep their place, and odd layouts are read."""

import csv
import io
import unicodedata

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, strategies as st

import invasion_core as ic
from invasion_core.io.tables import read_table, sheets
from invasion_core.io.tables.parser import split_rows
from invasion_core.io.writer import write_table
from invasion_core.values.numeric import holds_numbers, numbers

SQUARE = "0 0\n5 0\n5 5\n0 5\n"


@pytest.fixture(params=["small", "large"])
def read(request, tmp_path, monkeypatch):
    if request.param == "large":
        monkeypatch.setattr(sheets, "_LARGE_BYTES", 0)

    def read(content, name="t.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, **options)

    return read


@given(
    st.lists(st.lists(st.text('a1é ,;"\n\r', max_size=4), min_size=1, max_size=4), min_size=1, max_size=6),
    st.sampled_from(",;\t "),
    st.sampled_from(["", " "]),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_rows_split_as_in_pythons_csv(rows, separator, padding, ending):
    def cell(text):
        return text if text.isalnum() else '"' + text.replace('"', '""') + '"'

    text = "".join((separator + padding).join(map(cell, row)) + ending for row in rows)
    expected = list(csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True))
    found = split_rows(text.encode(), separator)
    if separator == " ":
        # Lines are trimmed, even within a cell.
        found, expected = ([[cell.split() for cell in row] for row in each] for each in (found, expected))
    assert found == expected


@pytest.mark.parametrize("pair", [("3.2", "3.20"), ("2E4", "20E3"), ("5", "5.0")])
def test_spellings_of_one_number_stay_apart_and_are_still_numbers(read, pair):
    table = read(f"clone,v\n{pair[0]},0.5\n7.5,1.50\n{pair[1]},2\nNA,2\n")
    assert table.to_pydict() == {"clone": [pair[0], "7.5", pair[1], None], "v": [0.5, 1.5, 2, 2]}
    assert holds_numbers(table["clone"])
    np.testing.assert_array_equal(numbers(table, "clone"), [float(pair[0]), 7.5, float(pair[1]), np.nan])


def test_spellings_with_a_decimal_comma_or_far_down(read):
    assert read("a;b\n2,5;x\n2,50;y\n")["a"].to_pylist() == ["2.5", "2.50"]
    assert len(read("clone,v\n" + "4.1,1\n" * 300 + "4.10,2\n")["clone"].unique()) == 2


def test_an_id_keeps_its_spelling_by_itself(read):
    table = read("patient,Barcode,area\n2.10,3E2,2.10\n2.5,4E1,3E2\n")
    assert table.to_pylist()[0] == {"patient": "2.10", "Barcode": "3E2", "area": 2.1}


def test_quotes_tell_the_label_na_from_a_missing_one(read, tmp_path):
    table = pa.table({"NA": ["NA", None, "null", "#N/A", 'a "NA" b'], "v": [1.5, 2, None, 4, 5]})
    write_table(table, tmp_path / "own.csv")
    assert read((tmp_path / "own.csv").read_bytes()) == table
    assert read('"g","v"\n"NA","NA"\nNA,"2.5"\n"b",NA\n').to_pydict() == {
        "g": ["NA", None, "b"],
        "v": [None, 2.5, None],
    }


@pytest.mark.parametrize(
    ("last", "rows"),
    [
        ("4,SD,9", 4),
        ("4,SD,2", 4),
        ("4,SD,", 4),
        ("4,Total,7", 4),
        (",SD,9", 3),
        ("Mean,,3\nSD,,2", 3),
        ("Total,,", 3),
    ],
)
def test_a_last_row_is_a_summary_only_on_evidence(read, last, rows):
    assert len(read(f"patient,response,v\n1,PD,1\n2,PR,3\n3,CR,5\n{last}\n")) == rows


@pytest.mark.parametrize(
    ("last", "rows"), [("SD,2.6", 4), ("SD,2", 3), ("Mean,3\nSD,2", 3), ("Total,9", 3), ("Total,5", 4)]
)
def test_without_ids_the_numbers_tell_a_summary(read, last, rows):
    assert len(read(f"response,v\nPD,1\nPR,3\nCR,5\n{last}\n")) == rows


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("response,vol,note\nPD,10,a\nPR,30,b\nCR,55,c\nSD,71,\n", 4),
        ("patient,vol,response\nP1,10,\nP2,30,\nP3,55,\nP4,71,SD\n", 4),
        ("tumor,area\nT1,1.2\nT2,1.3\nT3,1.5\nT4,1.1\nSD,0.2\n", 4),
    ],
)
def test_stable_disease_and_a_rounded_spread(read, content, rows):
    assert len(read(content)) == rows


def test_numbered_rows_from_r_under_two_headings(read):
    table = read('"tumor","v"\n"1","T1",1.5\n"2","T2",2.5\n"3","T3",2\n')
    assert table.to_pydict() == {"column_1": [1, 2, 3], "tumor": ["T1", "T2", "T3"], "v": [1.5, 2.5, 2]}


def test_the_label_na_among_numbered_ones(read):
    assert read('tumor,v\n1,1\n"NA",2\nNA,3\n')["tumor"].to_pylist() == ["1", "NA", None]


def test_spellings_stay_apart_between_files(tmp_path):
    for clone in ("2.1", "2.10"):
        rows = "".join(f"{clone},a,{x},{y}\n" for x, y in ((0, 0), (4, 0), (4, 4)))
        (tmp_path / f"{clone}.csv").write_text("clone,id,x,y\n" + rows)
    assert sorted(ic.read_contours(tmp_path).attributes["clone"].to_pylist()) == ["2.1", "2.10"]


@pytest.mark.parametrize("header", ["Plate ID,well", "Metadata_Plate,Well ID"])
def test_a_sheet_describes_only_its_own_plate_under_any_usual_heading(tmp_path, header):
    (tmp_path / "in").mkdir()
    for plate in ("P1", "P2"):
        (tmp_path / "in" / f"{plate}_A01.txt").write_text(SQUARE)
    (tmp_path / "m.csv").write_text(f"{header},drug\nP1,A1,taxol\n")
    found = ic.read_contours(tmp_path / "in", pattern="{plate}_{well}", metadata=tmp_path / "m.csv")
    assert found.attributes["drug"].to_pylist() == ["taxol", None]


@pytest.mark.parametrize("header", ["s1,s2", "liver,lung,bone"])
def test_a_header_from_r_is_one_cell_short(read, header):
    names = header.split(",")
    table = read(header + "\n" + "".join(f"g{row}" + f",{row + 10}" * len(names) + "\n" for row in range(4)))
    assert table.column_names == ["column_1", *names] and table[names[0]].to_pylist() == [10, 11, 12, 13]


@pytest.mark.parametrize("content", ["tumor,day,area\nT1,1,2,5\nT2,1,3,5\n", "probe,area\na,1,5\nb,2,5\n"])
def test_unquoted_decimal_commas_are_no_row_names(read, content):
    with pytest.raises(ic.InputError, match="must be in quotes"):
        read(content)


def test_text_named_xls(read):
    assert read("well\tv\nA1\t2\n", "t.xls").to_pylist() == [{"well": "A1", "v": 2}]
    with pytest.raises(ic.InputError, match="web page"):
        read("<html><table></table></html>", "t.xls")


def test_one_column_of_tab_separated_text(read):
    assert read("name\nDoe, J\nRoe, K\n", "t.tsv").to_pydict() == {"name": ["Doe, J", "Roe, K"]}
    assert read("a,b\n1,2\n", "t.tsv").to_pydict() == {"a": [1], "b": [2]}
    assert read("Title\na,b\n1,2\n", "t.tsv", expect=["b"]).to_pydict() == {"a": [1], "b": [2]}


def test_a_windows_accent_far_down(read):
    assert read(("g,v\n" + "a,1\n" * 5000 + "Zoë,2\n").encode("cp1252"))["g"][-1].as_py() == "Zoë"


def test_vertex_ids_that_look_like_one_number(tmp_path):
    rows = [
        f"{name},{x + shift},{y}\n" for name, shift in (("2.1", 0), ("2.10", 9)) for x, y in ((0, 0), (4, 0), (4, 4))
    ]
    (tmp_path / "v.csv").write_text("id,x,y\n" + "".join(rows))
    assert ic.read_contours(tmp_path / "v.csv").attributes["id"].to_pylist() == ["2.1", "2.10"]


def test_names_of_files_and_folders_keep_spellings_and_compose_accents(tmp_path):
    for form, line in (("NFD", "3.1"), ("NFC", "3.10")):
        folder = tmp_path / "in" / line / unicodedata.normalize(form, "site=Liège")
        folder.mkdir(parents=True)
        (folder / unicodedata.normalize(form, f"Zoë_é{line}.txt")).write_text(SQUARE)
    (tmp_path / "m.csv").write_text(unicodedata.normalize("NFD", "file,arm\nZoë_é3.1,a\nZoë_é3.10,b\n"), "utf-8")
    found = ic.read_contours(tmp_path / "in", pattern="{tumor}_é{line}", metadata=tmp_path / "m.csv").attributes
    assert found.select(["tumor", "site", "line", "arm"]).to_pydict() == {
        "tumor": ["Zoë"] * 2,
        "site": ["Liège"] * 2,
        "line": ["3.1", "3.10"],
        "arm": ["a", "b"],
    }


def test_a_summary_of_csv_scores_keeps_the_spelling_of_a_field(tmp_path):
    (tmp_path / "4.20_a.txt").write_text(SQUARE)
    ic.batch(tmp_path / "4.20_a.txt", tmp_path / "s.csv", pattern="{clone}_*", summary=tmp_path / "sum.parquet")
    assert read_table(tmp_path / "sum.parquet")["clone"].to_pylist() == ["4.20"]


def test_a_pixel_size_in_two_spellings_is_a_number(tmp_path):
    rows = [
        f"{size},{name},{x},{y}\n" for name, size in (("a", "0.5"), ("b", "0.50")) for x, y in ((0, 0), (4, 0), (4, 4))
    ]
    (tmp_path / "v.csv").write_text("pixel_width,id,x,y\n" + "".join(rows))
    (tmp_path / "w.csv").write_text("pixel_width,id,x,y\n" + "".join(rows).replace("0.50", "0.5"))
    spelt, plain = (ic.score(ic.read_contours(tmp_path / name)) for name in ("v.csv", "w.csv"))
    assert spelt.select(["polygon_area", "spectral_power"]) == plain.select(["polygon_area", "spectral_power"])
