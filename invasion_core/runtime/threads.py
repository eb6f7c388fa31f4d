"""Plain Python threads over kernels that release the GIL.

Numba's own thread pools abort under concurrent callers or kill forked children. These threads live for
one call, so there is no shared state for either to break.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from typing import Generic, TypeVar

from invasion_core.errors import whole_number

Item = TypeVar("Item")
Result = TypeVar("Result")

Progress = Callable[[int, int | None], None]
"""Told how much of a long job is done, and the total where that is known."""


def thread_count(threads: int | None = None) -> int:
    """`threads` if given, or else the number of cores that this process may use."""
    if threads is not None:
        return whole_number("threads", threads, 1, 4096)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def slices(count: int, size: int) -> list[slice]:
    """Pieces of work that do not depend on the number of threads, so that no sum does."""
    size = max(size, 1)
    return [slice(start, start + size) for start in range(0, count, size)]


def thread_map(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    threads: int | None = None,
    progress: Progress | None = None,
) -> list[Result]:
    """Map in order, telling `progress` from one thread at a time. An error or Ctrl-C cancels what has not started."""
    results: dict[int, Result] = {}
    errors: dict[int, BaseException] = {}
    positions, finished = count(), count(1)
    stopped, telling = threading.Event(), threading.Lock()

    def work() -> None:
        index = -1
        try:
            while not stopped.is_set() and (index := next(positions)) < len(items):
                results[index] = function(items[index])
                if progress:
                    with telling:
                        progress(next(finished), len(items))
        except BaseException as error:
            stopped.set()
            errors[index] = error

    # The caller works too, which spares short jobs the wait for a thread to start and to report back.
    others = [threading.Thread(target=work) for _ in range(min(thread_count(threads), len(items)) - 1)]
    try:
        for thread in others:
            thread.start()
        work()
    finally:
        stopped.set()
        for thread in filter(threading.Thread.is_alive, others):
            thread.join()
    if errors:
        raise errors[min(errors)]
    return [results[index] for index in range(len(items))]


def ordered_chain(
    streams: Sequence[Callable[[], Iterable[Item]]], threads: int, size: Callable[[Item], int], budget: int
) -> Generator[Item, None, None]:
    """Run streams on threads and yield their items as if the streams had run one after another.

    Threads work ahead of the caller until the `size`s of the waiting items add up to `budget`.
    Close the generator to stop them.
    """
    chain = _Chain(streams, size, budget)
    with ThreadPoolExecutor(threads) as pool:
        try:
            for index in range(len(streams)):
                pool.submit(chain.produce, index)
            yield from chain.consume()
        finally:
            chain.stop()


class _Chain(Generic[Item]):
    def __init__(
        self, streams: Sequence[Callable[[], Iterable[Item]]], size: Callable[[Item], int], budget: int
    ) -> None:
        self._streams, self._size, self._room = streams, size, budget
        self._waiting: dict[int, deque[tuple[Item, int]]] = {}
        self._endings: dict[int, BaseException | None] = {}
        self._head = 0
        self._stopped = False
        self._changed = threading.Condition()

    def _wait_for_room(self, index: int) -> bool:
        # The stream that the caller is waiting on must always be able to go on.
        with self._changed:
            self._changed.wait_for(
                lambda: self._stopped or self._room > 0 or (index == self._head and not self._waiting.get(index))
            )
            return not self._stopped

    def produce(self, index: int) -> None:
        ending = None
        try:
            items = self._streams[index]() if self._wait_for_room(index) else ()
            for item in items:
                size = self._size(item)
                with self._changed:
                    self._waiting.setdefault(index, deque()).append((item, size))
                    self._room -= size
                    self._changed.notify_all()
                if not self._wait_for_room(index):
                    break
        except BaseException as error:
            ending = error
        with self._changed:
            self._endings[index] = ending
            self._changed.notify_all()

    def consume(self) -> Generator[Item, None, None]:
        while self._head < len(self._streams):
            with self._changed:
                self._changed.wait_for(lambda: self._waiting.get(self._head) or self._head in self._endings)
                self._changed.notify_all()
                if not self._waiting.get(self._head):
                    self._waiting.pop(self._head, None)
                    if ending := self._endings.pop(self._head):
                        raise ending
                    self._head += 1
                    continue
                item, size = self._waiting[self._head].popleft()
                self._room += size
            yield item

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify_all()
