"""A row per time, callipers, words among readings, and one baseline."""

import numpy as np
import openpyxl
import pytest

from invasion_core import InputError, growth
from invasion_core.pipeline.growth import explore_file


def read(tmp_path, text):
    (tmp_path / "in.csv").write_text(text)
    return explore_file(tmp_path / "in.csv", None).curves


@pytest.mark.parametrize(
    "header",
    [
        "Veh,Veh,Drug,Drug",
        "Veh,,Drug,",
        "Veh,Veh.1,Drug,Drug.1",
        "Veh:Y1,Veh:Y2,Drug:Y1,Drug:Y2",
        "Veh1,Veh2,Drug1,Drug2",
        "Veh (B2),Veh (B3),Drug (C2),Drug (C3)",
    ],
)
def test_a_row_per_time(tmp_path, header):
    curves = read(tmp_path, f"Days,{header}\n0,1,2,3,4\n7,5,6,7,dead\n")
    assert curves.arms == ["Drug", "Veh"] and curves.arm.tolist() == [0, 0, 0, 1, 1, 1, 1]
    assert curves.value.tolist() == [3, 7, 4, 1, 5, 2, 6] and curves.left_out["missing"].tolist() == [1, 0]


@pytest.mark.parametrize(
    "text",
    [
        "Mouse,Grp,Day,Length (mm),Width (mm)\na,C,0,4,2\na,C,7,3,6\n",
        "Mouse,Grp,Day 0 L,Day 0 W,Day 7 L,Day 7 W\na,C,4,2,3,6\n",
        ",,Day 0,,Day 7,\nMouse,Grp,L,W,L,W\na,C,4,2,3,6\n",
        "Mouse,Grp,Day,Length,Width,TumVol\na,C,0,4,2,8\na,C,7,3,6,27\na,C,14,,,0\n",
    ],
)
def test_callipers(tmp_path, text):
    curves = read(tmp_path, text)
    assert (curves.arms, curves.time.tolist(), curves.value.tolist()) == (["C"], [0, 7], [8, 27])


def test_days_in_merged_cells_above_a_workbooks_header(tmp_path):
    book = openpyxl.Workbook()
    for row in ([None, None, 0, None, 7], ["Mouse #", "Group", *"LWLW"], ["a", "C", 4, 2, 3, 6]):
        book.active.append(row)
    book.active.merge_cells("C1:D1")
    book.save(tmp_path / "in.xlsx")
    curves = explore_file(tmp_path / "in.xlsx", None).curves
    assert (curves.time.tolist(), curves.value.tolist()) == ([0, 7], [8, 27])


def test_an_arm_may_be_called_treatment(tmp_path):
    assert read(tmp_path, "Day,Control,Control,Treatment,Treatment\n0,1,2,3,4\n7,5,6,7,8\n").arms == [
        "Control",
        "Treatment",
    ]


def test_words_among_readings(tmp_path):
    text = "Mice.ID;Grp;Day;RLU\na;C;0;10,5\na;C;7;not palpable\na;C;14;<5\na;C;21;Found dead\n"
    curves = read(tmp_path, text)
    assert curves.value.tolist() == [10.5, 0, 0] and "Took 1 reading as missing: 'Found dead'." in curves.notes
    with pytest.raises(InputError, match="data row 1: '1O' is not a number"):
        read(tmp_path, text.replace("10,5", "1O"))


def test_ear_marks_start_again_in_each_cage(tmp_path):
    assert read(tmp_path, "Cage,Mouse,Group,0,7\n1,L,A,1,2\n2,L,B,3,4\n").animal_names == ["1/L", "2/L"]


@pytest.mark.parametrize("time", [{}, {"day": [12] * 24}])
def test_one_baseline_is_enough_to_randomize(time):
    volumes = np.random.default_rng(0).lognormal(5, 0.5, 24)
    sheet = growth.randomize({"mouse": range(24), "volume": volumes} | time, 3).assignment.to_pandas()
    logs = sheet.assign(log=np.log10(volumes)).groupby("group")["log"]
    assert np.ptp(logs.mean()) < 0.01 and np.ptp(logs.std()) < 0.01 and sheet["growth_rate"].isna().all()


@pytest.mark.parametrize(
    "header",
    [
        "Days,Group 2,Group 2.1,Group 1,Group 1.1",
        ",Group 2,Group 2,Group 1,Group 1",
        "dpi,Group 2,,Group 1,",
        ",Group 2,,Group 1,",
    ],
)
def test_prisms_first_column_is_the_time_and_a_star_excludes(tmp_path, header):
    curves = read(tmp_path, f"{header}\n0,1,2,3,4\n7,5,6,7,900*\n")
    assert curves.arms == ["Group 1", "Group 2"] and curves.time.tolist() == [0, 7, 0, 0, 7, 0, 7]
    assert curves.value.tolist() == [3, 7, 4, 1, 5, 2, 6]


def test_means_and_their_spread_are_not_animals(tmp_path):
    with pytest.raises(InputError, match="mean with its SD"):
        read(tmp_path, "Day,Veh,,,Drug,,\n0,100,9.5,8,98,11,8\n4,210,30,8,140,22,8\n8,450,71,7,180,35,8\n")


@pytest.mark.parametrize("headings", [": B2,: B3,: C2,: C3", '"B2, Image 1","B2, Image 2","C2, Image 1","C2, Image 2"'])
def test_wells_and_their_images_are_not_arms(tmp_path, headings):
    curves = read(tmp_path, f"Elapsed,{headings}\n0,1,3,5,7\n4,2,4,6,8\n")
    assert curves.arms == ["all"]
    assert curves.value.tolist() == ([2, 3, 6, 7] if "Image" in headings else [1, 2, 3, 4, 5, 6, 7, 8])


@pytest.mark.parametrize(
    "plate_map",
    [
        ",2,3,4\nB,DMSO,Drug 1,Drug 10\n",
        "Well,Compound,Dose\nB02,DMSO,0\nB03,Drug,1\nB04,Drug,10\n",
    ],
)
def test_a_plate_map_gives_bare_wells_their_arms(cli, tmp_path, plate_map):
    (tmp_path / "in.txt").write_text("Elapsed\tB4\tB3\tB2\tC2\n0\t1\t2\t3\t9\n4\t4\t5\t6\t9\n")
    (tmp_path / "map.csv").write_text(plate_map)
    curves = explore_file(tmp_path / "in.txt", None, plate_map=tmp_path / "map.csv").curves
    assert curves.arms == ["DMSO", "Drug 1", "Drug 10"]
    assert [curves.value[curves.arm == arm].tolist() for arm in range(3)] == [[3, 6], [2, 5], [1, 4]]
    arguments = ["--plate-map", tmp_path / "map.csv", "-o", tmp_path / "out", "--no-report"]
    assert cli("growth", "explore", tmp_path / "in.txt", *arguments).status == 0


@pytest.mark.parametrize("marks", [("x", "x", "", "x"), ("", "", "no", ""), ("1", "1", "0", "1")])
def test_a_calliper_sheet_with_merged_arms_and_ticks(tmp_path, marks):
    rows = ["Veh,a,4 x 2,3x6", ",b,4x2,sac d5", "Drug,c,9x9,9x9", ",d,2x2,1.5 X 2"]
    text = "".join(f"{mark},{row}\n" for mark, row in zip(marks, rows, strict=True))
    curves = read(tmp_path, f"Use,Group,Mouse,Day 0,Day 7\n{text}")
    assert curves.unit_names == ["a", "b", "d"] and curves.unit_arm.tolist() == [1, 1, 0]
    assert curves.value.tolist() == [8, 27, 8, 4, 2.25]


@pytest.mark.parametrize("heading", ["column_1", "Unnamed: 0"])
def test_saved_row_numbers_are_no_animal(heading):
    sheet = {
        heading: [0, 1, 2],
        "Day": [0, 7, 14],
        "A 1": [1, 2, 4],
        "A 2": [2, 3, 5],
        "B 1": [1, 1, 2],
        "B 2": [2, 2, 3],
    }
    assert growth.prepare(sheet).unit_names == ["A 1", "A 2", "B 1", "B 2"]


@pytest.mark.parametrize("heading", ["patient", "Patient No.", "donor_code", "PDX", "exp", "cage #"])
def test_clusters_go_by_the_same_headings_as_in_compare(heading):
    study = growth.simulate(animals=6, cage_size=2).rename_columns({"cage": heading})
    curves = growth.prepare(study)
    assert (curves.cluster, len(set(curves.unit_cage))) == (heading, 6)
