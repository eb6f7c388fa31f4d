"""Stacks with nuclei at known places."""

import numpy as np

VOXEL = (0.5, 0.5, 3.0)
CENTRES = np.array([(8, 8, 2), (30, 9, 3), (52, 12, 8), (10, 50, 7), (33, 33, 5), (54, 52, 2)])


def label_stack():
    z, y, x = np.indices((11, 64, 64))
    labels = np.zeros(z.shape, np.uint16)
    for label, (cx, cy, cz) in enumerate(CENTRES, 1):
        labels[(x - cx) ** 2 + (y - cy) ** 2 + 9 * (z - cz) ** 2 <= 20] = label
    return labels


def noisy_stack():
    return ((label_stack() > 0) * 900 + np.random.default_rng(0).poisson(100, (11, 64, 64))).astype(np.uint16)
