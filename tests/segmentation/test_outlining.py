"""`segment` on arrays: the threshold, the guess of the light, and prompts."""

from itertools import product

import numpy as np
import pytest
import shapely
from hypothesis import given, settings, strategies as st
from skimage import measure

import invasion_core as ic
from invasion_core.imaging.contrast import guess_light
from invasion_core.imaging.projection import project
from invasion_core.imaging.segmentation.fluorescence import _at_crossings
from invasion_core.imaging.segmentation.grey import grey_stack
from tests.segmentation.scenes import SHAPE, TWO, DarkDiscs, discs, lit, stained


def centres(contours):
    return np.array([shapely.Polygon(contours[row]).centroid.coords[0] for row in range(len(contours))])


def painted(contours, shape):
    mask = np.zeros(shape, bool)
    for row in range(len(contours)):
        left, top = np.floor(contours[row].min(axis=0)).astype(int)
        right, bottom = np.ceil(contours[row].max(axis=0)).astype(int)
        y, x = np.mgrid[top:bottom, left:right] + 0.5
        mask[top:bottom, left:right] |= shapely.contains_xy(shapely.Polygon(contours[row]), x, y)
    return mask


@settings(max_examples=15)
@given(st.floats(60, 100), st.floats(45, 75), st.floats(8, 35))
def test_a_disc_is_outlined_to_a_fraction_of_a_pixel(x, y, radius):
    found = ic.segment(stained([(x, y, radius)]))
    assert len(found) == 1
    distances = np.hypot(*(found[0] - (x, y)).T)
    # A quarter of the brightness is reached one pixel beyond the radius.
    assert abs(distances.mean() - radius - 1) < 0.25 and np.ptp(distances) < 0.3
    assert ic.score(found)["spectral_power"][0].as_py() < 0.002


@given(st.integers(0, 1000))
def test_vertices_are_those_of_marching_squares(seed):
    excess = np.pad(np.random.default_rng(seed).normal(size=(7, 9)), 1, constant_values=-1)
    ours = _at_crossings(ic.imaging.trace(excess > 0), excess)
    rings = [ring[:-1, ::-1] + 0.5 for ring in measure.find_contours(excess, 0, fully_connected="high")]
    theirs = [sorted(ring.round(9).tolist()) for ring in rings]
    assert len(ours) and all(sorted(ours[row].round(9).tolist()) in theirs for row in range(len(ours)))


def test_detached_cells_are_kept_and_do_not_count():
    scores = ic.score(ic.segment(stained([(150, 150, 70), (20, 20, 4), (270, 200, 3)], (300, 300))))
    assert scores["left_out"].to_pylist() == ["debris", None, "debris"]
    assert ic.imaging.spheroid_summary(scores)["detached_count"].to_pylist() == [2]


@pytest.mark.parametrize("image", [stained([]), np.zeros(SHAPE), np.full(SHAPE, 7, np.uint8)])
def test_a_blank_image_has_no_outlines(image):
    network = DarkDiscs()
    assert len(ic.segment(image)) == len(ic.segment(image, model=network)) == len(network.calls) == 0


@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257), 1 / 255])
def test_faint_noise_on_a_few_grey_levels_is_no_object(scale):
    random = np.random.default_rng(0)
    for level, noise, depth in product((100, 100.3, 100.6), (2, 3), (1, 3)):
        image = random.normal(level, noise, (depth, *SHAPE)).round().astype(np.uint8)
        assert len(ic.segment(image * scale)) == 0


def test_one_small_faint_organoid_is_not_blank():
    faint = lit([], (1500, 1500)) - 10 * discs([(700, 700, 12)], (1500, 1500))
    ic.segment(faint, model=(network := DarkDiscs()))
    assert len(network.calls) == 1


def test_a_stack_has_no_gaps_where_a_dark_slice_is_sharper():
    speckled = stained([]) + 60 * np.random.default_rng(0).integers(0, 2, SHAPE)
    found = ic.segment(np.stack([stained(TWO[:1]), speckled]))
    assert found.attributes["n_holes"].to_pylist() == [0]


def test_colours_and_stacks_give_the_same_objects():
    green = np.dstack([np.zeros(SHAPE), stained() // 10, np.zeros(SHAPE)]).astype(np.uint8)
    apart = np.stack([stained(TWO[:1]), stained(TWO[1:], seed=1)])
    for image in green, apart, stained().astype(float) / 4096:
        np.testing.assert_allclose(centres(ic.segment(image)), np.array(TWO)[:, :2], atol=0.2)


@pytest.mark.parametrize(("image", "model"), [(stained, None), (lit, DarkDiscs())])
def test_the_border_is_marked(image, model):
    found = ic.segment(image([(5, 30, 15), (90, 80, 15)]), model=model)
    assert found.attributes["touches_border"].to_pylist() == [True, False]
    assert found.x.min() == 0


@pytest.mark.parametrize(("image", "model"), [(stained, None), (lit, DarkDiscs())])
def test_each_prompt_has_its_row(image, model):
    found = ic.segment(image(), model=model, prompts=[(115, 70), (5, 5), (15, 25, 65, 75)])
    assert found.attributes["label"].to_pylist() == [1, 2, 3]
    assert found.n_vertices[1] == 0 and found.attributes["confidence"][1].as_py() is None
    np.testing.assert_allclose(centres(found.take([0, 2])), [(115, 70), (40, 50)], atol=0.2)


def test_prompts_part_stained_organoids_that_touch():
    image = stained([(60, 60, 22), (100, 60, 22)])
    assert len(ic.segment(image)) == 1
    np.testing.assert_allclose(centres(ic.segment(image, prompts=[(52, 55), (105, 66)])), [(60, 60), (100, 60)], atol=1)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"prompts": [(500, 20)]}, "outside the image"),
        ({"prompts": [(np.nan, 20)]}, "no coordinates"),
        ({"prompts": [(1, 2, 3)]}, "a click"),
        ({"model": "model.safetensors"}, "load_segmenter"),
        ({"light": "dic"}, "must be one of"),
    ],
)
def test_bad_arguments(options, words):
    with pytest.raises(ic.InvasionError, match=words):
        ic.segment(stained(), **options)


def test_blank_images_have_no_say_and_a_mixture_stops():
    blank, bright, dark = (each.astype(np.float32) for each in (lit([]), stained(), lit()))
    assert guess_light([blank, blank, dark]) == "transmitted"
    assert guess_light([dark, bright, bright, bright]) == "fluorescence"
    with pytest.raises(ic.InputError, match="`light`"):
        guess_light([dark, bright])


@pytest.mark.realdata
@pytest.mark.parametrize(
    ("kind", "light"),
    [("dic", "transmitted"), ("brightfield", "transmitted"), ("organoid_stacks", "fluorescence")],
)
def test_no_real_image_is_taken_for_the_other_light(real_data, kind, light):
    guesses = []
    for path in sorted((real_data / "images" / kind).iterdir()):
        plane = project(grey_stack(np.moveaxis(ic.read_image(path).data[0], 1, -1)))
        try:
            guesses.append(guess_light([plane]))
        except ic.InputError:
            guesses.append(None)
    assert set(guesses) <= {light, None} and guesses.count(light) > 0.9 * len(guesses)


@pytest.mark.realdata
def test_real_spheroids_agree_with_their_authors_masks(real_data):
    overlaps, scores, n_cells, n_kept = [], {}, 0, 0
    for path in sorted((real_data / "images/spheroids").iterdir()):
        theirs = ic.read_image(real_data / f"images/spheroid_masks/{path.stem}_mask.tif").data[0, 0, 0] > 0
        found = ic.segment(ic.read_image(path).data[0, 0, 0])
        holes = [np.reshape(ring, (-1, 2)) for rings in found.attributes["other_rings"].to_pylist() for ring in rings]
        ours = painted(found, theirs.shape) & ~painted(ic.Contours.from_arrays(holes), theirs.shape)
        overlaps.append((ours & theirs).sum() / (ours | theirs).sum())
        pieces = measure.regionprops(measure.label(theirs), ours)
        n_cells, n_kept = n_cells + len(pieces), n_kept + sum(piece.intensity_mean > 0.5 for piece in pieces)
        table = ic.score(found).to_pandas()
        (scores[path.stem],) = table.spectral_power[table.left_out.isna()]
    assert np.mean(overlaps) > 0.94 and min(overlaps) > 0.89
    assert n_kept > 0.97 * n_cells
    assert all(scores[f"{name}_day2"] > 5 * scores[f"{name}_day0"] for name in ("s1", "s2", "s3", "s6"))
