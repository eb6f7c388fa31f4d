"""A run whose result is one file, with its rows in the order of the inputs."""

import tempfile
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import chain, islice
from typing import IO, Any

import pyarrow as pa

from invasion_core.arrays import common_schema, conform
from invasion_core.errors import InputError
from invasion_core.io.atomic import atomic_output
from invasion_core.io.location import Location
from invasion_core.io.plan import Plan, Unit
from invasion_core.io.units import ReadLog, verify_files
from invasion_core.io.writer import table_writer
from invasion_core.pipeline.execution import process_pool
from invasion_core.pipeline.job import Job, holds_the_gil, refuse_unscored, repays_processes
from invasion_core.pipeline.summary import BatchSummary
from invasion_core.threads import Progress, ordered_chain

# How far threads may work ahead of the writer.
_BYTES_AHEAD = 128 * 2**20


def run_to_file(plan: Plan, job: Job, target: Location, threads: int, progress: Progress | None) -> BatchSummary:
    summary, units = BatchSummary(target), plan.units(plan.sources)
    log = ReadLog(dict(plan.skipped))
    if log.skipped and (job.strict or not units):
        raise log.first_error()
    with (
        atomic_output(target) as staged,
        closing(
            _in_order(job, units, log, threads, threads > 1 and repays_processes(job, units, target), progress)
        ) as results,
        ExitStack() as stack,
    ):
        if len(plan.sources) == 1:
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
        with table_writer(target, schema, parameters=job.parameters, staged_at=staged) as write:
            for table in tables:
                write(conform(table, schema, len(table)))
                summary.add(table)
        if len(plan.sources) == 1 and plan.sources[0].name in log.skipped:
            raise InputError(log.skipped[plan.sources[0].name])
        if job.strict and log.skipped:
            raise log.first_error()
    summary.skipped, summary.notes = log.skipped, [*plan.notes, *log.messages(job.reading)]
    return summary


def _in_order(
    job: Job, units: Sequence[Unit], log: ReadLog, threads: int, processes: bool, progress: Progress | None
) -> Generator[tuple[Unit, pa.Table], None, None]:
    counts = [unit.opened.n_outlines if unit.opened else None for unit in units if unit.index == 0]
    total, done, file_start, file = None if None in counts else sum(filter(None, counts)), 0, 0, None
    with ExitStack() as stack:
        pool = stack.enter_context(process_pool(threads)) if processes else None
        streams = [partial(_stream, job, unit, max(threads // len(units), 1), pool) for unit in units]
        # With processes, each thread only waits for one, and a second unit keeps that process busy.
        items = ordered_chain(streams, 2 * threads if pool else threads, _size, _BYTES_AHEAD)
        for unit, item in stack.enter_context(closing(items)):
            if isinstance(item, ReadLog):
                log.merge(item)
                continue
            if unit.sources is not file:
                file, file_start = unit.sources, done
            if job.strict:
                refuse_unscored(item, unit, done - file_start)
            yield unit, item
            done += len(item)
            if progress:
                progress(done, total)
    verify_files(units, log)


def _stream(job: Job, unit: Unit, threads: int, pool: Any) -> Iterator[tuple[Unit, pa.Table | ReadLog]]:
    log = ReadLog()
    if pool and holds_the_gil(unit):
        tables, log = pool.submit(job.collect, unit).result()
    else:
        tables = job.tables(unit, log, threads)
    for table in tables:
        yield unit, table
    yield unit, log


def _size(item: tuple[Unit, pa.Table | ReadLog]) -> int:
    return 0 if isinstance(item[1], ReadLog) else item[1].get_total_buffer_size()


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
    kept = [entry for entry in entries if not (entry[0].streamed and entry[0].sources[0].name in log.skipped)]

    def replay() -> Iterator[pa.Table]:
        for _, start, size, _ in kept:
            spool.seek(start)
            yield pa.ipc.open_stream(spool.read(size)).read_all()

    return [schema for *_, schema in kept], replay()
