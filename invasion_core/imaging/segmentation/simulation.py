"""Simulated DIC images of organoids in collagen, with their true outlines."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from invasion_core.errors import require, whole_number
from invasion_core.shape.cohorts import simulate_cohort

MOST_IMAGES = 10_000

_WIDTH, _HEIGHT = 296, 222
# From the cohort's pixels to these, and the farthest that an organoid may reach and stay in its half of the image.
_SCALE, _REACH = 0.25, 62.0
_VERTICES, _SPECKS = 300, 12


class SimulatedImages(NamedTuple):
    images: list[NDArray[np.uint8]]
    outlines: list[list[NDArray[np.float64]]]
    """For each image, those of its two organoids."""
    tumors: list[str]
    """Of each image."""


def simulate_images(n_images: int = 40, *, n_tumors: int = 5, seed: int = 0) -> SimulatedImages:
    """Seeded images of 296 x 222 pixels, each with two organoids shaped as in `simulate_cohort`, and some debris."""
    whole_number("the number of images", n_images, 1, MOST_IMAGES)
    cohort = simulate_cohort(2 * n_images, n_tumors=n_tumors, vertices=_VERTICES, seed=seed)
    random = np.random.default_rng([seed, 2])
    outlines = [[_placed(cohort[2 * image + side], side, random) for side in (0, 1)] for image in range(n_images)]
    images = [_drawn(pair, random) for pair in outlines]
    return SimulatedImages(images, outlines, cohort.attributes["tumor"].to_pylist()[::2])


def _placed(outline: NDArray[np.float64], side: int, random: np.random.Generator) -> NDArray[np.float64]:
    centred = outline - (outline.min(axis=0) + outline.max(axis=0)) / 2
    centre = np.array([_WIDTH * (0.25 + side / 2), _HEIGHT / 2]) + random.uniform(-1, 1, 2) * (10, 45)
    return centre + centred * min(_SCALE, _REACH / np.abs(centred).max())


def _drawn(outlines: list[NDArray[np.float64]], random: np.random.Generator) -> NDArray[np.uint8]:
    """DIC shows the slope of the optical thickness, along a diagonal."""
    draw = require("skimage.draw", "formats")
    shape = _HEIGHT, _WIDTH

    def texture(sigma: float | tuple[float, float]) -> NDArray[np.float64]:
        field = ndimage.gaussian_filter(random.standard_normal(shape), sigma, mode="wrap")
        return np.asarray(field / field.std())

    inside = np.zeros(shape)
    for outline in outlines:
        inside[draw.polygon(outline[:, 1] - 0.5, outline[:, 0] - 0.5, shape)] = 1
    for centre in random.random((_SPECKS, 2)) * shape:
        inside[draw.disk(centre, random.uniform(1, 2.5), shape=shape)] = 1
    inside = ndimage.gaussian_filter(inside, 0.7)
    fibres = texture((0.7, 4)) + texture((4, 0.7))
    thickness = inside * (1 + 0.3 * texture(1.5)) + 0.03 * fibres
    grey = 0.55 + 0.3 * sum(np.gradient(thickness)) - 0.08 * inside + 0.03 * texture(30)
    return np.asarray(255 * random.normal(grey, 0.012).clip(0, 1), np.uint8)
