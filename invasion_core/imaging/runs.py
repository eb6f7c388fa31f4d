"""An image as runs of equal pixels: the only step of tracing that looks at every pixel."""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from invasion_core.errors import InputError
from invasion_core.jit import frozen, lean_kernel

MAX_RUNS = 200_000_000


class Runs(NamedTuple):
    """Row r has the runs from `rows[r]` to `rows[r + 1]`. The last is an empty one that starts at the width."""

    rows: NDArray[np.int64]
    starts: NDArray[np.int32]
    values: NDArray[Any]
    width: int

    @property
    def ends_of_rows(self) -> NDArray[np.int64]:
        """The empty runs. Each repeats the value before it."""
        return self.rows[1:] - 1

    def band(self, n_runs: int) -> "Runs":
        """The rows that hold the middle `n_runs` runs."""
        top, bottom = np.searchsorted(self.rows, [(len(self.starts) + side * n_runs) // 2 for side in (-1, 1)])
        rows = self.rows[max(top - 1, 0) : bottom + 1]
        return Runs(rows - rows[0], self.starts[rows[0] : rows[-1]], self.values[rows[0] : rows[-1]], self.width)


def encode(plane: NDArray[Any]) -> Runs:
    """Encode a 2-D array that has at least one pixel."""
    native = plane.dtype.newbyteorder("=")
    # Equal bits are equal values, so one kernel serves every type of a size.
    bits = frozen(plane, native).view(f"u{native.itemsize}")
    height, width = bits.shape
    if width >= 2**31:
        raise InputError(f"the mask is {width:,} pixels wide; the limit is {2**31 - 1:,}")
    count = _count_changes(bits) + 2 * height
    if count > MAX_RUNS:
        raise InputError(f"the mask has {count:,} runs of equal pixels in one plane; the limit is {MAX_RUNS:,}")
    rows, starts, values = np.empty(height + 1, np.int64), np.empty(count, np.int32), np.empty(count, bits.dtype)
    words = np.zeros(width // 8 + 1, np.uint64)
    _fill_runs(bits, words.view(np.uint8), words, rows, starts, values)
    return Runs(rows, starts, values.view(native), width)


@lean_kernel
def _count_changes(bits: NDArray[Any]) -> int:
    count = 0
    for y in range(len(bits)):
        left, right = bits[y, :-1], bits[y, 1:]
        in_row = np.int32(0)
        for x in range(len(left)):
            in_row = np.int32(in_row + (left[x] != right[x]))
        count += int(in_row)
    return count


@lean_kernel
def _fill_runs(
    bits: NDArray[Any],
    changed: NDArray[np.uint8],
    words: NDArray[np.uint64],
    rows: NDArray[np.int64],
    starts: NDArray[np.int32],
    values: NDArray[Any],
) -> None:
    """`words` is a view of `changed`, through which eight unchanged pixels are skipped at once."""
    height, width = bits.shape
    run = rows[0] = 0
    for y in range(height):
        left, right = bits[y, :-1], bits[y, 1:]
        for x in range(len(left)):
            changed[x] = left[x] != right[x]
        starts[run], values[run] = 0, bits[y, 0]
        run += 1
        # Stay within the count, even if another thread has written to the image since.
        room = len(starts) - 2 * (height - y) + 1
        for index in range(len(words)):
            word = words[index]
            while word and run < room:
                change = 8 * index + (np.int64(trailing_zeros(word)) >> 3)
                starts[run], values[run] = change + 1, right[change]
                run += 1
                word &= word - np.uint64(1)
        starts[run], values[run] = width, values[run - 1]
        run += 1
        rows[y + 1] = run
