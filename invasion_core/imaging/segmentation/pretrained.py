"""Outlines from brightfield and DIC images with no training, through Segment Anything."""

from collections.abc import Sequence
from os import PathLike

import numpy as np

from invasion_core.imaging.segmentation.found import Found, Picture, Prompt, outline_of
from invasion_core.imaging.segmentation.sam import PRETRAINED, best_device, load_sam
from invasion_core.imaging.segmentation.views import View


class PretrainedSegmenter:
    """Segment Anything 2, from a folder or by its name on the Hugging Face hub."""

    def __init__(self, name_or_folder: str | PathLike[str] = PRETRAINED) -> None:
        self._model = load_sam(str(name_or_folder)).to(best_device())

    def find(self, picture: Picture, prompts: Sequence[Prompt] | None = None) -> list[Found]:
        """Every organoid in the picture, the surest first, or one for each prompt, in their order."""
        height, width = picture.shape
        view = View(self._model, picture, Prompt(0, 0, width, height), 512)
        found = []
        if prompts is not None:
            for prompt in prompts:
                logits, quality = view.masks([prompt], several=False)
                found.append(Found(outline_of(logits[0, 0], view.window), float(quality[0, 0])))
            return found
        steps = (np.arange(8) + 0.5) / 8
        clicks = [Prompt(x, y, x, y) for x in steps * width for y in steps * height]
        logits, quality = view.masks(clicks, several=True)
        logits, quality = np.concatenate(list(logits)), quality.ravel()
        taken = np.zeros(logits.shape[1:], bool)
        for index in np.argsort(-quality):
            mask = logits[index] > 0
            if quality[index] > 0.7 and 0.002 < mask.mean() < 0.5 and taken[mask].mean() < 0.3:
                taken |= mask
                found.append(Found(outline_of(logits[index], view.window), float(quality[index])))
        return found
