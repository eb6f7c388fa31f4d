"""From an image in memory to its organoids' outlines, by whichever method suits it."""

from collections.abc import Iterable, Sequence
from functools import cache
from os import PathLike
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from invasion_core.contours import Contours
from invasion_core.errors import InputError, ParameterError, require
from invasion_core.imaging.components import LabelImage, keep_labels, label_pieces
from invasion_core.imaging.contrast import FLUORESCENCE, TRANSMITTED, guess_light, is_blank
from invasion_core.imaging.projection import project
from invasion_core.imaging.segmentation.fluorescence import stained_outlines
from invasion_core.imaging.segmentation.found import Prompt, Segmenter, as_picture
from invasion_core.imaging.segmentation.grey import grey_stack
from invasion_core.layouts import attributes
from invasion_core.tables.columns import make_room
from invasion_core.tables.objects import judged
from invasion_core.tables.results import result_table, take
from invasion_core.values.arrays import from_numpy, to_numpy

LIGHTS = ("auto", FLUORESCENCE, TRANSMITTED)

# What a reader said of a prompt's own shape is not true of the outline that it leads to.
_OF_A_SHAPE = {
    *(attributes.N_PARTS, attributes.N_HOLES, attributes.NET_AREA, attributes.OTHER_AREA, attributes.OTHER_RINGS),
    *(attributes.PIXEL_TRACE, attributes.PIXEL_WIDTH, attributes.PIXEL_HEIGHT, attributes.UNIT),
    *("n_pixels", "binary", "touches_border", "image_width", "image_height"),
}


def segment(
    image: ArrayLike,
    *,
    model: Segmenter | None = None,
    prompts: Contours | Iterable[Sequence[float]] | None = None,
    light: str = "auto",
) -> Contours:
    """Outline the organoids in one image, to a fraction of a pixel.

    Parameters
    ----------
    image : (Y, X), or a (Z, Y, X) stack to project, either with or without a last axis of colours
    model : from `load_segmenter`. Without one, fluorescence is thresholded, and transmitted light goes to the
        pretrained model, which needs the extra `segment`
    prompts : for each organoid, a click (x, y) or a box (left, top, right, bottom) in pixels. Of `Contours`, the
        boxes round them are taken, and their columns pass through
    light : "fluorescence" or "transmitted", in place of a guess

    Returns
    -------
    Contours
        With `label`, `confidence` from 0 to 1, and `touches_border`. A threshold adds the columns of `imaging.trace`,
        and `left_out` for detached cells. With prompts there is a row for each, without vertices if it led to nothing.

    Examples
    --------
    >>> y, x = np.ogrid[:200, :200]
    >>> found = segment(200 * (np.hypot(x - 90, y - 100) < 40))
    >>> found.attributes["touches_border"].to_pylist()
    [False]
    """
    check_light(light)
    if isinstance(model, str | PathLike):
        raise ParameterError(f"`model` must be a segmenter, such as `load_segmenter` returns, not {model!r}")
    stack = grey_stack(image)
    if model is None and (guess_light([project(stack)]) if light == "auto" else light) == TRANSMITTED:
        model = _pretrained()
    if prompts is None:
        return _stained(stack) if model is None else _found(stack, model, None)
    given = prompts if isinstance(prompts, Contours) else _as_contours(prompts)
    boxes = _boxes(given, stack.shape[1:])
    found = _stained_at(stack, boxes) if model is None else _found(stack, model, boxes)
    own, table = given.attributes, found.attributes
    own = own.select([name for name in own.column_names if name not in _OF_A_SHAPE])
    if "label" in own.column_names:
        table = table.drop_columns("label")
    names = [*make_room(own.column_names, table.column_names), *table.column_names]
    return found.with_attributes(pa.table([*own.columns, *table.columns], names))


def labelled_pieces(found: Contours, shape: tuple[int, ...], min_area: int) -> LabelImage:
    """Outlines as a label image. Where two overlap the earlier one wins, and pieces under `min_area` go."""
    draw, ids = require("skimage.draw", "formats"), np.zeros(shape, np.int32)
    for row in reversed(range(len(found))):
        columns, rows = (found[row] - 0.5).T
        if len(rows):
            ids[draw.polygon(rows, columns, shape)] = row + 1
    pieces = label_pieces(ids)
    return keep_labels(pieces, np.bincount(pieces.ravel()) >= min_area)


def check_light(light: str) -> None:
    if light not in LIGHTS:
        raise ParameterError(f"`light` must be one of {', '.join(LIGHTS)}, not {light!r}")


@cache
def _pretrained() -> Segmenter:
    require("torch", "segment")
    from invasion_core.imaging.segmentation.pretrained import PretrainedSegmenter

    return PretrainedSegmenter()


def _as_contours(prompts: Iterable[Sequence[float]]) -> Contours:
    corners = [np.asarray(prompt) for prompt in prompts]
    if any(each.shape not in ((2,), (4,)) or each.dtype.kind not in "iuf" for each in corners):
        raise ParameterError("each of `prompts` must be a click (x, y) or a box (left, top, right, bottom)")
    return Contours.from_arrays([each.reshape(-1, 2) for each in corners])


def _boxes(prompts: Contours, shape: tuple[int, ...]) -> list[Prompt]:
    boxes, size = [], shape[::-1]
    for row in range(len(prompts)):
        points = prompts[row].astype(np.float64)
        if not (len(points) and np.isfinite(points).all()):
            raise InputError(f"prompt {row + 1:,} has no coordinates")
        low, high = points.min(axis=0), points.max(axis=0)
        if (high < 0).any() or (low > size).any():
            raise InputError(
                f"the prompt at x = {low[0]:g}, y = {low[1]:g} lies outside the image's {size[0]} x {size[1]} pixels. "
                "It belongs to another image, or is not in its pixels"
            )
        boxes.append(Prompt(*low.clip(0, size).tolist(), *high.clip(0, size).tolist()))
    return boxes


def _stained(stack: NDArray[Any]) -> Contours:
    """A threshold makes a piece of every speck, so the rule for debris is that of a binary mask."""
    found = stained_outlines(stack)
    table = found.attributes.append_column("binary", from_numpy(np.ones(len(found), np.bool_)))
    return found.with_attributes(judged(table))


def _stained_at(stack: NDArray[Any], boxes: Sequence[Prompt]) -> Contours:
    """What a user pointed at is never debris."""
    found = stained_outlines(stack, boxes)
    rows = np.full(len(boxes), -1)
    rows[to_numpy(found.attributes["label"]) - 1] = np.arange(len(found))
    table = take(found.attributes.drop_columns(["label", "n_pixels"]), rows)
    table = table.add_column(0, "label", from_numpy(np.arange(1, len(boxes) + 1)))
    return Contours.from_arrays([found[row] if row >= 0 else [] for row in rows], table)


def _found(stack: NDArray[Any], model: Segmenter, boxes: Sequence[Prompt] | None) -> Contours:
    plane = project(stack)
    # Stretching the contrast of a blank image would show a network organoids in its noise.
    has_work = not is_blank(plane) if boxes is None else bool(boxes)
    found = model.find(as_picture(plane), boxes) if has_work else []
    last_pixel = np.subtract(plane.shape[::-1], 1)
    columns = {
        "label": np.arange(1, len(found) + 1),
        "confidence": np.array([each.confidence if len(each.outline) else np.nan for each in found], np.float64),
        "touches_border": np.array([((each.outline < 1) | (each.outline > last_pixel)).any() for each in found], bool),
    }
    return Contours.from_arrays([each.outline for each in found], result_table(columns))
