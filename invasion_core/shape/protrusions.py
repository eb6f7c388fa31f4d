"""Counting and measuring an outline's protrusions. docs/protrusions.md has the definitions."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core import status
from invasion_core.contours import Contours
from invasion_core.runtime.jit import inline, lean_kernel
from invasion_core.shape import formulas
from invasion_core.shape.blocks import Outcomes, block_outlines, run_blocks
from invasion_core.shape.calibration import row_scales
from invasion_core.shape.options import ShapeOptions
from invasion_core.shape.score_kernel import score_on_cpu
from invasion_core.shape.triangles import MESH_POINTS, Mesh, circle, largest_disc, place_mesh_points, side, triangulate
from invasion_core.shape.walk import Outlines, Scratch
from invasion_core.tables.object_rules import PROTRUSION_COLUMNS as NAMES
from invasion_core.values.arrays import from_numpy, validity_bitmap

_COUNT, _LENGTH, _LONGEST, _AREA, _BODY_AREA = range(len(NAMES))

_BODY_DISC = 0.5
"""The body is what a disc of this share of the largest one can reach."""
_LEAST_REACH = 0.2
"""A protrusion is longer than this share of its base's distance from the centre."""


class _Paths(NamedTuple):
    """The walk outwards from the largest disc. All but `order` have a value for each triangle."""

    order: NDArray[np.int32]
    came_from: NDArray[np.int32]
    least: NDArray[np.float64]
    """The length that counts as a protrusion here, or 0 within the body."""
    anchor: NDArray[np.float64]
    """x, y and distance of the point from which the path runs straight. The body's disc is at minus its radius."""
    entry: NDArray[np.float64]
    """The distance from the body at which the path enters the triangle, and half its width there."""
    tip: NDArray[np.float64]
    """The furthest distance in the triangle or beyond it."""
    longest: NDArray[np.int32]
    """The next triangle on the way to that tip, or 0."""
    area: NDArray[np.float64]
    """Of the triangle and all beyond it."""
    counted: NDArray[np.bool_]
    """Whether a protrusion or one of its branches starts here."""

    @classmethod
    def allocate(cls) -> Self:
        order, came_from, longest = np.empty((3, MESH_POINTS), np.int32)
        least, tip, area = np.empty((3, MESH_POINTS))
        anchor, entry = np.empty((MESH_POINTS, 3)), np.empty((MESH_POINTS, 2))
        return cls(order, came_from, least, anchor, entry, tip, longest, area, np.empty(MESH_POINTS, np.bool_))


def protrusion_columns(
    parts: Sequence[Contours],
    options: ShapeOptions,
    measures: NDArray[np.float64],
    outcomes: Outcomes,
    threads: int | None,
) -> dict[str, pa.Array]:
    """Measure the rows that have a score."""
    scored = outcomes.codes == status.OK
    areas, perimeters = measures[formulas.POLYGON_AREA], measures[formulas.PERIMETER]
    values = np.zeros((len(scored), len(NAMES)))

    def run(outlines: Outlines, scratch: Scratch, codes: NDArray[np.uint8], rows: slice) -> None:
        work = Mesh.allocate(), _Paths.allocate()
        _measure_rows(outlines, scored[rows], areas[rows], perimeters[rows], *work, values[rows])

    run_blocks(parts, replace(options, smooth="off"), run, threads, effort=40)
    columns: dict[str, NDArray[Any]] = dict(zip(NAMES, values.T, strict=True))
    columns["n_protrusions"] = columns["n_protrusions"].astype(np.int64)
    return {name: from_numpy(column, validity_bitmap(scored)) for name, column in columns.items()}


def middle_lines(contours: Contours, options: ShapeOptions) -> list[list[NDArray[np.float64]]]:
    """For each outline, the middle line of each protrusion and branch that is counted, in the units of the scores."""
    measures, outcomes = score_on_cpu([contours], options, 1)
    areas, perimeters = measures[formulas.POLYGON_AREA], measures[formulas.PERIMETER]
    scored, scales = outcomes.codes == status.OK, row_scales(contours.attributes, options.pixel_size)
    mesh, paths = Mesh.allocate(), _Paths.allocate()
    lines = []
    for row in range(len(contours)):
        outline, own = block_outlines(contours, row, row + 1, scales, False), slice(row, row + 1)
        paths.counted[:] = False
        _measure_rows(outline, scored[own], areas[own], perimeters[own], mesh, paths, np.zeros((1, len(NAMES))))
        # The mesh has its origin at the last vertex.
        origin = np.concatenate([outline.x[-1:] * outline.scale_x, outline.y[-1:] * outline.scale_y])
        lines.append([origin + _middle_line(mesh, paths, start) for start in np.flatnonzero(paths.counted)])
    return lines


def _middle_line(mesh: Mesh, paths: _Paths, triangle: np.intp) -> NDArray[np.float64]:
    """From the base of a protrusion, which is in this triangle, to its tip."""
    points = []
    while triangle:
        corners, entered = mesh.corners[triangle], mesh.neighbours[triangle] == paths.came_from[triangle]
        points.append((mesh.x[corners[~entered]].mean(), mesh.y[corners[~entered]].mean()))
        tip, triangle = corners[entered][0], paths.longest[triangle]
    points.append((mesh.x[tip], mesh.y[tip]))
    return np.multiply(points, (1, mesh.y_sign[0]))


@lean_kernel
def _measure_rows(
    outlines: Outlines,
    scored: NDArray[np.bool_],
    areas: NDArray[np.float64],
    perimeters: NDArray[np.float64],
    mesh: Mesh,
    paths: _Paths,
    out: NDArray[np.float64],
) -> None:
    for row in range(len(scored)):
        if not scored[row]:
            continue
        count = place_mesh_points(outlines, row, areas[row], perimeters[row], mesh)
        if count >= 3:
            triangulate(mesh, count)
            _walk_out(mesh, count, paths)
            _walk_back(count, paths, out[row])
        out[row, _AREA] = min(out[row, _AREA], areas[row])
        out[row, _BODY_AREA] = areas[row] - out[row, _AREA]


@inline
def _walk_out(mesh: Mesh, count: int, paths: _Paths) -> None:
    """Give each triangle its distance from the body."""
    root, centre_x, centre_y, largest = largest_disc(mesh, count)
    disc = _BODY_DISC * largest
    paths.order[0], paths.came_from[root], paths.least[root] = root, 0, 0.0
    n_found = 1
    for place in range(count - 2):
        triangle = paths.order[place]
        paths.longest[triangle], paths.counted[triangle] = 0, False
        for corner in range(3):
            beyond = mesh.neighbours[triangle, corner]
            if beyond == 0 or beyond == paths.came_from[triangle]:
                continue
            paths.order[n_found], paths.came_from[beyond] = beyond, triangle
            n_found += 1
            x, y, half_x, half_y = side(mesh, triangle, corner)
            half = math.sqrt(half_x * half_x + half_y * half_y)
            paths.least[beyond], paths.area[beyond] = paths.least[triangle], 0.0
            if paths.least[triangle] > 0.0:
                for axis in range(3):
                    paths.anchor[beyond, axis] = paths.anchor[triangle, axis]
            elif circle(mesh, beyond)[2] >= disc or half >= disc or half == 0.0:
                continue
            else:
                # The last disc of the body touches both ends of this side, and bulges through it.
                behind = math.sqrt(disc * disc - half * half)
                _set_anchor(paths, beyond, x - half_y * behind / half, y + half_x * behind / half, -disc)
                paths.area[beyond] = half * behind - disc * disc * math.asin(half / disc)
                paths.least[beyond] = _LEAST_REACH * max(largest, math.hypot(x - centre_x, y - centre_y))
            _enter(mesh, beyond, x, y, half, paths)


@inline
def _enter(mesh: Mesh, triangle: int, x: float, y: float, half: float, paths: _Paths) -> None:
    """Step into a triangle outside the body, through a side whose middle is (x, y)."""
    distance = _distance(paths, triangle, x, y)
    paths.entry[triangle, 0], paths.entry[triangle, 1] = distance, half
    # Straight stretches as long as the path is wide follow its bends, and not the zigzag of its triangles.
    if distance - max(paths.anchor[triangle, 2], 0.0) > 2.0 * half:
        _set_anchor(paths, triangle, x, y, distance)
    for corner in range(3):
        if mesh.neighbours[triangle, corner] == paths.came_from[triangle]:
            point = mesh.corners[triangle, corner]
            paths.tip[triangle] = _distance(paths, triangle, mesh.x[point], mesh.y[point])
            _, _, half_x, half_y = side(mesh, triangle, corner)
            paths.area[triangle] += half_x * (mesh.y[point] - y) - half_y * (mesh.x[point] - x)


@inline
def _set_anchor(paths: _Paths, triangle: int, x: float, y: float, distance: float) -> None:
    paths.anchor[triangle, 0], paths.anchor[triangle, 1], paths.anchor[triangle, 2] = x, y, distance


@inline
def _distance(paths: _Paths, triangle: int, x: float, y: float) -> float:
    dx, dy = x - paths.anchor[triangle, 0], y - paths.anchor[triangle, 1]
    return paths.anchor[triangle, 2] + math.sqrt(dx * dx + dy * dy)


@inline
def _walk_back(count: int, paths: _Paths, out: NDArray[np.float64]) -> None:
    """From the tips inwards. Where two ways meet, the longer goes on, and the shorter ends as a branch."""
    for place in range(count - 3, 0, -1):
        triangle = paths.order[place]
        if paths.least[triangle] == 0.0:
            continue
        parent = paths.came_from[triangle]
        if paths.least[parent] == 0.0:
            if paths.tip[triangle] > paths.least[triangle]:
                _count(paths, triangle, True, out)
                out[_LONGEST] = max(out[_LONGEST], paths.tip[triangle])
                out[_AREA] += max(paths.area[triangle], 0.0)
            continue
        paths.area[parent] += paths.area[triangle]
        branch = paths.longest[parent]
        if branch == 0 or paths.tip[triangle] > paths.tip[branch]:
            paths.longest[parent] = triangle
            paths.tip[parent] = max(paths.tip[parent], paths.tip[triangle])
        else:
            branch = triangle
        # The corner of a blunt tip is no longer than it is wide.
        if branch and paths.tip[branch] - paths.entry[branch, 0] > max(paths.least[branch], paths.entry[branch, 1]):
            _count(paths, branch, paths.entry[branch, 0] < 0.5 * paths.least[branch], out)


@inline
def _count(paths: _Paths, triangle: int, leaves_the_body: bool, out: NDArray[np.float64]) -> None:
    paths.counted[triangle] = True
    if leaves_the_body:
        out[_COUNT] += 1.0
        out[_LENGTH] += paths.tip[triangle]
    else:
        out[_LENGTH] += paths.tip[triangle] - paths.entry[triangle, 0]
