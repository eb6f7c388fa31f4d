"""File extensions, in lower case."""

PARQUET_SUFFIXES = (".parquet", ".pq", ".geoparquet")
JSON_SUFFIXES = (".geojson", ".json", ".geojson.gz", ".json.gz")
_PICTURE_SUFFIXES = (".tif", ".tiff", ".btf", ".png", ".bmp", ".zarr")
MASK_SUFFIXES = (*_PICTURE_SUFFIXES, ".npy", ".h5", ".hdf5")
MICROSCOPE_SUFFIXES = (".czi", ".nd2", ".lif")
IMAGE_SUFFIXES = (*_PICTURE_SUFFIXES, ".jpg", ".jpeg", *MICROSCOPE_SUFFIXES)
TABLE_SUFFIXES = (".txt", ".xy", ".csv", ".tsv", ".csv.gz", ".tsv.gz", ".xlsx")
SUFFIXES = (*PARQUET_SUFFIXES, ".roi", ".zip", *JSON_SUFFIXES, *MASK_SUFFIXES, *TABLE_SUFFIXES)
"""Everything that can hold outlines."""
