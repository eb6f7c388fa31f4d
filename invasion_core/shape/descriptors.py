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
from invasion_core.runtime.jit import exact_kernel
from invasion_core.shape import formulas
from invasion_core.shape.blocks import Outcomes, run_blocks
from invasion_core.shape.calibration import output_attributes
from invasion_core.shape.crossings import crosses_itself, tree_for
from invasion_core.shape.hull import calipers, convex_hull
from invasion_core.shape.options import ShapeOptions
from invasion_core.shape.walk import Outlines, Scratch
from invasion_core.values.arrays import from_numpy, validity_bitmap

_NAMES = ("feret", "min_feret", "feret_angle", "aspect_ratio", "roundness", "solidity", "circularity")
_FERET, _MIN_FERET, _ANGLE, _ASPECT_RATIO, _ROUNDNESS, _SOLIDITY, _CIRCULARITY = range(len(_NAMES))


def descriptor_columns(
    parts: Sequence[Contours],
    options: ShapeOptions,
    measures: NDArray[np.float64],
    outcomes: Outcomes,
    threads: int | None,
) -> dict[str, pa.Array]:
    """Measure the given vertices of the rows that have a score. Only `circularity` sees the smoothing."""
    scored = outcomes.codes == status.OK
    values, crossing = np.full((len(scored), len(_NAMES)), np.nan), np.zeros(len(scored), np.bool_)

    def run(outlines: Outlines, scratch: Scratch, codes: NDArray[np.uint8], rows: slice) -> None:
        room = len(scratch.arcs)
        work = np.empty((room, 2)), np.empty((2 * room, 2)), tree_for(room)
        _measure_rows(outlines, scored[rows], outcomes.smoothed[rows], *work, values[rows], crossing[rows])

    run_blocks(parts, replace(options, smooth="off"), run, threads, effort=20)
    area, perimeter = measures[formulas.POLYGON_AREA], measures[formulas.PERIMETER]
    values[:, _CIRCULARITY] = np.minimum(4.0 * np.pi * area / perimeter**2, 1.0)
    values[:, _SOLIDITY] *= _solid_share(parts, options, area)
    columns = {
        name: from_numpy(column, validity_bitmap(np.isfinite(column)))
        for name, column in zip(_NAMES, values.T, strict=True)
    }
    return columns | {"self_crossing": from_numpy(crossing, validity_bitmap(scored))}


def _solid_share(parts: Sequence[Contours], options: ShapeOptions, area: NDArray[np.float64]) -> NDArray[np.float64]:
    """The share of each outline's area that is not holes."""
    # Here, so that plain scoring does not load Arrow's compute functions.
    from invasion_core.values.numeric import numbers

    table = output_attributes(pa.concat_tables([part.attributes for part in parts]), options.pixel_size)
    if not {attributes.N_PARTS, attributes.N_HOLES, attributes.NET_AREA} <= set(table.column_names):
        return np.ones(len(area))
    holed = (numbers(table, attributes.N_HOLES) > 0) & (area > 0)
    return np.divide(numbers(table, attributes.NET_AREA), area, out=np.ones(len(area)), where=holed)


@exact_kernel
def _measure_rows(
    outlines: Outlines,
    scored: NDArray[np.bool_],
    smoothed: NDArray[np.bool_],
    points: NDArray[np.float64],
    hull: NDArray[np.float64],
    tree: NDArray[np.float64],
    out: NDArray[np.float64],
    crossing: NDArray[np.bool_],
) -> None:
    for row in range(len(scored)):
        if not scored[row]:
            continue
        count = _distinct_vertices(outlines, row, points)
        # Before scaling, which would round vertices off the edges that they touch.
        crossing[row] = crosses_itself(points, count, not smoothed[row], tree)
        scale_x, scale_y = formulas.of_row(outlines.scale_x, row), formulas.of_row(outlines.scale_y, row)
        area, aspect_ratio = _fit_ellipse(points, count, scale_x / scale_y)
        corners = convex_hull(points, count, hull)
        for i in range(corners):
            hull[i, 0] *= scale_x
            hull[i, 1] *= scale_y
        dx, dy, width, hull_area = calipers(hull, corners)
        out[row, _FERET], out[row, _MIN_FERET] = math.hypot(dx, dy), width
        # Anticlockwise on the screen, where y points down.
        out[row, _ANGLE] = (math.degrees(math.atan2(-dy, dx)) + 180.0) % 180.0
        out[row, _ASPECT_RATIO], out[row, _ROUNDNESS] = aspect_ratio, 1.0 / aspect_ratio
        out[row, _SOLIDITY] = area * scale_x * scale_y / hull_area


@exact_kernel
def _distinct_vertices(outlines: Outlines, row: int, points: NDArray[np.float64]) -> int:
    """Copy the vertices that differ from the one before, relative to the last, and return their number."""
    start, stop, count = outlines.offsets[row], outlines.offsets[row + 1], 0
    earlier_x = earlier_y = 0.0
    for i in range(start, stop):
        x, y = outlines.x[i] * 1.0 - outlines.x[stop - 1], outlines.y[i] * 1.0 - outlines.y[stop - 1]
        points[count, 0], points[count, 1] = x, y
        count += x != earlier_x or y != earlier_y
        earlier_x, earlier_y = x, y
    return count


@exact_kernel
def _fit_ellipse(points: NDArray[np.float64], count: int, pixel_aspect: float) -> tuple[float, float]:
    """The unscaled area, and the axis ratio of the ellipse with the same second moments: NaN if there is none."""
    twice_area = sum_x = sum_y = xx = xy = yy = from_x = from_y = 0.0
    for i in range(count):
        x, y = points[i, 0], points[i, 1]
        cross = from_x * y - from_y * x
        twice_area += cross
        sum_x += cross * (from_x + x)
        sum_y += cross * (from_y + y)
        xx += cross * (from_x * from_x + from_x * x + x * x)
        yy += cross * (from_y * from_y + from_y * y + y * y)
        xy += cross * (from_x * (2.0 * from_y + y) + x * (from_y + 2.0 * y))
        from_x, from_y = x, y
    mean_x, mean_y = sum_x / (3.0 * twice_area), sum_y / (3.0 * twice_area)
    xx = (xx / (6.0 * twice_area) - mean_x * mean_x) * pixel_aspect
    yy = (yy / (6.0 * twice_area) - mean_y * mean_y) / pixel_aspect
    xy = xy / (12.0 * twice_area) - mean_x * mean_y
    major, product = 0.5 * (xx + yy) + math.hypot(0.5 * (xx - yy), xy), xx * yy - xy * xy
    return 0.5 * abs(twice_area), major / math.sqrt(product) if major > 0.0 and product > 0.0 else math.nan
