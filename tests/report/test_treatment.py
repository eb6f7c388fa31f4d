import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import invasion_core as ic
from invasion_core.errors import InputError
from invasion_core.pipeline.report import make_report
from invasion_core.report import page
from invasion_core.values.arm_names import in_dose_order, usual_control
from tests.stats.experiments import experiment

DOSES = {"1 uM": 0.2, "Vehicle": 1, "0.5 uM": 0.4, "250 nM": 0.8}


@pytest.fixture(autouse=True)
def undrawn(monkeypatch):
    monkeypatch.setattr(page, "render", lambda figure, kind: b"")


def unit_means(frame, unit):
    return np.log10(frame["spectral_power"]).groupby([frame["treatment"], frame[unit]]).mean()


def test_arms_in_order():
    assert in_dose_order(["10", "0.5", "0.25", "2"]) == ["0.25", "0.5", "2", "10"]
    assert in_dose_order(["sh10", "sh2", "scr", "A 1 mg/kg", "A 300 ug/kg"], "scr") == [
        *("scr", "A 300 ug/kg", "A 1 mg/kg", "sh2", "sh10")
    ]
    assert [usual_control(names) for names in (["5 nM", "0 nM"], ["WT", "DMSO"], ["T0", "T1"])] == ["0 nM", None, None]


def test_a_group_with_mice_inside_is_tested_between_them():
    frame = experiment(np.random.default_rng(0), 4, 20, {"PyMT": 1, "C3": 1}, between=0.4)
    means = unit_means(frame, "mouse")
    made = make_report(frame.rename(columns={"treatment": "model"}), group="model", replicates=0)
    p = stats.ttest_ind(means["PyMT"], means["C3"]).pvalue
    assert f"p = {p:.2g}). The test counts 4 + 4 mice, 160 organoids" in made.page.findings[0]
    text = " ".join(made.page.findings)
    assert "Groups differ" not in text and "Variance between animals was not estimated" in text and "`control`" in text
    assert not {"models", "power"} & set(made.page.figures)


@pytest.mark.parametrize(("paired", "dosed"), [(True, False), (False, False), (True, True)])
def test_the_effect_is_no_part_of_the_variance_or_of_a_link(paired, dosed):
    rng = np.random.default_rng(9)
    frame = experiment(rng, 6, 10, {"a drug": 0.01, "more": 0.001, "vehicle": 1}, paired=paired)
    frame["k14"] = rng.normal(size=len(frame)) + 10 * (frame["treatment"] == "vehicle")
    unit, untreated = "donor" if paired else "mouse", frame[frame["treatment"] == "vehicle"]
    named = {"treatment": "treatment"}
    if dosed:
        frame["dose"], named = frame.pop("treatment").map({"vehicle": 0, "a drug": 1, "more": 10}), {"dose": "dose"}
    made = make_report(frame, features="k14", replicates=0, **named, unit=unit)
    text, logs = " ".join(made.page.findings), np.log10(untreated["spectral_power"])
    within = logs.groupby(untreated[unit]).var().mean()
    assert f"{1 - within / logs.var():.0%} of the variance" in text and text.count("k14 shows no clear link") == 2
    assert f"is taken as {within / (logs.var() - within):.3g} times" in made.page.html()


def test_the_superplot_shows_each_donors_mean_and_the_effects_in_dose_order():
    frame = experiment(np.random.default_rng(1), 5, 10, DOSES, paired=True)
    made, means = make_report(frame, treatment="treatment", replicates=0), unit_means(frame, "donor")
    order = ["Vehicle", "250 nM", "0.5 uM", "1 uM"]
    assert all(text.startswith(f"With {arm},") for arm, text in zip(order[1:], made.page.findings, strict=False))
    assert next(iter(made.page.figures)) == "superplot"
    organoids, effects = made.page.figures["superplot"].axes
    assert [label.get_text() for label in organoids.get_xticklabels()] == order
    assert len(organoids.collections[0].get_offsets()) == len(frame)
    np.testing.assert_allclose([line.get_ydata() for line in organoids.lines], 10 ** means.unstack(0)[order])
    interval = stats.ttest_rel(means["250 nM"], means["Vehicle"]).confidence_interval()
    assert effects.lines[1].get_xdata() == approx(10 ** np.array(interval))


def test_wells_of_one_name_stay_apart_and_one_unit_an_arm_has_no_test():
    frame = experiment(np.random.default_rng(2), 3, 10, {"control": 1, "drug": 1})
    frame["well"] = "A" + (frame.pop("mouse") % 3 + 1).astype(str)
    text = " ".join(make_report(frame, treatment="treatment", replicates=0).page.findings)
    assert "3 + 3 wells" in text and "60 organoids in 6 wells" in text
    confounded = make_report(frame.assign(plate=frame["treatment"]), group="treatment", replicates=0)
    assert "There is no p-value: confounded" in confounded.page.findings[0]


def test_a_table_of_objects_with_their_centres_holds_scores():
    frame = experiment(np.random.default_rng(6), 3, 5, {"control": 1, "drug": 1})
    frame = frame.rename(columns={"spectral_power": "length"}).assign(X=np.arange(30), Y=np.arange(30) % 7)
    assert "3 + 3 mice, 30 organoids" in make_report(frame, treatment="treatment", value="length").page.findings[0]


def test_an_organoid_in_several_frames_counts_once():
    frame = experiment(np.random.default_rng(7), 3, 5, {"control": 1, "drug": 1}).rename_axis("organoid_id")
    frames = pd.concat([frame.assign(frame=number) for number in range(4)]).reset_index()
    made = make_report(frames, treatment="treatment")
    drawn = made.page.figures["superplot"].axes[0].collections[0].get_offsets()[:, 1]
    assert sorted(drawn) == approx(sorted(frame["spectral_power"])) and "30 organoids" in made.page.findings[0]
    assert "models" not in made.page.figures
    assert not any("`by`" in finding for finding in made.page.findings)


def test_mice_with_one_ear_mark_in_two_cages_stay_apart():
    frame = pd.MultiIndex.from_product([[1, 2, 3], [1, 2, 3, 4], range(5)], names=["cage", "mouse", "n"]).to_frame(
        False
    )
    frame["treatment"] = np.where(frame["mouse"] > 2, "drug", "control")
    frame["spectral_power"] = np.random.default_rng(8).lognormal(size=len(frame))
    findings = " ".join(make_report(frame, treatment="treatment", replicates=0).page.findings)
    assert "6 + 6 mice" in findings and "60 organoids in 12 animals" in findings


def test_refusals():
    frame = experiment(np.random.default_rng(3), 2, 5, dict.fromkeys("abcdefg", 1))
    with pytest.raises(InputError, match="has 7 arms; name the one"):
        make_report(frame, group="treatment")
    with pytest.raises(InputError, match="no column tells the replicates apart"):
        make_report(frame.drop(columns="mouse"), treatment="treatment", control="a")


def test_names_stay_text_and_inside_the_figure():
    frame = experiment(np.random.default_rng(4), 3, 5, {"$x_{": 1, "a name that is as long as a name may be": 2})
    effects = ic.stats.compare(frame, control="$x_{", scale="linear")
    figure = ic.report.superplot_figure(frame["spectral_power"], frame["treatment"], frame["mouse"], effects)
    figure.draw_without_rendering()
    drawn = figure.get_tightbbox()
    assert min(drawn.p0) >= 0 and (drawn.p1 <= figure.get_size_inches()).all()


def test_the_command_saves_the_superplot(cli, tmp_path):
    frame = experiment(np.random.default_rng(5), 3, 1, {"1.1": 1, "1.10": 1})
    frame.rename(columns={"mouse": "flask"}).to_csv(tmp_path / "scores.csv")
    options = "--treatment", "treatment", "--control", "1.10", "--unit", "flask", "--figures", tmp_path / "figures"
    outcome = cli("report", tmp_path / "scores.csv", *options, "-o", tmp_path / "report.html")
    assert outcome.stdout.startswith("With 1.1, the score is") and (tmp_path / "figures/superplot.svg").exists()


@pytest.mark.realdata
def test_the_reference_mice(real_data):
    frame = pd.read_csv(real_data / "invasion/mice.csv")
    first = make_report(frame, treatment="model", control="PyMT", replicates=0).page.findings[0]
    assert "0.946 times" in first and "0.556 to 1.61; p = 0.8)" in first and "4 + 4 mice, 1,577 organoids" in first
