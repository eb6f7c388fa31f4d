"""Outlines for tests."""

import numpy as np
from hypothesis import strategies as st

SQUARE = np.array([(0.0, 0.0), (10.0, 0.0), (10.0, 10.0), (0.0, 10.0)])
LINE = np.linspace(0, 1, 50)[:, None] * [37.1, 11.3] + [5000.1, 7000.3]
FAULTS = [
    ("empty", np.empty((0, 2))),
    ("too_few_vertices", SQUARE[:2]),
    ("non_finite", [(0, 0), (1, np.nan), (1, 1)]),
    ("non_finite", [(0, 0), (1, 0), (np.inf, 1)]),
    ("collinear", [(1, 1)] * 5),
    ("collinear", [(0, 0), (1, 1), (0, 0)]),
    ("collinear", LINE),
    ("out_of_range", SQUARE * 1e200),
    ("out_of_range", SQUARE * 1e-200),
    ("degenerate", np.vstack([SQUARE, SQUARE])),
]


def star(seed, n_vertices, roughness=0.5):
    """A simple polygon with uneven edges, away from the origin."""
    random = np.random.default_rng(seed)
    angles = 2 * np.pi * (np.arange(n_vertices) + 0.45 * random.random(n_vertices)) / n_vertices
    radii = 50 * (1 + roughness * random.random(n_vertices))
    return np.column_stack([300 + radii * np.cos(angles), 200 + radii * np.sin(angles)])


def ellipse(a, b, n_vertices):
    angles = 2 * np.pi * np.arange(n_vertices) / n_vertices
    return np.column_stack([a * np.cos(angles), b * np.sin(angles)])


def chain(outline):
    """The 8-connected pixel centres along an outline, as Cellpose writes them."""
    ring = np.vstack([outline[-1:], outline])
    arc = np.concatenate([[0], np.cumsum(np.hypot(*np.diff(ring, axis=0).T))])
    places = np.arange(0, arc[-1], 0.4)
    pixels = np.column_stack([np.rint(np.interp(places, arc, values)) for values in ring.T])
    return pixels[(pixels != np.roll(pixels, 1, axis=0)).any(axis=1)]


def staircase(outline):
    """An outline in horizontal and vertical steps of one pixel."""
    pixels = chain(outline)
    steps = np.column_stack([pixels[:, 0], np.roll(pixels[:, 1], 1), pixels]).reshape(-1, 2)
    return steps[(steps != np.roll(steps, 1, axis=0)).any(axis=1)]


def corners(trace):
    """Without the vertices at which a trace goes straight on."""
    steps = trace - np.roll(trace, 1, axis=0)
    return trace[(steps != np.roll(steps, -1, axis=0)).any(axis=1)]


def pixel_trace(seed, size, kind):
    outline = (star(seed, 9) - [300, 200]) * size / 50 + [40, 70]
    return {
        "chain": lambda: chain(outline),
        "half steps": lambda: chain(2 * outline) / 2,
        "steps": lambda: staircase(outline),
        "corners": lambda: corners(staircase(outline)),
    }[kind]()


TRACE_KINDS = ["chain", "half steps", "steps", "corners"]
pixel_traces = st.builds(
    pixel_trace, st.integers(0, 2**32), st.sampled_from([5, 7, 12, 40, 400]), st.sampled_from(TRACE_KINDS)
)
polygons = st.builds(
    star,
    st.integers(0, 2**32),
    st.integers(3, 40) | st.integers(3, 900),
    st.sampled_from([0.0, 0.05, 0.5, 2.0]),
)
polygon_lists = st.lists(polygons, min_size=1, max_size=6)
point_counts = st.sampled_from([256, 256, 128, 16, 17, 31, 100, 255, 1000])
weightings = st.sampled_from(["published", "equation", "none"])
