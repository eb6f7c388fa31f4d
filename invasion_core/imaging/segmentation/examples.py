"""Training examples: patches of the traced pictures, turned, scaled and lit at random, with what to find in them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy.ndimage import distance_transform_edt
from torch import Tensor

from invasion_core.imaging.segmentation.found import Picture, Prompt
from invasion_core.imaging.segmentation.network import CELL
from invasion_core.imaging.segmentation.patches import (
    MARGIN,
    PATCH,
    Ring,
    box_of,
    close_up_input,
    cut_patch,
    resized,
    survey_input,
)

_MASK_SIDE = PATCH // 2
_SHARE_ANYWHERE = 0.2
_SUBSAMPLES = 4
_PROTRUSION_WEIGHT = 3
# Pictures are kept with this many times the survey's detail, which is all that most close-ups need.
_KEPT_DETAIL = 3


class Marks(NamedTuple):
    """What the marker should say of each cell of a patch."""

    depth: Tensor
    """How deep it lies in an organoid: 0 outside, and 1 at each organoid's deepest."""
    boxes: Tensor
    """The box of the organoid that it lies deepest in."""
    share: Tensor
    """Its share of that organoid's area."""


class Target(NamedTuple):
    """The organoid of a close-up. The click and the box are shares of the patch's side."""

    click: Tensor
    box: Tensor
    mask: Tensor
    weight: Tensor
    """How much each cell of the mask matters."""


class Examples:
    def __init__(self, pictures: Sequence[Picture], tracings: Sequence[Sequence[Ring]], scale: float, seed: int):
        self._rng = np.random.default_rng(seed)
        kept_scale = min(_KEPT_DETAIL * scale, 1)
        self._survey_zoom = scale / kept_scale
        self._pictures, self._tracings = [], []
        for index, rings in enumerate(tracings):
            picture = pictures[index]
            pixels = resized(torch.tensor(picture), kept_scale)
            stretch = np.divide(pixels.shape, picture.shape)[::-1]
            self._pictures.append(pixels.half())
            self._tracings.append([ring * stretch for ring in rings if np.ptp(ring, axis=0).min() > 0])
        # Crowded pictures come up more often, but do not drown the others.
        weights = np.sqrt([len(rings) for rings in self._tracings])
        self._weights = weights / weights.sum()

    def survey(self) -> tuple[Tensor, Marks]:
        """A patch at the scale at which organoids are looked for."""
        rng = self._rng
        picture, rings, chosen = self._choose()
        zoom = self._survey_zoom * np.exp(rng.uniform(-0.35, 0.35))
        centre = chosen.mean(axis=0) + rng.uniform(-0.3, 0.3, 2) * PATCH / zoom
        if rng.random() < _SHARE_ANYWHERE:
            centre = rng.uniform(0.1, 0.9, 2) * picture.shape[::-1]
        mapping = zoom * self._turn()
        patch, shown = self._lit(picture, centre, mapping)
        patch = survey_input(patch)
        patch = patch.mean() + (patch - patch.mean()) * np.exp(rng.uniform(-0.5, 0.5)) + rng.uniform(-0.5, 0.5)
        return patch * shown, _marks([(ring - centre) @ mapping + PATCH / 2 for ring in rings])

    def close_up(self) -> tuple[Tensor, Marks, Target]:
        """A patch round one organoid, framed as badly as a found box may frame it."""
        rng = self._rng
        picture, rings, chosen = self._choose()
        turn = self._turn()
        box = Prompt(*box_of(chosen @ turn))
        middle = box.centre + 0.08 * box.length * rng.standard_normal(2).clip(-2.5, 2.5)
        centre = middle @ np.linalg.inv(turn)
        side = MARGIN * box.length * np.exp(rng.normal(-0.08, 0.25))
        mapping = PATCH / side * turn
        patch, shown = self._lit(picture, centre, mapping)
        patch = close_up_input(patch, shown) * np.exp(rng.uniform(-0.2, 0.2))
        marks = _marks([(ring - centre) @ mapping + PATCH / 2 for ring in rings])
        return patch, marks, self._target((chosen - centre) @ mapping / PATCH + 0.5)

    def _choose(self) -> tuple[Tensor, list[Ring], Ring]:
        index = self._rng.choice(len(self._weights), p=self._weights)
        rings = self._tracings[index]
        return self._pictures[index], rings, rings[self._rng.integers(len(rings))]

    def _turn(self) -> Ring:
        """A rotation, perhaps mirrored, and stretched a little."""
        angle = self._rng.uniform(0, 2 * np.pi)
        rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        return rotation * [self._rng.choice([-1, 1]), 1] * np.exp(self._rng.uniform(-0.1, 0.1, 2))

    def _lit(self, picture: Tensor, centre: Ring, mapping: Ring) -> tuple[Tensor, Tensor]:
        patch, shown = cut_patch(picture, centre, mapping)
        return patch.clamp(0, 1) ** np.exp(self._rng.uniform(-0.4, 0.4)), shown

    def _target(self, ring: Ring) -> Target:
        rng = self._rng
        mask = _coverage(ring * _MASK_SIDE, _MASK_SIDE)
        inside = mask >= mask.max() / 2
        depth = distance_transform_edt(np.pad(inside, 1))[1:-1, 1:-1]
        deep = np.argwhere(depth >= 0.4 * depth.max())
        click = deep[rng.integers(len(deep)), ::-1] + 0.5
        box = box_of(ring)
        box += 0.02 * np.tile(box[2:] - box[:2], 2) * rng.standard_normal(4)
        # Protrusions have little area, and make most of the score.
        radius = depth.max() / 3
        thin = inside & (distance_transform_edt(depth < radius) > radius + 1)
        parts = click / _MASK_SIDE, box, mask, np.where(thin, _PROTRUSION_WEIGHT, 1)
        return Target(*(torch.tensor(part, dtype=torch.float32) for part in parts))


def _coverage(ring: Ring, side: int) -> NDArray[np.float32]:
    """The share of each cell of a square grid that lies inside the ring."""
    canvas = Image.new("L", (side * _SUBSAMPLES, side * _SUBSAMPLES))
    ImageDraw.Draw(canvas).polygon((ring * _SUBSAMPLES).ravel().tolist(), fill=255)
    return (np.asarray(canvas.reduce(_SUBSAMPLES)) / 255).astype(np.float32)


def _marks(rings: list[Ring]) -> Marks:
    side = PATCH // CELL
    depth, share = np.zeros((2, side, side), np.float32)
    boxes = np.zeros((side, side, 4), np.float32)
    for ring in rings:
        if (ring.max(axis=0) < 0).any() or (ring.min(axis=0) > PATCH).any():
            continue
        covered = _coverage(ring / CELL, side)
        if not covered.any():
            continue
        inside = covered >= covered.max() / 2
        distance = distance_transform_edt(np.pad(inside, 1))[1:-1, 1:-1]
        deeper = distance / distance.max() > depth
        depth[deeper] = distance[deeper] / distance.max()
        boxes[deeper] = box_of(ring.clip(0, PATCH))
        share[deeper] = 1 / inside.sum()
    return Marks(*map(torch.tensor, (depth, boxes, share)))
