"""Cutting outlines into blocks of similar cost, and running a kernel over them on threads."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from invasion_core import status
from invasion_core.contours import Contours
from invasion_core.jit import frozen
from invasion_core.shape.options import ShapeOptions
from invasion_core.shape.walk import Outlines, Scratch
from invasion_core.threads import thread_count, thread_map

# In vertices plus points. A block is worth starting a thread for, and short enough for Ctrl-C.
_LEAST_COST, _MOST_COST = 500_000, 8_000_000
_BLOCKS_PER_THREAD = 4

BlockRunner = Callable[[Outlines, Scratch, NDArray[np.uint8], slice], None]


def run_blocks(
    parts: Sequence[Contours], options: ShapeOptions, run: BlockRunner, threads: int | None
) -> NDArray[np.uint8]:
    """Call `run(outlines, scratch, codes, rows)` for each block, and return every row's status code.

    `rows` is the block's place among all parts. `codes` come in as the known faults; `run` adds its own.
    """
    threads = thread_count(threads)
    codes = np.concatenate([part.known_faults() for part in parts]).astype(np.uint8, copy=False)
    blocks, base = [], 0
    for part in parts:
        cuts = _cuts(part.offsets, options.n_points, threads)
        blocks += [(part, start, stop, base) for start, stop in pairwise(cuts) if stop > start]
        base += len(part)

    def run_block(block: tuple[Contours, int, int, int]) -> None:
        part, start, stop, base = block
        outlines = _kernel_input(part, start, stop, options.pixel_size)
        most_vertices = min(int(np.diff(outlines.offsets).max()), status.MAX_VERTICES)
        most_points = options.n_points if options.resample else max(most_vertices, options.n_points)
        rows = slice(base + start, base + stop)
        run(outlines, Scratch.allocate(most_vertices, most_points), codes[rows], rows)

    total_cost = sum(_cost(part.offsets, options.n_points) for part in parts)
    thread_map(run_block, blocks, threads if total_cost > _LEAST_COST else 1)
    return codes


def _cost(offsets: NDArray[np.int64], n_points: int) -> int:
    return int(offsets[-1] - offsets[0]) + n_points * (len(offsets) - 1)


def _cuts(offsets: NDArray[np.int64], n_points: int, threads: int) -> list[int]:
    """Row numbers that split both the rows and the vertices evenly."""
    cost, n_rows = _cost(offsets, n_points), len(offsets) - 1
    wanted = 1 if threads == 1 else min(threads * _BLOCKS_PER_THREAD, cost // _LEAST_COST)
    count = max(wanted, -(-cost // _MOST_COST))
    if count <= 1:
        return [0, n_rows]
    marks = np.linspace(0, n_rows, min(n_rows, 64 * count) + 1).astype(np.int64)
    costs = offsets[marks] - offsets[0] + n_points * marks
    return [0, *marks[np.searchsorted(costs, np.arange(1, count) * cost // count)].tolist(), n_rows]


def _kernel_input(part: Contours, start: int, stop: int, pixel_size: tuple[float, float]) -> Outlines:
    """Integers and strided views are converted here, a block at a time, to keep memory flat."""
    offsets = part.offsets[start : stop + 1]
    span = slice(offsets[0], offsets[-1])
    single = [values.dtype == np.float32 for values in (part.x, part.y)]
    dtype: Any = np.float32 if all(single) else np.float64
    epsilon = float(np.finfo(np.float32 if any(single) else np.float64).eps)
    x, y = frozen(part.x[span], dtype), frozen(part.y[span], dtype)
    return Outlines(x, y, offsets - offsets[0], *pixel_size, epsilon)
