"""A spheroid assay from masks to a figure, and the guesses that its comparison takes."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import invasion_core as ic
from invasion_core.errors import InputError, ParameterError
from invasion_core.imaging.spheroid_assay import INHIBITION
from invasion_core.report import page


@pytest.fixture(autouse=True)
def undrawn(monkeypatch):
    monkeypatch.setattr(page, "render", lambda figure, kind: b"")


def crossed(**levels):
    frame = pd.MultiIndex.from_product(list(levels.values()), names=list(levels)).to_frame(index=False)
    return frame.assign(spectral_power=np.random.default_rng(0).lognormal(size=len(frame)))


def course(days=(0, 2, 10)):
    return crossed(treatment=["DMSO", "drug"], well=["A1", "A2", "A3"], day=days)


def ratio_of(frame):
    logs = np.log10(frame["spectral_power"]).groupby([frame["treatment"], frame["well"]]).mean()
    return 10 ** (logs["drug"].mean() - logs["DMSO"].mean())


def test_the_simulated_inhibitor_is_found(cli, tmp_path):
    assert cli("simulate", "--spheroids", "-o", tmp_path).status == 0
    assert cli("simulate", "--spheroids", "-n", 5, "-o", tmp_path).status == 2
    summary = tmp_path / "spheroids.csv"
    labels = {"pattern": "{spheroid}_day{day}", "metadata": tmp_path / "samples.csv"}
    ic.batch(tmp_path / "masks", tmp_path / "s.csv", summary=summary, protrusions=True, pixel_size=2, **labels)
    table = pd.read_csv(summary)
    found = ic.stats.compare_arms(table, value="invasion_distance_mean", by="day")
    (row,) = found.table.to_pylist()
    assert row["ratio"] == approx(INHIBITION, abs=0.15) and row["p_value"] < 0.05
    assert (row["replicates"], found.notes) == ("4 experiments in both arms, 24 spheroids", ())
    both = ic.stats.compare(table, value=["invaded_area", "invasion_distance_max"])
    assert list(ic.stats.left_out(both).values()) == [24]
    counts = table.query("day == 2").groupby("treatment")["core_n_protrusions"].mean()
    (row,) = ic.stats.compare(table, value="n_protrusions").to_pylist()
    assert row["difference"] == approx(counts["inhibitor"] - counts["DMSO"])
    figures = ic.make_report(summary, treatment="treatment", value="invaded_area", replicates=0).page.figures
    assert figures["superplot"].axes[0].get_ylabel() == "Invaded area (\u00b5m\u00b2)" and "protrusions" in figures


@pytest.mark.parametrize(("at", "days"), [(None, [10]), (2, [2]), ("2", [2]), ("all", [0, 2, 10])])
def test_a_time_course_is_compared_at_its_last_time(at, days):
    frame = course()
    table, expected = ic.stats.compare(frame, at=at), ratio_of(frame[frame["day"].isin(days)])
    assert table["ratio"].to_pylist() == approx([expected])
    assert sum(ic.stats.left_out(table).values()) == 6 * (3 - len(days))
    assert (
        f"is {expected:.3g} times" in ic.make_report(frame, treatment="treatment", at=at, replicates=0).page.findings[0]
    )


def test_the_last_time_is_one_that_all_arms_have():
    frame = course(["Day 10", "Day 2", "Day 14"]).query("treatment == 'DMSO' or day != 'Day 14'")
    assert ic.stats.compare(frame)["ratio"].to_pylist() == approx([ratio_of(frame.query("day == 'Day 10'"))])


def test_the_day_of_a_harvest_is_no_time_course():
    frame = course([0]).assign(day=[1, 2, 3] * 2)
    assert ic.stats.compare(frame)["ratio"].to_pylist() == approx([ratio_of(frame)])


def test_unclear_times_are_refused():
    with pytest.raises(InputError, match="which of 'early', 'late' is the last time"):
        ic.stats.compare(course(["early", "late"]))
    with pytest.raises(InputError, match="no time in column 'day' is shared"):
        ic.stats.compare(course().eval("day = day + 100 * (treatment == 'drug')"))
    with pytest.raises(InputError, match="no usable row at 3"):
        ic.stats.compare(course(), at=3)
    with pytest.raises(ParameterError, match="`at` needs a column of times"):
        ic.stats.compare(course(), at=2, by="day")


def test_doses_are_never_averaged():
    frame = crossed(dose=[0, 1, 10], donor=list("abc"), n=range(3)).rename(columns={"dose": "Dose (uM)"})
    frame["treatment"] = np.where(frame["Dose (uM)"] > 0, "drug", "DMSO")
    table = ic.stats.compare(frame)
    assert table["arm"].to_pylist() == ["drug 1 uM", "drug 10 uM"]
    assert table["p_value"].equals(ic.stats.compare(frame, dose="dose")["p_value"])
    plot = ic.make_report(frame, treatment="treatment", replicates=0).page.figures["superplot"].axes[0]
    assert [label.get_text() for label in plot.get_xticklabels()] == ["DMSO", "drug 1 uM", "drug 10 uM"]
    assert ic.stats.compare(frame[frame["Dose (uM)"] != 1])["arm"].to_pylist() == ["drug"]
    with pytest.raises(InputError, match="not all amounts"):
        ic.stats.compare(frame.assign(**{"Dose (uM)": frame["Dose (uM)"].map({0: "none", 1: "low", 10: "high"})}))


def test_one_spheroid_without_invasion_is_not_dropped():
    frame = crossed(treatment=["DMSO", "drug"], mouse=["x", "y", "z"], n=range(5))
    frame["invaded_area"] = frame["spectral_power"].mask(frame.index == 29, 0)
    with pytest.raises(InputError, match="would bias the ratio"):
        ic.stats.compare(frame, value="invaded_area")


def test_arms_of_single_spheroids_are_not_drawn_as_pairs():
    figure = ic.report.superplot_figure([1, 2, 3, 4], ["DMSO", "DMSO", "drug", "drug"])
    assert not figure.axes[0].lines


@pytest.mark.parametrize("heading", ["treatment", "medium"])
def test_a_label_spelt_in_two_ways_stops_the_run(cli, tmp_path, heading):
    (tmp_path / "masks").mkdir()
    for spheroid in "ab":
        for day in (0, 2):
            np.save(tmp_path / f"masks/{spheroid}_day{day}.npy", np.pad(np.ones((20 + day, 20), np.uint8), 9))
    (tmp_path / "sheet.csv").write_text(f"spheroid,{heading}\na,Vehicle\nb,vehicle\n")
    labels = "--pattern", "{spheroid}_day{day}", "--metadata", tmp_path / "sheet.csv"
    for more in [], ["--no-track", "--summary", tmp_path / "summary.csv"]:
        status, _, errors = cli("batch", tmp_path / "masks", *labels, "-o", tmp_path / "s.csv", *more)
        assert status == 1 and f"'{heading}' has both 'Vehicle' and 'vehicle'" in errors
        assert not (tmp_path / "s.csv").exists() and ("sheet.csv" in errors) == (heading == "treatment")
