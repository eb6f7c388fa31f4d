import numpy as np
import pytest
from hypothesis import given, strategies as st

import invasion_core as ic
from tests import oracle
from tests.strategies import SQUARE, ellipse, point_counts, polygon_lists, polygons, star, weightings


def score(outlines, **options):
    return ic.score(ic.Contours.from_arrays(outlines), **options)


def power(outline, **options):
    return score([outline], **options)["spectral_power"][0].as_py()


@given(polygon_lists, point_counts, weightings)
def test_fused_kernel_fft_and_oracle_agree(outlines, n_points, weights):
    contours, options = ic.Contours.from_arrays(outlines), {"n_points": n_points, "weights": weights}
    scores, spectra = ic.score(contours, **options), ic.spectrum(contours, **options)
    points = [oracle.resample(outline, n_points) for outline in outlines]
    oracle.assert_scores(scores, outlines, **options)
    np.testing.assert_allclose(ic.resample(contours, n_points=n_points), points, **oracle.TOLERANCE)
    np.testing.assert_allclose(spectra, [oracle.spectrum(each, weights) for each in points], **oracle.TOLERANCE)
    np.testing.assert_allclose(spectra.sum(axis=1), scores["spectral_power"], **oracle.TOLERANCE)


@given(polygon_lists, weightings, st.booleans())
def test_without_resampling_each_outline_keeps_its_own_points(outlines, weights, closed):
    given = [np.vstack([outline, outline[:1]]) for outline in outlines] if closed else outlines
    oracle.assert_scores(score(given, resample=False, weights=weights), outlines, weights=weights, resampled=True)


@pytest.mark.parametrize(("n_vertices", "n_points"), [(3, 4), (7, 5), (200_000, 256), (50, 65_536), (50_000, 65_536)])
def test_extreme_sizes(n_vertices, n_points):
    outlines = [star(1, n_vertices)]
    oracle.assert_scores(score(outlines, n_points=n_points), outlines, n_points=n_points)


@pytest.mark.parametrize("n_points", [8, 16, 32, 64, 128, 512, 4096, 8192])
def test_spectra_in_lanes_are_not_disturbed_by_neighbours_without_a_score(n_points):
    outlines = [star(seed, 10 + 9 * seed) for seed in range(19)]
    outlines[2], outlines[9], outlines[16] = SQUARE[:2], SQUARE * np.nan, np.vstack([SQUARE, SQUARE])
    spectra = ic.spectrum(ic.Contours.from_arrays(outlines), n_points=n_points)
    for row, outline in enumerate(outlines):
        expected = np.nan if row in (2, 9, 16) else oracle.spectrum(oracle.resample(outline, n_points), "published")
        np.testing.assert_allclose(spectra[row], expected, **oracle.TOLERANCE)


def test_reference_shapes():
    assert power(SQUARE / 10) == pytest.approx(0.21028633133, abs=1e-11)
    assert power(ellipse(2, 1, 20_000)) == pytest.approx(0.057462, abs=1e-6)


@given(st.floats(1e-3, 1e6), weightings)
def test_a_circle_scores_zero_and_never_less(radius, weights):
    assert 0 <= power(ellipse(radius, radius, 256), weights=weights) < 1e-12


@given(polygons, st.floats(0, 7), st.floats(1e-6, 1e6), st.floats(-1e3, 1e3), st.sampled_from([1, -1]))
def test_translation_rotation_reflection_and_scale(outline, angle, scale, shift, mirror):
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle) * mirror, np.cos(angle) * mirror]])
    before, after = score([outline, (outline @ turn + shift) * scale]).to_pylist()
    for name, order in {"spectral_power": 0, "form_factor": 0, "perimeter": 1, "area": 2}.items():
        np.testing.assert_allclose(after[name] / scale**order, before[name], **oracle.TOLERANCE)


@given(polygons, st.integers(0, 2**32), st.sampled_from([0.0, 1e-14, 1e-13]))
def test_repeated_vertices_change_nothing(outline, seed, blur):
    random = np.random.default_rng(seed)
    repeated = np.repeat(outline, random.integers(1, 4, len(outline)), axis=0)
    oracle.assert_scores(score([repeated + blur * random.standard_normal(repeated.shape)]), [outline])


@given(polygons)
def test_a_closing_vertex_only_moves_the_start(outline):
    oracle.assert_scores(score([np.vstack([outline[-1:], outline])]), [outline])
    oracle.assert_scores(score([np.vstack([outline, outline[:1]])]), [np.roll(outline, -1, axis=0)])


@given(polygon_lists, st.sampled_from(["f4", "i4", "u2", "i8", ">f8"]))
def test_other_types_score_as_their_values_do(outlines, dtype):
    stored = [(outline * 50).astype(dtype) for outline in outlines]
    oracle.assert_scores(score(stored), stored)


def test_float32_far_from_the_origin():
    (row,) = score([(SQUARE + np.array([50_000.25, 50_000.75])).astype("f4")]).to_pylist()
    assert (row["area"], row["polygon_area"], row["centroid_x"]) == pytest.approx((100, 100, 50_005.25), rel=1e-12)


@given(polygon_lists)
def test_pixels_are_scaled_before_resampling(outlines):
    contours, scaled = ic.Contours.from_arrays(outlines), [outline * [0.5, 1.25] for outline in outlines]
    oracle.assert_scores(ic.score(contours, pixel_size=(0.5, 1.25)), scaled)
    np.testing.assert_allclose(ic.resample(contours, pixel_size=(0.5, 1.25))[0], oracle.resample(scaled[0]))


def test_spectra_without_resampling_need_one_length():
    contours = ic.Contours.from_arrays([star(0, 64)])
    np.testing.assert_allclose(
        ic.spectrum(contours, resample=False, n_points=64)[0],
        oracle.spectrum(star(0, 64)),
        **oracle.TOLERANCE,
    )
    with pytest.raises(ic.InputError, match=r"need 256 points .* has 64"):
        ic.spectrum(contours, resample=False)


@pytest.mark.parametrize(
    "options",
    [{"n_points": 3}, {"n_points": 10**9}, {"n_points": 2.5}, {"weights": "x"}, {"threads": 0}]
    + [{"pixel_size": size} for size in (0, -1, np.nan, np.inf, (1, 2, 3), "1")],
)
def test_bad_options(options):
    with pytest.raises(ic.ParameterError):
        score([SQUARE], **options)
