"""Clicks and boxes that point at organoids, from any format of outlines or from a table with a row for each."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa

from invasion_core.contours import Contours
from invasion_core.errors import InputError, blaming
from invasion_core.io.discovery import InputFile
from invasion_core.io.location import Location, local_copy
from invasion_core.io.outlines.formats import parse_file
from invasion_core.io.outlines.inputs import read_contours
from invasion_core.io.outlines.options import ReadOptions
from invasion_core.io.outlines.properties import property_table
from invasion_core.io.outlines.records import BAD_SHAPE, Record, Ring
from invasion_core.io.outlines.text_outlines import is_imagej_results
from invasion_core.io.suffixes import COLUMNAR_SUFFIXES, TABLE_SUFFIXES
from invasion_core.io.tables import read_table
from invasion_core.layouts import attributes
from invasion_core.layouts.vertex_rows import recognise_id
from invasion_core.tables.columns import find_column, fold_name
from invasion_core.tables.groups import distinct_rows
from invasion_core.values.arrays import from_numpy, from_strings
from invasion_core.values.numeric import numbers

IMAGE_UNITS = "in_image_units"
"""bool: a row of ImageJ's Results, which is in micrometres if its image is calibrated, and does not say so."""

_TWO_CORNERS = (("left", "top", "right", "bottom"), ("xmin", "ymin", "xmax", "ymax"), ("x1", "y1", "x2", "y2"))
_CORNER_AND_SIZE = (("bx", "by", "width", "height"), ("left", "top", "width", "height"), ("x", "y", "width", "height"))
_IMAGE_COLUMNS = ("image_name", "image_file", "image", "file", "file_name", "source")
# ImageJ labels a measurement "day2.tif:0031-0102".
_IMAGEJ_LABEL = re.compile(r".*?\.(tiff?|png|jpe?g|bmp|czi|nd2|lif)\b[^:]*", re.IGNORECASE)
# Points that follow each other as closely as this are an outline's, and not clicks on different organoids.
_STEP_OF_AN_OUTLINE = 5.0


def read_prompts(file: InputFile, image: Location | None) -> Contours:
    """A row for each prompt, with `image_name` if the file names images. An object that marks no place has no vertices.

    `image` is the one that the file goes with as a whole, if there is one.
    """
    with blaming(file.place):
        prompts = _of_a_table(file)
        if prompts is None:
            prompts = _of_outlines(file, image)
        return prompts.with_attributes(_with_image_names(prompts.attributes))


def _of_outlines(file: InputFile, image: Location | None) -> Contours:
    if file.name.lower().endswith(COLUMNAR_SUFFIXES):
        return _boxed(read_contours(file.path))
    parsed = parse_file(file, ReadOptions(), image)
    if isinstance(parsed, Contours):
        return _boxed(parsed)
    if not isinstance(parsed, list):
        return Contours.from_arrays([_corners(parsed)])
    marks, rows = [], []
    for number, record in enumerate(parsed, 1):
        try:
            own = _marks(record)
        except BAD_SHAPE as error:
            raise InputError(f"object {number:,} is not a valid point or box") from error
        marks += own
        rows += [record.properties] * len(own)
    return Contours.from_arrays(marks).with_attributes(property_table(rows))


def _marks(record: Record) -> list[Ring]:
    """One ROI or annotation may hold many points, and each is a click."""
    if rings := [ring for part in record.parts for ring in part]:
        return [_corners(np.concatenate(rings))]
    if record.box:
        corner, size = np.array(record.box, float).reshape(2, 2)
        return [np.array([corner, corner + size])]
    return [np.array([[point[0], point[1]]], float) for point in record.clicks] or [np.empty((0, 2))]


def _corners(points: Ring) -> Ring:
    return np.array([points.min(axis=0), points.max(axis=0)], float) if len(points) else np.empty((0, 2))


def _boxed(outlines: Contours) -> Contours:
    boxes = Contours.from_arrays([_corners(outlines[row]) for row in range(len(outlines))])
    return boxes.with_attributes(outlines.attributes)


def _of_a_table(file: InputFile) -> Contours | None:
    """None for any other file, and for a table of outlines."""
    if not file.name.lower().endswith((*TABLE_SUFFIXES, *COLUMNAR_SUFFIXES)):
        return None
    table = pa.table({})
    # The readers of outlines know more kinds of text, and give the better account of a damaged file.
    with suppress(InputError):
        table = read_table(file.path)
    axes = _box_columns(table) or _click_columns(table)
    if not axes:
        return None
    points = np.column_stack([numbers(table, name) for name in axes]).reshape(len(table), len(axes) // 2, 2)
    if fold_name(axes[-1]) == "height":
        points[:, 1] += points[:, 0]
    table = table.drop_columns([name for name in table.column_names if name in axes or fold_name(name) in ("x", "y")])
    with local_copy(file.path) as local:
        if is_imagej_results(local):
            table = table.drop_columns(table.column_names[0])
            table = table.append_column(IMAGE_UNITS, from_numpy(np.ones(len(points), np.bool_)))
    return Contours.from_arrays(points).with_attributes(table)


def _columns(table: pa.Table, wanted: Sequence[str]) -> list[str]:
    """All of them or none."""
    flat = [field.name for field in table.schema if not field.type.num_fields]
    found = [name for each in wanted if (name := find_column(flat, each))]
    return found if len(found) == len(wanted) else []


def _box_columns(table: pa.Table) -> list[str]:
    return next(filter(None, (_columns(table, names) for names in (*_TWO_CORNERS, *_CORNER_AND_SIZE))), [])


def _click_columns(table: pa.Table) -> list[str]:
    """Those of x and y, unless the rows are the vertices of outlines."""
    names = table.column_names
    of_napari = sorted(name for name in names if re.fullmatch(r"axis-\d", name))
    if len(of_napari) > 1:
        return [] if "shape-type" in names else [of_napari[-1], of_napari[-2]]
    axes = _columns(table, ("x", "y"))
    if not axes or len(table) < 3:
        return axes
    images = find_column(names, *_IMAGE_COLUMNS)
    ids = recognise_id([name for name in names if fold_name(name) not in ("label", "name")])
    if ids and 3 * len(distinct_rows(table, [ids, *filter(None, [images])])[1]) <= len(table):
        return []
    steps = np.hypot(*(np.diff(numbers(table, name)) for name in axes))
    return [] if not images and np.median(steps) <= _STEP_OF_AN_OUTLINE else axes


def _with_image_names(table: pa.Table) -> pa.Table:
    if column := find_column(table.column_names, *_IMAGE_COLUMNS):
        names = [None if name is None else str(name) for name in table[column].to_pylist()]
        return table.drop_columns(column).append_column(attributes.IMAGE_NAME, from_strings(names))
    if "Label" in table.column_names:
        found = [_IMAGEJ_LABEL.match(str(label)) for label in table["Label"].to_pylist()]
        return table.append_column(attributes.IMAGE_NAME, from_strings([each[0] if each else None for each in found]))
    return table
