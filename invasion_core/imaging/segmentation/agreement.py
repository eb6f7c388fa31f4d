"""How well found outlines agree with tracings, in overlap and in invasion score."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.contours import Contours
from invasion_core.errors import InputError
from invasion_core.imaging.segmentation.overlap import overlaps
from invasion_core.shape.scoring import score
from invasion_core.tables.results import result_table

OutlinesByImage = Sequence[Sequence[NDArray[Any]]]
"""For each image, its outlines as (vertices, 2) arrays in pixels."""

MATCHING_IOU = 0.5
_FEWEST_RANKED = 3


@dataclass(frozen=True)
class Agreement:
    """A figure is None where there is nothing to compute it from."""

    n_tracings: int
    n_found: int
    n_scored: int
    """Tracings that have a score and overlap an outline with one. The figures on scores rest on these."""
    median_iou: float
    """Of all tracings. One that nothing overlaps counts as 0."""
    spearman: float | None
    median_score_ratio: float | None
    """Found over traced."""
    recall: float
    """The share of tracings that were found, one to one, at an IoU of 0.5."""
    precision: float | None
    """This and `f1` are lower bounds where some organoids in view were not traced."""
    f1: float


class Comparison(NamedTuple):
    table: pa.Table
    """A row per tracing: `image`, `tracing`, `found`, `iou`, `traced_score` and `found_score`.

    The first three are positions, from 0. `found` is the outline with the highest IoU, and null if none overlaps.
    """
    summary: Agreement


def compare_outlines(tracings: OutlinesByImage, found: OutlinesByImage) -> Comparison:
    """Match each tracing with the outline that overlaps it most, and score both as `score` does by default."""
    if len(tracings) != len(found):
        raise InputError(f"there are tracings of {len(tracings):,} images, and found outlines of {len(found):,}")
    if not any(map(len, tracings)):
        raise InputError("there are no tracings to compare with")
    rows, partners, n_matched = [], [], 0
    for image, (traced, outlines) in enumerate(zip(tracings, found, strict=True)):
        ious = overlaps(traced, outlines)
        n_matched += _count_matches(ious)
        for tracing, row in enumerate(ious):
            best = int(row.argmax()) if row.any() else -1
            rows.append((image, tracing, best, row.max(initial=0.0)))
            partners.append(outlines[best] if best >= 0 else np.empty((0, 2)))
    images, positions, chosen, iou = map(np.array, zip(*rows, strict=True))
    traced_score = _scores([outline for traced in tracings for outline in traced])
    found_score = _scores(partners)
    table = result_table(
        {
            "image": images,
            "tracing": positions,
            "found": pa.array(chosen, mask=chosen < 0),
            "iou": iou,
            "traced_score": traced_score,
            "found_score": found_score,
        }
    )
    n_found = sum(len(outline) > 0 for outlines in found for outline in outlines)
    return Comparison(table, _summarise(iou, traced_score, found_score, n_found, n_matched))


def _count_matches(ious: NDArray[np.float64]) -> int:
    from scipy.optimize import linear_sum_assignment

    close = ious >= MATCHING_IOU
    return int(close[linear_sum_assignment(close, maximize=True)].sum())


def _scores(outlines: Sequence[NDArray[Any]]) -> NDArray[np.float64]:
    return score(Contours.from_arrays(outlines))["spectral_power"].to_numpy()


def _summarise(
    iou: NDArray[np.float64], traced: NDArray[np.float64], found: NDArray[np.float64], n_found: int, n_matched: int
) -> Agreement:
    from scipy.stats import spearmanr

    scored = (traced > 0) & (found > 0)
    traced, found = traced[scored], found[scored]
    can_rank = len(traced) >= _FEWEST_RANKED and np.ptp(traced) > 0 and np.ptp(found) > 0
    return Agreement(
        n_tracings=len(iou),
        n_found=n_found,
        n_scored=len(traced),
        median_iou=float(np.median(iou)),
        spearman=float(spearmanr(traced, found).statistic) if can_rank else None,
        median_score_ratio=float(np.median(found / traced)) if len(traced) else None,
        recall=n_matched / len(iou),
        precision=n_matched / n_found if n_found else None,
        f1=2 * n_matched / (len(iou) + n_found),
    )
