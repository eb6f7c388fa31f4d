"""Reading one unit of work, and labelling its outlines with where they came from."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from invasion_core.contours import Contours
from invasion_core.errors import InputError, NoOutlinesError, blaming
from invasion_core.io.discovery import passed_over_notes
from invasion_core.io.location import local_copy
from invasion_core.io.outlines.formats import parse_file
from invasion_core.io.outlines.options import ReadOptions
from invasion_core.io.outlines.parquet import ParquetSource
from invasion_core.io.outlines.plan import WITHOUT_OUTLINES, Reading, Source, Unit
from invasion_core.io.outlines.records import assemble
from invasion_core.tables.columns import make_room
from invasion_core.values.arrays import from_numpy, from_strings
from invasion_core.values.wording import counted

if TYPE_CHECKING:
    from invasion_core.io.outlines.sample_sheet import Matches

SOURCE, IMAGE = "source", "image_file"


@dataclass
class ReadLog:
    """What happened while reading, beside the outlines themselves."""

    skipped: dict[str, str] = field(default_factory=dict)
    notes: dict[str, None] = field(default_factory=dict)
    matches: "Matches | None" = None
    empty: list[str] = field(default_factory=list)
    passed_over: dict[str, str] = field(default_factory=dict)
    """The message for each file of a folder or pattern that turned out to be of another kind."""

    def merge(self, other: "ReadLog") -> None:
        for name, message in other.skipped.items():
            self.skipped.setdefault(name, message)
        self.notes |= other.notes
        self.empty += other.empty
        self.passed_over |= other.passed_over
        if self.matches and other.matches:
            self.matches.unmatched += other.matches.unmatched
            self.matches.used |= other.matches.used
        self.matches = self.matches or other.matches

    def messages(self, reading: Reading, whole_run: bool = True) -> list[str]:
        messages = [*self.notes, *passed_over_notes(dict.fromkeys(self.passed_over, WITHOUT_OUTLINES))]
        if self.empty:
            messages.append(f"no outlines in {counted(len(self.empty), 'file')}, such as {min(self.empty)}")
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
            for contours in _parquet_pieces(source, unit, reading, log, threads):
                yield _labelled(contours, [source], [len(contours)], reading, log)
        except InputError as error:
            log.skip(source, error)
        return
    # Small files of one kind are assembled together, since each Arrow table costs as much as parsing one.
    for _, run in groupby(_parsed(unit, reading, log), _kind):
        yield from _assembled(list(run), reading, log)


def _kind(item: tuple[Source, Any]) -> object:
    source, parsed = item
    if source.image:
        return source.name
    return parsed.attributes.schema if isinstance(parsed, Contours) else type(parsed)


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
            if source.is_parquet:
                yield source, Contours.concatenate(_parquet_pieces(source, unit, reading, log, 1))
            else:
                yield source, parse_file(source.file, reading.options, source.image)
        except InputError as error:
            log.skip(source, error)


def _assembled(items: Sequence[tuple[Source, Any]], reading: Reading, log: ReadLog) -> Iterator[Contours]:
    sources, parsed = zip(*items, strict=True)
    try:
        with blaming(sources[0].file.path):
            if isinstance(parsed[0], Contours):
                contours, counts = Contours.concatenate(parsed), list(map(len, parsed))
            elif isinstance(parsed[0], list):
                contours, counts = assemble([record for each in parsed for record in each]), list(map(len, parsed))
            else:
                contours, counts = Contours.from_arrays(parsed), [1] * len(parsed)
        contours = _labelled(contours, sources, counts, reading, log)
    except InputError as error:
        if len(items) == 1:
            log.skip(sources[0], error)
        else:
            for item in items:
                yield from _assembled([item], reading, log)
    else:
        log.empty += [source.name for source, count in zip(sources, counts, strict=True) if not count]
        yield contours


def _labelled(
    contours: Contours, sources: Sequence[Source], counts: Sequence[int], reading: Reading, log: ReadLog
) -> Contours:
    own, first = contours.attributes, sources[0]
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
    if first.image:
        per_file[IMAGE] = from_strings([str(first.image)])
    files = from_numpy(np.repeat(np.arange(len(sources)), counts))
    columns = per_file if set(counts) == {1} else {name: values.take(files) for name, values in per_file.items()}
    if first.image:
        columns |= _intensities(contours, first, reading.options)
    names = [*make_room(own.column_names, columns), *columns]
    table = pa.Table.from_arrays([*own.columns, *columns.values()], names=names)
    if reading.sheet:
        from invasion_core.io.outlines.sample_sheet import Matches

        log.matches = log.matches or Matches()
        table = reading.sheet.join(table, log.matches)
        if not reading.with_source:
            kept = [name for name in columns if name != SOURCE]
            joined = table.column_names[len(names) :]
            table = table.drop_columns(SOURCE).rename_columns([*make_room(own.column_names, kept), *kept, *joined])
    return contours.with_attributes(table)


def _intensities(contours: Contours, source: Source, options: ReadOptions) -> dict[str, pa.ChunkedArray]:
    from invasion_core.io.images import measure_image

    assert source.image
    with blaming(source.file.path):
        for name in {"image_id", "image_name"}.intersection(contours.attributes.column_names):
            if len(contours.attributes[name].unique()) > 1:
                raise InputError(f"its outlines come from several images (column {name!r}), but `image` pairs one")
        with local_copy(source.image) as image:
            measured = measure_image(
                contours, image, rim_width=options.rim_width, saturation=options.saturation, threads=1
            )
    return dict(zip(measured.column_names, measured.columns, strict=True))


def verify_files(units: Sequence[Unit], log: ReadLog) -> None:
    """Once all units have been read in this process, check each file that was cut into several."""
    for unit in units:
        if unit.opened and unit.count > 1 and unit.index == 0 and not log.spoils(unit):
            try:
                unit.opened.verify()
            except InputError as error:
                log.skip(unit.sources[0], error)
