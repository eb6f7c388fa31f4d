"""Outlines as a user of CuPy would batch them: one search over all arc lengths, then cuFFT.

`xp` is CuPy, or NumPy to check this code without a GPU.
"""

import numpy as np

POINTS, BATCH = 256, 200_000


def _batches(xp, x, y, offsets):
    """Each batch's rows, and its resampled points as x + iy."""
    shares = xp.arange(1, POINTS + 1) / POINTS
    for first in range(0, len(offsets) - 1, BATCH):
        bounds = offsets[first : first + BATCH + 1]
        span, bounds = slice(int(bounds[0]), int(bounds[-1])), bounds - bounds[0]
        ends = x[span].astype("f8") + 1j * y[span]
        starts = xp.roll(ends, 1)
        starts[bounds[:-1]] = ends[bounds[1:] - 1]
        steps = ends - starts
        lengths = xp.abs(steps)
        arcs = xp.concatenate([xp.zeros(1), xp.cumsum(lengths)])
        before, after = arcs[bounds[:-1], None], arcs[bounds[1:], None]
        places = before + (after - before) * shares
        edges = xp.clip(xp.searchsorted(arcs, places) - 1, bounds[:-1, None], bounds[1:, None] - 1)
        points = starts[edges] + (steps / xp.maximum(lengths, 1e-300))[edges] * (places - arcs[edges])
        yield slice(first, first + BATCH), points


def _weights(xp):
    k = xp.arange(2, POINTS // 2 + 1)
    return k, (POINTS / (4 * np.pi) * xp.sin(4 * np.pi * k / POINTS)) ** 2


def batched_resample(xp, x, y, offsets):
    out = xp.empty((len(offsets) - 1, POINTS), "c16")
    for rows, points in _batches(xp, x, y, offsets):
        out[rows] = points
    return out.view("f8").reshape(-1, POINTS, 2)


def batched_spectrum(xp, x, y, offsets):
    (k, weights), out = _weights(xp), xp.zeros((len(offsets) - 1, POINTS // 2 + 1))
    for rows, points in _batches(xp, x, y, offsets):
        power = xp.abs(xp.fft.fft(points)) ** 2
        out[rows, 2:] = (power[:, k] + power[:, POINTS - k]) * weights / (power[:, 1:2] + power[:, -1:])
    return out


def batched_score(xp, x, y, offsets):
    """Scores and areas."""
    (k, weights), (scores, areas) = _weights(xp), xp.empty((2, len(offsets) - 1))
    for rows, points in _batches(xp, x, y, offsets):
        points -= points[:, -1:].copy()
        power = xp.abs(xp.fft.fft(points)) ** 2
        scores[rows] = (power[:, k] + power[:, POINTS - k]) @ weights / (power[:, 1] + power[:, -1])
        areas[rows] = xp.abs((points.conj() * xp.roll(points, -1, axis=1)).imag.sum(axis=1)) / 2
    return scores, areas
