"""From an outline's points to its score or its spectrum, with a warp."""

import math
from typing import Any, NamedTuple

import numpy as np

from invasion_core import status
from invasion_core.runtime.cuda import device_function, sync
from invasion_core.shape.cuda.walk import Points, Ring, at, put, vertex, wrapped
from invasion_core.shape.cuda.warp import formulas, onward, totals
from invasion_core.shape.walk import Walk


class Tables(NamedTuple):
    """The cosine and the sine of 2 pi j / n_points, and the weight of each frequency."""

    cosines: Any
    sines: Any
    weights: Any


class Curve(NamedTuple):
    """What is scored: `size` resampled points, or else as many of the ring's own vertices."""

    resampled: bool
    size: int
    points: Points
    ring: Ring


@device_function
def point(curve: Curve, j: int) -> tuple[float, float]:
    if curve.resampled:
        return at(curve.points.x, j), at(curve.points.y, j)
    return vertex(curve.ring, j)


@device_function
def write_score(
    found: Walk, curve: Curve, lag: int, constants: Any, tables: Tables, out: Any, row: int, lane: int
) -> int:
    """Lane 0 writes the measures to `out[:, row]`. `constants` are the `weight_constants`. Return the status."""
    count, reach = curve.size, wrapped(lag, curve.size)
    energy = crosses = x_cosine = x_sine = y_cosine = y_sine = sum_x = sum_y = 0.0
    j = lane
    while j < count:
        (x, y), (next_x, next_y) = point(curve, j), point(curve, wrapped(j + 1, count))
        lagged_x, lagged_y = point(curve, wrapped(j + reach, count)) if lag else (0.0, 0.0)
        if curve.resampled:
            cosine, sine = at(tables.cosines, j), at(tables.sines, j)
        else:
            cosine, sine = math.cos(2.0 * math.pi * j / count), math.sin(2.0 * math.pi * j / count)
        energy += (lagged_x - x) * (lagged_x - x) + (lagged_y - y) * (lagged_y - y)
        crosses += x * next_y - y * next_x
        x_cosine, x_sine = x_cosine + x * cosine, x_sine + x * sine
        y_cosine, y_sine = y_cosine + y * cosine, y_sine + y * sine
        sum_x, sum_y = sum_x + x, sum_y + y
        j = onward(j)
    x_cosine, x_sine, y_cosine, y_sine = totals(x_cosine, x_sine, y_cosine, y_sine, lane)
    first_power = x_cosine * x_cosine + x_sine * x_sine + y_cosine * y_cosine + y_sine * y_sine
    if formulas.lacks_first_harmonic(first_power, found.perimeter, count):
        return status.DEGENERATE
    energy, twice_area, total_x, total_y = totals(energy, crosses, sum_x, sum_y, lane)
    if lag == 0:
        # A lane's points are all even or all odd.
        sign = -1.0 if lane % 2 else 1.0
        odd_x, odd_y, _, _ = totals(sign * sum_x, sign * sum_y, 0.0, 0.0, lane)
        zeroth, nyquist = total_x * total_x + total_y * total_y, odd_x * odd_x + odd_y * odd_y
        energy = formulas.unweighted_energy(energy, zeroth, nyquist, count)
    if lane == 0:
        if formulas.clearly_encloses(found.twice_area, found.perimeter, found.width):
            total_x, total_y, weight = found.moment_x, found.moment_y, 1.0 / (3.0 * found.twice_area)
        else:
            weight = 1.0 / count
        gain, first_weight = constants if curve.resampled else formulas.weight_constants(lag, count)
        power = gain * energy / first_power - first_weight
        formulas.write_measures(out, row, power, twice_area, found.twice_area, found.perimeter, found.width)
        out[formulas.CENTROID_X, row] = found.origin_x + total_x * weight
        out[formulas.CENTROID_Y, row] = found.origin_y + total_y * weight
    return status.OK


@device_function
def write_spectrum(perimeter: float, points: Points, spare: Points, tables: Tables, out: Any, lane: int) -> int:
    """Write the weighted spectrum to `out`, using up `points`. Return the status."""
    count = np.int32(len(tables.cosines))
    _transform(points, spare, tables, lane)
    first_power = _power(points, 1, count)
    if formulas.lacks_first_harmonic(first_power, perimeter, count):
        return status.DEGENERATE
    scale = 1.0 / first_power
    k = lane
    while k < count // 2 + 1:
        out[np.uint32(k)] = at(tables.weights, k) * _power(points, k, count) * scale
        k = onward(k)
    return status.OK


@device_function
def _power(bins: Points, k: int, count: int) -> float:
    """P_k, from the transform of x + iy."""
    down = wrapped(count - k, count)
    up_x, up_y, down_x, down_y = at(bins.x, k), at(bins.y, k), at(bins.x, down), at(bins.y, down)
    return 0.5 * (up_x * up_x + up_y * up_y + down_x * down_x + down_y * down_y)


@device_function
def _transform(points: Points, spare: Points, tables: Tables, lane: int) -> None:
    """Stockham's FFT, for any length. The passes go from `points` to `spare` and back."""
    stride = np.int32(len(tables.cosines))
    while stride > 1:
        stride = _pass(points, spare, stride, tables, lane)
        stride = _pass(spare, points, stride, tables, lane)


@device_function
def _pass(source: Points, target: Points, stride: int, tables: Tables, lane: int) -> Any:
    """Merge `stride` interleaved transforms into fewer, and return how many. A single one is copied."""
    count = np.int32(len(tables.cosines))
    if stride % 4 == 0:
        radix = 4
        place = lane
        while place < count // 4:
            _butterfly(source, target, place, stride // 4, tables)
            place = onward(place)
    else:
        radix = min(stride, 2)
        while stride % radix:
            radix += 1
        place = lane
        while place < count:
            _sum_bin(source, target, place, stride // radix, radix, tables)
            place = onward(place)
    sync()
    return np.int32(np.uint32(stride) // np.uint32(radix))


@device_function
def _turned(source: Points, j: int, angle: int, tables: Tables) -> tuple[float, float]:
    x, y, cosine, sine = at(source.x, j), at(source.y, j), at(tables.cosines, angle), at(tables.sines, angle)
    return x * cosine + y * sine, y * cosine - x * sine


@device_function
def _butterfly(source: Points, target: Points, place: int, stride: int, tables: Tables) -> None:
    """The four bins that lie a quarter of the length apart."""
    offset = np.int64(np.uint32(place) % np.uint32(stride))
    step, quarter = place - offset, len(tables.cosines) // 4
    taken = 4 * step + offset
    a_x, a_y = at(source.x, taken), at(source.y, taken)
    b_x, b_y = _turned(source, taken + stride, step, tables)
    c_x, c_y = _turned(source, taken + 2 * stride, 2 * step, tables)
    d_x, d_y = _turned(source, taken + 3 * stride, 3 * step, tables)
    put(target, place, a_x + c_x + (b_x + d_x), a_y + c_y + (b_y + d_y))
    put(target, place + quarter, a_x - c_x + (b_y - d_y), a_y - c_y - (b_x - d_x))
    put(target, place + 2 * quarter, a_x + c_x - (b_x + d_x), a_y + c_y - (b_y + d_y))
    put(target, place + 3 * quarter, a_x - c_x - (b_y - d_y), a_y - c_y + (b_x - d_x))


@device_function
def _sum_bin(source: Points, target: Points, place: int, stride: int, radix: int, tables: Tables) -> None:
    count, offset = len(tables.cosines), place % stride
    step = place - offset
    taken, angle, real, imaginary = step * radix % count + offset, 0, 0.0, 0.0
    for _ in range(radix):
        x, y = _turned(source, taken, angle, tables)
        real, imaginary, taken, angle = real + x, imaginary + y, taken + stride, wrapped(angle + step, count)
    put(target, place, real, imaginary)
