"""A time course of masks gives the same statistics, however its scores were stored."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import tifffile

import invasion_core as ic
from invasion_core.errors import InputError
from invasion_core.pipeline.outlines.comparison import compare_file
from invasion_core.stats.comparison import Question
from invasion_core.tables.object_rules import ObjectRules
from invasion_core.values.numeric import is_marked

PATTERN = "{treatment}_{well}_day{day}"
WELLS = ["DMSO_A1", "DMSO_A2", "drug_B1", "drug_B2"]


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    """Four wells on two days, each with one organoid inside and a smaller one at the border."""
    folder = tmp_path_factory.mktemp("course")
    (folder / "masks").mkdir()
    y, x = np.indices((160, 160))
    radius, angle = np.hypot(x - 95, y - 95), np.arctan2(y - 95, x - 95)
    for number, well in enumerate(WELLS):
        for day in (0, 2):
            mask = (radius < 25 + (1 + day) * (3 + number) * (1 + np.cos(5 * angle)) / 2) | (np.hypot(x - 20, y) < 18)
            tifffile.imwrite(folder / "masks" / f"{well}_day{day}.tif", mask.astype(np.uint8))
    ic.batch(folder / "masks", folder / "scores.csv", pattern=PATTERN, summary=folder / "summary.csv")
    for output in ("scores.parquet", "parts/"):
        ic.batch(folder / "masks", f"{folder}/{output}", pattern=PATTERN)
    return folder


@pytest.mark.parametrize("cells", [[True, False, None], ["true", "false", None], ["TRUE", "FALSE", ""], [1, 0, None]])
def test_marks_are_read_as_they_are_saved(cells):
    assert is_marked(pa.table({"mark": cells}), "mark").tolist() == [True, False, False]


@pytest.mark.parametrize("name", ["scores.csv", "parts"])
@pytest.mark.parametrize(("drop_border", "n_organoids"), [(False, 8), (True, 4)])
def test_compare_counts_each_track_once(course, name, drop_border, n_organoids):
    question, rules = Question(control="DMSO"), ObjectRules(drop_border=drop_border)
    found, expected = (compare_file(course / each, question, rules=rules) for each in (name, "scores.parquet"))
    assert found.table["n_obs"].to_pylist() == [n_organoids]
    assert found.table["p_value"].to_pylist() == pytest.approx(expected.table["p_value"].to_pylist())


@pytest.mark.parametrize(("name", "options"), [("scores.csv", {}), ("parts", {}), ("masks", {"pattern": PATTERN})])
def test_a_report_does_not_take_two_days_for_two_organoids(course, name, options):
    findings = " ".join(ic.make_report(course / name, at="all", replicates=0, clusters=1, **options).page.findings)
    assert "16 rows from 8 organoids" in findings
    assert "rows are not independent" in findings
    assert "touches the border, 8" in findings


@pytest.mark.parametrize("name", ["scores.csv", "scores.parquet", "parts"])
@pytest.mark.parametrize("command", [["variance"], ["pools"], ["associate", "--feature", "area", "--min-size", 2]])
def test_the_statistics_of_tumors_do_not_take_two_days_for_two_organoids(cli, course, name, command):
    refused = cli(*command, "--group", "well", course / name)
    cause = "several times (column 'day': '0', '2')" if name == "parts" else "16 rows show the same 8 organoids"
    assert refused.status == 1 and cause in refused.stderr
    assert (
        "Left out 8 rows with another day than 2" in cli(*command, "--group", "well", "--at", 2, course / name).stdout
    )
    assert cli(*command, "--group", "well", "--unit", "row", course / name).status == 0


def test_a_report_leaves_the_first_images_out_of_invasion(course):
    later = pd.read_csv(course / "summary.csv").query("day == 2")["invaded_area"]
    report = ic.make_report(course / "summary.csv", treatment="treatment", value="invaded_area", replicates=0)
    findings = " ".join(report.page.findings)
    assert f"is {later.median():,.0f}, and the middle half lie between" in findings
    assert "Left out 4 rows of a spheroid's first image" in findings


@pytest.mark.parametrize(("name", "options"), [("scores.csv", {}), ("parts", {}), ("masks", {"pattern": PATTERN})])
@pytest.mark.parametrize(("at", "day"), [(None, 2), ("0", 0)])
def test_a_report_is_about_one_day(course, name, options, at, day):
    scores = pd.read_csv(course / "scores.csv").query("day == @day")["spectral_power"]
    findings = " ".join(ic.make_report(course / name, at=at, replicates=0, clusters=1, **options).page.findings)
    assert f"The median score of 8 organoids is {scores.median():.3g}" in findings
    assert f"Left out 8 rows from other times than day {day}" in findings


def test_masks_are_not_compared_with_tracings_through_csv(tmp_path):
    arms = {"treatment": ["DMSO"] * 3 + ["drug"] * 3, "smoothed": [True] * 3 + [False] * 3}
    pd.DataFrame(arms | {"mouse": list("abcdef"), "spectral_power": range(1, 7)}).to_csv(
        tmp_path / "s.csv", index=False
    )
    with pytest.raises(InputError, match="different widths"):
        compare_file(tmp_path / "s.csv", Question(control="DMSO"))


def test_outlines_that_went_through_a_viewer_are_tracked(course, tmp_path):
    ic.write_outlines(ic.read_contours(course / "masks", pattern=PATTERN), tmp_path / "rois.zip")
    ic.batch(tmp_path / "rois.zip", tmp_path / "scores.csv")
    assert pd.read_csv(tmp_path / "scores.csv")["track"].nunique() == 8


@pytest.mark.parametrize(("unit", "n_units"), [(None, 4), ("source", 8)])
def test_tracings_of_one_spheroid_on_two_days_are_one_replicate(tmp_path, unit, n_units):
    rows = [(arm, name, day) for arm, name in zip(["DMSO"] * 2 + ["drug"] * 2, "abcd", strict=True) for day in (0, 2)]
    scores = pd.DataFrame(rows, columns=["treatment", "spheroid", "day"])
    scores["source"] = [f"{name}_day{day}.roi" for _, name, day in rows]
    scores["spectral_power"] = [1.0, 2, 2, 3, 3, 5, 4, 9]
    scores.to_parquet(tmp_path / "scores.parquet")
    found = compare_file(tmp_path / "scores.parquet", Question(control="DMSO", unit=unit))
    assert found.table["n_units"].to_pylist() == [n_units]
    report = ic.make_report(scores, treatment="treatment", unit=unit, replicates=0)
    assert f"The test counts {n_units // 2} + {n_units // 2}" in report.page.findings[0]
