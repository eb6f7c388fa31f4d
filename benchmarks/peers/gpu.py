"""The score as a user of CuPy would batch it: one search over all arc lengths, then cuFFT."""

import numpy as np


def batched_score(xp, x, y, offsets, n_points=256, batch=200_000):
    """Scores and areas. `xp` is CuPy, or NumPy to check this code without a GPU."""
    k = xp.arange(2, n_points // 2 + 1)
    weights = (n_points / (4 * np.pi) * xp.sin(4 * np.pi * k / n_points)) ** 2
    shares = xp.arange(1, n_points + 1) / n_points
    scores, areas = xp.empty((2, len(offsets) - 1))
    for first in range(0, len(scores), batch):
        bounds = offsets[first : first + batch + 1]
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
        points -= points[:, -1:].copy()
        power = xp.abs(xp.fft.fft(points)) ** 2
        rows = slice(first, first + batch)
        scores[rows] = (power[:, k] + power[:, n_points - k]) @ weights / (power[:, 1] + power[:, -1])
        areas[rows] = xp.abs((points.conj() * xp.roll(points, -1, axis=1)).imag.sum(axis=1)) / 2
    return scores, areas
