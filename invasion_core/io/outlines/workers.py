"""Working through the units of a run in order, on threads or on local processes."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, nullcontext
from functools import partial
from typing import Any, TypeVar

import pyarrow as pa

from invasion_core.contours import Contours
from invasion_core.io.location import RemotePath
from invasion_core.io.outlines.plan import Unit
from invasion_core.io.outlines.units import ReadLog, verify_files
from invasion_core.runtime.processes import may_fork, process_pool
from invasion_core.runtime.threads import ordered_chain

Piece = TypeVar("Piece", Contours, pa.Table)

# Parsing that holds the GIL repays processes from about so many ROI files on, if they are forked and if not.
_FILES_FOR_PROCESSES, _FILES_WITHOUT_FORK = 4_000, 16_000


def in_order(
    work: Callable[..., Iterable[Piece]],
    units: Sequence[Unit],
    log: ReadLog,
    threads: int,
    processes: bool,
    bytes_ahead: int = 2**27,
) -> Generator[tuple[Unit, Piece], None, None]:
    """The pieces of `work(unit, log=, threads=)`, from workers that run ahead. Close the generator to stop them."""
    if len(units) == 1 and units[0].is_small:
        yield from ((units[0], piece) for piece in work(units[0], log=log, threads=threads))
        return
    if processes and len(sources := units[0].sources) > 1:
        # Forked workers then inherit the imports and kernels that the first file has loaded.
        yield from in_order(work, [Unit(sources[:1])], log, 1, False)
        units = [Unit(sources[1:]), *units[1:]]

    def stream(unit: Unit, pool: Any) -> Iterator[tuple[Unit, Any]]:
        if pool and _suits_a_process(unit):
            pieces, own_log = pool.submit(_collect, work, unit).result()
        else:
            own_log = ReadLog()
            pieces = work(unit, log=own_log, threads=max(threads // len(units), 1))
        yield from ((unit, piece) for piece in pieces)
        yield unit, own_log

    readers = _reader_count(units, threads, processes)
    with process_pool(threads) if processes else nullcontext() as pool:
        streams = [partial(stream, unit, pool) for unit in units]
        with closing(ordered_chain(streams, readers, lambda item: n_bytes(item[1]), bytes_ahead)) as items:
            for unit, item in items:
                if isinstance(item, ReadLog):
                    log.merge(item)
                else:
                    yield unit, item
    verify_files(units, log)


def _suits_a_process(unit: Unit) -> bool:
    """Readers that stream let other threads run, and a process would hand back all their pieces at once."""
    return not (unit.streamed or unit.sources[0].is_parquet)


def _reader_count(units: Sequence[Unit], threads: int, processes: bool) -> int:
    if processes:
        # Each process needs its next unit in hand, and a thread to wait for it.
        return 2 * threads
    # Threads that read ROI files only take turns, and slowly.
    return 1 if all(unit.sources[0].weight == 1 for unit in units) else threads


def _collect(work: Callable[..., Iterable[Piece]], unit: Unit) -> tuple[list[Piece], ReadLog]:
    log = ReadLog()
    return list(work(unit, log=log)), log


def n_bytes(item: Contours | pa.Table | ReadLog) -> int:
    if isinstance(item, Contours):
        return item.x.nbytes + item.y.nbytes + item.offsets.nbytes
    return 0 if isinstance(item, ReadLog) else int(item.get_total_buffer_size())


def repays_processes(units: Sequence[Unit], threads: int) -> bool:
    sources = [source for unit in units if _suits_a_process(unit) for source in unit.sources]
    weights = [source.weight for source in sources]
    enough = _FILES_FOR_PROCESSES if may_fork() else _FILES_WITHOUT_FORK
    if threads == 1 or sum(weights) - max(weights, default=0) < enough:
        return False
    from multiprocessing import current_process

    # A client of object storage does not survive a fork, and a worker of the caller's own pool can have no children.
    places = {type(place) for source in sources for place in (source.file.place, source.image)}
    return RemotePath not in places and not current_process().daemon
