"""Polynomial terms in covariates, made a few rows at a time. Held whole, they would be ten times the covariates."""

import math
from typing import NamedTuple

import numpy as np

from invasion_core.runtime.jit import aligned_zeros, inline, lean_kernel
from invasion_core.stats.ordering import Indices
from invasion_core.values.arrays import Floats

# Rows at a time: few enough that their terms stay in the first-level cache.
CHUNK = 256


class Terms(NamedTuple):
    """y, and then Legendre polynomials in each covariate, by rising degree. Observations are in order of group."""

    known: Floats
    """y and the covariates, as rows."""
    offsets: Indices
    """Where each group starts."""
    centres: Floats
    """(1 + terms, groups): what is subtracted in each group."""

    @classmethod
    def uncentred(cls, known: Floats, offsets: Indices, count: int) -> "Terms":
        return cls(np.ascontiguousarray(known), offsets, np.zeros((count, len(offsets) - 1)))

    def chunk(self) -> Floats:
        return aligned_zeros(len(self.centres) * CHUNK).reshape(-1, CHUNK)

    def whole(self) -> Floats:
        """One chunk of all observations, filled."""
        chunk = np.empty((len(self.centres), self.known.shape[1]))
        fill_chunk(self, 0, chunk)
        return chunk

    def group_totals(self) -> Floats:
        totals = np.zeros_like(self.centres)
        _add_totals(self, self.chunk(), totals)
        return totals

    def triangle(self) -> Floats:
        """(1 + terms, 1 + terms): for each a short row. These have the inner products of the whole rows."""
        triangle = np.zeros((len(self.centres), len(self.centres)))
        _triangulate(self, self.chunk(), triangle)
        return triangle

    def products(self, values: Floats) -> Floats:
        """`terms @ values`."""
        products = np.zeros(len(self.centres))
        _add_products(self, self.chunk(), values, products)
        return products

    def combination(self, weights: Floats) -> Floats:
        """`weights @ terms`."""
        values = np.zeros(self.known.shape[1])
        _add_combination(self, self.chunk(), weights, values)
        return values


@lean_kernel
def fill_chunk(terms: Terms, start: int, chunk: Floats) -> int:
    """Write the terms of the observations from `start` on, and return how many there are."""
    known, offsets, centres = terms
    count, n_covariates = min(chunk.shape[1], known.shape[1] - start), len(known) - 1
    for term in range(len(chunk)):
        own = chunk[term]
        if term <= n_covariates:
            given = known[term, start:]
            for i in range(count):
                own[i] = given[i]
            continue
        degree = (term - 1) // n_covariates + 1
        first, lower = chunk[(term - 1) % n_covariates + 1], chunk[term - n_covariates]
        lowest, rise, fall = chunk[max(term - 2 * n_covariates, 0)], 2 - 1 / degree, 1 - 1 / degree
        for i in range(count):
            own[i] = rise * first[i] * lower[i] - fall * (lowest[i] if degree > 2 else 1.0)
    for group in _groups_in(offsets, start, count):
        for term in range(len(chunk)):
            part, centre = chunk[term][_part(offsets, group, start)], centres[term, group]
            for i in range(len(part)):
                part[i] -= centre
    return count


@inline
def _groups_in(offsets: Indices, start: int, count: int) -> range:
    return range(np.searchsorted(offsets, start, "right") - 1, np.searchsorted(offsets, start + count))


@inline
def _part(offsets: Indices, group: int, start: int) -> slice:
    """A group's share of the chunk that begins at `start`."""
    return slice(max(offsets[group] - start, 0), offsets[group + 1] - start)


@inline
def _dot(first: Floats, second: Floats, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += first[i] * second[i]
    return total


@inline
def _add_multiple(target: Floats, factor: float, source: Floats, count: int) -> None:
    for i in range(count):
        target[i] += factor * source[i]


@lean_kernel
def _add_totals(terms: Terms, chunk: Floats, totals: Floats) -> None:
    for start in range(0, terms.offsets[-1], CHUNK):
        count = fill_chunk(terms, start, chunk)
        for group in _groups_in(terms.offsets, start, count):
            for term in range(len(chunk)):
                part, total = chunk[term][_part(terms.offsets, group, start)], 0.0
                for i in range(len(part)):
                    total += part[i]
                totals[term, group] += total


@lean_kernel
def _triangulate(terms: Terms, chunk: Floats, triangle: Floats) -> None:
    """Householder's QR, a chunk at a time. Sums of products could not tell which terms depend on others."""
    for start in range(0, terms.offsets[-1], CHUNK):
        count = fill_chunk(terms, start, chunk)
        for term in range(len(chunk)):
            own, pivot = chunk[term], triangle[term, term]
            squares = _dot(own, own, count)
            if squares < 1e-300:
                continue
            length = -math.copysign(math.sqrt(pivot * pivot + squares), pivot)
            head, triangle[term, term] = pivot - length, length
            for later in range(term + 1, len(chunk)):
                factor = (head * triangle[later, term] + _dot(own, chunk[later], count)) / (length * head)
                triangle[later, term] += factor * head
                _add_multiple(chunk[later], factor, own, count)


@lean_kernel
def _add_products(terms: Terms, chunk: Floats, values: Floats, products: Floats) -> None:
    for start in range(0, len(values), CHUNK):
        count = fill_chunk(terms, start, chunk)
        for term in range(len(chunk)):
            products[term] += _dot(chunk[term], values[start:], count)


@lean_kernel
def _add_combination(terms: Terms, chunk: Floats, weights: Floats, values: Floats) -> None:
    for start in range(0, len(values), CHUNK):
        count = fill_chunk(terms, start, chunk)
        for term in range(len(chunk)):
            _add_multiple(values[start:], weights[term], chunk[term], count)
