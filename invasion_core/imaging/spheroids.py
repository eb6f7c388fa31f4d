"""An invading spheroid's core against the cells that have left it."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from invasion_core.contours import Contours
from invasion_core.errors import InputError
from invasion_core.imaging import brightness
from invasion_core.imaging.series import (
    FILE_COLUMNS,
    NAMED_AS_STORED,
    PLACE_ROLES,
    PLANE_COLUMNS,
    clock_columns,
    dividing_columns,
    file_columns,
)
from invasion_core.imaging.tracks import MERGED, MERGED_INTO
from invasion_core.layouts import attributes
from invasion_core.shape.formulas import MEASURES
from invasion_core.shape.options import PixelSize, ShapeOptions
from invasion_core.tables.columns import find_column, require_column
from invasion_core.tables.frames import as_table, replace_column, with_columns
from invasion_core.tables.groups import Rows, distinct_rows, group_rows, is_steady, largest_rows
from invasion_core.tables.object_rules import (
    EMPTY_IMAGE,
    EXCLUDED,
    LEFT_OUT,
    PROTRUSION_COLUMNS,
    SERIES,
    TRACK,
)
from invasion_core.tables.objects import has_reason, image_columns
from invasion_core.tables.results import as_column, take
from invasion_core.tables.roles import Names, columns_named, columns_with_roles, listed, named_columns
from invasion_core.tables.widths import IN_MICROMETRES, IN_PIXELS
from invasion_core.values.arrays import from_numpy, from_strings, to_numpy, validity_bitmap
from invasion_core.values.numeric import numbers

logger = logging.getLogger(__name__)

IMAGE_COLUMNS = (*FILE_COLUMNS, *PLANE_COLUMNS)
_AS_STORED = (*NAMED_AS_STORED, *PLANE_COLUMNS)

_OF_ONE_OUTLINE = {
    *MEASURES,
    *(IN_PIXELS, IN_MICROMETRES, *PROTRUSION_COLUMNS),
    *(LEFT_OUT, SERIES, TRACK, MERGED, MERGED_INTO),
    *("n_vertices", "status", "label", "n_pixels", "touches_border", "smoothed", "confidence"),
    *(attributes.N_PARTS, attributes.N_HOLES, attributes.NET_AREA, attributes.OTHER_AREA, attributes.PIXEL_TRACE),
    brightness.PIXELS_MEASURED,
}


def spheroid_summary(
    scores: Any,
    by: Names = None,
    *,
    time: Names = None,
    series: Names = None,
    outlines: Contours | None = None,
    pixel_size: PixelSize = None,
) -> pa.Table:
    """Summarise rows of scores per image. The spheroid is the largest piece, and every other piece is detached.

    Parameters
    ----------
    by
        The columns that tell images apart. The default is those of `source`, `input_source` (a converted outline's
        first file), `image_id`, `t`, `z` and `channel` that the table has, and those in `time` and `series`.
        A column of images, wells, plates or times joins them if it divides the rows of one file.
    time, series
        As in `track`. Where there are times, each spheroid is measured against its first image.
    outlines, pixel_size
        What the scores were made from. They add the area and distances beyond the first boundary.

    Returns
    -------
    pyarrow.Table
        A row per image, in order of appearance: the columns that are constant within every image, then `core_area`,
        `core_spectral_power`, `core_x`, `core_y`, `core_touches_border` (where known), `spheroid_area`,
        `detached_count`, `detached_area`, `detached_distance_mean`, `detached_distance_max` and `n_unscored`.
        Areas are net of holes. The core's protrusions, its width of smoothing and its `left_out` follow,
        if the scores have those.
        Distances are between centroids, so a row's minor parts add to the count and area but have no distance.
        With times, `core_area` is at most `start_area`, and `area_gained` follows; with `outlines` too, `invaded_area`
        and `invasion_distance_mean`, `_p95` and `_max`.
    """
    table = as_table(scores)
    keys = image_keys(table, time, series) if by is None else listed(by)
    summary = summarise_images(table, keys)
    if not clock_columns(summary.column_names, time):
        return summary
    from invasion_core.imaging.start import find_starts, pictures_of, with_start

    if by is not None and series is None:
        named = named_columns(table.column_names, [name for name in keys if name not in _AS_STORED], "by")
        clocks = clock_columns(summary.column_names, time)
        # Without its time, `by` says nothing of which images belong together.
        series = [name for name in named if name not in clocks] if set(named) & set(clocks) else None
    starts, notes = find_starts(summary, time, series)
    if starts is None:
        for note in notes:
            logger.warning("%s", note)
        return summary
    sizes = ShapeOptions.from_keywords({"pixel_size": pixel_size}).pixel_size
    return with_start(summary, starts, None if outlines is None else pictures_of(outlines, summary, keys, sizes))


def image_keys(table: pa.Table, time: Names, series: Names) -> list[str]:
    """The columns that tell images apart by default. One store may hold a plate, and one file of ROIs many times."""
    names = table.column_names
    in_store = ["label_name", *columns_named(names, ["well", "field"])] if "label_name" in names else []
    named = named_columns(names, time, "time") + named_columns(names, series, "series")
    places, clocks = columns_with_roles(names, *PLACE_ROLES), clock_columns(names, time)
    if clocks and places and not series and not set(FILE_COLUMNS) & set(names):
        # One table of outlines names no files, so its labels must do.
        named += clocks + places
    planes = [name for name in PLANE_COLUMNS if name in names]
    keys = list(dict.fromkeys([*file_columns(table), *planes, *in_store, *named]))
    within = [] if series else dividing_columns(table, keys, image_columns(names))
    return list(dict.fromkeys([*IMAGE_COLUMNS, *keys, *within]))


def summarise_images(table: pa.Table, wanted: Sequence[str]) -> pa.Table:
    """The summary of each image by itself."""
    names = table.column_names
    stored = [found for name in wanted if name in _AS_STORED and (found := find_column(names, name))]
    labelled = named_columns(names, [name for name in wanted if name not in _AS_STORED], "by")
    # File names and plane numbers count as they are stored. Other columns hold labels, which get one spelling.
    for name in labelled:
        labels = group_rows(table, [name], wells=columns_with_roles(names, "well"))
        table = replace_column(table, name, take(labels.labels[name], labels.codes))
    keys = stored + labelled
    groups, firsts = distinct_rows(table, keys)
    leaders = firsts[groups]
    if attributes.UNIT in names and not is_steady(table, attributes.UNIT, leaders):
        raise InputError("rows of one image differ in their unit")
    summary = _summarise(table, groups, len(firsts))

    own = _OF_ONE_OUTLINE | {
        name.removesuffix("rim_ratio") + measure
        for name in names
        if name.endswith("_rim_ratio")
        for measure in brightness.MEASURES
    }
    kept = [name for name in names if name in keys or (name not in own and is_steady(table, name, leaders))]
    return with_columns(take(table.select(kept), firsts), summary)


def _summarise(table: pa.Table, groups: Rows, n_groups: int) -> dict[str, Any]:
    area = _numbers(table, attributes.NET_AREA, otherwise=_numbers(table, "polygon_area"))
    x, y = _numbers(table, "centroid_x"), _numbers(table, "centroid_y")
    scored = np.isfinite(area) & np.isfinite(x) & np.isfinite(y)
    if "status" in table.column_names:
        scored &= to_numpy(pc.equal(table["status"].cast(pa.string()), from_strings(["ok"])[0]))
    is_empty = has_reason(table, EMPTY_IMAGE)
    n_unscored = np.bincount(groups[~scored & ~is_empty], minlength=n_groups)
    # What the user struck out is neither a core nor a cell.
    scored &= ~has_reason(table, EXCLUDED)
    largest = largest_rows(np.where(scored, area, np.nan), groups)
    cores = np.where(scored[largest], largest, -1)
    has_core = validity_bitmap(cores >= 0)

    def total(values: NDArray[np.float64], rows: NDArray[np.bool_]) -> NDArray[np.float64]:
        return np.bincount(groups[rows], values[rows], n_groups).astype(np.float64)

    own_core = cores[groups]
    detached = scored & (own_core != np.arange(len(table)))
    distance = np.hypot(x - x[own_core], y - y[own_core])
    greatest = np.full(n_groups, np.nan)
    np.fmax.at(greatest, groups[detached], distance[detached])
    with np.errstate(invalid="ignore"):
        mean = total(distance, detached) / np.bincount(groups[detached], minlength=n_groups)
    n_pieces = total(_numbers(table, attributes.N_PARTS, otherwise=1.0), scored)
    minor_area = total(_numbers(table, attributes.OTHER_AREA, otherwise=0.0), scored)

    of_core = {"core_area": area, "core_spectral_power": _numbers(table, "spectral_power"), "core_x": x, "core_y": y}
    summary = {name: from_numpy(column[cores], has_core) for name, column in of_core.items()}
    if "touches_border" in table.column_names:
        summary["core_touches_border"] = take(table["touches_border"], cores)
    if SERIES in table.column_names and TRACK in table.column_names:
        summary[TRACK] = take(table[TRACK], cores)
    summary["spheroid_area"] = summary["core_area"]
    is_counted = validity_bitmap((cores >= 0) | (np.bincount(groups[is_empty], minlength=n_groups) > 0))
    summary["detached_count"] = from_numpy(np.maximum(n_pieces.astype(np.int64) - 1, 0), is_counted)
    summary["detached_area"] = from_numpy(total(area, detached) + minor_area, is_counted)
    summary |= {"detached_distance_mean": mean, "detached_distance_max": greatest, "n_unscored": n_unscored}
    summary |= {f"core_{name}": take(table[name], cores) for name in PROTRUSION_COLUMNS if name in table.column_names}
    summary |= {name: take(table[name], cores) for name in (IN_PIXELS, IN_MICROMETRES) if name in table.column_names}
    if LEFT_OUT in table.column_names:
        summary[LEFT_OUT] = take(table[LEFT_OUT], largest)
    return {name: as_column(values) for name, values in summary.items()}


def _numbers(table: pa.Table, name: str, otherwise: ArrayLike | None = None) -> NDArray[np.float64]:
    """A column, with `otherwise` for its gaps. Without `otherwise`, the table must have it."""
    if otherwise is None:
        return numbers(table, require_column(table.column_names, name))
    found = numbers(table, name) if name in table.column_names else np.full(len(table), np.nan)
    return np.where(np.isnan(found), otherwise, found)
