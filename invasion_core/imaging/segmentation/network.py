"""The trainable network. It marks each organoid's middle and box, then outlines each box's organoid close up.

Each organoid has a mask of its own, so outlines may touch and overlap. Lengths are in pixels of the network's input.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import Sam2HieraDetConfig, Sam2HieraDetModel

CELL = 4
"""Pixels along one cell of the feature map."""
CLOSE_UP = 112
"""Points along the square on which a mask is drawn."""
SIDE_MULTIPLE = 32
"""The encoder takes only pictures whose sides are multiples of this."""
_WIDTH = 64
_TYPICAL_REACH = 24
# A close-up shows this many times its box's longer side, since a box that was found may cut off protrusions.
_MARGIN = 1.5
_LEAST_SIDE = 24


def _layer(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU())


def _enlarged(maps: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(maps, like.shape[-2:], mode="bilinear")


class _Outliner(nn.Module):
    """A small U-Net on one close-up."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = _layer(1, 16)
        self.coarsen = _layer(16, 32, 2)
        self.mix = nn.Conv2d(_WIDTH + 32 + 2, _WIDTH, 1)
        self.down = nn.ModuleList(_layer(_WIDTH, _WIDTH, 2) for _ in range(3))
        self.up = nn.ModuleList(_layer(_WIDTH, _WIDTH) for _ in range(4))
        self.narrow = nn.Conv2d(_WIDTH, 16, 1)
        self.last = nn.Sequential(_layer(16, 16), nn.Conv2d(16, 1, 1))

    def forward(self, pixels: Tensor, features: Tensor, hints: Tensor) -> Tensor:
        fine = self.fine(pixels)
        inputs = torch.cat([features.to(fine.dtype), self.coarsen(fine), hints.to(fine.dtype)], dim=1)
        levels = [self.mix(inputs.contiguous(memory_format=torch.channels_last))]
        for layer in self.down:
            levels.append(layer(levels[-1]))
        maps = self.up[0](levels.pop())
        for layer in self.up[1:]:
            skipped = levels.pop()
            maps = layer(skipped + _enlarged(maps, skipped))
        maps = fine + _enlarged(self.narrow(maps), fine)
        # In bfloat16 the logits would have steps, and so would the outline.
        maps = self.last[0](maps)
        with torch.autocast(maps.device.type, enabled=False):
            return self.last[1](maps.float())[:, 0]


class Network(nn.Module):
    def __init__(self, encoder_settings: dict[str, Any]) -> None:
        super().__init__()
        self.encoder_settings = encoder_settings
        self.encoder = Sam2HieraDetModel(Sam2HieraDetConfig(**encoder_settings))
        widths = encoder_settings["embed_dim_per_stage"][: len(encoder_settings["blocks_per_stage"])]
        self.project = nn.ModuleList(nn.Sequential(nn.LayerNorm(width), nn.Linear(width, _WIDTH)) for width in widths)
        self.merge = nn.ModuleList(_layer(_WIDTH, _WIDTH) for _ in widths)
        self.marker = nn.Sequential(_layer(_WIDTH, _WIDTH), nn.Conv2d(_WIDTH, 5, 1))
        self.outliner = _Outliner()
        with torch.no_grad():
            self.marker[1].bias.copy_(torch.tensor([-3.0, 0, 0, 0, 0]))
        self.to(memory_format=torch.channels_last)

    @classmethod
    def from_sam(cls, sam: Any) -> "Network":
        """Start from SAM's image encoder. Its last stage is too coarse to help with outlines, and is left out."""
        encoder = sam.vision_encoder.backbone
        names = "hidden_size", "embed_dim_per_stage", "num_attention_heads_per_stage", "window_size_per_stage"
        names += "global_attention_blocks", "window_positional_embedding_background_size"
        settings = {name: getattr(encoder.config, name) for name in names}
        network = cls(settings | {"blocks_per_stage": encoder.config.blocks_per_stage[:-1]})
        weights = encoder.state_dict()
        network.encoder.load_state_dict({name: weights[name] for name in network.encoder.state_dict()})
        return network

    def features(self, pixels: Tensor) -> Tensor:
        """From (pictures, 1, height, width) to a map of cells."""
        stages = self.encoder(pixels.expand(-1, 3, -1, -1)).intermediate_hidden_states
        levels = [project(stage).permute(0, 3, 1, 2) for project, stage in zip(self.project, stages, strict=True)]
        maps = self.merge[0](levels.pop())
        for layer in self.merge[1:]:
            skipped = levels.pop()
            maps = layer(skipped + _enlarged(maps, skipped))
        return maps

    def marks(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """For each cell, the logit of how deep it lies in an organoid, and that organoid's box in the last axis."""
        maps = self.marker(features).float()
        reach = _TYPICAL_REACH * maps[:, 1:].permute(0, 2, 3, 1).clamp(max=4).exp()
        rows, columns = (CELL * (torch.arange(length, device=maps.device) + 0.5) for length in maps.shape[-2:])
        centres = torch.stack(torch.meshgrid(columns, rows, indexing="xy"), dim=-1)
        return maps[:, 0], torch.cat([centres - reach[..., :2], centres + reach[..., 2:]], dim=-1)


def as_input(picture: Tensor) -> Tensor:
    """Values from 0 to 1, on the scale that the encoder was trained on."""
    return (picture - 0.45) / 0.225


def squares_round(boxes: Tensor) -> Tensor:
    """The part of the picture that each box's close-up shows."""
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    sides = (_MARGIN * (boxes[:, 2:] - boxes[:, :2]).amax(dim=1, keepdim=True)).clamp(min=_LEAST_SIDE)
    return torch.cat([centres - sides / 2, centres + sides / 2], dim=1)


def close_ups(pixels: Tensor, features: Tensor, boxes: Tensor, drawn: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """One picture's pixels and features round each box, and the box itself. `drawn` boxes are the tighter ones."""
    squares = squares_round(boxes)
    size = torch.tensor([pixels.shape[-1], pixels.shape[-2]], device=pixels.device)

    def points(count: int) -> Tensor:
        steps = (torch.arange(count, device=pixels.device) + 0.5) / count
        unit = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), dim=-1)
        return squares[:, None, None, :2] + unit * (squares[:, 2:] - squares[:, :2])[:, None, None]

    def sample(maps: Tensor, at: Tensor) -> Tensor:
        # The close-ups are stacked into one tall grid, so that the maps are not copied for each.
        tall = functional.grid_sample(maps[None].float(), (2 * at / size - 1).flatten(0, 1)[None], align_corners=False)
        return tall[0].unflatten(1, at.shape[:2]).transpose(0, 1)

    coarse = points(CLOSE_UP // 2)
    corners = boxes[:, None, None]
    depth = torch.minimum(coarse - corners[..., :2], corners[..., 2:] - coarse).amin(dim=-1)
    inside = torch.tanh(depth * 20 / (squares[:, 2] - squares[:, 0])[:, None, None])
    hints = torch.stack([inside * drawn[:, None, None], inside * ~drawn[:, None, None]], dim=1)
    return sample(pixels, points(CLOSE_UP)), sample(features, coarse), hints


def box_overlaps(first: Tensor, second: Tensor) -> Tensor:
    """Intersection over union of boxes, which lie in the last axis. The other axes broadcast."""
    sides = torch.minimum(first[..., 2:], second[..., 2:]) - torch.maximum(first[..., :2], second[..., :2])
    shared = sides.clamp(min=0).prod(dim=-1)
    areas = (first[..., 2:] - first[..., :2]).prod(dim=-1) + (second[..., 2:] - second[..., :2]).prod(dim=-1)
    return shared / (areas - shared).clamp(min=1e-6)
