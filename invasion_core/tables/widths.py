"""The width by which scores were smoothed. Scores can be compared only at one width."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.errors import InputError

Floats = NDArray[np.float64]

SMOOTHED, IN_PIXELS, IN_MICROMETRES = COLUMNS = "smoothed", "smooth_px", "smooth_um"
USUAL_PIXELS = 2.5
"""The width for pixel traces, unless a column says otherwise."""

_SEES_SMOOTHING = re.compile(r"spectral.?power|perimeter|form.?factor|circularity", re.IGNORECASE)
_ROWS, _SMOOTHED, _PIXELS, _MICROMETRES, _UNCALIBRATED = range(5)
_TOLERANCE = 0.1
_FEWEST_PIXELS = 2.0


def depends_on_width(value: str) -> bool:
    return bool(_SEES_SMOOTHING.search(value))


def width_sums(table: pa.Table, codes: NDArray[np.intp], usable: NDArray[np.bool_], count: int) -> Floats:
    """For each code, the sums over its usable rows that `check_widths` needs."""
    from invasion_core.values.numeric import is_marked, numbers

    def column(name: str) -> Floats:
        return numbers(table, name)[usable] if name in table.column_names else np.full(len(codes), np.nan)

    sums = np.zeros((count, _UNCALIBRATED + 1))
    has_flags, smoothed = SMOOTHED in table.column_names, is_marked(table, SMOOTHED)
    if not (has_flags or IN_PIXELS in table.column_names):
        return sums
    if IN_PIXELS not in table.column_names and not smoothed.any():
        sums[:, _ROWS] = np.bincount(codes[usable], minlength=count)
        return sums
    codes = codes[usable]
    pixels, micrometres = column(IN_PIXELS), column(IN_MICROMETRES)
    if has_flags:
        pixels = np.where(np.isnan(pixels), USUAL_PIXELS * smoothed[usable], pixels)
    terms = np.ones(len(codes)), pixels > 0, pixels, micrometres, (pixels > 0) & np.isnan(micrometres)
    for place, term in enumerate(terms):
        sums[:, place] = np.bincount(codes, np.nan_to_num(term), count)
    return sums


def check_widths(arms: Sequence[Floats], names: Sequence[str]) -> list[str]:
    """Stop if the arms differ in their width, and return notes otherwise.

    `arms` have a row of `width_sums` for each replicate. Replicates count equally, as they do in the test.
    """
    arms = [sums[sums[:, _ROWS] > 0] for sums in arms]
    total = np.concatenate(arms).sum(axis=0)
    if not (all(map(len, arms)) and total[_SMOOTHED]):
        return []
    place, unit = (_PIXELS, "pixels") if total[_UNCALIBRATED] else (_MICROMETRES, "um")
    means = [float(np.mean(sums[:, place] / sums[:, _ROWS])) for sums in arms]
    if np.ptp(means) <= _TOLERANCE * total[place] / total[_SMOOTHED]:
        return _notes_on_coarse_pixels(arms)
    found = ", and ".join(f"{mean:.3g} {unit} in {name}" for mean, name in zip(means, names, strict=True))
    widest = max(float(np.max(sums[:, place] / np.maximum(sums[:, _SMOOTHED], 1))) for sums in arms)
    remedy = f"--smooth {widest:.3g}um"
    if total[_UNCALIBRATED]:
        remedy = f"--pixel-size and one --smooth in micrometres, at least {USUAL_PIXELS} of the largest pixels"
        remedy += " (such as --smooth 5um for pixels of 2 um)"
    raise InputError(
        f"the arms' outlines were smoothed by different widths ({found}), which alone would make their scores differ. "
        f"Score all of them again with {remedy}. In Python that option is smooth='...um'"
    )


def _notes_on_coarse_pixels(arms: Sequence[Floats]) -> list[str]:
    """One true width that hides the steps of the finer pixels may leave those of the coarser."""
    fewest, most = sorted(sums[:, _PIXELS].sum() / max(sums[:, _SMOOTHED].sum(), 1) for sums in arms)
    if not 0 < fewest < min(_FEWEST_PIXELS, (1 - _TOLERANCE) * most):
        return []
    return [
        f"The smoothing spans only {fewest:.2g} of one arm's pixels, so masks still score higher there. "
        f"Smooth all by {USUAL_PIXELS} of the largest pixels."
    ]
