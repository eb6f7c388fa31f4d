"""Segment Anything's look at one part of a picture, which then answers any number of prompts."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from invasion_core.errors import require
from invasion_core.imaging.segmentation.found import Picture, Prompt
from invasion_core.imaging.segmentation.sam import low_precision

# ImageNet's colours, which the network was trained to expect.
_MEAN = (0.485, 0.456, 0.406)
_SPREAD = (0.229, 0.224, 0.225)
_PROMPTS_AT_ONCE = 8


class View:
    """`window`, in whole pixels, is resized to `side` by `side`, a multiple of 32. The cost goes with that area."""

    def __init__(self, model: Any, picture: Picture, window: Prompt, side: int) -> None:
        torch = require("torch", "segment")
        self.window = window
        self._model = model
        left, top, right, bottom = map(int, window)
        grey = torch.tensor(np.ascontiguousarray(picture[top:bottom, left:right]), dtype=torch.float32)
        grey = torch.nn.functional.interpolate(grey[None, None], (side, side), mode="bicubic", antialias=True)
        pixels = (grey - torch.tensor(_MEAN)[:, None, None]) / torch.tensor(_SPREAD)[:, None, None]
        # The model's own forward pass is tied to a side of 1,024, though none of its parts is.
        with torch.inference_mode():
            with low_precision(model.device.type):
                fine, middle, coarse = model.vision_encoder(pixels.to(model.device)).fpn_hidden_states
                self._details = [model.mask_decoder.conv_s0(fine), model.mask_decoder.conv_s1(middle)]
            self._features = coarse + model.no_memory_embedding.reshape(1, -1, 1, 1)
            steps = (torch.arange(coarse.shape[-1], device=model.device) + 0.5) / coarse.shape[-1]
            places = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), dim=-1)
            self._places = model.shared_image_embedding(places).permute(2, 0, 1)[None]

    def masks(self, prompts: Sequence[Prompt], several: bool) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Logits (prompts, masks, side / 4, side / 4), and the IoU that the network expects of each mask.

        The prompts are all clicks or all boxes. With `several` each has three masks, else one.
        """
        torch = require("torch", "segment")
        encoder = self._model.prompt_encoder
        left, top, right, bottom = self.window
        corners = (np.reshape(prompts, (-1, 2, 2)) - (left, top)) / (right - left, bottom - top)
        corners = torch.tensor(corners * encoder.input_image_size - 0.5, dtype=torch.float32, device=self._model.device)
        logits, quality = [], []
        with torch.inference_mode():
            if prompts[0].is_click:
                clicks = corners[None, :, :1]
                tokens, _ = encoder(clicks, torch.ones_like(clicks[..., 0], dtype=torch.int), None, None)
            else:
                tokens, _ = encoder(None, None, corners.reshape(1, -1, 4), None)
            for some in tokens.split(_PROMPTS_AT_ONCE, dim=1):
                with low_precision(self._model.device.type):
                    masks, expected, _, _ = self._model.mask_decoder(
                        image_embeddings=self._features,
                        image_positional_embeddings=self._places,
                        sparse_prompt_embeddings=some,
                        dense_prompt_embeddings=encoder.no_mask_embed.weight.reshape(1, -1, 1, 1),
                        multimask_output=several,
                        high_resolution_features=self._details,
                    )
                logits.append(masks[0].float().cpu().numpy())
                quality.append(expected[0].float().cpu().numpy())
        return np.concatenate(logits), np.concatenate(quality)
