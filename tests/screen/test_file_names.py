from pathlib import Path

import pytest

from invasion_core import InputError, ParameterError
from invasion_core.imaging.channels import choose_channels
from invasion_core.pipeline.screen.file_names import checked_pattern, name_files, names_plate
from invasion_core.pipeline.screen.plate_maps import read_plate_map
from invasion_core.pipeline.screen.plates import group_by_well

GUID = "AB12CD34-AB12-4F00-8C1D-0123456789AB"


def parse(names, plates=(), pattern=None):
    template = checked_pattern(pattern)
    files = name_files([Path("/data/run") / name for name in names], template)
    wells = group_by_well(files, plates, names_plate(template), [])
    return [" ".join(filter(None, (plate, *file[2:]))) for (plate, _), found in wells.items() for file in found]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["A1.tif", "b02.ome.tiff", "notes.png"], ["run A01", "run B02"]),
        (["P1_A01.tif", "P1_C01.tif", "P2_A01.tif"], ["P1 A01", "P1 C01", "P2 A01"]),
        (["S1_A01.tif", "S2_A01.tif"], ["S1 A01", "S2 A01"]),
        (["x_C01_c1.tif", "x_C01_c2.tif"], ["x C01 1", "x C01 2"]),
        (["DMSO_A01.tif", "actin-A_A02.tif"], ["run A01", "run A02"]),
        (["actin_B03_DAPI_z1.tif", "actin_B03_actin_z02.tif"], ["run B03 dapi 1", "run B03 actin 2"]),
        (
            ["one/A01/DAPI.tif", "one/A01/FITC.tif", "two/A01/DAPI.tif"],
            ["one A01 dapi", "one A01 fitc", "two A01 dapi"],
        ),
        (["DAPI/A01.tif", "GFP/A01.tif"], ["run A01 dapi", "run A01 gfp"]),
        (["WellA01_ChannelDAPI_ch1.tif", "WellA01_ChannelCy5_ch2.tif"], ["run A01 1", "run A01 2"]),
        (["r02c03f01p01-ch1sk1fk1fl1.tiff", "r02c03f02p02-ch2sk1fk1fl1.tiff"], ["run B03 1 1 1", "run B03 2 2 2"]),
        (
            [
                f"ZStep_1/e_B02_s1_w1{GUID}.TIF",
                f"ZStep_2/e_B02_s2_w2{GUID}.TIF",
                f"ZStep_1/e_B02_s1_w1_thumb{GUID}.TIF",
            ],
            ["e B02 1 1 1", "e B02 2 2 2"],
        ),
        (["e_F03_T0001F001L01A01Z01C01.tif", "e_F03_T0001F002L01A02Z02C02.tif"], ["e F03 1 1 1", "e F03 2 2 2"]),
        (
            ["B - 2(fld 1 wv DAPI - DAPI z 1).tif", "B - 2(fld 2 wv Cy3 - Cy3 z 2).tif"],
            ["run B02 1 dapi 1", "run B02 2 cy3 2"],
        ),
        (
            ["Well C03/Hoechst - n000000.tif", "Well C03/Rhodamine - n000001.tif", "Well D03/Hoechst - n000000.tif"],
            ["run C03 hoechst 0", "run C03 rhodamine 1", "run D03 hoechst 0"],
        ),
    ],
)
def test_usual_names_are_recognised(names, expected):
    assert parse(names) == expected


@pytest.mark.parametrize(
    ("names", "plates", "expected"),
    [
        (["Plate_2/TimePoint_1/A01.tif", "plate01/TimePoint_1/A01.tif"], ["1", "2"], ["2 A01", "1 A01"]),
        (["P1_rep2_A01.tif", "P1_A01.tif", "P10_A01.tif"], ["P1", "P1_rep2"], ["P1_rep2 A01", "P1 A01", "P10 A01"]),
        (["A01_left.tif", "A01_right.tif"], ["left", "right"], ["left A01", "right A01"]),
        (["img_A01.tif"], ["007"], ["007 A01"]),
    ],
)
def test_plates_are_matched_to_the_map(names, plates, expected):
    assert parse(names, plates) == expected


def test_a_pattern_reads_other_names():
    names = ["x-2-3-t1-b.tif", "x-2-3-t2-b.tif", "x-2-3-t1-a.tif"]
    assert parse(names, pattern="{plate}-{row}-{col}-t1-{channel}") == ["x B03 b", "x B03 a"]
    with pytest.raises(ParameterError, match="needs"):
        checked_pattern("{plate}_{site}")


@pytest.mark.parametrize(
    ("names", "plates", "message"),
    [
        (["A01_t1.tif", "A01_t2.tif"], [], "same image"),
        (["A1.tif", "A01.tif"], [], "same image"),
        (["A01_B02.tif", "B01_E02.tif"], [], "could be"),
        (["x_A01.tif"], ["one", "two"], "one of the plates"),
    ],
)
def test_unclear_names_are_refused(names, plates, message):
    with pytest.raises(InputError, match=message):
        parse(names, plates)


@pytest.mark.parametrize(
    ("names", "colonies", "nuclei", "expected"),
    [
        (["c1", "c2"], None, None, ("c2", "c1", True)),
        (["TRITC", "Hoechst 33342"], None, None, ("TRITC", "Hoechst 33342", False)),
        (["Phalloidin", "405"], None, None, ("Phalloidin", "405", False)),
        (["GFP", "DAPI", "F-actin"], None, None, ("F-actin", "DAPI", False)),
        (["c1", "c2"], None, "2", ("c1", "c2", False)),
        (["0", "1"], "00", None, ("0", "1", False)),
        (["c1"], None, "none", ("c1", None, False)),
    ],
)
def test_channels_are_chosen(names, colonies, nuclei, expected):
    assert choose_channels(names, colonies, nuclei) == expected


@pytest.mark.parametrize(
    ("names", "colonies", "nuclei"),
    [(["c1"], None, None), (["c1"], None, "1"), (["a", "b", "DAPI"], None, None), (["1", "3"], "2", None)],
)
def test_channels_are_not_guessed(names, colonies, nuclei):
    with pytest.raises(InputError, match="channel"):
        choose_channels(names, colonies, nuclei)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("well,compound\nA1,x\nA01,y\n", "rows 1 and 2 differ, but have the same"),
        ("well,compound\nA1,x\nZ99,y\n", "row 2: 'Z99' is not a well"),
        ("plate,well\np,A1\n,A2\n", "row 2: the plate is missing"),
        ("place,compound\nA1,x\n", "has a column 'well'"),
    ],
)
def test_bad_plate_maps_are_refused(tmp_path, text, message):
    (tmp_path / "map.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_plate_map(tmp_path / "map.csv")


def test_a_plate_map_may_give_rows_and_columns(tmp_path):
    (tmp_path / "map.csv").write_text("Plate;Row;Column;compound\n007;B;3;x\n007;3;12;y\n")
    assert read_plate_map(tmp_path / "map.csv").rows == {("007", "B03"): 0, ("007", "C12"): 1}


@pytest.mark.parametrize("header", ["row,1,2,3", ",1,2,3", "Plate 1,,,\n,01,02,03"])
def test_a_plate_map_may_be_a_grid(tmp_path, header):
    (tmp_path / "map.csv").write_text(f"{header}\nA,DMSO,drug,drug\nB,007,,DMSO\n")
    layout = read_plate_map(tmp_path / "map.csv")
    given = {well: layout.columns["treatment"][row].as_py() for (_, well), row in layout.rows.items()}
    assert given == {"A01": "DMSO", "A02": "drug", "A03": "drug", "B01": "007", "B03": "DMSO"}


def test_compounds_that_look_like_one_number_stay_apart(tmp_path):
    (tmp_path / "map.csv").write_text("well,compound\nA1,1.1\nA2,1.10\n")
    assert read_plate_map(tmp_path / "map.csv").columns["compound"].to_pylist() == ["1.1", "1.10"]
