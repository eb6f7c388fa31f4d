"""Taking the staircase out of pixel traces, in vector registers. `traces` has the method and its rules."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from invasion_core import status
from invasion_core.jit import frozen, inline, lean_kernel, simd
from invasion_core.jit.simd import WIDTH
from invasion_core.shape import formulas, traces
from invasion_core.shape.calibration import scales_of_rows
from invasion_core.shape.walk import PREFETCH_AHEAD, Outlines, Scratch, find_segments, has_pixel_edges

# Smoothed vertices made before they are scored: few enough to stay in the cache.
_VERTICES_AT_A_TIME = 200_000
_WRAP = -(-(traces.LONGEST_REACH + 1) // WIDTH) * WIDTH


class Smoothed(NamedTuple):
    """Smoothed outlines for the `rows` of a block. Rows that are no traces are empty, with the code ELSEWHERE."""

    outlines: Outlines
    codes: NDArray[np.uint8]
    rows: slice


class _Output(NamedTuple):
    x: NDArray[np.float64]
    y: NDArray[np.float64]
    offsets: NDArray[np.int64]
    codes: NDArray[np.uint8]
    given: NDArray[np.float64]


class _Sums(NamedTuple):
    length: float
    twice_area: float
    moment_x: float
    moment_y: float
    integral_x: float
    integral_y: float


def smoothed_batches(
    outlines: Outlines, codes: NDArray[np.uint8], sigma: float, most_vertices: int, given: NDArray[np.float64]
) -> Iterator[Smoothed]:
    """Smooth the SUSPECTED and DECLARED rows that are traces. Each batch overwrites the one before.

    `given` receives each trace's measures of `traces.GIVEN`.
    """
    n_rows, start, room = len(codes), 0, 1024
    x, y = np.empty((2, min(_VERTICES_AT_A_TIME, n_rows * traces.MOST_STRETCHES)))
    out = _Output(x, y, np.zeros(n_rows + 1, np.int64), np.empty(n_rows, np.uint8), given)
    while start < n_rows:
        scratch = Scratch.allocate(max(most_vertices, room), max(most_vertices, room) + 2 * _WRAP)
        needed = 0
        while start < n_rows and needed <= room:
            stop, needed = _smooth_rows(outlines, scratch, room, sigma, codes, start, out)
            scales = scales_of_rows((outlines.scale_x, outlines.scale_y), start, stop)
            smooth = Outlines(frozen(x), frozen(y), out.offsets[start : stop + 1], *scales, 2.0**-52, False)
            if stop > start:
                yield Smoothed(smooth, out.codes[start:stop], slice(start, stop))
            start = stop
        room = 2 * needed


@lean_kernel
def _smooth_rows(
    outlines: Outlines, scratch: Scratch, room: int, sigma: float, codes: NDArray[np.uint8], first: int, out: _Output
) -> tuple[int, int]:
    """Go on until `out` is full or `scratch` too small. Return that row, and the room that it needs."""
    x, y, filled = outlines.x, outlines.y, 0
    out.offsets[first] = 0
    for row in range(first, len(codes)):
        out.codes[row], out.offsets[row + 1] = traces.ELSEWHERE, filled
        start, stop = outlines.offsets[row], outlines.offsets[row + 1]
        if not (traces.SUSPECTED <= codes[row] <= traces.DECLARED and traces.can_smooth(stop - start)):
            continue
        if codes[row] == traces.SUSPECTED and not has_pixel_edges(x, y, start, stop, stop - start):
            continue
        stop = traces.stop_at_corner(x, y, start, stop)
        origin_x, origin_y = x[stop - 1] * 1.0, y[stop - 1] * 1.0
        sums = _integrate(x, y, start, stop, scratch)
        if not traces.has_area(sums.twice_area, sums.length, origin_x, origin_y, outlines.epsilon):
            continue
        count = traces.count_stretches(sums.length, sigma)
        if count > room or filled + count > len(out.x):
            return row, count
        reach, falloff = traces.gaussian(sums.length, sigma, count)
        _stretch_means(stop - start, count, sums, scratch)
        twice_area, total_weight = _blur(scratch, count, reach, falloff, out, filled)
        scale = traces.restoring_scale(sums.twice_area, twice_area / (total_weight * total_weight))
        if scale == 0.0:
            continue
        shift_x = origin_x + sums.integral_x / sums.length * (1.0 - scale)
        shift_y = origin_y + sums.integral_y / sums.length * (1.0 - scale)
        for j in range(filled, filled + count, WIDTH):
            simd.store(out.x, j, simd.load(out.x, j) * (scale / total_weight) + shift_x)
            simd.store(out.y, j, simd.load(out.y, j) * (scale / total_weight) + shift_y)
        filled += count
        out.codes[row], out.offsets[row + 1] = status.OK, filled
        sizes = formulas.of_row(outlines.scale_x, row), formulas.of_row(outlines.scale_y, row)
        traces.write_given(
            out.given, row, sums.twice_area, (sums.moment_x, sums.moment_y), (origin_x, origin_y), *sizes
        )
    return len(codes), 0


@inline
def _integrate(x: Any, y: Any, start: int, stop: int, scratch: Scratch) -> _Sums:
    """Leave in `scratch` each vertex, the length up to it, and twice the integrals of x and y up to it."""
    last_x, last_y = x[stop - 1] * 1.0, y[stop - 1] * 1.0
    earlier_x = earlier_y = travelled = so_far_x = so_far_y = crosses = moment_x = moment_y = simd.splat(0.0)
    for i in range(0, stop - start, WIDTH):
        simd.prefetch(x, start + i + PREFETCH_AHEAD)
        simd.prefetch(y, start + i + PREFETCH_AHEAD)
        to_x = simd.load_some(x, start + i, stop - start - i, last_x) - last_x
        to_y = simd.load_some(y, start + i, stop - start - i, last_y) - last_y
        from_x, from_y = simd.predecessors(earlier_x, to_x), simd.predecessors(earlier_y, to_y)
        earlier_x, earlier_y = to_x, to_y
        steps = simd.larger(simd.magnitude(to_x - from_x), simd.magnitude(to_y - from_y))
        cross = from_x * to_y - from_y * to_x
        crosses += cross
        moment_x += (from_x + to_x) * cross
        moment_y += (from_y + to_y) * cross
        ends = simd.running_sum(steps)
        integral_x, integral_y = simd.running_sum((from_x + to_x) * steps), simd.running_sum((from_y + to_y) * steps)
        simd.store(scratch.arcs, WIDTH + i, travelled + ends)
        simd.store_pairs(scratch.vertices, 2 * (WIDTH + i), to_x, to_y)
        simd.store_pairs(scratch.lines, 2 * (WIDTH + i), so_far_x + integral_x, so_far_y + integral_y)
        travelled += simd.splat_last(ends)
        so_far_x += simd.splat_last(integral_x)
        so_far_y += simd.splat_last(integral_y)
    moments = simd.total(moment_x), simd.total(moment_y)
    return _Sums(simd.last(travelled), simd.total(crosses), *moments, simd.last(so_far_x) / 2, simd.last(so_far_y) / 2)


@inline
def _stretch_means(n_vertices: int, count: int, sums: _Sums, scratch: Scratch) -> None:
    """Put the means in `scratch.x` and `scratch.y` from _WRAP on. The first is centred on the start."""
    per_length, stretch = count / sums.length, sums.length / count
    for i in range(0, n_vertices, WIDTH):
        simd.store(scratch.first_points, i, simd.load(scratch.arcs, WIDTH - 1 + i) * per_length + 0.5)
    find_segments(n_vertices, count, scratch)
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
        sum_x = _rise(whole_x, next_whole_x) + _rise(part_x, next_part_x)
        sum_y = _rise(whole_y, next_whole_y) + _rise(part_y, next_part_y)
        simd.store(scratch.x, _WRAP + j, sum_x * (0.5 * per_length))
        simd.store(scratch.y, _WRAP + j, sum_y * (0.5 * per_length))
        whole_x, whole_y, part_x, part_y = next_whole_x, next_whole_y, next_part_x, next_part_y
        ordinals += float(WIDTH)
    _close_ring(scratch.x, count, (simd.splat(2.0 * sums.integral_x) - whole_x - part_x) * (0.5 * per_length))
    _close_ring(scratch.y, count, (simd.splat(2.0 * sums.integral_y) - whole_y - part_y) * (0.5 * per_length))


@inline
def _rise(earlier: Any, lanes: Any) -> Any:
    return lanes - simd.predecessors(earlier, lanes)


@inline
def _close_ring(means: NDArray[np.float64], count: int, rests: Any) -> None:
    """Add the last of `rests`, the half stretch before the start, to the first mean. Then wrap both ends."""
    simd.store(means, _WRAP, simd.load(means, _WRAP) + simd.predecessors(rests, simd.splat(0.0)))
    for j in range(0, _WRAP, WIDTH):
        simd.store(means, j, simd.load(means, count + j))
        simd.store(means, _WRAP + count + j, simd.load(means, _WRAP + j))


@inline
def _blur(scratch: Scratch, count: int, reach: int, falloff: float, out: _Output, place: int) -> tuple[float, float]:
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
