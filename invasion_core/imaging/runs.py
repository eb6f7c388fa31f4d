"""An image as runs of equal pixels: the only step of tracing that looks at every pixel."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from invasion_core.errors import InputError
from invasion_core.runtime.bits import trailing_zeros
from invasion_core.runtime.jit import frozen, lean_kernel

MAX_RUNS = 200_000_000
BAND_PIXELS = 2**20

# Multiplying by it gathers the lowest bit of each byte of a word in its highest byte.
_GATHER = np.uint64(0x0102040810204080)


class Runs(NamedTuple):
    """Row r has the runs from `rows[r]` to `rows[r + 1]`. The last is an empty one that starts at the width."""

    rows: NDArray[np.int64]
    starts: NDArray[np.int32]
    values: NDArray[Any]
    width: int

    @property
    def height(self) -> int:
        return len(self.rows) - 1

    @property
    def ends_of_rows(self) -> NDArray[np.int64]:
        """The empty runs. Each repeats the value before it."""
        return self.rows[1:] - 1

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.starts, append=0).clip(min=0)

    def count_pixels(self, chosen: NDArray[np.bool_]) -> int:
        """The total length of the runs for which `chosen` is true."""
        return _total_length(self.starts, chosen)

    def band(self, n_runs: int) -> "Runs":
        """The rows that hold the middle `n_runs` runs."""
        top, bottom = np.searchsorted(self.rows, [(len(self.starts) + side * n_runs) // 2 for side in (-1, 1)])
        return self._between(max(top - 1, 0), bottom)

    def bands(self, n_runs: int) -> Iterator["Runs"]:
        """All rows, in bands of about `n_runs` runs."""
        cuts = self.rows.searchsorted([*range(0, len(self.starts), n_runs), len(self.starts)])
        return (self._between(top, bottom) for top, bottom in pairwise(cuts.tolist()) if top < bottom)

    def _between(self, top: int, bottom: int) -> "Runs":
        rows = self.rows[top : bottom + 1]
        return Runs(rows - rows[0], self.starts[rows[0] : rows[-1]], self.values[rows[0] : rows[-1]], self.width)

    def pixels(self) -> Iterator[NDArray[Any]]:
        """The image again, a band of rows at a time."""
        step = max(BAND_PIXELS // self.width, 1)
        for top in range(0, len(self.rows) - 1, step):
            own = slice(*self.rows[top : top + step + 1][[0, -1]])
            yield np.repeat(self.values[own], np.diff(self.starts[own], append=0).clip(min=0)).reshape(-1, self.width)


def stack_bands(bands: Sequence[Runs]) -> Runs:
    """The runs of a plane, from those of its bands of rows."""
    firsts = np.cumsum([0] + [len(band.starts) for band in bands])
    check_run_count(int(firsts[-1]))
    rows = [band.rows[:-1] + first for band, first in zip(bands, firsts, strict=False)]
    starts = np.concatenate([band.starts for band in bands])
    values = np.concatenate([band.values for band in bands])
    return Runs(np.concatenate([*rows, firsts[-1:]]), starts, values, bands[0].width)


def side_by_side(blocks: Sequence[Runs]) -> Runs:
    """The runs of a band, from those of its blocks from left to right."""
    lefts = np.cumsum([0] + [block.width for block in blocks])
    firsts = np.cumsum([0] + [len(block.starts) for block in blocks])
    block_rows = np.stack([block.rows + first for block, first in zip(blocks, firsts, strict=False)], axis=1)
    block_starts = np.concatenate([block.starts for block in blocks])
    block_values = np.concatenate([block.values for block in blocks])
    block_bits = block_values.view(f"u{block_values.itemsize}")
    rows, starts, bits = np.empty_like(blocks[0].rows), np.empty_like(block_starts), np.empty_like(block_bits)
    count = _join_rows(block_rows, block_starts, block_bits, lefts, rows, starts, bits)
    return Runs(rows, starts[:count], bits[:count].view(block_values.dtype), int(lefts[-1]))


def check_run_count(count: int) -> None:
    if count > MAX_RUNS:
        raise InputError(f"the mask has {count:,} runs of equal pixels in one plane; the limit is {MAX_RUNS:,}")


def encode(plane: NDArray[Any]) -> Runs:
    """Encode a 2-D array that has at least one pixel."""
    native = plane.dtype.newbyteorder("=")
    # Equal bits are equal values, so one kernel serves every type of a size.
    bits = frozen(plane, native).view(f"u{native.itemsize}")
    height, width = bits.shape
    if width >= 2**31:
        raise InputError(f"the mask is {width:,} pixels wide; the limit is {2**31 - 1:,}")
    rows, words = np.empty(height + 1, np.int64), np.zeros(width // 64 * 8 + 8, np.uint64)
    # A first guess that holds the runs of most masks spares a pass to count them.
    room = min(bits.size // 8 + 2 * height, MAX_RUNS)
    while True:
        starts, values = np.empty(room, np.int32), np.empty(room, bits.dtype)
        count = _fill_runs(bits, words.view(np.uint8), words, rows, starts, values)
        if count <= room:
            return Runs(rows, starts[:count], values[:count].view(native), width)
        check_run_count(count)
        room = count


@lean_kernel
def _fill_runs(
    bits: NDArray[Any],
    changed: NDArray[np.uint8],
    words: NDArray[np.uint64],
    rows: NDArray[np.int64],
    starts: NDArray[np.int32],
    values: NDArray[Any],
) -> int:
    """Count the runs, and write those that fit. Through `words`, a view of `changed`, 64 pixels pass at once."""
    height, width = bits.shape
    run = rows[0] = 0
    for y in range(height):
        left, right = bits[y, :-1], bits[y, 1:]
        n_changes = np.int32(0)
        for x in range(len(left)):
            changed[x] = differs = left[x] != right[x]
            n_changes = np.int32(n_changes + differs)
        if run + n_changes + 2 > len(starts):
            run += int(n_changes) + 2
            continue
        starts[run], values[run] = 0, bits[y, 0]
        run += 1
        for index in range(len(words) // 8 if n_changes else 0):
            word = np.uint64(0)
            for byte in range(8):
                word |= words[8 * index + byte] * _GATHER >> np.uint64(56) << np.uint64(8 * byte)
            while word:
                change = 64 * index + trailing_zeros(word)
                starts[run], values[run] = change + 1, right[change]
                run += 1
                word &= word - np.uint64(1)
        starts[run], values[run] = width, values[run - 1]
        run += 1
        rows[y + 1] = run
    return run


@lean_kernel
def _join_rows(
    block_rows: NDArray[np.int64],
    block_starts: NDArray[np.int32],
    block_bits: NDArray[Any],
    lefts: NDArray[np.int64],
    rows: NDArray[np.int64],
    starts: NDArray[np.int32],
    bits: NDArray[Any],
) -> int:
    """Write the band's runs and count them. In row y, those of a block start at `block_rows[y, block]`."""
    run = rows[0] = 0
    for y in range(len(rows) - 1):
        for block in range(len(lefts) - 1):
            first, empty = block_rows[y, block], block_rows[y + 1, block] - 1
            goes_on = block > 0 and block_bits[first] == bits[run - 1]
            for own in range(first + goes_on, empty):
                starts[run], bits[run] = block_starts[own] + lefts[block], block_bits[own]
                run += 1
        starts[run], bits[run] = lefts[-1], bits[run - 1]
        run += 1
        rows[y + 1] = run
    return run


@lean_kernel
def _total_length(starts: NDArray[np.int32], chosen: NDArray[np.bool_]) -> int:
    total, stops = 0, starts[1:]
    for run in range(len(stops)):
        total += max(stops[run] - starts[run], 0) * chosen[run]
    return total
