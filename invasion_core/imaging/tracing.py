"""Masks to outlines."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from invasion_core.contours import Contours
from invasion_core.errors import InputError, one_of
from invasion_core.imaging.mask_values import Meaning, classes_or_ids, interpret, object_rings, without_nan
from invasion_core.imaging.rings import Rings
from invasion_core.imaging.runs import Runs, encode
from invasion_core.imaging.slides import trace_bands
from invasion_core.imaging.soft_edges import sharpen
from invasion_core.layouts import attributes
from invasion_core.layouts.polygons import rings_column
from invasion_core.values.arrays import from_numpy

KINDS = ("auto", "binary", "labels", "pieces")


def trace(mask: ArrayLike, *, kind: str = "auto") -> Contours:
    """Outline every object of a 2-D mask, along pixel edges and with a vertex at each corner.

    Pixel (row r, column c) covers [c, c + 1] x [r, r + 1]. Zero and NaN are background.

    Parameters
    ----------
    kind
        `labels`: a row per value, in ascending order, with its largest piece as the outline.
        `binary`: a row per 8-connected piece of the non-zero pixels, numbered from 1 in raster order.
        `pieces`: the same, but pixels of different values are never joined.
        `auto`: `binary` for booleans and for one value such as 1 or 255; otherwise `labels`, and a photograph
        is refused.

    Returns
    -------
    Contours
        With `label`, `n_pixels` (of all parts), `n_parts`, `n_holes` and `net_area` (of the outlined part),
        `other_area`, `touches_border` (any part), `pixel_trace` and `other_rings`.
    """
    one_of("kind", kind, KINDS)
    runs = as_runs(mask)
    meaning = Meaning(True) if kind == "binary" else interpret([runs], kind, find_background=False)
    rings = object_rings(runs, meaning, check=kind == "auto")
    return objects_of(rings, meaning.binary or kind == "pieces")


class Traced(NamedTuple):
    planes: Iterable[Contours]
    guesses: dict[str, Any]
    """Whichever of `binary`, `inverted`, `background` and `threshold` were found."""
    n_joined: int
    """Large pieces that share a row with a larger piece of their label."""


class Interpreted(NamedTuple):
    """A file's planes, and what their values were found to mean."""

    planes: Sequence[Runs]
    rings: list[Rings]
    meaning: Meaning
    by_id: bool
    """A value is one object, in however many pieces."""
    guesses: dict[str, Any]
    n_joined: int


def interpret_planes(masks: Iterable[ArrayLike | Runs], kind: str, coloured: bool) -> Interpreted:
    """Find the background of one file's planes, their grey edges and whether their values are classes.

    `labels` takes the values as they are. With `coloured`, they stand for colours, and 0 for the background.
    """
    one_of("kind", kind, KINDS)
    planes: Sequence[Runs] = [mask if isinstance(mask, Runs) else as_runs(mask) for mask in masks]
    guess = kind != "labels" and not coloured
    planes, threshold = sharpen(planes) if guess else (planes, None)
    if kind == "binary" and any((without_nan(runs.values) == 0).any() for runs in planes):
        meaning = Meaning(True)
    else:
        meaning = interpret(planes, kind, find_background=guess)
    rings = [object_rings(runs, meaning, check=kind == "auto") for runs in planes]
    return _interpreted(planes, rings, meaning, kind, coloured, threshold)


def _interpreted(
    planes: Sequence[Runs], rings: list[Rings], meaning: Meaning, kind: str, coloured: bool, threshold: float | None
) -> Interpreted:
    by_id, n_further = not meaning.binary and kind != "pieces", 0
    if by_id and kind == "auto":
        are_classes, n_further = classes_or_ids(rings, meaning)
        by_id = not (coloured or meaning.zero_label or are_classes)
    found = {"binary": meaning.binary, "inverted": meaning.inverted, "threshold": threshold}
    guesses = {name: value for name, value in found.items() if value}
    if meaning.background and not meaning.binary:
        guesses["background"] = meaning.background
    return Interpreted(planes, rings, meaning, by_id, guesses, n_further if by_id else 0)


def trace_planes(masks: Iterable[ArrayLike | Runs], *, kind: str = "auto", coloured: bool = False) -> Traced:
    """Trace the planes of one file, as `interpret_planes` takes them."""
    planes, rings, meaning, by_id, guesses, n_joined = interpret_planes(masks, kind, coloured)
    # A slide's runs take about half as much memory as the outlines that are made next.
    del planes
    traced = [objects_of(each, by_piece=not by_id) for each in rings]
    if not (by_id or meaning.binary or coloured):
        traced = [_with_classes(*pair, meaning) for pair in zip(traced, rings, strict=True)]
    return Traced(traced, guesses, n_joined)


def trace_slide(bands: Iterable[Runs], height: int, kind: str, batch_rings: int | None) -> Traced | None:
    """Like `trace_planes` for one plane, whose rows come in batches. None if it takes `trace_planes` to read it."""
    one_of("kind", kind, KINDS)
    slide = trace_bands(bands, height, kind)
    if slide is None:
        return None
    found = _interpreted([], [slide.rings], slide.meaning, kind, False, None)
    return Traced(_batches(slide.rings, slide.meaning, found.by_id, batch_rings), found.guesses, found.n_joined)


def _batches(rings: Rings, meaning: Meaning, by_id: bool, size: int | None) -> Iterator[Contours]:
    """The rows of `objects_of`, from about `size` rings at a time."""
    keys = rings.label if by_id else rings.outer
    order = np.argsort(keys, kind="stable")
    size = size or len(order) + 1
    # A row's rings stay together.
    stops = np.unique(keys.searchsorted(keys[order[size - 1 :: size]], "right", order))
    n_rows = 0
    for chosen in np.split(order, stops[stops < len(order)]):
        own = rings.take(np.sort(chosen))
        contours = objects_of(own, by_piece=not by_id, first_number=n_rows + 1)
        n_rows += len(contours)
        yield contours if by_id or meaning.binary else _with_classes(contours, own, meaning)


def _with_classes(contours: Contours, rings: Rings, meaning: Meaning) -> Contours:
    values = rings.label[rings.area > 0]
    values[values == meaning.zero_label] = 0
    return contours.with_attributes(contours.attributes.add_column(1, "class", from_numpy(values)))


def as_runs(mask: ArrayLike) -> Runs:
    return encode(_checked(mask))


def _checked(mask: ArrayLike) -> NDArray[Any]:
    plane = np.ma.filled(mask, 0) if hasattr(mask, "filled") else np.asarray(mask)
    if plane.ndim != 2 or plane.dtype.kind not in "buif" or plane.itemsize > 8:
        raise InputError(f"a mask must be a 2-D array of real numbers, not {plane.dtype} of shape {plane.shape}")
    if plane.size == 0:
        return np.zeros((1, 1), np.uint8)
    if plane.dtype == np.bool_:
        # Pillow's booleans hold 255, and other sources may mix it with 1.
        return np.not_equal(plane.view(np.uint8), 0).view(np.uint8)
    return plane


def objects_of(rings: Rings, by_piece: bool, first_number: int = 1) -> Contours:
    """Group rings into rows. Pieces are numbered from `first_number`."""
    n_rings = len(rings.area)
    net_areas = np.bincount(rings.outer, rings.area, n_rings).astype(np.float64, copy=False)
    pieces = np.flatnonzero(rings.area > 0)
    if by_piece:
        labels = np.arange(len(pieces)) + first_number
    else:
        pieces = pieces[np.lexsort((-net_areas[pieces], rings.label[pieces]))]
        labels = rings.label[pieces]
    is_largest = labels != np.concatenate([[0], labels[:-1]])
    outlines, piece_rows = pieces[is_largest], is_largest.cumsum() - 1
    n_rows = len(outlines)

    rows = np.empty(n_rings, np.int64)
    rows[pieces] = piece_rows
    rows = rows[rings.outer]
    is_other = np.ones(n_rings, np.bool_)
    is_other[outlines] = False
    others = np.flatnonzero(is_other)
    others = others[np.argsort(rows[others], kind="stable")]
    other_rings = rings_column(*rings.coordinates(others), np.bincount(rows[others], minlength=n_rows))

    n_pixels = np.bincount(rows, rings.area, n_rows).astype(np.int64)
    columns = {
        "label": labels[is_largest],
        "n_pixels": n_pixels,
        attributes.N_PARTS: np.bincount(piece_rows, minlength=n_rows),
        attributes.N_HOLES: np.bincount(rings.outer, minlength=n_rings)[outlines] - 1,
        attributes.NET_AREA: net_areas[outlines],
        attributes.OTHER_AREA: n_pixels - net_areas[outlines],
        "touches_border": np.bincount(rows, rings.border, n_rows) > 0,
        attributes.PIXEL_TRACE: np.ones(n_rows, np.bool_),
    }
    arrays = {name: from_numpy(values) for name, values in columns.items()}
    return Contours(*rings.coordinates(outlines), pa.table(arrays | {attributes.OTHER_RINGS: other_rings}))
