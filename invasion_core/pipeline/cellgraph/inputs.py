"""Reading samples of nuclei from tables, stacks and label images."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from invasion_core.cellgraph.graphs import as_points
from invasion_core.cellgraph.headings import SAMPLE_COLUMNS, TIME_COLUMNS, X_COLUMNS, Y_COLUMNS
from invasion_core.cellgraph.nuclei import Kind, find_centroids, image_kind
from invasion_core.cellgraph.samples import Samples, split_samples
from invasion_core.errors import InputError, ParameterError, blaming
from invasion_core.imaging.channels import find_channel, lit_channels, nuclear_channel
from invasion_core.imaging.mask_values import bright_on_dark
from invasion_core.io.discovery import PLAIN_INTEGER, InputFile, find_files
from invasion_core.io.images import Image, read_image
from invasion_core.io.images.masks import mask_labels
from invasion_core.io.location import Location, PathLike, local_copy, open_input
from invasion_core.io.naming import NamePattern
from invasion_core.io.suffixes import COLUMNAR_SUFFIXES, IMAGE_SUFFIXES, SHEET_SUFFIXES
from invasion_core.io.tables import read_table
from invasion_core.io.writer import written_by
from invasion_core.runtime.threads import Progress
from invasion_core.tables.columns import find_column, fold_name, make_room
from invasion_core.tables.frames import concatenate
from invasion_core.tables.roles import with_parts
from invasion_core.values.arrays import from_numpy, is_text, repeat_string
from invasion_core.values.wording import counted

_SUFFIXES = (*IMAGE_SUFFIXES, *SHEET_SUFFIXES)
_RESULT_COLUMNS = (b"n_nodes,n_edges,", b"source,target,", b"cell_type,neighbour_type,")


@dataclass(frozen=True)
class InputOptions:
    """How to read the inputs. The fields are the options of `cellgraph metrics`."""

    by: Sequence[str] | None = None
    cell_type: str | None = None
    x: str | None = None
    y: str | None = None
    z: str | None = None
    voxel_size: Sequence[float] | None = None
    pattern: str | None = None
    kind: Kind | None = None
    channel: str | None = None
    min_voxels: int | None = None


def is_earlier_result(path: Location) -> bool:
    """Whether `cellgraph metrics` wrote this file. Its content tells, since a name can be anyone's."""
    if path.suffix.lower() in COLUMNAR_SUFFIXES:
        return written_by(path) == "cellgraph metrics"
    if path.suffix.lower() in (".csv", ".tsv"):
        with suppress(OSError), open_input(path) as file:
            header = file.read(2**16).partition(b"\n")[0].replace(b'"', b"").replace(b"\t", b",")
            return any(b"graph_id,distance," + start in header for start in _RESULT_COLUMNS)
    return False


def find_inputs(inputs: Sequence[PathLike]) -> tuple[list[InputFile], list[str]]:
    """The files to measure, and a note on those passed over. A shell's `*` names an earlier run's results too."""
    found = find_files(inputs, _SUFFIXES)
    # A pipe has no size, and must be opened only once.
    files = [file for file in found if not (file.stamp[0] and is_earlier_result(file.path))]
    if not files:
        raise InputError(f"{inputs[0]}: holds only results of `cellgraph metrics`; give the nuclei that they came from")
    skipped = len(found) - len(files)
    return files, [f"passed over {counted(skipped, 'file')} of earlier results"] if skipped else []


def read_samples(
    files: Sequence[InputFile], how: InputOptions, threads: int | None = None, progress: Progress | None = None
) -> Samples:
    """All files' samples. `file` tells them apart, unless there is one table that has its own sample columns."""
    named = _name_fields(files, how.pattern)
    points, tables, notes, n_small = [], [], Counter[str](), 0
    types, guessed = [], False
    for done, (file, fields) in enumerate(zip(files, named, strict=True), 1):
        is_image = file.path.suffix.lower() in IMAGE_SUFFIXES
        with blaming(file.path):
            if is_image:
                found, left_out = _image_samples(file.path, how, fields, threads)
                n_small += left_out
            else:
                found = _table_samples(file.path, how, fields)
        if is_image or len(files) > 1 or not found.labels:
            fields = {"file": str(file.path)} | fields
        names = [*fields, *make_room(list(found.labels), fields)]
        columns = [*(repeat_string(value, len(found.points)) for value in fields.values()), *found.labels.values()]
        tables.append(pa.Table.from_arrays(columns, names=names))
        points += found.points
        types += found.types
        guessed |= found.guessed
        notes.update(found.notes)
        if progress:
            progress(done, len(files))
    # Among others, a table without rows is a sample without nuclei.
    if not any(map(len, points)) and not any(file.path.suffix.lower() in IMAGE_SUFFIXES for file in files):
        raise InputError(f"{files[0].path}: the table has no rows" + (", nor has any other" if len(files) > 1 else ""))
    said = [note if len(files) == 1 else f"{note} ({counted(count, 'file')})" for note, count in notes.items()]
    if n_small:
        said.append(f"left out {counted(n_small, 'object')} too small for a nucleus; `min_voxels=1` keeps all")
    return Samples(points, _joined(tables), said, types, guessed)


def _name_fields(files: Sequence[InputFile], template: str | None) -> list[dict[str, str]]:
    pattern, named = NamePattern(template) if template else None, []
    for file in files:
        path = file.path.absolute() if isinstance(file.path, Path) else file.path
        if (matched := pattern.match(path) if pattern else {}) is None:
            raise InputError(f"{file.path}: the name does not fit the pattern {template!r}")
        named.append({key: value for key, value in file.partitions.items() if value is not None} | matched)
    return named


def _joined(tables: Sequence[pa.Table]) -> dict[str, pa.ChunkedArray]:
    """One column for `Line` and `line`. Labels that were read as text become integers if that changes none."""
    spellings: dict[str, str] = {}

    def respelt(table: pa.Table) -> pa.Table:
        folded = {name: fold_name(name) for name in table.column_names}
        alike = Counter(folded.values())
        return table.rename_columns(
            [spellings.setdefault(key, name) if alike[key] == 1 else name for name, key in folded.items()]
        )

    def typed(column: pa.ChunkedArray) -> pa.ChunkedArray:
        whole = is_text(column.type) and all(map(PLAIN_INTEGER.fullmatch, column.drop_null().to_pylist()))
        return column.cast(pa.int64()) if whole else column

    joined = concatenate([respelt(table) for table in tables])
    return {name: typed(joined[name]) for name in joined.column_names}


def _own_columns(by: Sequence[str], fields: dict[str, str]) -> list[str]:
    """`by` may also name what a file's name gives."""
    given = set(map(fold_name, ["file", "frame", *fields]))
    return [part for name in by for part in name.split(",") if fold_name(part) not in given]


def _table_samples(path: Location, how: InputOptions, fields: dict[str, str]) -> Samples:
    listed = with_parts(how.by)
    expect = [*([how.x] if how.x else X_COLUMNS), *([how.y] if how.y else Y_COLUMNS)]
    ids = [name for name in (*listed, *SAMPLE_COLUMNS) if fold_name(name) not in TIME_COLUMNS]
    table = read_table(path, expect=expect, text=[*ids, how.cell_type] if how.cell_type else ids)
    by = how.by
    if by:
        present = [name for name in listed if find_column(table.column_names, name)]
        by = present + _own_columns([name for name in by if name not in present], fields)
    return split_samples(
        table, by, cell_type=how.cell_type, x=how.x, y=how.y, z=how.z, voxel_size=how.voxel_size or (1, 1, 1)
    )


def _image_samples(
    path: Location, how: InputOptions, fields: dict[str, str], threads: int | None
) -> tuple[Samples, int]:
    """A sample for each frame, and the number of objects left out."""
    if how.cell_type:
        raise ParameterError(f"{path}: an image has no cell types; `cell_type` needs a table of cells")
    if unknown := _own_columns(how.by or (), fields):
        raise ParameterError(f"{path}: an image has no column {unknown[0]!r}; take it from the name with `pattern`")
    with local_copy(path) as local:
        image = read_image(local)
    frames, notes = _nuclear_frames(image, how)
    axes = 3 if len(frames[0]) > 1 else 2
    sizes = [size for size in (how.voxel_size or image.voxel_size)[:axes] if size is not None]
    if len(sizes) < axes:
        unstated = ", ".join(axis for axis, size in zip("xyz"[:axes], image.voxel_size, strict=False) if size is None)
        example = "`voxel_size='0.5x0.5x2'` (x, y and z)" if axes == 3 else "`voxel_size=0.5`"
        raise InputError(f"the file states no voxel size in {unstated}. Give it in micrometres, such as {example}")
    kind = how.kind or image_kind(max(frames, key=np.count_nonzero))
    found = [find_centroids(frame if axes == 3 else frame[0], sizes, kind, how.min_voxels, threads) for frame in frames]
    method = "as labels" if kind == "labels" else "by Otsu's threshold"
    voxel = " x ".join(f"{size:.4g}" for size in sizes)
    notes.append(f"nuclei found {method}, with voxels of {voxel} micrometres")
    labels = {"frame": pa.chunked_array([from_numpy(np.arange(len(frames)))])} if len(frames) > 1 else {}
    return Samples([as_points(points) for points, _ in found], labels, notes), sum(count for _, count in found)


def _nuclear_frames(image: Image, how: InputOptions) -> tuple[Sequence[np.ndarray], list[str]]:
    """The (Z, Y, X) stack of nuclei at each time, and notes on what was guessed."""
    data, notes = image.data, []
    if how.kind == "labels" and how.channel is None:
        data = mask_labels(image)
    names = image.channel_names[: data.shape[2]]
    if how.channel is not None:
        channel = find_channel(names, how.channel)
    else:
        lit = lit_channels(names, [data])
        channel = nuclear_channel(lit)
        if len(lit) > 1:
            notes.append(f"nuclei from channel {channel!r}")
    frames = list(data[:, :, names.index(channel)])
    if how.kind is None:
        turned = [bright_on_dark(frame) for frame in frames]
        if any(new is not old for new, old in zip(turned, frames, strict=True)):
            notes.append("the brighter of the mask's two values was taken for the background")
        frames = turned
    return frames, notes
