"""Against the results of Padmanaban et al., doi:10.1371/journal.pcbi.1007464."""

import numpy as np
import pandas as pd
import pytest

import invasion_core as ic

pytestmark = pytest.mark.realdata


@pytest.fixture
def published(real_data):
    return pd.read_csv(real_data / "invasion/published.csv", index_col="organoid_id")


def test_all_823_scores_and_areas(cli, real_data, published, tmp_path):
    output = tmp_path / "scores.parquet"
    assert cli("batch", real_data / "invasion/organoids_resampled.parquet", "--no-resample", "-o", output).status == 0
    scores = pd.read_parquet(output).set_index("organoid_id").loc[published.index]
    assert len(scores) == 823
    for name in ("spectral_power", "area"):
        np.testing.assert_allclose(scores[name], published[name], rtol=1e-9)


def test_the_13_traced_outlines(real_data, published):
    files = sorted((real_data / "invasion/raw").glob("*_xy.txt"))
    expected = published.loc[[file.name.removesuffix("_xy.txt") for file in files]]
    outlines = [np.loadtxt(file) * unit for file, unit in zip(files, expected.pixels_per_raw_unit, strict=True)]
    scores = ic.score(ic.Contours.from_arrays(outlines))
    assert len(scores) == 13
    for name in ("spectral_power", "area", "perimeter", "form_factor"):
        np.testing.assert_allclose(scores[name], expected[name], rtol=1e-9)
