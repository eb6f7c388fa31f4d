"""Outlines or scores, from files or from memory, as one stream of scored pieces."""

import json
import os
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa

from invasion_core.contours import Contours
from invasion_core.errors import InputError, ParameterError, blaming, without_secrets
from invasion_core.io.discovery import SCORES_SUFFIX, InputFile, Reason, Survey, as_paths, survey
from invasion_core.io.failures import reading_parquet
from invasion_core.io.location import Location, locate
from invasion_core.io.outlines.options import ReadOptions
from invasion_core.io.outlines.plan import Reading, Unit, make_plan
from invasion_core.io.outlines.units import ReadLog, read_unit
from invasion_core.io.outlines.workers import in_order
from invasion_core.io.parquet import open_parquet
from invasion_core.io.suffixes import COLUMNAR_SUFFIXES, SUFFIXES, TABLE_SUFFIXES
from invasion_core.io.tables import iter_table, read_table
from invasion_core.io.writer import METADATA_KEY, check_scored_alike
from invasion_core.layouts import contour_parts
from invasion_core.pipeline.outlines.judging import judge_stream
from invasion_core.pipeline.outlines.over_time import TimeOptions
from invasion_core.runtime.threads import Progress, thread_count
from invasion_core.shape.options import ShapeOptions
from invasion_core.shape.scoring import score_parts
from invasion_core.tables.changes import changes
from invasion_core.tables.columns import find_column, fold_name
from invasion_core.tables.frames import as_table
from invasion_core.tables.object_rules import LEFT_OUT, ObjectRules
from invasion_core.tables.objects import CORE_COLUMNS, with_core_names
from invasion_core.tables.roles import columns_named, listed, usual_names

SCORE = "spectral_power"

_ROWS_AT_ONCE = 2**15


class Piece(NamedTuple):
    scores: pa.Table
    outlines: Contours | None
    part_of: str | None = None
    """The file, if more of its rows may follow."""


@dataclass
class Request:
    """How to come by scores."""

    shape: ShapeOptions
    reading: ReadOptions
    value: str = SCORE
    group: str = "tumor"
    threads: int | None = None
    progress: Progress | None = None
    labels: Sequence[str] = ()
    """More columns that must stay as typed."""
    rules: ObjectRules = field(default_factory=ObjectRules)

    @property
    def ids(self) -> list[str]:
        """The columns that may name a row, the likeliest first."""
        return [*reversed(self.reading.named.ids), *usual_names("id")]


class Scored:
    """Anything that `batch` or `score` takes, or scores. It can be read more than once."""

    def __init__(self, data: Any, request: Request) -> None:
        self.request, self.data, self.files = request, data, list[InputFile]()
        self._passed_over: dict[str, Reason] = {}
        self.skipped: dict[str, str] = {}
        self.notes: list[str] = []
        self.name = "the data"
        self.in_micrometres = {True} if request.shape.pixel_size else set()
        """Whether a pixel size was given, now or for each of the files of scores."""
        self.names: dict[str, None] = {}
        """Every column met so far, whether it was read or not."""
        self._tables: dict[Location, pa.Table] = {}
        if isinstance(data, str | os.PathLike | list | tuple):
            paths = as_paths(data)
            self.name = ", ".join(map(without_secrets, paths[:3]))
            if len(paths) > 3:
                self.name += ", ..."
            self.files, self._passed_over = _find(data, request.reading.metadata)
            self.is_scores = self._files_hold_scores()
            if self.is_scores:
                check_scored_alike(
                    (file.path, self._schema(file.path)) for file in self.files if _is_parquet(file.path)
                )
        else:
            self.data = data if isinstance(data, Contours) else as_table(data)
            self.is_scores = not isinstance(data, Contours) and _holds_scores(
                self.data.schema, request.value, lambda name: self.data
            )
        self._refuse_unusable_options()

    def _refuse_unusable_options(self) -> None:
        unusable = set[str]()
        if self.is_scores or not self.files:
            unusable |= self.request.reading.recorded.keys() - {"metadata", "on"}
        if self.is_scores and self.request.shape.pixel_size:
            unusable.add("pixel_size")
        if self.is_scores and self.request.shape.smooth != "auto":
            unusable.add("smooth")
        if unusable:
            raise ParameterError(f"`{min(unusable)}` applies to files of outlines, and not to {self.name}")

    @property
    def parameters(self) -> dict[str, Any]:
        """The options of reading and scoring, as outputs record them."""
        recorded = self.request.reading.recorded | self.request.rules.recorded
        if self.is_scores:
            return recorded | {"pixel_size": "as scored" if self.in_micrometres == {True} else None}
        return recorded | asdict(self.request.shape)

    @property
    def paths(self) -> list[Location]:
        """What must not be overwritten."""
        sheet = self.request.reading.metadata
        return [file.path for file in self.files] + ([locate(sheet)] if sheet else [])

    def pieces(self, wanted: Collection[str] | None = None, spectrum: bool = False) -> Generator[Piece, None, None]:
        """`wanted` are the columns that matter, if not all. `spectrum` adds that column to the scores of outlines."""
        from_outline_files = self.files and not self.is_scores
        stream = self._score_files(spectrum) if from_outline_files else self._joined(wanted, spectrum)
        done, used = 0, set[int]()
        tagged = ((outlines, with_core_names(scores), part_of) for scores, outlines, part_of in stream)
        with closing(stream):
            for outlines, scores in judge_stream(tagged, self.request.rules, used):
                self.names |= dict.fromkeys(scores.column_names)
                yield Piece(scores, outlines)
                done += len(scores)
                if self.request.progress:
                    self.request.progress(done, None)
        self.notes = list(dict.fromkeys([*self.notes, *self.request.rules.notes(used)]))
        if not done:
            raise InputError(next(iter(self.skipped.values()), f"{self.name}: there are no rows"))

    def _files_hold_scores(self) -> bool:
        tables = all(file.path.name.lower().endswith(COLUMNAR_SUFFIXES + TABLE_SUFFIXES) for file in self.files)
        if not tables or {"x", "y", "outline"} & self.request.reading.recorded.keys():
            return False
        try:
            return self._file_holds_scores(self.files[0].path)
        except InputError:
            # As outlines it either reads, or fails with the message that `batch` gives.
            return False

    def _file_holds_scores(self, path: Location) -> bool:
        def first_rows(name: str) -> pa.Table:
            return next(iter_table(path, expect=[name])) if _is_parquet(path) else self._text_table(path)

        return _holds_scores(self._schema(path), self.request.value, first_rows)

    def _schema(self, path: Location) -> pa.Schema:
        if not _is_parquet(path):
            return self._text_table(path).schema
        with reading_parquet(path), open_parquet(path) as file:
            return file.schema_arrow

    def _text_table(self, path: Location) -> pa.Table:
        if path not in self._tables:
            labels = [self.request.group, *self.request.labels, "fingerprint", *usual_names("id", "plate")]
            self._tables = {path: read_table(path, expect=[self.request.value], text=labels)}
        return self._tables[path]

    def _joined(self, wanted: Collection[str] | None, spectrum: bool) -> Generator[Piece, None, None]:
        """Scores, or data in memory, with the sample sheet's columns."""
        options = self.request.reading
        if options.metadata is None:
            yield from self._given(wanted, spectrum)
            return
        from invasion_core.io.outlines.sample_sheet import Matches, SampleSheet

        on = tuple(listed(options.on))
        sheet, matches = SampleSheet(options.metadata, on, []), Matches()
        for piece in self._given(None, spectrum):
            yield piece._replace(scores=sheet.join(piece.scores, matches))
        self.notes = sheet.notes(matches, True)

    def _given(self, wanted: Collection[str] | None, spectrum: bool) -> Iterator[Piece]:
        if not self.is_scores:
            for part in contour_parts(self.data):
                yield Piece(score_parts([part], self.request.shape, spectrum, self.request.threads), part, self.name)
            return
        tables = ((str(file.path), piece) for file in self.files for piece in self._read(file, wanted))
        for name, table in tables if self.files else [(self.name, self.data)]:
            for start in range(0, len(table), _ROWS_AT_ONCE):
                yield Piece(table.slice(start, _ROWS_AT_ONCE).replace_schema_metadata(), None, name)

    def _read(self, file: InputFile, wanted: Collection[str] | None) -> Iterator[pa.Table]:
        schema = self._schema(file.path)
        if not self._file_holds_scores(file.path):
            raise InputError(f"{file.path}: holds no scores, unlike {self.files[0].path}; give outlines or scores")
        if not _is_parquet(file.path):
            yield self._text_table(file.path)
            return
        with suppress(KeyError, TypeError, ValueError):
            self.in_micrometres.add(bool(json.loads(schema.metadata[METADATA_KEY])["parameters"]["pixel_size"]))
        names = [*schema.names, *file.partitions]
        self.names |= dict.fromkeys(names)
        needs_all = self.request.rules.judge(names) or CORE_COLUMNS[SCORE] in names or TimeOptions().tracks(names)
        if wanted is not None and not needs_all:
            names = columns_named(names, [*wanted, LEFT_OUT])
        yield from iter_table(file.path, expect=names)

    def _score_files(self, spectrum: bool) -> Generator[Piece, None, None]:
        plan = make_plan(self.files, self.request.reading, self._passed_over)
        units, log, begun = plan.units(plan.sources), ReadLog(dict(plan.skipped)), dict[str, Unit]()
        work = partial(_score_unit, reading=plan.reading, shape=self.request.shape, spectrum=spectrum)
        with closing(in_order(work, units, log, thread_count(self.request.threads), False, 2**25)) as items:
            for unit, outlines in items:
                begun[unit.sources[0].name] = unit
                yield Piece(next(items)[1], outlines, unit.sources[0].name if unit.streamed else None)
        # Rows of a file that failed halfway have been counted already, and cannot be taken back.
        for name, unit in begun.items():
            if log.spoils(unit):
                raise InputError(log.skipped[name])
        self.skipped, self.notes = log.skipped, [*plan.notes, *log.messages(plan.reading)]


def _find(inputs: Any, sheet: Any) -> Survey:
    """Earlier scores in a folder are passed over, unless there is nothing else."""
    found, passed_over = survey(inputs, SUFFIXES, with_scores=True)
    files = [file for file in found if not sheet or file.path != locate(sheet)]
    if not files:
        raise InputError("the inputs hold only the sample sheet")
    others = [file for file in files if file.named or not file.path.name.endswith(SCORES_SUFFIX)]
    return Survey(others or files, passed_over)


def _is_parquet(path: Location) -> bool:
    return path.name.lower().endswith(COLUMNAR_SUFFIXES)


def _holds_scores(schema: pa.Schema, value: str, read: Callable[[str], pa.Table]) -> bool:
    """Outlines that carry an old score are scored again. `read` gives some rows with the column that it is passed."""
    folded = set(map(fold_name, schema.names))
    nested = any(field.type.num_fields for field in schema if fold_name(field.name) != "spectrum")
    if nested or "geometry" in folded:
        return False
    if folded & {fold_name(SCORE), fold_name(CORE_COLUMNS[SCORE]), "spectrum"}:
        return True
    if not (column := find_column(schema.names, value)):
        return False
    if not folded & {"x", fold_name("vertex_x")}:
        return True
    # The vertices of an outline share its value. If most rows have their own, x and y are the centres of objects.
    rows = read(column)
    return len(rows) > 1 and bool(changes(rows, [column]).mean() > 0.5)


def _score_unit(
    unit: Unit, log: ReadLog, threads: int, reading: Reading, shape: ShapeOptions, spectrum: bool
) -> Iterator[Any]:
    """Outlines and their scores, in turn."""
    for contours in read_unit(unit, reading, log, threads):
        with blaming(unit.sources[0].name):
            yield from (contours, score_parts([contours], shape, spectrum, threads))
