"""Outlining organoids with a network that has learnt from tracings."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from invasion_core.errors import InputError
from invasion_core.imaging.segmentation.examples import box_of, resized
from invasion_core.imaging.segmentation.found import Found, Picture, Prompt, outline_of
from invasion_core.imaging.segmentation.network import (
    CELL,
    SIDE_MULTIPLE,
    Network,
    as_input,
    box_overlaps,
    close_ups,
    squares_round,
)
from invasion_core.imaging.segmentation.sam import best_device, low_precision

_LEAST_CONFIDENCE = 0.5
_SAME_BOX = 0.55
# The encoder's time and memory grow with the square of its input's area, so large pictures go through it in tiles.
_TILE, _TILE_MARGIN = 544, 64
_MOST_PIXELS = 10_000**2
_CLOSE_UPS_AT_ONCE = 16


class TrainedSegmenter:
    """A network, and the factor by which it wants pictures to be enlarged."""

    def __init__(self, network: Network, scale: float) -> None:
        self._device = best_device()
        self._network = network.to(self._device).eval()
        self._scale = scale

    def weights(self) -> dict[str, Tensor]:
        return {name: weight.cpu().contiguous() for name, weight in self._network.state_dict().items()}

    def settings(self) -> dict[str, Any]:
        return {"scale": self._scale, "encoder": self._network.encoder_settings}

    @classmethod
    def restore(cls, weights: dict[str, Tensor], settings: dict[str, Any]) -> "TrainedSegmenter":
        try:
            # With no memory behind it, the network can be no larger than the weights that it is then given.
            with torch.device("meta"):
                network = Network(settings["encoder"])
            network.load_state_dict(weights, assign=True)
            return cls(network.to(memory_format=torch.channels_last), float(settings["scale"]))
        except (LookupError, TypeError, ValueError, RuntimeError) as error:
            raise InputError("the model's weights and settings do not fit together") from error

    def find(self, picture: Picture, prompts: Sequence[Prompt] | None = None) -> list[Found]:
        if picture.size * self._scale**2 > _MOST_PIXELS:
            raise InputError(f"this model takes images of up to {_MOST_PIXELS / self._scale**2:,.0f} pixels; cut it up")
        pixels = as_input(resized(picture, self._scale).clamp(0, 1)).to(self._device)
        height, width = pixels.shape[1:]
        stretch = np.divide((width, height), picture.shape[::-1])
        pixels = functional.pad(pixels, (0, -width % SIDE_MULTIPLE, 0, -height % SIDE_MULTIPLE))
        with torch.inference_mode(), low_precision(self._device):
            features = self._features(pixels)
            depth, boxes = (maps[0] for maps in self._network.marks(features[None]))
            depth = depth[: -(-height // CELL), : -(-width // CELL)].sigmoid()
            if prompts is None:
                hints, confidence = _peaks(depth, boxes)
                drawn = torch.zeros(len(hints), dtype=torch.bool, device=self._device)
            else:
                scaled = np.reshape(prompts, (-1, 4)) * np.tile(stretch, 2)
                hints, confidence, drawn = _prompted(depth, boxes, torch.tensor(scaled).to(boxes))
            rings = self._outlines(pixels, features, hints, drawn)
        found = [
            Found(ring.clip(0, (width, height)) / stretch, sure)
            for ring, sure in zip(rings, confidence.tolist(), strict=True)
        ]
        if prompts is not None:
            return found
        found = [organoid for organoid in found if len(organoid.outline)]
        distinct = _distinct(torch.tensor(np.array([box_of(organoid.outline) for organoid in found])))
        return [found[index] for index in distinct]

    def _features(self, pixels: Tensor) -> Tensor:
        height, width = pixels.shape[1:]
        features = None
        for (top, bottom), (left, right) in product(_tiles(height), _tiles(width)):
            above, before = max(top - _TILE_MARGIN, 0), max(left - _TILE_MARGIN, 0)
            tile = pixels[:, above : bottom + _TILE_MARGIN, before : right + _TILE_MARGIN]
            maps = self._network.features(tile[None])[0]
            if features is None:
                features = torch.empty(height // CELL, width // CELL, len(maps), device=maps.device).permute(2, 0, 1)
            kept = features[:, top // CELL : bottom // CELL, left // CELL : right // CELL]
            kept[:] = maps[:, (top - above) // CELL :, (left - before) // CELL :][:, : kept.shape[1], : kept.shape[2]]
        return features

    def _outlines(self, pixels: Tensor, features: Tensor, hints: Tensor, drawn: Tensor) -> list[Any]:
        """Outline each hint's organoid. A box that was not drawn is first fitted to a trial outline."""
        hints = hints.clone()
        loose = torch.nonzero(~drawn)[:, 0]
        for index, ring in zip(loose, self._outline_once(pixels, features, hints[loose], drawn[loose]), strict=True):
            if len(ring):
                hints[index] = torch.tensor(box_of(ring)).to(hints)
        return self._outline_once(pixels, features, hints, drawn)

    def _outline_once(self, pixels: Tensor, features: Tensor, hints: Tensor, drawn: Tensor) -> list[Any]:
        rings = []
        for first in range(0, len(hints), _CLOSE_UPS_AT_ONCE):
            some = slice(first, first + _CLOSE_UPS_AT_ONCE)
            logits = self._network.outliner(*close_ups(pixels, features, hints[some], drawn[some])).cpu().numpy()
            squares = squares_round(hints[some]).tolist()
            rings += [outline_of(grid, Prompt(*square)) for grid, square in zip(logits, squares, strict=True)]
        return rings


def _tiles(length: int) -> list[tuple[int, int]]:
    if length <= _TILE + 2 * _TILE_MARGIN:
        return [(0, length)]
    return [(start, min(start + _TILE, length)) for start in range(0, length, _TILE)]


def _peaks(depth: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
    """The box and confidence at each organoid's middle, the surest first."""
    highest = functional.max_pool2d(depth[None], 3, 1, 1)[0]
    rows, columns = torch.nonzero((depth == highest) & (depth >= _LEAST_CONFIDENCE), as_tuple=True)
    confidence, order = depth[rows, columns].sort(descending=True, stable=True)
    boxes = boxes[rows, columns][order]
    distinct = _distinct(boxes)
    return boxes[distinct], confidence[distinct]


def _prompted(depth: Tensor, boxes: Tensor, prompts: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each prompt's box and confidence, and whether the box is the user's. A click takes the box of its cell."""
    drawn = (prompts[:, :2] != prompts[:, 2:]).any(dim=1)
    cells = ((prompts[:, :2] + prompts[:, 2:]) / (2 * CELL)).long()
    columns, rows = cells[:, 0].clamp(0, depth.shape[1] - 1), cells[:, 1].clamp(0, depth.shape[0] - 1)
    confidence = functional.max_pool2d(depth[None], 7, 1, 3)[0, rows, columns]
    return torch.where(drawn[:, None], prompts, boxes[rows, columns]), confidence, drawn


def _distinct(boxes: Tensor) -> list[int]:
    """Which boxes are not much the same as an earlier one."""
    kept: list[int] = []
    for index, box in enumerate(boxes):
        if not (box_overlaps(box, boxes[kept]) > _SAME_BOX).any():
            kept.append(index)
    return kept
