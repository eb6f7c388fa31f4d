"""Each treatment's most similar treatment of another compound."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from invasion_core.screen.analysis.design import CONTROL, Design
from invasion_core.screen.analysis.grouping import Flags, Floats, Labels, blocks, labels_of, tabulate, take

_BLOCK = 512


@dataclass(frozen=True)
class Agreement:
    """Of the treatments whose mechanism could have been found among the allowed neighbours, how many had it."""

    right: int
    total: int


@dataclass(frozen=True)
class Neighbors:
    table: pa.Table
    other_compound: Agreement
    other_batch: Agreement
    batches: str
    """What was taken for a batch, in words."""


def shrunk_precision(rows: Floats) -> Floats:
    """The inverse of Ledoit and Wolf's (2004) covariance. Importing scikit-learn's takes longer than an analysis."""
    centered = rows - rows.mean(axis=0)
    n, p = centered.shape
    # The smaller of the two products has the same trace and norm, and Woodbury's identity turns its inverse round.
    gram = (centered @ centered.T if n < p else centered.T @ centered) / n
    level, size = np.trace(gram) / p, (gram**2).sum()
    distance = size - p * level**2
    noise = ((np.einsum("ij,ij->i", centered, centered) ** 2).mean() - size) / n
    shrinkage = np.clip(noise / distance, 1e-6, 1.0) if distance > 0 else 1.0
    inverse = np.linalg.inv((1 - shrinkage) * gram + shrinkage * level * np.eye(len(gram)))
    if n >= p:
        return inverse
    precision = centered.T @ (inverse @ centered * ((shrinkage - 1) / (n * shrinkage * level)))
    precision[np.diag_indices(p)] += 1 / (shrinkage * level)
    return precision


def find_neighbors(profiles: Floats, reference: Flags, design: Design, info: pa.Table) -> Neighbors:
    """By the cosine of treatment means, after whitening by the reference wells. Mechanisms play no part in it."""
    precision, means = shrunk_precision(profiles[reference]), design.means(profiles)
    parts = (means[rows] for rows in blocks(len(means), _BLOCK))
    lengths = np.sqrt(np.concatenate([np.vecdot(part @ precision, part) for part in parts]))
    present = lengths > 0
    # An unknown compound learns most from its nearest known one.
    candidates = np.flatnonzero(present & (design.moa >= 0) if (design.moa >= 0).any() else present)

    batches, meaning = _batches(info)
    treated = design.treatment != CONTROL
    in_batch = np.zeros((len(means), len(batches.names) + 1), np.float32)
    in_batch[design.treatment[treated], batches.codes[treated]] = 1

    nearest, similarity = np.full((2, len(means)), -1), np.full((2, len(means)), np.nan)
    findable, queries = np.zeros((2, len(means)), bool), np.flatnonzero(present)
    targets, target_batches = means[candidates] / lengths[candidates, None] @ precision, in_batch[candidates]
    for part in blocks(len(queries) if len(candidates) else 0, _BLOCK):
        rows = queries[part]
        products, known = means[rows] @ targets.T, design.moa[rows] >= 0
        same_moa = design.moa[rows[known], None] == design.moa[candidates]
        same_compound = design.compound[rows, None] == design.compound[candidates]
        for kind, barred in enumerate((same_compound, same_compound | (in_batch[rows] @ target_batches.T > 0))):
            np.copyto(products, -np.inf, where=barred)
            best = products.argmax(axis=1)
            similarity[kind, rows] = products[np.arange(len(rows)), best] / lengths[rows]
            nearest[kind, rows] = np.where(np.isfinite(similarity[kind, rows]), candidates[best], -1)
            findable[kind, rows[known]] = (same_moa & ~barred[known]).any(axis=1)

    neighbor, distant = take(design.table, nearest[0]), take(design.table, nearest[1])
    table = tabulate(
        design.table,
        predicted_moa=neighbor["moa"],
        neighbor_compound=neighbor["compound"],
        neighbor_concentration=neighbor["concentration"],
        similarity=similarity[0],
        other_batch_moa=distant["moa"],
        other_batch_compound=distant["compound"],
        other_batch_similarity=similarity[1],
    )
    right = findable & (design.moa[nearest] == design.moa)
    other_compound, other_batch = map(Agreement, right.sum(axis=1).tolist(), findable.sum(axis=1).tolist())
    return Neighbors(table, other_compound, other_batch, meaning)


def _batches(info: pa.Table) -> tuple[Labels, str]:
    if "batch" in info.column_names:
        return labels_of(info["batch"]), "the batch column"
    plates = labels_of(info["plate"])
    prefixes = [re.sub(r"[_-][^_-]*$", "", name) for name in plates.names]
    distinct, codes = np.unique(prefixes, return_inverse=True)
    if 1 < len(distinct) < len(prefixes):
        return Labels(codes[plates.codes], distinct.tolist()), f"the start of the plate's name, such as {prefixes[0]}"
    return plates, "the plate"
