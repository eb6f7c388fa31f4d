"""Synthetic cohorts of organoid outlines, for fixtures, benchmarks and planning."""

import math
from collections.abc import Generator
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.contours import Contours, offsets_of
from invasion_core.errors import whole_number
from invasion_core.runtime.jit import kernel
from invasion_core.runtime.threads import ordered_chain, thread_count
from invasion_core.values.arrays import from_numpy, from_strings

MOST_VERTICES = 10**10

# Near the study's cohort, where 28% of the variance lies between tumors.
_BETWEEN_SHARE = 0.28
_MEDIAN_RADIUS, _FIELD = 115.0, (1388.0, 1040.0)
_VERTEX_SPREAD, _LEAST_VERTICES = 0.5, 8
_VERTICES_PER_PIECE = 1_000_000
_LOBES, _MOST_SPIKES = 5, 40


def simulate_cohort(
    n_outlines: int = 1000,
    *,
    n_tumors: int = 20,
    vertices: int = 100,
    seed: int = 0,
    threads: int | None = None,
) -> Contours:
    """A seeded cohort of outlines, in pixels, from smooth to spiky.

    Each organoid has a standard normal `true_invasion`, part of it shared with its `tumor`. It drives
    elongation, lobes and spikes, and is correlated with size and with the marker `k14`. Vertex counts
    are log-normal with median `vertices`. `n_outlines` times `vertices` may be up to ten billion.
    """
    with closing(cohort_pieces(n_outlines, n_tumors, vertices, seed, threads)) as pieces:
        return Contours.concatenate(pieces)


def cohort_pieces(
    n_outlines: int, n_tumors: int, vertices: int, seed: int, threads: int | None
) -> Generator[Contours, None, None]:
    """`simulate_cohort` in pieces of bounded size."""
    whole_number("the number of tumors", n_tumors, 1, 10**6)
    whole_number("the median number of vertices", vertices, _LEAST_VERTICES, 100_000)
    whole_number(f"the number of outlines of {vertices:,} vertices", n_outlines, 1, MOST_VERTICES // vertices)
    effects = np.random.default_rng([whole_number("seed", seed, 0), 0]).standard_normal(min(n_tumors, n_outlines))
    step = _VERTICES_PER_PIECE // vertices
    threads = thread_count(threads)

    def piece(start: int) -> list[Contours]:
        rows = np.arange(start, min(start + step, n_outlines))
        return [_cohort_piece(rows, rows * len(effects) // n_outlines, effects, vertices, seed)]

    return ordered_chain([partial(piece, start) for start in range(0, n_outlines, step)], threads, lambda _: 1, threads)


def _cohort_piece(
    rows: NDArray[np.int64], tumors: NDArray[np.int64], effects: NDArray[np.float64], vertices: int, seed: int
) -> Contours:
    random = np.random.default_rng([seed, 1, int(rows[0])])
    own, size_noise, marker_noise, vertex_noise = random.standard_normal((4, len(rows)))
    invasion = math.sqrt(_BETWEEN_SHARE) * effects[tumors] + math.sqrt(1 - _BETWEEN_SHARE) * own
    radii = _MEDIAN_RADIUS * np.exp(0.15 * invasion + 0.3 * size_noise)
    lengths = np.maximum(np.rint(vertices * np.exp(_VERTEX_SPREAD * vertex_noise)), _LEAST_VERTICES)
    offsets = offsets_of(lengths.astype(np.int64))
    x, y = np.empty(offsets[-1]), np.empty(offsets[-1])
    _draw_outlines(random, invasion, radii, offsets, x, y)
    width = len(str(len(effects)))
    names = from_strings([f"T{tumor + 1:0{width}d}" for tumor in range(tumors[0], tumors[-1] + 1)])
    attributes = {
        "organoid_id": from_numpy(rows + 1),
        "tumor": names.take(from_numpy(tumors - tumors[0])),
        "k14": from_numpy(1 / (1 + np.exp(1.0 - 0.45 * invasion - 0.7 * marker_noise))),
        "true_invasion": from_numpy(invasion),
    }
    return Contours(x, y, offsets, pa.Table.from_arrays(list(attributes.values()), names=list(attributes)))


@kernel
def _draw_outlines(
    random: Any,
    invasion: NDArray[np.float64],
    radii: NDArray[np.float64],
    offsets: NDArray[np.int64],
    x: NDArray[np.float64],
    y: NDArray[np.float64],
) -> None:
    """Star-shaped curves, then stretched: neither step can make an outline cross itself."""
    lobes = np.empty(_LOBES, np.complex128)
    spikes = np.empty((_MOST_SPIKES, 3))
    for row in range(len(invasion)):
        vigour = math.exp(0.45 * invasion[row])
        for lobe in range(_LOBES):
            lobes[lobe] = complex(random.standard_normal(), random.standard_normal()) * 0.13 * vigour / (lobe + 2)
        n_spikes = min(int(6.0 * vigour + random.random() - 1.5), _MOST_SPIKES)
        for spike in range(n_spikes):
            spikes[spike, 0] = random.random()
            spikes[spike, 1] = (0.2 + 0.3 * random.random()) * min(vigour, 2.5)
            spikes[spike, 2] = 1.0 / (0.012 + 0.025 * random.random())
        stretch = 1.0 + 0.25 * min(vigour, 2.5) * random.random()
        turn = _phase(random.random()) * radii[row]
        centre = complex(_FIELD[0] * (0.4 + 0.2 * random.random()), _FIELD[1] * (0.4 + 0.2 * random.random()))
        count = offsets[row + 1] - offsets[row]
        for i in range(count):
            place = (i + 0.8 * random.random()) / count
            harmonic = direction = _phase(place)
            bulge = 0.0
            for lobe in range(_LOBES):
                harmonic *= direction
                bulge += (lobes[lobe] * harmonic).real
            radius = math.exp(bulge) + 0.008 * (random.random() - 0.5)
            for spike in range(n_spikes):
                gap = abs(place - spikes[spike, 0])
                radius += spikes[spike, 1] * max(1.0 - min(gap, 1.0 - gap) * spikes[spike, 2], 0.0) ** 2
            point = centre + turn * radius * complex(direction.real * stretch, direction.imag / stretch)
            x[offsets[row] + i], y[offsets[row] + i] = point.real, point.imag


@kernel
def _phase(turns: float) -> complex:
    return complex(math.cos(2.0 * math.pi * turns), math.sin(2.0 * math.pi * turns))
