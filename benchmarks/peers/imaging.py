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
