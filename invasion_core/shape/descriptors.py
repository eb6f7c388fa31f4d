"""ImageJ's shape descriptors, and whether an outline crosses itself."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core import status
from invasion_core.contours import Contours
from invasion_core.layouts import attributes
from invasion_core.runtime import simd
from invasion_core.runtime.interruption import stop_if_interrupted
from invasion_core.runtime.jit import exact_kernel, inline, lean_kernel
from invasion_core.runtime.simd import WIDTH
from invasion_core.shape import formulas
from invasion_core.shape.blocks import Outcomes, run_blocks
from invasion_core.shape.calibration import output_attributes
from invasion_core.shape.crossings import CROSSES, SIMPLE, TOUCHES, edges_from, search, tree_for, winds_once
from invasion_core.shape.hull import Points, calipers, convex_hull, points_for, simple_ring_hull
from invasion_core.shape.options import ShapeOptions
from invasion_core.shape.walk import Outlines, Scratch
from invasion_core.values.arrays import from_numpy, validity_bitmap

_NAMES = ("feret", "min_feret", "feret_angle", "aspect_ratio", "roundness", "solidity", "circularity")
_FERET, _MIN_FERET, _ANGLE, _ASPECT_RATIO, _ROUNDNESS, _SOLIDITY, _CIRCULARITY = range(len(_NAMES))
# Steps of the search for crossings, between looks at Ctrl-C and SIGTERM: about half a second.
_BUDGET = 100_000_000


def descriptor_columns(
    parts: Sequence[Contours],
    options: ShapeOptions,
    measures: NDArray[np.float64],
    outcomes: Outcomes,
    threads: int | None,
) -> dict[str, pa.Array]:
    """Measure the given vertices of the rows that have a score. Only `circularity` sees the smoothing."""
    scored = outcomes.codes == status.OK
    values, meetings = np.full((len(_NAMES), len(scored)), np.nan), np.full(len(scored), SIMPLE, np.uint8)
    # A pixel trace touches itself wherever two pixels meet at a corner.
    counting = np.where(outcomes.smoothed, CROSSES, TOUCHES).astype(np.uint8)

    def run(outlines: Outlines, scratch: Scratch, codes: NDArray[np.uint8], rows: slice) -> None:
        room = len(scratch.arcs)
        work = points_for(room), points_for(room), np.empty(room, np.int32), tree_for(room)
        given = outlines, scored[rows], counting[rows], *work, values, meetings[rows], rows.start
        row = edge = 0
        while row < len(codes):
            stop_if_interrupted()
            row, edge = _measure_rows(*given, row, edge, _BUDGET)

    run_blocks(parts, replace(options, smooth="off"), run, threads, effort=5)
    area, perimeter = measures[formulas.POLYGON_AREA], measures[formulas.PERIMETER]
    values[_CIRCULARITY] = np.minimum(4.0 * np.pi * area / perimeter**2, 1.0)
    # Where loops cancel, the moments are ratios of rounding errors.
    values[_ASPECT_RATIO, area == 0] = values[_ROUNDNESS, area == 0] = np.nan
    values[_SOLIDITY] *= _solid_share(parts, options, area)
    columns = {
        name: from_numpy(column, validity_bitmap(np.isfinite(column)))
        for name, column in zip(_NAMES, values, strict=True)
    }
    return columns | {"self_crossing": from_numpy(meetings >= counting, validity_bitmap(scored))}


def _solid_share(parts: Sequence[Contours], options: ShapeOptions, area: NDArray[np.float64]) -> NDArray[np.float64]:
    """The share of each outline's area that is not holes."""
    # Here, so that plain scoring does not load Arrow's compute functions.
    from invasion_core.values.numeric import numbers

    table = output_attributes(pa.concat_tables([part.attributes for part in parts]), options.pixel_size)
    if not {attributes.N_PARTS, attributes.N_HOLES, attributes.NET_AREA} <= set(table.column_names):
        return np.ones(len(area))
    holed = (numbers(table, attributes.N_HOLES) > 0) & (area > 0)
    return np.divide(numbers(table, attributes.NET_AREA), area, out=np.ones(len(area)), where=holed)


@lean_kernel
def _measure_rows(
    outlines: Outlines,
    scored: NDArray[np.bool_],
    counting: NDArray[np.uint8],
    points: Points,
    hull: Points,
    pending: NDArray[np.int32],
    tree: NDArray[np.float64],
    out: NDArray[np.float64],
    meetings: NDArray[np.uint8],
    first_row: int,
    start: int,
    edge: int,
    budget: int,
) -> tuple[int, int]:
    """Measure from the row `start` and its `edge` on. Return the row and the edge at which the `budget` ran out."""
    for row in range(start, len(scored)):
        if not scored[row]:
            continue
        # Unscaled, since scaling would round vertices off the edges that they touch.
        count = _distinct_vertices(outlines, row, points)
        scale_x, scale_y = formulas.of_row(outlines.scale_x, row), formulas.of_row(outlines.scale_y, row)
        area, centre_x, centre_y, aspect_ratio = _fit_ellipse(points, count, scale_x / scale_y)
        sense = math.copysign(1.0, area)
        if not winds_once(points, count, centre_x, centre_y, sense):
            found, enough = int(meetings[row]), int(counting[row])
            edge, meetings[row], budget = search(points, count, tree, edge, found, enough, budget)
            if edge < count:
                return row, edge
        edge = 0
        if meetings[row] == SIMPLE:
            corners = simple_ring_hull(points, count, sense, hull, pending)
        else:
            corners = convex_hull(points, count, hull)
        for i in range(corners):
            hull[0, i] *= scale_x
            hull[1, i] *= scale_y
        dx, dy, width, hull_area = calipers(hull, corners)
        place = first_row + row
        out[_FERET, place], out[_MIN_FERET, place] = math.sqrt(dx * dx + dy * dy), width
        out[_ANGLE, place] = _screen_angle(dx, dy)
        out[_ASPECT_RATIO, place], out[_ROUNDNESS, place] = aspect_ratio, 1.0 / aspect_ratio
        out[_SOLIDITY, place] = abs(area) * scale_x * scale_y / hull_area
    return len(scored), 0


@exact_kernel
def _screen_angle(dx: float, dy: float) -> float:
    """Of a line, from 0 up to 180 degrees. Anticlockwise on the screen, where y points down."""
    return (math.degrees(math.atan2(-dy, dx)) + 180.0) % 180.0


@inline
def _distinct_vertices(outlines: Outlines, row: int, points: Points) -> int:
    """Make a ring as `crossings` takes it, relative to the last vertex, and return the number of its vertices."""
    span = slice(outlines.offsets[row], outlines.offsets[row + 1])
    given_x, given_y, count = outlines.x[span], outlines.y[span], 0
    origin_x, origin_y = given_x[-1] * 1.0, given_y[-1] * 1.0
    earlier_x = earlier_y = 0.0
    for i in range(len(given_x)):
        x, y = given_x[i] - origin_x, given_y[i] - origin_y
        points[0, np.uint64(count)], points[1, np.uint64(count)] = x, y
        count += (x != earlier_x) | (y != earlier_y)
        earlier_x, earlier_y = x, y
    for axis in range(2):
        simd.store(points[axis], count, simd.splat(points[axis, 0]))
    return count


@inline
def _fit_ellipse(points: Points, count: int, pixel_aspect: float) -> tuple[float, float, float, float]:
    """The unscaled signed area and centroid, and the axis ratio of the ellipse with the same second moments, or NaN."""
    crosses = sum_x = sum_y = sum_xx = sum_xy = sum_yy = simd.splat(0.0)
    for first in range(0, count, WIDTH):
        from_x, from_y, x, y = edges_from(points, first)
        cross = from_x * (y - from_y) - from_y * (x - from_x)
        crosses += cross
        sum_x += cross * (from_x + x)
        sum_y += cross * (from_y + y)
        sum_xx += cross * (from_x * from_x + from_x * x + x * x)
        sum_yy += cross * (from_y * from_y + from_y * y + y * y)
        sum_xy += cross * (from_x * (from_y * 2.0 + y) + x * (from_y + y * 2.0))
    twice_area = simd.total(crosses)
    mean_x, mean_y = simd.total(sum_x) / (3.0 * twice_area), simd.total(sum_y) / (3.0 * twice_area)
    xx = (simd.total(sum_xx) / (6.0 * twice_area) - mean_x * mean_x) * pixel_aspect
    yy = (simd.total(sum_yy) / (6.0 * twice_area) - mean_y * mean_y) / pixel_aspect
    xy = simd.total(sum_xy) / (12.0 * twice_area) - mean_x * mean_y
    major, product = 0.5 * (xx + yy) + math.hypot(0.5 * (xx - yy), xy), xx * yy - xy * xy
    has_ellipse = major > 0.0 and product > 1e-15 * major * major
    return 0.5 * twice_area, mean_x, mean_y, major / math.sqrt(product) if has_ellipse else math.nan
