"""Wells of round and branched colonies, drawn with NumPy and SciPy. As a script: FOLDER WELLS SIDE."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import tifffile
from scipy import ndimage

CELL, SLICES = 64, 3
Y, X = np.mgrid[-32:32, -32:32].astype(np.float32)


def draw_colony(rng):
    mask = np.hypot(Y, X) < rng.uniform(7, 11)
    for angle in rng.uniform(0, 2 * np.pi, rng.integers(2, 6) * (rng.random() < 0.65)).tolist():
        along, across = X * np.cos(angle) + Y * np.sin(angle), Y * np.cos(angle) - X * np.sin(angle)
        mask |= np.hypot(along - along.clip(0, 24), across) < 3.2
    nuclei, free = np.zeros_like(X), rng.permutation(np.argwhere(mask))
    while len(free):
        nuclei[tuple(free[0])] = 50_000
        free = free[((free - free[0]) ** 2).sum(axis=1) > 72]
    grain = ndimage.gaussian_filter(rng.standard_normal(X.shape, np.float32), 1.2)
    return np.array([ndimage.gaussian_filter(nuclei, 1.5), 1500 * mask * np.exp(grain / 3)], np.float32)


def draw_well(seed, side):
    rng, light = np.random.default_rng(seed), np.full((SLICES, 2, side, side), 200, np.float32)
    for top, left in np.ndindex(side // CELL, side // CELL):
        stains, focus = draw_colony(rng), rng.integers(SLICES)
        for z, plane in enumerate(light[..., top * CELL : (top + 1) * CELL, left * CELL : (left + 1) * CELL]):
            plane += ndimage.gaussian_filter(stains, 0.7 + 1.8 * abs(z - focus), truncate=3, axes=(1, 2))
    axis = np.linspace(-1, 1, side, dtype=np.float32) ** 2
    light *= 1 - 0.08 * (axis + axis[:, None])
    return (100 + light + np.sqrt(light) * rng.standard_normal(light.shape, np.float32)).astype(np.uint16)


if __name__ == "__main__":
    folder, wells, side = Path(sys.argv[1]), range(int(sys.argv[2])), int(sys.argv[3])
    folder.mkdir(exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda n: tifffile.imwrite(folder / f"{n}.tif", draw_well(n, side), imagej=True), wells))
