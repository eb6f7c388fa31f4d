"""The score as the paper states it: slow, and obviously right."""

import numpy as np

TOLERANCE = {"rtol": 1e-9, "atol": 1e-12}


def resample(vertices, n_points=256):
    ring = np.vstack([vertices[-1:], vertices]).astype(float)
    arc = np.concatenate([[0], np.cumsum(np.hypot(*np.diff(ring, axis=0).T))])
    places = arc[-1] * np.arange(1, n_points + 1) / n_points
    return np.column_stack([np.interp(places, arc, ring[:, axis]) for axis in (0, 1)])


def spectrum(points, weights="published"):
    m, k = len(points), np.arange(len(points) // 2 + 1)
    power = (np.abs(np.fft.rfft(points - points.mean(axis=0), axis=0)) ** 2).sum(axis=1)
    factor = {
        "published": (m / (2 * np.pi)) ** 2 * np.sin(2 * np.pi * k / m) ** 2 * np.cos(2 * np.pi * k / m) ** 2,
        "equation": (m / np.pi) ** 2 * np.sin(np.pi * k / m) ** 2 * np.cos(np.pi * k / m) ** 2,
        "none": 1.0,
    }[weights]
    return np.where(k >= 2, factor * power / power[1], 0.0)


def crosses(points):
    x, y = (points - points[0]).T
    return x * np.roll(y, -1) - np.roll(x, -1) * y


def measures(vertices, n_points=256, weights="published", resampled=False):
    vertices = np.asarray(vertices, float)
    points = vertices if resampled else resample(vertices - vertices[-1], n_points)
    area, following = abs(crosses(points).sum()) / 2, np.roll(vertices, -1, axis=0)
    perimeter = np.hypot(*(following - vertices).T).sum()
    centroid = np.average((vertices + following + vertices[0]) / 3, axis=0, weights=crosses(vertices))
    return {
        "spectral_power": spectrum(points, weights).sum(),
        "area": area,
        "polygon_area": abs(crosses(vertices).sum()) / 2,
        "perimeter": perimeter,
        "effective_diameter": 2 * np.sqrt(area / np.pi),
        "form_factor": perimeter**2 / (4 * np.pi * area),
        "centroid_x": centroid[0],
        "centroid_y": centroid[1],
    }


def assert_scores(table, outlines, scored=None, **options):
    """`scored` are the outlines after smoothing, if any."""
    expected = [measures(outline, **options) for outline in scored or outlines]
    for row, outline in zip(expected, outlines if scored else (), strict=False):
        row |= {name: value for name, value in measures(outline).items() if name.startswith(("polygon", "centroid"))}
    assert table["status"].to_pylist() == ["ok"] * len(expected)
    for name in expected[0]:
        np.testing.assert_allclose(table[name], [row[name] for row in expected], err_msg=name, **TOLERANCE)


def is_trace(vertices):
    steps = np.abs(vertices - np.roll(vertices, 1, axis=0))
    chained = ((steps[:, 0] == steps[:, 1]) & steps.all(axis=1)).any() and (
        steps.any(axis=1) & (steps <= 2).all(axis=1)
    ).any()
    on_grid = len(vertices) >= (8 if chained else 16) and (vertices % 0.5 == 0).all()
    along_pixels = (steps.min(axis=1) == 0) | (steps[:, 0] == steps[:, 1])
    return bool(on_grid and (along_pixels.all() or steps.max() <= 1))


def smooth(vertices, sigma=2.5):
    """A pixel trace without its staircase, as docs/methods/score.md states it."""
    vertices = np.asarray(vertices, float)
    vertices = vertices[(vertices != np.roll(vertices, 1, axis=0)).any(axis=1)]
    edges = vertices - np.roll(vertices, 1, axis=0)
    headings = np.arctan2(edges[:, 1] + 0.0, edges[:, 0])
    corners = vertices[headings != np.roll(headings, -1)]
    ring = np.vstack([corners[-1:], corners]) - corners[-1]
    arc = np.concatenate([[0], np.cumsum(np.abs(np.diff(ring, axis=0)).max(axis=1))])
    count = 8 * int(np.ceil(np.clip(arc[-1] / (3 * sigma), np.clip(arc[-1] / (2 * sigma), 32, 64), 65_536) / 8))
    stretch = arc[-1] / count

    knots = np.union1d(arc, stretch * (np.arange(count) + 0.5))
    middles = (knots[1:] + knots[:-1]) / 2
    owners = (np.rint(middles / stretch).astype(int) - 1) % count
    pieces = [np.interp(middles, arc, values) * np.diff(knots) / stretch for values in ring.T]
    means = np.column_stack([np.bincount(owners, piece) for piece in pieces])

    width = min(sigma, arc[-1] / 8) / stretch
    shifts = np.arange(-int(3 * width + 0.01), int(3 * width + 0.01) + 1)
    rolled = [np.roll(means, shift, axis=0) for shift in shifts]
    blurred = np.average(rolled, axis=0, weights=np.exp(-0.5 * (shifts / width) ** 2))
    centre, scale = blurred.mean(axis=0), np.sqrt(crosses(corners).sum() / crosses(blurred).sum())
    return corners[-1] + centre + scale * (blurred - centre)
