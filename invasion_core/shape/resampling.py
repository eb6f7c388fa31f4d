"""Points at equal arc length along outlines."""

from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from invasion_core import status
from invasion_core.contours import Contours
from invasion_core.runtime import simd
from invasion_core.runtime.jit import lean_kernel
from invasion_core.runtime.keywords import spelled_out
from invasion_core.runtime.simd import WIDTH
from invasion_core.shape.blocks import run_blocks
from invasion_core.shape.device import RESAMPLE, parts_for, run_on_gpu
from invasion_core.shape.options import ResampleKeywords, ShapeOptions
from invasion_core.shape.walk import Outlines, Scratch, place_points, walk


@spelled_out(ShapeOptions)
def resample(
    contours: Contours | Any,
    *,
    keep_on_device: bool = False,
    threads: int | None = None,
    **options: Unpack[ResampleKeywords],
) -> NDArray[np.float64]:
    """Place points at equal arc length along each closed outline. The arguments are those of `score`.

    Returns
    -------
    (N, n_points, 2) array of x and y. The walk starts from an outline's last vertex, which is also its
    last point, or from a smoothed pixel trace's last corner. An outline that is null, too short, not
    finite or collinear is all NaN.

    Examples
    --------
    >>> resample(Contours.from_arrays([[(0, 0), (2, 0), (2, 2), (0, 2)]]), n_points=8)[0, :3].tolist()
    [[0.0, 1.0], [0.0, 0.0], [1.0, 0.0]]
    """
    shape = ShapeOptions.from_keywords(options)
    parts = parts_for(contours, shape, keep_on_device)
    size = sum(map(len, parts)), shape.n_points, 2
    if shape.device == "cuda":
        return run_on_gpu(parts, shape, RESAMPLE, keep_on_device, threads).values.reshape(size)
    points = np.empty(size)

    def run(outlines: Outlines, scratch: Scratch, codes: NDArray[np.uint8], rows: slice) -> None:
        _resample_rows(outlines, scratch, shape.n_points, codes, points[rows].reshape(-1))

    points[run_blocks(parts, shape, run, threads).codes != status.OK] = np.nan
    return points


@lean_kernel
def _resample_rows(
    outlines: Outlines, scratch: Scratch, n_points: int, codes: NDArray[np.uint8], out: NDArray[np.float64]
) -> None:
    whole = n_points - n_points % WIDTH
    for row in range(len(codes)):
        if codes[row] != status.OK:
            continue
        found = walk(outlines, row, scratch)
        codes[row] = found.status
        if found.status != status.OK:
            continue
        place_points(outlines, row, found.perimeter, n_points, True, scratch)
        base = 2 * n_points * row
        for j in range(0, whole, WIDTH):
            x, y = simd.load(scratch.x, j) + found.origin_x, simd.load(scratch.y, j) + found.origin_y
            simd.store_pairs(out, base + 2 * j, x, y)
        for j in range(whole, n_points):
            out[base + 2 * j] = scratch.x[j] + found.origin_x
            out[base + 2 * j + 1] = scratch.y[j] + found.origin_y
