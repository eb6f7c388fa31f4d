"""Donors that have their own plates."""

import numpy as np
import pandas as pd
import pytest

import invasion_core as ic


@pytest.mark.parametrize("heading", ["donor", "Patient ID"])
def test_one_donors_response_is_not_a_finding_about_all(heading):
    wells = [f"{row}{column}" for row in "BCDE" for column in range(2, 8)]
    frame = pd.MultiIndex.from_product([[1, 2, 3], wells], names=[heading, "well"]).to_frame(index=False)
    rng = np.random.default_rng(0)
    frame["plate"] = "P" + frame[heading].astype(str)
    frame["compound"] = np.tile(rng.permutation(["DMSO"] * 16 + ["drug"] * 8), 3)
    frame["spectral_power"] = rng.normal(10, 0.3, len(frame)) - 5 * frame.eval(f"`{heading}` == 1 & compound == 'drug'")
    parts = ic.screen.analyze(frame, repeats=0, keep_positions=True).parts
    effects = [part.readout.effects["effect"][0].as_py() for part in parts.values()]
    assert effects == pytest.approx([-5, 0, 0], abs=0.4)
