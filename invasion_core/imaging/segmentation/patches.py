"""The squares of a picture that the trainable network looks at, cut the same way in training and in use."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

Ring = NDArray[np.float64]

PATCH = 224
"""Pixels along a patch. The encoder's windows tile this side exactly."""
MARGIN = 2.1
"""A close-up shows this many times its box's longer side, since a box that was found may cut off protrusions."""


def box_of(ring: Ring) -> Ring:
    return np.concatenate([ring.min(axis=0), ring.max(axis=0)])


def resized(pixels: Tensor, scale: float) -> Tensor:
    """(height, width) at `scale`, with sides rounded to whole pixels."""
    size = [max(round(scale * side), 1) for side in pixels.shape]
    return functional.interpolate(pixels[None, None].float(), size, mode="bicubic", antialias=True)[0, 0]


def cut_patch(pixels: Tensor, centre: Ring, mapping: Ring) -> tuple[Tensor, Tensor]:
    """The patch in which a point lies at `(point - centre) @ mapping + PATCH / 2`, and where it shows the picture."""
    steps = np.arange(PATCH) + 0.5 - PATCH / 2
    points = np.stack(np.meshgrid(steps, steps), axis=-1) @ np.linalg.inv(mapping) + centre
    size = np.array(pixels.shape[::-1])
    shown = ((points >= 0) & (points <= size)).all(axis=-1)
    first = (points.min(axis=(0, 1)) - 2).clip(0, size - 1).astype(int)
    last = (points.max(axis=(0, 1)) + 3).clip(first + 1, size).astype(int)
    part = pixels[first[1] : last[1], first[0] : last[0]].float()
    zoom = np.sqrt(abs(np.linalg.det(mapping)))
    if zoom < 1:
        part = resized(part, zoom)
    grid = torch.tensor(2 * (points - first) / (last - first) - 1, dtype=torch.float32)
    patch = functional.grid_sample(part[None, None], grid[None], "bicubic", "border", align_corners=False)
    return patch[0, 0], torch.tensor(shown)


def survey_input(pixels: Tensor) -> Tensor:
    """Values from 0 to 1, on the scale that the encoder was trained on."""
    return (pixels - 0.45) / 0.225


def close_up_input(patch: Tensor, shown: Tensor) -> Tensor:
    """A close-up with its own contrast, so that a faint organoid is seen. Beyond the picture it is 0."""
    return (patch - patch.mean()) / (patch.std() + 0.02) * shown
