"""`screen analyze` reads a table as the other commands do."""

import numpy as np
import pandas as pd
import pytest

import invasion_core as ic
from tests.screen.analysis.plates import synthetic_screen


def objects(effect=0.0, seed=0):
    """Five organoids in each of 24 wells of plate 1."""
    rng = np.random.default_rng(seed)
    wells = np.repeat([f"{row}{column}" for row in "BCDE" for column in range(2, 8)], 5)
    compound = np.repeat(["DMSO", "DMSO", "drug"] * 8, 5)
    score = rng.normal(10, 0.3, len(wells)) + effect * (compound == "drug")
    return pd.DataFrame({"plate": 1, "well": wells, "compound": compound, "spectral_power": score})


def effect_of(analysis):
    return analysis.readout.effects["effect"][0].as_py()


@pytest.mark.parametrize("reason", ["debris", "excluded"])
def test_objects_that_do_not_count_stay_out_of_their_wells(reason):
    specks = objects(seed=1).query("compound == 'drug'").assign(spectral_power=1.0, left_out=reason)
    found = ic.screen.analyze(pd.concat([objects(), specks, specks]), repeats=0, keep_positions=True)
    assert effect_of(found) == pytest.approx(0, abs=0.3)
    assert list(found.normalized.left_out.values()) == [80]


@pytest.mark.parametrize("heading", ["tumor", "mouse", "Patient ID", "donor_id", "exp"])
def test_objects_in_one_well_of_two_donors_plates_are_not_pooled(heading):
    frame = pd.concat([objects(-5).assign(**{heading: "a"}), objects(seed=1).assign(**{heading: "b"})])
    parts = ic.screen.analyze(frame, repeats=0, keep_positions=True).parts
    assert [effect_of(part) for part in parts.values()] == pytest.approx([-5, 0], abs=0.3)


def test_weeks_are_kept_apart_as_days_are():
    frame = pd.concat([objects(-5).assign(week=1), objects(seed=1).assign(week=2, plate=2)])
    assert list(ic.screen.analyze(frame, repeats=0).parts) == ["1", "2"]


@pytest.mark.parametrize("heading", ["Unnamed: 0", "__index_level_0__", "...1"])
def test_saved_row_numbers_are_no_feature(heading):
    frame = synthetic_screen(features=2)
    frame[heading] = np.arange(len(frame))
    assert ic.screen.normalize(frame).features == ["invasion", "f0", "f1"]


@pytest.mark.parametrize("in_map", [False, True])
def test_doses_may_have_units(in_map):
    frame = synthetic_screen(features=2, plates=1)
    expected = (1000 * frame["concentration"]).tolist()
    frame["concentration"] = [f"{dose:g} uM" if dose >= 1 else f"{1000 * dose:g} nM" for dose in frame["concentration"]]
    plate_map = frame[["well", "concentration"]] if in_map else None
    found = ic.screen.normalize(frame.drop(columns="concentration") if in_map else frame, plate_map=plate_map)
    assert found.table["concentration"].to_pylist() == pytest.approx(expected)
    assert "Concentrations and EC50s are in nM." in found.remarks()
