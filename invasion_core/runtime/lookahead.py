"""Working on the blocks of a stream on several threads, in order and in flat memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_BYTES_IN_HAND, _SMALLEST_BLOCK, _LARGEST_BLOCK = 2**25, 2**21, 2**23


def block_bytes(threads: int) -> int:
    """Large blocks spend less time in Python, but each thread holds one."""
    return min(max(_BYTES_IN_HAND // threads, _SMALLEST_BLOCK), _LARGEST_BLOCK)


def map_ahead(function: Callable[[Item], Result], items: Iterable[Item], threads: int) -> Iterator[Result]:
    """`map`, which takes only one item more than it has threads."""
    if threads == 1:
        yield from map(function, items)
        return
    waiting: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
