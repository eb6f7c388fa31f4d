"""Smoothing by a true length, and the refusal to compare unlike widths."""

import numpy as np
import pyarrow as pa
import pytest
import shapely

import invasion_core as ic

ANGLES = np.linspace(0, 2 * np.pi, 2000, endpoint=False)


def wavy(radius, depth, waves):
    return (radius + depth * np.cos(waves * ANGLES))[:, None] * np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])


def through_mask(outlines, size):
    """Traced from masks whose pixels are `size` long."""
    traced = []
    for outline in outlines:
        points = (outline - outline.min(axis=0)) / size + 1.3
        x, y = (np.arange(length + 2) + 0.5 for length in points.max(axis=0))
        inside = shapely.contains_xy(shapely.Polygon(points), x[None], y[:, None])
        traced.append(ic.imaging.trace(inside.astype(np.uint8), kind="labels"))
    return ic.Contours.concatenate(traced)


@pytest.mark.parametrize(("sigma", "waves"), [(3, 20), (10, 8), (10, 20)])
def test_a_ripple_fades_as_under_a_gaussian(sigma, waves):
    outline = ic.Contours.from_arrays([wavy(200, 0.5, waves)])
    points = ic.resample(outline, n_points=1024, pixel_size=1, smooth=f"{sigma} \u00b5m")[0]
    fading = np.exp(-0.5 * (sigma * waves / 200) ** 2)
    assert np.ptp(np.hypot(*points.T)) == pytest.approx(fading, rel=0.02)


def test_faults_areas_and_widths():
    outlines = ic.Contours.from_arrays([wavy(80, 20, 7), [(0, 0), (1, 1), (2, 2)], np.empty((0, 2)), wavy(1, 0, 1)])
    plain, smooth = (ic.score(outlines, pixel_size=0.5, smooth=width) for width in ("auto", "4um"))
    same = ["status", "polygon_area", "centroid_x", "n_vertices"]
    assert smooth.select(same) == plain.select(same)
    assert smooth["area"][0].as_py() == pytest.approx(plain["area"][0].as_py(), rel=0.002)
    assert smooth.select(["smooth_um", "smooth_px"]).to_pylist()[0] == {"smooth_um": 4, "smooth_px": 8}
    with pytest.raises(ic.InputError, match="pixel_size"):
        ic.score(outlines, smooth="4um")
    with pytest.raises(ic.ParameterError, match="micrometres"):
        ic.score(outlines, smooth="-4um")


def arms(*tables):
    named = [
        table.select([name for name in table.column_names if name.startswith(("spectral", "smooth", "area"))])
        .append_column("arm", pa.array([arm] * len(table)))
        .append_column("mouse", pa.array([f"{arm}{row % 3}" for row in range(len(table))]))
        for arm, table in zip(("control", "drug"), tables, strict=True)
    ]
    return pa.concat_tables(named, promote_options="default")


@pytest.mark.parametrize("fine", [0.5, None])
def test_unlike_arms_stop_until_they_are_scored_as_told(fine):
    shapes = [wavy(60 + 3 * step, 12, 4 + step) for step in range(6)]
    control = through_mask(shapes, fine) if fine else ic.Contours.from_arrays(shapes)

    def scored(smooth):
        coarse = ic.score(through_mask(shapes, 4), pixel_size=4, smooth=smooth)
        return arms(ic.score(control, pixel_size=fine or 1, smooth=smooth), coarse)

    with pytest.raises(ic.InputError, match="--smooth 10um"):
        ic.stats.compare(scored("auto"), control="control")
    with pytest.raises(ic.InputError, match="--smooth 10um"):
        ic.make_report(scored("auto"), treatment="arm")
    assert "spans only 0.5" in " ".join(ic.stats.compare_arms(scored("2um"), control="control").notes)
    assert len(ic.stats.compare(scored("auto"), control="control", value="area")) == 1
    assert ic.stats.compare(scored("10um"), control="control")["ratio"][0].as_py() == pytest.approx(1, abs=0.06)


def test_widths_that_both_arms_share_do_not_stop():
    masks = through_mask([wavy(40, 8, waves) for waves in (3, 4, 5)], 1)
    mixed = pa.concat_tables([ic.score(masks, pixel_size=size) for size in (1, 2)])
    assert len(ic.stats.compare(arms(mixed, mixed), control="control")) == 1


def test_masks_are_not_compared_with_bare_tracings():
    shapes = [wavy(40, 8, waves) for waves in (3, 4, 5)]
    table = arms(ic.score(ic.Contours.from_arrays(shapes)), ic.score(through_mask(shapes, 1)))
    with pytest.raises(ic.InputError, match="--pixel-size and one --smooth"):
        ic.stats.compare(table, control="control")
