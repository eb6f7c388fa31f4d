"""What an outline that was newly drawn in a viewer takes from its image: the tumor, the pixel size and the like."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any

from invasion_core.io.discovery import LABELS_FOLDER, InputFile
from invasion_core.io.outlines.records import Record, own_labels
from invasion_core.layouts import attributes
from invasion_core.tables.object_rules import LEFT_OUT, SOURCE_COLUMNS
from invasion_core.tables.roles import USUAL_NAMES, columns_named, usual_names

Labels = dict[str, Any]

_OF_AN_IMAGE = (
    *(attributes.PIXEL_WIDTH, attributes.PIXEL_HEIGHT, attributes.UNIT, attributes.FOCUS_Z),
    *("image_file", "image_width", "image_height", *SOURCE_COLUMNS),
    *usual_names(*USUAL_NAMES),
)
_OF_AN_OBJECT = (*usual_names("id"), "class", "object_type", "status", LEFT_OUT, "t", "roi", "roi_id", "roi_name")


def labels_file(name: str) -> str:
    """Where an image's labels lie beside its viewer's file, which keeps none if all its outlines are replaced."""
    return f"{LABELS_FOLDER}/{PurePath(name).stem}.json"


def labels_of_images(images: Sequence[Sequence[Labels]]) -> list[Labels]:
    """From the labels of each image's objects, those that describe the image and not one object."""
    names = list(dict.fromkeys(name for rows in images for row in rows for name in row))
    varying = {name for rows in images for row in rows for name in names if row.get(name) != rows[0].get(name)}
    shared = [name for name in names if name not in varying and name not in columns_named(names, _OF_AN_OBJECT)]
    usual = columns_named(shared, _OF_AN_IMAGE)
    # Only an image with several objects can show that a label of an unknown name is not the object's own.
    has_evidence = any(len(rows) > 1 for rows in images)
    labels = []
    for first, *_ in images:
        kept = [name for name in shared if name in usual or (has_evidence and isinstance(first.get(name), str))]
        labels.append({name: first[name] for name in kept if first.get(name) is not None})
    return labels


def with_image_labels(records: list[Record], file: InputFile) -> list[Record]:
    """Objects that came with no labels of ours gain their image's. Other programs' files stay as they are."""
    carried = [record.carried for record in records if record.carried]
    if len(carried) == len(records):
        return records
    labels = _stored(file) or (labels_of_images([carried])[0] if carried else {})
    # A reader knows only that coordinates are pixels, and the image knows how large those are.
    unit = {attributes.UNIT: labels[attributes.UNIT]} if attributes.UNIT in labels else {}
    for record in records if labels else ():
        if not record.carried:
            record.properties.update(labels | record.properties | unit)
    return records


def _stored(file: InputFile) -> Labels:
    if isinstance(file.path, Path):
        with suppress(OSError):
            return own_labels((file.path.parent / labels_file(file.name)).read_bytes())
    return {}
