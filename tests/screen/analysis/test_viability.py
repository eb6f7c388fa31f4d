"""Screens with one reading a well."""

import numpy as np
import pandas as pd
import pytest

import invasion_core as ic


def plate(seed=0, killed=(2, 10, 30)):
    rng = np.random.default_rng(seed)
    wells = [f"{row}{column}" for row in "ABCDEFGH" for column in range(1, 13)]
    signal = rng.normal(100, 8, 96)
    signal[12 : 12 + len(killed)] = killed
    compounds = ["DMSO"] * 12 + [f"drug {number}" for number in range(84)]
    return pd.DataFrame({"plate": 1, "well": rng.permutation(wells), "compound": compounds, "signal": signal})


def test_the_only_feature_is_the_readout_and_is_tested_as_it_is():
    frame = plate()
    result = ic.screen.analyze(frame, keep_positions=True)
    controls = frame.signal[:12]
    hits = result.strongest_hits().to_pandas()
    assert hits.compound[:3].tolist() == ["drug 0", "drug 1", "drug 2"]
    assert hits.percent_of_control[:3].tolist() == pytest.approx(100 * frame.signal[12:15] / controls.mean())
    assert hits.mahalanobis[:3].tolist() == pytest.approx((controls.mean() - frame.signal[12:15]) / controls.std())
    assert result.neighbors.table["neighbor_compound"].null_count == 84
    assert result.replicates.startswith("There are no replicates")


@pytest.mark.parametrize("numbered", [False, True])
def test_runs_pasted_below_each_other_are_not_pooled(numbered):
    frame = pd.concat([plate(0), plate(1, ()), plate(2, ())], ignore_index=True)
    with pytest.raises(ic.InputError, match="3 rows, and no column tells them apart"):
        same_layout = frame.assign(well=np.tile(frame.well[:96], 3))
        ic.screen.analyze(same_layout.reset_index() if numbered else same_layout)


def test_objects_need_no_column_of_their_own():
    frame = plate()
    objects = frame.loc[frame.index.repeat(np.arange(96) % 7 + 1)]
    assert ic.screen.normalize(objects).table == ic.screen.normalize(frame).table


@pytest.mark.realdata
def test_every_strong_kill_in_breeze_is_a_hit(real_data):
    frame = pd.read_excel(real_data / "screen/breeze_viability.xlsx", engine="openpyxl")
    panel = ic.screen.analyze(frame)
    strong = panel.readout.effects["percent_of_control"].to_numpy() < 25
    assert strong.sum() > 600 and panel.hits["active"].to_numpy()[strong].all()
