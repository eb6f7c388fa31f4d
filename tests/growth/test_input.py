"""Tables as laboratories keep them, and the flags on them."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from invasion_core import InputError, ParameterError, growth
from invasion_core.values.times import parse_times

START = date(2024, 2, 26)


@pytest.fixture
def frame():
    return growth.simulate(animals=4, missing=0.1, seed=3).to_pandas()


def readings(data, **options):
    curves = growth.prepare(data, **options)
    names, arms = np.array(curves.unit_names)[curves.unit], np.array(curves.arms)[curves.arm]
    return list(zip(names, arms, curves.time, curves.value, strict=True))


def dates(days):
    return [START + timedelta(day) for day in days]


@pytest.mark.parametrize(
    "heading", ["{:g}", "Day {:g}", "d{:g}", "day_{:g}", "{:g} d", "Volume day {:g} (mm3)", "X{:g}"]
)
def test_wide_headings(frame, heading):
    wide = frame.pivot(index=["id", "treatment"], columns="time", values="y").rename(columns=heading.format)
    assert readings(wide.reset_index().assign(sex="f")) == readings(frame)


@pytest.mark.parametrize(
    "pattern", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y", "%B %d, %Y", "%Y%m%d", "%Y/%m/%d %I:%M %p"]
)
def test_written_dates(frame, pattern):
    dated = frame.assign(time=[day.strftime(pattern) for day in dates(frame["time"])])
    assert readings(dated, start="2024-02-26") == readings(frame)
    wide = dated.pivot(index=["id", "treatment"], columns="time", values="y")
    assert readings(wide, start=START.strftime(pattern)) == readings(frame)


@pytest.mark.parametrize("convert", [list, pd.to_datetime, lambda days: [int(f"{day:%Y%m%d}") for day in days]])
def test_typed_dates(frame, convert):
    dated = frame.assign(time=convert(dates(frame["time"])))
    assert readings(dated, start=START) == readings(frame)
    assert readings(dated) == readings(frame, start=-21)


def test_a_spreadsheets_serial_numbers_are_dates(frame):
    serials = frame.assign(time=frame["time"] + (START - date(1899, 12, 30)).days)
    assert readings(serials, start=START) == readings(frame)


def test_an_ambiguous_date_is_named_until_its_order_is_given():
    with pytest.raises(InputError, match=r"'01/02/2024' is ambiguous.*2024-02-01 or 2024-01-02.*`date_order='dmy'`"):
        parse_times(["01/02/2024", "08/02/2024"])
    assert np.diff(parse_times(["01/02/2024", "08/02/2024"], "dmy").times) == 7


@pytest.mark.parametrize(
    ("cells", "times"),
    [
        (["day-0", "day-7"], [0, 7]),
        (["d-14", "d-7", "d0"], [-14, -7, 0]),
        (["day-0", "day-3", "day-7"], [0, 3, 7]),
        (["day-7", "day7"], [-7, 7]),
        (["day-7", "day-0", "day7"], [-7, 0, 7]),
        (["day--7", "day-0", "day-7"], [-7, 0, 7]),
        (["d -7", "d -14"], [-7, -14]),
        (["0", "3,5"], [0, 3.5]),
    ],
)
def test_dashes_and_commas(cells, times):
    assert parse_times(cells).times.tolist() == times


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["13/02/2024", "02/14/2024"], "another order"),
        (["day 7", "week 2"], "different kinds"),
        (["day-14", "day-7"], "minus sign"),
        (["3", "baseline"], "'baseline' is not a time"),
        (["3-Feb", "10-Feb"], "with its year"),
    ],
)
def test_unreadable_times(cells, message):
    with pytest.raises(InputError, match=message):
        parse_times(cells)


def test_each_animal_may_have_its_own_start():
    frame = growth.simulate(times=(0, 7, 14)).to_pandas()
    staggered = frame.assign(time=dates(frame["time"] + frame["id"].str[1:].astype(int)))
    assert readings(staggered, start="first") == readings(frame)
    with pytest.raises(ParameterError, match="must be a date"):
        growth.prepare(staggered, start=3)


def test_row_order_and_blank_treatments_before_the_start_change_nothing(frame):
    untidy = frame.assign(treatment=frame["treatment"].where(frame["time"] >= 0)).sample(frac=1, random_state=0)
    assert readings(untidy.rename(columns={"id": "Mouse ID", "time": "Day", "y": "VOLUME"})) == readings(frame)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f.assign(treatment=f["treatment"].mask(f.index == 2, "Drug")), "'m1' is in two or more arms"),
        (lambda f: pd.concat([f, f[:1]]), "'m1' has repeated readings at time -(21|14) "),
        (lambda f: f[~f["id"].isin(["m5", "m6", "m7"])], "too small to fit.*'Drug' has 1"),
        (lambda f: f.assign(treatment=f["treatment"].mask(f["id"] == "m1", "control")), "both 'control' and 'Control'"),
        (lambda f: f.assign(id=f["id"].mask(f.index == 2, "M1")), "both 'm1' and 'M1'"),
        (lambda f: f.assign(cage=f["time"] > 0), "'m1' is in two or more cages"),
        (lambda f: f.assign(treatment=f["treatment"].str[0]), "no arm is called 'Control'; the arms are 'C', 'D'"),
        (lambda f: f.drop(columns="treatment"), "no column 'treatment'"),
        (lambda f: f.drop(columns="y"), "no column 'y'.*`value`"),
        (lambda f: f.assign(y=5.0), "no noise"),
        (lambda f: f.assign(y=10 ** (f["time"] / 10)), "no noise"),
        (lambda f: f.assign(y=np.nan), "no row has"),
        (lambda f: f.assign(id=None), "no row has a label"),
        (lambda f: f[:0], "no rows"),
    ],
)
def test_messages_name_the_cause(frame, change, message):
    with pytest.raises(InputError, match=message):
        growth.fit(change(frame), control="Control")


def test_a_sheets_summary_rows_are_no_animals(frame):
    means = frame.groupby(["treatment", "time"], as_index=False)["y"].mean().assign(id="Mean")
    assert readings(pd.concat([means, frame])) == readings(frame)


def test_a_dose_as_control_and_weeks_in_labels(frame):
    doses = frame.assign(treatment=frame["treatment"].map({"Control": "10.0", "Drug": "2.5"}))
    curves = growth.prepare(doses.assign(time=(frame["time"] / 7).map("Week {:g}".format))).with_control(10)
    assert (curves.arms, curves.rate_unit) == (["10.0", "2.5"], "log10 per week")


def test_organoids_nest_in_wells_and_tumors():
    rows = np.array(list(np.ndindex(2, 4, 3, 3)))
    frame = pd.DataFrame(rows, columns=["tumor", "well", "organoid", "day"])
    frame = frame.assign(treatment=frame["well"] % 2, y=np.random.default_rng(0).lognormal(size=len(frame)))
    labelled = growth.prepare(frame.rename(columns={"organoid": "label"}), id=["label", "well", "tumor"])
    for curves in (growth.prepare(frame), labelled):
        assert [len(set(codes)) for codes in (curves.unit, curves.unit_animal, curves.unit_cage)] == [24, 8, 2]
    # One slip in a label is no sign that the numbering starts again in each arm.
    with pytest.raises(InputError, match="'0/0' is in two or more arms"):
        growth.prepare(frame.assign(treatment=frame["treatment"].mask(frame.index == 0, 1)))
    with pytest.raises(InputError, match="several units"):
        growth.prepare(frame.assign(area=frame["y"], unit=np.where(frame["day"], "px", "um")), value="area")


def test_readings_left_out_are_counted_per_arm():
    frame = growth.simulate(animals=4, times=(-7, 0, 7, 14)).to_pandas()
    frame.loc[[19, 23, 16], "y"] = 0, -1, 0
    frame.loc[2, "y"] = np.nan
    options = {"control": "Drug", "end": "all", "replicates": 99, "draws": 100, "exclude": ["m2", "m3@7"]}
    result = growth.fit(frame, **options)
    assert result.readings.to_pydict() == {
        "treatment": ["Drug", "Control"],
        "animals": [4, 3],
        "units": [4, 3],
        "used": [10, 7],
        "zero_or_negative": [2, 0],
        "outside_period": [4, 3],
        "missing": [0, 1],
        "excluded": [0, 5],
    }
    assert any("2 in 'Drug'" in note for note in result.notes)
    floored = growth.fit(frame, floor=1000, **options)
    assert floored.rates == growth.fit(frame.assign(y=frame["y"].clip(1000)), **options).rates
    assert floored.rates["growth_rate"][0].as_py() < 0 < result.rates["growth_rate"][0].as_py()
    for unknown in ("m9", "m3@8"):
        with pytest.raises(InputError, match=f"`exclude` {unknown}"):
            growth.prepare(frame, exclude=unknown)


def test_repeats_are_averaged_on_request(frame):
    twice = pd.concat([frame.assign(y=frame["y"] * factor) for factor in (0.5, 1.5)])
    assert growth.prepare(twice, average_repeats=True).value == pytest.approx(growth.prepare(frame).value)


def test_which_levels_enter_the_model():
    frame = growth.simulate(animals=4, glands=2, cage_size=2).to_pandas()
    number = frame["animal"].str[1:].astype(int)

    def levels(data, **options):
        return list(growth.mixed_model(data, control="Control", **options).random_covariance)

    assert levels(frame) == levels(frame.assign(id=frame["id"].str[-1])) == ["unit", "animal", "cage"]
    assert levels(frame.rename(columns={"cage": "tumor"})) == ["unit", "animal", "cage"]
    assert levels(frame.drop(columns="cage").assign(tumor=frame["id"].str[-1])) == ["unit", "animal"]
    assert levels(frame, cage=False) == levels(frame.assign(cage=frame["treatment"])) == ["unit", "animal"]
    assert levels(frame.assign(cage=number % 4)) == ["unit", "animal"]
    assert levels(frame.assign(cage=number % 4), cage="cage") == ["unit", "animal", "cage"]


def test_planted_drops_and_failed_grafts_are_flagged_and_kept():
    frame = growth.simulate(animals=15, seed=2).to_pandas()
    assert not len(growth.explore(frame).flags)
    frame.loc[frame.eval("id == 'm3' and time == 14"), "y"] /= 20
    frame.loc[frame.eval("id == 'm4' and time == 7"), "y"] = 0
    frame.loc[frame.eval("id == 'm5'"), "y"] = 2e6
    frame.loc[frame.eval("id == 'm6'"), "y"] = 0
    frame.loc[frame.eval("id == 'm7'"), "y"] /= 1000
    # A cure is no failed graft, and a last reading no single-point drop.
    frame.loc[frame.eval("id == 'm20' and time > 14"), "y"] = 0
    result = growth.explore(frame)
    assert result.flags["exclude"].to_pylist() == ["m5", "m6", "m7", "m3@14", "m4@7"]
    assert result.flags["flag"].to_pylist() == ["failed_graft"] * 3 + ["single_point_drop"] * 2
    assert len(result.unit_curves) == len(frame)
    assert not len(growth.explore(frame, exclude=result.flags["exclude"].to_pylist()).flags)


def test_a_drop_is_not_also_a_failed_graft():
    frame = growth.simulate(times=(-21, -14, -7, 0), seed=2).to_pandas()
    frame.loc[2, "y"] /= 1000
    assert growth.explore(frame).flags["exclude"].to_pylist() == ["m1@-7"]


def test_arm_means_count_animals():
    frame = growth.simulate(glands=3, missing=0.2).to_pandas().eval("log = log10(y)")
    animals = frame.groupby(["treatment", "time", "animal"])[["y", "log"]].mean()
    expected = animals.groupby(["treatment", "time"]).agg(["count", "mean", "sem"])
    np.testing.assert_allclose(growth.explore(frame).arm_curves.to_pandas().iloc[:, 2:], expected)


@pytest.mark.parametrize(
    ("time", "value", "others"),
    [
        ("Time (days)", "Volume (mm3)", {"Body weight (g)": 20.0}),
        ("study_day", "Total Flux [p/s]", {"notes": "fine"}),
        ("Days post injection", "PSA", {"empty": None}),
    ],
)
def test_a_lone_candidate_needs_no_option(frame, time, value, others):
    renamed = frame.rename(columns={"time": time, "y": value}).assign(**others)
    assert readings(renamed) == readings(frame)
    curves = growth.prepare(renamed)
    assert curves.rate_unit == "log10 per day" and repr(value) in curves.notes[-1]


@pytest.mark.parametrize("names", [("Left volume", "Right volume"), ("PSA", "weight")])
def test_two_candidates_need_the_option(frame, names):
    with pytest.raises(InputError, match="`value`"):
        growth.prepare(frame.assign(**dict.fromkeys(names, frame["y"])).drop(columns="y"))


def test_explore_limits_its_arms():
    study = growth.simulate(dict.fromkeys(map(str, range(1001)), 0.03), animals=1)
    assert len(growth.explore(study[9:]).readings) == 1000
    with pytest.raises(InputError, match="1,001 arms are more than the limit of 1,000"):
        growth.explore(study)


def test_labels_sort_by_their_numbers_and_merge_when_trimmed():
    ordered = ["1", "02", "10", "9" * 30, "a", "m01", "m1", "M2", "m2g9", "m2g10", "m10", "m10 b", "\u00e93"]
    labels = [*reversed(ordered), " m10 ", "", None, "Mean"]
    curves = growth.prepare({"id": labels, "time": range(len(labels)), "y": [1.0] * len(labels)})
    assert curves.unit_names == ordered and np.bincount(curves.unit)[ordered.index("m10")] == 2


def test_text_in_arrow_views_as_polars_streams_it():
    study = growth.simulate(cage_size=4)
    views = study.cast(
        pa.schema([(f.name, pa.string_view() if f.type == pa.string() else f.type) for f in study.schema])
    )
    ours, plain = (growth.randomize(table, 2, block="cage").assignment.to_pydict() for table in (views, study))
    assert ours == plain


@pytest.mark.parametrize("twins", [("a  b", "A\u00a0b."), ("Gro\u00df", "GROSS")])
def test_arms_spelt_nearly_alike_are_refused(twins):
    with pytest.raises(InputError, match="has both"):
        growth.prepare(growth.simulate(dict.fromkeys(twins, 0.01)))


def test_an_accent_is_one_label_however_it_is_stored(frame):
    composed, decomposed = "Trait\u00e9", "Traite\u0301"
    mixed = frame["treatment"].mask(frame["treatment"] == "Drug", np.where(frame.index % 2, composed, decomposed))
    assert growth.prepare(frame.assign(treatment=mixed)).with_control(decomposed).arms == [composed, "Control"]


def test_sd_is_an_animal_unless_a_mean_stands_beside_it(frame):
    initials = frame.replace({"id": {"m8": "SD"}})
    curves = growth.prepare(initials)
    assert "SD" in curves.unit_names and len(curves.time) == len(frame)
    summaries = pd.DataFrame({"id": ["Mean", "MEAN", "SD"], "treatment": "All", "time": 0, "y": 1.0})
    curves = growth.prepare(pd.concat([frame, summaries]))
    assert curves.arms == ["Control", "Drug"] and len(curves.time) == len(frame)
    assert curves.notes == [f"Left out 3 rows with no id (or one such as 'Mean'), from data row {len(frame) + 1} on."]


def test_a_name_to_exclude_finds_its_label(frame):
    assert readings(frame, exclude=["M2", "M3@7"]) == readings(frame, exclude=["m2", "m3@7"]) != readings(frame)


def test_days_win_over_a_count_of_visits(frame):
    visits = frame.assign(timepoint=frame["time"] / 7)
    assert readings(visits.rename(columns={"time": "day"})) == readings(frame)
    assert readings(frame.rename(columns={"time": "timepoint"})) == readings(frame)


def test_a_column_named_as_the_value_is_no_label(frame):
    counts = frame.rename(columns={"id": "well", "y": "organoid_number"})
    assert readings(counts, value="organoid_number") == readings(frame)


def test_a_column_known_to_be_time_may_have_any_unit():
    assert parse_times(["E12.5", "E9"], any_unit=True).times.tolist() == [12.5, 9]
    with pytest.raises(InputError, match="different kinds"):
        parse_times(["10 min", "2 h"], any_unit=True)
    with pytest.raises(InputError, match="not a time"):
        parse_times(["E12.5", "E9"])


def test_a_misspelt_keyword_is_named(frame):
    with pytest.raises(TypeError, match=r"explore.*'flor'"):
        growth.explore(frame, flor=1)
