import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, strategies as st

import invasion_core as ic
from invasion_core.screen.analysis import Columns
from tests.screen.analysis.plates import synthetic_screen


def plain_z(table, name):
    controls = table[table.compound == "DMSO"].dropna(subset=name)
    deviations = [
        abs(value - wells.drop(row).median())
        for _, wells in controls.groupby("plate")[name]
        for row, value in wells.items()
        if len(wells) > 1
    ]
    centers = table.plate.map(controls.groupby("plate")[name].median())
    return (table[name] - centers) / (1.482602218505602 * np.median(deviations))


@given(st.integers(0, 1000), st.integers(3, 9), st.integers(1, 3), st.booleans())
def test_z_scores_match_their_definition(seed, controls, plates, with_gap):
    table = synthetic_screen(seed=seed, controls=controls, plates=plates, features=2, mechanisms=0)
    if with_gap and controls * plates > 5:
        table.loc[1, "f0"] = np.nan
    result = ic.screen.normalize(table).table
    for name in ("f0", "f1"):
        np.testing.assert_allclose(result[name].to_numpy(), plain_z(table, name), atol=1e-9)


def test_inactive_wells_have_a_spread_of_one_even_with_four_controls_a_plate():
    result = ic.screen.normalize(synthetic_screen(plates=60, controls=4, mechanisms=0)).table.to_pandas()
    assert result[result.compound != "DMSO"].filter(regex=r"f\d").std().mean() == pytest.approx(1, abs=0.07)


def test_constant_and_missing_features_are_dropped_and_counted(screen):
    is_control = screen.compound == "DMSO"
    table = screen.assign(
        flat=7.0,
        rounding=0.3 + 1e-16 * (np.arange(len(screen)) % 3),
        flat_in_controls=np.where(is_control, 1.0, screen.f0),
        absent=np.nan,
        mostly_zero=(np.arange(len(screen)) % 5 == 0) * 1.0,
    )
    table.loc[[20, 21], "f0"] = np.inf, np.nan
    result = ic.screen.normalize(table)
    constant = dict.fromkeys(("flat", "rounding", "flat_in_controls"), "constant in control wells")
    assert result.dropped == constant | {"absent": "missing in control wells"}
    assert result.n_missing == 2
    assert np.abs(result.table["mostly_zero"].to_numpy()).max() < 10
    for part in ic.screen.analyze(table, repeats=0, readout="f0").tables().values():
        assert part is None or not np.isinf(part.to_pandas().select_dtypes("float")).any().any()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: t[(t.plate != "P2") | (t.compound != "DMSO")], "no usable 'DMSO' well .* plate 'P2'"),
        (lambda t: t.assign(status=np.where((t.plate == "P3") & (t.compound == "DMSO"), "empty", "ok")), "'P3'"),
        (lambda t: t.replace("DMSO", "vehicle"), "no well has the control 'DMSO'.*'vehicle'"),
        (lambda t: t[t.well.isin(["A01", "A17"]) & (t.plate == "P1")], "2 wells of controls or low doses cannot show"),
        (lambda t: t.drop(columns="compound"), "no column 'compound'.*`plate_map`"),
        (lambda t: t.drop(columns="plate"), "no column names the plates"),
        (lambda t: t.assign(well=t.well.replace("A17", "a1")), "well A01 of plate 'P1' has more than one 'compound'"),
        (lambda t: t.assign(concentration=-t.concentration), "data row 17: -0.03 is not a concentration"),
        (lambda t: t.assign(f3=t.f3.astype(str).mask(t.index == 4, "1O.5")), "'f3', data row 5: '1O.5'"),
        (lambda t: t.assign(moa=t.moa.mask(t.index == 16, "other")), "'m0_0' has two mechanisms"),
        (lambda t: t[t.compound == "DMSO"], "nothing to compare"),
        (lambda t: t.iloc[:, :5].assign(area=1.0), "every feature is constant"),
        (lambda t: t.iloc[:, :5], "no column holds a measurement"),
        (lambda t: t[:0], "no rows"),
    ],
)
def test_unusable_tables_name_the_cause(screen, spoil, message):
    with pytest.raises(ic.InputError, match=message):
        ic.screen.analyze(spoil(screen))


def test_spellings_and_table_kinds_change_nothing(screen):
    expected = ic.screen.normalize(screen).table.to_pandas()
    typed = screen.assign(well=screen.well.str.replace(r"(?<=\D)0", "", regex=True).str.lower())
    typed.loc[3, "compound"] = " DMSO"
    typed = typed.rename(columns={"plate": "Plate ID", "concentration": "Dose (uM)", "compound": "Metadata_Compound"})
    for table in (typed.assign(Metadata_Site=typed.index, replicate=typed.index), pl.from_pandas(screen)):
        pd.testing.assert_frame_equal(ic.screen.normalize(table).table.to_pandas(), expected, check_dtype=False)


def test_features_can_be_chosen_and_follow_a_profiles_status(screen):
    columns = Columns(features=["f1*", "Invasion"], exclude=["f1?"])
    assert ic.screen.normalize(screen, columns=columns).features == ["invasion", "f1"]
    profile = screen.copy()
    profile.insert(5, "cells_seeded", np.arange(len(screen)))
    profile.insert(6, "status", np.where(screen.index == 30, "empty", "ok"))
    result = ic.screen.normalize(profile)
    assert list(result.dropped) == ["cells_seeded"]
    assert result.left_out == {"with status empty": 1}
    assert len(result.table) == len(screen) - 1


@pytest.fixture(scope="module")
def scores():
    table = ic.score(ic.simulate_cohort(900, vertices=30, seed=1)).to_pandas().drop(columns="tumor")
    numbers = np.random.default_rng(0).integers(1, 13, len(table))
    return table.assign(well=[f"A{number:0{1 + row % 2}d}" for row, number in enumerate(numbers)], number=numbers)


PLATE_MAP = pd.DataFrame({"Well": [f"a{n}" for n in range(1, 12)], "compound": ["DMSO"] * 8 + ["x"] * 3})


def test_objects_are_summarised_by_well_without_their_positions(scores):
    result = ic.screen.analyze(scores.drop(columns="number"), plate_map=PLATE_MAP)
    assert {"centroid_x", "centroid_y", "n_vertices", "organoid_id"}.isdisjoint(result.normalized.features)
    assert {"spectral_power", "area", "n_objects"} <= set(result.normalized.features)
    assert result.normalized.left_out == {"without a compound": (scores.number == 12).sum()}
    assert result.hits["n_wells"].to_pylist() == [3]
    medians = scores.groupby("number").spectral_power.median()
    assert result.readout.effects["effect"][0].as_py() == pytest.approx(medians[8:11].mean() - medians[:8].mean())


def test_plates_and_days_are_never_pooled_into_one_well(scores):
    scores, half = scores.drop(columns="number"), scores.index < 450
    for source in (np.where(half, "a.parquet", "b.parquet"), np.where(half, "a/", "b/") + scores.well + ".tif"):
        with pytest.raises(ic.InputError, match="`plate`"):
            ic.screen.normalize(scores.assign(source=source), plate_map=PLATE_MAP)
    sites = scores.assign(source=scores.well + np.where(half, "_s1.tif", "_s2.tif"))
    assert len(ic.screen.normalize(sites, plate_map=PLATE_MAP).table) == 11
    with pytest.raises(ic.InputError, match="more than one 'day'"):
        ic.screen.normalize(scores.assign(day=half * 1), plate_map=PLATE_MAP)
    with pytest.raises(ic.InputError, match=r"data rows 1 and 12 differ.*A01"):
        ic.screen.normalize(scores, plate_map=pd.concat([PLATE_MAP, PLATE_MAP[:1].assign(Well="A01", compound="x")]))
