"""Screens whose table has a row per organoid, as `batch` writes it."""

import numpy as np
import pandas as pd
import pytest

import invasion_core as ic

DOSES = dict(zip("ABCDEFGH", [10, 3, 1, 0.3, 0.1, 0.03, 0.01, 0.003], strict=True))
COMPOUNDS = ["DMSO", "DMSO", "drug", "inert", "DMSO", "DMSO"]
PLATE_MAP = pd.DataFrame(
    [(f"{row}{column:02}", name, dose) for row, dose in DOSES.items() for column, name in enumerate(COMPOUNDS, 1)],
    columns=["well", "compound", "dose"],
)


def organoids(counts=None, factors=None, levels=(1, 1, 1), seed=0):
    """`counts` and `factors` change some wells' numbers of organoids, and their scores. `levels` are the plates'."""
    rng, wells = np.random.default_rng(seed), []
    for plate, level in enumerate(levels):
        for well in PLATE_MAP.well:
            count = (counts or {}).get(well, rng.poisson(200))
            scores = level * (factors or {}).get(well, 1) * rng.lognormal(0, 0.8, count)
            wells.append(pd.DataFrame({"plate": f"P{plate}", "well": well, "spectral_power": scores}))
    return pd.concat(wells).assign(status="ok")


def row_of(table, compound, dose):
    (row,) = table.to_pandas().query("compound == @compound and concentration == @dose").to_dict("records")
    return row


@pytest.mark.parametrize(
    "labels", [{}, {"day": 6}, {"cell_line": lambda table: table.plate.map({"P0": "a"}).fillna("b")}]
)
def test_a_dose_that_leaves_no_organoid_is_a_hit(labels):
    scores = organoids({"A03": 0}).assign(**labels)
    result = ic.screen.analyze(scores, plate_map=PLATE_MAP, readout="n_objects")
    hits = result.hits.to_pandas().query("status == 'no_colonies'")
    assert set(zip(hits.compound, hits.concentration, hits.active, strict=True)) == {("drug", 10, True)}
    assert hits.n_empty.sum() == 3
    effects = result.readout.effects.to_pandas().query("compound == 'drug' and concentration == 10")
    assert effects.percent_of_control.to_numpy() == pytest.approx(0, abs=1)


def test_the_rest_of_an_unfinished_plate_is_not_taken_for_empty():
    result = ic.screen.analyze(organoids().query("well < 'G03'"), plate_map=PLATE_MAP)
    assert set(result.hits["status"].to_pylist()) == {"ok"}
    assert any("no row for 10 wells" in remark for remark in result.remarks())


def test_a_well_that_the_map_leaves_blank_is_not_empty():
    result = ic.screen.analyze(organoids({"C03": 0}), plate_map=PLATE_MAP.query("well != 'C03'"))
    assert result.normalized.left_out == {}


def test_a_map_of_another_plate_is_refused():
    with pytest.raises(ic.InputError, match="describes 'Plate 9'"):
        ic.screen.analyze(organoids(), plate_map=PLATE_MAP.assign(plate="Plate 9"))


def test_the_few_survivors_of_a_toxic_dose_are_no_change_in_the_score():
    survivors = {"A03": 1, "B03": 2, "C03": 10}
    readouts = [
        ic.screen.analyze(organoids(survivors, levels=[1], seed=seed), plate_map=PLATE_MAP).readout
        for seed in range(20)
    ]
    p = np.array([row_of(each.effects, "drug", dose)["p"] for each in readouts for dose in (10, 3, 1)])
    assert (p < 0.05).mean() <= 0.15 and (p < 0.5).mean() > 0.25
    assert sum(each.dose_response["status"][0].as_py() != "no_response" for each in readouts) <= 3


def test_an_effect_in_proportion_to_each_plates_level_is_found():
    scores = organoids(factors={"A03": 0.4}, levels=[0.5, 1, 1.5])
    row = row_of(ic.screen.analyze(scores, plate_map=PLATE_MAP).readout.effects, "drug", 10)
    assert row["q"] < 0.001 and row["effect_low"] < -0.6 < row["effect_high"]
