"""The intensity of an image within outlines."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from invasion_core.contours import Contours, has_polygon, offsets_of
from invasion_core.errors import InputError, ParameterError
from invasion_core.imaging.zones import CENTRE, PART, WHOLE, Shapes, zone_sums
from invasion_core.layouts import attributes
from invasion_core.runtime.jit import frozen
from invasion_core.runtime.threads import thread_count, thread_map
from invasion_core.values.arrays import from_numpy, null_mask, single_chunk, to_numpy, validity_bitmap

MEASURES = ("total", "mean", "rim_mean", "centre_mean", "rim_ratio", "saturated")
PIXELS_MEASURED = "pixels_measured"

_RIM_SHARE = 0.25
_VERTICES_PER_THREAD = 50_000
# 10, 12, 14 and 15 bits as they come, then shifted to the top of 16.
_DETECTOR_CEILINGS = (1023, 4095, 16_383, 32_767, 65_472, 65_520, 65_532)


def intensity(
    contours: Contours,
    image: ArrayLike,
    *,
    channel_names: Sequence[str] | None = None,
    rim_width: float | None = None,
    saturation: float | None = None,
    threads: int | None = None,
) -> pa.Table:
    """Measure a (C, Y, X) or (Y, X) image within outlines that are in pixel coordinates.

    A pixel belongs to an outline if its centre does, by the even-odd rule with `other_rings`. Integers are divided
    by their type's largest value; floats stay as they are, and NaN pixels are left out.

    Parameters
    ----------
    channel_names
        By default `c1`, `c2`, ...
    rim_width
        In pixels. By default a quarter of each outline's effective radius, and at least 1.
    saturation
        The stored value at which the detector saturates. By default the type's largest, or the channel's if that
        is a detector's ceiling such as 4,095.

    Returns
    -------
    pyarrow.Table
        A row per outline: `pixels_measured`, then for each channel `<name>_total` (the sum over the image's pixel
        count), `_mean`, `_rim_mean`, `_centre_mean`, `_rim_ratio` and `_saturated`. All are null for a faulty
        outline or one without a pixel in the image.
    """
    pixels = _checked_image(image)
    names = [f"c{index + 1}" for index in range(len(pixels))] if channel_names is None else list(channel_names)
    if isinstance(channel_names, str) or not len(names) == len(set(names)) == len(pixels):
        raise ParameterError(f"`channel_names` must be {len(pixels)} distinct names, not {channel_names!r}")
    for name, value in (("rim_width", rim_width), ("saturation", saturation)):
        if value is not None and not 0 < value < 1e18:
            raise ParameterError(f"`{name}` must be a positive number, not {value!r}")
    rim = (_RIM_SHARE, 1.0) if rim_width is None else (0.0, float(rim_width))
    levels = np.array([saturation or _ceiling(plane) for plane in pixels], np.float64)

    shapes, n_rows = shapes_of(contours), len(contours)
    sums = np.empty((len(pixels), n_rows, 3, 3))
    n_jobs = min(4 * thread_count(threads), 1 + int(contours.offsets[-1] - contours.offsets[0]) // _VERTICES_PER_THREAD)
    jobs = [range(n_rows * job // n_jobs, n_rows * (job + 1) // n_jobs) for job in range(n_jobs)]
    thread_map(lambda rows: zone_sums(shapes, rows, pixels, levels, rim, sums), jobs, threads)

    counts = sums[:, :, WHOLE, 0].max(axis=0).astype(np.int64)
    columns = {PIXELS_MEASURED: from_numpy(counts, validity_bitmap(counts > 0))}
    for name, channel, level in zip(names, sums, levels, strict=True):
        for measure, values in zip(MEASURES, _measures(channel, pixels[0], level), strict=True):
            columns[f"{name}_{measure}"] = from_numpy(values, validity_bitmap(np.isfinite(values)))
    if len(columns) != 1 + len(MEASURES) * len(names):
        raise InputError(f"the channel names {names} give two columns the same name")
    return pa.table(columns)


def _checked_image(image: ArrayLike) -> NDArray[Any]:
    pixels = np.asarray(image)
    if pixels.ndim not in (2, 3) or pixels.dtype.kind not in "buif" or pixels.size == 0:
        raise InputError(f"expected a (C, Y, X) or (Y, X) array of numbers, not {pixels.dtype} of shape {pixels.shape}")
    if pixels.ndim == 3 and pixels.shape[2] <= 4 < pixels.shape[0]:
        raise InputError(f"an image of shape {pixels.shape} has its channels last; pass np.moveaxis(image, -1, 0)")
    if pixels.dtype == np.bool_:
        pixels = pixels * np.uint8(255)
    if pixels.dtype.kind == "f" and pixels.itemsize not in (4, 8):
        pixels = pixels.astype(np.float64)
    return frozen(pixels, pixels.dtype.newbyteorder("=")).reshape(-1, *pixels.shape[-2:])


def _ceiling(plane: NDArray[Any]) -> float:
    """The value at which a channel saturates, or NaN for floats on an unknown scale."""
    if plane.dtype.kind == "f":
        peak = float(np.fmax.reduce(plane, axis=None))
        if peak <= 1:
            return 1.0
        return peak if peak in (255, 65_535, *_DETECTOR_CEILINGS) else math.nan
    peak = int(plane.max()) if plane.itemsize > 1 else 0
    return peak if peak in (65_535, *_DETECTOR_CEILINGS) else np.iinfo(plane.dtype).max


def _measures(sums: NDArray[np.float64], plane: NDArray[Any], level: float) -> list[NDArray[np.float64]]:
    scale = 1.0 if plane.dtype.kind == "f" else float(np.iinfo(plane.dtype).max)
    count, total, saturated = sums[:, WHOLE].T
    with np.errstate(all="ignore"):
        rim, centre = sums[:, PART] - sums[:, CENTRE], sums[:, CENTRE]
        rim_mean, centre_mean = (zone[:, 1] / zone[:, 0] / scale for zone in (rim, centre))
        return [
            np.where(count > 0, total / scale / plane.size, np.nan),
            total / count / scale,
            rim_mean,
            centre_mean,
            rim_mean / centre_mean,
            np.full(len(count), np.nan) if math.isnan(level) else saturated / count,
        ]


def _list_offsets(lists: pa.Array) -> NDArray[np.int64]:
    """Offsets into the flattened lists. Flattening drops whatever lies under a null, so they are rebuilt."""
    if not len(lists):
        return offsets_of([])
    return offsets_of(np.where(null_mask(lists), 0, np.diff(to_numpy(lists.offsets))))


def shapes_of(contours: Contours) -> Shapes:
    values, ring_offsets, rings = np.empty(0), np.zeros(1, np.int64), np.zeros(len(contours) + 1, np.int64)
    if attributes.OTHER_RINGS in contours.attributes.column_names and len(contours):
        try:
            column = single_chunk(contours.attributes[attributes.OTHER_RINGS].cast(attributes.OTHER_RINGS_TYPE))
        except pa.ArrowException as error:
            raise InputError(f"the column {attributes.OTHER_RINGS!r} must hold lists of lists of numbers") from error
        inner = column.flatten()
        values = to_numpy(inner.flatten())
        rings, ring_offsets = _list_offsets(column), _list_offsets(inner)
        if (ring_offsets % 2).any():
            raise InputError(f"a ring in {attributes.OTHER_RINGS!r} has an x without a y")
    x, y, ring_x, ring_y = (frozen(each, np.float64) for each in (contours.x, contours.y, values[::2], values[1::2]))
    return Shapes(x, y, contours.offsets, ring_x, ring_y, ring_offsets // 2, rings, has_polygon(contours))
