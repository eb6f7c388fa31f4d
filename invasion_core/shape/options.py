"""The settings that `score`, `resample` and `spectrum` share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from invasion_core.errors import ParameterError, whole_number
from invasion_core.shape.formulas import WEIGHT_LAGS

PixelSize = float | Sequence[float]

LEAST_POINTS, MOST_POINTS = 4, 65_536


@dataclass(frozen=True)
class ShapeOptions:
    n_points: int
    weights: str
    pixel_size: tuple[float, float]
    resample: bool

    @classmethod
    def checked(cls, n_points: int, weights: str, pixel_size: PixelSize, resample: bool) -> Self:
        if weights not in WEIGHT_LAGS:
            raise ParameterError(f"weights must be one of {', '.join(WEIGHT_LAGS)}, not {weights!r}")
        n_points = whole_number("the number of points", n_points, LEAST_POINTS, MOST_POINTS)
        return cls(n_points, str(weights), _checked_pixel_size(pixel_size), bool(resample))

    @property
    def lag(self) -> int:
        return WEIGHT_LAGS[self.weights]


def _checked_pixel_size(pixel_size: PixelSize) -> tuple[float, float]:
    sizes = np.asarray(pixel_size)
    if sizes.shape not in ((), (2,)) or sizes.dtype.kind not in "fiu" or not ((sizes > 0) & (sizes < np.inf)).all():
        raise ParameterError(f"the pixel size must be a positive number, or one each for x and y: {pixel_size!r}")
    return float(sizes.flat[0]), float(sizes.flat[-1])
