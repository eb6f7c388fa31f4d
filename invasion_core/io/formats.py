"""Which reader takes which file."""

from pathlib import PurePosixPath
from typing import Any

import pyarrow as pa

from invasion_core import attributes
from invasion_core.arrays import repeat_string
from invasion_core.contours import Contours
from invasion_core.errors import InputError, blaming
from invasion_core.io import text_outlines
from invasion_core.io.atomic import describe_os_error
from invasion_core.io.imagej import read_roi, zip_members
from invasion_core.io.json_outlines import read_json
from invasion_core.io.location import Location, RemotePath, local_copy, open_input
from invasion_core.io.plan import ReadOptions
from invasion_core.io.records import Record, Ring, read_limited
from invasion_core.io.suffixes import JSON_SUFFIXES, MASK_SUFFIXES, SUFFIXES, TABLE_SUFFIXES
from invasion_core.layouts import ColumnNames

Parsed = Contours | list[Record] | Ring
"""Many outlines, objects still to be assembled, or a single bare outline."""

_MOST_PLAIN_BYTES = 2**28


def parse_file(path: Location, size: int, options: ReadOptions) -> Parsed:
    """Read any format but Parquet, which is streamed."""
    name, named = path.name.lower(), options.named
    with blaming(path):
        try:
            if name.endswith(MASK_SUFFIXES):
                return _read_mask(path, options.mask_kind)
            if name.endswith(JSON_SUFFIXES):
                return read_json(_read_bytes(path), named.outline)
            if name.endswith(".roi"):
                return read_roi(_read_bytes(path), path.stem)
            if name.endswith(".zip"):
                return _read_archive(_read_bytes(path), named)
            if name.endswith(TABLE_SUFFIXES):
                return _read_text(path, size, named)
        except (OSError, pa.ArrowInvalid) as error:
            raise InputError(
                f"cannot read: {describe_os_error(error) if isinstance(error, OSError) else error}"
            ) from error
        raise InputError(f"its extension is none of {', '.join(SUFFIXES)}")


def _read_bytes(path: Location) -> bytes:
    with open_input(path) if isinstance(path, RemotePath) else open(path, "rb") as file:
        return read_limited(pa.input_stream(file, compression="gzip") if path.suffix.lower() == ".gz" else file)


def _read_mask(path: Location, kind: Any) -> Contours:
    from invasion_core.io.masks import read_mask

    with local_copy(path) as local:
        contours = read_mask(local, kind=kind)
    if attributes.UNIT in contours.attributes.column_names:
        return contours
    return contours.with_attributes(
        contours.attributes.append_column(attributes.UNIT, repeat_string("px", len(contours)))
    )


def _read_archive(data: bytes, named: ColumnNames) -> list[Record]:
    records = []
    for name, content in zip_members(data, (".roi", ".geojson")):
        with blaming(name):
            is_roi = name.lower().endswith(".roi")
            records += read_roi(content, PurePosixPath(name).stem) if is_roi else read_json(content, named.outline)
    return records


def _read_text(path: Location, size: int, named: ColumnNames) -> Parsed:
    if path.suffix.lower() in (".txt", ".tsv", ".xy") and size < _MOST_PLAIN_BYTES:
        data = _read_bytes(path)
        if text_outlines.is_cellpose(path.name, data):
            return text_outlines.read_cellpose(data)
        if (vertices := text_outlines.plain_xy(data)) is not None:
            return vertices
    with local_copy(path) as local:
        return text_outlines.read_tabular(local, named)
