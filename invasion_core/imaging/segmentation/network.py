"""The trainable network: Segment Anything, and a small head that marks each organoid's middle and box.

Each organoid is outlined on a close-up of its own, so outlines may touch and overlap.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

CELL = 8
"""Pixels along one cell of the marks."""
SIDE_MULTIPLE = 32
"""The encoder takes only pictures whose sides are multiples of this."""
_WIDTH = 64
_TYPICAL_REACH = 32


class Features(NamedTuple):
    """What the encoder saw, in cells of 4, 8 and 16 pixels."""

    fine: Tensor
    middle: Tensor
    coarse: Tensor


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
        sam.mask_decoder.dynamic_multimask_via_stability = False

    def features(self, pixels: Tensor) -> Features:
        """Of (pictures, 1, height, width)."""
        return Features(*self.sam.vision_encoder(pixels.expand(-1, 3, -1, -1)).fpn_hidden_states)

    def marks(self, features: Features) -> tuple[Tensor, Tensor]:
        """For each cell, the logit of how deep it lies in an organoid, and that organoid's box in the last axis."""
        maps = self.marker(features).float()
        reach = _TYPICAL_REACH * maps[:, 1:].permute(0, 2, 3, 1).clamp(max=4).exp()
        rows, columns = (CELL * (torch.arange(length, device=maps.device) + 0.5) for length in maps.shape[-2:])
        centres = torch.stack(torch.meshgrid(columns, rows, indexing="xy"), dim=-1)
        return maps[:, 0], torch.cat([centres - reach[..., :2], centres + reach[..., 2:]], dim=-1)

    def masks(self, features: Features, prompts: Tensor) -> tuple[Tensor, Tensor]:
        """Each square picture's logits, in cells of 2 pixels, and the IoU that the network expects of them.

        `prompts` has a click (x, y) for each picture, or a box, as shares of the picture's side.
        """
        sam = self.sam
        places = prompts * sam.prompt_encoder.input_image_size - 0.5
        if prompts.shape[1] == 2:
            on_organoid = torch.ones(len(places), 1, 1, dtype=torch.int, device=places.device)
            tokens, _ = sam.prompt_encoder(places[:, None, None], on_organoid, None, None)
        else:
            tokens, _ = sam.prompt_encoder(None, None, places[:, None], None)
        side = features.coarse.shape[-1]
        steps = (torch.arange(side, device=places.device) + 0.5) / side
        grid = sam.shared_image_embedding(torch.stack(torch.meshgrid(steps, steps, indexing="xy"), dim=-1))
        decoder = sam.mask_decoder
        logits, expected, _, _ = decoder(
            image_embeddings=features.coarse + sam.no_memory_embedding.reshape(1, -1, 1, 1),
            image_positional_embeddings=grid.permute(2, 0, 1).expand_as(features.coarse),
            sparse_prompt_embeddings=tokens,
            dense_prompt_embeddings=sam.prompt_encoder.no_mask_embed.weight.reshape(1, -1, 1, 1),
            multimask_output=False,
            high_resolution_features=[decoder.conv_s0(features.fine), decoder.conv_s1(features.middle)],
        )
        logits = functional.interpolate(logits[:, 0].float(), scale_factor=2, mode="bicubic")
        return logits[:, 0], expected[:, 0, 0].float()


def box_overlaps(first: Tensor, second: Tensor) -> Tensor:
    """Intersection over union of boxes, which lie in the last axis. The other axes broadcast."""
    sides = torch.minimum(first[..., 2:], second[..., 2:]) - torch.maximum(first[..., :2], second[..., :2])
    shared = sides.clamp(min=0).prod(dim=-1)
    areas = (first[..., 2:] - first[..., :2]).prod(dim=-1) + (second[..., 2:] - second[..., :2]).prod(dim=-1)
    return shared / (areas - shared).clamp(min=1e-6)
