"""Smoothing every outline by one true length, so that scores do not depend on pixels or on how it was traced."""

import math

import numpy as np
from numpy.typing import NDArray

from invasion_core import status
from invasion_core.contours import NO_ATTRIBUTES, Contours, offsets_of
from invasion_core.runtime.jit import exact_kernel, frozen

Floats = NDArray[np.float64]

# A staircase is longer than the curve that it follows, so length is measured afresh after each of several passes.
_PASSES = 8
_LEAST_POINTS, _MOST_POINTS = 64, 65_536
_REACH = 4


def blurred(part: Contours, codes: NDArray[np.uint8], scales: tuple[Floats, Floats], sigma: float) -> Contours:
    """Run a Gaussian along each outline, keeping its area. `sigma` and the result are in the units of `scales`.

    A row whose code is not OK comes back empty, with that code.
    """
    rows = np.flatnonzero(codes == status.OK)
    chosen = part.take(rows)
    scale_x, scale_y = (np.broadcast_to(scale, len(part))[rows] for scale in scales)
    x = frozen(chosen.x * scale_x.repeat(chosen.n_vertices), np.float64)
    y = frozen(chosen.y * scale_y.repeat(chosen.n_vertices), np.float64)
    offsets = frozen(chosen.offsets, np.int64)
    steps = _lengths(x, y, offsets) * math.sqrt(_PASSES) / sigma
    counts = np.zeros(len(part), np.int64)
    counts[rows] = np.ceil(steps).clip(_LEAST_POINTS, _MOST_POINTS)
    out_x, out_y = np.empty((2, counts.sum()))
    _blur_rows(x, y, offsets, sigma, offsets_of(counts[rows]), out_x, out_y)
    return Contours(out_x, out_y, offsets_of(counts), NO_ATTRIBUTES, codes)


@exact_kernel
def _lengths(x: Floats, y: Floats, offsets: NDArray[np.int64]) -> Floats:
    lengths = np.empty(len(offsets) - 1)
    for row in range(len(lengths)):
        lengths[row] = _length(x[offsets[row] : offsets[row + 1]], y[offsets[row] : offsets[row + 1]])
    return lengths


@exact_kernel
def _length(x: Floats, y: Floats) -> float:
    total = 0.0
    for i in range(len(x)):
        total += math.sqrt((x[i] - x[i - 1]) ** 2 + (y[i] - y[i - 1]) ** 2)
    return total


@exact_kernel
def _area(x: Floats, y: Floats) -> float:
    total = 0.0
    for i in range(len(x)):
        total += (x[i - 1] - x[0]) * (y[i] - y[0]) - (x[i] - x[0]) * (y[i - 1] - y[0])
    return 0.5 * total


@exact_kernel
def _blur_rows(
    x: Floats,
    y: Floats,
    offsets: NDArray[np.int64],
    sigma: float,
    out_offsets: NDArray[np.int64],
    out_x: Floats,
    out_y: Floats,
) -> None:
    for row in range(len(offsets) - 1):
        given_x, given_y = x[offsets[row] : offsets[row + 1]], y[offsets[row] : offsets[row + 1]]
        new_x, new_y = out_x[out_offsets[row] : out_offsets[row + 1]], out_y[out_offsets[row] : out_offsets[row + 1]]
        even_x, even_y = np.empty(len(new_x)), np.empty(len(new_x))
        length = _stretch_means(given_x, given_y, even_x, even_y)
        # Any wider, and a tiny outline would shrink to rounding noise.
        width = min(sigma, length / 8) / math.sqrt(_PASSES)
        for done in range(_PASSES):
            if done:
                length = _stretch_means(new_x, new_y, even_x, even_y)
            _gaussian(even_x, width * len(new_x) / length, new_x)
            _gaussian(even_y, width * len(new_x) / length, new_y)
        kept = _area(new_x, new_y) / _area(given_x, given_y)
        # Where loops cancel, the area says nothing of size.
        if 0.01 < kept < 4.0:
            _enlarge(new_x, 1.0 / math.sqrt(kept))
            _enlarge(new_y, 1.0 / math.sqrt(kept))


@exact_kernel
def _stretch_means(x: Floats, y: Floats, out_x: Floats, out_y: Floats) -> float:
    """The mean position of each of equal stretches of a ring, and the ring's length."""
    length = _length(x, y)
    stretch, place, filled, sum_x, sum_y = length / len(out_x), 0, 0.0, 0.0, 0.0
    for i in range(len(x)):
        dx, dy = x[i] - x[i - 1], y[i] - y[i - 1]
        edge, done = math.sqrt(dx * dx + dy * dy), 0.0
        while done < edge:
            closes = place < len(out_x) - 1 and edge - done >= stretch - filled
            step = stretch - filled if closes else edge - done
            middle = (done + 0.5 * step) / edge
            sum_x += step * (x[i - 1] + dx * middle)
            sum_y += step * (y[i - 1] + dy * middle)
            done, filled = done + step, filled + step
            if not closes:
                break
            out_x[place], out_y[place] = sum_x / stretch, sum_y / stretch
            place, filled, sum_x, sum_y = place + 1, 0.0, 0.0, 0.0
    out_x[place], out_y[place] = sum_x / filled, sum_y / filled
    return length


@exact_kernel
def _gaussian(values: Floats, width: float, out: Floats) -> None:
    """Round a ring, with `width` in steps. Joining points by lines and taking means have blurred already."""
    variance = max(width * width - 0.25, 0.01)
    count, total = len(values), 1.0
    for i in range(count):
        out[i] = values[i]
    for distance in range(1, int(_REACH * math.sqrt(variance)) + 2):
        weight = math.exp(-0.5 * distance * distance / variance)
        total += 2.0 * weight
        for i in range(count):
            out[i] += weight * (values[i - distance] + values[i + distance - count])
    for i in range(count):
        out[i] /= total


@exact_kernel
def _enlarge(values: Floats, factor: float) -> None:
    centre = values.sum() / len(values)
    for i in range(len(values)):
        values[i] = centre + (values[i] - centre) * factor
