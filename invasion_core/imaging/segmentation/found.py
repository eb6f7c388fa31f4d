"""What every segmenter takes and gives. Coordinates are (x, y) in pixels, from the image's top left corner."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from invasion_core.errors import InputError, require

Picture = NDArray[np.float32]
"""(height, width), from 0 to 1."""

FINEST_RIPPLE = 0.8
"""In pixels. Networks enlarge small organoids, and finer ripples in their edges would inflate the score."""
BOXED_EDGE_LOGIT = -0.5
"""A box shows how far faint protrusions reach, so less evidence keeps them joined to the body."""

# Hot pixels and dust should not set the contrast.
_CLIPPED_PERCENT = 0.1


class Prompt(NamedTuple):
    """A box round one organoid. A box of no size is a click."""

    left: float
    top: float
    right: float
    bottom: float

    @property
    def is_click(self) -> bool:
        return self.left == self.right and self.top == self.bottom

    @property
    def size(self) -> NDArray[np.float64]:
        return np.array([self.right - self.left, self.bottom - self.top], np.float64)

    @property
    def length(self) -> float:
        return float(self.size.max())

    @property
    def centre(self) -> NDArray[np.float64]:
        return np.reshape(self, (2, 2)).mean(axis=0)

    def places(self, shares: ArrayLike) -> NDArray[np.float64]:
        """Points (..., 2) in the image, from shares of this box's width and height."""
        return np.asarray(shares) * self.size + (self.left, self.top)

    def shares(self, places: ArrayLike) -> NDArray[np.float64]:
        """The reverse of `places`."""
        return np.subtract(places, (self.left, self.top)) / self.size

    def crop(self, picture: Picture) -> Picture:
        """The part of a picture in this box, which is in whole pixels."""
        return picture[int(self.top) : int(self.bottom), int(self.left) : int(self.right)]


class Found(NamedTuple):
    outline: NDArray[np.float64]
    """(vertices, 2). It has no vertices if a prompt led to nothing."""
    confidence: float
    """From 0 to 1."""


class Segmenter(Protocol):
    def find(self, picture: Picture, prompts: Sequence[Prompt] | None = None) -> list[Found]:
        """Every organoid in the picture, the surest first, or one for each prompt, in their order."""
        ...


def as_picture(plane: NDArray[Any]) -> Picture:
    """Stretch a grey image's contrast, so that bit depth and exposure do not matter."""
    if not np.isfinite(plane).all():
        raise InputError("the image has pixels that are not finite numbers")
    grey = plane.astype(np.float32)
    black, white = np.percentile(grey, [_CLIPPED_PERCENT, 100 - _CLIPPED_PERCENT])
    if black == white:
        black, white = grey.min(), grey.max()
    return np.clip((grey - black) / (white - black or 1), 0, 1).astype(np.float32)


def outline_of(logits: NDArray[np.floating[Any]], covered: Prompt) -> NDArray[np.float64]:
    """The edge of the largest piece where `logits` are above 0, to a fraction of a pixel.

    `covered` is the part of the image that the grid of logits spans.
    """
    measure = require("skimage.measure", "formats")
    # Mirrored, so that a piece that reaches the edge of the grid closes on that edge.
    padded = np.pad(logits, 1, mode="edge")
    padded[[0, -1], :] = -np.abs(padded[[0, -1], :])
    padded[:, [0, -1]] = -np.abs(padded[:, [0, -1]])
    rings = [ring[:-1, ::-1] - 0.5 for ring in measure.find_contours(padded, 0.0) if len(ring) > 3]
    if not rings:
        return np.empty((0, 2))
    return covered.places(max(rings, key=_twice_area) / logits.shape[::-1])


def _twice_area(ring: NDArray[np.float64]) -> float:
    x, y = ring.T
    return float(abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)))
