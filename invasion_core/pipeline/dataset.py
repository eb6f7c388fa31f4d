"""A run whose result is a Parquet data set, which a later run resumes or extends."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

import pyarrow as pa

from invasion_core.arrays import common_schema, conform
from invasion_core.errors import OutputError
from invasion_core.io.atomic import writing
from invasion_core.io.location import Location, absolute, file_stamp
from invasion_core.io.plan import Plan, Source, Unit, group_sources
from invasion_core.io.units import ReadLog
from invasion_core.io.writer import FORMAT_VERSION, table_writer
from invasion_core.pipeline.execution import run_tasks
from invasion_core.pipeline.job import Job, refuse_unscored, repays_processes
from invasion_core.pipeline.parts import Member, Part, PartFolder, digest
from invasion_core.pipeline.summary import BatchSummary
from invasion_core.threads import Progress
from invasion_core.wording import counted

# Vertices in a part of a large file: about 140,000 outlines, or 15 MB of scores.
PART_VALUES = 16_000_000
_SAMPLED_SCORES = 1_000_000


class Task(NamedTuple):
    unit: Unit
    members: tuple[Member, ...]


def run_to_folder(
    plan: Plan,
    job: Job,
    target: Location,
    *,
    overwrite: bool,
    scheduler: Any,
    threads: int,
    progress: Progress | None,
) -> BatchSummary:
    plan.reading = replace(plan.reading, with_source=True, unit_values=PART_VALUES)
    job = replace(job, reading=plan.reading)
    # The device changes no result, so a campaign may move between machines.
    parameters = {key: value for key, value in job.parameters.items() if key != "device"}
    parameters |= {"format": FORMAT_VERSION}
    folder, summary, log = PartFolder(absolute(target), parameters), BatchSummary(target), ReadLog(plan.skipped)
    members = _members(plan, folder)
    with writing(target):
        folder.claim(overwrite)
        try:
            parts = _reconcile(folder, members)
            tasks = _unfinished(plan, members, parts)
            summary.n_earlier = sum(part.n_rows for part in parts)
            if job.strict and log.skipped:
                raise log.first_error()
            work = partial(write_part, job, folder, max(_SAMPLED_SCORES // max(len(tasks), 1), 100))
            processes = threads > 1 and repays_processes(job, [task.unit for task in tasks], target)
            with run_tasks(work, tasks, scheduler=scheduler, threads=threads, processes=processes) as finished:
                for done, (_, (part_summary, part_log)) in enumerate(finished, 1):
                    summary.merge(part_summary)
                    log.merge(part_log)
                    if progress:
                        progress(done, len(tasks))
            if tasks:
                parts = _reconcile(
                    folder, members, failed={members[name].key for name in log.skipped if name in members}
                )
            folder.harmonise(parts, job.first_result)
            folder.sweep()
        finally:
            folder.release_if_empty()
    if log.skipped and not parts:
        raise log.first_error()
    summary.n_parts, summary.skipped = len(parts), log.skipped
    summary.notes = [*plan.notes, *log.messages(job.reading, whole_run=not summary.n_earlier)]
    others = {m.key: m.name for part in parts for m in part.members}
    if kept := [others[key] for key in others.keys() - {member.key for member in members.values()}]:
        summary.notes.append(
            f"the folder also holds the scores of {counted(len(kept), 'earlier input')}, such as {min(kept)}; "
            "--overwrite starts it again"
        )
    return summary


def _members(plan: Plan, folder: PartFolder) -> dict[str, Member]:
    """Each input by its name, with a stamp that changes whenever its rows would."""
    sheet = plan.reading.sheet
    shared = digest([str(plan.reading.label_schema), sheet and sheet.table.to_pydict(), PART_VALUES], 16)
    members = {}
    for source in plan.sources:
        image = source.image and (folder.key_of(source.image), file_stamp(source.image))
        size, changed = source.file.stamp
        stamp = f"{size}-{changed}:{digest([source.labels, image, shared], 16)}"
        members[source.name] = Member(folder.key_of(source.file.path), source.name, stamp, 0, 1)
    return members


def _reconcile(folder: PartFolder, members: dict[str, Member], failed: set[str] | None = None) -> list[Part]:
    """Remove the rows of inputs that have changed, moved or failed, and rows that two runs both wrote."""
    stamps = {member.key: member.stamp for member in members.values()}
    likenesses = set(map(_likeness, members.values()))
    seen: set[tuple[str, int]] = set()
    parts = folder.parts()
    for part in parts:
        valid = []
        for member in part.members:
            moved = member.key not in stamps and _likeness(member) in likenesses and folder.is_gone(member.key)
            current = stamps.get(member.key, member.stamp) == member.stamp and member.key not in (failed or ())
            if current and not moved and (member.key, member.piece) not in seen:
                seen.add((member.key, member.piece))
                valid.append(member)
        if valid != part.members:
            folder.keep_only(part, valid)
    return [part for part in parts if part.members]


def _likeness(member: Member) -> tuple[str, str]:
    """Name, size and time of change, which a move keeps. Masks of different plates share the first two."""
    return member.key.rpartition("/")[2], member.stamp.partition(":")[0]


def _unfinished(plan: Plan, members: dict[str, Member], parts: Sequence[Part]) -> list[Task]:
    done = {(member.key, member.piece) for part in parts for member in part.members}
    missing = Counter({member.key: member.n_pieces for part in parts for member in part.members})
    missing.subtract(key for key, _ in done)

    def unfinished(source: Source) -> bool:
        return missing.get(members[source.name].key, 1) > 0

    tasks = []
    # Grouped before the finished files are left out, so that a rerun forms the units of the run that it resumes.
    for group in group_sources(plan.sources, by_partition=True):
        for unit in plan.units(list(filter(unfinished, group)), as_parts=True):
            own = tuple(members[s.name]._replace(piece=unit.index, n_pieces=unit.count) for s in unit.sources)
            if (own[0].key, unit.index) not in done:
                tasks.append(Task(replace(unit, sources=tuple(source.anywhere() for source in unit.sources)), own))
    return tasks


class _Abandoned(Exception):
    pass


def write_part(job: Job, folder: PartFolder, most_kept: int, task: Task) -> tuple[BatchSummary, ReadLog]:
    """Read, score and write one part. This is all that a worker runs, and only counts go back."""
    unit, summary, log = task.unit, BatchSummary(folder.folder), ReadLog()
    folder.check_claim()
    tables = job.tables(unit, log)
    head = list(islice(tables, 1 if unit.streamed else None))
    members = [member for member in task.members if member.name not in log.skipped]
    if not members:
        return summary, log
    schema = common_schema([table.schema for table in head], job.first_result)
    # A folder such as `status=treated` has made room for the scores' column of that name.
    partitions = {
        f"input_{key}" if f"input_{key}" in schema.names else key: unit.sources[0].file.partitions.get(key)
        for key in job.reading.partition_keys
    }
    schema = pa.schema([field for field in schema if field.name not in partitions])
    name = folder.part_name(members, partitions)
    try:
        with table_writer(folder.folder / name, schema, parameters=folder.parameters | {"inputs": members}) as write:
            for table in chain(head, tables):
                if job.strict:
                    refuse_unscored(table, unit, summary.n_outlines)
                write(conform(table, schema, len(table)))
                summary.add(table)
            if unit.streamed and log.skipped:
                raise _Abandoned
    except _Abandoned:
        return BatchSummary(folder.folder), log
    except OutputError:
        # Another run may have finished the same part, and swept this one's temporary file away.
        if not file_stamp(folder.folder / name):
            raise
    folder.check_claim(written=name)
    return summary.thinned(most_kept), log
