"""The scalar formulas and status rules of the score, apart from how their sums are computed."""

import math
from typing import Any

import numpy as np

from invasion_core import status
from invasion_core.runtime.jit import inline

MEASURES = (
    "spectral_power",
    "area",
    "polygon_area",
    "perimeter",
    "effective_diameter",
    "form_factor",
    "centroid_x",
    "centroid_y",
)
POWER, AREA, POLYGON_AREA, PERIMETER, DIAMETER, FORM_FACTOR, CENTROID_X, CENTROID_Y = range(len(MEASURES))

# The largest of `options.WEIGHT_LAGS`.
LONGEST_LAG = 4

# Centroids need the cube of a length, which must neither overflow nor underflow.
_SHORTEST, _LONGEST = 1e-90, 1e90
_NOISE = 1e-12


@inline
def of_row(values: Any, row: int) -> float:
    """From an array with a value per row, or one for all rows."""
    return values[min(row, len(values) - 1)]


@inline
def count_status(n_vertices: int) -> int:
    if n_vertices == 0:
        return status.EMPTY
    if n_vertices < 3:
        return status.TOO_FEW_VERTICES
    return status.TOO_MANY_VERTICES if n_vertices > status.MAX_VERTICES else status.OK


@inline
def rounding_width(epsilon: float, origin_x: float, origin_y: float, perimeter: float) -> float:
    """How far from a line the rounding of its coordinates can have put a vertex."""
    return 2.0 * epsilon * (abs(origin_x) + abs(origin_y) + perimeter) + _NOISE * perimeter


@inline
def clearly_encloses(twice_area: float, perimeter: float, width: float) -> bool:
    """Whether an outline is sound beyond doubt. Otherwise `doubtful_status` decides."""
    return _SHORTEST < perimeter < _LONGEST and abs(twice_area) > 2.0 * perimeter * width


@inline
def doubtful_status(
    x: Any, y: Any, start: int, stop: int, scale_x: float, scale_y: float, perimeter: float, width: float
) -> int:
    """Tell a faulty outline from a sound one whose loops cancel, such as a bow-tie."""
    origin_x, origin_y = np.float64(x[stop - 1]), np.float64(y[stop - 1])
    far_x = far_y = reach = 0.0
    for i in range(start, stop):
        if not (math.isfinite(np.float64(x[i])) and math.isfinite(np.float64(y[i]))):
            return status.NON_FINITE
        dx, dy = (x[i] - origin_x) * scale_x, (y[i] - origin_y) * scale_y
        if abs(dx) + abs(dy) > reach:
            far_x, far_y, reach = dx, dy, abs(dx) + abs(dy)
    if reach > 0.0 and not _SHORTEST < perimeter < _LONGEST:
        return status.OUT_OF_RANGE
    for i in range(start, stop):
        if abs((x[i] - origin_x) * scale_x * far_y - (y[i] - origin_y) * scale_y * far_x) > width * reach:
            return status.OK
    return status.COLLINEAR


@inline
def lacks_first_harmonic(first_power: float, perimeter: float, n_points: int) -> bool:
    """Whether the score would divide by rounding noise, as for a ring traced twice."""
    return not first_power > 1e-18 * (perimeter * n_points) ** 2


@inline
def weight_constants(lag: int, n_points: int) -> tuple[float, float]:
    """`gain` and W_1 such that the score is gain * energy / P_1 - W_1, by Parseval's theorem.

    `energy` is the sum of squared differences at `lag`. With lag 0, see `unweighted_energy`.
    """
    if lag == 0:
        return n_points / 2.0, 1.0
    scale = (n_points / (math.pi * lag)) ** 2
    return scale * n_points / 8.0, scale * math.sin(math.pi * lag / n_points) ** 2


@inline
def unweighted_energy(squares: float, zeroth_power: float, nyquist_power: float, n_points: int) -> float:
    """The sum of squares about the mean, with the unpaired bin M/2 (if M is even) counted in full."""
    return squares + ((nyquist_power if n_points % 2 == 0 else 0.0) - zeroth_power) / n_points


@inline
def _area(twice_area: float, perimeter: float) -> float:
    """Where loops cancel, what is left depends on the order of the sum, and its root would be far from 0."""
    return 0.5 * abs(twice_area) if abs(twice_area) > 1e-14 * perimeter * perimeter else 0.0


@inline
def write_measures(
    out: Any,
    row: Any,
    power: float,
    twice_area: float,
    twice_polygon_area: float,
    perimeter: float,
    width: float,
) -> None:
    """Fill in all measures but the centroid. NaN becomes null."""
    area = _area(twice_area, perimeter)
    # The subtraction in the score cancels near a circle.
    out[POWER, row] = max(power, 0.0)
    out[AREA, row] = area
    out[POLYGON_AREA, row] = _area(twice_polygon_area, perimeter)
    out[PERIMETER, row] = perimeter
    out[DIAMETER, row] = math.sqrt(area * (4.0 / math.pi))
    encloses = clearly_encloses(twice_area, perimeter, width)
    out[FORM_FACTOR, row] = perimeter * perimeter / (4.0 * math.pi * area) if encloses else math.nan
