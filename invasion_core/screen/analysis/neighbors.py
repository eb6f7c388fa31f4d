"""Each treatment's most similar treatment of another compound."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from invasion_core.screen.analysis.design import CONTROL, Design
from invasion_core.screen.analysis.grouping import Codes, Flags, Floats, Labels, labels_of, nullable, take

_BLOCK_CELLS = 2**22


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


def shrunk_covariance(rows: Floats) -> Floats:
    """Ledoit and Wolf's (2004) estimate. Importing scikit-learn's would take longer than a whole small analysis."""
    centered = rows - rows.mean(axis=0)
    n, p = centered.shape
    covariance = centered.T @ centered / n
    level, size = np.trace(covariance) / p, (covariance**2).sum()
    distance = size - p * level**2
    noise = ((np.einsum("ij,ij->i", centered, centered) ** 2).mean() - size) / n
    shrinkage = np.clip(noise / distance, 1e-6, 1.0) if distance > 0 else 1.0
    covariance *= 1 - shrinkage
    covariance[np.diag_indices(p)] += shrinkage * level
    return covariance


def find_neighbors(profiles: Floats, reference: Flags, design: Design, info: pa.Table) -> Neighbors:
    """By the cosine of treatment means, after whitening by the reference wells. Mechanisms play no part in it."""
    from scipy.linalg import solve_triangular

    factor = np.linalg.cholesky(shrunk_covariance(profiles[reference]))
    white = solve_triangular(factor, design.means(profiles).T, lower=True, check_finite=False).T
    lengths = np.linalg.norm(white, axis=1)
    present = lengths > 0
    unit = white / np.where(present, lengths, 1.0)[:, None]
    # An unknown compound learns most from its nearest known one.
    candidates = np.flatnonzero(present & (design.moa >= 0) if (design.moa >= 0).any() else present)

    batches, meaning = _batches(info)
    treated = design.treatment != CONTROL
    in_batch = np.zeros((len(unit), len(batches.names) + 1), np.float32)
    in_batch[design.treatment[treated], batches.codes[treated]] = 1

    nearest, similarity = np.full((2, len(unit)), -1), np.full((2, len(unit)), np.nan)
    findable = np.zeros((2, len(unit)), bool)
    queries, targets = np.flatnonzero(present), unit[candidates].T
    target_batches = in_batch[candidates].T
    step = max(_BLOCK_CELLS // max(len(candidates), 1), 1)
    for start in range(0, len(queries) if len(candidates) else 0, step):
        rows = queries[start : start + step]
        cosines = unit[rows] @ targets
        same_moa = (design.moa[rows, None] == design.moa[candidates]) & (design.moa[rows, None] >= 0)
        same_compound = design.compound[rows, None] == design.compound[candidates]
        for kind, barred in enumerate((same_compound, same_compound | (in_batch[rows] @ target_batches > 0))):
            cosines[barred] = -np.inf
            best = cosines.argmax(axis=1)
            similarity[kind, rows] = cosines[np.arange(len(rows)), best]
            nearest[kind, rows] = np.where(np.isfinite(similarity[kind, rows]), candidates[best], -1)
            findable[kind, rows] = (same_moa & ~barred).any(axis=1)

    neighbor, distant = take(design.table, nearest[0]), take(design.table, nearest[1])
    table = design.table
    for name, column in {
        "predicted_moa": neighbor["moa"],
        "neighbor_compound": neighbor["compound"],
        "neighbor_concentration": neighbor["concentration"],
        "similarity": nullable(similarity[0]),
        "other_batch_moa": distant["moa"],
        "other_batch_compound": distant["compound"],
        "other_batch_similarity": nullable(similarity[1]),
    }.items():
        table = table.append_column(name, column)
    other_compound, other_batch = (_agreement(design.moa, nearest[kind], findable[kind]) for kind in (0, 1))
    return Neighbors(table, other_compound, other_batch, meaning)


def _agreement(moa: Codes, nearest: Codes, findable: Flags) -> Agreement:
    return Agreement(int((findable & (moa[nearest] == moa)).sum()), int(findable.sum()))


def _batches(info: pa.Table) -> tuple[Labels, str]:
    if "batch" in info.column_names:
        return labels_of(info["batch"]), "the batch column"
    plates = labels_of(info["plate"])
    prefixes = [re.sub(r"[_-][^_-]*$", "", name) for name in plates.names]
    distinct, codes = np.unique(prefixes, return_inverse=True)
    if 1 < len(distinct) < len(prefixes):
        return Labels(codes[plates.codes], distinct.tolist()), f"the start of the plate's name, such as {prefixes[0]}"
    return plates, "the plate"
