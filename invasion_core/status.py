"""Why an outline has no score. Kernels pass the codes; users see the names."""

OK = 0
NULL = 1
EMPTY = 2
LENGTH_MISMATCH = 3
TOO_FEW_VERTICES = 4
TOO_MANY_VERTICES = 5
NON_FINITE = 6
OUT_OF_RANGE = 7
COLLINEAR = 8
DEGENERATE = 9
NOT_A_POLYGON = 10
UNORDERED = 11

NAMES = (
    "ok",
    "null",
    "empty",
    "length_mismatch",
    "too_few_vertices",
    "too_many_vertices",
    "non_finite",
    "out_of_range",
    "collinear",
    "degenerate",
    "not_a_polygon",
    "unordered",
)

MAX_VERTICES = 10_000_000
