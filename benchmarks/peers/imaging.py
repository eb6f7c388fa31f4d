"""What a careful user of OpenCV, SciPy and scikit-image would write."""

import cv2
import numpy as np
from scipy import ndimage
from skimage.measure import regionprops_table


def opencv_outlines(labels, boxes=None):
    """Every label's rings, traced within its bounding box."""
    outlines = {}
    for label, box in enumerate(boxes or ndimage.find_objects(labels), 1):
        if box is not None:
            crop, corner = (labels[box] == label).view(np.uint8), (box[1].start, box[0].start)
            outlines[label] = cv2.findContours(crop, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=corner)[0]
    return outlines


def scipy_intensity(labels, image, ids):
    """Totals and means. The counts come from `bincount`, since `ndimage.mean` would add the pixels up again."""
    sums = ndimage.sum_labels(image, labels, ids) / np.iinfo(image.dtype).max
    return sums / image.size, sums / np.bincount(labels.ravel())[ids]


def skimage_intensity(labels, image):
    table = regionprops_table(labels, image, properties=("num_pixels", "intensity_mean"))
    means = table["intensity_mean"] / np.iinfo(image.dtype).max
    return means * table["num_pixels"] / image.size, means


def opencv_pixel_edges(chains):
    """Each chain drawn at twice its size, where the boundary's pixels round to the corners of the original ones."""
    outlines = []
    for chain in chains:
        left, top, width, height = cv2.boundingRect(chain)
        crop = np.zeros((height, width), np.uint8)
        crop[chain[:, 1] - top, chain[:, 0] - left] = 1
        doubled = cv2.resize(crop, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
        ring = cv2.findContours(doubled, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=(2 * left + 1, 2 * top + 1))
        outlines.append(ring[0][0][:, 0] >> 1)
    return outlines


def pandas_spheroids(scores):
    scores = scores[scores["status"] == "ok"]
    images = scores.groupby("source", sort=False)
    group, cores = images.ngroup().to_numpy(), scores.loc[images["polygon_area"].idxmax()]
    dx, dy = (scores[axis] - cores[axis].to_numpy()[group] for axis in ("centroid_x", "centroid_y"))
    detached = scores[["polygon_area"]].assign(distance=np.hypot(dx, dy), group=group).drop(cores.index)
    summary = detached.groupby("group").agg(
        detached_count=("distance", "size"),
        detached_area=("polygon_area", "sum"),
        detached_distance_mean=("distance", "mean"),
        detached_distance_max=("distance", "max"),
    )
    return cores.reset_index(drop=True).join(summary)
