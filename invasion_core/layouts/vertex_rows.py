"""Tables with a row per vertex, in which an id says which outline a row belongs to."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core import status
from invasion_core.contours import Contours
from invasion_core.errors import InputError, NoOutlinesError
from invasion_core.layouts.attributes import UNIT
from invasion_core.layouts.row_hashes import first_repeat, row_hashes
from invasion_core.tables.changes import changes
from invasion_core.tables.columns import find_column, list_names, require_column
from invasion_core.tables.frames import conform, replace_column
from invasion_core.values.arrays import from_numpy, is_number, null_mask, repeat_string, single_chunk, to_numpy

# The most specific first: in Xenium's files two nuclei share a cell_id and differ in label_id.
_ID_NAMES = (
    *("contour_id", "outline_id", "polygon_id", "label_id", "roi_id", "organoid_id", "spheroid_id"),
    *("object_id", "nucleus_id", "cell_id", "entity_id", "shape_id", "id", "contour", "outline", "polygon"),
    *("organoid", "spheroid", "roi", "object", "label", "cell", "name"),
)
# Ids start again in each of these, so a change in one starts another outline.
_PLACE_NAMES = (
    *("z", "z_index", "plane", "slice", "frame", "t", "time", "timepoint", "day", "channel", "image"),
    *("image_id", "image_name", "file", "filename", "source", "fov", "field", "site", "well", "plate"),
    *("sample", "sample_id", "tumor", "tumor_id"),
)
_ORDER_NAMES = ("vertex", "vertex_index", "vertex_id", "point", "point_index", "point_id", "vertex_order")

# A vertex has none of these, so rows in which they differ are objects, and x and y their centres.
_OBJECT_MEASURES = ("area", "perim", "perimeter", "feret", "circ", "circularity", "diameter", "radius", "volume")
_XENIUM_COLUMNS = {"cell_id", "vertex_x", "vertex_y"}
MICROMETRE_HEADING = re.compile(r"[ _(\[]([uµμ]m|microns?)[)\]]?$", re.IGNORECASE)

SAMPLE_ROWS = 65_536
# An outline has three rows or more, so a column that describes outlines changes less often than this.
_PER_VERTEX_CHANGE_RATE = 0.34


class VertexRows:
    """The role of each column, learnt from the first rows.

    Columns that hold one value per outline become attributes. Those that change from vertex to vertex
    have no place in a row per outline, and are listed in `dropped`.
    """

    def __init__(self, sample: pa.Table, x: str, y: str, ids: Sequence[str]) -> None:
        self.x, self.y, self._ids_named = x, y, bool(ids)
        sample = sample.slice(0, SAMPLE_ROWS)
        others = [name for name in sample.column_names if name not in (x, y)]
        if not ids:
            _refuse_centroids(sample, others)
        self.ids = [require_column(others, name, "id") for name in ids] or [_require_id(others)]
        others = [name for name in others if name not in self.ids]
        self.order = find_column([name for name in others if is_number(sample[name].type)], *_ORDER_NAMES)
        same_id = ~changes(sample, self.ids)
        flat = [name for name in others if name != self.order and not pa.types.is_nested(sample[name].type)]
        rates = {name: (changes(sample, [name]) & same_id).sum() / max(same_id.sum(), 1) for name in flat}
        steady = [name for name in flat if rates[name] < _PER_VERTEX_CHANGE_RATE]
        places = [name for place in _PLACE_NAMES if (name := find_column(steady, place))]
        self.keys = self.ids + places
        self._carried = [name for name in steady if name not in places]
        self.dropped = [name for name in others if name not in steady]
        kept = {*self.keys, *self._carried}
        self.attribute_schema = pa.schema([field.with_nullable(True) for field in sample.schema if field.name in kept])
        self.label_columns = self.attribute_schema.names
        self.vertex_columns = [x, y, *([self.order] if self.order else [])]
        self.columns = [*self.label_columns, *self.vertex_columns]
        self._own_schema = self.attribute_schema
        in_micrometres = set(sample.column_names) >= _XENIUM_COLUMNS or MICROMETRE_HEADING.search(x)
        self._adds_unit = bool(in_micrometres) and not find_column(sample.column_names, UNIT)
        if self._adds_unit:
            self.attribute_schema = self.attribute_schema.append(pa.field(UNIT, pa.string()))
        if same_id.sum() < len(sample) / 2:
            # Most outlines would have one row, so other columns cannot be trusted to tell them apart.
            heads = sample.select(self.ids).take(from_numpy(np.flatnonzero(~same_id) + 1))
            if (row := first_repeat(heads)) is not None:
                raise self.scattered(heads.slice(row, 1))
            if len(sample) > 1 and not same_id.any():
                raise NoOutlinesError(f"each {list_names(self.ids)} has one point, so these are centres, not outlines")

    def starts(self, table: pa.Table) -> NDArray[np.int64]:
        """The rows, after the first, at which another outline starts."""
        for name in self.ids:
            if table[name].null_count:
                raise InputError(f"some vertices have no {name!r}, so their outline is unknown")
        if any(table[name].null_count for name in self.keys):
            self._refuse_half_filled(table)
        return np.flatnonzero(changes(table, self.keys)) + 1

    def telling_rows(self, labels: pa.Table, has_points: NDArray[np.bool_]) -> NDArray[np.intp]:
        """The rows with points, and one for each outline that has none. Other blank rows are only padding."""
        named = np.ones(len(labels), np.bool_)
        for name in self.keys:
            blank = null_mask(single_chunk(labels[name]))
            if name in self.ids or not blank[has_points].any():
                named &= ~blank
        rows = np.flatnonzero(has_points | named)
        is_start = np.append(True, changes(labels.select(self.keys).take(from_numpy(rows)), self.keys))[: len(rows)]
        outlines = np.cumsum(is_start)
        is_empty = np.bincount(outlines, has_points[rows])[outlines] == 0
        return rows[has_points[rows] | (is_start & is_empty)]

    def _refuse_half_filled(self, table: pa.Table) -> None:
        """Merged cells leave a label in an outline's first row alone, and the blanks would start another outline."""
        to_blank, otherwise = {}, np.zeros(len(table) - 1, np.bool_)
        for name in self.keys:
            blank = null_mask(single_chunk(table[name]))
            to_blank[name] = blank[1:] & ~blank[:-1]
            otherwise |= changes(table, [name]) & ~to_blank[name]
        for name, steps in to_blank.items():
            if len(rows := np.flatnonzero(steps & ~otherwise)):
                raise InputError(
                    f"column {name!r} is blank in only some rows of {self._describe(table, int(rows[0]))}. "
                    "Fill it in on every row"
                )

    def contours(self, table: pa.Table, offsets: NDArray[np.int64]) -> Contours:
        """The outlines between successive `offsets`, which are rows at which one starts or the last ends."""
        table, offsets = table.slice(offsets[0], offsets[-1] - offsets[0]), offsets - offsets[0]
        return self.from_runs(table, offsets, table, offsets)

    def from_runs(
        self, labels: pa.Table, runs: NDArray[np.int64], table: pa.Table, offsets: NDArray[np.int64]
    ) -> Contours:
        """Outlines whose `labels` have a row for each run of vertices. `runs` are to those as `offsets` to `table`."""
        attributes = labels.select(self.label_columns).take(from_numpy(runs[:-1]))
        attributes = conform(attributes, self._own_schema, len(attributes))
        if self._adds_unit:
            attributes = attributes.append_column(UNIT, repeat_string("um", len(attributes)))
        for name in self._carried:
            varying = _outlines_with(changes(labels, [name]), runs)
            if len(varying):
                attributes = self._without_values(attributes, name, varying)
        x, y = to_numpy(table[self.x]), to_numpy(table[self.y])
        if self.order and (rows := self._vertex_order(to_numpy(table[self.order]), offsets, attributes)) is not None:
            x, y = x[rows], y[rows]
        return Contours(x, y, offsets, attributes)

    def whole_table(self, table: pa.Table, has_points: NDArray[np.bool_] | None = None) -> Contours:
        """Rows that are not among `has_points` give no vertex, but may name an outline that has none."""
        labels = table = table.select(self.columns).combine_chunks()
        if has_points is not None:
            rows = self.telling_rows(table, has_points)
            labels, table = table.take(from_numpy(rows)), table.filter(from_numpy(has_points))
        ends = [len(labels)] if len(labels) else []
        runs = np.concatenate([[0], self.starts(labels), ends]).astype(np.int64)
        offsets = runs if has_points is None else np.append(0, np.cumsum(has_points[rows]))[runs]
        contours = self.from_runs(labels, runs, table, offsets)
        if (row := first_repeat(contours.attributes)) is not None:
            raise self.scattered(contours.attributes.slice(row, 1))
        return contours

    def refuse_repeat(self, pieces: Iterable[Contours], repeated: np.uint64) -> None:
        """Name the outline whose attributes have a hash that was met twice."""
        for contours in pieces:
            rows = np.flatnonzero(row_hashes(contours.attributes) == repeated)
            if len(rows):
                raise self.scattered(contours.attributes.slice(rows[0], 1))

    def refuse_endless(self, n_rows: int) -> None:
        if n_rows > status.MAX_VERTICES:
            raise InputError(
                f"more than {status.MAX_VERTICES:,} rows share one {list_names(self.ids)}, which is past the limit "
                "for an outline. Name the column that tells outlines apart with `id`"
            )

    def scattered(self, outline: pa.Table) -> InputError:
        return InputError(
            f"the rows of {self._describe(outline, 0)} are not together. If they are one outline, sort the rows "
            "by id, keeping the order of vertices. If not, name the columns that tell outlines apart with `id`"
        )

    def _describe(self, attributes: pa.Table, row: int) -> str:
        return ", ".join(f"{name} {attributes[name][row].as_py()!r}" for name in self.ids)

    def _without_values(self, attributes: pa.Table, name: str, outlines: NDArray[np.intp]) -> pa.Table:
        if not self._ids_named:
            raise InputError(
                f"column {name!r} changes within {self._describe(attributes, outlines[0])}. If that starts "
                f"another outline, name each of {list_names([*self.ids, name])} with `id`. "
                f"If not, name only {list_names(self.ids)}"
            )
        keep = np.ones(len(attributes), np.bool_)
        keep[outlines] = False
        rows = pa.array(np.arange(len(keep)), mask=~keep)
        return replace_column(attributes, name, single_chunk(attributes[name]).take(rows))

    def _vertex_order(
        self, numbers: NDArray[np.number], offsets: NDArray[np.int64], attributes: pa.Table
    ) -> NDArray[np.intp] | None:
        """The rows in the order of their vertex numbers, or None if they are in it already."""
        if not len(_outlines_with(~(numbers[1:] > numbers[:-1]), offsets)):
            return None
        rows = np.lexsort([numbers, np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))])
        repeating = _outlines_with(~(numbers[rows][1:] > numbers[rows][:-1]), offsets)
        if len(repeating):
            raise InputError(
                f"column {self.order!r} repeats or lacks a number within {self._describe(attributes, repeating[0])}; "
                "name the columns that tell outlines apart with `id`"
            )
        return rows


def recognise_id(names: Sequence[str]) -> str | None:
    return find_column(names, *_ID_NAMES)


def _refuse_centroids(sample: pa.Table, names: Sequence[str]) -> None:
    measure = find_column([name for name in names if is_number(sample[name].type)], *_OBJECT_MEASURES)
    if measure and changes(sample, [measure]).sum() >= len(sample) // 2 and len(sample):
        raise NoOutlinesError(
            f"{measure!r} is given for each row, so x and y are the centres of objects and not their outlines. "
            "If they are outlines, name the column that tells them apart with `id`"
        )


def _require_id(names: Sequence[str]) -> str:
    found = recognise_id(names)
    if found is None:
        raise InputError(
            f"each row is one vertex, but no column names its outline; the others are {list_names(names)}. "
            "Choose with `id`"
        )
    return found


def _outlines_with(steps: NDArray[np.bool_], offsets: NDArray[np.int64]) -> NDArray[np.intp]:
    """The outlines that have a flagged step between two of their own rows. Overwrites `steps`."""
    steps[offsets[(offsets > 0) & (offsets <= len(steps))] - 1] = False
    return np.searchsorted(offsets, np.flatnonzero(steps), side="right") - 1
