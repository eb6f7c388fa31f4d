"""File extensions, in lower case."""

from pathlib import Path
from typing import TypeVar

Place = TypeVar("Place")

VIEWER_SUFFIXES = (".zip", ".geojson")
PARQUET_SUFFIXES = (".parquet", ".pq", ".geoparquet")
ARROW_SUFFIXES = (".arrow", ".feather", ".ipc")
COLUMNAR_SUFFIXES = (*PARQUET_SUFFIXES, *ARROW_SUFFIXES)
JSON_SUFFIXES = (".geojson", ".json", ".geojson.gz", ".json.gz")
_PICTURE_SUFFIXES = (".tif", ".tiff", ".btf", ".png", ".bmp", ".zarr")
MASK_SUFFIXES = (*_PICTURE_SUFFIXES, ".npy", ".h5", ".hdf5")
MICROSCOPE_SUFFIXES = (".czi", ".nd2", ".lif")
IMAGE_SUFFIXES = (*_PICTURE_SUFFIXES, ".jpg", ".jpeg", *MICROSCOPE_SUFFIXES)
_SEPARATED_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz")
DELIMITED_SUFFIXES = (".txt", ".xy", *_SEPARATED_SUFFIXES)
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
SHEET_SUFFIXES = (*COLUMNAR_SUFFIXES, *WORKBOOK_SUFFIXES, *_SEPARATED_SUFFIXES)
"""The names that mark a file as one for `read_table`."""
TABLE_SUFFIXES = (*DELIMITED_SUFFIXES, ".xlsx")
SUFFIXES = (*COLUMNAR_SUFFIXES, ".roi", ".zip", *JSON_SUFFIXES, *MASK_SUFFIXES, *TABLE_SUFFIXES)
"""Everything that can hold outlines."""


def holding_file(path: Place) -> Place | Path:
    """The path itself, unless it names an image inside a file, as `day2.lif/Series002` does."""
    if isinstance(path, Path) and path.parent.name.lower().endswith(MICROSCOPE_SUFFIXES) and path.parent.is_file():
        return path.parent
    return path
