"""Running independent tasks on threads, on local processes, or on Dask."""

import logging
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import islice
from queue import SimpleQueue
from typing import Any, TypeVar

from invasion_core.errors import InvasionError, ParameterError, require
from invasion_core.io.outlines.workers import process_pool
from invasion_core.runtime.threads import thread_count

logger = logging.getLogger(__name__)

Task = TypeVar("Task")
Result = TypeVar("Result")

_CONNECT_SECONDS = 5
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
        else:
            pool = stack.enter_context(process_pool(workers) if processes else ThreadPoolExecutor(workers))
            if not processes:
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

        stack.callback(lambda: client.status == "running" and client.cancel([f for f in futures if not f.done()]))
        try:
            yield _as_finished(submit, function, tasks, _AHEAD_ON_A_CLUSTER)
        except distributed.KilledWorker as error:
            raise ClusterError("workers kept dying on one task; see their logs") from error
        except (CancelledError, distributed.comm.CommClosedError) as error:
            raise ClusterError("the connection to the scheduler was lost") from error


def local_cluster(workers: int) -> Any:
    """A Dask cluster of single-threaded workers, in which every listening socket is on loopback."""
    # Off the main thread, since a cluster that Ctrl-C has stopped halfway cannot be closed.
    with ThreadPoolExecutor(1) as pool:
        starting = pool.submit(_start_cluster, require("distributed", "dask"), workers)
        try:
            return starting.result()
        except KeyboardInterrupt:
            if not starting.exception():
                starting.result().close()
            raise


def _start_cluster(distributed: Any, workers: int) -> Any:
    if sys.platform != "win32":
        # Workers inherit this thread's mask, and so leave Ctrl-C to the client. The tracker's start would clear it.
        from multiprocessing import resource_tracker

        resource_tracker.ensure_running()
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
