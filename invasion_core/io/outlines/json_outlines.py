"""Telling the kinds of JSON apart."""

import json

from invasion_core.errors import InputError, NoOutlinesError
from invasion_core.io.outlines.coco import is_coco, read_coco
from invasion_core.io.outlines.geojson import is_geojson, read_geojson
from invasion_core.io.outlines.labelme import is_labelme, read_labelme
from invasion_core.io.outlines.records import Record
from invasion_core.io.outlines.via import is_via, is_via_3, read_via, read_via_3

JSON_KINDS = "GeoJSON (as from QuPath), COCO (as from SAM), labelme and VIA"
_READERS = ((is_coco, read_coco), (is_labelme, read_labelme), (is_via, read_via), (is_via_3, read_via_3))


def read_json(data: bytes, geometry_key: str | None) -> list[Record]:
    """`geometry_key` names a GeoJSON feature's other geometry to read, such as `nucleusGeometry` or just `nucleus`."""
    try:
        # The standard parser, since QuPath writes a bare NaN and ids can exceed 64 bits.
        document = json.loads(data)
        for recognises, read in _READERS:
            if recognises(document):
                return read(document)
        if is_geojson(document):
            return read_geojson(document, geometry_key)
    except RecursionError as error:
        raise InputError("its JSON is nested past Python's limit of about 1,000 levels") from error
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"the file is truncated, damaged or not JSON ({error})") from error
    raise NoOutlinesError(f"it is JSON, but of none of the kinds that are read: {JSON_KINDS}")
