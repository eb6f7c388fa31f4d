"""What a skilled user would write in place of `score` and `spectrum`.

Each scorer returns the score and the area, which is less than `score` returns.
"""

import numba
import numpy as np
from scipy import fft

M = 256
CORES = numba.get_num_threads()
ANGLES = 2 * np.pi * np.arange(M // 2 + 1) / M
WEIGHTS = (M / (2 * np.pi) * np.sin(ANGLES) * np.cos(ANGLES)) ** 2 * (np.arange(M // 2 + 1) > 1)
# 4 MB of points: the quickest of 128 to 8,192 outlines a block on the reference machine.
BLOCK = 1024


def paper_score(x, y, offsets):
    """The paper's method: a loop of `interp1d` and `rfft`."""
    from scipy.interpolate import interp1d  # Here, so that the scripts that use this module do not pay for it.

    scores, areas = np.empty((2, len(offsets) - 1))
    steps = np.arange(1, M + 1) / M
    for row in range(len(scores)):
        span = slice(offsets[row], offsets[row + 1])
        ring = np.stack([x[span], y[span]])
        ring = np.concatenate([ring[:, -1:], ring], axis=1)
        arc = np.concatenate([[0], np.cumsum(np.hypot(*np.diff(ring)))])
        px, py = points = interp1d(arc, ring, assume_sorted=True, copy=False)(arc[-1] * steps)
        power = (np.abs(np.fft.rfft(points)) ** 2).sum(axis=0)
        scores[row] = WEIGHTS @ power / power[1]
        areas[row] = abs(px[:-1] @ py[1:] - px[1:] @ py[:-1] + px[-1] * py[0] - px[0] * py[-1]) / 2
    return scores, areas


@numba.njit(fastmath=True, error_model="numpy", cache=True)
def _resample_one(x, y, arc, out_x, out_y):
    arc[0] = 0.0
    for i in range(len(x)):
        arc[i + 1] = arc[i] + np.sqrt((x[i] - x[i - 1]) ** 2 + (y[i] - y[i - 1]) ** 2)
    step, i = arc[len(x)] / M, 0
    for j in range(M):
        target = step * (j + 1)
        while i < len(x) - 1 and arc[i + 1] < target:
            i += 1
        share = (target - arc[i]) / max(arc[i + 1] - arc[i], 1e-300)
        out_x[j] = x[i - 1] + share * (x[i] - x[i - 1])
        out_y[j] = y[i - 1] + share * (y[i] - y[i - 1])


@numba.njit(parallel=True, fastmath=True, error_model="numpy", cache=True)
def _resample_block(x, y, offsets, out, areas):
    count, longest = len(offsets) - 1, np.diff(offsets).max()
    for part in numba.prange(CORES):
        arc = np.empty(longest + 1)
        for row in range(count * part // CORES, count * (part + 1) // CORES):
            px, py = out[row, 0], out[row, 1]
            _resample_one(x[offsets[row] : offsets[row + 1]], y[offsets[row] : offsets[row + 1]], arc, px, py)
            if len(areas):
                twice = px[M - 1] * py[0] - px[0] * py[M - 1]
                for j in range(M - 1):
                    twice += px[j] * py[j + 1] - px[j + 1] * py[j]
                areas[row] = abs(twice) / 2


@numba.njit(parallel=True, fastmath=True, error_model="numpy", cache=True)
def _weigh_block(spectra, out):
    for row in numba.prange(len(spectra)):
        a, b = spectra[row, 0], spectra[row, 1]
        scale = 1 / (a[1].real ** 2 + a[1].imag ** 2 + b[1].real ** 2 + b[1].imag ** 2)
        total = 0.0
        for k in range(M // 2 + 1):
            term = (a[k].real ** 2 + a[k].imag ** 2 + b[k].real ** 2 + b[k].imag ** 2) * WEIGHTS[k] * scale
            total += term
            if out.shape[1] > 1:
                out[row, k] = term
        if out.shape[1] == 1:
            out[row, 0] = total


def _transform_blocks(x, y, offsets, out, areas):
    points = np.empty((BLOCK, 2, M))
    for first in range(0, len(out), BLOCK):
        rows, bounds = slice(first, first + BLOCK), offsets[first : first + BLOCK + 1]
        _resample_block(x, y, bounds, points, areas[rows])
        _weigh_block(fft.rfft(points[: len(bounds) - 1], workers=CORES), out[rows])
    return out


def numba_score(x, y, offsets):
    """Plain Numba: parallel resampling into cache-sized blocks, then `scipy.fft.rfft` on all cores."""
    areas = np.empty(len(offsets) - 1)
    return _transform_blocks(x, y, offsets, np.empty((len(areas), 1)), areas)[:, 0], areas


def numba_spectrum(x, y, offsets):
    return _transform_blocks(x, y, offsets, np.empty((len(offsets) - 1, M // 2 + 1)), np.empty(0))
