"""COCO's polygons and run-length masks: data sets, lists of results, and what SAM writes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from invasion_core import status
from invasion_core.errors import InputError
from invasion_core.io.outlines.records import BAD_SHAPE, Part, Record, mask_parts
from invasion_core.layouts import attributes

MOST_BOX_PIXELS = 2**28

_KEPT = ("score", "iscrowd", "attributes", "predicted_iou", "stability_score")
_MOST_SIDE = 2**24
_MOST_CHARACTERS_OF_A_COUNT = 10


def is_coco(document: Any) -> bool:
    if isinstance(document, list):
        return (
            bool(document)
            and isinstance(document[0], dict)
            and ("segmentation" in document[0] or _is_run_lengths(document[0]))
        )
    if _is_annotation(document):
        return True
    return isinstance(document, dict) and isinstance(document.get("annotations"), list) and "features" not in document


def _is_annotation(entry: Any) -> bool:
    """A file of one mask. Settings may have a "segmentation" too, but no run lengths."""
    return isinstance(entry, dict) and _is_run_lengths(entry.get("segmentation", entry))


def _is_run_lengths(entry: Any) -> bool:
    return isinstance(entry, dict) and "counts" in entry and "size" in entry


def read_coco(document: Any) -> list[Record]:
    if _is_annotation(document):
        document = [document]
    if isinstance(document, list):
        document = {"annotations": document}
    records: list[Record] = []
    try:
        images = {image["id"]: image.get("file_name") for image in document.get("images", ())}
        # SAM's data set has a file for each image.
        only_image = document["image"].get("file_name") if isinstance(document.get("image"), dict) else None
        classes = {category["id"]: category.get("name") for category in document.get("categories", ())}
        for annotation in document["annotations"]:
            row = {key: annotation.get(key) for key in ("id", "image_id")}
            row[attributes.IMAGE_NAME] = images.get(row["image_id"], only_image)
            row["class"] = classes.get(annotation.get("category_id"))
            row |= {key: annotation[key] for key in _KEPT if key in annotation}
            row[attributes.UNIT] = "px"
            record = _record(annotation if _is_run_lengths(annotation) else annotation.get("segmentation"), row)
            records.append(record._replace(box=annotation.get("bbox")))
    except InputError as error:
        raise InputError(f"annotation {len(records) + 1:,}: {error}") from error
    except BAD_SHAPE as error:
        raise InputError(f"annotation {len(records) + 1:,} is not valid COCO ({error!r})") from error
    return records


def _record(segmentation: Any, row: dict[str, Any]) -> Record:
    if not segmentation:
        return Record([], row, status.NOT_A_POLYGON)
    if isinstance(segmentation, dict):
        return Record(_run_length_parts(segmentation), row | {attributes.PIXEL_TRACE: True})
    flat = [np.array(each, float) for each in (segmentation if isinstance(segmentation[0], list) else [segmentation])]
    shapes = {values.shape for values in flat}
    if shapes == {(2,)}:
        return Record([[np.array(flat)]], row)
    if len(flat) > 4 and len(shapes) == 1 and flat[0].ndim == 1 and np.isin(flat, (0, 1)).all():
        # SAM's own masks, saved as rows of pixels.
        return Record(mask_parts(np.array(flat, np.bool_), 0, 0), row | {attributes.PIXEL_TRACE: True})
    if any(values.size % 2 for values in flat):
        return Record([], row, status.LENGTH_MISMATCH)
    return Record([[values.reshape(-1, 2)] for values in flat], row)


def _run_length_parts(mask: dict[str, Any]) -> list[Part]:
    """Runs go down the columns, background first. Only the object's box is painted, however large the image."""
    height, width = map(int, mask["size"])
    counts = _unpacked(mask["counts"]) if isinstance(mask["counts"], str) else np.array(mask["counts"], np.int64)
    if not (0 < height <= _MOST_SIDE and 0 < width <= _MOST_SIDE):
        raise InputError(f"its mask is {width:,} x {height:,} pixels; a side must be from 1 to {_MOST_SIDE:,}")
    if counts.ndim != 1 or (counts < 0).any() or counts.sum(dtype=float) != height * width:
        raise InputError(f"its run lengths do not add up to its {width:,} x {height:,} pixels")
    lengths = counts[1::2]
    stops = counts.cumsum()[1::2][lengths > 0]
    if not len(stops):
        return []
    first_columns, first_rows = np.divmod(stops - lengths[lengths > 0], height)
    last_columns, last_rows = np.divmod(stops - 1, height)
    wraps = (first_columns != last_columns).any()
    top, bottom = (0, height) if wraps else (int(first_rows.min()), int(last_rows.max()) + 1)
    left, right = int(first_columns[0]), int(last_columns[-1]) + 1
    size = (right - left) * (bottom - top)
    if size > MOST_BOX_PIXELS:
        raise InputError(f"its mask spans {size:,} pixels, past the limit of {MOST_BOX_PIXELS:,}")
    starts = (first_columns - left) * (bottom - top) + first_rows - top
    edges = np.column_stack([starts, starts + lengths[lengths > 0]]).ravel()
    runs = np.diff(edges, prepend=0, append=size)
    box = np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(right - left, bottom - top)
    return mask_parts(np.ascontiguousarray(box.T), left, top)


def _unpacked(text: str) -> NDArray[np.int64]:
    """Counts from COCO's text: five bits a character, lowest first, with a sixth bit for "more follows".

    pycocotools offers only the whole image, and does not check the counts.
    """
    codes = np.frombuffer(text.encode("ascii"), np.uint8).astype(np.int64) - 48
    if not len(codes) or codes.min() < 0 or codes.max() > 63 or codes[-1] & 32:
        raise ValueError("the counts are not run-length text")
    lasts = np.flatnonzero(codes < 32)
    sizes = np.diff(lasts, prepend=-1)
    if sizes.max() > _MOST_CHARACTERS_OF_A_COUNT:
        raise ValueError("a run is too long")
    firsts = lasts + 1 - sizes
    shifts = 5 * (np.arange(len(codes)) - np.repeat(firsts, sizes))
    counts: NDArray[np.int64] = np.add.reduceat((codes & 31) << shifts, firsts)
    # The last character's highest bit is the sign.
    counts -= (codes[lasts] >> 4) << (5 * sizes)
    # From the fourth on, each is the difference from the count two before.
    counts[1::2], counts[2::2] = counts[1::2].cumsum(), counts[2::2].cumsum()
    return counts
