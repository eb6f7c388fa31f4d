"""Segment Anything's look at one part of a picture, which then answers any number of prompts."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from invasion_core.errors import require
from invasion_core.imaging.segmentation.decoding import decode, encode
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
        grey = torch.tensor(np.ascontiguousarray(window.crop(picture)), dtype=torch.float32)
        grey = torch.nn.functional.interpolate(grey[None, None], (side, side), mode="bicubic", antialias=True)
        pixels = (grey - torch.tensor(_MEAN)[:, None, None]) / torch.tensor(_SPREAD)[:, None, None]
        with torch.inference_mode(), low_precision(model.device.type):
            self._features = encode(model, pixels.to(model.device))

    def masks(self, prompts: Sequence[Prompt], several: bool) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Logits (prompts, masks, side / 4, side / 4), and the IoU that the network expects of each mask.

        The prompts are all clicks or all boxes. With `several` each has three masks, else one.
        """
        torch = require("torch", "segment")
        corners = self.window.shares(np.reshape(prompts, (-1, 2, 2)))
        places = corners[:, 0] if prompts[0].is_click else corners.reshape(-1, 4)
        places = torch.tensor(places[None], dtype=torch.float32, device=self._model.device)
        with torch.inference_mode(), low_precision(self._model.device.type):
            answers = [decode(self._model, self._features, some, several) for some in places.split(_PROMPTS_AT_ONCE, 1)]
        logits, quality = (torch.cat(parts, dim=1)[0].cpu().numpy() for parts in zip(*answers, strict=True))
        return logits, quality
