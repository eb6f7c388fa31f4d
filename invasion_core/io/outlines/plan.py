"""From a user's inputs to units of work that can be read independently, here or on another machine."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa

from invasion_core.errors import InputError, NoOutlinesError
from invasion_core.io.discovery import InputFile, Reason, label_fields, passed_over_notes
from invasion_core.io.location import Location, PathLike, RemotePath, absolute, locate
from invasion_core.io.naming import NamePattern
from invasion_core.io.outlines.duplicates import cellpose_extras, cellpose_sources, converted_copies, shared_names
from invasion_core.io.outlines.formats import parse_file
from invasion_core.io.outlines.geojson_stream import is_large_geojson
from invasion_core.io.outlines.options import ReadOptions
from invasion_core.io.outlines.pairing import ImageFinder
from invasion_core.io.outlines.parquet import ParquetSource
from invasion_core.io.suffixes import COLUMNAR_SUFFIXES, DELIMITED_SUFFIXES, MASK_SUFFIXES
from invasion_core.tables.roles import listed

if TYPE_CHECKING:
    from invasion_core.contours import Contours
    from invasion_core.io.outlines.sample_sheet import SampleSheet

# Small files travel together, so that the cost of a task or a part is shared.
_GROUP_FILES, _MASK_WEIGHT, _BYTES_PER_WEIGHT = 1024, 90, 4096
_MOST_TWINS = 20
_STREAMED_BYTES = 16 * 2**20
_TILED_SUFFIXES = (".tif", ".tiff", ".btf", ".zarr", ".npy", ".h5", ".hdf5")

WITHOUT_OUTLINES = Reason("file that holds no outlines", "files that hold no outlines")
_CONVERTED = Reason("converted copy of other inputs", "converted copies of other inputs")
_CELLPOSE_EXTRA = Reason("further Cellpose file of the same objects", "further Cellpose files of the same objects")
_CELLPOSE_IMAGE = Reason("image that Cellpose segmented", "images that Cellpose segmented")
_UNMATCHED = Reason("file of a kind that the pattern never matches", "files of kinds that the pattern never matches")
_IDLE_IMAGE = Reason("image that no outlines go with", "images that no outlines go with")


class Source(NamedTuple):
    """One input file, with all that is known of it before it is read."""

    file: InputFile
    name: str
    """As the user gave it; `file.path` may have been made absolute."""
    labels: dict[str, str | None]
    """From `key=value` folders and from the pattern."""
    image: Location | None = None
    images: dict[str, Location] | None = None
    """By `image_name`, where each row names its own. `image` is then the first of them."""
    prompts: "dict[str, Contours] | None" = None
    """For an image that is to be segmented, by the name of each image inside the file, or by "" for all of it."""

    @property
    def all_images(self) -> list[Location]:
        if self.images:
            return list(self.images.values())
        return [self.image] if self.image else []

    @property
    def is_parquet(self) -> bool:
        """Or Arrow IPC, which is read in the same way."""
        return self.name.lower().endswith(COLUMNAR_SUFFIXES)

    @property
    def is_tiled_mask(self) -> bool:
        """Of a format whose planes can be read in parts."""
        return self.file.suffix.lower() in _TILED_SUFFIXES

    @property
    def weight(self) -> int:
        """Roughly its cost, in ROI files."""
        name = self.name.lower()
        least = 1 if name.endswith(".roi") else 4
        if self.image or self.file.is_store or name.endswith(MASK_SUFFIXES):
            least = _MASK_WEIGHT
        return max(least, self.file.stamp[0] // _BYTES_PER_WEIGHT)

    def anywhere(self) -> "Source":
        """The same, for a worker whose working folder may differ."""
        path = absolute(self.file.path)
        file = self.file._replace(place=path if isinstance(path, RemotePath) else str(path))
        images = self.images and {name: absolute(image) for name, image in self.images.items()}
        return self._replace(file=file, image=self.image and absolute(self.image), images=images)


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
    twins: tuple[tuple[str, str], ...] = ()
    """The first pairs of files whose names differ only in their format."""
    measures: bool = True
    """Whether outlines get intensities from their images, or only the images' names."""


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
            alone = len(group) == 1 and (len(self.sources) == 1 or _is_large(first))
            if not (first.is_parquet and alone):
                units.append(Unit(group, streamed=alone and _is_streamed(first, self.reading.options)))
                continue
            try:
                opened = ParquetSource(first.file.path, self.reading.options.named, self.reading.unit_values)
            except InputError as error:
                if isinstance(error, NoOutlinesError) and not first.file.named:
                    # `read_unit` meets the same, and counts the file as passed over.
                    units.append(Unit(group))
                else:
                    self.skipped[first.name] = str(error)
                continue
            count = 1 if as_parts and opened.n_outlines is None else max(opened.n_units, 1)
            units += [Unit(group, index, count, True, None if as_parts else opened) for index in range(count)]
        return units


def _is_large(source: Source) -> bool:
    return source.file.stamp[0] >= _STREAMED_BYTES


def _is_streamed(source: Source, options: ReadOptions) -> bool:
    """Not beside an image, which would be read again for each piece."""
    if source.image:
        return False
    if source.is_tiled_mask:
        return (source.file.is_store or _is_large(source)) and not options.in_3d
    if source.name.lower().endswith(DELIMITED_SUFFIXES):
        return _is_large(source)
    return is_large_geojson(source.file)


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


def make_plan(files: Sequence[InputFile], options: ReadOptions, passed_over: Mapping[str, Reason] = {}) -> Plan:
    """Choose the files to read and label them, with a note or a message for each that is left out.

    `passed_over` has the files that were left out before.
    """
    pattern = NamePattern(options.pattern) if options.pattern else None
    left_out = dict(passed_over)
    sources, unmatched = _labelled_sources(_outline_files(files, options.metadata, left_out), pattern)
    faults = {name: f"{name}: its name does not match the pattern {options.pattern!r}" for name in unmatched}
    left_out |= _beside_cellposes_objects(sources, unmatched, with_images=options.image is None)
    sources = [source for source in sources if source.name not in left_out]
    if options.image is not None:
        sources = _with_images(sources, options, faults, left_out)
    skipped = {source.name: faults[source.name] for source in sources if source.name in faults}
    usable = [source for source in sources if source.name not in skipped]
    if not usable:
        raise InputError(next(iter(skipped.values()), "the inputs hold no outlines, only images or the sample sheet"))
    for name in _of_other_kinds(sources, unmatched):
        left_out[name] = _UNMATCHED
        del skipped[name]
    return Plan(usable, _reading(usable, options, pattern, len(skipped)), skipped, passed_over_notes(left_out))


def _outline_files(
    files: Sequence[InputFile], sheet: PathLike | None, left_out: dict[str, Reason]
) -> Sequence[InputFile]:
    """Leave out the sample sheet, and what `convert` made of the other files."""
    if sheet is not None:
        sheet_path = absolute(locate(sheet))
        files = [file for file in files if absolute(file.path) != sheet_path]
    if copies := converted_copies(files):
        left_out |= {str(file.place): _CONVERTED for file in files if file.path in copies}
        files = [file for file in files if file.path not in copies]
    return files


def _labelled_sources(files: Sequence[InputFile], pattern: NamePattern | None) -> tuple[list[Source], set[str]]:
    """A source for each file, and the names of those that do not match the pattern."""
    sources, unmatched = [], set()
    for file in files:
        labels = pattern.match(file.place) if pattern else {}
        if labels is None:
            unmatched.add(str(file.place))
        sources.append(Source(file, str(file.place), file.partitions | (labels or {})))
    return sources, unmatched


def _beside_cellposes_objects(sources: Sequence[Source], unmatched: set[str], with_images: bool) -> dict[str, Reason]:
    """The pattern may choose any one of Cellpose's forms, and the others are no fault for not matching it."""
    files = [source.file for source in sources]
    extras = cellpose_extras([source.file for source in sources if source.name not in unmatched])
    if unmatched:
        extras += [name for name in cellpose_extras(files) if name in unmatched]
    images = cellpose_sources(files) if with_images else []
    return dict.fromkeys(extras, _CELLPOSE_EXTRA) | dict.fromkeys(images, _CELLPOSE_IMAGE)


def _of_other_kinds(sources: Sequence[Source], unmatched: set[str]) -> list[str]:
    """In a folder, the pattern also chooses the files: those of a format that it never matches are no fault."""
    found = [source for source in sources if source.name in unmatched and not source.file.named]
    if not found:
        return []
    kinds = {source.file.suffix.lower() for source in sources if source.name not in unmatched}
    return [source.name for source in found if source.file.suffix.lower() not in kinds]


def _reading(sources: Sequence[Source], options: ReadOptions, pattern: NamePattern | None, n_skipped: int) -> Reading:
    sheet = None
    if options.metadata is not None:
        from invasion_core.io.outlines.sample_sheet import SampleSheet

        sheet = SampleSheet(options.metadata, listed(options.on), pattern.fields if pattern else [])
    with_source = len(sources) + n_skipped > 1 or not sources[0].is_parquet
    label_schema = pa.schema(label_fields([source.labels for source in sources]))
    partition_keys = tuple(dict.fromkeys(key for source in sources for key in source.file.partitions))
    twins = tuple(islice(shared_names([source.file for source in sources]), _MOST_TWINS))
    return Reading(options, label_schema, partition_keys, with_source, sheet, twins=twins)


def _is_side_file(source: Source, options: ReadOptions) -> bool:
    """Whether a file holds no outlines, and so needs no image."""
    try:
        if source.is_parquet:
            ParquetSource(source.file.path, options.named, None)
        elif not source.name.lower().endswith(MASK_SUFFIXES):
            parse_file(source.file, options)
    except InputError as error:
        return isinstance(error, NoOutlinesError)
    return False


def _with_images(
    sources: Sequence[Source], options: ReadOptions, skipped: dict[str, str], left_out: dict[str, Reason]
) -> list[Source]:
    """Pair each source with its image. One that has none is entered in `skipped`."""
    assert options.image is not None
    finder = ImageFinder(options.image)
    usable = [source for source in sources if source.name not in skipped]
    images = finder.images([source.file for source in usable], [source.labels for source in usable])
    by_row: dict[str, dict[str, Location]] = {}
    for source in usable:
        try:
            by_row[source.name] = finder.for_rows(source.file, source.labels, options)
        except InputError as error:
            skipped[source.name] = f"{source.name}: {error}"
    used = {absolute(image) for each in by_row.values() for image in each.values()}
    images |= used
    paired, pictures = [], []
    for source in sources:
        if not source.file.named and absolute(source.file.path) in images:
            pictures.append(source.file.path)
            continue
        try:
            if own := by_row.get(source.name):
                source = source._replace(image=next(iter(own.values())), images=own)
            elif source.name not in skipped:
                source = source._replace(image=finder.find(source.file.path, source.labels))
        except InputError as error:
            if not source.file.named and _is_side_file(source, options):
                left_out[source.name] = WITHOUT_OUTLINES
                continue
            skipped[source.name] = f"{source.name}: {error}"
        paired.append(source)
    used |= {absolute(source.image) for source in paired if source.image}
    left_out |= {str(path): _IDLE_IMAGE for path in pictures if absolute(path) not in used}
    return paired
