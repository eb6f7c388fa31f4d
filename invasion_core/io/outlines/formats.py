"""The table of formats: which reader takes which file."""

from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from invasion_core.contours import Contours
from invasion_core.errors import InputError, NoOutlinesError, blaming
from invasion_core.io.discovery import InputFile
from invasion_core.io.failures import reading
from invasion_core.io.location import Location, local_copy, open_input
from invasion_core.io.outlines.archives import gunzipped, zip_members
from invasion_core.io.outlines.image_labels import with_image_labels
from invasion_core.io.outlines.imagej import around_pixels, read_roi
from invasion_core.io.outlines.json_outlines import JSON_KINDS, read_json
from invasion_core.io.outlines.options import ReadOptions
from invasion_core.io.outlines.records import OVERLAY_SOFTWARE, Record, Ring, read_limited
from invasion_core.io.suffixes import COLUMNAR_SUFFIXES, JSON_SUFFIXES, MASK_SUFFIXES, TABLE_SUFFIXES
from invasion_core.layouts import attributes
from invasion_core.values.arrays import repeat_string

Parsed = Contours | list[Record] | Ring
"""Many outlines, objects still to be assembled, or a single bare outline."""

_MOST_PLAIN_BYTES = 2**28


class FileRequest(NamedTuple):
    file: InputFile
    options: ReadOptions
    image: Location | None
    """The image that the file was paired with."""


class Format(NamedTuple):
    title: str
    suffixes: tuple[str, ...]
    read: Callable[[FileRequest], Parsed]


def parse_file(file: InputFile, options: ReadOptions, image: Location | None = None) -> Parsed:
    """Read any format but Parquet and Arrow, which are streamed."""
    name = file.suffix if file.is_store else file.name.lower()
    try:
        for each in FORMATS:
            if name.endswith(each.suffixes):
                return each.read(FileRequest(file, options, image))
        known = [("Parquet and Arrow", COLUMNAR_SUFFIXES), *((each.title, each.suffixes) for each in FORMATS)]
        listing = "; ".join(f"{title} in {', '.join(suffixes)}" for title, suffixes in known)
        raise InputError(f"its extension is not of a format that is read. Those are {listing}")
    except Exception:
        # Entered only now, since it would add a tenth to the cost of a small file.
        with reading(file.place):
            raise


def _read_bytes(file: InputFile) -> bytes:
    with open(file.place, "rb", buffering=0) if isinstance(file.place, str) else open_input(file.place) as stream:
        return read_limited(gunzipped(stream, file))


def _read_roi(request: FileRequest) -> Parsed:
    return read_roi(_read_bytes(request.file), request.file.name[: -len(".roi")])


def _read_json(request: FileRequest) -> Parsed:
    return with_image_labels(read_json(_read_bytes(request.file), request.options.outline), request.file)


def _read_picture(request: FileRequest) -> Parsed:
    from invasion_core.io.outlines.masks import read_mask, read_mask_or_overlay

    file, options, kind = request.file, request.options, request.options.mask_kind
    with local_copy(file.path) as local:
        if file.suffix.lower() == ".png" and is_overlay(local):
            raise NoOutlinesError("it is a picture that `overlays` drew, and no mask")
        if kind == "auto" and file.suffix.lower() in (".tif", ".tiff"):
            contours = read_mask_or_overlay(local, volumes=options.volumes, voxel_size=options.voxel_size)
        else:
            contours = read_mask(local, kind=kind, volumes=options.volumes, voxel_size=options.voxel_size)
    return contours if isinstance(contours, list) else _with_unit(contours)


def stream_picture(file: InputFile, kind: str) -> Iterator[Contours]:
    from invasion_core.io.outlines.masks import stream_mask

    with reading(file.place), local_copy(file.path) as local:
        yield from map(_with_unit, stream_mask(local, kind))


def _with_unit(contours: Contours) -> Contours:
    if attributes.UNIT in contours.attributes.column_names:
        return contours
    return contours.with_attributes(
        contours.attributes.append_column(attributes.UNIT, repeat_string("px", len(contours)))
    )


def is_overlay(path: Path) -> bool:
    with path.open("rb") as file:
        return OVERLAY_SOFTWARE.encode() in file.read(128)


def _read_archive(request: FileRequest) -> Parsed:
    records, member = [], request.options.outline
    for name, content in zip_members(_read_bytes(request.file)):
        with blaming(name):
            is_roi = name.lower().endswith(".roi")
            records += read_roi(content, PurePosixPath(name).stem) if is_roi else read_json(content, member)
    return with_image_labels(around_pixels(records, request.file.name), request.file)


def _read_text(request: FileRequest) -> Parsed:
    from invasion_core.io.outlines import text_outlines, yolo

    file = request.file
    if file.suffix.lower() in (".txt", ".tsv", ".xy") and file.stamp[0] < _MOST_PLAIN_BYTES:
        data = _read_bytes(file)
        if text_outlines.is_cellpose(file.name, data):
            return text_outlines.read_cellpose(data)
        if (vertices := text_outlines.plain_xy(data)) is not None:
            return vertices
        if yolo.is_yolo(data):
            return yolo.read_yolo(data, file.path, request.image)
        # YOLO marks an image without objects by an empty file.
        if not data.strip() and "labels" in str(file.path.parent).replace("\\", "/").split("/"):
            return []
    with local_copy(file.path) as local:
        return text_outlines.read_tabular(local, request.options.named)


FORMATS = (
    Format("ImageJ ROIs", (".roi",), _read_roi),
    Format("sets of ROIs or GeoJSON", (".zip",), _read_archive),
    Format(JSON_KINDS, JSON_SUFFIXES, _read_json),
    Format("masks and ImageJ overlays", MASK_SUFFIXES, _read_picture),
    Format("tables, and napari's, Cellpose's, VIA's and YOLO's text", TABLE_SUFFIXES, _read_text),
)
