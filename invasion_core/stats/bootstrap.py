"""The grouped bootstrap. A group is one vector of terms, and a replicate is a sum of drawn vectors.

Every draw is a hash of the seed and of its own position, so no result depends on which thread made it.
"""

import numpy as np
from numpy.typing import NDArray

from invasion_core.errors import whole_number
from invasion_core.runtime import simd
from invasion_core.runtime.jit import aligned_zeros, inline, lean_kernel
from invasion_core.runtime.simd import WIDTH
from invasion_core.stats.groups import Moments
from invasion_core.values.arrays import Floats

MOST_REPLICATES = 10_000_000

# The terms, by position. `CONSTANT_SIZE` is the size of a group without variance, which has no `LOG_VARIANCE`.
SIZE, TOTAL, MEAN_SQUARE, WITHIN, LOG_SIZE, LOG_VARIANCE, CONSTANT_SIZE, GROUPS = range(WIDTH)

_TASK_DRAWS = 2**22
_BUFFER_WORDS = 1024
_GOLDEN, _MIX_1, _MIX_2 = map(np.uint64, (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB))
_HALF, _LOW = np.uint64(32), np.uint64(2**32 - 1)


def group_terms(moments: Moments) -> Floats:
    """(groups, 8). Means are measured from their median, which an outlying group cannot move."""
    sizes, means, squares, _ = moments
    terms = aligned_zeros(len(sizes) * WIDTH).reshape(-1, WIDTH)
    means = means - np.median(means)
    varies = squares > 0
    with np.errstate(all="ignore"):
        terms[:, SIZE], terms[:, LOG_SIZE], terms[:, GROUPS] = sizes, np.log(sizes), 1
        terms[:, TOTAL], terms[:, MEAN_SQUARE], terms[:, WITHIN] = sizes * means, sizes * means**2, squares
        terms[:, LOG_VARIANCE] = np.where(varies, sizes * np.log(squares / sizes), 0)
    terms[:, CONSTANT_SIZE] = np.where(varies, 0, sizes)
    return terms


def stream_key(seed: int) -> np.uint64:
    return np.uint64(np.random.SeedSequence(whole_number("seed", seed, 0)).generate_state(1, np.uint64)[0])


def split_replicates(replicates: int, n_groups: int) -> list[range]:
    """Tasks of a few milliseconds. The split ignores the thread count, and so does the order of every sum."""
    step = max(_TASK_DRAWS // (n_groups + 64), 1)
    return [range(start, min(start + step, replicates)) for start in range(0, replicates, step)]


def draw_buffers(n_groups: int) -> tuple[NDArray[np.uint64], NDArray[np.uint32]]:
    """One piece of scratch space, seen as words and as the two draws in each."""
    words = aligned_zeros(max(_BUFFER_WORDS, (n_groups + 1) // 2), np.uint64)
    return words, words.view(np.uint32)


@inline
def _draw(key: np.uint64, first: int, n_groups: int, words: NDArray[np.uint64]) -> None:
    """SplitMix64 from its word `first` on, with each half scaled to where a group's terms are. This vectorises."""
    bound = np.uint64(n_groups) & _LOW
    state = key + np.uint64(first) * _GOLDEN
    for index in range(len(words)):
        state += _GOLDEN
        bits = (state ^ (state >> np.uint64(30))) * _MIX_1
        bits = (bits ^ (bits >> np.uint64(27))) * _MIX_2
        bits ^= bits >> np.uint64(31)
        groups = ((bits >> _HALF) * bound & ~_LOW) | ((bits & _LOW) * bound >> _HALF)
        words[index] = groups * np.uint64(WIDTH)


@lean_kernel
def resample_sums(
    terms: Floats,
    key: np.uint64,
    first: int,
    replicates: int,
    words: NDArray[np.uint64],
    picks: NDArray[np.uint32],
    sums: Floats,
) -> None:
    """Write the eight summed terms of each replicate from `first` on, one replicate after another."""
    n_groups = len(terms)
    n_words = (n_groups + 1) // 2
    batch = len(words) // n_words
    for start in range(0, replicates, batch):
        count = min(batch, replicates - start)
        _draw(key, (first + start) * n_words, n_groups, words[: count * n_words])
        for replicate in range(count):
            at = np.uint64(2 * n_words * replicate)
            # Four chains of additions, so that none waits for the one before.
            a = b = c = d = simd.splat(0.0)
            for _ in range(n_groups >> 2):
                a += simd.load(terms, picks[at])
                b += simd.load(terms, picks[at + np.uint64(1)])
                c += simd.load(terms, picks[at + np.uint64(2)])
                d += simd.load(terms, picks[at + np.uint64(3)])
                at += np.uint64(4)
            for rest in range(n_groups & 3):
                a += simd.load(terms, picks[at + np.uint64(rest)])
            simd.store(sums, WIDTH * (start + replicate), (a + b) + (c + d))
