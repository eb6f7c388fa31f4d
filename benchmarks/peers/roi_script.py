"""A user's script: score a folder of ROIs with roifile and NumPy on a process pool, and print the total."""

import multiprocessing
import sys
from pathlib import Path

import numpy as np
from roifile import ImagejRoi

M = 256
WEIGHTS = (M / (4 * np.pi) * np.sin(4 * np.pi * np.arange(M // 2 + 1) / M)) ** 2
STEPS = np.arange(1, M + 1) / M


def score(path):
    z = ImagejRoi.fromfile(path).coordinates() @ [1, 1j]
    z = np.concatenate([z[-1:], z])
    arc = np.concatenate([[0], np.cumsum(np.abs(np.diff(z)))])
    both = np.abs(np.fft.fft(np.interp(arc[-1] * STEPS, arc, z))) ** 2
    power = both[1 : M // 2 + 1] + both[: M // 2 - 1 : -1]
    return WEIGHTS[2:] @ power[1:] / power[0]


with multiprocessing.get_context("fork").Pool() as pool:
    print(sum(pool.map(score, Path(sys.argv[1]).glob("*.roi"), 200)))
