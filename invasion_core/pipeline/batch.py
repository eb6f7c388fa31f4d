"""The main job: decode, score and write, all three at once."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import asdict
from functools import partial
from pathlib import Path

import pyarrow as pa

from invasion_core.columns import make_room
from invasion_core.contours import Contours
from invasion_core.errors import InputError, ParameterError, blaming
from invasion_core.io.atomic import PathLike
from invasion_core.io.discovery import SCORES_SUFFIX, InputFile, as_paths, find_files
from invasion_core.io.inputs import SUFFIXES, OutlineFiles, Unit
from invasion_core.io.writer import check_table_path, table_writer, written_by
from invasion_core.layouts import ColumnNames
from invasion_core.pipeline.summary import BatchSummary
from invasion_core.shape.options import PixelSize, ShapeOptions
from invasion_core.shape.scoring import score_parts
from invasion_core.threads import Progress, ordered_chain, thread_count

# How far threads may work ahead of the writer, and a lone decoder ahead of the kernel.
_SCORES_AHEAD = 160 * 2**20
_VERTICES_AHEAD = 1_000_000


def batch(
    inputs: PathLike | Sequence[PathLike],
    output: PathLike | None = None,
    *,
    n_points: int = 256,
    weights: str = "published",
    pixel_size: PixelSize = 1.0,
    resample: bool = True,
    spectrum: bool = False,
    x: str | None = None,
    y: str | None = None,
    outline: str | None = None,
    id: str | Sequence[str] = (),
    threads: int | None = None,
    strict: bool = False,
    progress: Progress | None = None,
) -> BatchSummary:
    """Score files of any size into one table, in flat memory.

    The arguments are those of `read_contours` and `score`, and these:

    output : a .parquet, .csv or .tsv file; for one input it defaults to `<input>.scores.parquet`
    strict : raise `InputError` at the first outline that has no score, and write nothing
    progress : called with the number of outlines done, and the total where it is known
    """
    started = time.perf_counter()
    options = ShapeOptions.checked(n_points, weights, pixel_size, resample)
    threads = thread_count(threads)
    target = default_output(inputs) if output is None else Path(output)
    check_table_path(target)
    found = _without_earlier_output(find_files(inputs, SUFFIXES), target)
    files = OutlineFiles(found, ColumnNames.of(x, y, outline, id))
    schema = score_parts([files.empty()], options, spectrum, 1).schema
    summary = BatchSummary(target, notes=files.notes + _renaming_notes(files.attribute_schema, schema))
    parameters = {"command": "batch", **asdict(options), "spectrum": spectrum}
    streams = [
        partial(_scored, files, unit, options, spectrum, files.threads_per_unit(threads)) for unit in files.units
    ]
    with (
        table_writer(target, schema, parameters=parameters, inputs=[file.path for file in found]) as write,
        closing(ordered_chain(streams, threads, lambda item: item[1].get_total_buffer_size(), _SCORES_AHEAD)) as chain,
    ):
        file, earlier_rows = None, 0
        for path, scores in chain:
            if path != file:
                file, earlier_rows = path, summary.n_outlines
            if strict:
                _refuse_unscored(scores, path, summary.n_outlines - earlier_rows)
            write(scores)
            summary.add(scores)
            if progress:
                progress(summary.n_outlines, files.n_outlines)
        files.verify()
    summary.seconds = time.perf_counter() - started
    return summary


def default_output(inputs: PathLike | Sequence[PathLike]) -> Path:
    """`plate.scores.parquet` beside `plate.parquet`, or beside the folder `plate`."""
    path, *others = as_paths(inputs)
    if others or (not os.path.lexists(path) and set(str(path)) & set("*?[")):
        raise ParameterError("several inputs, or a pattern, need an output to be named")
    if os.path.isdir(path):
        path = Path(os.path.abspath(path))
        return path.parent / (path.name + SCORES_SUFFIX)
    return path.with_suffix(SCORES_SUFFIX)


def _without_earlier_output(files: list[InputFile], target: Path) -> list[InputFile]:
    """An output inside an input folder must not be read as input by the next run."""
    if not target.is_file() or written_by(target) != "batch":
        return files
    return [file for file in files if file.named or not target.samefile(file.path)] or files


def _scored(
    files: OutlineFiles, unit: Unit, options: ShapeOptions, spectrum: bool, threads: int
) -> Iterator[tuple[Path, pa.Table]]:
    path = files.files[unit[0]].path
    decode = partial(files.read, unit, threads)
    # With cores to spare, as for one huge row group, decoding gets a thread of its own.
    pieces = ordered_chain([decode], 1, _n_values, _VERTICES_AHEAD) if threads > 1 else decode()
    with blaming(path), closing(pieces):
        for contours in pieces:
            yield path, score_parts([contours], options, spectrum, max(threads // 4, 1))


def _n_values(contours: Contours) -> int:
    return len(contours.x) + len(contours)


def _renaming_notes(attributes: pa.Schema, output: pa.Schema) -> list[str]:
    pairs = zip(attributes.names, make_room(attributes.names, output.names[len(attributes) :]), strict=True)
    return [f"the input's column {old!r} is now {new!r}" for old, new in pairs if old != new]


def _refuse_unscored(scores: pa.Table, path: Path, earlier_rows: int) -> None:
    if scores["spectral_power"].null_count:
        row, cause = next((row, cause) for row, cause in enumerate(scores["status"].to_pylist()) if cause != "ok")
        raise InputError(f"{path}: outline {earlier_rows + row + 1:,} has no score ({cause}), and the run is strict")
