"""Cutting outlines into chunks, and taking each through upload, kernel and download on a stream."""

from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numba import cuda
from numpy.typing import NDArray

from invasion_core import status
from invasion_core.contours import Contours
from invasion_core.errors import InputError
from invasion_core.runtime.cuda import LANES, SIMULATED, current_gpu, gpu_of
from invasion_core.runtime.threads import thread_map
from invasion_core.shape import formulas
from invasion_core.shape.blocks import block_outlines, coordinate_epsilon, starting_codes
from invasion_core.shape.calibration import Scales, row_scales, scales_of_rows
from invasion_core.shape.cuda import kernels
from invasion_core.shape.cuda.harmonics import Tables
from invasion_core.shape.cuda.streams import N_STREAMS, Stream, borrowed_stream
from invasion_core.shape.device import RESAMPLE, SCORE, DeviceContours, Results
from invasion_core.shape.options import ShapeOptions
from invasion_core.shape.walk import Outlines

# What a chunk moves to and from the device, and a launch's working memory.
CHUNK_BYTES, WORK_BYTES = 2**25, 2**26
# The least room for a trace's stretches. Traces that need more get another launch, with fewer blocks.
USUAL_ROOM = 128
# Numba warns of a grid of under 128 blocks, and the simulator starts 32 threads for each block.
LEAST_BLOCKS, MOST_BLOCKS = (1, 2) if SIMULATED else (128, 2**16)

_ROW_TYPES = np.uint8, np.bool_, np.int64


class _Chunk(NamedTuple):
    part: Contours | DeviceContours
    scales: Scales
    faults: NDArray[np.uint8]
    start: int
    stop: int
    rows: slice


def run_task(parts: Sequence[Any], options: ShapeOptions, task: int, keep_on_device: bool, threads: int) -> Results:
    gpu = current_gpu()
    parts = [_checked(part, gpu) if isinstance(part, DeviceContours) else part for part in parts]
    allocate = cuda.device_array if keep_on_device else np.empty
    n_rows = sum(map(len, parts))
    values = allocate(_values_shape(task, options, n_rows), np.float64)
    run = _Run(gpu, options, task, keep_on_device, Results(values, *(allocate(n_rows, dtype) for dtype in _ROW_TYPES)))
    # While one thread waits for its kernel, the others copy.
    thread_map(run.run_chunk, list(run.chunks(parts)), min(threads, N_STREAMS))
    return run.results


def _values_shape(task: int, options: ShapeOptions, n_rows: int) -> tuple[int, int]:
    if task == SCORE:
        return len(formulas.MEASURES), n_rows
    return n_rows, 2 * options.n_points if task == RESAMPLE else options.n_points // 2 + 1


def _moved(part: Contours | DeviceContours, per_row: int, start: int, stop: int) -> int:
    vertices = int(part.offsets[stop] - part.offsets[start]) if isinstance(part, Contours) else 0
    return 16 * vertices + per_row * (stop - start)


@lru_cache(8)
def _tables(gpu: int, options: ShapeOptions) -> Tables:
    angles = 2.0 * np.pi * np.arange(options.n_points) / options.n_points
    tables = Tables(*map(cuda.to_device, (np.cos(angles), np.sin(angles), options.spectral_weights())))
    cuda.synchronize()
    return tables


def _checked(part: DeviceContours, gpu: int) -> DeviceContours:
    """View the arrays as Numba's own, and check the offsets, which may have changed since the last call."""
    arrays = [cuda.as_cuda_array(array) for array in (part.x, part.y, part.offsets)]
    # Reading another GPU's memory would be an illegal access, which the caller's CUDA context does not survive.
    if others := {gpu_of(array) for array in arrays if array.size} - {gpu}:
        raise InputError(f"the outlines are on GPU {min(others)}, but the current GPU is {gpu}; make theirs current")
    # PyTorch does not say which stream is still writing an array.
    cuda.synchronize()
    with borrowed_stream(gpu) as stream:
        wrong = stream.upload("report", np.zeros(1, np.int64))
        stream.launch(kernels.check_offsets, min(MOST_BLOCKS, 2048), 4 * LANES, arrays[2], len(arrays[0]), wrong)
        verdict = stream.download("report", wrong)
        stream.wait()
        if verdict[0]:
            raise InputError(f"offsets must never decrease, and must lie between 0 and {len(arrays[0]):,}")
    return DeviceContours(arrays[0], arrays[1], arrays[2], part.attributes)


@dataclass(frozen=True)
class _Run:
    gpu: int
    options: ShapeOptions
    task: int
    keep_on_device: bool
    results: Results

    def chunks(self, parts: Sequence[Any]) -> Iterator[_Chunk]:
        """Runs of rows that move CHUNK_BYTES at most, or single rows that move more."""
        downloaded = 0 if self.keep_on_device else 8 * max(_values_shape(self.task, self.options, 1)) + 10
        base = 0
        for part in parts:
            scales, start = row_scales(part.attributes, self.options.pixel_size), 0
            bare = isinstance(part, DeviceContours) and not part.attributes.num_columns
            faults = np.zeros(1, np.uint8) if bare else starting_codes([part], self.options)
            # A bare row moves nothing, but its launch must end in time for Ctrl-C.
            per_row = downloaded + (2 if bare else 32)
            while start < len(part):
                moved = partial(_moved, part, per_row, start)
                stop = start + max(bisect(range(start + 1, len(part) + 1), CHUNK_BYTES, key=moved), 1)
                own_faults = faults if bare else faults[start:stop]
                yield _Chunk(part, scales, own_faults, start, stop, slice(base + start, base + stop))
                start = stop
            base += len(part)

    def run_chunk(self, chunk: _Chunk) -> None:
        n_rows = chunk.stop - chunk.start
        with borrowed_stream(self.gpu) as stream:
            outlines, results, first_row = self._outlines(chunk, stream), self.results, chunk.rows.start
            if not self.keep_on_device:
                first_row = 0
                shapes = _values_shape(self.task, self.options, n_rows), (n_rows,), (n_rows,), (n_rows,)
                results = Results(*map(stream.array, Results._fields, shapes, (np.float64, *_ROW_TYPES)))
            launch = partial(self._launch, outlines, stream.upload("faults", chunk.faults), results, first_row, stream)
            room = launch(0)
            while room:
                room = launch(max(room, USUAL_ROOM))
            if not self.keep_on_device:
                self._collect(results, chunk.rows, stream)

    def _launch(
        self, outlines: Outlines, faults: Any, results: Results, first_row: int, stream: Stream, room: int
    ) -> int:
        """Run the rows, with so much room for smoothing. Return the room that those left over need, or 0."""
        options, n_points = self.options, self.options.n_points
        size = max(kernels.work_per_block(n_points, room), 1)
        n_blocks = min(len(outlines.offsets) - 1, MOST_BLOCKS, WORK_BYTES // (8 * size))
        constants = formulas.weight_constants.py_func(options.lag, n_points)  # type: ignore[attr-defined]
        job = kernels.Job(np.int32(n_points), options.lag, constants, options.sigma, first_row, room, n_blocks)
        memory = stream.array("memory", (n_blocks * size,), np.float64)
        work = kernels.Work(faults, memory, stream.upload("report", np.zeros(2, np.int64)))
        kernel = kernels.rows_kernel(self.task, options.resample, n_points <= kernels.SHARED_POINTS, room > 0)
        # Held until the kernel ends, since the cache may drop them.
        tables = _tables(self.gpu, options)
        stream.launch(kernel, max(n_blocks, LEAST_BLOCKS), LANES, outlines, job, tables, work, results)
        report = stream.download("report", work.report)
        stream.wait()
        options.check_spectrum_points(int(report[kernels.WRONG_COUNT]) or n_points)
        return int(report[kernels.ROOM_NEEDED])

    def _outlines(self, chunk: _Chunk, stream: Stream) -> Outlines:
        part, scales, _, start, stop, _ = chunk
        screened = self.options.sigma > 0
        if isinstance(part, DeviceContours):
            arrays = [part.x, part.y, part.offsets[start : stop + 1]]
        else:
            offsets = part.offsets[start : stop + 1] - part.offsets[start]
            # No vertex is read of an outline that has too many, and such an outline is alone in its chunk.
            if 0 < offsets[-1] <= status.MAX_VERTICES:
                x, y = block_outlines(part, start, stop, scales, screened)[:2]
            else:
                x = y = np.zeros(1)
            arrays = list(map(stream.upload, ("x", "y", "offsets"), (x, y, offsets)))
        scale_x, scale_y = map(stream.upload, ("scale_x", "scale_y"), scales_of_rows(scales, start, stop))
        epsilon = coordinate_epsilon(part.x.dtype, part.y.dtype)
        return Outlines(arrays[0], arrays[1], arrays[2], scale_x, scale_y, epsilon, screened)

    def _collect(self, results: Results, rows: slice, stream: Stream) -> None:
        values, *per_row = map(stream.download, Results._fields, results)
        stream.wait()
        self.results.values[(slice(None), rows) if self.task == SCORE else rows] = values
        for whole, some in zip(self.results[1:], per_row, strict=True):
            whole[rows] = some
