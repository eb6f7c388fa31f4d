"""Each treatment's most similar treatment of another compound."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from invasion_core.runtime.threads import slices
from invasion_core.screen.analysis.dosing import CONTROL, Dosing
from invasion_core.tables.results import result_table, take
from invasion_core.values.arrays import Codes, Flags, Floats
from invasion_core.values.labels import read_labels

_BLOCK = 512
# Keeps the covariance invertible.
_LEAST_SHRINKAGE = 1e-6


@dataclass(frozen=True)
class MechanismAgreement:
    """Of the treatments whose mechanism could have been found among the allowed neighbours, how many had it."""

    right: int
    total: int


@dataclass(frozen=True)
class Neighbors:
    table: pa.Table
    other_compound: MechanismAgreement
    other_batch: MechanismAgreement
    batches: str
    """What was taken for a batch, in words."""


def shrunk_precision(rows: Floats) -> Floats:
    """The inverse of Ledoit and Wolf's (2004) covariance."""
    n_rows, n_features = rows.shape
    centered = (rows - rows.mean(axis=0)) / np.sqrt(n_rows)
    shrinkage = max(_shrinkage(centered), _LEAST_SHRINKAGE)
    ridge = shrinkage * (centered**2).sum() / n_features
    centered *= np.sqrt(1 - shrinkage)
    if n_rows >= n_features:
        return np.linalg.inv(centered.T @ centered + ridge * np.eye(n_features))
    # Woodbury's identity needs a matrix of wells by wells, in place of thousands of features.
    explained = centered.T @ np.linalg.solve(centered @ centered.T + ridge * np.eye(n_rows), centered)
    return (np.eye(n_features) - explained) / ridge


def _shrinkage(centered: Floats) -> float:
    """scikit-learn's `ledoit_wolf_shrinkage`, whose import takes longer than a plate's analysis.

    `centered.T @ centered` is the covariance.
    """
    n_rows, n_features = centered.shape
    lengths = np.vecdot(centered, centered)
    product = centered.T @ centered if n_rows >= n_features else centered @ centered.T
    squares = (product**2).sum()
    noise = (lengths**2).sum() - squares / n_rows
    distance = squares - lengths.sum() ** 2 / n_features
    return float(min(noise / distance, 1.0)) if distance > 0 else 0.0


def find_neighbors(profiles: Floats, reference: Flags, dosing: Dosing, info: pa.Table) -> Neighbors:
    """By the cosine of treatment means, after whitening by the reference wells. Mechanisms play no part in it."""
    means = dosing.means(profiles)
    weighted = means @ shrunk_precision(profiles[reference])
    lengths = np.sqrt(np.vecdot(weighted, means))
    # With one feature every cosine is 1 or -1, and none is nearest.
    queries = np.flatnonzero((lengths > 0) & (profiles.shape[1] > 1))
    # An unknown compound learns most from its nearest known one.
    candidates = queries[dosing.moa[queries] >= 0] if (dosing.moa >= 0).any() else queries
    targets = weighted[candidates] / lengths[candidates, None]

    batches, meaning = _batches(info)
    treated = dosing.treatment != CONTROL
    in_batch = np.zeros((len(means), batches.max() + 2), np.float32)
    in_batch[dosing.treatment[treated], batches[treated]] = 1
    target_batches = in_batch[candidates]

    near, far = _Matches(dosing.moa, candidates), _Matches(dosing.moa, candidates)
    if len(candidates):
        for part in slices(len(queries), _BLOCK):
            rows = queries[part]
            cosines = (means[rows] / lengths[rows, None]) @ targets.T
            other_compound = dosing.compound[rows, None] != dosing.compound[candidates]
            other_batch = in_batch[rows] @ target_batches.T == 0
            near.choose(rows, cosines, other_compound)
            far.choose(rows, cosines, other_compound & other_batch)

    neighbor, distant = take(dosing.table, near.nearest), take(dosing.table, far.nearest)
    columns = {
        "predicted_moa": neighbor["moa"],
        "neighbor_compound": neighbor["compound"],
        "neighbor_concentration": neighbor["concentration"],
        "similarity": near.similarity,
        "other_batch_moa": distant["moa"],
        "other_batch_compound": distant["compound"],
        "other_batch_similarity": far.similarity,
    }
    return Neighbors(result_table(columns, base=dosing.table), near.agreement(), far.agreement(), meaning)


class _Matches:
    """Each treatment's nearest allowed candidate, or -1. It is filled a block of treatments at a time."""

    def __init__(self, moa: Codes, candidates: Codes) -> None:
        self._moa = moa
        self._candidates = candidates
        self._findable = np.zeros(len(moa), bool)
        self.nearest = np.full(len(moa), -1)
        self.similarity = np.full(len(moa), np.nan)

    def choose(self, rows: Codes, cosines: Floats, allowed: Flags) -> None:
        """`cosines` and `allowed` have a row for each of `rows` and a column per candidate."""
        best = np.where(allowed, cosines, -np.inf).argmax(axis=1)
        found = allowed.any(axis=1)
        self.nearest[rows[found]] = self._candidates[best[found]]
        self.similarity[rows[found]] = cosines[found, best[found]]
        known = self._moa[rows] >= 0
        same_moa = self._moa[rows[known], None] == self._moa[self._candidates]
        self._findable[rows[known]] = (same_moa & allowed[known]).any(axis=1)

    def agreement(self) -> MechanismAgreement:
        right = self._findable & (self._moa[self.nearest] == self._moa)
        return MechanismAgreement(int(right.sum()), int(self._findable.sum()))


def _batches(info: pa.Table) -> tuple[Codes, str]:
    """Each well's batch, and what was taken for one."""
    if "batch" in info.column_names:
        return read_labels(info["batch"], "batch").codes, "the batch column"
    plates = read_labels(info["plate"], "plate")
    prefixes = [re.sub(r"[_-][^_-]*$", "", name) for name in plates.names]
    distinct, codes = np.unique(prefixes, return_inverse=True)
    if 1 < len(distinct) < len(prefixes):
        return codes[plates.codes], f"the start of the plate's name, such as {prefixes[0]}"
    return plates.codes, "the plate"
