"""An invading spheroid's core against the cells that have left it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from invasion_core.errors import InputError
from invasion_core.imaging import brightness
from invasion_core.layouts import attributes
from invasion_core.runtime.jit import frozen, lean_kernel
from invasion_core.shape.formulas import MEASURES, of_row
from invasion_core.tables.columns import find_column, make_room, require_column
from invasion_core.tables.frames import as_table
from invasion_core.tables.groups import Rows, distinct_rows, is_steady
from invasion_core.values.arrays import from_numpy, from_strings, to_numpy, validity_bitmap
from invasion_core.values.numeric import numbers

IMAGE_COLUMNS = ("source", "input_source", "image_id", "t", "z", "channel")

_OF_ONE_OUTLINE = {
    *MEASURES,
    *("n_vertices", "status", "label", "n_pixels", "touches_border", "smoothed"),
    *(attributes.N_PARTS, attributes.N_HOLES, attributes.NET_AREA, attributes.OTHER_AREA, attributes.PIXEL_TRACE),
    brightness.PIXELS_MEASURED,
}


def spheroid_summary(scores: Any, by: Sequence[str] | str | None = None) -> pa.Table:
    """Summarise rows of scores per image. The core is the largest piece, and every other piece is detached.

    Parameters
    ----------
    by
        The columns that tell images apart. The default is those of `source`, `input_source` (a converted outline's
        first file), `image_id`, `t`, `z` and `channel` that the table has.

    Returns
    -------
    pyarrow.Table
        A row per image, in order of appearance: the columns that are constant within every image, then `core_area`,
        `core_spectral_power`, `core_x`, `core_y`, `core_touches_border` (where known), `detached_count`,
        `detached_area`, `detached_distance_mean`, `detached_distance_max` and `n_unscored`. Areas are net of holes.
        Distances are between centroids, so a row's minor parts add to the count and area but have no distance.
    """
    table = as_table(scores)
    names = table.column_names
    wanted = IMAGE_COLUMNS if by is None else [by] if isinstance(by, str) else by
    keys = [require_column(names, name) for name in wanted if name not in IMAGE_COLUMNS or find_column(names, name)]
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
    columns = [table[name].take(from_numpy(firsts)) for name in kept]
    return pa.Table.from_arrays([*columns, *summary.values()], [*make_room(kept, summary), *summary])


def _summarise(table: pa.Table, groups: Rows, n_groups: int) -> dict[str, pa.Array]:
    names = table.column_names

    def values(name: str, otherwise: Any = None) -> NDArray[np.float64]:
        if otherwise is not None and name not in names:
            return frozen(np.atleast_1d(otherwise))
        found = numbers(table, require_column(names, name))
        return frozen(found if otherwise is None else np.where(np.isnan(found), otherwise, found))

    area, x, y = values(attributes.NET_AREA, values("polygon_area")), values("centroid_x"), values("centroid_y")
    scored = np.isfinite(area) & np.isfinite(x) & np.isfinite(y)
    if "status" in names:
        scored &= to_numpy(pc.equal(table["status"].cast(pa.string()), from_strings(["ok"])[0]))
    cores, sums = np.full(n_groups, -1), np.zeros((5, n_groups))
    _add_up(
        groups, scored, area, x, y, values(attributes.N_PARTS, 1.0), values(attributes.OTHER_AREA, 0.0), cores, sums
    )
    n_pieces, detached_area, n_detached, distance, greatest = sums
    has_core, has_detached = validity_bitmap(cores >= 0), validity_bitmap(n_detached > 0)
    of_core = {"core_area": area, "core_spectral_power": values("spectral_power"), "core_x": x, "core_y": y}
    summary = {name: from_numpy(column[cores], has_core) for name, column in of_core.items()}
    if "touches_border" in names:
        summary["core_touches_border"] = table["touches_border"].take(from_numpy(cores, has_core))
    return summary | {
        "detached_count": from_numpy(n_pieces.astype(np.int64) - 1, has_core),
        "detached_area": from_numpy(detached_area, has_core),
        "detached_distance_mean": from_numpy(distance / np.maximum(n_detached, 1), has_detached),
        "detached_distance_max": from_numpy(greatest, has_detached),
        "n_unscored": from_numpy(np.bincount(groups[~scored], minlength=n_groups)),
    }


@lean_kernel
def _add_up(
    groups: Rows,
    scored: NDArray,
    area: NDArray,
    x: NDArray,
    y: NDArray,
    n_parts: NDArray,
    other_area: NDArray,
    cores: Rows,
    sums: NDArray,
) -> None:
    """Find each group's core, then add up its pieces, and its detached area, rows and distances, and their greatest."""
    for row, group in enumerate(groups):
        if scored[row] and (cores[group] < 0 or area[row] > area[cores[group]]):
            cores[group] = row
    for row, group in enumerate(groups):
        if scored[row]:
            core = cores[group]
            distance = np.sqrt((x[row] - x[core]) ** 2 + (y[row] - y[core]) ** 2)
            sums[0, group] += of_row(n_parts, row)
            sums[1, group] += of_row(other_area, row) + (row != core) * area[row]
            sums[2, group] += row != core
            sums[3, group] += distance
            sums[4, group] = max(sums[4, group], distance)
