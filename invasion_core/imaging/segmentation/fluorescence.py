"""Outlines of stained organoids and their detached cells, by the threshold that the screen uses."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from invasion_core.contours import Contours, offsets_of
from invasion_core.errors import require
from invasion_core.imaging.background import least_noise, rolling_ball
from invasion_core.imaging.components import LabelImage
from invasion_core.imaging.projection import Plane
from invasion_core.imaging.segmentation.found import Prompt
from invasion_core.imaging.threshold import LEAST_SHARE, above_background, large_pieces, niblack_threshold
from invasion_core.imaging.tracing import trace
from invasion_core.values.arrays import from_numpy, to_numpy

_BALL_RADIUS = 100
_LEAST_PIXELS = 20
# An object's confidence is the share of it that a threshold this many times as high would keep.
_STRICTER = 1.5


def stained_outlines(stack: NDArray[Any], prompts: Sequence[Prompt] | None = None) -> Contours:
    """The rows of `trace` and a `confidence`. With prompts, `label` counts them from 1, and some may have no row."""
    # Taking each pixel from its sharpest slice would leave gaps where a confocal slice passes above the stain.
    plane = stack.max(axis=0).astype(np.float32)
    background = rolling_ball(plane, _BALL_RADIUS)
    flat, floor = above_background(plane, background, least_noise(stack, plane, background))
    # At its lower bound, since strands and single cells are far dimmer than the mass that they left.
    threshold = niblack_threshold(flat, _BALL_RADIUS, floor, most_share=LEAST_SHARE)
    labels = large_pieces(flat > threshold, _LEAST_PIXELS)
    if prompts is not None:
        labels = _prompted(labels, prompts)
    traced = trace(labels, kind="labels")
    table = traced.attributes
    n_bright = np.bincount(labels[flat > _STRICTER * threshold], minlength=labels.max() + 1)
    confidence = n_bright[to_numpy(table["label"])] / to_numpy(table["n_pixels"])
    traced = traced.with_attributes(table.add_column(1, "confidence", from_numpy(confidence)))
    return _at_crossings(traced, flat - threshold)


def _prompted(pieces: LabelImage, prompts: Sequence[Prompt]) -> LabelImage:
    """Each prompt gets the piece that fills most of it. A piece with several prompts is parted at its waists."""
    seeds = np.zeros_like(pieces)
    for number, prompt in enumerate(prompts, 1):
        left, top = int(max(prompt.left, 0)), int(max(prompt.top, 0))
        box = np.s_[top : int(prompt.bottom) + 1, left : int(prompt.right) + 1]
        inside = pieces[box]
        if inside.any():
            own = inside == np.bincount(inside[inside > 0]).argmax()
            depth = ndimage.distance_transform_edt(np.pad(own, 1))[1:-1, 1:-1]
            seeds[box][np.unravel_index(depth.argmax(), depth.shape)] = number
    stained = pieces > 0
    watershed = require("skimage.segmentation", "formats").watershed
    return np.asarray(watershed(-ndimage.distance_transform_edt(stained), seeds, connectivity=2, mask=stained))


def _at_crossings(traced: Contours, excess: Plane) -> Contours:
    """Put a vertex on each pixel edge of the traces, where `excess` crosses zero between the two pixels' centres."""
    if not len(traced):
        return traced
    corners = np.column_stack([traced.x, traced.y]).astype(np.float64)
    following = np.arange(1, len(corners) + 1)
    following[traced.offsets[1:] - 1] = traced.offsets[:-1]
    sides = corners[following] - corners
    lengths = np.abs(sides).sum(axis=1).astype(np.int64)
    starts = offsets_of(lengths)
    along = np.sign(sides).repeat(lengths, axis=0)
    steps = np.arange(starts[-1]) - starts[:-1].repeat(lengths) + 0.5
    middles = corners.repeat(lengths, axis=0) + along * steps[:, None]
    across = along[:, ::-1]

    def excess_at(points: NDArray[np.float64]) -> NDArray[np.float64]:
        columns, rows = np.clip(points, 0, np.subtract(excess.shape[::-1], 1)).astype(np.intp).T
        return excess[rows, columns].astype(np.float64)

    before, after = excess_at(middles - across / 2), excess_at(middles + across / 2)
    # Nothing crosses at the image's border or between touching organoids, so the vertex stays on the edge.
    share = np.divide(before, before - after, out=np.full(len(before), 0.5), where=(before > 0) != (after > 0))
    x, y = (middles + across * (share - 0.5)[:, None]).T.copy()
    return replace(traced, x=x, y=y, offsets=starts[traced.offsets])
