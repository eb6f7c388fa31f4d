"""What the values of a mask mean: foreground and background, object ids, or the greys of a photograph."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from invasion_core.errors import InputError, NoOutlinesError
from invasion_core.imaging.components import label_pieces
from invasion_core.imaging.rings import Rings, find_rings
from invasion_core.imaging.runs import Runs, encode
from invasion_core.imaging.soft_edges import Tally, may_be_soft, sharpen

_FULL_SCALES = {1, 255, 4095, 2**15 - 1, 2**16 - 1, 2**31 - 1, 2**32 - 1}
_SAMPLED_RUNS = 500_000
_LEAST_OBJECT_PIXELS, _LEAST_SHARE_OF_LARGEST = 32, 0.02
_LEAST_PEER_PIXELS, _LEAST_SHARE_OF_PEER = 100, 0.1
_THICKEST_SHELL = 2.5
_LEAST_SHARE_OF_BORDER = 1 / 3
"""No rule takes a value that holds less for the background."""


class Meaning(NamedTuple):
    binary: bool
    """Every value but the background marks objects, and is no id."""
    background: Any = 0
    inverted: bool = False
    """The background is the brighter of two values."""
    zero_label: int = 0
    """The label that stands for 0, where 0 marks objects."""


def interpret(planes: Sequence[Runs], kind: str, find_background: bool) -> Meaning:
    """One meaning for all planes of a mask."""
    levels = None if kind == "labels" else _two_levels(planes)
    if levels is None:
        return _many_levels(planes, kind) if find_background else Meaning(kind == "binary")
    low, high = levels
    if find_background and low == high:
        return Meaning(True, low)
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
    if find_background and (surrounds(planes, low) or _encloses(planes, low)):
        return Meaning(True, low)
    return Meaning(kind == "binary")


def interpret_rings(rings: Rings, shape: tuple[int, int], dtype: np.dtype[Any], kind: str) -> Meaning | None:
    """The meaning of a plane's values from the rings of all but 0, or None where that takes a look at its pixels."""
    if kind == "labels":
        return Meaning(False)
    if not len(rings.label):
        return None
    low, high = rings.label.min().item(), rings.label.max().item()
    has_zero = rings.area.sum() < shape[0] * shape[1]
    border = max(rings.border.max(), 0 if has_zero else rings.border.sum(where=rings.label == low))
    if border > _LEAST_SHARE_OF_BORDER * 2 * sum(shape) or may_be_soft([Tally(rings.label, rings.area)], high):
        return None
    # No other value than 0 can be the background now, so it no longer matters where they lie.
    meaning = interpret([encode(np.array([[0, low, high, 0]], dtype))], kind, find_background=True)
    # The rings of a binary mask would join neighbours of different values.
    return None if meaning.binary and low != high else meaning


def _many_levels(planes: Sequence[Runs], kind: str) -> Meaning:
    """The background is 0, unless 0 is in no corner and another value frames the image."""
    binary = kind == "binary"
    corners = np.concatenate([without_nan(corner_values(runs)) for runs in planes])
    if not corners.all():
        return Meaning(binary)
    values, counts = np.unique(corners, return_counts=True)
    background = values[counts.argmax()].item()
    zeros = [without_nan(runs.values) == 0 for runs in planes]
    if not surrounds(planes, background):
        background = min(without_nan(runs.values).min().item() for runs in planes)
        if any(zero.any() for zero in zeros) or not _encloses(planes, background):
            return Meaning(binary)
    # A watershed draws thin lines of 0 between its labels.
    lengths = np.concatenate([runs.lengths[zero] for runs, zero in zip(planes, zeros, strict=True)])
    solid = len(lengths) > 0 and np.median(lengths) > 2
    highest = max(without_nan(runs.values).max().item() for runs in planes)
    return Meaning(binary, background, zero_label=int(highest) + 1 if solid and np.isfinite(highest) else 0)


def classes_or_ids(planes: Sequence[Rings], meaning: Meaning) -> tuple[bool, int]:
    """Whether the values name classes of objects, and how many large pieces lie beside a larger one of their value.

    An id may lie in two large pieces by chance, but few ids do.
    """
    n_labels, n_further = np.sum([_count_large_pieces(rings) for rings in planes], axis=0).tolist()
    # Pixel classifiers give the background a class too, which tools that number objects do not.
    if meaning.background == 0 and n_further == 1 and n_labels <= 2:
        return any(map(_has_distant_peers, planes)), n_further
    return n_further >= max(1, n_labels / 2), n_further


def _has_distant_peers(rings: Rings) -> bool:
    """Whether a value has two pieces of like size that lie apart. The parts of one object lie close together."""
    for label in np.unique(rings.label):
        pieces = np.flatnonzero((rings.label == label) & (rings.area >= _LEAST_PEER_PIXELS))
        pair = pieces[np.argsort(rings.area[pieces])[-2:]]
        if len(pair) < 2 or rings.area[pair[0]] < _LEAST_SHARE_OF_PEER * rings.area[pair[1]]:
            continue
        x, y, offsets = rings.coordinates(pair)
        smaller, larger = np.split(np.column_stack([x, y]), offsets[1:2])
        gap = np.maximum(smaller.min(axis=0) - larger.max(axis=0), larger.min(axis=0) - smaller.max(axis=0)).max()
        if gap > np.sqrt(rings.area[pair[0]] / np.pi):
            return True
    return False


def _count_large_pieces(rings: Rings) -> tuple[int, int]:
    """The number of labels, and of pieces that could be objects of their own beside each label's largest."""
    is_piece = rings.area > 0
    areas = np.bincount(rings.outer, rings.area, len(is_piece))[is_piece]
    labels, codes = np.unique(rings.label[is_piece], return_inverse=True)
    largest = np.zeros(len(labels))
    np.maximum.at(largest, codes, areas)
    large = areas >= np.maximum(_LEAST_OBJECT_PIXELS, _LEAST_SHARE_OF_LARGEST * largest[codes])
    return len(labels), int(large.sum() - (largest >= _LEAST_OBJECT_PIXELS).sum())


def object_ids(plane: NDArray[Any]) -> NDArray[Any]:
    """A 2-D mask as `read_mask` takes it: booleans if it is binary, or else whole numbers with 0 for the background."""
    values = plane.astype(np.uint8) if plane.dtype == np.bool_ else without_nan(plane)
    (runs,), threshold = sharpen([encode(values)])
    if threshold is not None:
        values = values > threshold
    meaning = interpret([runs], "auto", find_background=True)
    if meaning.binary:
        return values != meaning.background
    rings = object_rings(runs, meaning, check=True)
    ids = _ids(values, meaning).astype(np.int64)
    are_classes, _ = classes_or_ids([rings], meaning)
    return label_pieces(ids).astype(np.int64) if meaning.zero_label or are_classes else ids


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
    runs, labels = labelled_runs(runs, meaning)
    if check and len(runs.starts) > 8 * _SAMPLED_RUNS:
        # A large photograph has a ring per pixel, which would fill the memory before it was recognised.
        sample = runs.band(_SAMPLED_RUNS)
        sampled = _run_labels(sample, meaning)
        refuse_photograph(count_contacts(sampled), find_rings(sample, sampled))
    rings = find_rings(runs, labels)
    if check:
        refuse_photograph(count_contacts(labels), rings)
        _refuse_blended_labels(labels, rings)
    return rings


def labelled_runs(runs: Runs, meaning: Meaning) -> tuple[Runs, NDArray[np.int64]]:
    """The runs, and a label for each that is 0 or unlike its neighbours'."""
    labels = _run_labels(runs, meaning)
    return _joined(runs, labels) if meaning.binary else (runs, labels)


def _joined(runs: Runs, labels: NDArray[np.int64]) -> tuple[Runs, NDArray[np.int64]]:
    """One run for neighbours that differ in value but are both foreground."""
    repeats = np.flatnonzero(labels[1:] & labels[:-1]) + 1
    if not len(repeats):
        return runs, labels
    rows = runs.rows - np.searchsorted(repeats, runs.rows)
    starts, values = np.delete(runs.starts, repeats), np.delete(runs.values, repeats)
    return Runs(rows, starts, values, runs.width), np.delete(labels, repeats)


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
    corners = np.mean([(corner_values(runs) == value).sum() for runs in planes])
    if corners < 2:
        return False
    shares = [_rings_of(runs, value).border.max(initial=0) / _border_length(runs) for runs in planes]
    return bool(np.mean(shares) > (0.5 if corners >= 3 else 0.8))


def corner_values(runs: Runs) -> NDArray[Any]:
    return runs.values[[0, runs.rows[1] - 1, runs.rows[-2], -1]]


def _encloses(planes: Sequence[Runs], value: Any) -> bool:
    """Whether this value holds a third of the border and has objects inside it, as a crowded background does."""
    shares, n_holes = [], 0
    for runs in planes:
        rings = _rings_of(runs, value)
        shares.append(rings.border.sum() / _border_length(runs))
        n_holes += int(np.count_nonzero(rings.area < 0))
    return bool(n_holes and np.mean(shares) > _LEAST_SHARE_OF_BORDER)


def _rings_of(runs: Runs, value: Any) -> Rings:
    return find_rings(runs, _closed(runs, (runs.values == value).astype(np.int64)))


def _border_length(runs: Runs) -> int:
    return 2 * (runs.width + runs.height)


def _ids(values: NDArray[Any], meaning: Meaning) -> NDArray[Any]:
    """The values with 0 for the background."""
    if meaning.background == 0:
        return values
    ids = np.where(values == 0, np.int64(meaning.zero_label), values) if meaning.zero_label else values.copy()
    ids[values == meaning.background] = 0
    return ids


def _run_labels(runs: Runs, meaning: Meaning) -> NDArray[np.int64]:
    """Each run's label, or 0."""
    values = without_nan(runs.values)
    if meaning.binary:
        return _closed(runs, (values != meaning.background).astype(np.int64))
    values = _ids(values, meaning)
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


def count_contacts(labels: NDArray[np.int64]) -> tuple[int, int]:
    """How many runs of objects follow directly on another, and how many there are."""
    filled = labels != 0
    return int(np.count_nonzero(filled[1:] & filled[:-1])), int(np.count_nonzero(filled))


def refuse_photograph(counts: Sequence[int], rings: Rings) -> None:
    """Labels make few, solid pieces. Grey levels make many thin ones that lie against each other."""
    n_rings, n_pieces, n_pixels = len(rings.area), np.count_nonzero(rings.area > 0), int(rings.area.sum())
    n_labels = np.count_nonzero(np.diff(np.sort(rings.label), prepend=0))
    if n_labels < 5 or n_rings < 100 or (n_rings < 1.8 * n_labels and n_pixels > 2 * n_rings):
        return
    contacts, n_filled = counts
    noise = contacts > 0.8 * n_pixels and n_pixels >= 1000
    thin = contacts > 0.1 * n_pixels and n_rings >= 1.8 * n_labels
    scattered = contacts > 0.5 * n_filled and n_labels >= 16 and n_pieces > 5 * n_labels
    if noise or thin or scattered:
        # Thin pieces alone are more often a spoilt mask, which must not be passed over.
        raise (NoOutlinesError if noise or scattered else InputError)(
            f"this looks like a photograph or a blurred mask, not a mask: {n_labels:,} of its values lie in "
            f"{n_pieces:,} thin or scattered pieces. Threshold or segment it first"
        )


def find_shells(rings: Rings) -> NDArray[np.bool_]:
    """Interpolation wraps an object in thin shells of the lower labels. A class for borders has nothing but shells."""
    net_areas = np.bincount(rings.outer, rings.area, len(rings.area))
    large = rings.area >= _LEAST_PEER_PIXELS
    thin = large & (net_areas < _THICKEST_SHELL * _circumferences(rings.area))
    shells = thin & (net_areas < rings.area / 2)
    return shells & np.isin(rings.label, rings.label[large & ~thin]) if shells.any() else shells


def _circumferences(areas: NDArray[np.int64]) -> NDArray[np.float64]:
    return np.sqrt(4 * np.pi * np.maximum(areas, 0))


def _refuse_blended_labels(labels: NDArray[np.int64], rings: Rings) -> None:
    shells = find_shells(rings)
    if not shells.any():
        return
    # Each row through a filled shell steps up to its content once. An empty one is the wall of a cyst.
    steps_up = np.count_nonzero(np.isin(labels[:-1], rings.label[shells]) & (labels[1:] > labels[:-1]))
    if steps_up > _circumferences(rings.area[shells]).sum() / (2 * np.pi):
        raise InputError(
            "some objects are wrapped in thin shells of other objects' labels, as after resizing with interpolation. "
            "Resize labels by nearest neighbour, or take the values as they are with `mask_kind='labels'`"
        )
