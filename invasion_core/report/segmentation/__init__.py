"""What the validation of a trained segmenter showed, in words."""

from invasion_core.imaging.segmentation.agreement import MATCHING_IOU, Agreement
from invasion_core.values.wording import counted

_FEWEST_TO_JUDGE, _FEWEST_TO_BE_SURE = 10, 30
_LEAST_IOU, _LEAST_RECALL, _LEAST_SPEARMAN = 0.7, 0.7, 0.7
_MOST_BIAS = 1.25


def agreement_lines(agreement: Agreement) -> list[str]:
    lines = [f"Overlap: median IoU {agreement.median_iou:.2f}; {agreement.recall:.0%} found at IoU {MATCHING_IOU}"]
    if agreement.precision is not None:
        lines.append(
            f"Detection: precision {agreement.precision:.2f} and F1 {agreement.f1:.2f}, "
            "which are lower bounds if some organoids in view were not traced"
        )
    if agreement.spearman is not None:
        lines.append(
            f"Scores: Spearman {agreement.spearman:.2f} over {counted(agreement.n_scored, 'organoid')}; "
            f"the median found score is {agreement.median_score_ratio:.2g} times the traced one"
        )
    return lines


def verdict(agreement: Agreement) -> str:
    """Whether to trust the segmenter, and on how much that rests."""
    tracings = counted(agreement.n_tracings, "held-out tracing")
    if agreement.n_tracings < _FEWEST_TO_JUDGE:
        return f"Too few to judge: {tracings}. Trace more, and until then check every outline by eye."
    rough = ", so it is rough" if agreement.n_tracings < _FEWEST_TO_BE_SURE else ""
    return f"{_advice(agreement)} This rests on {tracings}{rough}."


def _advice(agreement: Agreement) -> str:
    if agreement.median_iou < _LEAST_IOU or agreement.recall < _LEAST_RECALL:
        return "Do not trust this model: its outlines miss too many of the tracings. Trace more, or train for longer."
    if agreement.spearman is None or agreement.spearman < _LEAST_SPEARMAN:
        return "Trust its outlines for size, but not for the score: it does not rank organoids as the tracings do."
    ranks = "Trust it to rank organoids by their score"
    if not 1 / _MOST_BIAS <= (agreement.median_score_ratio or 0) <= _MOST_BIAS:
        return f"{ranks}, but do not mix its scores with those of tracings, which are on another scale."
    return f"{ranks}, in images like these."
