"""Black-and-white masks whose edges turned grey through resizing, blurring or JPEG compression."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from invasion_core.errors import InputError
from invasion_core.imaging.runs import Runs, encode, stack_bands

_WHITES, _LEAST_WHITE = (255, 65_535), 64
_TOLERANCE = 0.01
"""The share of white by which JPEG shifts a flat area."""
_WIDEST_EDGE, _WIDEST_RIPPLE = 2.5, 8
"""Mid-grey and grey pixels for each pixel's length of outline."""
_MOST_ENLARGEMENT = 2.5
"""How much wider both may be where the dark is exactly 0 and the grey has no texture, as in an enlarged mask."""


class Tally(NamedTuple):
    """Values, which may repeat, and how many pixels each adds."""

    values: NDArray[Any]
    n_pixels: NDArray[np.int64]

    def count_pixels(self, chosen: NDArray[np.bool_]) -> int:
        return int(self.n_pixels.sum(where=chosen))


class _Counts(NamedTuple):
    pixels: int
    zero: int
    grey: int
    mid_grey: int
    sloping: int
    """Grey, and beside a brighter pixel."""
    white: int
    bright: int
    """Over half of white."""
    outline: int


def sharpen(planes: Sequence[Runs]) -> tuple[Sequence[Runs], float | None]:
    """Cut grey edges halfway between black and white, which keeps the area. Also gives that threshold, if it did."""
    white = max(runs.values.max().item() for runs in planes)
    if not may_be_soft(planes, white):
        return planes, None
    n = _Counts(*np.sum([_count(band, white) for runs in planes for band in runs.pixels()], axis=0))
    # Labels and classes are flat, so few of their pixels have a brighter neighbour. Photographs are mostly grey.
    if n.sloping < n.grey / 2 or n.grey > n.pixels / 2:
        return planes, None
    dark = n.pixels - n.grey - n.white
    room = n.outline * (_MOST_ENLARGEMENT if n.zero >= 0.9 * dark and n.sloping >= 0.99 * n.grey else 1)
    if n.white < n.bright / 2 or n.mid_grey > _WIDEST_EDGE * room or n.grey > _WIDEST_RIPPLE * room:
        raise InputError(
            "this looks like a photograph or a blurred mask: it has wide grey areas. Threshold or segment it first"
        )
    return [_above(runs, white / 2) for runs in planes], white / 2


def may_be_soft(planes: Sequence[Runs | Tally], white: float) -> bool:
    """Whether the values alone leave room for grey edges. `white` is the highest."""
    if not _LEAST_WHITE <= white < np.inf or not (white in _WHITES or _is_commonest(planes, white)):
        return False
    return any(_is_grey(runs.values, white).any() for runs in planes)


def _is_commonest(planes: Sequence[Runs | Tally], white: float) -> bool:
    """Whether most bright pixels have this value. This spares a mask of many labels the look at each pixel."""
    n_white = sum(runs.count_pixels(runs.values == white) for runs in planes)
    return 2 * n_white > sum(runs.count_pixels(runs.values > white / 2) for runs in planes)


def _is_grey(values: NDArray[Any], white: float, margin: float = _TOLERANCE) -> NDArray[np.bool_]:
    return (values > margin * white) & (values < (1 - margin) * white)


def _above(runs: Runs, threshold: float) -> Runs:
    return stack_bands([encode((band > threshold).view(np.uint8)) for band in runs.pixels()])


def _count(plane: NDArray[Any], white: float) -> _Counts:
    grey, bright, padded = _is_grey(plane, white), plane > white / 2, np.pad(plane, 1)
    below_neighbour = np.zeros(plane.shape, np.bool_)
    for neighbour in (padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]):
        below_neighbour |= neighbour > plane
    return _Counts(
        pixels=plane.size,
        zero=(plane == 0).sum(),
        grey=grey.sum(),
        mid_grey=_is_grey(plane, white, margin=0.1).sum(),
        sloping=(grey & below_neighbour).sum(),
        white=(bright & ~grey).sum(),
        bright=bright.sum(),
        outline=np.diff(bright, axis=0).sum() + np.diff(bright, axis=1).sum(),
    )
