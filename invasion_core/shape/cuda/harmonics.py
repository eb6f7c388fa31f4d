"""From an outline's points to its score or its spectrum, with a warp."""

import math
from typing import Any, NamedTuple

from invasion_core import status
from invasion_core.shape.cuda.walk import Ring, vertex, wrapped
from invasion_core.shape.cuda.warp import LANES, device_function, formulas, sync, total
from invasion_core.shape.walk import Walk


class Tables(NamedTuple):
    """The cosine and the sine of 2 pi j / n_points, and the weight of each frequency."""

    cosines: Any
    sines: Any
    weights: Any


@device_function
def _point(ring: Ring, points: Any, resampled: bool, j: int) -> tuple[float, float]:
    if resampled:
        return points[2 * j], points[2 * j + 1]
    return vertex(ring, ring.start + j)


@device_function
def write_score(
    found: Walk,
    ring: Ring,
    points: Any,
    resampled: bool,
    count: int,
    lag: int,
    tables: Tables,
    out: Any,
    row: int,
    lane: int,
) -> int:
    """Lane 0 writes the measures of the `count` points, or vertices, to `out[:, row]`. Return the status."""
    energy = crosses = x_cosine = x_sine = y_cosine = y_sine = sum_x = sum_y = 0.0
    for j in range(lane, count, LANES):
        x, y = _point(ring, points, resampled, j)
        next_x, next_y = _point(ring, points, resampled, wrapped(j + 1, count))
        lagged_x, lagged_y = _point(ring, points, resampled, wrapped(j + lag, count)) if lag else (0.0, 0.0)
        if count == len(tables.cosines):
            cosine, sine = tables.cosines[j], tables.sines[j]
        else:
            cosine, sine = math.cos(2.0 * math.pi * j / count), math.sin(2.0 * math.pi * j / count)
        energy += (lagged_x - x) * (lagged_x - x) + (lagged_y - y) * (lagged_y - y)
        crosses += x * next_y - y * next_x
        x_cosine, x_sine = x_cosine + x * cosine, x_sine + x * sine
        y_cosine, y_sine = y_cosine + y * cosine, y_sine + y * sine
        sum_x, sum_y = sum_x + x, sum_y + y
    first_power = _squared_total(x_cosine, y_cosine, lane) + _squared_total(x_sine, y_sine, lane)
    if formulas.lacks_first_harmonic(first_power, found.perimeter, count):
        return status.DEGENERATE
    energy, twice_area = total(energy, lane), total(crosses, lane)
    if lag == 0:
        # A lane's points are all even or all odd.
        sign = -1.0 if lane % 2 else 1.0
        zeroth, nyquist = _squared_total(sum_x, sum_y, lane), _squared_total(sign * sum_x, sign * sum_y, lane)
        energy = formulas.unweighted_energy(energy, zeroth, nyquist, count)
    if formulas.clearly_encloses(found.twice_area, found.perimeter, found.width):
        offset_x, offset_y = found.moment_x / (3.0 * found.twice_area), found.moment_y / (3.0 * found.twice_area)
    else:
        offset_x, offset_y = total(sum_x, lane) / count, total(sum_y, lane) / count
    if lane == 0:
        gain, first_weight = formulas.weight_constants(lag, count)
        power = gain * energy / first_power - first_weight
        formulas.write_measures(out, row, power, twice_area, found.twice_area, found.perimeter, found.width)
        out[formulas.CENTROID_X, row] = found.origin_x + offset_x
        out[formulas.CENTROID_Y, row] = found.origin_y + offset_y
    return status.OK


@device_function
def _squared_total(x: float, y: float, lane: int) -> float:
    x, y = total(x, lane), total(y, lane)
    return x * x + y * y


@device_function
def write_spectrum(perimeter: float, points: Any, spare: Any, tables: Tables, out: Any, row: int, lane: int) -> int:
    """Write the weighted spectrum to `out[row]`, using up `points`. Return the status."""
    count = len(tables.cosines)
    bins = spare if _transform(points, spare, tables, lane) else points
    first_power = _power(bins, 1, count)
    if formulas.lacks_first_harmonic(first_power, perimeter, count):
        return status.DEGENERATE
    for k in range(lane, len(tables.weights), LANES):
        out[row, k] = tables.weights[k] * _power(bins, k, count) / first_power
    return status.OK


@device_function
def _power(bins: Any, k: int, count: int) -> float:
    """P_k, from the transform of x + iy."""
    up, down = 2 * k, 2 * wrapped(count - k, count)
    return 0.5 * (bins[up] ** 2 + bins[up + 1] ** 2 + bins[down] ** 2 + bins[down + 1] ** 2)


@device_function
def _transform(source: Any, target: Any, tables: Tables, lane: int) -> bool:
    """Stockham's FFT, for any length. Return whether the result ended up in `target`.

    Before each pass, `source` holds `stride` interleaved transforms.
    """
    count = len(tables.cosines)
    stride, swapped = count, False
    while stride > 1:
        radix = 4 if stride % 4 == 0 else 2
        while stride % radix:
            radix += 1
        stride //= radix
        for place in range(lane, count, LANES):
            offset = place % stride
            step = place - offset
            taken, angle, real, imaginary = step * radix % count + offset, 0, 0.0, 0.0
            for _ in range(radix):
                x, y, cosine, sine = (
                    source[2 * taken],
                    source[2 * taken + 1],
                    tables.cosines[angle],
                    tables.sines[angle],
                )
                real += x * cosine + y * sine
                imaginary += y * cosine - x * sine
                taken, angle = taken + stride, wrapped(angle + step, count)
            target[2 * place], target[2 * place + 1] = real, imaginary
        sync()
        source, target, swapped = target, source, not swapped
    return swapped
