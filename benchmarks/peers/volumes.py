"""A row per 3D object, as scikit-image's manual has it."""

import numpy as np
from skimage import measure


def measure_objects(labels, spacing):
    """Each label's volume, surface and projected outline."""
    rows = []
    for region in measure.regionprops(labels, spacing=spacing):
        voxels = np.pad(region.image, 1)
        vertices, faces, _, _ = measure.marching_cubes(voxels, 0.5, spacing=spacing)
        outline = max(measure.find_contours(voxels.any(axis=0), 0.5), key=len)
        rows.append((region.area, measure.mesh_surface_area(vertices, faces), outline))
    return rows
