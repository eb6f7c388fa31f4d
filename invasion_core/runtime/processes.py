"""Running independent tasks on threads, on local processes, or on Dask."""

import gc
import logging
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import islice
from queue import SimpleQueue
from typing import Any, TypeVar

from invasion_core.errors import InvasionError, ParameterError, require
from invasion_core.runtime.threads import thread_count

logger = logging.getLogger(__name__)

Task = TypeVar("Task")
Result = TypeVar("Result")

_CONNECT_SECONDS = 5
_WATCH_SECONDS = 0.5
_AHEAD_PER_WORKER, _AHEAD_ON_A_CLUSTER = 2, 4096
_LOOPBACK = "127.0.0.1"


class ClusterError(InvasionError):
    """The scheduler cannot be reached, or the cluster lost a task for good."""


@contextmanager
def run_tasks(
    function: Callable[[Task], Result],
    tasks: Sequence[Task],
    *,
    scheduler: Any = None,
    threads: int | None = None,
    processes: bool = False,
) -> Iterator[Iterator[tuple[int, Result]]]:
    """Yield an iterator of `(index, result)` as tasks finish. Leaving the block cancels the rest.

    scheduler : None for this machine, or for Dask "local", an address or a `distributed.Client`
    processes : on this machine, use processes, for tasks that hold the GIL
    """
    workers = thread_count(threads)
    with ExitStack() as stack:
        if not tasks:
            yield iter(())
        elif scheduler is not None:
            yield stack.enter_context(_on_dask(function, tasks, scheduler, min(workers, len(tasks))))
        elif processes:
            pool = stack.enter_context(process_pool(workers))
            yield _as_finished(pool.submit, function, tasks, _AHEAD_PER_WORKER * workers)
        else:
            pool = ThreadPoolExecutor(workers)
            stack.callback(pool.shutdown, cancel_futures=True)
            yield _as_finished(pool.submit, function, tasks, _AHEAD_PER_WORKER * workers)


def _as_finished(
    submit: Callable[..., Any], function: Callable[[Task], Result], tasks: Sequence[Task], ahead: int
) -> Iterator[tuple[int, Result]]:
    waiting = enumerate(tasks)
    running: dict[int, Any] = {}
    finished: SimpleQueue[int] = SimpleQueue()
    for _ in tasks:
        for index, task in islice(waiting, ahead - len(running)):
            running[index] = submit(function, task)
            running[index].add_done_callback(lambda _, index=index: finished.put(index))
        index = finished.get()
        yield index, running.pop(index).result()


def may_fork() -> bool:
    """A fork spares each worker half a second of imports, but could inherit a lock that another thread holds."""
    return sys.platform == "linux" and threading.active_count() == 1


@contextmanager
def process_pool(workers: int) -> Iterator[Any]:
    # Unlike the standard library's pools, loky never runs the caller's script again.
    from loky import BrokenProcessPool, ProcessPoolExecutor
    from loky.backend import get_context

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*fork")
        context = get_context("fork" if may_fork() else "loky")
        pool = ProcessPoolExecutor(
            workers, context=context, initializer=_start_worker, initargs=(os.getpid(),), timeout=60
        )
        # The first task starts every worker, before the caller can start a thread.
        pool.submit(int)
    try:
        yield pool
    except BrokenProcessPool as error:
        raise InvasionError("a worker process died, perhaps for lack of memory; try fewer `threads`") from error
    finally:
        pool.shutdown(kill_workers=True)


def is_running(process: int) -> bool:
    """Whether a process of this number exists. One that we may not look at does."""
    try:
        if sys.platform == "win32":
            # There no signal is a mere question.
            import _winapi

            handle = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, process)
            state = _winapi.WaitForSingleObject(handle, 0)
            _winapi.CloseHandle(handle)
            return state == _winapi.WAIT_TIMEOUT
        os.kill(process, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True


def _end_with(parent: int) -> None:
    """A parent that is killed cannot stop its workers, which would wait for their next task for ever."""
    # On Windows an orphan keeps its parent's number.
    while is_running(parent) if sys.platform == "win32" else os.getppid() == parent:
        time.sleep(_WATCH_SECONDS)
    os._exit(1)


def _start_worker(parent: int) -> None:
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    # Ctrl-C reaches the whole process group, and the parent alone should answer it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    # A collection would walk, and so copy, all that the worker has inherited.
    gc.freeze()
    gc.set_threshold(100_000, 50, 100)
    # Once glibc has freed a block this large, it keeps smaller ones for the next task, which is spared the page faults.
    bytes(30 * 2**20)


@contextmanager
def _on_dask(
    function: Callable[[Task], Result], tasks: Sequence[Task], scheduler: Any, workers: int
) -> Iterator[Iterator[tuple[int, Result]]]:
    distributed = require("distributed", "dask")
    with ExitStack() as stack:
        if scheduler == "local":
            scheduler = stack.enter_context(local_cluster(workers)).scheduler_address
        client = scheduler if isinstance(scheduler, distributed.Client) else stack.enter_context(_connect(scheduler))
        if not client.nthreads():
            logger.warning("waiting for a worker to join %s", client.scheduler.address)
        futures = []

        def submit(function: Callable[[Task], Result], task: Task) -> Any:
            futures.append(client.submit(function, task, pure=False))
            return futures[-1]

        def cancel_the_rest() -> None:
            if client.status == "running":
                client.cancel([future for future in futures if not future.done()])

        stack.callback(cancel_the_rest)
        try:
            yield _as_finished(submit, function, tasks, _AHEAD_ON_A_CLUSTER)
        except distributed.KilledWorker as error:
            raise ClusterError("workers kept dying on one task; see their logs") from error
        except (CancelledError, distributed.comm.CommClosedError) as error:
            raise ClusterError("the connection to the scheduler was lost") from error


@contextmanager
def local_cluster(workers: int) -> Iterator[Any]:
    """A Dask cluster of single-threaded workers, in which every listening socket is on loopback."""
    distributed = require("distributed", "dask")
    # Dask's own way to start a worker runs the caller's script again. Importing loky adds one that does not.
    import loky  # noqa: F401

    with require("dask", "dask").config.set({"distributed.worker.multiprocessing-method": "loky"}):
        # Off the main thread, since a cluster that Ctrl-C has stopped halfway cannot be closed.
        with ThreadPoolExecutor(1) as pool:
            starting = pool.submit(_start_cluster, distributed, workers)
            try:
                cluster = starting.result()
            except KeyboardInterrupt:
                if not starting.exception():
                    starting.result().close()
                raise
        with cluster:
            yield cluster


def _start_cluster(distributed: Any, workers: int) -> Any:
    if sys.platform != "win32":
        # Workers inherit this thread's mask, and so leave Ctrl-C to the client. A tracker's start would clear it.
        from multiprocessing import resource_tracker

        from loky.backend import resource_tracker as loky_tracker

        resource_tracker.ensure_running()
        loky_tracker.ensure_running()
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host=_LOOPBACK,
        dashboard_address=f"{_LOOPBACK}:0",
        worker_dashboard_address=f"{_LOOPBACK}:0",
        scheduler_kwargs={"dashboard": False},
        silence_logs=logging.CRITICAL,
    )


def _connect(address: object) -> Any:
    distributed = require("distributed", "dask")
    try:
        distributed.comm.get_address_host_port(address, strict=False)
    except (ValueError, TypeError) as error:
        raise ParameterError(f"the scheduler must be 'local' or like tcp://HOST:8786, not {address!r}") from error
    try:
        return distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except OSError as error:
        raise ClusterError(f"no Dask scheduler answered at {address} within {_CONNECT_SECONDS} seconds") from error
