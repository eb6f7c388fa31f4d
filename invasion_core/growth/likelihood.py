"""Integrating the random effects out, from units up through animals to cages, in 2 x 2 steps."""

import math

import numpy as np

from invasion_core.growth.reduction import ENDS_CAGE, Tree
from invasion_core.runtime.jit import inline, lean_kernel
from invasion_core.values.arrays import Codes, Floats

Three = tuple[float, float, float]


def scratch(columns: Codes) -> Floats:
    """Room for `weighted_gram`: a square for a block, two rows for an animal, and two for a cage."""
    width = columns.shape[1]
    return np.zeros((width + 5, max(columns.max() + 2, width + 1)))


@lean_kernel
def weighted_gram(
    tree: Tree, columns: Codes, response: Floats, covariance: Floats, gram: Floats, work: Floats
) -> float:
    """Fill the lower triangle of `gram` with [X y]' V^-1 [X y] over the leaves, and return log det V.

    `covariance[level]` holds the entries 11, 12 and 22 of a level's random effects, over the noise variance.
    `work` is from `scratch`, and is left ready for the next call.
    """
    basis, width, last = tree.basis, columns.shape[1], len(gram) - 1
    # The rows of `work` after the block's square: its two leading columns, and the cage's Z' V^-1 [X y].
    held, cage = width + 1, width + 3
    for i in range(last + 1):
        for j in range(i + 1):
            gram[i, j] = 0.0
    d11, d12, d22 = covariance[0, 0], covariance[0, 1], covariance[0, 2]
    has_animals, has_cages = covariance[1, 0] > 0, covariance[2, 0] > 0
    log_det, product = 0.0, 1.0
    z11 = z12 = z22 = 0.0
    for leaf in range(len(basis)):
        a, b, c, count = basis[leaf, 0, 0], basis[leaf, 0, 1], basis[leaf, 1, 1], tree.members[leaf]
        v11 = 1.0 + a * a * d11 + 2.0 * a * b * d12 + b * b * d22
        v12, v22 = c * (a * d12 + b * d22), 1.0 + c * c * d22
        det = v11 * v22 - v12 * v12
        # A logarithm costs more than the rest of a leaf, so determinants are multiplied where they can be.
        if count == 1.0 and product < 1e100:
            product *= det
        else:
            log_det += count * math.log(det) + (math.log(product) if product >= 1e100 else 0.0)
            product = product if product < 1e100 else 1.0
        inverse = 1.0 / det
        p11, p12, p22 = v22 * inverse, -v12 * inverse, v11 * inverse
        y1, y2 = response[leaf, 0], response[leaf, 1]
        for j in range(width):
            first = count * (p11 * basis[leaf, 0, j] + p12 * basis[leaf, 1, j])
            second = count * (p12 * basis[leaf, 0, j] + p22 * basis[leaf, 1, j])
            i = j
            while i < width:
                work[i, j] += first * basis[leaf, 0, i] + second * basis[leaf, 1, i]
                i += 1
            work[width, j] += first * y1 + second * y2
        work[width, width] += (
            p11 * (count * y1 * y1 + response[leaf, 2])
            + 2.0 * p12 * (count * y1 * y2 + response[leaf, 3])
            + p22 * (count * y2 * y2 + response[leaf, 4])
        )
        if tree.ending[leaf] == 0:
            continue

        work[0, 1] = work[1, 0]
        if has_animals:
            for i in range(width + 1):
                work[held, i], work[held + 1, i] = work[i, 0], work[i, 1]
            product *= _absorb(work, width + 1, work, held, (work[0, 0], work[1, 0], work[1, 1]), covariance, 1)
            work[0, 1] = work[1, 0]
        arm = tree.arm[leaf]
        z11, z12, z22 = z11 + work[0, 0], z12 + work[1, 0], z22 + work[1, 1]
        for i in range(width + 1):
            row = columns[arm, i] if i < width else last
            if has_cages:
                work[cage, row] += work[i, 0]
                work[cage + 1, row] += work[i, 1]
            for j in range(i + 1):
                gram[row, columns[arm, j] if j < width else last] += work[i, j]
                work[i, j] = 0.0
        if has_cages and tree.ending[leaf] == ENDS_CAGE:
            product *= _absorb(gram, last + 1, work, cage, (z11, z12, z22), covariance, 2)
            z11 = z12 = z22 = 0.0
    return log_det + math.log(product)


@inline
def _absorb(gram: Floats, size: int, work: Floats, row: int, z: Three, covariance: Floats, level: int) -> float:
    """Woodbury's identity for one shared line, given Z' V^-1 Z and two rows of Z' V^-1 [X y], which are cleared."""
    d11, d12, d22 = covariance[level, 0], covariance[level, 1], covariance[level, 2]
    minor = max(d11 * d22 - d12 * d12, 0.0)
    det = 1.0 + d11 * z[0] + 2.0 * d12 * z[1] + d22 * z[2] + minor * (z[0] * z[2] - z[1] * z[1])
    k11, k12, k22 = (d11 + minor * z[2]) / det, (d12 - minor * z[1]) / det, (d22 + minor * z[0]) / det
    i = size - 1
    while i >= 0:
        first = k11 * work[row, i] + k12 * work[row + 1, i]
        second = k12 * work[row, i] + k22 * work[row + 1, i]
        j = 0
        while j <= i:
            gram[i, j] -= first * work[row, j] + second * work[row + 1, j]
            j += 1
        work[row, i] = work[row + 1, i] = 0.0
        i -= 1
    return det


@lean_kernel
def cholesky(gram: Floats) -> float:
    """Factor the lower triangle in place, and return the log determinant without the last row and column."""
    last, log_det, product = len(gram) - 1, 0.0, 1.0
    for j in range(last + 1):
        root = math.sqrt(gram[j, j])
        gram[j, j], inverse = root, 1.0 / root
        if j < last:
            product *= root
            if not 1e-100 < product < 1e100:
                log_det, product = log_det + math.log(product), 1.0
        for i in range(j + 1, last + 1):
            factor = gram[i, j] * inverse
            gram[i, j] = factor
            # Without cages most entries are zero.
            k = j + 1 if factor != 0.0 else i + 1
            while k <= i:
                gram[i, k] -= factor * gram[k, j]
                k += 1
    return 2.0 * (log_det + math.log(product))
