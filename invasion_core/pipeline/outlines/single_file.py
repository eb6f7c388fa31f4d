"""A run whose result is one file, with its rows in the order of the inputs."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from itertools import chain, islice
from pathlib import Path
from typing import IO

import pyarrow as pa

from invasion_core.errors import InputError
from invasion_core.io.location import Location
from invasion_core.io.outlines.plan import Plan, Unit
from invasion_core.io.outlines.units import ReadLog
from invasion_core.io.outlines.workers import in_order
from invasion_core.io.writer import table_writer
from invasion_core.pipeline.outlines.job import Job, refuse_unscored
from invasion_core.pipeline.outlines.summary import BatchSummary
from invasion_core.runtime.threads import Progress
from invasion_core.tables.frames import common_schema, conform


class _Unalike(Exception):
    """Files that were being written as they came turned out to need spooling."""


def run_to_file(
    plan: Plan, job: Job, target: Location, staged: Path, threads: int, progress: Progress | None
) -> BatchSummary:
    """Fill `staged`, which the caller renames to `target`."""
    units = plan.units(plan.sources)
    if len(plan.sources) == 1 or _have_same_columns(units):
        with suppress(_Unalike):
            return _fill(plan, units, job, target, staged, threads, progress, spooling=False)
    return _fill(plan, units, job, target, staged, threads, progress, spooling=True)


def _have_same_columns(units: Sequence[Unit]) -> bool:
    """Only of large Parquet files is that known before they are read."""
    schemas = [unit.opened.attribute_schema for unit in units if unit.opened]
    return len(schemas) == len(units) and all(schema == schemas[0] for schema in schemas)


def _fill(
    plan: Plan,
    units: Sequence[Unit],
    job: Job,
    target: Location,
    staged: Path,
    threads: int,
    progress: Progress | None,
    *,
    spooling: bool,
) -> BatchSummary:
    summary, log = BatchSummary(target), ReadLog(dict(plan.skipped))
    if log.skipped and (job.strict or not units):
        raise log.first_error()
    pieces = in_order(job.tables, units, log, threads, job.wants_processes(units, target, threads))
    with closing(pieces), ExitStack() as stack:
        results = job.judged(_watched(pieces, units, job.strict, progress), summary.exclusions_used)
        if not spooling:
            if len(plan.sources) > 1:
                results = _while_alike(results, log)
            tables: Iterable[pa.Table] = (table for _, table in results)
            first = list(islice(tables, 1))
            schemas, tables = [table.schema for table in first], chain(first, tables)
        else:
            # Each file may bring other columns, or fail halfway, so nothing is written until all are read.
            spool = stack.enter_context(tempfile.SpooledTemporaryFile(2**25, dir=str(staged.parent)))
            schemas, tables = _spooled(results, spool, log)
        if not schemas:
            raise log.first_error()
        schema = common_schema(schemas, job.first_result)
        tracking: list[str] = []
        if job.shape and job.timing.tracks(schema.names):
            whole, tracking = job.timing.tracked(pa.concat_tables(conform(each, schema, len(each)) for each in tables))
            schema, tables = whole.schema, [whole]
        with table_writer(target, schema, parameters=job.parameters | job.timing.recorded, staged_at=staged) as write:
            for table in tables:
                write(conform(table, schema, len(table)))
                summary.add(table)
        if len(plan.sources) == 1 and plan.sources[0].name in log.skipped:
            raise InputError(log.skipped[plan.sources[0].name])
        if job.strict and log.skipped:
            raise log.first_error()
    summary.skipped, summary.notes = log.skipped, [*plan.notes, *log.messages(job.reading), *tracking]
    return summary


def _watched(
    results: Iterable[tuple[Unit, pa.Table]], units: Sequence[Unit], strict: bool, progress: Progress | None
) -> Iterator[tuple[Unit, pa.Table]]:
    """Pass results on, telling `progress`. A strict run stops at the first outline without a score."""
    counts = [unit.opened.n_outlines if unit.opened else None for unit in units if unit.index == 0]
    total = None if None in counts else sum(filter(None, counts))
    done = file_start = 0
    file = None
    for unit, table in results:
        if unit.sources is not file:
            file, file_start = unit.sources, done
        if strict:
            refuse_unscored(table, unit, done - file_start)
        yield unit, table
        done += len(table)
        if progress:
            progress(done, total)


def _while_alike(results: Iterable[tuple[Unit, pa.Table]], log: ReadLog) -> Iterator[tuple[Unit, pa.Table]]:
    """Pass results on, and raise if one has other columns, or if a file fails after some of its rows."""
    schema, passed = None, set()
    for unit, table in results:
        if schema is None:
            schema = table.schema
        if table.schema != schema:
            raise _Unalike
        passed.add(unit.sources[0].name)
        yield unit, table
    if not passed.isdisjoint(log.skipped):
        raise _Unalike


def _spooled(
    results: Iterable[tuple[Unit, pa.Table]], spool: IO[bytes], log: ReadLog
) -> tuple[list[pa.Schema], Iterator[pa.Table]]:
    """The schemas and tables of the files that were read to the end."""
    entries = []
    for unit, table in results:
        start = spool.tell()
        with pa.ipc.new_stream(spool, table.schema) as writer:
            writer.write_table(table)
        entries.append((unit, start, spool.tell() - start, table.schema))
    kept = [entry for entry in entries if not log.spoils(entry[0])]

    def replay() -> Iterator[pa.Table]:
        for _, start, size, _ in kept:
            spool.seek(start)
            yield pa.ipc.open_stream(spool.read(size)).read_all()

    return [schema for *_, schema in kept], replay()
