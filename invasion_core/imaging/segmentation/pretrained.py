"""Outlines from brightfield and DIC images with no training, through Segment Anything."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from invasion_core.imaging.segmentation.found import BOXED_EDGE_LOGIT, FINEST_RIPPLE, Found, Picture, Prompt, outline_of
from invasion_core.imaging.segmentation.overlap import overlaps, without_parts
from invasion_core.imaging.segmentation.proposals import MOST_AREA, Proposal, propose, propose_at
from invasion_core.imaging.segmentation.sam import PRETRAINED, best_device, load_sam
from invasion_core.imaging.segmentation.views import View

# The network keeps protrusions best in whole images at the size on which it was trained.
_FULL_SIDE, _CLOSE_UP_SIDE = 1024, 448
# An object under this share of the full view gets a close-up, which is this many times its length.
_LEAST_SHARE, _CONTEXT = 1 / 16, 4
# The outline is sought this far round its box, on a grid of this side.
_REACH, _GRID = 2.2, 160
# Logits fall this steeply, over the length of the grid, where an outline would leave its box.
_SLOPE_AT_BOX = 220
_LEAST_BLUR = 0.7  # In cells of the network's mask.
_MOST_STRETCH = 1.6
_MOST_SHARED, _SAME_OBJECT = 0.6, 0.5
_NOTHING = Found(np.empty((0, 2)), 0.0)


class PretrainedSegmenter:
    """Segment Anything 2, from a folder or by its name on the Hugging Face hub."""

    def __init__(self, name_or_folder: str | PathLike[str] = PRETRAINED) -> None:
        self._model = load_sam(str(name_or_folder)).to(best_device())

    def find(self, picture: Picture, prompts: Sequence[Prompt] | None = None) -> list[Found]:
        """Every organoid in the picture, the surest first, or one for each prompt, in their order."""
        scene = _Scene(self._model, picture)
        if prompts is None:
            return scene.find_all()
        # In the order of their tiles, so that a long picture's views need not all be kept.
        order = sorted(range(len(prompts)), key=lambda index: scene.tile_at(prompts[index]))
        answers = {index: scene.answer(prompts[index]) for index in order}
        return [answers[index] for index in range(len(prompts))]


class _Scene:
    """One picture, and the network's views of it, which its organoids share."""

    def __init__(self, model: Any, picture: Picture) -> None:
        self._model, self._picture = model, picture
        self._tiles = _tiles(picture)
        self._full_view = lru_cache(1)(partial(View, model, picture, side=_FULL_SIDE))
        self._close_up = lru_cache(1)(partial(View, model, picture, side=_CLOSE_UP_SIDE))

    def find_all(self) -> list[Found]:
        found: list[Found] = []
        for tile in self._tiles:
            found += map(self._follow, propose(self._model, self._picture, self._full_view(tile)))
        # Two proposals can grow into one organoid, and one into the background.
        return without_parts(found, _MOST_SHARED, MOST_AREA * self._picture.size)

    def answer(self, prompt: Prompt) -> Found:
        height, width = self._picture.shape
        if prompt.right < 0 or prompt.bottom < 0 or prompt.left > width or prompt.top > height:
            return _NOTHING
        if not prompt.is_click:
            return self._trace(prompt, prompt)
        proposal = propose_at(self._picture, prompt, self._closer_views(prompt))
        return self._follow(proposal) if proposal else _NOTHING

    def tile_at(self, prompt: Prompt) -> Prompt:
        return min(self._tiles, key=lambda tile: np.abs(tile.centre - prompt.centre).sum())

    def _closer_views(self, click: Prompt) -> Iterator[View]:
        yield self._full_view(self.tile_at(click))
        for share in (1 / 2, 1 / 8):
            yield self._close_up(_window(self._picture, click, share * min(self._picture.shape)))

    def _follow(self, proposal: Proposal) -> Found:
        """A click keeps more protrusions than a rough box does, but may give another object."""
        found, boxed = (self._trace(prompt, proposal.box) for prompt in (proposal.click, proposal.box))
        if overlaps([found.outline], [boxed.outline]).item() < _SAME_OBJECT:
            found = boxed
        return Found(found.outline, min(found.confidence, proposal.quality))

    def _trace(self, prompt: Prompt, box: Prompt) -> Found:
        """The outline for a prompt, of an object that about fills `box`."""
        region = _window(self._picture, box, _REACH * box.length)
        if np.ptp(region.crop(self._picture)) == 0:
            return _NOTHING
        view = self._view_of(box)
        masks, expected = view.masks([prompt], several=False)
        cells_a_pixel = masks.shape[-1] / view.window.size[::-1]
        logits = ndimage.gaussian_filter(masks[0, 0], np.maximum(FINEST_RIPPLE * cells_a_pixel, _LEAST_BLUR))
        logits = _regridded(logits, view.window, region)
        if not prompt.is_click:
            logits = _held_in(box, logits - BOXED_EDGE_LOGIT, region)
        outline = outline_of(logits, region)
        return Found(outline, float(expected[0, 0])) if len(outline) else _NOTHING

    def _view_of(self, box: Prompt) -> View:
        tile = self.tile_at(box)
        seen = _window(self._picture, box, box.length)
        fits = np.array_equal(np.clip(seen, tile[:2] * 2, tile[2:] * 2), seen)
        if fits and box.length >= _LEAST_SHARE * tile.length:
            return self._full_view(tile)
        return self._close_up(_window(self._picture, box, _CONTEXT * box.length))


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
    first = np.clip(around.centre - side / 2, 0, size - 1).astype(int)
    last = np.clip(around.centre + side / 2 + 1, first + 1, size).astype(int)
    return Prompt(*first, *last)


def _grid(region: Prompt) -> NDArray[np.float64]:
    """The centre of each cell of the grid over `region`, as (rows, columns, 2)."""
    steps = (np.arange(_GRID) + 0.5) / _GRID
    return region.places(np.dstack(np.meshgrid(steps, steps)))


def _regridded(logits: NDArray[np.float32], window: Prompt, region: Prompt) -> NDArray[np.float32]:
    """Logits over `window`, interpolated smoothly on the grid over `region`."""
    cells = window.shares(_grid(region)) * len(logits) - 0.5
    return ndimage.map_coordinates(logits, [cells[..., 1], cells[..., 0]], order=3, mode="nearest")


def _held_in(box: Prompt, logits: NDArray[np.float32], region: Prompt) -> NDArray[np.float32]:
    """Trim what spills over a box."""
    places = _grid(region)
    depth = np.minimum(places - box[:2], box[2:] - places).min(axis=-1) / region.length
    return np.minimum(logits, _SLOPE_AT_BOX * depth)
