"""Which reader takes which file."""

from pathlib import PurePosixPath
from typing import Any

import pyarrow as pa

from invasion_core.contours import Contours
from invasion_core.errors import InputError, blaming
from invasion_core.io.discovery import InputFile
from invasion_core.io.failures import reading
from invasion_core.io.location import Location, local_copy, open_input
from invasion_core.io.outlines.imagej import read_roi, zip_members
from invasion_core.io.outlines.json_outlines import read_json
from invasion_core.io.outlines.options import ReadOptions
from invasion_core.io.outlines.records import Record, Ring, read_limited
from invasion_core.io.suffixes import JSON_SUFFIXES, MASK_SUFFIXES, SUFFIXES, TABLE_SUFFIXES
from invasion_core.layouts import ColumnNames, attributes
from invasion_core.values.arrays import repeat_string

Parsed = Contours | list[Record] | Ring
"""Many outlines, objects still to be assembled, or a single bare outline."""

_MOST_PLAIN_BYTES = 2**28


def parse_file(file: InputFile, options: ReadOptions) -> Parsed:
    """Read any format but Parquet, which is streamed."""
    name, named = file.name.lower(), options.named
    try:
        if name.endswith(".roi"):
            return read_roi(_read_bytes(file), file.name[: -len(".roi")])
        if file.is_store or name.endswith(MASK_SUFFIXES):
            return _read_mask(file.path, options.mask_kind)
        if name.endswith(JSON_SUFFIXES):
            return read_json(_read_bytes(file), named.outline)
        if name.endswith(".zip"):
            return _read_archive(_read_bytes(file), named)
        if name.endswith(TABLE_SUFFIXES):
            return _read_text(file, named)
        raise InputError(f"its extension is none of {', '.join(SUFFIXES)}")
    except Exception:
        # Entered only now, since it would add a tenth to the cost of a small file.
        with reading(file.place):
            raise


def _read_bytes(file: InputFile) -> bytes:
    with open(file.place, "rb", buffering=0) if isinstance(file.place, str) else open_input(file.place) as stream:
        return read_limited(pa.input_stream(stream, compression="gzip") if file.suffix.lower() == ".gz" else stream)


def _read_mask(path: Location, kind: Any) -> Contours:
    from invasion_core.io.outlines.masks import read_mask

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


def _read_text(file: InputFile, named: ColumnNames) -> Parsed:
    from invasion_core.io.outlines import text_outlines

    if file.suffix.lower() in (".txt", ".tsv", ".xy") and file.stamp[0] < _MOST_PLAIN_BYTES:
        data = _read_bytes(file)
        if text_outlines.is_cellpose(file.name, data):
            return text_outlines.read_cellpose(data)
        if (vertices := text_outlines.plain_xy(data)) is not None:
            return vertices
    with local_copy(file.path) as local:
        return text_outlines.read_tabular(local, named)
