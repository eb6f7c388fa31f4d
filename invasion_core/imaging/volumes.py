"""The objects of a stack in three dimensions, measured from runs of voxels."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from invasion_core.contours import Contours, offsets_of
from invasion_core.errors import InputError, ParameterError
from invasion_core.imaging.components import root_of
from invasion_core.imaging.mask_values import Meaning, labelled_runs
from invasion_core.imaging.rings import find_rings
from invasion_core.imaging.runs import Runs
from invasion_core.imaging.tracing import Traced, interpret_planes, objects_of
from invasion_core.layouts import attributes
from invasion_core.runtime.jit import inline, lean_kernel
from invasion_core.tables.results import result_table
from invasion_core.values.arrays import from_numpy

Numbers = NDArray[np.int64]
VoxelSize = tuple[float, float, float]


class _Spans(NamedTuple):
    """A stack's runs without the background's. Row y of plane z has those from `rows[z * height + y]` on."""

    rows: Numbers
    start: Numbers
    stop: Numbers
    label: Numbers
    height: int


def trace_volumes(stack: ArrayLike, voxel_size: float | Sequence[float], *, kind: str = "auto") -> Contours:
    """Measure each object of a (Z, Y, X) mask, and outline its projection along z.

    Parameters
    ----------
    voxel_size : x, y and z, or one number for cubes
    kind : as in `trace`. Pieces are joined by a face, an edge or a corner

    Returns
    -------
    Contours
        In pixels, with the calibration that `score` applies. The attributes are those of `trace`, then `n_voxels`,
        `n_planes`, `volume`, `surface`, `sphericity` and `centroid_z`, in the unit of `voxel_size`.
    """
    planes = np.asarray(stack)
    if planes.ndim != 3 or not planes.size:
        raise InputError(f"a stack must be a (Z, Y, X) array, not one of shape {planes.shape}")
    sizes = checked_voxel_size(voxel_size)
    (contours,) = trace_stacks(planes, (1, len(planes), 1), sizes, kind=kind).planes
    table = contours.attributes
    for name, size in zip((attributes.PIXEL_WIDTH, attributes.PIXEL_HEIGHT), sizes, strict=False):
        table = table.append_column(name, from_numpy(np.full(len(contours), size)))
    return contours.with_attributes(table)


def checked_voxel_size(voxel_size: float | Sequence[float]) -> VoxelSize:
    sizes = np.asarray(voxel_size)
    if sizes.shape not in ((), (3,)) or sizes.dtype.kind not in "fiu" or not ((sizes > 0) & (sizes < np.inf)).all():
        raise ParameterError(f"`voxel_size` must be a positive number, or one each for x, y and z: {voxel_size!r}")
    x, y, z = np.broadcast_to(sizes, 3).astype(float).tolist()
    return x, y, z


def trace_stacks(
    masks: Iterable[ArrayLike | Runs],
    layout: Sequence[int],
    voxel_size: VoxelSize,
    *,
    kind: str = "auto",
    coloured: bool = False,
) -> Traced:
    """Like `trace_planes`, with a stack for each frame and channel. `layout` counts the frames, planes and channels."""
    planes, _, meaning, by_id, guesses, _ = interpret_planes(masks, kind, coloured)
    order = np.arange(len(planes)).reshape(layout).swapaxes(1, 2).reshape(-1, layout[1])
    stacks = (_spans([planes[index] for index in stack], meaning) for stack in order)
    classes = not (by_id or meaning.binary or coloured)
    return Traced([_measured(spans, planes[0].width, voxel_size, by_id, classes) for spans in stacks], guesses, 0)


def _spans(planes: Sequence[Runs], meaning: Meaning) -> _Spans:
    parts = []
    for plane in planes:
        runs, labels = labelled_runs(plane, meaning)
        kept = np.flatnonzero(labels)
        parts.append((np.diff(kept.searchsorted(runs.rows)), runs.starts[kept], runs.starts[kept + 1], labels[kept]))
    counts, start, stop, label = (np.concatenate(each, dtype=np.int64) for each in zip(*parts, strict=True))
    return _Spans(offsets_of(counts), start, stop, label, planes[0].height)


def _measured(spans: _Spans, width: int, voxel_size: VoxelSize, by_id: bool, classes: bool) -> Contours:
    keys = spans.label
    if not by_id:
        keys = np.arange(len(keys))
        _join_pieces(*spans, keys)
    _, firsts, owner = np.unique(keys, return_index=True, return_inverse=True)
    count, depth = len(firsts), (len(spans.rows) - 1) // spans.height
    z, y = np.divmod(np.repeat(np.arange(len(spans.rows) - 1), np.diff(spans.rows)), spans.height)
    lengths = spans.stop - spans.start
    n_voxels = np.bincount(owner, lengths, count)
    volume = n_voxels * np.prod(voxel_size)

    # Crofton's formula: a surface is twice the mean number of times that lines cross it, per area across them.
    steps, weights = _directions(voxel_size)
    shared = np.zeros((len(steps), count), np.int64)
    _count_shared(*spans._replace(label=owner), steps, shared)
    surface = 4 * np.prod(voxel_size) * weights @ (n_voxels - shared)

    at_border = (spans.start == 0) | (spans.stop == width) | np.isin(y, [0, spans.height - 1]) | (z == 0)
    outlines = _projections(spans, owner, y, width, count)
    columns = {
        "label": spans.label[firsts] if by_id else np.arange(1, count + 1),
        "touches_border": np.bincount(owner, at_border | (z == depth - 1), count) > 0,
        **({"class": spans.label[firsts]} if classes else {}),
        "n_voxels": n_voxels.astype(np.int64),
        "n_planes": np.bincount(np.unique(owner * depth + z) // depth, minlength=count),
        "volume": volume,
        "surface": surface,
        "sphericity": np.cbrt(36 * np.pi * volume**2) / surface,
        "centroid_z": (np.bincount(owner, lengths * z, count) / n_voxels + 0.5) * voxel_size[2],
    }
    return outlines.with_attributes(result_table(columns, base=outlines.attributes))


@lru_cache
def _directions(voxel_size: VoxelSize) -> tuple[Numbers, NDArray[np.float64]]:
    """Thirteen steps in x, y and z, and for each its share of all directions over its length."""
    sizes = np.array(voxel_size)
    signs = np.array([(x, y, z) for z, y, x in product((0, 1), (-1, 0, 1), (-1, 0, 1)) if (z, y, x) > (0, 0, 0)])
    # Diagonals take several voxels along a finer axis, so that they stay near 45 degrees in space.
    longest = (np.abs(signs) * sizes).max(axis=1, keepdims=True)
    steps = signs * np.round(longest / sizes).astype(np.int64)
    lengths = np.linalg.norm(steps * sizes, axis=1)
    # Each direction stands for those nearest to it, among points spread evenly over a half sphere.
    height = (np.arange(20_000) + 0.5) / 20_000
    turn, radius = np.arange(len(height)) * np.pi * (3 - np.sqrt(5)), np.sqrt(1 - height**2)
    even = np.column_stack([radius * np.cos(turn), radius * np.sin(turn), height])
    nearest = np.abs(even @ (steps * sizes).T / lengths).argmax(axis=1)
    return steps, np.bincount(nearest, minlength=len(steps)) / len(even) / lengths


def _projections(spans: _Spans, owner: Numbers, y: Numbers, width: int, count: int) -> Contours:
    """Projections overlap, so each is traced in a band of its own, in one tall image that exists only as runs."""
    top, bottom = np.full(count, spans.height), np.zeros(count, np.int64)
    np.minimum.at(top, owner, y)
    np.maximum.at(bottom, owner, y + 1)
    bands = offsets_of(bottom - top)
    shift = bands[:-1] - top
    # A margin of one pixel on each side, and a place for the empty run that ends a row.
    stride = width + 3
    origin = (y + shift[owner]) * stride + 1
    starts, stops = np.sort(origin + spans.start), np.sort(origin + spans.stop)
    opens = np.ones(len(starts), np.bool_)
    opens[1:] = starts[1:] > stops[:-1]
    starts, stops = starts[opens], stops[np.roll(opens, -1)]
    row_starts = np.arange(max(bands[-1], 1) + 1) * stride
    places = np.sort(np.concatenate([row_starts[:-1], starts, stops, row_starts[1:] - 1]))
    labels = np.zeros(len(places), np.int64)
    labels[places.searchsorted(starts)] = bands.searchsorted(starts // stride, side="right")
    rings = find_rings(
        Runs(places.searchsorted(row_starts), (places % stride).astype(np.int32), labels, width + 2), labels
    )
    corners = rings.corners[: rings.n_vertices.sum()].reshape(-1, 2)
    corners[:, 0] -= 1
    corners[:, 1] -= np.repeat(shift[rings.label - 1], rings.n_vertices // 2)
    return objects_of(rings, by_piece=False)


@inline
def _row_at(row: int, height: int, n_rows: int, down: int, deeper: int) -> int:
    """The row that lies `down` rows and `deeper` planes on, or -1 outside the stack."""
    other = row + down + deeper * height
    return other if 0 <= row % height + down < height and other < n_rows else -1


@lean_kernel
def _count_shared(
    rows: Numbers, start: Numbers, stop: Numbers, owner: Numbers, height: int, steps: Numbers, shared: Numbers
) -> None:
    """For each step and object, the voxels from which that step stays in the object."""
    n_rows = len(rows) - 1
    for row in range(n_rows):
        if rows[row] == rows[row + 1]:
            continue
        for index in range(len(steps)):
            across, other = steps[index, 0], _row_at(row, height, n_rows, steps[index, 1], steps[index, 2])
            if other < 0:
                continue
            i, j = rows[row], rows[other]
            while i < rows[row + 1] and j < rows[other + 1]:
                if owner[i] == owner[j]:
                    overlap = min(stop[i] + across, stop[j]) - max(start[i] + across, start[j])
                    shared[index, owner[i]] += max(overlap, 0)
                if stop[i] + across < stop[j]:
                    i += 1
                else:
                    j += 1


@lean_kernel
def _join_pieces(rows: Numbers, start: Numbers, stop: Numbers, label: Numbers, height: int, parent: Numbers) -> None:
    """Turn `parent` from each span's own index into that of the first span of its connected piece."""
    n_rows = len(rows) - 1
    for row in range(n_rows):
        for down, deeper in ((1, 0), (-1, 1), (0, 1), (1, 1)):
            other = _row_at(row, height, n_rows, down, deeper)
            if other < 0:
                continue
            first = rows[other]
            for i in range(rows[row], rows[row + 1]):
                while first < rows[other + 1] and stop[first] < start[i]:
                    first += 1
                j = first
                while j < rows[other + 1] and start[j] <= stop[i]:
                    if label[i] == label[j]:
                        mine, theirs = root_of(parent, i), root_of(parent, j)
                        parent[max(mine, theirs)] = min(mine, theirs)
                    j += 1
    for span in range(len(parent)):
        parent[span] = parent[parent[span]]
