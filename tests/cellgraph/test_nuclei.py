import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial import KDTree
from skimage import filters, measure

from invasion_core import InputError, ParameterError, cellgraph
from invasion_core.cellgraph.nuclei import image_kind
from invasion_core.io.images import read_image
from tests.cellgraph.stacks import CENTRES, VOXEL, label_stack, noisy_stack


def in_order(points):
    return points[np.lexsort(points.round().T)]


def oracle(labels, voxel):
    return np.array([region.centroid[::-1] for region in measure.regionprops(labels)]) * voxel


@pytest.mark.parametrize(
    "image",
    [
        noisy_stack(),
        noisy_stack().astype(np.float32) / 7,
        noisy_stack().astype(np.int16) - 500,
        label_stack(),
        label_stack().astype(np.float32),
        label_stack().astype(np.uint64) * 10**15,
        label_stack() > 0,
        (label_stack() > 0) * np.uint8(255),
    ],
)
def test_planted_nuclei_are_found_in_every_form(image):
    np.testing.assert_allclose(in_order(cellgraph.centroids(image, VOXEL)), in_order(CENTRES * VOXEL), atol=1e-9)


def test_touching_labels_stay_apart():
    labels = np.zeros((20, 30), np.uint8)
    labels[2:8, 2:8], labels[2:8, 8:14] = 1, 7
    assert cellgraph.centroids(labels, (1, 2)).tolist() == [[4.5, 9], [10.5, 9]]
    assert len(cellgraph.centroids(labels > 0, (1, 2))) == 1


def test_reused_labels_are_a_question():
    with pytest.raises(InputError, match="kind='labels'"):
        image_kind(np.where(label_stack() > 0, label_stack() % 2 + 1, 0))


def test_blank_and_small_objects():
    assert cellgraph.centroids(np.full((3, 5, 5), 9), VOXEL).shape == (0, 3)
    image = label_stack()
    image[0, 0, 0] = 99
    assert [len(cellgraph.centroids(image, VOXEL, min_voxels=least)) for least in (1, 2)] == [7, 6]


def squares(*sides):
    image = np.zeros((60, 60 * len(sides)), bool)
    for place, side in enumerate(sides):
        image[:side, 60 * place : 60 * place + side] = True
    return image


@pytest.mark.parametrize(("pixel", "n_specks"), [(0.25, 3), (1, 2), (2, 1)])
def test_specks_are_left_out_and_counted(pixel, n_specks):
    image = squares(1, 2, 3, 20)
    for arguments in ((image, (pixel, pixel)), (image[None], (pixel, pixel, 0.1))):
        with pytest.warns(UserWarning, match=f"left out {n_specks} speck"):
            assert len(cellgraph.centroids(*arguments)) == 4 - n_specks


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("image", "voxel", "count"),
    [
        pytest.param(squares(2, 2, 3, 4), (1, 1), 4, id="a guessed size for coarse pixels"),
        pytest.param(squares(1, 2, 2, 3), (0.01, 0.01), 4, id="millimetres"),
        pytest.param(squares(1, 8, 8), (500, 500), 3, id="nanometres"),
        pytest.param(squares(1, 2, 50), (10, 10), 3, id="a nucleus in one pixel"),
        pytest.param(squares(5, 5, 50), (1, 1), 3, id="beside a clump"),
        pytest.param(squares(18, 20, 22), (0.1, 0.1), 3, id="yeast"),
        pytest.param(np.stack([squares(24, 25)] * 2), (0.2, 0.2, 0.2), 2, id="a thin stack"),
        pytest.param(squares(1, 1, 1), (0.5, 0.5), 3, id="a mask of centres"),
        pytest.param(measure.label(squares(1, 3, 30)), (0.25, 0.25), 3, id="labels"),
    ],
)
def test_no_nucleus_is_taken_for_a_speck(image, voxel, count):
    assert len(cellgraph.centroids(image, voxel)) == count


def test_a_map_of_centres_is_kept_and_millimetres_are_a_question():
    assert len(cellgraph.centroids(np.diag([1, 0, 2, 0, 3]), (1, 1))) == 3
    with pytest.raises(ParameterError, match="micrometres"):
        cellgraph.centroids(noisy_stack(), (0.0005, 0.0005, 0.003))


def test_a_stack_needs_three_sizes_and_finite_voxels():
    with pytest.raises(ParameterError, match="x, y, z"):
        cellgraph.centroids(label_stack(), (1, 1))
    with pytest.raises(InputError, match="NaN"):
        cellgraph.centroids(np.full((4, 4), np.nan), (1, 1))
    with pytest.raises(InputError, match="whole numbers"):
        cellgraph.centroids(np.full((4, 4), 0.5), (1, 1), kind="labels")


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float64])
def test_otsu_equals_scikit_image(dtype):
    image = np.random.default_rng(0).gamma(2, 12, (4, 40, 40)).astype(dtype)
    objects = measure.label(image > filters.threshold_otsu(image))
    np.testing.assert_allclose(cellgraph.centroids(image, VOXEL, min_voxels=1), oracle(objects, VOXEL))


def test_dark_nuclei_in_a_bright_mask_are_found():
    mask = np.where(label_stack() > 0, 0, 255).astype(np.uint8)
    np.testing.assert_allclose(in_order(cellgraph.centroids(mask, VOXEL)), in_order(CENTRES * VOXEL), atol=1e-9)


@pytest.mark.realdata
def test_real_images_against_scikit_image(real_data):
    labels = read_image(real_data / "cellgraph/platynereis_labels.tif").data[0, :, 0]
    np.testing.assert_allclose(cellgraph.centroids(labels, VOXEL), oracle(labels, VOXEL))
    # Of the 79 connected pieces, 14 are cut. The others keep their centres.
    stack = read_image(real_data / "cellgraph/nuclei_stack.tif").data[0, :, 0]
    pieces = oracle(measure.label(stack > filters.threshold_otsu(stack)), VOXEL)
    found = cellgraph.centroids(stack, VOXEL, min_voxels=1)
    assert (len(found), np.sum(KDTree(found).query(pieces)[0] < 1e-9)) == (94, 65)


@pytest.mark.parametrize(("radius", "slice_step", "haze"), [(4, 1, 0), (8, 3, 0), (6, 2, 600)])
def test_touching_nuclei_are_split_at_any_scale(radius, slice_step, haze):
    rng = np.random.default_rng(1)
    centres = radius * (3 + 1.9 * np.argwhere(np.ones((3, 3, 3))) + rng.uniform(-0.1, 0.1, (27, 3)))
    places = np.moveaxis(np.mgrid[: 10 * radius : slice_step, : 10 * radius, : 10 * radius], 0, -1)
    distance = KDTree(centres).query(places)[0]
    light = 1000.0 * (distance < radius) + haze * (distance < 2 * radius)
    stack = rng.poisson(100 + ndimage.gaussian_filter(light, (0.5, 1, 1)))
    assert measure.label(stack > filters.threshold_otsu(stack)).max() < 5
    found = cellgraph.centroids(stack, (1, 1, slice_step))[:, ::-1]
    assert len(found) == 27 and KDTree(found).query(centres)[0].max() < radius / 2


def test_a_long_speckled_nucleus_stays_whole():
    z, y, x = np.ogrid[-15:15, -25:25, -45:45]
    grain = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(30, 50, 90)), 1.5)
    stack = ((z / 10) ** 2 + (y / 16) ** 2 + (x / 38) ** 2 < 1) * (1000 + 150 * grain / grain.std())
    assert len(cellgraph.centroids(stack, (0.2, 0.2, 0.3))) == 1


@pytest.mark.parametrize("shape", [(9, 1, 30), (9, 2, 1), (1, 30, 30), (12, 17, 19)])
@pytest.mark.parametrize("share", [0.05, 0.15, 0.5])
def test_tangled_objects_equal_scikit_image(shape, share):
    mask = np.random.default_rng(0).random(shape) < share
    labels = measure.label(mask)
    for image, kind in ((mask, "intensity"), ((mask * 7 + 300).astype(">u2"), "intensity"), (labels, "labels")):
        found = cellgraph.centroids(image, VOXEL, kind=kind, min_voxels=1, threads=3)
        np.testing.assert_allclose(found, oracle(labels, VOXEL))
