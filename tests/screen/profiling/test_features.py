import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from skimage import draw, measure

import invasion_core as ic
from benchmarks.peers import screen_profile as plain
from invasion_core.imaging import trace
from invasion_core.screen.profiling import profile_well, simulate_plate
from invasion_core.screen.profiling.catalog import OBJECT_NAMES, PROFILE_NAMES

# The plain version defines these a little differently: by pixel centres, or without diagonal steps.
LOOSE = {
    "major_axis": 0.01,
    "minor_axis": 0.01,
    "feret_diameter": 0.07,
    "convex_area": 0.1,
    "solidity": 0.1,
}
OTHERWISE_TESTED = ("spectr", "skeleton", "endpoints", "junctions", "branches", "eccentricity")


@pytest.fixture(scope="module")
def stack():
    return simulate_plate(size=(200, 260), seed=2).well(0).stack


@pytest.fixture(scope="module")
def profile(stack):
    return profile_well(stack[:, 1], stack[:, 0])


def shape_of(mask):
    return profile_well(np.zeros(mask.shape), colony_mask=mask).objects.to_pylist()


def test_features_equal_those_of_scikit_image(profile):
    (site,) = profile.sites
    expected = plain.measure_colonies(site.colonies, site.nuclei, site.colony_image, site.nuclei_image)
    compared = [name for name in expected if not any(part in name for part in OTHERWISE_TESTED)]
    assert len(compared) > 95
    for name in compared:
        np.testing.assert_allclose(profile.objects[name], expected[name], LOOSE.get(name, 1e-5), 1e-6, err_msg=name)


def test_the_spectrum_is_that_of_batch(profile):
    scores = ic.score(trace(profile.sites[0].colonies))["spectral_power"]
    np.testing.assert_allclose(profile.objects["spectral_power"], scores, 1e-6)
    bands = [profile.objects[name] for name in OBJECT_NAMES if name.startswith("spectrum_")]
    np.testing.assert_allclose(np.sum(bands, axis=0), scores, 1e-6)


def test_summaries_equal_those_of_pandas(profile):
    objects = profile.objects.to_pandas()
    assert tuple(profile.features) == PROFILE_NAMES and len(set(PROFILE_NAMES)) >= 598
    for group, rows in [("all", objects), *objects.groupby("subpopulation")]:
        assert profile.features[f"{group}_count"] == len(rows)
        assert profile.features[f"{group}_coverage"] == rows["area"].sum() / (200 * 260)
        for name in OBJECT_NAMES:
            found = profile.features[f"{group}_{name}_mean"], profile.features[f"{group}_{name}_sd"]
            assert found == pytest.approx((rows[name].mean(), rows[name].std()))
    assert profile.features["branched_fraction"] == np.mean(objects["subpopulation"] == "branched")


def discs(*placed):
    mask = np.zeros((120, 160), np.bool_)
    for centre, radius in placed:
        mask[draw.disk(centre, radius, shape=mask.shape)] = True
    return profile_well(mask, colony_mask=mask)


def test_a_cut_colony_enters_only_the_counts_and_the_coverage():
    whole = [((40, 40), 15), ((80, 100), 18)]
    expected, found = discs(*whole), discs(*whole, ((-8, 100), 18))
    assert (found.n_left_out, len(found.objects), found.features["all_count"]) == (1, 3, 3)
    assert found.features["all_coverage"] > expected.features["all_coverage"]
    names = [name for name in PROFILE_NAMES[6:] if name != "nuclei_count"]
    np.testing.assert_allclose([found.features[name] for name in names], [expected.features[name] for name in names])


def test_a_spheroid_that_reaches_the_edge_is_not_given_up_for_its_specks():
    found = discs(((38, 60), 40), ((100, 140), 5))
    objects = found.objects.to_pandas()
    assert objects["touches_border"].tolist() == [True, False] and found.n_left_out == 0
    expected = np.average(objects["spectral_power"], weights=objects["area"])
    assert found.features["weighted_spectral_power"] == pytest.approx(expected)


def test_a_rectangle():
    mask = np.zeros((40, 60), np.uint8)
    mask[:10, 5:45] = 1
    (found,) = shape_of(mask)
    expected = {"x": 25, "y": 5, "touches_border": True, "area": 400, "solidity": 1, "aspect_ratio": 4}
    expected |= {"eccentricity": 15**0.5 / 4, "feret_diameter": np.hypot(10, 40), "inscribed_radius": 5}
    assert {name: found[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([(5, 5, 5, 25)], (20, 2, 0, 1, 0)),
        ([(5, 5, 25, 25)], (20 * 2**0.5, 2, 0, 1, 0)),
        ([(15, 5, 15, 25), (5, 15, 25, 15)], (40, 4, 1, 4, 0)),
        ([(5, 5, 25, 25), (5, 25, 25, 5)], (40 * 2**0.5, 4, 1, 4, 0)),
        ([(5, 5, 25, 5), (5, 25, 25, 25), (15, 5, 15, 25)], (60, 4, 2, 5, 0)),
        ([(5, 15, 15, 25), (15, 25, 25, 15), (25, 15, 15, 5), (15, 5, 5, 15)], (40 * 2**0.5, 0, 0, 1, 1)),
        ([(5, 5, 5, 5)], (0, 0, 0, 0, 0)),
    ],
    ids=["line", "diagonal", "plus", "cross", "H", "ring", "dot"],
)
def test_skeletons(lines, expected):
    mask = np.zeros((32, 32), np.bool_)
    for line in lines:
        mask[draw.line(*line)] = True
    (found,) = shape_of(mask)
    names = "skeleton_length", "endpoints", "junctions", "branches", "loops"
    assert [found[name] for name in names] == pytest.approx(expected)


def test_the_pixel_size_scales_lengths_and_areas_only(stack, profile):
    scaled = profile_well(stack[:, 1], stack[:, 0], pixel_size=2).features
    factors = {"area": 4, "perimeter": 2, "branch_length": 2, "nuclei_density": 0.25, "solidity": 1, "body_mean": 1}
    for name, factor in factors.items():
        assert scaled[f"all_{name}_mean"] == pytest.approx(factor * profile.features[f"all_{name}_mean"])


def test_own_masks_keep_their_ids_and_touching_colonies_apart():
    mask = np.zeros((30, 40), np.float32)
    mask[5:15, 5:15], mask[5:15, 15:30] = 70, 8
    assert [(row["colony"], row["area"]) for row in shape_of(mask)] == [(70, 100), (8, 150)]
    assert [row["area"] for row in shape_of(np.where(mask > 0, 0, 255).astype(np.uint8))] == [250]


def test_a_missing_subpopulation_has_no_values_but_a_count():
    mask = np.zeros((40, 40), np.bool_)
    mask[draw.disk((20, 20), 10)] = True
    features = profile_well(mask, colony_mask=mask).features
    assert (features["branched_count"], features["branched_fraction"], features["spherical_count"]) == (0, 0, 1)
    assert np.isnan([features[name] for name in ("branched_area_mean", "all_area_sd", "nuclei_count")]).all()


@settings(max_examples=25)
@given(st.integers(0, 999), st.floats(0.02, 0.45))
def test_any_mask_is_measured_without_an_infinity(seed, density):
    rng = np.random.default_rng(seed)
    mask, image = rng.random((16, 19)) < density, rng.integers(0, 3, (16, 19))
    profile = profile_well(image, image, colony_mask=mask, nucleus_mask=rng.random(mask.shape) < 0.1)
    regions = measure.regionprops(measure.label(mask))
    assert not np.isinf(list(profile.features.values())).any()
    assert profile.objects["loops"].to_pylist() == [1 - region.euler_number for region in regions]
    np.testing.assert_allclose(profile.objects["perimeter"], [region.perimeter_crofton for region in regions])
