"""Which columns of a table of cells hold the coordinates, and which tell its samples apart."""

import re
from collections.abc import Sequence

import pyarrow as pa

from invasion_core.errors import ParameterError
from invasion_core.tables.columns import find_column, fold_name, require_column
from invasion_core.tables.groups import distinct_rows
from invasion_core.tables.roles import USUAL_NAMES, bare_name, columns_named, columns_with_roles, usual_names
from invasion_core.values.labels import read_labels

# `{0}` is the axis. Plain names, then those of Imaris, TrackMate, CellProfiler, QuPath and inForm.
_COORDINATES = ["{0}", "{0} um", "{0} µm", "{0} (um)", "{0} (µm)", "centroid {0}", "{0} centroid", "center {0}"]
_COORDINATES += ["cell {0}", "pos {0}", "position {0}", "location center {0}", "centroid {0} µm", "centroid {0} px"]
_COORDINATES += ["cell {0} position"]
_CODEX, _HALO = "{0}:{0}", ("{0}Min", "{0}Max")
_SAMPLE_ROLES = ["sample", "image", "field", "organoid", "origin", "animal", "line", "treatment", "replicate"]
_SAMPLE_ROLES += ["cage", "litter", "experiment", "batch", "gel", "plate", "well", "time"]
_OTHER_SAMPLES = ("graph_id", "image_location", "image_file_name", "image_tag", "region:region", "filename:filename")
# In a table of nuclei these often describe one cell, and would cut a tissue into pieces.
OF_CELLS = {"tumor", "tumour", "group", "gland", "glandid", "glandname", "glandnumber", "barcode"}
# QuPath's `ROI` column says how each cell's outline is stored.
_SHAPES = {"polygon", "geometry", "rectangle", "ellipse", "polyline", "line", "point", "points", "area", "area(awt)"}
_FEWEST_IN_A_WELL = 5

TIME_COLUMNS = USUAL_NAMES["time"]
SAMPLE_COLUMNS = (*usual_names(*_SAMPLE_ROLES), *_OTHER_SAMPLES)
X_COLUMNS, Y_COLUMNS = ([name.format(axis) for name in (*_COORDINATES, _CODEX, *_HALO)] for axis in "xy")


def sample_columns(table: pa.Table, names: Sequence[str]) -> list[str]:
    """Those of `names` whose headings usually tell samples apart."""
    usual = {name for name in columns_named(names, SAMPLE_COLUMNS) if bare_name(name) not in OF_CELLS}
    for name in columns_named(names, ["roi"]):
        if all(fold_name(label) in _SHAPES for label in read_labels(table[name], name, ids=True).names):
            usual.remove(name)
    if find_column(names, "cell_id:cell_id", "tile_nr:tile_nr"):
        usual.update(columns_named(names, ["region"]))
    well = columns_with_roles(names, "row")[:1] + columns_with_roles(names, "column")[:1]
    if len(well) == 2:
        # Harmony names a well by its row and column, but so does an array its single spots.
        has_fields = columns_with_roles(names, "field")
        if has_fields or len(distinct_rows(table, [*usual, *well])[1]) * _FEWEST_IN_A_WELL <= len(table):
            usual.update(well)
    return [name for name in names if name in usual]


def coordinate_columns(table: pa.Table, x: str | None, y: str | None, z: str | None) -> list[list[str]]:
    """For each axis, its column, or the two between which the cell lies."""
    names = table.column_names
    usual = find_column(names, *(name.format("x") for name in (*_COORDINATES, _CODEX)))
    box = [[found for end in _HALO if (found := find_column(names, end.format(axis)))] for axis in "xy"]
    if not (x or y or usual) and all(len(ends) == 2 for ends in box):
        return [*box, [require_column(names, z, "z")]] if z else box
    first = require_column(names, x or usual or "x", "x")

    def sibling(axis: str) -> str | None:
        swapped = [first[: found.start()] + axis + first[found.end() :] for found in re.finditer("[xX]", first)]
        return find_column(names, *swapped, *(name.format(axis) for name in _COORDINATES))

    second = y or sibling("y") or find_column(names, _CODEX.format("y")) or "y"
    columns = [first, require_column(names, second, "y")]
    # CODEX's `z:z` numbers the plane of best focus in a thin section, and is not taken for a coordinate.
    third = require_column(names, z, "z") if z else sibling("z")
    if third and (z or table[third].null_count < len(table)):
        columns.append(third)
    if len(set(columns)) < len(columns):
        raise ParameterError(f"each axis needs a column of its own, not {', '.join(columns)}")
    return [[name] for name in columns]
