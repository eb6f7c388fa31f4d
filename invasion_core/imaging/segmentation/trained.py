"""Outlining organoids with a network that has learnt from tracings: a survey of the picture, then close-ups."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter
from torch import Tensor
from torch.nn import functional

from invasion_core.errors import InputError
from invasion_core.imaging.segmentation.decoding import Features
from invasion_core.imaging.segmentation.found import BOXED_EDGE_LOGIT, FINEST_RIPPLE, Found, Picture, Prompt, outline_of
from invasion_core.imaging.segmentation.network import (
    CELL,
    SIDE_MULTIPLE,
    Network,
    cell_centres,
    distinct,
    peaks,
)
from invasion_core.imaging.segmentation.overlap import without_parts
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
from invasion_core.imaging.segmentation.sam import best_device, empty_sam, low_precision

# The encoder's time and memory grow with the square of its input's area, so large pictures go through it in tiles.
_TILE, _TILE_MARGIN = 544, 64
_MOST_PIXELS = 10_000**2
_LEAST_SIDE = 4
# Of an outline's area. Organoids that were traced as overlapping hardly ever share more.
_MOST_COVERED = 0.8


class TrainedSegmenter:
    """A network, the factor by which its survey enlarges pictures, and the depth from which a mark is an organoid."""

    def __init__(self, network: Network, scale: float, least_depth: float) -> None:
        self._device = best_device()
        self._network = network.to(self._device).eval()
        self._scale = scale
        self._least_depth = least_depth

    def weights(self) -> dict[str, Tensor]:
        return {name: weight.cpu().contiguous() for name, weight in self._network.state_dict().items()}

    def settings(self) -> dict[str, Any]:
        return {"scale": self._scale, "least_depth": self._least_depth, "sam": self._network.sam.config.to_dict()}

    @classmethod
    def restore(cls, weights: dict[str, Tensor], settings: dict[str, Any]) -> "TrainedSegmenter":
        try:
            # With no memory behind it, the network can be no larger than the weights that it is then given.
            with torch.device("meta"):
                network = Network(empty_sam(settings["sam"]))
            network.load_state_dict(weights, assign=True)
            return cls(network, float(settings["scale"]), float(settings["least_depth"]))
        except (LookupError, TypeError, ValueError, RuntimeError) as error:
            raise InputError("the model's weights and settings do not fit together") from error

    def find(self, picture: Picture, prompts: Sequence[Prompt] | None = None) -> list[Found]:
        if picture.size * self._scale**2 > _MOST_PIXELS:
            raise InputError(f"this model takes images of up to {_MOST_PIXELS / self._scale**2:,.0f} pixels; cut it up")
        pixels = torch.tensor(picture)
        with torch.inference_mode(), low_precision(self._device):
            return self._find_all(pixels) if prompts is None else self._find_prompted(pixels, prompts)

    def _find_all(self, pixels: Tensor) -> list[Found]:
        depth, boxes, centres = self._survey(pixels)
        # Where nothing is clear, the likeliest place is still worth a look: invasive organoids are the faintest.
        cells = peaks(depth, boxes, self._least_depth)
        if not len(cells):
            cells = peaks(depth, boxes, self._least_depth / 2)[:1]
        found = []
        for cell in cells:
            organoid = self._follow(pixels, boxes.flatten(0, 1)[cell].numpy(), centres.flatten(0, 1)[cell].numpy())
            if len(organoid.outline):
                found.append(Found(organoid.outline, organoid.confidence * float(depth.flatten()[cell])))
        found.sort(key=lambda organoid: -organoid.confidence)
        boxes = torch.tensor(np.array([box_of(organoid.outline) for organoid in found]))
        return without_parts([found[index] for index in distinct(boxes)], _MOST_COVERED)

    def _find_prompted(self, pixels: Tensor, prompts: Sequence[Prompt]) -> list[Found]:
        if any(prompt.is_click for prompt in prompts):
            _, boxes, centres = self._survey(pixels)
        found = []
        for prompt in prompts:
            corners = np.array(prompt, np.float64)
            if prompt.is_click:
                nearest = (centres - torch.tensor(corners[:2])).square().sum(dim=-1).argmin()
                found.append(self._follow(pixels, boxes.flatten(0, 1)[nearest].numpy(), corners[:2]))
            else:
                found.append(self._in_box(pixels, corners))
        return found

    def _survey(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For each cell, how deep it lies in an organoid, that organoid's box, and the cell's centre."""
        survey = survey_input(resized(pixels, self._scale).clamp(0, 1)).to(self._device)
        height, width = survey.shape
        stretch = torch.tensor([width / pixels.shape[1], height / pixels.shape[0]])
        survey = functional.pad(survey, (0, -width % SIDE_MULTIPLE, 0, -height % SIDE_MULTIPLE))
        marks = torch.empty(survey.shape[0] // CELL, survey.shape[1] // CELL, 5)
        for (top, bottom), (left, right) in product(*map(_tiles, survey.shape)):
            above, before = max(top - _TILE_MARGIN, 0), max(left - _TILE_MARGIN, 0)
            tile = survey[above : bottom + _TILE_MARGIN, before : right + _TILE_MARGIN]
            depth, boxes = self._network.marks(self._network.features(tile[None, None]))
            boxes = (boxes[0].cpu() + torch.tensor([before, above]).tile(2)) / stretch.tile(2)
            seen = torch.cat([depth[0, ..., None].cpu().sigmoid(), boxes], dim=-1)
            kept = marks[top // CELL : bottom // CELL, left // CELL : right // CELL]
            kept[:] = seen[(top - above) // CELL :, (left - before) // CELL :][: kept.shape[0], : kept.shape[1]]
        marks = marks[: -(-height // CELL), : -(-width // CELL)]
        return marks[..., 0], marks[..., 1:], cell_centres(marks[..., 0]) / stretch

    def _follow(self, pixels: Tensor, box: Ring, click: Ring) -> Found:
        """Outline the organoid at a click, and again from the box round that outline, which gives a cleaner edge."""
        square, patch = _close_up(pixels, box)
        features = self._features(patch)
        logits, expected_iou = self._mask(features, _shares(click, square))
        outline = _outline(logits, square, pixels.shape)
        if not len(outline):
            return Found(outline, 0.0)
        logits, _ = self._mask(features, _shares(box_of(outline), square))
        return Found(_outline(logits, square, pixels.shape), expected_iou)

    def _in_box(self, pixels: Tensor, box: Ring) -> Found:
        """Average a close-up with the same one upside down, which evens out the network's chance errors."""
        square, patch = _close_up(pixels, box)
        corners = _shares(box, square)
        upright, first_iou = self._mask(self._features(patch), corners)
        turned, second_iou = self._mask(self._features(patch.flip(0, 1)), 1 - corners[::-1])
        return Found(_outline((upright + turned[::-1, ::-1]) / 2, square, pixels.shape), (first_iou + second_iou) / 2)

    def _features(self, patch: Tensor) -> Features:
        return self._network.features(patch[None, None].to(self._device))

    def _mask(self, features: Features, points: Ring) -> tuple[NDArray[np.float32], float]:
        prompt = torch.tensor(points.reshape(1, -1), dtype=torch.float32, device=self._device)
        logits, expected_iou = self._network.masks(features, prompt)
        return logits[0].cpu().numpy(), float(expected_iou[0])


def _close_up(pixels: Tensor, box: Ring) -> tuple[Prompt, Tensor]:
    """The square round a box, and the patch that shows it."""
    around = Prompt(*box)
    centre = around.centre
    side = max(MARGIN * around.length, _LEAST_SIDE)
    patch = close_up_input(*cut_patch(pixels, centre, PATCH / side * np.eye(2)))
    return Prompt(*(centre - side / 2), *(centre + side / 2)), patch


def _shares(prompt: Ring, square: Prompt) -> Ring:
    """A click, or a box's two corners, as shares of the square's side."""
    return square.shares(prompt.reshape(-1, 2)).clip(0, 1)


def _outline(logits: NDArray[np.float32], square: Prompt, shape: Sequence[int]) -> Ring:
    cells_a_pixel = len(logits) / square.length
    smooth = gaussian_filter(logits, FINEST_RIPPLE * cells_a_pixel)
    return outline_of(smooth - BOXED_EDGE_LOGIT, square).clip(0, shape[::-1])


def _tiles(length: int) -> list[tuple[int, int]]:
    if length <= _TILE + 2 * _TILE_MARGIN:
        return [(0, length)]
    return [(start, min(start + _TILE, length)) for start in range(0, length, _TILE)]
