"""Cutting outlines into blocks of similar cost, and running a kernel over them on threads."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from invasion_core import status
from invasion_core.contours import Contours
from invasion_core.errors import InputError
from invasion_core.runtime.jit import frozen
from invasion_core.runtime.threads import thread_count, thread_map
from invasion_core.shape import traces
from invasion_core.shape.calibration import Scales, calibrated_rows, declared_traces, row_scales, scales_of_rows
from invasion_core.shape.options import ShapeOptions
from invasion_core.shape.smoothing import Smoothed, smoothed_batches
from invasion_core.shape.walk import Outlines, Scratch

# In vertices plus points. A block is worth starting a thread for, and short enough for Ctrl-C.
_LEAST_COST, _MOST_COST = 500_000, 8_000_000
_BLOCKS_PER_THREAD = 4

BlockRunner = Callable[[Outlines, Scratch, NDArray[np.uint8], slice], None]


class Outcomes(NamedTuple):
    """Each row's code from `invasion_core.status`, and whether it was smoothed."""

    codes: NDArray[np.uint8]
    smoothed: NDArray[np.bool_]


def run_blocks(
    parts: Sequence[Contours],
    options: ShapeOptions,
    run: BlockRunner,
    threads: int | None,
    measures: NDArray[np.float64] | None = None,
    effort: int = 1,
) -> Outcomes:
    """Call `run(outlines, scratch, codes, rows)` on blocks of outlines, with pixel traces smoothed.

    `rows` is the block's place among all parts. `run` must leave alone the rows whose code is not OK, since
    another call may cover them, and adds its own codes. In `measures`, as `run` fills them in, a smoothed
    row gets back the polygon area and the centroid of its given vertices. `effort` is the cost of `run`, in scores.
    """
    if options.sigma_um:
        return _run_blurred(parts, options, run, threads, measures, effort)
    threads = thread_count(threads)
    codes = starting_codes(parts, options)
    outcomes = Outcomes(codes, np.zeros(len(codes), np.bool_))
    blocks, base = [], 0
    for part in parts:
        cuts = _cuts(part.offsets, options.n_points, effort, threads)
        scales = row_scales(part.attributes, options.pixel_size)
        blocks += [(part, scales, start, stop, base) for start, stop in pairwise(cuts) if stop > start]
        base += len(part)

    def run_block(block: tuple[Contours, Scales, int, int, int]) -> None:
        part, scales, start, stop, base = block
        outlines = block_outlines(part, start, stop, scales, options.sigma > 0)
        rows = slice(base + start, base + stop)
        if codes[rows].min() < traces.DECLARED:
            run(outlines, _scratch(outlines, options), codes[rows], rows)
        if codes[rows].max() >= traces.SUSPECTED:
            _run_traces(outlines, options, run, rows, outcomes, measures)

    total_cost = sum(_cost(part.offsets, options.n_points) for part in parts)
    thread_map(run_block, blocks, threads if total_cost * effort > _LEAST_COST else 1)
    return outcomes


def _run_blurred(
    parts: Sequence[Contours],
    options: ShapeOptions,
    run: BlockRunner,
    threads: int | None,
    measures: NDArray[np.float64] | None,
    effort: int,
) -> Outcomes:
    """Run the outlines as given, which finds the faulty ones, and then the others again once they are smoothed."""
    from invasion_core.shape.blurring import blurred

    plain = replace(options, smooth="off")
    codes = run_blocks(parts, plain, run, threads, measures, effort).codes
    given = None if measures is None else measures[list(traces.GIVEN)]
    smoothed = []
    for part, own in zip(parts, np.split(codes, np.cumsum(list(map(len, parts)))), strict=False):
        if ((own == status.OK) & ~calibrated_rows(part.attributes, options.pixel_size)).any():
            raise InputError(
                "`smooth` is in micrometres, but the size of these outlines' pixels is not known. "
                "Give it with `pixel_size`, which is 1 for coordinates in micrometres"
            )
        smoothed.append(blurred(part, own, row_scales(part.attributes, options.pixel_size), options.sigma_um))
    codes = run_blocks(smoothed, replace(plain, pixel_size=None), run, threads, measures, effort).codes
    if measures is not None:
        measures[list(traces.GIVEN)] = given
    return Outcomes(codes, codes == status.OK)


def starting_codes(parts: Sequence[Contours], options: ShapeOptions) -> NDArray[np.uint8]:
    """The known faults, and DECLARED for the rows that a reader traced from pixels."""
    codes = np.concatenate([part.known_faults() for part in parts]).astype(np.uint8, copy=False)
    base = 0
    for part in parts:
        own = codes[base : base + len(part)]
        base += len(part)
        if options.sigma > 0 and (declared := declared_traces(part.attributes)) is not None:
            own[declared & (own == status.OK)] = traces.DECLARED
    return codes


def most_vertices(offsets: NDArray[np.int64]) -> int:
    return min(int(np.diff(offsets).max()), status.MAX_VERTICES)


def _scratch(outlines: Outlines, options: ShapeOptions) -> Scratch:
    vertices = most_vertices(outlines.offsets)
    return Scratch.allocate(vertices, options.n_points if options.resample else max(vertices, options.n_points))


def _run_traces(
    outlines: Outlines,
    options: ShapeOptions,
    run: BlockRunner,
    rows: slice,
    outcomes: Outcomes,
    measures: NDArray[np.float64] | None,
) -> None:
    """Run the rows that were set aside: traces once smoothed, and the rest as they are."""
    codes, smoothed = outcomes.codes[rows], outcomes.smoothed[rows]
    out = Smoothed.allocate(len(codes))
    room = max(most_vertices(outlines.offsets), options.n_points)
    for batch, scratch, some in smoothed_batches(outlines, codes, options.sigma, room, out):
        run(batch, scratch, out.codes[some], slice(rows.start + some.start, rows.start + some.stop))
    np.minimum(codes, out.codes, out=codes)
    np.equal(out.codes, status.OK, out=smoothed)
    if measures is not None:
        for index, values in zip(traces.GIVEN, out.given, strict=True):
            measures[index, rows] = np.where(smoothed, values, measures[index, rows])
    if (ordinary := codes >= traces.SUSPECTED).any():
        found = np.where(ordinary, status.OK, traces.ELSEWHERE).astype(np.uint8)
        run(outlines._replace(screened=False), _scratch(outlines, options), found, rows)
        np.copyto(codes, found, where=ordinary)


def _cost(offsets: NDArray[np.int64], n_points: int) -> int:
    return int(offsets[-1] - offsets[0]) + n_points * (len(offsets) - 1)


def _cuts(offsets: NDArray[np.int64], n_points: int, effort: int, threads: int) -> list[int]:
    """Row numbers that split both the rows and the vertices evenly."""
    cost, n_rows = _cost(offsets, n_points), len(offsets) - 1
    wanted = 1 if threads == 1 else min(threads * _BLOCKS_PER_THREAD, cost * effort // _LEAST_COST)
    count = max(wanted, -(-cost * effort // _MOST_COST))
    if count <= 1:
        return [0, n_rows]
    marks = np.linspace(0, n_rows, min(n_rows, 64 * count) + 1).astype(np.int64)
    costs = offsets[marks] - offsets[0] + n_points * marks
    return [0, *marks[np.searchsorted(costs, np.arange(1, count) * cost // count)].tolist(), n_rows]


def block_outlines(part: Contours, start: int, stop: int, scales: Scales, screened: bool) -> Outlines:
    """Integers and strided views are converted here, a block at a time, to keep memory flat."""
    offsets = part.offsets[start : stop + 1]
    span = slice(offsets[0], offsets[-1])
    dtype: Any = np.float32 if part.x.dtype == part.y.dtype == np.float32 else np.float64
    epsilon = coordinate_epsilon(part.x.dtype, part.y.dtype)
    x, y = frozen(part.x[span], dtype), frozen(part.y[span], dtype)
    return Outlines(x, y, offsets - offsets[0], *scales_of_rows(scales, start, stop), epsilon, screened)


def coordinate_epsilon(*dtypes: np.dtype[Any]) -> float:
    return float(np.finfo(np.float32 if any(dtype == np.float32 for dtype in dtypes) else np.float64).eps)
