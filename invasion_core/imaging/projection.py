"""One sharp image from a stack whose objects are in focus at different depths."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from invasion_core.errors import InputError
from invasion_core.runtime.jit import inline, lean_kernel

Plane = NDArray[np.float32]

MOST_PIXELS = 2**27

_LEAST_SIDE = 16
# Squares of intensities are summed as float32.
_BRIGHTEST = 1e15
_REACH = 5
_WINDOW = 2 * _REACH + 1


def checked_stack(image: ArrayLike, name: str) -> NDArray[Any]:
    """A (Z, Y, X) stack that can be segmented, from that or a (Y, X) image. Messages call it `name`."""
    stack = np.asarray(image)
    if stack.ndim not in (2, 3) or stack.dtype.kind not in "buif" or stack.size == 0:
        raise InputError(f"{name} must be numbers of shape (Z, Y, X) or (Y, X), not {stack.dtype} of {stack.shape}")
    stack = stack.reshape(-1, *stack.shape[-2:])
    _, height, width = stack.shape
    if min(height, width) < _LEAST_SIDE or height * width > MOST_PIXELS:
        raise InputError(
            f"{name} is {width} x {height} pixels; it needs {_LEAST_SIDE} a side, and at most {MOST_PIXELS:,} in all"
        )
    if stack.dtype.kind == "f" and not (float(stack.min()) > -_BRIGHTEST and float(stack.max()) < _BRIGHTEST):
        raise InputError(f"{name} has pixels that are NaN, infinite or beyond {_BRIGHTEST:g}")
    return stack


def project(stack: NDArray[Any]) -> Plane:
    """Take each pixel of a (Z, Y, X) stack from its sharpest slice, the first on a tie.

    Sharpness is the 11 x 11 maximum of the Sobel magnitude of the 3 x 3 median.
    """
    out = stack[0].astype(np.float32, order="C")
    if len(stack) == 1:
        return out
    width = out.shape[1]
    plane, median = np.empty_like(out), np.empty_like(out)
    best, ring, rows = np.full(out.shape, -1.0), np.empty((_WINDOW, width)), np.zeros((2, width + 2 * _REACH))
    columns = np.empty((3, width + 2), np.float32)
    for values in stack:
        np.copyto(plane, values, "unsafe")
        _median(plane, columns, median)
        _keep_sharper(plane, median, columns, rows, ring, best, out)
    return out


def sharpest_slice(stack: NDArray[Any]) -> int:
    """The slice of a (Z, Y, X) stack whose rows change most steeply, after the 3 x 3 median."""
    steps = (np.diff(median_filter(values.astype(np.float32, order="C"))) for values in stack)
    return int(np.argmax([np.square(each).sum(dtype=np.float64) for each in steps]))


def median_filter(plane: Plane) -> Plane:
    """The 3 x 3 median, with the edge repeated."""
    out = np.empty_like(plane)
    _median(plane, np.empty((3, plane.shape[1] + 2), np.float32), out)
    return out


@inline
def _low(a: float, b: float) -> float:
    return a if a < b else b


@inline
def _high(a: float, b: float) -> float:
    return a if a > b else b


@inline
def _middle(a: float, b: float, c: float) -> float:
    return _high(_low(a, b), _low(_high(a, b), c))


@inline
def _repeat_ends(columns: Plane) -> None:
    for row in range(3):
        columns[row, 0], columns[row, -1] = columns[row, 1], columns[row, -2]


@lean_kernel
def _median(plane: Plane, columns: Plane, out: Plane) -> None:
    """With each column of three sorted, the median is the middle of the highest low, middle middle and lowest high."""
    height, width = plane.shape
    low, mid, high = columns[0], columns[1], columns[2]
    for y in range(height):
        above, here, below, result = plane[max(y - 1, 0)], plane[y], plane[min(y + 1, height - 1)], out[y]
        for x in range(width):
            a, b, c = above[x], here[x], below[x]
            low[x + 1], mid[x + 1], high[x + 1] = _low(_low(a, b), c), _middle(a, b, c), _high(_high(a, b), c)
        _repeat_ends(columns)
        for x in range(width):
            result[x] = _middle(
                _high(_high(low[x], low[x + 1]), low[x + 2]),
                _middle(mid[x], mid[x + 1], mid[x + 2]),
                _low(_low(high[x], high[x + 1]), high[x + 2]),
            )


@lean_kernel
def _keep_sharper(
    plane: Plane,
    median: Plane,
    columns: Plane,
    rows: NDArray[np.float64],
    ring: NDArray[np.float64],
    best: NDArray[np.float64],
    out: Plane,
) -> None:
    """Squared magnitudes are float64, in which those of 16-bit images are exact, and so are their ties.

    `ring` holds the last 11 rows' maxima along x. Scores are never negative, so zeros serve as padding.
    """
    height, width = plane.shape
    smooth, change, score, triple = columns[0], columns[1], rows[0], rows[1]
    for row in range(_WINDOW):
        for x in range(width):
            ring[row, x] = 0.0
    for y in range(height + _REACH):
        newest = ring[y % _WINDOW]
        if y < height:
            above, here, below = median[max(y - 1, 0)], median[y], median[min(y + 1, height - 1)]
            for x in range(width):
                smooth[x + 1], change[x + 1] = above[x] + here[x] + here[x] + below[x], below[x] - above[x]
            _repeat_ends(columns)
            for x in range(width):
                across = np.float64(smooth[x + 2] - smooth[x])
                down = np.float64(change[x] + change[x + 1] + change[x + 1] + change[x + 2])
                score[x + _REACH] = across * across + down * down
            for x in range(width + _WINDOW - 3):
                triple[x] = _high(_high(score[x], score[x + 1]), score[x + 2])
            for x in range(width):
                newest[x] = _high(_high(triple[x], triple[x + 3]), _high(triple[x + 6], triple[x + 8]))
        else:
            for x in range(width):
                newest[x] = 0.0
        if y >= _REACH:
            for x in range(width):
                highest = ring[0, x]
                for row in range(1, _WINDOW):
                    highest = _high(highest, ring[row, x])
                triple[x] = highest
            values, record, result = plane[y - _REACH], best[y - _REACH], out[y - _REACH]
            for x in range(width):
                value, kept, highest = values[x], result[x], triple[x]
                result[x] = value if highest > record[x] else kept
                record[x] = _high(highest, record[x])
