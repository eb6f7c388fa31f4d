"""Features in blocks of eight: (blocks, rows, 8), so that one vector holds an organoid's values of eight features.

Arithmetic on blocks costs the same whatever the sizes of the groups. Ranking takes most of the time.
A lone feature is a block of (rows, 1). A vector then runs on into the next rows, whose results are not used.
"""

import math
import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

from invasion_core.runtime import simd
from invasion_core.runtime.jit import aligned_zeros, exact_kernel, frozen, inline, lean_kernel
from invasion_core.runtime.simd import WIDTH
from invasion_core.stats.observations import Floats, Indices

_SHORT_KEY_ROWS = 2**13
_SPREAD_SAMPLE = 64
_MAGNITUDE = 2**63 - 1
_MOVES_PER_ROW = 8


class Scratch(threading.local):
    """Arrays by name, each thread's own. Fresh pages for every few features would cost more than the arithmetic."""

    def __init__(self) -> None:
        self._arrays: dict[str, Floats] = {}

    def get(self, name: str, *shape: int) -> Floats:
        count = math.prod(shape)
        if name not in self._arrays or len(self._arrays[name]) < count + WIDTH:
            self._arrays[name] = aligned_zeros(count + WIDTH)
        return self._arrays[name][:count].reshape(shape)


def normalised_ranks(values: Floats) -> Floats:
    """(average rank - 0.5) / n."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return ((np.cumsum(counts) - counts / 2) / len(values))[inverse]


def to_blocks(values: Floats, rank: bool, scratch: Scratch) -> Floats:
    """From (features, rows): normalised ranks, or distances from the first row. A missing value spoils its feature."""
    n_features, n_rows = values.shape
    lanes = 1 if n_features == 1 else WIDTH
    blocks = scratch.get("blocks", -(-n_features // WIDTH), n_rows, lanes)
    values = frozen(values)
    if not rank:
        _interleave(values, blocks)
        return blocks
    # A key is a rough value followed by its row. Sorting those takes a fraction of the time of an argsort.
    kind = np.uint32 if n_rows <= _SHORT_KEY_ROWS else np.uint64
    keys = scratch.get("keys", values.size).view(kind)[: values.size].reshape(values.shape)
    row_bits = (n_rows - 1).bit_length()
    finite = np.empty(n_features, np.bool_)
    _make_keys(values, row_bits, keys, finite)
    keys.sort(axis=1)
    ranks = scratch.get("ranks", lanes * n_rows).view(np.int32)[: lanes * n_rows].reshape(lanes, n_rows)
    unranked, close = ~finite, scratch.get("close", n_rows // 4 + 1).view(np.int64)
    _place_ranks(values, keys, np.uint64(2**row_bits - 1), ranks, close, blocks.reshape(len(blocks), -1), unranked)
    for feature in np.flatnonzero(unranked):
        blocks[feature // WIDTH, :, feature % WIDTH] = normalised_ranks(values[feature]) if finite[feature] else np.nan
    return blocks


def by_feature(blocks: Floats) -> Floats:
    """The reverse of `to_blocks`, with the last block's spare lanes as further features."""
    return blocks.transpose(0, 2, 1).reshape(-1, blocks.shape[1])


@lean_kernel
def _interleave(values: Floats, blocks: Floats) -> None:
    for feature in range(len(values)):
        for row in range(values.shape[1]):
            blocks[feature // WIDTH, row, feature % WIDTH] = values[feature, row] - values[feature, 0]


@inline
def _ordered(bits: Any) -> int:
    """A float's bits as an integer that sorts as the float does, or the reverse."""
    return bits ^ ((bits >> 63) & _MAGNITUDE)


@exact_kernel
def _make_keys(values: Floats, row_bits: int, keys: NDArray[Any], finite: NDArray[np.bool_]) -> None:
    count = values.shape[1]
    limit = (2**62 if keys.itemsize == 8 else 2**32) >> row_bits
    for feature in range(len(values)):
        own, own_keys = values[feature], keys[feature]
        # Among integers the search vectorises, and a NaN is an extreme.
        lowest, highest = _MAGNITUDE, -_MAGNITUDE
        for row in range(count):
            bits = _ordered(np.float64(own[row]).view(np.int64))
            lowest, highest = min(lowest, bits), max(highest, bits)
        low, high = np.int64(_ordered(lowest)).view(np.float64), np.int64(_ordered(highest)).view(np.float64)
        finite[feature] = math.isfinite(low) and math.isfinite(high)
        # The bits of a positive float rise as its logarithm. The lift suits that curve to skewed and symmetric data.
        lift = abs(high - low) / 2**16
        for row in range(0, count, count // _SPREAD_SAMPLE + 1):
            lift += abs(own[row] - low) / (2 * _SPREAD_SAMPLE)
        first, shift = np.float64(lift).view(np.int64), 0
        while finite[feature] and (np.float64(high - low + lift).view(np.int64) - first) >> shift >= limit:
            shift += 1
        for row in range(count):
            own_keys[row] = (np.float64(own[row] - low + lift).view(np.int64) - first) >> shift << row_bits | row


@lean_kernel
def _place_ranks(
    values: Floats,
    keys: NDArray[Any],
    row_mask: np.uint64,
    ranks: NDArray[np.int32],
    close: Indices,
    blocks: Floats,
    unranked: NDArray[np.bool_],
) -> None:
    """Ranks are scattered into a small array, which stays in the cache, and then copied into their block in order."""
    count = keys.shape[1]
    half_step = 0.5 / count
    for feature in range(len(values)):
        if not unranked[feature]:
            unranked[feature] = not _rank(values[feature], keys[feature], row_mask, ranks[feature % WIDTH], close)
        block = blocks[feature // WIDTH]
        if len(ranks) == 1:
            for row in range(count):
                block[row] = ranks[0, row] * half_step
        elif feature % WIDTH == WIDTH - 1 or feature == len(values) - 1:
            for row in range(count):
                for lane in range(WIDTH):
                    block[WIDTH * row + lane] = ranks[lane, row] * half_step


@inline
def _rank(values: Floats, keys: NDArray[Any], row_mask: np.uint64, ranks: NDArray[np.int32], close: Indices) -> bool:
    """Twice each average rank, less 1. Gives up if too many different values share a rough one."""
    count, n_close = len(keys), 0
    # First as if no two keys were close, noting without a branch the fours in which some are.
    for four in range((count - 1) >> 2):
        a, b, c, d = keys[4 * four], keys[4 * four + 1], keys[4 * four + 2], keys[4 * four + 3]
        close[np.uint64(n_close)] = 4 * four
        n_close += min(a ^ b, b ^ c, c ^ d, d ^ keys[4 * four + 4]) <= row_mask
        ranks[a & row_mask], ranks[b & row_mask] = 8 * four + 1, 8 * four + 3
        ranks[c & row_mask], ranks[d & row_mask] = 8 * four + 5, 8 * four + 7
        # The values are about to be needed wherever keys are close.
        simd.prefetch(values, 4 * four)
    close[n_close] = (count - 1) & ~3
    for index in range(close[n_close], count):
        ranks[keys[index] & row_mask] = 2 * index + 1
    start, moves = 0, _MOVES_PER_ROW * count
    for place in range(n_close + 1):
        start = max(start, close[place])
        while start < min(close[place] + 4, count - 1):
            key, stop, tied = keys[np.uint64(start)], start + 1, True
            while stop < count and key ^ keys[np.uint64(stop)] <= row_mask:
                tied &= values[keys[np.uint64(stop)] & row_mask] == values[key & row_mask]
                stop += 1
            if stop == start + 1:
                start = stop
            elif not tied:
                moves = _sort_exactly(values, keys[start:stop], row_mask, moves)
                if moves < 0:
                    return False
            while start < stop:
                value, end = values[keys[np.uint64(start)] & row_mask], stop if tied else start + 1
                while end < stop and values[keys[np.uint64(end)] & row_mask] == value:
                    end += 1
                for index in range(start, end):
                    ranks[keys[np.uint64(index)] & row_mask] = start + end
                start = end
    return True


@inline
def _sort_exactly(values: Floats, keys: NDArray[Any], row_mask: np.uint64, moves: int) -> int:
    """An insertion sort, which gives up when it runs out of moves. Returns those that are left."""
    for index in range(1, len(keys)):
        key, place = keys[index], index
        while place and values[keys[place - 1] & row_mask] > values[key & row_mask]:
            keys[place] = keys[place - 1]
            place -= 1
        keys[place] = key
        moves -= index - place
        if moves < 0:
            break
    return moves
