"""The weighted power spectrum of outlines."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from invasion_core import status
from invasion_core.contours import Contours
from invasion_core.runtime import simd
from invasion_core.runtime.jit import aligned_zeros, inline, lean_kernel
from invasion_core.runtime.keywords import spelled_out
from invasion_core.runtime.simd import WIDTH
from invasion_core.runtime.threads import thread_count
from invasion_core.runtime.transposition import load_columns
from invasion_core.shape import formulas, fourier
from invasion_core.shape.blocks import BlockRunner, run_blocks
from invasion_core.shape.device import SPECTRUM, parts_for, run_on_gpu
from invasion_core.shape.options import ShapeOptions, SpectrumKeywords
from invasion_core.shape.walk import Outlines, Scratch, place_points, walk

# Points transformed at a time: few enough to stay in the second-level cache.
_POINTS_PER_TRANSFORM = 32_768
# The numbers of points that `fourier` takes. Eight longer curves would not fit that cache.
_IN_LANES = [2**power for power in range(4, 13)]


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
    power = np.empty((sum(map(len, parts)), options.n_points // 2 + 1))
    run = _in_lanes(options, power) if options.n_points in _IN_LANES else _with_scipy(options, power, threads)
    power[run_blocks(parts, options, run, threads, effort=2).codes != status.OK] = np.nan
    return power


def _in_lanes(options: ShapeOptions, power: NDArray[np.float64]) -> BlockRunner:
    n_points, weights, plan = options.n_points, options.spectral_weights(), fourier.plan_for(options.n_points)

    def run(outlines: Outlines, scratch: Scratch, codes: NDArray[np.uint8], rows: slice) -> None:
        powers = aligned_zeros(WIDTH * (n_points // 2 + WIDTH)).reshape(WIDTH, -1)
        work = aligned_zeros(2 * WIDTH * n_points), powers, np.empty(len(codes))
        count = _spectra(outlines, scratch, options.resample, plan, weights, *work, codes, power[rows])
        options.check_spectrum_points(count)

    return run


def _with_scipy(options: ShapeOptions, power: NDArray[np.float64], threads: int | None) -> BlockRunner:
    from scipy import fft  # A quarter of a second, which a plain score should not pay.

    n_points, weights = options.n_points, options.spectral_weights()
    # With many threads, short steps would queue for the GIL.
    step = max(_POINTS_PER_TRANSFORM * min(max(thread_count(threads) // 2, 1), 8) // n_points, 1)

    def run(outlines: Outlines, scratch: Scratch, codes: NDArray[np.uint8], rows: slice) -> None:
        flat = aligned_zeros(2 * (step * n_points + WIDTH))
        curves = flat[: 2 * step * n_points].view(np.complex128).reshape(step, n_points)
        perimeters, out, strides = np.empty(len(codes)), power[rows], (2 * n_points, 2)
        for start in range(0, len(codes), step):
            stop = min(start + step, len(codes))
            count = _curves(
                outlines, scratch, start, stop, n_points, options.resample, codes, flat, strides, perimeters
            )
            options.check_spectrum_points(count)
            if codes[start:stop].all():
                continue
            transformed = fft.fft(curves[: stop - start], overwrite_x=True)
            _weigh(transformed, weights, perimeters[start:stop], codes[start:stop], out[start:stop])

    return run


@lean_kernel
def _spectra(
    outlines: Outlines,
    scratch: Scratch,
    resample: bool,
    plan: fourier.FourierPlan,
    weights: NDArray[np.float64],
    curves: NDArray[np.float64],
    powers: NDArray[np.float64],
    perimeters: NDArray[np.float64],
    codes: NDArray[np.uint8],
    out: NDArray[np.float64],
) -> int:
    """Eight outlines at a time. Return the first count of points that is not the plan's."""
    n_points, strides = len(plan.roots), (2 * WIDTH, 2 * WIDTH)
    for start in range(0, len(codes), WIDTH):
        stop = min(start + WIDTH, len(codes))
        count = _curves(outlines, scratch, start, stop, n_points, resample, codes, curves, strides, perimeters)
        if count != n_points:
            return count
        _deal_to_lanes(curves)
        fourier.transform(curves, plan.roots)
        _collect_powers(curves, plan.places, powers)
        for row in range(start, stop):
            if codes[row] == status.OK:
                codes[row] = _normalise(powers[row - start], weights, perimeters[row], n_points, out[row])
    return n_points


@inline
def _deal_to_lanes(curves: NDArray[np.float64]) -> None:
    """Transpose each tile, of eight outlines by eight points. In place, so that all stays in the first-level cache."""
    for tile in range(0, len(curves), 2 * WIDTH * WIDTH):
        front, back = load_columns(curves, tile, 2 * WIDTH), load_columns(curves, tile + WIDTH, 2 * WIDTH)
        for column in range(WIDTH):
            simd.store(curves, tile + WIDTH * column, front[column])
            simd.store(curves, tile + WIDTH * (WIDTH + column), back[column])


@inline
def _collect_powers(curves: NDArray[np.float64], places: NDArray[np.int64], powers: NDArray[np.float64]) -> None:
    """Write a row of `powers` for each lane. Its first value, and those past the last frequency, mean nothing."""
    n_points, length = len(places), powers.shape[1]
    for first in range(0, length, WIDTH):
        for k in range(first, first + WIDTH):
            up, down = places[np.uint64(k & (n_points - 1))], places[np.uint64(-k & (n_points - 1))]
            power = _power(fourier.load_point(curves, up), fourier.load_point(curves, down))
            simd.store(powers, (k - first) * length + first, power)
    for first in range(0, length, WIDTH):
        columns = load_columns(powers, first, length)
        for lane in range(WIDTH):
            simd.store(powers, lane * length + first, columns[lane])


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
    strides: tuple[int, int],
    perimeters: NDArray[np.float64],
) -> int:
    """Write each outline's points as x + iy. Return the first count of points that is not `n_points`.

    Points go in runs of eight, each at a place that moves by `strides` for each outline and for each point.
    """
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
            place = (row - start) * strides[0] + j * strides[1]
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
    n_points = transformed.shape[1]
    for row in range(len(codes)):
        if codes[row] != status.OK:
            continue
        bins, power = transformed[row], out[row]
        for k in range(1, len(weights)):
            up, down = bins[np.uint64(k)], bins[np.uint64(n_points - k)]
            power[np.uint64(k)] = _power((up.real, up.imag), (down.real, down.imag))
        codes[row] = _normalise(power, weights, perimeters[row], n_points, power)


@inline
def _power(up: Any, down: Any) -> Any:
    """With Z the transform of x + iy, twice |X_k|^2 + |Y_k|^2 is the sum of |Z_k|^2 and |Z_-k|^2."""
    return up[0] * up[0] + up[1] * up[1] + down[0] * down[0] + down[1] * down[1]


@inline
def _normalise(
    power: NDArray[np.float64], weights: NDArray[np.float64], perimeter: float, n_points: int, out: NDArray[np.float64]
) -> int:
    """Write one outline's spectrum, and return its status."""
    if formulas.lacks_first_harmonic(power[1] / 2, perimeter, n_points):
        return status.DEGENERATE
    scale = 1.0 / power[1]
    whole = len(weights) - len(weights) % WIDTH
    for k in range(0, whole, WIDTH):
        simd.store(out, k, simd.load(power, k) * simd.load(weights, k) * scale)
    for k in range(whole, len(weights)):
        out[k] = power[k] * weights[k] * scale
    out[0] = 0.0
    return status.OK
