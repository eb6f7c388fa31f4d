"""Training examples: patches of the traced pictures, turned, scaled and lit at random, with what to find in them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy.ndimage import distance_transform_edt
from torch import Tensor
from torch.nn import functional

from invasion_core.imaging.segmentation.found import Picture
from invasion_core.imaging.segmentation.network import CELL, CLOSE_UP, as_input, squares_round

Ring = NDArray[np.float64]

PATCH = 224
_MOST_CLOSE_UPS = 4
_LEAST_CLOSE_UPS = 2
_SHARE_ANYWHERE = 0.2
_SUBSAMPLES = 4


class Example(NamedTuple):
    pixels: Tensor
    """(1, PATCH, PATCH)"""
    depth: Tensor
    """For each cell, how deep it lies in an organoid: 0 outside, and 1 at each organoid's deepest."""
    boxes: Tensor
    """For each cell, the box of the organoid that it lies deepest in."""
    share: Tensor
    """For each cell, its share of that organoid's area."""
    near: Tensor
    """Whether each cell is so near a tracing that whoever traced would have looked at it."""
    hints: Tensor
    """Boxes round some of the organoids, as the network might find them or a user might draw them."""
    drawn: Tensor
    masks: Tensor
    """The organoid of each hint, on its close-up."""


def resized(picture: Picture, scale: float) -> Tensor:
    """(1, height, width) at `scale`, with sides rounded to whole pixels."""
    size = [max(round(scale * side), 1) for side in picture.shape]
    return functional.interpolate(torch.tensor(picture)[None, None], size, mode="bicubic", antialias=True)[0]


class Examples:
    def __init__(self, pictures: Sequence[Picture], tracings: Sequence[Sequence[Ring]], scale: float, seed: int):
        self._rng = np.random.default_rng(seed)
        self._pictures, self._tracings = [], []
        for index, rings in enumerate(tracings):
            picture = pictures[index]
            pixels = resized(picture, scale)
            stretch = np.divide(pixels.shape[1:], picture.shape)[::-1]
            self._pictures.append(pixels.half())
            self._tracings.append([ring * stretch for ring in rings])
        # Crowded pictures come up more often, but do not drown the others.
        weights = np.sqrt([len(rings) for rings in tracings])
        self._weights = weights / weights.sum()

    def draw(self) -> Example:
        rng = self._rng
        index = rng.choice(len(self._weights), p=self._weights)
        picture, rings = self._pictures[index], self._tracings[index]
        size = np.array(picture.shape[:0:-1])
        chosen = rings[rng.integers(len(rings))]
        zoom = np.exp(rng.uniform(-0.35, 0.35))
        if rng.random() < 0.5:
            zoom = min(zoom, 0.9 * PATCH / np.ptp(chosen, axis=0).max())
        centre = chosen.mean(axis=0) + rng.uniform(-0.3, 0.3, 2) * PATCH / zoom
        if rng.random() < _SHARE_ANYWHERE:
            centre = rng.uniform(0.1, 0.9, 2) * size
        angle = rng.uniform(0, 2 * np.pi)
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        mapping = zoom * turn * [rng.choice([-1, 1]), 1] * np.exp(rng.uniform(-0.1, 0.1, 2))
        pixels = self._patch(picture, centre, mapping)
        rings = [(ring - centre) @ mapping + PATCH / 2 for ring in rings]
        rings = [ring for ring in rings if ((ring > 0) & (ring < PATCH)).all(axis=1).any()]
        rings = [ring.clip(0, PATCH) for ring in rings]
        return Example(pixels, *_marks(rings), *self._close_ups(rings))

    def _patch(self, picture: Tensor, centre: Ring, mapping: Ring) -> Tensor:
        rng = self._rng
        steps = np.arange(PATCH) + 0.5 - PATCH / 2
        points = np.stack(np.meshgrid(steps, steps), axis=-1) @ np.linalg.inv(mapping) + centre
        grid = torch.tensor(2 * points / picture.shape[:0:-1] - 1, dtype=torch.float32)
        patch = functional.grid_sample(picture[None].float(), grid[None], padding_mode="border", align_corners=False)[0]
        patch = as_input(patch.clamp(0, 1) ** np.exp(rng.uniform(-0.4, 0.4)))
        patch = patch.mean() + (patch - patch.mean()) * np.exp(rng.uniform(-0.5, 0.5)) + rng.uniform(-0.5, 0.5)
        patch += torch.tensor(rng.uniform(0, 0.04) * rng.standard_normal(patch.shape, np.float32))
        # Beyond its edges a picture is flat grey, as when it is segmented.
        return patch * (grid.abs() <= 1).all(dim=-1)

    def _close_ups(self, rings: list[Ring]) -> tuple[Tensor, Tensor, Tensor]:
        rng = self._rng
        rings = [ring for ring in rings if np.ptp(ring, axis=0).min() > CELL]
        if not rings:
            return torch.empty(0, 4), torch.empty(0, dtype=torch.bool), torch.empty(0, CLOSE_UP, CLOSE_UP)
        count = np.clip(len(rings), _LEAST_CLOSE_UPS, _MOST_CLOSE_UPS)
        rings = [rings[index] for index in np.resize(rng.permutation(len(rings)), count)]
        boxes = np.array([box_of(ring) for ring in rings])
        drawn = rng.random(count) < 0.3
        error = np.where(drawn, 0.02, 0.12)[:, None] * np.tile(boxes[:, 2:] - boxes[:, :2], 2)
        hints = torch.tensor(boxes + error * rng.standard_normal(boxes.shape).clip(-2.5, 2.5), dtype=torch.float32)
        masks = [
            _coverage((ring - square[:2]) / (square[2:] - square[:2]) * CLOSE_UP, CLOSE_UP)
            for ring, square in zip(rings, squares_round(hints).numpy(), strict=True)
        ]
        return hints, torch.tensor(drawn), torch.tensor(np.array(masks))


def box_of(ring: Ring) -> Ring:
    return np.concatenate([ring.min(axis=0), ring.max(axis=0)])


def _coverage(ring: Ring, side: int) -> NDArray[np.float32]:
    """The share of each cell of a square grid that lies inside the ring."""
    canvas = Image.new("L", (side * _SUBSAMPLES,) * 2)
    ImageDraw.Draw(canvas).polygon((ring * _SUBSAMPLES).ravel().tolist(), fill=255)
    return np.asarray(canvas.reduce(_SUBSAMPLES), np.float32) / 255


def _marks(rings: list[Ring]) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    side = PATCH // CELL
    depth, share = np.zeros((2, side, side), np.float32)
    boxes = np.zeros((side, side, 4), np.float32)
    near = np.zeros((side, side), np.bool_)
    for ring in rings:
        covered = _coverage(ring / CELL, side)
        if not covered.any():
            continue
        inside = covered >= covered.max() / 2
        distance = distance_transform_edt(np.pad(inside, 1))[1:-1, 1:-1]
        near |= distance_transform_edt(~inside) <= max(distance.max(), 2)
        deeper = distance / distance.max() > depth
        depth[deeper] = distance[deeper] / distance.max()
        boxes[deeper] = box_of(ring)
        share[deeper] = 1 / inside.sum()
    return torch.tensor(depth), torch.tensor(boxes), torch.tensor(share), torch.tensor(near)
