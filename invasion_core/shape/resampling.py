"""Points at equal arc length along outlines."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from invasion_core import status
from invasion_core.contours import Contours
from invasion_core.runtime import simd
from invasion_core.runtime.jit import lean_kernel
from invasion_core.runtime.simd import WIDTH
from invasion_core.shape.blocks import run_blocks
from invasion_core.shape.device import RESAMPLE, parts_for, run_on_gpu
from invasion_core.shape.options import PixelSize, ShapeOptions, Smoothing
from invasion_core.shape.walk import Outlines, Scratch, place_points, walk


def resample(
    contours: Contours | Any,
    *,
    n_points: int = 256,
    pixel_size: PixelSize = None,
    smooth: Smoothing = "auto",
    device: str = "cpu",
    keep_on_device: bool = False,
    threads: int | None = None,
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
    options = ShapeOptions.checked(n_points, "none", pixel_size, smooth=smooth, device=device)
    parts = parts_for(contours, options, keep_on_device)
    shape = sum(map(len, parts)), options.n_points, 2
    if options.device == "cuda":
        return run_on_gpu(parts, options, RESAMPLE, keep_on_device, threads).values.reshape(shape)
    points = np.empty(shape)

    def run(outlines: Outlines, scratch: Scratch, codes: NDArray[np.uint8], rows: slice) -> None:
        _resample_rows(outlines, scratch, options.n_points, codes, points[rows].reshape(-1))

    points[run_blocks(parts, options, run, threads).codes != status.OK] = np.nan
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
