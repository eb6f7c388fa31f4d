"""The weighted power spectrum of outlines."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from invasion_core import status
from invasion_core.contours import Contours
from invasion_core.runtime import simd
from invasion_core.runtime.jit import aligned_zeros, lean_kernel
from invasion_core.runtime.keywords import spelled_out
from invasion_core.runtime.simd import WIDTH
from invasion_core.runtime.threads import thread_count
from invasion_core.shape import formulas
from invasion_core.shape.blocks import run_blocks
from invasion_core.shape.device import SPECTRUM, parts_for, run_on_gpu
from invasion_core.shape.options import ShapeOptions, SpectrumKeywords
from invasion_core.shape.walk import Outlines, Scratch, place_points, walk

# Points transformed at a time: few enough to stay in the second-level cache.
_POINTS_PER_TRANSFORM = 32_768


@spelled_out(ShapeOptions)
def spectrum(
    contours: Contours | Any,
    *,
    keep_on_device: bool = False,
    threads: int | None = None,
    **options: Unpack[SpectrumKeywords],
) -> NDArray[np.float64]:
    """The weighted power W_k P_k / P_1 at each frequency k. The arguments are those of `score`.

    With `resample=False`, every outline must have `n_points` points.

    Returns
    -------
    (N, n_points // 2 + 1) array. Columns 0 and 1 are zero, so a row sums to its score. The row of an
    outline that has no score is NaN.

    Examples
    --------
    >>> square = Contours.from_arrays([[(0, 0), (10, 0), (10, 10), (0, 10)]])
    >>> spectrum(square)[0, :6].round(3).tolist()
    [0.0, 0.0, 0.0, 0.11, 0.0, 0.039]
    """
    shape = ShapeOptions.from_keywords(options)
    return spectrum_of_parts(parts_for(contours, shape, keep_on_device), shape, threads, keep_on_device)


def spectrum_of_parts(
    parts: Sequence[Contours], options: ShapeOptions, threads: int | None, keep_on_device: bool = False
) -> NDArray[np.float64]:
    if options.device == "cuda":
        return run_on_gpu(parts, options, SPECTRUM, keep_on_device, threads).values
    from scipy import fft  # A quarter of a second, which a plain score should not pay.

    n_points, weights = options.n_points, options.spectral_weights()
    power = np.empty((sum(map(len, parts)), len(weights)))
    # With many threads, short steps would queue for the GIL.
    step = max(_POINTS_PER_TRANSFORM * min(max(thread_count(threads) // 2, 1), 8) // n_points, 1)

    def run(outlines: Outlines, scratch: Scratch, codes: NDArray[np.uint8], rows: slice) -> None:
        flat = aligned_zeros(2 * (step * n_points + WIDTH))
        curves = flat[: 2 * step * n_points].view(np.complex128).reshape(step, n_points)
        perimeters, out = np.empty(len(codes)), power[rows]
        for start in range(0, len(codes), step):
            stop = min(start + step, len(codes))
            count = _curves(outlines, scratch, start, stop, n_points, options.resample, codes, flat, perimeters)
            options.check_spectrum_points(count)
            if codes[start:stop].all():
                continue
            transformed = fft.fft(curves[: stop - start], overwrite_x=True)
            _weigh(transformed, weights, perimeters[start:stop], codes[start:stop], out[start:stop])

    power[run_blocks(parts, options, run, threads, effort=2).codes != status.OK] = np.nan
    return power


@lean_kernel
def _curves(
    outlines: Outlines,
    scratch: Scratch,
    start: int,
    stop: int,
    n_points: int,
    resample: bool,
    codes: NDArray[np.uint8],
    out: NDArray[np.float64],
    perimeters: NDArray[np.float64],
) -> int:
    """Write each outline's points as x + iy. Return the first count of points that is not `n_points`."""
    for row in range(start, stop):
        if codes[row] != status.OK:
            continue
        found = walk(outlines, row, scratch)
        codes[row], perimeters[row] = found.status, found.perimeter
        if found.status != status.OK:
            continue
        count = place_points(outlines, row, found.perimeter, n_points, resample, scratch)
        if count != n_points:
            return count
        for j in range(0, n_points, WIDTH):
            place = 2 * ((row - start) * n_points + j)
            simd.store_pairs(out, place, simd.load(scratch.x, j), simd.load(scratch.y, j))
    return n_points


@lean_kernel
def _weigh(
    transformed: NDArray[np.complex128],
    weights: NDArray[np.float64],
    perimeters: NDArray[np.float64],
    codes: NDArray[np.uint8],
    out: NDArray[np.float64],
) -> None:
    """With Z the transform of x + iy, |X_k|^2 + |Y_k|^2 is the mean of |Z_k|^2 and |Z_-k|^2."""
    n_points = transformed.shape[1]
    for row in range(len(codes)):
        if codes[row] != status.OK:
            continue
        bins, power = transformed[row], out[row]
        for k in range(1, len(weights)):
            up, down = bins[np.uint64(k)], bins[np.uint64(n_points - k)]
            power[np.uint64(k)] = up.real**2 + up.imag**2 + down.real**2 + down.imag**2
        if formulas.lacks_first_harmonic(power[1] / 2, perimeters[row], n_points):
            codes[row] = status.DEGENERATE
        scale = 1.0 / power[1] if codes[row] == status.OK else np.nan
        power[0] = 0.0
        for k in range(len(weights)):
            power[k] *= weights[k] * scale
