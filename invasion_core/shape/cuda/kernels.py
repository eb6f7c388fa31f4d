"""The kernels. In `rows_kernel`, each block is one warp, and takes one outline after another."""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import cuda

from invasion_core import status
from invasion_core.runtime.cuda import device_function, gpu_kernel, sync
from invasion_core.shape.cuda import harmonics, smoothing, walk
from invasion_core.shape.cuda.harmonics import Curve, Tables
from invasion_core.shape.cuda.smoothing import points_in
from invasion_core.shape.cuda.walk import Points, Ring, at, put, ring_of
from invasion_core.shape.cuda.warp import formulas, onward, traces
from invasion_core.shape.device import RESAMPLE, SCORE, SPECTRUM, Results
from invasion_core.shape.walk import Outlines

# What the kernel tells the host: the room that the rows it put off need, and a wrong number of points if it met one.
ROOM_NEEDED, WRONG_COUNT = range(2)
SHARED_POINTS = 256
# With 64 registers, 32 warps fit on a multiprocessor.
_REGISTERS, _SMOOTHING_REGISTERS = 64, 96


class Job(NamedTuple):
    n_points: Any  # 32 bits
    lag: int
    constants: tuple[float, float]  # `weight_constants`
    sigma: float
    first_row: int  # of the outlines, in the results
    room: int  # for the stretches of a trace
    n_blocks: int


class Work(NamedTuple):
    faults: Any  # as `starting_codes` gives them, or one for all rows
    memory: Any  # `work_per_block` values for each block
    report: Any


def work_per_block(n_points: int, room: int) -> int:
    return smoothing.ARRAYS * room + (4 * n_points if n_points > SHARED_POINTS else 0)


@gpu_kernel
def check_offsets(offsets: Any, n_values: int, wrong: Any) -> None:
    for i in range(cuda.grid(1), len(offsets), cuda.gridsize(1)):
        least = np.int64(offsets[i - 1]) if i else 0
        if not least <= np.int64(offsets[i]) <= n_values:
            cuda.atomic.max(wrong, 0, 1)


@cache
def rows_kernel(task: int, resample: bool, in_shared_memory: bool, smooths: bool) -> Any:
    """A kernel with only the code for these settings: the fewer registers it needs, the more warps run at once.

    Unless it `smooths`, it puts off what may be a pixel trace. If it does, it takes only the rows that were put off.
    """

    def run_rows(outlines: Outlines, job: Job, tables: Tables, work: Work, results: Results) -> None:
        lane, block = np.int32(cuda.threadIdx.x), np.int64(cuda.blockIdx.x)
        if block >= job.n_blocks:
            return
        size = len(work.memory) // job.n_blocks
        memory = work.memory[block * size : (block + 1) * size]
        if in_shared_memory:
            shared_x = cuda.shared.array(SHARED_POINTS, np.float64)
            shared_y = cuda.shared.array(SHARED_POINTS, np.float64)
            spare_x = cuda.shared.array(SHARED_POINTS, np.float64)
            spare_y = cuda.shared.array(SHARED_POINTS, np.float64)
            points, spare = Points(shared_x, shared_y), Points(spare_x, spare_y)
        else:
            rest = memory[smoothing.ARRAYS * job.room :]
            points, spare = points_in(rest, 0, job.n_points), points_in(rest, 1, job.n_points)
        row, room_needed = block - job.n_blocks, 0
        while (row := row + job.n_blocks) < len(outlines.offsets) - 1:
            place = np.uint64(job.first_row + row)
            if smooths and results.codes[place] != traces.ELSEWHERE:
                continue
            start, stop = np.int64(at(outlines.offsets, row)), np.int64(at(outlines.offsets, row + 1))
            fault, smoothed = np.int64(formulas.of_row(work.faults, row)), False
            code = formulas.count_status(stop - start) if fault == status.OK or fault == traces.DECLARED else fault
            if code == status.OK:
                scale_x, scale_y = formulas.of_row(outlines.scale_x, row), formulas.of_row(outlines.scale_y, row)
                ring, needed = ring_of(outlines.x, outlines.y, start, stop, scale_x, scale_y), 0
                if smooths:
                    if fault == traces.DECLARED or smoothing.is_trace(ring, lane):
                        needed, n_stretches, given = _smooth(ring, outlines.epsilon, job, memory, lane)
                        smoothed = n_stretches > 0
                elif fault == traces.DECLARED or (outlines.screened and smoothing.may_be_trace(ring)):
                    needed = 1
                if needed:
                    code, room_needed = traces.ELSEWHERE, max(room_needed, needed)
            if code == status.OK:
                if smooths and smoothed:
                    x, y = points_in(memory, 0, n_stretches)
                    found = _walk(
                        ring_of(x, y, 0, n_stretches, scale_x, scale_y),
                        traces.SMOOTHED_EPSILON,
                        True,
                        job,
                        points,
                        lane,
                    )
                else:
                    found = _walk(ring, outlines.epsilon, resample, job, points, lane)
                code = found.status
            if code == status.OK:
                curve = Curve(resample, job.n_points if resample else _count_distinct(ring), points, ring)
                if task == SCORE:
                    code = harmonics.write_score(
                        found, curve, job.lag, job.constants, tables, results.values, place, lane
                    )
                    if smooths and smoothed and code == status.OK and lane == 0:
                        for index in range(len(traces.GIVEN)):
                            results.values[traces.GIVEN[index], place] = given[index]
                if task == SPECTRUM:
                    code = _write_spectrum(found.perimeter, curve, spare, tables, results.values[place], work, lane)
                if task == RESAMPLE:
                    _write_points(found, curve, results.values[place], lane)
            if code != status.OK and code != traces.ELSEWHERE:
                _write_nan(results.values[:, place] if task == SCORE else results.values[place], lane)
            # The next outline reuses all buffers.
            sync()
            if lane == 0:
                results.codes[place], results.n_vertices[place] = code, stop - start
                results.smoothed[place] = smoothed and code == status.OK
        if room_needed and lane == 0:
            cuda.atomic.max(work.report, ROOM_NEEDED, room_needed)

    return gpu_kernel(run_rows, max_registers=_SMOOTHING_REGISTERS if smooths else _REGISTERS)


@device_function
def _smooth(ring: Ring, epsilon: float, job: Job, memory: Any, lane: int) -> Any:
    """The room that the trace needs if it lacks it, its number of smoothed vertices or 0, and its `given_measures`."""
    stop = traces.stop_at_corner(ring.x, ring.y, ring.start, ring.start + ring.size)
    trace = ring_of(ring.x, ring.y, ring.start, stop, 1.0, 1.0)
    length, twice_area, moment_x, moment_y = walk.edge_sums(trace, True, lane)
    if not traces.has_area(twice_area, length, trace.last_x, trace.last_y, epsilon):
        return 0, 0, (0.0, 0.0, 0.0)
    count = traces.count_stretches(length, job.sigma)
    if count > job.room:
        return count, 0, (0.0, 0.0, 0.0)
    restored = smoothing.smooth(trace, count, length, twice_area, job.sigma, memory, lane)
    origin = trace.last_x, trace.last_y
    given = traces.given_measures(twice_area, (moment_x, moment_y), origin, ring.scale_x, ring.scale_y)
    return 0, count if restored else 0, given


@device_function
def _walk(ring: Ring, epsilon: float, resample: bool, job: Job, points: Points, lane: int) -> Any:
    found = walk.measure(ring, epsilon, lane)
    if resample and found.status == status.OK:
        walk.place_points(ring, found.perimeter, job.n_points, points, lane)
    return found


@device_function
def _count_distinct(ring: Ring) -> Any:
    """The vertices, less a last one that repeats the first."""
    first_x, first_y = walk.vertex(ring, 0)
    return np.int32(ring.size - (1 if first_x == 0.0 and first_y == 0.0 else 0))


@device_function
def _write_spectrum(
    perimeter: float, curve: Curve, spare: Points, tables: Tables, out: Any, work: Work, lane: int
) -> int:
    if not curve.resampled:
        if curve.size != len(tables.cosines):
            cuda.atomic.max(work.report, WRONG_COUNT, curve.size)
            return status.DEGENERATE
        j = lane
        while j < curve.size:
            x, y = walk.vertex(curve.ring, j)
            put(curve.points, j, x, y)
            j = onward(j)
        sync()
    return harmonics.write_spectrum(perimeter, curve.points, spare, tables, out, lane)


@device_function
def _write_points(found: Any, curve: Curve, out: Any, lane: int) -> None:
    j = lane
    while j < 2 * curve.size:
        x, y = curve.points.x, curve.points.y
        out[np.uint32(j)] = at(y, j // 2) + found.origin_y if j % 2 else at(x, j // 2) + found.origin_x
        j = onward(j)


@device_function
def _write_nan(out: Any, lane: int) -> None:
    j = lane
    while j < len(out):
        out[j] = math.nan
        j = onward(j)
