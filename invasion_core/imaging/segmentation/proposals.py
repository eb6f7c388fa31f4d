"""Where organoids are, roughly: Segment Anything is prompted wherever the picture has much detail."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from invasion_core.errors import require
from invasion_core.imaging.segmentation.found import Picture, Prompt
from invasion_core.imaging.segmentation.views import View

_SIDE = 448
_DETAIL_SIDE, _MASK_SIDE = _SIDE // 2, _SIDE // 4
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
_FAR_BETTER = 2


class Proposal(NamedTuple):
    mask: NDArray[np.bool_]
    box: Prompt
    click: Prompt
    """Where a click should give the whole object."""
    quality: float
    """The network's own rating, from 0 to 1."""
    merit: float
    """How much it looks like a whole organoid. It only ranks the proposals of one picture."""


def propose(model: Any, picture: Picture, full_view: View) -> list[Proposal]:
    """One proposal for each organoid in the view. The search takes many prompts, so most go to a coarser view."""
    window = full_view.window
    detail = _detail(picture, window)
    blobs = _salient_blobs(detail)
    view = View(model, picture, window, _SIDE)
    clicks = [Prompt(x, y, x, y) for x, y in window.places(_FIXED_CLICKS)]
    # What was photographed is usually in the middle, and may be fainter than the debris round it.
    central = [one._replace(click=clicks[0]) for one in _answers(full_view, clicks[:1], detail, several=False)]
    plausible = list(_answers(view, clicks, detail))
    chosen = _distinct(plausible)
    for start in range(0, len(blobs), _BLOBS_A_ROUND):
        centres, radii = np.hsplit(blobs[start : start + _BLOBS_A_ROUND], 2)
        for reach in (0, _BOX_RADII):
            corners = np.stack([centres - reach * radii, centres + reach * radii], axis=1)
            prompts = [Prompt(*box.ravel()) for box in window.places(corners.clip(0, 1))]
            plausible += _answers(view, prompts, detail)
        n_before, chosen = len(chosen), _distinct(plausible)
        # The blobs come in order, so the rest are worth trying only in a crowded picture.
        if len(chosen) < 3 or (start > 0 and len(chosen) <= n_before):
            break
    if central and any(_holds(one, central[0]) for one in chosen):
        return chosen
    return central + [one for one in chosen if _is_apart(one, central)]


def propose_at(picture: Picture, click: Prompt, views: Iterable[View]) -> Proposal | None:
    """The likeliest object under a click, in the first view that shows one."""
    for view in views:
        detail = _detail(picture, view.window)
        for several in (False, True):
            if answers := list(_answers(view, [click], detail, several=several, strict=False)):
                best = max(answers, key=lambda answer: answer.merit)
                return best if several else best._replace(click=click)
    return None


def _detail(picture: Picture, window: Prompt) -> NDArray[np.float32]:
    """How steeply the brightness changes, on a grid of one size for every window."""
    small = _shrunk(window.crop(picture), _DETAIL_SIDE)
    return np.hypot(*np.gradient(ndimage.gaussian_filter(small, 0.7))) + 1e-4


def _shrunk(plane: NDArray[np.float32], side: int) -> NDArray[np.float32]:
    return require("skimage.transform", "formats").resize(plane, (side, side), order=1, anti_aliasing=True)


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


def _answers(
    view: View, prompts: Sequence[Prompt], detail: NDArray[np.float32], *, several: bool = True, strict: bool = True
) -> Iterator[Proposal]:
    """Those of each prompt's masks that are one object, and not the background.

    With `strict`, they must also look like an organoid.
    """
    detail = detail.reshape(_MASK_SIDE, 2, -1, 2).mean(axis=(1, 3))
    all_logits, all_expected = view.masks(prompts, several)
    for index, expected in np.ndenumerate(all_expected):
        prompt, logits = prompts[index[0]], _shrunk(all_logits[index], _MASK_SIDE)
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
        depths = ndimage.distance_transform_edt(mask)
        depth = depths.max() / width
        contrast = _edge_contrast(mask, detail)
        is_clear = quality >= _LEAST_QUALITY and contrast > _LEAST_EDGE_CONTRAST + _CHANCE_CONTRAST / width
        if strict and not (is_clear and mask.mean() >= _LEAST_WIDTH**2 and depth >= _LEAST_DEPTH):
            continue
        cells = np.argwhere(mask.T)
        corners = np.array([cells.min(axis=0), cells.max(axis=0) + 1])
        box = Prompt(*view.window.places(corners / _MASK_SIDE).ravel())
        if prompt.is_click and not (box.left <= prompt.left <= box.right and box.top <= prompt.top <= box.bottom):
            continue
        area = mask.mean() * view.window.size.prod()
        # The network rates debris and half an organoid as highly as a whole one, so its rating counts little.
        merit = (quality * area) ** 0.3 * contrast**0.75 * depth**0.5 * np.exp(-0.3 * border / width)
        middle_cell = np.flip(ndimage.center_of_mass(depths))
        middle = view.window.places((middle_cell + 0.5) / _MASK_SIDE)
        yield Proposal(mask, box, Prompt(*middle, *middle), quality, float(merit))


def _edge_contrast(mask: NDArray[np.bool_], detail: NDArray[np.float32]) -> float:
    """The detail along a mask's edge, over that of its surroundings."""
    edge = ndimage.binary_dilation(mask) & ~ndimage.binary_erosion(mask, border_value=1)
    around = ndimage.binary_dilation(mask, iterations=6) & ~ndimage.binary_dilation(mask, iterations=2)
    return float(np.median(detail[edge]) / np.median(detail[around])) if around.any() else 0.0


def _distinct(proposals: Sequence[Proposal]) -> list[Proposal]:
    """The best proposals that stand apart from the better ones."""
    chosen: list[Proposal] = []
    for proposal in sorted(proposals, key=lambda proposal: -proposal.merit):
        if chosen and proposal.merit < _LEAST_SHARE_OF_BEST * chosen[0].merit:
            continue
        if _is_apart(proposal, chosen):
            chosen.append(proposal)
    return chosen


def _holds(whole: Proposal, part: Proposal) -> bool:
    """Whether `part` is only the core or the lumen of `whole`."""
    return whole.merit > _FAR_BETTER * part.merit and whole.mask[part.mask].mean() > 0.9


def _is_apart(proposal: Proposal, others: Sequence[Proposal]) -> bool:
    """Whether it is neither part of the others nor wrapped round one."""
    taken = sum(other.mask[proposal.mask].mean() for other in others)
    return taken < 0.35 and all(proposal.mask[other.mask].mean() < 0.6 for other in others)
