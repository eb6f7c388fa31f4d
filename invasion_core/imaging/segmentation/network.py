"""The trainable network: Segment Anything, and a small head that marks each organoid's middle and box.

Each organoid is outlined on a close-up of its own, so outlines may touch and overlap.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from invasion_core.imaging.segmentation.decoding import Features, decode, encode

CELL = 8
"""Pixels along one cell of the marks."""
SIDE_MULTIPLE = 32
"""The encoder takes only pictures whose sides are multiples of this."""
_WIDTH = 64
_TYPICAL_REACH = 32
_SAME_BOX = 0.55


def _layer(inputs: int, size: int = 3) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, _WIDTH, size, padding="same"), _ChannelNorm(_WIDTH), nn.GELU())


class _ChannelNorm(nn.LayerNorm):
    """Normalises each cell by itself, so that marks do not depend on what else is in a tile or a batch."""

    def forward(self, maps: Tensor) -> Tensor:
        return super().forward(maps.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class _Marker(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.coarse = nn.Sequential(_ChannelNorm(width), _layer(width, 1), _layer(_WIDTH), _layer(_WIDTH))
        self.middle = nn.Sequential(_ChannelNorm(width), _layer(width, 1))
        self.both = nn.Sequential(_layer(_WIDTH), nn.Conv2d(_WIDTH, 5, 1))
        with torch.no_grad():
            self.both[1].bias.copy_(torch.tensor([-3.0, 0, 0, 0, 0]))

    def forward(self, features: Features) -> Tensor:
        coarse = functional.interpolate(self.coarse(features.coarse), scale_factor=2, mode="bilinear")
        return self.both(coarse + self.middle(features.middle))


class Network(nn.Module):
    def __init__(self, sam: Any) -> None:
        super().__init__()
        self.sam = sam
        self.marker = _Marker(sam.config.vision_config.fpn_hidden_size)

    def features(self, pixels: Tensor) -> Features:
        """Of (pictures, 1, height, width)."""
        return encode(self.sam, pixels)

    def marks(self, features: Features) -> tuple[Tensor, Tensor]:
        """For each cell, the logit of how deep it lies in an organoid, and that organoid's box in the last axis."""
        maps = self.marker(features).float()
        reach = _TYPICAL_REACH * maps[:, 1:].permute(0, 2, 3, 1).clamp(max=4).exp()
        centres = cell_centres(maps)
        return maps[:, 0], torch.cat([centres - reach[..., :2], centres + reach[..., 2:]], dim=-1)

    def masks(self, features: Features, prompts: Tensor) -> tuple[Tensor, Tensor]:
        """Each square picture's logits, in cells of 2 pixels, and the IoU that the network expects of them.

        `prompts` has a click (x, y) for each picture, or a box, as shares of the picture's side.
        """
        logits, expected = decode(self.sam, features, prompts[:, None], several=False)
        return functional.interpolate(logits[:, 0], scale_factor=2, mode="bicubic")[:, 0], expected[:, 0, 0]


def cell_centres(maps: Tensor) -> Tensor:
    """(x, y) in pixels, for each cell of the last two axes."""
    rows, columns = (CELL * (torch.arange(length, device=maps.device) + 0.5) for length in maps.shape[-2:])
    return torch.stack(torch.meshgrid(columns, rows, indexing="xy"), dim=-1)


def peaks(depth: Tensor, boxes: Tensor, least: float) -> Tensor:
    """The cell at each organoid's middle, the deepest first, as positions in the flattened marks."""
    highest = functional.max_pool2d(depth[None], 3, 1, 1)[0]
    cells = torch.nonzero(((depth == highest) & (depth >= least)).flatten())[:, 0]
    cells = cells[depth.flatten()[cells].argsort(descending=True, stable=True)]
    return cells[distinct(boxes.flatten(0, 1)[cells])]


def distinct(boxes: Tensor) -> list[int]:
    """Which boxes are not much the same as an earlier one."""
    kept: list[int] = []
    for index, box in enumerate(boxes):
        if not (box_overlaps(box, boxes[kept]) > _SAME_BOX).any():
            kept.append(index)
    return kept


def box_overlaps(first: Tensor, second: Tensor) -> Tensor:
    """Intersection over union of boxes, which lie in the last axis. The other axes broadcast."""
    sides = torch.minimum(first[..., 2:], second[..., 2:]) - torch.maximum(first[..., :2], second[..., :2])
    shared = sides.clamp(min=0).prod(dim=-1)
    areas = (first[..., 2:] - first[..., :2]).prod(dim=-1) + (second[..., 2:] - second[..., :2]).prod(dim=-1)
    return shared / (areas - shared).clamp(min=1e-6)
