"""Walking one outline in vector registers: its length, area and status, then its equally spaced points.

All coordinates here are scaled, and relative to the outline's last vertex, where the walk starts.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from invasion_core import status
from invasion_core.runtime import simd
from invasion_core.runtime.jit import aligned_zeros, inline
from invasion_core.runtime.simd import INDEX_WIDTH, WIDTH
from invasion_core.shape import formulas, order, traces

# In point spacings. Repeated vertices make segments of no length, and near repeats ones of mere rounding.
_LEAST_STEP = 1e-12
PREFETCH_AHEAD = 512
_PADDING = 2 * INDEX_WIDTH


class Outlines(NamedTuple):
    """A block of outlines as kernels take it. `offsets` index `x` and `y`."""

    x: NDArray[Any]
    y: NDArray[Any]
    offsets: NDArray[np.int64]
    scale_x: NDArray[np.float64]  # per row, or one for all rows
    scale_y: NDArray[np.float64]
    epsilon: float
    screened: bool  # whether `walk` sets aside the outlines that begin like a pixel trace


class Scratch(NamedTuple):
    """Working memory for one thread, reused from outline to outline."""

    vertices: NDArray[np.float64]  # x, y, x, y, ..., after eight vertices at the origin
    arcs: NDArray[np.float64]  # per vertex, likewise: the segment's length, then the length so far, in point spacings
    lines: NDArray[np.float64]  # per segment: base and slope of x and y
    first_points: NDArray[np.int32]  # per segment: the first point that could lie on it
    marks: NDArray[np.int32]  # per point: the last segment that starts there, or 0
    point_segments: NDArray[np.int32]  # per point: the segment that it lies on
    x: NDArray[np.float64]
    y: NDArray[np.float64]

    @classmethod
    def allocate(cls, most_vertices: int, most_points: int) -> "Scratch":
        vertices, points = most_vertices + _PADDING, most_points + _PADDING
        return cls(
            aligned_zeros(2 * vertices),
            aligned_zeros(vertices),
            aligned_zeros(4 * min(vertices, points)),
            aligned_zeros(vertices, np.int32),
            aligned_zeros(points, np.int32),
            aligned_zeros(points, np.int32),
            aligned_zeros(points),
            aligned_zeros(points),
        )


class Walk(NamedTuple):
    """What one pass over an outline's vertices finds."""

    status: int
    origin_x: float
    origin_y: float
    perimeter: float
    twice_area: float
    moment_x: float
    moment_y: float
    width: float


@inline
def empty_tally() -> Any:
    """Per lane, the arguments of `traces.is_trace`. No edge counts as shorter than a pixel."""
    return simd.splat(0.0), simd.splat(0.0), simd.splat(1.0)


@inline
def tally_edges(tally: Any, x: Any, y: Any, dx: Any, dy: Any) -> Any:
    """Add eight edges, given their ends and their non-negative extents."""
    off_grid = (x * 2.0 - simd.floor(x * 2.0)) + (y * 2.0 - simd.floor(y * 2.0))
    return tally[0] + off_grid, tally[1] + dx * dy * simd.magnitude(dx - dy), simd.larger(tally[2], simd.larger(dx, dy))


@inline
def fits_trace(tally: Any) -> bool:
    return traces.is_trace(simd.total(tally[0]), simd.total(tally[1]), simd.total(tally[2]) / WIDTH)


@inline
def has_pixel_edges(x: Any, y: Any, start: int, stop: int, n_edges: int) -> bool:
    """Whether an outline's first `n_edges` edges could be those of a pixel trace."""
    last_x, last_y = x[stop - 1] * 1.0, y[stop - 1] * 1.0
    earlier_x, earlier_y, tally = simd.splat(last_x), simd.splat(last_y), empty_tally()
    for i in range(start, start + n_edges, WIDTH):
        to_x, to_y = simd.load_some(x, i, stop - i, last_x), simd.load_some(y, i, stop - i, last_y)
        dx, dy = simd.magnitude(rise(earlier_x, to_x)), simd.magnitude(rise(earlier_y, to_y))
        earlier_x, earlier_y, tally = to_x, to_y, tally_edges(tally, to_x, to_y, dx, dy)
    return fits_trace(tally)


@inline
def rise(earlier: Any, lanes: Any) -> Any:
    """Each value less the one before it."""
    return lanes - simd.predecessors(earlier, lanes)


@inline
def _may_be_trace(x: Any, y: Any, start: int, stop: int) -> bool:
    """A glance, which for most outlines ends at one coordinate."""
    doubled = x[stop - 1] * 2.0
    return (
        doubled == np.floor(doubled)
        and traces.has_enough_vertices(x, y, start, stop)
        and has_pixel_edges(x, y, start, stop, WIDTH)
    )


@inline
def walk(outlines: Outlines, row: int, scratch: Scratch) -> Walk:
    """Measure an outline, and leave its vertices and its segments' lengths in `scratch`."""
    x, y, offsets, scales_x, scales_y, epsilon, screened = outlines
    start, stop = offsets[row], offsets[row + 1]
    code = formulas.count_status(stop - start)
    if screened and code == status.OK and _may_be_trace(x, y, start, stop):
        code = traces.SUSPECTED
    if code != status.OK:
        return Walk(code, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    last_x, last_y = x[stop - 1] * 1.0, y[stop - 1] * 1.0
    scale_x, scale_y = formulas.of_row(scales_x, row), formulas.of_row(scales_y, row)
    earlier_x = earlier_y = lengths = crosses = moment_x = moment_y = simd.splat(0.0)
    for i in range(0, stop - start, WIDTH):
        simd.prefetch(x, start + i + PREFETCH_AHEAD)
        simd.prefetch(y, start + i + PREFETCH_AHEAD)
        # Lanes past the end repeat the last vertex, which adds only segments of no length.
        to_x = (simd.load_some(x, start + i, stop - start - i, last_x) - last_x) * scale_x
        to_y = (simd.load_some(y, start + i, stop - start - i, last_y) - last_y) * scale_y
        simd.store_pairs(scratch.vertices, 2 * (WIDTH + i), to_x, to_y)
        from_x, from_y = simd.predecessors(earlier_x, to_x), simd.predecessors(earlier_y, to_y)
        earlier_x, earlier_y = to_x, to_y
        dx, dy = to_x - from_x, to_y - from_y
        cross = from_x * dy - from_y * dx
        crosses += cross
        moment_x += (from_x + to_x) * cross
        moment_y += (from_y + to_y) * cross
        length = simd.sqrt(dx * dx + dy * dy)
        simd.store(scratch.arcs, WIDTH + i, length)
        lengths += length
    origin_x, origin_y = last_x * scale_x, last_y * scale_y
    perimeter, twice_area = simd.total(lengths), simd.total(crosses)
    width = formulas.rounding_width(epsilon, origin_x, origin_y, perimeter)
    if not formulas.clearly_encloses(twice_area, perimeter, width):
        code = formulas.doubtful_status(x, y, start, stop, scale_x, scale_y, perimeter, width)
    if order.has_long_edges(stop - start, perimeter, twice_area) and code == status.OK:
        code = status.UNORDERED if order.is_unordered(x, y, start, stop) else status.OK
    return Walk(code, origin_x, origin_y, perimeter, twice_area, simd.total(moment_x), simd.total(moment_y), width)


@inline
def _accumulate_arcs(n_vertices: int, perimeter: float, n_points: int, scratch: Scratch) -> None:
    points_per_length, travelled = n_points / perimeter, simd.splat(0.0)
    for i in range(0, n_vertices, WIDTH):
        steps = simd.load(scratch.arcs, WIDTH + i) * points_per_length
        steps_so_far = simd.running_sum(steps)
        ends = travelled + steps_so_far
        simd.store(scratch.arcs, WIDTH + i, ends)
        simd.store(scratch.first_points, i, simd.predecessors(travelled, ends))
        travelled += simd.splat_last(steps_so_far)


@inline
def find_segments(n_vertices: int, n_points: int, scratch: Scratch) -> None:
    """Find the segment under each point, by a scatter of `first_points` and a running maximum."""
    for i in range(0, n_vertices, WIDTH):
        simd.scatter_positions(scratch.marks, scratch.first_points, i)
    segment = np.int32(0)
    # A segment can start at the very end, and its mark must be cleared too.
    for j in range(0, n_points + 1, INDEX_WIDTH):
        segment = simd.drain_running_max(scratch.marks, scratch.point_segments, j, segment)


@inline
def _interpolate_by_segment(n_vertices: int, n_points: int, scratch: Scratch) -> None:
    """For few vertices: divide once per segment, to write it as base + slope * ordinal."""
    earlier_x = earlier_y = earlier_ends = simd.splat(0.0)
    for i in range(0, n_vertices, WIDTH):
        to_x, to_y = simd.load_pairs(scratch.vertices, 2 * (WIDTH + i))
        ends = simd.load(scratch.arcs, WIDTH + i)
        inverse = simd.splat(1.0) / simd.at_least(ends - simd.predecessors(earlier_ends, ends), _LEAST_STEP)
        slope_x = (to_x - simd.predecessors(earlier_x, to_x)) * inverse
        slope_y = (to_y - simd.predecessors(earlier_y, to_y)) * inverse
        earlier_x, earlier_y, earlier_ends = to_x, to_y, ends
        simd.store_fours(scratch.lines, 4 * i, (to_x - ends * slope_x, to_y - ends * slope_y, slope_x, slope_y))
    ordinals = simd.lane_numbers() + 1.0
    for j in range(0, n_points, WIDTH):
        base_x, base_y, slope_x, slope_y = simd.gather_fours(scratch.lines, scratch.point_segments, j, 4)
        simd.store(scratch.x, j, base_x + slope_x * ordinals)
        simd.store(scratch.y, j, base_y + slope_y * ordinals)
        ordinals += float(WIDTH)


@inline
def _interpolate_by_point(n_points: int, scratch: Scratch) -> None:
    """For many vertices: touch only the segments that hold a point."""
    vertices, arcs = scratch.vertices[2 * (WIDTH - 1) :], scratch.arcs[WIDTH - 1 :]
    ordinals = simd.lane_numbers() + 1.0
    for j in range(0, n_points, WIDTH):
        begins, ends = simd.gather_pairs(arcs, scratch.point_segments, j, 1)
        from_x, from_y, to_x, to_y = simd.gather_fours(vertices, scratch.point_segments, j, 2)
        share = (ordinals - begins) / simd.at_least(ends - begins, _LEAST_STEP)
        simd.store(scratch.x, j, from_x + (to_x - from_x) * share)
        simd.store(scratch.y, j, from_y + (to_y - from_y) * share)
        ordinals += float(WIDTH)


@inline
def place_points(
    outlines: Outlines, row: int, perimeter: float, n_points: int, resample: bool, scratch: Scratch
) -> int:
    """After `walk`, put the points to be scored in `scratch.x` and `scratch.y`, and return their number."""
    n_vertices = outlines.offsets[row + 1] - outlines.offsets[row]
    if not resample:
        for j in range(0, n_vertices, WIDTH):
            x, y = simd.load_pairs(scratch.vertices, 2 * (WIDTH + j))
            simd.store(scratch.x, j, x)
            simd.store(scratch.y, j, y)
        repeats_first = scratch.x[0] == 0.0 and scratch.y[0] == 0.0
        return n_vertices - repeats_first
    _accumulate_arcs(n_vertices, perimeter, n_points, scratch)
    find_segments(n_vertices, n_points, scratch)
    if 2 * n_vertices < n_points:
        _interpolate_by_segment(n_vertices, n_points, scratch)
    else:
        _interpolate_by_point(n_points, scratch)
    return n_points
