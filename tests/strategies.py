"""Outlines for tests."""

import numpy as np
from hypothesis import strategies as st

SQUARE = np.array([(0.0, 0.0), (10.0, 0.0), (10.0, 10.0), (0.0, 10.0)])


def star(seed, n_vertices, roughness=0.5):
    """A simple polygon with uneven edges, away from the origin."""
    random = np.random.default_rng(seed)
    angles = 2 * np.pi * (np.arange(n_vertices) + 0.45 * random.random(n_vertices)) / n_vertices
    radii = 50 * (1 + roughness * random.random(n_vertices))
    return np.column_stack([300 + radii * np.cos(angles), 200 + radii * np.sin(angles)])


def ellipse(a, b, n_vertices):
    angles = 2 * np.pi * np.arange(n_vertices) / n_vertices
    return np.column_stack([a * np.cos(angles), b * np.sin(angles)])


polygons = st.builds(
    star,
    st.integers(0, 2**32),
    st.integers(3, 40) | st.integers(3, 900),
    st.sampled_from([0.0, 0.05, 0.5, 2.0]),
)
polygon_lists = st.lists(polygons, min_size=1, max_size=6)
point_counts = st.sampled_from([256, 256, 128, 16, 17, 31, 100, 255, 1000])
weightings = st.sampled_from(["published", "equation", "none"])
