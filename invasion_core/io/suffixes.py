"""File extensions, in lower case."""

PARQUET_SUFFIXES = (".parquet", ".pq", ".geoparquet")
JSON_SUFFIXES = (".geojson", ".json", ".geojson.gz", ".json.gz")
MASK_SUFFIXES = (".tif", ".tiff", ".btf", ".png")
IMAGE_SUFFIXES = (*MASK_SUFFIXES, ".jpg", ".jpeg")
TABLE_SUFFIXES = (".txt", ".xy", ".csv", ".tsv", ".csv.gz", ".tsv.gz", ".xlsx")
SUFFIXES = (*PARQUET_SUFFIXES, ".roi", ".zip", *JSON_SUFFIXES, *MASK_SUFFIXES, *TABLE_SUFFIXES)
"""Everything that can hold outlines."""
