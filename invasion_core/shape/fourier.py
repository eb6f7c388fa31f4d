"""The Fourier transform of eight curves at once, one to a lane, for lengths that are powers of two.

A curve's points are pairs of vectors, real and imaginary. No value moves between lanes, so all work is arithmetic.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from invasion_core.runtime import simd
from invasion_core.runtime.jit import inline
from invasion_core.runtime.simd import WIDTH


class FourierPlan(NamedTuple):
    roots: NDArray[np.complex128]
    """exp(-2 pi i k / n)."""
    places: NDArray[np.int64]
    """Where `transform` leaves each frequency: at its number with the bits reversed."""


@cache
def plan_for(n_points: int) -> FourierPlan:
    places = np.zeros(1, np.int64)
    while len(places) < n_points:
        places = np.concatenate([2 * places, 2 * places + 1])
    return FourierPlan(np.exp(-2j * np.pi * np.arange(n_points) / n_points), places)


@inline
def load_point(curves: NDArray[np.float64], point: int) -> Any:
    return simd.load(curves, 2 * WIDTH * point), simd.load(curves, 2 * WIDTH * point + WIDTH)


@inline
def _store_point(curves: NDArray[np.float64], point: int, value: Any) -> None:
    simd.store(curves, 2 * WIDTH * point, value[0])
    simd.store(curves, 2 * WIDTH * point + WIDTH, value[1])


@inline
def _sum_and_difference(first: Any, second: Any) -> Any:
    return (first[0] + second[0], first[1] + second[1]), (first[0] - second[0], first[1] - second[1])


@inline
def _times(value: Any, root: complex) -> Any:
    return value[0] * root.real - value[1] * root.imag, value[0] * root.imag + value[1] * root.real


@inline
def _transform_four(curves: NDArray[np.float64], point: int, gap: int) -> Any:
    """Frequencies 0, 2, 1 and 3 of four points."""
    even_sum, even = _sum_and_difference(load_point(curves, point), load_point(curves, point + 2 * gap))
    odd_sum, odd = _sum_and_difference(load_point(curves, point + gap), load_point(curves, point + 3 * gap))
    zeroth, second = _sum_and_difference(even_sum, odd_sum)
    return zeroth, second, (even[0] + odd[1], even[1] - odd[0]), (even[0] - odd[1], even[1] + odd[0])


@inline
def transform(curves: NDArray[np.float64], roots: NDArray[np.complex128]) -> None:
    """In place, by decimation in frequency with radix 4."""
    n_points = span = len(roots)
    while span > 4:
        gap, stride = span // 4, n_points // span
        for start in range(0, n_points, span):
            for offset in range(gap):
                point, turn = start + offset, offset * stride
                zeroth, second, first, third = _transform_four(curves, point, gap)
                _store_point(curves, point, zeroth)
                _store_point(curves, point + gap, _times(second, roots[np.uint64(2 * turn)]))
                _store_point(curves, point + 2 * gap, _times(first, roots[np.uint64(turn)]))
                _store_point(curves, point + 3 * gap, _times(third, roots[np.uint64(3 * turn)]))
        span = gap
    for point in range(0, n_points, span):
        if span == 4:
            zeroth, second, first, third = _transform_four(curves, point, 1)
            _store_point(curves, point + 2, first)
            _store_point(curves, point + 3, third)
        else:
            zeroth, second = _sum_and_difference(load_point(curves, point), load_point(curves, point + 1))
        _store_point(curves, point, zeroth)
        _store_point(curves, point + 1, second)
