"""Outlines from brightfield and DIC images with no training, through Segment Anything."""

from collections.abc import Sequence
from os import PathLike
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from invasion_core.errors import require
from invasion_core.imaging.segmentation.found import Found, Picture, Prompt, outline_of
from invasion_core.imaging.segmentation.proposals import MOST_AREA, propose, propose_at
from invasion_core.imaging.segmentation.sam import PRETRAINED, best_device, load_sam
from invasion_core.imaging.segmentation.views import View


class _CloseUp(NamedTuple):
    context: float
    """The window's side over the box's."""
    side: int


_CAREFUL = _CloseUp(2.2, 448), _CloseUp(4, 512)
_QUICK = (_CloseUp(3.45, 448),)
# The outline is sought this far round its box, on a grid of this side.
_REACH, _GRID = 2.2, 160
# Below 0, so that faint protrusions stay joined to the body.
_EDGE_LOGIT = -0.4
_MOST_STRETCH = 1.6
_MOST_SHARED = 0.6
_NOTHING = Found(np.empty((0, 2)), 0.0)


class PretrainedSegmenter:
    """Segment Anything 2, from a folder or by its name on the Hugging Face hub."""

    def __init__(self, name_or_folder: str | PathLike[str] = PRETRAINED) -> None:
        self._model = load_sam(str(name_or_folder)).to(best_device())

    def find(self, picture: Picture, prompts: Sequence[Prompt] | None = None) -> list[Found]:
        """Every organoid in the picture, the surest first, or one for each prompt, in their order."""
        if prompts is not None:
            return [self._answer(picture, prompt) for prompt in prompts]
        found = []
        for tile in _tiles(picture):
            for proposal in propose(self._model, picture, tile):
                outline, confidence = self._trace(picture, proposal.box, _QUICK)
                found.append(Found(outline, min(confidence, proposal.quality)))
        return _without_repeats(found, MOST_AREA * picture.size)

    def _answer(self, picture: Picture, prompt: Prompt) -> Found:
        height, width = picture.shape
        if prompt.right < 0 or prompt.bottom < 0 or prompt.left > width or prompt.top > height:
            return _NOTHING
        if not prompt.is_click:
            return self._trace(picture, prompt, _CAREFUL)
        windows = [_window(picture, prompt, share * min(width, height)) for share in (2, 0.5)]
        proposal = propose_at(self._model, picture, prompt, windows)
        if proposal is None:
            return _NOTHING
        outline, confidence = self._trace(picture, proposal.box, _QUICK)
        return Found(outline, min(confidence, proposal.quality))

    def _trace(self, picture: Picture, box: Prompt, close_ups: Sequence[_CloseUp]) -> Found:
        """The outline in a box, from the mean of the network's single mask and its best of three in each close-up."""
        length = max(box.right - box.left, box.bottom - box.top)
        region = _window(picture, box, _REACH * length)
        if np.ptp(picture[int(region.top) : int(region.bottom), int(region.left) : int(region.right)]) == 0:
            return _NOTHING
        logits, qualities = [], []
        for context, side in close_ups:
            view = View(self._model, picture, _window(picture, box, context * length), side)
            for several in (False, True):
                masks, expected = view.masks([box], several)
                logits.append(_regridded(masks[0, expected.argmax()], view.window, region))
                qualities.append(expected.max())
        outline = outline_of(ndimage.gaussian_filter(np.mean(logits, axis=0), 1) - _EDGE_LOGIT, region)
        return Found(outline, float(np.mean(qualities))) if len(outline) else _NOTHING


def _tiles(picture: Picture) -> list[Prompt]:
    """The whole picture, or overlapping parts of one that is too long to be squeezed into a square."""
    height, width = picture.shape
    short, long = sorted(picture.shape)
    length = min(long, int(_MOST_STRETCH * short))
    starts = np.linspace(0, long - length, 1 + int(np.ceil((long - length) / short))).astype(int)
    if width > height:
        return [Prompt(start, 0, start + length, height) for start in starts]
    return [Prompt(0, start, width, start + length) for start in starts]


def _window(picture: Picture, around: Prompt, side: float) -> Prompt:
    """The whole pixels of a square round a prompt's centre that are in the picture. There is at least one."""
    size = np.array(picture.shape[::-1])
    centre = np.reshape(around, (2, 2)).mean(axis=0)
    first = np.clip(centre - side / 2, 0, size - 1).astype(int)
    last = np.clip(centre + side / 2 + 1, first + 1, size).astype(int)
    return Prompt(*first, *last)


def _regridded(logits: NDArray[np.float32], window: Prompt, region: Prompt) -> NDArray[np.float32]:
    """Logits over `window`, interpolated smoothly on the grid over `region`."""
    steps = (np.arange(_GRID) + 0.5) / _GRID
    x = (region.left + steps * (region.right - region.left) - window.left) / (window.right - window.left)
    y = (region.top + steps * (region.bottom - region.top) - window.top) / (window.bottom - window.top)
    cells = np.array(np.meshgrid(y, x, indexing="ij")) * len(logits) - 0.5
    return ndimage.map_coordinates(logits, cells, order=3, mode="nearest")


def _without_repeats(found: Sequence[Found], most_area: float) -> list[Found]:
    """Two proposals can grow into one organoid, and one into the background, which is over `most_area`.

    The larger of two stays, as the other may be cut by a tile's edge.
    """
    shapely = require("shapely", "formats")
    regions = [(shapely.make_valid(shapely.Polygon(one.outline)), one) for one in found if len(one.outline)]
    covered = shapely.Polygon()
    kept = []
    for region, one in sorted(regions, key=lambda pair: -pair[0].area):
        if region.area <= most_area and region.intersection(covered).area < _MOST_SHARED * region.area:
            covered = covered.union(region)
            kept.append(one)
    return sorted(kept, key=lambda one: -one.confidence)
