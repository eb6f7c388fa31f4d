"""Which images show one place at different times, and in which order."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from invasion_core.errors import InputError
from invasion_core.layouts import attributes
from invasion_core.tables.columns import list_names
from invasion_core.tables.groups import Rows, distinct_rows, group_rows, is_steady, sorted_groups
from invasion_core.tables.object_rules import SERIES, SOURCE_COLUMNS
from invasion_core.tables.objects import image_columns
from invasion_core.tables.results import take
from invasion_core.tables.roles import Names, columns_named, columns_with_roles, named_columns
from invasion_core.values.arrays import from_numpy
from invasion_core.values.labels import NearTwinsError, label_codes, label_text
from invasion_core.values.times import parse_times

FILE_COLUMNS = (*SOURCE_COLUMNS, "image_id")
PLANE_COLUMNS = ("t", "z", "channel")
NAMED_AS_STORED = (*FILE_COLUMNS, attributes.IMAGE_NAME)
"""These hold no labels, so two spellings are two files."""

# The coarsest first, so that `day` and `hour` together give one order.
_CLOCKS = ("week", "day", "days", "hour", "hours", "time", "timepoint", "frame", "t")
PLACE_ROLES = (
    *("origin", "line", "animal", "experiment", "gel", "organoid", "sample", "field", "replicate"),
    *("plate", "well", "row", "column", "treatment", "compound", "concentration"),
)
_OF_THE_FILE = {
    *FILE_COLUMNS,
    *(attributes.IMAGE_NAME, "image_file", "image_width", "image_height", "inverted", "background", "threshold"),
    *(attributes.UNIT, attributes.FOCUS_Z, SERIES),
}
# What readers, scoring and the summary say of an object, which is steady in an image that holds only one.
_OF_AN_OBJECT = re.compile(
    r"(n|core|detached|spheroid|protrusion|touches|pixels?|self|smooth(ed|ing)?|left|merged)(_.*)?|label|class|status|track|binary"
)


class Series(NamedTuple):
    codes: Rows
    """Each row's series, from 0 in order of appearance."""
    steps: Rows
    """The rank of each row's time among all times, or -1 without one."""
    time_columns: list[str]
    columns: list[str]
    """What tells the series apart."""

    @property
    def numbers(self) -> pa.Array:
        """For the column `SERIES`."""
        return from_numpy(self.codes + 1)

    @property
    def description(self) -> str:
        within = f", within each {' and '.join(map(repr, self.columns))}" if self.columns else ""
        return f"over {' and '.join(map(repr, self.time_columns))}{within}"


def clock_columns(names: Sequence[str], time: Names = None) -> list[str]:
    """The columns that were named, or those with a time's heading. Beside a day, a date may be the experiment's."""
    if time:
        return named_columns(names, time, "time")
    found = [name for clock in _CLOCKS for name in columns_named(names, [clock])]
    dates = columns_named(names, ["date"])
    return found if set(found) - {"t"} else dates + found


def file_columns(table: pa.Table) -> list[str]:
    """The columns that tell image files apart. One file of annotations may name many images."""
    files = [name for name in FILE_COLUMNS if name in table.column_names]
    return files + dividing_columns(table, files, [attributes.IMAGE_NAME])


def dividing_columns(table: pa.Table, keys: Sequence[str], candidates: Sequence[str]) -> list[str]:
    """The `candidates` that have several values among rows that agree in `keys`.

    A blank is no value, since an outline that was added in a viewer has no labels.
    """
    names = [name for name in candidates if name in table.column_names and name not in keys]
    if not names:
        return []
    groups, firsts = distinct_rows(table, keys)
    leaders, dividing = firsts[groups], []
    for name in names:
        if not is_steady(table, name, leaders):
            codes = label_codes(table[name])[0]
            known = codes >= 0
            if len(sorted_groups(groups[known], codes[known])[1]) > len(np.unique(groups[known])):
                dividing.append(name)
    return dividing


def find_series(table: pa.Table, time: Names = None, series: Names = None) -> Series | None:
    """The series of a table with a row per object or per image, or None if it has no two times."""
    names = table.column_names
    clocks = [name for name in clock_columns(names, time) if len(label_codes(table[name])[1]) > 1]
    if not clocks:
        return None
    named = named_columns(names, series, "series")
    files = file_columns(table)
    planes = [name for name in (*PLANE_COLUMNS, "label_name") if name in names and name not in clocks]
    places = [name for name in columns_with_roles(names, *PLACE_ROLES) if name not in clocks]
    # One file may hold a plate.
    parts = columns_with_roles(places, "well", "field") if files else places
    within = [] if named else dividing_columns(table, files + planes + clocks + parts, image_columns(names))
    image, firsts = distinct_rows(table, list(dict.fromkeys(files + planes + clocks + (named or parts) + within)))
    images = take(table, firsts)
    steps = _steps(images, clocks)
    file, file_firsts = distinct_rows(images, files)
    if named:
        columns = named + planes
    elif not files or not any(is_steady(images, name, file_firsts[file]) for name in clocks):
        columns = files + parts + planes + within
    else:
        steady = [name for name in names if name not in clocks and is_steady(table, name, firsts[image])]
        columns = [name for name in steady if name in places + planes or _is_label(images, name, steps)]
    columns = [name for name in dict.fromkeys(columns) if len(label_codes(images[name])[1]) > 1]
    keys = [np.zeros(len(images), np.intp), *(_codes(images, name) for name in columns)]
    if files and not named and _clash(keys, steps) is not None:
        keys += _lasting_name_parts(images, files, steps)
        columns.append("file name")
    if (row := _clash(keys, steps)) is not None:
        shown = ", ".join(f"{name} {label_text(images[name][row].as_py())}" for name in files[:1] + clocks)
        raise InputError(
            f"several images have the same labels and time ({shown}), so it is unclear which show the same place. "
            "Name the columns that tell places apart with `series`, or take them from file names with `pattern`"
        )
    codes = label_codes(from_numpy(sorted_groups(*keys)[0]))[0].astype(np.intp)
    return Series(codes[image], steps[image], clocks, columns)


def wants_series(names: Sequence[str]) -> bool:
    """Whether these are the columns of files with times, whose places are not numbered yet."""
    return "source" in names and SERIES not in names and bool(clock_columns(names))


def with_series(table: pa.Table) -> tuple[pa.Table, list[str]]:
    """The table with `SERIES` and a note, if several of its files show one place."""
    try:
        found = find_series(table) if wants_series(table.column_names) else None
    except NearTwinsError:
        raise
    except InputError:
        return table, []
    if found is None:
        return table, []
    file = distinct_rows(table, ["source"])[0]
    if len(sorted_groups(found.codes, file)[1]) == found.codes.max() + 1:
        return table, []
    note = f"files are taken to show one place {found.description}; `unit='source'` counts each file"
    return table.append_column(SERIES, found.numbers), [note]


def _codes(images: pa.Table, name: str) -> Rows:
    if name in NAMED_AS_STORED:
        return distinct_rows(images, [name])[0]
    return group_rows(images, [name], wells=columns_with_roles([name], "well")).codes


def _steps(images: pa.Table, clocks: Sequence[str]) -> Rows:
    times = []
    for name in clocks:
        codes, cells = label_codes(images[name])
        try:
            clock = parse_times(cells.to_pylist(), any_unit=True)
        except InputError as error:
            raise InputError(
                f"the order of the times in {name!r} is unclear: {list_names(cells.to_pylist())}. "
                "Write numbers, labels such as 'Day 7', or dates with the year first"
            ) from error
        times.append(np.append(clock.times, np.nan)[codes])
    timeless = np.isnan(times).all(axis=0)
    return np.where(timeless, -1, sorted_groups(*np.nan_to_num(times))[0])


def _recurs(codes: Rows, steps: Rows) -> bool:
    """Whether most images share their value with one of another time, as they do a place and not a time stamp."""
    _, firsts = sorted_groups(codes, steps)
    n_times = np.bincount(codes[firsts] + 1)
    return bool(np.mean(n_times[codes + 1] > 1) > 0.5)


def _is_label(images: pa.Table, name: str, steps: Rows) -> bool:
    kind = images[name].type
    if name in _OF_THE_FILE or _OF_AN_OBJECT.fullmatch(name) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
        return False
    return _recurs(distinct_rows(images, [name])[0], steps)


def _lasting_name_parts(images: pa.Table, files: Sequence[str], steps: Rows) -> list[Rows]:
    """The words and numbers of file names that do not change with time."""
    paths = zip(*(images[name].to_pylist() for name in files), strict=True)
    words = [re.findall(r"\d+|[^\W\d_]+", " ".join(map(label_text, path))) for path in paths]
    longest = max(map(len, words))
    padded = np.array([each + [""] * (longest - len(each)) for each in words])
    parts = [sorted_groups(part)[0] for part in padded.T]
    return [part for part in parts if _recurs(part, steps)]


def _clash(keys: Sequence[Rows], steps: Rows) -> int | None:
    """An image that shares its keys and its time with another."""
    codes, _ = sorted_groups(*keys, steps)
    clashing = (np.bincount(codes)[codes] > 1) & (steps >= 0)
    return int(clashing.argmax()) if clashing.any() else None
