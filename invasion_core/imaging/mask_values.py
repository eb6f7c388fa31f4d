"""What the values of a mask mean: foreground and background, object ids, or the greys of a photograph."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from invasion_core.errors import InputError
from invasion_core.imaging.rings import Rings, find_rings
from invasion_core.imaging.runs import Runs, encode

_FULL_SCALES = {1, 255, 4095, 2**15 - 1, 2**16 - 1, 2**31 - 1, 2**32 - 1}
_SAMPLED_RUNS = 500_000


class Meaning(NamedTuple):
    binary: bool
    """Every value but the background marks objects, and is no id."""
    background: Any = 0
    inverted: bool = False
    """The background is the brighter of two values."""


def interpret(planes: Sequence[Runs], kind: str, find_background: bool) -> Meaning:
    """One meaning for all planes of a mask."""
    levels = None if kind == "labels" else _two_levels(planes)
    if levels is None:
        return Meaning(kind == "binary")
    low, high = levels
    if 0 in levels or low == high:
        value = high or low
        full = value in _FULL_SCALES or value < 0 or value % 1 or (value >= 100 and planes[0].values.itemsize == 1)
        if not (full or kind == "binary"):
            return Meaning(False)
        inverted = find_background and low != high and surrounds(planes, value)
        return Meaning(True, value if inverted else 0, inverted)
    if find_background and surrounds(planes, high):
        return Meaning(True, high, True)
    # Without a zero, as in ilastik's 1 and 2. Two labels that merely share the image stay labels.
    if find_background and surrounds(planes, low):
        return Meaning(True, low)
    return Meaning(kind == "binary")


def object_ids(plane: NDArray[Any]) -> NDArray[Any]:
    """A 2-D mask as `read_mask` takes it: booleans if it is binary, or else whole numbers with 0 for the background."""
    values = plane.astype(np.uint8) if plane.dtype == np.bool_ else without_nan(plane)
    runs = encode(values)
    meaning = interpret([runs], "auto", find_background=True)
    if meaning.binary:
        return values != meaning.background
    object_rings(runs, meaning, check=True)
    return values.astype(np.int64)


def bright_on_dark(stack: NDArray[Any]) -> NDArray[Any]:
    """A (Z, Y, X) mask of dark objects on a bright ground as booleans, true on the objects. Other images stay."""
    low, high = stack.min(), stack.max()
    # This spares a photograph the encoding.
    if any(((plane != low) & (plane != high)).any() for plane in stack):
        return stack
    meaning = interpret([encode(plane) for plane in stack], "auto", find_background=True)
    return stack != meaning.background if meaning.inverted else stack


def object_rings(runs: Runs, meaning: Meaning, check: bool) -> Rings:
    """The rings round a plane's objects. With `check`, a photograph is refused."""
    check = check and not meaning.binary
    if check and len(runs.starts) > 8 * _SAMPLED_RUNS:
        # A large photograph has a ring per pixel, which would fill the memory before it was recognised.
        sample = runs.band(_SAMPLED_RUNS)
        labels = _run_labels(sample, meaning)
        _refuse_photograph(labels, find_rings(sample, labels))
    labels = _run_labels(runs, meaning)
    rings = find_rings(runs, labels)
    if check:
        _refuse_photograph(labels, rings)
    return rings


def _two_levels(planes: Sequence[Runs]) -> tuple[Any, Any] | None:
    """The lowest and highest value, if there is no other."""
    levels: set[Any] = set()
    for runs in planes:
        values = without_nan(runs.values)
        low, high = values.min(), values.max()
        levels |= {low.item(), high.item()}
        if len(levels) > 2 or ((values != low) & (values != high)).any():
            return None
    if not np.isfinite(list(levels)).all():
        raise InputError("the mask holds infinite values")
    return min(levels), max(levels)


def without_nan(values: NDArray[Any]) -> NDArray[Any]:
    return np.where(np.isnan(values), 0, values) if values.dtype.kind == "f" else values


def surrounds(planes: Sequence[Runs], value: Any) -> bool:
    """Whether one connected piece of this value frames the image, as a background does."""
    corners = np.mean([(runs.values[[0, runs.rows[1] - 1, runs.rows[-2], -1]] == value).sum() for runs in planes])
    if corners < 2:
        return False
    shares = []
    for runs in planes:
        rings = find_rings(runs, _closed(runs, (runs.values == value).astype(np.int64)))
        shares.append(rings.border.max(initial=0) / (2 * (runs.width + len(runs.rows) - 1)))
    return bool(np.mean(shares) > (0.5 if corners >= 3 else 0.8))


def _run_labels(runs: Runs, meaning: Meaning) -> NDArray[np.int64]:
    """Each run's label, or 0."""
    values = without_nan(runs.values)
    if meaning.binary:
        return _closed(runs, (values != meaning.background).astype(np.int64))
    if values.dtype.kind == "f" and len(odd := values[~np.isfinite(values) | (values != np.floor(values))]):
        raise InputError(
            f"the mask holds values that are not whole numbers, such as {odd[0]:g}, so it looks like a probability "
            "map, a grey-level image or a mask resized with interpolation. Threshold or segment it first"
        )
    if values.dtype.kind in "if" and values.min() < 0:
        raise InputError(
            f"the mask holds negative values, such as {values.min():g}, which may be background, unlabelled pixels or "
            "ids that overflowed. Save it with 0 for the background and positive ids"
        )
    if (values.dtype.kind == "f" or values.dtype == np.uint64) and int(values.max()) >= 2**63:
        raise InputError(f"the label {int(values.max()):,} is over the limit of 2^63 - 1")
    return _closed(runs, values.astype(np.int64))


def _closed(runs: Runs, labels: NDArray[np.int64]) -> NDArray[np.int64]:
    labels[runs.ends_of_rows] = 0
    return labels


def _refuse_photograph(labels: NDArray[np.int64], rings: Rings) -> None:
    """Labels make few, solid pieces. Grey levels make many thin ones that lie against each other."""
    n_rings, n_pieces, n_pixels = len(rings.area), np.count_nonzero(rings.area > 0), int(rings.area.sum())
    n_labels = np.count_nonzero(np.diff(np.sort(rings.label), prepend=0))
    if n_labels < 5 or n_rings < 100 or (n_rings < 1.8 * n_labels and n_pixels > 2 * n_rings):
        return
    filled = labels != 0
    contacts = np.count_nonzero(filled[1:] & filled[:-1])
    noise = contacts > 0.8 * n_pixels and n_pixels >= 1000
    thin = contacts > 0.1 * n_pixels and n_rings >= 1.8 * n_labels
    scattered = contacts > 0.5 * np.count_nonzero(filled) and n_labels >= 16 and n_pieces > 5 * n_labels
    if noise or thin or scattered:
        raise InputError(
            f"this looks like a photograph or a blurred mask, not a mask: {n_labels:,} of its values lie in "
            f"{n_pieces:,} thin or scattered pieces. Threshold or segment it first"
        )
