"""A run whose result is a Parquet data set, which a later run resumes or extends."""

import sys
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from invasion_core.errors import OutputError
from invasion_core.io.atomic import writing
from invasion_core.io.location import Location, absolute, file_stamp
from invasion_core.io.outlines.plan import Plan, Source, Unit, group_sources
from invasion_core.io.outlines.units import ReadLog
from invasion_core.io.suffixes import holding_file
from invasion_core.io.writer import FORMAT_VERSION, table_writer
from invasion_core.pipeline.outlines.edited_parts import Orphans, find_orphans, refusing_repeats, twice_error
from invasion_core.pipeline.outlines.job import Job, refuse_unscored
from invasion_core.pipeline.outlines.parts import (
    Member,
    Part,
    PartFolder,
    PartStates,
    base_name,
    content_digest,
    digest,
)
from invasion_core.pipeline.outlines.summary import BatchSummary
from invasion_core.runtime.processes import run_tasks
from invasion_core.runtime.threads import Progress
from invasion_core.tables.frames import common_schema, conform
from invasion_core.values.wording import counted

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
    # An image's largest object cannot be found in a part of its file.
    plan.reading = replace(
        plan.reading, with_source=True, unit_values=sys.maxsize if job.rules.largest else PART_VALUES
    )
    job = replace(job, reading=plan.reading)
    # The device changes no result, so a campaign may move between machines.
    parameters = {key: value for key, value in job.parameters.items() if key != "device"}
    parameters |= {"format": FORMAT_VERSION}
    folder = PartFolder(absolute(target), parameters)
    summary, log = BatchSummary(target), ReadLog(plan.skipped)
    members = _members(plan, folder)
    with writing(target):
        folder.claim(overwrite)
        try:
            before = folder.survey(threads, read_rows=True)
            notes = _spare_the_irreplaceable(plan, job, members, before.whole)
            parts = _reconcile(folder, members, before.whole)
            _trace_moves(plan, folder, members, parts)
            tasks = _beside_edited_parts(_unfinished(plan, members, parts), folder, before)
            earlier = {member.key for part in parts for member in part.members}
            n_earlier = sum(part.n_rows for part in parts)
            if job.strict and log.skipped:
                raise log.first_error()
            n_tasks = max(len(tasks), 1)
            # A large text file is one part, and may be the only one.
            threads_each = max(threads // n_tasks, 1) if scheduler is None else 1
            edited = [folder.folder / name for name in sorted(before.edited)] if tasks else []
            orphans = find_orphans(edited, job.first_result, members)
            work = partial(write_part, job, folder, orphans, max(_SAMPLED_SCORES // n_tasks, 100), threads_each)
            processes = job.wants_processes([task.unit for task in tasks], target, threads)
            with run_tasks(work, tasks, scheduler=scheduler, threads=threads, processes=processes) as finished:
                for done, (_, (part_summary, part_log)) in enumerate(finished, 1):
                    summary.merge(part_summary)
                    log.merge(part_log)
                    if progress:
                        progress(done, len(tasks))
            after = folder.survey(threads, read_rows=bool(before.damaged)) if tasks else before
            if tasks:
                # An input that failed halfway loses its rows, unless an earlier run could still read it.
                failed = {name for name in log.skipped.keys() & members if members[name].key not in earlier}
                parts = _reconcile(folder, members, after.whole, failed)
            folder.harmonise(parts, job.first_result)
            folder.sweep()
        finally:
            folder.release_if_empty()
    for name, problem in sorted(after.damaged.items()):
        log.skipped[str(target / name)] = (
            f"{problem}. This run cannot make that part again, so it was left as it is. "
            "Restore it from a backup, or delete it and score its input again"
        )
    if (log.skipped or log.passed_over) and not (parts or after.edited):
        raise log.first_error()
    summary.n_parts, summary.skipped = len(parts) + len(after.edited), log.skipped
    summary.n_earlier = max(min(n_earlier, sum(part.n_rows for part in parts) - summary.n_outlines), 0)
    summary.n_earlier += sum(after.edited.values())
    summary.notes = [*plan.notes, *log.messages(job.reading, whole_run=not summary.n_earlier), *notes]
    summary.notes += _notes_on_other_inputs(members, earlier, parts)
    summary.notes += [
        f"{name} was damaged, and was made again" for name in sorted(before.damaged.keys() - after.damaged)
    ]
    summary.notes += [f"kept {name} as another program saved it" for name in sorted(after.edited)]
    return summary


def _notes_on_other_inputs(members: dict[str, Member], earlier: set[str], parts: Sequence[Part]) -> list[str]:
    """What became of the inputs with the keys `earlier` that this run was not given."""
    given = {member.key for member in members.values()}
    kept = {member.key: member.name for part in parts for member in part.members if member.key not in given}
    notes = []
    if moved := earlier - given - kept.keys():
        notes.append(f"replaced the scores of {counted(len(moved), 'input')} that had been moved or renamed")
    if kept:
        notes.append(
            f"the folder also holds the scores of {counted(len(kept), 'earlier input')}, "
            f"such as {min(kept.values())}; `overwrite=True` starts it again"
        )
    return notes


def _members(plan: Plan, folder: PartFolder) -> dict[str, Member]:
    """Each input by its name, with a stamp that changes whenever its rows would."""
    sheet = plan.reading.sheet
    shared = digest([str(plan.reading.label_schema), sheet and sheet.table.to_pydict(), PART_VALUES], 16)
    members = {}
    for source in plan.sources:
        stamps = [(folder.key_of(path), file_stamp(holding_file(path))) for path in source.all_images]
        image = [value for stamp in stamps for value in stamp] or None
        size, changed = source.file.stamp
        stamp = f"{size}-{changed}:{digest([image, shared], 16)}:{digest(source.labels, 8)}"
        members[source.name] = Member(folder.key_of(source.file.path), source.name, stamp, 0, 1)
    return members


def _spare_the_irreplaceable(plan: Plan, job: Job, members: dict[str, Member], parts: Sequence[Part]) -> list[str]:
    """Take out of the run each input that has changed and no longer reads, so that its earlier rows stay."""
    # A stamp starts with the file's own size and time of change.
    before = {member.key: member.stamp.partition(":")[0] for part in parts for member in part.members}
    changed = {name for name, member in members.items() if not member.stamp.startswith(before.get(member.key, ""))}
    trial, reader = ReadLog(plan.skipped), job.trial
    for unit in plan.units([source for source in plan.sources if source.name in changed], as_parts=True):
        deque(reader.tables(unit, trial), maxlen=0)
    spared = changed.intersection(plan.skipped)
    plan.sources = [source for source in plan.sources if source.name not in spared]
    for name in spared:
        del members[name]
    return [f"{name} can no longer be read, so its earlier scores were kept" for name in sorted(spared)]


def _beside_edited_parts(tasks: list[Task], folder: PartFolder, survey: PartStates) -> list[Task]:
    """The tasks that no edited part has done. Such a part is the user's, so its rows cannot make room for new ones."""
    if not survey.edited:
        return tasks
    names = {folder.file_name(task.members): task for task in tasks}
    edited = {base_name(name): name for name in survey.edited}
    left = [task for name, task in names.items() if name not in edited]
    pending = {label: member.name for task in left for member in task.members for label in (member.name, member.key)}
    for name in (name for base, name in edited.items() if base not in names):
        sources = folder.sources_in(name)
        if again := pending.keys() & {*sources, *(folder.key_of(Path(source)) for source in sources)}:
            raise twice_error(folder.folder / name, pending[min(again)])
    return left


def _reconcile(
    folder: PartFolder, members: dict[str, Member], parts: Sequence[Part], failed: Collection[str] = ()
) -> list[Part]:
    """Remove the rows of inputs that have changed, failed or been done again after a move, and those written twice."""
    stamps = {member.key: None if name in failed else member.stamp for name, member in members.items()}
    done = [member for part in parts for member in part.members if stamps.get(member.key) == member.stamp]
    moves = {(member.moved_from, member.content) for member in done}

    def is_current(member: Member) -> bool:
        if member.key in stamps:
            return stamps[member.key] == member.stamp
        return not ((member.key, member.content) in moves and folder.is_gone(member.key))

    seen: set[tuple[str, int]] = set()
    for part in parts:
        valid = [member for member in part.members if is_current(member) and (member.key, member.piece) not in seen]
        seen.update((member.key, member.piece) for member in valid)
        if valid != part.members:
            folder.keep_only(part, valid)
    return [part for part in parts if part.members]


def _trace_moves(plan: Plan, folder: PartFolder, members: dict[str, Member], parts: Sequence[Part]) -> None:
    """Pair new inputs, one to one, with earlier ones of the same content that no longer exist.

    Equal bytes alone do not make one input of two, so the labels or the time of change must agree as well.
    """
    known = {member.key: member for part in parts for member in part.members}
    gone: dict[str, list[Member]] = defaultdict(list)
    for key in sorted(known.keys() - {member.key for member in members.values()}):
        if folder.is_gone(key):
            gone[known[key].content].append(known[key])
    sizes = {old.stamp.partition("-")[0] for alike in gone.values() for old in alike}
    for source in plan.sources:
        new = members[source.name]
        if new.key in known or str(source.file.stamp[0]) not in sizes:
            continue
        with suppress(OSError):
            alike = gone[content_digest(source)]
            time, _, labels = new.stamp.split(":")
            if old := next((old for old in alike if {time, labels}.intersection(old.stamp.split(":"))), None):
                alike.remove(old)
                members[source.name] = new._replace(moved_from=old.key)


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


def write_part(
    job: Job, folder: PartFolder, orphans: Sequence[Orphans], most_kept: int, threads: int, task: Task
) -> tuple[BatchSummary, ReadLog]:
    """Read, score and write one part. This is all that a worker runs, and only counts go back."""
    unit, summary, log = task.unit, BatchSummary(folder.folder), ReadLog()
    folder.check_claim()
    results = job.judged(((unit, table) for table in job.tables(unit, log, threads)), summary.exclusions_used)
    tables = (table for _, table in results)
    head = list(islice(tables, 1 if unit.streamed else None))
    members = [
        member._replace(content=content_digest(source))
        for member, source in zip(task.members, unit.sources, strict=True)
        if member.name not in log.skipped
    ]
    if not head or not members:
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
        with table_writer(folder.folder / name, schema, parameters=folder.record(members, schema)) as write:
            for table in refusing_repeats(chain(head, tables), orphans):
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
