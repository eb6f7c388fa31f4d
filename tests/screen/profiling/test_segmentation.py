import numpy as np
import pytest
import tifffile
from hypothesis import given, strategies as st
from scipy import ndimage

from benchmarks.peers import screen_profile as plain
from invasion_core import InputError, ParameterError
from invasion_core.imaging.projection import median_filter, project
from invasion_core.screen.profiling import profile_well, simulate_plate


def f1_score(found, truth):
    """Objects match at an intersection over union above one half, which pairs each at most once."""
    found, truth = (np.unique(labels, return_inverse=True)[1].ravel() for labels in (found, truth))
    overlap = np.zeros((found.max() + 1, truth.max() + 1))
    np.add.at(overlap, (found, truth), 1)
    iou = overlap / (overlap.sum(axis=0) + overlap.sum(axis=1)[:, None] - overlap)
    return 2 * np.sum(iou[1:, 1:] > 0.5) / (found.max() + truth.max())


def disc(shape, y, x, radius):
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    return np.hypot(rows - y, columns - x) <= radius


@given(st.integers(2, 4), st.integers(1, 30), st.integers(1, 30), st.sampled_from([2, 256, 65536]), st.integers(0, 99))
def test_projection_equals_scipy_even_on_ties(slices, height, width, levels, seed):
    stack = np.random.default_rng(seed).integers(0, levels, (slices, height, width)).astype(np.uint16)
    np.testing.assert_array_equal(project(stack), plain.project(stack, np.float64))
    np.testing.assert_array_equal(median_filter(stack[0].astype(np.float32)), ndimage.median_filter(stack[0], 3))


@pytest.mark.realdata
@pytest.mark.parametrize(
    "change",
    [lambda image: image, lambda image: image.T / 255, lambda image: image * 200 + 3000],
    ids=["as it is", "fractions", "16 bits"],
)
def test_real_nuclei_match_their_mask(real_data, change):
    image, truth = (tifffile.imread(real_data / f"formats/masks/stardist_{name}2d.tif") for name in ("img", "mask"))
    changed = change(image)
    found = profile_well(changed, changed).sites[0].nuclei
    assert f1_score(found, truth.T if changed.dtype.kind == "f" else truth) >= 0.75


@pytest.mark.realdata
def test_real_nuclei_lie_in_their_cells(real_data):
    cells, nuclei = (tifffile.imread(real_data / f"screen/fly_{name}.tif") for name in ("cells", "nuclei"))
    features = profile_well(cells, nuclei).features
    by_chance = 1 - features["all_coverage"]
    assert features["nuclei_count"] > 100 and features["free_nuclei_fraction"] < by_chance / 3


def test_simulated_colonies_nuclei_and_classes_are_found():
    plate = simulate_plate(seed=5)
    for row in range(12):
        well = plate.well(row)
        profile = profile_well(well.stack[:, 1], well.stack[:, 0])
        assert f1_score(profile.sites[0].colonies, well.colonies) == 1
        assert profile.features["nuclei_count"] == pytest.approx(len(well.nuclei), rel=0.03)
        assert profile.features["branched_count"] == well.branched.sum()


def test_a_small_image_holds_its_one_colony():
    plate = simulate_plate(size=64, replicates=1, controls=4)
    assert {profile_well(plate.well(row).stack[:, 1]).features["all_count"] for row in range(32)} == {1}


def _backgrounds():
    rng = np.random.default_rng(0)
    y, x = np.ogrid[-1:1:300j, -1:1:400j]
    noise = rng.normal(size=(3, 300, 400))
    return {
        "black": np.zeros((64, 64), np.uint8),
        "saturated": np.full((64, 64), 65535, np.uint16),
        "constant floats": np.full((64, 64), 0.3),
        "noise": (500 + 20 * noise).astype(np.uint16),
        "fractions": 0.1 + 0.002 * noise,
        "few photons": rng.poisson(0.5, (3, 300, 400)).astype(np.uint8),
        "clipped": (8 * noise).clip(0).astype(np.uint8),
        "slope": (1000 + 400 * x + 200 * y + 10 * noise).astype(np.uint16),
        "vignette": (2000 * np.exp(-0.3 * (x * x + y * y)) + 15 * noise).astype(np.uint16),
        "uneven slices": (500 + np.array([0, 15, 30])[:, None, None] + 10 * noise).astype(np.uint16),
        "hot pixels": (100 + 3 * noise + 4000 * (rng.random((300, 400)) < 1e-4)).astype(np.uint16),
    }


@pytest.mark.parametrize("name", _backgrounds())
def test_background_alone_yields_nothing(name):
    image = _backgrounds()[name]
    profile = profile_well(image, image)
    assert (profile.status, profile.features["all_count"], profile.features["nuclei_count"]) == ("empty", 0, 0)
    assert np.isnan(profile.features["all_area_mean"]) and len(profile.objects) == 0


@pytest.mark.parametrize("radius", [10, 60, 120, 200])
@pytest.mark.parametrize("brightness", [100, 2000])
def test_a_spheroid_of_any_size_is_whole_and_spherical(radius, brightness):
    mask = disc((600, 640), 290, 330, radius)
    image = (
        300 + brightness * ndimage.gaussian_filter(mask * 1.0, 1) + np.random.default_rng(1).normal(0, 15, mask.shape)
    )
    (colony,) = profile_well(image).objects.to_pylist()
    assert colony["diameter"] == pytest.approx(2 * radius, abs=2.5)
    assert colony["body_median"] == pytest.approx(brightness, rel=0.15)
    assert (colony["subpopulation"], colony["loops"]) == ("spherical", 0)


@pytest.mark.parametrize(
    "lit", [disc((400, 480), 200, 240, 250), np.indices((400, 480))[1] < 430], ids=["round", "flat"]
)
def test_a_wells_dark_wall_makes_no_object_and_shifts_no_intensity(lit):
    empty = 100 + 150 * ndimage.gaussian_filter(lit * 1.0, 8) + np.random.default_rng(2).normal(0, 14, lit.shape)
    features = profile_well(empty, empty).features
    assert (features["all_count"], features["nuclei_count"]) == (0, 0)
    (colony,) = profile_well(empty + 500 * disc(lit.shape, 200, 200, 30)).objects.to_pylist()
    assert colony["body_median"] == pytest.approx(500, rel=0.02)


def test_touching_and_saturated_nuclei_are_counted_once_each():
    pair = disc((90, 120), 30, 30, 6) | disc((90, 120), 30, 42, 6)
    image = (255 * (pair | disc((90, 120), 55, 85, 22))).astype(np.uint8)
    nuclei = profile_well(image, image).sites[0].nuclei
    assert nuclei.max() == 3 and np.array_equal(nuclei > 0, image > 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"colonies": np.zeros((2, 2, 20, 20))}, "shape"),
        ({"colonies": np.zeros((20, 20, 3))}, "16 a side"),
        ({"colonies": np.full((20, 20), np.nan)}, "NaN"),
        ({"colonies": 200 - 150 * disc((64, 64), 30, 30, 12)}, "dark objects"),
        ({"nuclei": np.zeros((20, 30))}, "30 x 20 pixels"),
        ({"colony_mask": np.linspace(0, 1, 400).reshape(20, 20)}, "not whole numbers"),
        ({"colony_mask": np.zeros((2, 20, 20))}, "flat"),
    ],
)
def test_unusable_images_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        profile_well(**{"colonies": np.zeros((20, 20))} | arguments)


@pytest.mark.parametrize("setting", ["pixel_size", "ball_radius", "min_colony_area", "nucleus_sigma"])
@pytest.mark.parametrize("value", [0, np.nan, "2"])
def test_bad_settings_are_refused(setting, value):
    with pytest.raises(ParameterError):
        profile_well(np.zeros((20, 20)), **{setting: value})
