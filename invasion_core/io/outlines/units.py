"""Reading one unit of work, and labelling its outlines with where they came from."""

from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from invasion_core.contours import Contours, has_polygon
from invasion_core.errors import InputError, NoOutlinesError, blaming
from invasion_core.io.discovery import passed_over_notes
from invasion_core.io.outlines.formats import Parsed, parse_file, stream_picture
from invasion_core.io.outlines.geojson_stream import is_large_geojson, stream_geojson
from invasion_core.io.outlines.parquet import ParquetSource
from invasion_core.io.outlines.plan import WITHOUT_OUTLINES, Reading, Source, Unit
from invasion_core.io.outlines.records import NotStreamable, assemble
from invasion_core.io.suffixes import DELIMITED_SUFFIXES
from invasion_core.tables.columns import make_room
from invasion_core.tables.frames import with_columns
from invasion_core.tables.object_rules import is_vizgen
from invasion_core.values.arrays import from_numpy, from_strings
from invasion_core.values.wording import counted

if TYPE_CHECKING:
    from invasion_core.io.outlines.sample_sheet import Matches

SOURCE, IMAGE = "source", "image_file"

_MASK_GUESSES = {
    "inverted": "a mask's brighter value was taken for its background, in the rows marked 'inverted'",
    "background": "a mask's background is not 0; the value taken is in the column 'background'",
    "class": "a mask's values were taken for classes, with a row for each piece; `mask_kind='labels'` joins them",
    "threshold": "a mask has grey edges, and was cut at the value in the column 'threshold'",
}


@dataclass
class ReadLog:
    """What happened while reading, beside the outlines themselves."""

    skipped: dict[str, str] = field(default_factory=dict)
    notes: dict[str, None] = field(default_factory=dict)
    matches: "Matches | None" = None
    empty: list[str] = field(default_factory=list)
    passed_over: dict[str, str] = field(default_factory=dict)
    """The message for each file of a folder or pattern that turned out to be of another kind."""
    measured: Counter[str] = field(default_factory=Counter)
    unmeasured: Counter[str] = field(default_factory=Counter)
    """For each file, how many of its outlines cover a pixel of their image, and how many do not."""

    def merge(self, other: "ReadLog") -> None:
        for name, message in other.skipped.items():
            self.skipped.setdefault(name, message)
        self.notes |= other.notes
        self.empty += other.empty
        self.measured.update(other.measured)
        self.unmeasured.update(other.unmeasured)
        self.passed_over |= other.passed_over
        if self.matches and other.matches:
            self.matches.unmatched += other.matches.unmatched
            self.matches.used |= other.matches.used
        self.matches = self.matches or other.matches

    def messages(self, reading: Reading, whole_run: bool = True) -> list[str]:
        messages = [*self.notes, *passed_over_notes(dict.fromkeys(self.passed_over, WITHOUT_OUTLINES))]
        unread = self.skipped.keys() | self.passed_over.keys()
        if twins := next((pair for pair in reading.twins if unread.isdisjoint(pair)), None):
            pair = " and ".join(twins)
            messages.append(f"{pair} may hold the same objects, and both were read; a glob picks one kind")
        if self.empty:
            messages.append(f"no outlines in {counted(len(self.empty), 'file')}, such as {min(self.empty)}")
        if outside := +self.unmeasured:
            count = counted(outside.total(), "outline covers", "outlines cover")
            messages.append(f"{count} no pixel of the image, so intensities are missing, as in {min(outside)}")
        if reading.sheet and self.matches:
            messages += reading.sheet.notes(self.matches, whole_run)
        return messages

    def first_error(self) -> InputError:
        """For a run that cannot go on without the files that it skipped."""
        return InputError(next(iter((self.skipped or self.passed_over).values())))

    def spoils(self, unit: Unit) -> bool:
        """Whether the unit is of a file that failed after it may have yielded some outlines."""
        return unit.streamed and unit.sources[0].name in self.skipped

    def skip(self, source: Source, error: InputError) -> None:
        if getattr(error, "affects_whole_run", False):
            raise error
        is_side_file = isinstance(error, NoOutlinesError) and not source.file.named
        (self.passed_over if is_side_file else self.skipped)[source.name] = str(error)


def read_unit(unit: Unit, reading: Reading, log: ReadLog, threads: int = 1) -> Generator[Contours, None, None]:
    """A file that fails is entered in `log`. Only a streamed one may have yielded some outlines by then."""
    if unit.streamed:
        (source,) = unit.sources
        try:
            for contours in _pieces(source, unit, reading, log, threads):
                yield labelled(contours, [source], [len(contours)], reading, log)
            if unit.count == 1:
                _check_coverage(source, log)
        except NotStreamable:
            yield from _read_whole(unit, reading, log)
        except InputError as error:
            log.skip(source, error)
    else:
        yield from _read_whole(unit, reading, log)


def _read_whole(unit: Unit, reading: Reading, log: ReadLog) -> Iterator[Contours]:
    # Small files of one kind are assembled together, since each Arrow table costs as much as parsing one.
    for _, run in groupby(_parsed(unit, reading, log), _kind):
        yield from _assembled(list(run), reading, log)


def _kind(item: tuple[Source, Any]) -> object:
    source, parsed = item
    if source.image:
        return source.name
    return parsed.attributes.schema if isinstance(parsed, Contours) else type(parsed)


def _pieces(source: Source, unit: Unit, reading: Reading, log: ReadLog, threads: int) -> Iterator[Contours]:
    if source.is_parquet:
        return _parquet_pieces(source, unit, reading, log, threads)
    if source.is_tiled_mask:
        return _mask_pieces(source, reading, log)
    if source.name.lower().endswith(DELIMITED_SUFFIXES):
        from invasion_core.io.outlines.vertex_stream import stream_vertex_rows

        return stream_vertex_rows(source.file, reading.options.named, threads)
    return stream_geojson(source.file, reading.options.outline, threads)


def _mask_pieces(source: Source, reading: Reading, log: ReadLog) -> Iterator[Contours]:
    for contours in stream_picture(source.file, reading.options.mask_kind):
        if not len(contours):
            log.empty.append(source.name)
        yield contours


def _parquet_pieces(source: Source, unit: Unit, reading: Reading, log: ReadLog, threads: int) -> Iterator[Contours]:
    opened = unit.opened or ParquetSource(source.file.path, reading.options.named, reading.unit_values)
    log.notes |= dict.fromkeys(opened.notes)
    if not opened.n_units:
        yield Contours.from_arrays([], opened.attribute_schema.empty_table())
    for index in range(opened.n_units) if unit.count == 1 else [unit.index]:
        yield from opened.read(index, threads)
    if unit.count == 1:
        opened.verify()


def _parsed(unit: Unit, reading: Reading, log: ReadLog) -> Iterator[tuple[Source, Any]]:
    for source in unit.sources:
        try:
            yield source, _parse(source, unit, reading, log)
        except InputError as error:
            log.skip(source, error)


def _parse(source: Source, unit: Unit, reading: Reading, log: ReadLog) -> Parsed:
    if source.is_parquet or (not unit.streamed and is_large_geojson(source.file)):
        with suppress(NotStreamable):
            return Contours.concatenate(_pieces(source, unit, reading, log, 1))
    return parse_file(source.file, reading.options, source.image)


def _assembled(items: Sequence[tuple[Source, Any]], reading: Reading, log: ReadLog) -> Iterator[Contours]:
    sources, parsed = zip(*items, strict=True)
    try:
        with blaming(sources[0].file.path):
            if isinstance(parsed[0], Contours):
                contours, counts = Contours.concatenate(parsed), list(map(len, parsed))
                # Every later step has a cost for each chunk of each column.
                contours = contours.with_attributes(contours.attributes.combine_chunks())
            elif isinstance(parsed[0], list):
                contours, counts = assemble([record for each in parsed for record in each]), list(map(len, parsed))
            else:
                contours, counts = Contours.from_arrays(parsed), [1] * len(parsed)
        contours = labelled(contours, sources, counts, reading, log)
        _check_coverage(sources[0], log)
    except InputError as error:
        if len(items) == 1:
            log.skip(sources[0], error)
        else:
            for item in items:
                yield from _assembled([item], reading, log)
    else:
        log.empty += [source.name for source, count in zip(sources, counts, strict=True) if not count]
        yield contours


def labelled(
    contours: Contours, sources: Sequence[Source], counts: Sequence[int], reading: Reading, log: ReadLog
) -> Contours:
    own, first = contours.attributes, sources[0]
    if reading.options.in_3d and len(contours) and "n_voxels" not in own.column_names:
        raise InputError(f"{first.name}: these are flat outlines, and `volumes` needs a stack of masks")
    log.notes |= dict.fromkeys(_notes_on(own))
    per_file = {}
    for label in reading.label_schema:
        # A Parquet file may store its partition's column as well.
        if not (label.name in own.column_names and label.name in first.file.partitions):
            name = f"input_{SOURCE}" if label.name == SOURCE else label.name
            per_file[name] = from_strings([source.labels.get(label.name) for source in sources]).cast(label.type)
    if reading.with_source or reading.sheet:
        per_file[SOURCE] = from_strings([source.name for source in sources])
    if not per_file and not first.image:
        return contours
    columns = {name: _repeated(values, counts) for name, values in per_file.items()}
    if first.image and not reading.measures:
        from invasion_core.io.outlines.intensities import paired_images

        columns[IMAGE] = paired_images(contours, first)
    elif first.image:
        from invasion_core.io.outlines.intensities import with_intensities

        contours, intensities = with_intensities(contours, first, reading.options)
        _count_coverage(contours, intensities, first, log)
        own = contours.attributes
        columns |= dict(zip(intensities.column_names, intensities.columns, strict=True))
    table = with_columns(own, columns)
    if reading.sheet:
        from invasion_core.io.outlines.sample_sheet import Matches

        log.matches = log.matches or Matches()
        table = reading.sheet.join(table, log.matches)
        if not reading.with_source:
            kept = [name for name in columns if name != SOURCE]
            joined = table.column_names[own.num_columns + len(columns) :]
            table = table.drop_columns(SOURCE).rename_columns([*make_room(own.column_names, kept), *kept, *joined])
    return contours.with_attributes(table)


def _repeated(values: pa.Array, counts: Sequence[int]) -> pa.Array:
    # `take` imports pyarrow.compute, which takes a tenth of a small run.
    if set(counts) == {1}:
        return values
    if len(values) == 1:
        return pa.repeat(values[0], counts[0])
    return values.take(from_numpy(np.repeat(np.arange(len(values)), counts)))


def _count_coverage(contours: Contours, intensities: pa.Table, source: Source, log: ReadLog) -> None:
    from invasion_core.imaging.brightness import PIXELS_MEASURED

    n_sound = int(has_polygon(contours).sum())
    n_measured = len(contours) - intensities[PIXELS_MEASURED].null_count
    log.measured[source.name] += n_measured
    log.unmeasured[source.name] += n_sound - n_measured


def _check_coverage(source: Source, log: ReadLog) -> None:
    """Once a whole file has been measured. Its outlines all missing the image shows a wrong unit or a wrong image."""
    if log.unmeasured[source.name] and not log.measured[source.name]:
        del log.unmeasured[source.name]
        raise InputError(
            f"{source.name}: none of its outlines covers a pixel of {source.image}. "
            "They belong to another image, or are not in its pixels"
        )


def _notes_on(table: pa.Table) -> list[str]:
    """What the columns show of a reader's guesses, and of rows that are easily counted twice."""
    names = table.column_names
    notes = [note for name, note in _MASK_GUESSES.items() if name in names] if "n_pixels" in names else []
    if is_vizgen(names):
        notes.append("a cell has a row for each plane: 'EntityID' tells cells apart, and 'ZIndex' planes")
    return notes


def verify_files(units: Sequence[Unit], log: ReadLog) -> None:
    """Once all units have been read in this process, check each file that was cut into several."""
    for unit in units:
        if unit.opened and unit.count > 1 and unit.index == 0 and not log.spoils(unit):
            try:
                unit.opened.verify()
                _check_coverage(unit.sources[0], log)
            except InputError as error:
                log.skip(unit.sources[0], error)
