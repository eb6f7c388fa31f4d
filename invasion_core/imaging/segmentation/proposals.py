"""Where organoids are, roughly: Segment Anything is given a click wherever the picture has much detail."""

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
_BLOB_RADII = 3, 6, 12, 24
_LEAST_SALIENCE, _LEAST_CLICK_DISTANCE = 0.25, 4
_CLICKS_A_ROUND = 14
# A mask is an organoid's if it passes all of these. Its width is the root of its area.
_LEAST_QUALITY, _LEAST_SHARE_OF_BEST = 0.15, 0.6
_LEAST_WIDTH, _MOST_AREA = 0.045, 0.7  # Of the view's.
_LEAST_EDGE_CONTRAST = 1.4  # Over its surroundings.
_MOST_BORDER, _LEAST_DEPTH = 1.6, 0.2  # In widths. The background runs along the border, and a fibre is shallow.
_LEAST_IN_ONE_PIECE = 0.8
# The network rates an organoid's bright half about as highly as the whole.
_SIZE_PREFERENCE = 0.075


class Proposal(NamedTuple):
    mask: NDArray[np.bool_]
    box: Prompt
    quality: float

    @property
    def merit(self) -> float:
        left, top, right, bottom = self.box
        return float(self.quality * ((right - left) * (bottom - top)) ** _SIZE_PREFERENCE)


def propose(model: Any, picture: Picture, window: Prompt) -> list[Proposal]:
    """One proposal for each organoid in a window of whole pixels."""
    left, top, right, bottom = map(int, window)
    detail = _detail(picture[top:bottom, left:right])
    places = _salient_places(detail) * (right - left, bottom - top) + (left, top)
    if not len(places):
        return []
    view = View(model, picture, window, _SIDE)
    detail = detail.reshape(_DETAIL_SIDE // 2, 2, -1, 2).mean(axis=(1, 3))
    plausible: list[Proposal] = []
    chosen: list[Proposal] = []
    for start in range(0, len(places), _CLICKS_A_ROUND):
        clicks = [Prompt(x, y, x, y) for x, y in places[start : start + _CLICKS_A_ROUND]]
        plausible += [proposal for proposal in _answers(view, clicks) if _is_organoid(proposal.mask, detail)]
        n_before, chosen = len(chosen), _distinct(plausible)
        # The places come in order, so the rest are worth trying only in a crowded picture.
        if len(chosen) - n_before < (4 if start == 0 else 1):
            break
    return chosen


def propose_at(model: Any, picture: Picture, click: Prompt, windows: Sequence[Prompt]) -> Proposal | None:
    """The likeliest object under a click, from a look at each window."""
    answers = [answer for window in windows for answer in _answers(View(model, picture, window, _SIDE), [click], 0)]
    inside = [
        answer
        for answer in answers
        if answer.box.left <= click.left <= answer.box.right and answer.box.top <= click.top <= answer.box.bottom
    ]
    return max(inside, key=lambda answer: answer.merit, default=None)


def _detail(picture: Picture) -> NDArray[np.float32]:
    """How steeply the brightness changes, on a grid of one size for every picture."""
    resize = require("skimage.transform", "formats").resize
    small = resize(picture, (_DETAIL_SIDE, _DETAIL_SIDE), order=1, anti_aliasing=True)
    return np.hypot(*np.gradient(ndimage.gaussian_filter(small, 0.7))) + 1e-4


def _salient_places(detail: NDArray[np.float32]) -> NDArray[np.float64]:
    """(x, y), from 0 to 1, of blobs that have more detail than their surroundings, the clearest first."""
    peak_local_max = require("skimage.feature", "formats").peak_local_max
    level = np.log(detail + np.median(detail))
    peaks = []
    for radius in _BLOB_RADII:
        salience = (ndimage.gaussian_filter(level, radius) - ndimage.gaussian_filter(level, 2.5 * radius)) * radius**0.3
        found = peak_local_max(salience, min_distance=radius, threshold_abs=_LEAST_SALIENCE, exclude_border=False)
        peaks += [(salience[row, column], column, row) for row, column in found]
    places = np.empty((0, 2))
    for _, x, y in sorted(peaks, reverse=True):
        if (np.hypot(*(places - (x, y)).T) > _LEAST_CLICK_DISTANCE).all():
            places = np.vstack([places, (x, y)])
    return (places + 0.5) / _DETAIL_SIDE


def _answers(view: View, clicks: Sequence[Prompt], least_quality: float = _LEAST_QUALITY) -> Iterator[Proposal]:
    """Those of each click's three masks that are one object, and not the background."""
    left, top, right, bottom = view.window
    all_logits, all_expected = view.masks(clicks, several=True)
    for logits, expected in zip(np.concatenate(list(all_logits)), all_expected.ravel(), strict=True):
        pieces, n_pieces = ndimage.label(logits > 0)
        if not n_pieces:
            continue
        stability = (logits > 1).sum() / (logits > -1).sum()
        quality = float(expected * np.sqrt(stability))
        areas = np.bincount(pieces.ravel())[1:]
        if quality < least_quality or areas.max() < _LEAST_IN_ONE_PIECE * areas.sum():
            continue
        mask = ndimage.binary_fill_holes(pieces == areas.argmax() + 1)
        border = mask[[0, -1]].sum() + mask[:, [0, -1]].sum()
        if mask.mean() > _MOST_AREA or border > _MOST_BORDER * np.sqrt(mask.sum()):
            continue
        rows, columns = np.nonzero(mask)
        x = left + np.array([columns.min(), columns.max() + 1]) / len(mask) * (right - left)
        y = top + np.array([rows.min(), rows.max() + 1]) / len(mask) * (bottom - top)
        yield Proposal(mask, Prompt(x[0], y[0], x[1], y[1]), quality)


def _is_organoid(mask: NDArray[np.bool_], detail: NDArray[np.float32]) -> bool:
    if mask.mean() < _LEAST_WIDTH**2:
        return False
    if ndimage.distance_transform_edt(mask).max() < _LEAST_DEPTH * np.sqrt(mask.sum()):
        return False
    edge = ndimage.binary_dilation(mask) & ~ndimage.binary_erosion(mask, border_value=1)
    around = ndimage.binary_dilation(mask, iterations=6) & ~ndimage.binary_dilation(mask, iterations=2)
    return bool(around.any() and detail[edge].mean() > _LEAST_EDGE_CONTRAST * np.median(detail[around]))


def _distinct(proposals: Sequence[Proposal]) -> list[Proposal]:
    """The best proposals that are neither part of a better one nor wrapped round it."""
    chosen: list[Proposal] = []
    for proposal in sorted(proposals, key=lambda proposal: -proposal.merit):
        if chosen and proposal.quality < _LEAST_SHARE_OF_BEST * chosen[0].quality:
            continue
        taken = sum(other.mask[proposal.mask].mean() for other in chosen)
        if taken < 0.35 and all(proposal.mask[other.mask].mean() < 0.6 for other in chosen):
            chosen.append(proposal)
    return chosen
