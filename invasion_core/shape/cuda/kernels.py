"""The kernels. In `run_rows`, each block is one warp, and takes one outline after another."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import cuda

from invasion_core import status
from invasion_core.shape.cuda import harmonics, smoothing
from invasion_core.shape.cuda.harmonics import Tables
from invasion_core.shape.cuda.walk import TILE_SHAPE, edge_sums, ring_of, vertex, walk
from invasion_core.shape.cuda.warp import LANES, device_function, formulas, sync, traces, warp_kernel
from invasion_core.shape.device import RESAMPLE, SCORE, Results
from invasion_core.shape.walk import Outlines

# What the kernel tells the host: how many rows it put off, and a wrong number of points if it met one.
N_PUT_OFF, WRONG_COUNT = range(2)

_SHARED_VALUES = 2 * 256


class Job(NamedTuple):
    task: int
    n_points: int
    lag: int
    resample: bool
    sigma: float
    first_row: int  # of the outlines, in the results
    room: int  # for the stretches of a trace. A row that needs more is put off
    n_blocks: int
    n_put_off: int  # 0 to run every row, or else the length of the list of rows to run


class Work(NamedTuple):
    faults: Any  # per row, as `starting_codes` gives them
    memory: Any  # `work_per_block` values for each block
    put_off: Any
    report: Any


def work_per_block(n_points: int, room: int) -> int:
    return 4 * n_points + smoothing.ARRAYS * room


@cuda.jit
def check_offsets(offsets: Any, n_values: int, wrong: Any) -> None:
    for i in range(cuda.grid(1), len(offsets), cuda.gridsize(1)):
        least = np.int64(offsets[i - 1]) if i else 0
        if not least <= np.int64(offsets[i]) <= n_values:
            cuda.atomic.max(wrong, 0, 1)


@warp_kernel
def run_rows(outlines: Outlines, job: Job, tables: Tables, work: Work, results: Results) -> None:
    tile = cuda.shared.array(TILE_SHAPE, np.float64)
    shared_points = cuda.shared.array(_SHARED_VALUES, np.float64)
    lane, block = np.int64(cuda.threadIdx.x), np.int64(cuda.blockIdx.x)
    if block >= job.n_blocks:
        return
    size, n_values = len(work.memory) // job.n_blocks, 2 * job.n_points
    memory = work.memory[block * size : (block + 1) * size]
    points = shared_points if n_values <= _SHARED_VALUES else memory[:n_values]
    spare, stretches = memory[n_values : 2 * n_values], memory[2 * n_values :]
    for item in range(block, job.n_put_off if job.n_put_off else len(outlines.offsets) - 1, job.n_blocks):
        row = work.put_off[item] if job.n_put_off else item
        place, start, stop = job.first_row + row, np.int64(outlines.offsets[row]), np.int64(outlines.offsets[row + 1])
        fault = np.int64(work.faults[row])
        code = formulas.count_status(stop - start) if fault == status.OK or fault == traces.DECLARED else fault
        smoothed, count = False, job.n_points
        if code == status.OK:
            buffers = points, spare, stretches, tile
            declared = fault == traces.DECLARED
            code, smoothed, count = _run_row(outlines, row, declared, job, tables, buffers, results.values, lane)
        if code != status.OK:
            _write_nan(job.task, results.values, place, lane)
        if lane == 0:
            results.codes[place], results.n_vertices[place] = code, stop - start
            results.smoothed[place] = smoothed and code == status.OK
            if code == traces.ELSEWHERE:
                work.put_off[cuda.atomic.add(work.report, N_PUT_OFF, 1)] = row
            if count != job.n_points:
                cuda.atomic.max(work.report, WRONG_COUNT, count)
        # The next outline reuses all buffers.
        sync()


@device_function
def _run_row(
    outlines: Outlines, row: int, declared: bool, job: Job, tables: Tables, buffers: Any, out: Any, lane: int
) -> tuple[int, bool, int]:
    """Return the status, whether the outline was smoothed, and the number of points offered for a spectrum."""
    points, _, stretches, tile = buffers
    x, y, start, stop = outlines.x, outlines.y, np.int64(outlines.offsets[row]), np.int64(outlines.offsets[row + 1])
    scale_x, scale_y = formulas.of_row(outlines.scale_x, row), formulas.of_row(outlines.scale_y, row)
    ring, smoothed, n_stretches, given = ring_of(x, y, start, stop, scale_x, scale_y), False, 0, (0.0, 0.0, 0.0)
    if declared or (outlines.screened and smoothing.is_trace(ring, lane)):
        trace = ring_of(x, y, start, traces.stop_at_corner(x, y, start, stop), 1.0, 1.0)
        length, twice_area, moment_x, moment_y = edge_sums(trace, True, lane)
        if traces.has_area(twice_area, length, trace.last_x, trace.last_y, outlines.epsilon):
            n_stretches = traces.count_stretches(length, job.sigma)
            if n_stretches > job.room:
                return traces.ELSEWHERE, False, job.n_points
            smoothed = smoothing.smooth(trace, n_stretches, length, twice_area, job.sigma, stretches, tile, lane)
            origin = trace.last_x, trace.last_y
            given = traces.given_measures(twice_area, (moment_x, moment_y), origin, scale_x, scale_y)
    if smoothed:
        smooth = ring_of(stretches, stretches[n_stretches:], 0, n_stretches, scale_x, scale_y)
        found = walk(smooth, traces.SMOOTHED_EPSILON, job.n_points, True, points, tile, lane)
    else:
        found = walk(ring, outlines.epsilon, job.n_points, job.resample, points, tile, lane)
    if found.status != status.OK:
        return found.status, False, job.n_points
    code, count = _write_row(found, ring, job, tables, buffers, out, job.first_row + row, lane)
    if job.task == SCORE and code == status.OK and smoothed and lane == 0:
        for index in range(len(traces.GIVEN)):
            out[traces.GIVEN[index], job.first_row + row] = given[index]
    return code, smoothed, count


@device_function
def _write_row(found: Any, ring: Any, job: Job, tables: Tables, buffers: Any, out: Any, row: int, lane: int) -> Any:
    points, spare, count = buffers[0], buffers[1], job.n_points
    if not job.resample:
        first_x, first_y = vertex(ring, ring.start)
        count = ring.stop - ring.start - (1 if first_x == 0.0 and first_y == 0.0 else 0)
    if job.task == SCORE:
        code = harmonics.write_score(found, ring, points, job.resample, count, job.lag, tables, out, row, lane)
        return code, job.n_points
    if job.task == RESAMPLE:
        for j in range(lane, 2 * count, LANES):
            out[row, j] = points[j] + (found.origin_y if j % 2 else found.origin_x)
        return status.OK, count
    if count != job.n_points:
        return status.DEGENERATE, count
    if not job.resample:
        for j in range(lane, count, LANES):
            points[2 * j], points[2 * j + 1] = vertex(ring, ring.start + j)
        sync()
    return harmonics.write_spectrum(found.perimeter, points, spare, tables, out, row, lane), count


@device_function
def _write_nan(task: int, out: Any, row: int, lane: int) -> None:
    if task != SCORE:
        for j in range(lane, out.shape[1], LANES):
            out[row, j] = math.nan
    elif lane < out.shape[0]:
        out[lane, row] = math.nan
