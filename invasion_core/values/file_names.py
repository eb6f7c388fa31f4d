"""A file's name where a table holds it, which may have been written on another system."""

import re
from pathlib import PurePosixPath

from invasion_core.values.labels import label_text

_EXTENSIONS = re.compile(r"(\.(ome|tiff?|png|jpe?g))*\.\w+(\.gz)?$", re.IGNORECASE)


def path_in_cell(cell: object) -> PurePosixPath:
    """With either kind of slash between its parts."""
    return PurePosixPath(label_text(cell).replace("\\", "/"))


def without_extensions(name: str) -> str:
    """`day2` of `day2.ome.tif`, `day2.tif.zip` and `day2.geojson.gz`."""
    return _EXTENSIONS.sub("", name)
