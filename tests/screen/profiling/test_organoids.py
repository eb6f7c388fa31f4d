"""Round organoids with large nuclei, invading spheroids, and images that are not fluorescence."""

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image
from scipy import ndimage

from invasion_core import InputError, cellgraph
from invasion_core.imaging.contrast import has_dark_floor, is_transmitted_light
from invasion_core.screen import analyze
from invasion_core.screen.profiling import profile_well, simulate_plate
from tests.screen.profiling.test_segmentation import disc


@pytest.mark.realdata
@pytest.mark.filterwarnings("ignore:left out")
@pytest.mark.parametrize(("well", "n_nuclei"), [("B01", 4), ("B02", 8), ("B03", 4), ("B04", 8)])
def test_a_real_organoid_is_one_round_colony(real_data, well, n_nuclei):
    dna, body = map(tifffile.imread, sorted((real_data / "images/organoid_stacks").glob(f"P_{well}_*")))
    truth = tifffile.imread(real_data / f"images/organoid_stack_masks/{well}_mask.tif") > 0
    assert abs(len(cellgraph.centroids(dna, (0.216, 0.216, 0.6))) - n_nuclei) <= 2
    for step in (1, 2):
        profile = profile_well(body[::step, ::step, ::step], dna[::step, ::step, ::step])
        (colony,) = profile.objects.to_pylist()
        found, wanted = profile.sites[0].colonies > 0, truth[::step, ::step]
        assert np.sum(found & wanted) / np.sum(found | wanted) >= 0.85
        assert colony["spectral_power"] < 0.05 and colony["subpopulation"] == "spherical"
        assert abs(colony["nuclei"] - n_nuclei) <= 2


def junctional_colony(centres, radius):
    """Dim cells with bright junctions between them, and a nucleus in each."""
    y, x = np.indices((24 * radius, 24 * radius))
    distances = np.sort([np.hypot(y - radius * (12 + down), x - radius * (12 + right)) for down, right in centres], 0)
    cells = distances[0] < 2.2 * radius
    stains = cells * np.where(distances[1] - distances[0] < radius / 2, 2000, 150), 1000 * (distances[0] < radius)
    rng = np.random.default_rng(0)
    return cells, *(rng.poisson(100 + ndimage.gaussian_filter(stain * 1.0, 1)) for stain in stains)


@pytest.mark.parametrize("radius", [6, 12])
def test_a_junctional_stain_shows_round_and_branched_colonies_as_they_are(radius):
    ball = [(0, 0), *((3 * np.sin(turn), 3 * np.cos(turn)) for turn in np.arange(6) * np.pi / 3)]
    cross = [(0, 0), *(place for far in (-9, -6, -3, 3, 6, 9) for place in ((0, far), (far, 0)))]
    for centres, subpopulation in ((ball, "spherical"), (cross, "branched")):
        cells, body, dna = junctional_colony(centres, radius)
        profile = profile_well(body, dna)
        (colony,) = profile.objects.to_pylist()
        found = profile.sites[0].colonies > 0
        assert np.sum(found & cells) / np.sum(found | cells) > 0.8
        assert (colony["subpopulation"], colony["nuclei"]) == (subpopulation, len(centres))


def test_haze_in_a_deep_stack_is_not_taken_for_nuclei():
    well = simulate_plate(size=128, slices=21).well(0)
    assert profile_well(well.stack[:, 1], well.stack[:, 0]).features["nuclei_count"] == len(well.nuclei)


def test_specks_do_not_dilute_the_weighted_score():
    star = disc((200, 300), 100, 100, 30)
    star[95:105, 10:190] = star[10:190, 95:105] = True
    specks = np.any([disc(star.shape, y, 260, 4) for y in range(20, 200, 20)], axis=0)
    alone, both = (profile_well(mask * 200).features for mask in (star, star | specks))
    assert both["weighted_spectral_power"] > 0.9 * alone["all_spectral_power_mean"]
    assert both["all_spectral_power_mean"] < 0.2 * alone["all_spectral_power_mean"]


@pytest.mark.realdata
@pytest.mark.parametrize("name", ["s1", "s2", "s3", "s6"])
def test_the_weighted_score_rises_as_a_real_spheroid_invades(real_data, name):
    images = (tifffile.imread(real_data / f"images/spheroids/{name}_day{day}.tif")[::2, ::2] for day in (0, 2))
    before, after = (profile_well(image).features["weighted_spectral_power"] for image in images)
    assert after > 1.5 * before


def relief(seed):
    """Discs lit from one side, as in DIC."""
    rng = np.random.default_rng(seed)
    height = ndimage.gaussian_filter(sum(disc((160, 160), *rng.uniform(30, 130, 2), 20) * 1.0 for _ in range(4)), 2)
    return (120 + 200 * np.gradient(height, axis=0) + rng.normal(0, 3, height.shape)).astype(np.uint8)


def test_a_relief_needs_a_mask():
    with pytest.raises(InputError, match="bright field and DIC"):
        profile_well(relief(0))
    assert profile_well(relief(0), colony_mask=disc((160, 160), 80, 80, 20)).status == "ok"


def test_wells_in_transmitted_light_are_unusable_and_no_toxic_dose(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blank = np.random.default_rng(0).normal(120, 3, (160, 160)).astype(np.uint8)
    plate = simulate_plate(size=128)
    for column, image in enumerate([*map(relief, range(3)), blank, plate.well(0).stack[0, 1]], 1):
        tifffile.imwrite(f"lit_A{column:02}.tif", image)
    Image.fromarray(np.dstack([relief(3), relief(3) // 2, relief(3) // 3])).save("lit_A02.tif")
    for column in range(1, 13):
        tifffile.imwrite(f"dark_A{column:02}.tif", plate.well(column).stack[0, 1])
    outcome = cli("screen", "profile", ".", "--nuclei-channel", "none")
    assert "Left out 4 wells with status unusable_image" in outcome.stdout and "toxic" not in outcome.stdout
    table = pd.read_parquet("profiles.parquet")
    assert table["status"].tolist() == ["ok"] * 12 + ["unusable_image"] * 4 + ["ok"]

    compounds = ["DMSO"] * 9 + ["a"] * 3 + ["b"] * 4 + ["DMSO"]
    result = analyze(table.assign(compound=compounds, concentration=1.0))
    assert result.hits["status"].to_pylist() == ["ok", "no_usable_wells"]


@pytest.mark.realdata
@pytest.mark.parametrize(("kind", "least"), [("brightfield", 99), ("dic", 123)])
def test_real_transmitted_light_is_known_alone_or_by_its_plate(real_data, kind, least):
    planes = [np.array(Image.open(path).convert("L"), np.float32) for path in (real_data / "images" / kind).iterdir()]
    missed = [plane for plane in planes if not is_transmitted_light(plane)]
    assert len(planes) - len(missed) >= least and not any(map(has_dark_floor, missed))
