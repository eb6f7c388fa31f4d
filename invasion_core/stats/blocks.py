"""Features in blocks of eight: (blocks, rows, 8), so that one vector holds an organoid's values of eight features.

Arithmetic on blocks costs the same whatever the sizes of the groups. Ranking takes most of the time.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from invasion_core.jit import aligned_zeros, frozen, lean_kernel
from invasion_core.jit.simd import WIDTH
from invasion_core.stats.observations import Floats, Indices

_MAGNITUDE = 2**63 - 1


class Scratch:
    """One thread's arrays by name. Fresh pages for every few features would cost more than the arithmetic."""

    def __init__(self) -> None:
        self._arrays: dict[str, Floats] = {}

    def get(self, name: str, *shape: int) -> Floats:
        count = math.prod(shape)
        if name not in self._arrays or len(self._arrays[name]) < count:
            self._arrays[name] = aligned_zeros(count)
        return self._arrays[name][:count].reshape(shape)


def normalised_ranks(values: Floats) -> Floats:
    """(average rank - 0.5) / n."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return ((np.cumsum(counts) - counts / 2) / len(values))[inverse]


def to_blocks(values: Floats, rows: Indices, rank: bool, scratch: Scratch) -> Floats:
    """From (features, rows). Only `rows` are filled: with their normalised ranks, or their distance from the first."""
    n_features, n_rows = values.shape
    blocks = scratch.get("blocks", -(-n_features // WIDTH), n_rows, WIDTH)
    values = frozen(values)
    if not rank:
        _interleave(values, rows, blocks)
        return blocks
    # A key is a value with its row in place of the last bits, since sorting takes a fraction of an argsort's time.
    row_mask = 2 ** n_rows.bit_length() - 1
    keys = scratch.get("keys", n_features, len(rows)).view(np.int64)
    _make_keys(values, rows, row_mask, keys)
    keys.sort(axis=1)
    unsure = np.zeros(n_features, np.bool_)
    _place_ranks(values, keys, row_mask, blocks, unsure)
    for feature in np.flatnonzero(unsure):
        blocks[feature // WIDTH, rows, feature % WIDTH] = normalised_ranks(values[feature, rows])
    return blocks


def by_feature(blocks: Floats) -> Floats:
    """The reverse of `to_blocks`, with the last block's spare lanes as further features."""
    return blocks.transpose(0, 2, 1).reshape(-1, blocks.shape[1])


@lean_kernel
def _interleave(values: Floats, rows: Indices, blocks: Floats) -> None:
    for feature in range(len(values)):
        own, block, lane = values[feature], blocks[feature // WIDTH], feature % WIDTH
        first = own[rows[0]]
        for index in range(len(rows)):
            row = np.uint64(rows[index])
            block[row, lane] = own[row] - first


@lean_kernel
def _make_keys(values: Floats, rows: Indices, row_mask: int, keys: Indices) -> None:
    for feature in range(len(values)):
        own, own_keys = values[feature], keys[feature]
        for index in range(len(rows)):
            row = rows[index]
            # Adding zero makes -0.0 equal to 0.0, and flipping a negative's bits orders integers as the floats.
            bits: Any = np.float64(own[np.uint64(row)] + 0.0).view(np.int64)
            own_keys[index] = ((bits ^ ((bits >> 63) & _MAGNITUDE)) & ~row_mask) | row


@lean_kernel
def _place_ranks(values: Floats, keys: Indices, row_mask: int, blocks: Floats, unsure: NDArray[np.bool_]) -> None:
    """A feature is `unsure` if two of its values differ only in the bits that the keys dropped."""
    count = keys.shape[1]
    half_step = 0.5 / count
    for feature in range(len(values)):
        own, own_keys, block, lane = values[feature], keys[feature], blocks[feature // WIDTH], feature % WIDTH
        ties = 0
        for index in range(count - 1):
            ties += (own_keys[index] | row_mask) == (own_keys[index + 1] | row_mask)
        if not ties:
            for index in range(count):
                block[np.uint64(own_keys[index] & row_mask), lane] = (2 * index + 1) * half_step
            continue
        start = 0
        while start < count:
            key, stop = own_keys[np.uint64(start)], start + 1
            while stop < count and (own_keys[np.uint64(stop)] | row_mask) == (key | row_mask):
                stop += 1
            value, differs = own[np.uint64(key & row_mask)], False
            for index in range(start, stop):
                row = np.uint64(own_keys[np.uint64(index)] & row_mask)
                block[row, lane] = (start + stop) * half_step
                differs |= own[row] != value
            if differs:
                unsure[feature] = True
                break
            start = stop
