"""The fused score: one pass over the vertices and one over the points, with no FFT."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from invasion_core import status
from invasion_core.contours import Contours
from invasion_core.runtime import simd
from invasion_core.runtime.jit import aligned_zeros, inline, lean_kernel
from invasion_core.runtime.simd import WIDTH
from invasion_core.shape import formulas
from invasion_core.shape.blocks import Outcomes, run_blocks
from invasion_core.shape.options import ShapeOptions
from invasion_core.shape.walk import Outlines, Scratch, place_points, walk


def score_on_cpu(
    parts: Sequence[Contours], options: ShapeOptions, threads: int | None
) -> tuple[NDArray[np.float64], Outcomes]:
    """A row for each of `formulas.MEASURES`, with NaN for the outlines that have no score."""
    measures = np.empty((len(formulas.MEASURES), sum(map(len, parts))))

    def run(outlines: Outlines, scratch: Scratch, codes: NDArray[np.uint8], rows: slice) -> None:
        cosines, sines = aligned_zeros(len(scratch.x)), aligned_zeros(len(scratch.x))
        settings = options.n_points, options.lag, options.resample
        score_rows(outlines, scratch, cosines, sines, *settings, codes, measures, rows.start)

    outcomes = run_blocks(parts, options, run, threads, measures)
    if outcomes.codes.any():
        measures[:, outcomes.codes != status.OK] = np.nan
    return measures, outcomes


@inline
def _fill_first_harmonic(cosines: NDArray[np.float64], sines: NDArray[np.float64], n_points: int) -> None:
    for j in range(n_points):
        angle = 2.0 * math.pi * j / n_points
        cosines[j], sines[j] = math.cos(angle), math.sin(angle)


@inline
def _point_sums(
    x: NDArray[np.float64], y: NDArray[np.float64], n_points: int, lag: int, cosines: Any, sines: Any
) -> tuple[float, float, float]:
    """The squared differences at `lag`, the power P_1, and twice the signed area."""
    for j in range(formulas.LONGEST_LAG):
        x[np.uint64(n_points + j)], y[np.uint64(n_points + j)] = x[j], y[j]
    energy = crosses = x_cosine = x_sine = y_cosine = y_sine = simd.splat(0.0)
    earlier_x, earlier_y = simd.splat(x[np.uint64(n_points - 1)]), simd.splat(y[np.uint64(n_points - 1)])
    for j in range(0, n_points, WIDTH):
        left = n_points - j
        here_x, here_y = simd.load_some(x, j, left, 0.0), simd.load_some(y, j, left, 0.0)
        dx = simd.load_some(x, j + lag, left, 0.0) - here_x
        dy = simd.load_some(y, j + lag, left, 0.0) - here_y
        energy += dx * dx + dy * dy
        crosses += simd.predecessors(earlier_x, here_x) * here_y - simd.predecessors(earlier_y, here_y) * here_x
        earlier_x, earlier_y = here_x, here_y
        cosine, sine = simd.load(cosines, j), simd.load(sines, j)
        x_cosine += here_x * cosine
        x_sine += here_x * sine
        y_cosine += here_y * cosine
        y_sine += here_y * sine
    a, b, c, d = simd.total(x_cosine), simd.total(x_sine), simd.total(y_cosine), simd.total(y_sine)
    return simd.total(energy), a * a + b * b + c * c + d * d, simd.total(crosses)


@inline
def _level_sums(values: NDArray[np.float64], n_points: int, signs: Any) -> tuple[float, float, float]:
    """The sum, the alternating sum and the sum of squares."""
    plain = squares = simd.splat(0.0)
    for j in range(0, n_points, WIDTH):
        lanes = simd.load_some(values, j, n_points - j, 0.0)
        plain += lanes
        squares += lanes * lanes
    return simd.total(plain), simd.total(plain * signs), simd.total(squares)


_ALTERNATING = np.resize([1.0, -1.0], WIDTH)


@lean_kernel
def score_rows(
    outlines: Outlines,
    scratch: Scratch,
    cosines: NDArray[np.float64],
    sines: NDArray[np.float64],
    n_points: int,
    lag: int,
    resample: bool,
    codes: NDArray[np.uint8],
    out: NDArray[np.float64],
    first_row: int,
) -> None:
    """Write the measures of each outline that has a score to `out[:, first_row + row]`."""
    prepared_for, gain, first_weight = 0, 0.0, 0.0
    for row in range(len(codes)):
        if codes[row] != status.OK:
            continue
        found = walk(outlines, row, scratch)
        codes[row] = found.status
        if found.status != status.OK:
            continue
        count = place_points(outlines, row, found.perimeter, n_points, resample, scratch)
        if count != prepared_for:
            prepared_for = count
            gain, first_weight = formulas.weight_constants(lag, count)
            _fill_first_harmonic(cosines, sines, count)
        energy, first_power, twice_area = _point_sums(scratch.x, scratch.y, count, lag, cosines, sines)
        if formulas.lacks_first_harmonic(first_power, found.perimeter, count):
            codes[row] = status.DEGENERATE
            continue
        offset_x = found.moment_x / (3.0 * found.twice_area)
        offset_y = found.moment_y / (3.0 * found.twice_area)
        encloses = formulas.clearly_encloses(found.twice_area, found.perimeter, found.width)
        if lag == 0 or not encloses:
            signs = simd.load(_ALTERNATING, 0)
            sum_x, nyquist_x, squares_x = _level_sums(scratch.x, count, signs)
            sum_y, nyquist_y, squares_y = _level_sums(scratch.y, count, signs)
            if lag == 0:
                zeroth, nyquist = sum_x * sum_x + sum_y * sum_y, nyquist_x * nyquist_x + nyquist_y * nyquist_y
                energy = formulas.unweighted_energy(squares_x + squares_y, zeroth, nyquist, count)
            if not encloses:
                offset_x, offset_y = sum_x / count, sum_y / count
        power, place = gain * energy / first_power - first_weight, np.uint64(first_row + row)
        formulas.write_measures(out, place, power, twice_area, found.twice_area, found.perimeter, found.width)
        out[formulas.CENTROID_X, place] = found.origin_x + offset_x
        out[formulas.CENTROID_Y, place] = found.origin_y + offset_y
