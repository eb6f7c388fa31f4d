"""Protrusions on a small picture of each outline. It finds their area, and does not follow their paths."""

import numpy as np
from scipy import ndimage
from skimage import draw, measure, morphology

PIXELS_ACROSS = 96


def body_area(outline):
    pixel = np.ptp(outline, axis=0).max() / PIXELS_ACROSS
    mask = draw.polygon2mask((PIXELS_ACROSS + 4,) * 2, (outline - outline.min(axis=0)) / pixel + 2)
    radius = ndimage.distance_transform_edt(mask).max()
    body = morphology.isotropic_opening(mask, radius / 2)
    pieces = measure.regionprops(measure.label(mask & ~body), ndimage.distance_transform_edt(~body))
    protruding = sum(piece.area for piece in pieces if piece.intensity_max > radius / 5)
    return (mask.sum() - protruding) * pixel**2
