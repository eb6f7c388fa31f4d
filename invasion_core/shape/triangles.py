"""Cutting an outline's inside into Delaunay triangles. Neighbours form a tree along the middle of each part."""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from invasion_core.runtime.jit import inline
from invasion_core.shape import formulas
from invasion_core.shape.walk import Outlines

_MOST_STEPS = 8192
MESH_POINTS = 2 * _MOST_STEPS + 4
_STEPS_PER_RADIUS, _STEPS_PER_WIDTH = 10.0, 2.5
_CORNER_DEPTH = 0.12
"""A vertex is kept if leaving it out would cut off this share of a step."""


class Mesh(NamedTuple):
    """Points, anticlockwise, and triangles. Triangle t has the corners `corners[t]`, of which the second is point t."""

    x: NDArray[np.float64]
    y: NDArray[np.float64]
    corners: NDArray[np.int32]
    neighbours: NDArray[np.int32]
    """The triangle opposite each corner, or 0 for none."""
    cotangents: NDArray[np.float64]
    """Of the angle at the second corner."""
    pending: NDArray[np.int32]
    y_sign: NDArray[np.float64]
    """One value: -1 if the outline ran clockwise, and was mirrored."""

    @classmethod
    def allocate(cls) -> Self:
        x, y, cotangents = np.empty((3, MESH_POINTS))
        corners, neighbours, pending = np.empty((3, MESH_POINTS, 3), np.int32)
        return cls(x, y, corners, neighbours, cotangents, pending, np.ones(1))


@inline
def place_mesh_points(outlines: Outlines, row: int, area: float, perimeter: float, mesh: Mesh) -> int:
    """Points at steps that are short beside the outline's parts, and its corners between them. Return their number."""
    step = min(math.sqrt(area / math.pi) / _STEPS_PER_RADIUS, 2.0 * area / perimeter / _STEPS_PER_WIDTH)
    start, stop = outlines.offsets[row], outlines.offsets[row + 1]
    scale_x, scale_y = formulas.of_row(outlines.scale_x, row), formulas.of_row(outlines.scale_y, row)
    origin_x, origin_y = outlines.x[stop - 1] * 1.0, outlines.y[stop - 1] * 1.0
    # A pixel trace's own edges are up to twice as long as its smoothed perimeter.
    step = max(step, 2.0 * perimeter / _MOST_STEPS)
    mesh.x[0] = mesh.y[0] = from_x = from_y = twice_area = 0.0
    count, ahead, passed = 1, step, start
    for vertex in range(start, stop):
        x, y = (outlines.x[vertex] - origin_x) * scale_x, (outlines.y[vertex] - origin_y) * scale_y
        length = math.sqrt((x - from_x) ** 2 + (y - from_y) ** 2)
        twice_area += from_x * y - from_y * x
        while ahead < length and count < MESH_POINTS - 3:
            next_x, next_y = from_x + (x - from_x) * ahead / length, from_y + (y - from_y) * ahead / length
            count = _keep_corner(outlines, row, passed, vertex, next_x, next_y, step, mesh, count)
            mesh.x[count], mesh.y[count] = next_x, next_y
            count += 1
            passed = vertex
            ahead += step
        ahead -= length
        from_x, from_y = x, y
    count = _keep_corner(outlines, row, passed, stop - 1, 0.0, 0.0, step, mesh, count)
    if mesh.x[count - 1] ** 2 + mesh.y[count - 1] ** 2 < (0.01 * step) ** 2:
        count -= 1
    mesh.y_sign[0] = -1.0 if twice_area < 0.0 else 1.0
    for point in range(count):
        mesh.y[point] *= mesh.y_sign[0]
    return count


@inline
def _keep_corner(
    outlines: Outlines, row: int, first: int, stop: int, to_x: float, to_y: float, step: float, mesh: Mesh, count: int
) -> int:
    """Add the vertex that lies furthest from the coming step, if it matters: a thin tip, or the notch between two."""
    last = outlines.offsets[row + 1] - 1
    scale_x, scale_y = formulas.of_row(outlines.scale_x, row), formulas.of_row(outlines.scale_y, row)
    from_x, from_y = mesh.x[count - 1], mesh.y[count - 1]
    dx, dy = to_x - from_x, to_y - from_y
    deepest, found = (_CORNER_DEPTH * step) ** 2 * (dx * dx + dy * dy), 0
    for vertex in range(first, stop):
        x = (outlines.x[vertex] * 1.0 - outlines.x[last]) * scale_x
        y = (outlines.y[vertex] * 1.0 - outlines.y[last]) * scale_y
        depth = ((x - from_x) * dy - (y - from_y) * dx) ** 2
        if depth > deepest:
            deepest, found = depth, 1
            mesh.x[count], mesh.y[count] = x, y
    return count + found


@inline
def triangulate(mesh: Mesh, count: int) -> None:
    """Fill in triangles 1 to `count` - 2. Each chord takes the point beyond it that sees it under the widest angle."""
    mesh.pending[0, 0], mesh.pending[0, 1], mesh.pending[0, 2] = 0, count - 1, 0
    n_pending = 1
    while n_pending:
        n_pending -= 1
        first, last, parent = mesh.pending[n_pending, 0], mesh.pending[n_pending, 1], mesh.pending[n_pending, 2]
        apex, cotangent = _widest_angle(mesh, first, last)
        mesh.cotangents[apex] = cotangent
        mesh.corners[apex, 0], mesh.corners[apex, 1], mesh.corners[apex, 2] = first, apex, last
        mesh.neighbours[apex, 0], mesh.neighbours[apex, 1], mesh.neighbours[apex, 2] = 0, parent, 0
        mesh.neighbours[parent, 0 if apex > parent else 2] = apex
        for low, high in ((first, apex), (apex, last)):
            if high - low > 1:
                mesh.pending[n_pending, 0], mesh.pending[n_pending, 1], mesh.pending[n_pending, 2] = low, high, apex
                n_pending += 1


@inline
def _widest_angle(mesh: Mesh, first: int, last: int) -> tuple[np.int32, float]:
    """Where an outline crosses itself, no point may lie inside the chord. The triangle then has no circle: NaN."""
    ax, ay, bx, by = mesh.x[first], mesh.y[first], mesh.x[last], mesh.y[last]
    x, y = mesh.x[first + 1 : last], mesh.y[first + 1 : last]
    # Not yet in use: these points are the apexes of triangles still to come.
    cotangents = mesh.cotangents[first + 1 : last]
    for point in range(len(x)):
        ux, uy, vx, vy = ax - x[point], ay - y[point], bx - x[point], by - y[point]
        cross = vx * uy - vy * ux
        cotangents[point] = (ux * vx + uy * vy) / cross if cross > 0.0 else math.inf
    best, least = 0, math.inf
    for point in range(len(x)):
        if cotangents[point] < least:
            best, least = point, cotangents[point]
    return np.int32(first + 1 + best), least if least < math.inf else math.nan


@inline
def circle(mesh: Mesh, triangle: int) -> tuple[float, float, float]:
    """The centre and the radius of the circle through a triangle's corners."""
    first, last, cotangent = mesh.corners[triangle, 0], mesh.corners[triangle, 2], mesh.cotangents[triangle]
    half_x, half_y = 0.5 * (mesh.x[last] - mesh.x[first]), 0.5 * (mesh.y[last] - mesh.y[first])
    radius = math.sqrt((half_x * half_x + half_y * half_y) * (1.0 + cotangent * cotangent))
    return mesh.x[first] + half_x + half_y * cotangent, mesh.y[first] + half_y - half_x * cotangent, radius


@inline
def side(mesh: Mesh, triangle: int, corner: int) -> tuple[float, float, float, float]:
    """The middle of the side opposite a corner, and half of that side as an anticlockwise vector."""
    start, end = mesh.corners[triangle, (corner + 1) % 3], mesh.corners[triangle, (corner + 2) % 3]
    half_x, half_y = 0.5 * (mesh.x[end] - mesh.x[start]), 0.5 * (mesh.y[end] - mesh.y[start])
    return mesh.x[start] + half_x, mesh.y[start] + half_y, half_x, half_y


@inline
def largest_disc(mesh: Mesh, count: int) -> tuple[int, float, float, float]:
    """The triangle that holds the centre of the largest disc inside the outline, that centre, and the radius."""
    best, best_x, best_y, largest = 1, 0.0, 0.0, 0.0
    for triangle in range(1, count - 1):
        x, y, radius = circle(mesh, triangle)
        if not radius > largest:
            continue
        # An obtuse triangle's centre lies beyond its longest side, perhaps outside the outline.
        for corner in range(3):
            middle_x, middle_y, half_x, half_y = side(mesh, triangle, corner)
            if half_x * (y - middle_y) < half_y * (x - middle_x):
                x, y, radius = middle_x, middle_y, math.sqrt(half_x * half_x + half_y * half_y)
                break
        if radius > largest:
            best, best_x, best_y, largest = triangle, x, y, radius
    return best, best_x, best_y, largest
