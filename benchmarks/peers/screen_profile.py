"""A well's profile, written plainly with SciPy, scikit-image and PyWavelets.

It takes the same short cuts as ours: the ball rolls on a shrunken image, and shapes are measured in their own boxes.
As a script: `IMAGES OUTPUT`.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from math import factorial
from pathlib import Path

import numpy as np
import pandas as pd
import pywt
import tifffile
from scipy import ndimage
from skimage import feature, measure, morphology, restoration, segmentation, transform

BANDS = {"2": (2, 2), "3": (3, 3), "4": (4, 4), "5_8": (5, 8), "9_16": (9, 16), "17_32": (17, 32), "33_128": (33, 128)}


def project(stack, dtype=np.float32):
    scores = []
    for plane in stack:
        median = ndimage.median_filter(plane, 3).astype(dtype)
        scores.append(ndimage.maximum_filter(ndimage.sobel(median, 0) ** 2 + ndimage.sobel(median, 1) ** 2, 11))
    return np.take_along_axis(stack, np.argmax(scores, axis=0)[None], 0)[0].astype(np.float32)


def background(image):
    small = transform.resize_local_mean(image, np.array(image.shape) // 12)
    return transform.resize(restoration.rolling_ball(small, radius=8), image.shape, order=1)


def centred(flat):
    sample = flat[::5, ::5]
    level = np.median(sample)
    return flat - level, level - np.quantile(sample, 0.16)


def find_colonies(image, ground):
    flat, noise = centred(ndimage.median_filter(image, 3) - ground)
    signal = np.where(flat > 4 * noise, flat, 0)
    mean, square, total, power = (ndimage.uniform_filter(each, 201) for each in (flat, flat**2, signal, signal**2))
    bright = power / np.maximum(total, 1e-6)
    niblack = np.clip(mean + 0.2 * np.sqrt(np.maximum(square - mean**2, 0)), 0.25 * bright, 0.5 * bright)
    mask = morphology.remove_small_holes(flat > np.maximum(niblack, 4 * noise), max_size=39)
    return measure.label(morphology.remove_small_objects(mask, max_size=39, connectivity=2))


def find_nuclei(flat):
    smooth, noise = centred(ndimage.gaussian_filter(flat, 2))
    peaks = (smooth == ndimage.maximum_filter(smooth, 3)) & (smooth > max(6 * noise, 0.05 * smooth.max()))
    basins = segmentation.watershed(-smooth, measure.label(peaks), mask=smooth > noise)
    nuclei = np.zeros_like(basins)
    for region in measure.regionprops(basins, flat):
        values = region.image_intensity[region.image]
        threshold = values.mean()
        for _ in range(8):
            threshold = (values[values > threshold].mean() + values[values <= threshold].mean()) / 2
        nuclei[region.slice][ndimage.binary_fill_holes(region.image & (region.image_intensity > threshold))] = (
            region.label
        )
    return nuclei


def hu(weights):
    values = measure.moments_hu(measure.moments_normalized(measure.moments_central(weights)))
    values[6] = abs(values[6])
    roots = np.sign(values) * np.abs(values) ** (1 / np.array([1, 2, 2, 2, 4, 3, 4]))
    return {f"hu_{number}": value for number, value in enumerate(roots, 1)}


def zernike(region):
    y, x = (region.coords - region.centroid).T
    rho, angle = np.hypot(x, y) / (np.hypot(x, y).max() + 0.5), np.arctan2(y, x)
    powers, turns = rho ** np.arange(9)[:, None], np.exp(-1j * np.arange(9)[:, None] * angle)
    found = {}
    for n in range(2, 9):
        for m in range(n % 2, n + 1, 2):
            radial = sum(
                (-1) ** s
                * factorial(n - s)
                / (factorial(s) * factorial((n + m) // 2 - s) * factorial((n - m) // 2 - s))
                * powers[n - 2 * s]
                for s in range((n - m) // 2 + 1)
            )
            found[f"zernike_{n}_{m}"] = (n + 1) / np.pi * abs(np.mean(radial * turns[m]))
    return found


def spectrum(box):
    outline = max(measure.find_contours(box, 0.5, fully_connected="high"), key=len)
    arc = np.concatenate([[0], np.cumsum(np.hypot(*np.diff(outline, axis=0).T))])
    points = [np.interp(np.arange(256) * arc[-1] / 256, arc, axis) for axis in outline.T]
    power = (np.abs(np.fft.rfft(points)) ** 2).sum(axis=0)
    power *= (np.sin(np.pi / 64 * np.arange(129)) / (np.pi / 64)) ** 2 / power[1]
    bands = {f"spectrum_{name}": power[first : last + 1].sum() for name, (first, last) in BANDS.items()}
    return {"spectral_power": power[2:].sum(), **bands}


def shape_features(region, edge):
    box = np.pad(region.image, 1)
    skeleton, depth = morphology.skeletonize(box), ndimage.distance_transform_edt(box)
    degree = ndimage.convolve(skeleton.astype(int), np.ones((3, 3), int)) - 1
    ends, junctions = (skeleton & (degree == 1)).sum(), measure.label(skeleton & (degree > 2)).max()
    distance = np.hypot(*(np.argwhere(edge) - region.centroid_local).T)
    loops = 1 - region.euler_number
    return {
        "area": region.area,
        "perimeter": region.perimeter_crofton,
        "diameter": region.equivalent_diameter_area,
        "major_axis": region.axis_major_length,
        "minor_axis": region.axis_minor_length,
        "feret_diameter": region.feret_diameter_max,
        "inscribed_radius": depth.max(),
        "convex_area": region.area_convex,
        "solidity": region.solidity,
        "circularity": 4 * np.pi * region.area / region.perimeter_crofton**2,
        "eccentricity": region.eccentricity,
        "radial_variation": distance.std() / distance.mean(),
        "skeleton_length": skeleton.sum(),
        "skeleton_reach": skeleton.sum() / (2 * depth.max()),
        "endpoints": ends,
        "junctions": junctions,
        "branches": ends + junctions - 1 + loops,
        "loops": loops,
        "branch_thickness": np.mean(2 * depth[skeleton] - 1),
        **spectrum(box),
        **hu(region.image.astype(float)),
        **zernike(region),
    }


def channel_features(region, edge, image, details):
    crop = image[region.slice].astype(float)
    values, light = crop[region.image], np.maximum(crop, 0) * region.image
    found = dict(zip(("min", "q25", "median", "q75", "max"), np.quantile(values, np.arange(5) / 4), strict=True))
    shift = np.hypot(*(np.array(ndimage.center_of_mass(light)) - region.centroid_local))
    found |= {"mean": values.mean(), "sd": values.std(), "total": values.sum(), "edge_mean": crop[edge].mean()}
    found |= {"displacement": shift / region.equivalent_diameter_area, **hu(light * region.area / light.sum())}
    for level, bands in enumerate(details, 1):
        across, down, diagonal = (np.mean(band[tuple(region.coords.T // 2**level)] ** 2) for band in bands)
        found[f"wavelet_{level}_axial"] = np.sqrt((across + down) / 2)
        found[f"wavelet_{level}_diagonal"] = np.sqrt(diagonal)
    grey = np.minimum((crop - values.min()) * (16 / np.ptp(values)), 15)
    grey = np.where(region.image, grey, 16).astype(np.uint8)
    counts = feature.graycomatrix(grey, [2], [0, np.pi / 2], 17, symmetric=True)
    counts += feature.graycomatrix(grey, [8**0.5], [np.pi / 4, 3 * np.pi / 4], 17, symmetric=True)
    pooled = counts[:16, :16].sum(axis=3, keepdims=True)
    for name in ("contrast", "correlation", "homogeneity", "ASM", "entropy"):
        found["uniformity" if name == "ASM" else name] = feature.graycoprops(pooled, name)[0, 0]
    return found


def measure_colonies(colonies, nuclei, body, dna):
    details = {"body": pywt.wavedec2(body, "haar", level=3)[:0:-1], "dna": pywt.wavedec2(dna, "haar", level=3)[:0:-1]}
    each = pd.DataFrame(
        measure.regionprops_table(nuclei, dna, ("centroid", "area", "eccentricity", "intensity_mean"))
    ).rename(columns={"intensity_mean": "intensity"})
    homes = each.groupby(colonies[each["centroid-0"].round().astype(int), each["centroid-1"].round().astype(int)])
    rows = {}
    for region in measure.regionprops(colonies):
        edge = region.image & ~ndimage.binary_erosion(region.image)
        row = rows[region.label] = shape_features(region, edge)
        row["nuclei_coverage"] = np.mean(nuclei[region.slice][region.image] > 0)
        for stain, image in (("body", body), ("dna", dna)):
            row |= {f"{stain}_{k}": v for k, v in channel_features(region, edge, image, details[stain]).items()}
    objects = pd.DataFrame.from_dict(rows, orient="index")
    objects["nuclei"] = homes.size().reindex(objects.index, fill_value=0)
    return objects.join(homes[["area", "eccentricity", "intensity"]].mean().add_prefix("nucleus_"))


def profile(actin, hoechst):
    body, dna = project(actin), project(hoechst)
    ground, dna = background(body), centred(dna - background(dna))[0]
    nuclei = find_nuclei(dna)
    objects = measure_colonies(find_colonies(body, ground), nuclei, centred(body - ground)[0], dna)
    columns = objects[["solidity", "circularity", "radial_variation", "skeleton_reach"]]
    branched = np.arcsinh(columns) @ [-6.26, -5.09, 10.64, 1.32] + 3.86 > 0
    found = {"nuclei_count": nuclei.max()}
    for group, rows in (("all", objects), ("spherical", objects[~branched]), ("branched", objects[branched])):
        found[f"{group}_count"] = len(rows)
        found |= dict(rows.mean().add_prefix(f"{group}_").add_suffix("_mean"))
        found |= dict(rows.std().add_prefix(f"{group}_").add_suffix("_sd"))
    return found


def profile_file(path):
    stack = tifffile.imread(path)
    return profile(stack[:, 1], stack[:, 0])


if __name__ == "__main__":
    with ThreadPoolExecutor() as pool:
        pd.DataFrame(pool.map(profile_file, sorted(Path(sys.argv[1]).glob("*.tif")))).to_parquet(sys.argv[2])
