"""Cutting outlines into chunks, and taking each through upload, kernel and download on a stream."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numba import cuda
from numpy.typing import NDArray

from invasion_core import status
from invasion_core.contours import Contours
from invasion_core.errors import InputError
from invasion_core.shape import formulas, traces
from invasion_core.shape.blocks import block_outlines, coordinate_epsilon, starting_codes
from invasion_core.shape.calibration import Scales, row_scales, scales_of_rows
from invasion_core.shape.cuda import kernels
from invasion_core.shape.cuda.harmonics import Tables
from invasion_core.shape.cuda.streams import N_STREAMS, Stream, borrowed_stream, current_gpu, gpu_of
from invasion_core.shape.cuda.warp import LANES, SIMULATED
from invasion_core.shape.device import RESAMPLE, SCORE, DeviceContours, Results
from invasion_core.shape.options import ShapeOptions
from invasion_core.shape.walk import Outlines
from invasion_core.threads import thread_map

# In float64 values: those that a chunk moves to and from the device, and a launch's working memory.
CHUNK_VALUES, WORK_VALUES = 2**23, 2**24
# Stretches that every block has room for. Longer traces get a second launch, with fewer blocks.
USUAL_ROOM = 512
# Numba warns of a grid of under 128 blocks, and the simulator starts 32 threads for each block.
LEAST_BLOCKS, MOST_BLOCKS = (1, 2) if SIMULATED else (128, 4096)

_ROW_VALUES = 16
_ROW_TYPES = np.uint8, np.bool_, np.int64


class _Chunk(NamedTuple):
    part: Contours | DeviceContours
    scales: Scales
    start: int
    stop: int
    rows: slice


def run_task(parts: Sequence[Any], options: ShapeOptions, task: int, keep_on_device: bool, threads: int) -> Results:
    gpu = current_gpu()
    parts = [_checked(part, gpu) if isinstance(part, DeviceContours) else part for part in parts]
    faults = starting_codes(parts, options)
    allocate = cuda.device_array if keep_on_device else np.empty
    values = allocate(_values_shape(task, options, len(faults)), np.float64)
    results = Results(values, *(allocate(len(faults), dtype) for dtype in _ROW_TYPES))
    angles = 2.0 * np.pi * np.arange(options.n_points) / options.n_points
    tables = Tables(np.cos(angles), np.sin(angles), options.spectral_weights())
    run = _Run(gpu, options, task, keep_on_device, faults, tables, results)
    # While one thread waits for its kernel, the others copy.
    thread_map(run.run_chunk, list(run.chunks(parts)), min(threads, N_STREAMS))
    return results


def _values_shape(task: int, options: ShapeOptions, n_rows: int) -> tuple[int, int]:
    if task == SCORE:
        return len(formulas.MEASURES), n_rows
    return n_rows, 2 * options.n_points if task == RESAMPLE else options.n_points // 2 + 1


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
        kernels.check_offsets[MOST_BLOCKS, 4 * LANES, stream.handle](arrays[2], len(arrays[0]), wrong)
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
    faults: NDArray[np.uint8]
    tables: Tables
    results: Results

    def chunks(self, parts: Sequence[Contours | DeviceContours]) -> Iterator[_Chunk]:
        """Runs of rows that move CHUNK_VALUES at most, or single rows that move more."""
        downloaded = 0 if self.keep_on_device else max(_values_shape(self.task, self.options, 1))
        per_row, base = _ROW_VALUES + downloaded, 0
        for part in parts:
            scales, start = row_scales(part.attributes, self.options.pixel_size), 0
            while start < len(part):
                stop = min(start + max(CHUNK_VALUES // per_row, 1), len(part))
                if isinstance(part, Contours):
                    costs = 2 * (part.offsets[start + 1 : stop + 1] - part.offsets[start])
                    costs += per_row * np.arange(1, stop - start + 1)
                    stop = start + max(int(np.searchsorted(costs, CHUNK_VALUES, "right")), 1)
                yield _Chunk(part, scales, start, stop, slice(base + start, base + stop))
                start = stop
            base += len(part)

    def run_chunk(self, chunk: _Chunk) -> None:
        n_rows, options = chunk.stop - chunk.start, self.options
        with borrowed_stream(self.gpu) as stream:
            outlines, results = self._outlines(chunk, stream), self.results
            if not self.keep_on_device:
                shapes = _values_shape(self.task, options, n_rows), (n_rows,), (n_rows,), (n_rows,)
                results = Results(*map(stream.array, Results._fields, shapes, (np.float64, *_ROW_TYPES)))
            tables = Tables(*map(stream.upload, Tables._fields, self.tables))
            faults, put_off = (
                stream.upload("faults", self.faults[chunk.rows]),
                stream.array("put_off", (n_rows,), np.int64),
            )
            first_row, n_put_off = chunk.rows.start if self.keep_on_device else 0, 0
            for room in (USUAL_ROOM if options.sigma else 0, traces.MOST_STRETCHES):
                size = kernels.work_per_block(options.n_points, room)
                n_blocks = min(n_put_off or n_rows, MOST_BLOCKS, WORK_VALUES // size)
                settings = options.n_points, options.lag, options.resample, options.sigma
                job = kernels.Job(self.task, *settings, first_row, room, n_blocks, n_put_off)
                memory = stream.array("memory", (n_blocks * size,), np.float64)
                work = kernels.Work(faults, memory, put_off, stream.upload("report", np.zeros(2, np.int64)))
                kernels.run_rows[max(n_blocks, LEAST_BLOCKS), LANES, stream.handle](
                    outlines, job, tables, work, results
                )
                report = stream.download("report", work.report)
                stream.wait()
                options.check_spectrum_points(int(report[kernels.WRONG_COUNT]) or options.n_points)
                if not (n_put_off := int(report[kernels.N_PUT_OFF])):
                    break
            if not self.keep_on_device:
                self._collect(results, chunk.rows, stream)

    def _outlines(self, chunk: _Chunk, stream: Stream) -> Outlines:
        part, scales, start, stop, _ = chunk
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
