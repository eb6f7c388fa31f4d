"""Components, and all shortest paths by breadth-first searches that carry 512 sources as bits."""

import numpy as np
from numpy.typing import NDArray

from invasion_core.runtime import simd
from invasion_core.runtime.bits import SET_SIZE, set_size, union
from invasion_core.runtime.jit import inline, lean_kernel


@inline
def _enqueue_neighbours(
    starts: NDArray, neighbours: NDArray, node: int, marks: NDArray, mark: int, queue: NDArray, end: int
) -> int:
    """Append the neighbours that lack `mark`, and return the new end. `queue` needs one spare place."""
    for place in range(np.uint64(starts[node]), np.uint64(starts[node + 1])):
        other = neighbours[place]
        queue[np.uint64(end)] = other
        end += marks[other] != mark
        marks[other] = mark
    return end


@lean_kernel
def plan_batches(
    starts: NDArray, neighbours: NDArray, scratch: NDArray, sizes: NDArray, sources: NDArray, batches: NDArray
) -> int:
    """Split each component into batches of sources that are few hops apart, and return how many there are.

    `sizes` gets each component's size at its first node. Batch b is `sources[batches[b]:batches[b + 1]]`.
    `scratch` is 4 x (nodes + 1) zeros.
    """
    members, queue, marks, taken = scratch[0], scratch[1], scratch[2], scratch[3]
    n_batches = n_sources = mark = 0
    for root in range(len(sizes)):
        if taken[root]:
            continue
        mark += 1
        members[0], marks[root] = root, mark
        head, size = 0, 1
        while head < size:
            size = _enqueue_neighbours(starts, neighbours, members[head], marks, mark, members, size)
            head += 1
        sizes[root] = size
        left = size if size > 1 else 0
        for seed in members[:left]:
            if taken[seed]:
                continue
            # The nearest free nodes by hops, not by distance, which differ in tissue with gaps.
            mark += 1
            queue[0], marks[seed] = seed, mark
            head, end, full, whole = 0, 1, n_sources + min(left, SET_SIZE), left <= SET_SIZE
            while n_sources < full:
                node = members[head] if whole else queue[head]
                head += 1
                if not taken[node]:
                    taken[node], sources[n_sources] = 1, node
                    n_sources += 1
                    left -= 1
                if not whole:
                    end = _enqueue_neighbours(starts, neighbours, node, marks, mark, queue, end)
            n_batches += 1
            batches[n_batches] = n_sources
    return n_batches


@lean_kernel
def search_batches(
    starts: NDArray,
    neighbours: NDArray,
    sources: NDArray,
    batches: NDArray,
    sample_starts: NDArray,
    words: NDArray,
    sets: NDArray,
    scratch: NDArray,
    eccentricities: NDArray,
    pairs_at: NDArray,
) -> None:
    """Raise `eccentricities`, and add the ordered pairs h hops apart to `pairs_at[sample's first node + h]`.

    A node holds the set of sources within h hops: the union of its own and its neighbours' sets of the step
    before. It is active only from the step when the first source arrives to that when the last one does.
    `words` and `sets` view the same zeros, two steps' sets for every node; `scratch` is 4 x (nodes + 1) zeros.
    """
    reached, active, marks, counts = scratch[0], scratch[1], scratch[2], scratch[3]
    half = len(sets) // 2
    for batch in range(len(batches) - 1):
        n_sources = batches[batch + 1] - batches[batch]
        for bit in range(n_sources):
            node = sources[batches[batch] + bit]
            words[simd.WIDTH * node + (bit >> 6)] = 1 << (bit & 63)
            reached[bit], active[bit], marks[node], counts[node] = node, node, 1, 1
        n_reached = n_active = n_sources
        n_expanded = hops = before = 0
        while True:
            n_earlier = n_reached
            for node in reached[n_expanded:n_earlier]:
                n_reached = _enqueue_neighbours(starts, neighbours, node, marks, 1, reached, n_reached)
            n_expanded = n_earlier
            for node in reached[n_earlier:n_reached]:
                active[n_active] = node
                n_active += 1
            if n_active == 0:
                break
            hops += 1
            kept = found = 0
            for node in active[:n_active]:
                within = simd.load(sets, before + simd.WIDTH * node)
                for place in range(np.uint64(starts[node]), np.uint64(starts[node + 1])):
                    within = union(within, simd.load(sets, before + simd.WIDTH * neighbours[place]))
                # A full set need not reach the other half: all its neighbours are full one step later.
                simd.store(sets, half - before + simd.WIDTH * node, within)
                count = set_size(within)
                found += count - counts[node]
                counts[node] = count
                eccentricities[node] = max(eccentricities[node], hops)
                active[np.uint64(kept)] = node
                kept += count < n_sources
            pairs_at[sample_starts[batch] + hops] += found
            n_active, before = kept, half - before
        for node in reached[:n_reached]:
            marks[node] = counts[node] = 0
            simd.store(sets, simd.WIDTH * node, simd.splat(0.0))
            simd.store(sets, half + simd.WIDTH * node, simd.splat(0.0))
