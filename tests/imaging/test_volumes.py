import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from skimage import measure

import invasion_core as ic
from invasion_core.imaging import trace
from invasion_core.imaging.volumes import trace_volumes


def ellipsoid(radii, voxel_size, centre=(0.3, 0.1, 0.2)):
    x, y, z = (
        (np.arange(-r // size - 2, r // size + 4) + offset) * size / r
        for r, size, offset in zip(radii, voxel_size, centre, strict=True)
    )
    return x**2 + y[:, None] ** 2 + z[:, None, None] ** 2 < 1


@pytest.mark.parametrize("voxel_size", [(1, 1, 1), (0.5, 0.5, 2), (0.65, 0.65, 5), (0.5, 0.8, 1.5), (1, 1, 0.3)])
def test_a_ball(voxel_size):
    (row,) = ic.score(trace_volumes(ellipsoid([30] * 3, voxel_size), voxel_size)).to_pylist()
    assert row["volume"] == pytest.approx(4 / 3 * np.pi * 30**3, rel=0.01)
    assert row["surface"] == pytest.approx(4 * np.pi * 30**2, rel=0.015)
    assert row["sphericity"] == pytest.approx(1, abs=0.015)
    assert row["area"] == pytest.approx(np.pi * 30**2, rel=0.02)
    assert row["spectral_power"] < 0.01
    assert not row["touches_border"]


@pytest.mark.parametrize("radii", [(40, 20, 20), (20, 20, 40)])
def test_the_surface_of_a_long_ellipsoid(radii):
    eccentricity = np.sqrt(0.75)
    true = 2 * np.pi * 400 * (1 + 2 * np.arcsin(eccentricity) / eccentricity)
    surface = trace_volumes(ellipsoid(radii, (0.5, 0.5, 2)), (0.5, 0.5, 2)).attributes["surface"][0].as_py()
    assert surface == pytest.approx(true, rel=0.02)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    arrays(np.uint8, array_shapes(min_dims=3, max_dims=3, max_side=6), elements=st.sampled_from([0, 0, 2, 5])),
    st.sampled_from(["labels", "pieces"]),
)
def test_objects_agree_with_scikit_image(stack, kind):
    stack = np.pad(stack, [(0, 0), (0, 0), (0, 0)] if kind == "labels" else [(0, 0), (1, 1), (1, 1)])
    found = trace_volumes(stack, (1, 2, 3), kind=kind)
    labels = stack if kind == "labels" else measure.label(stack)
    regions = measure.regionprops(labels, spacing=(3, 2, 1))
    assert found.attributes["label"].to_pylist() == [region.label for region in regions]
    for index, (row, region) in enumerate(zip(found.attributes.to_pylist(), regions, strict=True)):
        own = labels == region.label
        assert (row["volume"], row["centroid_z"]) == pytest.approx((region.area, region.centroid[0] + 1.5))
        assert row["n_planes"] == own.any(axis=(1, 2)).sum()
        assert row["touches_border"] == (own[1:-1, 1:-1, 1:-1].sum() < own.sum())
        shadow = trace(own.any(axis=0), kind="labels")
        np.testing.assert_array_equal(found[index], shadow[0])
        assert row["other_rings"] == shadow.attributes["other_rings"][0].as_py()


def test_refusals():
    with pytest.raises(ic.InputError, match="Z, Y, X"):
        trace_volumes(np.ones((4, 4)), 1)
    with pytest.raises(ic.ParameterError, match="voxel_size"):
        trace_volumes(np.ones((4, 4, 4)), (1, 0, 1))
