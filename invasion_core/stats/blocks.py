"""Features in blocks of eight: (blocks, rows, 8), so that one vector holds an organoid's values of eight features.

Arithmetic on blocks costs the same whatever the sizes of the groups.
A lone feature is a block of (rows, 1). A vector then runs on into the next rows, whose results are not used.
"""

import math
import threading

import numpy as np

from invasion_core.runtime.jit import aligned_zeros, frozen, lean_kernel
from invasion_core.runtime.simd import WIDTH
from invasion_core.stats.ordering import Indices
from invasion_core.values.arrays import Floats


class Scratch(threading.local):
    """Arrays by name, each thread's own. Fresh pages for every few features would cost more than the arithmetic."""

    def __init__(self) -> None:
        self._arrays: dict[str, Floats] = {}

    def get(self, name: str, *shape: int) -> Floats:
        count = math.prod(shape)
        if name not in self._arrays or len(self._arrays[name]) < count + WIDTH:
            self._arrays[name] = aligned_zeros(count + WIDTH)
        return self._arrays[name][:count].reshape(shape)


def to_blocks(values: Floats, rank: bool, scratch: Scratch) -> Floats:
    """From (features, rows): (average rank - 0.5) / rows, or else distances from the first row.

    A missing value spoils its feature. A lone feature may be in the `scratch` array "blocks", and is then replaced.
    """
    n_features, n_rows = values.shape
    lanes = 1 if n_features == 1 else WIDTH
    blocks = scratch.get("blocks", -(-n_features // WIDTH), n_rows, lanes)
    values = frozen(values)
    if rank:
        _place_ranks(values, values.argsort(axis=1), blocks)
    else:
        _interleave(values, blocks)
    return blocks


def by_feature(blocks: Floats) -> Floats:
    """The reverse of `to_blocks`, with the last block's spare lanes as further features."""
    return blocks.transpose(0, 2, 1).reshape(-1, blocks.shape[1])


@lean_kernel
def _interleave(values: Floats, blocks: Floats) -> None:
    for feature in range(len(values)):
        first = values[feature, 0]
        for row in range(values.shape[1]):
            blocks[feature // WIDTH, row, feature % WIDTH] = values[feature, row] - first


@lean_kernel
def _place_ranks(values: Floats, orders: Indices, blocks: Floats) -> None:
    """For a genome's worth of features, `scipy.stats.rankdata` would take longer than all of their tests."""
    count = values.shape[1]
    for feature in range(len(values)):
        own, order = values[feature], orders[feature]
        # Infinities and NaN sort to the ends.
        finite = math.isfinite(own[order[0]]) and math.isfinite(own[order[-1]])
        step = 0.5 / count if finite else np.nan
        start = 0
        while start < count:
            stop = start + 1
            while stop < count and own[order[stop]] == own[order[start]]:
                stop += 1
            for tied in range(start, stop):
                blocks[feature // WIDTH, order[tied], feature % WIDTH] = (start + stop) * step
            start = stop
