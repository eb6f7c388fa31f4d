"""Taking the staircase out of pixel traces, in vector registers. `traces` has the method and its rules."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from invasion_core import status
from invasion_core.runtime import simd
from invasion_core.runtime.jit import frozen, inline, lean_kernel
from invasion_core.runtime.simd import WIDTH
from invasion_core.shape import formulas, traces
from invasion_core.shape.calibration import scales_of_rows
from invasion_core.shape.walk import (
    PREFETCH_AHEAD,
    Outlines,
    Scratch,
    empty_tally,
    find_segments,
    fits_trace,
    has_pixel_edges,
    rise,
    tally_edges,
)

# Smoothed vertices made before they are scored: few enough to stay in the cache.
_VERTICES_AT_A_TIME = 2 * traces.MOST_STRETCHES
_WRAP = -(-(traces.LONGEST_REACH + 1) // WIDTH) * WIDTH


class Smoothed(NamedTuple):
    """The traces of a block. Its other rows are empty, with the code ELSEWHERE."""

    x: NDArray[np.float64]
    y: NDArray[np.float64]
    offsets: NDArray[np.int64]
    codes: NDArray[np.uint8]
    given: NDArray[np.float64]  # the measures of `traces.GIVEN`

    @classmethod
    def allocate(cls, n_rows: int) -> "Smoothed":
        x, y = np.empty((2, _VERTICES_AT_A_TIME))
        given = np.empty((len(traces.GIVEN), n_rows))
        return cls(x, y, np.zeros(n_rows + 1, np.int64), np.empty(n_rows, np.uint8), given)


class _Sums(NamedTuple):
    is_trace: bool
    length: float
    twice_area: float
    moments: tuple[float, float]


def smoothed_batches(
    outlines: Outlines, codes: NDArray[np.uint8], sigma: float, least_room: int, out: Smoothed
) -> Iterator[tuple[Outlines, Scratch, slice]]:
    """Smooth the SUSPECTED and DECLARED rows that are traces. Each batch of rows overwrites the one before.

    `least_room` covers the vertices of any outline, and the points that the caller will place on it.
    """
    x, y, start, needed, room = frozen(out.x), frozen(out.y), 0, 512, 0
    while start < len(codes):
        if needed > room:
            room = max(2 * needed, least_room)
            scratch = Scratch.allocate(room, room + 2 * _WRAP)
        stop, needed = _smooth_rows(outlines, scratch, room, sigma, codes, start, out)
        if stop > start:
            scales = scales_of_rows((outlines.scale_x, outlines.scale_y), start, stop)
            yield (
                Outlines(x, y, out.offsets[start : stop + 1], *scales, traces.SMOOTHED_EPSILON, False),
                scratch,
                slice(start, stop),
            )
        start = stop


@lean_kernel
def _smooth_rows(
    outlines: Outlines, scratch: Scratch, room: int, sigma: float, codes: NDArray[np.uint8], first: int, out: Smoothed
) -> tuple[int, int]:
    """Go on until `out` is full or `scratch` too small. Return that row, and the room that it needs."""
    x, y, filled = outlines.x, outlines.y, 0
    out.offsets[first] = 0
    simd.store(scratch.lines, WIDTH, simd.splat(0.0))
    for row in range(first, len(codes)):
        out.codes[row], out.offsets[row + 1] = traces.ELSEWHERE, filled
        start, end = outlines.offsets[row], outlines.offsets[row + 1]
        if codes[row] < traces.SUSPECTED or formulas.count_status(end - start) != status.OK:
            continue
        stop = traces.stop_at_corner(x, y, start, end)
        origin_x, origin_y = x[stop - 1] * 1.0, y[stop - 1] * 1.0
        sums = _measure_edges(x, y, start, stop, scratch)
        if codes[row] == traces.SUSPECTED and not (
            sums.is_trace if stop == end else has_pixel_edges(x, y, start, end, end - start)
        ):
            continue
        if not traces.has_area(sums.twice_area, sums.length, origin_x, origin_y, outlines.epsilon):
            continue
        count = traces.count_stretches(sums.length, sigma)
        if count > room or filled + count > len(out.x):
            return row, count
        reach, falloff = traces.gaussian(sums.length, sigma, count)
        total_x, total_y = _accumulate(y, start, stop - start, count / sums.length, scratch)
        find_segments(stop - start, count, scratch)
        _stretch_means(count, sums.length, total_x, total_y, scratch)
        twice_area, total_weight = _blur(scratch, count, reach, falloff, out, filled)
        scale = traces.restoring_scale(sums.twice_area, twice_area / (total_weight * total_weight))
        if scale == 0.0:
            continue
        shift_x = origin_x + 0.5 * total_x / sums.length * (1.0 - scale)
        shift_y = origin_y + 0.5 * total_y / sums.length * (1.0 - scale)
        for j in range(filled, filled + count, WIDTH):
            simd.store(out.x, j, simd.load(out.x, j) * (scale / total_weight) + shift_x)
            simd.store(out.y, j, simd.load(out.y, j) * (scale / total_weight) + shift_y)
        filled += count
        out.codes[row], out.offsets[row + 1] = status.OK, filled
        sizes = formulas.of_row(outlines.scale_x, row), formulas.of_row(outlines.scale_y, row)
        given = traces.given_measures(sums.twice_area, sums.moments, (origin_x, origin_y), *sizes)
        out.given[0, row], out.given[1, row], out.given[2, row] = given
    return len(codes), 0


@inline
def _measure_edges(x: Any, y: Any, start: int, stop: int, scratch: Scratch) -> _Sums:
    """Leave in `scratch` each vertex, and its edge's length and twice the integrals of x and y along it."""
    last_x, last_y, tally = x[stop - 1] * 1.0, y[stop - 1] * 1.0, empty_tally()
    earlier_x = earlier_y = lengths = crosses = moment_x = moment_y = simd.splat(0.0)
    for i in range(0, stop - start, WIDTH):
        simd.prefetch(x, start + i + max(stop - start, PREFETCH_AHEAD))
        here_x = simd.load_some(x, start + i, stop - start - i, last_x)
        here_y = simd.load_some(y, start + i, stop - start - i, last_y)
        to_x, to_y = here_x - last_x, here_y - last_y
        from_x, from_y = simd.predecessors(earlier_x, to_x), simd.predecessors(earlier_y, to_y)
        dx, dy = simd.magnitude(to_x - from_x), simd.magnitude(to_y - from_y)
        earlier_x, earlier_y, tally = to_x, to_y, tally_edges(tally, here_x, here_y, dx, dy)
        steps, cross = simd.larger(dx, dy), from_x * to_y - from_y * to_x
        lengths += steps
        crosses += cross
        moment_x += (from_x + to_x) * cross
        moment_y += (from_y + to_y) * cross
        simd.store(scratch.arcs, WIDTH + i, steps)
        simd.store_pairs(scratch.vertices, 2 * (WIDTH + i), to_x, to_y)
        simd.store(scratch.lines, 2 * (WIDTH + i), (from_x + to_x) * steps)
        simd.store(scratch.lines, 2 * (WIDTH + i) + WIDTH, (from_y + to_y) * steps)
    moments = simd.total(moment_x), simd.total(moment_y)
    return _Sums(fits_trace(tally), simd.total(lengths), simd.total(crosses), moments)


@inline
def _accumulate(y: Any, start: int, n_vertices: int, per_length: float, scratch: Scratch) -> tuple[float, float]:
    """Turn the edges' lengths and integrals into running sums, and return the integrals' totals.

    As one loop with `_measure_edges`, the chain of dependent steps is too long for the processor to overlap.
    """
    travelled = so_far_x = so_far_y = simd.splat(0.0)
    for i in range(0, n_vertices, WIDTH):
        # The next outline's y here and its x there, to spread the wait for memory.
        simd.prefetch(y, start + i + max(n_vertices, PREFETCH_AHEAD))
        steps = simd.load(scratch.arcs, WIDTH + i)
        ends = simd.running_sum(steps)
        integral_x = simd.running_sum(simd.load(scratch.lines, 2 * (WIDTH + i)))
        integral_y = simd.running_sum(simd.load(scratch.lines, 2 * (WIDTH + i) + WIDTH))
        simd.store(scratch.arcs, WIDTH + i, travelled + ends)
        simd.store(scratch.first_points, i, (travelled + ends - steps) * per_length + 0.5)
        simd.store_pairs(scratch.lines, 2 * (WIDTH + i), so_far_x + integral_x, so_far_y + integral_y)
        travelled += simd.splat_last(ends)
        so_far_x += simd.splat_last(integral_x)
        so_far_y += simd.splat_last(integral_y)
    return simd.last(so_far_x), simd.last(so_far_y)


@inline
def _stretch_means(count: int, length: float, total_x: float, total_y: float, scratch: Scratch) -> None:
    """Put the means in `scratch.x` and `scratch.y` from _WRAP on. The first is centred on the start."""
    per_length, stretch = count / length, length / count
    vertices, integrals = scratch.vertices[2 * (WIDTH - 1) :], scratch.lines[2 * (WIDTH - 1) :]
    arcs, ordinals = scratch.arcs[WIDTH - 1 :], simd.lane_numbers() + 0.5
    whole_x = whole_y = part_x = part_y = simd.splat(0.0)
    for j in range(0, count, WIDTH):
        begins, ends = simd.gather_pairs(arcs, scratch.point_segments, j, 1)
        from_x, from_y, to_x, to_y = simd.gather_fours(vertices, scratch.point_segments, j, 2)
        next_whole_x, next_whole_y = simd.gather_pairs(integrals, scratch.point_segments, j, 2)
        along = ordinals * stretch - begins
        share = along / simd.at_least(ends - begins, 1e-12 * stretch)
        next_part_x = along * (from_x + from_x + (to_x - from_x) * share)
        next_part_y = along * (from_y + from_y + (to_y - from_y) * share)
        # The large integrals over whole edges are exact on a grid, so they are differenced on their own.
        sum_x = rise(whole_x, next_whole_x) + rise(part_x, next_part_x)
        sum_y = rise(whole_y, next_whole_y) + rise(part_y, next_part_y)
        simd.store(scratch.x, _WRAP + j, sum_x * (0.5 * per_length))
        simd.store(scratch.y, _WRAP + j, sum_y * (0.5 * per_length))
        whole_x, whole_y, part_x, part_y = next_whole_x, next_whole_y, next_part_x, next_part_y
        ordinals += float(WIDTH)
    _close_ring(scratch.x, count, (simd.splat(total_x) - whole_x - part_x) * (0.5 * per_length))
    _close_ring(scratch.y, count, (simd.splat(total_y) - whole_y - part_y) * (0.5 * per_length))


@inline
def _close_ring(means: NDArray[np.float64], count: int, rests: Any) -> None:
    """Add the last of `rests`, the half stretch before the start, to the first mean. Then wrap both ends."""
    simd.store(means, _WRAP, simd.load(means, _WRAP) + simd.predecessors(rests, simd.splat(0.0)))
    for j in range(0, _WRAP, WIDTH):
        simd.store(means, j, simd.load(means, count + j))
        simd.store(means, _WRAP + count + j, simd.load(means, _WRAP + j))


@inline
def _blur(scratch: Scratch, count: int, reach: int, falloff: float, out: Smoothed, place: int) -> tuple[float, float]:
    """Write the weighted sums of means, ending at the start. Return twice their area, and the total weight."""
    weights, weight, ratio, total_weight = scratch.lines[2 * WIDTH :], 1.0, falloff, 1.0
    for distance in range(reach):
        weight *= ratio
        ratio *= falloff * falloff
        weights[np.uint64(distance)] = weight
        total_weight += 2.0 * weight
    earlier_x = earlier_y = crosses = simd.splat(0.0)
    for j in range(0, count, WIDTH):
        centre = _WRAP + 1 + j
        x, y = simd.load(scratch.x, centre), simd.load(scratch.y, centre)
        for distance in range(1, reach + 1):
            weight = weights[np.uint64(distance - 1)]
            x += (simd.load(scratch.x, centre - distance) + simd.load(scratch.x, centre + distance)) * weight
            y += (simd.load(scratch.y, centre - distance) + simd.load(scratch.y, centre + distance)) * weight
        simd.store(out.x, place + j, x)
        simd.store(out.y, place + j, y)
        crosses += simd.predecessors(earlier_x, x) * y - simd.predecessors(earlier_y, y) * x
        earlier_x, earlier_y = x, y
    closing = simd.last(earlier_x) * out.y[place] - simd.last(earlier_y) * out.x[place]
    return simd.total(crosses) + closing, total_weight
