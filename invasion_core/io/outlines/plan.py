"""From a user's inputs to units of work that can be read independently, here or on another machine."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa

from invasion_core.errors import InputError
from invasion_core.io.discovery import InputFile, label_fields
from invasion_core.io.location import Location, PathLike, RemotePath, absolute, locate
from invasion_core.io.naming import NamePattern
from invasion_core.io.outlines.options import ReadOptions
from invasion_core.io.outlines.pairing import ImageFinder
from invasion_core.io.outlines.parquet import ParquetSource
from invasion_core.io.outlines.twins import cellpose_extras, twin_notes, without_conversions
from invasion_core.io.suffixes import MASK_SUFFIXES, PARQUET_SUFFIXES
from invasion_core.tables.roles import listed
from invasion_core.values.wording import counted

if TYPE_CHECKING:
    from invasion_core.io.outlines.sample_sheet import SampleSheet

# Small files travel together, so that the cost of a task or a part is shared.
_GROUP_FILES, _MASK_WEIGHT, _BYTES_PER_WEIGHT = 1024, 90, 4096
_STREAMED_BYTES = 16 * 2**20


class Source(NamedTuple):
    """One input file, with all that is known of it before it is read."""

    file: InputFile
    name: str
    """As the user gave it; `file.path` may have been made absolute."""
    labels: dict[str, str | None]
    """From `key=value` folders and from the pattern."""
    image: Location | None = None

    @property
    def is_parquet(self) -> bool:
        return self.name.lower().endswith(PARQUET_SUFFIXES)

    @property
    def weight(self) -> int:
        """Roughly its cost, in ROI files."""
        name = self.name.lower()
        least = _MASK_WEIGHT if self.image or name.endswith(MASK_SUFFIXES) else 1 if name.endswith(".roi") else 4
        return max(least, self.file.stamp[0] // _BYTES_PER_WEIGHT)

    def anywhere(self) -> "Source":
        """The same, for a worker whose working folder may differ."""
        path = absolute(self.file.path)
        file = self.file._replace(place=path if isinstance(path, RemotePath) else str(path))
        return self._replace(file=file, image=self.image and absolute(self.image))


@dataclass(frozen=True)
class Unit:
    """Whole files, or piece `index` of the `count` into which one Parquet file is cut."""

    sources: tuple[Source, ...]
    index: int = 0
    count: int = 1
    streamed: bool = False
    opened: ParquetSource | None = field(default=None, compare=False)

    @property
    def is_small(self) -> bool:
        """Too little to hand from thread to thread."""
        return len(self.sources) > 1 or self.sources[0].weight < _GROUP_FILES


@dataclass(frozen=True)
class Reading:
    """How every unit of a run is read."""

    options: ReadOptions
    label_schema: pa.Schema
    partition_keys: tuple[str, ...]
    with_source: bool
    sheet: "SampleSheet | None" = None
    unit_values: int | None = None
    """How many vertices of a large Parquet file make a unit, if not the usual number."""


@dataclass
class Plan:
    sources: list[Source]
    reading: Reading
    skipped: dict[str, str]
    """The message for each file that cannot be read, by its name."""
    notes: list[str]

    def units(self, sources: Sequence[Source], *, as_parts: bool = False) -> list[Unit]:
        """Parts never span partitions, and a file with a row per vertex is one part so that it is checked whole."""
        units: list[Unit] = []
        for group in group_sources(sources, by_partition=as_parts):
            first = group[0]
            if not (first.is_parquet and len(group) == 1 and (len(self.sources) == 1 or _is_large(first))):
                units.append(Unit(group))
                continue
            try:
                opened = ParquetSource(first.file.path, self.reading.options.named, self.reading.unit_values)
            except InputError as error:
                self.skipped[first.name] = str(error)
                continue
            count = 1 if as_parts and opened.n_outlines is None else max(opened.n_units, 1)
            units += [Unit(group, index, count, True, None if as_parts else opened) for index in range(count)]
        return units


def _is_large(source: Source) -> bool:
    return source.file.stamp[0] >= _STREAMED_BYTES


def group_sources(sources: Sequence[Source], by_partition: bool) -> Iterator[tuple[Source, ...]]:
    group: list[Source] = []
    weight = 0
    for source in sources:
        alone = _is_large(source) or (by_partition and source.is_parquet)
        apart = group and by_partition and source.file.partitions != group[0].file.partitions
        if group and (alone or apart or weight >= _GROUP_FILES):
            yield tuple(group)
            group, weight = [], 0
        group.append(source)
        weight += _GROUP_FILES if alone else source.weight
    if group:
        yield tuple(group)


def make_plan(files: Sequence[InputFile], options: ReadOptions) -> Plan:
    pattern, metadata, image = options.pattern, options.metadata, options.image
    names = NamePattern(pattern) if pattern else None
    if metadata is not None:
        files = [file for file in files if absolute(file.path) != absolute(locate(metadata))]
    notes: list[str] = []
    files = without_conversions(files, notes)
    matches: list[Any] = [names.match(file.place) if names else {} for file in files]
    sources = [
        Source(file, str(file.place), file.partitions | (found or {}))
        for file, found in zip(files, matches, strict=True)
    ]
    unmatched = {source.name for source, found in zip(sources, matches, strict=True) if found is None}
    skipped = {name: f"{name}: its name does not match the pattern {pattern!r}" for name in unmatched}
    if image is not None:
        sources = _with_images(sources, image, skipped, notes)
    skipped = {source.name: skipped[source.name] for source in sources if source.name in skipped}
    # In a folder, the pattern also chooses the files. Those of a kind that it does match are not passed over.
    kinds = {s.file.suffix.lower() for s in sources if s.name not in unmatched} if unmatched else set()
    passed = [
        s.name for s in sources if s.name in unmatched and not s.file.named and s.file.suffix.lower() not in kinds
    ]
    notes += [f"passed over {counted(len(passed), 'file')} of other kinds, such as {passed[0]}"] if passed else []
    sources = [source for source in sources if source.name not in skipped]
    for name in passed if sources else ():
        del skipped[name]
    if not sources:
        raise InputError(next(iter(skipped.values()), "the inputs hold no outlines, only images or the sample sheet"))
    if extras := cellpose_extras([source.file for source in sources]):
        sources = [source for source in sources if source.name not in extras]
        notes.append(f"passed over {counted(len(extras), 'file')} with the objects of a mask, such as {min(extras)}")
    notes += twin_notes([source.file for source in sources])
    sheet = None
    if metadata is not None:
        from invasion_core.io.outlines.sample_sheet import SampleSheet

        sheet = SampleSheet(metadata, listed(options.on), names.fields if names else [])
    with_source = len(sources) + len(skipped) > 1 or not sources[0].is_parquet
    label_schema = pa.schema(label_fields([source.labels for source in sources]))
    partition_keys = tuple(dict.fromkeys(key for source in sources for key in source.file.partitions))
    reading = Reading(options, label_schema, partition_keys, with_source, sheet)
    return Plan(sources, reading, skipped, notes)


def _with_images(sources: Sequence[Source], image: PathLike, skipped: dict[str, str], notes: list[str]) -> list[Source]:
    finder, usable = ImageFinder(image), [source for source in sources if source.name not in skipped]
    images = finder.images([source.file for source in usable], [source.labels for source in usable])
    paired, pictures = [], []
    for source in sources:
        if not source.file.named and absolute(source.file.path) in images:
            pictures.append(source.file.path)
            continue
        try:
            if source.name not in skipped:
                source = source._replace(image=finder.find(source.file.path, source.labels))
        except InputError as error:
            skipped[source.name] = f"{source.name}: {error}"
        paired.append(source)
    used = {absolute(source.image) for source in paired if source.image}
    if idle := [path for path in pictures if absolute(path) not in used]:
        notes.append(f"passed over {counted(len(idle), 'image')} that no outlines go with, such as {idle[0]}")
    return paired
