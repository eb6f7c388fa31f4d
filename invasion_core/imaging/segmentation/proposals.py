"""Where organoids are, roughly: Segment Anything is prompted wherever the picture has much detail."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from invasion_core.errors import require
from invasion_core.imaging.segmentation.found import Picture, Prompt
from invasion_core.imaging.segmentation.views import View

_SIDE = 448
_DETAIL_SIDE = _SIDE // 2
_BLOB_RADII = 3, 6, 12, 24, 40
_LEAST_SALIENCE = 0.25
# A click on a DIC image often gives an organoid's bright or dark half, so each blob also gets a box of this many radii.
_BOX_RADII = 1.8
_BLOBS_A_ROUND = 6
# A large, smooth organoid is no blob of detail, but it covers one of these points.
_FIXED_CLICKS = np.array([(3, 3), (2, 2), (4, 2), (2, 4), (4, 4)]) / 6
# A mask is an organoid's if it passes all of these. Its width is the root of its area.
_LEAST_QUALITY, _LEAST_SHARE_OF_BEST = 0.03, 0.5
_LEAST_WIDTH, MOST_AREA = 0.045, 0.7  # Of the view's.
_LEAST_EDGE_CONTRAST, _CHANCE_CONTRAST = 1.1, 2.5  # Over its surroundings. Chance adds the second over its width.
_MOST_BORDER, _LEAST_DEPTH = 1.6, 0.2  # In widths. The background runs along the border, and a fibre is shallow.
_LEAST_IN_ONE_PIECE = 0.8


class Proposal(NamedTuple):
    mask: NDArray[np.bool_]
    box: Prompt
    quality: float
    """The network's own rating, from 0 to 1."""
    merit: float
    """How much it looks like a whole organoid. It only ranks the proposals of one picture."""


def propose(model: Any, picture: Picture, window: Prompt) -> list[Proposal]:
    """One proposal for each organoid in a window of whole pixels."""
    left, top, right, bottom = map(int, window)
    detail = _detail(picture, window)
    blobs = _salient_blobs(detail) * np.tile((right - left, bottom - top), 2) + (left, top, 0, 0)
    view = View(model, picture, window, _SIDE)
    clicks = [Prompt(x, y, x, y) for x, y in _FIXED_CLICKS * (right - left, bottom - top) + (left, top)]
    plausible = list(_answers(view, clicks, detail, strict=True))
    chosen = _distinct(plausible)
    for start in range(0, len(blobs), _BLOBS_A_ROUND):
        centres, radii = np.hsplit(blobs[start : start + _BLOBS_A_ROUND], 2)
        for reach in (0, _BOX_RADII):
            corners = np.hstack([centres - reach * radii, centres + reach * radii])
            prompts = [Prompt(*box) for box in corners.clip((left, top) * 2, (right, bottom) * 2)]
            plausible += _answers(view, prompts, detail, strict=True)
        n_before, chosen = len(chosen), _distinct(plausible)
        # The blobs come in order, so the rest are worth trying only in a crowded picture.
        if len(chosen) < 3 or (start > 0 and len(chosen) <= n_before):
            break
    return chosen


def propose_at(model: Any, picture: Picture, click: Prompt, windows: Sequence[Prompt]) -> Proposal | None:
    """The likeliest object under a click, from a look at each window."""
    answers: list[Proposal] = []
    for window in windows:
        answers += _answers(View(model, picture, window, _SIDE), [click], _detail(picture, window), strict=False)
    return max(answers, key=lambda answer: answer.merit, default=None)


def _detail(picture: Picture, window: Prompt) -> NDArray[np.float32]:
    """How steeply the brightness changes, on a grid of one size for every window."""
    resize = require("skimage.transform", "formats").resize
    left, top, right, bottom = map(int, window)
    small = resize(picture[top:bottom, left:right], (_DETAIL_SIDE, _DETAIL_SIDE), order=1, anti_aliasing=True)
    return np.hypot(*np.gradient(ndimage.gaussian_filter(small, 0.7))) + 1e-4


def _salient_blobs(detail: NDArray[np.float32]) -> NDArray[np.float64]:
    """Blobs with more detail than their surroundings, the clearest first: x, y and their radius each way, 0 to 1."""
    peak_local_max = require("skimage.feature", "formats").peak_local_max
    level = np.log(detail + np.median(detail))
    peaks = []
    for radius in _BLOB_RADII:
        salience = (ndimage.gaussian_filter(level, radius) - ndimage.gaussian_filter(level, 2.5 * radius)) * radius**0.3
        found = peak_local_max(salience, min_distance=radius, threshold_abs=_LEAST_SALIENCE, exclude_border=False)
        peaks += [(salience[row, column], column + 0.5, row + 0.5, radius, radius) for row, column in found]
    return np.reshape(sorted(peaks, reverse=True), (-1, 5))[:, 1:] / _DETAIL_SIDE


def _answers(view: View, prompts: Sequence[Prompt], detail: NDArray[np.float32], strict: bool) -> Iterator[Proposal]:
    """Those of each prompt's three masks that are one object, and not the background.

    With `strict`, they must also look like an organoid.
    """
    detail = detail.reshape(_DETAIL_SIDE // 2, 2, -1, 2).mean(axis=(1, 3))
    left, top, right, bottom = view.window
    all_logits, all_expected = view.masks(prompts, several=True)
    for index, expected in np.ndenumerate(all_expected):
        prompt, logits = prompts[index[0]], all_logits[index]
        pieces, n_pieces = ndimage.label(logits > 0)
        if not n_pieces:
            continue
        stability = (logits > 1).sum() / (logits > -1).sum()
        quality = float(expected * np.sqrt(stability))
        areas = np.bincount(pieces.ravel())[1:]
        if areas.max() < _LEAST_IN_ONE_PIECE * areas.sum():
            continue
        mask = ndimage.binary_fill_holes(pieces == areas.argmax() + 1)
        width = np.sqrt(mask.sum())
        border = mask[[0, -1]].sum() + mask[:, [0, -1]].sum()
        if mask.mean() > MOST_AREA or border > _MOST_BORDER * width:
            continue
        depth = ndimage.distance_transform_edt(mask).max() / width
        contrast = _edge_contrast(mask, detail)
        is_clear = quality >= _LEAST_QUALITY and contrast > _LEAST_EDGE_CONTRAST + _CHANCE_CONTRAST / width
        if strict and not (is_clear and mask.mean() >= _LEAST_WIDTH**2 and depth >= _LEAST_DEPTH):
            continue
        rows, columns = np.nonzero(mask)
        x = left + np.array([columns.min(), columns.max() + 1]) / len(mask) * (right - left)
        y = top + np.array([rows.min(), rows.max() + 1]) / len(mask) * (bottom - top)
        if prompt.is_click and not (x[0] <= prompt.left <= x[1] and y[0] <= prompt.top <= y[1]):
            continue
        area = mask.mean() * (right - left) * (bottom - top)
        # The network rates debris and half an organoid as highly as a whole one, so its rating counts little.
        merit = (quality * area) ** 0.3 * contrast**0.75 * depth**0.5 * np.exp(-0.3 * border / width)
        yield Proposal(mask, Prompt(x[0], y[0], x[1], y[1]), quality, float(merit))


def _edge_contrast(mask: NDArray[np.bool_], detail: NDArray[np.float32]) -> float:
    """The detail along a mask's edge, over that of its surroundings."""
    edge = ndimage.binary_dilation(mask) & ~ndimage.binary_erosion(mask, border_value=1)
    around = ndimage.binary_dilation(mask, iterations=6) & ~ndimage.binary_dilation(mask, iterations=2)
    return float(np.median(detail[edge]) / np.median(detail[around])) if around.any() else 0.0


def _distinct(proposals: Sequence[Proposal]) -> list[Proposal]:
    """The best proposals that are neither part of a better one nor wrapped round it."""
    chosen: list[Proposal] = []
    for proposal in sorted(proposals, key=lambda proposal: -proposal.merit):
        if chosen and proposal.merit < _LEAST_SHARE_OF_BEST * chosen[0].merit:
            continue
        taken = sum(other.mask[proposal.mask].mean() for other in chosen)
        if taken < 0.35 and all(proposal.mask[other.mask].mean() < 0.6 for other in chosen):
            chosen.append(proposal)
    return chosen
