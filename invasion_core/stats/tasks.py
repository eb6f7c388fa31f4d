"""Equal tasks on threads, with progress."""

import threading
from collections.abc import Callable, Sequence

from invasion_core.threads import Item, Progress, Result, thread_map


def run_tasks(
    function: Callable[[Item], Result], items: Sequence[Item], threads: int | None, progress: Progress | None
) -> list[Result]:
    """`thread_map`, which tells `progress` the count of finished tasks from one thread at a time."""
    done, lock = 0, threading.Lock()

    def run(item: Item) -> Result:
        nonlocal done
        result = function(item)
        if progress:
            with lock:
                done += 1
                progress(done, len(items))
        return result

    return thread_map(run, items, threads)
