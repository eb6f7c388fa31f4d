"""What the attributes of `invasion_core.layouts.attributes` tell scoring, and what becomes of them in its output."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.contours import Contours
from invasion_core.errors import InputError
from invasion_core.layouts import attributes as names
from invasion_core.shape.options import ShapeOptions
from invasion_core.tables import widths
from invasion_core.values.arrays import (
    from_numpy,
    is_number,
    is_text,
    null_mask,
    single_chunk,
    to_numpy,
    validity_bitmap,
)

Scales = tuple[NDArray[np.float64], NDArray[np.float64]]

_CONSUMED = (names.PIXEL_TRACE, names.OTHER_RINGS, names.PIXEL_WIDTH, names.PIXEL_HEIGHT, names.FRACTIONS)


def row_scales(attributes: pa.Table, pixel_size: tuple[float, float] | None) -> Scales:
    """The length of a unit of x and of y. Each array has a value per row, or one for all rows."""
    if pixel_size is not None:
        return np.full(1, pixel_size[0]), np.full(1, pixel_size[1])
    if names.FRACTIONS in attributes.column_names and (_numbers(attributes, names.FRACTIONS) == 1).any():
        raise InputError(
            "YOLO's coordinates are fractions of an image, and that image was not found. "
            "Name it with `image`, or give its width and height with `pixel_size`"
        )
    return _calibration(attributes, names.PIXEL_WIDTH), _calibration(attributes, names.PIXEL_HEIGHT)


def in_true_lengths(contours: Contours, pixel_size: tuple[float, float] | None) -> Contours:
    """The bare outlines, in the units of their scores."""
    scales = row_scales(contours.attributes, pixel_size)
    x, y = (scale if len(scale) == 1 else scale.repeat(contours.n_vertices) for scale in scales)
    return Contours(contours.x * x, contours.y * y, contours.offsets)


def calibrated_rows(attributes: pa.Table, pixel_size: tuple[float, float] | None) -> NDArray[np.bool_]:
    """Whether `row_scales` gives micrometres, for each row or for all."""
    known = np.full(1, pixel_size is not None)
    if names.PIXEL_WIDTH in attributes.column_names:
        known = known | np.isfinite(_numbers(attributes, names.PIXEL_WIDTH))
    if names.UNIT in attributes.column_names and not known.all():
        known = known | names.names_micrometres(attributes)
    return known


def width_columns(attributes: pa.Table, options: ShapeOptions, smoothed: NDArray[np.bool_]) -> dict[str, pa.Array]:
    """The width of each row's smoothing. Bare outlines under the defaults need none: `smoothed` says it all."""
    from_pixels = {names.PIXEL_TRACE, names.PIXEL_WIDTH}.intersection(attributes.column_names)
    if not (from_pixels or options.pixel_size or options.smooth not in ("auto", "off")):
        return {}
    scale_x, scale_y = row_scales(attributes, options.pixel_size)
    size = np.where(calibrated_rows(attributes, options.pixel_size), np.sqrt(scale_x * scale_y), np.nan)
    pixels = np.where(smoothed, options.sigma or options.sigma_um / size, 0.0)
    micrometres = np.where(smoothed, options.sigma_um or options.sigma * size, 0.0)
    known = validity_bitmap(np.isfinite(micrometres))
    return {widths.IN_PIXELS: from_numpy(pixels), widths.IN_MICROMETRES: from_numpy(micrometres, known)}


def scales_of_rows(scales: Scales, start: int, stop: int) -> Scales:
    scale_x, scale_y = (scale if len(scale) == 1 else scale[start:stop] for scale in scales)
    return scale_x, scale_y


def declared_traces(attributes: pa.Table) -> NDArray[np.bool_] | None:
    """The rows that a reader traced from pixels, or None if it says nothing of that."""
    return _numbers(attributes, names.PIXEL_TRACE) == 1 if names.PIXEL_TRACE in attributes.column_names else None


def output_attributes(attributes: pa.Table, pixel_size: tuple[float, float] | None) -> pa.Table:
    """The attributes in the units of the scores, less those that scoring has used up."""
    present = attributes.column_names
    for index, name in enumerate(present):
        if name in (names.NET_AREA, names.OTHER_AREA) and names.N_PARTS in present and names.N_HOLES in present:
            scale_x, scale_y = row_scales(attributes, pixel_size)
            foreign = null_mask(single_chunk(attributes[names.N_PARTS]))
            areas = _numbers(attributes, name) * np.where(foreign, 1.0, scale_x * scale_y)
            attributes = attributes.set_column(index, name, from_numpy(areas, validity_bitmap(areas == areas)))
        elif name == names.UNIT and pixel_size is not None:
            attributes = attributes.set_column(index, name, _px_as_um(attributes.column(index)))
    kept = [index for index, name in enumerate(present) if name not in _CONSUMED]
    return attributes if len(kept) == len(present) else attributes.select(kept)


def _px_as_um(units: pa.ChunkedArray) -> pa.ChunkedArray:
    """Only a reader's "px" changes: a user's own column of this name may hold the unit of a dose."""
    import pyarrow.compute as pc

    if not is_text(units.type.value_type if pa.types.is_dictionary(units.type) else units.type):
        return units
    return pc.replace_substring_regex(units.cast(pa.string()), "^px$", "um")


def _calibration(attributes: pa.Table, name: str) -> NDArray[np.float64]:
    if name not in attributes.column_names:
        return np.ones(1)
    sizes = _numbers(attributes, name)
    wrong = (sizes <= 0) | (sizes == np.inf)
    if wrong.any():
        raise InputError(f"column {name!r} holds {sizes[wrong][0]:g}, and a pixel size must be a positive number")
    return np.where(np.isnan(sizes), 1.0, sizes)


def _numbers(attributes: pa.Table, name: str) -> NDArray[np.float64]:
    kind = attributes[name].type
    if is_text(kind):
        from invasion_core.values.numeric import holds_numbers, numbers

        if holds_numbers(attributes[name]):
            return numbers(attributes, name)
    if not (is_number(kind) or pa.types.is_boolean(kind) or pa.types.is_null(kind)):
        raise InputError(f"column {name!r} has a meaning for scoring and cannot hold {kind}; rename it")
    return to_numpy(attributes[name]).astype(np.float64, copy=False)
