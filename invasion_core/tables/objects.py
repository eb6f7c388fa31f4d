"""Which rows of a table of scores are the objects to count, and why the others are not."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from invasion_core.errors import ParameterError
from invasion_core.tables import object_rules as reasons
from invasion_core.tables.columns import find_column
from invasion_core.tables.frames import with_columns
from invasion_core.tables.groups import Rows, distinct_rows, largest_rows
from invasion_core.tables.object_rules import LEFT_OUT, PROTRUSION_COLUMNS, REASONS, SOURCE_COLUMNS, ObjectRules
from invasion_core.tables.planes import stacked_objects
from invasion_core.tables.results import take
from invasion_core.tables.roles import columns_with_roles
from invasion_core.values.arrays import Flags, Floats, from_strings, is_number
from invasion_core.values.labels import label_codes
from invasion_core.values.numeric import is_marked, numbers

DEFAULT_RULES = ObjectRules()
CORE_COLUMNS = {name: f"core_{name}" for name in ("spectral_power", "area", "touches_border", *PROTRUSION_COLUMNS)}
"""What a summary per image calls the measures of its spheroid."""

IS_START = "is_start"
BEYOND_START = ("invaded_area", "invasion_distance_mean", "invasion_distance_p95", "invasion_distance_max")
SINCE_START = ("area_gained", *BEYOND_START)
"""A summary's measures against a spheroid's first image."""
AT_START = "of a spheroid's first image, against which the others are measured"

DEBRIS_RULE = (
    "In a mask, the objects under a tenth of the largest one's area are taken for debris or detached cells if they are "
    "a population of their own: half are under a hundredth of that area, and either a tenfold gap parts them from the "
    "rest, or they are many and the largest object outweighs all others. In a label image they must be many, and "
    "the gap wider than their own spread. In a binary mask, specks of under 30 pixels and a hundredth of the largest "
    "never count."
)

_WITHIN_FILE = ("image_id", "image_name", "label_name", "well", "field", "t", "channel")
_SMALL, _TINY = 1 / 10, 1 / 100
_LEAST_CLOUD, _SPECK_PIXELS = 20, 30


def image_columns(names: Sequence[str]) -> list[str]:
    """The columns that tell images apart. The planes of a stack are one image."""
    labels = columns_with_roles(names, "image", "field", "plate", "well", "time")
    # An ROI is as often one object as a whole field.
    labels = [name for name in labels if not name.lower().startswith("roi")]
    return list(dict.fromkeys([*(name for name in (*SOURCE_COLUMNS, *_WITHIN_FILE) if name in names), *labels]))


def with_core_names(table: pa.Table) -> pa.Table:
    """A summary per image gains the usual names for its spheroid's measures."""
    names = table.column_names
    if CORE_COLUMNS["spectral_power"] not in names:
        return table
    if "spheroid_area" in names and not find_column(names, "area"):
        # With times, the core leaves out the invasion that is attached to it, which the score includes.
        table = table.append_column("area", table["spheroid_area"])
        names = table.column_names
    for usual, own in CORE_COLUMNS.items():
        if own in names and not find_column(names, usual):
            table = table.append_column(usual, table[own])
    return table


def judged(table: pa.Table, rules: ObjectRules = DEFAULT_RULES, used: set[int] | None = None) -> pa.Table:
    """The table with its column `left_out`, if any rule applies. It must hold all rows of each of its images.

    Earlier reasons stand, unless `min_area` or `each_plane` replaces them. `used` gains the exclusions that matched.
    """
    table = with_core_names(table)
    if not rules.judge(table.column_names):
        return table
    earlier = reason_codes(table)
    failing = {reason: earlier == code for code, reason in enumerate(REASONS)}
    if rules.min_area is not None:
        failing[reasons.DEBRIS] = failing[reasons.TOO_SMALL] = np.zeros(len(table), np.bool_)
    if rules.each_plane:
        failing[reasons.OTHER_PLANE] = np.zeros(len(table), np.bool_)
    if len(table):
        for reason, rows in _failing(table, rules, set() if used is None else used).items():
            failing[reason] = failing[reason] | rows
    column = take(from_strings(list(REASONS)), np.select(list(failing.values()), range(len(REASONS)), -1))
    if LEFT_OUT in table.column_names and table[LEFT_OUT].null_count == np.count_nonzero(earlier < 0):
        table = table.drop_columns(LEFT_OUT)
    return with_columns(table, {LEFT_OUT: column})


def reason_codes(table: pa.Table) -> Rows:
    """Each row's place in `REASONS`, or -1 if it counts. Anything else in the column is the user's own."""
    if LEFT_OUT not in table.column_names:
        return np.full(len(table), -1)
    codes, texts = label_codes(table[LEFT_OUT])
    places = {reason: place for place, reason in enumerate(REASONS)}
    return np.array([*(places.get(text, -1) for text in texts.to_pylist()), -1])[codes]


def has_reason(table: pa.Table, reason: str) -> Flags:
    return reason_codes(table) == list(REASONS).index(reason)


def object_checks(table: pa.Table, value: str | None = None) -> dict[str, Flags]:
    """For `usable_rows`: each reason in `left_out`, and any that holds for `value`, with the rows that pass it."""
    checks = {}
    if LEFT_OUT in table.column_names:
        codes = reason_codes(table)
        checks = {wording: codes != code for code, wording in enumerate(REASONS.values())}
    if (starts := start_rows(table, value)).any():
        checks[AT_START] = ~starts
    return checks


def start_rows(table: pa.Table, value: str | None) -> Flags:
    """The rows in which `value` is zero by definition, since it is measured against them."""
    if value and find_column(SINCE_START, value):
        return is_marked(table, IS_START)
    return np.zeros(len(table), np.bool_)


def areas(table: pa.Table) -> Floats:
    """NaN where the table has none."""
    return _column(table, "area", "polygon_area", "n_pixels")


def _failing(table: pa.Table, rules: ObjectRules, used: set[int]) -> dict[str, Flags]:
    names, failing = table.column_names, {}
    planes = [name for name in ("z", "ZIndex") if name in names and rules.each_plane]
    images = distinct_rows(table, [*image_columns(names), *planes])[0]
    area = areas(table)
    if (rules.largest or rules.min_area) and not find_column(names, "area", "polygon_area", "n_pixels"):
        raise ParameterError("`min_area` and `largest` need a column 'area'")
    objects = None if rules.each_plane else stacked_objects(table, images, area)
    if objects is None:
        objects = np.arange(len(table))
    leads = _is_largest(area, objects)
    failing[reasons.OTHER_PLANE] = ~leads

    def in_any_plane(rows: Flags) -> Flags:
        return np.isin(objects, objects[rows])

    if rules.exclusions:
        failing[reasons.EXCLUDED] = in_any_plane(rules.exclusions.rows(table, used))
    if rules.min_area is not None:
        failing[reasons.TOO_SMALL] = area < rules.min_area
    elif "n_pixels" in names and (LEFT_OUT not in names or rules.each_plane):
        pixels = np.where(leads, _column(table, "n_pixels"), np.nan)
        failing[reasons.DEBRIS] = _debris(pixels, images, is_marked(table, "binary"))
    if rules.largest:
        if not image_columns(names):
            raise ParameterError("`largest` needs a column that tells images apart, such as 'image' or 'well'")
        failing[reasons.NOT_LARGEST] = ~_is_largest(area, images) & np.isfinite(area)
    if rules.drop_border:
        if not (border := find_column(names, "touches_border")):
            raise ParameterError("`drop_border` needs masks, or a column 'touches_border': outlines show no border")
        failing[reasons.BORDER] = in_any_plane(is_marked(table, border))
    return failing


def _column(table: pa.Table, *wanted: str) -> Floats:
    name = find_column(table.column_names, *wanted)
    if name is None:
        return np.full(len(table), np.nan)
    if name == "n_pixels" and not is_number(table[name].type):
        # The user's own column of that name.
        return np.full(len(table), np.nan)
    return numbers(table, name)


def _is_largest(area: Floats, groups: Rows) -> Flags:
    leads = np.zeros(len(area), np.bool_)
    leads[largest_rows(area, groups)] = True
    return leads


def _debris(pixels: Floats, images: Rows, binary: Flags) -> Flags:
    debris, rows = np.zeros(len(pixels), np.bool_), np.flatnonzero(np.isfinite(pixels))
    rows = rows[np.lexsort((-pixels[rows], images[rows]))]
    for own in np.split(rows, np.flatnonzero(np.diff(images[rows])) + 1):
        if len(own) > 1:
            debris[own] = pixels[own] < _least_organoid(pixels[own], binary[own[0]])
    return debris


def _least_organoid(sizes: Floats, binary: bool) -> float:
    """The size under which an image's objects are debris, from their descending sizes in pixels.

    Organoids of mixed sizes form one continuous range, while cells round a spheroid are a population of their own.
    A threshold makes a piece of every speck, but a label was somebody's decision, so labels need more evidence.
    """
    largest = sizes[0]
    large, small = sizes[sizes >= _SMALL * largest], sizes[sizes < _SMALL * largest]
    if len(small) and np.median(small) <= _TINY * largest:
        gap = large[-1] / small[0]
        apart = gap >= 1 / _SMALL
        cloud = len(small) >= max(_LEAST_CLOUD, len(large) / _SMALL)
        dominated = cloud and largest >= sizes.sum() / 2
        if (apart or dominated) if binary else (apart and cloud and gap >= small[0] / np.median(small)):
            return float(_SMALL * largest)
    return float(min(_SPECK_PIXELS, _TINY * largest)) if binary else 0.0
