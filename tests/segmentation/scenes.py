"""Drawn images whose objects are known, and a segmenter that needs no network."""

from pathlib import Path

import numpy as np
import tifffile
from scipy import ndimage

from invasion_core.imaging.segmentation.found import Found, Prompt, outline_of

SHAPE = 120, 160
TWO = [(40, 50, 20), (115, 70, 14)]


def discs(objects, shape=SHAPE):
    """Each is x, y and a radius, with an edge that fades over four pixels."""
    y, x = np.indices(shape) + 0.5
    edges = [np.clip((radius - np.hypot(x - cx, y - cy)) / 4 + 0.5, 0, 1) for cx, cy, radius in objects]
    return np.max([np.zeros(shape), *edges], axis=0)


def _noisy(image, seed):
    return (image + np.random.default_rng(seed).normal(0, 3, image.shape)).round().astype(np.uint16)


def stained(objects=TWO, shape=SHAPE, seed=0):
    return _noisy(100 + 2000 * discs(objects, shape), seed)


def lit(objects=TWO, shape=SHAPE, seed=0):
    return _noisy(200 - 150 * discs(objects, shape), seed)


def save(name, pixels, axes="YX", size=None):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    resolution = None if size is None else (1 / size, 1 / size)
    metadata = {"axes": axes} | ({} if size is None else {"unit": "um"})
    tifffile.imwrite(name, pixels, imagej=True, resolution=resolution, metadata=metadata)


class DarkDiscs:
    """Finds what is dark. A prompt gets the disc at its middle."""

    def __init__(self):
        self.calls = []

    def find(self, picture, prompts=None):
        self.calls.append(prompts)
        smooth = ndimage.gaussian_filter(picture, 1)
        labels, count = ndimage.label((smooth < 0.5) & (np.median(smooth) > 0.8))
        if prompts is None:
            wanted = range(1, count + 1)
        else:
            wanted = [labels[int(box.top + box.bottom) // 2, int(box.left + box.right) // 2] for box in prompts]
        whole = Prompt(0, 0, *picture.shape[::-1])
        return [Found(outline_of(((labels == each) & (labels > 0)) - 0.5, whole), 0.9) for each in wanted]
