"""Triangles, and the 20 metrics from what the searches found."""

import math

import numpy as np
from numpy.typing import NDArray

from invasion_core.runtime.bits import word_size
from invasion_core.runtime.jit import inline, lean_kernel

# Lengths that agree to this share differ by rounding alone, and have no skewness or kurtosis.
_SAME_LENGTH = 1e-9


@lean_kernel
def pack_rows(starts: NDArray, neighbours: NDArray, word_starts: NDArray, places: NDArray, words: NDArray) -> None:
    """Write each node's neighbours as the non-empty 64-bit words of a bit row."""
    count = 0
    for node in range(len(starts) - 1):
        last, word = np.int64(-1), np.int64(0)
        for other in neighbours[starts[node] : starts[node + 1]]:
            place = np.int64(other) >> 6
            count += place != last
            word = (word if place == last else 0) | (1 << (np.int64(other) & 63))
            last = place
            places[np.uint64(count - 1)], words[np.uint64(count - 1)] = place, word
        word_starts[node + 1] = count


@lean_kernel
def count_triangles(
    starts: NDArray,
    neighbours: NDArray,
    word_starts: NDArray,
    places: NDArray,
    words: NDArray,
    first: int,
    step: int,
    row: NDArray,
    twice_triangles: NDArray,
) -> None:
    """Add each edge's common neighbours to both its ends, for the edges up from every `step`-th node.

    Nodes are sorted in space, so a row has few words, and a dense graph is compared 64 nodes at a time.
    """
    for node in range(first, len(starts) - 1, step):
        for own in range(word_starts[node], word_starts[node + 1]):
            row[places[own]] = words[own]
        for other in neighbours[starts[node] : starts[node + 1]]:
            if other > node:
                common = 0
                for theirs in range(np.uint64(word_starts[other]), np.uint64(word_starts[other + 1])):
                    common += word_size(row[places[theirs]] & words[theirs])
                twice_triangles[node] += common
                twice_triangles[other] += common
        for own in range(word_starts[node], word_starts[node + 1]):
            row[places[own]] = 0


@inline
def _length_moments(
    xyz: NDArray, starts: NDArray, neighbours: NDArray, start: int, stop: int, centre: float
) -> tuple[float, float, float, float]:
    first = second = third = fourth = 0.0
    for node in range(start, stop):
        place = starts[node + 1] - 1
        while place >= starts[node] and neighbours[place] > node:
            other = neighbours[place]
            dx, dy, dz = xyz[0, other] - xyz[0, node], xyz[1, other] - xyz[1, node], xyz[2, other] - xyz[2, node]
            offset = math.sqrt(dx * dx + dy * dy + dz * dz) - centre
            square = offset * offset
            first, second, third, fourth = first + offset, second + square, third + square * offset, fourth + square**2
            place -= 1
    n_edges = (starts[stop] - starts[start]) / 2
    return first / n_edges, second / n_edges, third / n_edges, fourth / n_edges


@inline
def _path_metrics(pairs_at: NDArray, diameter: int) -> tuple[float, float]:
    """The average path length and the hop-plot exponent."""
    mean_log = 0.0
    for hops in range(1, diameter + 1):
        mean_log += math.log(hops) / diameter
    within = 0
    total = covariance = variance = 0.0
    for hops in range(1, diameter + 1):
        within += pairs_at[hops]
        total += hops * float(pairs_at[hops])
        covariance += (math.log(hops) - mean_log) * math.log(within)
        variance += (math.log(hops) - mean_log) ** 2
    return total / within, covariance / variance if diameter > 1 else np.nan


@lean_kernel
def summarise(
    xyz: NDArray,
    starts: NDArray,
    neighbours: NDArray,
    bounds: NDArray,
    twice_triangles: NDArray,
    sizes: NDArray,
    eccentricities: NDArray,
    pairs_at: NDArray,
    out: NDArray,
) -> None:
    """A row per sample: the metrics in the order of `METRICS`, then the edge count. 0/0 gives the NaNs."""
    for sample in range(len(bounds) - 1):
        start, stop = bounds[sample], bounds[sample + 1]
        n = stop - start
        sum_c = sum_d = 0.0
        joined = ends = components = giant = sum_eccentricity = diameter = central = 0
        radius = n
        for node in range(start, stop):
            degree, eccentricity = starts[node + 1] - starts[node], eccentricities[node]
            giant = max(giant, sizes[node])
            if degree:
                joined += 1
                ends += degree == 1
                components += sizes[node] > 0
                sum_c += twice_triangles[node] / max(degree * (degree - 1), 1)
                sum_d += (twice_triangles[node] + 2 * degree) / (degree * (degree + 1))
                sum_eccentricity += eccentricity
                diameter = max(diameter, eccentricity)
                central = 1 if eccentricity < radius else central + (eccentricity == radius)
                radius = min(radius, eccentricity)
        path_length, exponent = _path_metrics(pairs_at[start:stop], diameter)
        mean = _length_moments(xyz, starts, neighbours, start, stop, 0.0)[0]
        _, second, third, fourth = _length_moments(xyz, starts, neighbours, start, stop, mean)
        varied = second > (_SAME_LENGTH * mean) ** 2
        row = out[sample]
        row[0] = (starts[stop] - starts[start]) / n  # average_degree
        row[1] = sum_c / n  # clustering_coefficient_c
        row[2] = sum_d / n  # clustering_coefficient_d
        row[3] = sum_c / joined  # clustering_coefficient_e
        row[4] = sum_eccentricity / joined  # average_eccentricity
        row[5] = diameter if n else np.nan
        row[6] = radius if joined else np.nan
        row[7] = path_length
        row[8] = exponent
        row[9] = giant / n  # giant_component_ratio
        row[10] = components
        row[11] = joined / components  # average_component_size
        row[12] = 100 * (n - joined) / n  # percent_isolated_points
        row[13] = 100 * ends / n  # percent_end_points
        row[14] = central
        row[15] = 100 * central / n  # percent_central_points
        row[16] = mean
        row[17] = math.sqrt(second) if varied or not joined else 0.0  # edge_length_sd
        row[18] = third / (second * math.sqrt(second)) if varied else np.nan  # edge_length_skewness
        row[19] = fourth / (second * second) if varied else np.nan  # edge_length_kurtosis
        row[20] = (starts[stop] - starts[start]) // 2
